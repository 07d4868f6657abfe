"""Results as JSON and plain arrays, and back. docs/saving.md describes the format."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import kept_names, restored
from hdfda.errors import HdfdaError
from hdfda.interop.kinds import RENAMED, class_of, kind_of
from hdfda.interop.sharing import SHARED

_PLAIN_ARRAYS = "biufmMU"
# Smaller arrays are stored end to end. A model has a dozen for each variable, and an entry of the
# archive costs as much time as this many numbers.
_LEAST_ALONE = 4096


class Encoder:
    """Collects the `objects` and arrays of a result. What is shared is stored once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self._entries: list[list[np.ndarray]] = []  # the arrays that each one holds
        self._pools: dict[np.dtype, tuple[int, int]] = {}  # by type: the entry, and its length
        self._seen: dict[Any, tuple[Any, dict[str, Any]]] = {}

    def arrays(self) -> Iterator[np.ndarray]:
        """The arrays that the JSON refers to, in order."""
        return (own[0] if len(own) == 1 else np.concatenate(own) for own in self._entries)

    def encode(self, value: Any) -> Any:
        """The JSON that stands for `value`."""
        if isinstance(value, datetime.datetime):
            return {"timestamp": None if value is pd.NaT else value.isoformat()}
        if isinstance(value, datetime.date):
            return {"date": value.isoformat()}
        if isinstance(value, pd.Interval):  # a class from pandas.cut
            return {"interval": self.encode([value.left, value.right, value.closed])}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or value is pd.NA:
            return None
        if isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"mapping": [self.encode(list(item)) for item in value.items()]}
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in _PLAIN_ARRAYS
        # Each result holds its own read-only view, so arrays are told apart by their memory.
        identity = str(value.__array_interface__) if is_array else id(value)
        if identity not in self._seen:
            # The value is kept, so that its address cannot be reused.
            self._seen[identity] = value, self._array(value) if is_array else self._object(value)
        return self._seen[identity][1]

    def _object(self, value: Any) -> dict[str, Any]:
        self.objects.append(self._describe(value))
        return {"object": len(self.objects) - 1}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        # Its order in memory is kept, since that decides the last bit of a matrix product.
        array = array if array.flags.forc else array.copy(order="K")
        if array.size >= _LEAST_ALONE:
            self._entries.append([array])
            return {"array": len(self._entries) - 1}
        entry, start = self._pools.get(array.dtype, (len(self._entries), 0))
        if entry == len(self._entries):
            self._entries.append([])
        order: Any = "F" if array.flags.fnc else "C"
        self._entries[entry].append(array.ravel(order))
        self._pools[array.dtype] = entry, start + array.size
        return {"part": [entry, start, order, *array.shape]}

    def _describe(self, value: Any) -> Any:
        fields: dict[str, Any]
        if kind := kind_of(type(value)):
            if names := kept_names(value):
                kept = {name: self.encode(getattr(value, name)) for name in names}
                return {"kind": kind, "fields": kept, "partial": True}
            fields = {own.name: getattr(value, own.name) for own in dataclasses.fields(value)}
        elif isinstance(value, pd.DataFrame):
            kind, data = "table", [_column(column) for _, column in value.items()]
            fields = {"index": value.index, "columns": value.columns, "data": data}
        elif isinstance(value, pd.Series):
            kind = "series"
            fields = {"index": value.index, "name": value.name, "data": _column(value)}
        elif isinstance(value, pd.Index):
            levels = [_column(value.get_level_values(i)) for i in range(value.nlevels)]
            kind, fields = "index", {"names": list(value.names), "levels": levels}
        elif isinstance(value, np.ndarray) and value.dtype == object:
            kind, fields = "labels", {"shape": value.shape, "items": list(value.flat)}
        else:
            raise HdfdaError(
                f"Cannot save a {type(value).__name__}. Give curves, a result of hdfda, or a list "
                "or dict of them. Labels may be text, numbers, dates, intervals or tuples."
            )
        return {"kind": kind, "fields": {name: self.encode(own) for name, own in fields.items()}}


def decode(root: Any, objects: list[Any], array: Callable[[int], np.ndarray]) -> Any:
    """Rebuild what `root` stands for. Nothing is created but tables and the listed kinds."""
    built: list[Any] = []

    def value_of(node: Any) -> Any:
        if isinstance(node, list):
            return [value_of(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        return readers[tag](value_of(content))

    @cache
    def part(entry: int, start: int, order: Any, *shape: int) -> np.ndarray:
        return array(entry)[start : start + math.prod(shape)].copy().reshape(shape, order=order)

    readers: dict[str, Callable[[Any], Any]] = {
        "timestamp": pd.Timestamp,
        "date": datetime.date.fromisoformat,
        "interval": lambda parts: pd.Interval(*parts),
        "float": float,
        "tuple": tuple,
        "mapping": dict,
        "array": array,
        "part": lambda place: part(*place),
        "object": built.__getitem__,
    }
    for entry in objects:
        names = RENAMED.get(entry["kind"], {})
        fields = {names.get(name, name): value_of(node) for name, node in entry["fields"].items()}
        if entry.get("partial"):
            # Only listed names, so that a file cannot replace a method.
            kept = {name: fields[name] for name in SHARED[entry["kind"]] if name in fields}
            built.append(restored(class_of(entry["kind"]), kept))
        else:
            built.append((_BUILDERS.get(entry["kind"]) or class_of(entry["kind"]))(**fields))
    return value_of(root)


def _column(values: pd.Series | pd.Index) -> Any:
    """An array if the values are plain. Otherwise the name of their type, and the values."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _PLAIN_ARRAYS:
        return values.to_numpy(np.float32 if dtype == np.float16 else None)  # as an Index needs
    if isinstance(dtype, pd.CategoricalDtype):
        return ["category", pd.Categorical(values).codes, dtype.categories, dtype.ordered]
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, ValueError, NotImplementedError):  # the name of Arrow's dictionary, for one
        return ["object", values.tolist()]
    return [str(dtype), values.tolist()]


def _values(column: Any) -> pd.Index:
    if isinstance(column, np.ndarray):
        return pd.Index(column)
    dtype, *parts = column
    if dtype == "category":
        return pd.CategoricalIndex(pd.Categorical.from_codes(*parts))
    values = pd.Index(parts[0], dtype=object, tupleize_cols=False)
    return values.infer_objects() if dtype == "str" and values.hasnans else values.astype(dtype)


def _index(names: list[Any], levels: list[Any]) -> pd.Index:
    if len(levels) == 1:
        return _values(levels[0]).set_names(names)
    return pd.MultiIndex.from_arrays([_values(level) for level in levels], names=names)


def _series(index: pd.Index, name: Any, data: Any) -> pd.Series:
    return _values(data).to_series(index, name)


def _table(index: pd.Index, columns: pd.Index, data: list[Any]) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(map(_values, data))), pd.RangeIndex(len(index)))
    return table.set_axis(index).set_axis(columns, axis=1)


def _labels(shape: tuple[int, ...], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object).reshape(shape)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "index": _index,
    "series": _series,
    "table": _table,
    "labels": _labels,
}
