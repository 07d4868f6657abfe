"""Covariances of the latent curves on a grid."""

from collections.abc import Iterator

import numpy as np

from hdfda.model import kalman
from hdfda.model.compiling import compiled
from hdfda.model.observations import Observations
from hdfda.model.parameters import Latent, Parameters

FilterInput = tuple[kalman.Rows, kalman.System, np.ndarray, np.ndarray]


def curve_covariance(
    latent: Latent, loadings: list[np.ndarray], times: list[np.ndarray], of_replicate: bool = False
) -> np.ndarray:
    """That of a subject's own curve, or of one replicate's, between two sets of `times`."""
    left, right = loadings
    lasting = latent.n_lasting if of_replicate else latent.n_static
    covariance = left[:, :lasting] @ right[:, :lasting].T
    if of_replicate or len(latent.levels) == 1:  # with replicates, the processes are theirs
        order = np.argsort(times[1])
        nodes, states = times[1][order], latent.process_states
        after = nodes.searchsorted(times[0])
        to_nearest = abs(nodes.take([after - 1, after], mode="clip") - times[0])
        lags = np.concatenate([[0.0], np.diff(nodes), to_nearest.ravel()])
        ends = left.take(states, axis=1), right.take(states, axis=1)
        _add_processes(covariance, *ends, order, after, latent.kernel.transitions(lags, 0))
    return covariance


@compiled
def _add_processes(
    covariance: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    order: np.ndarray,
    after: np.ndarray,
    moves: np.ndarray,
) -> None:
    """Carry the processes from each left time to all the right ones, which this `order` sorts.

    They are Markov, so a pair costs one transition and no exponential. Row k of the `moves` is
    between the right times k - 1 and k. Then come those from each left time to the right one before
    it, and to the one `after` it.
    """
    n, size = covariance.shape
    for i in range(n):
        for side in range(2):
            rough, smooth, rhythm = left[i, 0], left[i, 1], left[i, 2]
            bend = swing = 0.0  # on the two oscillators' velocities
            k, m = after[i] - 1 + side, size + side * n + i
            while 0 <= k < size:
                rough *= moves[m, 0]
                smooth, bend = (
                    smooth * moves[m, 1] + bend * moves[m, 3],
                    smooth * moves[m, 2] + bend * moves[m, 4],
                )
                rhythm, swing = (
                    rhythm * moves[m, 5] + swing * moves[m, 7],
                    rhythm * moves[m, 6] + swing * moves[m, 8],
                )
                r = order[k]
                covariance[i, r] += (
                    rough * right[r, 0] + smooth * right[r, 1] + rhythm * right[r, 2]
                )
                k, m = k + 2 * side - 1, k + side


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
    """`whitened_covariance`, between the `times` of the `given` rows and those of the `loadings`."""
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
