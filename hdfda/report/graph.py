"""The section on the network of variables."""

import numpy as np

from hdfda.dependence.graph.result import Graph
from hdfda.report.diagrams import most_linked, network
from hdfda.report.section import Chapter, Section
from hdfda.report.sheets import poster
from hdfda.results.wording import counted

TITLE = "Direct links"

_PRINTED_EDGES = 8


def graph_section(graph: Graph) -> Section:
    """The edges, every pair with its status, each variable's degree, and the network."""
    edges, nodes = graph.edges(), graph.summary()
    lines = [repr(graph)]
    for edge in edges.head(_PRINTED_EDGES).itertuples():
        lines.append(
            f"  {' +-'[edge.sign]}{edge.strength:.2f}  {edge.variable_1} - {edge.variable_2}"
        )
    if len(edges) > _PRINTED_EDGES:
        lines.append(f"  ... and {len(edges) - _PRINTED_EDGES:,} weaker edges in graph_edges.csv")
    tables = {"graph_edges": edges, "graph_pairs": graph.table(), "graph_variables": nodes}

    # A variable that can have no edge would pass for an independent one.
    usable = np.flatnonzero(nodes["status"] == "ok")
    drawn = usable[most_linked(graph.variables[usable], edges)[0]]
    block, labels = np.ix_(drawn, drawn), list(map(graph.label, graph.variables[drawn]))
    assert graph.signs is not None
    diagram = network(drawn, labels, graph.strength[block], graph.signs[block])
    heading = f"{counted(graph.n_edges, 'direct link')}. A wider line is stronger."
    if len(drawn) < len(graph.variables):
        heading += f" It shows {len(drawn)} of the {len(graph.variables):,} variables."
    values = {"graph": graph, "edges": edges, "nodes": nodes, "diagram": diagram}
    chapter = Chapter("graph", TITLE, "graph", values)
    figures = {"graph": lambda: poster(diagram, heading)}
    return Section("\n".join(lines), tables, figures, {"graph": graph}, chapter)
