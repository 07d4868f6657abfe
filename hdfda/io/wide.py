"""Read a table with one visit a row and one variable a column."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdfda.data import layouts
from hdfda.errors import DataError
from hdfda.io import measured
from hdfda.io import vocabulary as usual
from hdfda.io.cells import Numbers, exact_integers, read_numbers, treated, usable
from hdfda.io.design import Design
from hdfda.io.doubts import check_units, warn
from hdfda.io.exports import renamed_check_boxes
from hdfda.io.reading import Content, Reading
from hdfda.io.repeats import Repeats
from hdfda.io.selection import chosen_variables
from hdfda.io.specimens import Pieces
from hdfda.results.headers import key
from hdfda.results.labels import as_labels, listing

_TO_READ_THEM = " To read them as curves, list all you want in variables=."


def read_wide(reading: Reading) -> Content:
    """The observations of a table whose subject and time columns are known."""
    cells, matrix = reading.cells, reading.table.matrix
    times = reading.times(reading.subject)
    design = reading.design(reading.subject, times)
    specimens, replicates = design.specimens(), design.replicates()
    others = cells.loc[:, ~cells.columns.isin(reading.columns.values())]
    headers, numbers = matrix or (others.columns, _numbers(reading, others))
    reasons = [None] * len(headers) if matrix else _reasons(reading, others, numbers, times)

    pieces = Pieces(headers, specimens)
    asked = reading.roles.given["value"] if reading.variables is None else reading.variables
    present = pieces.names.unique()
    chosen = chosen_variables(present, asked, reading.known, reading.account, pieces.parts)
    is_curve = np.array([why is None for why in reasons], dtype=bool)[pieces.column]
    taken = np.flatnonzero(is_curve if chosen is None else pieces.names.isin(chosen))
    is_read = np.isin(np.arange(len(headers)), pieces.column[taken])
    left = others if matrix else others.loc[:, ~is_read]
    why_left = [
        why or measured.NOT_ASKED for why, own in zip(reasons, is_read, strict=True) if not own
    ]
    is_guessed = chosen is None and not matrix
    if is_guessed and not reading.settings.is_pooled:
        measured.check_not_long(others, numbers, reasons, design.repeats, reading.time_like)
    if not matrix:
        _note_skipped(reading, left, why_left if is_guessed else None, is_empty=not len(taken))

    results, taken = pieces.numbers(numbers, taken)
    censored, treatment = reading.censored(results), reading.settings.censored
    if matrix:
        values = treated(results, treatment)
    else:
        values = usable(results, others.iloc[:, pieces.column[taken]], treatment)
    names = pieces.names[taken]
    labels = (
        exact_integers(names.astype(str)) if chosen is None else as_labels(map(chosen.get, names))
    )
    reading.note_dropped(~np.isnan(values).all(axis=1), times)
    _check_rows(reading, design, left, list(names) if is_guessed else [], values)
    _check_units(left, names, values)
    rows = layouts.matrix_rows(reading.subjects, times, values, labels, replicates, censored)
    visits = {"subject": reading.subjects, "time": times}
    if replicates is not None:
        visits["replicate"] = replicates
    kept = list(filter(None, left)) if matrix else _covariates(reading, left, why_left)
    return Content(rows, visits, kept, list(filter(reading.may_describe_visits, kept)))


def _numbers(reading: Reading, others: pd.DataFrame) -> Numbers:
    """The cells of the `others`, whose decimal mark the times may help to settle."""
    time = reading.cells[reading.columns["time"]]
    both = read_numbers(pd.concat([others, time], axis=1), reading.style)
    return Numbers(*(array[:, :-1] for array in both))


def _reasons(
    reading: Reading, others: pd.DataFrame, numbers: Numbers, times: np.ndarray
) -> list[str | None]:
    """For each of the `others`, why it is no curve, or None if it is one."""
    export, names = reading.export, others.columns.tolist()
    declared = dict.fromkeys(export.matching(export.own, names), measured.OWN)
    declared |= dict.fromkeys(export.matching(export.flags, names), measured.CHECK_BOX)
    reasons = measured.reasons_to_skip(others, numbers, reading.subject, times)
    boxes = dict.fromkeys(renamed_check_boxes(export, names, numbers.values), measured.RENAMED_BOX)
    each = zip(names, reasons, strict=True)
    return [declared.get(name) or why or boxes.get(name) for name, why in each]


def _check_rows(
    reading: Reading, design: Design, left: pd.DataFrame, guessed: list[str], values: np.ndarray
) -> None:
    """Refuse a table whose rows are more than visits. `guessed` are curves that nobody named."""
    is_filled = ~np.isnan(values)
    design.repeats = repeats = design.repeats.among(is_filled.any(axis=1))
    if not repeats.fill_a_column_twice(is_filled):  # each form or panel has a row of its own
        rows = np.arange(len(values))
        design.repeats = Repeats(repeats.curve, repeats.times, rows)
    suspects = reading.suspects(list(filter(None, left)))
    design.check_times_move(
        suspects + [name for name in guessed if len(guessed) > 1 and name in reading.cells]
    )
    design.check(suspects, reading.time_like, values[:, 0] if values.shape[1] == 1 else None)
    surplus = len(design.repeats.rows) - design.repeats.count
    if guessed and 2 * surplus > len(values):
        warn(
            f"{surplus:,} of {len(values):,} rows repeat a subject and time, and are taken as "
            "replicates of one measurement. If they are different variables, name their column "
            "with variable=; if they are trials, with replicate=."
        )


def _check_units(left: pd.DataFrame, names: pd.Index, values: np.ndarray) -> None:
    """Refuse a variable with several units in a column such as "glucose_unit"."""
    for header, column in left.items():
        stem, is_unit, end = key(header).rpartition("unit")
        if not is_unit or end not in ("", "s"):
            continue
        is_alone = not stem and len(names) == 1 and column.astype(str).str.contains("/").any()
        for j in (j for j, name in enumerate(names) if is_alone or key(name) == stem):
            check_units(column, np.where(np.isnan(values[:, j]), -1, 0), names[[j]])


def _covariates(reading: Reading, left: pd.DataFrame, reasons: Sequence[str]) -> list[str]:
    """Those of the columns `left` that are no measurements, or were none in the model's data."""
    fitted = set(() if reading.known is None else reading.known.history.covariates)
    return [
        name
        for name, why in zip(left.columns.tolist(), reasons, strict=True)
        if why not in (measured.NAMELESS, measured.EMPTY, measured.OWN)
        if why != measured.NOT_ASKED or name in fitted or usual.meaning(name)[0] == "dose"
    ]


def _note_skipped(
    reading: Reading, table: pd.DataFrame, reasons: Sequence[str] | None, is_empty: bool
) -> None:
    """Say why the columns of `table` are no curves; with no `reasons`, they were not asked for."""
    skipped = defaultdict(list)
    for j, name in enumerate(table.columns.tolist()):
        reason = measured.NOT_ASKED if reasons is None else reasons[j]
        if reason == measured.TEXT and measured.has_units_in_cells(table.iloc[:, j]):
            reason = measured.WITH_UNITS
        skipped[reason].append(name)
    notes = {why: f"not curves ({why}): {listing(names)}" for why, names in skipped.items()}
    if is_empty:
        raise DataError(
            "; ".join([f"{reading.table.origin} has no column of curves", *notes.values()])
            + ". Name the columns with variables=, or for a long file with "
            "variable= and value=."
        )
    for reason, note in notes.items():
        if reason in (measured.STATIC, measured.DESIGN, measured.WITH_UNITS, measured.RENAMED_BOX):
            reading.account.warn(note, _TO_READ_THEM)
        elif reading.known is None:
            reading.account.notes.append(note)
