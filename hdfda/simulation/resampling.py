"""Simulate a larger or smaller study of one variable, from its fitted model and its own visits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda.data.sample import Sample
from hdfda.model.covariance import curve_covariance
from hdfda.model.parameters import MEAN, Parameters
from hdfda.model.posterior import Posterior
from hdfda.model.transformation import Transformation
from hdfda.smoothing.binning import Binning

_MEMBERS = 10_000  # of a population, rounded up to a multiple of the real subjects


class SimulatedCohort(NamedTuple):
    """Simulated subjects with many visits, from which smaller designs are cut.

    Attributes
    ----------
    sample : Sample
    needs : ndarray of shape (n_observations,)
        The multiple of the real number of visits beyond which each observation is made.
    curves : ndarray of shape (n, R)
        The subjects' true curves.
    """

    sample: Sample
    needs: np.ndarray
    curves: np.ndarray

    def cut(self, n: int, multiple: float) -> Sample:
        """The first `n` subjects, with on average this `multiple` of the real visits."""
        kept = self.sample.where((self.sample.subject < n) & (self.needs < multiple))
        return Sample(n, kept.subject, kept.times, kept.values)


class _Course(NamedTuple):
    """The latent model at some times.

    Attributes
    ----------
    terms : ndarray of shape (n_times, n_terms)
    loadings : ndarray of shape (n_times, m)
    variance, noise : ndarray of shape (n_times,)
        Of a subject's own curve, and of all that an observation adds to it.
    """

    terms: np.ndarray
    loadings: np.ndarray
    variance: np.ndarray
    noise: np.ndarray

    @classmethod
    def at(cls, parameters: Parameters, times: np.ndarray) -> "_Course":
        latent = parameters.latent
        values = parameters.basis.design(parameters.scaled(times)) @ latent.functions.T
        system = latent.system(values)
        squares = system.loadings**2
        within = squares[:, latent.n_static :].sum(axis=1) * (len(latent.levels) > 1)
        terms = values[:, MEAN : MEAN + latent.n_terms]
        return cls(terms, system.loadings, squares.sum(axis=1) - within, system.noise + within)


@dataclass(frozen=True, eq=False)
class Population:
    """N subjects drawn from a variable's model, with its skew, tails and kind of value.

    Studies sample them with replacement, so their own mean and covariance are the exact truth.
    Member i has the covariates, the scale and the visits of the real subject i modulo n.

    Attributes
    ----------
    parameters : Parameters
    output : Transformation
    real : Sample
    terms : ndarray of shape (n, n_terms)
    grid : ndarray of shape (R,)
    scales : ndarray of shape (N,)
        Of each member's latent curve and errors.
    deviations : ndarray of shape (N, R)
        The latent curves, less the design's part and at a scale of 1.
    covariance : ndarray of shape (R, R)
        What those were drawn from.
    """

    parameters: Parameters
    output: Transformation
    real: Sample
    terms: np.ndarray
    grid: np.ndarray
    scales: np.ndarray
    deviations: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(
        cls, posterior: Posterior, real: Sample, grid: np.ndarray, rng: np.random.Generator
    ) -> "Population":
        """Draw the members from the `posterior`'s parameters."""
        own, size = posterior.parameters, real.n_subjects * -(-_MEMBERS // real.n_subjects)
        loadings, times = _Course.at(own, grid).loadings, own.scaled(grid)
        covariance = curve_covariance(own.latent, [loadings, loadings], [times, times])
        # The symmetric root does not depend on the signs that eigenvectors happen to get.
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        deviations = rng.standard_normal((size, len(grid))) @ root
        # Fresh Student scales would bring members far more erratic than any that the pilot has.
        squares = posterior.scales(posterior.at_observations().signal.distances, np.inf)
        scales = np.resize(np.sqrt(squares / own.inflation), size)
        terms = posterior.seen.terms
        return cls(own, posterior.output, real, terms, grid, scales, deviations, covariance)

    def curves(self, members: np.ndarray) -> np.ndarray:
        """The expected values of these members' observations, of shape (n_members, R)."""
        course, scales = _Course.at(self.parameters, self.grid), self.scales[members, None]
        means = self.terms[members % len(self.terms)] @ course.terms.T
        latent = means + scales * self.deviations[members]
        return self.output.expected(latent, scales**2 * course.noise)[0]

    def draw(
        self, members: np.ndarray, multiple: float, rng: np.random.Generator
    ) -> SimulatedCohort:
        """Observe these members at up to `multiple` times as many visits as their donors."""
        donors = members % len(self.terms)
        subject, times, needs = draw_visits(self.real, donors, multiple, rng)
        course, binning = _Course.at(self.parameters, times), Binning.of(times, self.grid)
        # What a rough curve does between the grid's points is drawn with the error.
        before, after = 1 - binning.share, binning.share
        on, beside = self.covariance.diagonal(), self.covariance.diagonal(1)
        drawn = before**2 * on[binning.left] + after**2 * on[binning.left + 1]
        drawn += 2 * before * after * beside[binning.left]
        spread = np.sqrt(course.noise + np.maximum(course.variance - drawn, 0))
        latent = binning.along(self.deviations[members], subject)
        latent += spread * rng.standard_normal(len(times))
        latent *= self.scales[members[subject]]
        latent += np.vecdot(course.terms, self.terms[donors[subject]])
        values = self.output.drawn(latent, np.ones(len(latent)), rng)
        order = np.lexsort((values, times, subject))
        sample = Sample(len(members), subject, times[order], values[order])
        return SimulatedCohort(sample, needs[order], self.curves(members))


def draw_visits(
    real: Sample, donors: np.ndarray, multiple: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each simulated observation's subject, time and `SimulatedCohort.needs`.

    `donors` holds positions of real subjects. With fewer visits than its donor, a subject keeps a
    random few, and at least one. With more, up to `multiple` times as many, the new ones fall
    within the donor's follow-up. So dropout and absent curves stay as they are.
    """
    own = real.counts[donors]
    counts = np.ceil(own * multiple).astype(np.intp)
    subject = np.repeat(np.arange(len(donors)), counts)
    rank = np.arange(len(subject)) - (np.cumsum(counts) - counts)[subject]
    first, own = (np.cumsum(real.counts) - real.counts)[donors[subject]], own[subject]

    shuffled = np.lexsort((rng.uniform(size=len(real)), real.subject))
    borrowed = real.times[shuffled[first + np.minimum(rank, own - 1)]]
    added = _times_between(real.times[first], real.times[first + own - 1], real.times, rng)
    # One random rounding a subject makes the expected count proportional to the multiple.
    needs = np.where(rank > 0, (rank + rng.uniform(size=len(donors))[subject]) / own, 0.0)
    return subject, np.where(rank < own, borrowed, added), needs


def _times_between(
    first: np.ndarray, last: np.ndarray, pooled: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One of the `pooled` times from each `first` to `last`.

    A time between those of a fixed schedule would be a visit where the model has seen no data.
    """
    pooled = np.sort(pooled)
    return pooled[rng.integers(pooled.searchsorted(first), pooled.searchsorted(last, "right"))]
