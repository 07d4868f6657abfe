"""The step of ``hdfda analyze`` that predicts an outcome from the curves."""

import argparse
import warnings
from typing import Any

import pandas as pd

from hdfda.cli.inputs import (
    add_table_options,
    given,
    is_bundled,
    matched,
    number_or_word,
    read_subject_columns,
)
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, LabelError
from hdfda.io import datasets
from hdfda.regression.fit import discriminant, regress
from hdfda.regression.survival.fit import checked, survival
from hdfda.report.prediction import prediction_section, survival_section
from hdfda.report.section import Section
from hdfda.results.labels import listing, locate

_OF_SURVIVAL = "cause", "no_event", "entry", "landmarks", "horizon"


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that name an outcome and covariates."""
    group = parser.add_argument_group("prediction")
    add_table_options(group, "outcomes", "the table of these columns (default: the data's own)")
    group.add_argument("--regress", metavar="COLUMN", help="predict this number from the curves")
    group.add_argument("--classify", metavar="COLUMN", help="predict this class from the curves")
    group.add_argument("--covariates", nargs="+", metavar="COLUMN", help="adjust for these columns")
    group.add_argument(
        "--fold-by",
        metavar="COLUMN",
        help="keep subjects who share this, such as a person, in one fold",
    )
    group.add_argument(
        "--survival",
        nargs=2,
        metavar=("TIME", "EVENT"),
        help="predict the risk of an event, from these columns; TIME is on the curves' clock",
    )
    for name, about in [
        ("--cause", "the code of the event to predict, while others compete (default: any)"),
        ("--no-event", "the code of a censored subject (default: 0)"),
    ]:
        group.add_argument(name, type=number_or_word, metavar="CODE", help=about)
    group.add_argument(
        "--entry", metavar="COLUMN", help="when follow-up began (default: at the first visit)"
    )
    group.add_argument(
        "--landmarks", type=float, nargs="+", metavar="T", help="judge the risks at these times"
    )
    group.add_argument("--horizon", type=float, metavar="H", help="and within so long after them")


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse a bad table or column before the long work."""
    table = _outcomes(curves, options, Script())
    if options.survival:
        time, event = (table[name] for name in options.survival)
        entry = None if options.entry is None else table[options.entry]
        try:
            with warnings.catch_warnings(action="ignore", category=HdfdaWarning):  # as the fit will
                checked(curves, time, event, entry, **_survival_settings(options))
        except DataError as error:
            message = str(error).replace(
                ", or give censored=None if every subject had an event", ""
            )
            raise DataError(message.replace("censored=", "--no-event")) from None


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Fit each model that the options ask for."""
    table = _outcomes(pca.curves, options, script)

    def columns(names: str | list[str] | None) -> Any:
        return None if names is None else script.known_as(f"outcomes[{names!r}]", table[names])

    shared = {"covariates": columns(options.covariates), "groups": columns(options.fold_by)}
    sections = [
        prediction_section(script.call(name, fit, pca, columns(response), **shared))  # type: ignore[arg-type]
        for name, fit, response in [
            ("regression", regress, options.regress),
            ("discriminant", discriminant, options.classify),
        ]
        if response is not None
    ]
    if options.survival:
        source, (time, event) = pca.model or pca.curves, map(columns, options.survival)
        settings = shared | {"entry": columns(options.entry)} | _survival_settings(options)
        risk = script.call("survival", survival, source, time, event, **settings)
        sections.append(survival_section(risk))
    return sections


def _survival_settings(options: argparse.Namespace) -> dict[str, Any]:
    names = "cause", "landmarks", "horizon"
    return given(censored=options.no_event, **{name: getattr(options, name) for name in names})


def _outcomes(curves: Curves, options: argparse.Namespace, script: Script) -> pd.DataFrame:
    """The table, with a row for each subject; empty if nothing is to be predicted."""
    responses = [name for name in (options.regress, options.classify) if name is not None]
    responses += options.survival or []
    for name in () if options.survival else _OF_SURVIVAL:
        if getattr(options, name) is not None:
            raise HdfdaError(
                f"--{name.replace('_', '-')} belongs to --survival TIME EVENT. Give that too."
            )
    if not responses:
        if options.outcomes or options.covariates or options.fold_by:
            raise HdfdaError(
                "Name the column to predict, with --survival, --regress or --classify."
            )
        return pd.DataFrame()
    covariates = options.covariates or []
    others = [name for name in (options.entry, options.fold_by) if name is not None]
    wanted = list(dict.fromkeys(responses + covariates + others))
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
    return matched("outcomes", table, curves, script)
