"""Refine a smoothed model by penalised likelihood.

The covariance is a stationary process plus a few smooth factors. The process is cheap to estimate
and has full rank, so it carries rough curves and thin data; the factors take whatever more the
data show. The mean and each factor have a Gaussian prior whose smoothness and size are fitted by
marginal likelihood too, so a factor that is not needed shrinks to nothing.
"""

from typing import NamedTuple

import numpy as np

from hdfda.applications.fpca.basis import Basis, choose_basis
from hdfda.applications.fpca.likelihood import Likelihood, Terms
from hdfda.applications.fpca.model import CurveModel, eigenpairs
from hdfda.applications.fpca.spikes import SpikeLimits
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights

# A fixed count keeps the result a continuous function of the data. By then the errors on
# simulated curves are within a few percent of those after 60 steps.
_STEPS = 25
# All parts step at once towards the same unexplained variance, so each goes only part of the way.
_DAMPING = 0.6
_BRAKE = 1.0
_LEAST_FREEDOM = 10  # of the Student distribution of whole curves
_LEAST_NOISE = 1e-9  # as a share of the variance; less cannot be told from rounding


class _State(NamedTuple):
    """The model between steps, in units of the values' standard deviation.

    Attributes
    ----------
    shapes : ndarray of shape (1 + d, K)
        Coefficients of the mean, and of each factor.
    priors : ndarray of shape (1 + d, M)
        Weights of the shape kernels in each one's prior.
    doubts : ndarray of shape (1 + d, K, K)
        Their posterior covariances.
    process : ndarray of shape (M',)
        Weights of the process kernels.
    noise : float
    """

    shapes: np.ndarray
    priors: np.ndarray
    doubts: np.ndarray
    process: np.ndarray
    noise: float

    def covariance(self, process_kernels: np.ndarray) -> np.ndarray:
        return _mix(self.process, process_kernels) + self.shapes[1:].T @ self.shapes[1:]


def refined_model(
    sample: Sample, subject_weights: np.ndarray, start: CurveModel, resolution: float
) -> CurveModel:
    """Go on from the smoothed model `start`; `resolution` is the spread of its kernel."""
    grid, limits = start.grid, SpikeLimits.of(sample)
    sample = sample if limits is None else limits.cap(sample)
    basis = choose_basis(sample, grid, resolution)
    binning = Binning.of(sample.times, grid)
    offset = sample.values.mean() + _fine_detail(start, basis, binning)
    values = sample.values - binning.interpolate(offset)
    unit = np.sqrt(min(start.noise_variance, np.mean(values**2))) or np.sqrt(start.noise_variance)

    present = sample.counts > 0
    weights = subject_weights[present] / subject_weights[present].mean()
    design = binning.interpolate(basis.functions).T
    likelihood = Likelihood(sample.counts[present], design, values / unit)
    kernels = basis.process_kernels(), basis.shape_kernels()
    state = _initial(start, basis, offset, unit, *map(len, kernels))
    for _ in range(_STEPS):
        terms = likelihood.terms(state.shapes[0], state.covariance(kernels[0]), state.noise)
        trust = _trust(terms.distance, likelihood.lengths, weights)
        state = _step(state, terms, weights, trust, *kernels)

    functions = unit * basis.functions
    values, eigenfunctions = eigenpairs(
        functions.T @ state.covariance(kernels[0]) @ functions, grid
    )
    to_scores = eigenfunctions * trapezoid_weights(grid) @ functions.T
    return CurveModel(
        grid,
        offset + state.shapes[0] @ functions,
        values,
        eigenfunctions,
        float(state.noise * unit**2),
        uncertainty=to_scores @ state.doubts.sum(axis=0) @ to_scores.T,
        spike_limits=limits,
    )


def _fine_detail(start: CurveModel, basis: Basis, binning: Binning) -> np.ndarray:
    """What the smoothed mean has beyond the basis, as far as it stands out from noise; (R,)."""
    counts = binning.totals(np.ones(len(binning.left)))
    roots, mean = np.sqrt(counts + 0.01), start.mean - start.mean.mean()
    coefficients = np.linalg.lstsq((basis.functions * roots).T, mean * roots, rcond=1e-8)[0]
    detail = mean - coefficients @ basis.functions
    noise_energy = len(counts) * start.noise_variance
    return detail * (1 - noise_energy / max(counts @ detail**2, noise_energy))


def _initial(
    start: CurveModel, basis: Basis, offset: np.ndarray, unit: float, n_process: int, n_shape: int
) -> _State:
    """Share the variance between the smoothed components, the process and the noise."""
    size = len(basis.places)
    n_factors = min(max(size // 3, 6), size)
    factors = (start.eigenfunctions * np.sqrt(_DAMPING * start.eigenvalues)[:, None])[:n_factors]
    shapes = Binning.of(basis.places, start.grid).interpolate(
        np.vstack([start.mean - offset, factors])
    )
    shapes /= unit
    priors = np.outer(np.mean(shapes**2, axis=1) + 1e-3, np.full(n_shape, 1 / n_shape))
    return _State(shapes, priors, np.empty(0), np.full(n_process, 0.4 / n_process), 0.3)


def _trust(distance: np.ndarray, lengths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Student weights, (n,), so that a few erratic subjects do not set the shape for all.

    The degrees of freedom come from the distances' excess variance, so Gaussian curves get equal
    weights. The weights are scaled to leave the total variance as it is.
    """
    distance = np.maximum(distance, 1e-12)
    excess = weights @ ((distance - lengths) ** 2 - 2 * lengths)
    tails = np.clip(excess / (2 * weights @ (lengths * (lengths + 2.0))), 0, 1 / _LEAST_FREEDOM)
    trust = (1 + tails * lengths) / (1 + tails * distance)
    return trust * (weights @ distance) / (weights @ (trust * distance))


def _step(
    state: _State,
    terms: Terms,
    weights: np.ndarray,
    trust: np.ndarray,
    process_kernels: np.ndarray,
    shape_kernels: np.ndarray,
) -> _State:
    """Scale each variance by what is seen over what is expected, and score the shapes."""
    trusted = weights * trust
    seen = (terms.pull.T * trusted) @ terms.pull
    expected = _mix(weights, terms.precision)
    process = state.process * _ratio(
        _traces(seen, process_kernels), _traces(expected, process_kernels)
    )
    noise = state.noise * _ratio(trusted @ terms.noise_seen, weights @ terms.noise_expected, 0.8)

    gradients, information, spread = _scoring(state.shapes[1:], terms, weights, trust)
    targets = gradients + _apply(information, state.shapes)
    # Heavy tails make a factor's gradient vary more than its information says. Believe it less.
    doubts = _posterior(state.priors, information, shape_kernels)[1]
    dispersion = _ratio((doubts * spread).sum((1, 2)), (doubts * information).sum((1, 2)), 1.0)
    dispersion = np.append(1.0, np.maximum(dispersion[1:], 1.0))
    information, targets = information / dispersion[:, None, None], targets / dispersion[:, None]

    priors = state.priors
    for _ in range(2):
        shrinkage, doubts = _posterior(priors, information, shape_kernels)
        pull = _apply(shrinkage, targets)
        seen = _traces(pull[:, :, None] * pull[:, None], shape_kernels)
        ratios = _ratio(seen, _traces(shrinkage @ information, shape_kernels), 0.7)
        priors = priors * np.clip(ratios, 1 / 3, 3)
    # Fisher's information vanishes with a factor and ignores the others, so plain scoring would
    # overshoot. With the summed precision added, it bounds the curvature of all factors together.
    brake = np.append(0.0, _BRAKE / dispersion[1:])[:, None, None] * expected
    braked = _posterior(priors, information + brake, shape_kernels)[1]
    shapes = _apply(braked, targets + _apply(brake, state.shapes))
    return _State(shapes, priors, doubts, process, max(float(noise), _LEAST_NOISE))


def _scoring(
    factors: np.ndarray, terms: Terms, weights: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the mean and each factor: the gradient, Fisher's information, and the sandwich's meat."""
    n, size = terms.pull.shape
    pushes = (factors @ terms.precision.reshape(n * size, size).T).reshape(-1, n, size)
    loads = np.vstack([np.ones(n), factors @ terms.pull.T]) * trust
    each = loads[:, :, None] * terms.pull
    each[1:] -= pushes
    gradients = weights @ each
    each -= gradients[:, None] / weights.sum()
    gains = np.vstack([trust, _apply(pushes, factors)])
    information = _mix(gains * weights, terms.precision)
    information[1:] += (pushes.mT * weights) @ pushes
    return gradients, information, (each.mT * weights) @ each


def _posterior(
    priors: np.ndarray, information: np.ndarray, kernels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``(I + F C)^-1`` and the posterior covariance, for prior C; C itself may be singular."""
    prior = _mix(priors, kernels)
    shrinkage = np.linalg.inv(information @ prior + np.eye(prior.shape[-1]))
    return shrinkage, prior @ shrinkage


def _mix(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    flat = weights @ matrices.reshape(len(matrices), -1)
    return flat.reshape(weights.shape[:-1] + matrices.shape[1:])


def _traces(matrices: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    return matrices.reshape(*matrices.shape[:-2], -1) @ kernels.reshape(len(kernels), -1).T


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _ratio(seen: np.ndarray, expected: np.ndarray, power: float = _DAMPING) -> np.ndarray:
    return (np.maximum(seen, 1e-12) / np.maximum(expected, 1e-12)) ** power
