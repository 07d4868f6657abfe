"""The part of the scores' covariance that comes from errors shared at a visit.

Assays of one sample err together, and each variable's errors leak into its scores. The error
covariance of a pair is one number, which the residuals around the fitted curves reveal. To learn
how much of it reaches the residuals and how much the scores, the same scoring is run on a few
probes: pure errors of unit variance, which all the variables of a visit share in full.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hdfda.components.components import Components
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
from hdfda.solvers import blocks

_PROBES = 8  # their randomness adds at most an eighth to the variance that the errors cause
_FAR = 4.0  # residuals are cut off at this many noise deviations, so that no entry error rules


class Response(NamedTuple):
    """What scoring makes of one variable's data and probes."""

    visits: np.ndarray  # (n_visits,) the shared visits at which the variable was measured
    residuals: np.ndarray  # (1 + probes, n_visits) of the data, and then of each probe
    scores: np.ndarray  # (probes, n, d) of each probe


class Visits(NamedTuple):
    """The visits at which several variables were measured, and the probes' errors there.

    Attributes
    ----------
    numbers : list of ndarray
        For each variable, the visit of each observation, or -1 if it is not shared.
    probes : ndarray of shape (n_probes, n_visits + 1)
        The last column is zero, for those that are not shared.
    """

    numbers: list[np.ndarray]
    probes: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Visits | None":
        """None if no two variables share a visit."""
        time, times = pd.factorize(np.concatenate([sample.times for sample in samples]))
        rank = np.argsort(np.argsort(times))
        subject = np.concatenate([sample.subject for sample in samples]).astype(np.int64)
        _, visit = np.unique(subject * len(times) + rank[time], return_inverse=True)
        each = np.split(visit, np.cumsum([len(sample) for sample in samples])[:-1])
        shared = np.bincount(np.concatenate([pd.unique(own) for own in each])) > 1
        if not shared.any():
            return None
        number = np.where(shared, np.cumsum(shared) - 1, -1)
        probes = np.random.default_rng(0).choice([-1.0, 1.0], size=(_PROBES, shared.sum() + 1))
        probes[:, -1] = 0
        return cls([number[own] for own in each], probes)

    def products(self, responses: Sequence[Response]) -> np.ndarray:
        """What shared errors add to the sums over subjects of all products of scores.

        It has shape (m, m), and zero diagonal blocks.
        """
        n_visits = self.probes.shape[1] - 1
        seen, *probed = (_visit_products(responses, row, n_visits) for row in range(1 + _PROBES))
        expected = np.mean(probed, axis=0)
        correlation = np.divide(seen, expected, out=np.zeros_like(expected), where=expected > 0)
        np.fill_diagonal(correlation, 0)
        sizes = np.array([own.scores.shape[2] for own in responses])
        scores = np.concatenate([own.scores for own in responses], axis=2).reshape(-1, sizes.sum())
        return scores.T @ scores * blocks.spread(np.clip(correlation, -1, 1) / _PROBES, sizes)


def respond(
    own: Components, sample: Sample, covariance: np.ndarray, visit: np.ndarray, probes: np.ndarray
) -> Response:
    """Score the data and the probes, all in units of the variable's noise.

    `covariance` is the variable's posterior one, (n, K, K), and `visit` is its `Visits.numbers`.
    """
    model, deviation = own.model, np.sqrt(own.noise_variance)
    binning = Binning.of(sample.times, model.grid)
    data = (sample.values - binning.interpolate(model.mean)) / deviation
    values, shared = np.vstack([data, probes[:, visit]]), visit >= 0
    visits, place = np.unique(visit[shared], return_inverse=True)
    functions = model.eigenfunctions / deviation
    sums = np.array([binning.sums(row, sample.subject, sample.n_subjects) for row in values])
    scores = ((sums @ functions.T).swapaxes(0, 1) @ covariance).swapaxes(0, 1)
    residuals = []
    for row, own_scores in zip(values, scores, strict=True):
        left = np.clip(row - binning.along(own_scores @ functions, sample.subject), -_FAR, _FAR)
        residuals.append(np.bincount(place, left[shared], len(visits)))
    return Response(visits, np.array(residuals), scores[1:, :, : own.n_components].copy())


def _visit_products(responses: Sequence[Response], row: int, n_visits: int) -> np.ndarray:
    """Sums over visits of the products of two variables' residuals, of shape (p, p)."""
    table = sparse.csr_array(
        (
            np.concatenate([own.residuals[row] for own in responses]),
            np.concatenate([own.visits for own in responses]),
            np.cumsum([0, *(len(own.visits) for own in responses)]),
        ),
        shape=(len(responses), n_visits),
    )
    if table.nnz < 0.1 * len(responses) * n_visits:
        return (table @ table.T).toarray()
    full = table.toarray()
    return full @ full.T
