"""A fitted network of variables."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.arrays import read_only
from hdfda.data.status import OK, pair_status, set_aside_lines
from hdfda.dependence.cautions import caution_lines
from hdfda.dependence.graph.positions import Positions, points_of
from hdfda.dependence.graph.strength import partial_association
from hdfda.plotting.network import network
from hdfda.results.base import Result
from hdfda.results.history import History
from hdfda.results.wording import counted
from hdfda.solvers import blocks

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes

TOO_FEW = "not estimable: too few subjects"


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Result):
    """Variables, joined where their curves are dependent given all the others.

    Matrices of shape (m, m) have a row a component, variable by variable. They are on the
    penalty's scale, on which each variable's own block of `covariance`, less `removed`, has norm 1.

    Attributes
    ----------
    subjects, variables : Index
    status : tuple of str
        "ok", or why a variable can have no edge.
    adjacency : ndarray of shape (p, p)
    entries : ndarray
        Those of `precision` that lie in an edge's block or a diagonal one.
    covariance : ndarray of shape (m, m)
        The matrix S, formed from the `source`: "scores" or "surfaces".
    block_sizes : ndarray of shape (p,)
    counts : ndarray of shape (p, p)
        Subjects that inform each pair. Zero is "not estimable".
    removed : ndarray of shape (m,)
        The scores' error variance that the rule "adaptive" took off the diagonal of S.
    repair : float
        The most that a block of an indefinite S was moved so that there is a solution.
    rule : str
        How the `penalty` was set. "adaptive" chooses the edges by tests, and they pay none.
    pair_penalties : ndarray of shape (p, p)
        What each pair paid.
    tried : DataFrame or None
        The rule's criterion at each penalty that it tried.
    stability : ndarray of shape (p, p), or None
        For the rule "stability", the share of subsamples that had each edge.
    solver, objective, duality_gap, converged
        As `hdfda.solvers.group_graphical_lasso` reports them.
    history : History
        That of the curves, which names the variables on the log scale.
    signs : ndarray of shape (p, p), or None
        1 or -1 for an edge whose curves move together or apart at equal times, and otherwise 0.
    q : float or None
        The false discovery rate of the rule "adaptive".
    p_values, q_values : ndarray of shape (p, p), or None
        From that rule's tests; 1 for a pair that is not estimable.
    too_few_subjects : bool
        Whether those tests would usually miss a lone correlation of 0.7.
    copies : tuple of (label, label)
        What `copied_variables` finds.
    group_sizes : tuple of int
        Those of the `subject_groups` that the formula leaves, if there are any.
    """

    subjects: pd.Index
    variables: pd.Index
    status: tuple[str, ...]
    adjacency: np.ndarray
    entries: np.ndarray
    covariance: np.ndarray
    block_sizes: np.ndarray
    counts: np.ndarray
    source: str
    removed: np.ndarray
    repair: float
    rule: str
    penalty: float
    pair_penalties: np.ndarray
    tried: pd.DataFrame | None
    stability: np.ndarray | None
    solver: str
    objective: float
    duality_gap: float
    converged: bool
    history: History = field(default_factory=History)
    signs: np.ndarray | None = None
    q: float | None = None
    p_values: np.ndarray | None = None
    q_values: np.ndarray | None = None
    too_few_subjects: bool = False
    copies: tuple[tuple[Hashable, Hashable], ...] = ()
    group_sizes: tuple[int, ...] = ()

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return int(self.adjacency.sum()) // 2

    @property
    def precision(self) -> np.ndarray:
        """The estimate of the inverse covariance, of shape (m, m), with exact zero blocks."""
        filled = self.adjacency | np.eye(len(self.variables), dtype=bool)
        precision = np.zeros(self.covariance.shape)
        precision[blocks.spread(filled, self.block_sizes)] = self.entries
        return precision

    @cached_property
    def strength(self) -> np.ndarray:
        """The size of each edge's partial correlation, from 0 to 1; shape (p, p).

        It is a weighted average over the components. A penalty shrinks it.
        """
        return read_only(partial_association(self.precision, self.block_sizes))

    def edges(self) -> pd.DataFrame:
        """One row an edge, strongest first.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> graph.edges()["sign"].tolist()
        [1]
        """
        table = self._pairs(self.adjacency).drop(columns=["edge", "status"])
        return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    def table(self) -> pd.DataFrame:
        """One row a pair of variables. Its status tells "no edge" from "not estimable".

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> graph.table()[["edge", "subjects", "status"]].to_numpy().tolist()
        [[True, 40, 'ok']]
        """
        return self._pairs(np.ones_like(self.adjacency))

    def summary(self) -> pd.DataFrame:
        """One row a variable: its status, its edges, and its pairs that are not estimable.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> graph.summary()["degree"].tolist()
        [1, 1]
        """
        unknown = (self.counts == 0) & ~np.eye(len(self.variables), dtype=bool)
        columns = {
            "status": np.where(
                unknown.sum(axis=0) == len(unknown) - 1,
                [TOO_FEW if own == OK else own for own in self.status],
                OK,
            ),
            "components": self.block_sizes,
            "degree": self.adjacency.sum(axis=0),
            "strength": self.strength.sum(axis=0),
            "pairs_not_estimable": unknown.sum(axis=0),
        }
        return pd.DataFrame(columns, index=self.variables)

    def cautions(self) -> list[str]:
        """What may make these edges mislead, in words.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> graph.cautions()
        []
        """
        return caution_lines(self.copies, self.group_sizes, self.too_few_subjects)

    def to_networkx(self) -> "networkx.Graph":
        """The graph with the columns of `summary` and `edges`; an edge's weight is its strength.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> list(graph.to_networkx().edges)
        [(0, 1)]
        """
        import networkx

        graph = networkx.Graph()
        graph.add_nodes_from(self.summary().to_dict("index").items())
        for edge in self.edges().to_dict("records"):
            ends = edge.pop("variable_1"), edge.pop("variable_2")
            graph.add_edge(*ends, weight=edge["strength"], **edge)
        return graph

    def plot(self, ax: "Axes | None" = None, positions: Positions = None) -> "Axes":
        """Draw the network. A wider line is a stronger edge, and its colour gives its sign.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.
        positions : DataFrame or dict, optional
            A table indexed by variable with the columns x and y, or each variable's point. By
            default the variables stand in a circle.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> graph = hdfda.graphical_lasso(model)
        >>> ax = graph.plot(positions={0: (0, 0), 1: (1, 1)})
        """
        notes = ["" if own == OK else own.split(":")[0] for own in self.summary()["status"]]
        title = counted(self.n_edges, "edge") + ("" if self.converged else " (not converged)")
        if count := self._unknown_pairs():
            title += f"; pairs not estimable: {count:,}"
        labels, points = list(map(self.label, self.variables)), points_of(positions, self.variables)
        return network(ax, title, labels, self.strength, notes, self.signs, points)

    @property
    def _history(self) -> History:  # type: ignore[override]
        return self.history

    def _overview(self) -> pd.DataFrame:
        return self.edges()

    def _pairs(self, wanted: np.ndarray) -> pd.DataFrame:
        pairs = first, second = np.nonzero(np.triu(wanted, 1))
        is_informed = self.counts[pairs] > 0
        known = np.where(is_informed, 1.0, np.nan)
        association = blocks.block_norms(self.covariance, self.block_sizes).clip(max=1)
        evidence = {"stability": self.stability, "p_value": self.p_values, "q_value": self.q_values}
        columns = {
            "variable_1": self.variables[first],
            "variable_2": self.variables[second],
            "edge": self.adjacency[pairs],
            "strength": known * self.strength[pairs],
            "association": known * association[pairs],
            **({} if self.signs is None else {"sign": self.signs[pairs]}),
            **{name: known * own[pairs] for name, own in evidence.items() if own is not None},
            "subjects": self.counts[pairs],
            "status": pair_status(self.status, first, second, is_informed),
        }
        return pd.DataFrame(columns)

    def _unknown_pairs(self) -> int:
        """How many pairs are not estimable, among the variables that have components."""
        kept = self.block_sizes > 0
        return int(np.triu(self.counts[np.ix_(kept, kept)] == 0, 1).sum())

    def __repr__(self) -> str:
        rule = f"penalty {self.penalty:.3g} ({self.rule})"
        rule = rule if self.q is None else f"false discovery rate {self.q:g}"
        lines = [
            f"Graph: {counted(self.n_edges, 'edge')} among "
            f"{counted(len(self.variables), 'variable')}, from the "
            f"{self.source} of {counted(self.n_subjects, 'subject')}",
            f"  {rule}; {self.solver} solver, duality gap "
            f"{self.duality_gap:.1g}{'' if self.converged else ' (NOT converged)'}",
        ]
        if self.repair and self.q is None:  # under the tests it decides no edge
            lines.append(
                f"  the covariance was indefinite; blocks moved by up to {self.repair:.2g}"
            )
        if count := self._unknown_pairs():
            lines.append(f"  pairs with too few subjects to estimate: {count:,}; see table()")
        lines += [f"  {caution}" for caution in self.cautions()]
        return "\n".join(lines + set_aside_lines(self.variables, self.status))
