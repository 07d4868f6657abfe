"""Give a role to the columns that mark specimens and replicates, and refuse any other such."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.io import vocabulary as usual
from hdfda.io.columns import Roles
from hdfda.io.doubts import Account
from hdfda.io.groups import changes, codes_of, crossed, joined_labels, levels
from hdfda.io.measured import is_fractional
from hdfda.io.repeats import Repeats, ambiguity
from hdfda.io.tables import Table
from hdfda.results.labels import listing

_NAME_IT = " Label every row, and name the column with replicate=."


@dataclass
class Design:
    """The search for the columns that split a subject's rows into several curves.

    Attributes
    ----------
    columns : dict
        The column of each role, to which those found here are added.
    spare : list of str
        The columns that are still without a role.
    is_pooled : bool
        Whether the user asked to leave rows together that other columns tell apart.
    repeats : Repeats
        The rows, by the curves as far as they have been split.
    """

    table: Table
    roles: Roles
    columns: dict[str, str]
    spare: list[str]
    known: Curves | None
    is_pooled: bool
    account: Account
    repeats: Repeats

    def specimens(self, qualifiers: Sequence[str] = ()) -> list[pd.Series]:
        """The columns that make several variables of one, such as serum and urine.

        `qualifiers` are further columns that do so if they tell repeats apart.
        """
        found = [self._take("specimen", name) for name in self._stated("specimen")]
        if not self.is_pooled:
            for name in self._named("specimen"):
                if self._mixes_specimens(self.table.cells[name]):
                    found.append(self._take("specimen", name))
            for name in qualifiers:
                codes = levels(self.table.cells[name])
                if name in self.spare and self.repeats.are_told_apart(codes + 1, is_named=True):
                    found.append(self._take("specimen", name))
        return [self.table.labelled(column) for column in found]

    def replicates(self) -> pd.Series | None:
        """Each row's replicate, from the one or more columns that mark them."""
        if self.is_pooled:
            return None
        found = [self._take("replicate", name) for name in self._stated("replicate")]
        if self.known is None:
            for name in self._named("replicate"):
                if self._marks_replicates(self.table.cells[name]):
                    found.append(self._take("replicate", name))
        elif self.known.replicates is not None and not found:
            if not (names := self._named("replicate")):
                cause = "the model has replicates, but no column of them was found"
                self.account.warn(cause, _NAME_IT)
                return None
            found = [self._take("replicate", self.roles.find(names, "replicate"))]
        return joined_labels(found[::-1]) if found else None

    def check(self, names: list[str], times: Collection[str], values: np.ndarray | None) -> None:
        """Refuse the table if one of the columns `names` still tells curves apart.

        `times` are the columns that look like times. `values` has each row's value, if it has one.
        """
        if self.is_pooled:
            return
        is_time_given = self.roles.given["time"] is not None
        for name in self._usable(names):
            # Whoever names the column of days has chosen to do without the hours.
            is_hour = is_time_given and name in times and _holds_clock(self.table.cells[name])
            if not is_hour and (cause := self._doubt(name, name in times, values)):
                raise ambiguity(cause)

    def check_times_move(self, names: list[str]) -> None:
        """Refuse a time that describes subjects, as follow-up does, if other columns change."""
        if self.roles.is_stated(self.table.cells.columns, "time") or not names:
            return
        curve, times = self.repeats.curve, self.repeats.times
        if 2 * len(self.repeats.rows) <= (curve >= 0).sum() or np.ptp(times[curve >= 0]) == 0:
            return
        if changes(codes_of(times), curve).any():
            return
        names = [name for name in self._usable(names) if not usual.is_code(name)]
        if moving := [n for n in names if changes(codes_of(self.table.cells[n]), curve).any()]:
            raise DataError(
                f"Column {self.columns['time']!r} never changes within a subject, unlike "
                f"{listing(moving)}, so it may not be the time of the measurements. Name the "
                "column of times with time=, even if it is this one."
            )

    def _doubt(self, name: str, is_time: bool, values: np.ndarray | None) -> str | None:
        column, repeats, (role, _) = self.table.cells[name], self.repeats, usual.meaning(name)
        is_period = usual.meaning(name) == ("replicate", usual.PERIOD)
        is_label = column.dtype.kind not in "iuf" or role == "variable" or usual.is_code(name)
        is_label &= values is not None and not is_time
        if role in ("unit", "limit") or not (repeats.count or is_period or is_label):
            return None
        codes = codes_of(column)
        is_trial = role == "replicate" and not is_period  # with empty cells, which were warned of
        # Among many repeats, an empty cell is a level too: the specimen that goes without saying.
        either = codes + 1 if 5 * len(repeats.rows) > len(codes) and not is_trial else codes
        is_named = is_time or is_period or role in ("variable", "test")
        if not (is_trial and (codes < 0).any()) and repeats.are_told_apart(either, is_named):
            return f"Column {name!r} tells apart rows that have one subject, variable and time"
        if is_period and repeats.start_again(codes) and not is_fractional(column):
            return f"The times start again with each value of column {name!r}"
        if is_label and values is not None and repeats.are_two_series(codes, values):
            return f"The values have a different size for each label of column {name!r}"
        return None

    def _mixes_specimens(self, column: pd.Series) -> bool:
        """Whether a column names kinds of specimen, and does not number them a visit at a time."""
        codes = levels(column)
        if not changes(codes, self.repeats.curve).any() or is_fractional(column):
            return False
        is_number = pd.to_numeric(column.dropna().iloc[:1].astype(object), errors="coerce").notna()
        if is_number.all() and not self.repeats.are_told_apart(codes, is_named=False):
            return False
        subject = codes_of(self.table.cells[self.columns["subject"]])
        return bool(changes(crossed(subject, codes_of(self.repeats.times)), codes).mean() >= 0.5)

    def _marks_replicates(self, column: pd.Series) -> bool:
        if not self.repeats.count or is_fractional(column):
            return False
        codes = codes_of(column)
        if usual.meaning(str(column.name))[1] == usual.TRIAL:
            is_marked = 2 * self.repeats.separated(codes + 1) > self.repeats.count
        else:
            is_marked = self.repeats.are_told_apart(codes, is_named=True)
        if is_marked and (codes < 0)[self.repeats.curve >= 0].any():
            cause = f"column {column.name!r} has empty cells, so it is not read as replicates"
            self.account.warn(cause, _NAME_IT)
            return False
        return is_marked

    def _stated(self, role: str) -> list[str]:
        """The column that the user gave for a role, or else those that the model had."""
        if self.roles.given[role] is not None:
            return [self.roles.find(self.table.cells.columns, role)]
        roles = [own for own in self.roles.preferred if own.split()[0] == role]
        return [
            self.roles.find(self.spare, own)
            for own in roles
            if self.roles.is_stated(self.spare, own)
        ]

    def _named(self, role: str) -> list[str]:
        names = [name for name in self.spare if usual.meaning(name)[0] == role]
        names = [name for name in self._usable(names) if self.roles.is_free(name)]
        return sorted(names, key=lambda name: (usual.meaning(name), name))

    def _usable(self, names: list[str]) -> list[str]:
        """Those `names` that have no role, and that only one column has."""
        if not names:
            return names
        headers = self.table.cells.columns
        barred = {*headers[headers.duplicated()], *self.columns.values()}
        return [name for name in names if name not in barred]

    def _take(self, role: str, name: str) -> pd.Series:
        count = sum(own.split()[0] == role for own in self.columns)
        self.columns[f"{role} {count + 1}" if count else role] = name
        self.spare = [own for own in self.spare if own != name]
        self.repeats = self.repeats.split_by(codes_of(self.table.cells[name]))
        return self.table.cells[name]


def _holds_clock(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or ":" in str(column.dropna().iloc[:1].tolist())[:5]
