"""Estimated functions of time, with what their bands are made from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.bands import band_limits
from hdfda.errors import check_level

RANK = 20  # of the errors of a function


@dataclass(frozen=True, eq=False, repr=False)
class Functions(Frozen):
    """c functions at R times. They hold no subject.

    Attributes
    ----------
    estimates : ndarray of shape (c, R)
    roots : ndarray of shape (c, r, R)
        Independent errors, which add up to each function's.
    freedom : ndarray of shape (c, R)
        The degrees of freedom of their variance.
    """

    estimates: np.ndarray
    roots: np.ndarray
    freedom: np.ndarray

    def bands(self, level: float, simultaneous: bool) -> np.ndarray:
        """Each function and its lower and upper limits, of shape (3, c, R)."""
        check_level(level)
        limits = np.empty((2, *self.estimates.shape))
        for k, root in enumerate(self.roots):
            terms = np.vstack([root, -root]) / np.sqrt(2)  # which have no skewness
            limits[:, k] = band_limits(
                self.estimates[k], terms, self.freedom[k], level, simultaneous
            )
        return np.array([self.estimates, *limits])


def condensed(terms: np.ndarray) -> np.ndarray:
    """(RANK, R) errors with the variances of many `terms`, and about their correlations."""
    largest = abs(terms).max(axis=0) + 1e-300  # squares of the data's unit may overflow
    deviations = np.linalg.norm(terms / largest, axis=0) + 1e-100
    standard = terms / largest / deviations
    values, vectors = np.linalg.eigh(standard.T @ standard)
    root = np.zeros((RANK, terms.shape[1]))
    root[: len(values)] = (vectors * np.sqrt(np.maximum(values, 0))).T[::-1][:RANK]
    return root / (np.linalg.norm(root, axis=0) + 1e-100) * deviations * largest


def band_table(labels: pd.DataFrame, grid: np.ndarray, bands: np.ndarray) -> pd.DataFrame:
    """The c rows of `labels`, each at the times of the `grid`, with the (3, c, R) `bands`."""
    table = labels.iloc[np.arange(len(labels)).repeat(len(grid))].reset_index(drop=True)
    estimate, lower, upper = bands.reshape(3, -1)
    return table.assign(
        time=np.tile(grid, len(labels)), estimate=estimate, lower=lower, upper=upper
    )
