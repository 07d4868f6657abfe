"""Which estimates a report shows: the model's, or the smoother's where there is no model."""

from collections.abc import Callable

import numpy as np

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.status import OK
from hdfda.model.depths import Depths, depth_of
from hdfda.model.families import Count, Family

REMAINING_MEAN = "mean of those who remain"


def mean_name(pca: FPCA) -> str:
    """What the mean that the components vary around is called."""
    return REMAINING_MEAN if pca.model is None else "population mean"


def observed_range(pca: FPCA, j: int) -> np.ndarray:
    """The first and the last time of the variable at position `j`."""
    times = used_curves(pca).sample(j).times
    return np.array([times.min(initial=np.inf), times.max(initial=-np.inf)])


def used_curves(pca: FPCA) -> Curves:
    """The observations that were not left out."""
    return (pca.model or pca.fit).screening.curves


def family_of(pca: FPCA, j: int) -> Family | None:
    """That of the variable at position `j`, if a model of it was fitted."""
    own = pca.model.parameters[j] if pca.model else None
    return own.transformation.family if own else None


def depths_of(pca: FPCA) -> Callable[[int], Depths | None]:
    """What gives the samples' depths that scale the variable at a position, if it is a count."""
    model = pca.model
    if model is None or model.depth is None:
        return lambda _: None
    depths = model.cohort().depths
    return lambda j: depths if isinstance(family_of(pca, j), Count) else None


def at_average_depth(sample: Sample, depths: Depths | None) -> Sample:
    """Observations on the scale of their mean."""
    depth = depth_of(depths, sample.subject, sample.times, sample.replicate)
    return sample.with_values(sample.values / depth)


def covariance_of(pca: FPCA, j: int) -> np.ndarray | None:
    """The (R, R) surface that the components of the variable at position `j` come from, if any."""
    if not pca.refined:
        source = pca.fit.covariance.source
        return source.marginals[j] if source.status[j] == OK else None
    own = pca.components[j]
    functions = own.model.eigenfunctions
    return functions.T * own.model.eigenvalues @ functions if own.n_components else None
