"""The fast solver: spectral projected gradient on the dual, with Newton steps where it is slow."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from hdfda.solvers import blocks
from hdfda.solvers.newton import newton_step
from hdfda.solvers.problem import Candidate, Problem

_MEMORY = 10  # a step need only improve on the worst of this many before it
_SUFFICIENT_GAIN = 1e-4
_CHECK_EVERY = 20
_RESCALE_EVERY = 5
_SHORTEST_STEP = 1e-10

# An easy problem is done before Newton steps would pay, and a dense graph makes them too dear.
_NEWTON_AFTER, _NEWTON_EVERY, _NEWTON_TRIES = 12, 4, 4
_NEWTON_FILL = 0.3


def solve_dual(
    problem: Problem, guesses: Iterable[np.ndarray], target_gap: float, max_iterations: int
) -> tuple[Candidate, int]:
    """Climb ``log det(S + U)`` from near one of the `guesses`, and count the iterations."""
    ascent, worth_checking = _Ascent(problem, guesses), target_gap
    newton_at, pause = _NEWTON_AFTER, _NEWTON_EVERY
    for iteration in range(max_iterations + 1):
        if iteration % _RESCALE_EVERY == 0:
            ascent.rescale()
        move, active, gain = ascent.propose()
        # The gain that a step promises falls with the gap, and costs no factorisation.
        if gain < worth_checking or (iteration + 1) % _CHECK_EVERY == 0:
            candidate = ascent.certify(active, ascent.inverse.take(problem.support(active)))
            if candidate.gap <= target_gap:
                return candidate, iteration
            worth_checking = gain * (target_gap / candidate.gap or 0.1)
        if iteration == max_iterations or not ascent.step(move, gain):
            break
        del move  # it is half as large as S
        if iteration >= newton_at and problem.counts @ active < _NEWTON_FILL * len(problem.S):
            candidate, helped = ascent.newton()
            if candidate.gap <= target_gap:
                return candidate, iteration + 1
            pause = _NEWTON_EVERY if helped else 2 * pause
            newton_at = iteration + pause
    return problem.settle(active, ascent.inverse, ascent.dual, ascent.values[-1]), iteration


class _Ascent:
    """A feasible U, the lower triangle of the inverse of S + U, and the recent objectives."""

    gradient: np.ndarray

    def __init__(self, problem: Problem, guesses: Iterable[np.ndarray]) -> None:
        self.problem, self.steps = problem, _Steps(1.0)
        self.values: deque[float] = deque(maxlen=_MEMORY)
        self._go(*problem.feasible_point(guesses))

    def rescale(self) -> None:
        """Scale the gradient by about the diagonal of the Hessian's inverse."""
        variances = 1 / self.inverse.diagonal()
        self.scale = np.outer(variances, variances).take(self.problem.places)

    def propose(self) -> tuple[np.ndarray, np.ndarray, float]:
        """A gradient step, the pairs that it takes to the boundary, and its promised gain."""
        move = self.dual + self.steps.length * self.scale * self.gradient
        active = self.problem.project(move, self.scale)
        move -= self.dual
        return move, active, 2 * self.gradient @ move

    def step(self, move: np.ndarray, gain: float) -> bool:
        """Shorten `move`, in place, until it is good enough, and take it; False if none is."""
        share = 1.0
        while share > _SHORTEST_STEP:
            change = self.gradient
            if self._try(self.dual + move, min(self.values) + _SUFFICIENT_GAIN * share * gain):
                change -= self.gradient
                self.steps.learn(move, change, self.scale)
                return True
            share *= 0.3
            move *= 0.3
        return False

    def newton(self) -> tuple[Candidate, bool]:
        """Try a Newton step. Returns the precision that it gives, and whether it was taken."""
        del self.gradient  # to make room
        step, active, entries = newton_step(self.problem, self.dual, self.inverse, self.scale)
        for _ in range(_NEWTON_TRIES):
            self.problem.project(dual := self.dual + step, self.scale)
            if self._try(dual, self.values[-1]):
                self.values, self.steps = deque([self.values[-1]], _MEMORY), _Steps(0.3)
                return self.certify(active, entries), True
            step /= 2
        self.gradient = self.inverse.take(self.problem.places)
        return self.certify(active, entries), False

    def certify(self, active: np.ndarray, entries: np.ndarray) -> Candidate:
        """See `Problem.certify`."""
        return self.problem.certify(active, entries, self.dual, self.values[-1])

    def _try(self, dual: np.ndarray, to_beat: float) -> bool:
        factor = self.problem.factor(dual)
        if factor is None or not blocks.log_determinant(factor) >= to_beat:
            return False
        self._go(dual, factor)
        return True

    def _go(self, dual: np.ndarray, factor: np.ndarray) -> None:
        self.values.append(blocks.log_determinant(factor))
        self.dual, self.inverse = dual, blocks.invert(factor)
        self.gradient = self.inverse.take(self.problem.places)


class _Steps:
    """The long step of Barzilai and Borwein, or the least recent short one if the two disagree."""

    def __init__(self, length: float) -> None:
        self.length, self._agreement = length, 0.5
        self._short: deque[float] = deque(maxlen=4)

    def learn(self, move: np.ndarray, change: np.ndarray, scale: np.ndarray) -> None:
        if (curvature := move @ change) <= 0:
            return
        long = move @ (move / scale) / curvature
        self._short.append(curvature / (change @ (change * scale)))
        agree = self._short[-1] >= self._agreement * long
        self.length = long if agree else min(self._short)
        self._agreement *= 1.1 if agree else 0.9
