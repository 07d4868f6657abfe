"""Slopes, areas and peaks of one variable's curves, and whether they have a derivative."""

import numpy as np

from hdfda.compiling import compiled
from hdfda.model.covariance import prior_covariance
from hdfda.model.parameters import LOG_SCALE, Parameters
from hdfda.model.paths import paths
from hdfda.model.posterior import Posterior
from hdfda.model.prediction import predicted_slopes
from hdfda.model.queries import Request

FEATURES = ("slope", "area", "peak", "peak_time")
ROUGH = 0.5  # from this `rough_share` on, a derivative would miss most of a curve's change

_WINDOWS = 0.05, 0.5  # the least and the greatest usual one, as shares of the range of times


def usual_window(own: Parameters) -> float:
    """About the time between two visits of a subject, in the data's unit."""
    return own.span * float(np.clip(own.follow_up * own.n_subjects / own.n_observations, *_WINDOWS))


def rough_share(own: Parameters) -> float:
    """The Ornstein-Uhlenbeck process's share of the variance of changes over a `usual_window`."""
    latent, lag = own.latent, usual_window(own) / own.span
    if len(latent.levels) > 1:  # the processes are the replicates', and not the subject's
        return 0.0
    starts = own.basis.knots * (1 - lag)
    times = np.append(starts, starts + lag)
    covariance = prior_covariance(own, own.origin + own.span * times)
    changes = np.trace(covariance) - 2 * np.trace(covariance, len(starts))
    first, second = np.split(np.exp(own.basis.design(times) @ latent.functions[LOG_SCALE]), 2)
    rough = first**2 + second**2 - 2 * first * second * np.exp(-latent.kernel.rate * lag)
    return float(latent.processes[0] ** 2 * rough.sum() / changes)


def features(posterior: Posterior, grid: np.ndarray, level: float) -> np.ndarray:
    """Each observed subject's `FEATURES` over a `grid`, and their limits; of shape (m, 4, 3)."""
    weights = np.zeros((len(grid), 2))
    weights[[0, -1], 0] = np.array([-1, 1]) / np.ptp(grid)
    weights[:, 1] = np.convolve(np.diff(grid), [0.5, 0.5])
    found = [np.empty((0, len(FEATURES), 3))]
    for own in paths(posterior, grid):
        drawn = np.hstack([weights.T @ own.draws, _peaks(own.draws, grid)])
        each = _quantiles(posterior, drawn, level)
        each[:, :2, 0] = own.fitted @ weights
        found.append(each)
    return np.concatenate(found)


def slopes(
    posterior: Posterior,
    times: np.ndarray,
    window: float,
    domain: tuple[float, float],
    level: float,
) -> np.ndarray:
    """Each observed subject's slope around each time, and its limits; of shape (m, R, 3).

    A `window` of zero gives the derivative. Any other is cut off at the ends of the `domain`.
    """
    found = [np.empty((0, len(times), 3))]
    if not window and len(subjects := np.flatnonzero(posterior.sample.counts)):
        rows = subjects.repeat(len(times)), np.tile(times, len(subjects))
        each = predicted_slopes(posterior, Request(*rows, None, level, False))
        return each[[0, 2, 3]].T.reshape(-1, len(times), 3)
    ends = np.clip(np.append(times - window / 2, times + window / 2), *domain)
    grid, place = np.unique(ends, return_inverse=True)
    first, last = np.split(place, 2)
    lengths = grid[last] - grid[first]
    for own in paths(posterior, grid):
        each = _quantiles(posterior, own.draws[:, last] - own.draws[:, first], level)
        each[..., 0] = own.fitted[:, last] - own.fitted[:, first]
        found.append(each / lengths[:, None])
    return np.concatenate(found)


def _quantiles(posterior: Posterior, drawn: np.ndarray, level: float) -> np.ndarray:
    """The medians and limits, (m, q, 3), of (m, q, n_draws) draws."""
    found = np.quantile(
        np.sort(drawn), 0.5 + np.array([0, -level, level]) / 2, axis=2, method="hazen"
    )
    if posterior.parameters.n_subjects < 2:  # which says nothing of how subjects differ
        found[1], found[2] = -np.inf, np.inf
    return np.moveaxis(found, 0, -1)


@compiled
def _peaks(curves: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The greatest value of each of the (m, R, n_draws) `curves`, and its time; (m, 2, n_draws).

    Inside the grid, the time is that of the top of a parabola through the three nearest points.
    """
    count, size, n_draws = curves.shape
    peaks, best = np.full((count, 2, n_draws), -np.inf), np.zeros(n_draws, np.int64)
    for i in range(count):
        own, top = curves[i], peaks[i, 0]
        for r in range(size):
            for k in range(n_draws):
                best[k], top[k] = r if own[r, k] > top[k] else best[k], max(own[r, k], top[k])
        for k in range(n_draws):
            r = best[k]
            peaks[i, 1, k] = grid[r]
            if 0 < r < size - 1:
                rise = (own[r, k] - own[r - 1, k]) / (grid[r] - grid[r - 1])
                fall = (own[r, k] - own[r + 1, k]) / (grid[r + 1] - grid[r])
                reach = rise / (rise + fall) * (grid[r + 1] - grid[r - 1])
                peaks[i, 1, k] = (grid[r - 1] + grid[r] + reach) / 2
    return peaks
