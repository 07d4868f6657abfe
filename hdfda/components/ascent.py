"""One step up the penalised likelihood of the refined model.

All parts move at once, after the same unexplained variance. So each goes only part of its way:
that is what the fractional powers are for. They set the pace, not the point that is reached.
"""

from typing import NamedTuple

import numpy as np

from hdfda.components.basis import Kernels
from hdfda.components.likelihood import Likelihood, Terms

_LEAST_FREEDOM = 10  # of the Student distribution of whole curves
LEAST_NOISE = 1e-6  # as a share of the variance; with less, rounding would steer the steps
_NOISE_LIFT = 2.0  # degrees of freedom of a prior that keeps a poorly known noise off zero
_LEAST_PROCESS = 1e-7  # as a share of the noise; keeps every eigenvalue a usable number
_MOMENTUM = 0.8
_LEAST_GAIN = 1e-4  # a factor is dropped once observations reveal less of its scores than this
_FEW_SUBJECTS = 20  # so few cannot show heavy tails, and a factor of theirs is believed half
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
        Of the scores, as a multiple of a Gaussian's; at least 1, and more if subjects are few.
    expected : ndarray of shape (K, K)
        The total precision of the curves.
    """

    gradients: np.ndarray
    information: np.ndarray
    brake: np.ndarray
    kurtosis: np.ndarray
    expected: np.ndarray


def step(state: State, likelihood: Likelihood, weights: np.ndarray, kernels: Kernels) -> State:
    """Move every part of the model once. `weights`, of shape (n,), are the user's."""
    terms = likelihood.terms(state.shapes[0], state.covariance(kernels), state.noise)
    trust, noise_trust = _trust(terms, state.noise, likelihood.lengths, weights)
    scoring = _scoring(state.shapes[1:], likelihood, terms, weights, trust)
    # A variance is scaled by what is seen over what is expected, which is 1 at the maximum.
    seen, expected = (terms.pull.T * (weights * trust)) @ terms.pull, scoring.expected
    process_ratio = _ratio(_traces(seen, kernels.process), _traces(expected, kernels.process))
    noise_seen = (weights * noise_trust) @ terms.noise_seen + _NOISE_LIFT / state.noise
    noise_ratio = _ratio(noise_seen, likelihood.by_design(weights) @ terms.noise_expected)
    state = _move_shapes(state, scoring, kernels)

    noise = max(float(state.noise * noise_ratio**0.8), LEAST_NOISE)
    # A part of the process that is not needed fades only slowly, so a steady trend is followed up.
    drift = process_ratio**0.6 * _within(state.drift, 1 / 1.5, 1.5) ** _MOMENTUM
    gains = np.vecdot(state.shapes @ expected, state.shapes) / weights.sum()
    alive = gains > _LEAST_GAIN
    alive[0] = True
    return State(
        state.shapes[alive],
        state.priors[alive],
        state.doubts[alive],
        state.dispersion[alive],
        np.maximum(state.process * drift, _LEAST_PROCESS * noise),
        drift,
        noise,
    )


def without_shrinkage(
    state: State, likelihood: Likelihood, weights: np.ndarray, kernels: Kernels
) -> State:
    """Give the factors and the level the covariance of their scores, as far as curves reveal them.

    A factor's prior pulls on its size as well as its shape, however sure the scores are. With this
    last step, dense and precise curves get the eigenvalues of their sample covariance.
    """
    terms = likelihood.terms(state.shapes[0], state.covariance(kernels), state.noise)
    level = np.full(state.shapes.shape[1], np.sqrt(state.process[0]))
    factors, shares = np.vstack([state.shapes[1:], level]), weights / weights.sum()
    scores = factors @ terms.pull.T
    revealed = factors @ _mix(likelihood.by_design(shares), terms.precision) @ factors.T
    excess, axes = np.linalg.eigh(revealed @ (scores * shares @ scores.T - revealed) @ revealed)
    factors = np.sqrt(np.maximum(1 + excess, 0))[:, None] * (axes.T @ factors)
    return state._replace(
        shapes=np.vstack([state.shapes[0], factors]), process=np.append(0.0, state.process[1:])
    )


def _move_shapes(state: State, scoring: _Scoring, kernels: Kernels) -> State:
    """Refit the priors of the mean and the factors, then take a braked scoring step."""
    gradients, information, brake, kurtosis, _ = scoring
    # Heavy-tailed scores mean that a factor rests on few subjects. Believe it that much less.
    dispersion = kurtosis**0.4 * state.dispersion**0.6
    information = information / dispersion[:, None, None]
    targets = gradients / dispersion[:, None] + _apply(information, state.shapes)

    priors = state.priors
    # A faint factor has almost no information, and that must not let its prior run free.
    room = _PRIOR_ROOM * np.vecdot(state.shapes, state.shapes)[1:] / state.shapes.shape[1]
    for _ in range(2):
        prior = _mix(priors, kernels.shape)
        shrinkage = np.linalg.inv(_plus_identity(information @ prior))  # the prior may be singular
        pull = _apply(shrinkage, targets)
        seen = np.vecdot(pull @ kernels.shape, pull).T
        ratios = _ratio(seen, _traces(shrinkage @ information, kernels.shape))
        priors = priors * _within(ratios, 0.2, 5) ** 0.7
        priors[1:] *= _within(room / priors[1:].sum(axis=1), 1e-3, 1)[:, None]
    doubts = prior @ shrinkage

    brake, prior = brake / dispersion[:, None, None], _mix(priors, kernels.shape)
    aims = (targets + _apply(brake, state.shapes))[..., None]
    braked = prior @ np.linalg.solve(_plus_identity((information + brake) @ prior), aims)
    shapes = state.shapes + 0.75 * (braked[..., 0] - state.shapes)
    return state._replace(shapes=shapes, priors=priors, doubts=doubts, dispersion=dispersion)


def _trust(
    terms: Terms, noise: float, lengths: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Student weights for the curves and for the noise, so that a few subjects do not set either.

    The degrees of freedom come from the distances' excess variance, so Gaussian curves get equal
    weights. The weights, of shape (n,), are scaled to leave the total variance as it is.
    """
    distance = np.maximum(terms.distance, 1e-12)
    total = weights @ distance
    lengths = lengths * min(total / (weights @ lengths), 1.0)  # exact curves vary in fewer ways
    excess = weights @ ((distance - lengths) ** 2 - 2 * lengths)
    tails = min(max(excess, 0) / (2 * weights @ (lengths * (lengths + 2))), 1 / _LEAST_FREEDOM)
    trust = (1 + tails * lengths) / (1 + tails * distance)
    trust *= total / (weights @ (trust * distance))
    # Where distances are mostly noise, quiet subjects gain weight, but their curves are no smaller.
    signal = distance - noise * terms.noise_seen
    inflation = max(_ratio(weights @ (trust * signal), weights @ signal), 1.0)
    return trust / inflation ** (1 - weights @ signal / total), trust


def _scoring(
    factors: np.ndarray,
    likelihood: Likelihood,
    terms: Terms,
    weights: np.ndarray,
    trust: np.ndarray,
) -> _Scoring:
    (d, size), n, m = factors.shape, len(weights), len(terms.precision)
    pushes = (factors @ terms.precision.reshape(m * size, size).T).reshape(d, m, size)
    scores, gains = np.ones((2, 1 + d, n))
    scores[1:] = factors @ terms.pull.T
    gains[0], gains[1:] = trust, likelihood.by_curve(_apply(pushes, factors))
    squares = scores**2
    # A factor that is too small has large scores, which must not pass for heavy tails.
    spread = np.maximum(_ratio(squares @ weights, gains @ weights), 1.0)
    kurtosis = _ratio(squares**2 @ weights, 3 * gains**2 @ weights) / spread**2
    kurtosis = np.maximum(kurtosis, 1.0) * (1 + _FEW_SUBJECTS / n)
    kurtosis[0] = 1.0
    squares = trust * squares + (1 - gains)  # each score's expected square, given its curve
    squares[0] = 1.0  # the mean has no brake, so its row serves for the total precision
    totals = _mix(likelihood.by_design(np.concatenate([gains, squares]) * weights), terms.precision)
    information, brake = totals[: 1 + d], totals[1 + d :]
    expected, brake[0] = brake[0].copy(), 0.0

    design_weights = likelihood.by_design(weights)
    gradients = (scores * (weights * trust)) @ terms.pull
    gradients[1:] -= design_weights @ pushes
    pushes *= np.sqrt(design_weights)[:, None]
    information[1:] += pushes.mT @ pushes
    return _Scoring(gradients, information, brake, kurtosis, expected)


def _plus_identity(matrices: np.ndarray) -> np.ndarray:
    matrices.reshape(len(matrices), -1)[:, :: matrices.shape[-1] + 1] += 1
    return matrices


def _within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """`np.clip`, whose checks would cost more than its work on arrays this small."""
    return np.minimum(np.maximum(values, low), high)


def _mix(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    flat = weights @ matrices.reshape(len(matrices), -1)
    return flat.reshape(weights.shape[:-1] + matrices.shape[1:])


def _traces(matrices: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    return matrices.reshape(*matrices.shape[:-2], -1) @ kernels.reshape(len(kernels), -1).T


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _ratio(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.maximum(seen, 1e-12) / np.maximum(expected, 1e-12)
