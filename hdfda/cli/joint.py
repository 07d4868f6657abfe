"""The step of ``hdfda analyze`` that finds components of all the variables together."""

import argparse
from typing import Any

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.joint.bases import BASES
from hdfda.applications.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.applications.joint.weights import SCHEMES
from hdfda.cli.inputs import number_or_word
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


def run(pca: FPCA, options: argparse.Namespace) -> list[Section]:
    """The sections that the options ask for."""
    common = _given(n_components=options.joint_components, weights=options.joint_weights)
    own = _given(selection=options.sparse_selection, basis=options.sparse_basis)
    sparse = options.sparse or own
    sections = []
    if options.joint or (common and not sparse):
        sections.append(joint_section(multivariate_fpca(pca, **common), "joint"))
    if sparse:
        sections.append(joint_section(sparse_fpca(pca, **common, **own), "sparse"))
    return sections


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
