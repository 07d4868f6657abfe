"""Graphs along a range of penalties."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda.dependence.graph.result import Graph
from hdfda.plotting.layout import shortened
from hdfda.plotting.network import strength_lines
from hdfda.results.base import Derived
from hdfda.results.wording import counted, value_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class GraphPath(Derived, Sequence[Graph]):
    """A sequence of `graphs`, one a penalty."""

    graphs: tuple[Graph, ...]

    @property
    def penalties(self) -> np.ndarray:
        """The penalty of each graph."""
        return np.array([graph.penalty for graph in self])

    @property
    def entry_penalties(self) -> np.ndarray:
        """The largest penalty at which each pair is an edge, or 0; shape (p, p)."""
        entry = np.zeros(self.graphs[0].adjacency.shape)
        for graph in self:
            np.maximum(entry, graph.penalty * graph.adjacency, out=entry)
        return entry

    @property
    def _parent(self) -> Graph:
        return self.graphs[0]

    def __getitem__(self, index: Any) -> Any:
        return self.graphs[index]

    def __iter__(self) -> Iterator[Graph]:
        return iter(self.graphs)

    def __len__(self) -> int:
        return len(self.graphs)

    def summary(self) -> pd.DataFrame:
        """One row a graph.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> path = hdfda.graphical_lasso_path(model, [1.0, 0.1])
        >>> path.summary()["n_edges"].tolist()
        [0, 1]
        """
        columns = ["penalty", "n_edges", "duality_gap", "converged", "repair"]
        return pd.DataFrame({name: [getattr(graph, name) for graph in self] for name in columns})

    def edges(self) -> pd.DataFrame:
        """One row a pair that is ever an edge, in the order in which they enter.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> path = hdfda.graphical_lasso_path(model, [1.0, 0.1])
        >>> path.edges()["penalty"].tolist()
        [0.1]
        """
        entry = self.entry_penalties
        pairs = first, second = np.nonzero(np.triu(entry))
        ends = {"variable_1": self.variables[first], "variable_2": self.variables[second]}
        table = pd.DataFrame({**ends, "penalty": entry[pairs]})
        return table.sort_values("penalty", ascending=False, kind="stable", ignore_index=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the strength of the leading edges against the penalty.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> path = hdfda.graphical_lasso_path(model, [1.0, 0.1])
        >>> ax = path.plot()
        """
        edges, graphs = self.edges().head(200), sorted(self, key=lambda graph: graph.penalty)
        pairs = tuple(self.variables.get_indexer(edges[f"variable_{end}"]) for end in (1, 2))
        ends = edges.iloc[:, :2].itertuples(index=False)
        names = [" - ".join(shortened(self.label(end)) for end in pair) for pair in ends]
        strengths = np.array([graph.strength[pairs] for graph in graphs])
        return strength_lines(ax, np.sort(self.penalties), strengths.T, names)

    def __repr__(self) -> str:
        counts, short = [graph.n_edges for graph in self], sum(not own.converged for own in self)
        return (
            f"GraphPath: {counted(len(self), 'graph')} of "
            f"{counted(len(self.variables), 'variable')}; penalties {value_range(self.penalties)}, "
            f"{min(counts):,} to {max(counts):,} edges"
            + (f" ({short} NOT converged)" if short else "")
        )
