"""The step of ``hdfda analyze`` that finds components of all the variables together."""

import argparse

from hdfda.cli.inputs import given, number_or_word
from hdfda.cli.script import Script
from hdfda.components.joint.bases import BASES
from hdfda.components.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.components.joint.weights import SCHEMES
from hdfda.components.result import FPCA
from hdfda.report.joint import joint_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the step."""
    group = parser.add_argument_group(
        "joint components", "Any of these options asks for the analysis that it belongs to."
    )
    group.add_argument(
        "--joint",
        action="store_true",
        help="components of all variables together, and curves fitted from all of them",
    )
    group.add_argument(
        "--sparse", action="store_true", help="joint components of the variables that vary most"
    )
    group.add_argument(
        "--joint-components",
        type=number_or_word,
        metavar="D",
        help="a count, or a share of the variance; fitted curves are cut to these components",
    )
    group.add_argument(
        "--joint-weights",
        choices=SCHEMES,
        help="of the variables (default: variance)",
    )
    group.add_argument(
        "--sparse-selection",
        type=number_or_word,
        metavar="RULE",
        help="test (default), cv, a number of variables, or a quantile such as 0.9",
    )
    group.add_argument("--sparse-basis", choices=BASES, help="default: bspline")


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """The sections that the options ask for."""
    common = given(n_components=options.joint_components, weights=options.joint_weights)
    own = given(selection=options.sparse_selection, basis=options.sparse_basis)
    sparse = options.sparse or own
    results = {}
    if options.joint or (common and not sparse):
        results["joint"] = script.call("joint", multivariate_fpca, pca, **common)
    if sparse:
        results["sparse"] = script.call("sparse", sparse_fpca, pca, **common, **own)
    return [joint_section(result, name) for name, result in results.items()]
