"""The result of componentwise FPCA."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.arrays import check_size
from hdfda.components.components import Components
from hdfda.components.fitted import FittedCurves, Predictor
from hdfda.components.prediction import curves_of, predictions, scores_of
from hdfda.components.seen import Scored
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.screening import Screening, screen
from hdfda.data.status import NOT_OBSERVED, set_aside_lines
from hdfda.errors import HdfdaError
from hdfda.model.queries import Query, kept_of_new
from hdfda.model.result import Model
from hdfda.results.labels import Labels, locate, position
from hdfda.results.wording import counted_range
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(FittedCurves):
    """Principal components of each variable. ``pca[j]`` gives those of the variable labelled j.

    Fitted curves are conditional expectations under the likelihood `model`. With `n_components`
    given, or without that model, they are the mean plus the scores times the eigenfunctions: the
    paper's equation (18), held to what the variable can be.

    Attributes
    ----------
    smoothed : Smoothed or None
        What `hdfda.fpca` was given, unless that was a model. See `fit`.
    components : tuple of Components
        In the order of `variables`.
    refined : bool
    model : Model or None
        The likelihood model, unless the components are the textbook ones.
    scale : {"data", "latent"}
    """

    smoothed: Smoothed | None
    components: tuple[Components, ...]
    refined: bool
    model: Model | None = None
    scale: str = "data"

    _origin = "_source"

    def __post_init__(self) -> None:
        for own in self:
            own.labelled_like(self)

    @cached_property
    def fit(self) -> Smoothed:
        """The smoothed means and surfaces on the `grid`. A model's are made on first use."""
        return self.smoothed or smooth(self._screening, grid=self.grid)

    @property
    def curves(self) -> Curves:
        """All the observations that were given."""
        return self._source.curves

    @property
    def grid(self) -> np.ndarray:
        """The times that functions are given at, of shape (R,)."""
        return self.components[0].grid

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last time of the `grid`."""
        return float(self.grid[0]), float(self.grid[-1])

    @property
    def mean(self) -> np.ndarray:
        """The means that the components vary around, of shape (p, R)."""
        return np.array([own.mean for own in self])

    @property
    def has_formula(self) -> bool:
        """Whether new subjects need covariates to be scored."""
        return self.model is not None and self.model.design is not None

    @property
    def names(self) -> list[str]:
        """Column names of the scores, such as "bili_pc1"."""
        return [name for own in self for name in own.names]

    def __getitem__(self, variable: Hashable) -> Components:
        return self.components[position(self.variables, variable)]

    def __iter__(self) -> Iterator[Components]:
        return iter(self.components)

    def __len__(self) -> int:
        return len(self.components)

    def score_covariance(self) -> pd.DataFrame:
        """Average products of all pairs of scores, as in section 4.1 of the paper.

        Each is over the subjects that have both curves, so that absent curves do not weaken it.
        It is zero if there is none.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.score_covariance().shape
        (2, 2)
        """
        scores = self.scores
        check_size("The score covariance", (scores.shape[1],) * 2, "Keep fewer components.")
        seen = np.hstack([np.tile(own.observed[:, None], own.n_components) for own in self]) * 1.0
        return scores.T @ scores / np.maximum(seen.T @ seen, 1)

    def summary(self) -> pd.DataFrame:
        """One row a variable: its components, the variance that they explain, and its noise.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.summary()[["status", "components"]].to_numpy().tolist()
        [['ok', 2]]
        """
        rows = [
            (
                own.status,
                own.n_components,
                own.explained.sum(),
                own.noise_variance,
                own.noise_method,
            )
            for own in self
        ]
        columns = ["status", "components", "explained", "noise_variance", "noise_method"]
        return pd.DataFrame(rows, index=self.variables, columns=columns)

    def outliers(self) -> pd.DataFrame:
        """The observations that were left out: subject, variable, time, value and reason.

        Examples
        --------
        >>> import hdfda
        >>> pca = hdfda.fpca(hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin")))
        >>> pca.outliers()["value"].tolist()
        [8.01, 6.82]
        """
        return self._screening.table()

    def spikes(self) -> pd.DataFrame:
        """`outliers`, with each one's fitted value as ``used``, and ``fitted_on`` always False.

        ``used`` is empty for a variable that could not be fitted.

        Examples
        --------
        >>> import hdfda
        >>> pca = hdfda.fpca(hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin")))
        >>> bool((pca.spikes()["used"] < 5).all())
        True
        """
        table = self.outliers()
        known = table[
            self._refusals.to_numpy()[self.variables.get_indexer(table["variable"])] == ""
        ]
        used = self.predict(known, outside="clip")["fitted"] if len(known) else np.nan
        return table.assign(used=used, fitted_on=False)

    def scored(
        self,
        curves: Curves | None = None,
        outside: str = "error",
        covariates: pd.DataFrame | None = None,
    ) -> Scored:
        """Some subjects' observations, less those that are doubted, ready to be scored.

        Parameters
        ----------
        curves : Curves, optional
            Other subjects than the fitted ones.
        outside : {"error", "clip", "drop"}
            What to do with a time beyond the fitted domain.
        covariates : DataFrame, optional
            Those of the subjects of `curves`, indexed by subject, if the model has a formula.

        Returns
        -------
        Scored
            Item j has the observations and the posterior of the variable at that position.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> len(pca.scored()[0].recorded)
        240
        """
        domain, cohort = self.domain, None
        if covariates is not None and (curves is None or not self.has_formula):
            raise HdfdaError(
                "covariates are those of new curves, under a model with a formula. Leave them out."
            )
        if self.model is not None:
            cohort = self.model.cohort(curves, covariates, outside, self.scale, domain)
            kept = cohort.curves
        elif curves is None:
            kept = self._screening.curves
        else:
            ends, limits = [*domain, *self._screening.domain], self._screening.limits
            kept = kept_of_new(curves, self.curves, limits, (min(ends), max(ends)), outside)
        return Scored(kept, self.variables, domain, cohort, are_new=curves is not None)

    def scores_and_presence(
        self, curves: Curves | None, outside: str, covariates: pd.DataFrame | None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each variable's scores, and whether each subject has its curve.

        Parameters
        ----------
        curves : Curves, optional
            Other subjects than the fitted ones.
        outside : {"error", "clip", "drop"}
            What to do with a time beyond the fitted domain.
        covariates : DataFrame, optional
            Those of the subjects of `curves`, indexed by subject, if the model has a formula.

        Returns
        -------
        list of (ndarray of shape (n, d), ndarray of shape (n,))

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> [(scores, is_seen)] = pca.scores_and_presence(None, "error", None)
        >>> scores.shape, bool(is_seen.all())
        ((40, 2), True)
        """
        if curves is None and covariates is None:
            return [(own.scores, own.observed) for own in self]
        scored = self.scored(curves, outside, covariates)

        def of_variable(j: int) -> tuple[np.ndarray, np.ndarray]:
            return scores_of(self.components[j], seen := scored[j]), seen.observed

        return parallel.run(of_variable, range(len(self)), "Scoring", 1)

    def samples(self) -> list[Sample]:
        """Each variable's fitted observations within the grid, on the components' scale.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> [len(own) for own in pca.samples()]
        [240]
        """
        scored = self.scored()
        return [scored[j].sample() for j in range(len(self))]

    def eigenvalue_table(self) -> pd.DataFrame:
        """One row a component: its eigenvalue, and its share of its variable's variance.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.eigenvalue_table()["component"].tolist()
        [1, 2]
        """
        rows = [
            (own.variable, k + 1, *values)
            for own in self
            for k, values in enumerate(zip(own.eigenvalues, own.explained, strict=True))
        ]
        return pd.DataFrame(rows, columns=["variable", "component", "eigenvalue", "explained"])

    def eigenfunction_table(self) -> pd.DataFrame:
        """The eigenfunctions, with a row a time and the same columns as the scores.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.eigenfunction_table().columns.tolist()
        ['0_pc1', '0_pc2']
        """
        functions = np.vstack([own.eigenfunctions for own in self])
        return pd.DataFrame(functions.T, index=pd.Index(self.grid, name="time"), columns=self.names)

    def plot(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the leading eigenfunctions, with their shares of the variance.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> figure = pca.plot()
        """
        return self._each(lambda name, ax: self[name].plot(ax), variables, ax)

    def plot_scree(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw each component's share of its variable's variance, and their running sum.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> figure = pca.plot_scree()
        """
        return self._each(lambda name, ax: self[name].plot_scree(ax), variables, ax)

    def plot_modes(
        self, variables: Labels = None, component: int = 1, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw means, moved by 1 and 2 standard deviations of a component.

        The curves are held to what each variable can be.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        component : int
            Its number, from 1.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> figure = pca.plot_modes(component=2)
        """

        def draw(name: Hashable, ax: "Axes") -> object:
            own = self.model and self.model.parameters[position(self.variables, name)]
            family = own.transformation.family if own and self.scale == "data" else None
            bounds = (family.least, family.most) if family else (-np.inf, np.inf)
            return self[name].plot_modes(component, bounds, ax)

        return self._each(draw, variables, ax)

    def plot_fitted(
        self, variables: Labels = None, subjects: Labels = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw fitted curves through the observations.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        subjects : labels, optional
            They get a legend. By default five are drawn, whose first scores run from low to high.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> figure = pca.plot_fitted(subjects=[0, 1])
        """
        return self._plot_fitted(self._on_grid(self.scored()), variables, subjects, ax)

    def _plot_fitted(
        self,
        fitted: Callable[[int], np.ndarray],
        variables: Labels,
        subjects: Labels,
        ax: "Axes | None",
    ) -> "Figure":
        """`fitted` gives the (n, R) curves of the variable at a position."""
        chosen = None if subjects is None else locate(self.subjects, subjects, "subject")
        names = [] if chosen is None else self.subjects[chosen].tolist()
        scored = self.scored()

        def draw(name: Hashable, ax: "Axes") -> object:
            j, own, ax = position(self.variables, name), self[name], self._panel(ax, name)
            if not own.n_components:
                return plotting.note(ax, own.status)
            sample, curves, lines = scored[j].sample(), fitted(j), []
            typical = plotting.typical_subjects(own.scores[:, 0], sample.counts)
            for i in typical if chosen is None else chosen:
                points = sample.where(sample.subject == i)
                lines.append((curves[i], points.times, points.values))
            used = self._screening.curves.sample(j)
            first = used.times.min()
            plotting.subject_lines(ax, self.grid, own.mean, lines, names, first)
            return plotting.follow_up(ax, first, self.grid, used.followed)

        return self._each(draw, variables, ax)

    @property
    def _source(self) -> Smoothed | Model:
        source = self.smoothed or self.model
        assert source is not None
        return source

    @property
    def _pca(self) -> "FPCA":
        return self

    @property
    def _refusals(self) -> pd.Series:
        """For each variable, why nothing can be predicted of it; empty text if it can."""
        refusals = self.model.refusals() if self.model else pd.Series("", self.variables)
        never = (self._source.status == NOT_OBSERVED).to_numpy()
        return refusals.mask(never, "it was never observed in the fitted data")

    @cached_property
    def _screening(self) -> Screening:
        if self.model is not None:
            return self.model.screening
        limits = [own.model.limits for own in self]  # where files of formats 1 and 2 hold them
        return screen(self.curves, limits) if any(limits) else self.fit.screening

    def _scores_of(
        self, curves: Curves | None, outside: str, covariates: pd.DataFrame | None
    ) -> np.ndarray:
        return np.hstack([own for own, _ in self.scores_and_presence(curves, outside, covariates)])

    def _on_grid(self, scored: Scored) -> Callable[[int], np.ndarray]:
        return lambda j: curves_of(self.components[j], scored[j], self._known_scores(scored, j))

    def _predictor(self, scored: Scored, query: Query) -> Predictor:
        each = self.components
        return lambda j, request: predictions(
            each[j], scored[j], request, self._known_scores(scored, j)
        )

    def _known_scores(self, scored: Scored, j: int) -> np.ndarray | None:
        return None if scored.are_new else self.components[j].scores

    def __repr__(self) -> str:
        counts = np.array([own.n_components for own in self])
        lines = [
            f"FPCA: {self._sizes}; "
            f"{'likelihood' if self.refined else 'textbook'} model, "
            f"{self.components[0].score_method} scores",
            f"  {counted_range(counts, 'component')} a variable, {counts.sum():,} in all",
        ]
        lines += self._screening.lines()
        return "\n".join(lines + set_aside_lines(self.variables, [own.status for own in self]))
