"""R's serialised objects, as plain arrays and lists.

rdata parses the format. Its own conversion is not used: it merges list entries that share a name,
and fails on a workspace that holds a function.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# rdata warns of a file's extension, which does not matter here.
_QUIET_PARSER = ("ignore", None, UserWarning, re.compile(r"rdata\."), 0)


@dataclass(frozen=True, eq=False)
class RValue:
    """An R vector or list, with its attributes.

    Attributes
    ----------
    values : ndarray, list of RValue, or None
        A flat array, which is masked where an integer or a logical is NA and holds None where a
        string is. None is NULL, or something that is not data, such as a function.
    attributes : dict of RValue
    """

    values: Any
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def is_list(self) -> bool:
        """Whether this is a list, which a data frame is too."""
        return isinstance(self.values, list)

    @property
    def names(self) -> list[Any]:
        """The names of the entries; empty if they have none."""
        return self.attribute("names")

    def attribute(self, name: str) -> list[Any]:
        """The entries of an attribute such as "class" or "levels"; empty if it is not set."""
        return list(self.attributes[name].values) if name in self.attributes else []

    def items(self) -> Iterator[tuple[Any, "RValue"]]:
        """The entries of a list, each with its name or else its number, counted from 1."""
        return zip(self.names or range(1, len(self.values) + 1), self.values, strict=True)

    def __contains__(self, name: str) -> bool:
        return self.is_list and name in self.names

    def __getitem__(self, name: str) -> "RValue":
        return self.values[self.names.index(name)]

    def array(self) -> np.ndarray:
        """Numbers as floats with NaN for NA, in the shape that R gives them."""
        flat = np.ma.filled(self.values.astype(float), np.nan)
        # R's NA is a signalling NaN, on which arithmetic would warn.
        flat = np.where(np.isnan(flat), np.nan, flat)
        return flat.reshape(self.attribute("dim") or -1, order="F")


def unserialize(content: bytes) -> RValue:
    """Decode the bytes of an .rds file, or of an .rda file as a list of its objects."""
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_data

    shortcuts = {
        **DEFAULT_ALTREP_MAP,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
        b"deferred_string": _deferred_strings,
        b"compact_intseq": _integer_sequence,
    }
    # Not catch_warnings: it puts back a whole list of filters, which may be another thread's.
    filters: Any = warnings.filters
    filters.insert(0, _QUIET_PARSER)
    try:
        parsed = parse_data(content, altrep_constructor_dict=shortcuts)
    finally:
        with suppress(ValueError):  # if the filters were reset meanwhile
            filters.remove(_QUIET_PARSER)
    # Unmarked text is in the writer's encoding. That of the "C" locale is in practice UTF-8.
    native = parsed.extra.encoding
    return _decode(parsed.object, "utf-8" if native in (None, "ANSI_X3.4-1968") else str(native))


def _decode(node: Any, encoding: str) -> RValue:
    kind = node.info.type.name
    if kind == "LIST":
        entries = _tagged(node, encoding)
        return RValue(list(entries.values()), {"names": RValue(np.array(list(entries), object))})
    if kind == "VEC":
        values: Any = [_decode(entry, encoding) for entry in node.value]
    elif kind == "STR":
        values = np.array([_text(entry, encoding) for entry in node.value], dtype=object)
    elif kind in ("LGL", "INT", "REAL"):
        values = node.value
    else:
        return RValue(None)
    return RValue(values, _tagged(node.attributes, encoding))


def _tagged(node: Any, encoding: str) -> dict[Any, RValue]:
    """The entries of a pairlist, which is how R keeps attributes and a workspace's objects."""
    entries = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag and (node.tag.referenced_object or node.tag)
        entry, node = node.value
        entries[symbol and _text(symbol.value, encoding)] = _decode(entry, encoding)
    return entries


def _text(node: Any, encoding: str) -> Any:
    from rdata.conversion import convert_char

    return convert_char(node, default_encoding=encoding)


def _deferred_strings(state: Any) -> Any:
    """Expand ``as.character(numbers)``, which R stores as the numbers, keeping NA as NA."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    numbers = state.value[0]
    missing = np.isnan(RValue(numbers.value).array())
    numbers.value = np.ma.filled(numbers.value, 0)
    info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    if numbers.value.dtype.kind == "i":  # rdata would write the integer 100000 as 1e+05
        for string, number in zip(strings, numbers.value.tolist(), strict=True):
            string.value = b"%d" % number
    for position in np.flatnonzero(missing):
        strings[position].value = None
    return info, strings


def _integer_sequence(state: Any) -> Any:
    """Expand ``first:last``. rdata cuts a descending one short, but not its twin of doubles."""
    from rdata.parser import DEFAULT_ALTREP_MAP, RObjectType

    info, numbers = DEFAULT_ALTREP_MAP[b"compact_realseq"](state)
    info.type = RObjectType.INT
    return info, numbers.round().astype(np.int32)
