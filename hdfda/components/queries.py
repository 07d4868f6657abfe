"""Match new curves, and requests for predictions, to a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.data import layouts
from hdfda.data.curves import Curves
from hdfda.data.labels import listing, locate
from hdfda.data.sample import Sample
from hdfda.errors import DataError, check_choice, check_level, check_type
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.status import NOT_OBSERVED

OUTSIDE = ("error", "clip", "drop")
INTERVALS = ("curve", "observation")


def is_inside(times: np.ndarray, first: float, last: float) -> np.ndarray:
    """Whether each time is from `first` to `last`, allowing for rounding."""
    slack = 1e-9 * (last - first)
    return (times >= first - slack) & (times <= last + slack)


def samples_for(fit: Smoothed, curves: Curves | None, outside: str = "error") -> list[Sample]:
    """The observations to score, for each variable of `fit`; by default those it was fitted on.

    A variable that `curves` lacks is absent for all its subjects. If `fit` has a narrower domain
    than its own data, times in the part that was cut off are left out, as they were in the fit.
    """
    check_choice("outside", outside, OUTSIDE)
    curves = fit.curves if curves is None else curves
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    curves.check_comparable(fit.curves)
    positions = locate(fit.variables, curves.variables, "fitted variable")
    ends = [*fit.domain, *fit.curves.domain]
    known = is_inside(curves.times, min(ends), max(ends))
    if outside == "error" and not known.all():
        raise _outside_error(curves.place(int(np.argmin(known))), fit)
    nothing = Sample(len(curves.subjects), np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))
    samples = [nothing] * len(fit.variables)
    for own, j in enumerate(positions):
        sample = curves.sample(own)
        keep = is_inside(sample.times, *fit.domain)
        if outside == "clip":  # interpolation holds a function level beyond the grid
            keep |= ~is_inside(sample.times, min(ends), max(ends))
        samples[j] = sample.where(keep)
    return samples


@dataclass(frozen=True, eq=False)
class Query:
    """Checked requests for predictions.

    Attributes
    ----------
    table : DataFrame
        The user's rows, less any that were dropped.
    subject, variable : ndarray of shape (n_rows,)
        Positions among the scored curves' subjects, and the fit's variables.
    times : ndarray of shape (n_rows,)
    after_last_visit : ndarray of shape (n_rows,)
    quantile : float
        Half an interval's width, in standard deviations.
    with_noise : bool
        Whether intervals are for a new observation rather than for the curve.
    """

    table: pd.DataFrame
    subject: np.ndarray
    variable: np.ndarray
    times: np.ndarray
    after_last_visit: np.ndarray
    quantile: float
    with_noise: bool

    @classmethod
    def of(
        cls,
        at: pd.DataFrame,
        fit: Smoothed,
        curves: Curves | None,
        interval: str,
        level: float,
        outside: str,
    ) -> "Query":
        """Check the arguments of a ``predict`` method."""
        check_type("at", at, pd.DataFrame, "pandas, with the columns subject, variable and time")
        check_choice("interval", interval, INTERVALS)
        check_level(level)
        locate(at.columns, ["subject", "variable", "time"], "column")
        curves = fit.curves if curves is None else curves
        subject = locate(curves.subjects, at["subject"], "subject")
        variable = locate(fit.variables, at["variable"], "fitted variable")
        times = layouts.numbers(at["time"])
        if np.isnan(times).any():
            row = at.index[np.argmax(np.isnan(times))]
            raise DataError(f"Row {row} of at has no time. Fill it in, or remove the row.")
        unknown = (fit.status.to_numpy() == NOT_OBSERVED)[variable]
        if unknown.any():
            raise DataError(
                f"Cannot predict variable {listing(at['variable'][unknown].unique())}: it was "
                "never observed in the fitted data. Leave it out of at."
            )
        inside = is_inside(times, *fit.domain)
        if outside == "error" and not inside.all():
            first = np.argmin(inside)
            raise _outside_error(f"row {at.index[first]} of at, time {times[first]:.10g}", fit)
        keep = inside | (outside == "clip")
        late = times > _last_visits(curves)[subject]
        quantile = NormalDist().inv_cdf(0.5 + level / 2)
        rows = subject[keep], variable[keep], times[keep], late[keep]
        return cls(at[keep], *rows, quantile, interval == "observation")

    def answer(
        self, predict: Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> pd.DataFrame:
        """The user's table with the predictions.

        ``predict(j, subject, times)`` gives the means and variances of one variable's rows.
        """
        groups = list(pd.Series(self.variable).groupby(self.variable).indices.items())
        each = parallel.run(
            lambda group: predict(group[0], self.subject[group[1]], self.times[group[1]]),
            groups,
            "Predicting",
        )
        fitted, variance = np.empty((2, len(self.times)))
        for (_, rows), own in zip(groups, each, strict=True):
            fitted[rows], variance[rows] = own
        reach = self.quantile * np.sqrt(variance)
        return self.table.assign(
            fitted=fitted,
            lower=fitted - reach,
            upper=fitted + reach,
            after_last_visit=self.after_last_visit,
        )


def _last_visits(curves: Curves) -> np.ndarray:
    """Each subject's last time in any variable, of shape (n,)."""
    last = np.where(np.diff(curves.offsets) > 0, curves.times[curves.offsets[1:] - 1], -np.inf)
    return last.reshape(len(curves.variables), -1).max(axis=0)


def _outside_error(place: str, fit: Smoothed) -> DataError:
    return DataError(
        f"A time is outside the fitted domain, {fit.domain[0]:.10g} to {fit.domain[1]:.10g}: "
        f"{place}. Set outside= (--outside) to 'clip' or 'drop', or fit on a wider domain= "
        "(--domain)."
    )
