"""Confidence bands for a smoothed mean, from a sandwich that treats subjects as clusters."""

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.kernels import Kernel
from hdfda.smoothing.mean import bridged_lines
from hdfda.smoothing.resolution import mean_nodes
from hdfda.smoothing.widening import mean_widening

_DRAWS = 4000
_MOST_LEVERAGE = 0.9


def band_offsets(
    residuals: Sample,
    unseen: np.ndarray,
    weights: np.ndarray,
    kernel: Kernel,
    bandwidth: float,
    grid: np.ndarray,
    level: float,
    simultaneous: bool,
) -> np.ndarray:
    """The band's lower and upper edge, less the mean; shape (2, R).

    A bandwidth that minimises the error leaves a bias as large as the noise, which a plain
    sandwich ignores. So the band surrounds the mean plus its own smoothed residuals, and has the
    variance of that sum. `unseen`, of shape (R,), is from `unseen_variance`.
    """
    from scipy.special import ndtr, ndtri, stdtrit

    if np.count_nonzero(weights) < 2:  # one subject says nothing of how subjects differ
        return np.outer([-np.inf, np.inf], np.ones(len(grid)))
    nodes = mean_nodes(residuals)
    nodes = nodes if len(nodes) > 1 else grid[[0, -1]]
    binning = Binning.of(residuals.times, nodes)
    mass, signal = (
        binning.sums(load, residuals.subject, residuals.n_subjects)
        for load in observation_loads(residuals, weights)
    )
    widening = mean_widening(kernel, residuals, nodes)
    resolved = max(bandwidth, 0.4 * np.diff(nodes).min() / kernel.spread)
    to_grid, to_nodes = (  # the smoother as matrices
        bridged_lines(mass.sum(axis=0)[None], np.eye(len(nodes)), widening, resolved, points, nodes)
        for points in (grid, nodes)
    )
    correction = signal.sum(axis=0) @ to_grid
    twice = 2 * to_grid - to_nodes * mass.sum(axis=0) @ to_grid

    # A subject pulls the fit towards itself, which matters where few are left.
    leverage = np.clip(mass @ twice, -_MOST_LEVERAGE, _MOST_LEVERAGE)
    influence = signal @ twice / np.sqrt(1 - leverage)
    error = np.linalg.norm(influence, axis=0)
    freedom = np.maximum(1 / np.sum(leverage**2, axis=0) - 1, 1)
    critical = ndtri(0.5 + level / 2)
    if simultaneous and error.any():
        critical = max(
            critical, _largest_deviation(influence[:, error > 0] / error[error > 0], level)
        )
    reach = np.hypot(stdtrit(freedom, ndtr(critical)) * error, critical * np.sqrt(unseen))
    return np.array([np.minimum(correction - reach, 0), np.maximum(correction + reach, 0)])


def unseen_variance(sample: Sample, times: np.ndarray) -> np.ndarray:
    """The squared error to allow for at `times` beyond those of `sample`, where means stay level.

    If all the variance were a straight trend that went on, a 95% interval would just hold it. That
    allowance stops growing as far out as the observed times are long.
    """
    first, last = sample.times.min(), sample.times.max()
    beyond = np.maximum(np.maximum(first - times, times - last), 0.0)
    share = np.minimum(beyond / (last - first), 1.0) if first < last else np.sign(beyond)
    return 3 * sample.values.var() * share**2


def _largest_deviation(standardised: np.ndarray, level: float) -> float:
    """The `level` quantile of the largest of Gaussians that are correlated as the columns are."""
    values, vectors = np.linalg.eigh(standardised.T @ standardised)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    draws = np.random.default_rng(0).standard_normal((_DRAWS, len(root))) @ root
    return float(np.quantile(abs(draws).max(axis=1), level))
