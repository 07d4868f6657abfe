"""The entry point of componentwise FPCA."""

import numbers
import warnings
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.components.components import Components
from hdfda.components.model import CurveModel
from hdfda.components.queries import samples_for
from hdfda.components.refine import refined_model
from hdfda.components.result import FPCA
from hdfda.components.scores import METHODS, check_design_integrable, check_each_integrable
from hdfda.components.textbook import smoothed_model, textbook_model
from hdfda.data.labels import for_each_variable, listing
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice, check_type
from hdfda.smoothing.kernels import get_kernel
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.status import OK

NO_COMPONENT = "no variation between subjects"
ONE_SUBJECT = "not estimable: seen in one subject"

_TEXTBOOK_SHARE = 0.99
# Components are left out as long as that adds at most this share to the fitted curves' error.
_ERROR_ALLOWANCE = 0.01


def fpca(
    fit: Smoothed, n_components: Any = None, scores: str = "auto", refine: bool = True
) -> FPCA:
    """Find the principal components of each variable, and every subject's scores.

    Parameters
    ----------
    fit : Smoothed
    n_components : int, float, None, or one of these a variable
        A count, or a share of the variance to explain, between 0 and 1. By default the refined
        model keeps the components that improve the fitted curves, and the textbook one 99%.
    scores : {"auto", "pace", "trapezoid"}
        Conditional expectations, or numerical integrals, which need dense curves. "auto" is
        "pace", which is the more accurate on dense curves too.
    refine : bool
        False is the textbook method: eigenpairs of the smoothed surface, and the noise variance
        of Yao, Mueller and Wang (2005). True goes on from there by maximum likelihood, which
        removes most of the bias of smoothing.

    Returns
    -------
    FPCA
        A variable that is constant or not estimable has no component, and a status that says so.
    """
    check_type("fit", fit, Smoothed, "hdfda.smooth(curves)")
    check_choice("scores", scores, ("auto", *METHODS))
    wanted = for_each_variable(n_components, fit.variables, "n_components")
    for setting in wanted:
        check_n_components(setting)
    method = "pace" if scores == "auto" else scores
    samples = samples_for(fit, None)
    components = parallel.run(
        lambda j: _fit_variable(fit, j, samples[j], wanted[j], method, refine),
        range(len(samples)),
        "Components",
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
    return FPCA(fit, tuple(components), refine)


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


def _fit_variable(
    fit: Smoothed, j: int, sample: Sample, wanted: float | None, method: str, refine: bool
) -> Components:
    source, name = fit.covariance.source, fit.variables[j]
    # The schemes make up for correlation within a curve, which a likelihood does by itself.
    weights = source.weights[j] if fit.weights == "user" else np.ones(sample.n_subjects)
    fitted = sample.where(weights[sample.subject] > 0)
    model, noise_method = smoothed_model(fit, j, fitted), "all residual variance"
    status = source.status[j]
    if len(model.eigenvalues) and refine:
        resolution = source.widths[j].min() * get_kernel(source.kernel).spread
        model, noise_method = refined_model(fitted, weights, model, resolution)
    elif len(model.eigenvalues):
        model, noise_method = textbook_model(fit, j, fitted, model)
    elif status == OK:
        status = NO_COMPONENT if np.count_nonzero(fitted.counts) != 1 else ONE_SUBJECT

    (expected, unknown), observed = model.pace(sample), sample.counts > 0
    scores = expected
    if method == "trapezoid" and status == OK:
        check_design_integrable(sample, name, np.ptp(fit.grid))
        check_each_integrable(sample, name, fit.subjects)
        scores = model.trapezoid_scores(sample)
    if wanted is None and refine and status == OK:
        wanted = _useful_components(model, expected[observed], unknown)
    scores = scores[:, : count_components(model.eigenvalues, wanted or _TEXTBOOK_SHARE)].copy()
    return Components(name, fit.subjects, scores, observed, model, method, noise_method, status)


def _useful_components(model: CurveModel, scores: np.ndarray, unknown: float) -> int:
    """The fewest components whose fitted curves predict nearly as well as those of all.

    A share of the variance would not do: where subjects differ mostly in level, the last 1% can
    hold all the change over time, and where curves are sparse most of it cannot be scored.
    """
    gains = np.mean(scores**2, axis=0)
    error = unknown / len(scores) + model.noise_variance * np.ptp(model.grid)
    losses = np.cumsum(gains[::-1])
    return max(int(np.count_nonzero(losses > _ERROR_ALLOWANCE * error)), 1)
