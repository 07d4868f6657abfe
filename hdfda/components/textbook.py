"""The textbook model: eigenpairs of the smoothed surface, and noise from its diagonal."""

from dataclasses import replace

import numpy as np

from hdfda.components.linear import CurveModel, eigenpairs
from hdfda.components.noise import diagonal_noise_variance
from hdfda.data.sample import Sample
from hdfda.smoothing.result import Smoothed

# Noise below this share of the variance cannot be told from rounding when scores are solved for.
LEAST_NOISE = 1e-10


def textbook_model(
    fit: Smoothed, j: int, sample: Sample, with_components: bool
) -> tuple[CurveModel, str]:
    """The model of the variable at position `j`, and how its noise variance was found."""
    if fit.weights == "user":
        sample = sample.where(fit.covariance.source.weights[j][sample.subject] > 0)
    residuals = sample.values - np.interp(sample.times, fit.grid, fit.mean[j])
    total = float(np.mean(residuals**2)) if len(sample) else 0.0
    # `sample` is cut to the domain, so it may hold less than the variable's status says.
    is_followed = with_components and total > 0
    is_followed = is_followed and sample.visit_counts.max() > 1 and np.ptp(sample.subject) > 0
    # Subjects that all follow one line leave a surface of rounding errors, not of components.
    negligible = 1e-20 * sample.values.var() * np.ptp(fit.grid) if is_followed else np.inf
    pairs = eigenpairs(fit.covariance.source.marginals[j], fit.grid, negligible)
    start = CurveModel(fit.grid, fit.mean[j], *pairs, total)
    if not len(start.eigenvalues):
        return start, "all residual variance"
    noise = diagonal_noise_variance(fit.covariance.source, j)
    if noise is not None and noise > LEAST_NOISE * start.noise_variance:
        return replace(start, noise_variance=noise), "diagonal"
    cause = "had too little data" if noise is None else f"gave {noise:.3g}"
    model = replace(start, noise_variance=_likeliest_noise(start, sample))
    return model, f"likelihood, as the diagonal {cause}"


def _likeliest_noise(start: CurveModel, sample: Sample) -> float:
    """Maximise the Gaussian likelihood over the noise variance alone, on a fine ladder."""
    precision, information = start.evidence(sample)
    roots = np.sqrt(start.eigenvalues)
    gains, axes = np.linalg.eigh(precision * np.outer(roots, roots))
    gains = np.maximum(gains, 0.0)
    explained = ((information * roots)[:, None] @ axes)[:, 0] ** 2

    def deviance(share: float) -> float:
        misfit = (len(sample) - (explained / (gains + share)).sum()) / share
        return len(sample) * np.log(share) + np.log1p(gains / share).sum() + misfit

    coarse = min(np.geomspace(1, LEAST_NOISE, 41), key=deviance)
    return float(min(coarse * np.geomspace(1.8, 1 / 1.8, 41), key=deviance)) * start.noise_variance
