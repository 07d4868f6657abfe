"""Predictions of one variable on the data's scale, and their derivatives in time."""

import numpy as np

from hdfda.arrays import chunks
from hdfda.data.ordering import picked
from hdfda.model.parameters import LOG_NOISE, LOG_SCALE, MEAN
from hdfda.model.posterior import Posterior, Predictive
from hdfda.model.queries import Request

_ROWS_AT_ONCE = 2**15  # each has several matrices of the states


def predicted(
    posterior: Posterior, request: Request, predictive: Predictive | None = None
) -> np.ndarray:
    """Means, medians, and lower and upper limits, of shape (4, n_rows).

    A subject's curve is the expected value of an observation, given the latent curve: for a yes or
    no, its probability.
    """
    rows, output = request[:3], posterior.output
    predictive, depth = predictive or posterior.at(*rows), posterior.depth(*rows)
    mean = depth * output.expected(predictive.mean, predictive.variance + predictive.noise)[0]
    excess = predictive.observation_excess if request.with_noise else predictive.curve_excess
    limits = predictive.limits(request.level, predictive.variance + excess)
    quantiles = np.vstack([predictive.mean, limits])
    if request.with_noise:
        return np.vstack([mean, output.observed(quantiles, request.level, depth)])
    is_finite = np.isfinite(quantiles)
    expected = output.expected(np.where(is_finite, quantiles, 0.0), predictive.noise)[0]
    values = np.where(is_finite, depth * expected, output.to_value(quantiles))
    values[1:].sort(axis=0)  # on a bound they are equal but for rounding
    return np.vstack([mean, values])


def drawn(
    posterior: Posterior,
    request: Request,
    predictive: Predictive,
    normals: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Measurements at the quantiles of standard `normals`; both of shape (n_draws, n_rows)."""
    from scipy.special import ndtr, stdtrit

    students = np.copysign(stdtrit(predictive.freedom, ndtr(-abs(normals))), normals)
    variance = (predictive.variance + predictive.observation_excess) * (1 - 2 / predictive.freedom)
    latent = predictive.mean + students * np.sqrt(variance)
    return posterior.output.drawn(latent, posterior.depth(*request[:3]), rng)


def predicted_slopes(posterior: Posterior, request: Request) -> np.ndarray:
    """The exact derivatives of the means and the medians, and limits; of shape (4, n_rows).

    The rough process has no derivative, although its conditional mean has. The limits are those of
    the smooth part's, to first order in the transformation.
    """
    order, slopes = np.argsort(request.subject, kind="stable"), np.empty((4, len(request.times)))
    for part in chunks(len(order), _ROWS_AT_ONCE):
        rows = order[part]
        own = request.subject[rows], request.times[rows], picked(request.replicate, rows)
        slopes[:, rows] = _slopes(posterior, Request(*own, request.level, False))
    return slopes


def _slopes(posterior: Posterior, request: Request) -> np.ndarray:
    own, subject = posterior.parameters, request.subject
    latent, times = own.latent, own.scaled(request.times)
    signal = posterior.signal(*request[:3], with_states=True)
    predictive = posterior.predictive(signal, subject, request.times)
    scales = posterior.scales(signal.distances)
    values = own.basis.design(times) @ latent.functions.T
    slopes = own.basis.slopes(times, latent.functions)

    # The signal h's changes by (h' + A'h)'s dt, and by the states' innovations, of variance Q dt.
    h, moving = latent.loadings(values), slice(latent.n_lasting, None)
    drift = np.zeros((h.shape[1],) * 2)
    drift[moving, moving] = latent.kernel.drift()
    change = h @ drift
    change[:, latent.factor_states] += slopes[:, latent.factor_rows]
    change[:, moving] += slopes[:, LOG_SCALE, None] * h[:, moving]
    noise_slope = 2 * slopes[:, LOG_NOISE] * latent.noise**2 * np.exp(2 * values[:, LOG_NOISE])
    if request.replicate is None and len(latent.levels) > 1:  # a replicate's part is noise here
        within = slice(latent.n_static, None)
        noise_slope += 2 * np.vecdot(h[:, within], (change - h @ drift)[:, within])
        h[:, within] = change[:, within] = 0.0
    innovation = -h @ (drift + drift.T)

    a, r = signal.states[..., -1].swapaxes(0, 1)
    fall, later = signal.states[..., :-1].swapaxes(0, 1)
    filtered = np.eye(h.shape[1]) - fall
    covariance = filtered - filtered @ later @ filtered
    terms = posterior.seen.terms_at(subject, times, request.replicate)
    mean_slope = np.vecdot(slopes[:, MEAN : MEAN + latent.n_terms], terms)
    mean_slope += np.vecdot(change, a + _times(filtered, r)) + np.vecdot(innovation, r)
    variance_slope = 2 * np.vecdot(change, _times(covariance, h)) + np.vecdot(innovation, h)
    variance_slope -= 2 * np.vecdot(innovation, _times(later @ filtered, h))

    change[:, latent.n_lasting] = 0.0
    error = scales[subject] * np.maximum(np.vecdot(change, _times(covariance, change)), 0.0)
    error += np.sum(own.basis.slopes(times, own.mean_root[: own.basis.size].T) ** 2, axis=1)
    reach = predictive.limits(request.level, error) - predictive.mean
    # By Price's theorem, an expectation's derivative in the variance is half its second one.
    variances = [predictive.variance + predictive.noise, predictive.noise]
    _, first, second = posterior.output.expected(predictive.mean, np.array(variances))
    growth = scales[subject] * np.array([variance_slope + noise_slope, noise_slope])
    mean, median = first * mean_slope + 0.5 * second * growth
    depth = posterior.depth(*request[:3])
    return np.vstack([mean, median, mean + first[0] * reach]) * depth / own.span


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
