"""Fitted models that predict a number or a class from curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.regression import measures as judging
from hdfda.regression.linear import LinearModel
from hdfda.regression.measures import Measure, Task
from hdfda.results.labels import listing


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
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.Series:
        """The expected response of each subject.

        Parameters
        ----------
        curves : Curves, optional
            The subjects to predict. By default the fitted ones.
        covariates : DataFrame, optional
            Indexed by subject, if the model has any. By default those that the curves hold.
        outside : {"error", "clip", "drop"}
            What to do with an observation outside the fitted times.

        Returns
        -------
        Series
            Indexed by subject.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> model = hdfda.regress(curves, hdfda.datasets.subjects("pbcseq")["age"])
        >>> model.predict(curves.select([1, 2])).between(30, 70).tolist()
        [True, True]
        """
        return self._linear(curves, covariates, outside)[0].rename(self.outcome)

    def held_out(self) -> pd.DataFrame:
        """Each subject's response, and its prediction by a model tuned without its fold.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> model = hdfda.regress(curves, hdfda.datasets.subjects("pbcseq")["age"])
        >>> model.held_out().columns.tolist()
        ['observed', 'predicted', 'fold']
        """
        columns = {"observed": self.response, "predicted": self.held_out_values[:, 0]}
        return self._with_folds(pd.DataFrame(columns))

    def _tasks(self, predictors: Mapping[str, np.ndarray]) -> dict[Measure, list[Task]]:
        predicted = {model: own[:, 0] for model, own in predictors.items()}
        tasks = [self._task(self.response.to_numpy(float), predicted)]
        return {judging.r_squared: tasks, judging.calibration_slope: tasks}

    def __repr__(self) -> str:
        return self._describe("y" if self.outcome is None else str(self.outcome))


@dataclass(frozen=True, eq=False, repr=False)
class Discriminant(LinearModel):
    """A model of K `classes`. Its predictors are the log odds of each against the first."""

    classes: pd.Index

    @property
    def coefficients(self) -> np.ndarray:
        """The coefficient functions, of shape (p, R) for two classes, else (p, K - 1, R)."""
        return self._functions()[:, 0] if len(self.classes) == 2 else self._functions()

    def predict_proba(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.DataFrame:
        """Each subject's probability of each class.

        Parameters
        ----------
        curves : Curves, optional
            The subjects to predict. By default the fitted ones.
        covariates : DataFrame, optional
            Indexed by subject, if the model has any. By default those that the curves hold.
        outside : {"error", "clip", "drop"}
            What to do with an observation outside the fitted times.

        Returns
        -------
        DataFrame
            With a row a subject and a column a class.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> (model.predict_proba(curves.select([1, 7]))[True] > 0.5).tolist()
        [True, False]
        """
        log_odds = self._linear(curves, covariates, outside)
        return self._probabilities(log_odds.to_numpy(), log_odds.index)

    def predict(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.Series:
        """The most probable class of each subject.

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
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.predict(curves.select([1, 7])).to_dict()
        {1: True, 7: False}
        """
        likeliest = self.predict_proba(curves, covariates, outside).idxmax(axis=1)
        return likeliest.rename(self.outcome)

    def held_out(self) -> pd.DataFrame:
        """Each subject's class, and the probabilities from a model tuned without its fold.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> model = hdfda.discriminant(curves, people["status"] == 2)
        >>> model.held_out().columns.tolist()
        ['observed', 'predicted', 'probability_False', 'probability_True', 'fold']
        """
        chances = self._probabilities(self.held_out_values, self.subjects)
        table = pd.DataFrame({"observed": self.response, "predicted": chances.idxmax(axis=1)})
        return self._with_folds(table.join(chances.add_prefix("probability_")))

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

    def _tasks(self, predictors: Mapping[str, np.ndarray]) -> dict[Measure, list[Task]]:
        """Each class against the rest; of two, the second."""
        codes = self.classes.get_indexer(self.response)
        chances = {
            model: self._probabilities(own, self.subjects).to_numpy()
            for model, own in predictors.items()
        }
        tasks = [
            self._task(codes == k, {model: own[:, k] for model, own in chances.items()})
            for k in range(len(self.classes) == 2, len(self.classes))
        ]
        is_right = {model: own.argmax(axis=1) == codes for model, own in chances.items()}
        found: dict[Measure, list[Task]] = dict.fromkeys(judging.OF_CHANCES, tasks)
        if len(tasks) > 1:  # the chances add up to 1, so their errors cancel
            del found[judging.mean_error]
        return found | {judging.accuracy: [self._task(codes, is_right)]}

    def __repr__(self) -> str:
        return self._describe(f"classes {listing(self.classes)}")
