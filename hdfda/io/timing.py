"""Put the rows of a table on one clock."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.io import times
from hdfda.io.cells import Kind, NumberStyle, read_numbers
from hdfda.io.doubts import warn_if_staggered
from hdfda.io.groups import changes, codes_of
from hdfda.io.tables import Table
from hdfda.io.vocabulary import VISIT, meaning
from hdfda.results.clock import CALENDAR, FIRST_VISIT, is_time_of_day, on_clock
from hdfda.results.history import History


class Timing:
    """Reads columns of a table as times, each once.

    Attributes
    ----------
    clock : Clock
        The one wanted, and after `elapsed` the one that the times are on.
    """

    def __init__(self, table: Table, style: NumberStyle, settings: History) -> None:
        self._table, self._style, self._settings = table, style, settings
        self._parsed: dict[str, times.Times] = {}
        self.clock = settings.clock

    def parse(self, name: str) -> times.Times:
        """Column `name` as numbers, dates or durations."""
        if name not in self._parsed:
            self._parsed[name] = self._parse(name)
        return self._parsed[name]

    def _parse(self, name: str) -> times.Times:
        column, settings = self._table.cells[name], self._settings
        labelled = self._table.labelled(column)
        if labelled is not column and (settings.visit_times or meaning(name) == ("time", VISIT)):
            column = labelled
        style = times.TimeStyle(
            settings.date_format,
            settings.visit_times,
            settings.clock.unit,
            self._table.time_units.get(name),
        )
        numbers = read_numbers(column.to_frame(), self._style).column(0)
        if (numbers.kinds == Kind.AMBIGUOUS).any():  # the other columns may show the decimal mark
            j = self._table.cells.columns.get_loc(name)
            numbers = read_numbers(self._table.cells, self._style).column(j)
        return times.read_times(column, numbers, style)

    def elapsed(
        self,
        columns: Mapping[str, str],
        subjects: pd.Series,
        curve: np.ndarray,
        known: Curves | None,
        is_study_day: bool,
    ) -> np.ndarray:
        """Each row's time, from the `columns` of the roles time and time_of_day.

        `curve` has a code for each row's curve. A study day of CDISC goes from -1 straight to 1.
        """
        own, wanted = self.parse(columns["time"]), self.clock
        moments, unit = own.times, own.unit
        clock = self.parse(columns["time_of_day"]) if "time_of_day" in columns else own
        # A date that is the same throughout may be that of the evening on which a session began.
        is_one_day = clock is own or not changes(codes_of(own.local), codes_of(subjects)).any()
        is_open = wanted.origin in (None, FIRST_VISIT) and known is None
        if clock.is_clock and is_one_day and is_open:
            times.check_midnight(clock.times, curve)
        if is_one_day and is_time_of_day(wanted.origin):
            moments, unit = clock.times, clock.unit
        elif clock is not own:
            days = own._replace(local=own.local + (own.local < 0)) if is_study_day else own
            moments = times.with_time_of_day(days, clock)
        if known is not None:
            self._check_like(moments, known)
        elapsed, self.clock = on_clock(moments, unit, wanted, subjects.array)
        if moments.dtype.kind == "M" and wanted.origin is None:
            warn_if_staggered(elapsed, subjects)
        return elapsed

    def check_placed(self, name: str, has_value: np.ndarray) -> None:
        """Refuse a row that has a value, and in column `name` a label that gives no time."""
        unplaced = self.parse(name).unplaced
        if unplaced is not None and (rows := unplaced & has_value).any():
            raise times.unplaced_error(self._table.labelled(self._table.cells[name]), rows)

    def _check_like(self, moments: pd.Series, known: Curves) -> None:
        wanted, counted, kind = self.clock, known.history.clock, moments.dtype.kind
        needs_origin = kind == "M" and wanted.origin in (None, CALENDAR)
        if kind in "mM" and (wanted.unit is None or needs_origin):
            raise DataError(
                f"Column {moments.name!r} holds dates or durations, but the model's times were "
                "plain numbers. Give numbers, or say what the model's times mean with time_unit= "
                "and origin=."
            )
        is_dated = counted.origin not in (None, FIRST_VISIT) and not is_time_of_day(counted.origin)
        if kind != "M" and is_dated and wanted.origin == counted.origin:
            raise DataError(
                f"Column {moments.name!r} holds no dates, but the model's times were dates, "
                f"counted in {counted}. Give dates, or name their column with time=."
            )
