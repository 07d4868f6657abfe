"""What screening left out, and why."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.data.curves import Curves
from hdfda.data.screening.values import Limits
from hdfda.errors import HdfdaWarning
from hdfda.results.wording import counted

# Saved files hold these numbers, so a new reason goes at the end.
KEPT, COPY, STRAY_TIME, SPIKE, FAR_OUT, WHOLE_CURVE = range(6)
_REASONS = {
    COPY: "a copy of another row",
    STRAY_TIME: "its time is far from all other visits",
    SPIKE: "far from the rest of its curve, and from other subjects",
    FAR_OUT: "far beyond the values of other subjects",
    WHOLE_CURVE: "its whole curve is far from other subjects, as if in another unit",
}
_NAMED = 3  # observations that a warning spells out


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Frozen):
    """Observations, each either kept or left out for a reason.

    Attributes
    ----------
    given : Curves
        All the observations.
    reasons : int8 ndarray of shape (n_observations,), or None
        Zero for those that are kept. None if all are.
    limits : tuple of Limits or None
        What each variable's values were judged by; None where too little is known.
    """

    given: Curves
    reasons: np.ndarray | None = None
    limits: tuple[Limits | None, ...] = ()

    @cached_property
    def curves(self) -> Curves:
        """The observations that are kept, with all the subjects and variables."""
        return self.given if self.reasons is None else self.given.where(self.reasons == KEPT)

    @cached_property
    def domain(self) -> tuple[float, float]:
        """The first and the last time that is kept."""
        return self.curves.domain

    @cached_property
    def totals(self) -> pd.DataFrame:
        """For each variable, the number of subjects and of observations that are kept."""
        counts = self.curves.counts
        columns = {"subjects": np.count_nonzero(counts, axis=0), "observations": counts.sum(axis=0)}
        return pd.DataFrame(columns, self.given.variables)

    def table(self) -> pd.DataFrame:
        """One row an observation that is left out.

        The columns are subject, variable, time, value and reason.
        """
        given, (rows, reasons) = self.given, self._left_out
        curve = np.searchsorted(given.offsets, rows, side="right") - 1
        variable, subject = np.divmod(curve, len(given.subjects))
        columns = {
            "subject": given.subjects[subject],
            "variable": given.variables[variable],
            "time": given.times[rows],
            "value": given.values[rows],
            "reason": pd.Series(reasons).map(_REASONS).astype(str),
        }
        return pd.DataFrame(columns)

    def lines(self) -> list[str]:
        """A line for a result's summary that counts what is left out, or none."""
        return [] if self.reasons is None else [f"  left out {self._counts}; see outliers()"]

    def warn(self, stacklevel: int = 3) -> None:
        """Name what is left out in one warning, by default at the call of this method's caller."""
        if self.reasons is None:
            return
        rows, reasons = self._left_out
        # A stray time comes first and a copy last, as most and least in need of a look.
        first = np.lexsort([reasons != STRAY_TIME, reasons == COPY])[:_NAMED]
        given, variables = self.given, self.table()["variable"].iloc[first]
        named = [
            f"{given.place(row)}, {given.history.label(variable, 'value')} "
            f"{given.values[row]:.6g} ({_REASONS[reason]})"
            for row, reason, variable in zip(rows[first], reasons[first], variables, strict=True)
        ]
        more = f"; and {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
        warnings.warn(
            f"Left out {self._counts}: {'; '.join(named)}{more}. The result's outliers() lists "
            "them. Check them against their source.",
            HdfdaWarning,
            stacklevel=stacklevel,
        )

    @cached_property
    def _left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Their positions among the observations, and their reasons."""
        reasons = np.zeros(0, np.int8) if self.reasons is None else self.reasons
        rows = np.flatnonzero(reasons)
        return rows, reasons[rows]

    @property
    def _counts(self) -> str:
        found = np.bincount(self._left_out[1], minlength=WHOLE_CURVE + 1)
        parts = [
            (found[SPIKE:].sum(), "doubted value", ""),
            (found[STRAY_TIME], "observation", " at a stray time"),
            (found[COPY], "copied row", ""),
        ]
        return ", ".join(counted(count, noun) + rest for count, noun, rest in parts if count)

    def __repr__(self) -> str:
        left_out = "none" if self.reasons is None else self._counts
        return f"Screening of {counted(len(self.given.times), 'observation')}: left out {left_out}"
