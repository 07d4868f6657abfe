"""The entry point of survival analysis."""

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, check_flag, check_type, whole
from hdfda.model.fit import fit
from hdfda.model.parameters import MEAN
from hdfda.model.result import Model
from hdfda.regression.inputs import (
    BySubject,
    Covariates,
    CovariatesLike,
    check_not_outcome,
    covariate_table,
    rows_of,
    units_of,
)
from hdfda.regression.selection import EMPTY, WEAK_PRIOR, Setting, given_setting
from hdfda.regression.survival.estimation import (
    Estimate,
    Options,
    Spells,
    folds_of,
    quantiles,
    span_of,
)
from hdfda.regression.survival.follow_up import (
    COMPETING,
    EVENT,
    check_window,
    follow_up,
    until_the_end,
)
from hdfda.regression.survival.landmarks import ABSENT, TERMS, VALUE
from hdfda.regression.survival.result import Survival
from hdfda.regression.survival.validation import (
    Fold,
    held_out_table,
    instabilities,
    measures_of,
    refitted,
)

_ENDS = {0.0: Setting(0.0), np.inf: EMPTY}  # of the penalty


def survival(
    curves: Curves | Model,
    time: BySubject,
    event: BySubject,
    covariates: CovariatesLike | None = None,
    penalty: float | str = "cv",
    *,
    entry: float | BySubject | None = None,
    cause: Hashable = None,
    censored: Hashable = 0,
    landmarks: ArrayLike | None = None,
    horizon: float | None = None,
    folds: int = 5,
    use_absence: bool = True,
    nonlinear: bool = True,
    groups: BySubject | None = None,
) -> Survival:
    """Model the risk of an event from the curves so far, and select the variables that matter.

    Parameters
    ----------
    curves : Curves or Model
        A model sets the families, formula and breaks of the curves.
    time : Series
        By subject, when the event or the censoring came, on the clock of the curves.
    event : Series
        By subject: True or 1 for the event, or a code for each cause.
    covariates : DataFrame or list of names, optional
        As for `regress`. They are always in the model.
    penalty : "cv" or float
        A number gives a lasso on each variable's value and absence. Zero is the plain Cox model of
        those, and infinity that of the covariates alone.
    entry : float or Series, optional
        When subjects came under observation. By default it is at the first visit, which they had
        to survive to be in the data.
    cause : label, optional
        The code of the event to predict. The others compete with it. By default any counts.
    censored : label
        The code for no event.
    landmarks : float or sequence of float, optional
    horizon : float, optional
        Where `performance` judges the model by default. The fit serves any.
    folds : int
        The outer folds. Each repeats the whole fit, that of the curves too. With 0 there are none,
        and no `performance`.
    use_absence : bool
        Whether a test's not having been recorded yet may have an effect of its own.
    nonlinear : bool
        Whether cross-validation may add each curve's slope, past mean and a bend in its effect.
    groups : Series, optional
        As for `regress`.

    Returns
    -------
    Survival

    References
    ----------
    van Houwelingen (2007). Dynamic prediction by landmarking in event history analysis.
    Scandinavian Journal of Statistics, 34, 70-85.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
    >>> people = hdfda.datasets.subjects("pbcseq")
    >>> risk = hdfda.survival(curves, people["futime"], people["status"], cause=2, folds=0)
    >>> bool(risk.predict(curves, landmark=365, horizon=1096).between(0, 1).all())
    True
    """
    model = curves if isinstance(curves, Model) else None
    given = curves.curves if isinstance(curves, Model) else curves
    check_type("curves", given, Curves, "hdfda.read, or give hdfda.fit(curves)")
    check_flag("use_absence", use_absence)
    check_flag("nonlinear", nonlinear)
    is_end = isinstance(penalty, numbers.Real) and penalty in _ENDS
    setting = _ENDS[float(penalty)] if is_end else given_setting(penalty, 0.0)
    if whole("folds", folds, 0) == 1:
        raise HdfdaError("folds must be 2 or more, or 0 to do without performance().")
    settings = entry, cause, censored, landmarks, horizon
    outcomes, name, kept, landmarks, horizon = checked(given, time, event, *settings)
    table, subjects = covariate_table(covariates, given), outcomes.index
    for own in (outcomes["time"], rows_of(event, subjects, "event")):
        check_not_outcome(table, own)
    coding = Covariates.of(table, subjects)
    coding.check_distinct(coded := coding.columns(table, subjects))
    outcomes["unit"] = units_of(groups, subjects)
    outcomes["fold"] = fold = folds_of(outcomes, folds or 1)
    if folds and outcomes.query(f"status == {EVENT}")["fold"].nunique() < 2:
        raise DataError(
            "All the events are in one fold, since they share a group, so no other fold can learn "
            "of them. Leave out groups, or give folds=0."
        )
    model = fit(kept) if model is None else model if kept is given else refitted(model, kept)

    options = Options(setting, use_absence, nonlinear, 1 + (outcomes["status"] == COMPETING).any())
    spells = Spells.of(model, outcomes, coded)
    found = spells.of_curves(options)
    outer = tuple(
        Fold.of(model, outcomes[fold != k], coded[fold != k], options)
        for k in range(fold.max() + 1 if folds else 0)
    )
    instability, predictions, measures = np.empty(0), pd.DataFrame(), None
    if outer:
        instability = instabilities(outer, spells)
        predictions = held_out_table(outer, outcomes, coded, landmarks, horizon)
        measures = measures_of(predictions, outcomes, instability)
    shape = len(model.variables), len(TERMS)
    terms = spells.terms * found.hazards.weights[0, : np.prod(shape)].reshape(shape)
    return Survival(
        model=model,
        outcome=name,
        outcomes=outcomes,
        covariates=coding,
        coded=coded,
        hazards=found.hazards,
        span=span_of(outcomes),
        effects=_effects(model, coding, found, spells.start),
        importance=np.delete(terms, ABSENT, axis=2).sum(axis=2).std(axis=0),
        recording=terms[:, :, ABSENT].std(axis=0),
        tried=found.tried,
        converged=found.fitted.converged,
        landmarks=landmarks,
        horizon=horizon,
        folds=outer,
        instability=instability,
        predictions=predictions,
        measures=measures,
    )


def checked(
    curves: Curves,
    time: BySubject,
    event: BySubject,
    entry: float | BySubject | None = None,
    cause: Hashable = None,
    censored: Hashable = 0,
    landmarks: ArrayLike | None = None,
    horizon: float | None = None,
) -> tuple[pd.DataFrame, str, Curves, np.ndarray, float]:
    """The outcomes, the event's name, the curves up to those, and the landmarks and horizon."""
    outcomes, name = follow_up(curves, time, event, entry, cause, censored)
    kept = until_the_end(curves, outcomes["time"])
    return outcomes, name, kept, *_window(outcomes, kept.domain[1], landmarks, horizon)


def _window(
    outcomes: pd.DataFrame, last_visit: float, landmarks: Any, horizon: Any
) -> tuple[np.ndarray, float]:
    """Where to judge: by default at three landmarks, until four fifths of the events are past."""
    first, span = quantiles(outcomes["entry"].to_numpy(), [0.5])[0], span_of(outcomes)
    times = outcomes.query(f"status == {EVENT}")["time"].to_numpy()
    last = span[1]
    if (times > first).any():
        last = min(quantiles(times[times > first], [0.8])[0], last)
    if landmarks is None:
        room = 0.6 * (last - first)
        if horizon is not None:
            check_window(first, horizon, span)
            room = min(room, span[1] - horizon - first)
        landmarks = first + np.clip(last_visit - first, 0, room) * np.arange(1, 4) / 3
    if horizon is None:
        check_window(landmarks, 1e-9 * (span[1] - span[0]), span)
        latest = np.max(landmarks)
        horizon = float(last - latest if last > latest else (span[1] - latest) / 2)
    check_window(landmarks, horizon, span)
    return np.unique(landmarks).astype(float), float(horizon)


def _effects(model: Model, coding: Covariates, found: Estimate, times: np.ndarray) -> pd.DataFrame:
    """The log hazard ratios of covariates, of all values, and of the other terms that are used."""
    scaled, fitted = found.scaled, found.fitted
    dispersion = 1 / found.search.independent
    precision = WEAK_PRIOR if found.search.prior else 1e-12
    freed = found.search.problem.freed(fitted.coefficients, fitted.penalties, dispersion, precision)
    names = [*((name, term) for name in model.variables for term in TERMS)]
    names += [(name, "covariate") for name in coding.names]
    weights, rows = found.hazards.weights[0], []
    for column, (estimate, variance) in zip(scaled.blocks.tolist(), freed, strict=True):
        if column >= len(names):
            break
        (name, term), scale = names[column], scaled.scale[column]
        if not weights[column] and term not in (TERMS[VALUE], "covariate"):
            continue
        # A covariate's ratio is for one unit, and a term of a curve's for one standard deviation.
        step, ends = 1.0 if term in (TERMS[ABSENT], "covariate") else 1 / scale, [0.0, 1.0]
        if term == TERMS[VALUE]:
            ends = _values(model, column // len(TERMS), times, scaled.centre[column], step)
        logs = np.array(
            [estimate[0] * scale, np.sqrt(abs(variance[0, 0])) * scale, weights[column]]
        )
        rows.append((name, term, *ends, *logs * step))
    columns = ["name", "term", "reference", "compared", "log_ratio", "error", "in_model"]
    return pd.DataFrame(rows, columns=columns)


def _values(model: Model, j: int, times: np.ndarray, centre: float, step: float) -> list[float]:
    """A variable's expected values near these `times`, at a term of `centre` and a `step` up."""
    own = model.parameters[j]
    assert own is not None
    usual = own.scaled(quantiles(times, np.linspace(0.05, 0.95, 10)))
    functions = own.basis.design(usual) @ own.latent.functions.T
    # What the forecast leaves of the curve's variance is still in the measurement.
    left = max(np.sum(own.latent.loadings(functions) ** 2, axis=1).mean() - step**2, 0)
    variance = own.latent.error_variances(functions).mean(keepdims=True) + left
    means = functions[:, MEAN].mean() + centre + np.array([0, step])
    return own.transformation.expected(means, variance)[0].tolist()
