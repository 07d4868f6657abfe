"""From a file's table to curves, with an account of every column and row that is left out."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data import layouts
from hdfda.data.clock import CALENDAR, FIRST_VISIT, on_clock
from hdfda.data.curves import Curves
from hdfda.data.headers import is_date_name, key
from hdfda.data.history import History
from hdfda.data.labels import as_labels, listing, locate
from hdfda.errors import DataError
from hdfda.io import wide
from hdfda.io.cells import (
    Kind,
    Numbers,
    NumberStyle,
    exact_integers,
    read_labels,
    read_numbers,
    text_of,
    usable,
)
from hdfda.io.columns import Roles
from hdfda.io.doubts import (
    dropped_note,
    warn,
    warn_if_staggered,
    warn_of_mixed_units,
    warn_of_near_twins,
    without_notes,
)
from hdfda.io.tables import Table
from hdfda.io.times import read_times

_TREATED = {"limit": "taken at the limit", "half": "taken at half a lower limit", "drop": "dropped"}


@dataclass
class Reader:
    """One reading of one table.

    Attributes
    ----------
    settings : History
        The options, with a clock that may leave its unit or origin open.
    known : Curves or None
        The data that the table is to be read like.
    """

    table: Table
    roles: Roles
    style: NumberStyle
    settings: History
    known: Curves | None
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def curves(self, variables: Any) -> Curves:
        """Read the `variables`, by default all."""
        self.columns = self.roles.assign(self.table.cells.columns)
        guessed = None if self.roles.given["variable"] else self.columns.get("variable")
        if guessed and key(guessed) != "variable" and wide.is_measured(self.table.cells[guessed]):
            del self.columns["variable"], self.columns["value"]
        is_long = "variable" in self.columns
        cells, self.notes = without_notes(self.table.cells, self.columns["subject"])
        rows = (self._long_rows if is_long else self._wide_rows)(cells, variables)
        for kind, labels in [("subject", rows.subjects), ("variable", rows.variables)]:
            warn_of_near_twins(kind, labels)
        used = ", ".join(f"{role} = {name!r}" for role, name in self.columns.items())
        first = f"read from {self.table.origin} ({'long' if is_long else 'wide'}): {used}"
        history = replace(self.settings, columns=self.columns, notes=(first, *self.notes))
        return Curves.from_rows(rows, history)

    def _long_rows(self, cells: pd.DataFrame, variables: Any) -> layouts.Rows:
        subject, time, variable, value = self.columns.values()
        if unused := [name for name in cells if name not in self.columns.values()]:
            self.notes.append(f"columns not used: {listing(unused)}")
        labels, subjects = read_labels(cells[variable]), read_labels(cells[subject])
        numbers = read_numbers(cells[[time, value]], self.style)
        times, results = self._times(cells, numbers.column(0), subjects), numbers.column(1)
        if (chosen := self._chosen(labels.cat.categories, variables)) is not None:
            keep = (labels.isin(chosen) | labels.isna()).to_numpy()
            cells, subjects, times = cells[keep], subjects[keep], times[keep]
            labels = labels[keep].cat.set_categories(list(chosen)).cat.rename_categories(chosen)
            results = Numbers(*(array[keep] for array in results))
        self._note_censored(results.kinds)
        values = usable(results, cells[value], self.settings.censored)
        self.notes += dropped_note(cells.index[np.isnan(values)], "no value")
        self.notes += dropped_note(cells.index[np.isnan(times) & ~np.isnan(values)], "no time")
        warn_of_mixed_units(cells, labels)
        clean = pd.DataFrame(
            {subject: subjects, variable: labels, time: times, value: values}, copy=False
        )
        return layouts.long_rows(clean, subject, variable, time, value)

    def _wide_rows(self, cells: pd.DataFrame, variables: Any) -> layouts.Rows:
        subject, time = self.columns.values()
        subjects = read_labels(cells[subject])
        others = cells.loc[:, ~cells.columns.isin([subject, time])]
        numbers = read_numbers(pd.concat([others, cells[time]], axis=1), self.style)
        times = self._times(cells, numbers.column(-1), subjects)
        codes, value = subjects.cat.codes.to_numpy(np.intp), self.roles.given["value"]
        chosen = self._chosen(others.columns.unique(), value if variables is None else variables)
        reasons: list[str | None]
        if chosen is None:
            reasons = wide.reasons_to_skip(others, numbers, codes, times)
        else:
            reasons = [None if name in chosen else "not asked for" for name in others]
        taken = np.flatnonzero([reason is None for reason in reasons])
        if variables is None and self.known is None:
            self._check_not_long(
                others, numbers, taken, pd.DataFrame({"subject": codes, "time": times})
            )
        self._note_skipped(others, reasons, is_empty=not len(taken))
        results = numbers.column(taken)
        self._note_censored(results.kinds)
        values = usable(results, others.iloc[:, taken], self.settings.censored)
        is_blank = np.isnan(values).all(axis=1)
        self.notes += dropped_note(cells.index[is_blank], "no value")
        self.notes += dropped_note(cells.index[np.isnan(times) & ~is_blank], "no time")
        names = others.columns[taken]
        labels = exact_integers(names) if chosen is None else as_labels(map(chosen.get, names))
        return layouts.matrix_rows(subjects, times, values, labels)

    def _times(self, cells: pd.DataFrame, numbers: Numbers, subjects: pd.Series) -> np.ndarray:
        name, wanted = self.columns["time"], self.settings.clock
        times, unit = read_times(cells[name], numbers, self.settings.date_format)
        dates = [other for other in cells if is_date_name(other) and other != name]
        if dates and times.dtype.kind == "m" and ":" in str(cells[name].dropna().iloc[0]):
            times = self._with_dates(times, cells[[dates[0]]])
        if self.known is not None and times.dtype.kind in "mM":
            needs_origin = times.dtype.kind == "M" and wanted.origin in (None, CALENDAR)
            if wanted.unit is None or needs_origin:
                raise DataError(
                    f"Column {name!r} holds dates or durations, but the model's times were plain "
                    "numbers. Give numbers, or say what the model's times mean with time_unit= "
                    "and origin= (--time-unit, --origin)."
                )
        if self.known is not None and times.dtype.kind != "M":
            counted = self.known.history.clock
            if wanted.origin == counted.origin and counted.origin not in (None, FIRST_VISIT):
                raise DataError(
                    f"Column {name!r} holds no dates, but the model's times were dates, counted "
                    f"in {counted}. Give dates, or name their column with time= (--time)."
                )
        elapsed, clock = on_clock(times, unit, wanted, subjects.array)
        if times.dtype.kind == "M" and wanted.origin is None:
            warn_if_staggered(elapsed, subjects)
        self.settings = replace(self.settings, clock=clock)
        return elapsed

    def _with_dates(self, hours: pd.Series, table: pd.DataFrame) -> pd.Series:
        """Add times of day to the dates in a column of their own."""
        numbers = read_numbers(table, self.style).column(0)
        dates, _ = read_times(table.iloc[:, 0], numbers, self.settings.date_format)
        if dates.dtype.kind != "M" or hours.max() >= pd.Timedelta(days=1):
            return hours
        self.notes.append(f"times of day added to the dates in column {dates.name!r}")
        return (dates.dt.normalize() + hours).rename(hours.name)

    def _chosen(self, present: pd.Index, variables: Any) -> dict[Hashable, Hashable] | None:
        """The label to give each of the `present` variables that is to be read; None for all."""
        if variables is None and self.known is None:
            return None
        texts = {str(label): label for label in present.tolist()}
        counts = Counter(map(key, texts))
        by_key = {key(text): label for text, label in texts.items() if counts[key(text)] == 1}

        def match(wanted: Hashable) -> Hashable | None:
            return texts.get(text_of(wanted), by_key.get(key(text_of(wanted))))

        chosen = {label: label for label in texts.values()}
        if variables is not None:
            words = [
                part
                for word in as_labels(variables)
                for part in (str(word).split(",") if match(word) is None else [word])
            ]
            locate(present, [word for word in words if match(word) is None], "variable")
            chosen = {label: label for label in map(match, words)}
        if self.known is None:
            return chosen
        # Exact matches come last, so that they win over those that differ in letter case.
        fitted = sorted(self.known.variables.tolist(), key=lambda label: str(label) in texts)
        chosen = {match(label): label for label in fitted if match(label) in chosen}
        if not chosen:
            raise DataError(
                f"{self.table.origin} has none of the model's variables, "
                f"{listing(self.known.variables)}. It has {listing(present)}."
            )
        if absent := self.known.variables.difference(chosen.values(), sort=False).tolist():
            self._warn(f"variables of the model that were not read: {listing(absent)}")
        if extra := [label for label in texts.values() if label not in chosen]:
            self.notes.append(f"not in the model: {listing(extra)}")
        return chosen

    def _check_not_long(
        self, others: pd.DataFrame, numbers: Numbers, taken: np.ndarray, visits: pd.DataFrame
    ) -> None:
        names = self.roles.candidates(others.columns, "variable")
        wide.check_not_long(others[names], visits, is_likely=True)
        values = self.roles.candidates(others.columns, "value")
        is_text = (numbers.kinds[:, :-1] == Kind.TEXT).any(axis=0)
        is_named = bool(values) and key(values[0]) != "y"
        wide.check_not_long(others.loc[:, is_text], visits, is_named and len(taken) == 1)
        if is_named:
            wide.check_not_long(others.drop(columns=values), visits, is_likely=False)
        if 2 * (repeats := visits.duplicated().sum()) > len(visits):
            warn(
                f"{repeats:,} of {len(visits):,} rows repeat a subject and time, and are taken as "
                "replicates. If they are different variables, name their column with variable=."
            )

    def _note_skipped(self, table: pd.DataFrame, reasons: list[str | None], is_empty: bool) -> None:
        skipped = defaultdict(list)
        for j, reason in enumerate(reasons):
            if reason == wide.TEXT and wide.has_units_in_cells(table.iloc[:, j]):
                reason = "numbers with text; remove the units from the cells"
            if reason is not None:
                skipped[reason].append(table.columns[j])
        notes = {why: f"not curves ({why}): {listing(names)}" for why, names in skipped.items()}
        if is_empty:
            raise DataError(
                "; ".join([f"{self.table.origin} has no column of curves", *notes.values()])
                + ". Name the columns with variables= (--variables), or for a long file with "
                "variable= and value=."
            )
        for reason, note in notes.items():
            if reason == wide.STATIC or reason.startswith("numbers"):
                self._warn(note, " To read them, list all you want in variables= (--variables).")
            elif self.known is None:
                self.notes.append(note)

    def _note_censored(self, kinds: np.ndarray) -> None:
        if self.settings.censored in _TREATED:
            count = np.count_nonzero((kinds == Kind.BELOW) | (kinds == Kind.ABOVE))
            self.notes.append(f"{count:,} value(s) past a limit {_TREATED[self.settings.censored]}")

    def _warn(self, note: str, remedy: str = "") -> None:
        self.notes.append(note)
        warn(f"{note[0].upper()}{note[1:]}.{remedy}")
