"""The rules that choose the edges, or the penalty."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from hdfda.dependence.graph.search import Choice, Search
from hdfda.dependence.graph.stepwise import stepwise
from hdfda.errors import DataError, HdfdaWarning
from hdfda.solvers import blocks

_LADDER = 0.9 ** np.arange(45)
_PATIENCE = 3
_EBIC_GAMMA = 0.5
_FOLDS = 5
_SUBSAMPLES = 20
_MOST_INSTABILITY = 0.05
_BISECTIONS = 40


def by_tests(search: Search, q: float) -> Choice:
    """Keep the pairs with a q-value of at most `q`, and fit the precision on those edges alone."""
    assert search.tests is not None
    tested = stepwise(search.tests, q)
    return Choice(0.0, search.solve(np.where(tested.q_values <= q, 0.0, np.inf)), tested=tested)


def extended_bic(search: Search) -> Choice:
    """The criterion of Foygel and Drton, with the degrees of freedom of a group lasso."""
    tracker, sizes = search.tracker, search.source.sizes
    n = tracker.counts[tracker.pairs].mean()

    def criterion(penalty: float) -> float:
        solved = search.at(penalty, rough=True)
        solution, edges = solved.solution, np.triu(solved.solution.adjacency)
        # Taken from the objective, the deviance is that of the repaired S, and so has a minimum.
        paid = 2 * solved.penalties[edges] @ blocks.block_norms(solution.precision, sizes)[edges]
        fitted = blocks.block_norms(solution.covariance, sizes)[edges]
        freedom = 1 + (np.outer(sizes, sizes)[edges] - 1) * fitted / (fitted + penalty)
        cost = np.log(n) * freedom.sum() + 4 * _EBIC_GAMMA * np.log(len(sizes)) * edges.sum()
        return n * (solution.objective - paid) + cost

    return _minimise(search, criterion, "ebic")


def cross_validation(search: Search) -> Choice:
    """The best Gaussian likelihood of held-out subjects."""
    fold = np.arange(_check_subjects(search)) % _FOLDS
    trained = [search.among(fold != f) for f in range(_FOLDS)]
    held = []
    for own in (search.among(fold == f).source for f in range(_FOLDS)):
        held.append(np.where(blocks.spread(own.counts > 0, own.sizes), own.S, search.source.S))

    def criterion(penalty: float) -> float:
        precisions = (own.at(penalty, rough=True).solution.precision for own in trained)
        return float(np.mean(list(map(_deviance, held, precisions))))

    return _minimise(search, criterion, "deviance")


def stability(search: Search) -> Choice:
    """StARS (Liu, Roeder and Wasserman): the least penalty at which subsamples mostly agree.

    Disagreement above the noise level does not count. There it is true edges that are entering,
    and with few variables that alone would stop the search at an empty graph.
    """
    n, rng = _check_subjects(search), np.random.default_rng(0)
    size = int(min(0.8 * n, 10 * np.sqrt(n)))
    subsamples = [search.among(rng.permutation(n) < size) for _ in range(_SUBSAMPLES)]
    tried, chosen = {}, None
    for penalty in _ladder(search):
        shares = np.mean([own.at(penalty, rough=True).solution.adjacency for own in subsamples], 0)
        tried[penalty] = np.mean((2 * shares * (1 - shares))[search.tracker.pairs])
        unstable = tried[penalty] > _MOST_INSTABILITY
        if chosen and unstable and penalty < search.noise_level * np.sqrt(n / size):
            break
        chosen = penalty, shares
    assert chosen is not None
    return Choice(chosen[0], search.at(chosen[0]), _table(tried, "instability"), chosen[1])


def with_edges(search: Search, wanted: int) -> Choice:
    """Bisect for a penalty that leaves `wanted` edges."""
    high, low = search.largest_penalty, 0.0
    tried = {high: 0}
    while wanted not in tried.values() and len(tried) < _BISECTIONS:
        penalty = np.sqrt(high * low) if low else 0.8 * high
        solved = search.at(penalty)
        tried[penalty] = solved.solution.adjacency.sum() // 2
        if tried[penalty] == wanted:
            return Choice(penalty, solved, _table(tried, "edges"))
        high, low = (penalty, low) if tried[penalty] < wanted else (high, penalty)
    penalty = min(tried, key=lambda own: abs(tried[own] - wanted))
    if tried[penalty] != wanted:
        warnings.warn(
            f"No penalty was found that leaves {wanted} edges. The nearest has {tried[penalty]}.",
            HdfdaWarning,
            stacklevel=3,
        )
    return Choice(penalty, search.at(penalty), _table(tried, "edges"))


RULES: dict[str, Callable[[Search], Choice]] = {
    "ebic": extended_bic,
    "cv": cross_validation,
    "stability": stability,
}


def _ladder(search: Search) -> Iterator[float]:
    return map(float, search.largest_penalty * _LADDER)


def _minimise(search: Search, criterion: Callable[[float], float], name: str) -> Choice:
    """Go down the ladder until the criterion has stopped falling, and noise would enter next."""
    tried: dict[float, float] = {}
    for penalty in _ladder(search):
        tried[penalty] = criterion(penalty)
        best = min(tried, key=tried.__getitem__)
        if best not in list(tried)[-_PATIENCE:] and penalty < search.noise_level:
            break
    return Choice(best, search.at(best), _table(tried, name))


def _deviance(S: np.ndarray, precision: np.ndarray) -> float:
    return float(np.vdot(S, precision) - np.linalg.slogdet(precision)[1])


def _table(tried: dict[float, float] | dict[float, int], name: str) -> pd.DataFrame:
    table = pd.DataFrame({name: tried.values()}, index=pd.Index(list(tried), name="penalty"))
    return table.sort_index(ascending=False)


def _check_subjects(search: Search) -> int:
    assert search.tests is not None
    if (n := int(search.tests.subjects.max()) + 1) < 2 * _FOLDS:
        raise DataError(
            f"{n} subjects are too few to split: cross-validation and stability need "
            f"{2 * _FOLDS}. Use penalty='auto', or a number."
        )
    return n
