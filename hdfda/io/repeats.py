"""Find the columns that tell apart rows of one subject, variable and time.

Such a column means that the rows are not repeats of one measurement: they belong to another site,
specimen, period or time. Each function takes codes with an entry a row.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda.errors import DataError
from hdfda.io.groups import changes, codes_of, crossed

REMEDY = (
    "what the column is: site= if different subjects share an id, specimen= "
    "if different variables share a name, replicate= for periods or trials, or time=. "
    "To pool the rows as they are, give replicate=False."
)


@dataclass(frozen=True, eq=False)
class Repeats:
    """The rows of a table, by the curve and the time that they have been given.

    Attributes
    ----------
    curve : ndarray of shape (n_rows,)
        A code for the subject, variable and replicate. It is -1 in a row that is not read.
    times : ndarray of shape (n_rows,)
    apart : ndarray of shape (n_rows,), or None
        Codes that keep rows from counting as repeats, though they do not split the curves.
    """

    curve: np.ndarray
    times: np.ndarray
    apart: np.ndarray | None = None

    def among(self, is_read: np.ndarray) -> "Repeats":
        """The same curves, of only the rows that are marked by the booleans `is_read`."""
        return self if is_read.all() else replace(self, curve=np.where(is_read, self.curve, -1))

    def split_by(self, codes: np.ndarray) -> "Repeats":
        """The same rows, with each curve split by some `codes`."""
        return replace(self, curve=np.where(self.curve < 0, -1, crossed(self.curve, codes)))

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that share their curve and time with another."""
        return np.flatnonzero((self.curve >= 0) & (np.bincount(self._point)[self._point] > 1))

    @cached_property
    def count(self) -> int:
        """How many pairs of a curve and a time have several rows."""
        return int(np.count_nonzero(np.bincount(self._point[self.rows])))

    @cached_property
    def most(self) -> int:
        """The most rows that any curve has at one time."""
        return int(np.bincount(self._point[self.rows]).max(initial=1))

    def fill_a_column_twice(self, is_filled: np.ndarray) -> bool:
        """Whether some repeats both have a value in one column, given (n_rows, p) booleans."""
        order = np.argsort(self._repeated_point, kind="stable")
        starts = np.flatnonzero(np.diff(self._repeated_point[order], prepend=-1))
        own = is_filled[self.rows[order]]
        return bool(self.count and (np.add.reduceat(own, starts, dtype=np.int32) > 1).any())

    def separated(self, codes: np.ndarray) -> int:
        """At how many of the repeated times the `codes` differ."""
        return int(changes(codes[self.rows], self._repeated_point).sum()) if self.count else 0

    def are_told_apart(self, codes: np.ndarray, is_named: bool) -> bool:
        """Whether the `codes` differ at most repeated times, and that is no accident.

        A flag that changes all the time differs at a rare repeat too. So there must be a repeat for
        every second curve in which the codes change. Unless the header `is_named` as part of a
        design, each level must also last for several rows of a curve, as no row number does.
        """
        separated = self.separated(codes)
        if 2 * separated <= self.count:
            return False
        is_mixed = changes(codes, self.curve)
        if 2 * separated < is_mixed.sum():
            return False
        rows = is_mixed[self.curve] & (self.curve >= 0)
        series = crossed(self.curve[rows], codes[rows]).max() + 1
        return is_named or 2 * series <= rows.sum()

    def start_again(self, codes: np.ndarray) -> bool:
        """Whether, in most curves with several levels of `codes`, the levels' times overlap."""
        rows = changes(codes, self.curve)[self.curve] & (self.curve >= 0) & (codes >= 0)
        if not rows.any():
            return False
        spans = pd.Series(self.times[rows]).groupby([self.curve[rows], codes[rows]])
        spans = spans.agg(["min", "max"]).droplevel(1).sort_values(["min", "max"])
        overlaps = spans["min"] < spans["max"].groupby(level=0).shift()
        return bool(overlaps.groupby(level=0).any().mean() > 0.5)

    def are_two_series(self, codes: np.ndarray, values: np.ndarray) -> bool:
        """Whether `codes` mark series that run side by side, each with values of its own size.

        That is so if they explain 95% of the variance in most curves in which they change, but not
        all of it, as a value in words would. Positive values are compared on the log scale.
        """
        rows = changes(codes, self.curve)[self.curve] & (self.curve >= 0) & (codes >= 0)
        rows &= ~np.isnan(values)
        if not rows.any():
            return False
        curve, values = codes_of(self.curve[rows]), values[rows]
        values = np.log(values) if values.min() > 0 else values
        series = crossed(curve, codes[rows])
        if 3 * (series.max() + 1) > len(series):
            return False
        within, total = (
            np.bincount(curve, (values - (np.bincount(own, values) / np.bincount(own))[own]) ** 2)
            for own in (series, curve)
        )
        is_explained = (within > 1e-12 * total) & (within < 0.05 * total)
        return bool(is_explained.mean() > 0.9) and self.start_again(codes)

    @cached_property
    def _point(self) -> np.ndarray:
        return crossed(self.curve, codes_of(self.times) if self.apart is None else self.apart)

    @cached_property
    def _repeated_point(self) -> np.ndarray:
        points = self._point[self.rows]
        return np.asarray(np.cumsum(np.bincount(points) > 0)[points] - 1)


def ambiguity(cause: str) -> DataError:
    """The refusal of a table for a `cause` that names a column, with the options that settle it."""
    return DataError(f"{cause}, so different curves would be mixed. Say {REMEDY}")
