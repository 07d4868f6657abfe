"""FPCA scores as a step of a scikit-learn pipeline. Importing this imports scikit-learn."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hdfda.applications.fpca.fit import fpca
from hdfda.applications.fpca.result import FPCA
from hdfda.applications.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.applications.joint.result import JointFPCA
from hdfda.applications.queries import OUTSIDE
from hdfda.data.curves import Curves
from hdfda.errors import DataError, check_choice
from hdfda.interop.rows import curves_of_rows
from hdfda.smoothing.smooth import smooth

_JOINT = {"multivariate": multivariate_fpca, "sparse": sparse_fpca}


class FPCATransformer(TransformerMixin, BaseEstimator):
    """Smooth the training subjects' curves, and turn any subject into its component scores.

    X has a row a subject. It is `Curves`, the column ``curves.by_subject()``, an array of shape
    (n, p, T) or (n, T) in which NaN is "not observed", or scikit-fda's grid or irregular data.
    Everything is learnt from the rows given to `fit`, down to the grid and the bandwidths.

    Parameters
    ----------
    n_components : int, float or None
        As for the function that `method` stands for.
    method : {"componentwise", "multivariate", "sparse"}
        `hdfda.fpca`, `hdfda.multivariate_fpca` or `hdfda.sparse_fpca`.
    scores, refine
        As for `hdfda.fpca`.
    mean_bandwidth, covariance_bandwidth, kernel, weights, grid, domain
        As for `hdfda.smooth`.
    outside : {"clip", "drop", "error"}
        What to do with a time beyond those of the training subjects, which some fold always has.
    times : array of shape (T,), optional
        The times of an X that is an array; by default 0, 1, ...

    Attributes
    ----------
    model_ : FPCA or JointFPCA
        The fitted components, with their tables and plots.
    """

    model_: FPCA | JointFPCA

    def __init__(
        self,
        n_components: Any = None,
        *,
        method: str = "componentwise",
        scores: str = "auto",
        refine: bool = True,
        mean_bandwidth: Any = "cv",
        covariance_bandwidth: Any = "cv",
        kernel: str = "gaussian",
        weights: str = "observation",
        grid: Any = "auto",
        domain: tuple[float, float] | None = None,
        outside: str = "clip",
        times: Any = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.scores = scores
        self.refine = refine
        self.mean_bandwidth = mean_bandwidth
        self.covariance_bandwidth = covariance_bandwidth
        self.kernel = kernel
        self.weights = weights
        self.grid = grid
        self.domain = domain
        self.outside = outside
        self.times = times

    def fit(self, X: Any, y: Any = None) -> "FPCATransformer":
        """Fit the components. Of `y`, only the labels are read, to catch a wrong order."""
        check_choice("method", self.method, ("componentwise", *_JOINT))
        check_choice("outside", self.outside, OUTSIDE)
        curves, _ = curves_of_rows(X, self.times, y)
        bandwidths = self.mean_bandwidth, self.covariance_bandwidth
        fit = smooth(
            curves, *bandwidths, self.kernel, self.weights, grid=self.grid, domain=self.domain
        )
        joint = _JOINT.get(self.method)
        pca = fpca(fit, None if joint else self.n_components, self.scores, self.refine)
        self.model_ = joint(pca, self.n_components) if joint else pca
        self._row_shape = _row_shape(X)
        return self

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Scores of shape (n, n_features), with the rows in the order of `X`."""
        check_is_fitted(self)
        curves, rows = curves_of_rows(X, self.times)
        if (shape := _row_shape(X)) and self._row_shape and shape != self._row_shape:
            raise DataError(
                f"A row of X has shape {shape}, but the training rows had {self._row_shape}. "
                "Give the same variables and times, with NaN where there is no observation."
            )
        scores = self.model_.transform(curves, self.outside).iloc[rows]
        # scikit-learn's own wrapper would lose the subjects' labels, unless X is a table.
        chosen = getattr(self, "_sklearn_output_config", {})
        as_table = chosen.get("transform", get_config()["transform_output"]) == "pandas"
        if as_table and isinstance(X, Curves | pd.Series):
            return scores.set_axis(X.subjects if isinstance(X, Curves) else X.index)
        return scores.to_numpy(copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names of the scores, such as "bili_pc1", or "pc1" for joint components."""
        check_is_fitted(self)
        return np.array(self.model_.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def _row_shape(X: Any) -> tuple[int, ...]:
    """The variables and times of a numeric array, which has no labels to match them by."""
    return X.shape[1:] if isinstance(X, np.ndarray) and X.dtype != object else ()
