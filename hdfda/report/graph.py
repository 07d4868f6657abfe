"""The section on the network of variables."""

from typing import Any

from hdfda.dependence.graph.result import Graph
from hdfda.report.section import Chapter, Section

TITLE = "Graph"

_PRINTED_EDGES = 8


def graph_section(graph: Graph) -> Section:
    """The edges, every pair with its status, each variable's degree, and the network plot."""
    edges = graph.edges()
    lines = [repr(graph)]
    for edge in edges.head(_PRINTED_EDGES).itertuples():
        lines.append(
            f"  {' +-'[edge.sign]}{edge.strength:.2f}  {edge.variable_1} - {edge.variable_2}"
        )
    if len(edges) > _PRINTED_EDGES:
        lines.append(f"  ... and {len(edges) - _PRINTED_EDGES:,} weaker edges in graph_edges.csv")
    tables = {
        "graph_edges": edges,
        "graph_pairs": graph.table(),
        "graph_variables": graph.summary(),
    }

    def draw() -> Any:
        return graph.plot().figure

    values = {
        "graph": graph,
        "edges": edges,
        "nodes": tables["graph_variables"],
    }
    chapter = Chapter("graph", TITLE, "graph", values)
    return Section("\n".join(lines), tables, {"graph": draw}, {"graph": graph}, chapter)
