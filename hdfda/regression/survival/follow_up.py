"""Check times and events, and weigh what is seen of them for censoring."""

import numbers
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, HdfdaWarning
from hdfda.regression.inputs import distinct, rows_of
from hdfda.results.labels import listing, locate
from hdfda.results.wording import counted

CENSORED, EVENT, COMPETING = range(3)

_LEAST_EVENTS = 5


def follow_up(
    curves: Curves, time: Any, event: Any, entry: Any, cause: Hashable, censored: Hashable
) -> tuple[pd.DataFrame, str]:
    """The entry, time and status of each subject who was followed; and the event's name."""
    subjects = curves.subjects
    time, event = _times(time, subjects, "time"), rows_of(event, subjects, "event")
    if (is_negative := time < min(0.0, curves.domain[0])).any():
        raise DataError(
            f"time is negative for subject {listing(subjects[is_negative], 3)}, such as "
            f"{time[is_negative].iloc[0]:.10g}. Correct it, or make it NaN if that is a code for "
            "missing."
        )
    first = pd.Series(curves.times).groupby(curves.observation_subjects).min()
    if entry is None:
        entry = first.reindex(range(len(subjects))).set_axis(subjects)
    elif isinstance(entry, numbers.Real):
        entry = pd.Series(float(entry), subjects)
    entry = _times(entry, subjects, "entry")
    if (is_early := time < entry).mean() > 0.5:
        raise DataError(
            f"For {is_early.sum():,} of {len(subjects):,} subjects, time comes before the entry or "
            f"first visit: subject {listing(subjects[is_early][:1])} has "
            f"{time[is_early].iloc[0]:.10g} and {entry[is_early].iloc[0]:.10g}. Give time on the "
            f"clock of the curves, in their unit: {curves.time_label}."
        )
    is_missing = time.isna() | event.isna()
    for reason, lost in [
        ("have no time or no event", is_missing),
        ("have no visit or entry before their time", ~is_missing & ~(entry < time)),
    ]:
        if lost.any():
            warnings.warn(
                f"{lost.sum():,} of {len(subjects):,} subjects {reason}, and are left out of the "
                f"fit: {listing(subjects[lost])}.",
                HdfdaWarning,
                stacklevel=4,
            )
    if not (kept := ~is_missing & (entry < time)).any():
        raise DataError(
            "No subject has an event code, and a time that comes after its entry. Check time, "
            "event and entry for missing values."
        )
    status, name = _status(event[kept].infer_objects(), cause, censored)
    return pd.DataFrame({"entry": entry[kept], "time": time[kept], "status": status}), name


def _times(given: Any, subjects: pd.Index, option: str) -> pd.Series:
    times = rows_of(given, subjects, option).infer_objects()
    if not pd.api.types.is_numeric_dtype(times) or pd.api.types.is_bool_dtype(times):
        raise DataError(
            f"{option} must hold numbers on the clock of the curves, not "
            f"{listing(times.dropna().astype(str).unique(), 3)}. For dates, take away those of "
            "time zero, and divide by the curves' unit."
        )
    times = pd.Series(times.to_numpy(float, na_value=np.nan), subjects)
    if np.isinf(times).any():
        raise DataError(
            f"{option} is infinite for subject {listing(subjects[np.isinf(times)], 3)}. For a "
            "subject with no event, time is the end of follow-up."
        )
    return times


def _status(event: pd.Series, cause: Hashable, censored: Hashable) -> tuple[np.ndarray, str]:
    codes, values = distinct(event).tolist(), event.to_numpy(object)
    causes = [code for code in codes if code != censored]
    if len(causes) == len(codes) > 1 and censored is not None:
        raise DataError(
            f"event holds {listing(codes)}, and none is the code for censoring, {censored!r}. Say "
            "which it is with censored=, or give censored=None if every subject had an event."
        )
    if not causes:
        raise DataError(
            f"There is no event: all {counted(len(event), 'subject')} with follow-up have the code "
            f"for censoring, {censored!r}. Check that event marks them with 1 or True."
        )
    if cause is not None:
        cause = cause if cause in causes else causes[locate(pd.Index(causes), [cause], "cause")[0]]
    is_event = values != censored if cause is None else values == cause
    if is_event.sum() < _LEAST_EVENTS:
        raise DataError(
            f"The data hold only {counted(is_event.sum(), 'event')}, and a model needs "
            f"{_LEAST_EVENTS}. Join causes, or wait for more follow-up."
        )
    name = event.name if isinstance(event.name, str) else "event"
    if len(causes) > 1 or causes[0] != 1:
        name += " " + " or ".join(map(str, causes if cause is None else [cause]))
    return np.select([is_event, values != censored], [EVENT, COMPETING], CENSORED), name


def until_the_end(curves: Curves, times: pd.Series) -> Curves:
    """The `curves` without what was observed after each subject's time, if it has one."""
    ends = times.reindex(curves.subjects, fill_value=np.inf).to_numpy()[curves.observation_subjects]
    if not (is_late := curves.times > ends).any():
        return curves
    first = int(np.argmax(is_late))
    found = (
        f"{is_late.sum():,} of {len(is_late):,} observations are dated after their subject's event "
        f"or censoring, such as {curves.place(first)}, whose follow-up ends at {ends[first]:.10g}."
    )
    if is_late.mean() > 0.5:
        raise DataError(
            f"{found} Give time in the unit of the curves: {curves.time_label}. If it is, leave "
            "those observations out, with curves.where."
        )
    warnings.warn(f"{found} They are left out.", HdfdaWarning, stacklevel=4)
    return curves.where(~is_late)


def censoring_weights(time: np.ndarray, status: np.ndarray, end: float) -> np.ndarray:
    """Weights for what is known by the time `end`, of subjects who are all at risk at one start.

    A subject who was censored before it has none, and the others have one over the Kaplan-Meier
    chance of being followed so long. At a tie, an event comes before a censoring.
    """
    lost, counts = np.unique(time[(status == CENSORED) & (time < end)], return_counts=True)
    later = len(time) - np.searchsorted(np.sort(time), lost, side="right")
    followed = np.append(1, np.cumprod(later / (later + counts)))[np.searchsorted(lost, time)]
    return np.where((status != CENSORED) | (time >= end), 1 / followed, 0)


def check_window(landmark: Any, horizon: Any, span: tuple[float, float]) -> None:
    """Refuse landmarks and a horizon that are no times, or leave the `span` of follow-up."""
    landmarks = np.ravel(landmark)
    if landmarks.dtype.kind not in "iuf" or not len(landmarks) or not np.isfinite(landmarks).all():
        raise HdfdaError(f"A landmark must be a time on the clock of the curves, not {landmark!r}.")
    if not isinstance(horizon, numbers.Real) or not 0 < float(horizon) < np.inf:
        raise HdfdaError(f"horizon must be a positive length of time, not {horizon!r}.")
    first, last = span
    if not has_started(landmarks.min(), span):
        raise HdfdaError(
            f"The landmark {landmarks.min():.10g} is before follow-up starts, at {first:.6g}, so "
            "nothing is known of the risk then. Use a later one."
        )
    if not is_followed(landmarks.max(), float(horizon), span):
        raise HdfdaError(
            f"The landmark {landmarks.max():.10g} and the horizon {horizon:.10g} reach beyond "
            f"follow-up, which ends at {last:.6g}, so nothing is known of that risk. Use a shorter "
            "horizon or an earlier landmark."
        )


def has_started(landmark: Any, span: tuple[float, float]) -> Any:
    """Whether follow-up has begun. First visits are scattered just after a nominal start."""
    return landmark >= span[0] - 0.02 * (span[1] - span[0])


def is_followed(landmark: Any, horizon: float, span: tuple[float, float]) -> Any:
    """Whether follow-up lasts to the end of the horizon, allowing for rounding."""
    return landmark + horizon <= span[1] + 1e-9 * (span[1] - span[0])
