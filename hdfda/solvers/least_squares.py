"""The group lasso as a ridge regression with a variance for each block, found by Newton's method.

``penalty ||B_j||`` is the least of ``(||B_j||^2 / eta_j + penalty^2 eta_j) / 2`` over eta_j. Given
the eta, B is a ridge regression. What is left is smooth and convex in them, one number a block, and
a block is left out where its eta is zero. A few steps solve it, however correlated the blocks are.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

_LEAST_NEW_BLOCKS = 10
_LEAST_DAMPING, _MOST_DAMPING = 1e-9, 1e9
_ROUNDING = 1e-13


class Found(NamedTuple):
    """Coefficients of shape (m, q), their duality gap, and the gap that was asked for."""

    coefficients: np.ndarray
    gap: float
    target: float


class LeastSquares:
    """The (n, m) columns `X`, in blocks of these `sizes`, and the (n, q) responses `Y`."""

    def __init__(self, X: np.ndarray, Y: np.ndarray, sizes: np.ndarray) -> None:
        both = np.hstack([X, Y]) / np.sqrt(len(X))
        if len(both) > 1.5 * both.shape[1]:  # a triangle with the same products has fewer rows
            both = np.linalg.qr(both, mode="r")
        self.X, self.Y = np.asfortranarray(both[:, : X.shape[1]]), both[:, X.shape[1] :].copy()
        self.sizes = sizes[sizes > 0]
        self._starts = (self.sizes.cumsum() - self.sizes) * Y.shape[1]

    def solve(self, penalty: float, ridge: float, tolerance: float, most: int) -> Found:
        """Take at `most` so many steps from zero."""
        target, damping = tolerance * float(np.vdot(self.Y, self.Y)) / 2, _LEAST_DAMPING
        eta = np.zeros(len(self.sizes))
        fit = _Ridge(self, eta, penalty, ridge)
        for left in range(most, -1, -1):
            gradient = self.X.T @ fit.residuals
            slopes = self._norms(gradient - ridge * fit.B)
            gap = self._gap(fit, slopes, penalty, ridge)
            if gap <= target or not left or damping > _MOST_DAMPING:
                break
            free = eta > 0
            wanted = np.flatnonzero(~free & (slopes > penalty))
            room = max(np.count_nonzero(free), _LEAST_NEW_BLOCKS)
            free[wanted[np.argsort(-slopes[wanted], kind="stable")[:room]]] = True
            hessian = self._hessian(fit, gradient, free, slopes[free], penalty, ridge)
            downhill = (slopes[free] ** 2 - penalty**2) / 2
            while damping <= _MOST_DAMPING:
                eta = np.zeros_like(eta)
                eta[free] = _bounded_step(fit.eta[free], hessian, downhill, damping)
                trial = _Ridge(self, eta, penalty, ridge)
                if trial.objective <= fit.objective * (1 + _ROUNDING):
                    fit, damping = trial, max(damping / 100, _LEAST_DAMPING)
                    break
                damping = max(10 * damping, 0.01)
        return Found(fit.B, gap, target)

    def _norms(self, B: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat((B * B).ravel(), self._starts))

    def _gap(self, fit: "_Ridge", slopes: np.ndarray, penalty: float, ridge: float) -> float:
        """The duality gap, from the size of each block's gradient. The ridge counts as rows."""
        squares = np.vdot(fit.residuals, fit.residuals) + ridge * np.vdot(fit.B, fit.B)
        share = penalty / slopes.max(initial=penalty)  # of the residuals, that is dual feasible
        primal = squares / 2 + penalty * self._norms(fit.B).sum()
        dual = share * np.vdot(fit.residuals, self.Y) - share**2 * squares / 2
        return max(float(primal - dual), 0.0)

    def _hessian(
        self,
        fit: "_Ridge",
        gradient: np.ndarray,
        free: np.ndarray,
        slopes: np.ndarray,
        penalty: float,
        ridge: float,
    ) -> np.ndarray:
        """In the `free` eta, scaled so that a step would be exact for a block by itself."""
        sizes, columns = self.sizes[free], free.repeat(self.sizes)
        X, starts = self.X.T[columns], sizes.cumsum() - sizes
        damped = 1 / (1 + ridge * fit.eta[free])
        hessian = np.diag(ridge * damped * slopes**2)
        for own in (gradient[columns] * damped.repeat(sizes)[:, None] ** 2).T:
            moves = np.add.reduceat(X * own[:, None], starts)
            hessian += moves @ fit.regress(moves.T)[1]
        scale = np.sqrt((slopes + penalty) * penalty / 2) / np.maximum(slopes, _ROUNDING * penalty)
        return hessian * scale * scale[:, None]


class _Ridge:
    """The ridge regression at some eta, by whichever of its two systems is the smaller."""

    def __init__(self, data: LeastSquares, eta: np.ndarray, penalty: float, ridge: float) -> None:
        spreads = np.sqrt(eta / (1 + ridge * eta)).repeat(data.sizes)
        used = np.flatnonzero(spreads)
        self.eta, self._Z = eta, (Z := data.X.T[used] * spreads[used, None])
        self._is_wide = len(used) > len(data.X)
        system = Z.T @ Z if self._is_wide else Z @ Z.T
        system.flat[:: len(system) + 1] += 1
        self._factor, failure = lapack.dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
        weights, self.residuals = self.regress(data.Y)
        self.B = np.zeros((len(spreads), data.Y.shape[1]))
        self.B[used] = weights * spreads[used, None]
        squares = np.vdot(self.residuals, self.residuals) + np.vdot(weights, weights)
        self.objective = np.inf if failure else (squares + penalty**2 * eta.sum()) / 2

    def regress(self, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standardised coefficients of the columns of `Y`, and their residuals."""
        if self._is_wide:
            residuals = lapack.dpotrs(self._factor, Y, lower=True)[0]
            return self._Z @ residuals, residuals
        weights = self._Z @ Y
        if len(weights):
            weights = lapack.dpotrs(self._factor, weights, lower=True)[0]
        return weights, Y - self._Z.T @ weights


def _bounded_step(
    eta: np.ndarray, hessian: np.ndarray, downhill: np.ndarray, damping: float
) -> np.ndarray:
    """Where a damped Newton step leads, with those that it would make negative held at zero."""
    diagonal = hessian.diagonal()
    system = hessian + np.diag(damping * diagonal)
    wanted, kept = system @ eta + downhill, np.flatnonzero(diagonal > 0)
    moved = np.zeros_like(eta)
    while len(kept):
        values = lapack.dgesv(system[kept][:, kept], wanted[kept])[2]
        if (values > 0).all():
            moved[kept] = values
            break
        kept = kept[values > 0]
    return moved
