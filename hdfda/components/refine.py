"""Refine a smoothed model by penalised likelihood.

The covariance is a stationary process plus a few smooth factors. The process is cheap to estimate
and has full rank, so it carries rough curves and thin data; the factors take whatever more the
data show. The mean and each factor have a Gaussian prior whose smoothness and size are fitted by
marginal likelihood too, so a factor that is not needed shrinks to nothing.
"""

import numpy as np

from hdfda.components.ascent import LEAST_NOISE, State, step, without_shrinkage
from hdfda.components.basis import Basis, Kernels, choose_basis
from hdfda.components.likelihood import Likelihood
from hdfda.components.model import CurveModel, eigenpairs
from hdfda.components.spikes import SpikeLimits
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import LEAST_LOAD, Binning
from hdfda.smoothing.grid import trapezoid_weights

# A fixed count keeps the result a continuous function of the data. Against 60 steps, the
# simulated curves' errors are the same to 3%, and the covariance's to about 10%, either way.
_STEPS = 20
_LAST_STEPS = 6
_ENOUGH_SUBJECTS = 400


def refined_model(
    sample: Sample, subject_weights: np.ndarray, start: CurveModel, resolution: float
) -> tuple[CurveModel, str]:
    """Go on from the smoothed model `start`, and say how the noise variance was found.

    `resolution` is the spread of the smoother's kernel.
    """
    grid, limits = start.grid, SpikeLimits.of(sample)
    if limits is not None:
        sample = limits.cap(sample)
        sample = sample.where(~limits.is_absurd(sample.values))
    basis = choose_basis(sample, grid, resolution)
    binning = Binning.of(sample.times, grid)
    offset = sample.values.mean() + _fine_detail(sample, start, basis, binning)
    values = sample.values - binning.interpolate(offset)
    unit = np.sqrt(min(start.noise_variance, np.mean(values**2))) or np.sqrt(start.noise_variance)

    present = sample.counts > 0
    weights = subject_weights / subject_weights[present].mean()
    kernels = basis.kernels(np.quantile(sample.gaps, 0.1))
    # As many factors as there are visit times would leave nothing to tell the noise by.
    n_factors = min(4 + len(basis.places) // 8, len(np.unique(sample.times)) - 1)
    state = _initial(start, basis, kernels, n_factors, offset, unit)
    for stride, n_steps in _stages(sample.counts):
        chosen = (np.cumsum(present) - 1) % stride == 0
        curves = sample.with_values(values / unit).where(chosen[sample.subject])
        likelihood = Likelihood(curves, grid, basis.functions)
        for _ in range(n_steps):
            state = step(state, likelihood, weights[likelihood.subjects], kernels)
    state = without_shrinkage(state, likelihood, weights[likelihood.subjects], kernels)

    functions = unit * basis.functions
    eigenvalues, eigenfunctions = eigenpairs(
        functions.T @ state.covariance(kernels) @ functions, grid
    )
    to_scores = eigenfunctions * trapezoid_weights(grid) @ functions.T
    model = CurveModel(
        grid,
        offset + state.shapes[0] @ functions,
        eigenvalues,
        eigenfunctions,
        float(state.noise * unit**2),
        uncertainty=to_scores @ state.doubts.sum(axis=0) @ to_scores.T,
        spike_limits=limits,
    )
    return model, "likelihood" if state.noise > LEAST_NOISE else "likelihood, at its lower limit"


def _stages(lengths: np.ndarray) -> list[tuple[int, int]]:
    """Strides through the subjects, with their steps. A part of many gets most of the way."""
    stride = int(np.count_nonzero(lengths > 1)) // _ENOUGH_SUBJECTS
    return [(1, _STEPS)] if stride < 2 else [(stride, _STEPS - _LAST_STEPS), (1, _LAST_STEPS)]


def _fine_detail(sample: Sample, start: CurveModel, basis: Basis, binning: Binning) -> np.ndarray:
    """What the smoothed mean has beyond the basis, as far as it stands out from noise; (R,)."""
    counts = binning.totals(np.ones(len(sample)))
    roots, mean = np.sqrt(counts + 0.01), start.mean - start.mean.mean()
    coefficients = np.linalg.lstsq((basis.functions * roots).T, mean * roots, rcond=1e-8)[0]
    detail = mean - coefficients @ basis.functions
    # Where every subject is seen at every time, only the rough part of the residuals can pass for
    # detail. Elsewhere all of them can, as the subjects change from one time to the next.
    steps = np.diff(sample.values - binning.interpolate(start.mean))[sample.follows]
    complete = min(
        np.mean(sample.counts[sample.counts > 0]) / np.count_nonzero(counts > LEAST_LOAD), 1.0
    )
    variance = complete * np.mean(steps**2) / 2 + (1 + 1e-9 - complete) * start.noise_variance
    noise_energy = 2 * len(counts) * variance
    return detail * (1 - noise_energy / max(counts @ detail**2, noise_energy))


def _initial(
    start: CurveModel,
    basis: Basis,
    kernels: Kernels,
    n_factors: int,
    offset: np.ndarray,
    unit: float,
) -> State:
    """Share the variance between the smoothed components, the process and the noise."""
    size = len(basis.places)
    factors = (start.eigenfunctions * np.sqrt(0.6 * start.eigenvalues)[:, None])[:n_factors]
    on_grid = np.vstack([start.mean - offset, factors]) / unit
    shapes = Binning.of(basis.places, start.grid).interpolate(on_grid)
    return State(
        shapes,
        priors=np.outer(np.mean(shapes**2, axis=1) + 1e-3, _even_shares(len(kernels.shape))),
        doubts=np.zeros((len(shapes), size, size)),
        dispersion=np.ones(len(shapes)),
        process=0.4 * _even_shares(len(kernels.process)),
        drift=np.ones(len(kernels.process)),
        noise=0.3,
    )


def _even_shares(count: int) -> np.ndarray:
    return np.full(count, 1 / count)
