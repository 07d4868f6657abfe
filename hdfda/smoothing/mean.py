"""The mean of one variable, and the residuals that it leaves."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from hdfda.data.labels import listing
from hdfda.data.sample import Sample
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.binning import Binning, choose_nodes
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.lines import fit_at_own_times, intercept, is_determined, line_moments
from hdfda.smoothing.widening import mean_widening

_SLOPE_RIDGE = 0.1  # in units of one observation at the centre of a window


class MeanFit(NamedTuple):
    """A smoothed mean.

    Attributes
    ----------
    mean, widths : ndarray of shape (R,)
        The estimate on the grid, and the bandwidth used at each point.
    residuals : Sample
    """

    mean: np.ndarray
    widths: np.ndarray
    residuals: Sample


def centred(sample: Sample, weights: np.ndarray) -> tuple[float, Sample]:
    """The weighted average, and the sample without it. A large offset would cost precision."""
    origin = sample.values[0]  # makes the average of a constant exact
    level = origin + np.average(sample.values - origin, weights=weights[sample.subject])
    return float(level), sample.with_values(sample.values - level)


def level_mean(sample: Sample, weights: np.ndarray, windows: Windows) -> MeanFit:
    """The mean of a variable that cannot have a slope: constant, or seen at one time or none."""
    level, residuals = centred(sample, weights) if len(sample) else (0.0, sample)
    return MeanFit(np.full(len(windows), level), windows.widths, residuals)


def exact_mean(sample: Sample, weights: np.ndarray, windows: Windows, name: Hashable) -> MeanFit:
    """The paper's estimator, on the grid and at the observed times."""
    kernel, bandwidth = windows.kernel, windows.widths[0]
    level, deviations = centred(sample, weights)
    times, column = np.unique(sample.times, return_inverse=True)
    loads = np.array([np.bincount(column, x) for x in observation_loads(deviations, weights)])
    mass, signal = line_moments(windows, times, loads).swapaxes(0, 1)
    determined = is_determined(mass)
    if not determined.all():

        def works(wider: float) -> bool:
            moments = line_moments(Windows.fixed(kernel, windows.centres, wider), times, loads)
            return bool(is_determined(moments[:, 0]).all())

        place = windows.centres[np.argmin(determined)]
        raise too_small(
            f"the mean of variable {listing([name])} at time {place:.10g}",
            "mean_bandwidth",
            bandwidth,
            "a local line needs 2 distinct times",
            works,
            np.ptp(np.concatenate([times, windows.centres])),
        )
    fitted = fit_at_own_times(kernel, bandwidth, times, loads)[column]
    residuals = sample.with_values(deviations.values - fitted)
    return MeanFit(level + intercept(mass, signal), windows.widths, residuals)


def automatic_mean(sample: Sample, weights: np.ndarray, windows: Windows) -> MeanFit:
    """The mean from binned observations, in `windows` that widen where they must."""
    level, deviations = centred(sample, weights)
    nodes = mean_nodes(sample)
    binning = Binning.of(sample.times, nodes)
    sums = np.array([binning.totals(load) for load in observation_loads(deviations, weights)])
    widening = mean_widening(windows.kernel, sample, nodes)
    at_grid, at_nodes = (widening.windows(windows.widths[0], at) for at in (windows.centres, nodes))
    fitted = binning.interpolate(stable_lines(sums, at_nodes, nodes))
    residuals = sample.with_values(deviations.values - fitted)
    return MeanFit(level + stable_lines(sums, at_grid, nodes), at_grid.widths, residuals)


def mean_nodes(sample: Sample) -> np.ndarray:
    """Nodes to bin on. More observations can support a narrower bandwidth, so they get more."""
    size = 101 if len(sample) < 5_000 else 201 if len(sample) < 50_000 else 401
    return choose_nodes(sample.times, size)


def stable_lines(sums: np.ndarray, windows: Windows, nodes: np.ndarray) -> np.ndarray:
    """Fits of shape (..., n_windows), from binned loads of shape (2, ..., n_nodes)."""
    table = windows.powers(nodes)
    return intercept(sums[0] @ table, sums[1] @ table[:2], _SLOPE_RIDGE * windows.kernel.spread**2)


def stable_operator(mass: np.ndarray, windows: Windows, nodes: np.ndarray) -> np.ndarray:
    """What `stable_lines` does to the binned values, as a matrix of shape (n_nodes, n_windows)."""
    return stable_lines(
        np.stack([np.tile(mass, (len(nodes), 1)), np.eye(len(nodes))]), windows, nodes
    )
