"""The options that say which curves to read, shared by every command that takes a file."""

import argparse
import re
from pathlib import Path
from typing import Any

import pandas as pd

from hdfda.cli.script import Script
from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, LabelError
from hdfda.io import datasets
from hdfda.io.cells import CENSORED
from hdfda.io.files import read, read_subject_table
from hdfda.report.data import data_section
from hdfda.report.section import Section
from hdfda.results.clock import SECONDS
from hdfda.results.labels import listing, locate

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

# Each is the keyword of `read` with the same name.
_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "subject": {"metavar": "COLUMN", "help": "the column of subject ids"},
    "time": {"metavar": "COLUMN", "help": "the column of times"},
    "variable": {"metavar": "COLUMN", "help": "the variable names, in a long file"},
    "value": {"metavar": "COLUMN", "help": "the measurements, in a long file"},
    "replicate": {"metavar": "COLUMN", "help": "the trials or other replicates within a subject"},
    "site": {"metavar": "COLUMN", "help": "the sites, if an id is unique only within its site"},
    "specimen": {
        "metavar": "COLUMN",
        "help": "what makes several variables of one, such as serum and urine",
    },
    "time_of_day": {"metavar": "COLUMN", "help": "the times of day, to add to the dates or days"},
    "visit_times": {
        "nargs": "+",
        "metavar": "LABEL=TIME",
        "help": "the time of each label of a visit, such as Screening=-2; none leaves it out",
    },
    "samples": {"metavar": "FILE", "help": "the sample sheet of a FILE with a column a sample"},
    "variables": {"nargs": "+", "metavar": "NAME", "help": "use only these variables"},
    "missing": {"nargs": "+", "metavar": "TEXT", "help": "further codes for missing, such as -999"},
    "censored": {
        "choices": CENSORED,
        "help": "for a value such as <0.5: keep it as a value past a limit (default), refuse the "
        "file, take the limit, take half of a lower limit, or drop it",
    },
    "date_format": {"metavar": "FORMAT", "help": "dmy, mdy, ymd, or a pattern such as %%d/%%m/%%Y"},
    "time_unit": {
        "metavar": "UNIT",
        "help": f"one of {', '.join(SECONDS)} (default: the file's own, and days for dates)",
    },
    "origin": {
        "metavar": "WHEN",
        "help": "time zero: first_visit, calendar (default for dates), a date, or a time of day",
    },
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook, or the object of an R file"},
    "separator": {
        "type": lambda text: _SEPARATOR_NAMES.get(text, text),
        "metavar": "CHARACTER",
        "help": "between cells, such as ';' or tab",
    },
    "decimal": {"metavar": "MARK", "help": "the decimal mark: '.' or ','"},
    "encoding": {"metavar": "NAME", "help": "of a text file, such as utf-8 or cp1251"},
}


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the file argument, and the options that read it and transform its values."""
    group = add_file_options(parser)
    group.add_argument(
        "--prevalence",
        type=float,
        metavar="SHARE",
        help="first keep only the variables that are not zero this often, such as 0.1",
    )
    scales = group.add_mutually_exclusive_group()
    scales.add_argument(
        "--log",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="take the natural logarithm of these variables; with no name, of all",
    )
    scales.add_argument(
        "--clr", action="store_true", help="take centred log ratios over each sample's variables"
    )
    group.add_argument(
        "--log-offset",
        type=float,
        metavar="NUMBER",
        help="add this before the logarithm (default: 0 for --log, 0.5 for --clr)",
    )
    group.add_argument(
        "--rescale-time", action="store_true", help="map each variable's times to [0, 1]"
    )


def add_file_options(parser: argparse.ArgumentParser) -> Any:
    """Add the file argument and the options that read it, and return their group."""
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a table (text, Excel, Parquet, R, SAS, SPSS or Stata), or a bundled data set: "
        + ", ".join(datasets.NAMES),
    )
    group = parser.add_argument_group("reading", "Usual column names and formats are recognised.")
    for name, settings in _READ_OPTIONS.items():
        group.add_argument("--" + name.replace("_", "-"), **settings)
    group.add_argument(
        "--pool", action="store_true", help="pool a curve's rows, whatever column tells them apart"
    )
    return group


def read_input(options: argparse.Namespace, script: Script | None = None) -> tuple[Curves, Section]:
    """The curves that the options ask for, and a section that says what was read."""
    script = script or Script()
    if options.log_offset is not None and options.log is None and not options.clr:
        raise HdfdaError("--log-offset is added before a logarithm. Give --log or --clr with it.")
    curves, offset = read_file(options, script), given(offset=options.log_offset)
    named = typed_labels(curves.variables, options.log or [])
    if options.prevalence is not None:
        curves = script.call("curves", curves.prevalent, share=options.prevalence)
    names = named[named.isin(curves.variables)].tolist()  # the filter may have dropped some
    if names or options.log == []:
        curves = script.call("curves", curves.log, variables=names or None, **offset)
    if options.clr:
        curves = script.call("curves", curves.clr, **offset)
    if options.rescale_time:
        curves = script.call("curves", curves.rescale_time)
    return curves, data_section(curves)


def read_file(options: argparse.Namespace, script: Script, like: Any = None) -> Curves:
    """Read the file as the options of `add_file_options` say."""
    path, settings = options.file, {name: getattr(options, name) for name in _READ_OPTIONS}
    if options.pool and options.replicate is not None:
        raise HdfdaError("--pool leaves no replicates. Give it or --replicate, not both.")
    if options.pool:
        settings["replicate"] = False
    if options.visit_times is not None:
        settings["visit_times"] = dict(map(_visit_time, options.visit_times))
    if is_bundled(path):
        path = script.known_as(f"hdfda.datasets.path({path!r})", datasets.path(path))
        if like is None:
            settings["time_unit"] = options.time_unit or datasets.TIME_UNITS[options.file]
    return script.call("curves", read, path, like=like, **settings)


def _visit_time(pair: str) -> tuple[str, float | str | None]:
    label, _, time = pair.rpartition("=")
    if not label:
        raise HdfdaError(f"--visit-times takes pairs such as Screening=-2, not {pair!r}.")
    return label, None if time.lower() == "none" else number_or_word(time)


def read_subject_columns(
    role: str, columns: list[str], curves: Curves, options: argparse.Namespace, script: Script
) -> pd.DataFrame:
    """A table with `columns` and one row a subject, from the option ``--role`` or the data file.

    The options ``--role-subject`` and ``--role-sheet`` are its own. Codes for missing, the decimal
    mark and the encoding are the user's habits, so they are those of the `curves`.
    """
    path = getattr(options, role) or options.samples or options.file
    is_same = Path(path).resolve() == Path(options.file).resolve()
    settings = given(
        subject=getattr(options, f"{role}_subject") or options.subject,
        site=options.site,
        missing=list(curves.history.missing) or None,
        sheet=getattr(options, f"{role}_sheet"),
        separator=options.separator if is_same else None,
        decimal=options.decimal,
        encoding=options.encoding,
    )
    try:
        return script.call(role, read_subject_table, path, columns=columns, **settings)
    except DataError as error:
        message = re.sub(r"(?<= )(sheet|subject)=(?=[ .,])", rf"--{role}-\1", str(error))
        raise DataError(message) from None


def matched(role: str, table: pd.DataFrame, curves: Curves, script: Script) -> pd.DataFrame:
    """The rows of a `table` from `read_subject_columns`, for the subjects of `curves`."""
    # Ids are numbers only if all those of a file are, so the two files may differ in that.
    subjects = curves.subjects
    rows = table.index.astype(str).get_indexer(subjects.astype(str))
    if (rows < 0).any():
        hint = " For an outcome that is unknown, add a row with an empty cell."
        raise LabelError(
            f"The {role} have no row for the subject {listing(subjects[rows < 0])}; theirs are "
            f"{listing(table.index, 3)}.{hint if role == 'outcomes' else ' Add one.'}"
        )
    source = f"{role}.rename(index=str).loc[curves.subjects.astype(str)].set_axis(curves.subjects)"
    return script.assign(role, source, table.iloc[rows].set_axis(subjects))


def add_table_options(group: Any, role: str, about: str) -> None:
    """Add the options that `read_subject_columns` takes for `role`."""
    group.add_argument(f"--{role}", metavar="FILE", help=about)
    group.add_argument(f"--{role}-subject", metavar="COLUMN", help="its ids (default: --subject)")
    group.add_argument(
        f"--{role}-sheet", metavar="NAME", help="its sheet (default: the one that has the column)"
    )


def is_bundled(file: str) -> bool:
    """Whether `file` names a bundled data set, and no file of the user's."""
    return file in datasets.NAMES and not Path(file).is_file()


def given(**settings: Any) -> dict[str, Any]:
    """The `settings` whose options were given."""
    return {name: value for name, value in settings.items() if value is not None}


def typed_labels(variables: pd.Index, words: list[str]) -> pd.Index:
    """The variables that `words` name. A word that is no name may list several, with commas."""
    texts = variables.astype(str)
    names = [name for word in words for name in ([word] if word in texts else word.split(","))]
    return variables[locate(texts, names, "variable")]


def number_or_word(text: str) -> int | float | str:
    """An option's value as a number if it is one. The library then checks it."""
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text
