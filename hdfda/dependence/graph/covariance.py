"""The matrix S that a graph's precision is fitted to, from the scores or from the surfaces.

A component's variance in S is in proportion to its reliability, the share of it that a subject's
observations reveal, so that one which is mostly noise counts for little. Each variable's own block
has Frobenius norm 1, which keeps the norm of any other block near the range from 0 to 1.
"""

from dataclasses import dataclass

import numpy as np

from hdfda.components.result import FPCA
from hdfda.dependence.graph.independence import Independence, enough
from hdfda.joint.pairs import Pairs
from hdfda.solvers import blocks

SOURCES = ("scores", "surfaces")

_LEAST_VARIANCE = 1e-3  # in any direction of a variable's block, over the largest


@dataclass(frozen=True, eq=False)
class Source:
    """S, for the k variables that have components, m in all.

    Attributes
    ----------
    S : ndarray of shape (m, m)
    sizes : ndarray of shape (k,)
    counts : ndarray of shape (k, k)
        The subjects that have both curves. Zero if the pair is not estimable.
    effective_counts : ndarray of shape (k, k)
        The independent curves that these are worth.
    functions : ndarray of shape (m, R)
        Rows F such that a block of S is near a multiple of ``F_j F_k'`` if the two curves move
        together at equal times.
    removed : ndarray of shape (m,)
        The scores' noise, if it was taken off the diagonal of S.
    """

    S: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    effective_counts: np.ndarray
    functions: np.ndarray
    removed: np.ndarray


def score_source(
    tests: Independence, with_noise: bool, whole: Independence | None = None
) -> Source:
    """The covariance of the conditional scores, as the pairwise estimates give it.

    `with_noise` keeps the scores' own noise on the diagonal, so that S is well conditioned. If
    `tests` are of a subset of the subjects of `whole`, S has the components and scale of that.
    """
    whole, pairs = whole or tests, tests.pairs
    sizes, used = pairs.sizes, pairs.is_used.ravel()
    latent = pairs.estimates.covariance / pairs.exaggeration[:, :, None, None]
    latent *= (tests.is_estimable | np.eye(len(sizes), dtype=bool))[:, :, None, None]
    latent = latent.swapaxes(1, 2).reshape(len(used), -1)[np.ix_(used, used)]
    each = (_scaling(whole.pairs, j, size, with_noise) for j, size in enumerate(sizes))
    maps, noises = zip(*each, strict=True)
    transform, noise = blocks.block_diagonal(maps), np.concatenate(noises)
    S = blocks.mirrored(blocks.congruent(transform, latent))
    for rows in blocks.block_slices(sizes):
        S[rows, rows] = _lifted(S[rows, rows]) + with_noise * np.diag(noise[rows])
    functions = transform @ np.vstack([own.functions.T[: own.size] for own in pairs.projections])
    counts = tests.counts * tests.is_estimable
    return Source(S, sizes, counts, tests.effective_counts, functions, noise * (not with_noise))


def surface_source(pca: FPCA, sizes: np.ndarray) -> Source:
    """The smoothed cross surfaces, projected on each variable's `sizes` leading eigenfunctions."""
    kept, samples = np.flatnonzero(sizes), pca.samples()
    basis, weights, functions = np.zeros((len(pca), sizes.max(), len(pca.grid))), [], []
    for j, (own, sample, size) in enumerate(zip(pca, samples, sizes, strict=True)):
        if size:
            eigenvalues = own.eigenvalues[:size]
            basis[j, :size] = own.eigenfunctions[:size] / np.sqrt(eigenvalues)[:, None]
            unknown = own.model.posterior(sample).covariance[own.observed].mean(axis=0).diagonal()
            reliability = np.maximum(1 - unknown[:size] / eigenvalues, _LEAST_VARIANCE)
            weights.append(reliability / np.sqrt(np.linalg.norm(reliability**2)))
            functions.append(own.eigenfunctions[:size])
    used, weight = (np.arange(sizes.max()) < sizes[:, None]).ravel(), np.concatenate(weights)
    S = pca.fit.covariance.project(basis).swapaxes(1, 2).reshape(len(used), -1)[np.ix_(used, used)]
    S[blocks.spread(np.eye(len(sizes), dtype=bool), sizes)] = 0
    S = ((S + S.T) / 2 + np.eye(len(S))) * np.outer(weight, weight)
    observed = np.array([pca.components[j].observed for j in kept], float)
    counts = (observed @ observed.T).astype(np.int64)
    counts *= enough(counts, pca.n_subjects) & (pca.fit.covariance.counts[np.ix_(kept, kept)] > 0)
    return Source(
        S, sizes[kept], counts, counts, weight[:, None] * np.vstack(functions), 0 * weight
    )


def _scaling(pairs: Pairs, j: int, size: int, with_noise: bool) -> tuple[np.ndarray, np.ndarray]:
    """The map from a variable's latent components to its rows of S, and their noise there.

    The rows are uncorrelated, and so are their noises. The most reliable comes first.
    """
    from scipy.linalg import eigh

    average = pairs.average_reliability[j, :size, :size]
    signal = _lifted(average @ pairs.estimates.covariance[j, j, :size, :size] @ average)
    values, vectors = eigh(signal, signal + average - average @ average)
    reliability = values[::-1].clip(0, 1)
    norm = np.linalg.norm(reliability if with_noise else reliability**2)
    rows = (vectors[:, ::-1] * np.sqrt(reliability / norm)).T @ average
    return rows, reliability * (1 - reliability) / norm


def _lifted(block: np.ndarray) -> np.ndarray:
    """A symmetric block, made positive definite."""
    values, vectors = np.linalg.eigh(block)
    lifted = vectors * values.clip(_LEAST_VARIANCE * (abs(values).max() or 1)) @ vectors.T
    return (lifted + lifted.T) / 2
