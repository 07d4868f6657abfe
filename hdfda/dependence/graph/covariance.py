"""The matrix S that a graph is fitted to, and how noisy each of its blocks is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.components.components import Components
from hdfda.components.result import FPCA
from hdfda.dependence.graph.shared_errors import Visits, respond
from hdfda.solvers import blocks

SOURCES = ("scores", "surfaces")

_LEAST_SUBJECTS = 10  # or half of all; a pair with fewer is not estimable
_LEAST_VARIANCE = 1e-3  # in any direction of a variable's scores, over the largest
_RARE = 1e-5  # scores further out than this share of Gaussian ones are drawn in to there
_CAPPING_ROUNDS = 10
_WORKING_COPIES = 12  # of S, while a graph is fitted


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores on the scale that the penalty refers to, which is free of units.

    A component's variance is in proportion to its reliability, the share of it that a subject's
    observations reveal, so that one which is mostly noise counts for little. Each variable's
    block then has Frobenius norm 1, which keeps the norm of any other block between 0 and 1, and
    makes its noise nearly the same for any number of components.

    Attributes
    ----------
    values : ndarray of shape (n, m)
        Centred, and zero for an absent curve. Extreme ones are capped, so that a few subjects
        cannot make or hide an edge.
    observed : ndarray of shape (n, p)
        1 where a subject has the curve, else 0.
    sizes : ndarray of shape (p,)
    error_variances : ndarray of shape (m,)
        The part of each score's variance that is not the true score's.
    shared : ndarray of shape (m, m), or None
        The covariance that errors shared at a visit add.
    """

    values: np.ndarray
    observed: np.ndarray
    sizes: np.ndarray
    error_variances: np.ndarray
    shared: np.ndarray | None

    @classmethod
    def of(cls, pca: FPCA) -> "Scores":
        """Scale the scores of every variable that has any."""
        sizes = np.array([own.n_components for own in pca])
        check_size(
            "The working copies of the scores' covariance",
            (_WORKING_COPIES, int(sizes.sum()), int(sizes.sum())),
            "Keep fewer components, with fpca(fit, n_components=...), or fewer variables.",
        )
        kept = [own for own in pca if own.n_components]
        samples = [own for own, size in zip(pca.samples(), sizes, strict=True) if size]
        visits = None if pca.fit.covariance.source.same_visit == "keep" else Visits.of(samples)

        def prepare(j: int) -> tuple[Any, ...]:
            # The covariances are far larger than anything that is kept of them.
            covariance = kept[j].model.posterior(samples[j]).covariance
            response = visits and respond(
                kept[j], samples[j], covariance, visits.numbers[j], visits.probes
            )
            return *_scaled(kept[j], covariance), response

        prepared = parallel.run(prepare, range(len(kept)), "Scores")
        values, scales, errors, responses = zip(*prepared, strict=True)
        observed = np.column_stack([own.observed for own in pca]) * (sizes > 0) * 1.0
        shared = visits.products(responses) if visits else None
        if shared is not None:
            shared *= np.outer(scale := np.concatenate(scales), scale)
            shared /= blocks.spread(np.maximum(observed.T @ observed, 1), sizes)
        return cls(np.hstack(values), observed, sizes, np.concatenate(errors), shared)

    def among(self, subjects: np.ndarray) -> "Scores":
        """The scores of some subjects, on the same scale."""
        return replace(self, values=self.values[subjects], observed=self.observed[subjects])

    @cached_property
    def counts(self) -> np.ndarray:
        """Subjects that have both curves, of shape (p, p). Zero if they are too few."""
        counts = (self.observed.T @ self.observed).astype(np.int64)
        return counts * (counts >= max(min(_LEAST_SUBJECTS, len(self.values) / 2), 3))

    def products(self, otherwise: np.ndarray | float) -> np.ndarray:
        """Average products, each over the subjects that have both curves; shape (m, m).

        A pair that no subject has gets the entries of `otherwise`.
        """
        counts = blocks.spread(self.observed.T @ self.observed, self.sizes)
        S = self.values.T @ self.values / counts.clip(1)
        if self.shared is not None:
            S -= self.shared
        return np.where(counts > 0, S * blocks.spread(self._adjustment, self.sizes), otherwise)

    def covariance(self) -> np.ndarray:
        """S: the `products` of the estimable pairs, with definite diagonal blocks."""
        S = self.products(0.0)
        S *= blocks.spread((self.counts > 0) | np.eye(len(self.sizes), dtype=bool), self.sizes)
        for own in blocks.block_slices(self.sizes[self.sizes > 0]):
            values, vectors = np.linalg.eigh(S[own, own])
            lift = np.maximum(_LEAST_VARIANCE * (values[-1] or 1) - values, 0)
            root = vectors * np.sqrt(lift)
            S[own, own] += root @ root.T
        return S

    def null_law(self, S: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """If j and k are independent, ``||S_jk||^2`` is about a scale times a chi-square.

        Returns the scales and the degrees of freedom, each of shape (p, p).
        """
        squares = blocks.block_norms(S, self.sizes) ** 2
        owners = blocks.owners(self.sizes)
        traces = np.bincount(owners, S.diagonal(), len(self.sizes)) + (self.sizes == 0)
        freedom = traces**2 / np.where(self.sizes, squares.diagonal(), 1)
        counts = np.maximum(self.counts, 1)
        # Subjects who are large in both variables, as when some are seen far more often, add
        # noise. Correlation alone would add twice the squared norm.
        fourth = self._lengths.T @ self._lengths / counts * self._adjustment**2 - 2 * squares
        fourth = np.maximum(fourth, np.outer(traces, traces))
        return fourth / counts / np.outer(freedom, freedom), np.outer(freedom, freedom)

    @cached_property
    def _lengths(self) -> np.ndarray:
        """The squared length of each curve's scores, of shape (n, p)."""
        owners = blocks.owners(self.sizes)
        return self.values**2 @ sparse.csr_array(owners[:, None] == np.arange(len(self.sizes)))

    @cached_property
    def _adjustment(self) -> np.ndarray:
        """Factors that undo a pair's subjects being more or less spread out than all; (p, p)."""
        among = self._lengths.T @ self.observed / np.maximum(self.observed.T @ self.observed, 1)
        ratios = np.divide(among.diagonal()[:, None], among, np.ones_like(among), where=among > 0)
        return np.sqrt(ratios * ratios.T)


def _scaled(own: Components, covariance: np.ndarray) -> tuple[np.ndarray, ...]:
    """A variable's centred and scaled scores, the factor on each, and their error variances."""
    from scipy.special import chdtri

    unknown = covariance[own.observed].mean(axis=0).diagonal()[: own.n_components]
    reliability = np.maximum(1 - unknown / own.eigenvalues, _LEAST_VARIANCE)
    freedom = reliability.sum() ** 2 / np.sum(reliability**2)
    furthest = np.sqrt(reliability.sum() * chdtri(freedom, _RARE) / freedom)
    centred = own.scores[own.observed] - own.scores[own.observed].mean(axis=0)
    for _ in range(_CAPPING_ROUNDS):  # each cap lowers the variance, and so the next cap
        scale = np.sqrt(reliability / np.maximum(centred.var(axis=0), 1e-12 * own.eigenvalues))
        lengths = np.linalg.norm(centred * scale, axis=1, keepdims=True)
        centred *= furthest / np.maximum(lengths, furthest)
        centred -= centred.mean(axis=0)
    scale /= np.sqrt(np.linalg.norm((centred * scale).T @ (centred * scale) / len(centred)) or 1)
    values = np.zeros(own.scores.shape)
    values[own.observed] = centred * scale
    return values, scale, scale**2 * centred.var(axis=0) * (1 - reliability)


def surface_covariance(pca: FPCA, scores: Scores) -> np.ndarray:
    """S from the smoothed cross surfaces, projected on the eigenfunctions; shape (m, m).

    Projections are not shrunken as scores are, so an unreliable component's are the noisier. They
    are weighted by the scores' own blocks, which evens that out.
    """
    sizes = scores.sizes
    basis = np.zeros((len(pca), sizes.max(), len(pca.grid)))
    for rows, own in zip(basis, pca, strict=True):
        rows[: own.n_components] = own.eigenfunctions / np.sqrt(own.eigenvalues)[:, None]
    used = (np.arange(sizes.max()) < sizes[:, None]).ravel()
    correlations = pca.fit.covariance.project(basis).swapaxes(1, 2).reshape(len(used), -1)
    correlations = correlations[np.ix_(used, used)]
    correlations[blocks.spread(np.eye(len(sizes), dtype=bool), sizes)] = 0
    weights = blocks.map_diagonal(
        lambda block: block / np.sqrt(np.linalg.norm(block @ block) or 1),
        scores.covariance(),
        sizes,
    )
    S = blocks.congruent(weights, correlations + np.eye(len(correlations)))
    return (S + S.T) / 2
