"""Fit a number or a class to the curves, and the two baselines, with the same outer folds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.errors import check_flag
from hdfda.joint.result import JointModel
from hdfda.model.queries import sample_of
from hdfda.regression.features import (
    Features,
    FlexibleTerms,
    block_scale,
    group_sizes,
    observation_counts,
    score_scale,
)
from hdfda.regression.inputs import Covariates, check_not_outcome
from hdfda.regression.last_values import (
    last_value_columns,
    last_value_scale,
    last_values,
    score_nodes,
)
from hdfda.regression.measures import COVARIATES, CURVES, LAST_VALUES
from hdfda.regression.selection import (
    EMPTY,
    FLEXIBLE,
    FREE,
    PLAIN,
    WEAK_PRIOR,
    Fitted,
    Scaled,
    Search,
    Setting,
    balanced_folds,
    instability,
    mark_scale,
    unit_scale,
)
from hdfda.solvers import blocks
from hdfda.solvers.losses import Loss
from hdfda.solvers.penalised import Problem

_MANY_UNITS = 200  # from which 5 folds do, in place of 10


class Outcome(NamedTuple):
    """What is to be predicted of n subjects.

    Attributes
    ----------
    response : Series
    loss : Loss
    strata, unit : ndarray of shape (n,)
        What the folds are balanced on, and what they keep whole.
    to_reported : ndarray of shape (q, q)
    offset : float
        The reported predictors are that matrix times the loss's, plus this.
    prior : float
        As for `Search`.
    """

    response: pd.Series
    loss: Loss
    strata: np.ndarray
    unit: np.ndarray
    to_reported: np.ndarray
    offset: float
    prior: float


class Outer(NamedTuple):
    """By model, the (n, q) `predictors` from the outer folds, and the `instability` of those."""

    predictors: dict[str, np.ndarray]
    instability: dict[str, float]


class _Block(NamedTuple):
    """Columns that are selected together, with their scales."""

    columns: np.ndarray
    scale: np.ndarray
    tier: int


class _Design:
    """Blocks of columns, ready to be fitted to an `outcome`."""

    def __init__(self, parts: list[_Block], outcome: Outcome, fold: np.ndarray) -> None:
        columns, scales, tiers = zip(*parts, strict=True)
        self.outcome, self.sizes = outcome, np.array([len(own) for own in scales])
        self.scaled = Scaled.of(np.hstack(columns), blocks.owners(self.sizes), np.hstack(scales))
        problem = Problem(self.scaled.X, self.scaled.sizes, outcome.loss)
        settings = fold, True, outcome.prior, (outcome.unit.max() + 1) / len(fold)
        self.search = Search(problem, np.array(tiers)[self.scaled.blocks], *settings)

    def outer(self, fitted: Fitted) -> tuple[np.ndarray, float, float]:
        """The (n, q) held-out predictors, their instability, and their mean loss."""
        fold, outcome = self.search.fold, self.outcome
        each = self.scaled.X @ fitted.coefficients[:, :, 1:]
        own = each[:, np.arange(len(fold)), fold]
        error = outcome.loss(own[:, :, None], np.ones((len(fold), 1)))[0][0] / len(fold)
        return own.T @ outcome.to_reported.T + outcome.offset, instability(each), float(error)

    def freed(self, fitted: Fitted, error: float) -> dict[int, np.ndarray]:
        """By block, of shape (1 + d q, d, q): its freed weights, and a root of their covariance."""
        dispersion = self.outcome.loss.dispersion(error) / self.search.independent
        first, scaled, found = fitted.coefficients[:, :, :1], self.scaled, {}
        each = self.search.problem.freed(first, fitted.penalties, dispersion, WEAK_PRIOR)
        parts = blocks.block_slices(self.sizes)
        for block, (estimate, covariance) in zip(scaled.blocks.tolist(), each, strict=True):
            values, vectors = np.linalg.eigh(covariance)
            rows = np.vstack([estimate, (vectors * np.sqrt(abs(values))).T])
            kept, scale = scaled.kept[parts[block]], scaled.scale[parts[block]]
            own = np.zeros((len(rows), len(kept), len(first)))
            own[:, kept] = rows.reshape(len(rows), -1, len(first)) @ self.outcome.to_reported.T
            found[block] = own * scale[:, None]
        return found


def estimate(
    pca: FPCA,
    joint: JointModel | None,
    outcome: Outcome,
    table: Any,
    given: Setting | None,
    use_absence: bool,
    nonlinear: bool,
) -> tuple[dict[str, Any], Outer]:
    """The fields of a `LinearModel`, and what its outer folds and its baselines' predict."""
    check_flag("use_absence", use_absence)
    check_flag("nonlinear", nonlinear)
    subjects, n_units = outcome.response.index, outcome.unit.max() + 1
    check_not_outcome(table, outcome.response)
    covariates, n, p = Covariates.of(table, subjects), len(subjects), len(pca)
    covariates.check_distinct(coded := covariates.columns(table, subjects))
    fold = balanced_folds(outcome.strata, outcome.unit, 10 if n_units < _MANY_UNITS else 5)
    places, kept = pca.subjects.get_indexer(subjects), pca.scored().curves
    features = Features.of(pca, joint).rows(places)

    # The blocks: each variable's scores and absence, the free columns, and the flexible terms
    free = _Block(np.column_stack([coded, np.ones(n)]), np.append(unit_scale(coded), 1), FREE)
    parts = [*_linear_blocks(pca, features, use_absence), free]
    if not given:
        flexible, columns = FlexibleTerms.of(pca, features, observation_counts(pca, kept)[places])
        parts += _flexible_blocks(columns, use_absence, nonlinear)

    design = _Design(parts, outcome, fold)
    settings, tried = (given, pd.DataFrame()) if given else design.search.best()
    fitted = design.search.fit(settings)
    held_out, unstable, error = design.outer(fitted)
    outer = Outer({CURVES: held_out}, {CURVES: unstable})
    samples = (sample_of(kept, name, pca.domain) for name in pca.variables)
    for name, found in _baselines(last_values(samples)[places], free, outcome, fold, use_absence):
        outer.predictors[name], outer.instability[name], _ = found

    weights = (
        design.scaled.weights(fitted.coefficients[:, :, :1])[:, :, 0].T @ outcome.to_reported.T
    )
    spreads, n_linear = _spreads(parts, weights, p), design.sizes[: 2 * p + 1].sum()
    linear, rest = weights[:n_linear], weights[n_linear:]
    linear[-1] += outcome.offset - design.scaled.centre @ weights
    freed, (penalty, relaxation, ridge, _) = design.freed(fitted, error), fitted.settings[0]
    if given:
        tried = pd.DataFrame([given]).drop(columns="tier").assign(flexible=False, error=error)
    empty = [np.zeros((1, size, linear.shape[1])) for size in design.sizes[: 2 * p + 1]]
    fields = {
        "pca": pca,
        "joint": joint,
        "response": outcome.response,
        "covariates": covariates,
        "weights": linear,
        "flexible": (
            replace(flexible, weights=rest.reshape(p, -1, rest.shape[1])) if rest.any() else None
        ),
        "freed": tuple(freed.get(k, own) for k, own in enumerate(empty)),
        "limits": np.outer([-np.inf, np.inf], np.ones(group_sizes(pca).sum())),
        "importance": spreads[:, 0],
        "recording": spreads[:, 1],
        "rule": "fixed" if given else "cv",
        "penalty": penalty,
        "ridge": ridge,
        "relaxation": relaxation,
        "tried": tried,
        "held_out_values": held_out,
        "folds": np.array([fold, outcome.unit]),
        "converged": fitted.converged,
    }
    return fields, outer


def _linear_blocks(pca: FPCA, features: Features, use_absence: bool) -> Iterator[_Block]:
    for own, scores, observed in zip(pca, features.scores, features.observed.T, strict=True):
        yield _Block(scores, score_scale(own, scores), PLAIN)
        yield _Block(mark := ~observed[:, None], use_absence * mark_scale(mark), PLAIN)


def _flexible_blocks(columns: np.ndarray, use_absence: bool, nonlinear: bool) -> Iterator[_Block]:
    for own in columns.swapaxes(0, 1):
        ramps, count = np.hsplit(own, [-1])
        yield _Block(ramps, nonlinear * block_scale(ramps), FLEXIBLE)
        yield _Block(count, use_absence * block_scale(count), FLEXIBLE)


def _spreads(parts: list[_Block], weights: np.ndarray, p: int) -> np.ndarray:
    """The standard deviation of each variable's terms in its values, and in its record; (p, 2)."""
    each = zip(parts, blocks.block_slices(np.array([len(own.scale) for own in parts])), strict=True)
    terms = np.array([own.columns @ weights[rows] for own, rows in each if own.tier != FREE])
    return np.sqrt(terms.reshape(-1, p, 2, *terms.shape[1:]).sum(axis=0).var(axis=2).mean(axis=2))


def _baselines(
    values: np.ndarray, free: _Block, outcome: Outcome, fold: np.ndarray, use_absence: bool
) -> list[tuple[str, tuple[np.ndarray, float, float]]]:
    """`_Design.outer` of the `free` columns with the (n, p) last `values`, and of them alone."""
    columns = last_value_columns(values, score_nodes(values), use_absence)
    scales = last_value_scale(columns)
    parts = [_Block(columns[:, [k]], scales[[k]], PLAIN) for k in range(len(scales))]
    design = _Design([*parts, free], outcome, fold)
    return [
        (LAST_VALUES, design.outer(design.search.fit(design.search.best()[0]))),
        (COVARIATES, design.outer(design.search.fit(EMPTY))),
    ]
