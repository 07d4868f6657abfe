"""What the fitted curves leave of the observations, and the smooth part of that."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hdfda.data.visit_rates import rate_weights
from hdfda.model.bases import Modes
from hdfda.model.observations import student_weights
from hdfda.model.posterior import Posterior
from hdfda.model.priors import Rule, shrinkage

_CORRECTION = Rule(1, 1e6, 0.0)


@dataclass(frozen=True, eq=False)
class Residuals:
    """What the fitted curves leave at the N observations.

    Attributes
    ----------
    values : ndarray of shape (N,)
        At the average depth. One past a limit is replaced by its conditional median.
    residuals, latent_residuals, scores : ndarray of shape (N,)
        On the data's scale and on the latent one; and the log likelihood's derivative in the
        row's mean. All are multiplied by their weights.
    weights : ndarray of shape (N,)
    student : ndarray of shape (n,)
        The Student weights.
    noise_variance : float
    """

    values: np.ndarray
    residuals: np.ndarray
    latent_residuals: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    student: np.ndarray
    noise_variance: float

    @classmethod
    def of(cls, posterior: Posterior, members: np.ndarray) -> "Residuals":
        """Those of the subjects marked as `members`; the others' have no weight."""
        own, seen, sample = posterior.parameters, posterior.seen, posterior.sample
        (signal, errors), subject = posterior.at_observations(), sample.subject
        scales, latent = posterior.scales(signal.distances)[subject], signal.mean + signal.deviation
        variance, output = scales * signal.variance, posterior.output
        fitted, slopes, bends = output.expected(latent, variance + scales * signal.noise)
        depth = posterior.depth(subject, sample.times, sample.replicate)
        values = sample.values / depth
        if posterior.is_latent:
            values = latent + errors
        elif sample.censored is not None:
            values = np.where(sample.censored, output.to_value(latent + errors), values)

        student = student_weights(own.latent.tails, sample.counts, signal.distances)
        weights = depth * (seen.weights * members * rate_weights(sample))[subject]
        weights, residuals = weights / weights[weights > 0].mean(), values - fitted
        # A squared residual falls short of the error's by what is unknown of the curve.
        squares = own.inflation * residuals**2 + variance * (slopes**2 + 0.5 * bends**2 * variance)
        scores = (seen.weights * student)[subject] * errors / signal.noise
        arrays = weights * residuals, weights * student[subject] * errors, scores, weights, student
        return cls(values, *arrays, float(weights @ squares / weights.sum()))


@dataclass(frozen=True, eq=False)
class Correction:
    """A spline times the residuals' local spread, so that a noisy visit spoils no quiet one.

    Attributes
    ----------
    posterior : Posterior
    spread : ndarray of shape (K,)
        The spread's coefficients.
    modes : Modes
    totals, shares : ndarray of shape (k,)
        The residuals' coefficients, and how much of each stands out from chance.
    """

    posterior: Posterior
    spread: np.ndarray
    modes: Modes
    totals: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior, rows: Residuals) -> "Correction":
        """Smooth the residuals of these `rows`."""
        seen = posterior.seen
        time, sizes = seen.schedule.rows.time, abs(rows.residuals)
        usual = sizes.sum() / rows.weights.sum() or 1.0
        # B-splines are positive and sum to one, so these are local averages.
        local, mass = (np.bincount(time, own) @ seen.design for own in (sizes, rows.weights))
        spread = (local / usual + 1) / (mass + 1)
        spread[: seen.basis.n_free] = 0.0
        taut = replace(seen.basis, tension=1e3)  # straight between visits, with no overshoot
        modes = seen.pointwise_modes(rows.weights * (seen.design @ spread)[time], taut)
        each = seen.sums(rows.residuals) @ modes.directions.T
        totals = each.sum(axis=0)
        errors = np.sqrt(np.sum((each / usual) ** 2, axis=0)) + 1e-12
        precisions = modes.information / errors**2
        shares = shrinkage(_CORRECTION, totals / usual / errors, precisions, modes.frequencies)
        return cls(posterior, spread, modes, totals, shares)

    def estimate(self, design: np.ndarray) -> np.ndarray:
        """At the times whose (R, K) `design` this is."""
        return design @ self.spread * (design @ (self.shares * self.totals @ self.modes.directions))

    def smoother(self, least: np.ndarray, design: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From weighted residuals to each subject's (n, R) term, with at `least` these shares."""
        seen, shares = self.posterior.seen, self.shares.copy()
        shares[: len(least)] = np.maximum(shares[: len(least)], least[: len(shares)])
        matrix = self.modes.directions.T * shares @ self.modes.directions @ design.T
        matrix *= design @ self.spread
        return lambda residuals: seen.sums(residuals) @ matrix
