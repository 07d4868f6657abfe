"""The entry points of the functional graphical lasso."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.components.residuals import residual_fpca
from hdfda.components.result import FPCA
from hdfda.data.status import set_aside_lines
from hdfda.dependence.graph.covariance import SOURCES, Scores, surface_covariance
from hdfda.dependence.graph.path import GraphPath
from hdfda.dependence.graph.result import Graph
from hdfda.dependence.graph.rules import RULES, with_edges
from hdfda.dependence.graph.search import Choice, Search
from hdfda.dependence.graph.tracker import Tracker
from hdfda.errors import DataError, HdfdaError, check_choice, check_type, whole
from hdfda.model.result import Model
from hdfda.solvers import blocks
from hdfda.solvers.graphical import MAX_ITERATIONS, SOLVERS, TOLERANCE

_PATH_LENGTH = 30


def graphical_lasso(
    pca: FPCA | Model,
    penalty: float | str = "auto",
    solver: str = "auto",
    *,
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
        A model stands for the components of what its formula and depths leave of the curves.
    penalty : float, or {"auto", "adaptive", "ebic", "cv", "stability"}
        A number from 0, for every edge, to 1, for none; it does not depend on units. Or a rule.
        "auto" is "adaptive", which recovers graphs best: each pair pays its own noise level, and
        strong edges then pay less. With ``source="surfaces"`` it is "ebic".
    solver : {"auto", "dual", "cvxpy"}
    n_edges : int, optional
        Choose the penalty that leaves this many edges.
    n_components : int, optional
        Use at most this many leading components of a variable. Time grows with their cube.
    source : {"scores", "surfaces"}
        Whether the covariance comes from the scores, or from the smoothed cross surfaces.
    tolerance, max_iterations
        As for `hdfda.solvers.group_graphical_lasso`.

    Returns
    -------
    Graph
    """
    check_penalty(penalty, n_edges)
    if source == "surfaces" and penalty in ("adaptive", "cv", "stability"):
        raise HdfdaError(
            f"penalty={penalty!r} needs each subject's scores. Use source='scores', or else "
            "'ebic', a number or n_edges."
        )
    pca = residual_fpca(pca) if isinstance(pca, Model) else pca
    search = _search(pca, n_components, solver, source, tolerance, max_iterations)
    if penalty not in ("cv", "stability"):  # only they form S again, and this part is as large
        search = replace(search, scores=replace(search.scores, shared=None))
    if n_edges is not None and n_edges > (most := search.tracker.pairs.sum()):
        raise HdfdaError(f"n_edges is {n_edges}, but only {most} pairs can be estimated.")
    with parallel.blas_for(len(search.tracker.S)):
        if n_edges is not None:
            rule, choice = "n_edges", with_edges(search, n_edges)
        elif isinstance(penalty, str):
            rule = penalty if penalty != "auto" else "adaptive" if source == "scores" else "ebic"
            choice = RULES[rule](search)
        else:
            rule, choice = "fixed", Choice(penalty, search.at(penalty))
    return _graph(pca, search, source, rule, choice)


def graphical_lasso_path(
    pca: FPCA | Model,
    penalties: Any = None,
    solver: str = "auto",
    *,
    n_components: int | None = None,
    source: str = "scores",
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> GraphPath:
    """Fit a graph at each of the `penalties`, and return them in the same order.

    By default there are 30, falling from the one that leaves no edge to well below the noise level.
    The other arguments are those of `graphical_lasso`.
    """
    if penalties is not None:
        penalties = np.atleast_1d(blocks.finite_array("penalties", penalties))
        if penalties.ndim != 1 or not len(penalties) or (penalties < 0).any():
            raise HdfdaError(f"penalties must be a list of numbers of 0 or more, not {penalties}.")
    pca = residual_fpca(pca) if isinstance(pca, Model) else pca
    search = _search(pca, n_components, solver, source, tolerance, max_iterations)
    if penalties is None:
        typical = np.median(search.tracker.norms[search.tracker.pairs])
        top, bottom = search.largest_penalty, min(0.9 * typical, 0.6 * search.noise_level)
        penalties = top * np.geomspace(1, max(bottom / (top or 1), 0.01), _PATH_LENGTH)
    with parallel.blas_for(len(search.tracker.S)):
        graphs = {
            penalty: _graph(pca, search, source, "fixed", Choice(penalty, search.at(penalty)))
            for penalty in np.unique(penalties)[::-1]
        }
    return GraphPath(tuple(graphs[penalty] for penalty in penalties))


def check_penalty(penalty: Any, n_edges: Any) -> None:
    """Refuse anything but a rule, a number that is not negative, or a count of edges."""
    if isinstance(penalty, str):
        check_choice("penalty", penalty, ("auto", *RULES))
    elif not isinstance(penalty, numbers.Real) or not 0 <= float(penalty) < np.inf:
        raise HdfdaError(f"penalty must be a rule, or a number from 0 to 1, not {penalty!r}.")
    if n_edges is not None and penalty != "auto":
        raise HdfdaError("n_edges chooses the penalty, so give only one of the two.")
    if n_edges is not None:
        whole("n_edges", n_edges, 0)


def _search(
    pca: FPCA, n_components: Any, solver: str, source: str, tolerance: float, max_iterations: int
) -> Search:
    check_type("pca", pca, FPCA, "hdfda.fpca(fit)")
    check_choice("solver", solver, SOLVERS)
    check_choice("source", source, SOURCES)
    blocks.check_stopping(tolerance, max_iterations)
    if n_components is not None:
        whole("n_components", n_components)
        leading = (replace(own, scores=own.scores[:, :n_components]) for own in pca)
        pca = replace(pca, components=tuple(leading))
    if (count := sum(own.n_components > 0 for own in pca)) < 2:
        causes = set_aside_lines(pca.variables, [own.status for own in pca])
        problem = f"A graph needs at least 2 variables that vary between subjects, not {count}."
        raise DataError(" ".join([problem, *map(str.strip, causes)]))
    scores = Scores.of(pca)
    counts = scores.counts
    if source == "surfaces":
        counts = counts * (pca.fit.covariance.counts > 0)
    if not np.triu(counts, 1).any():
        raise DataError(
            "No two variables were measured in enough of the same subjects for a graph: a pair "
            "needs 10 subjects or half of them, and at least 3."
        )
    S = scores.covariance() if source == "scores" else surface_covariance(pca, scores)
    return Search(scores, Tracker(S, scores.sizes, counts, solver), tolerance, max_iterations)


def _graph(pca: FPCA, search: Search, source: str, rule: str, choice: Choice) -> Graph:
    solution, sizes = choice.solved.solution, search.scores.sizes
    filled = blocks.spread(solution.adjacency | np.eye(len(sizes), dtype=bool), sizes)
    return Graph(
        subjects=pca.subjects,
        variables=pca.variables,
        status=tuple(own.status for own in pca),
        adjacency=solution.adjacency,
        entries=solution.precision[filled],
        covariance=search.tracker.S,
        block_sizes=sizes,
        counts=search.tracker.counts,
        source=source,
        removed=choice.solved.removed,
        repair=choice.solved.repair,
        rule=rule,
        penalty=float(choice.penalty),
        pair_penalties=choice.solved.penalties,
        tried=choice.tried,
        stability=choice.stability,
        solver=solution.solver,
        objective=solution.objective,
        duality_gap=solution.duality_gap,
        converged=solution.converged,
        history=pca.fit.curves.history,
    )
