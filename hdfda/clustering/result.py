"""The results of clustering subjects, and variables."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.arrays import Frozen
from hdfda.clustering.mixture import Mixture
from hdfda.clustering.scores import Scores
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError, check_level
from hdfda.model.cohort import Cohort
from hdfda.model.mean import PopulationMean
from hdfda.model.result import Model
from hdfda.plotting.bands import banded_lines, grouped_lines
from hdfda.results.base import Derived
from hdfda.results.labels import Labels, listing, locate, position
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Partition(Derived, Frozen):
    """What `Clusters` and `VariableClusters` share. The clusters are numbered from 1, by size.

    Attributes
    ----------
    model : Model
    positions : ndarray of shape (k,)
        Those of the variables that were used.
    chances : ndarray of shape (n_members, n_clusters)
    stability : ndarray of shape (n_clusters,)
    tried : DataFrame
    is_chosen : bool
    """

    model: Model
    positions: np.ndarray
    chances: np.ndarray
    stability: np.ndarray
    tried: pd.DataFrame
    is_chosen: bool

    _origin = "model"

    @property
    def n_clusters(self) -> int:
        """Their number."""
        return len(self.stability)

    @property
    def are_separated(self) -> bool:
        """Whether valleys of the density separate all the clusters, as they do unless asked for."""
        return self.n_finest >= self.n_clusters

    @property
    def n_finest(self) -> int:
        """The groups that valleys separate, which the clusters may join into fewer."""
        return int(self.tried.loc[self.tried["chosen"], "clusters"].iloc[0])

    @property
    def probabilities(self) -> pd.DataFrame:
        """Each member's probability of each cluster, with a column a cluster."""
        return pd.DataFrame(self.chances, self._members, self._numbers)

    @property
    def labels(self) -> pd.Series:
        """Each member's likeliest cluster."""
        return self.probabilities.idxmax(axis=1).rename("cluster")

    def summary(self) -> pd.DataFrame:
        """One row a cluster: its size, its members' average probability of it, and its stability.

        The stability is its average Jaccard index with the most similar cluster, when the mixture
        is fitted anew to resamples. It is 1 if the cluster always comes back whole.

        References
        ----------
        Hennig (2007). Cluster-wise assessment of cluster stability. Computational Statistics and
        Data Analysis, 52, 258-271.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> int(clusters.summary()["size"].sum())
        100
        """
        sizes, certainty = self._tallies
        columns = {"size": sizes.astype(int), "certainty": certainty, "stability": self.stability}
        return pd.DataFrame(columns, self._numbers)

    @cached_property
    def _tallies(self) -> np.ndarray:
        labels = self.chances.argmax(axis=1)
        sizes, sums = (
            np.bincount(labels, x, self.n_clusters) for x in (None, self.chances.max(axis=1))
        )
        return np.array([sizes, sums / np.maximum(sizes, 1)])

    @property
    def _numbers(self) -> pd.Index:
        return pd.Index(np.arange(1, self.n_clusters + 1), name="cluster")

    @property
    def _members(self) -> pd.Index:
        return self.subjects

    def _lines(self) -> list[str]:
        how = "chosen from the data" if self.is_chosen else "as asked"
        if self.n_clusters == 1:
            return [f"  1 cluster, {how}" + ": no valley separates any groups" * self.is_chosen]
        sizes, stable = listing(self.summary()["size"]), listing(self.stability.round(2).tolist())
        lines = [f"  {self.n_clusters} clusters, {how}, of sizes {sizes}", f"  stability: {stable}"]
        if not self.are_separated:
            lines.append("  no valley separates some of them, so they may be parts of one group")
        if self.n_finest > self.n_clusters:
            lines.append(f"  within them, valleys separate {self.n_finest} groups in all")
        return lines


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Partition):
    """Groups of subjects, numbered from 1 by size.

    Attributes
    ----------
    model : Model
    stability : ndarray of shape (n_clusters,)
        See `summary`.
    tried : DataFrame
        The best mixtures in each subspace: its dimensions, their components, the clusters that
        valleys leave of those, and the evidence, a log Bayes factor against one normal density.
    scoring, loadings : ndarray of shape (k, n_times, d) and (k, d, q)
        What gives each variable's components, and how those depend on the mixture's dimensions.
    mixture : Mixture
    membership : ndarray of shape (n_components, n_clusters)
        Marks each component's cluster.
    """

    scoring: np.ndarray
    loadings: np.ndarray
    mixture: Mixture
    membership: np.ndarray

    def predict_proba(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.DataFrame:
        """Each subject's probability of each cluster.

        Parameters
        ----------
        curves : Curves, optional
            By default the fitted subjects. One with no observation gets the clusters' shares.
        covariates : DataFrame, optional
            Those of the subjects of `curves`, if the model has a formula.
        outside : {"error", "clip", "drop"}
            What to do with an observation outside the fitted times.

        Returns
        -------
        DataFrame
            With a row a subject and a column a cluster.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> clusters.predict_proba(curves.select([1, 2, 3])).shape
        (3, 2)
        """
        cohort = self.model.cohort(curves, covariates, outside)
        evidence = Scores.of(cohort, self.positions.tolist(), self.scoring).evidence(self.loadings)
        chances = self.mixture.chances(evidence) @ self.membership
        return pd.DataFrame(chances, cohort.curves.subjects, self._numbers)

    def predict(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.Series:
        """Each subject's likeliest cluster.

        Parameters
        ----------
        curves, covariates, outside
            As for `predict_proba`.

        Returns
        -------
        Series
            Indexed by subject.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> clusters.predict(curves.select([1, 2])).equals(clusters.labels.loc[[1, 2]])
        True
        """
        return self.predict_proba(curves, covariates, outside).idxmax(axis=1).rename("cluster")

    def mean_bands(self, variables: Labels | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each cluster's mean curves, with pointwise bands.

        The bands take the labels as given. These curves chose the labels, so bands that do not
        overlap are no evidence that the clusters differ.

        Parameters
        ----------
        variables : labels, optional
            By default those that were clustered by.
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        DataFrame
            With the columns variable, cluster, time, mean, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> clusters.mean_bands("bili")["cluster"].unique().tolist()
        [1, 2]
        """
        check_level(level)
        positions = self.positions if variables is None else self.model.fitted_positions(variables)
        if not len(positions):
            raise HdfdaError("variables is empty. Name at least one, or leave it out.")
        cohort, grid = self.model.cohort(), self.model.grid

        def of_variable(j: int) -> pd.DataFrame:
            bands = self._bands(cohort, j, grid, level)
            axes = [
                self.variables[[j]],
                pd.Index(list(bands), name="cluster"),
                pd.Index(grid, name="time"),
            ]
            table = pd.MultiIndex.from_product(axes).to_frame(index=False)
            table[["mean", "lower", "upper"]] = np.hstack(list(bands.values())).T
            return table

        return pd.concat(
            parallel.run(of_variable, positions.tolist(), "Bands", 1), ignore_index=True
        )

    def importance(self) -> pd.Series:
        """How far apart the clusters are in each variable that was used, the farthest first.

        It is the variance of the clusters' means, summed over the variable's standardised
        components.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> sorted(clusters.importance().index)
        ['albumin', 'bili']
        """
        weights = self.mixture.weights[:, None] * self.membership
        shares = weights.sum(axis=0)
        means = weights.T @ self.mixture.means / shares[:, None]
        spread = np.sum((self.loadings @ (means - shares @ means).T) ** 2 * shares, axis=(1, 2))
        found = pd.Series(spread, self.variables[self.positions], name="importance")
        return found.sort_values(ascending=False, kind="stable")

    def plot(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the clusters' `mean_bands`.

        Parameters
        ----------
        variables : labels, optional
            By default those with most `importance`.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster(hdfda.fit(curves), 2)
        >>> figure = clusters.plot("bili")
        """
        cohort = self.model.cohort()

        def draw(name: Hashable, ax: "Axes") -> object:
            j = position(self.variables, name)
            grid = self.model.grid_between(*self.model.time_ranges([j])[0])
            bands = self._bands(cohort, j, grid, 0.95)
            labels = [f"{k} ({self._tallies[0, k - 1]:.0f})" for k in bands]
            each = [np.vstack([grid, own]) for own in bands.values()]
            return banded_lines(self._panel(ax, name), each, labels)

        wanted = (
            None if variables is None else self.variables[self.model.fitted_positions(variables)]
        )
        return plotting.each(draw, self.importance().index, wanted, ax)

    def _bands(
        self, cohort: Cohort, j: int, grid: np.ndarray, level: float
    ) -> dict[int, np.ndarray]:
        """The (3, R) mean and limits of each cluster that has observations of a variable."""
        posterior, labels, found = cohort.posterior(j), self.chances.argmax(axis=1), {}
        for k in np.unique(labels[posterior.sample.counts * posterior.seen.weights > 0]):
            mean = PopulationMean(posterior, grid, labels == k)
            found[int(k) + 1] = np.vstack([mean.estimate, mean.band(level, False)])
        return found

    def __repr__(self) -> str:
        subjects = counted(self.n_subjects, "subject")
        variables = counted(len(self.positions), "variable")
        return "\n".join([f"Clusters of {subjects}, by {variables}", *self._lines()])


@dataclass(frozen=True, eq=False, repr=False)
class VariableClusters(Partition):
    """Groups of variables, numbered from 1 by size.

    Attributes
    ----------
    model : Model
    stability, tried
        As for `Clusters`.
    by : str or None
        The term whose effects were grouped; None for the mean course.
    terms : tuple of str
        Its columns of the design, or "mean".
    times : ndarray of shape (R,)
    shapes : ndarray of shape (k, n_terms, R)
        On the latent scale, with a mean square of 1 if they stand out from their error.
    """

    by: str | None
    terms: tuple[str, ...]
    times: np.ndarray
    shapes: np.ndarray

    def shape_table(self) -> pd.DataFrame:
        """The `shapes`, with the columns variable, term, time, shape and cluster.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster_variables(hdfda.fit(curves), 2)
        >>> clusters.shape_table().groupby("variable")["cluster"].first().nunique()
        2
        """
        axes = [self._members, pd.Index(self.terms, name="term"), pd.Index(self.times, name="time")]
        table = pd.MultiIndex.from_product(axes).to_frame(index=False)
        clusters = self.labels.to_numpy().repeat(self.shapes[0].size)
        return table.assign(shape=self.shapes.ravel(), cluster=clusters)

    def plot(self, terms: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the shapes under each cluster's average.

        Parameters
        ----------
        terms : labels, optional
            Among the result's `terms`. Each has a panel; by default all.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> clusters = hdfda.cluster_variables(hdfda.fit(curves), 2)
        >>> figure = clusters.plot()
        """
        known, labels = pd.Index(self.terms), self.labels.to_numpy()

        def draw(term: str, ax: "Axes") -> object:
            plotting.panel(ax, "mean course" if self.by is None else term, self.time_label, "shape")
            shapes = self.shapes[:, position(known, term)]
            ends = np.tile(self.times[[0, -1]], (len(labels), 1))
            groups = {str(k): (shapes[labels == k], ends[labels == k]) for k in self._numbers}
            return grouped_lines(ax, self.times, groups)

        return plotting.each(
            draw, known, None if terms is None else known[locate(known, terms, "term")], ax
        )

    @property
    def _members(self) -> pd.Index:
        return self.variables[self.positions]

    def __repr__(self) -> str:
        what = "mean course" if self.by is None else f"effect of {self.by}"
        lines = [
            f"Clusters of {counted(len(self.positions), 'variable')}, by the {what}",
            *self._lines(),
        ]
        if self.n_clusters > 1:
            groups = list(self.labels.groupby(self.labels))[:5]
            lines += [f"  {k}: {listing(own.index, 5)}" for k, own in groups]
        return "\n".join(lines)
