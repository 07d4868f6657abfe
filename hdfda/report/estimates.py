"""Which estimates a report shows: the model's, or the smoother's where there is no model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.status import OK
from hdfda.model.depths import depth_of
from hdfda.model.families import Count

POPULATION_MEAN, REMAINING_MEAN = "population mean", "mean of those who remain"


def mean_name(pca: FPCA) -> str:
    """What the mean that the components vary around is called."""
    return REMAINING_MEAN if pca.model is None else POPULATION_MEAN


def used_curves(pca: FPCA) -> Curves:
    """The observations that were not left out."""
    return (pca.model or pca.fit).screening.curves


def drawn_samples(pca: FPCA) -> Callable[[int], Sample]:
    """What gives the used observations of the variable at a position, on the scale of its mean.

    A count that the model scales by its sample's depth is taken to the average depth.
    """
    curves, model = used_curves(pca), pca.model
    if model is None or model.depth is None:
        return curves.sample
    depths = model.cohort().depths

    def at_average_depth(j: int) -> Sample:
        sample, own = curves.sample(j), model.parameters[j]
        if own is None or not isinstance(own.transformation.family, Count):
            return sample
        depth = depth_of(depths, sample.subject, sample.times, sample.replicate)
        return replace(sample, values=sample.values / depth)

    return at_average_depth


def covariance_of(pca: FPCA, j: int) -> np.ndarray | None:
    """The (R, R) surface that the components of the variable at position `j` come from, if any."""
    if not pca.refined:
        source = pca.fit.covariance.source
        return source.marginals[j] if source.status[j] == OK else None
    own = pca.components[j]
    functions = own.model.eigenfunctions
    return functions.T * own.model.eigenvalues @ functions if own.n_components else None
