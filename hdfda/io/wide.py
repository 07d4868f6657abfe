"""Decide which columns of a wide table are curves."""

import numpy as np
import pandas as pd

from hdfda.errors import DataError
from hdfda.io.cells import Kind, Numbers
from hdfda.io.columns import is_bookkeeping

NAMELESS, BOOKKEEPING, EMPTY, TEXT = "no header", "an id or a time", "empty", "text"
STATIC = "never changes within a subject"

_A_VALUE_WITH_ITS_UNIT = r"[-+]?[0-9][0-9.,]* ?[%A-Za-z\xb0\xb5][^0-9]*"


def reasons_to_skip(
    table: pd.DataFrame, cells: Numbers, subjects: np.ndarray, times: np.ndarray
) -> list[str | None]:
    """For each column, why it is no curve, or None if it is one.

    `subjects` and `times` give each row's subject, as a position, and its time.
    """
    order = np.lexsort((times, subjects))
    subjects, reasons = subjects[order], []
    rows_of = np.bincount(subjects + 1)
    is_later = np.append(False, subjects[1:] == subjects[:-1])
    for j, name in enumerate(table.columns):
        values, kinds = (array[order] for array in cells.column(j))
        filled, is_text = kinds != Kind.MISSING, kinds == Kind.TEXT
        reason = None
        if not name or name.startswith("Unnamed: "):  # the second is pandas's name for none
            reason = NAMELESS
        elif is_bookkeeping(name):
            reason = BOOKKEEPING
        elif not filled.any():
            reason = EMPTY
        elif (is_text == filled).all():
            reason = TEXT
        else:
            if (kinds > Kind.MISSING).any():
                values = pd.factorize(table.iloc[:, j])[0][order]
            if _is_static(values[filled], subjects[filled], is_later[filled], rows_of):
                reason = STATIC
        reasons.append(reason)
    return reasons


def is_measured(column: pd.Series) -> bool:
    """Whether a column with a header such as "test" holds measurements, and not their names."""
    distinct = pd.to_numeric(pd.Series(column.dropna().unique(), dtype=object), errors="coerce")
    is_varied = (distinct % 1 > 0).any() or 2 * len(distinct) > max(len(column), 10)
    return bool(2 * distinct.count() > len(distinct) and is_varied)


def is_fractional(column: pd.Series) -> bool:
    """Whether a column holds a number that is not whole, and so is no count of trials."""
    distinct = pd.to_numeric(pd.Series(column.dropna().unique(), dtype=object), errors="coerce")
    return bool((distinct % 1 > 0).any())


def has_units_in_cells(column: pd.Series) -> bool:
    """Whether a text column is mostly like "12 mg", and so may be meant as a measurement."""
    return bool(column.dropna().astype(str).str.fullmatch(_A_VALUE_WITH_ITS_UNIT).mean() > 0.5)


def check_not_long(suspects: pd.DataFrame, visits: pd.DataFrame, is_likely: bool) -> None:
    """Refuse a long table whose variable column has an unusual name: it would mix all variables.

    Such a column tells apart the rows of one visit. If the table `is_likely` to be long, it is
    enough that the column changes within subjects. `visits` has each row's subject and time.
    """
    repeats = 0 if suspects.empty else visits.duplicated().sum()
    for name, column in suspects.items():
        codes, distinct = pd.factorize(column)
        if (codes < 0).mean() > 0.05 or 2 * len(distinct) > len(codes):
            continue
        left = visits.assign(code=codes).duplicated().sum()
        varies = (pd.Series(codes).groupby(visits["subject"]).nunique() > 1).mean() > 0.5
        if (5 * repeats > len(codes) and 2 * left < repeats) or (is_likely and varies):
            raise DataError(
                f"The table looks long, with the variables' names in column {name!r}. If it is, "
                "name it and the values with variable= and value= (--variable, --value). If "
                "it is wide, name the columns to read with variables= (--variables)."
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
