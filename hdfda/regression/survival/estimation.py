"""Fit one Cox model to all the landmarks at once.

Each subject is followed anew from every landmark that it reaches, with what was known then. The
copies of an event share it, so the partial likelihood counts each event once.
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.errors import HdfdaWarning
from hdfda.model.result import Model
from hdfda.regression.last_values import last_value_columns, last_value_scale, score_nodes
from hdfda.regression.selection import (
    FLEXIBLE,
    FREE,
    OFFSET,
    PLAIN,
    WEAK_PRIOR,
    Fitted,
    Scaled,
    Search,
    Setting,
    balanced_folds,
    mark_scale,
    unit_scale,
)
from hdfda.regression.survival.follow_up import CENSORED, EVENT
from hdfda.regression.survival.hazards import Hazards
from hdfda.regression.survival.landmarks import ABSENT, TERMS, Known, known_at
from hdfda.solvers.losses import Cox
from hdfda.solvers.penalised import Problem

_LANDMARKS, _PIECES, _INNER_FOLDS, _KNOTS = 8, 4, 5, 64
_RUN = 3  # values that a quantile averages


class Options(NamedTuple):
    """A user's choices, and the number of hazards: 2 if there are competing events."""

    given: Setting | None
    use_absence: bool
    nonlinear: bool
    n_causes: int


class Estimate(NamedTuple):
    """Fitted `hazards`, with the search for the event's own and what it found."""

    hazards: Hazards
    scaled: Scaled
    search: Search
    fitted: Fitted
    tried: pd.DataFrame


def quantiles(values: np.ndarray, levels: Any) -> np.ndarray:
    """Means of three neighbours in the order of `values`: exact at a tie, and else nobody's own."""
    runs = np.sort(values)[: max(len(values) // _RUN * _RUN, min(len(values), _RUN))]
    runs = runs.reshape(max(len(runs) // _RUN, 1), -1)
    runs = runs[np.minimum(np.multiply(levels, len(runs)).astype(int), len(runs) - 1)]
    return runs[:, 0] + np.mean(runs - runs[:, :1], axis=1)


def span_of(outcomes: pd.DataFrame) -> tuple[float, float]:
    """From when to when a few subjects are followed."""
    (first,) = quantiles(outcomes["entry"].to_numpy(), [0])
    (last,) = -quantiles(-outcomes["time"].to_numpy(), [0])
    return float(first), float(last)


def known_of_own(model: Model, outcomes: pd.DataFrame, landmarks: np.ndarray) -> Known:
    """The model's own subjects, with those of `outcomes` up to their (n,) `landmarks`."""
    curves, span = model.curves, (outcomes["entry"].min(), outcomes["time"].max())
    cuts = pd.Series(landmarks, outcomes.index).reindex(curves.subjects, fill_value=-np.inf)
    return known_at(model, curves, cuts.to_numpy(), None, "drop", span)


@dataclass(frozen=True, eq=False)
class Spells:
    """N stretches of time at risk: one for each subject, landmark and piece that it reaches.

    Attributes
    ----------
    outcomes : DataFrame
        Of n subjects, with the columns entry, time, status and unit.
    subject, piece, start, stop : ndarray of shape (N,)
    edges, lags : ndarray
        As in `Hazards`.
    terms : ndarray of shape (N, p, 5)
    last_values : ndarray of shape (N, p)
    covariates : ndarray of shape (N, c)
    """

    outcomes: pd.DataFrame
    subject: np.ndarray
    piece: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    edges: np.ndarray
    lags: np.ndarray
    terms: np.ndarray
    last_values: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(cls, model: Model, outcomes: pd.DataFrame, covariates: np.ndarray) -> "Spells":
        """For some of a model's subjects, with these (n, c) coded `covariates`."""
        entry, time = outcomes["entry"].to_numpy(), outcomes["time"].to_numpy()
        is_event = outcomes["status"].to_numpy() == EVENT
        # The landmarks are half way between even times and even numbers of events.
        shares = np.arange(1, _LANDMARKS) / _LANDMARKS
        times = quantiles(time[is_event], shares)
        times = (times + np.linspace(span_of(outcomes)[0], times[-1], _LANDMARKS + 1)[1:-1]) / 2
        # One who enters after a landmark starts from its entry, so all at risk have as many copies.
        landmarks = np.maximum(
            np.append(-np.inf, np.unique(np.minimum(times, model.domain[1])))[:, None], entry
        )
        waits = (time - landmarks)[:, is_event]
        waits = waits[waits > 0]
        edges = np.unique(quantiles(waits, np.arange(1, _PIECES) / _PIECES))
        edges = edges[edges < waits.max()]
        ends = np.concatenate([[0], edges, [np.inf]])
        lags = (ends[:-1] + np.append(edges, -quantiles(-waits, [0]))) / 2

        is_at_risk = landmarks[:, :, None] + ends[:-1] < time[:, None]
        landmark, subject, piece = np.nonzero(is_at_risk)
        shape = len(subject), len(model.variables), len(TERMS)
        check_size("The forecasts at all landmarks", shape, "Select fewer variables.")
        places = model.subjects.get_indexer(outcomes.index)
        terms, last = np.empty(shape), np.empty(shape[:2])
        for k, own in enumerate(landmarks):
            rows, reached = landmark == k, np.flatnonzero(is_at_risk[k, :, 0])
            with warnings.catch_warnings(action="ignore", category=HdfdaWarning):  # as in the fit
                known = known_of_own(model, outcomes, np.where(own < time, own, -np.inf))
                found = known.terms(places[reached], lags, range(shape[1]))
            terms[rows] = found[is_at_risk[k, reached]]
            last[rows] = known.last_values(places[subject[rows]])
        now = landmarks[landmark, subject]
        start, stop = now + ends[piece], np.minimum(now + ends[piece + 1], time[subject])
        return cls(
            outcomes, subject, piece, start, stop, edges, lags, terms, last, covariates[subject]
        )

    def of_curves(self, options: Options) -> Estimate:
        """The model whose columns are each variable's `TERMS` in turn, and the covariates."""
        columns = self.terms.reshape(len(self.terms), -1)
        scale = unit_scale(columns).reshape(-1, len(TERMS))
        scale[:, ABSENT] = options.use_absence * mark_scale(self.terms[:, :, ABSENT])
        scale[:, ABSENT + 1 :] *= options.nonlinear and not options.given
        tiers = np.resize(np.where(np.arange(len(TERMS)) > ABSENT, FLEXIBLE, PLAIN), scale.size)
        return self._estimate(columns, scale.ravel(), tiers, options)

    def baselines(self, options: Options) -> tuple[np.ndarray, Hazards, Hazards]:
        """The nodes of the last values' scores, their model, and that of covariates alone."""
        nodes = score_nodes(self.last_values)
        columns = last_value_columns(self.last_values, nodes, options.use_absence)
        scale, tiers = last_value_scale(columns), np.full(columns.shape[1], PLAIN)
        last = self._estimate(columns, scale, tiers, options._replace(given=None))
        alone = self._estimate(columns[:, :0], scale[:0], tiers[:0], options._replace(given=None))
        return nodes, last.hazards, alone.hazards

    def _estimate(
        self, columns: np.ndarray, scale: np.ndarray, tiers: np.ndarray, options: Options
    ) -> Estimate:
        """Fit each cause's hazard to some `columns`, the covariates and the pieces' offsets."""
        time, status, unit = (self.outcomes[name].to_numpy() for name in ("time", "status", "unit"))
        pieces = self.piece[:, None] == np.arange(1, len(self.lags))
        free, m = np.hstack([self.covariates, pieces]), len(scale) + self.covariates.shape[1]
        scale = np.append(scale, unit_scale(free))
        scaled = Scaled.of(np.hstack([columns, free]), np.arange(len(scale)), scale)
        tiers = np.append(tiers, np.where(np.arange(len(tiers), len(scale)) < m, FREE, OFFSET))
        fold = folds_of(self.outcomes, _INNER_FOLDS)[self.subject]
        prior = 0.0 if options.given else WEAK_PRIOR
        settings = tiers[scaled.blocks], fold, False, prior, len(set(unit)) / len(unit)

        ending = np.where(self.stop == time[self.subject], status[self.subject], CENSORED)
        weights, first = np.zeros((options.n_causes, len(scale))), None
        for k in np.unique(ending[ending != CENSORED]) - EVENT:
            loss = Cox(self.start, self.stop, ending == EVENT + k, self.subject)
            search = Search(Problem(scaled.X, scaled.sizes, loss), *settings)
            chosen, tried = (options.given, pd.DataFrame()) if options.given else search.best()
            fitted = search.fit(chosen)
            weights[k] = scaled.weights(fitted.coefficients)[0, :, 0]
            first = first or (search, fitted, tried)
        assert first is not None

        # Events of both causes leave a tie's risk set, as in the Aalen-Johansen estimate.
        either = Cox(self.start, self.stop, ending != CENSORED, self.subject)
        knots = np.linspace(*span_of(self.outcomes), _KNOTS)
        knots = np.union1d(knots, quantiles(either.times, np.linspace(0, 1, _KNOTS)))
        cumulative = []
        for k, own in enumerate(weights[:, scaled.kept] / scale[scaled.kept]):
            steps = either.baseline(scaled.X @ own) * (ending[either.events] == EVENT + k)
            cumulative.append(
                np.append(0, steps.cumsum())[either.times.searchsorted(knots, "right")]
            )
        offsets = np.pad(weights[:, m:], ((0, 0), (1, 0))) - (weights @ scaled.centre)[:, None]
        hazards = Hazards(
            self.edges, self.lags, weights[:, :m], offsets, knots, np.array(cumulative)
        )
        return Estimate(hazards, scaled, *first)


def folds_of(outcomes: pd.DataFrame, n_folds: int) -> np.ndarray:
    """Each subject's fold, balanced on the status and then the time."""
    strata = outcomes["status"] + outcomes["time"].rank(pct=True) / 2
    return balanced_folds(strata.to_numpy(), pd.factorize(outcomes["unit"])[0], n_folds)
