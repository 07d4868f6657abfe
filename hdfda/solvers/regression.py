"""The group lasso for least squares, by accelerated proximal gradient on a working set."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdfda.arrays import Frozen
from hdfda.errors import HdfdaError, HdfdaWarning
from hdfda.solvers import blocks

TOLERANCE = 1e-9
MAX_ITERATIONS = 100_000

_CHECK_EVERY = 10
_LEAST_NEW_BLOCKS = 10


@dataclass(frozen=True, eq=False, repr=False)
class RegressionSolution(Frozen):
    """A solution of the group lasso.

    Attributes
    ----------
    coefficients : ndarray of shape (m,) or (m, q)
        The blocks that are left out are exactly zero.
    duality_gap : float
        The minimum is at most this far below the objective of `coefficients`.
    converged : bool
    """

    coefficients: np.ndarray
    duality_gap: float
    converged: bool

    def __repr__(self) -> str:
        return (
            f"RegressionSolution: {np.count_nonzero(self.coefficients):,} coefficients not zero; "
            f"duality gap {self.duality_gap:.2g}{'' if self.converged else ' (NOT converged)'}"
        )


def group_lasso(
    X: Any,
    y: Any,
    block_sizes: Any,
    penalty: float,
    *,
    ridge: float = 0.0,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> RegressionSolution:
    """Minimise ``||y - X B||^2 / 2n + penalty * sum of ||B_j||_F + ridge * ||B||^2 / 2``.

    Parameters
    ----------
    X : array of shape (n, m)
        There is no intercept: centre `X` and `y` first.
    y : array of shape (n,), or (n, q) for responses that share their blocks
    block_sizes : int, or sequence of ints
    penalty : float
        Positive.
    ridge : float
    tolerance : float
        The duality gap to reach, as a share of the objective at zero.
    max_iterations : int
        A solver that stops short warns, and its result is not marked as converged.
    """
    X, y = blocks.finite_array("X", X), blocks.finite_array("y", y)
    if X.ndim != 2 or y.ndim not in (1, 2) or len(X) != len(y) or not len(X):
        raise HdfdaError(
            f"X and y have the shapes {X.shape} and {y.shape}. They must be (n, m), and (n,) or "
            "(n, q)."
        )
    check_penalties(penalty, ridge)
    blocks.check_stopping(tolerance, max_iterations)
    problem = LeastSquares(X, y.reshape(len(y), -1), blocks.checked_sizes(block_sizes, X.shape[1]))
    found = problem.solve(penalty, ridge, None, tolerance, max_iterations)
    coefficients = found.coefficients.reshape(-1, *y.shape[1:])
    return RegressionSolution(coefficients, found.duality_gap, found.converged)


def check_penalties(penalty: Any, ridge: Any) -> None:
    """Refuse a penalty that is not positive, or a negative ridge."""
    if not isinstance(penalty, numbers.Real) or not 0 < float(penalty) < np.inf:
        raise HdfdaError(f"penalty must be a positive number, not {penalty!r}.")
    if not isinstance(ridge, numbers.Real) or not 0 <= float(ridge) < np.inf:
        raise HdfdaError(f"ridge must be zero or a positive number, not {ridge!r}.")


class LeastSquares:
    """Data that are prepared once, to be solved at many penalties. `n` divides the squares."""

    def __init__(
        self, X: np.ndarray, Y: np.ndarray, sizes: np.ndarray, n: int | None = None
    ) -> None:
        both = np.hstack([X, Y]) / np.sqrt(n or len(X))
        if len(both) > 1.5 * both.shape[1]:  # a triangle with the same products has fewer rows
            both = np.linalg.qr(both, mode="r")
        self.X, self.Y = both[:, : X.shape[1]], both[:, X.shape[1] :]
        self.sizes = sizes[sizes > 0]

    @property
    def largest_penalty(self) -> float:
        """The least penalty at which every coefficient is zero."""
        return float(_norms(self.X.T @ self.Y, self.sizes).max(initial=0))

    def solve(
        self,
        penalty: float,
        ridge: float,
        start: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
        max_iterations: int = MAX_ITERATIONS,
    ) -> RegressionSolution:
        """Solve on the blocks that are in use or most wanted, until no other is wanted."""
        B = np.zeros((self.X.shape[1], self.Y.shape[1])) if start is None else start.copy()
        target, left = tolerance * np.vdot(self.Y, self.Y) / 2, max_iterations
        while True:
            gap, pull = _gap(self.X, self.Y, B, self.sizes, penalty, ridge)
            if gap <= target or left <= 0:
                break
            working = _norms(B, self.sizes) > 0
            wanted = np.flatnonzero(~working & (pull > penalty))
            room = max(working.sum(), _LEAST_NEW_BLOCKS)
            working[wanted[np.argsort(-pull[wanted], kind="stable")[:room]]] = True
            columns = working.repeat(self.sizes)
            data = self.X[:, columns], self.Y, B[columns], self.sizes[working]
            aim = max(target / 2, 0.01 * gap * (len(wanted) > room))
            B[columns], used = _descend(*data, penalty, ridge, aim, left)
            left -= used
        if gap > target:
            warnings.warn(
                f"The group lasso did not converge in {max_iterations:,} iterations: the duality "
                f"gap is {gap:.2g}, above the target of {target:.2g}. Raise the penalty, or add "
                "a ridge.",
                HdfdaWarning,
                stacklevel=3,
            )
        return RegressionSolution(B, gap, bool(gap <= target))


def _norms(B: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.add.reduceat((B * B).ravel(), (sizes.cumsum() - sizes) * B.shape[1]))


def _gap(
    X: np.ndarray, Y: np.ndarray, B: np.ndarray, sizes: np.ndarray, penalty: float, ridge: float
) -> tuple[float, np.ndarray]:
    """The duality gap, and the size of each block's gradient. The ridge counts as extra rows."""
    residuals = Y - X @ B
    pull = _norms(X.T @ residuals - ridge * B, sizes)
    squares = np.vdot(residuals, residuals) + ridge * np.vdot(B, B)
    share = penalty / pull.max(initial=penalty)  # of the residuals, that is dual feasible
    primal = squares / 2 + penalty * _norms(B, sizes).sum()
    dual = share * np.vdot(residuals, Y) - share**2 * squares / 2
    return max(float(primal - dual), 0.0), pull


def _descend(
    X: np.ndarray,
    Y: np.ndarray,
    B: np.ndarray,
    sizes: np.ndarray,
    penalty: float,
    ridge: float,
    target: float,
    max_iterations: int,
) -> tuple[np.ndarray, int]:
    """FISTA, which drops its momentum whenever that points uphill."""
    curvature = np.linalg.eigvalsh(X.T @ X if X.shape[1] < len(X) else X @ X.T)[-1]
    ahead, age, back = B, 0, X.T / curvature
    for iteration in range(1, max_iterations + 1):
        moved = ahead + back @ (Y - X @ ahead)
        kept = 1 - penalty / np.maximum(curvature * _norms(moved, sizes), penalty)
        moved *= (kept / (1 + ridge / curvature)).repeat(sizes)[:, None]
        change = moved - B
        age = 0 if np.vdot(ahead - moved, change) > 0 else age + 1
        B, ahead = moved, moved + age / (age + 3) * change
        if iteration % _CHECK_EVERY == 0 and _gap(X, Y, B, sizes, penalty, ridge)[0] <= target:
            break
    return B, iteration
