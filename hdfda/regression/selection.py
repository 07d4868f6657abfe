"""Choose a model's penalties by cross-validation, and judge that choice by outer folds.

With K folds, the fits that leave out one fold tune the final model. Those that leave out two tune
the K outer models, and each serves both of its folds.
"""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice
from hdfda.solvers.penalised import Penalties, Problem
from hdfda.solvers.regression import check_penalties

# A block's tier: without a penalty in all but the empty model, or in all; a plain term; or a
# flexible one, which must earn its place
OFFSET, FREE, PLAIN, FLEXIBLE = range(-1, 3)
# The precision of a prior on a standardised coefficient. It keeps one finite if classes separate.
WEAK_PRIOR = 1 / 5**2

_CLEARLY = np.log(20)  # the ratio of held-out likelihoods by which a simpler model must be beaten
_RATIO, _RUNGS, _PATIENCE = 0.7, 20, 3
# A ridge, as a multiple of the penalty, suits many correlated variables that each say a little.
_RIDGE = 30.0
# Refitting the selected blocks at a share of the penalty suits a few that say a lot.
_RELAXED = 0.1
# While searching, conditions of optimality hold to this share of the penalty.
_ROUGH, _ROUGH_STEPS = 0.1, 200
# In the end they hold to this much for a user's penalty, for a chosen one, and in an outer fold.
_EXACT, _PRECISE, _OUTER, _STEPS = 1e-9, 1e-7, 1e-5, 1000


class Setting(NamedTuple):
    """The `penalty` that selects blocks up to a `tier`, the share that shrinks them, a ridge."""

    penalty: float
    relaxation: float = 1.0
    ridge: float = 0.0
    tier: int = PLAIN


EMPTY = Setting(1.0, tier=FREE)


def given_setting(penalty: Any, ridge: Any) -> Setting | None:
    """A user's setting, checked; None if cross-validation is to choose."""
    if not isinstance(penalty, str):
        check_penalties(penalty, ridge)
        return Setting(float(penalty), 1.0, float(ridge))
    check_choice("penalty", penalty, ("cv", "auto"))
    if ridge:
        raise HdfdaError("Cross-validation chooses the ridge. To set it, give the penalty too.")
    return None


class Fitted(NamedTuple):
    """Fits of all the rows, and then of all but each outer fold's.

    Attributes
    ----------
    settings : list of Setting
    coefficients : ndarray of shape (q, m, len(settings))
    penalties : Penalties
        Those that the first fit's coefficients minimise.
    converged : bool
    """

    settings: list[Setting]
    coefficients: np.ndarray
    penalties: Penalties
    converged: bool


class Scaled(NamedTuple):
    """Columns as the penalty sees them.

    Attributes
    ----------
    X : ndarray of shape (N, m)
        The `kept` ones of M columns, less their `centre` and times their `scale`.
    kept, centre, scale : ndarray of shape (M,)
    blocks, sizes : ndarray of shape (G,)
        The number of each block that has a column left, and how many it has.
    """

    X: np.ndarray
    kept: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    blocks: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, block: np.ndarray, scale: np.ndarray) -> "Scaled":
        """Drop the columns whose `scale` is zero. Each one's `block` must not decrease."""
        kept, centre = scale > 0, columns.mean(axis=0) * (np.ptp(columns, axis=0) > 0)
        X = columns.compress(kept, axis=1)
        X -= centre[kept]
        X *= scale[kept]
        return cls(X, kept, centre, scale, *np.unique(block[kept], return_counts=True))

    def weights(self, B: np.ndarray) -> np.ndarray:
        """The (q, M, F) weights of the centred columns, from (q, m, F) coefficients of `X`."""
        weights = np.zeros((len(B), len(self.kept), B.shape[2]))
        weights[:, self.kept] = B * self.scale[self.kept, None]
        return weights


def unit_scale(columns: np.ndarray) -> np.ndarray:
    """One over each column's standard deviation; zero if it is constant to within rounding."""
    spread = columns.std(axis=0)
    return np.divide(1, spread, out=0 * spread, where=spread > 1e-12 * abs(columns).max(axis=0))


def mark_scale(marks: np.ndarray) -> np.ndarray:
    """1 for each column that varies. A mark keeps its own variance, so a rare one counts little."""
    return (unit_scale(marks * 1.0) > 0) * 1.0


def instability(predictors: np.ndarray) -> float:
    """The share of the variance of K outer models' (q, N, K) `predictors` that is fitting error.

    It is the jackknife's estimate: near 0 if they agree, and 1 if they have learnt only noise.
    """
    centred = predictors - predictors.mean(axis=1, keepdims=True)
    error, total = (centred.shape[2] - 1) * centred.var(axis=2).mean(), np.mean(centred**2)
    return min(float(error / total), 1.0) if total > 1e-20 else 0.0


def balanced_folds(strata: np.ndarray, unit: np.ndarray, n_folds: int) -> np.ndarray:
    """Each row's fold. Whole units are dealt out in the order of their rows' mean `strata`."""
    means = np.bincount(unit, strata) / np.bincount(unit)
    return (np.argsort(np.argsort(means, kind="stable")) % n_folds)[unit]


@dataclass(frozen=True, eq=False)
class Search:
    """A problem with its folds.

    Attributes
    ----------
    problem : Problem
    tiers : ndarray of shape (G,)
    fold : ndarray of shape (N,)
    is_nested : bool
        Whether each fold gets an outer model.
    prior : float
        The precision of the prior on the blocks that have no penalty.
    independent : float
        The share of the rows that count as independent evidence.
    """

    problem: Problem
    tiers: np.ndarray
    fold: np.ndarray
    is_nested: bool
    prior: float
    independent: float = 1.0

    def best(self) -> tuple[list[Setting], pd.DataFrame]:
        """Each model's setting, and the first one's mean held-out loss at those that were tried.

        The kinds of model run from the empty one through each tier's relaxed fits and its others.
        The first kind that the best fit of all does not clearly beat is chosen. The best of many
        useless blocks looks useful in every fold, so the empty model's margin grows with their
        number.
        """
        with parallel.blas_for(min(self.problem.X.shape)):
            settings, totals = zip(*self._tried(), strict=True)
        kinds = np.array([2 * own.tier + (own.relaxation == 1) for own in settings])
        margins = _CLEARLY + (kinds == kinds[0]) * np.log(max(np.sum(self.tiers == PLAIN), 1)) / 2
        loss, chosen = self.problem.loss, []
        counts = loss.count(self._weights(self._models))
        for own, count in zip(np.transpose(totals), counts, strict=True):
            for kind in np.unique(kinds):
                k = int(np.argmin(np.where(kinds == kind, own, np.inf)))
                if self.independent * loss.log_ratio(own.min(), own[k], count) <= margins[k]:
                    break
            chosen.append(settings[k])
        tried = pd.DataFrame(settings).assign(error=np.array(totals)[:, 0] / counts[0])
        tried.insert(3, "flexible", tried.pop("tier") == FLEXIBLE)
        return chosen, tried[tried["error"] < np.inf].reset_index(drop=True)

    def fit(self, settings: list[Setting] | Setting) -> Fitted:
        """Fit each model precisely, at its own setting or all at one."""
        weights = self._weights(self._models)
        tolerances = np.full(weights.shape[1], _OUTER)
        tolerances[0] = _PRECISE if isinstance(settings, list) else _EXACT
        each = settings if isinstance(settings, list) else [settings] * weights.shape[1]

        def solved(penalties: Penalties, start: np.ndarray | None) -> Fitted:
            B, _ = self.problem.solve(weights, penalties, start, tolerances, _STEPS)
            first = Penalties(*(own[:, :1] for own in penalties))
            B[..., :1], converged = self.problem.refined(B[..., :1], first, tolerances[0])
            return Fitted(each, B, first, converged)

        with parallel.blas_for(min(self.problem.X.shape)):
            found = solved(penalties := self._penalties(each, weights), None)
            if min(shares := [own.relaxation for own in each]) < 1:
                found = solved(
                    self._relaxed(penalties, found.coefficients, shares), found.coefficients
                )
        if not found.converged:
            warnings.warn(
                "The fit did not converge. Raise the penalty, add a ridge, or leave out a "
                "covariate that nearly follows from the others.",
                HdfdaWarning,
                stacklevel=4,
            )
        return found

    @property
    def _models(self) -> list[frozenset[int]]:
        """The folds that each model leaves out."""
        outer = np.unique(self.fold).tolist() if self.is_nested else []
        return [frozenset(), *(frozenset([k]) for k in outer)]

    def _weights(self, left_out: list[frozenset[int]]) -> np.ndarray:
        return np.column_stack([~np.isin(self.fold, list(own)) for own in left_out]) * 1.0

    def _penalties(self, settings: list[Setting], weights: np.ndarray) -> Penalties:
        penalty, _, ridge, tier = np.array(settings).T
        is_free = (tiers := self.tiers[:, None]) <= FREE
        is_allowed = np.where(tiers == OFFSET, tier > FREE, tiers <= tier)
        lasso = np.where(is_allowed, np.where(is_free, 0.0, penalty), np.inf)
        prior = self.prior / self.problem.loss.count(weights)
        return Penalties(lasso, np.where(is_free, prior, ridge))

    def _relaxed(self, penalties: Penalties, B: np.ndarray, shares: list[float]) -> Penalties:
        is_kept = (self.problem.norms(B) > 0) | (penalties.lasso == 0)
        return penalties._replace(lasso=np.where(is_kept, penalties.lasso * shares, np.inf))

    def _tried(self) -> Iterator[tuple[Setting, np.ndarray]]:
        """Settings, each with every model's held-out loss; infinite once a model has given up."""
        problem, models, folds = self.problem, self._models, np.unique(self.fold)
        trials = [(t, own | {k}) for t, own in enumerate(models) for k in folds if k not in own]
        model, left_out = np.array([t for t, _ in trials]), [own for _, own in trials]
        fit, distinct = pd.factorize(pd.Series(left_out))
        weights, wider = self._weights(list(distinct)), self._weights(models)

        def held_out(B: np.ndarray, is_open: np.ndarray) -> np.ndarray:
            # As a difference, since a partial likelihood is no sum over rows.
            eta, own = problem.X @ B, is_open[model]
            totals = problem.loss(eta[..., fit[own]], wider[:, model[own]])[0]
            totals -= problem.loss(eta, weights)[0][fit[own]]
            return np.where(is_open, np.bincount(model[own], totals, len(models)), np.inf)

        def solved(
            B: np.ndarray, penalties: Penalties, is_open: np.ndarray, penalty: float
        ) -> np.ndarray:
            is_needed = np.bincount(fit, is_open[model]) > 0
            tolerances = np.where(is_needed, _ROUGH * penalty, np.inf)
            return problem.solve(weights, penalties, B, tolerances, _ROUGH_STEPS)[0]

        penalties = self._penalties([EMPTY] * len(distinct), weights)
        empty = problem.solve(weights, penalties, None, _OUTER, _ROUGH_STEPS)[0]
        yield EMPTY, held_out(empty, np.ones(len(models), bool))
        gradients = problem.norms(problem.mean_loss(empty, weights)[1])
        for tier, ridge in itertools.product(
            np.setdiff1d(self.tiers, [OFFSET, FREE]), [0.0, _RIDGE]
        ):
            # The rungs are powers of one number, so that no fold's outcomes move another's.
            tops = gradients[(self.tiers > FREE) & (self.tiers <= tier)].max(axis=0)
            firsts = np.floor(np.log(np.maximum(tops, 1e-6)) / np.log(_RATIO)) + 1
            starts = pd.Series(firsts[fit]).groupby(model).median().to_numpy()
            walks = {share: _Walk(starts) for share in ([1.0] if ridge else [1.0, _RELAXED])}
            B = relaxed = empty
            for rung in itertools.count(int(starts.min())):
                is_open = np.any([own.is_open(rung) for own in walks.values()], axis=0)
                if not is_open.any() and rung > starts.max():
                    break
                setting = Setting(_RATIO**rung, 1.0, ridge * _RATIO**rung, int(tier))
                penalties = self._penalties([setting] * len(distinct), weights)
                B = solved(B, penalties, is_open, setting.penalty)
                for share, walk in walks.items():
                    if not (is_open := walk.is_open(rung)).any():
                        continue
                    if share < 1:
                        lower = self._relaxed(penalties, B, [share])
                        relaxed = solved(relaxed, lower, is_open, share * setting.penalty)
                    walk.record(rung, totals := held_out(relaxed if share < 1 else B, is_open))
                    yield setting._replace(relaxation=share), totals


class _Walk:
    """Each model's way down the ladder of penalties, from its rung in `starts` while it gains."""

    def __init__(self, starts: np.ndarray) -> None:
        self.starts, self.best_rungs, self.least = starts, starts, np.full(len(starts), np.inf)

    def is_open(self, rung: int) -> np.ndarray:
        last = np.minimum(self.best_rungs + _PATIENCE, self.starts + _RUNGS)
        return (rung >= self.starts) & (rung <= last)

    def record(self, rung: int, totals: np.ndarray) -> None:
        self.best_rungs = np.where(totals < self.least, rung, self.best_rungs)
        self.least = np.minimum(totals, self.least)
