"""``hdfda predict``: apply a saved model to the subjects of a new file."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.cli.inputs import add_file_options, add_table_options, read_file, read_subject_columns
from hdfda.cli.script import Script
from hdfda.clustering.result import Clusters
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError
from hdfda.interop.saving import SUFFIX, load
from hdfda.model.cohort import Cohort
from hdfda.model.queries import INTERVALS, OUTSIDE, is_inside
from hdfda.model.result import Model
from hdfda.regression.curves.result import OnCurves
from hdfda.regression.survival.result import Survival
from hdfda.report.clustering import membership_table
from hdfda.report.folder import check_folder, summary_text, write_folder
from hdfda.report.section import Section
from hdfda.results.labels import listing, locate


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "apply a saved model to the subjects of a new file"
    parser = subparsers.add_parser(
        "predict",
        help=about,
        usage="%(prog)s MODEL FILE [--out DIR] [options; see --help]",
        description=f"{about.capitalize()}. The file is read as the model's own data were: the "
        "same columns, time unit and origin, and logarithms.",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a saved model, or the folder that hdfda analyze wrote",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("predictions"),
        metavar="DIR",
        help="where to write (default: predictions)",
    )
    parser.add_argument(
        "--outside",
        choices=OUTSIDE,
        default="error",
        help="what to do with a time beyond the model's domain (default: error)",
    )
    add_table_options(parser, "covariates", "their table, for a model that uses some")
    add_file_options(parser)
    group = parser.add_argument_group("values at chosen times")
    group.add_argument(
        "--times", type=float, nargs="+", metavar="T", help="on the model's clock, in its unit"
    )
    group.add_argument(
        "--interval",
        choices=INTERVALS,
        default="curve",
        help="for the curve itself (default), or for a new noisy observation",
    )
    group.add_argument("--level", type=float, default=0.95, help="coverage (default: 0.95)")
    group = parser.add_argument_group("risks from a survival model")
    group.add_argument(
        "--landmark", type=float, metavar="T", help="the time of prediction (default: every visit)"
    )
    group.add_argument(
        "--horizon", type=float, metavar="H", help="how far ahead (default: as in the analysis)"
    )


def run(options: argparse.Namespace) -> None:
    """Score the file's subjects, write the folder, and print the summary."""
    check_folder(options.out, "predict")
    path = options.model / f"model{SUFFIX}" if options.model.is_dir() else options.model
    model = load(path)
    has_curves = isinstance(model, Model) or hasattr(model, "reconstruct")
    if not has_curves and not hasattr(model, "predict"):
        raise HdfdaError(
            f"{path} holds a {type(model).__name__}, which cannot score new subjects. Give a "
            "saved Model, FPCA, regression, discriminant or survival model."
        )
    if options.times and not has_curves and not isinstance(model, OnCurves):
        raise HdfdaError(f"{path} predicts an outcome, not curves. Leave out --times.")
    if not isinstance(model, Survival) and (options.landmark, options.horizon) != (None, None):
        raise HdfdaError(
            f"--landmark and --horizon are for a survival model, and {path} holds a "
            f"{type(model).__name__}. Give the survival{SUFFIX} of hdfda analyze --survival."
        )
    if options.times:
        _check_times(np.array(options.times), model.grid[0], model.grid[-1], options.outside)
    curves = read_file(options, Script(), like=model)
    tables_of = _layer_tables if isinstance(model, Clusters | OnCurves) else _outcome_tables
    tables = (_curve_tables if has_curves else tables_of)(model, curves, options)
    sections = [Section(f"Model: {model!r}"), Section(repr(curves), tables)]
    names = write_folder(options.out, sections, command="predict")
    print(summary_text(sections))
    print(f"\nWrote {', '.join(names)} to {options.out}.")


def _check_times(times: np.ndarray, first: float, last: float, outside: str) -> None:
    if np.isnan(times).any():
        raise HdfdaError("--times takes numbers, not nan.")
    if outside == "error" and len(beyond := times[~is_inside(times, first, last)]):
        raise HdfdaError(
            f"--times {beyond[0]:.15g} is outside the fitted domain, {first:.15g} to {last:.15g}. "
            "Add --outside clip to take the value at the nearer end, or --outside drop."
        )


def _curve_tables(
    model: Any, curves: Curves, options: argparse.Namespace
) -> dict[str, pd.DataFrame]:
    settings, is_model = {"outside": options.outside}, isinstance(model, Model)
    screening = model.screening if is_model else model._pca._screening
    known = screening.totals["observations"].to_numpy() > 0
    if (likelihood := model if is_model else model._pca.model) is not None:
        known &= (likelihood.refusals() == "").to_numpy()
    needed = list(model.design.levels) if is_model and model.design else []
    if (covariates := _covariates(needed, curves, options)) is not None:
        settings["covariates"] = covariates
    labels, tables = [curves.subjects, model.variables[known]], {}
    if is_model:
        fitted = _expected_curves(model, model.cohort(curves, **settings), np.flatnonzero(known))
    else:
        tables["scores"] = model.transform(curves, **settings)
        fitted = model.reconstruct(curves, **settings)[:, known]
    rows = pd.MultiIndex.from_product(labels)
    tables["fitted"] = pd.DataFrame(fitted.reshape(-1, len(model.grid)), rows, model.grid)
    if options.times:
        check_size("The predictions", (len(rows), len(options.times), 8), "Ask for fewer times.")
        at = pd.MultiIndex.from_product([*labels, pd.Index(options.times, name="time")])
        settings |= {"interval": options.interval, "level": options.level}
        tables["predictions"] = model.predict(at.to_frame(index=False), curves, **settings)
    return tables


def _layer_tables(
    result: Any, curves: Curves, options: argparse.Namespace
) -> dict[str, pd.DataFrame]:
    """Those of clusters, or of a curve that is regressed on others."""
    design = result.model.design
    covariates = _covariates(list(design.levels) if design else [], curves, options)
    settings = {"covariates": covariates, "outside": options.outside}
    if isinstance(result, Clusters):
        return {"predictions": membership_table(result.predict_proba(curves, **settings))}
    times = pd.Index(options.times or result.grid, name="time")
    at = pd.MultiIndex.from_product([curves.subjects, times]).to_frame(index=False)
    settings |= {"interval": options.interval, "level": options.level}
    return {"predictions": result.predict(at, curves, **settings)}


def _expected_curves(model: Model, cohort: Cohort, positions: np.ndarray) -> np.ndarray:
    """The (n, k, R) curves of k variables on the model's grid; of counts, at the average depth."""
    shape = len(cohort.curves.subjects), len(positions), len(model.grid)
    check_size("The fitted curves", shape, "Give fewer subjects at a time.")
    fitted = np.empty(shape)
    for k, j in enumerate(positions):
        if model.parameters[j] is None:  # a constant
            fitted[:, k] = model.constants[j]
        else:
            fitted[:, k] = cohort.posterior(j).on_grid(model.grid).values
    return fitted


def _covariates(
    needed: list[str], curves: Curves, options: argparse.Namespace
) -> pd.DataFrame | None:
    """The `needed` columns for the subjects of `curves`; None if the model has no covariate."""
    if needed and not options.covariates and set(needed) <= set(curves.covariates):
        return curves.covariates[needed]
    if not options.covariates and set(needed) <= {*curves.covariates, *curves.visit_covariates}:
        return None  # a formula finds those of the visits by itself
    if needed and not options.covariates:
        raise HdfdaError(
            f"The model needs the covariate {listing(needed)}. Give the table that holds each "
            "subject's, with --covariates FILE."
        )
    if options.covariates and not needed:
        raise HdfdaError("The model was fitted without covariates. Leave out --covariates.")
    if not needed:
        return None
    table = read_subject_columns("covariates", needed, curves, options, Script())
    rows = locate(table.index.astype(str), curves.subjects.astype(str), "subject")
    return table[needed].iloc[rows].set_axis(curves.subjects)


def _outcome_tables(
    model: Any, curves: Curves, options: argparse.Namespace
) -> dict[str, pd.DataFrame]:
    fitted = model.model if isinstance(model, Survival) else model.pca.model
    of_formula = list(fitted.design.levels) if fitted and fitted.design else []
    needed = list(dict.fromkeys([*model.covariates.labels, *of_formula]))
    covariates = _covariates(needed, curves, options)
    if isinstance(model, Survival):
        return {"predictions": _risks(model, curves, covariates, options)}
    table = model.predict(curves, covariates, options.outside).to_frame("predicted")
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(curves, covariates, options.outside)
        table = table.join(chances.add_prefix("probability_"))
    return {"predictions": table}


def _risks(
    model: Survival, curves: Curves, covariates: pd.DataFrame | None, options: argparse.Namespace
) -> pd.DataFrame:
    horizon = model.horizon if options.horizon is None else options.horizon
    if options.landmark is None:
        table = model.by_visit(curves, horizon, covariates, outside=options.outside)
    else:
        risks = model.predict(
            curves, options.landmark, horizon, covariates, outside=options.outside
        )
        table = risks.reset_index().assign(landmark=options.landmark)
    return table.assign(horizon=horizon)[["subject", "landmark", "horizon", "risk"]]
