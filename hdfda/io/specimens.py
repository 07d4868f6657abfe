"""Name the variables that one test gives in several kinds of specimen."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.io.cells import Kind, Numbers, read_labels, text_of
from hdfda.io.groups import changes, codes_of, crossed


def split_labels(
    labels: pd.Series, columns: Sequence[pd.Series], known: Curves | None
) -> tuple[pd.Series, dict[str, list[str]]]:
    """Each row's variable, such as "creatinine (urine)", and the new names of each old one.

    Only those `columns` enter a name that differ within the variable, or that `known` has in it.
    """
    variable, parts = codes_of(labels), [read_labels(column) for column in columns]
    codes = crossed(variable, *map(codes_of, parts))
    differ = [changes(codes_of(part) + 1, variable) for part in parts]
    fitted = set() if known is None else set(map(str, known.variables))
    names: list[str | None] = []
    renamed = defaultdict(list)
    for row in np.unique(codes, return_index=True)[1]:
        if variable[row] < 0:
            names.append(None)
            continue
        old = text_of(labels.iloc[row])
        kinds = {
            j: text_of(own.iloc[row]) for j, own in enumerate(parts) if pd.notna(own.iloc[row])
        }
        needed = [kind for j, kind in kinds.items() if differ[j][variable[row]]]
        options = (
            _name(old, some)
            for count in range(len(kinds), max(len(needed), 1) - 1, -1)
            for some in combinations(kinds.values(), count)
        )
        name = next(filter(fitted.__contains__, options), _name(old, needed))
        names.append(name)
        renamed[old].append(name)
    return pd.Series(pd.Categorical(names).take(codes), labels.index, name=labels.name), renamed


class Pieces:
    """The variables of a wide table: each column, in each kind of specimen if there are kinds.

    Attributes
    ----------
    names : Index
    column : ndarray of shape (len(names),)
        The position of each variable's column.
    parts : dict
        The names that each column is split into.
    """

    def __init__(self, headers: pd.Index, columns: Sequence[pd.Series]) -> None:
        self.names, self.column, self._kind = headers, np.arange(len(headers)), None
        self.parts: dict[str, list[str]] = {}
        if not columns:
            return
        texts = [
            read_labels(own).astype(object).map(text_of, na_action="ignore") for own in columns
        ]
        rows = [tuple(filter(pd.notna, row)) for row in zip(*texts, strict=True)]
        kinds = {kind: i for i, kind in enumerate(sorted(set(rows)))}
        self._kind = np.array([kinds[row] for row in rows])
        self.parts = {str(name): [_name(name, kind) for kind in kinds] for name in headers}
        self.names = pd.Index([part for name in headers for part in self.parts[str(name)]])
        self.column, self._count = np.repeat(self.column, len(kinds)), len(kinds)

    def numbers(self, cells: Numbers, taken: np.ndarray) -> tuple[Numbers, np.ndarray]:
        """The cells of the variables at `taken`, and `taken`, less those never filled."""
        values, kinds = own = cells.column(self.column[taken])
        if self._kind is None:
            return own, taken
        is_other = self._kind[:, None] != taken % self._count
        values[is_other], kinds[is_other] = np.nan, Kind.MISSING
        is_filled = (kinds != Kind.MISSING).any(axis=0)
        return own.column(is_filled), taken[is_filled]


def _name(variable: object, kinds: Sequence[str]) -> str:
    return f"{variable} ({', '.join(kinds)})" if kinds else str(variable)
