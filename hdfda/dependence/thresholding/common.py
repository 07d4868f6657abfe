"""The common component of a functional factor model."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda.results.labels import position
from hdfda.smoothing.surfaces import Surfaces

SCALAR, FUNCTIONAL = "scalar", "functional"
KINDS = (SCALAR, FUNCTIONAL)


@dataclass(frozen=True, eq=False, repr=False)
class CommonComponent(Surfaces):
    """What r factors make of the curves: the sum of each factor times a variable's loading on it.

    ``common[j, k]`` is its covariance surface for the variables labelled j and k.

    Attributes
    ----------
    subjects, variables : Index
    grid : ndarray of shape (R,)
    kind : {"scalar", "functional"}
        What the factors are. The loadings are the other.
    factors : ndarray of shape (n, r) or (n, r, R)
        Uncorrelated and of variance 1, on average over time. The strongest is first.
    loadings : ndarray of shape (p, r, R) or (p, r)
        In each variable's unit. Zero for a variable that is constant or never observed.
    roots : ndarray of shape (p, m, R)
        The surface of j and k is ``roots[j].T @ roots[k]``.
    explained : ndarray of shape (p,)
        The share of the variance of each variable's observations, noise included.
    spectrum : ndarray
        The leading eigenvalues, as shares of all, that the number of factors is judged by.
    """

    subjects: pd.Index
    variables: pd.Index
    grid: np.ndarray
    kind: str
    factors: np.ndarray
    loadings: np.ndarray
    roots: np.ndarray
    explained: np.ndarray
    spectrum: np.ndarray

    @cached_property
    def n_factors(self) -> int:
        """The number r."""
        return self.factors.shape[1]

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> np.ndarray:
        left, right = (self.roots[position(self.variables, label)] for label in pair)
        return left.T @ right

    def factor_table(self) -> pd.DataFrame:
        """The factors, with a row a subject, or a subject and time, and a column a factor.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate_factors(40, 6, 6, seed=0).curves, 0.1, 0.1)
        >>> common = hdfda.threshold(fit, level=2, n_factors=1, factors="scalar").common
        >>> common.factor_table().shape
        (40, 1)
        """
        return self._table(self.factors, self.subjects)

    def loading_table(self) -> pd.DataFrame:
        """The loadings, with a row a variable, or a variable and time; empty if there is none.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate_factors(40, 6, 6, seed=0).curves, 0.1, 0.1)
        >>> common = hdfda.threshold(fit, level=2, n_factors=1, factors="scalar").common
        >>> list(common.loading_table().index.names)
        ['variable', 'time']
        """
        varying = self.roots.any(axis=(1, 2))
        return self._table(np.where(varying, self.loadings.T, np.nan).T, self.variables)

    def _table(self, values: np.ndarray, labels: pd.Index) -> pd.DataFrame:
        if values.ndim == 3:
            labels = pd.MultiIndex.from_product([labels, pd.Index(self.grid, name="time")])
            values = values.mT.reshape(-1, self.n_factors)
        return pd.DataFrame(values, labels, [f"factor_{i + 1}" for i in range(self.n_factors)])

    def __repr__(self) -> str:
        return (
            f"{self.n_factors} {self.kind} factor(s), which explain a median of "
            f"{np.median(self.explained[self.roots.any(axis=(1, 2))]):.0%} of a variable's variance"
        )
