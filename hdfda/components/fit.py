"""The entry point of componentwise FPCA."""

import numbers
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.components.components import Components, Seen
from hdfda.components.decomposition import decompose
from hdfda.components.linear import CurveModel
from hdfda.components.result import FPCA
from hdfda.components.scores import METHODS, check_design_integrable, check_each_integrable
from hdfda.components.textbook import textbook_model
from hdfda.data.labels import for_each_variable, listing
from hdfda.data.screening import screen
from hdfda.data.status import OK
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice, check_type
from hdfda.model.cohort import Cohort
from hdfda.model.fit import fit_screened
from hdfda.model.parameters import LEAST_NOISE
from hdfda.model.result import SCALES, Model
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth

NO_COMPONENT = "no variation between subjects"
ONE_SUBJECT = "not estimable: seen in one subject"
NOT_FITTED = "not fitted"

_TEXTBOOK_SHARE = 0.99
# Components are left out as long as that adds at most this share to the fitted curves' error.
_ERROR_ALLOWANCE = 0.01


def fpca(
    fit: Smoothed | Model,
    n_components: Any = None,
    scores: str = "auto",
    refine: bool | Model = True,
    *,
    scale: str = "data",
) -> FPCA:
    """Find the principal components of each variable, and every subject's scores.

    Parameters
    ----------
    fit : Smoothed or Model
        The components are given on the smoother's grid; for a model, on that of `smooth`'s
        defaults.
    n_components : int, float, None, or one of these a variable
        A count, or a share of the variance to explain, between 0 and 1. By default the likelihood
        model keeps the components that improve the fitted curves, and the textbook one 99%.
    scores : {"auto", "pace", "trapezoid"}
        Conditional expectations, or numerical integrals, which need dense curves. "auto" is
        "pace", which is the more accurate on dense curves too.
    refine : bool or Model
        False is the textbook method: eigenpairs of the smoothed surface, and the noise variance
        of Yao, Mueller and Wang (2005). True takes them from `hdfda.fit` with its defaults, and a
        model of the smoother's curves takes them from that.
    scale : {"data", "latent"}
        Whose curves are decomposed: the expected values, or the model's Gaussian ones.

    Returns
    -------
    FPCA
        A variable that is constant, not estimable or mere noise has no component, and a status
        that says so.
    """
    check_choice("scores", scores, ("auto", *METHODS))
    check_choice("scale", scale, SCALES if refine else ["data"])
    model = fit if isinstance(fit, Model) else refine if isinstance(refine, Model) else None
    fit, model = smoothed_of(fit), model if refine else None
    wanted = for_each_variable(n_components, fit.variables, "n_components")
    for setting in wanted:
        check_n_components(setting)
    method = "pace" if scores == "auto" else scores
    if refine and model is None:
        screening = screen(fit.curves, domain=fit.domain)
        if fit.left_out is None:
            screening.warn()
        # The other schemes make up for correlation within a curve, as a likelihood does by itself.
        model = fit_screened(
            screening, fit.covariance.source.weights if fit.weights == "user" else None
        )
    elif model is not None and not np.array_equal(model.curves.values, fit.curves.values):
        raise HdfdaError("refine is a model of other curves than fit's. Fit both to the same ones.")
    cohort = model.cohort(scale=scale) if model else None
    components = parallel.run(
        lambda j: _fit_variable(fit, cohort, j, wanted[j], method), range(len(wanted)), "Components"
    )
    short = [
        own.variable
        for own, count in zip(components, wanted, strict=True)
        if isinstance(count, numbers.Integral) and 0 < own.n_components < int(count)
    ]
    if short:
        warnings.warn(
            f"The covariance of {listing(short)} has fewer positive eigenvalues than "
            "n_components asks for. All that there are were kept; see summary().",
            HdfdaWarning,
            stacklevel=2,
        )
    return FPCA(fit, tuple(components), model is not None, model, scale)


def check_n_components(setting: Any) -> None:
    """Refuse anything but None, a positive count, or a share between 0 and 1."""
    is_count = isinstance(setting, numbers.Integral) and int(setting) >= 1
    is_share = isinstance(setting, numbers.Real) and 0 < float(setting) < 1
    if isinstance(setting, bool) or not (setting is None or is_count or is_share):
        raise HdfdaError(
            "n_components must be a whole number of at least 1, a share of the variance between "
            f"0 and 1, or None; not {setting!r}."
        )


def count_components(eigenvalues: np.ndarray, setting: float) -> int:
    """How many `eigenvalues` a count, or a share of their sum, keeps."""
    if setting < 1:
        setting = np.searchsorted(np.cumsum(eigenvalues), setting * eigenvalues.sum()).item() + 1
    return min(int(setting), len(eigenvalues))


def smoothed_of(fit: Smoothed | Model | FPCA) -> Smoothed:
    """The smoothing behind a result; for a model, that of its curves with the defaults."""
    if isinstance(fit, Model):
        with warnings.catch_warnings():  # the model has named what is left out
            warnings.simplefilter("ignore", HdfdaWarning)
            return smooth(fit.curves)
    smoothed = fit.fit if isinstance(fit, FPCA) else fit
    check_type("fit", smoothed, Smoothed, "hdfda.smooth(curves), or give hdfda.fit(curves)")
    return smoothed


def _fit_variable(
    fit: Smoothed, cohort: Cohort | None, j: int, wanted: float | None, method: str
) -> Components:
    name, status = fit.variables[j], fit.covariance.source.status[j]
    parameters = cohort and cohort.parameters[j]
    posterior = cohort.posterior(j) if cohort and parameters else None
    sample = Seen.of((cohort or fit.screening).curves, name, fit.domain, posterior).sample
    observed = (posterior.sample if posterior else sample).counts > 0
    if status == OK and np.count_nonzero(observed) == 1:
        status = ONE_SUBJECT
    if posterior is None:
        model, noise_method, link = *textbook_model(fit, j, sample, cohort is None), None
        status = NOT_FITTED if cohort and status == OK else status
    else:
        (model, link, curves, error), noise_method = decompose(posterior, fit.grid), "likelihood"
        is_noise = wanted is None and posterior.parameters.is_noise
        if status != OK or is_noise:
            model = replace(model, eigenvalues=np.empty(0), eigenfunctions=model.eigenfunctions[:0])
    if status == OK and not len(model.eigenvalues):
        status = NO_COMPONENT

    truncated = wanted is not None or link is None or method == "trapezoid"
    settings = observed, model, method, noise_method, status, link, truncated
    own = Components(name, fit.subjects, np.empty((len(observed), 0)), *settings)
    scores = expected = own.project(curves) * observed[:, None] if link else model.pace(sample)
    if method == "trapezoid" and status == OK:
        check_design_integrable(sample, name, np.ptp(fit.grid))
        check_each_integrable(sample, name, fit.subjects)
        scores = model.trapezoid_scores(sample)
    if wanted is None and link and status == OK:
        wanted = _useful_components(model, expected[observed], error)
    count = count_components(model.eigenvalues, wanted or _TEXTBOOK_SHARE)
    return replace(own, scores=scores[:, :count].copy())


def _useful_components(model: CurveModel, scores: np.ndarray, unknown: float) -> int:
    """The fewest components whose fitted curves predict nearly as well as those of all.

    A share of the variance would not do: where subjects differ mostly in level, the last 1% can
    hold all the change over time, and where curves are sparse most of it cannot be scored.
    """
    gains = np.mean(scores**2, axis=0)
    error = unknown + model.noise_variance * np.ptp(model.grid)
    allowance = max(_ERROR_ALLOWANCE * error, LEAST_NOISE * gains.sum())
    losses = np.cumsum(gains[::-1])
    return max(int(np.count_nonzero(losses > allowance)), 1)
