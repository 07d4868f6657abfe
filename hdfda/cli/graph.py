"""The step of ``hdfda analyze`` that finds the network of variables."""

import argparse
from typing import Any

from hdfda.cli.default_steps import default_step
from hdfda.cli.inputs import given, number_or_word
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.dependence.graph.fit import DISCOVERY_RATE, check_rule, graphical_lasso
from hdfda.dependence.graph.rules import RULES
from hdfda.report.graph import TITLE, graph_section
from hdfda.report.section import Section

# Time, memory and graph_pairs.csv grow with the pairs, so only a graph that is asked for has more.
_MOST_VARIABLES = 300


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that ask for a graph."""
    group = parser.add_argument_group("graph")
    group.add_argument(
        "--graph",
        action=argparse.BooleanOptionalAction,
        help="find which variables depend on each other, given all the others "
        "(default: if the size allows)",
    )
    group.add_argument(
        "--graph-q", type=float, metavar="Q", help="the edges' false discovery rate (default: 0.05)"
    )
    group.add_argument(
        "--graph-penalty",
        type=number_or_word,
        metavar="P",
        help=f"a lasso in place of the tests: a number from 0 to 1, or {', '.join(RULES)}",
    )
    group.add_argument("--graph-edges", type=int, metavar="N", help="ask for this many edges")


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse bad options before the long work."""
    check_rule(**{"penalty": "auto", "n_edges": None, "q": DISCOVERY_RATE, **_settings(options)})


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Fit the graph, if an option asks for it or the size allows."""
    settings, too_large = _settings(options), ""
    if len(pca) > _MOST_VARIABLES:
        too_large = (
            f"There are {len(pca):,} variables, and the pairs of more than {_MOST_VARIABLES:,} "
            "can take minutes."
        )

    def step() -> Section:
        return graph_section(script.call("graph", graphical_lasso, pca, **settings))

    is_asked = bool(options.graph or settings)
    return [default_step("graph", TITLE, options.graph, is_asked, too_large, step)]


def _settings(options: argparse.Namespace) -> dict[str, Any]:
    return given(penalty=options.graph_penalty, n_edges=options.graph_edges, q=options.graph_q)
