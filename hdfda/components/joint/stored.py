"""Joint components as formats 1 and 2 hold them, which go on giving the answers that they gave.

There each variable has a linear model on the grid, and the leading scores are correlated in groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from hdfda.arrays import Frozen
from hdfda.components.fitted import Predictor
from hdfda.components.joint.result import JointFPCA
from hdfda.components.joint.stored_signals import Signals
from hdfda.components.prediction import linear_prediction
from hdfda.components.seen import Scored
from hdfda.model.queries import Query, Request


@dataclass(frozen=True, eq=False, repr=False)
class Borrowed(Frozen):
    """One variable's (n, K) `scores` given all the variables.

    `reductions`, of shape (n, d, d), are what the others take off the leading ones' covariance.
    """

    scores: np.ndarray
    reductions: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Group(Frozen):
    """The p variables at `positions`, and the correlations of their d leading scores and errors."""

    positions: np.ndarray
    score_correlation: np.ndarray
    error_correlation: np.ndarray

    def condition(self, signals: Signals, i: int) -> tuple[np.ndarray, np.ndarray]:
        """What the other variables add to one subject's standardised leading scores.

        That is a (p, d) shift and a (p, d, d) fall in covariance, by best linear prediction.
        """
        roots, whitened = signals.roots[i], signals.whitened[i]
        p, d, _ = roots.shape
        reliability = np.sum(roots**2, axis=1).ravel()
        if not len(seen := np.flatnonzero(reliability)):
            return np.zeros((p, d)), np.zeros((p, d, d))
        variable = seen // d
        cross = (roots.mT @ self.score_correlation.reshape(p, d, -1)).reshape(p * d, -1)[seen]
        among = (roots.mT @ cross.T.reshape(p, d, -1)).reshape(p * d, -1)[seen]
        gains = (roots.mT @ signals.gains(i)).reshape(p * d, -1)[seen] / reliability[seen, None]
        among += gains @ gains.T * self.error_correlation[variable][:, variable]
        among[variable[:, None] == variable] = 0.0
        lower = np.linalg.cholesky(among + np.eye(len(seen)))
        factor = solve_triangular(lower, cross, lower=True).T.reshape(p, d, -1)
        shifts = factor @ solve_triangular(lower, whitened.ravel()[seen], lower=True)
        shifts -= np.vecdot(roots, whitened[:, None])
        return shifts * signals.calm[i, :, None], factor @ factor.mT - roots @ roots.mT


@dataclass(frozen=True, eq=False, repr=False)
class StoredJointFPCA(JointFPCA):
    """Components with `groups` in place of a joint model, and what its subjects `borrowed`."""

    groups: tuple[Group, ...]
    borrowed: tuple[Borrowed, ...]

    def _own_scores(self, scored: Scored) -> list[np.ndarray]:
        return [own.scores for own in self._borrowed(scored)]

    def _expected_curves(self, scored: Scored) -> Callable[[int], np.ndarray]:
        scores, each = self._own_scores(scored), self._pca.components
        return lambda j: each[j].mean + scores[j] @ each[j].model.eigenfunctions

    def _best_predictor(self, scored: Scored, query: Query) -> Predictor:
        borrowed = self._borrowed(scored)

        def predict(j: int, request: Request) -> np.ndarray:
            own, reductions = self._pca.components[j], borrowed[j].reductions
            alone = own.model.posterior(scored[j].recorded).covariance
            spread = _spread(alone, reductions.shape[1])
            covariance = own.model.with_uncertainty(alone) - spread @ reductions @ spread.mT
            return linear_prediction(own, borrowed[j].scores, covariance, request)

        return predict

    def _borrowed(self, scored: Scored) -> Sequence[Borrowed]:
        if not scored.are_new:
            return self.borrowed
        models, n = [own.model for own in self._pca], len(scored.curves)
        samples = [scored[j].recorded for j in range(len(models))]
        alone = [own.posterior(sample) for own, sample in zip(models, samples, strict=True)]
        borrowed = [Borrowed(own.scores, np.zeros((n, 0, 0))) for own in alone]
        for group in self.groups:
            signals = Signals.of(
                *zip(*((models[j], samples[j]) for j in group.positions), strict=True)
            )
            each = zip(*(group.condition(signals, i) for i in range(n)), strict=True)
            shifts, falls = (np.stack(own, axis=1) for own in each)
            for j, shift, fall in zip(group.positions, shifts, falls, strict=True):
                d = len(sizes := np.sqrt(models[j].eigenvalues[: shift.shape[1]]))
                moves = np.vecdot(_spread(alone[j].covariance, d), (shift[:, :d] * sizes)[:, None])
                reductions = fall[:, :d, :d] * np.outer(sizes, sizes)
                borrowed[j] = Borrowed(alone[j].scores + moves, reductions)
        return borrowed


def _spread(covariance: np.ndarray, d: int) -> np.ndarray:
    """How a change in the d leading scores carries over to all K, of shape (n, K, d)."""
    return np.linalg.solve(covariance[:, :d, :d], covariance[:, :d]).mT
