"""Covariances of the latent curves on a grid."""

from collections.abc import Iterator

import numpy as np

from hdfda.model import kalman
from hdfda.model.observations import Observations
from hdfda.model.parameters import Latent, Parameters
from hdfda.model.posterior import Posterior

_SAMPLED_ROWS, _FEWEST_SAMPLED = 600, 8


def curve_covariance(
    latent: Latent, loadings: list[np.ndarray], times: list[np.ndarray], of_replicate: bool = False
) -> np.ndarray:
    """That of a subject's own curve, or of one replicate's, between two sets of `times`."""
    left, right = loadings
    lasting = latent.n_lasting if of_replicate else latent.n_static
    covariance = left[:, :lasting] @ right[:, :lasting].T
    if of_replicate or len(latent.levels) == 1:  # with replicates, the processes are theirs
        lags = abs(np.subtract.outer(*times))
        correlations = latent.kernel.correlations(lags.ravel())
        for state, own in zip(latent.process_states, correlations, strict=True):
            covariance += np.outer(left[:, state], right[:, state]) * own.reshape(lags.shape)
    return covariance


def average_covariance(posterior: Posterior, grid: np.ndarray) -> np.ndarray:
    """A curve's (R, R) covariance given its observations.

    It is averaged over subjects with few observations and with many, evenly chosen.
    """
    own, seen, latent = posterior.parameters, posterior.seen, posterior.parameters.latent
    order = seen.schedule.rows.order
    order = order[seen.weights[order] > 0]
    count = min(
        max(_SAMPLED_ROWS * len(order) // seen.sample.counts[order].sum(), _FEWEST_SAMPLED),
        len(order),
    )
    some = seen.only(order[(2 * np.arange(count) + 1) * len(order) // (2 * count)])

    columns = whitened_covariance(own, some, grid)
    return (prior_covariance(own, grid) - columns.T @ columns / count) / (1 - 2 * latent.tails)


def prior_covariance(own: Parameters, grid: np.ndarray) -> np.ndarray:
    """The (R, R) covariance of the own curve of a subject of scale 1."""
    times = own.scaled(grid)
    loadings = own.latent.loadings(own.basis.design(times) @ own.latent.functions.T)
    return curve_covariance(own.latent, [loadings, loadings], [times, times])


def whitened_covariance(
    own: Parameters, seen: Observations, grid: np.ndarray, with_residuals: bool = False
) -> np.ndarray:
    """That of the N observations with the curve on a `grid`, whitened; of shape (N, R).

    Over one subject's rows W, ``W'W`` is what they take off the `prior_covariance`. The whitened
    residuals r are a further column if asked for, and ``W'r`` is then the conditional mean.
    """
    latent, times = own.latent, own.scaled(grid)
    loadings = latent.loadings(own.basis.design(times) @ latent.functions.T)
    rows, system, lower, upper = seen.filter_input(latent, own.transformation)
    columns = curve_covariance(latent, [system.loadings, loadings], [seen.schedule.times, times])
    columns = columns[rows.time]
    if with_residuals:
        columns = np.column_stack([columns, kalman.smooth(rows, system, lower, upper, False)[1][2]])
    kalman.whiten(rows, system, lower, upper, columns)
    return columns


def in_runs(seen: Observations, size: int) -> Iterator[tuple[np.ndarray, np.ndarray, Observations]]:
    """Runs of at most `size` subjects.

    Each gives the positions of those who were observed, their first rows, and the observations.
    """
    for part, sample in seen.sample.in_parts(max(size, 1)):
        if len(present := np.flatnonzero(sample.counts)):
            run = seen.part(part, sample)
            yield (part.start or 0) + present, run.schedule.rows.offsets[present], run
