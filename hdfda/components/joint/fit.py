"""The entry points of joint FPCA: of all the variables, or of the few that vary most."""

import numpy as np

from hdfda.components.joint import selection as rules
from hdfda.components.joint.bases import (
    BASES,
    coefficient_variances,
    given_basis,
    sufficient_basis,
)
from hdfda.components.joint.problem import Problem, check_fit
from hdfda.components.joint.result import JointFPCA
from hdfda.components.joint.weights import Weights, variable_weights
from hdfda.components.linear import eigenpairs
from hdfda.components.result import FPCA
from hdfda.errors import DataError, check_choice
from hdfda.model.result import Model
from hdfda.smoothing.result import Smoothed

_VALIDATED_COMPONENTS = 3
_MOST_SMOOTHED_COEFFICIENTS = 5000  # their covariance takes 200 MB


def multivariate_fpca(
    fit: Smoothed | Model | FPCA,
    n_components: float | None = None,
    weights: Weights = "variance",
    covariance: str = "auto",
) -> JointFPCA:
    """Find the principal components of all the variables together.

    Parameters
    ----------
    fit : Smoothed, Model or FPCA
        Passing ``fpca(fit)``, if it is at hand, saves fitting it again.
    n_components : int, float or None
        A count, or a share of the variance between 0 and 1. Fitted curves are then cut to these
        components. By default those that explain 90% are reported, from 4 to 50, and fitted
        curves are not cut.
    weights : {"variance", "noise", "equal"} or one positive number a variable
        Of the variables in the inner product: one over the variance of an observation around
        the mean, one over the noise variance, or 1. The first two are free of units.
    covariance : {"auto", "model", "smoothed"}
        What is decomposed: the curves' expected covariance under the joint model, or the smoothed
        surfaces, as in the paper. "auto" is "smoothed" if `fit` has a numeric covariance
        bandwidth, and otherwise "model", which is more accurate and much faster.

    Returns
    -------
    JointFPCA

    References
    ----------
    Happ and Greven (2018). Multivariate functional principal component analysis for data observed
    on different (dimensional) domains. Journal of the American Statistical Association 113,
    649-659.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["ast", "bili"])
    >>> joint = hdfda.multivariate_fpca(hdfda.fit(curves), n_components=2)
    >>> joint.scores.columns.tolist()
    ['pc1', 'pc2']
    """
    problem = Problem.of(fit, n_components, weights, covariance)
    bases = [own.model.eigenfunctions for own in problem.pca]
    if problem.covariance == "smoothed":
        source, most = problem.pca.fit.covariance.source, _MOST_SMOOTHED_COEFFICIENTS // len(bases)
        bases = [
            eigenpairs(surface, source.grid)[1][: max(most, 1)] if len(own) else own
            for own, surface in zip(bases, source.marginals, strict=True)
        ]
    return problem.solve(bases, "all", "eigenfunctions")


def sparse_fpca(
    fit: Smoothed | Model | FPCA,
    n_components: float | None = None,
    weights: Weights = "variance",
    covariance: str = "auto",
    selection: str | float = "test",
    basis: str = "bspline",
    n_basis: int | None = None,
) -> JointFPCA:
    """Find joint principal components that involve only the variables which vary most.

    This is section 4.2 of the paper: expand every variable in a fixed basis, keep the coefficients
    of large weighted variance, and decompose their covariance. No cross surface is smoothed for a
    variable that is not kept.

    Parameters
    ----------
    fit, n_components, weights, covariance
        As in `multivariate_fpca`. With "variance" or "noise" weights, variables are selected by
        their ratio of signal to noise. "equal" is the paper's choice, for variables in one unit.
    selection : {"test", "cv"}, int or float
        "test" keeps the variables that stand out or, if there is none, the 50 largest. With
        "variance" weights they must covary significantly with another variable. With other
        weights, or if most variables covary, their variance must be significantly above the
        median variable's. "cv" keeps as many as help the components to explain held-out subjects.
        An integer keeps that many variables. A number between 0 and 1 keeps the single
        coefficients whose variance is above that quantile.
    basis : {"bspline", "fourier", "legendre"}
    n_basis : int, optional
        Functions a variable; by default enough to hold 99% of the average variable's variance.

    Returns
    -------
    JointFPCA

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 4.2.

    Examples
    --------
    >>> import hdfda
    >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
    >>> len(hdfda.sparse_fpca(model, selection=1).selected)
    1
    """
    check_choice("basis", basis, BASES)
    check_fit(fit)
    grid, p = fit.grid, len(fit.variables)
    rules.check_selection(selection, p)
    functions = None if n_basis is None else given_basis(basis, n_basis, grid)
    problem = Problem.of(fit, n_components, weights, covariance)
    if functions is None:
        models = [own.model for own in problem.pca if own.n_components]
        typical = sum(model.covariance() / model.eigenvalues.sum() for model in models)
        functions = sufficient_basis(basis, grid, np.asarray(typical))
    # Variance weights rank the variables as noise weights do, but squeeze the large ones together.
    by_noise = problem.weight_rule == "variance"
    scale = variable_weights(problem.pca, "noise") if by_noise else problem.weights
    variances = scale[:, None] * np.array(
        [coefficient_variances(functions, problem.surface(j), grid) for j in range(p)]
    )
    variances = np.maximum(variances, 0)  # a smoothed surface need not be definite
    totals = variances.sum(axis=1)
    if not totals.any():
        raise DataError(
            f"No coefficient of the {len(functions)} {basis} functions has a positive variance. "
            "Raise n_basis, or use covariance='model'."
        )

    if selection == "test":
        kept, rule = rules.standing_out(problem.pca, totals), "significantly above the median"
        if by_noise:
            kept, rule = rules.covarying(problem.pca, kept), "those that covary significantly"
        if not kept.any():
            kept, rule = rules.largest(totals, rules.KEPT_IF_ALIKE), "largest, as none stands out"
    elif selection == "cv":
        validated = int(n_components or 0) or _VALIDATED_COMPONENTS
        count = rules.cross_validated_count(problem.model_moments([functions] * p), p, validated)
        kept, rule = rules.largest(totals, count), "cross-validated"
    elif float(selection) >= 1:
        kept, rule = rules.largest(totals, int(selection)), "largest"
    else:
        level = np.quantile(variances[totals > 0], float(selection))
        kept, rule = (variances >= level) & (variances > 0), f"above the {selection:g} quantile"
    kept = np.broadcast_to(kept.reshape(p, -1), variances.shape)
    return problem.solve(
        [functions[own] for own in kept], rule, f"{len(functions)} {basis} functions"
    )
