"""The mean of one variable, and the residuals that it leaves."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hdfda.data.sample import Sample
from hdfda.results.labels import listing
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.kernels import BinnedWindows, Kernel, Windows
from hdfda.smoothing.lines import fit_at_own_times, intercept, is_determined, line_moments
from hdfda.smoothing.visits import Visits
from hdfda.smoothing.widening import Widening, mean_widening

_SLOPE_RIDGE = 0.1  # in units of one observation at the centre of a window


class MeanFit(NamedTuple):
    """The smoothed means of L variables that were observed at the same times.

    Attributes
    ----------
    mean : ndarray of shape (L, R)
    widths : ndarray of shape (R,)
        The bandwidth used at each grid point.
    residuals : Sample
        With values of shape (L, n_observations), as the observations have.
    """

    mean: np.ndarray
    widths: np.ndarray
    residuals: Sample


def centred(values: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weighted averages, (L, 1), and the `values` without them. An offset would cost precision."""
    origin = values[:, :1]  # a constant's average is exact
    level = origin + ((values - origin) @ mass)[:, None] / mass.sum()
    return level, values - level


def level_mean(sample: Sample, weights: np.ndarray, windows: Windows) -> MeanFit:
    """The mean of a variable that cannot have a slope: constant, or seen at one time or none."""
    mean = np.zeros((len(sample.values), len(windows)))
    if not len(sample):
        return MeanFit(mean, windows.widths, sample)
    level, residuals = centred(sample.values, weights[sample.subject])
    return MeanFit(mean + level, windows.widths, sample.with_values(residuals))


def exact_mean(sample: Sample, weights: np.ndarray, windows: Windows, name: Hashable) -> MeanFit:
    """The paper's estimator, on the grid and at the observed times."""
    kernel, bandwidth = windows.kernel, windows.widths[0]
    level, deviations = centred(sample.values, weights[sample.subject])
    loads = observation_loads(sample.with_values(deviations), weights)
    if isinstance(windows, BinnedWindows):
        times, binning = windows.bins, Binning.of(sample.times, windows.bins)
        loads, to_observations = np.array([binning.totals(x) for x in loads]), binning.interpolate
    else:
        times, column = np.unique(sample.times, return_inverse=True)
        loads = np.array([np.bincount(column, x) for x in loads])
        to_observations = partial(np.take, indices=column, axis=-1)
    moments = line_moments(windows, times, loads)
    determined = is_determined(moments[:, 0])
    if not determined.all():

        def works(wider: float) -> bool:
            return bool(
                is_determined(line_moments(windows.of_width(wider), times, loads[:1])).all()
            )

        place = windows.centres[np.argmin(determined)]
        raise too_small(
            f"the mean of variable {listing([name])} at time {place:.10g}",
            "mean_bandwidth",
            bandwidth,
            "a local line needs 2 distinct times",
            works,
            np.ptp(np.concatenate([times, windows.centres])),
        )
    fitted = to_observations(fit_at_own_times(kernel, bandwidth, times, loads))
    residuals = sample.with_values(deviations - fitted)
    return MeanFit(level + intercept(moments[:, 0], moments[:, 1:]), windows.widths, residuals)


def stable_lines(
    mass: np.ndarray, signal: np.ndarray, windows: Windows, nodes: np.ndarray
) -> np.ndarray:
    """Fits of shape (m, n_windows), from binned loads of shape (m, n_nodes) or (1, n_nodes)."""
    table = windows.powers(nodes)
    return intercept(mass @ table, signal @ table[:2], _SLOPE_RIDGE * windows.kernel.spread**2)


@dataclass(frozen=True, eq=False)
class NodeSmoother:
    """The automatic mean, as a linear map of the sums at the nodes.

    It fits a local line at each node that holds data, in a window that widens where it must, and
    runs straight from one such node to the next. A visit may take its own average instead.

    Attributes
    ----------
    sample : Sample
        Only its design is used.
    mass : ndarray of shape (n_observations,)
        Each observation's weight.
    kernel : Kernel
    visits : Visits
    """

    sample: Sample
    mass: np.ndarray
    kernel: Kernel
    visits: Visits

    @cached_property
    def binning(self) -> Binning:
        """Where the observations fall among the nodes."""
        return Binning.of(self._snapped.times, self.visits.nodes)

    @cached_property
    def widening(self) -> Widening:
        """The narrowest sound windows."""
        return mean_widening(self.kernel, self._snapped, self.visits.nodes, self.visits.is_crowded)

    @cached_property
    def totals(self) -> np.ndarray:
        """The weight at each node, of shape (n_nodes,)."""
        return self.binning.totals(self.mass)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums at the nodes, (L, n_nodes), of `values` of shape (L, n_observations)."""
        return np.array([self.binning.totals(self.mass * own) for own in values])

    def at_nodes(self, sums: np.ndarray, bandwidth: float, own: Sequence[float]) -> np.ndarray:
        """Fits of shape (L, n_nodes); `own` holds the times of visits that keep their average."""
        nodes, places = self.visits.nodes, self.widening.least.centres
        is_own = np.isin(nodes, own) if len(own) else np.zeros(len(nodes), dtype=bool)
        if is_own.all():
            return sums / self.totals
        windows = self.widening.windows(bandwidth, places)
        fits = stable_lines(self.totals[None], sums, windows, nodes)
        if len(places) == 1:
            fits = np.repeat(fits, len(nodes), axis=1)
        elif len(places) < len(nodes):  # a line across a gap would take its slope from the far end
            fits = Binning.of(nodes, places).interpolate(fits)
        if is_own.any():
            misfits = sums[:, is_own] / self.totals[is_own] - fits[:, is_own]
            fits += misfits @ self._tents(nodes[is_own], bandwidth * self.kernel.spread)
        return fits

    def at(self, fits: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Take `fits` from the nodes to `times`. They stay level beyond the observed times."""
        nodes = self.visits.nodes
        binning = Binning.of(times, nodes)
        if self.visits.node is not None:  # the outer visits' windows reach past their nodes
            times = np.clip(times, self.sample.times.min(), self.sample.times.max())
            share = (times - nodes[binning.left]) / np.diff(nodes)[binning.left]
            binning = replace(binning, share=share)
        return binning.interpolate(fits)

    def mean(
        self, values: np.ndarray, bandwidth: float, own: Sequence[float], grid: np.ndarray
    ) -> MeanFit:
        """The means on `grid` of L variables, whose `values` have shape (L, n_observations)."""
        level, deviations = centred(values, self.mass)
        fits = self.at_nodes(self.sums(deviations), bandwidth, own)
        # A line can leave the range of the values, as a rate that falls to zero does.
        ends = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
        mean = np.clip(level + self.at(fits, grid), *ends)
        if self.visits.node is None:
            fitted = self.binning.interpolate(fits)
        else:
            fitted = self.at(fits, self.sample.times)
        widths = self.widening.windows(bandwidth, grid).widths
        return MeanFit(mean, widths, self.sample.with_values(deviations - fitted))

    def _tents(self, own: np.ndarray, reach: float) -> np.ndarray:
        """Functions, (n_own, n_nodes), that carry each visit's misfit to the nodes around it.

        Each falls to zero at the next visit, or within `reach` if that visit has no misfit to add.
        """
        nodes = self.visits.nodes
        visits = np.concatenate([[-np.inf], self.visits.times, [np.inf]])
        place = np.searchsorted(visits, own)
        tents = np.ones((len(own), len(nodes)))
        for side in (-1, 1):
            gaps = abs(visits[place + side] - own)
            gaps = np.where(np.isin(visits[place + side], own), gaps, np.minimum(gaps, reach))
            tents = np.minimum(tents, 1 - side * (nodes - own[:, None]) / gaps[:, None])
        return np.maximum(tents, 0.0)

    @cached_property
    def _snapped(self) -> Sample:
        return self.visits.snapped(self.sample)
