"""The population's mean on the data's scale, and its bands.

It is the average of the subjects' fitted curves, plus their smoothed residuals. The average counts
each subject once, however often seen, and goes on after dropout. The residuals average zero if the
model is right, and otherwise repair it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.bands import ValueRange, band_limits
from hdfda.model.bases import Modes
from hdfda.model.observations import student_weights
from hdfda.model.posterior import Fitted, Posterior
from hdfda.model.priors import Rule, shrinkage
from hdfda.smoothing.weights import rate_weights

_CORRECTION = Rule(1, 1e6, 0.0)
_MOST_LEVERAGE = 0.9
# The squared relative error of what is extrapolated after dropout: a part that stays, as no
# covariance is exactly right, and one that falls with the number of subjects.
_LASTING_ERROR, _SAMPLING_ERROR = 0.02, 4.0


@dataclass(frozen=True, eq=False)
class PopulationMean:
    """The mean at the times `grid` of the subjects in a `posterior`, or of its `members`."""

    posterior: Posterior
    grid: np.ndarray
    members: np.ndarray | bool = True

    @cached_property
    def fitted(self) -> Fitted:
        """The subjects' curves."""
        return self.posterior.on_grid(self.grid)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each subject's weight in the average, of shape (n,)."""
        weights = self.posterior.seen.weights * (self.posterior.sample.counts > 0) * self.members
        return weights / weights.sum()

    @cached_property
    def average(self) -> np.ndarray:
        """Of the fitted curves, of shape (R,)."""
        return self.shares @ self.fitted.values

    @cached_property
    def estimate(self) -> np.ndarray:
        """Of shape (R,)."""
        family = self.posterior.output.family
        correction = self._correction.estimate(self._on_grid)
        return np.clip(self.average + correction, family.least, family.most)

    @cached_property
    def noise_variance(self) -> float:
        """The average variance of an observation around its subject's curve, on the data's scale."""
        return self._rows.noise_variance

    def band(self, level: float, simultaneous: bool) -> np.ndarray:
        """The lower and upper limits, of shape (2, R).

        A subject's influence has a direct part, through its own curve and residuals, and one
        through the latent mean. A Gaussian model's two parts add up to the influence on its
        generalised least squares estimate, which gives the second as a difference.
        """
        posterior, rows, fitted = self.posterior, self._rows, self.fitted
        own, seen, shares = posterior.parameters, posterior.seen, self.shares[:, None]
        if np.count_nonzero(self.shares) < 2:  # one subject says nothing of how subjects differ
            return np.outer([-np.inf, np.inf], np.ones(len(self.grid)))
        present, slope = seen.sample.counts > 0, self.shares @ fitted.slopes
        correct = self._correction.smoother(own.mean_shares[::-1], self._on_grid)
        linear = shares * rows.student[:, None] * fitted.deviations + correct(rows.latent_residuals)
        coefficients, spreads, leverage = self._least_squares()
        influence = shares * (fitted.values - self.average) + correct(rows.residuals)
        influence += slope * (coefficients - linear + shares * linear.sum(axis=0))
        influence = (influence - leverage * influence.sum(axis=0))[present]
        leverage = np.minimum(leverage[present], _MOST_LEVERAGE)
        freedom = np.maximum(1 / np.sum(leverage**2, axis=0) - 1, 1)

        beyond = np.clip(abs(own.scaled(self.grid) - 0.5) - 0.5, 0, 1)
        unseen = slope**2 * ((1 - own.mean_shares) @ spreads**2 + 3 * beyond**2)
        unseen += self._extrapolated**2 * (
            _LASTING_ERROR + _SAMPLING_ERROR / np.count_nonzero(self.shares)
        )
        family = posterior.output.family
        possible = ValueRange.of(rows.values)._replace(least=family.least, greatest=family.most)
        settings = freedom, level, simultaneous, possible, unseen
        return band_limits(self.estimate, influence / np.sqrt(1 - leverage), *settings)

    @property
    def _extrapolated(self) -> np.ndarray:
        """What those who have left add to the average. It is only as right as the covariance."""
        last, end = self.posterior.sample.extents[1], self.posterior.sample.times.max()
        staying = self.shares[:, None] * (last[:, None] >= np.minimum(self.grid, end))
        # One more, average subject steadies the comparison where few are left.
        total = staying.sum(axis=0) + self.shares.max()
        return np.sum(staying * (self.average - self.fitted.values), axis=0) / total

    def _least_squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latent mean's (n, R) influences, (k, R) independent errors and (n, R) leverages."""
        own, seen = self.posterior.parameters, self.posterior.seen
        roots = own.mean_root.reshape(own.latent.n_terms, own.basis.size, -1)
        spreads = (self._on_grid @ np.tensordot(self.shares @ seen.terms, roots, 1)).T
        sums = seen.sums(self._rows.scores)
        scores = np.einsum("nc,cnk->nk", seen.terms, sums @ roots)
        squares, done = np.zeros((len(scores), len(self.grid))), 0
        for part in seen.in_parts(max(len(own.mean_root), len(self.grid))):
            columns = part.regressors(own.latent.n_terms) @ own.mean_root
            each = (part.whitened(own.latent, own.transformation, columns) @ spreads) ** 2
            present = np.flatnonzero(part.sample.counts)
            squares[done + present] = np.add.reduceat(each, part.schedule.rows.offsets[present])
            done += part.sample.n_subjects
        squares += 1e-12 * self.shares[:, None] * (squares.max() or 1.0)
        return scores @ spreads, spreads, squares / squares.sum(axis=0)

    @cached_property
    def _on_grid(self) -> np.ndarray:
        own = self.posterior.parameters
        return own.basis.design(own.scaled(self.grid)).toarray()

    @cached_property
    def _rows(self) -> "_Residuals":
        return _Residuals.of(self.posterior, self.shares > 0)

    @cached_property
    def _correction(self) -> "_Correction":
        return _Correction.of(self.posterior, self._rows)


@dataclass(frozen=True, eq=False)
class _Residuals:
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
    def of(cls, posterior: Posterior, members: np.ndarray) -> "_Residuals":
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
class _Correction:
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
    def of(cls, posterior: Posterior, rows: _Residuals) -> "_Correction":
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
        """From weighted residuals to each subject's (n, R) term, keeping at `least` these shares."""
        seen, shares = self.posterior.seen, self.shares.copy()
        shares[: len(least)] = np.maximum(shares[: len(least)], least[: len(shares)])
        matrix = self.modes.directions.T * shares @ self.modes.directions @ design.T
        matrix *= design @ self.spread
        return lambda residuals: seen.sums(residuals) @ matrix
