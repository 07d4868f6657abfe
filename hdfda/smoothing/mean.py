"""The mean of one variable, and the residuals that it leaves."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from hdfda.data.labels import listing
from hdfda.data.sample import Sample
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.kernels import Binned, Windows
from hdfda.smoothing.lines import fit_at_own_times, intercept, is_determined, line_moments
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


def centred(sample: Sample, weights: np.ndarray) -> tuple[np.ndarray, Sample]:
    """Weighted averages, (L, 1), and the sample without them. An offset would cost precision."""
    origin, mass = sample.values[:, :1], weights[sample.subject]  # a constant's average is exact
    level = origin + ((sample.values - origin) @ mass)[:, None] / mass.sum()
    return level, sample.with_values(sample.values - level)


def level_mean(sample: Sample, weights: np.ndarray, windows: Windows) -> MeanFit:
    """The mean of a variable that cannot have a slope: constant, or seen at one time or none."""
    mean = np.zeros((len(sample.values), len(windows)))
    level, residuals = centred(sample, weights) if len(sample) else (0.0, sample)
    return MeanFit(mean + level, windows.widths, residuals)


def exact_mean(sample: Sample, weights: np.ndarray, windows: Windows, name: Hashable) -> MeanFit:
    """The paper's estimator, on the grid and at the observed times."""
    kernel, bandwidth = windows.kernel, windows.widths[0]
    level, deviations = centred(sample, weights)
    loads = observation_loads(deviations, weights)
    if isinstance(windows, Binned):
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
    residuals = sample.with_values(deviations.values - fitted)
    return MeanFit(level + intercept(moments[:, 0], moments[:, 1:]), windows.widths, residuals)


def automatic_mean(
    sample: Sample, weights: np.ndarray, windows: Windows, nodes: np.ndarray
) -> MeanFit:
    """The mean from observations binned on `nodes`, in `windows` that widen where they must."""
    level, deviations = centred(sample, weights)
    binning = Binning.of(sample.times, nodes)
    sums = np.array([binning.totals(load) for load in observation_loads(deviations, weights)])
    widening = mean_widening(windows.kernel, sample, nodes)
    bandwidth, grid = windows.widths[0], windows.centres
    at_nodes = stable_lines(sums[:1], sums[1:], widening.windows(bandwidth, nodes), nodes)
    residuals = sample.with_values(deviations.values - binning.interpolate(at_nodes))
    mean = level + bridged_lines(sums[:1], sums[1:], widening, bandwidth, grid, nodes)
    return MeanFit(mean, widening.windows(bandwidth, grid).widths, residuals)


def stable_lines(
    mass: np.ndarray, signal: np.ndarray, windows: Windows, nodes: np.ndarray
) -> np.ndarray:
    """Fits of shape (m, n_windows), from binned loads of shape (m, n_nodes) or (1, n_nodes)."""
    table = windows.powers(nodes)
    return intercept(mass @ table, signal @ table[:2], _SLOPE_RIDGE * windows.kernel.spread**2)


def bridged_lines(
    mass: np.ndarray,
    signal: np.ndarray,
    widening: Widening,
    bandwidth: float,
    points: np.ndarray,
    nodes: np.ndarray,
) -> np.ndarray:
    """`stable_lines` at `points`, but straight across wide gaps; of shape (m, n_points)."""
    places = widening.around_gaps(bandwidth, points)
    fits = stable_lines(mass, signal, widening.windows(bandwidth, places), nodes)
    return Binning.of(points, places).interpolate(fits)
