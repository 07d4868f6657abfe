"""The order in which observations are stored."""

from collections.abc import Sequence

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Where each of some runs of these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)])


def canonical_order(curve: np.ndarray, keys: Sequence[np.ndarray]) -> np.ndarray:
    """Positions that sort observations by `curve`, and then by each of the `keys` in turn."""
    order = np.argsort(curve, kind="stable")
    owner = curve.take(order)
    # Most curves come in order already, and skip the slow sort.
    unsorted = np.zeros(int(owner[-1]) + 1, dtype=bool)
    first = keys[0].take(order)
    tied = np.flatnonzero((first[1:] <= first[:-1]) & (owner[1:] == owner[:-1]))
    for key in keys:
        before, after = key[order[tied]], key[order[tied + 1]]
        unsorted[owner[tied[before > after]]] = True
        tied = tied[before == after]
    rows = np.flatnonzero(unsorted[owner])
    # Complex numbers sort by their real part first. Unlike lexsort, this gains from its order.
    resorted, owner = order[rows], owner[rows]
    for key in reversed(keys):
        resorted = resorted[np.argsort(owner + 1j * key[resorted], kind="stable")]
    order[rows] = resorted
    return order


def picked(optional: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    """Some entries of an array that may be absent."""
    return None if optional is None else optional[rows]
