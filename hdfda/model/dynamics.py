"""The tables and plots of a `Model` on how its curves change."""

import numbers
import warnings
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda import parallel, plotting
from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice, check_level
from hdfda.model.base import ModelBase
from hdfda.model.cohort import Cohort
from hdfda.model.features import FEATURES, ROUGH, features, rough_share, slopes, usual_window
from hdfda.model.queries import is_inside, output_times
from hdfda.plotting.bands import ranked_intervals
from hdfda.results.labels import Labels, listing, position
from hdfda.results.wording import time_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LIMITS = ("", "_lower", "_upper")


class Dynamics(ModelBase):
    """Slopes, areas and peaks of the curves of a `Model`."""

    def roughness(self) -> pd.DataFrame:
        """One row a fitted variable: whether its curves are too rough to have a derivative.

        ``window`` is about the time between two visits. ``share`` is the part of the variance of a
        curve's change over that time which no derivative describes. ``rough`` marks a half or more.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> list(model.roughness())
        ['rough', 'share', 'window']
        """
        positions = self.fitted_positions()
        members = self._parameters_at(positions)
        shares = np.array([rough_share(own) for own in members])
        columns = {"rough": shares >= ROUGH, "share": shares}
        windows = np.array([usual_window(own) for own in members])
        return pd.DataFrame(columns, self.variables[positions]).assign(window=windows)

    def features(
        self,
        times: ArrayLike | None = None,
        variables: Labels = None,
        curves: Curves | None = None,
        *,
        level: float = 0.95,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.DataFrame:
        """Each observed curve's slope, area, peak and time of the peak, with intervals.

        The slope is the change from the window's first time to its last, over that length. It and
        the area are conditional means. The peak and its time are conditional medians.

        Parameters
        ----------
        times : (float, float), optional
            The window; of more times, their range. By default each variable's own range.
        variables : labels, optional
            By default all that are fitted.
        curves, level, covariates, outside
            As for `predict`.

        Returns
        -------
        DataFrame
            With the columns subject and variable; slope, area, peak and peak_time, each followed by
            its limits, such as slope_lower and slope_upper; after_last_visit, which marks a window
            that ends after the curve's last observation; and rough, as in `roughness`.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> bool(model.features((0, 1826))["slope"].median() < 0)
        True
        """
        check_level(level)
        positions = self.fitted_positions(variables)
        cohort = self.cohort(curves, covariates, outside)
        names = [name + end for name in FEATURES for end in _LIMITS]
        window = None if times is None else self._within_domain(times)
        if window is not None and not np.ptp(window):
            raise HdfdaError(f"times must be a window's first and last time, not {times!r}.")
        if window is None:
            positions = positions[np.ptp(self.time_ranges(positions), axis=1) > 0]

        def of_variable(j: int) -> pd.DataFrame:
            ends = self.time_ranges([j]) if window is None else window
            posterior = cohort.posterior(j)
            found = features(posterior, self.grid_between(ends.min(), ends.max()), level)
            present = np.flatnonzero(posterior.sample.counts)
            table = _labels(cohort, j, present)
            table[names] = found.reshape(-1, len(names))
            return table.assign(
                after_last_visit=posterior.sample.extents[1, present] < ends.max(),
                rough=rough_share(posterior.parameters) >= ROUGH,
            )

        return _stacked(parallel.run(of_variable, positions.tolist(), "Features"))

    def slopes(
        self,
        times: ArrayLike | None = None,
        variables: Labels = None,
        curves: Curves | None = None,
        *,
        window: float | str = "auto",
        level: float = 0.95,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.DataFrame:
        """Each observed curve's rate of change over time, with intervals.

        Parameters
        ----------
        times : array of shape (R,), optional
            By default `grid`.
        variables : labels, optional
            By default all that are fitted.
        window : float or "auto"
            The length of time, around each of the `times`, over which the slope is taken. Zero
            gives the derivative. "auto" is zero, or for a rough variable that of `roughness`.
        curves, level, covariates, outside
            As for `predict`.

        Returns
        -------
        DataFrame
            With the columns subject, variable, time, window, estimate, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> bool(model.slopes(times=[1000])["estimate"].median() < 0)
        True
        """
        check_level(level)
        if window != "auto" and not (
            isinstance(window, numbers.Real) and 0 <= float(window) < np.inf
        ):
            raise HdfdaError(f"window must be 'auto' or a length of time, not {window!r}.")
        positions = self.fitted_positions(variables)
        cohort = self.cohort(curves, covariates, outside)
        grid = self.grid if times is None else self._within_domain(times)
        shape = len(cohort.terms), len(positions), len(grid), 7
        check_size("The table of slopes", shape, "Ask for fewer variables or times.")
        if window == 0:
            self._warn_if_rough(positions)

        def of_variable(j: int) -> pd.DataFrame:
            posterior = cohort.posterior(j)
            own, present = posterior.parameters, np.flatnonzero(posterior.sample.counts)
            length = usual_window(own) * (rough_share(own) >= ROUGH) if window == "auto" else window
            found = slopes(posterior, grid, float(length), self.domain, level)
            table = _labels(cohort, j, present.repeat(len(grid)))
            table = table.assign(time=np.tile(grid, len(present)), window=float(length))
            table[["estimate", "lower", "upper"]] = found.reshape(-1, 3)
            return table

        return _stacked(parallel.run(of_variable, positions.tolist(), "Slopes"))

    def plot_features(
        self,
        variables: Labels = None,
        feature: str = "slope",
        times: ArrayLike | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw one of the `features` of each subject, in rising order, with 95% intervals.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        feature : {"slope", "area", "peak", "peak_time"}
        times : (float, float), optional
            The window, as for `features`.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot_features(feature="area", times=(0, 1826))
        """
        check_choice("feature", feature, FEATURES)

        def draw(name: Hashable, ax: "Axes") -> object:
            j = position(self.variables, name)
            plotting.panel(ax, self._title(name), "subjects, in order", feature.replace("_", " "))
            if self.parameters[j] is None or not np.ptp(self.time_ranges([j])):
                return plotting.note(ax, "no change to show")
            table = self.features(times, [name])
            return ranked_intervals(ax, table[[feature + end for end in _LIMITS]].to_numpy().T)

        return self._each(draw, variables, ax)

    def _within_domain(self, times: ArrayLike | None) -> np.ndarray:
        grid = output_times(times)
        if not is_inside(grid, *self.domain).all():
            raise HdfdaError(
                f"times must be within the fitted domain, {time_range(*self.domain)}; these run "
                f"from {time_range(grid.min(), grid.max())}."
            )
        return grid.clip(*self.domain)

    def _warn_if_rough(self, positions: Sequence[int] | np.ndarray) -> None:
        rough = [j for j in positions if (own := self.parameters[j]) and rough_share(own) >= ROUGH]
        if rough:
            warnings.warn(
                f"The curves of {listing(self.variables[rough])} are too rough to have a "
                "derivative, so the limits are those of their smooth part's. The model's slopes() "
                "gives their slope over a window.",
                HdfdaWarning,
                stacklevel=3,
            )


def _labels(cohort: Cohort, j: int, subjects: np.ndarray) -> pd.DataFrame:
    variable = cohort.variables[np.full(len(subjects), j)]
    return pd.DataFrame({"subject": cohort.curves.subjects[subjects], "variable": variable})


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if not any(map(len, tables)):
        raise HdfdaError(
            "There is no curve that can change: each variable is constant, unobserved, or seen at "
            "one time only."
        )
    return pd.concat([own for own in tables if len(own)], ignore_index=True)
