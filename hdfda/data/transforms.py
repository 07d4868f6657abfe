"""Transformations of curves, which `Curves` offers as methods, and their repetition on new data."""

import math
import numbers
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.data.covariates import retimed_visits
from hdfda.data.ordering import canonical_order, offsets_of, picked
from hdfda.errors import DataError, HdfdaError, HdfdaWarning
from hdfda.results.history import CLR, LOG, PREVALENT, RESCALE_TIME, Step
from hdfda.results.labels import as_labels, listing

if TYPE_CHECKING:
    from hdfda.data.curves import Curves


def log(curves: "Curves", marks: np.ndarray, offset: float) -> "Curves":
    """Take log(value + offset) of the variables marked by the booleans `marks`, of shape (p,)."""
    offset = _checked_offset(offset)
    chosen = _of_variables(curves, marks)
    shifted = curves.values + offset
    if (impossible := chosen & (shifted <= 0)).any():
        first, least = int(np.argmax(impossible)), curves.values[chosen].min()
        raise DataError(
            f"Cannot take the logarithm of {curves.values[first]:g}"
            f"{f' with offset={offset:g}' if offset else ''}: {curves.place(first)}. Give an "
            f"offset= above {0 - least:g} to add to the values first, leave that "
            "variable untransformed, or correct its values that are not positive."
        )
    values = np.log(shifted, where=chosen, out=curves.values.copy())
    step = Step(LOG, tuple(curves.variables[marks].tolist()), offset)
    return replace(curves, values=values, history=curves.history.after(step))


def prevalent(curves: "Curves", share: float) -> "Curves":
    """Keep the variables that are not zero in at least `share` of their observations."""
    if isinstance(share, bool) or not isinstance(share, numbers.Real) or not 0 <= share <= 1:
        raise HdfdaError(f"share= must be from 0 to 1, such as 0.1, not {share!r}.")
    is_present = curves.values != 0
    if curves.censored is not None:
        is_present &= curves.censored >= 0  # what was not detected may be zero
    ends = curves.offsets[:: len(curves)]
    sizes = np.diff(ends)
    shares = np.diff(offsets_of(is_present)[ends]) / np.maximum(sizes, 1)
    marks = (shares >= share) & (sizes > 0)
    if not marks.any():
        best = int(np.argmax(shares))
        raise DataError(
            f"No variable is present in {100 * share:g}% of its observations: the most prevalent, "
            f"{listing([curves.variables[best]])}, is not zero in {100 * shares[best]:.3g}%. Give "
            "a lower share= to keep some."
        )
    kept = _only(curves, curves.variables[marks])
    step = Step(PREVALENT, tuple(kept.variables.tolist()), float(share))
    return replace(kept, history=kept.history.after(step))


def clr(curves: "Curves", offset: float) -> "Curves":
    """Take log(value + offset), less its mean over the variables of the same sample."""
    offset = _checked_offset(offset)
    _check_composition(curves, offset)
    curve = np.repeat(np.arange(len(curves.offsets) - 1), np.diff(curves.offsets))
    sample = _complete_samples(curves, curve)
    logs = np.log(curves.values + offset)
    values = logs - np.bincount(sample, logs)[sample] / len(curves.variables)
    # Replicates at one time are stored by value, and each has had another mean taken off.
    keys = [key for key in (curves.times, values, curves.replicate) if key is not None]
    order = canonical_order(curve, keys)
    history = curves.history.after(Step(CLR, tuple(curves.variables.tolist()), offset))
    return replace(
        curves, values=values[order], replicate=picked(curves.replicate, order), history=history
    )


def rescale_time(curves: "Curves") -> "Curves":
    """Map each variable's own range of times to [0, 1]."""
    times = np.split(curves.times, curves.offsets[len(curves) : -1 : len(curves)])
    ranges = tuple(
        (name, float(own.min()), float(np.ptp(own)) or 1.0)
        for name, own in zip(curves.variables.tolist(), times, strict=True)
        if len(own)
    )
    return _rescaled(curves, ranges)


def repeat(curves: "Curves", other: "Curves") -> "Curves":
    """Do to `curves` what was done to `other`, in the same order."""
    history = other.history
    is_filtered = any(step.method in (CLR, PREVALENT) for step in history.steps)
    if is_filtered:
        curves = _only(curves, as_labels(history.composition or other.variables))
    for step in history.steps:
        names = as_labels(step.variables)
        if step.method == LOG and (marks := curves.variables.isin(names)).any():
            curves = log(curves, marks, step.setting)
        elif step.method == CLR:
            if len(absent := names[~names.isin(curves.variables)]):
                raise DataError(
                    f"The new data lack the variable {listing(absent)}. The model's centred log "
                    f"ratios are over {len(names):,} variables, and each ratio depends on them "
                    "all. Give every one, with 0 for what was not found."
                )
            curves = clr(_only(curves, names), step.setting)
        elif step.method == PREVALENT:
            # The same variables are kept, however rare they are among the new subjects.
            curves = replace(curves, history=curves.history.after(step))
        elif step.method == RESCALE_TIME:
            curves = _rescaled(curves, history.time_ranges)
    return _only(curves, other.variables) if is_filtered else curves


def warn_of_other_scales(curves: "Curves", fitted: "Curves") -> None:
    """Warn of the variables whose values were not transformed as those of `fitted` were."""
    own, other = curves.history, fitted.history
    if not own.steps and not other.steps:
        return
    differ = curves.variables.tolist()
    if set(own.composition) == set(other.composition):  # otherwise no ratio is comparable
        differ = [name for name in differ if own.scale(name) != other.scale(name)]
    if not differ:
        return
    if all(not own.scale(name) or not other.scale(name) for name in differ):
        cause = f"Only one of these curves and the model has {listing(differ)} on the log scale"
    else:
        cause = f"These curves and the model have {listing(differ)} on different log scales"
    warnings.warn(
        f"{cause}. Unless you took the logarithms yourself, use hdfda.read(path, like=model).",
        HdfdaWarning,
        stacklevel=3,
    )


def _check_composition(curves: "Curves", offset: float) -> None:
    start = "Cannot take centred log ratios"
    if len(curves.variables) < 2:
        raise DataError(
            f"{start} of the one variable {listing(curves.variables)}: they compare the "
            "variables of a sample. Give at least two, or take the plain logarithm."
        )
    if curves.values.min() < 0:
        first = int(np.argmax(curves.values < 0))
        raise DataError(
            f"{start}: {curves.place(first)} is negative ({curves.values[first]:g}). Give counts "
            "or shares that have not been transformed, or leave that variable out."
        )
    if (least := curves.values.min()) + offset <= 0:
        raise DataError(
            f"{start} with offset={offset:g}: {curves.place(int(np.argmin(curves.values)))} is "
            f"{least:g}. Give an offset= above {0 - least:g}."
        )
    if curves.censored is not None:
        raise DataError(
            f"{start}: {curves.place(int(np.argmax(curves.censored != 0)))} is past a limit, so "
            "no ratio of its sample is known. Read the data with censored='limit' or 'half'."
        )


def _complete_samples(curves: "Curves", curve: np.ndarray) -> np.ndarray:
    """The number of each observation's sample. Each sample must have every variable once."""
    p = len(curves.variables)
    variable, subject = np.divmod(curve, len(curves))
    keys = {"subject": subject, "time": curves.times, "replicate": curves.replicate}
    table = pd.DataFrame({name: key for name, key in keys.items() if key is not None})
    sample = table.groupby(list(table)).ngroup().to_numpy()
    if (twice := pd.Index(sample * p + variable).duplicated()).any():
        raise DataError(
            f"Cannot take centred log ratios: {curves.place(int(np.argmax(twice)))} has several "
            "values. Keep one, or name the column that tells the samples apart with replicate=."
        )
    if (is_short := np.bincount(sample) < p).any():
        rows = sample == np.argmax(is_short)
        absent = curves.variables.delete(variable[rows])
        raise DataError(
            f"Cannot take centred log ratios: the sample of {curves.place(int(np.argmax(rows)))} "
            f"lacks the variable {listing(absent)} ({is_short.sum():,} of {len(is_short):,} "
            "samples are incomplete). Give 0 for what was not found, or select the variables "
            "that every sample has."
        )
    return sample


def _checked_offset(offset: float) -> float:
    if (
        isinstance(offset, bool)
        or not isinstance(offset, numbers.Real)
        or not math.isfinite(offset)
    ):
        raise HdfdaError(f"offset must be a finite number, such as 1, not {offset!r}.")
    return float(offset)


def _only(curves: "Curves", variables: pd.Index) -> "Curves":
    """Those of the `variables` that `curves` has, still with the account of how it was read."""
    marks = curves.variables.isin(variables)
    if marks.all():
        return curves
    if not marks.any():
        raise DataError(
            f"The new data have none of the model's variables, {listing(variables)}. They have "
            f"{listing(curves.variables)}."
        )
    kept = curves.select(variables=curves.variables[marks])
    return replace(kept, dropped=curves.dropped, history=curves.history)


def _rescaled(curves: "Curves", ranges: tuple[tuple[Hashable, float, float], ...]) -> "Curves":
    by_name = {name: (first, length) for name, first, length in ranges}
    first, length = np.array([by_name.get(name, (0.0, 1.0)) for name in curves.variables]).T
    times = (curves.times - _of_variables(curves, first)) / _of_variables(curves, length)
    history = curves.history
    if not history.time_ranges:
        history = history.after(Step(RESCALE_TIME))
    # New data are on the original clock, so a second rescaling is composed with the first.
    whole = {name: (start, span) for name, start, span in history.time_ranges}
    for name, start, span in ranges:
        origin, unit = whole.get(name, (0.0, 1.0))
        whole[name] = origin + unit * start, unit * span
    history = replace(history, time_ranges=tuple((name, *own) for name, own in whole.items()))
    visits = retimed_visits(curves, times)
    return replace(curves, times=times, history=history, visit_covariates=visits)


def _of_variables(curves: "Curves", per_variable: np.ndarray) -> np.ndarray:
    return np.repeat(per_variable, np.diff(curves.offsets[:: len(curves)]))
