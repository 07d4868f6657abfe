"""One connected group graphical lasso problem, in the coordinates that both solvers work in.

Each block is turned to the eigenvectors of its own part of S, and scaled to unit variances. That
leaves the problem as it was, but for a weight on each entry inside the norms, and makes the
solvers' speed independent of units. The diagonal blocks of S are then the identity, so a matrix
is held as the vector of its entries below them, one pair of blocks after another.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hdfda.errors import DataError
from hdfda.solvers import blocks

_NEWTON_STEPS = 30
_LEAST_PIVOT = 1e-6  # a Cholesky factor with less on its diagonal is singular but for rounding


class Candidate(NamedTuple):
    """A positive definite precision with exact zero blocks, and how far it is from the best.

    Attributes
    ----------
    places, entries : ndarray
        Where the lower triangle of the precision is not zero, in flat positions, and what it holds.
    objective : float
    dual : ndarray of shape (n_entries,)
        A feasible U.
    gap : float
        The objective less that of `dual`, which is a lower bound on it.
    """

    places: np.ndarray
    entries: np.ndarray
    objective: float
    dual: np.ndarray
    gap: float


class Problem:
    """Minimise ``tr(S Theta) - log det Theta + 2 radii @ norms(Theta / weights)``.

    The dual is to maximise ``log det(S + U) + size`` under ``norms(weights * U) <= radii``.
    """

    def __init__(self, S: np.ndarray, sizes: np.ndarray, penalties: np.ndarray) -> None:
        self.size, self.sizes = len(S), sizes
        slices = blocks.block_slices(sizes)
        values, vectors = zip(*(np.linalg.eigh(S[own, own]) for own in slices), strict=True)
        deviations = np.sqrt(np.concatenate(values))
        self.whiten = blocks.block_diagonal(
            (vector / np.sqrt(value)).T for value, vector in zip(values, vectors, strict=True)
        )
        self.log_scale = 2 * float(np.log(deviations).sum())
        self.places = np.concatenate([self._below(own) for own in slices])
        owner = blocks.owners(sizes)
        self._own_places = np.flatnonzero(np.tril(owner[:, None] == owner))
        first, second = np.triu_indices(len(sizes), 1)
        self.counts = sizes[first] * sizes[second]
        self.starts = np.cumsum(self.counts) - self.counts
        unit = np.exp(self.log_scale / self.size)
        self.weights = np.outer(deviations, deviations / unit).take(self.places)
        self.S = blocks.congruent(self.whiten, S).take(self.places)
        # No definite matrix is further from S than this, so it stands in for an infinite penalty.
        furthest = self.norms(self.weights * self.S) + self.norms(self.weights)
        self.radii = np.clip(penalties[first, second] / unit, 1e-30 * furthest, furthest)

    def _below(self, own: slice) -> np.ndarray:
        rows = np.arange(own.stop, self.size)
        return np.add.outer(rows * self.size, np.arange(own.start, own.stop)).ravel()

    def norms(self, entries: np.ndarray) -> np.ndarray:
        """The Frobenius norm of each pair's entries."""
        return np.sqrt(np.add.reduceat(entries * entries, self.starts))

    def support(self, active: np.ndarray) -> np.ndarray:
        """The places of the `active` pairs, and then of the diagonal blocks' lower triangles."""
        return np.append(self.places[active.repeat(self.counts)], self._own_places)

    def project(self, dual: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
        """Move `dual` to the nearest feasible point, in place. Returns which pairs moved.

        Squared distances are divided by `scale`, if there is one.
        """
        outside = self.norms(self.weights * dual) > self.radii
        moved = np.flatnonzero(outside.repeat(self.counts))
        counts, radii = self.counts[outside], self.radii[outside]
        starts = np.cumsum(counts) - counts
        weights = self.weights[moved] ** 2
        squares = weights * dual[moved] ** 2
        weights *= 1 if scale is None else scale[moved]
        # The nearest point of an ellipsoid is dual / (1 + multiplier * weights). One over its norm
        # is concave in the multiplier and nearly linear, so Newton's method rises straight to it.
        multiplier, shrink, terms = np.zeros(len(radii)), np.ones(1), squares
        for step in range(_NEWTON_STEPS + 1):
            total = np.add.reduceat(terms, starts)
            ratio = np.sqrt(total) / radii
            if step == _NEWTON_STEPS or (ratio < 1 + 1e-7).all():
                break
            multiplier += (ratio - 1) * total / np.add.reduceat(terms * weights * shrink, starts)
            shrink = 1 / (1 + multiplier.repeat(counts) * weights)
            terms = squares * shrink * shrink
        dual[moved] *= shrink / ratio.repeat(counts)
        return outside

    def covariance(self, dual: np.ndarray) -> np.ndarray:
        """The lower triangle of S + U."""
        matrix = np.eye(self.size)
        matrix.ravel()[self.places] = self.S + dual
        return matrix

    def factor(self, dual: np.ndarray) -> np.ndarray | None:
        """The Cholesky factor of S + U, or None if that is not positive definite."""
        return blocks.cholesky(self.covariance(dual))

    def feasible_point(self, guesses: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """A feasible U that makes S + U definite, and the factor. The last guess is no edges."""
        for dual in self._near(chain(guesses, [None])):
            factor = self.factor(dual)
            if factor is not None and factor.diagonal().min() > _LEAST_PIVOT:
                return dual, factor
        raise DataError(
            "S is indefinite or singular, and no positive definite matrix was found within the "
            "penalty of it. Without one the objective has no minimum. Raise the penalty, or set "
            "the negative eigenvalues of S to zero first."
        )

    def _near(self, guesses: Iterable[np.ndarray | None]) -> Iterator[np.ndarray]:
        for guess in guesses:
            target = 0 if guess is None else blocks.congruent(self.whiten, guess).take(self.places)
            dual = target - self.S
            self.project(dual)
            yield dual
            # On the line from S to a definite guess, every point is definite if S is semidefinite.
            dual = target - self.S
            yield dual / max((self.norms(self.weights * dual) / self.radii).max(), 1)

    def certify(
        self, active: np.ndarray, entries: np.ndarray, dual: np.ndarray, log_determinant: float
    ) -> Candidate:
        """Measure the gap of a precision with these `entries` on the `support` of `active`.

        It is infinite if that is not definite. `log_determinant` is that of S + U.
        """
        places = self.support(active)
        precision = np.zeros((self.size, self.size))
        precision.ravel()[places] = entries
        trace, factor = np.trace(precision), blocks.cholesky(precision)
        if factor is None:
            return Candidate(places, entries, np.inf, dual, np.inf)
        edges, counts = active.repeat(self.counts), self.counts[active]
        between = entries[: counts.sum()]
        squares = np.bincount(blocks.owners(counts), (between / self.weights[edges]) ** 2)
        linear = trace + 2 * self.S[edges] @ between + 2 * self.radii[active] @ np.sqrt(squares)
        objective = float(linear) - blocks.log_determinant(factor)
        gap = max(objective - log_determinant - self.size, 0.0)
        return Candidate(places, entries, objective, dual, gap)

    def settle(
        self, active: np.ndarray, precision: np.ndarray, dual: np.ndarray, log_determinant: float
    ) -> Candidate:
        """Certify a definite `precision`, with its edges shrunk until it needs no other pair."""
        entries = precision.take(self.support(active))
        while (candidate := self.certify(active, entries, dual, log_determinant)).gap == np.inf:
            entries[: -len(self._own_places)] /= 2
        return candidate

    def precision(self, candidate: Candidate) -> np.ndarray:
        """The precision in the caller's coordinates, as a full symmetric matrix."""
        return self._restored(self.whiten.T, candidate.places, candidate.entries)

    def shift(self, candidate: Candidate) -> np.ndarray:
        """U, likewise."""
        variances = 1 / (self.whiten * self.whiten).sum(axis=1)
        return self._restored(self.whiten.T * variances, self.places, candidate.dual)

    def _restored(self, transform: Any, places: np.ndarray, entries: np.ndarray) -> np.ndarray:
        matrix = np.zeros((self.size, self.size))
        matrix.ravel()[places] = entries
        matrix = (transform @ blocks.mirrored(matrix)).T.copy()
        return blocks.mirrored(transform @ matrix)
