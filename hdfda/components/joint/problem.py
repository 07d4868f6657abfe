"""What multivariate and sparse FPCA share: the joint model, and the eigenproblem in any basis."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdfda.arrays import check_size
from hdfda.components.counts import check_n_components
from hdfda.components.fit import fpca
from hdfda.components.joint.curves import expected_moments
from hdfda.components.joint.moments import Moments, smoothed_moments
from hdfda.components.joint.result import JointFPCA, ModelledJointFPCA
from hdfda.components.joint.weights import parse_weights, variable_weights
from hdfda.components.linear import signs
from hdfda.components.result import FPCA
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, check_choice, check_type
from hdfda.joint.fit import joint_model
from hdfda.joint.result import JointModel
from hdfda.model.result import Model
from hdfda.smoothing.bandwidths import FIXED
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.result import Smoothed

COVARIANCES = ("auto", "model", "smoothed")

_USUAL_SCORES = 20  # of one variable
_USUAL_SHARE = 0.9
_FEWEST_USUAL_COMPONENTS = 4
_MOST_USUAL_COMPONENTS = 50


def check_fit(fit: object) -> None:
    """Refuse anything that has no components to give."""
    if not isinstance(fit, Model | FPCA):
        check_type("fit", fit, Smoothed, "hdfda.smooth(curves), or give hdfda.fit(curves)")


@dataclass(frozen=True, eq=False)
class Problem:
    """Checked options and the joint model: all that does not depend on the basis."""

    pca: FPCA
    n_components: float | None
    weights: np.ndarray
    weight_rule: str
    covariance: str
    joint: JointModel
    own_scores: list[np.ndarray]
    moments: Moments

    @classmethod
    def of(
        cls,
        fit: Smoothed | Model | FPCA,
        n_components: Any,
        weights: Any,
        covariance: str,
    ) -> "Problem":
        """Check the options that both methods take, then fit."""
        check_fit(fit)
        check_n_components(n_components)
        if (n_components or 0) >= (n := len(fit.subjects)):
            raise HdfdaError(
                f"n_components={n_components} is too many: {n} subjects give at most {n - 1}."
            )
        weights = parse_weights(weights, fit.variables)
        check_choice("covariance", covariance, COVARIANCES)
        shape = 4, n, len(fit.variables), _USUAL_SCORES
        check_size("The working copies of the scores", shape, "Use fewer subjects or variables.")
        source = fit._source if isinstance(fit, FPCA) else fit
        if covariance == "auto":
            is_exact = isinstance(source, Smoothed) and source.covariance_rule == FIXED
            covariance = "smoothed" if is_exact else "model"
        pca = fit if isinstance(fit, FPCA) and fit.model else fpca(source)
        assert pca.model is not None
        if not any(own.n_components for own in pca):
            raise DataError(
                "No variable varies between subjects, so there is no joint component. "
                "fpca(fit).summary() gives the reason for each."
            )
        rule = weights if isinstance(weights, str) else "user"
        weights = variable_weights(pca, weights)
        joint = joint_model(pca.model)
        moments = expected_moments(pca, joint)
        return cls(pca, n_components, weights, rule, covariance, joint, *moments)

    def surface(self, j: int) -> np.ndarray:
        """The covariance of the variable at position `j` with itself; zero with no component."""
        own = self.pca.components[j]
        if self.covariance == "smoothed" and own.n_components:
            return self.pca.fit.covariance.source.marginals[j]
        return own.model.covariance()

    def model_moments(self, bases: Sequence[np.ndarray]) -> Moments:
        """The joint model's covariance of the weighted coefficients in these bases."""
        quadrature = trapezoid_weights(self.pca.grid)
        maps = []
        for basis, weight, own in zip(bases, self.weights, self.pca, strict=True):
            overlaps = basis * quadrature @ own.model.eigenfunctions.T
            # Rounding errors would fill in a matrix that is diagonal for the model's own basis.
            maps.append(np.sqrt(weight) * np.where(abs(overlaps) > 1e-12, overlaps, 0.0))
        return self.moments.mapped(maps)

    def solve(self, bases: Sequence[np.ndarray], selection: str, basis: str) -> JointFPCA:
        """The components within each variable's orthonormal basis, of shape (b_j, R)."""
        pca, roots, p = self.pca, np.sqrt(self.weights), len(bases)
        quadrature = trapezoid_weights(pca.grid)
        if self.covariance == "model":
            moments = self.model_moments(bases)
            variances = self.model_variances()
        else:
            weighted = [root * own for root, own in zip(roots, bases, strict=True)]
            moments = smoothed_moments(pca.fit.covariance.source, weighted)
            variances = np.array([self.surface(j).diagonal() @ quadrature for j in range(p)])
        variances = np.maximum(variances, 0) * self.weights
        sizes = np.array([len(own) for own in bases])
        values, vectors = self._leading(moments, variances[sizes > 0].sum())

        pieces = np.split(vectors, np.cumsum(sizes)[:-1], axis=1)
        functions = np.stack(
            [piece @ own for piece, own in zip(pieces, bases, strict=True)], axis=1
        )
        flat = functions.reshape(len(values), -1)
        functions *= signs(flat, np.tile(quadrature, p))[:, None, None]
        return ModelledJointFPCA(
            componentwise=self.pca,
            eigenvalues=values,
            eigenfunctions=functions / roots[:, None],
            weights=self.weights,
            variances=variances,
            selected=pca.variables[sizes > 0],
            truncated=self.n_components is not None,
            weight_rule=self.weight_rule,
            selection_rule=selection,
            basis=basis,
            covariance_method=self.covariance,
            joint=self.joint,
            own_scores=tuple(self.own_scores),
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
            if self.n_components is None:
                enough = max(enough, _FEWEST_USUAL_COMPONENTS)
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
