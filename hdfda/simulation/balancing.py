"""Choose simulated studies that are, together, as lucky as the average study.

Most of the error of a mean or a covariance comes from who is sampled, and with skewed values from a
few rare subjects, whom a handful of studies usually miss. For fully observed curves that error is
cheap to find and has a known expectation. So of many random sets of studies, the one that comes
nearest to it is analysed. This is balanced sampling.
"""

from collections.abc import Sequence

import numpy as np

_CANDIDATES = 16  # studies, for each that is wanted
_TRIES = 2000


def balanced_studies(
    scores: Sequence[np.ndarray], sizes: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The seeds of `count` studies, for `members_of`.

    `scores` holds, for each variable, a population's centred principal scores, of shape (N, K).
    """
    seeds = rng.integers(2**63, size=_CANDIDATES * count)
    errors, expected = np.zeros((len(seeds), len(sizes), 2)), np.zeros(2)
    for own in scores:
        own = own / np.sqrt(np.sum(own**2) / len(own))
        products = (own[:, :, None] * own[:, None]).reshape(len(own), -1)
        covariance = products.mean(axis=0)
        terms = np.hstack([own, (products - covariance) / np.linalg.norm(covariance)])
        parts = [0, own.shape[1]]  # of the mean, and of the covariance
        expected += np.add.reduceat(np.mean(terms**2, axis=0), parts)
        for error, seed in zip(errors, seeds, strict=True):
            members = members_of(seed, len(own), sizes[-1])
            totals = np.add.reduceat(terms[members], np.append(0, sizes[:-1])).cumsum(axis=0)
            error += np.add.reduceat(totals**2, parts, axis=1) / sizes[:, None]

    tries = (rng.choice(len(seeds), count, replace=False) for _ in range(_TRIES))
    return seeds[min(tries, key=lambda own: np.sum((errors[own].mean(axis=0) / expected - 1) ** 2))]


def members_of(seed: int, population: int, size: int) -> np.ndarray:
    """A study's subjects, drawn with replacement. A smaller study takes the first of them."""
    return np.random.default_rng(seed).integers(population, size=size)
