"""Scores of curves under a given model."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.components.linear import CurveModel
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.errors import DataError, HdfdaError, check_choice, check_type
from hdfda.model.queries import is_inside
from hdfda.results.labels import listing

METHODS = ("pace", "trapezoid")

# The typical curve must have this many times, over this share of the domain, to be integrated.
_LEAST_TIMES = 6
_LEAST_COVERAGE = 0.5


def score_curves(
    curves: Curves,
    grid: ArrayLike,
    mean: ArrayLike,
    eigenvalues: ArrayLike,
    eigenfunctions: ArrayLike,
    noise_variance: float,
    method: str = "pace",
) -> np.ndarray:
    """Score the curves of one variable under a model from anywhere, such as fdapace.

    Parameters
    ----------
    curves : Curves
        Of a single variable.
    grid, mean : array of shape (R,)
        Functions are interpolated linearly between the grid points.
    eigenvalues : array of shape (K,)
    eigenfunctions : array of shape (K, R)
    noise_variance : float
    method : {"pace", "trapezoid"}
        Equation (17) or (16) of the paper. The second is applied however sparse the curves are.

    Returns
    -------
    ndarray of shape (n, K)

    References
    ----------
    Yao, Mueller and Wang (2005). Functional data analysis for sparse longitudinal data. Journal of
    the American Statistical Association 100, 577-590.

    Examples
    --------
    >>> import hdfda
    >>> import pandas as pd
    >>> table = pd.DataFrame({"subject": 1, "variable": "y", "time": [0, 1], "value": 3.0})
    >>> curves = hdfda.Curves.from_long(table)
    >>> hdfda.score_curves(curves, [0, 1], [0, 0], [1], [[1, 1]], noise_variance=1).round(6)
    array([[2.]])
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    check_choice("method", method, METHODS)
    if len(curves.variables) != 1:
        raise HdfdaError("score_curves takes one variable. Pick it with curves.select().")
    arrays = [np.array(x, dtype=float) for x in (grid, mean, eigenvalues, eigenfunctions)]
    grid, mean, eigenvalues, eigenfunctions = arrays
    shapes = [array.shape for array in arrays]
    if shapes != [(grid.size,), (grid.size,), (eigenvalues.size,), (eigenvalues.size, grid.size)]:
        raise HdfdaError(
            f"grid, mean, eigenvalues and eigenfunctions have the shapes {shapes}. "
            "They must be (R,), (R,), (K,) and (K, R)."
        )
    finite = all(np.isfinite(array).all() for array in arrays)
    increasing = len(grid) > 1 and (np.diff(grid) > 0).all()
    if not (finite and increasing and (eigenvalues >= 0).all() and 0 < noise_variance < np.inf):
        raise HdfdaError(
            "The model must be finite, with an increasing grid, no negative eigenvalue and a "
            "positive noise variance."
        )
    inside = is_inside(curves.times, grid[0], grid[-1])
    if not inside.all():
        raise DataError(
            f"A time is outside the grid, {grid[0]:.10g} to {grid[-1]:.10g}: "
            f"{curves.place(int(np.argmin(inside)))}. Leave it out, or extend the model."
        )
    model = CurveModel(grid, mean, eigenvalues, eigenfunctions, noise_variance)
    sample = curves.sample(0)
    return model.pace(sample) if method == "pace" else model.trapezoid_scores(sample)


def check_each_integrable(sample: Sample, name: Hashable, subjects: pd.Index) -> None:
    """Refuse trapezoid scores for a curve seen at one time, which spans no interval."""
    single = sample.visit_counts == 1
    if single.any():
        raise _too_sparse(name, f"subject {listing(subjects[single], 3)} has only one time")


def check_design_integrable(sample: Sample, name: Hashable, span: float) -> None:
    """Refuse trapezoid scores for a variable whose typical curve is sparse or short."""
    present = sample.counts > 0
    ends = np.cumsum(sample.counts)[present]
    spans = sample.times[ends - 1] - sample.times[ends - sample.counts[present]]
    n_times, coverage = np.median(sample.visit_counts[present]), np.median(spans) / span
    if n_times < _LEAST_TIMES or coverage < _LEAST_COVERAGE:
        raise _too_sparse(
            name,
            f"the median curve has {n_times:g} times over {coverage:.0%} of the domain, and needs "
            f"{_LEAST_TIMES} over {_LEAST_COVERAGE:.0%}",
        )


def _too_sparse(name: Hashable, cause: str) -> DataError:
    return DataError(
        f"Variable {listing([name])} is too sparse for trapezoid scores: {cause}. "
        "Use scores='pace'."
    )
