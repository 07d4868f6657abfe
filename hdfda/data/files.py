"""Read curves from a long or a wide CSV file."""

import os
from typing import Any

import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.labels import listing, locate
from hdfda.errors import DataError

_MISSING = ["", "NA", "N/A", "NaN", "nan", "NULL", "null"]
_USUAL_NAMES = {
    "subject": ["subject", "id", "subject_id", "patient", "patient_id"],
    "time": ["time", "t", "day", "days", "hour", "hours", "week", "month", "year"],
    "variable": ["variable", "parameter", "test", "gene", "channel"],
    "value": ["value", "result", "y"],
}


def read(
    path: str | os.PathLike[str],
    subject: str | None = None,
    time: str | None = None,
    variable: str | None = None,
    value: str | None = None,
) -> Curves:
    """Read curves from a CSV file, which may be compressed.

    A file with a variable column is long, with one observation a row. Any other is wide, with
    one visit a row and one variable a column.

    Parameters
    ----------
    path : path
    subject, time, variable, value : str, optional
        Names of the columns. By default the usual names are recognised, such as "id" and "day".
        In a wide file, `value` picks the one column to read.
    """
    columns = _read_csv(path, nrows=0).columns
    subject = _find(columns, "subject", subject)
    time = _find(columns, "time", time)
    is_long = variable is not None or bool(_usual(columns, "variable"))
    labels = [subject, _find(columns, "variable", variable)] if is_long else [subject]
    # Labels stay as typed: "007" is not 7, and "NA" may be sodium.
    missing = {name: [""] if name in labels else _MISSING for name in columns}
    table = _read_csv(
        path, dtype=dict.fromkeys(labels, str), keep_default_na=False, na_values=missing
    )
    table.index = pd.RangeIndex(2, len(table) + 2, name="line")
    for name in labels:
        table[name] = _integers_if_exact(table[name])
    if is_long:
        return Curves.from_long(table, subject, labels[1], time, _find(columns, "value", value))
    return Curves.from_wide(table, subject, time, value)


def read_subject_table(path: str | os.PathLike[str], subject: str | None = None) -> pd.DataFrame:
    """Read a table with one row a subject, indexed by labels that match those of `read`."""
    subject = _find(_read_csv(path, nrows=0).columns, "subject", subject)
    table = _read_csv(path, dtype={subject: str}).dropna(how="all")
    labels = pd.Index(_integers_if_exact(table.pop(subject)).tolist(), name="subject")
    if labels.has_duplicates:
        raise DataError(f"{path} has several rows for {listing(labels[labels.duplicated()])}.")
    return table.set_axis(labels)


def _read_csv(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    try:
        return pd.read_csv(path, skip_blank_lines=False, low_memory=False, **options)
    except pd.errors.EmptyDataError:
        raise DataError(f"{path} is empty. It needs a header and rows of data.") from None
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path} as a CSV file: {error}") from None


def _usual(columns: pd.Index, role: str) -> list[str]:
    return [name for name in columns if name.strip().lower() in _USUAL_NAMES[role]]


def _find(columns: pd.Index, role: str, given: str | None) -> str:
    if given is not None:
        return str(columns[locate(columns, given, "column")[0]])
    found = [role] if role in columns else _usual(columns, role)
    if len(found) != 1:
        cause = f"{listing(found)} could each be the" if found else "There is no"
        raise DataError(
            f"{cause} {role} column. The columns are {listing(columns)}; "
            f"name the right one with {role}= (--{role} on the command line)."
        )
    return found[0]


def _integers_if_exact(column: pd.Series) -> pd.Series:
    column = column.astype("category")
    texts = column.cat.categories
    if texts.astype(str).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return column.cat.rename_categories(texts.astype("int64"))
    return column
