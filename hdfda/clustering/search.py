"""Find the subspace, the mixture and the number of clusters, and how stable those are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.clustering.levels import main_groups
from hdfda.clustering.mixture import Evidence, Mixture
from hdfda.clustering.valleys import STRONG_EVIDENCE, clusters_of
from hdfda.errors import HdfdaError, TooLargeError, whole
from hdfda.results.wording import counted

DIMENSIONS = (1, 2, 3, 5, 8)
MOST_CLUSTERS = 50

_MOST_COMPONENTS = 12  # unless more clusters are asked for
_POINTS_A_DIMENSION = 5
_MOST_SEARCHED = 1000  # points; all then have a say in the mixture that was found
_FIRST_STEPS = 5
_RESAMPLES = 20


class Subspace(NamedTuple):
    """The `evidence` on n points in q dimensions, and the (q,) `spreads` that those stand for."""

    evidence: Evidence
    spreads: np.ndarray

    def take(self, rows: np.ndarray) -> "Subspace":
        """Of some of the points."""
        return Subspace(self.evidence.take(rows), self.spreads)


class Candidate(NamedTuple):
    """A `mixture` in the subspace at the `place`, and the `cluster` of each of its components.

    Its `gain` is the log Bayes factor against one normal density there, by Schwarz's criterion.
    """

    place: int
    mixture: Mixture
    gain: float
    cluster: np.ndarray

    @property
    def n_clusters(self) -> int:
        """Those that its components make."""
        return int(self.cluster.max()) + 1


class Found(NamedTuple):
    """The chosen mixture, with its clusters in order of size.

    Attributes
    ----------
    place : int
        Of its subspace.
    mixture : Mixture
    membership : ndarray of shape (K, n_clusters)
        Marks each component's cluster.
    stability : ndarray of shape (n_clusters,)
    tried : DataFrame
    """

    place: int
    mixture: Mixture
    membership: np.ndarray
    stability: np.ndarray
    tried: pd.DataFrame


def checked_count(n_clusters: Any, n_points: int, noun: str) -> int | None:
    """The number of clusters that a user asks for; None to choose it."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        return None
    count = whole("n_clusters, unless it is 'auto',", n_clusters)
    if count > n_points:
        raise HdfdaError(
            f"n_clusters={count} asks for more clusters than there are {noun}s: "
            f"{counted(n_points, noun)} can be clustered. Ask for fewer, or for 'auto'."
        )
    if count > MOST_CLUSTERS:
        raise TooLargeError(
            f"n_clusters={count} is over the limit of {MOST_CLUSTERS}. Ask for fewer."
        )
    return count


def dimensions(available: int, n_points: int) -> list[int]:
    """The sizes of subspace to try, if so many directions are `available`."""
    most = max(min(available, n_points // _POINTS_A_DIMENSION), 1)
    return sorted({min(own, most) for own in DIMENSIONS})


def search(subspaces: Sequence[Subspace], count: int | None, least_size: int) -> Found:
    """The mixture with the most evidence among those with `count` clusters or more, or several.

    If no mixture has as many valleys as a given `count` needs, each component is a cluster.
    """
    # An order that no label or row has a part in
    order = np.argsort(subspaces[0].evidence.conditional()[0][:, 0], kind="stable")
    some = order[np.unique(np.linspace(0, len(order) - 1, _MOST_SEARCHED).round()).astype(int)]
    tasks = [(place, own.take(some)) for place, own in enumerate(subspaces)]
    each = parallel.run(lambda own: _candidates(*own, count, least_size), tasks, "Mixtures", 1)
    candidates = [own for found in each for own in found]

    fitting = [x for x in candidates if x.n_clusters >= (count or 2) and x.gain > STRONG_EVIDENCE]
    if not fitting:
        exact = (x for x in candidates if len(x.cluster) == (count or 1))
        fitting = [x._replace(cluster=np.arange(count or 1)) for x in exact]
    best = max(fitting, key=lambda own: own.gain)

    subspace, mixture = subspaces[best.place], best.mixture
    if len(some) < len(order):
        mixture = mixture.improved(subspace.evidence)[0]
    chances, membership = mixture.chances(subspace.evidence), np.eye(best.n_clusters)[best.cluster]
    points = subspace.take(some).evidence.conditional()[0] * subspace.spreads
    membership = membership @ main_groups(points, chances[some] @ membership, count)
    labels, size = (chances @ membership).argmax(axis=1), membership.shape[1]
    ranks = np.argsort(-np.bincount(labels, minlength=size), kind="stable")
    stability = _stability(subspace.take(some), mixture, labels[some], size)
    rows = [
        (x.mixture.means.shape[1], len(x.cluster), x.n_clusters, x.gain, x.mixture is best.mixture)
        for x in candidates
    ]
    tried = pd.DataFrame(
        rows, columns=["dimensions", "components", "clusters", "evidence", "chosen"]
    )
    return Found(best.place, mixture, membership[:, ranks], stability[ranks], tried)


def _candidates(
    place: int, subspace: Subspace, count: int | None, least_size: int
) -> list[Candidate]:
    """One normal density, the mixture with the most evidence, and that of `count` components."""
    evidence, size = subspace.evidence, len(subspace.evidence.scores)
    one, base = Mixture.of_labels(evidence, np.zeros(size, int), 1).improved(evidence)
    starts, found = _Starts.of(subspace), {1: (0.0, one)}

    def add(components: int) -> None:
        shared = starts.fitted(components)
        each = shared, shared[0].improved(evidence, is_shared=False)
        gains = [
            value - base - (x.n_parameters - one.n_parameters) * np.log(size) / 2
            for x, value in each
        ]
        found[components] = max(gains), each[int(np.argmax(gains))][0]

    best = 1
    for components in range(2, min(_MOST_COMPONENTS, size // 2) + 1):
        if components > best + 2:
            break
        add(components)
        sizes = np.bincount(found[components][1].chances(evidence).argmax(axis=1))
        # Components that are too small to be clusters must not be worth one together.
        if found[components][0] > found[best][0] and sizes[sizes < least_size].sum() < least_size:
            best = components
    if count is not None and count not in found:
        add(count)
    kept = [found[own] for own in sorted({1, best, count or 1})]
    return [Candidate(place, x, gain, clusters_of(x, evidence, least_size)) for gain, x in kept]


class _Starts(NamedTuple):
    """Ways to split the points: by Ward's `trees`, or by their `ranks` along one direction."""

    evidence: Evidence
    trees: list[np.ndarray]
    ranks: np.ndarray

    @classmethod
    def of(cls, subspace: Subspace) -> "_Starts":
        """The trees are of the points with their spreads, and without.

        The direction is that of the least fourth moment, which two groups of like size give.
        """
        from scipy.cluster.hierarchy import ward

        points = subspace.evidence.conditional()[0]
        white = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0]
        direction = np.linalg.eigh(white.T * np.vecdot(white, white) @ white)[1][:, 0]
        each = [points * subspace.spreads, white][: min(points.shape[1], 2) * (len(points) > 1)]
        return cls(
            subspace.evidence, list(map(ward, each)), np.argsort(np.argsort(white @ direction))
        )

    def fitted(self, count: int) -> tuple[Mixture, float]:
        """The mixture from the start that is ahead after a few steps, and its log likelihood."""
        from scipy.cluster.hierarchy import fcluster

        splits = [fcluster(own, count, "maxclust") - 1 for own in self.trees]
        splits.append(self.ranks * count // len(self.ranks))
        starts = (Mixture.of_labels(self.evidence, own, count) for own in splits)
        each = [own.improved(self.evidence, _FIRST_STEPS) for own in starts]
        return max(each, key=lambda own: own[1])[0].improved(self.evidence)


def _stability(subspace: Subspace, mixture: Mixture, labels: np.ndarray, count: int) -> np.ndarray:
    """Each cluster's average Jaccard index with its like, in mixtures fitted anew to resamples."""
    if count == 1:
        return np.ones(1)
    rng, members, total = np.random.default_rng(0), np.eye(count)[labels], np.zeros(count)
    components = len(mixture.weights)
    for rows in rng.integers(len(labels), size=(_RESAMPLES, len(labels))):
        again = _Starts.of(resample := subspace.take(rows)).fitted(components)[0]
        if len(mixture.covariances) > 1:
            again = again.improved(resample.evidence, is_shared=False)[0]
        others = np.eye(components)[again.chances(subspace.evidence).argmax(axis=1)]
        if components > count:  # each joins the cluster that most of its points are in
            others = others @ np.eye(count)[(others.T @ members).argmax(axis=1)]
        both = members.T @ others
        either = members.sum(axis=0)[:, None] + others.sum(axis=0) - both
        total += np.max(both / np.maximum(either, 1), axis=1)
    return total / _RESAMPLES
