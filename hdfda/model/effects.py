"""Contrasts of a variable's means between settings of the covariates, with their bands."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.bands import largest_deviation
from hdfda.model.contrasts import Setting
from hdfda.model.linear import Linear, usual_modes
from hdfda.model.parameters import MEAN
from hdfda.model.posterior import Posterior

SHAPES = {"curve": None, "line": 2, "constant": 1}  # with their numbers of modes

_MARGIN = 2.0  # times as many modes as the smoothed fit has effective parameters
_INSTANT = 1e-4  # of a variable's range of times, over which a slope is taken
_SPREAD_ERROR = 2.0  # over n: the variance of the log of a variance from n subjects
_MODEL_FREEDOM = 4.0  # what the model's variance counts for, beside the subjects' scatter
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Effects:
    """One variable's means at the (R,) `times`, for any settings of the covariates.

    Attributes
    ----------
    posterior : Posterior
    units : ndarray of shape (n,)
        As for `Linear`.
    times : ndarray
    limited : dict
        The number of modes of the design's columns that may not have all.
    """

    posterior: Posterior
    units: np.ndarray
    times: np.ndarray
    limited: dict[int, int]

    @cached_property
    def linear(self) -> Linear:
        """The least squares, around the fitted curves less what `limited` leaves out.

        Where every visit of a schedule can have an estimate of its own, nothing is smoothed.
        """
        own, seen = self.posterior.parameters, self.posterior.seen
        each = own.mean_shares.sum() / (own.latent.n_terms - len(seen.constant))
        n_modes = max(usual_modes(seen), round(_MARGIN * each))
        functions = own.latent.functions.copy()
        for column, count in self.limited.items():
            functions[MEAN + column, count:] = 0.0  # the basis starts with a constant and a line
        latent = replace(own.latent, functions=functions)
        linear = Linear(seen, latent, own.transformation, n_modes, self.units, self.limited)
        is_saturated = len(linear.modes.directions) >= len(seen.schedule.times)
        return linear if is_saturated else linear.with_plausible_sizes()

    def band(
        self,
        settings: list[Setting],
        level: float,
        simultaneous: bool,
        is_ratio: bool = False,
        derivative: int = 0,
    ) -> np.ndarray:
        """The weighted sum of the `settings`' means, its limits and standard error; (4, R).

        If it `is_ratio`, the sum is of their logarithms, and the standard error is that sum's.

        A band is made for the same sum on the latent scale, and its ends are mapped to the data's.
        The errors that this leaves at each end, of the level that all settings share and of the
        latent variance, are added in quadrature.
        """
        own = self.posterior.parameters
        times = own.scaled(self.times)
        instants = [(1.0, times)]
        if derivative:
            before, rate = times.clip(0, 1 - _INSTANT), 1 / (_INSTANT * own.span)
            instants = [(rate, before + _INSTANT), (-rate, before)]
        parts = [
            (weight * one.weight, one, *self._at(at)) for weight, at in instants for one in settings
        ]
        # The latent sum is these (R, q) numbers times a white error.
        each = [w * np.tensordot(one.shares @ one.terms, r, 1) for w, one, _, r, _ in parts]
        latent = np.sum(each, axis=0)
        sizes = np.linalg.norm(latent, axis=1)
        towards = latent / np.maximum(sizes, _TINY)[:, None]
        inflation, critical = self._error(towards, level, simultaneous)
        if not derivative:
            beyond = own.trend_variance(self.times) / np.maximum(sizes**2, 1e-24)
            inflation = np.sqrt(inflation**2 + beyond)

        # Each of these has a row for the estimate, and one for each end of the latent band.
        values, by_spread = np.zeros((2, 3, len(times)))
        gradient = np.zeros((3, *latent.shape))
        for weight, one, curves, roots, variance in parts:
            moves = np.outer([0, -1, 1], critical * inflation)[:, None] * np.vecdot(roots, towards)
            each, slopes, bends = self.posterior.output.expected(
                one.terms @ (curves + moves), variance
            )
            means = one.shares @ each
            if is_ratio:
                means = np.maximum(means, _TINY)
            rates = weight / means if is_ratio else np.full(means.shape, weight)
            values += weight * (np.log(means) if is_ratio else means)
            by_spread += rates * (one.shares @ bends) * variance / 2
            slopes = rates[:, None] * (one.terms.T * one.shares @ slopes)
            gradient += np.einsum("ecr,crq->erq", slopes, roots)
        errors = np.sum(gradient**2, axis=2) * inflation**2
        errors += by_spread**2 * _SPREAD_ERROR / own.n_subjects
        rest = np.sqrt(np.maximum(errors - (inflation * np.vecdot(gradient, towards)) ** 2, 0))
        ends = np.array([values.argmin(axis=0), values.argmax(axis=0)]), np.arange(len(times))
        reach = np.hypot(values[ends] - values[0], critical * rest[ends])
        band = np.vstack([values[0], values[0] + [[-1], [1]] * reach])
        return np.vstack([np.exp(band.clip(max=700)) if is_ratio else band, np.sqrt(errors[0])])

    def _at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The terms' (C, R) curves, (C, R, q) roots of their errors, and the (R,) variance."""
        own, linear = self.posterior.parameters, self.linear
        design, latent = self._design(times), linear.latent
        values = design @ latent.functions.T
        roots = np.zeros((*linear.is_free.shape, len(linear.root)))
        roots[linear.is_free] = linear.root
        roots = design @ linear.modes.directions.T @ roots
        curves = values[:, MEAN : MEAN + latent.n_terms].T + roots @ linear.step
        return curves, roots, own.variances(values)

    def _design(self, times: np.ndarray) -> np.ndarray:
        """The (R, K) basis, but straight between the visits of a schedule, where it would swing."""
        seen = self.posterior.seen
        starts, stops = np.column_stack([seen.holes, [np.inf, np.inf]])
        hole = np.searchsorted(stops, times)
        ends = np.where(times > starts[hole], [starts[hole], stops[hole]], times)
        share = ((times - ends[0]) / np.maximum(ends[1] - ends[0], _TINY))[:, None]
        before, after = (seen.basis.design(own).toarray() for own in ends)
        return (1 - share) * before + share * after

    def _error(
        self, towards: np.ndarray, level: float, simultaneous: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For (R, q) unit vectors: standard errors over the model's, and the critical values."""
        from scipy.special import ndtr, ndtri, stdtrit

        linear = self.linear
        sandwich = linear.sandwich(linear.fitted @ towards.T, linear.seen.row_terms[:, 1:], False)
        variance, freedom = sandwich.variances(_MODEL_FREEDOM)
        seen = sandwich.gram.sum(axis=0)
        # The rest of the model's variance is the prior's, where a group has next to no data.
        variance = np.maximum(variance, linear.seen.heaped * seen) + np.maximum(1 - seen, 0)
        gaussian = ndtri(0.5 + level / 2)
        if simultaneous:
            gaussian = max(gaussian, largest_deviation(towards.T, level))
        return np.sqrt(variance), stdtrit(freedom, ndtr(gaussian))
