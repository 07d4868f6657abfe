"""The entry points of the functional graphical lasso."""

import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hdfda import parallel
from hdfda.components.fit import fpca
from hdfda.components.residuals import residual_curves, smoothed_residuals
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.dependence.copies import copied_variables
from hdfda.dependence.graph.covariance import SOURCES, score_source, surface_source
from hdfda.dependence.graph.path import GraphPath
from hdfda.dependence.graph.result import Graph
from hdfda.dependence.graph.rules import RULES, by_tests, with_edges
from hdfda.dependence.graph.search import Choice, Search
from hdfda.dependence.graph.strength import signs_of
from hdfda.dependence.graph.variables import (
    check_estimable,
    check_sizes,
    curve_statuses,
    independence_of,
    model_of,
    most_components,
)
from hdfda.dependence.subgroups import group_sizes
from hdfda.errors import HdfdaError, check_choice, check_type, whole
from hdfda.joint.projections import check_room
from hdfda.model.result import Model
from hdfda.solvers import blocks
from hdfda.solvers.graphical import MAX_ITERATIONS, SOLVERS, TOLERANCE

DISCOVERY_RATE = 0.05

_TESTED = ("auto", "adaptive")
_SIGNED_Z = 1.96
_PATH_LENGTH = 30


class _Variables(NamedTuple):
    """What `Graph` records of all p variables, and the positions of those that are `kept`."""

    curves: Curves
    statuses: tuple[str, ...]
    kept: np.ndarray
    copies: tuple[tuple[Hashable, Hashable], ...]
    group_sizes: tuple[int, ...]


def graphical_lasso(
    pca: FPCA | Model,
    penalty: float | str = "auto",
    solver: str = "auto",
    *,
    q: float = DISCOVERY_RATE,
    n_edges: int | None = None,
    n_components: int | None = None,
    source: str = "scores",
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Graph:
    """Find which variables' curves depend on each other, given all the other variables.

    Parameters
    ----------
    pca : FPCA or Model
        The graph is of the model's latent curves, less what its formula and depths explain.
    penalty : float, or {"auto", "adaptive", "ebic", "cv", "stability"}
        "auto", which is "adaptive", tests each pair given the variables that separate it, and keeps
        those with a q-value of at most `q`. The others fit a group graphical lasso, at a penalty
        from 0, for every edge, to 1, for none, or at one that a rule chooses. With
        ``source="surfaces"``, "auto" is "ebic".
    solver : {"auto", "dual", "cvxpy"}
    q : float
        The false discovery rate of the default rule's edges.
    n_edges : int, optional
        Choose the penalty that leaves this many edges.
    n_components : int, optional
        Use at most this many leading components of a variable: by default 5, and up to 10. The
        surfaces use all by default.
    source : {"scores", "surfaces"}
        Whether the covariance comes from the scores, or from the smoothed cross surfaces.
    tolerance, max_iterations
        As for `hdfda.solvers.group_graphical_lasso`.

    Returns
    -------
    Graph

    References
    ----------
    Qiao, Guo and James (2019). Functional graphical models. Journal of the American Statistical
    Association 114, 211-222.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> graph = hdfda.graphical_lasso(hdfda.fit(curves))
    >>> graph.edges()[["variable_1", "variable_2", "sign"]].to_numpy().tolist()
    [['ast', 'bili', 1]]
    """
    check_rule(penalty, n_edges, q)
    if source == "surfaces" and penalty in ("adaptive", "cv", "stability"):
        raise HdfdaError(
            f"penalty={penalty!r} needs each subject's scores. Use source='scores', or else "
            "'ebic', a number or n_edges."
        )
    is_tested = penalty in _TESTED and n_edges is None and source != "surfaces"
    if q != DISCOVERY_RATE and not is_tested:
        raise HdfdaError("q belongs to the default rule. Leave out penalty, n_edges and source.")
    settings = solver, tolerance, max_iterations
    variables, search = _search(pca, n_components, source, not is_tested, settings)
    if n_edges is not None and n_edges > (most := search.tracker.pairs.sum()):
        raise HdfdaError(f"n_edges is {n_edges}, but only {most} pairs can be estimated.")
    with parallel.blas_for(len(search.tracker.S)):
        if is_tested:
            rule, choice = "adaptive", by_tests(search, q)
        elif n_edges is not None:
            rule, choice = "n_edges", with_edges(search, n_edges)
        elif isinstance(penalty, str):
            rule = penalty if penalty != "auto" else "ebic"
            choice = RULES[rule](search)
        else:
            rule, choice = "fixed", Choice(penalty, search.at(penalty))
    return _graph(variables, search, rule, choice, q if is_tested else None)


def graphical_lasso_path(
    pca: FPCA | Model,
    penalties: ArrayLike | None = None,
    solver: str = "auto",
    *,
    n_components: int | None = None,
    source: str = "scores",
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> GraphPath:
    """Fit a group graphical lasso at each of several penalties.

    Parameters
    ----------
    pca : FPCA or Model
    penalties : array of shape (m,), optional
        By default there are 30, falling from the one that leaves no edge to well below the noise
        level.
    solver, n_components, source, tolerance, max_iterations
        As for `graphical_lasso`.

    Returns
    -------
    GraphPath
        In the order of the `penalties`.

    References
    ----------
    Qiao, Guo and James (2019). Functional graphical models. Journal of the American Statistical
    Association 114, 211-222.

    Examples
    --------
    >>> import hdfda
    >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
    >>> path = hdfda.graphical_lasso_path(model, [1.0, 0.1])
    >>> [graph.n_edges for graph in path]
    [0, 1]
    """
    given = (
        None if penalties is None else np.atleast_1d(blocks.finite_array("penalties", penalties))
    )
    if given is not None and (given.ndim != 1 or not len(given) or (given < 0).any()):
        raise HdfdaError(f"penalties must be a list of numbers of 0 or more, not {given}.")
    variables, search = _search(
        pca, n_components, source, True, (solver, tolerance, max_iterations)
    )
    if given is None:
        typical = np.median(search.tracker.norms[search.tracker.pairs])
        top, bottom = search.largest_penalty, min(0.9 * typical, 0.6 * search.noise_level)
        given = top * np.geomspace(1, max(bottom / (top or 1), 0.01), _PATH_LENGTH)
    with parallel.blas_for(len(search.tracker.S)):
        graphs = {
            penalty: _graph(variables, search, "fixed", Choice(penalty, search.at(penalty)))
            for penalty in np.unique(given)[::-1]
        }
    return GraphPath(tuple(graphs[penalty] for penalty in given))


def check_rate(q: Any) -> None:
    """Refuse a false discovery rate that means nothing."""
    if not isinstance(q, numbers.Real) or not 0 < float(q) < 1:
        raise HdfdaError(f"q is a false discovery rate between 0 and 1, such as 0.05, not {q!r}.")


def check_rule(penalty: Any, n_edges: Any, q: Any) -> None:
    """Refuse anything but a rule, a number that is not negative, or a count of edges."""
    check_rate(q)
    if isinstance(penalty, str):
        check_choice("penalty", penalty, (*_TESTED, *RULES))
    elif not isinstance(penalty, numbers.Real) or not 0 <= float(penalty) < np.inf:
        raise HdfdaError(f"penalty must be a rule, or a number from 0 to 1, not {penalty!r}.")
    if n_edges is not None and penalty != "auto":
        raise HdfdaError("n_edges chooses the penalty, so give only one of the two.")
    if n_edges is not None:
        whole("n_edges", n_edges, 0)


def _search(
    given: FPCA | Model,
    n_components: int | None,
    source: str,
    with_noise: bool,
    settings: tuple[str, float, int],
) -> tuple[_Variables, Search]:
    check_choice("solver", settings[0], SOLVERS)
    check_choice("source", source, SOURCES)
    blocks.check_stopping(*settings[1:])
    if source == "surfaces":
        pca = fpca(smoothed_residuals(given), refine=False) if isinstance(given, Model) else given
        check_type("pca", pca, FPCA, "hdfda.fpca(fit)")
        curves = given.curves if isinstance(given, Model) else pca.curves
        residuals, statuses = pca.fit.screening.curves, tuple(own.status for own in pca)
        sizes = np.array([own.n_components for own in pca])
        sizes = (
            sizes if n_components is None else sizes.clip(0, whole("n_components", n_components))
        )
        check_sizes(pca.variables, statuses, sizes)
        findings = _findings(curves, residuals)
        search = Search(surface_source(pca, sizes), None, *settings)
    else:
        model = model_of(given)
        curves, residuals, statuses = model.curves, residual_curves(model), curve_statuses(model)
        sizes = most_components(given, statuses, n_components)
        check_room(model.cohort(), np.flatnonzero(sizes).tolist(), int(sizes.max()))
        findings = _findings(curves, residuals)  # before the tests, which hold much memory
        smoothed = given.smoothed if isinstance(given, FPCA) else None
        keeps_errors = smoothed is not None and smoothed.covariance.source.same_visit == "keep"
        tests = independence_of(model, sizes, with_shared_errors=not keeps_errors)
        search = Search(score_source(tests, with_noise), tests, *settings)
    check_estimable(search.tracker.pairs)
    return _Variables(curves, statuses, np.flatnonzero(sizes), *findings), search


def _findings(
    curves: Curves, residuals: Curves
) -> tuple[tuple[tuple[Hashable, Hashable], ...], tuple[int, ...]]:
    """What may make edges mislead: copies among the variables, and groups among the subjects."""
    return copied_variables(curves), group_sizes(residuals)


def _graph(
    variables: _Variables, search: Search, rule: str, choice: Choice, q: float | None = None
) -> Graph:
    (curves, statuses, kept, copies, groups), source = variables, search.source
    solution, tested = choice.solved.solution, choice.tested
    sizes = np.zeros(len(statuses), np.intp)
    sizes[kept] = source.sizes

    def of_all(matrix: Any, otherwise: float = 0) -> Any:
        if matrix is None:
            return None
        full = np.full((len(sizes), len(sizes)), otherwise, matrix.dtype)
        full[np.ix_(kept, kept)] = matrix
        return full

    if tested is None:
        signs = signs_of(solution.precision, source.functions, source.sizes)
    else:
        signs = (np.sign(tested.z) * (abs(tested.z) > _SIGNED_Z)).astype(np.int8)
    filled = blocks.spread(solution.adjacency | np.eye(len(kept), dtype=bool), source.sizes)
    return Graph(
        subjects=curves.subjects,
        variables=curves.variables,
        status=statuses,
        adjacency=of_all(solution.adjacency),
        entries=solution.precision[filled],
        covariance=source.S + np.diag(source.removed) if source.removed.any() else source.S,
        block_sizes=sizes,
        counts=of_all(source.counts),
        source="surfaces" if search.tests is None else "scores",
        removed=source.removed,
        repair=choice.solved.repair,
        rule=rule,
        penalty=float(choice.penalty),
        pair_penalties=of_all(choice.solved.penalties, np.inf),
        tried=choice.tried,
        stability=of_all(choice.stability),
        solver=solution.solver,
        objective=solution.objective,
        duality_gap=solution.duality_gap,
        converged=solution.converged,
        history=curves.history,
        signs=of_all(signs * solution.adjacency),
        q=q,
        p_values=of_all(tested and tested.p_values, 1),
        q_values=of_all(tested and tested.q_values, 1),
        too_few_subjects=bool(tested and tested.too_few_subjects),
        copies=copies,
        group_sizes=groups,
    )
