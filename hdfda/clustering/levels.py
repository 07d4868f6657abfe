"""Choose the level of clusters that lie within larger ones, as batches do within experiments."""

import numpy as np

_STRONG_SILHOUETTE = 0.7


def main_groups(points: np.ndarray, chances: np.ndarray, count: int | None) -> np.ndarray:
    """Mark the group of each of K clusters, of shape (K, n_groups).

    The (n, q) `points` have these (n, K) `chances` of the clusters. Ward's rule joins those until
    `count` are left. Without a count, a coarser level is taken only if its average silhouette is
    strong, and above that of every other.
    """
    levels = [np.eye(chances.shape[1])]
    while levels[-1].shape[1] > (count or 2):
        sizes = (members := chances @ levels[-1]).sum(axis=0) + 1e-9
        centres = members.T @ points / sizes[:, None]
        squares = np.sum((centres[:, None] - centres) ** 2, axis=2)
        costs = squares / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        levels.append(
            np.delete(levels[-1] + np.outer(levels[-1][:, b], np.arange(len(sizes)) == a), b, 1)
        )
    if count is not None or len(levels) == 1:
        return levels[-1]
    widths = [_silhouette(points, (chances @ own).argmax(axis=1)) for own in levels]
    return levels[int(np.argmax(widths)) * (max(widths) > _STRONG_SILHOUETTE)]


def _silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """The average of (b - a) / max(a, b), for mean distances a within a group and b to the next."""
    from scipy.spatial.distance import cdist

    members = labels[:, None] == np.unique(labels)
    if members.shape[1] < 2:
        return 0.0
    sums, sizes = cdist(points, points) @ members, members.sum(axis=0)
    others = members @ sizes - 1
    within = sums[members] / np.maximum(others, 1)
    nearest = np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(
        np.mean((others > 0) * (nearest - within) / (np.maximum(nearest, within) + 1e-300))
    )
