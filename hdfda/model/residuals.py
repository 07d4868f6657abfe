"""What the fitted curves leave of the observations, and the smooth part of that."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda.arrays import remembered
from hdfda.data.visit_rates import rate_weights
from hdfda.model.bases import Basis, Modes
from hdfda.model.kalman import student_weights
from hdfda.model.posterior import Posterior
from hdfda.model.priors import Rule, shrinkage

_CORRECTION = Rule(1, 1e6, 0.0)


class Weighted(NamedTuple):
    """Residuals times their weights, and those weights; each of shape (N,)."""

    residuals: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, weights: np.ndarray) -> "Weighted":
        """With weights that average 1 where they count."""
        weights = weights / weights[weights > 0].mean()
        return cls(weights * residuals, weights)


@dataclass(frozen=True, eq=False)
class Residuals:
    """What the fitted curves leave at the N observations.

    Attributes
    ----------
    values : ndarray of shape (N,)
        At the average depth. One past a limit is replaced by its conditional median.
    on_data, on_latent : Weighted
        The residuals on the two scales. On the first, a frequent visitor's have less weight.
    scores : ndarray of shape (N,)
        The log likelihood's derivative in each row's mean.
    student : ndarray of shape (n,)
        The Student weights.
    noise_variance : float
    """

    values: np.ndarray
    on_data: Weighted
    on_latent: Weighted
    scores: np.ndarray
    student: np.ndarray
    noise_variance: float

    @classmethod
    def of(cls, posterior: Posterior, members: np.ndarray) -> "Residuals":
        """Those of the subjects marked as `members`; the others' have no weight."""
        own, seen, sample = posterior.parameters, posterior.seen, posterior.sample
        (signal, errors), subject = posterior.at_observations(), sample.subject
        student = student_weights(own.latent.tails, sample.counts, signal.distances)
        scores = (seen.weights * student)[subject] * errors / signal.noise
        if len(own.latent.levels) > 1:  # around the subject's own curve, which the mean is of
            errors, signal = errors + signal.deviation, posterior.signal(subject, sample.times)
            errors -= signal.deviation
        scales, latent = posterior.scales(signal.distances)[subject], signal.mean + signal.deviation
        variance, output = scales * signal.variance, posterior.output
        fitted, slopes, bends = output.expected(latent, variance + scales * signal.noise)
        depth = posterior.depth(subject, sample.times, sample.replicate)
        values = sample.values / depth
        if posterior.is_latent:
            values = latent + errors
        elif sample.censored is not None:
            values = np.where(sample.censored, output.to_value(latent + errors), values)

        plain, residuals = depth * (seen.weights * members)[subject], values - fitted
        weights = plain * rate_weights(sample)[subject]
        # A squared residual falls short of the error's by what is unknown of the curve.
        squares = own.inflation * residuals**2 + variance * (slopes**2 + 0.5 * bends**2 * variance)
        both = Weighted.of(residuals, weights), Weighted.of(student[subject] * errors, plain)
        return cls(values, *both, scores, student, float(weights @ squares / weights.sum()))


@dataclass(frozen=True, eq=False)
class Correction:
    """A spline times the residuals' local spread, so that a noisy visit spoils no quiet one.

    Attributes
    ----------
    spread : ndarray of shape (K,)
        The spread's coefficients.
    modes : Modes
    each : ndarray of shape (n, k)
        The subjects' parts of the residuals' coefficients in them.
    shares : ndarray of shape (k,)
        How much of each coefficient stands out from chance.
    """

    spread: np.ndarray
    modes: Modes
    each: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior, rows: Weighted) -> "Correction":
        """Smooth the residuals of these `rows`."""
        seen = posterior.seen
        time, sizes = seen.schedule.rows.time, abs(rows.residuals)
        usual = sizes.sum() / rows.weights.sum() or 1.0
        # B-splines are positive and sum to one, so these are local averages.
        local, mass = (seen.sums(own).sum(axis=0) for own in (sizes, rows.weights))
        spread = (local / usual + 1) / (mass + 1)
        spread[: seen.basis.n_free] = 0.0
        taut = _taut(seen.basis.knots, seen.basis.breaks)
        modes = seen.pointwise_modes(rows.weights * (seen.design @ spread)[time], taut)
        each = seen.sums(rows.residuals) @ modes.directions.T
        totals = each.sum(axis=0)
        present = each[seen.sample.counts > 0] / usual
        errors = np.sqrt(present.var(axis=0) * (len(present) + 1)) + 1e-12
        precisions = modes.information / errors**2
        shares = shrinkage(_CORRECTION, totals / usual / errors, precisions, modes.frequencies)
        return cls(spread, modes, each, shares)

    def estimate(self, design: np.ndarray) -> np.ndarray:
        """At the times whose (R, K) `design` this is."""
        return self.each.sum(axis=0) * self.shares @ self._functions(design)

    def terms(self, design: np.ndarray, least: np.ndarray) -> np.ndarray:
        """Each subject's (n, R) part of it, if the leading modes kept at `least` these shares."""
        shares = self.shares.copy()
        shares[: len(least)] = np.maximum(shares[: len(least)], least[: len(shares)])
        return self.each * shares @ self._functions(design)

    def _functions(self, design: np.ndarray) -> np.ndarray:
        return self.modes.directions @ design.T * (design @ self.spread)


@remembered
def _taut(knots: np.ndarray, breaks: np.ndarray) -> Basis:
    """Splines that are straight between visits, with no overshoot."""
    return Basis(knots, breaks, 1e3)
