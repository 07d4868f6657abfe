"""One p-value from many correlated statistics, each of which suits one shape of effect."""

from functools import lru_cache
from typing import Any

import numpy as np

from hdfda.arrays import read_only
from hdfda.compiling import compiled, inner
from hdfda.compiling.lanes import WIDTH, expm1, lanes, spread

_DRAWS = 4000
_STRATA = (np.arange(_DRAWS) + 0.5) / _DRAWS
_SHARPNESS = 0.8  # v / (1 + v), where an effect adds the variance v = 4 to its statistic
_LEAST_P = 1e-300


def normal_scores(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The normal values with the tail probabilities of these Student values."""
    from scipy.special import ndtri, stdtr

    return -np.sign(t) * ndtri(np.maximum(stdtr(freedom, -abs(t)), _LEAST_P))


def scan(z: np.ndarray, root: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """The statistic ``2 log(sum(chances * exp(c z^2 / 2))) / c``, and its p-value.

    With one shape it is ``z^2``. It rises with the Bayes factor for an effect of one of the shapes,
    so no test has more power on average over them.

    The p-value comes from importance sampling. Each draw is shifted along one shape, as far as the
    statistic says, so its relative error is a few percent however small it is.

    Parameters
    ----------
    z : ndarray of shape (D,)
        Standard normal under the null hypothesis.
    root : ndarray of shape (rank, D)
        Orthogonal rows R, for which ``R'R`` is the correlation matrix of `z`.
    chances : ndarray of shape (D,)
        The shapes' prior probabilities.
    """
    exponents = 0.5 * _SHARPNESS * z**2
    top = exponents.max()
    statistic = float(2 / _SHARPNESS * (top + np.log(np.exp(exponents - top) @ chances)))
    shift = np.sqrt(max(statistic - 2.0, 0.0))
    # Draws come from the symmetric root, which does not depend on how the rows were chosen.
    noise = (root / np.linalg.norm(root, axis=1, keepdims=True)) @ _normal_draws(len(z))
    shapes = np.searchsorted(np.cumsum(chances)[:-1], _STRATA)
    weight = _weight_beyond(
        statistic, shift, noise, np.array(root, order="C"), shapes, np.array(chances)
    )
    return statistic, float(np.clip(np.exp(-(shift**2) / 2) * weight / _DRAWS, _LEAST_P, 1.0))


@compiled
def _weight_beyond(
    statistic: float,
    shift: float,
    noise: np.ndarray,
    root: np.ndarray,
    shapes: np.ndarray,
    chances: np.ndarray,
) -> float:
    """The sum of the importance weights of the draws that reach `statistic`, times e^(shift^2/2).

    A weight is the null's density over that of the draws, if the shifts had either sign; the event
    is even.
    """
    draws, sums, weight = np.empty((len(root), WIDTH)), np.empty((2, WIDTH)), 0.0
    for start in range(0, len(shapes), WIDTH):
        for k in range(len(root)):
            for i in range(WIDTH):
                draws[k, i] = noise[k, start + i] + shift * root[k, shapes[start + i]]
        _sum_over_shapes(lanes(draws), root, chances, statistic, shift, lanes(sums))
        for i in range(WIDTH):
            weight += 1 / sums[1, i] if sums[0, i] >= 1 else 0.0
    return weight


@inner
def _sum_over_shapes(
    draws: Any, root: np.ndarray, chances: np.ndarray, statistic: float, shift: float, sums: Any
) -> None:
    """The draws' Bayes factors over the observed one, and their density ratios, both scaled."""
    factor = ratio = spread(0.0)
    for shape in range(len(chances)):
        z = spread(0.0)
        for k in range(len(root)):
            z += root[k, shape] * draws[k]
        factor += chances[shape] * (1 + expm1(0.5 * _SHARPNESS * (z * z - statistic)))
        both = 2 + expm1(shift * (z - shift)) + expm1(-shift * (z + shift))
        ratio += 0.5 * chances[shape] * both
    sums[0], sums[1] = factor, ratio


@lru_cache(maxsize=4)
def _normal_draws(size: int) -> np.ndarray:
    """The same at every call, so that a p-value does not change; shape (size, n_draws)."""
    return read_only(np.random.default_rng(0).standard_normal((size, _DRAWS)))
