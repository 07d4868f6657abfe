"""The entry points of joint FPCA: of all the variables, or of the few that vary most."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdfda.applications.fpca.fit import check_n_components, fpca
from hdfda.applications.fpca.model import eigenpairs, signs
from hdfda.applications.fpca.result import FPCA
from hdfda.applications.joint import selection as rules
from hdfda.applications.joint.bases import (
    BASES,
    coefficient_variances,
    given_basis,
    sufficient_basis,
)
from hdfda.applications.joint.groups import Group
from hdfda.applications.joint.model import Borrowed, fit_model
from hdfda.applications.joint.moments import Moments, smoothed_moments
from hdfda.applications.joint.result import JointFPCA
from hdfda.applications.joint.weights import parse_weights, variable_weights
from hdfda.arrays import check_size
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, check_choice, check_type
from hdfda.smoothing.bandwidths import FIXED
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.result import Smoothed

COVARIANCES = ("auto", "model", "smoothed")

_USUAL_SHARE = 0.9
_MOST_USUAL_COMPONENTS = 50
_VALIDATED_COMPONENTS = 3
_MOST_SMOOTHED_COEFFICIENTS = 5000  # their covariance takes 200 MB


def multivariate_fpca(
    fit: Smoothed | FPCA,
    n_components: float | None = None,
    weights: Any = "variance",
    covariance: str = "auto",
) -> JointFPCA:
    """Find the principal components of all the variables together.

    Parameters
    ----------
    fit : Smoothed or FPCA
        Passing ``fpca(fit)``, if it is at hand, saves fitting it again.
    n_components : int, float or None
        A count, or a share of the variance between 0 and 1. Fitted curves are then cut to these
        components. By default those that explain 90% are reported, 50 at most, and fitted curves
        are not cut.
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
    """
    problem = _Problem.of(fit, n_components, weights, covariance)
    bases = [own.model.eigenfunctions for own in problem.pca]
    if problem.covariance == "smoothed":
        source, most = problem.pca.fit.covariance.source, _MOST_SMOOTHED_COEFFICIENTS // len(bases)
        bases = [
            eigenpairs(surface, source.grid)[1][: max(most, 1)] if len(own) else own
            for own, surface in zip(bases, source.marginals, strict=True)
        ]
    return problem.solve(bases, "all", "eigenfunctions")


def sparse_fpca(
    fit: Smoothed | FPCA,
    n_components: float | None = None,
    weights: Any = "variance",
    covariance: str = "auto",
    selection: Any = "test",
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
        "test" keeps the variables whose variance is significantly above the median variable's,
        or, if there is none, the 50 largest. "cv" keeps as many as help the components to explain
        held-out subjects. An integer keeps that many variables. A number between 0 and 1 keeps
        the single coefficients whose variance is above that quantile.
    basis : {"bspline", "fourier", "legendre"}
    n_basis : int, optional
        Functions a variable; by default enough to hold 99% of the average variable's variance.

    Returns
    -------
    JointFPCA
    """
    check_choice("basis", basis, BASES)
    smoothed = _smoothed(fit)
    grid, p = smoothed.grid, len(smoothed.variables)
    rules.check_selection(selection, p)
    functions = None if n_basis is None else given_basis(basis, n_basis, grid)
    problem = _Problem.of(fit, n_components, weights, covariance)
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
    totals = variances.sum(axis=1)

    if selection == "test":
        kept, rule = rules.standing_out(problem.pca, totals), "significantly above the median"
        if not kept.any():
            kept, rule = rules.largest(totals, rules.KEPT_IF_ALIKE), "largest, as none stands out"
    elif selection == "cv":
        validated = int(n_components or 0) or _VALIDATED_COMPONENTS
        count = rules.cross_validated_count(problem.model_moments([functions] * p), p, validated)
        kept, rule = rules.largest(totals, count), "cross-validated"
    elif selection >= 1:
        kept, rule = rules.largest(totals, selection), "largest"
    else:
        level = np.quantile(variances[totals > 0], selection)
        kept, rule = (variances >= level) & (variances > 0), f"above the {selection:g} quantile"
    kept = np.broadcast_to(kept.reshape(p, -1), variances.shape)
    return problem.solve(
        [functions[own] for own in kept], rule, f"{len(functions)} {basis} functions"
    )


def _smoothed(fit: Smoothed | FPCA) -> Smoothed:
    smoothed = fit.fit if isinstance(fit, FPCA) else fit
    check_type("fit", smoothed, Smoothed, "hdfda.smooth(curves)")
    return smoothed


@dataclass(frozen=True, eq=False)
class _Problem:
    """Checked options and the joint model: all that does not depend on the basis."""

    pca: FPCA
    n_components: float | None
    weights: np.ndarray
    weight_rule: str
    covariance: str
    groups: tuple[Group, ...]
    borrowed: tuple[Borrowed, ...]
    moments: Moments

    @classmethod
    def of(
        cls, fit: Smoothed | FPCA, n_components: Any, weights: Any, covariance: str
    ) -> "_Problem":
        smoothed = _smoothed(fit)
        check_n_components(n_components)
        if (n_components or 0) >= (n := len(smoothed.subjects)):
            raise HdfdaError(
                f"n_components={n_components} is too many: {n} subjects give at most {n - 1}."
            )
        weights = parse_weights(weights, smoothed.variables)
        check_choice("covariance", covariance, COVARIANCES)
        if covariance == "auto":
            covariance = "smoothed" if smoothed.covariance_rule == FIXED else "model"
        pca = fit if isinstance(fit, FPCA) else fpca(fit)
        if not any(own.n_components for own in pca):
            raise DataError(
                "No variable varies between subjects, so there is no joint component. "
                "fpca(fit).summary() gives the reason for each."
            )
        rule = weights if isinstance(weights, str) else "user"
        weights = variable_weights(pca, weights)
        return cls(pca, n_components, weights, rule, covariance, *fit_model(pca))

    def surface(self, j: int) -> np.ndarray:
        """The covariance of the variable at position `j` with itself; zero with no component."""
        own = self.pca.components[j]
        if self.covariance == "smoothed" and own.n_components:
            return self.pca.fit.covariance.source.marginals[j]
        return own.model.covariance()

    def model_moments(self, bases: Sequence[np.ndarray]) -> Moments:
        """The joint model's covariance of the weighted coefficients in these bases."""
        quadrature = trapezoid_weights(self.pca.grid)
        each = zip(bases, self.weights, self.pca, strict=True)
        return self.moments.mapped(
            [np.sqrt(w) * basis * quadrature @ own.model.eigenfunctions.T for basis, w, own in each]
        )

    def solve(self, bases: Sequence[np.ndarray], selection: str, basis: str) -> JointFPCA:
        """The components within each variable's orthonormal basis, of shape (b_j, R)."""
        fit, roots, p = self.pca.fit, np.sqrt(self.weights), len(bases)
        quadrature = trapezoid_weights(fit.grid)
        if self.covariance == "model":
            moments = self.model_moments(bases)
            variances = self.model_variances()
        else:
            weighted = [root * own for root, own in zip(roots, bases, strict=True)]
            moments = smoothed_moments(fit.covariance.source, weighted)
            variances = np.array([self.surface(j).diagonal() @ quadrature for j in range(p)])
        variances = np.maximum(variances, 0) * self.weights
        sizes = np.array([len(own) for own in bases])
        values, vectors = self._leading(moments, variances[sizes > 0].sum())

        pieces = np.split(vectors, np.cumsum(sizes)[:-1], axis=1)
        functions = np.stack(
            [piece @ own for piece, own in zip(pieces, bases, strict=True)], axis=1
        )
        functions *= signs(functions.reshape(len(values), -1), np.tile(quadrature, p))[
            :, None, None
        ]
        return JointFPCA(
            componentwise=self.pca,
            eigenvalues=values,
            eigenfunctions=functions / roots[:, None],
            weights=self.weights,
            variances=variances,
            selected=fit.variables[sizes > 0],
            truncated=self.n_components is not None,
            weight_rule=self.weight_rule,
            selection_rule=selection,
            basis=basis,
            covariance_method=self.covariance,
            groups=self.groups,
            borrowed=self.borrowed,
        )

    def model_variances(self) -> np.ndarray:
        """Each variable's integrated variance under the joint model, of shape (p,)."""
        sizes = [len(own.model.eigenvalues) for own in self.pca]
        variable = np.repeat(np.arange(len(sizes)), sizes)
        return np.bincount(variable, self.moments.variances(), len(sizes))

    def _leading(self, moments: Moments, total: float) -> tuple[np.ndarray, np.ndarray]:
        """The eigenpairs that `n_components` asks for; a share is of the `total` variance."""
        wanted, most = self.n_components or _USUAL_SHARE, len(self.pca.subjects) - 1
        count = int(wanted) or min(_MOST_USUAL_COMPONENTS, most)
        while True:
            shape = count, len(self.pca), len(self.pca.grid)
            check_size("The eigenfunctions", shape, "Ask for fewer components.")
            values, vectors = moments.leading(count)
            if wanted >= 1 or not len(values):
                if len(values) < max(wanted, 1):
                    raise HdfdaError(
                        f"n_components={self.n_components} is too many: the covariance has only "
                        f"{len(values)} positive eigenvalues. Ask for fewer."
                    )
                return values, vectors
            enough = int(np.searchsorted(np.cumsum(values), wanted * total)) + 1
            if enough <= len(values) or self.n_components is None:
                return values[:enough], vectors[:enough]
            if len(values) < count or count == most:
                warnings.warn(
                    f"All {len(values)} components that can be estimated were kept. They explain "
                    f"{values.sum() / total:.2%} of the variance, less than n_components asks for.",
                    HdfdaWarning,
                    stacklevel=4,
                )
                return values, vectors
            count = min(4 * count, most)
