"""Principal components of a variable on the data's scale, from its likelihood model.

The covariance is that of the subjects' fitted curves plus their average conditional covariance.
For dense, precise curves it is thus the sample's, whatever the model's priors.
"""

from dataclasses import dataclass

import numpy as np

from hdfda.arrays import Frozen
from hdfda.components.linear import CurveModel, eigenpairs
from hdfda.model.mean import PopulationMean
from hdfda.model.posterior import Fitted, Posterior
from hdfda.smoothing.grid import trapezoid_weights

_FEWEST_KEPT, _MOST_KEPT = 20, 48  # eigenpairs, by the length of the usual curve


@dataclass(frozen=True, eq=False, repr=False)
class Link(Frozen):
    """The (R,) average fitted curve, or `centre`, from which a variable's scores are measured."""

    centre: np.ndarray

    def project(self, curves: np.ndarray, model: CurveModel) -> np.ndarray:
        """The (n, K) scores of (n, R) fitted `curves`, on the components of `model`."""
        return (curves - self.centre) @ (model.eigenfunctions * trapezoid_weights(model.grid)).T


def decompose(posterior: Posterior, grid: np.ndarray) -> tuple[CurveModel, Link, np.ndarray, float]:
    """The model on `grid`, its link, the (n, R) fitted curves, and their mean squared error."""
    fitted = posterior.on_grid(grid, with_covariance=True)
    mean = PopulationMean(posterior, grid, known=fitted)
    shares = mean.shares
    variances = shares @ fitted.variances
    curves = fitted.values - posterior.covariate_effects(grid)
    centre = shares @ curves
    centred = curves - centre
    covariance = centred.T * shares @ centred / max(1 - shares @ shares, 0.5)
    values, functions = eigenpairs(covariance + unknown_covariance(fitted, variances), grid)

    counts = posterior.sample.visit_counts
    count = int(np.clip(np.median(counts[counts > 0]), _FEWEST_KEPT, _MOST_KEPT))
    middle = mean.estimate - (mean.average - centre)
    kept = values[:count].copy(), functions[:count].copy()  # a view would keep all R of them
    model = CurveModel(grid, middle, *kept, mean.noise_variance)
    return model, Link(centre), curves, float(variances @ trapezoid_weights(grid))


def unknown_covariance(fitted: Fitted, variances: np.ndarray) -> np.ndarray:
    """A usual curve's (R, R) covariance given its observations, with these (R,) `variances`."""
    stretch = np.sqrt(variances / np.maximum(fitted.covariance.diagonal(), 1e-300))
    return fitted.covariance * np.outer(stretch, stretch)
