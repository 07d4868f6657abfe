"""The group lasso for least squares: check the input, solve, and report."""

import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hdfda import parallel
from hdfda.arrays import Frozen
from hdfda.errors import HdfdaError, HdfdaWarning
from hdfda.solvers import blocks
from hdfda.solvers.least_squares import LeastSquares

TOLERANCE = 1e-9
MAX_ITERATIONS = 1_000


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
    X: ArrayLike,
    y: ArrayLike,
    block_sizes: ArrayLike,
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
        The columns of each block, in order; one number serves all blocks.
    penalty : float
        Positive.
    ridge : float
        Zero or positive.
    tolerance : float
        The duality gap to reach, as a share of the objective at zero.
    max_iterations : int
        A solver that stops short warns, and its result is not marked as converged.

    Returns
    -------
    RegressionSolution

    References
    ----------
    Yuan and Lin (2006). Model selection and estimation in regression with grouped variables.
    Journal of the Royal Statistical Society B 68, 49-67.

    Examples
    --------
    >>> import numpy as np
    >>> from hdfda.solvers import group_lasso
    >>> solution = group_lasso(np.eye(4), [3, 4, 0.1, 0.1], block_sizes=2, penalty=0.25)
    >>> solution.coefficients.round(2).tolist()
    [2.4, 3.2, 0.0, 0.0]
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
    with parallel.blas_for(min(problem.X.shape)):
        B, gap, target = problem.solve(penalty, ridge, tolerance, max_iterations)
    if gap > target:
        warnings.warn(
            f"The group lasso did not converge in {max_iterations:,} iterations: the duality "
            f"gap is {gap:.2g}, above the target of {target:.2g}. Raise the penalty, or add "
            "a ridge.",
            HdfdaWarning,
            stacklevel=2,
        )
    return RegressionSolution(B.reshape(-1, *y.shape[1:]), gap, gap <= target)


def check_penalties(penalty: Any, ridge: Any) -> None:
    """Refuse a penalty that is not positive, or a negative ridge."""
    if not isinstance(penalty, numbers.Real) or not 0 < float(penalty) < np.inf:
        raise HdfdaError(f"penalty must be a positive number, not {penalty!r}.")
    if not isinstance(ridge, numbers.Real) or not 0 <= float(ridge) < np.inf:
        raise HdfdaError(f"ridge must be zero or a positive number, not {ridge!r}.")
