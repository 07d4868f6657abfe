"""Simulate a larger or smaller study of one variable, from its fitted model and its own visits."""

from typing import NamedTuple

import numpy as np

from hdfda.components.linear import CurveModel
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning


class Cohort(NamedTuple):
    """Simulated subjects with many visits, from which smaller designs are cut.

    Attributes
    ----------
    sample : Sample
    needs : ndarray of shape (n_observations,)
        The multiple of the real number of visits beyond which each observation is made.
    scores : ndarray of shape (n, K)
    """

    sample: Sample
    needs: np.ndarray
    scores: np.ndarray

    def cut(self, n: int, multiple: float) -> Sample:
        """The first `n` subjects, with on average this `multiple` of the real visits."""
        kept = self.sample.where((self.sample.subject < n) & (self.needs < multiple))
        return Sample(n, kept.subject, kept.times, kept.values)


def draw_cohort(
    model: CurveModel, real: Sample, donors: np.ndarray, multiple: float, rng: np.random.Generator
) -> Cohort:
    """Give each simulated subject a Gaussian curve, and the visits of its donor in `real`.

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
    times = np.where(rank < own, borrowed, added)
    # One random rounding a subject makes the expected count proportional to the multiple.
    needs = np.where(rank > 0, (rank + rng.uniform(size=len(donors))[subject]) / own, 0.0)

    scores = rng.normal(
        scale=np.sqrt(model.eigenvalues), size=(len(donors), len(model.eigenvalues))
    )
    curves, binning = model.mean + scores @ model.eigenfunctions, Binning.of(times, model.grid)
    noise = rng.normal(scale=np.sqrt(model.noise_variance), size=len(times))
    values = binning.along(curves, subject) + noise
    order = np.lexsort((values, times, subject))
    return Cohort(Sample(len(donors), subject, times[order], values[order]), needs[order], scores)


def _times_between(
    first: np.ndarray, last: np.ndarray, pooled: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One of the `pooled` times from each `first` to `last`.

    A time between those of a fixed schedule would be a visit where the model has seen no data.
    """
    pooled = np.sort(pooled)
    return pooled[rng.integers(pooled.searchsorted(first), pooled.searchsorted(last, "right"))]
