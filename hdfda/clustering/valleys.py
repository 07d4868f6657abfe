"""Join the components of a mixture that no valley of the density separates.

A mixture also spends components on a skewed, flat or long-tailed population. Those are not groups.
"""

from itertools import combinations

import numpy as np

from hdfda.clustering.mixture import Evidence, Mixture

STRONG_EVIDENCE = 3.0  # in log likelihood

_MODES, _EDGES, _STEPS = 7, 17, 60  # of the densities with one mode, and of their EM algorithm
_BLUR = 0.5  # their least standard deviation, over that within a component
_LEAST_CHANCE = 0.01


def clusters_of(mixture: Mixture, evidence: Evidence, least_size: int) -> np.ndarray:
    """Each component's cluster, numbered from 0; of shape (K,).

    Two neighbours join unless the evidence favours a valley between them. All join unless it does
    so strongly for some two. A component of fewer than `least_size` points joins the nearest larger
    one, and links no others.
    """
    chances, cluster = mixture.chances(evidence), np.arange(len(mixture.weights))
    sizes = np.bincount(chances.argmax(axis=1), minlength=len(cluster))
    large = np.flatnonzero(sizes >= min(least_size, sizes.max()))
    steps = mixture.means[:, None] - mixture.means[large]
    squares = np.vecdot(steps @ np.linalg.inv(mixture.covariances.mean(axis=0)), steps)
    between, depths = squares[large], {}
    for (k, a), (m, b) in combinations(enumerate(large.tolist()), 2):
        if np.all(between[k] + between[m] >= between[k, m] * (1 - 1e-9)):  # no third lies between
            depths[a, b] = _valley(mixture, a, b, evidence, chances[:, a] + chances[:, b])
            if depths[a, b] <= 0:
                cluster[cluster == cluster[b]] = cluster[a]
    if not any(x > STRONG_EVIDENCE and cluster[a] != cluster[b] for (a, b), x in depths.items()):
        cluster[:] = 0
    return np.unique(cluster[large[squares.argmin(axis=1)]], return_inverse=True)[1]


def _valley(mixture: Mixture, a: int, b: int, evidence: Evidence, chances: np.ndarray) -> float:
    """The evidence for a valley on the line between two components' means.

    It is their log likelihood there, less that of the likeliest density with one mode. Each point
    counts by its `chances` of being in either. There is none unless the two, with the usual error
    added, have two modes.
    """
    covariances = mixture.covariances[np.array([a, b]) % len(mixture.covariances)]
    average, step = covariances.mean(axis=0), mixture.means[b] - mixture.means[a]
    distance = np.sqrt(step @ np.linalg.solve(average, step)) + 1e-100
    # Each point's place by generalised least squares, in standard deviations of a component
    (scores, precisions), step = evidence, step / distance
    weights = np.linalg.solve(np.eye(len(step)) + average @ precisions, step[:, None])[..., 0]
    responses = np.vecdot(precisions, weights[:, None])
    information = responses @ step
    if not (is_used := (information > 1e-6) & (chances > _LEAST_CHANCE)).any():
        return -np.inf
    information, chances = information[is_used], chances[is_used]
    places = (np.vecdot(weights, scores) - responses @ mixture.means[a])[is_used] / information
    responses = responses[is_used] / information[:, None]
    variances = 1 / information + np.vecdot(responses @ (covariances - average), responses)
    shares = mixture.weights[[a, b]] / mixture.weights[[a, b]].sum()
    centres = np.array([[0], [distance]])

    def density(x: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return shares @ (
            np.exp(-((x - centres) ** 2) / variance / 2) / np.sqrt(2 * np.pi * variance)
        )

    probes = density(np.linspace(0, distance, 101), np.median(variances, axis=1, keepdims=True))
    tops = np.maximum.accumulate(probes), np.maximum.accumulate(probes[::-1])[::-1]
    if not np.any(probes < np.minimum(*tops) * (1 - 1e-9)):
        return -np.inf
    least = variances.min(axis=0)
    blurs = np.sqrt(least - (1 - _BLUR**2) * np.minimum(least.min(), 1.0))
    return float(
        chances @ np.log(density(places, variances) + 1e-300) - _one_mode(places, blurs, chances)
    )


def _one_mode(places: np.ndarray, blurs: np.ndarray, chances: np.ndarray) -> float:
    """The greatest log likelihood of a density with one mode, if each point has a normal blur.

    By Khinchine's theorem, that is a mixture of uniform densities which all end at the mode.
    """
    from scipy.special import ndtr

    order = np.argsort(places)
    ranks, ordered = (chances[order].cumsum() - chances[order] / 2) / chances.sum(), places[order]
    modes = np.interp((np.arange(_MODES) + 0.5) / _MODES, ranks, ordered)[:, None, None]
    even = np.linspace(ordered[0], ordered[-1], _EDGES // 2)[1:-1]
    edges = np.append(np.interp(np.linspace(0, 1, _EDGES), ranks, ordered), even)[:, None]
    edges = np.where(abs(edges - modes) < 1e-3, modes + 1e-3, edges)
    atoms = (ndtr((places - modes) / blurs) - ndtr((places - edges) / blurs)) / (edges - modes)
    weights = np.ones((_MODES, 1, atoms.shape[1])) / atoms.shape[1]
    for step in range(_STEPS):
        # Every other step goes twice as far, since the plain ones are slow to converge.
        weights *= (chances / (weights @ atoms + 1e-100) @ atoms.mT) ** (2 - step % 2)
        weights /= weights.sum(axis=2, keepdims=True)
    return float(np.max(np.log(weights @ atoms + 1e-300) @ chances))
