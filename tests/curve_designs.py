"""Curves with a known truth, for the tests of slopes, clusters and regressions of curves."""

import numpy as np

import hdfda


def visits(rng, n, count):
    """Sorted times from 0 to 1, of shape (n, count)."""
    times = np.sort(rng.uniform(size=(n, count)))
    times[:, 0], times[::2, -1] = times[:, 0] * (np.arange(n) % 2), 1.0
    return times


def waves(rng, n):
    """The function that gives n random smooth curves at times of shape (R,) or (n, T)."""
    a, b, c = rng.normal(size=(3, n, 1)) * np.reshape([1.0, 0.9, 0.7], (3, 1, 1))
    return lambda t: a + b * np.sin(2 * np.pi * t) + c * np.cos(2 * np.pi * t)


def curves_from(times, **values):
    """A variable for each keyword, with values of the shape of `times`."""
    table = np.stack(list(values.values()), axis=1)
    return hdfda.Curves.from_array(table, times, variables=list(values))


def share_covered(table, truth, name=""):
    truth = np.ravel(truth)
    return np.mean((table[f"{name}lower"] <= truth) & (truth <= table[f"{name}upper"]))
