"""FPCA scores as a step of a scikit-learn pipeline. Importing this imports scikit-learn."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hdfda.components.fit import fpca
from hdfda.components.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.components.joint.result import JointFPCA
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, check_choice
from hdfda.interop.rows import Rows, curves_of_rows, row_labels
from hdfda.model.queries import OUTSIDE
from hdfda.model.result import Model
from hdfda.results.labels import listing
from hdfda.results.wording import counted, time_range
from hdfda.smoothing.smooth import smooth

_JOINT = {"multivariate": multivariate_fpca, "sparse": sparse_fpca}
_NEAR = 0.1  # how far beyond the training times a fold may well reach, as a share of their range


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
    scores, refine, scale
        As for `hdfda.fpca`, except that `refine` cannot be a fitted model.
    mean_bandwidth, covariance_bandwidth, kernel, weights, grid, domain, bins
        As for `hdfda.smooth`.
    outside : {"clip", "drop", "error"}
        What to do with a time beyond those of the training subjects, which some fold always has.
        If most times are far beyond them, there is a warning.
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
        scale: str = "data",
        mean_bandwidth: Any = "cv",
        covariance_bandwidth: Any = "cv",
        kernel: str = "gaussian",
        weights: str = "auto",
        grid: Any = "auto",
        domain: tuple[float, float] | None = None,
        bins: int | None = None,
        outside: str = "clip",
        times: Any = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.scores = scores
        self.refine = refine
        self.scale = scale
        self.mean_bandwidth = mean_bandwidth
        self.covariance_bandwidth = covariance_bandwidth
        self.kernel = kernel
        self.weights = weights
        self.grid = grid
        self.domain = domain
        self.bins = bins
        self.outside = outside
        self.times = times

    def fit(self, X: Any, y: Any = None) -> "FPCATransformer":
        """Fit the components.

        Parameters
        ----------
        X : Curves, a column of subjects, an array or scikit-fda's data
            With a row a subject; see the class.
        y : Series, optional
            Only its labels are read, to catch rows that are in another order than those of `X`.

        Returns
        -------
        FPCATransformer
            This one.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(30, 1, 6, seed=0).curves
        >>> hdfda.FPCATransformer(2).fit(curves).model_.n_subjects
        30
        """
        check_choice("method", self.method, ("componentwise", *_JOINT))
        check_choice("outside", self.outside, OUTSIDE)
        if isinstance(self.refine, Model):
            raise HdfdaError("refine must be True or False, so that each fold fits its own model.")
        rows = curves_of_rows(X, self.times, y)
        options = self.mean_bandwidth, self.covariance_bandwidth, self.kernel, self.weights
        fit = smooth(rows.curves, *options, grid=self.grid, domain=self.domain, bins=self.bins)
        joint = _JOINT.get(self.method)
        count = None if joint else self.n_components
        pca = fpca(fit, count, self.scores, self.refine, scale=self.scale)
        self.model_ = joint(pca, self.n_components) if joint else pca
        self._n_times, self._columns = rows.n_times, _time_columns(X, rows)
        ends = [*fit.domain, *fit.screening.curves.domain]
        self._span = min(ends), max(ends)
        return self

    def transform(self, X: Any) -> np.ndarray | pd.DataFrame:
        """Score some subjects.

        Parameters
        ----------
        X : Curves, a column of subjects, an array or scikit-fda's data
            With the variables of the training subjects.

        Returns
        -------
        ndarray or DataFrame of shape (n, n_features)
            With the rows in the order of `X`. ``set_output`` can make it a table.

        Examples
        --------
        >>> import hdfda
        >>> rows = hdfda.simulate(30, 1, 6, seed=0).curves.by_subject()
        >>> hdfda.FPCATransformer(2).fit(rows.iloc[:25]).transform(rows.iloc[25:]).shape
        (5, 2)
        """
        check_is_fitted(self)
        rows = curves_of_rows(X, self.times)
        self._check_layout(rows, _time_columns(X, rows))
        scores = self.model_.transform(rows.curves, self.outside).iloc[rows.places]
        self._check_clock(rows.curves)
        # scikit-learn's own wrapper would lose the subjects' labels, unless X is a table.
        chosen = getattr(self, "_sklearn_output_config", {})
        as_table = chosen.get("transform", get_config()["transform_output"]) == "pandas"
        if as_table and (labels := row_labels(X)) is not None:
            return scores.set_axis(labels)
        return scores.to_numpy(copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names of the scores, such as "bili_pc1", or "pc1" for joint components.

        Parameters
        ----------
        input_features : optional
            Not used; scikit-learn passes it.

        Returns
        -------
        ndarray of str

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> hdfda.FPCATransformer(2).fit(curves).get_feature_names_out().tolist()
        ['bili_pc1', 'bili_pc2']
        """
        check_is_fitted(self)
        return np.array(self.model_.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _check_layout(self, rows: Rows, columns: list[str]) -> None:
        """Refuse variables and times that would be taken for others, by their positions."""
        sizes = [
            (rows.n_variables, len(self.model_.variables), "variable"),
            (rows.n_times, self._n_times, "time"),
        ]
        for given, fitted, noun in sizes:
            if given and fitted and given != fitted:
                raise DataError(
                    f"A row of X has {counted(given, noun)}, but the training rows had {fitted}. "
                    "Give the same variables and times, with NaN where there is no observation."
                )
        if columns and self._columns and columns != self._columns:
            i = int(np.argmax(np.array(columns) != self._columns))
            raise DataError(
                f"X has the column {listing([columns[i]])} where the training rows had "
                f"{listing([self._columns[i]])}. Give the same times, in the same order."
            )

    def _check_clock(self, curves: Curves) -> None:
        """Warn of times that are too far from the training times for a fold of the same data."""
        first, last = self._span
        margin = _NEAR * (last - first)
        far = (curves.times < first - margin) | (curves.times > last + margin)
        if 2 * far.sum() > len(far):
            fate = "left out" if self.outside == "drop" else "taken at the nearest end"
            warnings.warn(
                f"X has times from {time_range(*curves.domain)}, and {far.mean():.0%} of them are "
                f"far outside the fitted {time_range(first, last)}, so they were {fate}. Check "
                "that both have the same time unit and origin.",
                HdfdaWarning,
                stacklevel=2,
            )


def _time_columns(X: Any, rows: Rows) -> list[str]:
    """The column names of a table that has a column a time."""
    return list(map(str, X.columns)) if rows.n_times and isinstance(X, pd.DataFrame) else []
