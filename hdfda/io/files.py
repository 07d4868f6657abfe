"""Read curves, and tables of subjects, from users' files."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from hdfda.data.clock import Clock
from hdfda.data.curves import Curves, curves_behind
from hdfda.data.history import History
from hdfda.data.labels import as_labels, listing, locate, natural_order
from hdfda.data.layouts import cell_name
from hdfda.errors import DataError, check_choice
from hdfda.io.cells import (
    CENSORED,
    MISSING,
    Kind,
    NumberStyle,
    read_labels,
    read_numbers,
    text_of,
)
from hdfda.io.columns import Roles
from hdfda.io.doubts import without_notes
from hdfda.io.reading import Reader
from hdfda.io.tables import FileFormat, Source, open_table


def read(
    path: Source,
    subject: str | None = None,
    time: str | None = None,
    variable: str | None = None,
    value: str | None = None,
    *,
    replicate: str | Literal[False] | None = None,
    variables: Any = None,
    missing: Any = None,
    censored: str | None = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    origin: Any = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    like: Any = None,
) -> Curves:
    """Read curves from a text file, which may be compressed, a workbook, Parquet or R's formats.

    A file with a variable column is long, with one observation a row. Any other is wide, with
    one visit a row and one variable a column. Print the result to see which columns were used
    for what, and which rows were dropped.

    Parameters
    ----------
    path : path or DataFrame
    subject, time, variable, value : str, optional
        Names of the columns. By default the usual names are recognised, such as "id" and "day".
        In a wide file, `value` picks the one column to read.
    replicate : str or False, optional
        The column that labels trials or other replicates within a subject. By default one called
        "trial", "replicate" or the like is used, if it tells repeated rows apart. False uses none.
    variables : list of labels, optional
        The only variables to read. By default a wide file gives every numeric column that
        changes within a subject.
    missing : list, optional
        Further spellings or codes of "missing", such as "not done" or -999.
    censored : {"keep", "refuse", "limit", "half", "drop"}, optional
        What to do with a value such as "<0.5": keep it as a value past a limit (the default),
        refuse the file, take the limit, take half of a lower limit, or drop the observation.
    date_format : str, optional
        "dmy", "mdy", "ymd", or a pattern such as "%d/%m/%Y %H:%M".
    time_unit : str, optional
        The unit of the curves' times, from "milliseconds" to "years". By default it is the
        file's own, and days for dates.
    origin : {"calendar", "first_visit"} or date, optional
        Time zero. By default dates are counted from the earliest, and numbers stay as they are.
    sheet : str, optional
        The sheet of a workbook, or the object of an R file, if several hold data.
    separator, decimal, encoding : str, optional
        Of a text file, such as ";", "," and "cp1251". By default they are recognised.
    like : Curves or a fitted result, optional
        Treat the file as those data were: the same columns, variables, options, time unit and
        origin, and transformations. Use it for new subjects that a model is to score.
    """
    known = None if like is None else curves_behind(like)
    earlier = History() if known is None else known.history
    censored = earlier.censored if censored is None else censored
    check_choice("censored", censored, CENSORED)
    clock = Clock.stated(time_unit, origin)
    settings = History(
        missing=earlier.missing if missing is None else _spellings(missing),
        censored=censored,
        date_format=date_format or earlier.date_format,
        clock=Clock(clock.unit or earlier.clock.unit, clock.origin or earlier.clock.origin),
    )
    given = {"subject": subject, "time": time, "variable": variable, "value": value}
    roles = Roles(("subject", "time"), given | {"replicate": replicate or None}, earlier.columns)
    table = open_table(path, roles, FileFormat(sheet, separator, decimal, encoding))
    style = NumberStyle(decimal, table.expects_point, settings.missing)
    curves = Reader(table, roles, style, settings, known).curves(variables, replicate is not False)
    return curves if known is None else curves.transformed_like(known)


def read_subject_table(
    path: Source,
    subject: str | None = None,
    *,
    columns: Any = None,
    missing: Any = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read outcomes or covariates from a table with one row a subject.

    The formats and the options are those of `read`. If you name the `columns` that you want, the
    table may repeat a subject, as one of visits does, provided that its cells agree or are missing.
    A workbook's sheet is then by default the one that has the first of them.

    Returns
    -------
    DataFrame
        Indexed by subject, in natural order, with labels that match those of `read`. A column
        is numeric if every cell is plainly a number or missing, and is text otherwise.
    """
    wanted = [] if columns is None else as_labels(columns).tolist()
    named = {"subject": subject} | ({"wanted": wanted[0]} if wanted else {})
    roles = Roles(tuple(named), named)
    table = open_table(path, roles, FileFormat(sheet, separator, decimal, encoding))
    name = roles.find(table.cells.columns, "subject")
    cells, _ = without_notes(table.cells.loc[:, table.cells.columns != ""], name)
    if wanted:
        locate(cells.columns.unique().drop(name), wanted, "column")
        cells = cells.loc[:, cells.columns.isin([name, *wanted])]
    if cells.columns.has_duplicates:
        twice = listing(cells.columns[cells.columns.duplicated()])
        raise DataError(f"Column {twice} occurs twice in {table.origin}. Rename one.")
    labels = read_labels(cells[name])
    faults = {"is missing": labels.isna(), "occurs twice": labels.duplicated() & (not wanted)}
    for cause, faulty in faults.items():
        if faulty.any():
            raise DataError(
                f"{cell_name(labels, int(np.argmax(faulty)))} of {table.origin}: the subject "
                f"{cause}. Give one row for each subject."
            )
    cells = cells.drop(columns=name)
    style = NumberStyle(decimal, table.expects_point, _spellings(missing))
    numbers, found = read_numbers(cells, style), {}
    for j, (title, column) in enumerate(cells.items()):
        values, kinds = numbers.column(j)
        if (kinds <= Kind.MISSING).all():
            values = _one_each(pd.Series(values, cells.index, name=title), labels, table.origin)
            is_whole = (abs(values) < 2**53).all() and not (values % 1).any()
            found[title] = values.astype(np.int64) if is_whole else values
        else:
            texts = column.astype(object).map(text_of, na_action="ignore")
            texts = texts.mask(texts.isin([*MISSING, *style.missing]))
            found[title] = _one_each(texts, labels, table.origin)
    index = as_labels(labels.drop_duplicates()).rename("subject")
    return pd.DataFrame(found, index).iloc[natural_order(index)]


def _one_each(column: pd.Series, subjects: pd.Series, origin: str) -> np.ndarray:
    """Each subject's one value, in order of first appearance."""
    if subjects.is_unique:
        return column.to_numpy()
    first = column.groupby(subjects.to_numpy()).transform("first")
    if (differs := column.notna() & (column != first)).any():
        row = int(np.argmax(differs))
        raise DataError(
            f"{cell_name(column, row)} of {origin}: subject {subjects.iloc[row]} has both "
            f"{text_of(first.iloc[row])} and {text_of(column.iloc[row])}. Give each subject one "
            "value in this column."
        )
    return first.to_numpy()[~subjects.duplicated()]


def _spellings(missing: Any) -> tuple[str, ...]:
    return () if missing is None else tuple(map(text_of, as_labels(missing)))
