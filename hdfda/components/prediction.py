"""Scores, fitted curves and intervals from one variable's components."""

from statistics import NormalDist

import numpy as np

from hdfda.components.components import Components
from hdfda.components.linear import quadratic_forms
from hdfda.components.scores import check_each_integrable
from hdfda.components.seen import Seen
from hdfda.data.status import OK
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request
from hdfda.smoothing.binning import Binning


def scores_of(own: Components, seen: Seen) -> np.ndarray:
    """Scores of other curves of the variable, of shape (n, d)."""
    if not own.n_components:
        return np.empty((len(seen.subjects), 0))
    if own.score_method == "trapezoid":
        check_each_integrable(sample := seen.sample(), own.variable, seen.subjects)
        scores = own.model.trapezoid_scores(sample)
    elif own.link and seen.posterior:
        curves = seen.posterior.on_grid(own.grid).values - seen.covariate_effects(own.grid)
        scores = own.link.project(curves, own.model) * seen.observed[:, None]
    else:
        scores = own.model.pace(seen.recorded)
    return scores[:, : own.n_components]


def curves_of(own: Components, seen: Seen, scores: np.ndarray | None = None) -> np.ndarray:
    """The (n, R) fitted curves, of subjects whose `scores` may be known."""
    if seen.posterior is not None and not own.truncated:
        return seen.posterior.on_grid(own.grid).values
    scores = scores_of(own, seen) if scores is None else scores
    return seen.within_family(
        own.mean + seen.covariate_effects(own.grid) + scores @ own.eigenfunctions
    )


def predictions(
    own: Components, seen: Seen, request: Request, scores: np.ndarray | None = None
) -> np.ndarray:
    """Fitted values, medians, and lower and upper limits, of shape (4, n_rows)."""
    if seen.posterior is None:
        means, covariance = own.model.posterior(seen.recorded)
        best = linear_prediction(own, means, own.model.with_uncertainty(covariance), request)
    else:
        best = predicted(seen.posterior, request)
    if not own.truncated:
        return best
    return recentred(own, best, curves_of(own, seen, scores), seen, request)


def recentred(
    own: Components, best: np.ndarray, curves: np.ndarray, seen: Seen, request: Request
) -> np.ndarray:
    """The `best` predictions, moved onto truncated (n, R) `curves` and widened by the move."""
    fitted = Binning.of(request.times, own.grid).along(curves, request.subject)
    if seen.posterior is not None:
        fitted = fitted * seen.posterior.depth(*request[:3])
    bias = NormalDist().inv_cdf(0.5 + request.level / 2) * (best[0] - fitted)
    limits = fitted + np.array([[-1], [1]]) * np.hypot(best[2:] - best[0], bias)
    return seen.within_family(np.vstack([fitted, fitted, limits]))


def linear_prediction(
    own: Components, scores: np.ndarray, covariance: np.ndarray, request: Request
) -> np.ndarray:
    """As `predictions`, from all the model's K `scores` and their conditional `covariance`."""
    binning = Binning.of(request.times, own.grid)
    basis = binning.interpolate(own.model.eigenfunctions).T
    fitted = binning.interpolate(own.mean) + np.vecdot(scores[request.subject], basis)
    # With no component, what is taken for noise may all belong to the curve.
    noise = (request.with_noise + (own.status != OK)) * own.noise_variance
    variance = quadratic_forms(covariance, request.subject, basis) + noise + request.unseen
    reach = NormalDist().inv_cdf(0.5 + request.level / 2) * np.sqrt(variance)
    return np.array([fitted, fitted, fitted - reach, fitted + reach])
