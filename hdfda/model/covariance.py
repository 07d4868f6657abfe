"""Covariances of the latent curves on a grid."""

from collections.abc import Iterator

import numpy as np

from hdfda.model import kalman
from hdfda.model.filtering import System
from hdfda.model.kernels import add_process_covariance
from hdfda.model.observations import Observations
from hdfda.model.parameters import Latent, Parameters
from hdfda.model.schedule import Rows

FilterInput = tuple[Rows, System, np.ndarray, np.ndarray]


def curve_covariance(
    latent: Latent, loadings: list[np.ndarray], times: list[np.ndarray], of_replicate: bool = False
) -> np.ndarray:
    """That of a subject's own curve, or of one replicate's, between two sets of `times`."""
    left, right = loadings
    lasting = latent.n_lasting if of_replicate else latent.n_static
    covariance = left[:, :lasting] @ right[:, :lasting].T
    if of_replicate or len(latent.levels) == 1:  # with replicates, the processes are theirs
        order = np.argsort(times[1])
        ends = (own.take(latent.process_states, axis=1) for own in (left, right[order]))
        moments = np.array(times[0], float), np.array(times[1], float)[order]
        add_process_covariance(covariance, *ends, *moments, order, latent.estimates.bounded)
    return covariance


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
    given = seen.filter_input(latent, own.transformation)
    residuals = kalman.smooth(*given, False)[1][2] if with_residuals else None
    return whitened(latent, given, [seen.sample.times, times], loadings, residuals)


def whitened(
    latent: Latent,
    given: FilterInput,
    times: list[np.ndarray],
    loadings: np.ndarray,
    residuals: np.ndarray | None,
) -> np.ndarray:
    """`whitened_covariance`, between the `times` of the `given` rows and of the `loadings`."""
    rows, system = given[:2]
    if residuals is not None:  # their column starts as that of a time with no loading
        times = [times[0], np.append(times[1], 0.0)]
        loadings = np.vstack([loadings, np.zeros(loadings.shape[1])])
    columns = curve_covariance(latent, [system.loadings[rows.time], loadings], times)
    if residuals is not None:
        columns[:, -1] = residuals
    kalman.whiten(*given, columns)
    return columns


def in_runs(seen: Observations, size: int) -> Iterator[tuple[np.ndarray, np.ndarray, Observations]]:
    """Runs of at most `size` subjects.

    Each gives the positions of those who were observed, their first rows, and the observations.
    """
    for part, sample in seen.sample.in_parts(max(size, 1)):
        if len(present := np.flatnonzero(sample.counts)):
            run = seen.part(part, sample)
            yield (part.start or 0) + present, run.schedule.rows.offsets[present], run
