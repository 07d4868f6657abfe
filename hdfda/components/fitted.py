"""Fitted curves, which componentwise and joint FPCA offer alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.data.result import OnGrid
from hdfda.data.status import NOT_OBSERVED
from hdfda.model.queries import Query, Request
from hdfda.smoothing.bands import unseen_variance

if TYPE_CHECKING:
    from hdfda.components.result import FPCA

# From a variable's position and its rows, to their fitted values, medians and limits
Predictor = Callable[[int, Request], np.ndarray]


class FittedCurves(OnGrid, ABC):
    """A model that estimates each subject's curves.

    In the methods, `curves` are other subjects to score; by default the fitted ones. `outside`
    says what to do with a time beyond the fitted domain: "error", "clip" or "drop".
    """

    def reconstruct(self, curves: Curves | None = None, outside: str = "error") -> np.ndarray:
        """Fitted curves on the grid, of shape (n, p, R), including those never observed."""
        of_variable = self._on_grid(curves, outside)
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
        pca, under_model = self._pca, self._predictor(curves, outside)
        fit, never = pca.fit, "it was never observed in the fitted data"
        refusals = (fit.status == NOT_OBSERVED).map({True: never, False: ""})
        if pca.model is not None:
            refusals = refusals.where(refusals != "", pca.model.refusals())
        query = Query.of(at, curves or fit.curves, refusals, fit.domain, interval, level, outside)

        def predict(j: int, request: Request) -> np.ndarray:
            seen = fit.screening.curves.sample(j)
            is_alone = (
                np.count_nonzero(seen.counts) == 1
            )  # which says nothing of how subjects differ
            unseen = np.inf if is_alone else unseen_variance(seen, request.times)
            return under_model(j, request._replace(unseen=unseen))

        return query.answer(predict)

    @property
    @abstractmethod
    def _pca(self) -> "FPCA": ...

    @abstractmethod
    def _on_grid(self, curves: Curves | None, outside: str) -> Callable[[int], np.ndarray]:
        """What gives the (n, R) fitted curves of the variable at a position."""

    @abstractmethod
    def _predictor(self, curves: Curves | None, outside: str) -> Predictor:
        """What predicts for `curves`."""
