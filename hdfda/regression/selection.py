"""Fit the group lasso on scores, with its settings chosen by cross-validation."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.solvers import blocks
from hdfda.solvers.least_squares import LeastSquares
from hdfda.solvers.regression import TOLERANCE, solved

_LADDER = 0.8 ** np.arange(32)
_PATIENCE = 4
_ROUGH_TOLERANCE = 1e-5
# A ridge, as a multiple of the penalty, suits many correlated variables that each say a little.
_RIDGES = (0.0, 10.0)
# Refitting the selected variables at a share of the penalty suits a few that say a lot.
_RELAXED = 0.1


class Setting(NamedTuple):
    """The `penalty` that selects variables, the share of it that shrinks them, and the ridge."""

    penalty: float
    relaxation: float
    ridge: float


class Fitted(NamedTuple):
    """A fit at the chosen setting.

    Attributes
    ----------
    weights : ndarray of shape (m + c, q)
        Of the scores, and then of the columns that have no penalty.
    held_out : ndarray of shape (n, q)
        Each subject's prediction by the fit that left out its fold.
    """

    setting: Setting
    weights: np.ndarray
    converged: bool
    held_out: np.ndarray
    tried: pd.DataFrame


class _Fit:
    """One set of subjects. The free columns are projected out, which is exact for least squares."""

    def __init__(self, X: np.ndarray, free: np.ndarray, Y: np.ndarray, sizes: np.ndarray) -> None:
        inverse = np.linalg.pinv(free)
        self.of_X, self.of_Y = inverse @ X, inverse @ Y
        self.problem = LeastSquares(X - free @ self.of_X, Y - free @ self.of_Y, sizes)
        self.sizes, self.last = sizes, np.zeros((X.shape[1], Y.shape[1]))

    def solve(self, setting: Setting, tolerance: float) -> tuple[np.ndarray, bool]:
        found = solved(self.problem, setting.penalty, setting.ridge, self.last, tolerance)
        B = self.last = found.coefficients
        converged = found.converged
        if setting.relaxation < 1 and (kept := B.any(axis=1)).any():
            used = np.bincount(blocks.owners(self.sizes), kept, len(self.sizes)) > 0
            kept, B = used.repeat(self.sizes), np.zeros_like(B)
            smaller = LeastSquares(self.problem.X[:, kept], self.problem.Y, self.sizes[used], 1)
            penalty = setting.penalty * setting.relaxation
            found = solved(smaller, penalty, setting.ridge, self.last[kept], tolerance)
            B[kept] = found.coefficients
        return np.vstack([B, self.of_Y - self.of_X @ B]), converged and found.converged


def fit_selected(
    X: np.ndarray,
    free: np.ndarray,
    Y: np.ndarray,
    sizes: np.ndarray,
    fold: np.ndarray,
    given: Setting | None,
) -> Fitted:
    """Fit (n, q) responses `Y` at the `given` setting, or at the best one over the folds."""
    whole, design = _Fit(X, free, Y, sizes), np.hstack([X, free])
    parts = [fold == f for f in np.unique(fold)]
    fits = parallel.run(lambda own: _Fit(X[~own], free[~own], Y[~own], sizes), parts, "Folds")
    held_out: dict[Setting, np.ndarray] = {}
    errors: dict[Setting, float] = {}

    def attempt(setting: Setting) -> float:
        held_out[setting] = np.empty_like(Y)
        for own, fit in zip(parts, fits, strict=True):
            held_out[setting][own] = design[own] @ fit.solve(setting, _ROUGH_TOLERANCE)[0]
        errors[setting] = float(np.mean((Y - held_out[setting]) ** 2))
        return errors[setting]

    if given:
        attempt(given)
    else:
        # Where the scores can add nothing, any positive penalty will do.
        top = max(whole.problem.largest_penalty, 1e-6)
        for ridge, relaxation in [(0.0, _RELAXED), *((ridge, 1.0) for ridge in _RIDGES)]:
            along = []
            for penalty in map(float, top * _LADDER):
                along.append(attempt(Setting(penalty, relaxation, ridge * penalty)))
                if np.argmin(along) < len(along) - _PATIENCE:
                    break
    best = min(errors, key=errors.__getitem__)
    tried = pd.DataFrame(list(errors)).assign(error=errors.values())
    return Fitted(best, *whole.solve(best, TOLERANCE), held_out[best], tried)
