"""Match new curves, and requests for predictions, to a fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.data import layouts
from hdfda.data.curves import Curves
from hdfda.data.ordering import picked
from hdfda.data.sample import Sample
from hdfda.data.screening import Limits, screen
from hdfda.errors import DataError, HdfdaError, check_choice, check_level, check_type
from hdfda.results.labels import listing, locate

OUTSIDE = ("error", "clip", "drop")
INTERVALS = ("curve", "observation")


def is_inside(times: np.ndarray, first: float, last: float) -> np.ndarray:
    """Whether each time is from `first` to `last`, allowing for rounding."""
    slack = 1e-9 * (last - first)
    return (times >= first - slack) & (times <= last + slack)


def output_times(times: Any) -> np.ndarray:
    """The `times` that a user asks for, checked."""
    grid = np.ravel(times)
    if grid.dtype.kind not in "iuf" or not len(grid) or not np.isfinite(grid).all():
        raise HdfdaError(f"times must be finite numbers in the data's unit, not {times!r}.")
    return grid.astype(float)


def kept_of_new(
    curves: Curves,
    fitted: Curves,
    limits: Sequence[Limits | None],
    domain: tuple[float, float],
    outside: str,
) -> Curves:
    """New `curves`, less what the `limits` of the `fitted` ones doubt, and within `domain`."""
    check_choice("outside", outside, OUTSIDE)
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    curves.check_comparable(fitted)
    positions = locate(fitted.variables, curves.variables, "fitted variable")
    inside = is_inside(curves.times, *domain)
    if outside == "error" and not inside.all():
        raise _outside_error(curves.place(int(np.argmin(inside))), domain)
    if any(limits):
        screening = screen(curves, [limits[j] for j in positions])
        screening.warn()
        curves = screening.curves
    if outside == "clip":
        return replace(curves, times=np.clip(curves.times, *domain))
    return curves


def sample_of(curves: Curves, variable: object, domain: tuple[float, float]) -> Sample:
    """The observations of one variable within `domain`; none if `curves` lack it."""
    if (j := curves.variable_positions.get(variable)) is None:
        return Sample(len(curves.subjects), np.empty(0, dtype=np.intp), np.empty(0), np.empty(0))
    sample = curves.sample(j)
    return sample.where(is_inside(sample.times, *domain))


class Request(NamedTuple):
    """The rows that are asked of one variable, and the intervals that they are to have.

    Attributes
    ----------
    subject, times : ndarray of shape (n_rows,)
    replicate : ndarray of shape (n_rows,), or None
    level : float
    with_noise : bool
        Whether intervals are for a new observation rather than for the curve.
    unseen : ndarray or float
        A variance for a linear model to add, where its variable was not observed.
    """

    subject: np.ndarray
    times: np.ndarray
    replicate: np.ndarray | None
    level: float
    with_noise: bool
    unseen: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Query:
    """Checked requests for predictions.

    Attributes
    ----------
    table : DataFrame
        The user's rows, less any that were dropped.
    variable : ndarray of shape (n_rows,)
        Positions among the fitted variables.
    request : Request
        Of all the rows.
    after_last_visit : ndarray of shape (n_rows,)
    """

    table: pd.DataFrame
    variable: np.ndarray
    request: Request
    after_last_visit: np.ndarray

    @classmethod
    def of(
        cls,
        at: pd.DataFrame,
        curves: Curves,
        refusals: pd.Series,
        domain: tuple[float, float],
        interval: str,
        level: float,
        outside: str,
    ) -> "Query":
        """Check the arguments of a ``predict`` method.

        `refusals` has an entry for each fitted variable: why it cannot be predicted, or nothing.
        """
        check_type("at", at, pd.DataFrame, "pandas, with the columns subject, variable and time")
        check_choice("interval", interval, INTERVALS)
        check_choice("outside", outside, OUTSIDE)
        check_level(level)
        locate(at.columns, ["subject", "variable", "time"], "column")
        subject = locate(curves.subjects, at["subject"], "subject")
        variable = locate(refusals.index, at["variable"], "fitted variable")
        times = layouts.numbers(at["time"])
        if np.isnan(times).any():
            row = at.index[np.argmax(np.isnan(times))]
            raise DataError(f"Row {row} of at has no time. Fill it in, or remove the row.")
        if (refused := (refusals != "").to_numpy()[variable]).any():
            raise DataError(
                f"Cannot predict variable {listing(at['variable'][refused].unique())}: "
                f"{refusals.iloc[variable[refused][0]]}. Leave it out of at."
            )
        inside = is_inside(times, *domain)
        if outside == "error" and not inside.all():
            first = np.argmin(inside)
            raise _outside_error(f"row {at.index[first]} of at, time {times[first]:.10g}", domain)
        keep = inside | (outside == "clip")
        replicate = None
        if curves.replicates is not None and "replicate" in at:
            replicate = locate(curves.replicates, at["replicate"], "replicate")[keep]
        rows = subject[keep], np.clip(times[keep], *domain), replicate
        late = (times > _last_visits(curves)[subject])[keep]
        return cls(at[keep], variable[keep], Request(*rows, level, interval == "observation"), late)

    @cached_property
    def by_variable(self) -> dict[int, np.ndarray]:
        """The rows of each variable that has any, by subject, replicate and time."""
        keys = [own for own in self.request[:3] if own is not None]
        order = np.lexsort([*keys[1:], keys[0]])  # so that no draw depends on the table's order
        groups = pd.Series(order).groupby(self.variable[order]).indices
        return {int(j): order[rows] for j, rows in groups.items()}

    def answer(
        self, predict: Callable[[int, Request], np.ndarray], further: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The user's table with the predictions.

        ``predict(j, request)`` gives one variable's means, medians, lower and upper limits, and
        any `further` columns.
        """
        groups = list(self.by_variable.items())

        def of_group(group: tuple[int, np.ndarray]) -> np.ndarray:
            (j, rows), whole = group, self.request
            own = whole.subject[rows], whole.times[rows], picked(whole.replicate, rows)
            return predict(j, Request(*own, whole.level, whole.with_noise))

        columns = np.empty((4 + len(further), len(self.variable)))
        for (_, rows), own in zip(
            groups, parallel.run(of_group, groups, "Predicting"), strict=True
        ):
            columns[:, rows] = own
        answers = dict(zip(["fitted", "median", "lower", "upper"], columns, strict=False))
        table = self.table.assign(**answers, after_last_visit=self.after_last_visit)
        more = pd.DataFrame(columns[4:].T, table.index, further)
        return (
            pd.concat([table.drop(columns=further, errors="ignore"), more], axis=1)
            if further
            else table
        )


def _last_visits(curves: Curves) -> np.ndarray:
    """Each subject's last time in any variable, of shape (n,)."""
    last = np.where(np.diff(curves.offsets) > 0, curves.times[curves.offsets[1:] - 1], -np.inf)
    return last.reshape(len(curves.variables), -1).max(axis=0)


def _outside_error(place: str, domain: tuple[float, float]) -> DataError:
    return DataError(
        f"A time is outside the fitted domain, {domain[0]:.10g} to {domain[1]:.10g}: "
        f"{place}. Set outside= to 'clip' or 'drop', or fit on a wider domain=."
    )
