"""Estimate how the scores of different variables are correlated, and how their errors are.

Each pair's Gaussian likelihood is expanded to second order around independence, which needs only
sums over subjects. The correlations of its scores are then a multiple of one pattern, that of two
curves which move together at equal times, plus a free part among the leading components. Both get
priors whose sizes are learnt from all the pairs, so a pair that shows nothing shrinks to zero.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.components.joint.signals import Signals
from hdfda.components.linear import CurveModel
from hdfda.smoothing.grid import trapezoid_weights

_FREE = 4  # components in the free part; the prior's spread for the l-th falls as 1 / l
# The prior is a mixture over every pairing of these variances.
_PATTERN_VARIANCES = np.array([0.0, 0.01, 0.1, 0.4])
_FREE_VARIANCES = np.array([0.0, 0.003, 0.02, 0.1])
_MIXTURE_STEPS = 100
_ERROR_PRECISION = 4.0  # of the prior on the correlation of two errors
_LEAST_EIGENVALUE = 0.1


class _Likelihood(NamedTuple):
    """For each pair, ``gradient @ x - x @ information @ x / 2`` in its m parameters x.

    They are the free part, the pattern's multiple, and last the correlation of the errors.
    """

    gradient: np.ndarray
    information: np.ndarray


def estimate_correlations(
    models: Sequence[CurveModel], signals: Signals, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positive definite correlations of the scores, (p d, p d), and of errors at a visit, (p, p).

    `weights`, of shape (n, p), are those of the curves. A variable's own scores stay independent.
    """
    _, p, d = signals.whitened.shape
    functions = np.zeros((len(models[0].grid), p, d))
    for j, model in enumerate(models):
        functions[:, j, : len(model.eigenvalues)] = model.eigenfunctions[:d].T
    patterns = _products(functions * np.sqrt(trapezoid_weights(models[0].grid))[:, None, None])
    free = min(d, _FREE)
    decay = np.eye(d, free) / np.arange(1, free + 1)
    shapes = np.kron(decay, decay)  # (d * d, free * free): from the free part to a block
    gradient, information = _likelihood(signals, weights, patterns.reshape(-1, d * d), shapes)

    # The errors' correlation has a wide prior, and is integrated out first.
    link, own = information[:, :-1, -1], information[:, -1, -1] + _ERROR_PRECISION
    estimates = _shrunk(
        gradient[:, :-1] - link * (gradient[:, -1] / own)[:, None],
        information[:, :-1, :-1] - link[:, :, None] * link[:, None] / own[:, None, None],
    )
    errors = (gradient[:, -1] - np.sum(link * estimates, axis=1)) / own
    errors *= errors**2 / (errors**2 + 1 / own)
    blocks = (estimates[:, :-1] @ shapes.T).reshape(-1, d, d) + estimates[:, -1:, None] * patterns
    return _definite(blocks, p), _definite(errors[:, None, None], p)


def _products(values: np.ndarray) -> np.ndarray:
    """Sum (n, p, m) `values` into an outer product for each pair j < k: (n_pairs, m, m)."""
    n, p, m = values.shape
    flat = values.reshape(n, p * m)
    rows, columns = np.triu_indices(p, 1)
    return (flat.T @ flat).reshape(p, m, p, m)[rows, :, columns]


def _likelihood(
    signals: Signals, weights: np.ndarray, patterns: np.ndarray, shapes: np.ndarray
) -> _Likelihood:
    n, p, d = signals.whitened.shape
    scores = (signals.roots @ signals.whitened[..., None])[..., 0]
    reliability = (signals.roots @ signals.roots.mT).reshape(n, p, d * d) * weights[..., None]
    n_pairs, m = len(patterns), shapes.shape[1] + 1
    maps = np.concatenate([np.tile(shapes, (n_pairs, 1, 1)), patterns[..., None]], axis=2)
    gradient, information = np.empty((n_pairs, m + 1)), np.empty((n_pairs, m + 1, m + 1))

    products = _products(scores * weights[..., None]).reshape(n_pairs, 1, d * d)
    gradient[:, :m] = (products @ maps)[:, 0]
    rows = np.triu_indices(p, 1)[0]

    def row(j: int) -> np.ndarray:
        """The pairs of one variable, as the Kronecker products of all would be large."""
        sums = reliability[:, j].T @ reliability[:, j + 1 :].reshape(n, -1)
        sums = sums.reshape(d, d, -1, d, d).transpose(2, 0, 3, 1, 4).reshape(-1, d * d, d * d)
        return maps[rows == j].mT @ sums @ maps[rows == j]

    information[:, :m, :m] = np.concatenate(parallel.run(row, range(p - 1), "Correlations"))

    shared = np.zeros((n_pairs, d + 2, d + 2))
    subject = np.repeat(np.arange(n), np.diff(signals.starts))
    for part in chunks(len(subject), 4096):
        shared += _products(
            signals.at_visits(part.start, part.stop) * weights[subject[part], :, None]
        )
    gradient[:, m], information[:, m, m] = shared[:, d, d], shared[:, -1, -1]
    link = (shared[:, :d, :d].reshape(n_pairs, 1, d * d) @ maps)[:, 0]
    information[:, m, :m] = information[:, :m, m] = link

    # Subjects who are extreme in everything make the sums vary more than Gaussian ones would.
    seen = _products((np.sum(scores**2, axis=2) * weights**2)[..., None])[:, 0]
    expected = _products(reliability[:, :, :: d + 1].sum(axis=2, keepdims=True))[:, 0]
    dispersion = np.maximum(seen / np.maximum(expected, 1e-12), 1)
    return _Likelihood(gradient / dispersion, information / dispersion[..., None])


def _shrunk(gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Posterior means of the free part and the multiple, under the likeliest mixture of priors."""
    values, axes = np.linalg.eigh(information[:, :-1, :-1])
    free, link = ((x[:, None] @ axes)[:, 0] for x in (gradient[:, :-1], information[:, :-1, -1]))
    # Integrate out the free part, then the multiple. Leading axes run over the two variances.
    growth = _FREE_VARIANCES[:, None, None] * np.maximum(values, 0)
    doubt = _FREE_VARIANCES[:, None, None] / (1 + growth)
    pull = gradient[:, -1] - np.sum(link * doubt * free, axis=2)
    precision = np.maximum(information[:, -1, -1] - np.sum(link * doubt * link, axis=2), 0)
    variances = _PATTERN_VARIANCES[:, None, None]
    multiple = variances * pull / (1 + variances * precision)
    twice_log = np.sum(doubt * free**2 - np.log1p(growth), axis=2)
    twice_log = twice_log + multiple * pull - np.log1p(variances * precision)

    evidence = np.exp((twice_log - twice_log.max(axis=(0, 1))) / 2)
    chances = np.ones_like(evidence)
    for _ in range(_MIXTURE_STEPS):
        chances = chances.mean(axis=2, keepdims=True) * evidence
        chances /= chances.sum(axis=(0, 1))
    means = np.einsum("abi,abik->ik", chances, doubt * (free - multiple[..., None] * link))
    return np.column_stack([(axes @ means[..., None])[..., 0], np.sum(chances * multiple, (0, 1))])


def _definite(blocks: np.ndarray, p: int) -> np.ndarray:
    """Join the pairs' (n_pairs, d, d) `blocks` into a definite matrix with an identity diagonal."""
    d, (rows, columns) = blocks.shape[1], np.triu_indices(p, 1)
    matrix = np.zeros((p, d, p, d))
    matrix[rows, :, columns] = blocks
    values, axes = np.linalg.eigh(matrix.reshape(p * d, p * d) + np.eye(p * d), UPLO="U")
    # The most negative eigenvalue shows how large the noise in the others is.
    factor = (axes * np.sqrt(np.maximum(values, max(_LEAST_EIGENVALUE, -values[0])))).reshape(
        p, d, -1
    )
    values, axes = np.linalg.eigh(factor @ factor.mT)
    factor = (axes / np.sqrt(values)[:, None] @ axes.mT @ factor).reshape(p * d, -1)
    return factor @ factor.T
