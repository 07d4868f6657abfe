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
from hdfda.io.covariates import with_columns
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

_TREATED = {
    "keep": "kept as such",
    "limit": "taken at the limit",
    "half": "taken at half a lower limit",
    "drop": "dropped",
}
_NAME_IT = " Label every row, and name the column with replicate= (--replicate)."
_OWN_LAYOUT = ["subject", "variable", "time", "value", "censored"]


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
    spare: tuple[pd.DataFrame, pd.DataFrame] = field(init=False)

    def curves(self, variables: Any, may_have_replicates: bool) -> Curves:
        """Read the `variables`, by default all."""
        subject = self.roles.find(self.table.cells.columns, "subject")
        cells, self.notes = without_notes(self.table.cells, subject)
        found = may_have_replicates and self._roles_with_replicate(cells, variables)
        self.columns = found or self._roles(cells)
        is_long = "variable" in self.columns
        rows = (self._long_rows if is_long else self._wide_rows)(cells, variables)
        for kind, labels in [("subject", rows.subjects), ("variable", rows.variables)]:
            warn_of_near_twins(kind, labels)
        used = ", ".join(f"{role} = {name!r}" for role, name in self.columns.items())
        first = f"read from {self.table.origin} ({'long' if is_long else 'wide'}): {used}"
        history = replace(self.settings, columns=self.columns, notes=(first, *self.notes))
        return with_columns(Curves.from_rows(rows, history), *self.spare, self.style)

    def _roles(self, cells: pd.DataFrame, replicate: str | None = None) -> dict[str, str]:
        """The column for each role, if `replicate` is the column of replicates."""
        columns = self.roles.assign(name for name in cells.columns if name != replicate)
        guessed = None if self.roles.given["variable"] else columns.get("variable")
        if guessed and key(guessed) != "variable" and wide.is_measured(cells[guessed]):
            del columns["variable"], columns["value"]
        return columns if replicate is None else columns | {"replicate": replicate}

    def _roles_with_replicate(self, cells: pd.DataFrame, variables: Any) -> dict[str, str] | None:
        """The column for each role, or None if the table has no column of replicates."""
        if self.roles.given["replicate"] is not None:
            name = self.roles.find(cells.columns, "replicate")
            for role in ("subject", "time", "variable", "value"):
                if self.roles.candidates(cells.columns, role) == [name]:
                    raise DataError(
                        f"Column {name!r} is both the {role} and the replicate. Give each role "
                        "its own."
                    )
            return self._roles(cells, name)
        if self.known is not None and self.known.replicates is None:
            return None
        asked = set() if variables is None else set(map(key, as_labels(variables)))
        names = self.roles.candidates(cells.columns, "replicate")
        names = [name for name in names if key(name) not in asked]
        if self.known is None:
            names = [name for name in names if self._tells_rows_apart(cells, name)]
        elif not names:
            self._warn("the model has replicates, but no column of them was found", _NAME_IT)
        return self._roles(cells, self.roles.find(names, "replicate")) if names else None

    def _tells_rows_apart(self, cells: pd.DataFrame, name: str) -> bool:
        """Whether column `name` accounts for most repeats of a subject, variable and time."""
        try:
            columns = self._roles(cells, name)
        except DataError:  # the table needs that column for another role
            return False
        design = [columns[role] for role in ("subject", "time", "variable") if role in columns]
        if cells.columns.tolist().count(name) > 1 or wide.is_fractional(cells[name]):
            return False
        rows = cells[[*design, name]].dropna(subset=design)
        if 2 * rows.duplicated().sum() >= rows.duplicated(design).sum():
            return False
        if rows[name].hasnans:
            self._warn(
                f"column {name!r} has empty cells, so it is not read as replicates", _NAME_IT
            )
        return not rows[name].hasnans

    def _long_rows(self, cells: pd.DataFrame, variables: Any) -> layouts.Rows:
        subject, time, variable, value, *trial = self.columns.values()
        sides = _written_sides(cells)
        used = [*self.columns.values(), *([] if sides is None else ["censored"])]
        if unused := [name for name in cells if name not in used]:
            self.notes.append(f"columns not used: {listing(unused)}")
        labels, subjects = read_labels(cells[variable]), read_labels(cells[subject])
        numbers = read_numbers(cells[[time, value]], self.style)
        times, results = self._times(cells, numbers.column(0), subjects), numbers.column(1)
        if sides is not None:
            is_limit = (sides != 0) & (results.kinds == Kind.NUMBER)
            results.kinds[is_limit] = np.where(sides[is_limit] < 0, Kind.BELOW, Kind.ABOVE)
        if (chosen := self._chosen(labels.cat.categories, variables)) is not None:
            keep = (labels.isin(chosen) | labels.isna()).to_numpy()
            cells, subjects, times = cells[keep], subjects[keep], times[keep]
            labels = labels[keep].cat.set_categories(list(chosen)).cat.rename_categories(chosen)
            results = Numbers(*(array[keep] for array in results))
        censored = self._censored(results)
        values = usable(results, cells[value], self.settings.censored)
        self.notes += dropped_note(cells.index[np.isnan(values)], "no value")
        self.notes += dropped_note(cells.index[np.isnan(times) & ~np.isnan(values)], "no time")
        warn_of_mixed_units(cells, labels)
        clean = {subject: subjects, variable: labels, time: times, value: values}
        clean |= {name: read_labels(cells[name]) for name in trial}
        table, replicate = pd.DataFrame(clean, copy=False), self.columns.get("replicate")
        keys = {subject: "subject", time: "time", replicate: "replicate"}
        self.spare = (
            cells.loc[:, cells.columns.isin(unused) & (cells.columns != "")],
            table.drop(columns=[variable, value]).rename(columns=keys),
        )
        return layouts.long_rows(table, subject, variable, time, value, replicate, censored)

    def _wide_rows(self, cells: pd.DataFrame, variables: Any) -> layouts.Rows:
        subject, time, *trial = self.columns.values()
        subjects = read_labels(cells[subject])
        replicates = read_labels(cells[trial[0]]) if trial else None
        others = cells.loc[:, ~cells.columns.isin([subject, time, *trial])]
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
            visits = pd.DataFrame({"subject": codes, "time": times})
            if replicates is not None:
                visits["replicate"] = replicates.cat.codes.to_numpy()
            self._check_not_long(others, numbers, taken, visits)
        self._note_skipped(others, reasons, is_empty=not len(taken))
        keys = {"subject": subjects, "time": times, "replicate": replicates}
        self.spare = (
            others.loc[:, [why in (wide.STATIC, wide.TEXT) for why in reasons]],
            pd.DataFrame(keys),
        )
        results = numbers.column(taken)
        censored = self._censored(results)
        values = usable(results, others.iloc[:, taken], self.settings.censored)
        is_blank = np.isnan(values).all(axis=1)
        self.notes += dropped_note(cells.index[is_blank], "no value")
        self.notes += dropped_note(cells.index[np.isnan(times) & ~is_blank], "no time")
        names = others.columns[taken]
        labels = exact_integers(names) if chosen is None else as_labels(map(chosen.get, names))
        return layouts.matrix_rows(subjects, times, values, labels, replicates, censored)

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
        composition = self.known.history.composition
        needed = composition or self.known.variables.tolist()
        # Exact matches come last, so that they win over those that differ in letter case.
        fitted = sorted(needed, key=lambda label: str(label) in texts)
        chosen = {match(label): label for label in fitted if match(label) in chosen}
        if not chosen:
            raise DataError(
                f"{self.table.origin} has none of the model's variables, "
                f"{listing(self.known.variables)}. It has {listing(present)}."
            )
        absent = self.known.variables.difference(chosen.values(), sort=False).tolist()
        if absent and not composition:  # log ratios refuse the file instead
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
                "replicates of one measurement. If they are different variables, name their column "
                "with variable=; if they are trials, with replicate=."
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

    def _censored(self, results: Numbers) -> np.ndarray | None:
        """The side of each value's limit, if limits are kept. Notes how many there are."""
        sides, treatment = results.sides, self.settings.censored
        if treatment in _TREATED and (count := np.count_nonzero(sides)):
            self.notes.append(f"{count:,} value(s) past a limit {_TREATED[treatment]}")
        return sides if treatment == "keep" and sides.any() else None

    def _warn(self, note: str, remedy: str = "") -> None:
        self.notes.append(note)
        warn(f"{note[0].upper()}{note[1:]}.{remedy}")


def _written_sides(cells: pd.DataFrame) -> np.ndarray | None:
    """The column "censored" of a table that `Curves.to_long` wrote; None for any other table.

    Elsewhere that name may flag the end of follow-up, or use 1 for a value below a limit.
    """
    if [name for name in cells if name not in ("", "replicate")] != _OWN_LAYOUT:
        return None
    sides = read_numbers(cells[["censored"]], NumberStyle()).values[:, 0]
    is_own = np.isin(sides, (-1, 0, 1)).all()
    return sides if is_own and not layouts.describes_subjects(sides, cells["subject"]) else None
