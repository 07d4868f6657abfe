"""The entry point of componentwise FPCA."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.components.components import Components
from hdfda.components.counts import Counts, check_n_components
from hdfda.components.result import FPCA
from hdfda.components.scores import METHODS
from hdfda.components.seen import Scored
from hdfda.components.variable import components_of
from hdfda.data.screening import screen
from hdfda.errors import HdfdaError, HdfdaWarning, check_choice, check_type
from hdfda.model.fit import fit_screened
from hdfda.model.result import SCALES, Model
from hdfda.results.labels import for_each_variable, listing
from hdfda.smoothing.grid import parse_grid
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import check_design, smooth


def fpca(
    fit: Smoothed | Model,
    n_components: Counts = None,
    scores: str = "auto",
    refine: bool | Model = True,
    *,
    scale: str = "data",
) -> FPCA:
    """Find the principal components of each variable, and every subject's scores.

    Parameters
    ----------
    fit : Smoothed or Model
        The components are given on its grid. With a formula, they are those of what the covariates
        leave of the curves.
    n_components : int, float, None, or one of these a variable
        A count, or a share of the variance to explain, between 0 and 1. Fitted curves are then cut
        to these components. By default the likelihood model reports those that improve the fitted
        curves, which it does not cut, and the textbook one keeps 99%.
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

    References
    ----------
    Yao, Mueller and Wang (2005). Functional data analysis for sparse longitudinal data. Journal of
    the American Statistical Association 100, 577-590.

    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 4.1.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> pca = hdfda.fpca(hdfda.fit(curves), n_components=2)
    >>> pca.scores.columns.tolist()
    ['ast_pc1', 'ast_pc2', 'bili_pc1', 'bili_pc2']
    """
    check_choice("scores", scores, ("auto", *METHODS))
    check_choice("scale", scale, SCALES if refine else ["data"])
    if not isinstance(fit, Model):
        check_type("fit", fit, Smoothed, "hdfda.smooth(curves), or give hdfda.fit(curves)")
    wanted = for_each_variable(n_components, fit.variables, "n_components")
    for setting in wanted:
        check_n_components(setting)
    method = "pace" if scores == "auto" else scores
    smoothed, model = _sources(fit, refine)
    cohort, grid = model.cohort(scale=scale) if model else None, (smoothed or fit).grid
    kept = (cohort or (smoothed or fit).screening).curves
    scored = Scored(kept, fit.variables, (float(grid[0]), float(grid[-1])), cohort)

    def of_variable(j: int) -> Components:
        return components_of(smoothed, grid, scored, j, wanted[j], method)

    if cohort is None:
        components = parallel.run(of_variable, range(len(wanted)), "Components", 1)
    else:
        # A variable without a fit has the smoother's mean, which may be its own.
        kinds = [(id(own) if own else ~j, wanted[j]) for j, own in enumerate(cohort.parameters)]
        each = cohort.for_each(
            of_variable, range(len(wanted)), "Components", kinds.__getitem__, fits=False
        )
        components = [replace(own, variable=x) for own, x in zip(each, fit.variables, strict=True)]
    _warn_if_fewer(components, wanted)
    return FPCA(smoothed, tuple(components), model is not None, model, scale)


def _sources(fit: Smoothed | Model, refine: bool | Model) -> tuple[Smoothed | None, Model | None]:
    """The smoothing and the model that the components come from; at least one of them."""
    if isinstance(fit, Model):
        if not refine:
            return smooth(fit.screening), None
        check_design(fit.screening.curves)
        parse_grid("auto", None, fit.screening.curves)  # which refuses variables on two clocks
        return None, fit
    if not isinstance(refine, Model):
        return fit, default_model(fit) if refine else None
    if not np.array_equal(refine.curves.values, fit.curves.values):
        raise HdfdaError("refine is a model of other curves than fit's. Fit both to the same ones.")
    return fit, refine


def default_model(fit: Smoothed) -> Model:
    """`hdfda.fit` of the smoother's curves, with its screening and any table of weights."""
    screening = fit.screening
    if not screening.limits:  # a numeric bandwidth screens nothing
        screening = screen(fit.curves, domain=fit.domain)
        screening.warn(stacklevel=5)
    # The other schemes make up for correlation within a curve, as a likelihood does by itself.
    return fit_screened(screening, fit.covariance.source.weights if fit.weights == "user" else None)


def _warn_if_fewer(components: Sequence[Components], wanted: Sequence[Any]) -> None:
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
            stacklevel=3,
        )
