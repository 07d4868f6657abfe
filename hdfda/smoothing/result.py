"""The result of smoothing."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.data.curves import Curves
from hdfda.data.screening import Limits, Screening
from hdfda.data.status import NOT_OBSERVED, OK, set_aside_lines
from hdfda.errors import check_level
from hdfda.results.base import OnGrid
from hdfda.results.labels import locate, position
from hdfda.results.wording import counted, time_range, value_range
from hdfda.smoothing.bands import mean_band
from hdfda.smoothing.bandwidths import FIXED
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.kernels import get_kernel
from hdfda.smoothing.mean import NodeSmoother
from hdfda.smoothing.resolution import mean_bins
from hdfda.smoothing.visits import Visits
from hdfda.smoothing.weights import mean_mass

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Smoothed(OnGrid):
    """Smoothed means and covariance surfaces, with every choice that was made for them.

    Attributes
    ----------
    curves : Curves
        All the observations that were given. `screening.curves` holds those that were used.
    mean : ndarray of shape (p, R)
        The mean of the subjects who remain at each time.
    covariance : Covariance
    mean_bandwidth : ndarray of shape (p,)
    mean_widths : ndarray of shape (p, R)
        The bandwidth at each grid point, which is larger where data were thin.
    mean_rule, covariance_rule : str
        How the bandwidths were set: "cv", "theory" or "fixed".
    weights : str
        The weighting scheme, or "user".
    observed_range : ndarray of shape (p, 2)
        Each variable's first and last time.
    left_out : ndarray of shape (n_observations,), or None
        Nonzero for the observations that `outliers` lists. None if there are none.
    own_visits : tuple of p tuples of float
        The times of the visits at which a mean is that visit's own average.
    limits : tuple of p Limits or None
        What each variable's values were judged by. Empty if they were not screened.
    """

    curves: Curves
    mean: np.ndarray
    covariance: Covariance
    mean_bandwidth: np.ndarray
    mean_widths: np.ndarray
    mean_rule: str
    covariance_rule: str
    weights: str
    observed_range: np.ndarray
    left_out: np.ndarray | None = None
    own_visits: tuple[tuple[float, ...], ...] = ()
    limits: tuple[Limits | None, ...] = ()

    _origin = "covariance"

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last grid point."""
        return float(self.grid[0]), float(self.grid[-1])

    @property
    def kernel(self) -> str:
        """The kernel's name."""
        return self.covariance.source.kernel

    @property
    def covariance_bandwidth(self) -> np.ndarray:
        """Of shape (p,), or (p, p) if it was given so."""
        return self.covariance.source.bandwidth

    @property
    def covariance_widths(self) -> np.ndarray:
        """The bandwidth of each variable's own surface at each grid point, of shape (p, R)."""
        return self.covariance.source.widths

    @property
    def status(self) -> pd.Series:
        """For each variable, "ok" or the reason why its own surface is zero."""
        return pd.Series(self.covariance.source.status, index=self.variables, name="status")

    @cached_property
    def screening(self) -> Screening:
        """The observations, told apart into those that were used and those left out."""
        return Screening(self.curves, self.left_out, self.limits)

    @cached_property
    def value_variances(self) -> np.ndarray:
        """The variance of each variable's used observations, or 0 with none; shape (p,)."""
        samples = map(self.screening.curves.sample, range(len(self.variables)))
        return np.array([own.values.var() if len(own) else 0.0 for own in samples])

    def outliers(self) -> pd.DataFrame:
        """The observations that were left out: subject, variable, time, value and reason.

        They are copied rows, stray times and doubted values. A numeric bandwidth leaves out none.

        Examples
        --------
        >>> import hdfda
        >>> import numpy as np
        >>> values = np.random.default_rng(0).normal(size=(30, 6))
        >>> values[4, 2] = 999.0
        >>> fit = hdfda.smooth(hdfda.Curves.from_array(values, range(6)))
        >>> fit.outliers()["value"].tolist()
        [999.0]
        """
        return self.screening.table()

    def summary(self) -> pd.DataFrame:
        """One row a variable: its data, its bandwidths, and the share of windows widened.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(n=40, p=2, T=6, seed=0).curves, grid=5)
        >>> fit.summary()["status"].tolist()
        ['ok', 'ok']
        """
        bandwidth = self.covariance_bandwidth
        own = bandwidth.diagonal() if bandwidth.ndim == 2 else bandwidth
        columns = {
            "status": self.status,
            **dict(self.screening.totals),
            "first_time": self.observed_range[:, 0],
            "last_time": self.observed_range[:, 1],
            "mean_bandwidth": self.mean_bandwidth,
            "mean_widened": (self.mean_widths > self.mean_bandwidth[:, None]).mean(axis=1),
            "covariance_bandwidth": own,
            "covariance_widened": (self.covariance_widths > own[:, None]).mean(axis=1),
        }
        return pd.DataFrame(columns, index=self.variables)

    def mean_table(self) -> pd.DataFrame:
        """The means, with a row a time and a column a variable; empty if never observed.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(n=40, p=2, T=6, seed=0).curves, grid=5)
        >>> fit.mean_table().shape
        (5, 2)
        """
        means = np.where(self.status == NOT_OBSERVED, np.nan, self.mean.T)
        return pd.DataFrame(means, pd.Index(self.grid, name="time"), self.variables)

    def mean_bands(
        self,
        variables: Hashable | Sequence[Hashable] | None = None,
        level: float = 0.95,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Confidence bands for the means.

        The mean is that of the subjects who remain, which matters where follow-up ends with an
        outcome such as death: `still_observed` counts them.

        Parameters
        ----------
        variables : label or labels, optional
            By default all that were observed.
        level : float
            The probability that the band covers the mean.
        simultaneous : bool
            Whether it must do so at all times at once, or at each time by itself.

        Returns
        -------
        DataFrame
            With the columns variable, time, mean, lower, upper and still_observed.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(n=40, p=2, T=6, seed=0).curves, grid=5)
        >>> bands = fit.mean_bands(variables=0, simultaneous=True)
        >>> len(bands), bool((bands["lower"] < bands["upper"]).all())
        (5, True)
        """
        check_level(level)
        chosen = locate(
            self.variables, self.variables if variables is None else variables, "variable"
        )
        chosen = chosen[self.status.to_numpy()[chosen] != NOT_OBSERVED]
        bands = parallel.run(
            lambda j: self._band(j, level, simultaneous), chosen.tolist(), "Bands", 1
        )
        edges = np.reshape(bands, (len(chosen), 2, len(self.grid)))
        columns = {
            "variable": self.variables[chosen].repeat(len(self.grid)),
            "time": np.tile(self.grid, len(chosen)),
            "mean": self.mean[chosen].ravel(),
            "lower": edges[:, 0].ravel(),
            "upper": edges[:, 1].ravel(),
            "still_observed": np.ravel([self.still_observed(self.variables[j]) for j in chosen]),
        }
        return pd.DataFrame(columns)

    def still_observed(self, variable: Hashable) -> np.ndarray:
        """Count the subjects who have entered and not yet left, at each grid time.

        Parameters
        ----------
        variable : label
            A subject enters with its first observation of it, and leaves after its last.

        Returns
        -------
        ndarray of shape (R,)

        Examples
        --------
        >>> import hdfda
        >>> import numpy as np
        >>> values = [[1, 2, 4], [2, 5, 3], [3, 1, np.nan]]
        >>> fit = hdfda.smooth(hdfda.Curves.from_array(values, [0, 1, 2]), grid=3)
        >>> fit.still_observed(0).tolist()
        [3, 3, 2]
        """
        return self._still_observed(position(self.variables, variable), self.grid)

    def plot(
        self, variables: Hashable | Sequence[Hashable] | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw means with 95% pointwise bands.

        The numbers along the bottom are the subjects still observed. Beyond a variable's
        `observed_range`, its mean is dotted and has no band.

        Parameters
        ----------
        variables : label or labels, optional
            By default the first few.
        ax : Axes, optional
            Where to draw a single panel; by default a new figure has them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(n=40, p=2, T=6, seed=0).curves, grid=5)
        >>> figure = fit.plot(variables=[0, 1])
        """
        return self._each(self._plot_mean, variables, ax)

    def _still_observed(self, j: int, times: np.ndarray) -> np.ndarray:
        return self.screening.curves.sample(j).followed(times)

    def _plot_follow_up(self, j: int, ax: "Axes") -> "Axes":
        first = self.observed_range[j, 0]
        return plotting.follow_up(ax, first, self.grid, partial(self._still_observed, j))

    def _band(self, j: int, level: float, simultaneous: bool) -> np.ndarray:
        source, sample = self.covariance.source, self.screening.curves.sample(j)
        # A variable seen at one time has a mean, though it has no weight in exact surfaces.
        weights = source.weights[j] if source.weights[j].any() else 1.0 * (sample.counts > 0)
        sample = sample.where(weights[sample.subject] > 0)
        if self.mean_rule == FIXED:
            visits = Visits.of(sample, mean_bins(sample))
        else:
            visits = Visits.of(sample, None if source.bins is None else len(source.bins))
        if len(visits.nodes) < 2:
            visits = Visits(visits.nodes[0] + np.array([0, np.ptp(self.grid)]))
        mass = mean_mass(sample, weights, self.weights, visits)
        smoother = NodeSmoother(sample, mass, get_kernel(self.kernel), visits)
        choices = self.mean_bandwidth[j], self.own_visits[j] if self.own_visits else ()
        lower, upper = mean_band(smoother, *choices, self.grid, level, simultaneous)
        return np.array([np.minimum(lower, self.mean[j]), np.maximum(upper, self.mean[j])])

    def _plot_mean(self, name: Hashable, ax: "Axes") -> "Axes":
        j = position(self.variables, name)
        status, sample = self.covariance.source.status[j], self.screening.curves.sample(j)
        ax = self._panel(ax, name)
        if status == NOT_OBSERVED:
            return plotting.note(ax, status)
        if status != OK:
            ax.title.set_text(f"{ax.get_title()} ({status})")
        band = self._band(j, 0.95, simultaneous=False)
        plotting.mean_over_points(
            ax, self.grid, self.mean[j], band, sample.times, sample.values, sample.subject
        )
        return self._plot_follow_up(j, ax)

    def __repr__(self) -> str:
        lines = [
            f"Smoothed: {self._sizes}, at {len(self.grid)} times from {time_range(*self.domain)}",
            f"  {self.kernel} kernel, {self.weights} weights",
            f"  mean bandwidth ({self.mean_rule}): {value_range(self.mean_bandwidth)}",
            f"  covariance bandwidth ({self.covariance_rule}): "
            f"{value_range(self.covariance_bandwidth)}",
        ]
        if (bins := self.covariance.source.bins) is not None:
            lines[1] += f", times binned on {counted(len(bins), 'point')}"
        lines += self.screening.lines()
        return "\n".join(lines + set_aside_lines(self.variables, self.covariance.source.status))
