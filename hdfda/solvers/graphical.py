"""The group graphical lasso: check the input, split it into connected parts, and solve each."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hdfda import parallel
from hdfda.arrays import Frozen
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, TooLargeError, check_choice
from hdfda.solvers import blocks, conic
from hdfda.solvers.dual import solve_dual
from hdfda.solvers.problem import Problem

SOLVERS = ("auto", "dual", "cvxpy")
TOLERANCE = 1e-9
MAX_ITERATIONS = 10_000

_LEAST_EIGENVALUE = 1e-13  # of a diagonal block, over its largest


@dataclass(frozen=True, eq=False, repr=False)
class GraphicalSolution(Frozen):
    """A solution of the group graphical lasso, with the proof of its accuracy.

    Attributes
    ----------
    precision : ndarray of shape (m, m)
        Symmetric and positive definite. The block of a pair with no edge is exactly zero.
    covariance : ndarray of shape (m, m)
        The dual solution S + U, which is the inverse of `precision` at the optimum.
    adjacency : ndarray of shape (p, p)
    objective : float
    duality_gap : float
        ``objective - log det(covariance) - m``. The minimum is at most this far below `objective`.
    converged : bool
        Whether the gap is within the tolerance.
    iterations : int
        The most that a connected part took.
    solver : str
    """

    precision: np.ndarray
    covariance: np.ndarray
    adjacency: np.ndarray
    objective: float
    duality_gap: float
    converged: bool
    iterations: int
    solver: str

    def __repr__(self) -> str:
        return (
            f"GraphicalSolution: {self.adjacency.sum() // 2:,} edges among "
            f"{len(self.adjacency):,} blocks; objective {self.objective:.8g}, duality gap "
            f"{self.duality_gap:.2g}{'' if self.converged else ' (NOT converged)'}"
        )


class _Part(NamedTuple):
    where: Any
    precision: np.ndarray
    covariance: np.ndarray
    objective: float
    gap: float = 0.0
    iterations: int = 0


def group_graphical_lasso(
    S: ArrayLike,
    block_sizes: ArrayLike,
    penalty: ArrayLike,
    solver: str = "auto",
    *,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    guesses: Sequence[np.ndarray] = (),
) -> GraphicalSolution:
    """Minimise ``tr(S Theta) - log det Theta + penalty * sum over j != k of ||Theta_jk||_F``.

    Parameters
    ----------
    S : array of shape (m, m)
        Symmetric, with positive definite diagonal blocks. It may be singular. If it is indefinite,
        it is refused unless a definite matrix is found within the penalty of it.
    block_sizes : int, or sequence of p ints
        The columns of each block, in order; one number serves all blocks.
    penalty : float, or symmetric array of shape (p, p)
        Infinity rules an edge out.
    solver : {"auto", "dual", "cvxpy"}
        "auto" is "dual", which is the faster at every size.
    tolerance : float
        The duality gap to reach, for each column of S. It does not depend on the scale of S.
    max_iterations : int
        A solver that stops short warns, and its result is not marked as converged.
    guesses : sequence of arrays of shape (m, m)
        Covariances to start from, best first, such as that of the solution at a nearby penalty.

    Returns
    -------
    GraphicalSolution

    Examples
    --------
    >>> from hdfda.solvers import group_graphical_lasso
    >>> S = [[1.0, 0.6, 0.1], [0.6, 1.0, 0.1], [0.1, 0.1, 1.0]]
    >>> group_graphical_lasso(S, block_sizes=1, penalty=0.2).adjacency.astype(int).tolist()
    [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    """
    from scipy.sparse.csgraph import connected_components

    check_choice("solver", solver, SOLVERS)
    blocks.check_stopping(tolerance, max_iterations)
    S = _checked_matrix(S)
    sizes = blocks.checked_sizes(block_sizes, len(S))
    penalties = _checked_penalties(penalty, len(sizes))
    _check_diagonal(S, sizes)
    if any(np.shape(guess) != S.shape for guess in guesses):
        raise HdfdaError(f"guesses must be a list of matrices with the shape of S, {S.shape}.")

    # Blocks that no chain of large entries joins are independent at the optimum, exactly.
    _, part_of = connected_components(blocks.block_norms(S, sizes) > penalties, directed=False)
    part_of_column = part_of.repeat(sizes)
    if solver == "cvxpy" and (largest := np.bincount(part_of_column).max()) > conic.MOST_COLUMNS:
        raise TooLargeError(
            f"A connected part of this problem has {largest:,} columns, over the limit of "
            f"{conic.MOST_COLUMNS} for solver='cvxpy'. Use solver='dual'."
        )
    solve = conic.solve_conic if solver == "cvxpy" else solve_dual
    adjacency, parts = np.zeros(penalties.shape, dtype=bool), []
    for label in np.unique(part_of_column):
        members, columns = np.flatnonzero(part_of == label), np.flatnonzero(part_of_column == label)
        own: Any = np.ix_(columns, columns) if len(columns) < len(S) else ...
        if len(members) == 1:
            inverse = blocks.mirrored(np.linalg.inv(S[own]))
            parts.append(_Part(own, inverse, S[own], len(columns) + np.linalg.slogdet(S[own])[1]))
            continue
        among = np.ix_(members, members)
        problem = Problem(S[own], sizes[members], penalties[among])
        starts = (guess[own] for guess in guesses)
        with parallel.blas_for(len(columns)):
            best, count = solve(problem, starts, tolerance * len(columns), max_iterations)
            matrices = problem.precision(best), problem.shift(best) + S[own]
        parts.append(_Part(own, *matrices, best.objective + problem.log_scale, best.gap, count))
        adjacency[among] = blocks.block_sums(matrices[0] != 0, sizes[members]) > 0
        del problem, best, matrices

    # These are made last, so that they take no memory while a large part is solved.
    precision, covariance = np.zeros(S.shape), np.zeros(S.shape)
    for part in parts:
        precision[part.where], covariance[part.where] = part.precision, part.covariance
    objective, gap = sum(part.objective for part in parts), sum(part.gap for part in parts)
    iterations = max(part.iterations for part in parts)
    converged = bool(gap <= tolerance * len(S))
    if not converged:
        warnings.warn(
            f"The graphical lasso did not converge: after {iterations:,} iterations the duality "
            f"gap is {gap:.2g}, above the target of {tolerance * len(S):.2g}, so the edges may be "
            "wrong. Raise max_iterations or the penalty.",
            HdfdaWarning,
            stacklevel=2,
        )
    np.fill_diagonal(adjacency, False)
    name = "dual" if solver == "auto" else solver
    return GraphicalSolution(
        precision, covariance, adjacency, float(objective), gap, converged, iterations, name
    )


def _checked_matrix(given: Any) -> np.ndarray:
    S = blocks.finite_array("S", given)
    if S.ndim != 2 or S.shape[0] != S.shape[1] or not S.size:
        raise HdfdaError(f"S must be a square covariance matrix, but has the shape {S.shape}.")
    if np.array_equal(S, S.T):
        return S
    deviations = np.sqrt(abs(S.diagonal()))
    if (abs(S - S.T) > 1e-6 * np.outer(deviations, deviations)).any():
        raise HdfdaError("S must be symmetric. If it nearly is, pass (S + S.T) / 2.")
    return (S + S.T) / 2


def _checked_penalties(penalty: Any, p: int) -> np.ndarray:
    given = np.asarray(penalty)
    shaped = given.dtype.kind in "iuf" and given.shape in [(), (p, p)]
    if not (shaped and (given >= 0).all() and np.allclose(given, given.T, atol=0)):
        raise HdfdaError(
            f"penalty must be zero or more: a number, or a symmetric ({p}, {p}) array; "
            f"not {penalty!r}."
        )
    return np.broadcast_to(given, (p, p))


def _check_diagonal(S: np.ndarray, sizes: np.ndarray) -> None:
    for j, own in enumerate(blocks.block_slices(sizes)):
        values = np.linalg.eigvalsh(S[own, own])
        if len(values) and values[0] <= _LEAST_EIGENVALUE * abs(values[-1]):
            raise DataError(
                f"Diagonal block {j} of S is not positive definite (its least eigenvalue is "
                f"{values[0]:.3g}), as for a constant variable or a repeated column. It has no "
                "penalty, so its precision would be infinite. Leave those columns out."
            )
