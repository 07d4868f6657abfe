"""Labels of subjects and variables: their order, and matching them."""

import difflib
import numbers
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hdfda.errors import HdfdaError, LabelError

Labels: TypeAlias = Hashable | Iterable[Hashable]  # one label, or several

_DIGITS = re.compile(r"([0-9]+)")


def natural_order(labels: pd.Index) -> np.ndarray:
    """Positions that sort `labels` as a person would: numbers first, "s2" before "s10"."""
    if pd.api.types.is_numeric_dtype(labels):
        return np.argsort(labels.to_numpy())
    keys = [_natural_key(label) for label in labels]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


def _natural_key(label: Hashable) -> tuple[Any, ...]:
    if isinstance(label, numbers.Real):
        return (0, label)
    parts: list[Any] = _DIGITS.split(str(label))
    parts[1::2] = map(int, parts[1::2])
    return (1, parts, str(label))


def as_labels(labels: Any) -> pd.Index:
    """Take one label, or a collection of them, as an index."""
    many = pd.api.types.is_list_like(labels)
    return pd.Index(list(labels) if many else [labels], tupleize_cols=False)


def listing(labels: Iterable[Hashable], most: int = 8) -> str:
    """Quote the first few labels for a message."""
    shown = as_labels(labels).tolist()
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(map(repr, shown[:most])) + more


def locate(known: pd.Index, wanted: Any, kind: str) -> np.ndarray:
    """Positions in `known` of the label or labels `wanted`; `kind` names them in an error."""
    wanted = wanted if isinstance(wanted, pd.Index | pd.Series) else as_labels(wanted)
    positions = known.get_indexer(wanted)
    if (positions < 0).any():
        unknown = as_labels(wanted[positions < 0]).unique()
        texts = {str(label): label for label in known.tolist()}
        close = difflib.get_close_matches(str(unknown[0]), texts, n=1)
        hint = f" Did you mean {texts[close[0]]!r}?" if close else ""
        raise LabelError(
            f"There is no {kind} {listing(unknown)}.{hint} The {kind}s are {listing(known)}."
        )
    return positions


def position(known: pd.Index, label: Hashable, kind: str = "variable") -> int:
    """Position in `known` of one label."""
    return int(locate(known, [label], kind)[0])


def align(known: pd.Index, given: pd.Index, kind: str, option: str) -> np.ndarray:
    """Positions in `given` of every label in `known`. The two must hold the same labels."""
    if given.has_duplicates:
        raise LabelError(f"{option} names the {kind} {listing(given[given.duplicated()])} twice.")
    locate(known, given, kind)
    positions = given.get_indexer(known)
    if (positions < 0).any():
        raise LabelError(
            f"{option} has no entry for the {kind} {listing(known[positions < 0])}. "
            f"Give one for every {kind}."
        )
    return positions


def for_each_variable(setting: Any, variables: pd.Index, option: str) -> list[Any]:
    """Spread an option over the variables: one value, a sequence in order, or one by label."""
    if isinstance(setting, Mapping | pd.Series):
        values = [value for _, value in setting.items()]
        return [values[i] for i in align(variables, as_labels(setting.keys()), "variable", option)]
    if not pd.api.types.is_list_like(setting):
        return [setting] * len(variables)
    if len(setting) != len(variables):
        raise HdfdaError(
            f"{option} has {len(setting)} entries for {len(variables)} variables. Give a single "
            "value, or one for each variable."
        )
    return list(setting)
