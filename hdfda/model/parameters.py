"""The parameters of one variable's model. They hold nothing of any subject."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.arrays import Frozen
from hdfda.compiling import compiled, inner
from hdfda.model.bases import Basis
from hdfda.model.filtering import System
from hdfda.model.kernels import N_STATES, PAIRS, SEEN_STATES, Kernel, kernel_table
from hdfda.model.transformation import Transformation

LEAST_NOISE = 1e-6  # of the latent variance; with less, rounding would steer the filter

# The rows of `Latent.functions` before the terms
LOG_NOISE, LOG_SCALE, LINE, MEAN = range(4)


class Estimates(NamedTuple):
    """A `Latent` as plain arrays, for the fit and for compiled code.

    Attributes
    ----------
    functions, n_terms, n_between, least_noise
        As there.
    deviations : ndarray
        The noise, the levels and the processes.
    bounded : ndarray of shape (6,)
        The kernel's scales, and the tails.
    """

    functions: np.ndarray
    deviations: np.ndarray
    bounded: np.ndarray
    n_terms: int
    n_between: int
    least_noise: float

    @property
    def first_factor(self) -> int:
        """The row of `functions` at which the factors begin."""
        return MEAN + self.n_terms

    @property
    def factors_by_kind(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the subject's factors, and of the replicate's."""
        factors = self.functions[self.first_factor :]
        return factors[: self.n_between], factors[self.n_between :]

    def latent(self) -> "Latent":
        """The same, with its parts named."""
        (rate, *pairs, tails), sizes = self.bounded.tolist(), self.deviations
        kernel = Kernel(rate, tuple(pairs[:PAIRS]), tuple(pairs[PAIRS:]))
        fixed = self.n_terms, self.n_between, self.least_noise
        parts = float(sizes[0]), sizes[1 : -1 - PAIRS], sizes[-1 - PAIRS :]
        return Latent(self.functions, *fixed, *parts, kernel, tails)


@inner
def factor_state(k: int, n_between: int) -> int:
    """The state of factor `k`. The level and the line come first, and a replicate has its level."""
    return 2 + k + (k >= n_between)


@compiled(is_brief=True)
def system_at(values: np.ndarray, estimates: Estimates) -> System:
    """The state-space model, from the functions' (n_times, q or more) `values`."""
    deviations, first = estimates.deviations, MEAN + estimates.n_terms
    n_levels, n_factors = len(deviations) - 2 - PAIRS, len(estimates.functions) - first
    n_static, n_lasting = 2 + estimates.n_between, 1 + n_levels + n_factors
    loadings, noise = np.zeros((len(values), n_lasting + N_STATES)), np.empty(len(values))
    for time in range(len(values)):
        for level in range(n_levels):
            loadings[time, level * n_static] = deviations[1 + level]
        loadings[time, 1] = values[time, LINE]
        for k in range(n_factors):
            loadings[time, factor_state(k, estimates.n_between)] = values[time, first + k]
        scale = math.exp(values[time, LOG_SCALE])
        for k in range(1 + PAIRS):
            loadings[time, n_lasting + SEEN_STATES[k]] = scale * deviations[1 + n_levels + k]
        noise[time] = (
            deviations[0] * math.exp(values[time, LOG_NOISE])
        ) ** 2 + estimates.least_noise
    return System(loadings, noise, kernel_table(estimates.bounded), n_static)


@dataclass(frozen=True, eq=False, repr=False)
class Latent(Frozen):
    """The distribution of a latent curve, and of its error.

    The states are the subject's level, line and factors; the replicate's level and factors, if
    there are replicates; and then the processes.

    Attributes
    ----------
    functions : ndarray of shape (3 + terms + between + within, K)
        Spline coefficients of the log scale of the error, that of the processes, the line, the
        design's terms, and the factors. The line is a factor that is straight and always there.
    n_terms, n_between : int
    least_noise, noise : float
        The error's variance is the first, plus the square of the second times its scale.
    levels : ndarray of shape (1,) or (2,)
        Standard deviations of the subject's level, and of the replicate's.
    processes : ndarray of shape (3,)
        Those of the Ornstein-Uhlenbeck process and of the two oscillators.
    kernel : Kernel
    tails : float
        One over the degrees of freedom of the subjects' scales; 0 for Gaussian curves.
    """

    functions: np.ndarray
    n_terms: int
    n_between: int
    least_noise: float
    noise: float
    levels: np.ndarray
    processes: np.ndarray
    kernel: Kernel
    tails: float

    @property
    def factors(self) -> np.ndarray:
        """The factors' coefficients, those between subjects first."""
        return self.functions[MEAN + self.n_terms :]

    @property
    def n_static(self) -> int:
        """The states that belong to the subject, whatever the replicate."""
        return 2 + self.n_between

    @property
    def n_lasting(self) -> int:
        """The levels, the line and the factors."""
        return 1 + len(self.levels) + len(self.factors)

    @property
    def factor_states(self) -> list[int]:
        """Where the line and the factors stand among the states."""
        return [1, *(factor_state(k, self.n_between) for k in range(len(self.factors)))]

    @property
    def factor_rows(self) -> list[int]:
        """Where they stand among the functions."""
        return [LINE, *range(MEAN + self.n_terms, len(self.functions))]

    @property
    def process_states(self) -> np.ndarray:
        """Where the processes stand among the states."""
        return self.n_lasting + np.array(SEEN_STATES)

    @cached_property
    def estimates(self) -> Estimates:
        """The same, as plain arrays."""
        deviations = np.concatenate([[self.noise], self.levels, self.processes])
        arrays = (
            np.array(self.functions, order="C"),
            deviations,
            np.array([*self.kernel.scales, self.tails]),
        )
        return Estimates(*arrays, int(self.n_terms), int(self.n_between), float(self.least_noise))

    def loadings(self, values: np.ndarray) -> np.ndarray:
        """The (n_times, m) loadings, from the `functions`' (n_times, q) `values`."""
        return self.system(values).loadings

    def error_variances(self, values: np.ndarray) -> np.ndarray:
        """Of shape (n_times,), from the `functions`' `values`."""
        return self.system(values).noise

    def system(self, values: np.ndarray) -> System:
        """The state-space model, from the `functions`' `values` at the distinct times."""
        return system_at(np.ascontiguousarray(values), self.estimates)


@dataclass(frozen=True, eq=False, repr=False)
class Parameters(Frozen):
    """A fitted model of one variable.

    Attributes
    ----------
    origin, span : float
        The variable's first time, and the length of its range: the model's zero and unit of time.
    basis : Basis
    transformation : Transformation
    latent : Latent
    mean_root : ndarray of shape (terms * K, k)
        A root of the posterior covariance of the terms' coefficients.
    mean_shares : ndarray of shape (k,)
        The share of each of its columns that the data, rather than the prior, determine.
    factor_root : ndarray of shape (K, k')
        A root of the sum of the factors' posterior covariances.
    factor_freedom : float
        Their effective number of parameters.
    n_subjects, n_observations : int
    is_separable : bool
        Whether the visits can tell the error from the curve.
    follow_up : float
        A long time from a subject's first observation to its last, on the model's clock.
    dependence : float
        The log likelihood, less what it would be if each observation had a subject of its own.
    objective : float
    iterations : int
    converged : bool
    """

    origin: float
    span: float
    basis: Basis
    transformation: Transformation
    latent: Latent
    mean_root: np.ndarray
    mean_shares: np.ndarray
    factor_root: np.ndarray
    factor_freedom: float
    n_subjects: int
    n_observations: int
    is_separable: bool
    follow_up: float
    dependence: float
    objective: float
    iterations: int
    converged: bool

    @property
    def inflation(self) -> float:
        """What undoes the bias of the variances: N over N less the mean's parameters, up to 2."""
        return 1 / (1 - min(self.mean_shares.sum() / self.n_observations, 0.5))

    @property
    def is_noise(self) -> bool:
        """Whether the `dependence` is within what pure noise gives by chance."""
        return bool(self.dependence < 2 + np.log(self.n_observations))

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Of a new subject's latent value, from the functions' (n_times, q) `values`."""
        system = self.latent.system(values)
        total = np.sum(system.loadings**2, axis=1) + system.noise
        return total * self.inflation / (1 - 2 * self.latent.tails)

    def trend_variance(self, times: np.ndarray) -> np.ndarray:
        """The squared error to allow for at `times` beyond the data, where functions stay level.

        It is that of a straight trend with all the latent variance, for up to the range again.
        """
        return 3 * np.clip(abs(self.scaled(times) - 0.5) - 0.5, 0, 1) ** 2

    def scaled(self, times: np.ndarray) -> np.ndarray:
        """Times in the model's own unit."""
        return (times - self.origin) / self.span
