"""The fast solver: spectral projected gradient on the dual, at one Cholesky inverse a step."""

from collections import deque

import numpy as np

from hdfda.solvers import blocks
from hdfda.solvers.problem import Candidate, Problem

_MEMORY = 10  # a step need only improve on the worst of this many before it
_SUFFICIENT_GAIN = 1e-4
_CHECK_EVERY = 20
_SHORTEST_STEP = 1e-10


def solve_dual(
    problem: Problem, start: tuple[np.ndarray, np.ndarray], target_gap: float, max_iterations: int
) -> tuple[Candidate, int]:
    """Climb ``log det(S + U)`` from a feasible `start`, and count the iterations."""
    dual, factor = start
    values = deque([blocks.log_determinant(factor)], maxlen=_MEMORY)
    inverse = blocks.invert(factor)
    gradient = inverse.take(problem.places)
    step = 1 / np.mean(inverse.diagonal() ** 2)

    for iteration in range(max_iterations + 1):
        move = dual + step * gradient
        active = problem.project(move)
        move -= dual
        gain = 2 * gradient @ move
        # The gain that a step promises is about the gap or less, and costs no factorisation.
        if gain < target_gap or (iteration + 1) % _CHECK_EVERY == 0:
            candidate = problem.certify(inverse.copy(), active, dual, values[-1])
            if candidate.gap <= target_gap:
                return candidate, iteration
        if iteration == max_iterations:
            break
        if (reached := _search(problem, dual, move, gain, min(values))) is None:
            break
        values.append(blocks.log_determinant(reached))
        inverse = blocks.invert(reached)
        change, gradient = gradient, inverse.take(problem.places)
        change -= gradient
        dual += move
        # The two steps of Barzilai and Borwein, in turn.
        if (curvature := move @ change) > 0:
            step = curvature / (change @ change) if iteration % 2 else move @ move / curvature
    return problem.certify(inverse, active, dual, values[-1]), iteration


def _search(
    problem: Problem, dual: np.ndarray, move: np.ndarray, gain: float, to_beat: float
) -> np.ndarray | None:
    """Shorten `move`, in place, until it is good enough. Returns the factor where it leads."""
    share = 1.0
    while share > _SHORTEST_STEP:
        factor = problem.factor(dual + move)
        wanted = to_beat + _SUFFICIENT_GAIN * share * gain
        if factor is not None and blocks.log_determinant(factor) >= wanted:
            return factor
        share *= 0.3
        move *= 0.3
    return None
