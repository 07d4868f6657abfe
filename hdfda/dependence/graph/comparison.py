"""Whether two groups of subjects have the same network."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.dependence.graph.positions import Positions, points_of
from hdfda.plotting.network import network
from hdfda.results.base import Result
from hdfda.results.history import History
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class GraphComparison(Result):
    """The partial correlations of the latent curves in two groups, and tests of their differences.

    Attributes
    ----------
    variables : Index
    groups : tuple of two labels
    sizes : tuple of two ints
        Their numbers of subjects.
    correlations : ndarray of shape (2, p, p)
        In each group, at equal times, given the variables that separate the pair in the graph of
        both groups together. Zero for a pair that is not `estimable`.
    p_values, q_values : ndarray of shape (p, p)
        Of the difference; 1 for such a pair.
    estimable, is_edge : ndarray of shape (p, p)
        Whether both groups can estimate the pair, and whether that graph joins the pair.
    p_value : float
        Of any difference at all.
    n_permutations : int
        The most that a pair could get.
    q : float
        The false discovery rate of `edges`.
    history : History
    """

    variables: pd.Index
    groups: tuple[Hashable, Hashable]
    sizes: tuple[int, int]
    correlations: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray
    estimable: np.ndarray
    is_edge: np.ndarray
    p_value: float
    n_permutations: int
    q: float
    history: History

    @property
    def n_subjects(self) -> int:
        """Of both groups."""
        return sum(self.sizes)

    def table(self) -> pd.DataFrame:
        """One row a pair, clearest difference first: the second group's less the first's.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> groups = model.subjects.to_series() % 2
        >>> comparison = hdfda.compare_graphs(model, groups, n_permutations=99)
        >>> comparison.table()["shared_edge"].tolist()
        [True]
        """
        pairs = first, second = np.triu_indices(len(self.variables), 1)
        figures = *self.correlations, self.p_values, self.q_values
        one, two, p_values, q_values = (np.where(self.estimable, x, np.nan)[pairs] for x in figures)
        columns = {
            "variable_1": self.variables[first],
            "variable_2": self.variables[second],
            "shared_edge": self.is_edge[pairs],
            f"correlation_{self.groups[0]}": one,
            f"correlation_{self.groups[1]}": two,
            "difference": two - one,
            "p_value": p_values,
            "q_value": q_values,
            "status": np.where(np.isnan(one), "not estimable", "ok"),
        }
        order = np.lexsort((-abs(two - one), p_values))
        return pd.DataFrame(columns).iloc[order].reset_index(drop=True)

    def edges(self) -> pd.DataFrame:
        """The rows of `table` whose difference has a q-value of at most `q`.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> groups = model.subjects.to_series() % 2
        >>> comparison = hdfda.compare_graphs(model, groups, n_permutations=99)
        >>> len(comparison.edges())
        0
        """
        table = self.table()
        return table[table["q_value"] <= self.q].drop(columns="status")

    def plot(self, ax: "Axes | None" = None, positions: Positions = None) -> "Axes":
        """Draw the pairs that differ, over the other edges.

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
        >>> groups = model.subjects.to_series() % 2
        >>> comparison = hdfda.compare_graphs(model, groups, n_permutations=99)
        >>> ax = comparison.plot()
        """
        differs = self.q_values <= self.q
        differences = np.where(differs, self.correlations[1] - self.correlations[0], 0.0)
        faint = 0.05 * (abs(differences).max() or 1)
        weights = np.where(differs, abs(differences), faint * self.is_edge)
        meanings = [*(f"higher in {group}" for group in self.groups[::-1]), "no clear difference"]
        labels, points = list(map(self.label, self.variables)), points_of(positions, self.variables)
        signs, notes = np.sign(differences).astype(int), [""] * len(labels)
        return network(ax, self._finding(), labels, weights, notes, signs, points, meanings)

    @property
    def _history(self) -> History:  # type: ignore[override]
        return self.history

    def _overview(self) -> pd.DataFrame:
        return self.table()

    def _finding(self) -> str:
        count = np.count_nonzero(self.q_values <= self.q) // 2
        return f"{counted(count, 'pair')} with a difference; p = {self.p_value:.2g} for the whole"

    def __repr__(self) -> str:
        one, two = (
            f"{group} ({counted(size, 'subject')})"
            for group, size in zip(self.groups, self.sizes, strict=True)
        )
        return (
            f"GraphComparison: {one} and {two}, in {counted(len(self.variables), 'variable')}\n"
            f"  {self._finding()}, from up to {self.n_permutations:,} permutations"
        )
