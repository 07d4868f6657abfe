"""What every rule for the penalty works with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.dependence.graph.covariance import Source, score_source
from hdfda.dependence.graph.independence import Independence
from hdfda.dependence.graph.stepwise import Tested
from hdfda.dependence.graph.tracker import Solved, Tracker
from hdfda.solvers import blocks

# Enough to compare penalties. The graph that is returned is solved to the user's tolerance.
_ROUGH_TOLERANCE = 3e-5
_DISCOVERY_RATE = 0.05
_FALSE_EDGES_A_VARIABLE = 0.1


class Choice(NamedTuple):
    """A penalty with its solution, and what the rule learnt on the way; see `Graph`."""

    penalty: float
    solved: Solved
    tried: pd.DataFrame | None = None
    stability: np.ndarray | None = None
    tested: Tested | None = None


@dataclass(frozen=True, eq=False)
class Search:
    """S, the `tests` that it came from unless it is of the surfaces, and the solver's settings."""

    source: Source
    tests: Independence | None
    solver: str
    tolerance: float
    max_iterations: int

    @cached_property
    def tracker(self) -> Tracker:
        """What solves this S."""
        return Tracker(self.source.S, self.source.sizes, self.source.counts, self.solver)

    def among(self, subjects: np.ndarray) -> "Search":
        """The same search on the subjects that are marked."""
        assert self.tests is not None
        source = score_source(self.tests.among(subjects), True, self.tests)
        counts = source.counts * (self.source.counts > 0)
        return replace(self, source=replace(source, counts=counts), tests=None)

    @property
    def largest_penalty(self) -> float:
        """The least penalty that leaves no edge."""
        return float(self.tracker.norms[self.tracker.pairs].max())

    @cached_property
    def noise_levels(self) -> np.ndarray:
        """For each pair, a norm that its block of S rarely passes by chance; shape (k, k).

        If two variables are independent, the squared norm is about a multiple of a chi-square. The
        chance is the cut-off of Benjamini and Hochberg, but never so large that false edges become
        common.
        """
        from scipy import special

        source, pairs, norms = self.source, self.tracker.pairs, self.tracker.norms
        traces = np.bincount(blocks.owners(source.sizes), source.S.diagonal())
        freedom = np.outer(each := (traces / norms.diagonal()) ** 2, each)
        scale = np.outer(traces, traces) / source.effective_counts.clip(1) / freedom
        chances = np.sort(special.chdtrc(freedom, norms**2 / scale)[pairs])
        steps = _DISCOVERY_RATE * np.arange(1, len(chances) + 1) / len(chances)
        cutoff = steps[chances <= steps].max(initial=steps[0])
        chance = min(cutoff, 2 * _FALSE_EDGES_A_VARIABLE / len(pairs), 0.01)
        return np.sqrt(scale * special.chdtri(freedom, chance))

    @property
    def noise_level(self) -> float:
        """That of the typical pair."""
        return float(np.median(self.noise_levels[self.tracker.pairs]))

    def at(self, penalty: float, rough: bool = False) -> Solved:
        """Solve at one penalty.

        A pair that fewer subjects inform is noisier. It pays more, in proportion, but never more
        than its noise level: a clear edge is not weakened, and an unclear one is not let in.
        """
        counts = self.tracker.counts
        noisier = penalty * np.sqrt(counts[self.tracker.pairs].max(initial=1) / counts.clip(1))
        if (noisier[self.tracker.pairs] > penalty).any():
            return self.solve(np.maximum(penalty, np.minimum(noisier, self.noise_levels)), rough)
        return self.solve(np.full(counts.shape, float(penalty)), rough)

    def solve(self, penalties: np.ndarray, rough: bool = False) -> Solved:
        """Solve at a penalty for each pair."""
        tolerance = max(self.tolerance, _ROUGH_TOLERANCE * rough)
        return self.tracker.solve(penalties, tolerance, self.max_iterations)
