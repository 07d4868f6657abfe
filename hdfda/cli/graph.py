"""The step of ``hdfda analyze`` that finds the network of variables."""

import argparse

import numpy as np

from hdfda.cli.inputs import given, number_or_word
from hdfda.cli.script import Script
from hdfda.cli.usual import usual_step
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.dependence.graph.fit import check_penalty, graphical_lasso
from hdfda.dependence.graph.rules import RULES
from hdfda.report.graph import TITLE, graph_section
from hdfda.report.section import Section

# The time grows with the cube of the components of all variables. Unless the graph is asked for,
# each gives as many as keep their sum quick, but at least two.
_QUICK_COMPONENTS, _MOST_COMPONENTS = 500, 1000
_FEWEST_EACH = 2
# Memory and graph_pairs.csv grow with the pairs of all variables, even those with no component.
_MOST_VARIABLES = 1000


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that ask for a graph."""
    group = parser.add_argument_group("graph")
    group.add_argument(
        "--graph",
        action=argparse.BooleanOptionalAction,
        help="find which variables depend on each other, given all the others, from all their "
        "components (default: from the leading ones, if the size allows)",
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
    is_asked, too_large = bool(options.graph or settings), ""
    sizes = np.array([own.n_components for own in pca])
    each = sizes.max()
    while each > _FEWEST_EACH and sizes.clip(max=each).sum() > _QUICK_COMPONENTS:
        each -= 1
    if each < sizes.max() and not is_asked:
        settings["n_components"] = int(each)
    if (count := sizes.clip(max=each).sum()) > _MOST_COMPONENTS:
        too_large = (
            f"It needs at least {count:,} components in all, and more than {_MOST_COMPONENTS:,} "
            "can take minutes."
        )
    elif len(pca) > _MOST_VARIABLES:
        too_large = (
            f"There are {len(pca):,} variables, and the pairs of more than {_MOST_VARIABLES:,} "
            "can take gigabytes."
        )

    def step() -> Section:
        graph = script.call("graph", graphical_lasso, pca, **settings)
        return graph_section(graph, settings.get("n_components"))

    return [usual_step("graph", TITLE, options.graph, is_asked, too_large, step)]
