"""Gaussian priors of the functions, whose size and smoothness come from marginal likelihood."""

from typing import NamedTuple

import numpy as np

from hdfda.model.bases import Modes

_BANDWIDTHS = 0.6 * 1.5 ** np.arange(14)  # in half cycles
_POWERS = np.array([1.0, 2.0])
_SIZES = 4.0 ** np.arange(-1, 21)  # the best determined mode's prior variance over its error's
_NEGLIGIBLE = 0.01  # a mode that would keep less than this share of its estimate is left out


class Rule(NamedTuple):
    """What is assumed of one kind of function before its data are seen.

    Attributes
    ----------
    n_free : int
        The leading modes that each have the prior mean square `widest`, whatever the data.
    widest : float
        The largest prior mean square of the function.
    least_evidence : float
        The log Bayes factor below which all the other modes are zero.
    """

    n_free: int
    widest: float
    least_evidence: float


class Prior(NamedTuple):
    """One function's prior, in coordinates whose posterior variance is about 1.

    Attributes
    ----------
    directions : ndarray of shape (k, K)
        What each coordinate adds to the spline coefficients.
    shares : ndarray of shape (k,)
        The data's part of its precision. The prior, whose mean is zero, has the rest.
    present, start : ndarray of shape (k,)
        Where the function is, and about where its posterior mean will be.
    """

    directions: np.ndarray
    shares: np.ndarray
    present: np.ndarray
    start: np.ndarray


def fitted_prior(
    rule: Rule, modes: Modes, function: np.ndarray, slope: np.ndarray, information: np.ndarray
) -> Prior:
    """The prior of the function with the (K,) coefficients `function`.

    There the log likelihood has the (K,) gradient `slope`, and the curvature `information` in each
    of the leading modes. A Newton step gives their unpenalised estimates.
    """
    count, roots = len(information), np.sqrt(information)
    directions = modes.directions[:count] / roots[:, None]
    present = function @ modes.analysis[:, :count] * roots
    estimates = present + directions @ slope
    precisions = modes.information[:count] * information
    shares = shrinkage(rule, estimates, precisions, modes.frequencies[:count])
    kept = shares > _NEGLIGIBLE
    deviations = np.sqrt(shares[kept])
    points = present[kept] / deviations, estimates[kept] * deviations
    return Prior(directions[kept] * deviations[:, None], shares[kept], *points)


def shrinkage(
    rule: Rule, estimates: np.ndarray, precisions: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """The share of each of the `estimates`, of unit error variance, that its posterior mean keeps.

    A prior gives mode l the variance ``v_l = size * spectrum(frequency_l) * precision_l``, and so
    keeps ``v_l / (1 + v_l)``. That is averaged over a ladder of sizes and spectra, each weighted by
    its marginal likelihood.
    """
    shares, rest = 1 / (1 + 1 / (rule.widest * precisions)), slice(rule.n_free, None)
    if len(squares := frequencies[rest] ** 2):
        bandwidths = _BANDWIDTHS[: np.searchsorted(_BANDWIDTHS**2, squares.max()) + 1, None]
        spectra = np.vstack([-0.5 * squares / bandwidths**2, -np.outer(_POWERS, np.log1p(squares))])
        spectra += np.log(precisions[rest])
        spectra = np.exp(np.maximum(spectra - spectra.max(axis=1, keepdims=True), -100))
        sizes = np.minimum(_SIZES[:, None], rule.widest / (spectra @ (1 / precisions[rest])))
        variances = (sizes[..., None] * spectra).reshape(-1, len(squares))
        kept = variances / (1 + variances)
        evidence = 0.5 * (kept @ estimates[rest] ** 2 - np.log1p(variances).sum(axis=1))
        chances = np.exp(evidence - evidence.max())
        is_needed = evidence.max() + np.log(chances.mean()) > rule.least_evidence
        shares[rest] = is_needed * chances @ kept / chances.sum()
    return shares
