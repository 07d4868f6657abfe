"""A design in which a few variables carry the joint components, for trying sparse FPCA."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdfda.errors import HdfdaError
from hdfda.results.labels import listing
from hdfda.simulation.design import EIGENVALUES, NOISE_SD, Simulation, check_design, observe


@dataclass(frozen=True, eq=False, repr=False)
class SparseSimulation(Simulation):
    """A `Simulation` that knows its active variables.

    Attributes
    ----------
    active : Index
    """

    active: pd.Index

    def joint_components(
        self, grid: Any, n_components: int, weights: Any = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true joint eigenvalues, (d,), and eigenfunctions, (d, p, n_grid), up to sign.

        `weights`, one number or one a variable, define the inner product.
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
    seed: Any = None,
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
