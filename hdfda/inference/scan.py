"""One p-value from many correlated statistics, each of which suits one shape of effect."""

from functools import lru_cache

import numpy as np

from hdfda.arrays import read_only

_DRAWS = 4000
_SHARPNESS = 0.8  # v / (1 + v), where an effect adds the variance v = 4 to its statistic
_LEAST_P = 1e-300


def normal_scores(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The normal values with the tail probabilities of these Student values."""
    from scipy.special import ndtri, stdtr

    return -np.sign(t) * ndtri(np.maximum(stdtr(freedom, -abs(t)), _LEAST_P))


def scan(z: np.ndarray, correlation: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """The statistic ``2 log(sum(chances * exp(c z^2 / 2))) / c``, and its p-value.

    With one shape it is ``z^2``. It rises with the Bayes factor for an effect of one of the shapes,
    so no test has more power on average over them.

    The p-value comes from importance sampling. Each draw is shifted along one shape, as far as the
    statistic says, so its relative error is a few percent however small it is.

    Parameters
    ----------
    z : ndarray of shape (D,)
        Standard normal under the null hypothesis, with the (D, D) `correlation`.
    chances : ndarray of shape (D,)
        The shapes' prior probabilities.
    """
    statistic = float(_combined(z[None], chances)[0])
    shift = np.sqrt(max(statistic - 2.0, 0.0))
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    shape = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(_DRAWS) + 0.5) / _DRAWS)
    draws = _normal_draws(len(z)) @ root + shift * correlation[shape]
    sizes = shift * abs(draws[_combined(draws, chances) >= statistic])
    # The density of the draws over the null's, if the shifts had either sign; the event is even.
    top = sizes.max(axis=1, keepdims=True)
    ratios = (np.exp(sizes - top) + np.exp(-sizes - top)) @ chances / 2
    p_value = np.sum(np.exp(shift**2 / 2 - top[:, 0]) / ratios) / _DRAWS
    return statistic, float(np.clip(p_value, _LEAST_P, 1.0))


def _combined(z: np.ndarray, chances: np.ndarray) -> np.ndarray:
    exponents = 0.5 * _SHARPNESS * z**2
    top = exponents.max(axis=1)
    return 2 / _SHARPNESS * (top + np.log(np.exp(exponents - top[:, None]) @ chances))


@lru_cache(maxsize=4)
def _normal_draws(size: int) -> np.ndarray:
    """The same at every call, so that a p-value does not change; shape (n_draws, size)."""
    return read_only(np.random.default_rng(0).standard_normal((size, _DRAWS)).T)
