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
    """A model that estimates each subject's curves.

    In the methods, `curves` are other subjects to score; by default the fitted ones. `outside`
    says what to do with a time beyond the fitted domain: "error", "clip" or "drop". If the model
    has a formula, new subjects need their `covariates`, a table indexed by subject.
    """

    def reconstruct(
        self,
        curves: Curves | None = None,
        outside: str = "error",
        *,
        covariates: pd.DataFrame | None = None,
    ) -> np.ndarray:
        """Fitted curves on the grid, of shape (n, p, R), including those never observed."""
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
        interval : {"curve", "observation"}
            Whether the intervals are for the curve itself, or for a new noisy observation.
        level : float
            Their coverage.

        Returns
        -------
        DataFrame
            `at`, with the columns fitted, median, lower, upper and after_last_visit added.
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
    @abstractmethod
    def _pca(self) -> "FPCA": ...

    @abstractmethod
    def _on_grid(self, scored: Scored) -> Callable[[int], np.ndarray]:
        """What gives the (n, R) fitted curves of the variable at a position."""

    @abstractmethod
    def _predictor(self, scored: Scored, query: Query) -> Predictor:
        """What predicts for these subjects."""
