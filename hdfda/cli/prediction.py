"""The step of ``hdfda analyze`` that predicts an outcome from the curves."""

import argparse
from typing import Any

import pandas as pd

from hdfda.cli.inputs import add_table_options, is_bundled, read_subject_columns
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.labels import listing, locate
from hdfda.errors import HdfdaError, LabelError
from hdfda.io import datasets
from hdfda.regression.fit import discriminant, regress
from hdfda.report.prediction import prediction_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that name an outcome and covariates."""
    group = parser.add_argument_group("prediction")
    add_table_options(group, "outcomes", "the table of these columns (default: the data's own)")
    group.add_argument("--regress", metavar="COLUMN", help="predict this number from the curves")
    group.add_argument("--classify", metavar="COLUMN", help="predict this class from the curves")
    group.add_argument("--covariates", nargs="+", metavar="COLUMN", help="adjust for these columns")


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse a bad table or column before the long work."""
    _outcomes(curves, options, Script())


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Fit each model that the options ask for."""
    table = _outcomes(pca.fit.curves, options, script)

    def columns(names: str | list[str] | None) -> Any:
        return None if names is None else script.known_as(f"outcomes[{names!r}]", table[names])

    covariates = columns(options.covariates)
    models: list[Any] = [
        script.call(name, fit, pca, columns(response), covariates=covariates)
        for name, fit, response in [
            ("regression", regress, options.regress),
            ("discriminant", discriminant, options.classify),
        ]
        if response is not None
    ]
    return list(map(prediction_section, models))


def _outcomes(curves: Curves, options: argparse.Namespace, script: Script) -> pd.DataFrame:
    """The table, with a row for each subject; empty if nothing is to be predicted."""
    responses = [name for name in (options.regress, options.classify) if name is not None]
    if not responses:
        if options.outcomes or options.covariates:
            raise HdfdaError("Name the column to predict, with --regress or --classify.")
        return pd.DataFrame()
    subjects, covariates = curves.subjects, options.covariates or []
    wanted = responses + covariates
    if is_bundled(options.file) and not options.outcomes:
        source = f"hdfda.datasets.subjects({options.file!r})"
        table = script.assign("outcomes", source, datasets.subjects(options.file))
        locate(table.columns, wanted, "column")
    else:
        try:
            table = read_subject_columns("outcomes", wanted, curves, options, script)
        except LabelError as error:
            hint = "" if options.outcomes else " If it is in another table, give --outcomes FILE."
            raise LabelError(f"{error}{hint}") from None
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
    matched = "outcomes.rename(index=str).loc[pca.subjects.astype(str)].set_axis(pca.subjects)"
    return script.assign("outcomes", matched, table.iloc[rows].set_axis(subjects))
