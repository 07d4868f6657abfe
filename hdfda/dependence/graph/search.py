"""What every rule for the penalty works with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.dependence.graph.covariance import Scores
from hdfda.dependence.graph.tracker import Solved, Tracker

# Enough to compare penalties. The graph that is returned is solved to the user's tolerance.
_ROUGH_TOLERANCE = 3e-5
_DISCOVERY_RATE = 0.05
_FALSE_EDGES_A_VARIABLE = 0.1


class Choice(NamedTuple):
    """A penalty with its solution, the penalties that were tried, and each pair's stability."""

    penalty: float
    solved: Solved
    tried: pd.DataFrame | None = None
    stability: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Search:
    """The scores, their S, and the solver's settings."""

    scores: Scores
    tracker: Tracker
    tolerance: float
    max_iterations: int

    def among(self, subjects: np.ndarray) -> "Search":
        """The same search on some of the subjects."""
        scores = self.scores.among(subjects)
        counts = scores.counts * (self.tracker.counts > 0)
        tracker = Tracker(scores.covariance(), scores.sizes, counts, self.tracker.solver)
        return replace(self, scores=scores, tracker=tracker)

    @property
    def largest_penalty(self) -> float:
        """The least penalty that leaves no edge."""
        return float(self.tracker.norms[self.tracker.pairs].max())

    @cached_property
    def noise_levels(self) -> np.ndarray:
        """For each pair, a norm that its block of S rarely passes by chance; shape (p, p).

        The chance is the cut-off of Benjamini and Hochberg, so that independent variables seldom
        have any edge, but never so large that false edges become common.
        """
        from scipy import special

        pairs = self.tracker.pairs
        scale, freedom = self.scores.null_law(self.tracker.S)
        chances = np.sort(special.chdtrc(freedom, self.tracker.norms**2 / scale)[pairs])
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

    def solve(
        self, penalties: np.ndarray, rough: bool = False, removed: np.ndarray | None = None
    ) -> Solved:
        """Solve at a penalty for each pair, with some variance `removed` from each score."""
        tolerance = max(self.tolerance, _ROUGH_TOLERANCE * rough)
        return self.tracker.solve(penalties, removed, tolerance, self.max_iterations)
