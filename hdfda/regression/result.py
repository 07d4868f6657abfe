"""Fitted models that predict a number or a class from curves."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.labels import listing, position
from hdfda.data.result import OnGrid, counted
from hdfda.data.status import OK, set_aside_lines
from hdfda.errors import HdfdaError
from hdfda.regression.features import features, group_sizes
from hdfda.regression.inputs import Covariates
from hdfda.solvers import blocks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(OnGrid):
    """Linear predictors: an intercept, covariates, and the integrals of ``beta_j (X_j - mean_j)``.

    In the methods, `curves` are new subjects; by default those of `pca`. A model with covariates,
    or on the components of a model with a formula, needs theirs too. `outside` is as for
    `FPCA.transform`.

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
        Where scores are capped; infinite unless cross-validation preferred that.
    importance : ndarray of shape (p,)
        The standard deviation of each variable's term, over that of the response.
    rule : str
        How the next three were set: "cv" or "fixed".
    penalty, ridge : float
    relaxation : float
        The share of `penalty` at which the selected variables were fitted again, or 1.
    tried : DataFrame
        Each setting's cross-validated squared error, as a share of the response's variance.
    held_out_values : ndarray of shape (n, q)
    converged : bool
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
        """Labels of the variables that are in the model."""
        return self.variables[self.importance > 0]

    def coefficient_table(self) -> pd.DataFrame:
        """The coefficient functions, with a row a time. One that is not estimable is empty."""
        functions = self._functions()
        functions[[own.status != OK for own in self.pca]] = np.nan
        columns = self.variables
        if len(self._terms) > 1:
            columns = pd.MultiIndex.from_product([columns, self._terms], names=["variable", "term"])
        index = pd.Index(self.grid, name="time")
        return pd.DataFrame(functions.reshape(-1, len(self.grid)).T, index, columns)

    def covariate_table(self) -> pd.DataFrame:
        """The coefficients of the covariates, and the intercept."""
        names = pd.Index([*self.covariates.names, "intercept"], name="covariate")
        return pd.DataFrame(self.weights[-len(names) :], names, self._terms)

    def absence_table(self) -> pd.DataFrame:
        """What is added for a subject who lacks a variable's curve, beside one with the mean."""
        rows = np.cumsum(group_sizes(self.pca)) - 1
        table = pd.DataFrame(self.weights[rows], self.variables, self._terms)
        return table.where(self.pca.summary()["status"] == OK, axis=0)

    def summary(self) -> pd.DataFrame:
        """One row a variable, the most important first."""
        table = self.pca.summary()[["status", "components"]]
        table = table.assign(selected=self.importance > 0, importance=self.importance)
        table["importance"] = table["importance"].where(table["status"] == OK)
        return table.sort_values("importance", ascending=False, kind="stable")

    def plot(self, variables: Any = None, ax: "Axes | None" = None) -> "Figure":
        """Draw some coefficient functions, by default those of the most important variables."""
        functions, ranked = self._functions(), self.summary().index[: max(len(self.selected), 1)]

        def draw(name: Hashable, ax: "Axes") -> object:
            j, ax = position(self.variables, name), self._panel(ax, name, self._y_label)
            if not self.importance[j]:
                status = self.pca[name].status
                return plotting.note(ax, "not selected" if status == OK else status)
            return plotting.coefficient_lines(ax, self.grid, functions[j], self._terms)

        if variables is None:
            return plotting.each(draw, ranked, None, ax)
        return self._each(draw, variables, ax)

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
        subjects = (curves or self.pca).subjects
        design = features(self.pca, curves, outside, for_scores)
        design = np.hstack(
            [design.clip(*self.limits), self.covariates.columns(covariates, subjects)]
        )
        return pd.DataFrame(design @ self.weights[:-1] + self.weights[-1], subjects)

    def _describe(self, subject: str, accuracy: str) -> str:
        chosen = self.summary().index[: len(self.selected)]
        setting = f"  penalty {self.penalty:.3g} ({self.rule})"
        setting += f", ridge {self.ridge:.3g}" * (self.ridge > 0) + ", relaxed" * (
            self.relaxation < 1
        )
        setting += ", extreme scores capped" * bool(np.isfinite(self.limits).any())
        lines = [
            f"{type(self).__name__}: {subject}, from {counted(self.n_subjects, 'subject')}",
            f"  {len(chosen):,} of {counted(len(self.variables), 'variable')} selected"
            + f": {listing(chosen)}" * (len(chosen) > 0),
            f"{setting}{'' if self.converged else ' (NOT converged)'}; over the folds, {accuracy}",
        ]
        if len(self.covariates.labels):
            lines.append(f"  covariates: {listing(self.covariates.labels)}")
        return "\n".join(lines + set_aside_lines(self.variables, [own.status for own in self.pca]))


@dataclass(frozen=True, eq=False, repr=False)
class Regression(LinearModel):
    """A model of a number; see `LinearModel` for the attributes."""

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficient functions, of shape (p, R)."""
        return self._functions()[:, 0]

    @property
    def intercept(self) -> float:
        """The prediction for the mean curves, with every covariate at zero."""
        return float(self.weights[-1, 0])

    def predict(
        self, curves: Curves | None = None, covariates: Any = None, outside: str = "error"
    ) -> pd.Series:
        """The expected response of each subject."""
        return self._linear(curves, covariates, outside)[0].rename(self.outcome)

    def held_out(self) -> pd.DataFrame:
        """Each subject's response, and its prediction by the fit that left out its fold."""
        return pd.DataFrame({"observed": self.response, "predicted": self.held_out_values[:, 0]})

    def __repr__(self) -> str:
        name = "y" if self.outcome is None else str(self.outcome)
        return self._describe(name, f"R squared {1 - self.tried['error'].min():.3f}")


@dataclass(frozen=True, eq=False, repr=False)
class Discriminant(LinearModel):
    """A model of K `classes`. Its predictors are the log odds of each against the first."""

    classes: pd.Index

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficient functions, of shape (p, R) for two classes, else (p, K - 1, R)."""
        return self._functions()[:, 0] if len(self.classes) == 2 else self._functions()

    def predict_proba(
        self, curves: Curves | None = None, covariates: Any = None, outside: str = "error"
    ) -> pd.DataFrame:
        """Probabilities, with a row a subject and a column a class."""
        log_odds = self._linear(curves, covariates, outside)
        return self._probabilities(log_odds.to_numpy(), log_odds.index)

    def predict(
        self, curves: Curves | None = None, covariates: Any = None, outside: str = "error"
    ) -> pd.Series:
        """The most probable class of each subject."""
        likeliest = self.predict_proba(curves, covariates, outside).idxmax(axis=1)
        return likeliest.rename(self.outcome)

    def held_out(self) -> pd.DataFrame:
        """Each subject's class, and the probabilities from the fit that left out its fold."""
        chances = self._probabilities(self.held_out_values, self.subjects)
        table = pd.DataFrame({"observed": self.response, "predicted": chances.idxmax(axis=1)})
        return table.join(chances.add_prefix("probability_"))

    @cached_property
    def accuracies(self) -> tuple[float, float]:
        """The share of `held_out` subjects that are classed rightly, and the commonest class's."""
        table = self.held_out()
        right = np.mean(table["observed"].to_numpy() == table["predicted"].to_numpy())
        return float(right), float(self.response.value_counts(normalize=True).max())

    @property
    def _terms(self) -> list[str]:
        return [f"{own} against {self.classes[0]}" for own in self.classes[1:]]

    @property
    def _y_label(self) -> str:
        return "coefficient of log odds" + f",\n{self._terms[0]}" * (len(self.classes) == 2)

    def _probabilities(self, log_odds: np.ndarray, subjects: pd.Index) -> pd.DataFrame:
        from scipy.special import softmax

        chances = softmax(np.pad(log_odds, ((0, 0), (1, 0))), axis=1)
        return pd.DataFrame(chances, subjects, self.classes)

    def __repr__(self) -> str:
        right, commonest = self.accuracies
        accuracy = f"{right:.1%} right (the commonest class is {commonest:.1%})"
        return self._describe(f"classes {listing(self.classes)}", accuracy)
