"""The simulation design of section 5 of Guo, Li, Qiao and Wang."""

import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz

from hdfda import plotting
from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError, whole
from hdfda.results.base import Derived
from hdfda.results.labels import position

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

EIGENVALUES = 1.0 / np.arange(2, 6) ** 2
NOISE_SD = 0.5

Seed = int | Sequence[int] | np.random.Generator | None


def true_mean(times: np.ndarray) -> np.ndarray:
    """The mean that every variable has, in the shape of `times`."""
    return 1.5 * np.sin(3 * np.pi * (times + 0.5)) + 2 * times**3


def true_basis(times: np.ndarray) -> np.ndarray:
    """The four orthonormal eigenfunctions, of shape (4, *times.shape)."""
    angle = 2 * np.pi * times
    waves = [np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]
    return np.sqrt(2) * np.stack(waves)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Derived):
    """Simulated curves on [0, 1], with the truth behind them.

    Attributes
    ----------
    curves : Curves
    scores : ndarray of shape (n, p, 4)
        The true coefficients of the eigenfunctions.
    dependence : ndarray of shape (p, p)
        Scores of variables j and k have covariance ``dependence[j, k] * diag(eigenvalues)``.
    noise_variance : float
    """

    curves: Curves
    scores: np.ndarray
    dependence: np.ndarray
    noise_variance: float

    _origin = "curves"

    @property
    def eigenvalues(self) -> np.ndarray:
        """Variances of the four scores of a variable whose own `dependence` is 1."""
        return EIGENVALUES.copy()

    def eigenfunctions(self, grid: ArrayLike) -> np.ndarray:
        """The true eigenfunctions.

        Parameters
        ----------
        grid : array of shape (R,)
            Times from 0 to 1.

        Returns
        -------
        ndarray of shape (4, R)

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
        >>> simulation.eigenfunctions([0, 0.5]).shape
        (4, 2)
        """
        return true_basis(np.asarray(grid, dtype=float))

    def mean(self, grid: ArrayLike) -> np.ndarray:
        """The true means.

        Parameters
        ----------
        grid : array of shape (R,)
            Times from 0 to 1.

        Returns
        -------
        ndarray of shape (p, R)

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
        >>> simulation.mean([0, 1])[0].round(1).tolist()
        [-1.5, 3.5]
        """
        return np.tile(true_mean(np.asarray(grid, dtype=float)), (len(self.variables), 1))

    def covariance(self, j: Hashable, k: Hashable, grid: ArrayLike) -> np.ndarray:
        """The true covariance surface of two variables.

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
        >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
        >>> simulation.covariance(0, 1, [0, 0.5, 1]).shape
        (3, 3)
        """
        basis = self.eigenfunctions(grid)
        strength = self.dependence[position(self.variables, j), position(self.variables, k)]
        return strength * (basis.T * EIGENVALUES) @ basis

    def trajectories(self, grid: ArrayLike) -> np.ndarray:
        """The true curves, without noise.

        Parameters
        ----------
        grid : array of shape (R,)
            Times from 0 to 1.

        Returns
        -------
        ndarray of shape (n, p, R)

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
        >>> simulation.trajectories([0, 0.5]).shape
        (20, 3, 2)
        """
        return self.mean(grid) + self.scores @ self.eigenfunctions(grid)

    def plot(
        self, variables: Hashable | Sequence[Hashable] | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw five subjects' true curves through their observations, and the dashed true mean.

        Parameters
        ----------
        variables : label or labels, optional
            By default the first few.
        ax : Axes, optional
            Where to draw a single panel; by default a new figure has them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
        >>> figure = simulation.plot(variables=0)
        """
        grid = np.linspace(0, 1, 101)
        mean, basis = true_mean(grid), true_basis(grid)

        def draw(name: Hashable, ax: "Axes") -> None:
            j = position(self.variables, name)
            sample, lines = self.curves.sample(j), []
            for i in plotting.typical_subjects(self.scores[:, j, 0], sample.counts):
                own = sample.where(sample.subject == i)
                lines.append((mean + self.scores[i, j] @ basis, own.times, own.values))
            plotting.subject_lines(self._panel(ax, name), grid, mean, lines)

        return self._each(draw, variables, ax)

    def _overview(self) -> pd.DataFrame:
        return self.curves.summary()

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name} with noise variance {self.noise_variance:g}, of\n{self.curves!r}"


def simulate(
    n: int,
    p: int,
    T: int,
    rho: float = 0.5,
    seed: Seed = None,
    *,
    shared_times: bool = False,
    noise_sd: float = NOISE_SD,
) -> Simulation:
    """Draw from the design in section 5 of the paper.

    Parameters
    ----------
    n, p, T : int
        Subjects, variables, and observations a curve, at uniformly random times in [0, 1].
    rho : float
        Variables j and k have correlation ``rho ** abs(j - k)``.
    seed : int, sequence of int or Generator, optional
        By default each call draws other data.
    shared_times : bool
        Whether all the variables of a subject are seen at the same times.
    noise_sd : float
        Standard deviation of the measurement error.

    Returns
    -------
    Simulation
        The curves, with the truth behind them.

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 5.

    Examples
    --------
    >>> import hdfda
    >>> simulation = hdfda.simulate(n=20, p=3, T=5, seed=0)
    >>> simulation.curves.counts.shape, float(simulation.dependence[0, 2])
    ((20, 3), 0.25)
    """
    check_design(n, p, T, noise_sd)
    check_rho(rho)
    rng = np.random.default_rng(seed)
    standard = rng.standard_normal((n, p, len(EIGENVALUES)))
    for j in range(1, p):  # an autoregression has this correlation, and needs no p x p factor
        standard[:, j] = rho * standard[:, j - 1] + np.sqrt(1 - rho**2) * standard[:, j]
    scores = standard * np.sqrt(EIGENVALUES)
    curves = observe(scores, T, rng, shared_times, noise_sd)
    return Simulation(curves, scores, toeplitz(float(rho) ** np.arange(p)), noise_sd**2)


def observe(
    scores: np.ndarray, T: int, rng: np.random.Generator, shared_times: bool, noise_sd: float
) -> Curves:
    """See the curves with these (n, p, 4) `scores` at `T` random times each, with noise."""
    n, p, _ = scores.shape
    times = np.sort(rng.uniform(size=(n, 1 if shared_times else p, T)))
    signal = true_mean(times) + np.einsum("ijl,lijt->ijt", scores, true_basis(times))
    values = signal + rng.normal(scale=noise_sd, size=signal.shape)
    return Curves.from_array(values, np.broadcast_to(times, values.shape))


def check_design(n: int, p: int, T: int, noise_sd: float) -> None:
    """Refuse sizes or a noise level that cannot be simulated."""
    for name, size in {"n": n, "p": p, "T": T}.items():
        whole(name, size)
    if not isinstance(noise_sd, numbers.Real) or not 0 <= noise_sd < np.inf:
        raise HdfdaError(f"noise_sd must be zero or positive, not {noise_sd!r}.")
    for shape in [(n, p, T), (p, p)]:
        check_size("The simulation", shape, "Lower n, p or T.")


def check_rho(rho: float) -> None:
    """Refuse a number that cannot be the correlation of neighbouring variables."""
    if not isinstance(rho, numbers.Real) or not -1 <= rho <= 1:
        raise HdfdaError(f"rho is a correlation, so it must be from -1 to 1, not {rho!r}.")
