"""The default rule: test each pair given the variables that separate it, and control the FDR.

In an undirected graph, two variables with no edge are independent given any set that blocks every
path between them. A working graph supplies these sets. Pairs join it and leave it by their tests,
strongest first, until it is stable. Each pair's p-value is that of its test in this graph.

A q-value counts two kinds of false edge. Chance ones are counted as Benjamini and Hochberg do.
A misplaced one joins j to k when j depends only on k's neighbour m; the odds of that are taken to
be the ratio of the p-values of (j, k) and (j, m).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hdfda.dependence.graph.independence import Independence
from hdfda.dependence.graph.separators import Separators, Variables
from hdfda.inference.multiplicity import benjamini_hochberg

# A true edge that the working graph lacks leaves a path open, so its rate is never below this.
_WORKING_RATE = 0.05
# Blocking a path costs power. One is left open if it can carry only this many standard errors.
_NEGLIGIBLE = 0.25
_STRONG = 0.7
_LEAST_LOG_ODDS = -10.0
_MOST_ROUNDS = 30
_PROPOSALS = 4  # for each variable in a round
_CLEARLY_NULL = np.log(0.05)  # above this, a screen's p-value stands


class Tested(NamedTuple):
    """Each pair's p-value, q-value and same-time z value; (k, k), with 1, 1 and 0 if untested.

    There are `too_few_subjects` if a lone correlation of 0.7 would usually be missed.
    """

    p_values: np.ndarray
    q_values: np.ndarray
    z: np.ndarray
    too_few_subjects: bool


def stepwise(tests: Independence, q: float) -> Tested:
    """Test the estimable pairs, for a false discovery rate of `q`."""
    from scipy.special import ndtri

    graph = WorkingGraph.found(tests, q)
    log_p, z = graph.confirmed()
    p_values = np.exp(log_p)
    q_values = benjamini_hochberg(p_values)

    found = np.flatnonzero(q_values <= graph.rate)
    misplaced = graph.misplacement(found)
    order = np.argsort(q_values[found] + misplaced, kind="stable")
    found, misplaced = found[order], misplaced[order]
    false = np.maximum.accumulate(p_values[found]) * len(p_values) + np.cumsum(misplaced)
    rates = false / np.arange(1, len(found) + 1)
    q_values[found] = np.minimum.accumulate(rates[::-1])[::-1].clip(q_values[found], 1)

    shape = tests.is_estimable.shape
    results = np.ones(shape), np.ones(shape), np.zeros(shape)
    for full, own in zip(results, (p_values, q_values, z), strict=True):
        full[graph.first, graph.second] = full[graph.second, graph.first] = own
    count = np.median(tests.effective_counts[graph.first, graph.second]) - tests.n_terms
    expected = np.arctanh(_STRONG) * np.sqrt(max(count - 2, 0))  # Fisher's z
    return Tested(*results, bool(expected < -ndtri(q / len(p_values) / 2)))


class WorkingGraph:
    """The edges so far, by their numbers among the estimable pairs, and each pair's last screen."""

    def __init__(self, tests: Independence, rate: float) -> None:
        self.tests, self.test, self.rate = tests, cache(tests.test), rate
        self.first, self.second = np.nonzero(np.triu(tests.is_estimable, 1))
        self.ends = list(zip(self.first.tolist(), self.second.tolist(), strict=True))
        self.edges: set[int] = set()
        self.log_p, self.z = np.zeros((2, len(self.ends)))
        self.given: list[Variables] = [(-1,)] * len(self.ends)
        # A path carries at most the product of its edges' correlations.
        error = 1 / np.sqrt(np.max(tests.effective_counts * tests.pairs.sizes))
        lengths = -np.log(tests.largest_correlations().clip(1e-9, 1 - 1e-9))
        self.separators = Separators(lengths, -np.log(_NEGLIGIBLE * error), tests.pairs.sizes)

    @classmethod
    def found(cls, tests: Independence, q: float) -> "WorkingGraph":
        """Prune and grow from no edge until a graph comes up for the second time."""
        graph, seen = cls(tests, max(q, _WORKING_RATE)), set()
        for _ in range(_MOST_ROUNDS):
            graph._prune()
            graph._screen_all()
            graph._grow()  # last, so that a search that goes in circles ends with no path left open
            if (state := frozenset(graph.edges)) in seen:
                break
            seen.add(state)
        graph._screen_all()
        return graph

    def confirmed(self) -> tuple[np.ndarray, np.ndarray]:
        """The log p-values and z values, by the full test wherever they could matter."""
        log_p, z = self.log_p.copy(), self.z.copy()
        for pair in np.flatnonzero(log_p <= _CLEARLY_NULL):
            (log_p[pair],), (z[pair],) = self.test(*self.ends[pair], self.given[pair])
        return log_p, z

    def misplacement(self, pairs: np.ndarray) -> np.ndarray:
        """For each pair, the chance that one of its ends belongs to a neighbour of the other."""
        neighbours, rivalries = self.separators.neighbours, []
        for place, pair in enumerate(pairs.tolist()):
            (j, k), given = self.ends[pair], self._separator(pair)
            for end, other in ((j, k), (k, j)):
                rivals = sorted(neighbours[other] - neighbours[end] - {end, *given})
                rivalries += [(place, end, other, rival, given) for rival in rivals]
        places = np.array([own[0] for own in rivalries], int)
        screen = self.tests.screen_each
        rivals_log_p = screen([(j, m, N) for _, j, _, m, N in rivalries]).log_p
        log_odds = self.log_p[pairs[places]] - rivals_log_p
        # A rival that is better measured has the smaller p-value even if it is further away. So
        # the two are also compared given each other.
        close = np.flatnonzero(log_odds > _LEAST_LOG_ODDS)
        rows = [rivalries[own] for own in close]
        against = screen([(j, k, (*N, m)) for _, j, k, m, N in rows]).log_p
        against -= screen([(j, m, (*N, k)) for _, j, k, m, N in rows]).log_p
        log_odds[close] = np.minimum(log_odds[close], against)
        odds = np.bincount(places, np.exp(log_odds.clip(max=50)), len(pairs))
        return odds / (1 + odds)

    def _screen_all(self) -> None:
        """Bring the screens up to date."""
        before, self.given = self.given, [self.separators.between(*own) for own in self.ends]
        changed = [pair for pair, given in enumerate(self.given) if given != before[pair]]
        queries = [(*self.ends[pair], self.given[pair]) for pair in changed]
        self.log_p[changed], self.z[changed] = self.tests.screen_each(queries)

    def _grow(self) -> None:
        """Add the pairs that pass, strongest first, each tested in the graph as it then is."""
        proposals = [0] * len(self.tests.is_estimable)
        for pair in np.argsort(self.log_p, kind="stable").tolist():
            (j, k), level = self.ends[pair], self._level(len(self.edges) + 1)
            if self.log_p[pair] > level:
                break
            if pair in self.edges or min(proposals[j], proposals[k]) >= _PROPOSALS:
                continue
            passes = self._log_p(pair) <= level
            if passes or self._separator(pair) != self.given[pair]:
                proposals[j], proposals[k] = proposals[j] + 1, proposals[k] + 1
            if passes:
                self._toggle(pair)

    def _prune(self) -> None:
        """Remove the edges that fail, weakest first, each tested in the graph as it then is."""
        for pair in sorted(sorted(self.edges), key=self._log_p, reverse=True):
            if self._log_p(pair) > self._level(len(self.edges)):
                self._toggle(pair)

    def _separator(self, pair: int) -> Variables:
        return self.separators.between(*self.ends[pair])

    def _log_p(self, pair: int) -> float:
        return float(self.test(*self.ends[pair], self._separator(pair)).log_p[0])

    def _level(self, n_edges: int) -> float:
        """The log of the Benjamini-Hochberg level of the last of so many discoveries."""
        return math.log(self.rate * min(n_edges / len(self.ends), 1))

    def _toggle(self, pair: int) -> None:
        self.edges ^= {pair}
        self.separators.toggle(*self.ends[pair])
