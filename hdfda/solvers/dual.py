"""The fast solver: spectral projected gradient on the dual, at one Cholesky inverse a step."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from hdfda.solvers import blocks
from hdfda.solvers.problem import Candidate, Problem

_MEMORY = 10  # a step need only improve on the worst of this many before it
_SUFFICIENT_GAIN = 1e-4
_CHECK_EVERY = 20
_RESCALE_EVERY = 5
_SHORTEST_STEP = 1e-10


def solve_dual(
    problem: Problem, guesses: Sequence[np.ndarray], target_gap: float, max_iterations: int
) -> tuple[Candidate, int]:
    """Climb ``log det(S + U)`` from near one of the `guesses`, and count the iterations."""
    dual, inverse = problem.feasible_point(guesses)
    values = deque([blocks.log_determinant(inverse)], maxlen=_MEMORY)
    inverse = blocks.invert(inverse)
    gradient = inverse.take(problem.places)
    steps, worth_checking = _Steps(), target_gap

    for iteration in range(max_iterations + 1):
        if iteration % _RESCALE_EVERY == 0:  # about the diagonal of the Hessian's inverse
            scale = np.outer(variances := 1 / inverse.diagonal(), variances).take(problem.places)
        move = dual + steps.length * scale * gradient
        active = problem.project(move, scale)
        move -= dual
        gain = 2 * gradient @ move
        # The gain that a step promises falls with the gap, and costs no factorisation.
        if gain < worth_checking or (iteration + 1) % _CHECK_EVERY == 0:
            candidate = problem.certify(inverse.copy(), active, dual, values[-1])
            if candidate.gap <= target_gap:
                return candidate, iteration
            worth_checking = gain * target_gap / candidate.gap
            del candidate  # it is as large as S
        if iteration == max_iterations:
            break
        if (reached := _search(problem, dual, move, gain, min(values))) is None:
            break
        values.append(blocks.log_determinant(reached))
        inverse = blocks.invert(reached)
        change, gradient = gradient, inverse.take(problem.places)
        change -= gradient
        dual += move
        steps.learn(move, change, scale)
    return problem.certify(inverse, active, dual, values[-1]), iteration


class _Steps:
    """The long step of Barzilai and Borwein, or the least recent short one if the two disagree."""

    def __init__(self) -> None:
        self.length, self._agreement = 1.0, 0.5
        self._short: deque[float] = deque(maxlen=4)

    def learn(self, move: np.ndarray, change: np.ndarray, scale: np.ndarray) -> None:
        if (curvature := move @ change) <= 0:
            return
        long = move @ (move / scale) / curvature
        self._short.append(curvature / (change @ (change * scale)))
        agree = self._short[-1] >= self._agreement * long
        self.length = long if agree else min(self._short)
        self._agreement *= 1.1 if agree else 0.9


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
