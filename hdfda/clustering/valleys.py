"""Join the components of a mixture that no valley of the density separates.

A mixture also spends components on a skewed, flat or long-tailed population. Those are not groups.
"""

from itertools import combinations

import numpy as np

from hdfda.clustering.mixture import Evidence, Mixture

_MODES, _EDGES, _STEPS = 7, 17, 40  # of the densities with one mode, and of their EM algorithm
_BLUR = 0.5  # their least standard deviation, over that within a component
_ALLOWANCE = 1.5  # in log likelihood: about what their further freedom gains by chance


def clusters_of(mixture: Mixture, evidence: Evidence, least_size: int) -> np.ndarray:
    """Each component's cluster, numbered from 0; of shape (K,).

    A component of fewer than `least_size` points joins the nearest larger one, and links no others.
    """
    labels = mixture.chances(evidence).argmax(axis=1)
    sizes, cluster = (
        np.bincount(labels, minlength=len(mixture.weights)),
        np.arange(len(mixture.weights)),
    )
    large = np.flatnonzero(sizes >= min(least_size, sizes.max()))
    for a, b in combinations(large, 2):
        members = evidence.take((labels == a) | (labels == b))
        if cluster[a] != cluster[b] and not _are_apart(mixture, a, b, members):
            cluster[cluster == cluster[b]] = cluster[a]
    steps = mixture.means[:, None] - mixture.means[large]
    distances = np.vecdot(steps @ np.linalg.inv(mixture.covariances.mean(axis=0)), steps)
    return np.unique(cluster[large[distances.argmin(axis=1)]], return_inverse=True)[1]


def _are_apart(mixture: Mixture, a: int, b: int, members: Evidence) -> bool:
    """Whether the `members` of two components show a valley, along the line between their means.

    Two normal densities that are fitted there must have two modes with the usual error added, and
    be about as likely as the likeliest density with one mode, or more so.
    """
    covariance = mixture.covariances[np.array([a, b]) % len(mixture.covariances)].mean(axis=0)
    step = mixture.means[b] - mixture.means[a]
    if (distance := np.sqrt(step @ np.linalg.solve(covariance, step))) < 2:
        return False
    # Each point's place by generalised least squares, in standard deviations of a component
    scores, precisions = members
    weights = np.linalg.solve(
        np.eye(len(step)) + covariance @ precisions, step[:, None] / distance
    )[..., 0]
    information = np.vecdot(weights, precisions @ step / distance)
    if not (is_seen := information > 1e-6).any():
        return False
    places = (
        np.vecdot(weights, scores - precisions @ mixture.means[a])[is_seen] / information[is_seen]
    )
    noise = np.maximum(1 / information[is_seen] - 1, 1e-6)

    line = Evidence((places / noise)[:, None], 1 / noise[:, None, None])
    shares = mixture.weights[[a, b]] / mixture.weights[[a, b]].sum()
    two = Mixture(shares, np.array([[0], [distance]]), np.ones((2, 1, 1))).improved(line, 30)[0]
    probes = _density(two, np.linspace(*two.means[:, 0], 101), np.median(noise))
    if not np.any(
        probes
        < np.minimum(np.maximum.accumulate(probes), np.maximum.accumulate(probes[::-1])[::-1])
    ):
        return False
    return np.log(_density(two, places, noise) + 1e-300).sum() + _ALLOWANCE > _one_mode(
        places, noise
    )


def _density(two: Mixture, places: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    variances = two.covariances[:, 0] + noise
    return two.weights @ (
        np.exp(-((places - two.means) ** 2) / variances / 2) / np.sqrt(2 * np.pi * variances)
    )


def _one_mode(places: np.ndarray, noise: np.ndarray) -> float:
    """The greatest log likelihood of a blurred density with one mode.

    By Khinchine's theorem, that is a mixture of uniform densities which all end at the mode.
    """
    from scipy.special import ndtr

    deviations = np.sqrt(_BLUR**2 + noise)
    modes = np.quantile(places, (np.arange(_MODES) + 0.5) / _MODES)[:, None, None]
    quantiles = np.quantile(places, np.linspace(0, 1, _EDGES))
    edges = np.append(quantiles, np.linspace(quantiles[0], quantiles[-1], _EDGES // 2)[1:-1])[
        :, None
    ]
    edges = np.where(abs(edges - modes) < 1e-3, modes + 1e-3, edges)
    atoms = (ndtr((places - modes) / deviations) - ndtr((places - edges) / deviations)) / (
        edges - modes
    )
    weights = np.full((_MODES, 1, atoms.shape[1]), 1 / atoms.shape[1])
    for _ in range(_STEPS):
        weights *= (1 / (weights @ atoms + 1e-300)) @ atoms.mT / len(places)
    return float(np.log(weights @ atoms + 1e-300).sum(axis=2).max())
