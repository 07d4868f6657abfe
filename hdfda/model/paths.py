"""Draws of whole curves given their observations, for what depends on several times at once."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hdfda.arrays import read_only
from hdfda.compiling import compiled, inner
from hdfda.model.covariance import in_runs, prior_covariance, whitened_covariance
from hdfda.model.posterior import Posterior

_PAIRS = 200  # of opposite draws
_NODES = 513
_ENTRIES_AT_ONCE = 2**20


class Paths(NamedTuple):
    """The curves of m subjects at R times.

    Attributes
    ----------
    subjects : ndarray of shape (m,)
        Their positions.
    fitted : ndarray of shape (m, R)
        The conditional means.
    draws : ndarray of shape (m, R, n_draws)
    """

    subjects: np.ndarray
    fitted: np.ndarray
    draws: np.ndarray


def paths(posterior: Posterior, times: np.ndarray) -> Iterator[Paths]:
    """Those of the subjects who have observations, a few at a time.

    At each time the draws have the distribution of `Model.predict`'s interval, and between times
    the conditional correlations. All subjects share one set of random numbers.
    """
    own, size = posterior.parameters, len(times)
    prior, (normals, ranks) = prior_covariance(own, times), _normals(size)
    width = size * max(2 * _PAIRS, size, 10 * posterior.sample.counts.max())
    for subjects, starts, run in in_runs(posterior.seen, _ENTRIES_AT_ONCE // width):
        rows = subjects.repeat(size), np.tile(times, len(subjects))
        signal = posterior.signal(*rows)
        predictive = posterior.predictive(signal, *rows)
        mean, variance, noise, excess, _, freedom = (x.reshape(-1, size) for x in predictive)

        explained = np.split(whitened_covariance(own, run, times), starts[1:])
        left = np.array([prior - x.T @ x for x in explained]) + 1e-9 * prior.max() * np.eye(size)
        roots = np.linalg.cholesky(left)
        total = variance + np.where(np.isfinite(excess), excess, 0.0)
        roots *= np.sqrt(total / left.diagonal(0, 1, 2))[..., None]
        output, radii = posterior.output, _radii(freedom[:, 0], ranks)
        errors = (roots.reshape(-1, size) @ normals.T).reshape(len(roots), size, _PAIRS)
        median, fitted = output.expected(mean, np.array([noise, noise + variance]))[0]
        reach = np.maximum(errors.max(axis=(1, 2)), -errors.min(axis=(1, 2))) * radii.max(axis=1)
        ends = np.min(mean - reach[:, None]), np.max(mean + reach[:, None]) + 1e-6
        table = output.expected(np.linspace(*ends, _NODES), signal.noise[:size, None])[0]
        limits = float(output.family.least), float(output.family.most)
        yield Paths(subjects, fitted, _drawn(mean, median, errors, radii, table, ends, limits))


@cache
def _normals(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal draws for `size` times, and an evenly spread rank for each.

    Their mean squares and products are made exact, as far as there are enough of them.
    """
    from scipy.linalg import polar

    rng = np.random.default_rng(0)
    normals = polar(rng.standard_normal((_PAIRS, size)))[0] * np.sqrt(max(_PAIRS, size))
    return read_only(normals), read_only((rng.permutation(_PAIRS) + 0.5) / _PAIRS)


def _radii(freedom: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """What turns normal draws into Student ones of variance 1; of shape (m, n_ranks)."""
    from scipy.special import chdtri

    distinct, place = np.unique(freedom, return_inverse=True)
    return np.sqrt((distinct[:, None] - 2) / chdtri(distinct[:, None], ranks))[place]


@compiled
def _drawn(
    mean: np.ndarray,
    median: np.ndarray,
    errors: np.ndarray,
    radii: np.ndarray,
    table: np.ndarray,
    ends: tuple[float, float],
    limits: tuple[float, float],
) -> np.ndarray:
    """The values, (m, R, 2 n_pairs), of each latent `mean` plus and minus its scaled `errors`.

    The (R, n_nodes) `table` has the values of even latent steps between the `ends`. It is for the
    usual noise, and a shift to each subject's own `median` puts in its own.
    """
    count, size, n_pairs = errors.shape
    draws, scale = np.empty((count, size, 2 * n_pairs)), (_NODES - 1) / (ends[1] - ends[0])
    for i in range(count):
        for r in range(size):
            centre = (mean[i, r] - ends[0]) * scale
            values, out = table[r], draws[i, r]
            shift = median[i, r] - _read(values, centre)
            for side in range(2):
                for k in range(n_pairs):
                    step = (1 - 2 * side) * scale * radii[i, k] * errors[i, r, k]
                    value = shift + _read(values, centre + step)
                    out[side * n_pairs + k] = min(max(value, limits[0]), limits[1])
    return draws


@inner
def _read(table: np.ndarray, place: float) -> float:
    cell = min(max(int(place), 0), len(table) - 2)
    return table[cell] + (place - cell) * (table[cell + 1] - table[cell])
