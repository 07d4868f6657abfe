"""What a model's formula and depths leave of the curves.

Two variables that follow one covariate, or are counted in one sample, move together for that
reason alone. Dependence is therefore judged after each subject's expected curve is taken off.
"""

from dataclasses import replace

import numpy as np

from hdfda import parallel
from hdfda.components.components import Components
from hdfda.components.fit import fpca, smoothed_of
from hdfda.components.result import FPCA
from hdfda.components.seen import Scored
from hdfda.components.variable import components_of
from hdfda.data.screening import Screening
from hdfda.model.cohort import Cohort
from hdfda.model.depths import depth_of
from hdfda.model.families import Count
from hdfda.model.posterior import Posterior
from hdfda.model.result import Model
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth


def smoothed_residuals(fit: Smoothed | Model) -> Smoothed:
    """The smoothing of a model's observations, less what their subjects' covariates predict."""
    if not isinstance(fit, Model) or _is_plain(fit):
        return smoothed_of(fit)
    cohort = fit.cohort()

    def of_variable(j: int) -> np.ndarray:
        sample, own = cohort.sample(j), cohort.parameters[j]
        if own is None:
            return sample.values
        depths = cohort.depths if isinstance(own.transformation.family, Count) else None
        belief = _prior(cohort, j).at(sample.subject, sample.times)
        expected = own.transformation.expected(belief.mean, belief.variance + belief.noise)[0]
        depth = depth_of(depths, sample.subject, sample.times, sample.replicate)
        return sample.values / depth - expected

    values = parallel.run(of_variable, range(len(fit.variables)), "Residuals")
    return smooth(Screening(replace(cohort.curves, values=np.concatenate(values))))


def residual_fpca(model: Model) -> FPCA:
    """The components of the curves of `smoothed_residuals`, with scores from the `model`."""
    if _is_plain(model):
        return fpca(model)
    fit, cohort = smoothed_residuals(model), model.cohort()
    scored = Scored(cohort.curves, fit.variables, fit.domain, cohort)

    def of_variable(j: int) -> Components:
        expected = _prior(cohort, j).on_grid(fit.grid).values if cohort.parameters[j] else None
        return replace(components_of(fit, scored, j, offsets=expected), link=None, truncated=True)

    components = parallel.run(of_variable, range(len(fit.variables)), "Components")
    return FPCA(fit, tuple(components), refined=True)


def _is_plain(model: Model) -> bool:
    return model.design is None and model.depth is None


def _prior(cohort: Cohort, j: int) -> Posterior:
    """The subjects' curves of a fitted variable, given their covariates and no observation."""
    parameters, sample = cohort.parameters[j], cohort.sample(j)
    assert parameters is not None
    nothing = sample.where(np.zeros(len(sample), bool))
    return Posterior.of(parameters, nothing, cohort.terms, cohort.weights(j), None, False)
