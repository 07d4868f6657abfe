"""The problem as stated in cvxpy: the readable definition, and the check on the fast solver."""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from hdfda.errors import HdfdaError
from hdfda.solvers import blocks
from hdfda.solvers.problem import Candidate, Problem

# Each iteration takes the eigenvalues of a matrix twice this size, and thousands may be needed.
MOST_COLUMNS = 400


def solve_conic(
    problem: Problem, guesses: Iterable[np.ndarray], target_gap: float, max_iterations: int
) -> tuple[Candidate, int]:
    """Solve the primal with SCS, and count its iterations."""
    import cvxpy

    start = problem.feasible_point(guesses)  # proves that there is a minimum, and bounds it
    S = np.zeros((problem.size, problem.size))
    S.ravel()[problem.places] = problem.S
    S += S.T + np.eye(problem.size)
    theta = cvxpy.Variable(S.shape, symmetric=True)
    penalty = cvxpy.Parameter(len(problem.radii), nonneg=True, value=problem.radii)
    entries = _by_pair(problem) @ cvxpy.vec(theta, order="C")
    norms = cvxpy.norm(cvxpy.reshape(entries, (len(problem.radii), -1), order="C"), 2, axis=1)
    objective = cvxpy.sum(cvxpy.multiply(S, theta)) - cvxpy.log_det(theta) + 2 * penalty @ norms
    stated = cvxpy.Problem(cvxpy.Minimize(objective))
    accuracy = target_gap / problem.size
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the gap says how much
        try:
            stated.solve("SCS", eps=accuracy, max_iters=max_iterations, ignore_dpp=True)
        except cvxpy.SolverError as error:
            raise _failure("it failed") from error
    precision = np.array(theta.value, dtype=float, order="C")
    if theta.value is None or np.linalg.eigvalsh(precision)[0] <= 0:
        raise _failure(f"it stopped with the status {stated.status!r}")

    # At the solution U + Theta lies outside the feasible set for the edges, and only for them.
    ahead = precision.take(problem.places) / np.mean(precision.diagonal() ** 2)
    dual = (np.linalg.inv(precision) - S).take(problem.places) + ahead
    active = problem.project(dual)
    factor = problem.factor(dual)
    dual, factor = start if factor is None else (dual, factor)
    candidate = problem.settle(active, precision, dual, blocks.log_determinant(factor))
    return candidate, stated.solver_stats.num_iters or 0


def _by_pair(problem: Problem) -> sparse.csr_array:
    """Takes a flattened precision to a row of weighted entries a pair, padded with zeros."""
    width, pair = problem.counts.max(), blocks.owners(problem.counts)
    rows = pair * width + np.arange(len(pair)) - problem.starts[pair]
    shape = len(problem.counts) * width, problem.size**2
    return sparse.csr_array((1 / problem.weights, (rows, problem.places)), shape=shape)


def _failure(cause: str) -> HdfdaError:
    return HdfdaError(
        f"cvxpy did not converge to a positive definite precision: {cause}. Raise max_iterations, "
        "or use solver='dual'."
    )
