"""The outer folds. Each has models of the curves and the hazards that never saw its subjects."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.data.curves import Curves
from hdfda.data.screening import screen
from hdfda.errors import HdfdaError, HdfdaWarning
from hdfda.model.fit import fit_screened
from hdfda.model.result import Model
from hdfda.regression.last_values import last_value_columns
from hdfda.regression.measures import MODELS, OF_CHANCES, Task, performance_table
from hdfda.regression.selection import instability
from hdfda.regression.survival.estimation import Options, Spells, known_of_own
from hdfda.regression.survival.follow_up import EVENT, censoring_weights
from hdfda.regression.survival.hazards import Hazards
from hdfda.regression.survival.landmarks import TERMS, Known

PREDICTED = dict(zip(MODELS, ["predicted", "by_last_values", "by_covariates"], strict=True))


def refitted(model: Model, curves: Curves) -> Model:
    """A model with the formula, families, breaks and depth of this one, of some of its `curves`."""
    fitted = {name: own for name, own in zip(model.variables, model.parameters, strict=True) if own}
    families = {name: own.transformation.family.name for name, own in fitted.items()}
    breaks = np.unique(
        [t for own in fitted.values() for t in own.origin + own.span * own.basis.breaks]
    )
    weights = model.weights
    if weights is not None:
        weights = weights[:, model.subjects.get_indexer(curves.subjects)]
    screening = screen(curves, domain=model.domain)
    first, last = screening.domain
    breaks = breaks[(breaks >= first) & (breaks < last)]
    design = model.design and model.design.among(screening.given.subjects)
    return fit_screened(screening, weights, design, families, breaks, model.depth)


def risks_by_curves(
    hazards: Hazards, known: Known, subjects: np.ndarray, covariates: np.ndarray, horizon: float
) -> np.ndarray:
    """The risks of some of the `known` subjects, whose coded `covariates` have the shape (n, c)."""
    m = len(known.cohort.variables) * len(TERMS)
    weights = hazards.weights[:, :m].reshape(len(hazards.weights), -1, len(TERMS))
    used = np.flatnonzero(weights.any(axis=(0, 2))).tolist()
    linear = np.einsum("nkjt,cjt->nkc", known.terms(subjects, hazards.lags, used), weights[:, used])
    linear += (covariates @ hazards.weights[:, m:].T)[:, None]
    return hazards.risks(linear, known.landmarks[subjects], horizon)


@dataclass(frozen=True, eq=False, repr=False)
class Fold(Frozen):
    """What was fitted without one fold.

    Attributes
    ----------
    model : Model
        All the curves, under the parameters and the limits of the other folds' alone.
    hazards : tuple of Hazards
        One for each of `MODELS`.
    nodes : ndarray
        Of the last values' normal scores.
    """

    model: Model
    hazards: tuple[Hazards, ...]
    nodes: np.ndarray

    @classmethod
    def of(
        cls, model: Model, others: pd.DataFrame, covariates: np.ndarray, options: Options
    ) -> "Fold":
        """Fit everything to the outcomes of the `others`, which have these coded `covariates`."""
        with warnings.catch_warnings(action="ignore", category=HdfdaWarning):  # as in the whole fit
            own = refitted(model, model.curves.select(others.index))
            spells = Spells.of(own, others, covariates)
            hazards = spells.of_curves(options).hazards
            nodes, *baselines = spells.baselines(options)
        screening = replace(model.screening, limits=own.screening.limits)
        of_all = replace(own, screening=screening, design=model.design, weights=None)
        return cls(of_all, (hazards, *baselines), nodes)

    def risks(
        self, outcomes: pd.DataFrame, covariates: np.ndarray, landmark: float, horizon: float
    ) -> list[np.ndarray]:
        """By each of `MODELS`, for the subjects of `outcomes`."""
        places = self.model.subjects.get_indexer(outcomes.index)
        now = np.full(len(outcomes), landmark)
        with warnings.catch_warnings(action="ignore", category=HdfdaWarning):
            known = known_of_own(self.model, outcomes, now)
            found = [risks_by_curves(self.hazards[0], known, places, covariates, horizon)]
        last = last_value_columns(known.last_values(places), self.nodes, True)
        for own, columns in zip(
            self.hazards[1:], [np.hstack([last, covariates]), covariates], strict=True
        ):
            found.append(own.risks((columns @ own.weights.T)[:, None], now, horizon))
        return found


def instabilities(folds: tuple[Fold, ...], spells: Spells) -> np.ndarray:
    """That of each of `MODELS`, from the folds' log hazard ratios at all subjects' `spells`."""
    last = last_value_columns(spells.last_values, folds[0].nodes, True)
    each = spells.terms.reshape(len(last), -1), last, last[:, :0]
    weights = (
        np.transpose([own.hazards[k].weights[0] for own in folds]) for k in range(len(MODELS))
    )
    return np.array(
        [
            instability((np.hstack([columns, spells.covariates]) @ own)[None])
            for columns, own in zip(each, weights, strict=True)
        ]
    )


def held_out_table(
    folds: tuple[Fold, ...],
    outcomes: pd.DataFrame,
    covariates: np.ndarray,
    landmarks: np.ndarray,
    horizon: float,
) -> pd.DataFrame:
    """A row for each landmark and subject at risk then; see `Survival.held_out`."""
    tables = []
    for landmark in landmarks.tolist():
        is_at_risk = ((outcomes["entry"] <= landmark) & (outcomes["time"] > landmark)).to_numpy()
        own, coded = outcomes[is_at_risk], covariates[is_at_risk]
        time, status = own["time"].to_numpy(), own["status"].to_numpy()
        # A time that equals the end must do so in any unit.
        time = np.where(abs(time - landmark - horizon) < 1e-9 * horizon, landmark + horizon, time)
        weights = censoring_weights(time, status, landmark + horizon)
        if not len(own) or weights.sum() < len(own) * (1 - 1e-9):
            raise HdfdaError(
                f"Nobody who was at risk at the landmark {landmark:.10g} was followed for the "
                f"horizon {horizon:.10g}, so predictions cannot be judged there. Use other "
                "landmarks, or a shorter horizon."
            )
        risks = np.empty((len(MODELS), len(own)))
        for k in np.unique(own["fold"]).tolist():
            rows = own["fold"].to_numpy() == k
            risks[:, rows] = folds[k].risks(own[rows], coded[rows], landmark, horizon)
        observed = (status == EVENT) & (time <= landmark + horizon)
        columns = {"landmark": landmark, "observed": observed * 1, "weight": weights}
        columns |= dict(zip(PREDICTED.values(), risks, strict=True))
        tables.append(pd.DataFrame(columns | {"fold": own["fold"]}, own.index))
    return pd.concat(tables)


def measures_of(
    table: pd.DataFrame, outcomes: pd.DataFrame, instabilities: np.ndarray
) -> pd.DataFrame:
    """The `performance_table` of a `held_out_table`, given the `instabilities` of the `MODELS`."""
    tasks = tasks_of(table, outcomes)
    by_model = dict(zip(MODELS, instabilities, strict=True))
    return performance_table(dict.fromkeys(OF_CHANCES, tasks), by_model)


def tasks_of(table: pd.DataFrame, outcomes: pd.DataFrame) -> list[Task]:
    """A task for each landmark of a `held_out_table`."""
    return [
        Task(
            own["observed"].to_numpy(float),
            own["weight"].to_numpy(),
            own["fold"].to_numpy(),
            outcomes["unit"].loc[own.index].to_numpy(),
            {model: own[name].to_numpy() for model, name in PREDICTED.items()},
        )
        for _, own in table.groupby("landmark")
    ]
