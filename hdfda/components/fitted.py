"""Fitted curves, which componentwise and joint FPCA offer alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.components.seen import Scored
from hdfda.data.curves import Curves
from hdfda.model.queries import Query, Request
from hdfda.results.base import OnGrid
from hdfda.smoothing.bands import unseen_variance

if TYPE_CHECKING:
    from hdfda.components.result import FPCA

# From a variable's position and its rows, to their fitted values, medians and limits
Predictor = Callable[[int, Request], np.ndarray]


class FittedCurves(OnGrid, ABC):
    """A model that estimates each subject's curves."""

    def reconstruct(
        self,
        curves: Curves | None = None,
        outside: str = "error",
        *,
        covariates: pd.DataFrame | None = None,
    ) -> np.ndarray:
        """The fitted curves on the grid, including those that were never observed.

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
        ndarray of shape (n, p, R)

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.reconstruct().shape == (40, 1, len(pca.grid))
        True
        """
        of_variable = self._on_grid(self._pca.scored(curves, outside, covariates))
        shape = len((curves or self).subjects), len(self.variables), len(self.grid)
        check_size("The fitted curves", shape, "Use predict(), or pass fewer subjects at a time.")
        fitted = np.empty(shape)
        for j in range(shape[1]):
            fitted[:, j] = of_variable(j)
        return fitted

    def predict(
        self,
        at: pd.DataFrame,
        curves: Curves | None = None,
        interval: str = "curve",
        level: float = 0.95,
        outside: str = "error",
        *,
        covariates: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """The curves of `reconstruct` at any times, with pointwise intervals.

        Parameters
        ----------
        at : DataFrame
            With the columns subject, variable and time.
        curves : Curves, optional
            Other subjects than the fitted ones.
        interval : {"curve", "observation"}
            Whether the intervals are for the curve itself, or for a new noisy observation.
        level : float
            The intervals' coverage.
        outside : {"error", "clip", "drop"}
            What to do with a time beyond the fitted domain.
        covariates : DataFrame, optional
            Those of the subjects of `curves`, indexed by subject, if the model has a formula.

        Returns
        -------
        DataFrame
            `at`, with the columns fitted, median, lower, upper and after_last_visit added.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> rows = pca.predict(pca.curves.to_long())
        >>> bool(rows["fitted"].between(rows["lower"], rows["upper"]).all())
        True
        """
        pca, fit = self._pca, self._pca.smoothed
        scored = pca.scored(curves, outside, covariates)
        settings = pca._refusals, pca.domain, interval, level, outside
        query = Query.of(at, curves or pca.curves, *settings)
        under_model = self._predictor(scored, query)

        def predict(j: int, request: Request) -> np.ndarray:
            if fit and pca.components[j].link is None:  # a likelihood allows for this by itself
                first, last = fit.observed_range[j]
                unseen = unseen_variance(first, last, fit.value_variances[j], request.times)
                # One subject says nothing of how subjects differ.
                is_alone = fit.screening.totals["subjects"].iloc[j] == 1
                request = request._replace(unseen=np.inf if is_alone else unseen)
            return under_model(j, request)

        return query.answer(predict)

    @property
    def scores(self) -> pd.DataFrame:
        """Those of the fitted subjects, with a row a subject and a column a component."""
        return self.transform()

    def transform(
        self,
        curves: Curves | None = None,
        outside: str = "error",
        *,
        covariates: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Score subjects from whatever curves they have.

        A variable's own scores are zero for a subject who lacks it. Joint ones use the others.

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
        DataFrame
            With a row a subject, and a column a component.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> pca.transform(pca.curves.select([0, 1, 2])).shape
        (3, 2)
        """
        scores = self._scores_of(curves, outside, covariates)
        return pd.DataFrame(scores, (curves or self).subjects, self.names, copy=True)

    @property
    @abstractmethod
    def names(self) -> list[str] | pd.Index:
        """The columns of the `scores`."""

    @abstractmethod
    def _scores_of(
        self, curves: Curves | None, outside: str, covariates: pd.DataFrame | None
    ) -> np.ndarray:
        """The numbers of `transform`, of shape (n, d)."""

    @property
    @abstractmethod
    def _pca(self) -> "FPCA": ...

    @abstractmethod
    def _on_grid(self, scored: Scored) -> Callable[[int], np.ndarray]:
        """What gives the (n, R) fitted curves of the variable at a position."""

    @abstractmethod
    def _predictor(self, scored: Scored, query: Query) -> Predictor:
        """What predicts for these subjects."""
