"""How good held-out predictions are, with intervals from each subject's influence on a measure."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

CURVES, LAST_VALUES, COVARIATES = MODELS = "curves", "last values", "covariates"

_LEVEL = 0.95
_BINS = 5


class Task(NamedTuple):
    """One thing that was predicted of some subjects: a number, a class, or an event by some time.

    Attributes
    ----------
    observed, weights : ndarray of shape (n,)
        The weights allow for censoring, and add up to n.
    fold, unit : ndarray of shape (n,)
        The unit is the subject, or its group.
    predicted : dict of ndarray of shape (n,)
        By model.
    """

    observed: np.ndarray
    weights: np.ndarray
    fold: np.ndarray
    unit: np.ndarray
    predicted: Mapping[str, np.ndarray]


class Measured(NamedTuple):
    """An estimate, and each subject's term in its error."""

    estimate: float
    influence: np.ndarray


Measure = Callable[[Task, np.ndarray], Measured | None]


def roc_area(task: Task, predicted: np.ndarray) -> Measured | None:
    """The chance that a case outranks a control of its own fold.

    Other folds have other models, whose intercepts lean away from those folds' own outcomes.
    """
    wins, pairs = np.zeros((2, len(predicted)))
    for k in np.unique(task.fold):
        rows = task.fold == k
        rank = np.unique(predicted[rows].round(12), return_inverse=True)[1]
        is_case, weights = task.observed[rows] > 0, task.weights[rows]
        cases, controls = (np.bincount(rank, weights * own) for own in (is_case, ~is_case))
        below, above = controls.cumsum() - controls / 2, cases.sum() - cases.cumsum() + cases / 2
        wins[rows] = weights * np.where(is_case, below[rank], above[rank])
        pairs[rows] = weights * np.where(is_case, controls.sum(), cases.sum())
    if (found := _ratio(wins, pairs)) is None:
        return None
    return Measured(found.estimate, 2 * found.influence)  # each pair was counted from both ends


def brier(task: Task, predicted: np.ndarray) -> Measured | None:
    """The mean squared error of a probability."""
    return _mean(task, (task.observed - predicted) ** 2)


def mean_error(task: Task, predicted: np.ndarray) -> Measured | None:
    """The mean prediction, less the mean outcome."""
    return _mean(task, predicted - task.observed)


def calibration_slope(task: Task, predicted: np.ndarray) -> Measured | None:
    """The slope of the outcome on the prediction within folds; None if that is constant."""
    totals = np.maximum(np.bincount(task.fold, task.weights), 1e-300)
    x, y = (
        own - (np.bincount(task.fold, task.weights * own) / totals)[task.fold]
        for own in (predicted, task.observed)
    )
    if task.weights @ x**2 <= 1e-12 * (task.weights @ y**2):
        return None
    return _ratio(task.weights * x * y, task.weights * x * x)


def r_squared(task: Task, predicted: np.ndarray) -> Measured | None:
    """The share of the squared error of the other folds' mean that is gone."""
    y, fold = task.observed - task.observed.mean(), task.fold
    errors = (y + (np.bincount(fold, y) / (len(y) - np.bincount(fold)))[fold]) ** 2
    return _ratio(errors - (task.observed - predicted) ** 2, errors)


def accuracy(task: Task, is_right: np.ndarray) -> Measured | None:
    """The share that is classed rightly."""
    return _mean(task, is_right)


OF_CHANCES = roc_area, brier, calibration_slope, mean_error


def _mean(task: Task, values: np.ndarray) -> Measured | None:
    return _ratio(task.weights * values, task.weights)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Measured | None:
    if not (total := bottom.sum()):
        return None
    return Measured(float(top.sum() / total), (top - top.sum() / total * bottom) / total)


def performance_table(
    tasks: Mapping[Measure, list[Task]], instability: Mapping[str, float]
) -> pd.DataFrame:
    """Each measure's mean over its tasks, by model, with the curves' difference from that model.

    The folds' errors are correlated, since each fold trains the others' models. That can double
    the variance, so it is multiplied by one plus the model's `instability`.
    """
    from scipy.special import stdtrit

    rows = {}
    for measure, own in tasks.items():
        found = {model: _averaged(measure, own, model) for model in MODELS}
        n_units = len(np.unique(np.concatenate([task.unit for task in own])))
        critical = float(stdtrit(max(n_units - 1, 1), 0.5 + _LEVEL / 2))
        for model, measured in found.items():
            if measured is None or (curves := found[CURVES]) is None:
                continue
            reach = critical * np.sqrt(1 + instability[model])
            gap = curves.estimate - measured.estimate
            spread = np.linalg.norm(curves.influence - measured.influence) * critical
            spread *= np.sqrt(1 + max(instability[model], instability[CURVES]))
            limits, gaps = _limits(measure, own, measured, reach), (gap, gap - spread, gap + spread)
            rows[measure.__name__, model] = measured.estimate, *limits, *gaps
    index = pd.MultiIndex.from_tuples(list(rows), names=["measure", "model"])
    columns = ["estimate", "lower", "upper", "difference", "difference_lower", "difference_upper"]
    return pd.DataFrame(list(rows.values()), index, columns)


def _pooled(tasks: list[Task]) -> tuple[np.ndarray, ...]:
    """The outcomes, weights and units of all the `tasks`."""
    each = [(task.observed, task.weights, task.unit) for task in tasks]
    return tuple(map(np.concatenate, zip(*each, strict=True)))


def _averaged(measure: Measure, tasks: list[Task], model: str) -> Measured | None:
    """The mean over the tasks that have the measure, with the influence of each unit."""
    each = [(task, own) for task in tasks if (own := measure(task, task.predicted[model]))]
    if not each:
        return None
    size = 1 + max(task.unit.max() for task in tasks)
    influences = [np.bincount(task.unit, own.influence, size) for task, own in each]
    return Measured(float(np.mean([own.estimate for _, own in each])), np.mean(influences, axis=0))


def _limits(measure: Measure, tasks: list[Task], found: Measured, critical: float) -> np.ndarray:
    error = float(np.linalg.norm(found.influence))
    if measure is r_squared:  # one less it is a ratio of variances, so its error is relative
        left = max(1 - found.estimate, 1e-300)
        limits = 1 - left * np.exp(np.array([1, -1]) * min(critical * error / left, 50))
        return np.minimum(limits + np.array([-1e-12, 1e-12]), 1)  # so that rounding cannot hide 0
    if measure is roc_area:
        observed, weights, unit = _pooled(tasks)
        cases, controls = (len(np.unique(unit[(observed == y) & (weights > 0)])) for y in (1, 0))
        half = (cases + controls) / 2 - 1

        def usual(area: np.ndarray) -> np.ndarray:
            """The variance of an area between exponential scores, with both roles averaged."""
            shared = half * ((1 - area) / (2 - area) + area / (1 + area))
            return area * (1 - area) * (1 + shared) / (cases * controls)

        return _score_limits(found.estimate, error, usual, critical)
    if measure is accuracy:
        return _share_limits(found.estimate, error, len(np.unique(tasks[0].unit)), critical)
    limits = found.estimate + np.array([-1, 1]) * critical * error
    return limits.clip(0, 1) if measure is brier else limits


def _share_limits(share: float, error: float, n_units: int, critical: float) -> np.ndarray:
    """Wilson's limits for a `share` of so many units, widened if its standard `error` is larger."""
    return _score_limits(share, error, lambda x: x * (1 - x) / n_units, critical)


def _score_limits(
    estimate: float, error: float, usual: Callable[[np.ndarray], np.ndarray], critical: float
) -> np.ndarray:
    """The values in [0, 1] that are within `critical` standard errors, taken at those values.

    `usual` gives the variance at a value, and is raised if the estimated `error` is larger. So the
    interval has a width even if every prediction is right, as Wilson's has.
    """
    values = np.append(np.linspace(0, 1, 10_001), estimate)
    variances = usual(values)
    variances *= max(error**2 / max(variances[-1], 1e-12), 1)
    inside = values[(values - estimate) ** 2 <= critical**2 * np.maximum(variances, 0)]
    return np.array([inside.min(), inside.max()])


def calibration_table(tasks: list[Task], is_chance: bool) -> pd.DataFrame:
    """The mean outcome in each fifth of the curves' predictions, over all the `tasks`."""
    from scipy.special import ndtri

    observed, weights, unit = _pooled(tasks)
    predicted = np.concatenate([task.predicted[CURVES] for task in tasks])
    # Predictions that differ only between folds are one prediction.
    n_bins = _BINS if any(calibration_slope(task, task.predicted[CURVES]) for task in tasks) else 1
    fifth = np.searchsorted(np.quantile(predicted, np.arange(1, n_bins) / n_bins), predicted)
    rows, critical = [], float(ndtri(0.5 + _LEVEL / 2))
    for k in np.unique(fifth[weights > 0]):
        own = weights * (fifth == k)
        mean, n_units = own @ observed / own.sum(), len(np.unique(unit[own > 0]))
        error = float(np.linalg.norm(np.bincount(unit, own * (observed - mean))) / own.sum())
        limits = mean + np.array([-1, 1]) * critical * error
        if is_chance:
            limits = _share_limits(mean, error, n_units, critical)
        rows.append((np.count_nonzero(fifth == k), own @ predicted / own.sum(), mean, *limits))
    return pd.DataFrame(rows, columns=["count", "predicted", "observed", "lower", "upper"])
