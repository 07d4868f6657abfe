"""Read times that are numbers, dates or durations."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.layouts import cell_name
from hdfda.errors import DataError, HdfdaError, check_choice
from hdfda.io.cells import Kind, Numbers, text_of, usable
from hdfda.io.visits import durations, mapped_times
from hdfda.results.clock import SECONDS, typed_times, without_zone
from hdfda.results.headers import is_date_name, unit_in_header
from hdfda.results.labels import listing

DATE_ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}

_DATE_AND_HOUR = r"^(.*?)(?:[ T,:]+(\d{1,2}:\d\d.*))??$"
_ZONE = r"(?i)\s*(Z|UTC|GMT|(UTC|GMT)?\s*[-+]\d\d?(:?\d\d)?)$"
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?|\d{8}T\d{4}(\d\d)?"
_PACKED = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
_DAY = pd.Timedelta(days=1)


class Times(NamedTuple):
    """A column as times.

    Attributes
    ----------
    times, local : Series
        Numbers, durations or dates. Dates with a zone are in UTC, and in `local` as written.
    unit : str or None
        The one that the file itself names.
    is_clock : bool
        Whether the cells are like 08:30, and so may be times of day.
    unplaced : ndarray of shape (n_rows,), or None
        The rows whose label of a visit gives no time; None if the column holds no labels.
    """

    times: pd.Series
    local: pd.Series
    unit: str | None
    is_clock: bool = False
    unplaced: np.ndarray | None = None

    @property
    def is_labelled(self) -> bool:
        """Whether the column holds labels, such as "Week 4"."""
        return self.unplaced is not None


class TimeStyle(NamedTuple):
    """What is known of a column of times beforehand.

    Attributes
    ----------
    date_format, visit_times
        As in `hdfda.read`.
    wanted_unit, declared_unit : str or None
        The unit of the result, and the one that the file's format gives the column's numbers.
    """

    date_format: str | None
    visit_times: Mapping[str, Any]
    wanted_unit: str | None
    declared_unit: str | None


def read_times(column: pd.Series, cells: Numbers, style: TimeStyle) -> Times:
    """Read a column, whose `cells` are its plain numbers, as numbers, dates or durations."""
    date_format, unit = style.date_format, unit_in_header(str(column.name))
    if date_format is not None and "%" not in str(date_format):
        check_choice("date_format", date_format, [*DATE_ORDERS, "%d/%m/%Y"])
    if column.dtype.kind in "mM":
        times = typed_times(column)
        if column.dtype.kind == "m":
            return Times(times, times, unit, _is_within_a_day(times))
        return Times(times, without_zone(column) if _has_zone(column) else times, unit)
    is_text, filled = cells.kinds == Kind.TEXT, cells.kinds != Kind.MISSING
    has_pattern = date_format is not None and date_format not in DATE_ORDERS
    is_numeric = 2 * np.count_nonzero(is_text) <= np.count_nonzero(filled)
    if is_numeric and not has_pattern and not style.visit_times:
        times = pd.Series(usable(cells, column), column.index, name=column.name, copy=False)
        if declared := style.declared_unit:
            times, unit = times * (SECONDS[declared] / SECONDS[unit or declared]), unit or declared
        elif unit is None and _is_padded_clock(column, times):
            times = pd.to_timedelta(times // 100 * 60 + times % 100, "min")
            return Times(times, times, "hours", is_clock=True)
        else:
            times = _dates_if_coded(times)
        return Times(times, times, unit)
    codes, distinct = pd.factorize(column.where(filled))
    texts = pd.Series([" ".join(text_of(cell).split()) for cell in distinct], dtype=object)

    def by_row(parsed: Any) -> pd.Series:
        cells = pd.api.extensions.take(parsed, codes, allow_fill=True)
        return pd.Series(cells, column.index, name=column.name)

    if style.visit_times:
        numbers, unplaced, unit = mapped_times(texts, style.visit_times, unit, style.wanted_unit)
        return Times(by_row(numbers), by_row(numbers), unit, False, unplaced[codes] & (codes >= 0))
    if has_pattern and column.dtype.kind in "iuf":  # as a number, 01022024 lost its first digit
        texts = texts.str.zfill(len(_SPREADSHEET_EPOCH.strftime(date_format)))
    try:
        parsed, own_unit = durations(texts)
    except DataError as error:
        raise DataError(f"Column {column.name!r}: t{str(error)[1:]}") from None
    local = parsed
    if has_pattern or 2 * parsed.count() <= len(texts):
        first_rows = np.unique(codes, return_index=True)[1][-len(texts) :]
        dates = _dates(texts, date_format, column.iloc[first_rows])
        if dates[0].count() > parsed.count():
            (parsed, local), own_unit = dates, None
    is_worded = texts.str.contains(r"[^\W\d_]") & ~texts.str.contains(r"\d:\d|\d{4}")
    is_labelled = parsed.dtype.kind == "m" and is_worded.any()
    is_unread = parsed.isna().to_numpy()
    if (unusable := is_unread & ~(is_worded & is_labelled).to_numpy()).any():
        first = int(np.argmax(unusable[codes] & (codes >= 0)))
        raise DataError(
            f"{cell_name(column, first)}: {texts[codes[first]]!r} is not a number, a date or a "
            "duration like the others. Correct the cell, or give the layout of the dates with "
            "date_format=, such as '%d/%m/%Y'."
        )
    is_clock = parsed.dtype.kind == "m" and texts.str.match(r"\d\d?:").all()
    return Times(
        by_row(parsed.array),
        by_row(local.array),
        unit or own_unit,
        bool(is_clock and _is_within_a_day(parsed)),
        is_unread[codes] & (codes >= 0) if is_labelled else None,
    )


def unplaced_error(column: pd.Series, rows: np.ndarray) -> DataError:
    """The refusal of the labels in these `rows`, which are booleans, for giving no time."""
    labels = list(dict.fromkeys(map(text_of, column[rows].unique())))
    return DataError(
        f"{cell_name(column, int(np.argmax(rows)))}: no time is known for the visit "
        f"{listing(labels)}. Give each its time with visit_times=, such as "
        f"{{{labels[0]!r}: 0}}, or None to leave its rows out."
    )


def fits_hhmm(numbers: pd.Series) -> bool:
    """Whether every number could be a time of day, written as 0830 is."""
    own = numbers.dropna()
    return bool(((own % 1 == 0) & (own % 100 < 60) & own.between(0, 2400)).all())


def seems_hhmm(numbers: pd.Series) -> bool:
    """Whether numbers fit a clock, and are not minutes after a dose, such as 0, 15, 30 and 120."""
    return fits_hhmm(numbers) and bool(numbers.median() >= 300)


def _is_padded_clock(column: pd.Series, numbers: pd.Series) -> bool:
    if column.dtype.kind in "iuf" or not seems_hhmm(numbers):
        return False
    return any(re.fullmatch(r"0\d{3}", text_of(cell)) for cell in column.unique())


def with_time_of_day(days: Times, clock: Times) -> pd.Series:
    """Dates, or days as durations, with their time of day. Without one, a day is at its start."""
    hours = clock.local
    if hours.dtype.kind == "M":
        hours = hours - hours.dt.normalize()
    elif hours.dtype.kind == "f":
        if hours.max() > 24 and fits_hhmm(hours):
            hours = hours // 100 + hours % 100 / 60
        hours = pd.to_timedelta(hours * SECONDS[clock.unit or "hours"], "s").dt.round("ms")
    if (is_outside := ((hours < pd.Timedelta(0)) | (hours > _DAY)).to_numpy()).any():
        raise DataError(
            f"{cell_name(clock.times, int(np.argmax(is_outside)))} holds no time of day. Give one "
            "such as 08:30, 0830 or 8.5."
        )
    start = days.local
    if start.dtype.kind == "M":
        start = start.dt.normalize().where(hours.notna(), start)
    elif start.dtype.kind == "f":
        start = pd.to_timedelta(start * SECONDS[days.unit or "days"], "s")
    return (start + hours.fillna(pd.Timedelta(0))).rename(days.times.name)


def check_midnight(clock: pd.Series, curves: np.ndarray) -> None:
    """Refuse times of day with no date, if they seem to run past midnight.

    They do if the day's longest pause is elsewhere, or if most of the `curves` list their times
    in an order that goes once round the clock. `curves` has a code for each row.
    """
    hours = pd.Series((clock / pd.Timedelta(hours=1)).to_numpy(), curves).dropna()
    distinct = np.unique(hours)
    pauses, over_midnight = np.diff(distinct), distinct[0] + 24 - distinct[-1]
    start = None
    least = 12 if distinct[0] == 0 else 6  # hours since a start also begin at 0:00
    if over_midnight > 0 and pauses.max(initial=0) > max(2 * over_midnight, least):
        start = distinct[np.argmax(pauses) + 1]
    by_curve = hours.groupby(level=0)
    falls, rises = (
        own.groupby(level=0).sum() for own in (by_curve.diff() < 0, by_curve.diff() > 0)
    )
    is_round = (falls == 1) & (rises > 0) & (by_curve.last() <= by_curve.first())
    if start is None and is_round.mean() > 0.75:
        start = by_curve.first().min()
    if start is not None:
        origin = f"{int(start):02}:00"
        raise DataError(
            f"Column {clock.name!r} holds times of day that seem to run past midnight, though no "
            f"date says so. Say when the first day starts with origin=. With {origin!r}, "
            "earlier times are on the next day; '00:00' keeps them as they are."
        )


def _has_zone(dates: pd.Series) -> bool:
    return getattr(getattr(dates.dtype, "pyarrow_dtype", dates.dtype), "tz", None) is not None


def _is_within_a_day(times: pd.Series) -> bool:
    return bool(times.min() >= pd.Timedelta(0) and times.max() <= _DAY)


def _dates_if_coded(times: pd.Series) -> pd.Series:
    """Numbers as dates if they are like 20240131 or 202401, or count days as spreadsheets do."""
    first, last = times.min(), times.max()
    is_named = is_date_name(str(times.name))
    if 100_000 < first <= last < 1e14 and not (times % 1).any():
        width = len(str(int(last)))
        is_year = (times // 10 ** (width - 4)).between(1900, 2299)
        digits = times.where(is_year & (width in _PACKED)).astype("Int64").astype(str)
        dates = pd.to_datetime(digits, format=_PACKED.get(width, "%Y"), errors="coerce")
        unit = unit_in_header(str(times.name))
        # A date such as 200105 may as well be of 2020, and week 202401 is no month.
        is_unsure = width == 6 and (
            unit not in (None, "months") or (is_named and (times // 100 % 100).between(1, 12).all())
        )
        if dates.count() == times.count() and not is_unsure:
            return dates
        is_calendar = unit in ("weeks", "months") and is_year.sum() == times.count()
        if is_calendar or (is_named and (last < 1e8 or is_year.any()) and width != 13):
            row = int(np.argmax(dates.isna() & times.notna()))
            raise DataError(
                f"{cell_name(times, row)}: {times.iloc[row]:.0f} is no date like 20240131. Correct "
                "it, or give its layout with date_format=, such as '%d%m%Y'."
            )
    if is_named and 30_000 < first <= last < 120_000:
        return _SPREADSHEET_EPOCH + pd.to_timedelta(times, "D").dt.round("ms")
    return times


def _dates(
    texts: pd.Series, date_format: str | None, cells: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """Dates in UTC and as written, by the one layout that fits all; `cells` are where they are."""
    if date_format is not None and date_format not in DATE_ORDERS:
        try:
            dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
            layout = re.sub("%[zZ]", "", date_format).strip()
            local = pd.to_datetime(texts, format=layout, errors="coerce", exact=False)
            return without_zone(dates), without_zone(local)
        except (ValueError, re.error) as error:
            raise HdfdaError(f"date_format {date_format!r} is not valid: {error}.") from None
    if texts.str.fullmatch(_ISO).all():  # the usual case
        dates = without_zone(pd.to_datetime(texts, format="ISO8601", errors="coerce"))
        return dates, dates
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
    layouts += ["%Y-%m", "%m-%Y", "%b-%Y", "%B-%Y"] * bool((days.str.count("-") == 1).all())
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
                "year with date_format=, as 'dmy', 'mdy' or 'ymd'."
            )
    start, hours = best.dt.strftime("%Y-%m-%d "), pd.Series(hours, dtype=object).fillna("00:00")

    def at(clock: pd.Series) -> pd.Series:
        return without_zone(
            pd.to_datetime(start + clock, format="mixed", errors="coerce", utc=True)
        )

    # pandas gives GMT+1 the sign of POSIX, which is the opposite of what people mean.
    offsets = hours.str.replace(r"(?i)\s*(GMT|UTC)\s*(?=[-+])", "", regex=True)
    dates, bare = at(offsets), hours.str.replace(_ZONE, "", regex=True)
    return dates, dates if bare.equals(hours) else at(bare)
