"""What a regression and a discriminant share: linear predictors from the curves."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.status import OK, set_aside_lines
from hdfda.errors import HdfdaError, HdfdaWarning
from hdfda.joint.result import JointModel
from hdfda.plotting import outcomes as drawing
from hdfda.regression import measures as judging
from hdfda.regression.effects import band, level_effects
from hdfda.regression.estimation import Outer
from hdfda.regression.features import Features, FlexibleTerms, group_sizes, observation_counts
from hdfda.regression.inputs import Covariates
from hdfda.regression.measures import CURVES, Measure, Task
from hdfda.regression.wording import described, selection_line
from hdfda.results.base import OnGrid
from hdfda.results.labels import Labels, listing, locate, position
from hdfda.results.wording import counted
from hdfda.solvers import blocks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(OnGrid, ABC):
    """Linear predictors: an intercept, covariates, and the integrals of ``beta_j (X_j - mean_j)``.

    Where they predict clearly better, `flexible` terms are added to those.

    Attributes
    ----------
    pca : FPCA
    response : Series
        Of the subjects that the model was fitted on.
    covariates : Covariates
    weights : ndarray of shape (m + p + c + 1, q)
        In each of the q predictors: of each variable's scores and absence in turn, of the coded
        covariates, and the intercept.
    limits : ndarray of shape (2, m + p)
        Where scores are capped; infinite, except in some models that 0.2.0 saved.
    importance, recording : ndarray of shape (p,)
        The standard deviation of the terms in each variable's values, and of those in its being
        recorded: in log odds, or over that of a response that is a number.
    rule : str
        How the next three were set: "cv" or "fixed".
    penalty, ridge : float
    relaxation : float
        The share of `penalty` at which the selected variables were fitted again, or 1.
    tried : DataFrame
        Each setting's cross-validated log loss, or squared error over the response's variance.
        The least of these flatters the model; `performance` does not.
    held_out_values : ndarray of shape (n, q)
    converged : bool
    joint : JointModel or None
        What the scores rest on, if not each variable alone.
    flexible : FlexibleTerms or None
    freed : tuple of ndarray of shape (1 + d q, d, q)
        For each variable's scores and absence in turn, and then the covariates: their weights with
        their own penalty lifted, and a root of the covariance of those.
    folds : ndarray of shape (2, n)
        Each subject's outer fold, and its group.
    measures : DataFrame or None
        What `performance` gives. A model that 0.2.0 saved lacks these last five, and `recording`.
    """

    pca: FPCA
    response: pd.Series
    covariates: Covariates
    weights: np.ndarray
    limits: np.ndarray
    importance: np.ndarray
    rule: str
    penalty: float
    ridge: float
    relaxation: float
    tried: pd.DataFrame
    held_out_values: np.ndarray
    converged: bool
    _: KW_ONLY
    recording: np.ndarray | None = None
    joint: JointModel | None = None
    flexible: FlexibleTerms | None = None
    freed: tuple[np.ndarray, ...] = ()
    folds: np.ndarray = field(default_factory=lambda: np.empty((2, 0), int))
    measures: pd.DataFrame | None = None

    _origin = "pca"

    @property
    def subjects(self) -> pd.Index:
        """Labels of the subjects that had a response."""
        return self.response.index

    @cached_property
    def n_subjects(self) -> int:
        """The number of subjects that had a response."""
        return len(self.response)

    @cached_property
    def outcome(self) -> Hashable:
        """The name of the response."""
        return self.response.name

    @property
    def selected(self) -> pd.Index:
        """Labels of the variables in the model, by their values or their being recorded."""
        return self.variables[self.importance + self._recording > 0]

    def performance(self) -> pd.DataFrame:
        """The accuracy in the outer folds of a nested cross-validation, with 95% intervals.

        Returns
        -------
        DataFrame
            A row for each measure and model: "curves", which is this one, "last values" with the
            covariates, and "covariates" alone. The columns are estimate, lower and upper, and the
            same three for the difference of "curves" from that row. A measure that does not exist,
            such as the calibration slope of a constant, has no row.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> bool(model.performance().loc[("roc_area", "curves"), "lower"] > 0.7)
        True
        """
        self._check_current()
        assert self.measures is not None
        return self.measures.copy()

    def calibration(self) -> pd.DataFrame:
        """The mean outcome in each fifth of the held-out predictions, with 95% intervals.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.calibration().columns.tolist()
        ['count', 'predicted', 'observed', 'lower', 'upper']
        """
        self._check_current()
        tasks = self._tasks({CURVES: self.held_out_values})
        return judging.calibration_table(tasks[judging.calibration_slope], judging.brier in tasks)

    def coefficient_table(self) -> pd.DataFrame:
        """The coefficient functions, with a row a time. One that is not estimable is empty.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.coefficient_table().columns.tolist()
        ['bili']
        """
        functions = self._functions()
        functions[[own.status != OK for own in self.pca]] = np.nan
        columns = self.variables
        if len(self._terms) > 1:
            columns = pd.MultiIndex.from_product([columns, self._terms], names=["variable", "term"])
        index = pd.Index(self.grid, name="time")
        return pd.DataFrame(functions.reshape(-1, len(self.grid)).T, index, columns)

    def coefficient_bands(
        self, variables: Labels | None = None, level: float = 0.95, simultaneous: bool = True
    ) -> pd.DataFrame:
        """The coefficient functions with confidence bands, whether or not they were selected.

        A band is that of the variable's function with its own penalty lifted, widened if need be
        to hold the shrunken estimate.

        Parameters
        ----------
        variables : labels, optional
            By default all that have a component.
        level : float
        simultaneous : bool
            Whether a band holds the function at all the times at once.

        Returns
        -------
        DataFrame
            With the columns variable, term, time, estimate, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> bands = model.coefficient_bands("bili", level=0.9)
        >>> bool(bands["estimate"].between(bands["lower"], bands["upper"]).all())
        True
        """
        self._check_current()
        wanted = locate(
            self.variables, self.variables if variables is None else variables, "variable"
        )
        chosen = [j for j in wanted.tolist() if len(self.freed[2 * j]) > 1]
        functions = self._functions()
        found = [(functions[j], *self._band(j, functions[j], level, simultaneous)) for j in chosen]
        axes = [self.variables[chosen], self._terms, self.grid]
        table = pd.MultiIndex.from_product(axes, names=["variable", "term", "time"]).to_frame(False)
        values = (
            np.reshape(found, (len(chosen), 3, functions[0].size)).swapaxes(0, 1).reshape(3, -1)
        )
        return table.assign(estimate=values[0], lower=values[1], upper=values[2])

    def scalar_effects(self, level: float = 0.95) -> pd.DataFrame:
        """The effects of covariates and of absent curves, with intervals as for the bands.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        DataFrame
            The columns are effect ("covariate" or "absent"), name, term, estimate, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2, people[["age"]])
        >>> bool(model.scalar_effects().set_index("name").loc["age", "lower"] > 0)
        True
        """
        self._check_current()
        names, ends = self.covariates.names, np.cumsum(group_sizes(self.pca))
        each = [
            ("covariate", name, ends[-1] + k, self.freed[-1][:, k]) for k, name in enumerate(names)
        ]
        marks = zip(self.variables, ends - 1, self.freed[1::2], strict=True)
        each += [("absent", name, row, own[:, 0]) for name, row, own in marks if len(own) > 1]
        rows = [
            (effect, name, *values)
            for effect, name, row, own in each
            for values in zip(
                self._terms, self.weights[row], *band(self.weights[row], own, level), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["effect", "name", "term", "estimate", "lower", "upper"])

    def level_table(self) -> pd.DataFrame:
        """What a curve that stays at one value adds, against one that stays at the middle value.

        It joins a variable's linear and nonlinear terms, and is empty if the model has none of the
        second kind. The columns are variable, term, value and effect.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.level_table().columns.tolist()
        ['variable', 'term', 'value', 'effect']
        """
        tables = [pd.DataFrame(columns=["variable", "term", "value", "effect"])]
        for j in np.flatnonzero(self._is_nonlinear).tolist():
            values, effects = self._levels(j)
            axes = [self.variables[[j]], self._terms, values]
            rows = pd.MultiIndex.from_product(axes, names=tables[0].columns[:3].tolist())
            tables.append(rows.to_frame(False).assign(effect=effects.ravel()))
        return pd.concat(tables[1:] or tables, ignore_index=True)

    def covariate_table(self) -> pd.DataFrame:
        """The coefficients of the covariates, and the intercept.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2, people[["age"]])
        >>> model.covariate_table().index.tolist()
        ['age', 'intercept']
        """
        names = pd.Index([*self.covariates.names, "intercept"], name="covariate")
        return pd.DataFrame(self.weights[-len(names) :], names, self._terms)

    def absence_table(self) -> pd.DataFrame:
        """What is added for a subject who lacks a variable's curve, beside one with the mean.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.absence_table().loc["bili"].tolist()  # nobody lacks it
        [0.0]
        """
        rows = np.cumsum(group_sizes(self.pca)) - 1
        table = pd.DataFrame(self.weights[rows], self.variables, self._terms)
        return table.where((self.pca.summary()["status"] == OK) | table.any(axis=1), axis=0)

    def summary(self) -> pd.DataFrame:
        """One row a variable: the importance of its values, and that of its being recorded.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.summary()["selected"].to_dict()
        {'bili': True}
        """
        table = self.pca.summary()[["status", "components"]].assign(
            selected=self.variables.isin(self.selected),
            importance=self.importance,
            recording=self._recording,
            nonlinear=self._is_nonlinear,
        )
        table["importance"] = table["importance"].where(table["status"] == OK)
        keys = [table["importance"].isna(), -self._recording, -self.importance]
        return table.iloc[np.lexsort(keys)]

    def plot(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw coefficient functions with 95% simultaneous bands.

        A variable that has only nonlinear terms shows those of `level_table`.

        Parameters
        ----------
        variables : labels, optional
            By default the selected ones, the most important first.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> figure = model.plot()
        """
        functions = self._functions()

        def draw(name: Hashable, ax: "Axes") -> object:
            j = position(self.variables, name)
            if self._is_nonlinear[j] and not functions[j].any():
                return self._plot_levels(name, ax)
            ax = self._panel(ax, name, self._y_label)
            if not self.importance[j]:
                status = self.pca[name].status
                why = "not selected" if status == OK else status
                return plotting.note(
                    ax, "only its being recorded counts" if self._recording[j] else why
                )
            if self._is_nonlinear[j]:
                ax.title.set_text(f"{ax.get_title()}, linear part")
            if self.freed:
                drawing.bands(ax, self.grid, self._band(j, functions[j], 0.95, True))
            return plotting.coefficient_lines(ax, self.grid, functions[j], self._terms)

        if variables is None:
            return plotting.each(draw, self._ranked, None, ax)
        return self._each(draw, variables, ax)

    def plot_levels(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the effects of `level_table`.

        Parameters
        ----------
        variables : labels, optional
            By default those with nonlinear terms, the most important first.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> figure = model.plot_levels("bili")
        """
        if variables is None:
            ranked = self.summary().query("nonlinear").index
            return plotting.each(
                self._plot_levels, ranked if len(ranked) else self._ranked[:1], None, ax
            )
        return self._each(self._plot_levels, variables, ax)

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the outcomes of `calibration` against the predictions.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> ax = model.plot_calibration()
        """
        return drawing.calibration(ax, self.calibration(), str(self.outcome or "outcome"))

    @abstractmethod
    def _tasks(self, predictors: Mapping[str, np.ndarray]) -> dict[Measure, list[Task]]:
        """What each measure judges, given some models' (n, q) held-out `predictors`."""

    def _task(self, observed: np.ndarray, predicted: Mapping[str, np.ndarray]) -> Task:
        return Task(observed * 1.0, np.ones(len(observed)), self.folds[0], self.folds[1], predicted)

    def _with_folds(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(fold=self.folds[0]) if self.folds.size else table

    def _check_current(self) -> None:
        if self.measures is None:
            raise HdfdaError(
                "This model was saved by hdfda 0.2.0 or earlier, with no outer folds or bands. It "
                "predicts as it did. To get those, fit it again."
            )

    @property
    def _recording(self) -> np.ndarray:
        return np.zeros(len(self.importance)) if self.recording is None else self.recording

    @property
    def _is_nonlinear(self) -> np.ndarray:
        if self.flexible is None:
            return np.zeros(len(self.importance), bool)
        return np.any(self.flexible.weights[:, :-1], axis=(1, 2))

    @property
    def _ranked(self) -> pd.Index:
        """The selected variables, the most important first; or one other."""
        return self.summary().index[: max(len(self.selected), 1)]

    def _band(self, j: int, functions: np.ndarray, level: float, simultaneous: bool) -> np.ndarray:
        """The (2, q, R) limits of a variable's (q, R) `functions`."""
        freed = self.freed[2 * j].swapaxes(1, 2) @ self.pca.components[j].eigenfunctions
        return band(functions, freed, level, simultaneous)

    def _levels(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        assert self.flexible is not None
        return level_effects(self.flexible, j, self._functions()[j], self.grid)

    def _plot_levels(self, name: Hashable, ax: "Axes") -> "Axes":
        j = position(self.variables, name)
        ax = plotting.panel(ax, self._title(name), "level", "effect")
        if not self._is_nonlinear[j]:
            return plotting.note(ax, "no nonlinear term")
        return plotting.coefficient_lines(ax, *self._levels(j), self._terms)

    @property
    def _terms(self) -> list[str]:
        return ["coefficient"]

    @property
    def _y_label(self) -> str:
        return "coefficient"

    def _functions(self) -> np.ndarray:
        """Of shape (p, q, R)."""
        rows = blocks.block_slices(group_sizes(self.pca))
        each = zip(rows, self.pca, strict=True)
        return np.array([self.weights[part][:-1].T @ own.eigenfunctions for part, own in each])

    def _linear(self, curves: Curves | None, covariates: Any, outside: str) -> pd.DataFrame:
        for_scores = covariates if curves is not None and self.pca.has_formula else None
        if covariates is not None and for_scores is None and not len(self.covariates.labels):
            raise HdfdaError("This model was fitted without covariates, so it cannot use any.")
        features = Features.of(self.pca, self.joint, curves, outside, for_scores)
        subjects = (curves or self.pca).subjects
        table = (curves or self.pca.curves).covariates if covariates is None else covariates
        design = np.hstack(
            [features.columns().clip(*self.limits), self.covariates.columns(table, subjects)]
        )
        linear = design @ self.weights[:-1] + self.weights[-1]
        if self.flexible is not None:
            with warnings.catch_warnings(action="ignore", category=HdfdaWarning):  # given above
                kept = self.pca.scored(curves, outside, for_scores).curves
            columns = self.flexible.columns(self.pca, features, observation_counts(self.pca, kept))
            linear += np.tensordot(columns, self.flexible.weights)
        return pd.DataFrame(linear, subjects)

    def _describe(self, subject: str) -> str:
        choices = {
            f"penalty {self.penalty:.3g} ({self.rule})": True,
            f"ridge {self.ridge:.3g}": self.ridge > 0,
            "relaxed": self.relaxation < 1,
            "with nonlinear terms": self._is_nonlinear.any(),
            "joint scores": self.joint is not None,
            "extreme scores capped": np.isfinite(self.limits).any(),
        }
        setting = "  " + ", ".join(text for text, applies in choices.items() if applies)
        setting += "" if self.converged else " (NOT converged)"
        if len(self.covariates.labels):
            setting += f"; covariates {listing(self.covariates.labels)}"
        lines = [
            f"{type(self).__name__}: {subject}, from {counted(self.n_subjects, 'subject')}",
            selection_line(self.summary()),
            setting,
        ]
        if self.measures is not None:
            lines += [f"  held-out {line}" for line in described(self.measures)]
        return "\n".join(lines + set_aside_lines(self.variables, [own.status for own in self.pca]))


Judged = TypeVar("Judged", bound=LinearModel)


def with_measures(model: Judged, outer: Outer) -> Judged:
    """The `model` with the measures of what the `outer` folds predicted."""
    table = judging.performance_table(model._tasks(outer.predictors), outer.instability)
    return replace(model, measures=table)
