"""The order in which observations are stored."""

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Where each of some runs of these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)])


def in_canonical_order(
    curve: np.ndarray, times: np.ndarray, values: np.ndarray, n_curves: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times and values sorted by curve, time and value, and the offsets of the curves."""
    offsets = offsets_of(np.bincount(curve, minlength=n_curves))
    order = np.argsort(curve, kind="stable")
    times, values = times.take(order), values.take(order)
    # Most curves come in order already, and skip the slow sort.
    steps = np.flatnonzero(times[1:] <= times[:-1])
    steps = steps[(times[steps] > times[steps + 1]) | (values[steps] > values[steps + 1])]
    before, after = curve[order[steps]], curve[order[steps + 1]]
    unsorted = np.zeros(n_curves, dtype=bool)
    unsorted[before[before == after]] = True
    rows = np.flatnonzero(np.repeat(unsorted, np.diff(offsets)))
    # Complex numbers sort by their real part first. Unlike lexsort, this gains from its order.
    resorted, owner = rows, curve[order[rows]]
    for key in (values, times):
        resorted = resorted[np.argsort(owner + 1j * key[resorted], kind="stable")]
    times[rows], values[rows] = times[resorted], values[resorted]
    return times, values, offsets
