"""The population's mean on the data's scale, and its bands.

It is the average of the subjects' fitted curves, plus their smoothed residuals. The average counts
each subject once, however often seen, and goes on after dropout. The residuals average zero if the
model is right, and otherwise repair it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdfda.bands import ValueRange, band_limits
from hdfda.model.posterior import Fitted, Posterior
from hdfda.model.residuals import Correction, Residuals

_MOST_LEVERAGE = 0.9
_STEP = 1e-4  # of the range of times, for a derivative
BIAS = 2.0  # times the prior's part of the variance, as the prior is only estimated too
_FEW_SUBJECTS = 5  # with so many still observed, the sandwich and the model count alike
# The squared relative error of what is extrapolated after dropout: a part that stays, as no
# covariance is exactly right, and one that falls with the number of subjects.
_LASTING_ERROR, _SAMPLING_ERROR = 0.02, 4.0


@dataclass(frozen=True, eq=False)
class PopulationMean:
    """The mean at the times `grid` of the subjects in a `posterior`, or of its `members`."""

    posterior: Posterior
    grid: np.ndarray
    members: np.ndarray | bool = True
    known: Fitted | None = None  # the subjects' curves, if they are at hand

    @cached_property
    def fitted(self) -> Fitted:
        """The subjects' curves."""
        return self.known or self.posterior.on_grid(self.grid)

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
        """Of shape (R,). Where nobody was seen, it stays between its values before and after."""
        own, family = self.posterior.parameters, self.posterior.output.family
        estimate, times = self._unbounded.copy(), own.scaled(self.grid)
        starts, stops = self.posterior.seen.holes
        hole = np.searchsorted(stops, times)
        is_inside = times > np.append(starts, np.inf)[hole] + 1e-9
        if is_inside.any():
            ends = np.array([starts[hole[is_inside]], stops[hole[is_inside]]])
            place = times.searchsorted(ends).clip(max=len(times) - 1)
            at_ends = self._unbounded[place]
            if (times[place] != ends).any():  # the usual grid has all the times of a schedule
                ends, place = np.unique(ends.ravel(), return_inverse=True)
                at_ends = self.shares @ self.posterior.on_grid(own.origin + own.span * ends).values
                at_ends += self._correction.estimate(own.basis.design(ends).toarray())
                at_ends = at_ends[place].reshape(2, -1)
            bounds = np.sort(at_ends, axis=0)
            estimate[is_inside] = np.clip(estimate[is_inside], *bounds)
        return np.clip(estimate, family.least, family.most)

    @cached_property
    def _unbounded(self) -> np.ndarray:
        return self.average + self._correction.estimate(self._on_grid)

    @cached_property
    def noise_variance(self) -> float:
        """The average variance of an observation around its subject's curve."""
        return self._rows.noise_variance

    def band(self, level: float, simultaneous: bool) -> np.ndarray:
        """The lower and upper limits, of shape (2, R)."""
        if self.is_of_one:
            return np.outer([-np.inf, np.inf], np.ones(len(self.grid)))
        own, family = self.posterior.parameters, self.posterior.output.family
        extrapolated = self.extrapolated(self.fitted.values, self.grid)
        influence, freedom, unseen = self.errors(*self.error_terms(), extrapolated)
        unseen += (self.shares @ self.fitted.slopes) ** 2 * own.trend_variance(self.grid)
        unseen += (self.estimate - self._unbounded) ** 2
        values = self._rows.values
        possible = ValueRange.of(values)._replace(least=family.least, greatest=family.most)
        settings = freedom, level, simultaneous, possible, unseen
        return band_limits(self.estimate, influence, *settings)

    @property
    def is_of_one(self) -> bool:
        """Whether there is one subject, who says nothing of how subjects differ."""
        return bool(np.count_nonzero(self.shares) < 2)

    def error_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The subjects' (n, R) influences, the latent mean's (k, R) errors and (n, R) leverages.

        A subject's influence has a direct part, through its own curve and residuals, and one
        through the latent mean. A Gaussian model's two parts add up to the influence on its
        generalised least squares estimate, which gives the second as a difference.
        """
        posterior, rows, fitted = self.posterior, self._rows, self.fitted
        shares, slope = self.shares[:, None], self.shares @ fitted.slopes
        resolution = self._on_grid, posterior.parameters.mean_shares[::-1]
        linear = shares * rows.student[:, None] * fitted.deviations
        linear += Correction.of(posterior, rows.on_latent).terms(*resolution)
        coefficients, spreads, leverage = self._least_squares()
        influence = shares * (fitted.values - self.average) + self._correction.terms(*resolution)
        influence += slope * (coefficients - linear + shares * linear.sum(axis=0))
        return influence, slope * spreads, leverage

    def errors(
        self,
        influence: np.ndarray,
        spreads: np.ndarray,
        leverage: np.ndarray,
        extrapolated: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The influence, freedom and unseen variance of `band_limits`.

        The arguments are the `error_terms` and what is `extrapolated`, or their rates of change.
        """
        kept, present = self.posterior.parameters.mean_shares, self.posterior.sample.counts > 0
        influence = (influence - leverage * influence.sum(axis=0))[present]
        leverage = np.minimum(leverage[present], _MOST_LEVERAGE)
        freedom = np.maximum(1 / np.sum(leverage**2, axis=0) - 1, 1)
        influence /= np.sqrt(1 - leverage)

        # What the subjects' terms cannot show: the bias of smoothing, the error of extrapolating
        # after dropout, and the scatter of a few.
        unseen = BIAS * (1 - kept) @ spreads**2
        relative = _LASTING_ERROR + _SAMPLING_ERROR / np.count_nonzero(self.shares)
        unseen += relative * extrapolated**2
        shortfall = kept @ spreads**2 - np.sum(influence**2, axis=0)
        return influence, freedom, unseen + np.maximum(shortfall, 0) / (1 + freedom / _FEW_SUBJECTS)

    def extrapolated(self, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
        """What those who have left add to the average of (n, R) `curves` at these `times`.

        It is only as right as the covariance.
        """
        last, end = self.posterior.sample.extents[1], self.posterior.sample.times.max()
        staying = self.shares[:, None] * (last[:, None] >= np.minimum(times, end))
        # One more, average subject steadies the comparison where few are left.
        total = staying.sum(axis=0) + self.shares.max()
        return np.sum(staying * (self.shares @ curves - curves), axis=0) / total

    def _least_squares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latent mean's (n, R) influences, (k, R) independent errors and (n, R) leverages."""
        own, seen = self.posterior.parameters, self.posterior.seen
        roots = own.mean_root.reshape(own.latent.n_terms, own.basis.size, -1)
        spreads = (self._on_grid @ np.tensordot(self.shares @ seen.terms, roots, 1)).T
        sums = np.array([seen.sums(self._rows.scores * own) for own in seen.row_terms.T])
        scores = np.sum(sums @ roots, axis=0)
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
    def _rows(self) -> "Residuals":
        return Residuals.of(self.posterior, self.shares > 0)

    @cached_property
    def _correction(self) -> "Correction":
        return Correction.of(self.posterior, self._rows.on_data)


def mean_slopes(
    posterior: Posterior, times: np.ndarray, members: np.ndarray, level: float, simultaneous: bool
) -> np.ndarray:
    """The derivative of the `PopulationMean` and its limits, of shape (3, R).

    It is taken from the left, since the time of a break belongs to what comes before it.
    """
    own = posterior.parameters
    step, scaled = _STEP * own.span, own.scaled(times)
    before = np.where((scaled >= 0) & (scaled < _STEP), times, times - step)
    mean = PopulationMean(posterior, np.append(before, before + step), members)

    def rate(values: np.ndarray) -> np.ndarray:
        return (values[..., len(times) :] - values[..., : len(times)]) / step

    estimate = rate(mean.estimate)
    if mean.is_of_one:
        return estimate + np.array([[0], [-np.inf], [np.inf]])
    influence, spreads, leverage = mean.error_terms()
    extrapolated = mean.extrapolated(rate(mean.fitted.values), times)
    terms = rate(influence), rate(spreads), leverage[:, : len(times)], extrapolated
    influence, freedom, unseen = mean.errors(*terms)
    unseen += rate(mean.shares @ mean.fitted.slopes * np.sqrt(own.trend_variance(mean.grid))) ** 2
    limits = band_limits(estimate, influence, freedom, level, simultaneous, unseen=unseen)
    return np.vstack([estimate, limits])
