"""What the readings of long and wide tables share: subjects, times, and an account of the rest."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.layouts import Rows
from hdfda.errors import DataError
from hdfda.io import exports
from hdfda.io import vocabulary as usual
from hdfda.io.axis import Axis, time_like
from hdfda.io.cells import Numbers, NumberStyle
from hdfda.io.columns import Roles
from hdfda.io.design import Design
from hdfda.io.doubts import Account, dropped_note, without_notes
from hdfda.io.groups import codes_of
from hdfda.io.repeats import Repeats
from hdfda.io.subjects import check_subjects, subject_labels
from hdfda.io.tables import Table
from hdfda.io.timing import Timing
from hdfda.results.headers import key
from hdfda.results.history import History
from hdfda.results.labels import as_labels

_TREATED = {
    "keep": "kept as such",
    "limit": "taken at the limit",
    "half": "taken at half a lower limit",
    "drop": "dropped",
}


class Content(NamedTuple):
    """What a table holds.

    Attributes
    ----------
    rows : Rows
        The observations.
    visits : dict
        The subject, the time and perhaps the replicate of each row of the table.
    by_subject, by_visit : list of str
        The columns that may be covariates of subjects, and those that may be covariates of visits.
    variables : Series or None
        The variable of each row of a long table.
    """

    rows: Rows
    visits: dict[str, Any]
    by_subject: list[str]
    by_visit: list[str]
    variables: pd.Series | None = None


class Reading:
    """One reading of one table, which starts with its subjects and its column of times.

    Parameters
    ----------
    settings : History
        The options, with a clock that may leave its unit or origin open.
    known : Curves or None
        The data that the table is to be read like.
    variables : labels or None
        The only ones to read.

    Attributes
    ----------
    columns : dict
        The column of each role that has been given one so far.
    subjects : Series
        Each row's subject.
    subject : ndarray of shape (n_rows,)
        The same as codes.
    """

    def __init__(
        self,
        table: Table,
        roles: Roles,
        style: NumberStyle,
        settings: History,
        known: Curves | None,
        variables: Any,
    ) -> None:
        self.style, self.settings, self.known, self.variables = style, settings, known, variables
        self.account = Account(table.origin, list(table.notes))
        self.export = exports.recognise(table.cells)
        self.roles = _preferring(roles, self.export)
        _check_given(self.roles, table.cells.columns)
        self.cells = self._records(table)
        units = {**table.time_units, **dict.fromkeys(self.export.days, "days")}
        self.table = replace(table, cells=self.cells, time_units=units)
        self.subjects, self.columns = subject_labels(self.cells, self.roles)
        self.subject = codes_of(self.subjects)
        if not settings.is_pooled:
            check_subjects(self.cells, self.spare(), self.subjects, self.roles)
        self.timing = Timing(self.table, style, settings)
        self.time_like = time_like(self.cells)
        ranks = {name: self.time_like[name] for name in self.spare() if name in self.time_like}
        # When a survey was sent off is a last resort: the other forms of its row lack that time.
        fields = self.export.others(self.export.own, ranks)
        ranks = {
            n: rank for n, rank in ranks.items() if n in fields or rank == usual.VISIT
        } or ranks
        axis = Axis(self.cells, self.roles, self.subject, ranks, self.timing.parse)
        self.columns |= axis.choose()

    def spare(self) -> list[str]:
        """The columns that have a header and as yet no role."""
        used = set(self.columns.values())
        return [name for name in self.cells.columns.tolist() if name and name not in used]

    def times(self, curve: np.ndarray) -> np.ndarray:
        """Each row's time. `curve` has a code for its subject and variable."""
        stamp, name = self.export.timestamp, self.columns["time"]
        is_study_day = name in self.export.days
        if stamp and is_study_day and self.known is None and self.roles.given["time"] is None:
            repeats = Repeats(curve, self.timing.parse(name).times.to_numpy())
            with contextlib.suppress(DataError):  # partial dates give no time of day
                if repeats.are_told_apart(codes_of(self.cells[stamp]), is_named=True):
                    self.timing.parse(stamp)
                    self.columns.setdefault("time_of_day", stamp)
        times = self.timing.elapsed(self.columns, self.subjects, curve, self.known, is_study_day)
        return np.asarray(times, float)

    def design(self, curve: np.ndarray, times: np.ndarray, is_read: Any = True) -> Design:
        """The search for specimens and replicates among the rows that have a time and `is_read`."""
        is_wide = "variable" not in self.columns and self.variables is not None
        asked = set(map(key, as_labels(self.variables))) if is_wide else set()
        spare = [name for name in self.spare() if not asked or key(name) not in asked]
        repeats = Repeats(curve, times).among(is_read & ~np.isnan(times)) if spare else None
        return Design(
            self.table, self.roles, self.columns, spare, self.known, self.settings.is_pooled,
            self.account, repeats or Repeats(curve, times),
        )  # fmt: skip

    def suspects(self, names: list[str]) -> list[str]:
        """Those columns of which the table's standard does not say that they are no design."""
        return self.export.others(self.export.flags, self.export.others(self.export.own, names))

    def may_describe_visits(self, name: str) -> bool:
        """Whether a column may be a covariate of visits, as no date or id is."""
        if name in self.time_like:
            return self.time_like[name] in (usual.VISIT, usual.AGE)
        return usual.is_design(name) or not usual.is_bookkeeping(name)

    def censored(self, results: Numbers) -> np.ndarray | None:
        """The side of each value's limit, if limits are kept. Notes how many there are."""
        sides, treatment = results.sides, self.settings.censored
        if treatment in _TREATED and (count := np.count_nonzero(sides)):
            self.account.notes.append(f"{count:,} value(s) past a limit {_TREATED[treatment]}")
        return sides if treatment == "keep" and sides.any() else None

    def note_dropped(self, has_value: np.ndarray, times: np.ndarray, is_asked: Any = True) -> None:
        """Note the rows with no value or no time. A value at a visit of unknown time is refused."""
        self.timing.check_placed(self.columns["time"], has_value)
        rows = self.cells.index
        self.account.notes += dropped_note(rows[is_asked & ~has_value], "no value")
        self.account.notes += dropped_note(rows[np.isnan(times) & has_value], "no time")

    def _records(self, table: Table) -> pd.DataFrame:
        """The rows that hold observations, as the table's standard defines them."""
        cells, export = table.cells, self.export
        subject = self.roles.find(cells.columns, "subject")
        if table.matrix is not None:
            return cells
        cells, notes = without_notes(cells, subject)
        changed: list[str] = []
        if export.name == exports.REDCAP and self.roles.given["time"] is None:
            ranks = time_like(cells[export.others(export.own, cells)])
            cells, changed = exports.with_one_date(cells, ranks, codes_of(cells[subject]))
        elif export.clean is not None and "variable" in export.roles:
            cells, changed = export.clean(cells, export.roles)
        self.account.notes += notes + changed
        return cells


def _preferring(roles: Roles, export: exports.Export) -> Roles:
    """The roles with those of the table's standard, where neither the user nor a model has one."""
    preferred = {**export.roles, **roles.preferred}
    if roles.given["time"] not in (None, preferred.get("time")):
        preferred.pop("time_of_day", None)
    return replace(roles, preferred=preferred)


def _check_given(roles: Roles, names: pd.Index) -> None:
    for role in ("replicate", "specimen", "site", "time_of_day"):
        if roles.given[role] is None:
            continue
        name = roles.find(names, role)
        for other in ("subject", "time", "variable", "value"):
            if roles.candidates(names, other) == [name]:
                raise DataError(
                    f"Column {name!r} is both the {other} and the {role}. Give each role its own."
                )
