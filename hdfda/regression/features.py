"""What the curves contribute to a prediction: each variable's scores, and whether it is absent."""

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.solvers import blocks

_CAP = 3.0  # standard deviations
_HEAVY_TAIL = 5.0


def group_sizes(pca: FPCA) -> np.ndarray:
    """The columns of each variable, of shape (p,). The last one marks an absent curve."""
    return np.array([own.n_components + 1 for own in pca])


def features(
    pca: FPCA,
    curves: Curves | None = None,
    outside: str = "error",
    covariates: pd.DataFrame | None = None,
) -> np.ndarray:
    """The columns of every variable in turn, of shape (n, m + p)."""
    each = pca.scores_and_presence(curves, outside, covariates)
    return np.column_stack([part for scores, observed in each for part in (scores, ~observed)])


def candidate_limits(pca: FPCA, columns: np.ndarray) -> list[np.ndarray]:
    """Bounds on the columns, each of shape (2, m + p): none, and a cap if any tail is heavy.

    Capping helps where the extreme scores are errors, or where their effect levels off.
    """
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    spread[np.cumsum(group_sizes(pca)) - 1] = np.inf
    heavy = (abs(columns - centre) > _HEAVY_TAIL * spread).any()
    reaches = [np.full_like(spread, np.inf), _CAP * spread][: 1 + heavy]
    return [centre + np.outer([-1, 1], reach) for reach in reaches]


def feature_scale(pca: FPCA, centred: np.ndarray, use_absence: bool) -> np.ndarray:
    """Factors that give each variable's scores a total variance of 1.

    A variable is then as likely as any other to be selected by chance. Within one, the scaling is
    half way between none, under which only the first component would count, and equal variances,
    under which the noisy last ones would count as much as it. The mark of absence keeps its own
    variance, so that a rare one counts for little.
    """
    scales = []
    for own, part in zip(pca, blocks.block_slices(group_sizes(pca)), strict=True):
        scale = own.eigenvalues**-0.25
        total = centred[:, part][:, :-1].var(axis=0) @ scale**2
        scales += [scale / np.sqrt(total or np.inf), [use_absence and total > 0]]
    return np.concatenate(scales)
