"""The default rule: each pair pays its own noise level, less the stronger its edge is.

At a single penalty the lasso joins a strong edge's other neighbours, for two reasons. It shrinks
the edge, which then explains too little of their covariance. And scores are measured with error,
so that conditioning on a variable's scores does not quite condition on its curve.
"""

import numpy as np

from hdfda.dependence.graph.search import Choice, Search
from hdfda.dependence.graph.strength import partial_association
from hdfda.dependence.graph.tracker import Solved

# Penalties fall to the noise level by these steps, on a log scale from the one that leaves no edge,
# so that strong edges are relieved before the false ones that they cause can enter.
_DESCENT = (0.7, 0.45, 0.2, 0.0)
_LEAST_CHARGE = 0.1
_ERROR_SHARE = 0.6  # of what could be taken off the diagonal before the fit became singular


def adaptive(search: Search) -> Choice:
    """Reweight the penalty as the minimax concave one does, then remove the scores' error."""
    levels, errors = search.noise_levels, search.scores.error_variances
    top = (search.tracker.norms / levels)[search.tracker.pairs].max(initial=1)
    charges = np.ones_like(levels)
    for height in _DESCENT:
        penalties = levels * top**height * charges
        charges, room = _assess(search.solve(penalties, rough=True), search, not height)
    # From here penalties only rise, so that each fit is a feasible start for the next.
    penalties, share = np.maximum(penalties, levels * charges), min(_ERROR_SHARE * room, 1)
    charges, room = _assess(search.solve(penalties, True, share * errors), search, True)
    penalties, share = np.maximum(penalties, levels * charges), min(share + _ERROR_SHARE * room, 1)
    return Choice(search.noise_level, search.solve(penalties, removed=share * errors))


def _assess(solved: Solved, search: Search, with_room: bool) -> tuple[np.ndarray, float]:
    """The share of its noise level that each pair is to pay next, and the `_room` if wanted.

    They are all that is kept of a fit, whose matrices would take much memory during the next.
    """
    solution, scores = solved.solution, search.scores
    strength = partial_association(solution.precision, scores.sizes)
    charges = np.maximum(1 - strength / search.noise_levels, _LEAST_CHARGE)
    if not (with_room and solution.converged and scores.error_variances.any()):
        return charges, 0.0
    return charges, _room(solution.precision, scores.error_variances)


def _room(precision: np.ndarray, variances: np.ndarray) -> float:
    """The multiple of `variances` whose removal makes the inverse of `precision` singular."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    roots = np.sqrt(variances)
    scaled = LinearOperator(precision.shape, lambda x: precision @ (x * roots) * roots, dtype=float)
    start = np.random.default_rng(0).standard_normal(len(roots))
    return 1 / eigsh(scaled, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0]
