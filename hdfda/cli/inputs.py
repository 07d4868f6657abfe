"""The options that say which curves to read, shared by every command that takes a file."""

import argparse
from pathlib import Path

import pandas as pd

from hdfda.data import datasets
from hdfda.data.curves import Curves
from hdfda.data.files import read
from hdfda.data.labels import listing, locate
from hdfda.report.section import Section


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the file argument, and the options that name its columns and transform its values."""
    parser.add_argument(
        "file", help=f"a long or wide CSV file, or a bundled data set: {', '.join(datasets.NAMES)}"
    )
    group = parser.add_argument_group("reading", "Usual column names are recognised.")
    group.add_argument("--subject", metavar="COLUMN", help="the column of subject ids")
    group.add_argument("--time", metavar="COLUMN", help="the column of times")
    group.add_argument("--variable", metavar="COLUMN", help="the variable names, in a long file")
    group.add_argument("--value", metavar="COLUMN", help="the measurements, in a long file")
    group.add_argument("--variables", nargs="+", metavar="NAME", help="use only these variables")
    group.add_argument(
        "--log",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="take the natural logarithm of these skewed variables; with no name, of all",
    )
    group.add_argument(
        "--rescale-time", action="store_true", help="map each variable's times to [0, 1]"
    )


def read_input(options: argparse.Namespace) -> tuple[Curves, Section]:
    """The curves that the options ask for, and a section that says what was read."""
    is_bundled = options.file in datasets.NAMES and not Path(options.file).is_file()
    path = datasets.path(options.file) if is_bundled else options.file
    curves = read(path, options.subject, options.time, options.variable, options.value)
    if options.variables:
        curves = curves.select(variables=typed_labels(curves.variables, options.variables))
    notes = []
    if options.log is not None:
        logged = typed_labels(curves.variables, options.log) if options.log else curves.variables
        curves = curves.log(logged)
        notes.append(f"  on the log scale: {listing(logged)}")
    if options.rescale_time:
        curves = curves.rescale_time()
        notes.append("  each variable's times rescaled to [0, 1]")
    return curves, Section("\n".join([repr(curves), *notes]))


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
