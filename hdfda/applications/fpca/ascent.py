"""One step up the penalised likelihood of the refined model.

All parts move at once, after the same unexplained variance. So each goes only part of its way:
that is what the fractional powers are for. They set the pace, not the point that is reached.
"""

from typing import NamedTuple

import numpy as np

from hdfda.applications.fpca.basis import Kernels
from hdfda.applications.fpca.likelihood import Likelihood, Terms

_LEAST_FREEDOM = 10  # of the Student distribution of whole curves
_LEAST_NOISE = 1e-9  # as a share of the variance; less cannot be told from rounding
_NOISE_LIFT = 2.0  # degrees of freedom of a prior that keeps a poorly known noise off zero
_LEAST_PROCESS = 1e-7  # as a share of the noise; keeps every eigenvalue a usable number
_MOMENTUM = 0.8
_LEAST_GAIN = 1e-4  # a factor is dropped once observations reveal less of its scores than this
_PRIOR_ROOM = 5.0  # the most that a factor's prior variance may exceed its mean square by


class State(NamedTuple):
    """The model between steps, in units of the residuals' standard deviation.

    Attributes
    ----------
    shapes : ndarray of shape (1 + d, K)
        Coefficients of the mean, and of each factor.
    priors : ndarray of shape (1 + d, M)
        Weights of the shape kernels in each one's prior.
    doubts : ndarray of shape (1 + d, K, K)
        Their posterior covariances.
    dispersion : ndarray of shape (1 + d,)
        What each one's likelihood is divided by, for heavy tails.
    process, drift : ndarray of shape (M',)
        Weights of the process kernels, and the factors that they last changed by.
    noise : float
    """

    shapes: np.ndarray
    priors: np.ndarray
    doubts: np.ndarray
    dispersion: np.ndarray
    process: np.ndarray
    drift: np.ndarray
    noise: float

    def covariance(self, kernels: Kernels) -> np.ndarray:
        """The covariance of a curve's coefficients, of shape (K, K)."""
        return _mix(self.process, kernels.process) + self.shapes[1:].T @ self.shapes[1:]


class _Scoring(NamedTuple):
    """What the data say of the mean and of each factor.

    Attributes
    ----------
    gradients : ndarray of shape (1 + d, K)
    information : ndarray of shape (1 + d, K, K)
        Fisher's.
    brake : ndarray of shape (1 + d, K, K)
        Curvature to add for a step, as EM has it. Fisher's vanishes with a factor and overlooks
        an extreme subject, so plain scoring would overshoot.
    kurtosis : ndarray of shape (1 + d,)
        Of the scores, as a multiple of a Gaussian's.
    """

    gradients: np.ndarray
    information: np.ndarray
    brake: np.ndarray
    kurtosis: np.ndarray


def step(state: State, likelihood: Likelihood, weights: np.ndarray, kernels: Kernels) -> State:
    """Move every part of the model once. `weights`, of shape (n,), are the user's."""
    terms = likelihood.terms(state.shapes[0], state.covariance(kernels), state.noise)
    trust = _trust(terms.distance, likelihood.lengths, weights)
    # A variance is scaled by what is seen over what is expected, which is 1 at the maximum.
    seen = (terms.pull.T * (weights * trust)) @ terms.pull
    expected = _mix(weights, terms.precision)
    process_ratio = _ratio(_traces(seen, kernels.process), _traces(expected, kernels.process))
    noise_seen = (weights * trust) @ terms.noise_seen + _NOISE_LIFT / state.noise
    noise_ratio = _ratio(noise_seen, weights @ terms.noise_expected)
    state = _move_shapes(state, _scoring(state.shapes[1:], terms, weights, trust), kernels)

    noise = max(float(state.noise * noise_ratio**0.8), _LEAST_NOISE)
    # A part of the process that is not needed fades only slowly, so a steady trend is followed up.
    drift = process_ratio**0.6 * np.clip(state.drift, 1 / 1.5, 1.5) ** _MOMENTUM
    gains = np.vecdot(state.shapes @ expected, state.shapes) / weights.sum()
    alive = np.append(True, gains[1:] > _LEAST_GAIN)
    return State(
        state.shapes[alive],
        state.priors[alive],
        state.doubts[alive],
        state.dispersion[alive],
        np.maximum(state.process * drift, _LEAST_PROCESS * noise),
        drift,
        noise,
    )


def _move_shapes(state: State, scoring: _Scoring, kernels: Kernels) -> State:
    """Refit the priors of the mean and the factors, then take a braked scoring step."""
    gradients, information, brake, kurtosis = scoring
    # Heavy-tailed scores mean that a factor rests on few subjects. Believe it that much less.
    dispersion = np.maximum(kurtosis, 1.0) ** 0.4 * state.dispersion**0.6
    information = information / dispersion[:, None, None]
    targets = gradients / dispersion[:, None] + _apply(information, state.shapes)

    priors = state.priors
    for _ in range(2):
        shrinkage, doubts = _posterior(priors, information, kernels.shape)
        pull = _apply(shrinkage, targets)
        seen = _traces(pull[:, :, None] * pull[:, None], kernels.shape)
        ratios = _ratio(seen, _traces(shrinkage @ information, kernels.shape))
        priors = priors * np.clip(ratios, 0.2, 5) ** 0.7
        # A faint factor has almost no information, and that must not let its prior run free.
        room = _PRIOR_ROOM * np.mean(state.shapes[1:] ** 2, axis=1) / priors[1:].sum(axis=1)
        priors[1:] *= np.clip(room, 1e-3, 1)[:, None]

    brake = brake / dispersion[:, None, None]
    braked = _posterior(priors, information + brake, kernels.shape)[1]
    moves = _apply(braked, targets + _apply(brake, state.shapes)) - state.shapes
    shapes = state.shapes + 0.75 * moves
    return state._replace(shapes=shapes, priors=priors, doubts=doubts, dispersion=dispersion)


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


def _scoring(factors: np.ndarray, terms: Terms, weights: np.ndarray, trust: np.ndarray) -> _Scoring:
    n, size = terms.pull.shape
    pushes = (factors @ terms.precision.reshape(n * size, size).T).reshape(len(factors), n, size)
    scores = np.vstack([np.ones(n), factors @ terms.pull.T])
    gains = np.vstack([trust, _apply(pushes, factors)])
    gradients = (scores * (weights * trust)) @ terms.pull
    gradients[1:] -= weights @ pushes
    information = _mix(gains * weights, terms.precision)
    information[1:] += (pushes.mT * weights) @ pushes
    squares = trust * scores**2 + 1 - gains  # each score's expected square, given its curve
    squares[0] = 0.0
    kurtosis = _ratio(np.square(scores**2) @ weights, 3 * gains**2 @ weights)
    kurtosis[0] = 1.0
    return _Scoring(gradients, information, _mix(squares * weights, terms.precision), kurtosis)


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


def _ratio(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.maximum(seen, 1e-12) / np.maximum(expected, 1e-12)
