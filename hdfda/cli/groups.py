"""The options of ``hdfda analyze`` that compare groups and adjust for covariates."""

import argparse
from typing import Any

import pandas as pd

from hdfda.cli.inputs import add_table_options, given, is_bundled, matched, read_subject_columns
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError, LabelError
from hdfda.io import datasets
from hdfda.model.design import Design
from hdfda.report.groups import comparison_section
from hdfda.report.section import Section
from hdfda.results.labels import listing, locate, position


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that name a term to compare, and covariates."""
    group = parser.add_argument_group(
        "groups", "The components and the graph are then those of what these columns leave."
    )
    group.add_argument("--compare", metavar="COLUMN", help="find which variables differ with it")
    group.add_argument("--adjust", nargs="+", metavar="COLUMN", help="allow for these columns")
    group.add_argument(
        "--constant",
        nargs="+",
        metavar="COLUMN",
        help="those whose effects do not change with time",
    )
    group.add_argument(
        "--matched-by", metavar="COLUMN", help="each subject's matched set or family"
    )
    group.add_argument("--reference", metavar="LEVEL", help="to compare with (default: the first)")
    group.add_argument("--ratio", action="store_true", help="give ratios in place of differences")
    add_table_options(group, "groups", "the table of these columns (default: the data's own)")


def formula_settings(curves: Curves, options: argparse.Namespace, script: Script) -> dict[str, Any]:
    """The keywords of `hdfda.fit` that the options give. Mistakes are refused before the fit."""
    names = [options.compare] * (options.compare is not None) + (options.adjust or [])
    if options.compare is None and (options.reference is not None or options.ratio):
        raise HdfdaError("--reference and --ratio need a column to compare. Give --compare.")
    if not names:
        if options.groups or options.constant or options.matched_by:
            raise HdfdaError("Name the columns to use, with --compare or --adjust.")
        return {}
    if options.textbook:
        raise HdfdaError("--textbook fits no model, so it cannot compare or adjust. Leave it out.")
    if options.compare in (options.adjust or []):
        raise HdfdaError(f"{options.compare!r} is compared, so leave it out of --adjust.")
    if both := {options.regress, options.classify, *(options.survival or ())}.intersection(names):
        raise HdfdaError(
            f"The curves would be adjusted for {listing(both)}, and could not predict it. Run the "
            "comparison and the prediction separately."
        )
    if odd := [name for name in names if "`" in name]:
        raise HdfdaError(f"A covariate's name cannot hold a backtick. Rename {listing(odd)}.")
    table = _table(names + [options.matched_by] * bool(options.matched_by), curves, options, script)
    formula = " + ".join(name if name.isidentifier() else f"`{name}`" for name in names)
    settings = given(covariates=table, constant=options.constant, cluster=options.matched_by)
    design = Design.of(formula, table, curves, options.constant or (), options.matched_by)
    if options.compare is not None:
        design.check_testable([options.compare])
        _reference(design, options)
    return {"formula": formula, **settings}


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Compare, if the options ask for it."""
    if options.compare is None or pca.model is None or pca.model.design is None:
        return []
    settings = given(reference=_reference(pca.model.design, options))
    kind = "ratio" if options.ratio else "difference"
    found = script.call("comparison", pca.model.compare, options.compare, kind=kind, **settings)
    shares = script.call("shares", pca.model.variance_shares)
    return [comparison_section(found, shares, options.matched_by)]


def _reference(design: Design, options: argparse.Namespace) -> Any:
    if options.reference is None:
        return None
    if (levels := design.groups(options.compare)) is None:
        raise HdfdaError(f"{options.compare!r} is a number, which has no --reference level.")
    typed = levels.map(lambda own: f"{own:.15g}" if isinstance(own, float) else str(own))
    return levels.tolist()[position(typed.astype(str), options.reference, "level")]


def _table(
    names: list[str], curves: Curves, options: argparse.Namespace, script: Script
) -> pd.DataFrame | None:
    """A row a subject, with those of the columns that the curves do not carry."""
    wanted = [name for name in names if name not in {*curves.covariates, *curves.visit_covariates}]
    if not wanted and not options.groups:
        return None
    if is_bundled(options.file) and not options.groups:
        source = f"hdfda.datasets.subjects({options.file!r})"
        table = script.assign("groups", source, datasets.subjects(options.file))
        locate(table.columns, wanted, "column")
        return table
    try:
        table = read_subject_columns("groups", wanted or names, curves, options, script)
    except LabelError as error:
        hint = "" if options.groups else " If it is in another table, give --groups FILE."
        raise LabelError(f"{error}{hint}") from None
    return matched("groups", table, curves, script)
