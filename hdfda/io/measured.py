"""Decide which columns of a wide table are curves."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from hdfda.errors import DataError
from hdfda.io import vocabulary as usual
from hdfda.io.cells import Kind, Numbers
from hdfda.io.groups import changes, codes_of, crossed
from hdfda.io.repeats import REMEDY, Repeats
from hdfda.results.headers import key

NAMELESS, BOOKKEEPING, EMPTY, TEXT = "no header", "an id or a time", "empty", "text"
STATIC, DESIGN = "never changes within a subject", "a part of the design"
OWN, CHECK_BOX, NOT_ASKED = "the export's own", "check boxes", "not asked for"
RENAMED_BOX = "0 or 1 under a numbered name, like a renamed check box"
WITH_UNITS = "numbers with text; remove the units from the cells"

_MOST_BESIDE_A_CODE = 8  # a long table has few columns of numbers: a result, its limits
_NO_NAMES = ("unit", "limit", "replicate", "dose")
_A_VALUE_WITH_ITS_UNIT = r"[-+]?[0-9][0-9.,]* ?[%A-Za-z\xb0\xb5][^0-9]*"


def reasons_to_skip(
    table: pd.DataFrame, cells: Numbers, subjects: np.ndarray, times: np.ndarray
) -> list[str | None]:
    """For each column, why it is no curve, or None if it is one.

    `subjects` and `times` give each row's subject, as a position, and its time.
    """
    # A row with no time, such as that of enrolment, comes first.
    order = np.lexsort((np.nan_to_num(times, nan=-np.inf), subjects))
    subjects, reasons = subjects[order], []
    rows_of = np.bincount(subjects + 1)
    is_later = np.append(False, subjects[1:] == subjects[:-1])
    moves = (abs(np.diff(cells.values[order], axis=0))[is_later[1:]] > 0).any(axis=0)
    is_later &= np.append(False, ~np.isnan(times[order][:-1]))
    for j, name in enumerate(table.columns.tolist()):
        reason = None
        if not name or name.startswith("Unnamed: "):  # the second is pandas's name for none
            reason = NAMELESS
        elif usual.is_bookkeeping(name):
            reason = BOOKKEEPING
        elif not moves[j]:
            values, kinds = (array[order] for array in cells.column(j))
            filled = kinds != Kind.MISSING
            if (kinds > Kind.MISSING).any():
                values = pd.factorize(table.iloc[:, j])[0][order]
            if not filled.any():
                reason = EMPTY
            elif ((kinds == Kind.TEXT) == filled).all():
                reason = TEXT
            elif _is_static(values[filled], subjects[filled], is_later[filled], rows_of):
                reason = STATIC
        if reason is None and usual.is_design(name):
            is_age = usual.meaning(name)[0] == "time"
            reason = DESIGN if is_age or not is_fractional(table.iloc[:, j]) else None
        reasons.append(reason)
    return reasons


def is_measured(column: pd.Series, is_any_number: bool = False) -> bool:
    """Whether a column with a header such as "test" holds measurements, and not their names.

    A few whole numbers are codes, unless the header is such that `is_any_number` a measurement.
    """
    distinct = _distinct_numbers(column)
    is_varied = (distinct % 1 > 0).any() or 2 * len(distinct) > max(len(column), 10)
    return bool(2 * distinct.count() > len(distinct) and (is_varied or is_any_number))


def is_fractional(column: pd.Series) -> bool:
    """Whether a column holds a number that is not whole, and so is no count of trials."""
    return bool((_distinct_numbers(column) % 1 > 0).any())


def _distinct_numbers(column: pd.Series) -> pd.Series:
    """Each distinct cell as a number, or NaN if it is text."""
    return pd.to_numeric(pd.Series(column.dropna().unique(), dtype=object), errors="coerce")


def has_units_in_cells(column: pd.Series) -> bool:
    """Whether a text column is mostly like "12 mg", and so may be meant as a measurement."""
    return bool(column.dropna().astype(str).str.fullmatch(_A_VALUE_WITH_ITS_UNIT).mean() > 0.5)


def check_not_long(
    table: pd.DataFrame,
    cells: Numbers,
    reasons: Sequence[str | None],
    repeats: Repeats,
    times: Collection[str],
) -> None:
    """Refuse a long table whose variable column has an unusual name: it would mix all variables.

    `reasons` are those of `reasons_to_skip`, and `times` are the columns that look like times.
    """
    names = table.columns.tolist()
    curves = [j for j, why in enumerate(reasons) if why is None]
    values = [j for j in curves if usual.meaning(names[j])[0] == "value" and key(names[j]) != "y"]
    is_repeated = 5 * len(repeats.rows) > len(table)
    is_narrow = len(curves) <= _MOST_BESIDE_A_CODE
    for j, (name, why) in enumerate(zip(names, reasons, strict=True)):
        role = usual.meaning(name)[0]
        is_label = why == TEXT or (why == BOOKKEEPING and usual.is_code(name) and role != "subject")
        is_label &= name not in times and not usual.is_design(name) and role not in _NO_NAMES
        is_named = role in ("variable", "test")
        is_number = why is None and j not in values and len(curves) > 1
        if not (is_label or (is_number and (is_repeated or is_named or is_narrow))):
            continue
        if is_number and (cells.values[:, j] % 1 > 0).any():
            continue
        codes = codes_of(cells.values[:, j] if is_number else table.iloc[:, j])
        if (codes < 0).mean() > 0.05 or 2 * (codes.max() + 1) > len(codes):
            continue
        is_mixed = changes(codes, repeats.curve)
        varies = 2 * is_mixed.sum() > len(np.unique(repeats.curve[repeats.curve >= 0]))
        rest = [own for own in curves if own != j]
        is_parted = is_repeated and repeats.are_told_apart(codes, is_named)
        if is_label:
            is_shared = changes(repeats.curve, codes).mean() > 0.5 or not repeats.curve.max()
            is_beside_values = len(rest) == 1 and (rest == values if why == TEXT else is_shared)
            is_long = (varies and (is_named or is_beside_values)) or (is_parted and len(rest) <= 1)
        elif values:
            is_long = is_parted or (varies and is_named)
        else:  # counts differ among repeats too, but take more values than there are repeats
            series = crossed(repeats.curve, codes).max() + 1
            is_long = is_parted and series <= repeats.most * len(np.unique(repeats.curve))
            is_long &= repeats.separated(codes) == repeats.count
        is_code = is_number and is_narrow and np.nanmin(cells.values[:, j]) >= 100
        sizes = (repeats.are_two_series(codes, cells.values[:, own]) for own in rest)
        if is_long or (is_code and any(sizes)):
            raise DataError(
                f"The table looks long, with the variables' names in column {name!r}. If it is, "
                "name it and the values with variable= and value=. If it is "
                f"wide, name the columns to read with variables=. Or say {REMEDY}"
            )


def _is_static(
    values: np.ndarray, subjects: np.ndarray, is_later: np.ndarray, rows_of: np.ndarray
) -> bool:
    """Whether the filled cells, in order of subject and time, describe subjects and not visits.

    That is so if they are copied down most rows, or stand on first visits alone. A test that is
    seldom repeated remains a curve, even if its few repeats agree.
    """
    follows = subjects[1:] == subjects[:-1]
    if (values[1:] != values[:-1])[follows].any():
        return False
    later_rows = (rows_of[np.unique(subjects) + 1] - 1).sum()
    return bool(later_rows and (2 * follows.sum() >= later_rows or not is_later.any()))
