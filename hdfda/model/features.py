"""Slopes, areas and peaks of one variable's curves, and whether they have a derivative."""

import numpy as np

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
        drawn = np.dstack([own.draws @ weights, *_peaks(own.draws, grid)])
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
        each = _quantiles(posterior, own.draws[..., last] - own.draws[..., first], level)
        each[..., 0] = own.fitted[:, last] - own.fitted[:, first]
        found.append(each / lengths[:, None])
    return np.concatenate(found)


def _quantiles(posterior: Posterior, drawn: np.ndarray, level: float) -> np.ndarray:
    """The medians and limits, (m, q, 3), of (m, n_draws, q) draws."""
    found = np.quantile(drawn, 0.5 + np.array([0, -level, level]) / 2, axis=1, method="hazen")
    if posterior.parameters.n_subjects < 2:  # which says nothing of how subjects differ
        found[1], found[2] = -np.inf, np.inf
    return np.moveaxis(found, 0, -1)


def _peaks(curves: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The greatest value of each of the (..., R) `curves`, and its time.

    Inside the grid, the time is that of the top of a parabola through the three nearest points.
    """
    best = curves.argmax(axis=-1)
    around = best.clip(1, len(grid) - 2)[..., None] + np.arange(-1, 2)
    times = grid[around]
    rises = np.diff(np.take_along_axis(curves, around, -1)) / np.diff(times)
    is_inner, fall = best == around[..., 1], rises[..., 0] - rises[..., 1]
    share = np.divide(rises[..., 0], fall, out=np.zeros(best.shape), where=is_inner)
    top = (times[..., 0] + times[..., 1] + share * (times[..., 2] - times[..., 0])) / 2
    return curves.max(axis=-1), np.where(is_inner, top, grid[best])
