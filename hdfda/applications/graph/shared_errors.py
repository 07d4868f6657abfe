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

from hdfda import parallel
from hdfda.applications.fpca.components import Components
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
from hdfda.solvers import blocks

_PROBES = 8  # their randomness adds at most an eighth to the variance that the errors cause
_FAR = 4.0  # residuals are cut off at this many noise deviations, so that no entry error rules


class _Response(NamedTuple):
    visits: np.ndarray  # (n_visits,) the shared visits at which the variable was measured
    residuals: np.ndarray  # (1 + probes, n_visits) of the data, and then of each probe
    scores: np.ndarray  # (probes, n, d) of each probe


def shared_error_products(
    components: Sequence[Components], samples: Sequence[Sample], covariances: Sequence[np.ndarray]
) -> np.ndarray | None:
    """What shared errors add to the sums over subjects of all products of scores.

    `covariances` are each variable's posterior ones, (n, K, K). The result has shape (m, m), and
    zero diagonal blocks. It is None if no two variables share a visit.
    """
    visits, n_visits = _shared_visits(samples)
    if not n_visits:
        return None
    probes = np.random.default_rng(0).choice([-1.0, 1.0], size=(_PROBES, n_visits + 1))
    probes[:, -1] = 0  # what a visit that is not shared, numbered -1, picks
    responses = parallel.run(
        lambda j: _respond(components[j], samples[j], covariances[j], visits[j], probes),
        range(len(samples)),
        "Shared errors",
    )
    products = [_visit_products(responses, row, n_visits) for row in range(1 + _PROBES)]
    expected = np.mean(products[1:], axis=0)
    correlation = np.divide(products[0], expected, out=np.zeros_like(expected), where=expected > 0)
    np.fill_diagonal(correlation, 0)
    scores = np.hstack([own.scores.reshape(_PROBES * len(own.scores[0]), -1) for own in responses])
    sizes = np.array([own.n_components for own in components])
    return scores.T @ scores * blocks.spread(np.clip(correlation, -1, 1) / _PROBES, sizes)


def _shared_visits(samples: Sequence[Sample]) -> tuple[list[np.ndarray], int]:
    """Number the visits at which several variables were measured; each observation's, or -1."""
    time, times = pd.factorize(np.concatenate([sample.times for sample in samples]))
    rank = np.argsort(np.argsort(times))
    subject = np.concatenate([sample.subject for sample in samples]).astype(np.int64)
    _, visit = np.unique(subject * len(times) + rank[time], return_inverse=True)
    each = np.split(visit, np.cumsum([len(sample) for sample in samples])[:-1])
    shared = np.bincount(np.concatenate([pd.unique(own) for own in each])) > 1
    number = np.where(shared, np.cumsum(shared) - 1, -1)
    return [number[own] for own in each], int(shared.sum())


def _respond(
    own: Components, sample: Sample, covariance: np.ndarray, visit: np.ndarray, probes: np.ndarray
) -> _Response:
    """Score the data and the probes, all in units of the variable's noise."""
    model, deviation = own.model, np.sqrt(own.noise_variance)
    binning = Binning.of(sample.times, model.grid)
    basis = binning.interpolate(model.eigenfunctions) / deviation
    shape = sample.n_subjects, len(sample)
    by_subject = sparse.csr_array((np.ones(shape[1]), (sample.subject, np.arange(shape[1]))), shape)
    data = (model.capped(sample).values - binning.interpolate(model.mean)) / deviation
    shared = visit >= 0
    visits, place = np.unique(visit[shared], return_inverse=True)
    residuals, scores = [], []
    for values in [data, *probes[:, visit]]:
        best = np.einsum("ikl,il->ik", covariance, by_subject @ (basis * values).T)
        left = values - np.einsum("ko,ok->o", basis, best[sample.subject])
        residuals.append(np.bincount(place, np.clip(left[shared], -_FAR, _FAR), len(visits)))
        scores.append(best[:, : own.n_components])
    return _Response(visits, np.array(residuals), np.array(scores[1:]))


def _visit_products(responses: Sequence[_Response], row: int, n_visits: int) -> np.ndarray:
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
