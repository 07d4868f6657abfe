"""Read the labels of visits, such as "Baseline" and "Week 4", and other durations in words."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hdfda.errors import DataError, HdfdaError
from hdfda.io.cells import text_of
from hdfda.results.clock import SECONDS, UNIT_OF
from hdfda.results.labels import listing

_AMOUNT = r"[-+]?\d+(?:\.\d+)?"
_COUNTED = rf"^(?:({_AMOUNT})[ -]*([a-z]+)|([a-z]+) *({_AMOUNT}))$"
_CLOCKED = r"(-?\d+ days?,? \+?|-)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_COMPOUND = r"P(?=.)(\d+W)?(\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?|(\d+ ?(days?|h|min|s) ?){2,}"
_ZERO = ("0", "baseline", "bl")
_ARM = r" \(?arm \d+(:.*)?\)?$"  # REDCap ends the name of each event so
_PADDING = r"(?<=.) (visit|follow[ -]?up|fu)\b"


def stated_times(visit_times: Any) -> dict[str, float | str | None]:
    """Check the user's `visit_times`."""
    if not isinstance(visit_times, Mapping | pd.Series):
        raise HdfdaError(
            f"visit_times must map labels to times, as in {{'End': 12}}, not {visit_times!r}."
        )
    checked: dict[str, float | str | None] = {}
    for label, time in visit_times.items():
        if isinstance(time, Real) and not np.isinf(float(time)):
            time = None if np.isnan(float(time)) else float(time)
        elif time is not None and durations(pd.Series([str(time)], dtype=object))[0].hasnans:
            raise HdfdaError(
                f"visit_times gives {label!r} the time {time!r}. Give a number, a duration such as "
                "'2 weeks', or None to leave those rows out."
            )
        checked[text_of(label)] = time if time is None or isinstance(time, float) else str(time)
    return checked


def durations(texts: pd.Series) -> tuple[pd.Series, str | None]:
    """Read "2 h", "Day 3", "1 days 02:00:00" and "P1DT2H". Also gives their unit, if just one."""
    labels = _plain(texts).str.replace(_PADDING, "", regex=True)
    parts = labels.str.extract(_COUNTED)
    units = parts[1].where(parts[1].notna(), parts[2]).map(UNIT_OF)
    amounts = parts[0].where(parts[0].notna(), parts[3]).astype(float).where(units.notna())
    is_hyphened = labels.str.fullmatch(r"[a-z]+-[\d.]+") & units.notna()
    if (is_hyphened & (amounts == 0)).any():  # nobody writes minus zero
        amounts = amounts.mask(is_hyphened, amounts.abs())
    elif is_hyphened.any() and not (amounts > 0).any():
        raise DataError(
            f"The hyphen of {listing(texts[is_hyphened], 3)} may or may not be a minus sign. Give "
            "each label its time with visit_times=."
        )
    seconds = (amounts * units.map(SECONDS).astype(float)).mask(labels.isin(_ZERO), 0.0)
    twelve_hour = texts.where(texts.str.fullmatch(r"\d\d?:\d\d(:\d\d)? ?[AP]M", case=False))
    of_day = pd.to_datetime(twelve_hour, format="mixed", errors="coerce").dt.strftime("%H:%M:%S")
    texts = texts.mask(of_day.notna(), of_day)
    clocked = texts.str.fullmatch(_CLOCKED)
    written = texts.mask(clocked & (texts.str.count(":") == 1), texts + ":00")
    written = written.where(clocked | texts.str.fullmatch(_COMPOUND))
    spans = pd.to_timedelta(written, errors="coerce").astype("timedelta64[us]")
    spans = spans.fillna((seconds * 1e6).round().astype("timedelta64[us]"))
    if units.nunique() == 1:
        return spans, units.dropna().iloc[0]
    return spans, "hours" if clocked.all() and not texts.str.contains("day").any() else None


def mapped_times(
    texts: pd.Series, visit_times: Mapping[str, Any], own_unit: str | None, unit: str | None
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """The time of each label, whether it has been left without one, and the times' unit.

    A number in `visit_times` is in `unit`, which by default is the column's `own_unit`, or else
    that of the other labels. A bare number among the labels stands, unless visits are numbered.
    """
    keys = _plain(pd.Series(list(visit_times), dtype=object))
    stated, labels = dict(zip(keys, visit_times.values(), strict=True)), _plain(texts)
    is_stated = labels.isin(stated).to_numpy()
    entries = [stated.get(label, text) for label, text in zip(labels, texts, strict=True)]
    spans, label_unit = durations(
        pd.Series([own if isinstance(own, str) else "" for own in entries], dtype=object)
    )
    has_length = (spans.dropna() != pd.Timedelta(0)).any()
    unit = unit or own_unit or label_unit or ("days" if has_length else None)
    times = (spans / pd.Timedelta(seconds=SECONDS[unit or "days"])).to_numpy(copy=True)
    if not keys.str.fullmatch(_AMOUNT).any() and (own_unit or not has_length):
        bare = pd.to_numeric(texts, errors="coerce").to_numpy(float)
        scale = SECONDS[own_unit] / SECONDS[unit] if own_unit and unit else 1
        times = np.where(np.isnan(times), bare * scale, times)
    for i, own in enumerate(entries):
        if not isinstance(own, str):
            times[i] = np.nan if own is None else own
    return times, np.isnan(times) & ~is_stated, unit


def _plain(texts: pd.Series) -> pd.Series:
    spaced = texts.map(lambda text: re.sub(r"[\s_]+", " ", text.casefold())).astype(object)
    return spaced.str.replace(_ARM, "", regex=True)
