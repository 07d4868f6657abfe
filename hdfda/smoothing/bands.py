"""Confidence bands for a smoothed mean, from a sandwich that treats subjects as clusters."""

from collections.abc import Sequence

import numpy as np

from hdfda.bands import ValueRange, band_limits
from hdfda.smoothing.mean import NodeSmoother, centred
from hdfda.smoothing.misfit import NARROWEST

_MOST_LEVERAGE = 0.9


def mean_band(
    smoother: NodeSmoother,
    bandwidth: float,
    own: Sequence[float],
    grid: np.ndarray,
    level: float,
    simultaneous: bool,
) -> np.ndarray:
    """The lower and upper edge of the band for the mean of the smoother's sample; shape (2, R).

    A bandwidth that minimises the error leaves a bias as large as the noise, which a plain
    sandwich ignores. So the band surrounds the mean plus its own smoothed residuals, and has the
    variance of that sum. The visits at the times `own` keep their averages, and have no bias.
    """
    sample, binning, nodes = smoother.sample, smoother.binning, smoother.visits.nodes
    if np.count_nonzero(sample.counts) < 2:  # one subject says nothing of how subjects differ
        return np.outer([-np.inf, np.inf], np.ones(len(grid)))
    is_narrow = bandwidth * smoother.kernel.spread <= NARROWEST * np.diff(nodes).min()
    if is_narrow and not own and smoother.totals.min() >= 2:
        own = nodes.tolist()  # a given bandwidth that reaches no other time
    to_nodes = smoother.at_nodes(np.eye(len(nodes)), bandwidth, own)  # the smoother as a matrix
    twice = smoother.at(2 * to_nodes - to_nodes * smoother.totals @ to_nodes, grid)

    average, deviations = centred(sample.values[None], smoother.mass)
    (fit,) = smoother.sums(deviations) @ to_nodes
    residuals = deviations[0] - binning.interpolate(fit)
    mass, signal = (
        binning.sparse_sums(load, sample.subject, sample.n_subjects)
        for load in (smoother.mass, smoother.mass * residuals)
    )
    estimate = average[0] + smoother.at(fit + signal.sum(axis=0) @ to_nodes, grid)
    # A subject pulls the fit towards itself, which matters where few are left.
    leverage = np.clip(mass @ twice, -_MOST_LEVERAGE, _MOST_LEVERAGE)
    influence = signal @ twice / np.sqrt(1 - leverage)
    freedom = np.maximum(1 / np.sum(leverage**2, axis=0) - 1, 1)
    possible = ValueRange.of(sample.values)
    unseen = unseen_variance(sample.times.min(), sample.times.max(), sample.values.var(), grid)
    estimate = np.clip(estimate, possible.least, possible.greatest)
    return band_limits(estimate, influence, freedom, level, simultaneous, possible, unseen)


def unseen_variance(first: float, last: float, variance: float, times: np.ndarray) -> np.ndarray:
    """The squared error to allow for at `times` beyond `first` and `last`, where means stay level.

    If all the values' `variance` were a straight trend that went on, a 95% interval would just hold
    it. That allowance stops growing as far out as the observed times are long.
    """
    beyond = np.maximum(np.maximum(first - times, times - last), 0.0)
    share = np.minimum(beyond / (last - first), 1.0) if first < last else np.sign(beyond)
    return 3 * variance * share**2
