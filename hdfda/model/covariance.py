"""Covariances of the latent curves on a grid."""

import numpy as np

from hdfda.model import kalman
from hdfda.model.parameters import Latent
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

    times = own.scaled(grid)
    loadings = latent.loadings(own.basis.design(times) @ latent.functions.T)
    prior = curve_covariance(latent, [loadings, loadings], [times, times])
    rows, system, lower, upper = some.filter_input(latent, own.transformation)
    columns = curve_covariance(latent, [system.loadings, loadings], [some.schedule.times, times])
    columns = columns[rows.time]
    kalman.whiten(rows, system, lower, upper, columns)
    return (prior - columns.T @ columns / count) / (1 - 2 * latent.tails)
