"""Which estimates a report shows: the model's, or the smoother's where there is no model."""

import numpy as np

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.status import OK

POPULATION_MEAN, REMAINING_MEAN = "population mean", "mean of those who remain"


def mean_name(pca: FPCA) -> str:
    """What the mean that the components vary around is called."""
    return REMAINING_MEAN if pca.model is None else POPULATION_MEAN


def used_curves(pca: FPCA) -> Curves:
    """The observations that were not left out."""
    return (pca.model or pca.fit).screening.curves


def covariance_of(pca: FPCA, j: int) -> np.ndarray | None:
    """The (R, R) surface that the components of the variable at position `j` come from, if any."""
    if not pca.refined:
        source = pca.fit.covariance.source
        return source.marginals[j] if source.status[j] == OK else None
    own = pca.components[j]
    functions = own.model.eigenfunctions
    return functions.T * own.model.eigenvalues @ functions if own.n_components else None
