"""What a variable's parameters and some subjects' observations say of those subjects' curves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.compiling import compiled
from hdfda.data.sample import Sample
from hdfda.model import kalman
from hdfda.model.covariance import FilterInput, curve_covariance, whitened
from hdfda.model.covariates import Changes
from hdfda.model.depths import Depths, depth_of
from hdfda.model.observations import Observations, in_model_order
from hdfda.model.parameters import MEAN, Latent, Parameters
from hdfda.model.transformation import IDENTITY, Transformation

_ENTRIES_AT_ONCE = 2**19
# An erratic subject's expected values would otherwise rest on the transformation's far tails.
_WIDEST_SCALE = 3.0
# Over n: the share by which a variance from n subjects falls short, and the variance of its log
_SHORTFALL, _SCALE_ERROR = 2.0, 6.0


class Signal(NamedTuple):
    """The latent curve at some rows, under known parameters and for a subject of scale 1.

    Attributes
    ----------
    mean, deviation : ndarray
        The design's part, and the conditional mean of the rest.
    variance, prior : ndarray
        The conditional and the unconditional variance.
    noise : ndarray
        What a new observation adds.
    distances : ndarray of shape (n,)
        Each subject's squared Mahalanobis distance.
    states : ndarray
        As from `kalman.smooth`.
    """

    mean: np.ndarray
    deviation: np.ndarray
    variance: np.ndarray
    prior: np.ndarray
    noise: np.ndarray
    distances: np.ndarray
    states: np.ndarray


def signal_at(
    seen: Observations,
    latent: Latent,
    transformation: Transformation,
    subject: np.ndarray,
    times: np.ndarray,
    replicate: np.ndarray | None = None,
    with_states: bool = False,
) -> Signal:
    """Condition on the observations, at each `subject` position and time on the model's clock.

    If the model has replicates and none is named, this is the subject's own curve, and that of a
    new replicate counts as noise.
    """
    sample, is_pooled = seen.sample, replicate is None and len(latent.levels) > 1
    is_asked = np.bincount(subject, minlength=sample.n_subjects) > 0
    sample = sample.where(is_asked[sample.subject])
    owners, replicates = np.append(sample.subject, subject), None
    series = owners
    if sample.replicate is not None:
        asked = np.full(len(times), -1) if replicate is None else replicate
        replicates = np.append(sample.replicate, asked)
        series = owners * (replicates.max(initial=0) + 2) + replicates
    all_times = np.append(sample.times, times)
    order = np.argsort(series + 1j * all_times, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    asked, known = places[len(sample) :], places[: len(sample)]
    replicates = replicates if replicates is None else replicates[order]
    ends = np.zeros((len(sample.values), len(order)))
    ends[:, known] = sample.values
    merged = Sample(sample.n_subjects, owners[order], all_times[order], ends, None, replicates)
    both = replace(seen, sample=merged)

    rows = both.schedule.rows
    values = both.design @ latent.functions.T
    system, means = latent.system(values), both.means(values)
    lower, upper = np.full(len(order), -np.inf), np.full(len(order), np.inf)
    lower[known], upper[known] = transformation.to_latent(sample.values[:2]) - means[known]
    totals, moments, states = kalman.smooth(rows, system, lower, upper, with_states)
    squares, time = system.loadings**2, rows.time[asked]
    within = squares[:, latent.n_static :].sum(axis=1) * is_pooled
    return Signal(
        means[asked],
        moments[0, asked],
        np.maximum(moments[1, asked] - within[time], 0.0),
        (squares.sum(axis=1) - within)[time],
        (system.noise + within)[time],
        totals[:, 1],
        states[asked] if with_states else states,
    )


class Conditioned(NamedTuple):
    """The latent curve at the observations, and the conditional means of their latent `errors`."""

    signal: Signal
    errors: np.ndarray


class Predictive(NamedTuple):
    """Student distributions of the latent curve at some rows.

    Attributes
    ----------
    mean, variance : ndarray
    noise : ndarray
        The variance that a new observation adds.
    curve_excess, observation_excess : ndarray
        What the two kinds of interval add to `variance`.
    freedom : ndarray
    """

    mean: np.ndarray
    variance: np.ndarray
    noise: np.ndarray
    curve_excess: np.ndarray
    observation_excess: np.ndarray
    freedom: np.ndarray

    def limits(self, level: float, variance: np.ndarray) -> np.ndarray:
        """The (2, n_rows) central interval, if the distributions had this `variance`."""
        from scipy.special import stdtrit

        place, freedom = pd.factorize(self.freedom)
        reach = stdtrit(freedom, 0.5 + level / 2) * np.sqrt(1 - 2 / freedom)
        return self.mean + np.outer([-1, 1], reach[place] * np.sqrt(variance))


class Fitted(NamedTuple):
    """The curves of n subjects at R times; all but the last field have the shape (n, R).

    Attributes
    ----------
    values, variances : ndarray
        Conditional means and variances, on the data's scale.
    slopes : ndarray
        The derivatives of `values` in the latent mean.
    deviations : ndarray
        The latent curves, less the design's part.
    covariance : ndarray of shape (R, R), or empty
        That of a latent curve of scale 1 given its own observations, averaged over the subjects who
        have some.
    """

    values: np.ndarray
    variances: np.ndarray
    slopes: np.ndarray
    deviations: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True, eq=False)
class Posterior:
    """One variable's `parameters`, and what was seen of some subjects.

    Attributes
    ----------
    parameters : Parameters
    seen : Observations
    sample : Sample
        The same rows in the data's own units.
    depths : Depths or None
    is_latent : bool
        Whether results are on the latent scale, and not on the data's.
    """

    parameters: Parameters
    seen: Observations
    sample: Sample
    depths: Depths | None
    is_latent: bool

    @classmethod
    def of(
        cls,
        parameters: Parameters,
        sample: Sample,
        terms: np.ndarray,
        weights: np.ndarray,
        depths: Depths | None,
        is_latent: bool,
        constant: tuple[int, ...] = (),
        changes: Changes | None = None,
    ) -> "Posterior":
        """Condition on a `sample`, whose subjects have these design rows and weights."""
        if len(parameters.latent.levels) == 1:
            sample = replace(sample, replicate=None)
        elif sample.replicate is None:
            sample = replace(sample, replicate=np.zeros(len(sample), np.intp))
        sample, family = in_model_order(sample), parameters.transformation.family
        ends = family.ends(sample, depth_of(depths, sample.subject, sample.times, sample.replicate))
        rows = replace(sample, times=parameters.scaled(sample.times), values=ends)
        changes = changes and changes.on_clock(parameters.origin, parameters.span)
        seen = Observations(rows, terms, weights, parameters.basis, constant, changes)
        return cls(parameters, seen, sample, depths, is_latent)

    def only(self, subjects: np.ndarray) -> "Posterior":
        """Without the rows of any but the `subjects` at these positions."""
        sample = self.sample.where(np.isin(self.sample.subject, subjects))
        return replace(self, seen=self.seen.only(subjects), sample=sample)

    @property
    def output(self) -> Transformation:
        """The map between the latent scale and that of the results."""
        return IDENTITY if self.is_latent else self.parameters.transformation

    def depth(
        self, subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None
    ) -> np.ndarray:
        """What the results at these rows are multiplied by."""
        return depth_of(None if self.is_latent else self.depths, subject, times, replicate)

    def at_observations(self) -> Conditioned:
        """What the observations say of the latent curves at their own times."""
        own, seen, (totals, (deviation, variance, *_)) = self.parameters, self.seen, self._smoothed
        rows, system, lower, _ = self.filter_input
        noise, means = system.noise[rows.time], seen.means(seen.design @ own.latent.functions.T)
        errors = lower - deviation
        if not seen.is_exact or len(rows.counts):
            # A row's conditional mean error is its variance times the Gaussian likelihood's slope.
            by_end = kalman.gradient(*self.filter_input, np.ones(len(seen.weights)), 0.0)[1]
            errors = -noise * by_end.sum(axis=0)
        prior = np.sum(system.loadings**2, axis=1)[rows.time]
        signal = Signal(means, deviation, variance, prior, noise, totals[:, 1], np.empty(0))
        return Conditioned(signal, errors)

    def sites(self) -> np.ndarray:
        """Each row as a Gaussian observation: a latent value less its mean, and a variance; (2, N).

        The variance adds to the error's. It is zero for an exact value, and for an interval or a
        count it comes from matching moments.
        """
        return self._smoothed[1][2:]

    @cached_property
    def filter_input(self) -> FilterInput:
        """The observations as the Kalman filter takes them."""
        return self.seen.filter_input(self.parameters.latent, self.parameters.transformation)

    @cached_property
    def _smoothed(self) -> tuple[np.ndarray, np.ndarray]:
        return kalman.smooth(*self.filter_input, False)[:2]

    def signal(
        self,
        subject: np.ndarray,
        times: np.ndarray,
        replicate: np.ndarray | None = None,
        with_states: bool = False,
    ) -> Signal:
        """`signal_at`, for `times` in the data's unit."""
        own = self.parameters
        model = self.seen, own.latent, own.transformation
        return signal_at(*model, subject, own.scaled(times), replicate, with_states)

    def scales(self, distances: np.ndarray, widest: float = _WIDEST_SCALE) -> np.ndarray:
        """The conditional mean of each subject's squared scale, times the `inflation`; (n,)."""
        tails = self.parameters.latent.tails
        scales = (1 + tails * distances) / (1 + tails * (self.sample.counts - 2))
        return np.minimum(scales, widest) * self.parameters.inflation

    def updated(self, signal: Signal, subject: np.ndarray, message: np.ndarray) -> Signal:
        """A `signal` given other variables too, whose `message` has the shape (4, n_rows).

        It holds a shift; the share of the deviation, and of its error, that stands; a variance to
        add; and 1 where it is of the noise too, so that the deviation includes the expected error.
        """
        (shift, share, added, of_noise), noise = message, signal.noise
        before = (signal.variance + of_noise * noise) * self.scales(signal.distances)[subject]
        left = share**2 + np.divide(added, before, np.zeros_like(before), where=before > 0)
        return signal._replace(
            deviation=shift + share * signal.deviation,
            variance=left * signal.variance,
            noise=np.where(of_noise, left * noise, noise),
        )

    def predictive(self, signal: Signal, subject: np.ndarray, times: np.ndarray) -> Predictive:
        """Give a `signal` each subject's scale, and the error of the parameters."""
        own, counts, tails = self.parameters, self.sample.counts, self.parameters.latent.tails
        tame, scales = (self.scales(signal.distances, x)[subject] for x in (_WIDEST_SCALE, np.inf))
        mean, variance, noise = signal.mean + signal.deviation, signal.variance, signal.noise
        left = max(own.n_observations - own.mean_shares.sum() - own.factor_freedom, 1.0)
        freedom = np.maximum(1 / (tails / (1 + tails * counts) + 1 / (left + 2)), 2.5)

        share = (own.mean_shares.sum() + own.factor_freedom / 2) / own.n_observations
        growth = 1 + _SHORTFALL / own.n_subjects
        excess = growth * variance + share * (variance + noise)
        # Further from a subject's visits than anyone was followed, the correlation is a guess. If
        # it is zero, the variance that it explains is not taken off but added.
        first, last = self.seen.sample.extents[:, subject] - own.scaled(times)
        guessed = np.nan_to_num(np.maximum(first, -last)) / max(own.follow_up, 1e-9) - 0.75
        excess += 2 * np.clip(guessed, 0, 1) * (signal.prior - variance)
        excess = scales * excess - tame * variance + own.trend_variance(times)
        # An error of the functions is absorbed by a subject's own data as far as it is smooth.
        excess += (variance / signal.prior) ** 2 * self._function_variance(subject, times)
        if own.n_subjects < 2:  # which says nothing of how subjects differ
            excess += np.inf
        of_curve = excess + scales * noise * (not own.is_separable)
        if not own.transformation.family.has_scale:
            # Without one, how far a curve is from the threshold rests on the estimated variances.
            of_curve += (
                _SCALE_ERROR / own.n_subjects * (mean - own.transformation.latent.mean()) ** 2
            )
        excesses = of_curve, excess + growth * scales * noise
        return Predictive(mean, tame * variance, tame * noise, *excesses, freedom[subject])

    def _function_variance(self, subject: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The posterior variance of each row's latent mean, plus those of the factors."""
        own = self.parameters
        place, distinct = pd.factorize(own.scaled(times))
        design = own.basis.design(distinct)
        roots = own.mean_root.reshape(own.latent.n_terms, own.basis.size, -1)
        *terms, factors = (np.sum((design @ x) ** 2, axis=1) for x in [*roots, own.factor_root])
        rows = self.seen.terms_at(subject, own.scaled(times))
        return np.vecdot(np.transpose(terms)[place], rows**2) + factors[place]

    def at(
        self, subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None = None
    ) -> Predictive:
        """The latent curves at each `subject` position and time."""
        return self.predictive(self.signal(subject, times, replicate), subject, times)

    def covariate_effects(self, grid: np.ndarray) -> np.ndarray | float:
        """Each subject's (n, R) curve given only its covariates, less that at their average."""
        own = self.parameters
        if own.latent.n_terms == 1:
            return 0.0
        values = own.basis.design(times := own.scaled(grid)) @ own.latent.functions.T
        variances, means = own.variances(values), self._means(times, values)
        each, average = (self.output.expected(x, variances)[0] for x in (means, values[:, MEAN]))
        return each - average

    def on_grid(
        self, grid: np.ndarray, messages: np.ndarray | None = None, with_covariance: bool = False
    ) -> Fitted:
        """Every subject's curve at the same times; (4, n, R) `messages` are for `updated`."""
        own, latent, sample = self.parameters, self.parameters.latent, self.sample
        longest = sample.counts.max(), len(grid)
        check_size("The longest curve's covariance with the grid", longest, "Use fewer times.")
        values = own.basis.design(times := own.scaled(grid)) @ latent.functions.T
        loadings, noise = latent.loadings(values), latent.error_variances(values)
        prior = np.vecdot(loadings, loadings)
        if len(latent.levels) > 1:  # a new replicate's curve counts as noise
            within = np.sum(loadings[:, latent.n_static :] ** 2, axis=1)
            prior, noise = prior - within, noise + within

        fitted, explained = np.empty((4, sample.n_subjects, len(grid))), 0.0
        for part, run in self._in_runs(len(grid)):
            ends, counts = [run.seen.sample.times, times], run.sample.counts
            columns = whitened(latent, run.filter_input, ends, loadings, run.sites()[0])
            deviation, fall = _sums_by_subject(columns, counts)
            moments = deviation, np.maximum(prior - fall, 0.0), prior, noise
            signal = Signal(
                run._means(times, values), *moments, run._smoothed[0][:, 1], np.empty(0)
            )
            fitted[:, part] = run._expected(signal, None if messages is None else messages[:, part])
            if with_covariance:
                columns *= np.sqrt(run.seen.weights).repeat(counts)[:, None]
                explained += (columns.T @ columns)[:-1, :-1]
        covariance = np.empty((0, 0))
        if with_covariance:
            covariance = curve_covariance(latent, [loadings] * 2, [times] * 2)
            covariance -= explained / (self.seen.weights @ (sample.counts > 0) or 1.0)
        return Fitted(fitted[0], fitted[1], fitted[2], fitted[3], covariance)

    def _in_runs(self, width: int) -> Iterator[tuple[slice, "Posterior"]]:
        """Runs of subjects, so few that tables with `width` entries a row or subject stay small."""
        n = self.sample.n_subjects
        size = max(_ENTRIES_AT_ONCE * n // (width * (len(self.sample) + n)), 1)
        if size >= n:
            yield slice(None), self
            return
        each = zip(self.sample.in_parts(size), self.seen.sample.in_parts(size), strict=True)
        for (part, sample), (_, rows) in each:
            yield part, replace(self, seen=self.seen.part(part, rows), sample=sample)

    def _means(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The design's part, (n, R) or (R,), from the functions' `values` at these R `times`."""
        n, n_terms = self.sample.n_subjects, self.parameters.latent.n_terms
        if n_terms == 1:
            return values[:, MEAN]
        terms = self.seen.terms_at(np.arange(n).repeat(len(times)), np.tile(times, n))
        return np.vecdot(terms.reshape(n, len(times), -1), values[:, MEAN : MEAN + n_terms])

    def _expected(self, signal: Signal, messages: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The first four fields of `Fitted`, from a `signal` with a row a subject."""
        subject = np.arange(self.sample.n_subjects)[:, None]
        if messages is not None:
            signal = self.updated(signal, subject, messages)
        scales, deviation = self.scales(signal.distances)[subject], signal.deviation
        variance, noise = scales * signal.variance, scales * signal.noise
        values, slopes, bends = self.output.expected(signal.mean + deviation, variance + noise)
        spread = variance * (slopes**2 + 0.5 * bends**2 * variance)  # two terms of Hermite's
        return values, spread, slopes, deviation


@compiled
def _sums_by_subject(columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """``W'r`` and the diagonal of ``W'W`` for each subject's `whitened` columns; (2, n, R)."""
    sums, row = np.zeros((2, len(counts), columns.shape[1] - 1)), 0
    for i in range(len(counts)):
        for _ in range(counts[i]):
            residual = columns[row, -1]
            for r in range(sums.shape[2]):
                sums[0, i, r] += columns[row, r] * residual
                sums[1, i, r] += columns[row, r] ** 2
            row += 1
    return sums
