"""Draws of whole curves given their observations, for what depends on several times at once."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hdfda.arrays import read_only
from hdfda.model.covariance import in_runs, prior_covariance, whitened_covariance
from hdfda.model.posterior import Posterior
from hdfda.model.transformation import Transformation

_PAIRS = 200  # of opposite draws
_NODES = 513
_ENTRIES_AT_ONCE = 2**21


class Paths(NamedTuple):
    """The curves of m subjects at R times.

    Attributes
    ----------
    subjects : ndarray of shape (m,)
        Their positions.
    fitted : ndarray of shape (m, R)
        The conditional means.
    draws : ndarray of shape (m, n_draws, R)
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
        belief = posterior.belief(signal, *rows)
        mean, variance, noise, doubt, _, freedom = (x.reshape(-1, size) for x in belief)

        explained = np.split(whitened_covariance(own, run, times), starts[1:])
        left = np.array([prior - x.T @ x for x in explained]) + 1e-9 * prior.max() * np.eye(size)
        roots = np.linalg.cholesky(left)
        total = variance + np.where(np.isfinite(doubt), doubt, 0.0)
        roots *= np.sqrt(total / left.diagonal(0, 1, 2))[..., None]
        errors = normals @ roots.mT * _radii(freedom[:, 0], ranks)[..., None]
        latent = mean[:, None] + np.concatenate([errors, -errors], axis=1)

        output = posterior.output
        median, fitted = output.expected(mean, np.array([noise, noise + variance]))[0]
        values = _mapped(output, np.hstack([mean[:, None], latent]), signal.noise[:size])
        # The table is for the usual noise, and the shift puts in each subject's own.
        draws = values[:, 1:] + (median - values[:, 0])[:, None]
        yield Paths(subjects, fitted, draws.clip(output.family.least, output.family.most))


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


def _mapped(output: Transformation, latent: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The expected values of (..., R) `latent` curves with this (R,) `noise`, read from a table."""
    low, high = latent.min(), latent.max() + 1e-6
    table = output.expected(np.linspace(low, high, _NODES), noise[:, None])[0].ravel()
    place = (latent - low) * ((_NODES - 1) / (high - low)) + _NODES * np.arange(len(noise))
    cell = place.astype(np.intp)
    return table[cell] + (place - cell) * np.diff(table)[cell]
