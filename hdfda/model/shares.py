"""How a variable's latent variance splits among the formula, subjects, replicates and errors."""

import numpy as np

from hdfda.model.covariance import curve_covariance
from hdfda.model.parameters import MEAN, Parameters
from hdfda.model.posterior import Posterior

SOURCES = ["formula", "between_subjects", "within_subjects", "error"]


def variance_shares(posterior: Posterior) -> np.ndarray:
    """The share of each of the `SOURCES`, averaged over the observations; (4,)."""
    own, seen = posterior.parameters, posterior.seen
    latent, time = own.latent, seen.schedule.rows.time
    values = seen.design @ latent.functions.T
    system = latent.system(values)
    squares = np.mean(system.loadings[time] ** 2, axis=0)
    within = squares[latent.n_static :].sum() * (len(latent.levels) > 1)
    random = np.array([squares.sum() - within, within, system.noise[time].mean()])
    explained = np.mean((seen.means(values) - values[time, MEAN]) ** 2)
    parts = np.append(explained, random / (1 - 2 * latent.tails))
    return parts / parts.sum()


def within_components(
    own: Parameters, grid: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading shares of the replicates' latent covariance, and their (count, R) functions."""
    latent, times = own.latent, own.scaled(grid)
    both = [latent.loadings(own.basis.design(times) @ latent.functions.T)] * 2, [times] * 2
    within = curve_covariance(latent, *both, of_replicate=True) - curve_covariance(latent, *both)
    roots = np.sqrt(np.trapezoid(np.eye(len(grid)), grid))
    values, vectors = np.linalg.eigh(within * np.outer(roots, roots))
    functions = vectors.T[::-1][:count] / roots
    largest = np.take_along_axis(functions, abs(functions).argmax(axis=1)[:, None], axis=1)
    return values[::-1][:count] / values.sum(), functions * np.sign(largest)
