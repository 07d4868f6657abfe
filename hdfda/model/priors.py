"""Gaussian priors of the functions, whose size and smoothness come from marginal likelihood."""

import math
from typing import NamedTuple

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.model.bases import Modes

_BANDWIDTHS = 0.6 * 1.5 ** np.arange(14)  # of Gaussian spectra, in half cycles
_POWERS = np.array([1.0, 2.0])  # of spectra that fall as one over 1 + frequency^2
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


class Priors(NamedTuple):
    """The priors of some functions, in k coordinates whose posterior variance is about 1.

    Attributes
    ----------
    owners : ndarray of shape (k,)
        Each coordinate's function, in rising order.
    directions : ndarray of shape (k, K)
        What it adds to that function's spline coefficients.
    shares : ndarray of shape (k,)
        The data's part of its precision. The prior, whose mean is zero, has the rest.
    present, start : ndarray of shape (k,)
        Where the function is, and about where its posterior mean will be.
    """

    owners: np.ndarray
    directions: np.ndarray
    shares: np.ndarray
    present: np.ndarray
    start: np.ndarray

    def where(self, marks: np.ndarray) -> "Priors":
        """Only the marked coordinates."""
        return Priors(*(own[marks] for own in self))


@compiled(is_brief=True)
def fitted_prior(
    owner: int, rule: Rule, modes: Modes, function: np.ndarray, slope: np.ndarray, known: np.ndarray
) -> Priors:
    """The prior of the function with the (K,) coefficients `function`.

    There the log likelihood has the (K,) gradient `slope`, and the curvature `known` in each of
    the leading modes. A Newton step gives their unpenalised estimates.
    """
    count, size = len(known), len(function)
    present, estimates, precisions = np.zeros(count), np.zeros(count), np.empty(count)
    for k in range(count):
        root = math.sqrt(known[k])
        for c in range(size):
            present[k] += modes.analysis[k, c] * function[c] * root
            estimates[k] += modes.directions[k, c] * slope[c] / root
        estimates[k] += present[k]
        precisions[k] = modes.information[k] * known[k]
    shares = shrinkage(rule, estimates, precisions, modes.frequencies)

    directions, kept = np.empty((count, size)), 0
    for k in range(count):
        if shares[k] > _NEGLIGIBLE:
            deviation = math.sqrt(shares[k])
            for c in range(size):
                directions[kept, c] = modes.directions[k, c] * deviation / math.sqrt(known[k])
            present[kept], estimates[kept] = present[k] / deviation, estimates[k] * deviation
            shares[kept] = shares[k]
            kept += 1
    owners = np.full(kept, owner)
    return Priors(owners, directions[:kept], shares[:kept], present[:kept], estimates[:kept])


@compiled(is_brief=True)
def shrinkage(
    rule: Rule, estimates: np.ndarray, precisions: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """The share of each of the `estimates`, of unit error variance, that its posterior mean keeps.

    A prior gives mode l the variance ``v_l = size * spectrum(frequency_l) * precision_l``, and so
    keeps ``v_l / (1 + v_l)``. That is averaged over a ladder of sizes and spectra, each weighted by
    its marginal likelihood.
    """
    count, first = len(estimates), rule.n_free
    shares, kept, highest = np.zeros(count), np.empty(count), 0.0
    for k in range(first, count):
        highest = max(highest, frequencies[k])
    best, whole, tried = -np.inf, 0.0, 0
    for shape in range(len(_POWERS) + len(_BANDWIDTHS) if count > first else 0):
        if shape > len(_POWERS) and _BANDWIDTHS[shape - len(_POWERS) - 1] >= highest:
            break
        spectrum, mean_square = _spectrum(shape, precisions, frequencies[:count], first)
        for step in range(len(_SIZES)):
            size = min(_SIZES[step], rule.widest / mean_square)
            evidence = _evidence(size, spectrum, estimates, kept, first)
            # Every later size is held to the widest too, so this one stands for them.
            repeats = len(_SIZES) - step if size < _SIZES[step] else 1
            fading, chance = (
                math.exp(min(best - evidence, 0.0)),
                math.exp(min(evidence - best, 0.0)),
            )
            for k in range(first, count):
                shares[k] = fading * shares[k] + repeats * chance * kept[k]
            best, whole, tried = (
                max(best, evidence),
                fading * whole + repeats * chance,
                tried + repeats,
            )
            if size < _SIZES[step]:
                break
    is_needed = tried > 0 and best + math.log(whole / tried) > rule.least_evidence
    for k in range(count):
        free = 1 / (1 + 1 / (rule.widest * precisions[k]))
        shares[k] = free if k < first else is_needed * shares[k] / whole
    return shares


@inner(allocates=True)
def _spectrum(
    shape: int, precisions: np.ndarray, frequencies: np.ndarray, first: int
) -> tuple[np.ndarray, float]:
    """The modes' prior variances over their errors', at most 1; and the function's mean square."""
    spectrum, highest, mean_square = np.empty(len(frequencies)), -np.inf, 0.0
    for k in range(first, len(spectrum)):
        if shape < len(_POWERS):
            fall = _POWERS[shape] * math.log1p(frequencies[k] ** 2)
        else:
            fall = 0.5 * (frequencies[k] / _BANDWIDTHS[shape - len(_POWERS)]) ** 2
        spectrum[k] = math.log(precisions[k]) - fall
        highest = max(highest, spectrum[k])
    for k in range(first, len(spectrum)):
        spectrum[k] = math.exp(max(spectrum[k] - highest, -100.0))
        mean_square += spectrum[k] / precisions[k]
    return spectrum, mean_square


@inner
def _evidence(
    size: float, spectrum: np.ndarray, estimates: np.ndarray, kept: np.ndarray, first: int
) -> float:
    """One prior's log Bayes factor against zero. `kept` gets the shares that it keeps."""
    twice, determinant = 0.0, 1.0
    for k in range(first, len(spectrum)):
        variance = size * spectrum[k]
        kept[k] = variance / (1 + variance)
        twice += kept[k] * estimates[k] ** 2
        determinant *= 1 + variance
        if determinant > 1e200:
            twice, determinant = twice - math.log(determinant), 1.0
    return 0.5 * (twice - math.log(determinant))
