"""The permutation test of two groups' networks.

The graph of both groups together gives each pair its separating set, and each subject its share of
the error of the pair's partial correlation. Neither depends on which subject has which label, once
the groups' means are off. So the shares can be permuted, and nothing is fitted again.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.components.result import FPCA
from hdfda.dependence.graph.comparison import GraphComparison
from hdfda.dependence.graph.fit import DISCOVERY_RATE, check_rate
from hdfda.dependence.graph.independence import batches
from hdfda.dependence.graph.stepwise import WorkingGraph
from hdfda.dependence.graph.variables import (
    check_estimable,
    curve_statuses,
    independence_of,
    model_of,
    most_components,
)
from hdfda.errors import DataError, HdfdaError, whole
from hdfda.inference.multiplicity import benjamini_hochberg
from hdfda.model.result import Model
from hdfda.results.labels import listing, natural_order

_LEAST_SUBJECTS = 3
_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS = 1999, 99_999
_ENTRIES_AT_ONCE = 2**20
_ENOUGH_BEYOND = 100  # permutations that pass a pair's t value, which fix its p-value to a tenth


def compare_graphs(
    model: Model | FPCA,
    groups: pd.Series | str,
    *,
    q: float = DISCOVERY_RATE,
    n_permutations: int | None = None,
    n_components: int | None = None,
    seed: int = 0,
) -> GraphComparison:
    """Test whether variables depend on each other alike in two groups, by permuting subjects.

    Parameters
    ----------
    model : Model or FPCA
        Of both groups together. Their means may differ, whether or not its formula says so.
    groups : Series indexed by subject, or the name of a covariate
        With two distinct values.
    q : float
        The false discovery rate of the pairs that are said to differ.
    n_permutations : int, optional
        By default the whole and each pair get 1,999. A pair goes on until 100 have passed its own
        statistic, or there are enough for one pair alone to reach `q`: up to 99,999.
    n_components : int, optional
        As for `graphical_lasso`.
    seed : int

    Returns
    -------
    GraphComparison

    References
    ----------
    Besag and Clifford (1991). Sequential Monte Carlo p-values. Biometrika 78, 301-304.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> sex = hdfda.datasets.subjects("pbcseq")["sex"]
    >>> hdfda.compare_graphs(hdfda.fit(curves), sex).sizes
    (276, 36)
    """
    check_rate(q)
    n_permutations = None if n_permutations is None else whole("n_permutations", n_permutations)
    fitted = model_of(model)
    labels, codes = _codes(fitted, groups)
    sizes = most_components(model, curve_statuses(fitted), n_components)
    tests, kept = independence_of(fitted, sizes, codes), np.flatnonzero(sizes)
    counts = np.bincount(codes[tests.subjects], minlength=2)
    if counts.min() < _LEAST_SUBJECTS:
        raise DataError(
            f"The group {listing([labels[counts.argmin()]])} has {counts.min()} of the subjects, "
            f"and a correlation needs {_LEAST_SUBJECTS}."
        )
    each = [tests.among(codes == code) for code in (0, 1)]
    check_estimable(is_known := tests.is_estimable & each[0].is_estimable & each[1].is_estimable)

    graph, pairs = WorkingGraph.found(tests, q), np.argwhere(np.triu(is_known, 1))
    check_size("The subjects' shares", (3, tests.n_subjects, len(pairs)), "Fit fewer variables.")
    queries = [(j, k, graph.separators.between(j, k)) for j, k in pairs.tolist()]
    shares = np.column_stack([tests.correlation_shares(*query) for query in queries])
    correlations = np.empty((2, len(pairs)))
    for places, first, second, given in batches(queries):
        correlations[:, places] = [own.correlations(first, second, given) for own in each]
    usual = int(np.clip(2 * len(pairs) / q, _FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS))
    least, most = n_permutations or _FEWEST_PERMUTATIONS, n_permutations or usual
    p_values, p_value = _permutation_tests(shares, codes[tests.subjects], least, most, seed)

    def of_all(values: np.ndarray, ends: np.ndarray, otherwise: Any = 1.0) -> np.ndarray:
        full, (first, second) = np.full((len(sizes), len(sizes)), otherwise), kept[ends].T
        full[first, second] = full[second, first] = values
        return full

    edges = np.array([graph.ends[pair] for pair in graph.edges], int).reshape(-1, 2)
    return GraphComparison(
        fitted.variables,
        labels,
        (int(counts[0]), int(counts[1])),
        np.array([of_all(own, pairs, 0.0) for own in correlations]),
        of_all(p_values, pairs),
        of_all(benjamini_hochberg(p_values), pairs),
        of_all(np.array(True), pairs, False),
        of_all(np.array(True), edges, False),
        p_value,
        most,
        q,
        fitted.curves.history,
    )


def _codes(model: Model, groups: Any) -> tuple[tuple[Hashable, Hashable], np.ndarray]:
    """The two groups' labels, and each subject's 0 or 1."""
    if isinstance(groups, str):
        tables = [model.curves.covariates, *([model.design.covariates] if model.design else [])]
        groups = next((table[groups] for table in tables if groups in table), groups)
    if not isinstance(groups, pd.Series) or not groups.index.is_unique:
        given = f"There is no covariate {groups!r}. " if isinstance(groups, str) else ""
        raise HdfdaError(
            f"{given}groups must name a covariate of the curves or of the formula, or be a Series "
            "with one entry a subject, indexed by subject."
        )
    codes, labels = pd.factorize(groups.reindex(model.subjects))
    if (codes < 0).any():
        raise DataError(
            f"Subject {listing(model.subjects[codes < 0])} has no group. Give it one, or fit the "
            "model without it."
        )
    if len(labels) != 2:
        raise DataError(
            f"compare_graphs takes two groups, not {len(labels)}: {listing(labels)}. Fit the "
            "model to the subjects of two."
        )
    order = natural_order(pd.Index(labels))
    first, second = labels[order].tolist()
    return (first, second), np.argsort(order)[codes]


def _permutation_tests(
    shares: np.ndarray, codes: np.ndarray, least: int, most: int, seed: int
) -> tuple[np.ndarray, float]:
    """Each column's p-value by Welch's t, and that of the whole.

    The whole is judged by the more extreme of the sum of the squared t values and the largest, so
    that both many small differences and one large one are found. It gets the `least` number of
    permutations. After those a column stops once its p-value is clear, as Besag and Clifford's do.
    """
    rng, n, count = np.random.default_rng(seed), len(shares), codes.sum()
    shares = shares - shares.mean(axis=0)
    squares, columns = shares**2, np.arange(shares.shape[1])
    totals = squares.sum(axis=0)

    def squared_t(members: np.ndarray) -> np.ndarray:
        sums, inside = members @ shares, members @ squares
        variances = (inside - sums**2 / count) / (count * (count - 1))
        variances += (totals - inside - sums**2 / (n - count)) / ((n - count) * (n - count - 1))
        return (sums / count + sums / (n - count)) ** 2 / variances.clip(1e-300)

    observed, (beyond, tried), done = squared_t(codes[None] * 1.0), np.ones((2, len(columns))), 0
    wholes = [np.array([observed.sum(axis=1), observed.max(axis=1)])]
    while done < most and len(columns):
        size = max(_ENTRIES_AT_ONCE // max(n, len(columns)), 1)
        size = min(size, (least if done < least else most) - done)
        members = rng.permuted(np.tile(codes * 1.0, (size, 1)), axis=1)
        permuted = squared_t(members) * (1 + 1e-9)  # so that ties count
        beyond[columns] += np.sum(permuted >= observed[:, columns], axis=0)
        tried[columns] += size
        if (done := done + size) <= least:
            wholes.append(np.array([permuted.sum(axis=1), permuted.max(axis=1)]))
        if done >= least:
            is_open = beyond[columns] < _ENOUGH_BEYOND
            columns, shares, squares, totals = (
                own[..., is_open] for own in (columns, shares, squares, totals)
            )
    ranks = np.min([np.sort(-own).searchsorted(-own, "right") for own in np.hstack(wholes)], axis=0)
    return beyond / tried, float(np.mean(ranks <= ranks[0]))
