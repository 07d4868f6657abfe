"""The step of ``hdfda analyze`` that relates one variable's curves to those of others."""

import argparse
from typing import Any

from hdfda.cli.inputs import given, typed_labels
from hdfda.cli.model import check_has_model, likelihood_of
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError
from hdfda.regression.curves.correlation import correlate
from hdfda.regression.curves.fit import concurrent, regress_curve
from hdfda.report.curve_regression import correlations_section, on_curves_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the step."""
    group = parser.add_argument_group("one curve on others")
    group.add_argument("--concurrent", metavar="NAME", help="regress it on others at the same time")
    group.add_argument("--lag", type=float, metavar="T", help="or on what they were so long before")
    group.add_argument("--regress-curve", metavar="NAME", help="regress it on whole other curves")
    group.add_argument("--past-only", action="store_true", help="or on their past")
    group.add_argument(
        "--predictors", nargs="+", metavar="NAME", help="those others (default: all)"
    )
    group.add_argument(
        "--correlate",
        nargs="*",
        metavar="NAME",
        help="the correlation over time of each pair of these variables, or of all",
    )


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse bad options before the long work."""
    responses = [own for own in (options.concurrent, options.regress_curve) if own is not None]
    for is_idle, message in [
        (options.lag is not None and options.concurrent is None, "--lag needs --concurrent"),
        (options.past_only and options.regress_curve is None, "--past-only needs --regress-curve"),
        (
            options.predictors and not responses,
            "--predictors needs --concurrent or --regress-curve",
        ),
    ]:
        if is_idle:
            raise HdfdaError(f"{message}, which names the response.")
    if responses or options.correlate is not None:
        check_has_model(options, "each of --concurrent, --regress-curve and --correlate")
    predictors = _labels(curves, options.predictors) or []
    _labels(curves, options.correlate)
    for word in responses:
        if len(labels := _labels(curves, [word])) > 1:
            raise HdfdaError(f"A regression has one response, not {word!r}.")
        if labels[0] in predictors:
            raise HdfdaError(f"The response {word!r} is among its own --predictors. Take it out.")


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """The sections that the options ask for."""
    sections, predictors = [], _labels(pca, options.predictors)
    each: list[tuple[str, Any, str | None, dict[str, Any]]] = [
        ("concurrent", concurrent, options.concurrent, given(lag=options.lag)),
        (
            "curve_regression",
            regress_curve,
            options.regress_curve,
            {"past_only": options.past_only},
        ),
    ]
    for name, regress, word, settings in each:
        if word is not None:
            arguments = likelihood_of(pca), _labels(pca, [word])[0]
            found = script.call(name, regress, *arguments, predictors=predictors, **settings)
            sections.append(on_curves_section(found, name))
    if options.correlate is not None:
        variables = _labels(pca, options.correlate)
        found = script.call("correlations", correlate, likelihood_of(pca), variables=variables)
        sections.append(correlations_section(found))
    return sections


def _labels(source: Curves | FPCA, words: list[str] | None) -> Any:
    return typed_labels(source.variables, words).tolist() if words else None
