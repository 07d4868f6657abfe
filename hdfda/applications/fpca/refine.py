"""Refine a smoothed model by maximum likelihood."""

import numpy as np

from hdfda.applications.fpca.model import CurveModel, eigenpairs
from hdfda.applications.fpca.textbook import LEAST_NOISE
from hdfda.data.sample import Sample

_MOST_COMPONENTS = 6
_STEPS = 40


def refined_model(sample: Sample, subject_weights: np.ndarray, start: CurveModel) -> CurveModel:
    """Fit the score covariance and the noise variance by EM, within the smoothed eigenbasis."""
    size = min(len(start.eigenvalues), _MOST_COMPONENTS)
    precision, information = start.evidence(sample)
    precision, information = precision[:, :size, :size], information[:, :size]
    weights = subject_weights * (sample.counts > 0)
    residuals = sample.values - np.interp(sample.times, start.grid, start.mean)
    energy = weights[sample.subject] @ residuals**2 / start.noise_variance
    covariance, noise = np.diag(start.eigenvalues[:size]), 0.3
    for _ in range(_STEPS):
        spread = np.linalg.inv(precision / noise + np.linalg.inv(covariance))
        scores = (spread @ information[:, :, None])[:, :, 0] / noise
        moments = (spread + scores[:, :, None] * scores[:, None]) * weights[:, None, None]
        covariance = moments.sum(axis=0) / weights.sum()
        misfit = energy - 2 * np.vdot(weights[:, None] * scores, information)
        noise = max((misfit + np.vdot(moments, precision)) / (weights @ sample.counts), LEAST_NOISE)
    basis = start.eigenfunctions[:size]
    pairs = eigenpairs(basis.T @ covariance @ basis, start.grid)
    return CurveModel(start.grid, start.mean, *pairs, noise * start.noise_variance)
