"""The step of ``hdfda analyze`` that predicts an outcome from the curves."""

import argparse
from pathlib import Path

import pandas as pd

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.prediction.fit import discriminant, regress
from hdfda.applications.prediction.result import Discriminant, Regression
from hdfda.data import datasets
from hdfda.data.curves import Curves
from hdfda.data.files import read_subject_table
from hdfda.data.labels import listing, locate
from hdfda.errors import HdfdaError, LabelError
from hdfda.report.prediction import prediction_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that name an outcome and covariates."""
    group = parser.add_argument_group("prediction")
    group.add_argument(
        "--outcomes",
        type=Path,
        metavar="FILE",
        help="a table with one row a subject; a bundled data set has its own",
    )
    group.add_argument("--outcomes-subject", metavar="COLUMN", help="its ids (default: --subject)")
    group.add_argument("--regress", metavar="COLUMN", help="predict this number from the curves")
    group.add_argument("--classify", metavar="COLUMN", help="predict this class from the curves")
    group.add_argument("--covariates", nargs="+", metavar="COLUMN", help="adjust for these columns")


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse a bad table or column before the long work."""
    _outcomes(curves.subjects, options)


def run(pca: FPCA, options: argparse.Namespace) -> list[Section]:
    """Fit each model that the options ask for."""
    table, covariates = _outcomes(pca.subjects, options)
    models: list[Regression | Discriminant] = []
    if options.regress is not None:
        models.append(regress(pca, table[options.regress], table[covariates]))
    if options.classify is not None:
        models.append(discriminant(pca, table[options.classify], table[covariates]))
    return list(map(prediction_section, models))


def _outcomes(subjects: pd.Index, options: argparse.Namespace) -> tuple[pd.DataFrame, list[str]]:
    """The table, with a row for each of `subjects`, and the columns that are covariates."""
    responses = [name for name in (options.regress, options.classify) if name is not None]
    if not responses:
        if options.outcomes or options.covariates:
            raise HdfdaError("Name the column to predict, with --regress or --classify.")
        return pd.DataFrame(), []
    if options.outcomes:
        table = read_subject_table(options.outcomes, options.outcomes_subject or options.subject)
    elif options.file in datasets.NAMES and not Path(options.file).is_file():
        table = datasets.subjects(options.file)
    else:
        raise HdfdaError("Give the table that holds the outcome, with --outcomes FILE.")
    covariates = options.covariates or []
    locate(table.columns, responses + covariates, "column")
    if both := set(responses).intersection(covariates):
        raise HdfdaError(f"{listing(sorted(both))} cannot be both an outcome and a covariate.")
    # Ids are numbers only if all those of a file are, so the two files may differ in that.
    rows = table.index.astype(str).get_indexer(subjects.astype(str))
    if (rows < 0).any():
        raise LabelError(
            f"The outcomes have no row for the subject {listing(subjects[rows < 0])}; theirs are "
            f"{listing(table.index, 3)}. For an outcome that is unknown, add a row with an empty "
            "cell."
        )
    return table.iloc[rows].set_axis(subjects), covariates
