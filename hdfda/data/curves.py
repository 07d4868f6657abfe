"""The container of observations that all of hdfda starts from."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.data import layouts
from hdfda.data.labels import listing, locate
from hdfda.data.sample import Sample
from hdfda.errors import DataError, HdfdaWarning


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Frozen):
    """Noisy observations of p variables on n subjects, each curve at its own times.

    Build one with `hdfda.read` or a ``from_`` method, which check and sort the observations.

    Attributes
    ----------
    subjects, variables : Index
        Labels in natural order. The variables of a wide table are in column order.
    times, values : ndarray of shape (n_observations,)
        Sorted by variable, subject, time and value, so the input's order leaves no trace.
    offsets : ndarray of shape (p * n + 1,)
        The curve of variable j and subject i starts at ``offsets[j * n + i]``.
    dropped : dict
        How many observations of the input were left out, by reason.
    """

    subjects: pd.Index
    variables: pd.Index
    times: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    dropped: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def from_long(
        cls,
        table: pd.DataFrame,
        subject: Hashable = "subject",
        variable: Hashable = "variable",
        time: Hashable = "time",
        value: Hashable = "value",
    ) -> "Curves":
        """Build curves from a table with one observation a row; the arguments name its columns.

        Rows with a missing time or value are dropped, with a warning that counts them.
        """
        return cls._from_rows(layouts.long_rows(table, subject, variable, time, value))

    @classmethod
    def from_wide(
        cls,
        table: pd.DataFrame,
        subject: Hashable = "subject",
        time: Hashable = "time",
        variables: Any = None,
    ) -> "Curves":
        """Build curves from a table with one visit a row and one variable a column.

        `variables` defaults to all the other columns. An empty cell is "not observed".
        """
        return cls._from_rows(layouts.wide_rows(table, subject, time, variables))

    @classmethod
    def from_array(
        cls, values: Any, times: Any, subjects: Any = None, variables: Any = None
    ) -> "Curves":
        """Build curves from an array in which NaN is "not observed".

        Parameters
        ----------
        values : array of shape (n, p, T), or (n, T) for one variable
        times : array of shape (T,), (n, T) or (n, p, T)
        subjects, variables : sequence, optional
            Labels along the first two axes, 0, 1, ... by default. The result is sorted by them.
        """
        return cls._from_rows(layouts.array_rows(values, times, subjects, variables))

    @classmethod
    def from_lists(cls, Ly: Any, Lt: Any, subjects: Any = None) -> "Curves":
        """Build curves from fdapace's layout.

        Parameters
        ----------
        Ly, Lt : list of n arrays, or dict of such lists by variable
            Each subject's values and times. One list `Lt` may serve all the variables.
        subjects : sequence, optional
            Labels of the lists' entries, 0, 1, ... by default.
        """
        return cls._from_rows(layouts.list_rows(Ly, Lt, subjects))

    @classmethod
    def _from_rows(cls, rows: layouts.Rows) -> "Curves":
        subjects, variables, subject, variable, times, values = rows
        infinite = np.isinf(times) | np.isinf(values)
        if infinite.any():
            i = np.argmax(infinite)
            raise DataError(
                f"Variable {listing([variables[variable[i]]])}, subject "
                f"{listing([subjects[subject[i]]])} has an infinite entry (time {times[i]:g}, "
                f"value {values[i]:g}). Correct it, or mark it as missing with NaN."
            )
        no_value = np.isnan(values)
        missing = {"missing value": no_value, "missing time": np.isnan(times) & ~no_value}
        keep = ~(no_value | missing["missing time"])
        if not keep.any():
            raise DataError("The data are empty: no observation has both a time and a value.")
        dropped = {reason: int(lost.sum()) for reason, lost in missing.items() if lost.any()}
        if dropped:
            warnings.warn(f"Dropped {_describe(dropped)}.", HdfdaWarning, stacklevel=3)

        curve = (variable.astype(np.int64) * len(subjects) + subject)[keep]
        times, values = times[keep], values[keep]
        order = _canonical_order(curve, times, values)
        counts = np.bincount(curve, minlength=len(subjects) * len(variables))
        labels = subjects.rename("subject"), variables.rename("variable")
        return cls(*labels, times[order], values[order], _offsets(counts), dropped)

    @cached_property
    def domain(self) -> tuple[float, float]:
        """The first and the last observed time."""
        return float(self.times.min()), float(self.times.max())

    @property
    def counts(self) -> np.ndarray:
        """Observations in each curve, of shape (n, p)."""
        return np.diff(self.offsets).reshape(len(self.variables), -1).T

    def sample(self, j: int) -> Sample:
        """The observations of the variable at position `j`."""
        n = len(self.subjects)
        offsets = self.offsets[j * n : (j + 1) * n + 1]
        rows = slice(offsets[0], offsets[-1])
        subject = np.repeat(np.arange(n), np.diff(offsets))
        return Sample(n, subject, self.times[rows], self.values[rows])

    def select(self, subjects: Any = None, variables: Any = None) -> "Curves":
        """Keep the subjects and variables with these labels, in their present order."""
        rows = _marked(self.subjects, subjects, "subject")
        columns = _marked(self.variables, variables, "variable")
        chosen, counts = np.outer(columns, rows).ravel(), np.diff(self.offsets)
        keep = np.repeat(chosen, counts)
        if not keep.any():
            raise DataError("The selection is empty: those curves hold no observation.")
        labels = self.subjects[rows], self.variables[columns]
        return Curves(*labels, self.times[keep], self.values[keep], _offsets(counts[chosen]))

    def log(self, variables: Any = None) -> "Curves":
        """Take natural logarithms of the values of some variables, by default all."""
        chosen = self._of_variables(_marked(self.variables, variables, "variable"))
        impossible = chosen & (self.values <= 0)
        if impossible.any():
            first = int(np.argmax(impossible))
            raise DataError(
                f"Cannot take the logarithm of {self.values[first]:g}: {self.place(first)}. "
                "Leave that variable untransformed, or correct its values that are not positive."
            )
        return replace(self, values=np.log(self.values, where=chosen, out=self.values.copy()))

    def rescale_time(self) -> "Curves":
        """Map each variable's own range of times to [0, 1], to put them all on one clock."""
        times = [self.sample(j).times for j in range(len(self.variables))]
        scaled = [(own - own.min()) / (np.ptp(own) or 1.0) for own in times if len(own)]
        return replace(self, times=np.concatenate(scaled))

    def to_long(self) -> pd.DataFrame:
        """One row an observation, with the columns subject, variable, time and value."""
        curve = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        variable, subject = np.divmod(curve, len(self.subjects))
        labels = {"subject": self.subjects[subject], "variable": self.variables[variable]}
        return pd.DataFrame({**labels, "time": self.times, "value": self.values})

    def place(self, observation: int) -> str:
        """Name the variable, subject and time of an observation, for a message."""
        curve = int(np.searchsorted(self.offsets, observation, side="right")) - 1
        j, i = divmod(curve, len(self.subjects))
        return (
            f"variable {listing([self.variables[j]])}, subject {listing([self.subjects[i]])}, "
            f"time {self.times[observation]:.10g}"
        )

    def _of_variables(self, per_variable: np.ndarray) -> np.ndarray:
        return np.repeat(per_variable, np.diff(self.offsets[:: len(self.subjects)]))

    def __repr__(self) -> str:
        counts = self.counts
        seen = counts[counts > 0]
        lines = [
            f"Curves: {len(self.subjects):,} subjects, {len(self.variables):,} variables, "
            f"{len(self.times):,} observations at times {self.domain[0]:g} to {self.domain[1]:g}",
            f"  variables: {listing(self.variables)}",
            f"  {seen.min()} to {seen.max()} points a curve (median {np.median(seen):g}); "
            f"{counts.size - seen.size:,} of {counts.size:,} curves absent",
        ]
        if self.dropped:
            lines.append(f"  dropped {_describe(self.dropped)}")
        return "\n".join(lines)


def _describe(dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
    return f"{sum(dropped.values()):,} observation(s) ({reasons})"


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)])


def _marked(known: pd.Index, wanted: Any, kind: str) -> np.ndarray:
    marks = np.full(len(known), wanted is None)
    if wanted is not None:
        marks[locate(known, wanted, kind)] = True
    return marks


def _canonical_order(curve: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sort by curve, time and value. Most curves come in time order, and skip the slow sort."""
    order = np.argsort(curve, kind="stable")
    curve = curve[order]
    unsure = curve[1:][(np.diff(curve) == 0) & (np.diff(times[order]) <= 0)]
    redo = np.isin(curve, unsure, kind="table")
    rows = order[redo]
    order[redo] = rows[np.lexsort((values[rows], times[rows], curve[redo]))]
    return order
