"""Read curves, and tables of subjects, from users' files."""

import datetime
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves, curves_behind
from hdfda.data.layouts import cell_name
from hdfda.errors import DataError, check_choice
from hdfda.io.assembly import sheet_from
from hdfda.io.cells import CENSORED, NumberStyle, text_of
from hdfda.io.columns import Roles
from hdfda.io.covariates import plain, typed
from hdfda.io.doubts import without_notes
from hdfda.io.filling import Sheet
from hdfda.io.groups import codes_of, representative
from hdfda.io.reading import Reading
from hdfda.io.reshaping import reshaped, with_samples
from hdfda.io.subjects import subject_labels
from hdfda.io.tables import FileFormat, Source, open_table
from hdfda.io.visits import stated_times
from hdfda.results.base import Result
from hdfda.results.clock import Clock
from hdfda.results.history import History
from hdfda.results.labels import Labels, as_labels, listing, locate, natural_order

_ROLES = ("subject", "time", "variable", "value", "replicate", "site", "specimen", "time_of_day")


def read(
    path: Source,
    subject: str | None = None,
    time: str | None = None,
    variable: str | None = None,
    value: str | None = None,
    *,
    replicate: str | Literal[False] | None = None,
    site: str | None = None,
    specimen: str | None = None,
    time_of_day: str | None = None,
    visit_times: Mapping[Any, float | str | None] | None = None,
    samples: Source | None = None,
    variables: Labels | None = None,
    missing: Labels | None = None,
    censored: str | None = None,
    date_format: str | None = None,
    time_unit: str | None = None,
    origin: str | datetime.date | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    like: Result | None = None,
) -> Curves:
    r"""Read curves from text, a workbook, Parquet, or the formats of R, SAS, SPSS and Stata.

    A file with a variable column is long, with one observation a row. Any other is wide, with
    one visit a row and one variable a column, or has its times in its headers. Columns that are no
    measurements are kept as covariates. Print the result to see which columns were used for what,
    and which rows were dropped.

    Parameters
    ----------
    path : path, or a table of pandas, polars or pyarrow
    subject, time, variable, value : str, optional
        Names of the columns. By default the usual names are recognised, such as "id" and "day".
        In a wide file, `value` picks the one column to read.
    replicate : str or False, optional
        The column that labels trials or other replicates within a subject. By default one called
        "trial", "period" or the like is used, if it tells repeated rows apart. False pools the
        rows of a subject and variable, whatever column tells them apart.
    site : str, optional
        The column within which ids are unique. Subject 7 of site 101 is then "101-7".
    specimen : str, optional
        The column that makes several variables of one name, such as "creatinine (urine)". By
        default one called "specimen", "tissue" or the like is used, if it changes within a curve.
    time_of_day : str, optional
        A column such as 08:30 to add to the dates or days of `time`. By default it is recognised.
    visit_times : dict, optional
        The time of each label of a visit, such as {"Screening": -2, "End": "12 weeks"}. A number
        is in the unit of the curves' times, and None leaves the visit out. "Baseline" and
        labels such as "Week 4" need no entry.
    samples : path or table, optional
        A sheet with a row a sample, for a `path` with a row a variable and a column a sample. The
        subject, the time and any covariates are then columns of the sheet.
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
    origin : {"calendar", "first_visit"} or date or time of day, optional
        Time zero. By default dates are counted from the earliest, and numbers stay as they are.
        From a time of day, such as "18:00", bare times of day run on past midnight.
    sheet : str, optional
        The sheet of a workbook, or the object of an R file, if several hold data.
    separator, decimal, encoding : str, optional
        Of a text file, such as ";", "," and "cp1251". By default they are recognised.
    like : Curves or a fitted result, optional
        Treat the file as those data were: the same columns, variables, options, time unit and
        origin, and transformations. Use it for new subjects that a model is to score.

    Returns
    -------
    Curves

    Examples
    --------
    >>> import hdfda
    >>> with open("visits.csv", "w") as file:
    ...     print("id,day,hb,crp", "1,0,11,<5", "1,7,12,8", "2,1,9,14", sep="\n", file=file)
    >>> hdfda.read("visits.csv").select(variables="crp").to_long()
       subject variable  time  value  censored
    0        1      crp   0.0    5.0        -1
    1        1      crp   7.0    8.0         0
    2        2      crp   1.0   14.0         0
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
        visit_times=earlier.visit_times if visit_times is None else stated_times(visit_times),
        is_pooled=earlier.is_pooled if replicate is None else replicate is False,
    )
    given = subject, time, variable, value, replicate or None, site, specimen, time_of_day
    roles = Roles(("subject", "time"), dict(zip(_ROLES, given, strict=True)), earlier.columns)
    stated = FileFormat(sheet, separator, decimal, encoding)
    curves = _sheet(path, samples, roles, stated, settings, known, variables).curves
    return curves if known is None else curves.transformed_like(known)


def sheet_of(
    path: Source, curves: Curves, samples: Source | None = None, stated: FileFormat | None = None
) -> Sheet:
    """The table that `curves` were read from, or one like it, ready to be filled in."""
    if curves.history.steps:
        raise DataError(
            f"A table's gaps cannot be filled from transformed curves ({curves.history.steps[0]}). "
            "Fit the values as they are: the model finds its own transformation."
        )
    roles = Roles(("subject", "time"), dict.fromkeys(_ROLES), curves.history.columns)
    return _sheet(path, samples, roles, stated or FileFormat(), curves.history, curves, None)


def _sheet(
    path: Source,
    samples: Source | None,
    roles: Roles,
    stated: FileFormat,
    settings: History,
    known: Curves | None,
    variables: Any,
) -> Sheet:
    by_feature = Roles(("variable",), {"variable": roles.given["variable"]})
    table = open_table(path, roles if samples is None else by_feature, stated)
    style = NumberStyle(stated.decimal, table.expects_point, settings.missing)
    if samples is None:
        table, roles = reshaped(table, roles, style, settings)
    else:
        described = open_table(samples, roles, replace(stated, sheet=None, separator=None))
        table, roles = with_samples(table, described, roles, style, settings)
    return sheet_from(Reading(table, roles, style, settings, known, variables))


def read_subject_table(
    path: Source,
    subject: str | None = None,
    *,
    site: str | None = None,
    columns: Labels | None = None,
    missing: Labels | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    r"""Read outcomes or covariates from a table with one row a subject.

    Parameters
    ----------
    path : path, or a table of pandas, polars or pyarrow
        In any format that `read` takes.
    subject : str, optional
        The column of ids. By default the usual names are recognised.
    site : str, optional
        As for `read`.
    columns : list of str, optional
        The only columns to read. The table may then repeat a subject, as one of visits does, if its
        cells agree or are missing. A workbook's sheet is by default the one that has the first.
    missing, sheet, separator, decimal, encoding : optional
        As for `read`.

    Returns
    -------
    DataFrame
        Indexed by subject, in natural order, with labels that match those of `read`. A column
        is numeric if every cell is plainly a number or missing, and is text otherwise.

    Examples
    --------
    >>> import hdfda
    >>> with open("people.csv", "w") as file:
    ...     print("id,arm,age", "s10,drug,61", "s2,placebo,-9", sep="\n", file=file)
    >>> hdfda.read_subject_table("people.csv", missing=[-9])["age"].to_dict()
    {'s2': nan, 's10': 61.0}
    """
    wanted = [] if columns is None else as_labels(columns).tolist()
    named = {"subject": subject} | ({"wanted": wanted[0]} if wanted else {})
    roles = Roles(tuple(named), named | {"site": site})
    table = open_table(path, roles, FileFormat(sheet, separator, decimal, encoding))
    name = roles.find(table.cells.columns, "subject")
    cells, _ = without_notes(table.cells.loc[:, table.cells.columns != ""], name)
    if wanted:
        locate(cells.columns.unique().drop(name), wanted, "column")
        sites = [] if site is None else roles.candidates(cells, "site")[:1]
        cells = cells.loc[:, cells.columns.isin([name, *sites, *wanted])]
    if cells.columns.has_duplicates:
        twice = listing(cells.columns[cells.columns.duplicated()])
        raise DataError(f"Column {twice} occurs twice in {table.origin}. Rename one.")
    labels, used = subject_labels(cells, roles)
    faults = {"is missing": labels.isna(), "occurs twice": labels.duplicated() & (not wanted)}
    for cause, faulty in faults.items():
        if faulty.any():
            raise DataError(
                f"{cell_name(labels, int(np.argmax(faulty)))} of {table.origin}: the subject "
                f"{cause}. Give one row for each subject."
            )
    cells = cells.drop(columns=list(used.values()))
    style = NumberStyle(decimal, table.expects_point, _spellings(missing))
    subjects = as_labels(labels.cat.categories).rename("subject")
    cells = typed(cells.apply(table.labelled) if table.value_labels else cells, style)
    found = {title: _one_each(column, labels, table.origin) for title, column in cells.items()}
    return pd.DataFrame(found, subjects).iloc[natural_order(subjects)]


def _one_each(column: pd.Series, subjects: pd.Series, origin: str) -> np.ndarray:
    """The one value of each of the categories of `subjects`."""
    (codes, distinct), subject = pd.factorize(column), codes_of(subjects)
    first = representative(codes[::-1], subject[::-1])
    if (differs := (codes >= 0) & (codes != first[subject])).any():
        row = int(np.argmax(differs))
        raise DataError(
            f"{cell_name(column, row)} of {origin}: subject {subjects.iloc[row]} has both "
            f"{text_of(distinct[first[subject[row]]])} and {text_of(column.iloc[row])}. Give each "
            "subject one value in this column."
        )
    return plain(distinct, first)


def _spellings(missing: Any) -> tuple[str, ...]:
    return () if missing is None else tuple(map(text_of, as_labels(missing)))
