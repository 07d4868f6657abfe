"""The step of ``hdfda analyze`` that finds the network of variables."""

import argparse

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.graph.fit import check_penalty, graphical_lasso
from hdfda.applications.graph.rules import RULES
from hdfda.cli.inputs import number_or_word
from hdfda.data.curves import Curves
from hdfda.report.graph import graph_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that ask for a graph."""
    group = parser.add_argument_group("network")
    group.add_argument(
        "--graph",
        action="store_true",
        help="find which variables depend on each other, given all the others",
    )
    group.add_argument(
        "--graph-penalty",
        type=number_or_word,
        metavar="P",
        help=f"a number from 0 to 1, or a rule: {', '.join(RULES)} (default: adaptive)",
    )
    group.add_argument("--graph-edges", type=int, metavar="N", help="ask for this many edges")


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse bad options before the long work."""
    check_penalty(_penalty(options), options.graph_edges)


def run(pca: FPCA, options: argparse.Namespace) -> list[Section]:
    """Fit the graph, if any of the options asks for it."""
    if not options.graph and options.graph_penalty is None and options.graph_edges is None:
        return []
    return [graph_section(graphical_lasso(pca, _penalty(options), n_edges=options.graph_edges))]


def _penalty(options: argparse.Namespace) -> float | str:
    return "auto" if options.graph_penalty is None else options.graph_penalty
