"""Solve one S at one penalty after another."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.solvers import blocks
from hdfda.solvers.graphical import GraphicalSolution, group_graphical_lasso

_MARGIN = 0.02  # the share by which a repaired S is drawn toward its diagonal blocks


class Solved(NamedTuple):
    """A solution, its (p, p) penalties, and how far S was moved for it; see `Graph`."""

    solution: GraphicalSolution
    penalties: np.ndarray
    repair: float


class Tracker:
    """Starts each solve from the one before, and repairs an indefinite S as far as it must.

    Absent curves, removing shared errors and smoothing can all make S indefinite, and then the
    objective has no minimum at a small penalty. Replacing S by a definite matrix would weaken
    every edge. It is enough that such a matrix lies within the penalty of S, so a block is moved
    only as far as brings it within half the penalty.
    """

    def __init__(self, S: np.ndarray, sizes: np.ndarray, counts: np.ndarray, solver: str) -> None:
        self.S, self.sizes, self.counts, self.solver = S, sizes, counts, solver
        self.pairs = np.triu(counts > 0, 1)
        self.norms = blocks.block_norms(S, sizes)
        self._last: list[np.ndarray] = []

    def solve(
        self,
        penalties: np.ndarray,
        tolerance: float,
        max_iterations: int,
    ) -> Solved:
        """Solve at a penalty for each pair. A pair that is not estimable is ruled out."""
        penalties = np.where(self.counts > 0, penalties, np.inf)
        S, repair, guesses = self.S, 0.0, self._last
        if self._definite is not None:
            target, distance = self._definite
            excess = np.maximum(distance - penalties / 2, 0) * (self.pairs | self.pairs.T)
            repair, guesses = float(excess.max()), [*guesses, target]
            if repair:
                shares = excess / (distance + (excess == 0))
                S = (target - S) * blocks.spread(shares, self.sizes) + S
        solution = group_graphical_lasso(
            S,
            self.sizes,
            penalties,
            self.solver,
            tolerance=tolerance,
            max_iterations=max_iterations,
            guesses=guesses,
        )
        self._last = [solution.covariance.astype(np.float32)]  # as good a start, in half the room
        return Solved(solution, penalties, repair)

    @cached_property
    def _definite(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A definite matrix near S with its diagonal blocks, and how far each block is from S."""
        S, sizes = self.S, self.sizes
        if blocks.cholesky(S + 1e-10 * np.eye(len(S))) is not None:
            return None
        values, vectors = np.linalg.eigh(S)
        root = vectors[:, values > 0] * np.sqrt(values[values > 0])
        del vectors  # it is as large as S
        slices = blocks.block_slices(sizes)
        for own in slices:
            root[own] = blocks.matrix_power(root[own] @ root[own].T, -0.5) @ root[own]
            root[own] = blocks.matrix_power(S[own, own], 0.5) @ root[own]
        target = (1 - _MARGIN) * (root @ root.T)
        for own in slices:
            target[own, own] = S[own, own]
        target = target.astype(np.float32)  # far within the margin, in half the room
        return target, blocks.block_norms(target - S, sizes)
