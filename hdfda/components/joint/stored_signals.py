"""What each curve says by itself, in the form in which `stored` compares variables.

Scores are standardised here, and so are errors, so nothing depends on a variable's unit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.components.linear import CurveModel
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning

_COUPLED = 8  # the leading components of a variable that may depend on other variables

_LEAST_RELIABILITY = 0.01  # a direction that a curve says less about is taken as unseen
_MOST_EXCESS = 1.5  # how far the length of a curve's whitened scores may pass its usual size
_FREEDOM = 10  # observations' worth of belief that a curve varies as much as the others


@dataclass(frozen=True, eq=False)
class Signals:
    """The componentwise fits of n subjects' curves of p variables, d components each.

    A curve's fitted scores are ``roots @ whitened``, and have covariance ``roots @ roots.T``: the
    share of the true scores' variance that its times let it recover.

    Attributes
    ----------
    whitened : ndarray of shape (n, p, d)
        Uncorrelated within a curve, with variance 1; or zero, along with that column of `roots`.
        Extreme curves are pulled in, so that they cannot drag other variables along.
    roots : ndarray of shape (n, p, d, d)
        With orthogonal columns.
    calm : ndarray of shape (n, p)
        The curve's spread as a share of the model's, at most 1.
    starts : ndarray of shape (n + 1,)
        Each subject's first visit, among those at which two or more variables were measured.
    visit, variable : ndarray of shape (n_entries,)
        The measurements made at those visits, in order of visit.
    entries : ndarray of shape (n_entries, d)
        For each, how its error moves the fitted scores.
    """

    whitened: np.ndarray
    roots: np.ndarray
    calm: np.ndarray
    starts: np.ndarray
    visit: np.ndarray
    variable: np.ndarray
    entries: np.ndarray

    @classmethod
    def of(cls, models: Sequence[CurveModel], samples: Sequence[Sample]) -> "Signals":
        """Fit each variable's `samples` under its own model, which must have a component."""
        d = min(max(len(model.eigenvalues) for model in models), _COUPLED)
        fits = parallel.run(
            lambda j: _fit(models[j], samples[j], d), range(len(models)), "Scoring", 1
        )
        whitened, roots, calm, keys, entries = zip(*fits, strict=True)
        variable = np.repeat(np.arange(len(fits)), [len(own) for own in keys])
        visits, visit, sizes = np.unique(
            np.concatenate(keys), return_inverse=True, return_counts=True
        )
        order = np.argsort(visit, kind="stable")
        order = order[sizes[visit[order]] > 1]
        return cls(
            np.stack(whitened, axis=1),
            np.stack(roots, axis=1),
            np.stack(calm, axis=1),
            np.searchsorted(visits.real[sizes > 1], np.arange(samples[0].n_subjects + 1)),
            np.cumsum(sizes > 1)[visit[order]] - 1,
            variable[order],
            np.concatenate(entries)[order],
        )

    def gains(self, subject: int) -> np.ndarray:
        """The `entries` of one subject, of shape (p, d, n_visits); zero where unseen."""
        first, stop = self.starts[subject : subject + 2]
        rows = slice(*np.searchsorted(self.visit, [first, stop]))
        table = np.zeros((*self.whitened.shape[1:], stop - first))
        table[self.variable[rows], :, self.visit[rows] - first] = self.entries[rows]
        return table


class _Fit(NamedTuple):
    whitened: np.ndarray
    roots: np.ndarray
    calm: np.ndarray
    keys: np.ndarray
    entries: np.ndarray


def _fit(model: CurveModel, sample: Sample, d: int) -> _Fit:
    n, k = sample.n_subjects, min(len(model.eigenvalues), d)
    spreads, noise = np.sqrt(model.eigenvalues), np.sqrt(model.noise_variance)
    scores, covariance = model.posterior(sample)
    scores, covariance = scores / spreads, covariance / np.outer(spreads, spreads)

    binning = Binning.of(sample.times, model.grid)
    design = binning.interpolate(model.eigenfunctions).T * (spreads / noise)
    residuals = (sample.values - binning.interpolate(model.mean)) / noise
    residuals -= np.einsum("ik,ik->i", design, scores[sample.subject])
    entries = np.zeros((len(sample), d))
    for part in chunks(len(sample), 2**18 // len(spreads) ** 2):
        gains = (covariance[sample.subject[part]] @ design[part, :, None])[:, :, 0]
        entries[part, :k] = gains[:, :k]
    # Repeats at one time count as one measurement, with the same error variance.
    keys = sample.subject + 1j * sample.times
    keys, first, repeats = np.unique(keys, return_index=True, return_counts=True)
    entries = np.add.reduceat(entries, first) / np.sqrt(repeats)[:, None]

    reliability, axes = np.linalg.eigh(np.eye(k) - covariance[:, :k, :k])
    seen = reliability > _LEAST_RELIABILITY
    lengths = np.sqrt(np.maximum(reliability, _LEAST_RELIABILITY))
    whitened, roots = np.zeros((n, d)), np.zeros((n, d, d))
    roots[:, :k, :k] = axes * (lengths * seen)[:, None]
    whitened[:, :k] = np.einsum("ik,ikl->il", scores[:, :k], axes) * seen / lengths
    limits = np.sqrt(seen.sum(axis=1)) + _MOST_EXCESS
    whitened *= (limits / np.maximum(np.linalg.norm(whitened, axis=1), limits))[:, None]

    distances = np.sum(scores**2, axis=1) + np.bincount(sample.subject, residuals**2, n)
    calm = np.sqrt(np.minimum((_FREEDOM + distances) / (_FREEDOM + sample.counts), 1))
    return _Fit(whitened, roots, calm, keys, entries)
