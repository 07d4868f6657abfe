"""Principal components of a variable on the data's scale, from its likelihood model.

The covariance is that of the subjects' fitted curves plus their average conditional covariance.
For dense, precise curves it is thus the sample's, whatever the model's priors.
"""

from dataclasses import dataclass

import numpy as np

from hdfda.arrays import Frozen
from hdfda.components.linear import CurveModel, eigenpairs
from hdfda.model.covariance import average_covariance
from hdfda.model.mean import PopulationMean
from hdfda.model.observations import student_weights
from hdfda.model.posterior import Posterior
from hdfda.smoothing.grid import trapezoid_weights

_FEWEST_KEPT, _MOST_KEPT = 20, 48  # eigenpairs, by the length of the usual curve


@dataclass(frozen=True, eq=False, repr=False)
class Link(Frozen):
    """How a variable's components on the data's scale relate to its latent curves.

    Attributes
    ----------
    centre : ndarray of shape (R,)
        The average fitted curve, from which scores are measured.
    slope : ndarray of shape (R,)
        The average derivative of a fitted value in the latent one.
    latent : CurveModel
        Of the latent curves around their mean, in which the variables are compared.
    """

    centre: np.ndarray
    slope: np.ndarray
    latent: CurveModel

    def project(self, curves: np.ndarray, model: CurveModel) -> np.ndarray:
        """The (n, K) scores of (n, R) fitted `curves`, on the components of `model`."""
        return (curves - self.centre) @ (model.eigenfunctions * trapezoid_weights(model.grid)).T


def decompose(
    posterior: Posterior, grid: np.ndarray, offsets: np.ndarray | None = None
) -> tuple[CurveModel, Link, np.ndarray, float]:
    """The model on `grid`, its link, the (n, R) fitted curves, and their mean squared error.

    With (n, R) `offsets`, all are of the curves less those.
    """
    mean = PopulationMean(posterior, grid)
    fitted, shares = mean.fitted, mean.shares
    unknown, noise = average_covariance(posterior, grid)
    variances = shares @ fitted.variances
    stretch = np.sqrt(variances / np.maximum(unknown.diagonal(), 1e-300))
    curves = fitted.values if offsets is None else fitted.values - offsets
    centre = shares @ curves
    centred = curves - centre
    covariance = centred.T * shares @ centred / max(1 - shares @ shares, 0.5)
    covariance += unknown * np.outer(stretch, stretch)

    counts = posterior.sample.visit_counts
    count = int(np.clip(np.median(counts[counts > 0]), _FEWEST_KEPT, _MOST_KEPT))

    def linear(middle: np.ndarray, surface: np.ndarray, noise: float) -> CurveModel:
        values, functions = eigenpairs(surface, grid)
        return CurveModel(grid, middle, values[:count], functions[:count], noise)

    model = linear(mean.estimate - (mean.average - centre), covariance, mean.noise_variance)
    latent = linear(
        np.zeros(len(grid)), _scatter(posterior, fitted.deviations, shares) + unknown, noise
    )
    link = Link(centre, shares @ fitted.slopes, latent)
    return model, link, curves, float(variances @ trapezoid_weights(grid))


def _scatter(posterior: Posterior, deviations: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The covariance of (n, R) latent `deviations`, whose shape no few erratic subjects set.

    Student weights give the shape. The size is the plain one, so that scores have the variances
    that the joint model takes them to have.
    """
    tails, distances = posterior.parameters.latent.tails, posterior.at_observations()[0].distances
    weights = shares * student_weights(tails, posterior.sample.counts, distances)
    squares = np.sum(deviations**2, axis=1)
    return deviations.T * weights @ deviations * (shares @ squares / (weights @ squares or 1.0))
