"""Read times that are numbers, dates or durations, and put them on one clock."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.cells import Kind, Numbers, text_of, usable
from hdfda.data.columns import is_date_name, split_unit
from hdfda.data.layouts import cell_name
from hdfda.errors import DataError, HdfdaError, check_choice

CALENDAR, FIRST_VISIT = "calendar", "first_visit"
SECONDS = {
    "milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400,
    "weeks": 7 * 86_400, "months": 365.25 / 12 * 86_400, "years": 365.25 * 86_400,
}  # fmt: skip
DATE_ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}

# A bare "m" is left out: it may be minutes or months.
_SHORT_UNITS = ["ms", "s sec secs", "min mins", "h hr hrs", "d", "w wk wks", "mo", "y yr yrs"]
_UNIT_OF = {
    word: unit
    for unit, short in zip(SECONDS, _SHORT_UNITS, strict=True)
    for word in [unit, unit[:-1], *short.split()]
}
_AMOUNT = r"[-+]?\d+(?:\.\d+)?"
_COUNTED = rf"^(?:({_AMOUNT}) *([a-z]+)|([a-z]+)[ _]*({_AMOUNT}))$"
_CLOCKED = r"(-?\d+ days?,? \+?|-)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_COMPOUND = r"P(?=.)(\d+W)?(\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?|(\d+ ?(days?|h|min|s) ?){2,}"
_DATE_AND_HOUR = r"^(.*?)(?:[ T,:]+(\d{1,2}:\d\d.*))??$"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


@dataclass(frozen=True)
class Clock:
    """What the numbers of a time axis mean.

    Attributes
    ----------
    unit : str or None
        None if nothing says what unit plain numbers are in.
    origin : str or None
        The date of time zero, "first_visit", or None for the zero that the data came with.
    """

    unit: str | None = None
    origin: str | None = None

    @classmethod
    def stated(cls, unit: str | None, origin: Any) -> "Clock":
        """Check the user's `time_unit` and `origin`."""
        if unit is not None:
            unit = _UNIT_OF.get(str(unit).lower(), unit)
            check_choice("time_unit", unit, SECONDS)
        if origin is None or origin in (CALENDAR, FIRST_VISIT):
            return cls(unit, origin)
        date = pd.to_datetime(str(origin), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(date):
            raise HdfdaError(
                f"Unknown origin {origin!r}. Use {CALENDAR!r}, {FIRST_VISIT!r}, or a date such "
                "as '2024-01-31'."
            )
        return cls(unit, _date_text(date.tz_localize(None)))

    def __str__(self) -> str:
        start = "each subject's first visit" if self.origin == FIRST_VISIT else self.origin
        return (self.unit or "time") + (f" since {start}" if start else "")


def unit_in_header(name: str) -> str | None:
    """The unit that a header such as "day", "time_h" or "Time (weeks)" names, if any."""
    bare, bracketed = split_unit(name)
    return _UNIT_OF.get(bracketed) or _UNIT_OF.get(re.sub("^(time|study|visit)(?!s$)", "", bare))


def read_times(
    column: pd.Series, cells: Numbers, date_format: str | None
) -> tuple[pd.Series, str | None]:
    """A column as numbers, dates or durations, and the unit that the file itself names."""
    if date_format is not None and "%" not in str(date_format):
        check_choice("date_format", date_format, [*DATE_ORDERS, "%d/%m/%Y"])
    unit = unit_in_header(str(column.name))
    if column.dtype.kind in "mM":
        return typed_times(column), unit
    is_text = cells.kinds == Kind.TEXT
    filled = cells.kinds != Kind.MISSING
    has_pattern = date_format is not None and date_format not in DATE_ORDERS
    if not has_pattern and 2 * np.count_nonzero(is_text) <= np.count_nonzero(filled):
        times = pd.Series(usable(cells, column), column.index, name=column.name, copy=False)
        return _dates_if_coded(times), unit
    codes, distinct = pd.factorize(column.where(filled))
    texts = pd.Series([text_of(cell) for cell in distinct], dtype=object)
    if has_pattern and column.dtype.kind in "iuf":  # as a number, 01022024 lost its first digit
        texts = texts.str.zfill(len(_SPREADSHEET_EPOCH.strftime(date_format)))
    parsed, own_unit = _durations(texts)
    if date_format is not None or 2 * parsed.count() <= len(texts):
        first_rows = np.unique(codes, return_index=True)[1][-len(texts) :]
        parsed = _dates(texts, date_format, column.iloc[first_rows])
    if parsed.hasnans:
        first = int(np.argmax(parsed.isna().to_numpy()[codes] & (codes >= 0)))
        raise DataError(
            f"{cell_name(column, first)}: {texts[codes[first]]!r} is not a number, a date or a "
            "duration like the others. Correct the cell, or give the layout of the dates with "
            "date_format= (--date-format), such as '%d/%m/%Y'."
        )
    times = pd.Series(parsed.array.take(codes, allow_fill=True), column.index, name=column.name)
    return times, unit or own_unit


def typed_times(column: pd.Series) -> pd.Series:
    """Dates or durations of any backend, resolution and time zone, in the one form used here."""
    if column.dtype.kind == "M":
        return _naive(pd.to_datetime(column, utc=True))
    return column.astype("timedelta64[us]")


def on_clock(
    times: pd.Series, own_unit: str | None, wanted: Clock, subjects: Any = None
) -> tuple[np.ndarray, Clock]:
    """Times as numbers, and their clock: `wanted`, with what it leaves open filled in."""
    is_dated, origin = times.dtype.kind == "M", wanted.origin
    if origin == FIRST_VISIT:
        times = times - times.groupby(subjects, observed=True).transform("min")
    elif is_dated:
        start = times.min() if origin in (None, CALENDAR) else pd.Timestamp(origin)
        times, origin = times - start, _date_text(start)
    elif origin is not None:
        raise DataError(
            f"Column {times.name!r} holds no dates, so times cannot be counted from "
            f"{origin!r}. Give dates, or leave out origin= (--origin)."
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


def _naive(dates: pd.Series) -> pd.Series:
    """Dates in UTC without their zone, so that a change of daylight saving adds no hour."""
    return dates.dt.tz_localize(None).astype("datetime64[us]")


def _dates_if_coded(times: pd.Series) -> pd.Series:
    """Numbers as dates if they are written as 20240131, or as a spreadsheet counts days."""
    first, last = times.min(), times.max()
    is_named = is_date_name(str(times.name))
    if 100_000 < first <= last < 1e8 and not (times % 1).any():
        digits = times.where(times.between(1900_00_00, 2200_00_00)).astype("Int64").astype(str)
        dates = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
        if dates.count() == times.count():
            return dates
        if is_named:
            row = int(np.argmax(dates.isna() & times.notna()))
            raise DataError(
                f"{cell_name(times, row)}: {times.iloc[row]:.0f} is no date like 20240131. Correct "
                "it, or give its layout with date_format= (--date-format), such as '%d%m%Y'."
            )
    if is_named and 30_000 < first <= last < 80_000:
        return _SPREADSHEET_EPOCH + pd.to_timedelta(times, "D").dt.round("ms")
    return times


def _durations(texts: pd.Series) -> tuple[pd.Series, str | None]:
    """Read "2 h", "Day 3", "1 days 02:00:00" and "P1DT2H". Also gives their unit, if just one."""
    parts = texts.str.lower().str.extract(_COUNTED)
    units = parts[1].where(parts[1].notna(), parts[2]).map(_UNIT_OF)
    amounts = parts[0].where(parts[0].notna(), parts[3]).astype(float)
    seconds = (amounts * units.map(SECONDS).astype(float)).mask(texts == "0", 0.0)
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


def _dates(texts: pd.Series, date_format: str | None, cells: pd.Series) -> pd.Series:
    """Read dates by the one layout that fits them all; `cells` are their first occurrences."""
    if date_format is not None and date_format not in DATE_ORDERS:
        try:
            return _naive(pd.to_datetime(texts, format=date_format, errors="coerce", utc=True))
        except (ValueError, re.error) as error:
            raise HdfdaError(f"date_format {date_format!r} is not valid: {error}.") from None
    days, hours = texts.str.extract(_DATE_AND_HOUR).T.to_numpy()
    days = pd.Series(days, dtype=str).str.replace(r"[-/., ]+", "-", regex=True)
    numeric = [DATE_ORDERS[order] for order in ([date_format] if date_format else DATE_ORDERS)]
    named = [
        layout.replace("%b", month)
        for layout in ("%d-%b-%Y", "%b-%d-%Y", "%d%b%Y")
        for month in ("%b", "%B")
    ]
    layouts = [*numeric, *named]
    layouts += [layout.replace("%Y", "%y") for layout in layouts] + [DATE_ORDERS["ymd"]]
    readings = []
    for layout in dict.fromkeys(layouts):
        fits = days.str.contains(r"(?<!\d)\d{4}(?!\d)") == ("%Y" in layout)
        readings.append(pd.to_datetime(days.where(fits), format=layout, errors="coerce"))
    best = max(readings, key=pd.Series.count)
    for other in readings:
        if other.count() == len(days) and (differs := other != best).any():
            i = int(np.argmax(differs))
            raise DataError(
                f"{cell_name(cells, i)}: the date {texts[i]!r} could be read two ways, as "
                f"{best[i]:%d %B %Y} or {other[i]:%d %B %Y}. State the order of day, month and "
                "year with date_format= (--date-format): 'dmy', 'mdy' or 'ymd'."
            )
    stamps = best.dt.strftime("%Y-%m-%d ") + pd.Series(hours, dtype=object).fillna("00:00")
    return _naive(pd.to_datetime(stamps, format="mixed", errors="coerce", utc=True))
