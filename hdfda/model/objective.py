"""The objective of one variable: a marginal log likelihood plus log priors, with its gradient."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hdfda.model import kalman
from hdfda.model.kernels import Kernel
from hdfda.model.observations import Observations
from hdfda.model.parameters import LOG_NOISE, LOG_SCALE, MEAN, Latent
from hdfda.model.priors import Prior
from hdfda.model.warping import Warping

# A standard deviation s has the log prior LIFT log(s) - (s / WIDEST)^2 / 2. The first term keeps
# one that the data cannot pin down off zero, where it would make intervals too narrow.
LIFT, NOISE_LIFT, WIDEST = 0.3, 2.0, 5.0
# The logit of a bounded parameter has a normal prior.
LOGIT_DEVIATION = 1.5


class Score(NamedTuple):
    """The log likelihood, and its derivatives in the parts of a model."""

    value: float
    functions: np.ndarray  # like Latent.functions
    scalars: np.ndarray  # the logs of the noise, levels, processes, rate, speeds, angles and tails
    nodes: np.ndarray  # the latent values of the transformation's nodes


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The `observations`' log likelihood on the latent scale, for transformations with `nodes`."""

    observations: Observations
    nodes: np.ndarray

    def __call__(self, latent: Latent, at_nodes: np.ndarray) -> Score:
        """Evaluate it, for the transformation that takes the nodes to `at_nodes`."""
        seen = self.observations
        rows, _, gaps = seen.schedule
        values = seen.design @ latent.functions.T
        system = latent.system(values, gaps)
        ends = self._ends(at_nodes, values)
        totals, by_end, by = kalman.gradient(
            rows, system, ends[0], ends[-1], seen.weights, latent.tails
        )
        tail_terms, by_tails = self._student(latent.tails, totals[:, 1])
        by_value, by_process = self._by_value(latent, rows.time, system, by_end, by)
        ones = np.ones(len(values))  # a product sums a narrow array far faster than sum() does
        scalars = [
            [by_value[:, LOG_NOISE].sum()],
            (ones @ by.loadings)[latent.level_states] * latent.levels,
            ones @ by_process,
            latent.kernel.gradient(gaps, by.transitions),
            [by_tails * latent.tails],
        ]
        return Score(
            float(seen.weights @ totals[:, 0] + tail_terms),
            (self._design_transposed @ by_value).T,
            np.concatenate(scalars),
            self._interpolation_transposed @ by_end[: len(ends)].ravel(),
        )

    def by_row(self, latent: Latent, at_nodes: np.ndarray) -> np.ndarray:
        """The derivatives in the functions' values at each row, of shape (q, N)."""
        seen = self.observations
        rows, _, gaps = seen.schedule
        values = seen.design @ latent.functions.T
        ends, system = self._ends(at_nodes, values), latent.system(values[rows.time], gaps)
        apart = rows._replace(time=np.arange(len(rows.time)))
        _, by_end, by = kalman.gradient(
            apart, system, ends[0], ends[-1], seen.weights, latent.tails
        )
        return self._by_value(latent, apart.time, system, by_end, by)[0].T

    def dependence(self, latent: Latent, at_nodes: np.ndarray) -> float:
        """The log likelihood, less what it would be if each row had a subject of its own."""
        seen, size = self.observations, len(self.observations.sample)
        subject = seen.sample.subject
        sample = replace(seen.sample, n_subjects=size, subject=np.arange(size))
        apart = replace(
            seen, sample=sample, terms=seen.row_terms, weights=seen.weights[subject], changes=None
        )
        return self(latent, at_nodes).value - Likelihood(apart, self.nodes)(latent, at_nodes).value

    def _ends(self, at_nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The latent intervals less their means, of shape (2, N); or (1, N) if all are exact."""
        seen = self.observations
        ends = (self._interpolation @ at_nodes).reshape(-1, len(seen.sample)) - seen.means(values)
        return ends if seen.is_exact else ends + self._infinite

    def _by_value(
        self,
        latent: Latent,
        time: np.ndarray,
        system: kalman.System,
        by_end: np.ndarray,
        by: kalman.System,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Derivatives in each function's value at each time, and in each process's log loading."""
        by_value = np.empty((len(by.noise), len(latent.functions)))
        by_value[:, LOG_NOISE] = 2 * by.noise * (system.noise - latent.least_noise)
        moving = latent.process_states
        by_process = by.loadings[:, moving] * system.loadings[:, moving]
        by_value[:, LOG_SCALE] = by_process @ np.ones(len(latent.processes))
        by_mean = by_end[0] + by_end[1]
        for term in range(latent.n_terms):
            own = by_mean * self.observations.row_terms[:, term] if term else by_mean
            by_value[:, MEAN + term] = -np.bincount(time, own, len(by_value))
        by_value[:, latent.factor_rows] = by.loadings[:, latent.factor_states]
        return by_value, by_process

    def _student(self, tails: float, distances: np.ndarray) -> tuple[float, float]:
        """The terms of the multivariate t density beside the normalisers, and their derivative."""
        from scipy.special import digamma, gammaln

        weights, counts = self.observations.weights, self.observations.sample.counts
        if not tails:
            return -0.5 * weights @ distances, 0.0
        half, (halves, shares) = 0.5 / tails, self._lengths
        growth, powers = np.log1p(tails * distances), weights * (half + 0.5 * counts)
        value = shares @ (gammaln(half + halves) - gammaln(half) - halves * np.log(half))
        by_half = shares @ (digamma(half + halves) - digamma(half) - halves / half)
        by_half -= weights @ growth
        by_tails = -by_half * half / tails - powers @ (distances / (1 + tails * distances))
        return value - powers @ growth, by_tails

    @cached_property
    def _lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Half of each distinct number of observations, and the weight of its subjects."""
        shares = np.bincount(self.observations.sample.counts, self.observations.weights)
        return np.flatnonzero(shares) / 2, shares[shares > 0]

    @cached_property
    def _infinite(self) -> np.ndarray:
        ends = self.observations.ends
        return np.where(np.isinf(ends), ends, 0.0)

    @cached_property
    def _interpolation(self) -> Any:
        """From the nodes to the lower ends, and then to the upper ones unless they are the same."""
        ends = self.observations.ends[: 2 - self.observations.is_exact].ravel()
        ends = np.where(np.isinf(ends), self.nodes[0], ends)
        cell = np.searchsorted(self.nodes[1:-1], ends)
        share = (ends - self.nodes[cell]) / np.diff(self.nodes)[cell]
        entries = np.column_stack([1 - share, share]).ravel(), (cell[:, None] + [0, 1]).ravel()
        starts = 2 * np.arange(len(ends) + 1)
        return sparse.csr_array((*entries, starts), (len(ends), len(self.nodes)))

    @cached_property
    def _interpolation_transposed(self) -> Any:
        return self._interpolation.T

    @cached_property
    def _design_transposed(self) -> Any:
        return self.observations.design.T


class Bounded(NamedTuple):
    """The priors of the rate, the two speeds, the two angles and the tails.

    Attributes
    ----------
    bounds, centres : ndarray of shape (6,)
        Each is its bound times a logistic function, of a normal variable with this mean.
    """

    bounds: np.ndarray
    centres: np.ndarray

    def at(self, logits: np.ndarray) -> np.ndarray:
        """The parameters themselves."""
        return self.bounds / (1 + np.exp(-logits))


@dataclass(frozen=True, eq=False)
class Objective:
    """The function that a fit maximises.

    A point holds the logs of the error's, the levels' and the processes' standard deviations; the
    logits of the `bounded` parameters; the coefficients of the `warping`; and last the coordinates
    of the functions, in the terms of their `priors`. `like` has the numbers of terms and factors.
    """

    likelihood: Likelihood
    warping: Warping
    bounded: Bounded
    like: Latent
    priors: list[Prior]

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The value at `point`, and the gradient."""
        logs, logits, bends, coordinates = self.split(point)
        warped, (owners, directions, precisions, lifts) = self.warping.at(bends), self._tables
        score = self.likelihood(self.latent(point), warped.latent)

        squares = np.exp(2 * logs) / WIDEST**2
        excess = (logits - self.bounded.centres) / LOGIT_DEVIATION
        penalised = precisions * coordinates
        penalty = squares.sum() + excess @ excess + bends @ bends + penalised @ coordinates
        value = score.value + warped.log_jacobian + lifts @ logs - 0.5 * penalty
        gradient = [
            score.scalars[: len(logs)] + lifts - squares,
            score.scalars[len(logs) :] / (1 + np.exp(logits)) - excess / LOGIT_DEVIATION,
            score.nodes @ warped.latent_slopes + warped.jacobian_slopes - bends,
            np.vecdot(owners.T @ score.functions, directions) - penalised,
        ]
        return float(value), np.concatenate(gradient)

    def split(self, point: np.ndarray) -> tuple[np.ndarray, ...]:
        """The four parts of a point."""
        logits = 1 + len(self.like.levels) + len(self.like.processes)
        bends = logits + len(self.bounded.bounds)
        coordinates = bends + self.warping.shapes.shape[1]
        return point[:logits], point[logits:bends], point[bends:coordinates], point[coordinates:]

    def latent(self, point: np.ndarray) -> Latent:
        """The model at `point`."""
        logs, logits, _, coordinates = self.split(point)
        like, (owners, directions, *_) = self.like, self._tables
        fixed = like.n_terms, like.n_between, like.least_noise
        return with_scalars(
            owners * coordinates @ directions, *fixed, logs, self.bounded.at(logits)
        )

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        """Each coordinate's function, direction and prior precision; and each deviation's lift."""
        sizes = [len(own.shares) for own in self.priors]
        return (
            np.repeat(np.eye(len(sizes)), sizes, axis=1),
            np.vstack([own.directions for own in self.priors]),
            1 - np.concatenate([own.shares for own in self.priors]),
            np.array([NOISE_LIFT, *[LIFT] * (len(self.like.levels) + len(self.like.processes))]),
        )


def with_scalars(
    functions: np.ndarray,
    n_terms: int,
    n_between: int,
    least_noise: float,
    logs: np.ndarray,
    bounded: np.ndarray,
) -> Latent:
    """The model with these `logs` of standard deviations, and `bounded` parameters."""
    deviations, (rate, *pairs, tails) = np.exp(logs), bounded.tolist()
    kernel = Kernel(rate, tuple(pairs[: kalman.PAIRS]), tuple(pairs[kalman.PAIRS :]))
    sizes = float(deviations[0]), deviations[1 : -1 - kalman.PAIRS], deviations[-1 - kalman.PAIRS :]
    return Latent(functions, n_terms, n_between, least_noise, *sizes, kernel, tails)
