"""Read times that are numbers, dates or durations."""

import re

import numpy as np
import pandas as pd

from hdfda.data.clock import SECONDS, UNIT_OF, typed_times, without_zone
from hdfda.data.headers import is_date_name, unit_in_header
from hdfda.data.layouts import cell_name
from hdfda.errors import DataError, HdfdaError, check_choice
from hdfda.io.cells import Kind, Numbers, text_of, usable

DATE_ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}

_AMOUNT = r"[-+]?\d+(?:\.\d+)?"
_COUNTED = rf"^(?:({_AMOUNT}) *([a-z]+)|([a-z]+)[ _]*({_AMOUNT}))$"
_CLOCKED = r"(-?\d+ days?,? \+?|-)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?"
_COMPOUND = r"P(?=.)(\d+W)?(\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?|(\d+ ?(days?|h|min|s) ?){2,}"
_DATE_AND_HOUR = r"^(.*?)(?:[ T,:]+(\d{1,2}:\d\d.*))??$"
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")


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
    units = parts[1].where(parts[1].notna(), parts[2]).map(UNIT_OF)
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
            return without_zone(
                pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
            )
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
    return without_zone(pd.to_datetime(stamps, format="mixed", errors="coerce", utc=True))
