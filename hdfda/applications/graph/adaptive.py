"""The default rule: each pair pays its own noise level, less the stronger its edge is.

At a single penalty the lasso joins a strong edge's other neighbours, for two reasons. It shrinks
the edge, which then explains too little of their covariance. And scores are measured with error,
so that conditioning on a variable's scores does not quite condition on its curve.
"""

import numpy as np

from hdfda.applications.graph.search import Choice, Search
from hdfda.applications.graph.strength import partial_association

# Penalties fall to the noise level by these steps, on a log scale from the one that leaves no edge,
# so that strong edges are relieved before the false ones that they cause can enter.
_DESCENT = (0.7, 0.45, 0.2, 0.0)
_LEAST_CHARGE = 0.1
_ERROR_STEPS = 2
_ERROR_SHARE = 0.6  # of what could be taken off the diagonal before the fit became singular


def adaptive(search: Search) -> Choice:
    """Reweight the penalty as the minimax concave one does, then remove the scores' error."""
    levels, sizes, errors = search.noise_levels, search.scores.sizes, search.scores.error_variances
    top = (search.tracker.norms / levels)[search.tracker.pairs].max(initial=1)
    charges = np.ones_like(levels)
    for height in _DESCENT:
        solved = search.solve(levels * top**height * charges, rough=True)
        charges = _charges(solved.solution.precision, sizes, levels)
    # From here penalties only rise, so that each fit is a feasible start for the next.
    penalties, share = solved.penalties, 0.0
    for step in reversed(range(_ERROR_STEPS)):
        if solved.solution.converged:
            share = min(share + _ERROR_SHARE * _room(solved.solution.precision, errors), 1)
        penalties = np.maximum(penalties, levels * charges)
        solved = search.solve(penalties, rough=step > 0, removed=share * errors)
        charges = _charges(solved.solution.precision, sizes, levels)
    return Choice(search.noise_level, solved)


def _charges(precision: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The share of its noise level that each pair pays."""
    return np.maximum(1 - partial_association(precision, sizes) / levels, _LEAST_CHARGE)


def _room(precision: np.ndarray, variances: np.ndarray) -> float:
    """The multiple of `variances` whose removal makes the inverse of `precision` singular."""
    from scipy.sparse.linalg import eigsh

    if not variances.any():
        return 0.0
    scaled = precision * np.sqrt(np.outer(variances, variances))
    start = np.random.default_rng(0).standard_normal(len(scaled))
    return 1 / eigsh(scaled, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0]
