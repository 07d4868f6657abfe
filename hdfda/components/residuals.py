"""What a model's formula and depths leave of the curves.

Two variables that follow one covariate, or are counted in one sample, move together for that
reason alone. Dependence is therefore judged after each subject's expected curve is taken off.
"""

from dataclasses import replace

import numpy as np

from hdfda import parallel
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.screening import Screening
from hdfda.errors import check_type
from hdfda.model.cohort import Cohort
from hdfda.model.depths import depth_of
from hdfda.model.families import Count
from hdfda.model.posterior import Posterior
from hdfda.model.result import Model
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth


def smoothed_residuals(fit: Smoothed | Model | FPCA) -> Smoothed:
    """The smoothing of a model's observations, less what their subjects' covariates predict."""
    if isinstance(fit, Model):
        return smooth(fit.screening if _is_plain(fit) else Screening(residual_curves(fit)))
    smoothed = fit.fit if isinstance(fit, FPCA) else fit
    check_type("fit", smoothed, Smoothed, "hdfda.smooth(curves), or give hdfda.fit(curves)")
    return smoothed


def residual_curves(model: Model) -> Curves:
    """A model's observations, less what their subjects' covariates predict."""
    if _is_plain(model):
        return model.screening.curves
    cohort = model.cohort()

    def of_variable(j: int) -> np.ndarray:
        sample, own = cohort.sample(j), cohort.parameters[j]
        if own is None:
            return sample.values
        depths = cohort.depths if isinstance(own.transformation.family, Count) else None
        belief = _prior(cohort, j).at(sample.subject, sample.times)
        expected = own.transformation.expected(belief.mean, belief.variance + belief.noise)[0]
        depth = depth_of(depths, sample.subject, sample.times, sample.replicate)
        return sample.values / depth - expected

    values = parallel.run(of_variable, range(len(model.variables)), "Residuals", 1)
    return replace(cohort.curves, values=np.concatenate(values))


def _is_plain(model: Model) -> bool:
    return model.design is None and model.depth is None


def _prior(cohort: Cohort, j: int) -> Posterior:
    """The subjects' curves of a fitted variable, given their covariates and no observation."""
    parameters, sample = cohort.parameters[j], cohort.sample(j)
    assert parameters is not None
    nothing = sample.where(np.zeros(len(sample), bool))
    settings = cohort.terms, cohort.weights(j), None, False
    return Posterior.of(parameters, nothing, *settings, changes=cohort.changes)
