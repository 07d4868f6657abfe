"""Fitted curves, which componentwise and joint FPCA offer alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.components.queries import Query, samples_for
from hdfda.data.curves import Curves
from hdfda.data.result import OnGrid
from hdfda.data.sample import Sample
from hdfda.smoothing.bands import unseen_variance
from hdfda.smoothing.result import Smoothed

# From a variable's position, and each row's subject and time, to the means and variances.
Predictor = Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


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
            `at`, with the columns fitted, lower, upper and after_last_visit added.
        """
        samples = samples_for(self._fit, curves, outside)
        query = Query.of(at, self._fit, curves, interval, level, outside)
        under_model = self._predictor(curves, samples, query.with_noise)

        def predict(j: int, subject: np.ndarray, times: np.ndarray) -> tuple[Any, Any]:
            fitted, variance = under_model(j, subject, times)
            seen = self._fit.curves.sample(j)
            if np.count_nonzero(seen.counts) == 1:  # which says nothing of how subjects differ
                return fitted, np.full(len(times), np.inf)
            return fitted, variance + unseen_variance(seen, times)

        return query.answer(predict)

    @property
    @abstractmethod
    def _fit(self) -> Smoothed: ...

    @abstractmethod
    def _on_grid(self, curves: Curves | None, outside: str) -> Callable[[int], np.ndarray]:
        """What gives the (n, R) fitted curves of the variable at a position."""

    @abstractmethod
    def _predictor(self, curves: Curves | None, samples: list[Sample], noisy: bool) -> Predictor:
        """What predicts for `curves`, whose `samples` these are; if `noisy`, new observations."""
