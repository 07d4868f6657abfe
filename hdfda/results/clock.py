"""What the numbers of a time axis mean, and dates or durations as such numbers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdfda.errors import DataError, HdfdaError, check_choice

CALENDAR, FIRST_VISIT = "calendar", "first_visit"
SECONDS = {
    "milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400,
    "weeks": 7 * 86_400, "months": 365.25 / 12 * 86_400, "years": 365.25 * 86_400,
}  # fmt: skip

# A bare "m" is left out: it may be minutes or months.
_SHORT_UNITS = ["ms", "s sec secs", "min mins", "h hr hrs", "d", "w wk wks", "mo", "y yr yrs"]
UNIT_OF = {
    word: unit
    for unit, short in zip(SECONDS, _SHORT_UNITS, strict=True)
    for word in [unit, unit[:-1], *short.split()]
}


@dataclass(frozen=True)
class Clock:
    """What the numbers of a time axis mean.

    Attributes
    ----------
    unit : str or None
        None if nothing says what unit plain numbers are in.
    origin : str or None
        The date or the time of day of time zero, "first_visit", or None for the data's own zero.
    """

    unit: str | None = None
    origin: str | None = None

    @classmethod
    def stated(cls, unit: str | None, origin: Any) -> "Clock":
        """Check the user's `time_unit` and `origin`."""
        if unit is not None:
            unit = UNIT_OF.get(str(unit).lower(), unit)
            check_choice("time_unit", unit, SECONDS)
        if origin is None or origin in (CALENDAR, FIRST_VISIT):
            return cls(unit, origin)
        if is_time_of_day(origin):
            return cls(unit, origin.zfill(5))
        date = pd.to_datetime(str(origin), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(date):
            raise HdfdaError(
                f"Unknown origin {origin!r}. Use {CALENDAR!r}, {FIRST_VISIT!r}, a date such "
                "as '2024-01-31', or a time of day such as '18:00'."
            )
        return cls(unit, _date_text(date.tz_localize(None)))

    def __str__(self) -> str:
        start = "each subject's first visit" if self.origin == FIRST_VISIT else self.origin
        return (self.unit or "time") + (f" since {start}" if start else "")


def is_time_of_day(origin: Any) -> bool:
    """Whether an origin is written like "18:00"."""
    return isinstance(origin, str) and bool(re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", origin))


def typed_times(column: pd.Series) -> pd.Series:
    """Dates or durations of any backend, resolution and time zone, in the one form used here."""
    if column.dtype.kind == "M":
        return without_zone(pd.to_datetime(column, utc=True))
    return column.astype("timedelta64[us]")


def on_clock(
    times: pd.Series, own_unit: str | None, wanted: Clock, subjects: Any = None
) -> tuple[np.ndarray, Clock]:
    """Times as numbers, and their clock: `wanted`, with what it leaves open filled in."""
    is_dated, origin = times.dtype.kind == "M", wanted.origin
    if origin == FIRST_VISIT:
        times = times - times.groupby(subjects, observed=True).transform("min")
    elif is_time_of_day(origin):
        if times.dtype.kind != "m" or times.max() > pd.Timedelta(days=1):
            raise DataError(
                f"Column {times.name!r} holds no bare times of day, so times cannot be counted "
                f"from {origin!r}. Leave out origin=."
            )
        times = times - pd.Timedelta(f"{origin}:00")
        times = times.mask(times < pd.Timedelta(0), times + pd.Timedelta(days=1))
    elif is_dated:
        start = times.min() if origin in (None, CALENDAR) else pd.Timestamp(origin)
        times, origin = times - start, _date_text(start)
    elif origin is not None:
        raise DataError(
            f"Column {times.name!r} holds no dates, so times cannot be counted from "
            f"{origin!r}. Give dates, or leave out origin=."
        )
    if times.dtype.kind == "m":
        unit = wanted.unit or (None if is_dated else own_unit) or "days"
        return (times / pd.Timedelta(seconds=SECONDS[unit])).to_numpy(), Clock(unit, origin)
    numbers = times.to_numpy()
    if own_unit and wanted.unit and own_unit != wanted.unit:
        numbers = numbers * SECONDS[own_unit] / SECONDS[wanted.unit]
    return numbers, Clock(wanted.unit or own_unit, origin)


def _date_text(date: pd.Timestamp) -> str:
    return str(date).removesuffix(" 00:00:00")


def without_zone(dates: pd.Series) -> pd.Series:
    """Dates in UTC without their zone, so that a change of daylight saving adds no hour."""
    return dates.dt.tz_localize(None).astype("datetime64[us]")
