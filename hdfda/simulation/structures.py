"""Designs whose covariance is banded, or has common factors, for trying thresholding."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz

from hdfda.errors import check_choice, whole
from hdfda.results.labels import position
from hdfda.simulation.design import EIGENVALUES, NOISE_SD, Seed, Simulation, check_design, observe


@dataclass(frozen=True, eq=False, repr=False)
class FactorSimulation(Simulation):
    """A `Simulation` with a common component. `dependence` describes the remainder alone.

    Attributes
    ----------
    loadings : ndarray of shape (p, 4, n_sources)
        The common part of the scores is these times independent standard normal numbers.
    """

    loadings: np.ndarray

    def common(self, j: Hashable, k: Hashable, grid: ArrayLike) -> np.ndarray:
        """The part of a true surface that the factors make.

        Parameters
        ----------
        j, k : label
            Two variables, or the same one twice.
        grid : array of shape (R,)
            Times from 0 to 1.

        Returns
        -------
        ndarray of shape (R, R)

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate_factors(n=20, p=6, T=5, n_factors=2, seed=0)
        >>> simulation.common(0, 5, [0, 0.5]).shape
        (2, 2)
        """
        basis = self.eigenfunctions(grid)
        left, right = (basis.T @ self.loadings[position(self.variables, i)] for i in (j, k))
        return left @ right.T

    def covariance(self, j: Hashable, k: Hashable, grid: ArrayLike) -> np.ndarray:
        """The true surface of two variables: the common part plus the remainder's.

        Parameters
        ----------
        j, k : label
            Two variables, or the same one twice.
        grid : array of shape (R,)
            Times from 0 to 1.

        Returns
        -------
        ndarray of shape (R, R)

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate_factors(n=20, p=6, T=5, n_factors=2, seed=0)
        >>> simulation.covariance(0, 5, [0, 0.5]).shape
        (2, 2)
        """
        return self.common(j, k, grid) + super().covariance(j, k, grid)


def simulate_banded(
    n: int,
    p: int,
    T: int,
    width: int = 10,
    seed: Seed = None,
    *,
    unequal_variances: bool = False,
    shared_times: bool = False,
    noise_sd: float = NOISE_SD,
) -> Simulation:
    """Draw the paper's curves with correlation ``max(1 - abs(j - k) / width, 0)``.

    Parameters
    ----------
    n, p, T, seed, shared_times, noise_sd
        As in `simulate`.
    width : int
        Variables this far apart are independent, so 1 makes them all so.
    unequal_variances : bool
        Whether only the first half of the variables is banded, and the second is independent
        with 4 times the variance. Large surfaces are then not the true ones.

    Returns
    -------
    Simulation
        The true support is ``dependence != 0``.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.simulate_banded(n=20, p=4, T=5, width=2, seed=0).dependence[0].tolist()
    [1.0, 0.5, 0.0, 0.0]
    """
    check_design(n, p, T, noise_sd)
    rng = np.random.default_rng(seed)
    banded = p // 2 if unequal_variances else p
    scores, dependence = np.empty((n, p, len(EIGENVALUES))), 4.0 * np.eye(p)
    scores[:, :banded], dependence[:banded, :banded] = _banded_scores(n, banded, width, rng)
    scores[:, banded:] = 2 * _banded_scores(n, p - banded, 1, rng)[0]
    curves = observe(scores, T, rng, shared_times, noise_sd)
    return Simulation(curves, scores, dependence, noise_sd**2)


def simulate_factors(
    n: int,
    p: int,
    T: int,
    n_factors: int = 2,
    seed: Seed = None,
    *,
    factors: str = "scalar",
    width: int = 3,
    shared_times: bool = False,
    noise_sd: float = NOISE_SD,
) -> FactorSimulation:
    """Draw a common component plus a banded remainder.

    The loadings are random. On average each factor adds as much variance as the remainder has.

    Parameters
    ----------
    n, p, T, seed, shared_times, noise_sd
        As in `simulate`.
    n_factors : int
        How many factors the variables have in common.
    factors : {"scalar", "functional"}
        Scalar factors with loadings that are functions of time, or the other way round.
    width : int
        Of the remainder's band, as in `simulate_banded`.

    Returns
    -------
    FactorSimulation

    Examples
    --------
    >>> import hdfda
    >>> simulation = hdfda.simulate_factors(n=20, p=6, T=5, n_factors=2, seed=0)
    >>> simulation.loadings.shape
    (6, 4, 2)
    """
    check_design(n, p, T, noise_sd)
    check_choice("factors", factors, ("scalar", "functional"))
    whole("n_factors", n_factors)
    rng = np.random.default_rng(seed)
    root = np.sqrt(EIGENVALUES)
    if factors == "scalar":
        loadings = root[:, None] * rng.standard_normal((p, len(root), n_factors))
    else:  # each factor is a curve with four scores of its own
        loadings = np.kron(rng.standard_normal((p, 1, n_factors)), np.diag(root))
    scores, dependence = _banded_scores(n, p, width, rng)
    scores += np.tensordot(rng.standard_normal((n, loadings.shape[2])), loadings, (1, 2))
    curves = observe(scores, T, rng, shared_times, noise_sd)
    return FactorSimulation(curves, scores, dependence, noise_sd**2, loadings)


def _banded_scores(
    n: int, p: int, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of shape (n, p, 4), and their correlation, which is that of a moving sum."""
    whole("width", width)
    running = np.cumsum(rng.standard_normal((n, p + width, len(EIGENVALUES))), axis=1)
    scores = (running[:, width:] - running[:, :p]) * np.sqrt(EIGENVALUES / width)
    return scores, toeplitz(np.maximum(1 - np.arange(p) / width, 0.0))
