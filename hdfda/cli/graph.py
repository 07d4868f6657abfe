"""The step of ``hdfda analyze`` that finds the network of variables."""

import argparse

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.graph.fit import check_penalty, graphical_lasso
from hdfda.applications.graph.rules import RULES
from hdfda.cli.inputs import given, number_or_word
from hdfda.cli.script import Script
from hdfda.cli.usual import usual_step
from hdfda.data.curves import Curves
from hdfda.report.graph import TITLE, graph_section
from hdfda.report.section import Section

# The time grows with the cube of this, and is some seconds here.
_MOST_COMPONENTS = 500


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that ask for a graph."""
    group = parser.add_argument_group("network")
    group.add_argument(
        "--graph",
        action=argparse.BooleanOptionalAction,
        help="find which variables depend on each other, given all the others (default: "
        f"if they have at most {_MOST_COMPONENTS} components in all)",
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
    check_penalty(
        "auto" if options.graph_penalty is None else options.graph_penalty, options.graph_edges
    )


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Fit the graph, if an option asks for it or the size allows."""
    settings = given(penalty=options.graph_penalty, n_edges=options.graph_edges)
    too_large = ""
    if (count := sum(own.n_components for own in pca)) > _MOST_COMPONENTS:
        too_large = (
            f"The variables have {count:,} components in all, and more than {_MOST_COMPONENTS} "
            "can take minutes; --components sets fewer."
        )

    def step() -> Section:
        return graph_section(script.call("graph", graphical_lasso, pca, **settings))

    return [usual_step("graph", TITLE, options.graph, bool(settings), too_large, step)]
