"""A design in which a few variables carry the joint components, for trying sparse FPCA."""

import numbers
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.errors import HdfdaError
from hdfda.results.labels import listing
from hdfda.simulation.design import EIGENVALUES, NOISE_SD, Seed, Simulation, check_design, observe


@dataclass(frozen=True, eq=False, repr=False)
class SparseSimulation(Simulation):
    """A `Simulation` that knows its active variables.

    Attributes
    ----------
    active : Index
    """

    active: pd.Index

    def joint_components(
        self, grid: ArrayLike, n_components: int, weights: ArrayLike = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true joint principal components.

        Parameters
        ----------
        grid : array of shape (R,)
            Times from 0 to 1.
        n_components : int
            How many, d, from the largest.
        weights : float or array of shape (p,)
            Each variable's weight in the inner product.

        Returns
        -------
        eigenvalues : ndarray of shape (d,)
        eigenfunctions : ndarray of shape (d, p, R)
            Their signs are arbitrary.

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate_sparse(n=20, p=8, T=5, n_active=3, seed=0)
        >>> values, functions = simulation.joint_components([0, 0.5, 1], 1)
        >>> values.round(1).tolist(), functions.shape
        ([2.6], (1, 8, 3))
        """
        roots = np.sqrt(np.broadcast_to(weights, len(self.variables)))
        values, loadings = np.linalg.eigh(self.dependence * np.outer(roots, roots))
        products = np.outer(values, EIGENVALUES)
        order = np.argsort(-products, axis=None, kind="stable")[:n_components]
        across, along = np.unravel_index(order, products.shape)
        functions = (loadings.T / roots)[across, :, None] * self.eigenfunctions(grid)[along, None]
        return products[across, along], functions

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n  active: {listing(self.active) or 'none'}"


def simulate_sparse(
    n: int,
    p: int,
    T: int,
    n_active: int = 10,
    seed: Seed = None,
    *,
    strength: float = 4.0,
    rho: float = 0.8,
    shared_times: bool = False,
    noise_sd: float = NOISE_SD,
) -> SparseSimulation:
    """Draw the paper's curves, with a few active variables among independent ones.

    Parameters
    ----------
    n, p, T, seed, shared_times, noise_sd
        As in `simulate`.
    n_active : int
        How many variables are active. Which ones is random.
    strength : float
        Their variance, as a multiple of the others'.
    rho : float
        The correlation of any two of them, from 0 to 1.

    Returns
    -------
    SparseSimulation

    Examples
    --------
    >>> import hdfda
    >>> simulation = hdfda.simulate_sparse(n=20, p=8, T=5, n_active=3, seed=0)
    >>> len(simulation.active)
    3
    """
    check_design(n, p, T, noise_sd)
    if not isinstance(n_active, numbers.Integral) or not 0 <= n_active <= p:
        raise HdfdaError(f"n_active must be a whole number from 0 to p={p}, not {n_active!r}.")
    if not isinstance(strength, numbers.Real) or not 0 < strength < np.inf:
        raise HdfdaError(f"strength must be a positive number, not {strength!r}.")
    if not isinstance(rho, numbers.Real) or not 0 <= rho <= 1:
        raise HdfdaError(f"rho must be from 0 to 1, not {rho!r}.")
    rng = np.random.default_rng(seed)
    active = np.sort(rng.choice(p, n_active, replace=False))
    standard = rng.standard_normal((n, p, len(EIGENVALUES)))
    common = np.sqrt(rho) * rng.standard_normal((n, 1, len(EIGENVALUES)))
    standard[:, active] = np.sqrt(strength) * (common + np.sqrt(1 - rho) * standard[:, active])
    dependence = np.eye(p)
    dependence[np.ix_(active, active)] = strength * (rho + (1 - rho) * np.eye(n_active))
    scores = standard * np.sqrt(EIGENVALUES)
    curves = observe(scores, T, rng, shared_times, noise_sd)
    return SparseSimulation(curves, scores, dependence, noise_sd**2, curves.variables[active])
