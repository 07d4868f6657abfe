"""One connected group graphical lasso problem, in the coordinates that both solvers work in.

Each block is turned to the eigenvectors of its own part of S, and scaled to unit variances. That
leaves the problem as it was, but for a weight on each entry inside the norms, and makes the
solvers' speed independent of units. The diagonal blocks of S are then the identity, so a matrix
is held as the vector of its entries below them, one pair of blocks after another.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hdfda.errors import DataError
from hdfda.solvers import blocks

_NEWTON_STEPS = 30
_LEAST_PIVOT = 1e-6  # a Cholesky factor with less on its diagonal is singular but for rounding


class Candidate(NamedTuple):
    """A positive definite precision with exact zero blocks, and how far it is from the best.

    Attributes
    ----------
    precision : ndarray of shape (m, m)
    objective : float
    dual : ndarray of shape (n_entries,)
        A feasible U.
    gap : float
        The objective less that of `dual`, which is a lower bound on it.
    """

    precision: np.ndarray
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

    def penalty(self, entries: np.ndarray) -> float:
        """The penalty on a precision with these entries."""
        return 2 * float(self.radii @ self.norms(entries / self.weights))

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

    def factor(self, dual: np.ndarray) -> np.ndarray | None:
        """The Cholesky factor of S + U, or None if that is not positive definite."""
        matrix = np.eye(self.size)
        matrix.ravel()[self.places] = self.S + dual
        return blocks.cholesky(matrix)

    def feasible_point(self, guesses: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """A feasible U that makes S + U definite, and the factor. The last guess is no edges."""
        for dual in self._near([*guesses, None]):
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
        self, precision: np.ndarray, active: np.ndarray, dual: np.ndarray, log_determinant: float
    ) -> Candidate:
        """Zero all but the `active` pairs of a lower triangle, in place, and measure the gap."""
        entries = precision.take(self.places) * active.repeat(self.counts)
        while True:
            precision.ravel()[self.places] = entries
            factor = blocks.cholesky(precision.copy())
            if factor is not None:
                break
            entries /= 2  # far from the solution, zeroing can cost definiteness
        linear = np.trace(precision) + 2 * self.S @ entries + self.penalty(entries)
        objective = float(linear) - blocks.log_determinant(factor)
        gap = max(objective - log_determinant - self.size, 0.0)
        return Candidate(precision, objective, dual, gap)

    def restore(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        """The precision and U in the caller's coordinates, as full symmetric matrices."""
        half = np.tril(candidate.precision)
        half.flat[:: self.size + 1] /= 2
        precision = blocks.congruent(self.whiten.T, half)
        half[:] = 0
        half.ravel()[self.places] = candidate.dual
        variances = 1 / (self.whiten * self.whiten).sum(axis=1)
        dual = blocks.congruent(self.whiten.T * variances, half)
        return precision + precision.T, dual + dual.T
