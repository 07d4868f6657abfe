"""Rules that choose which variables, and which of their coefficients, sparse FPCA keeps."""

import numbers
from statistics import NormalDist
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.components.joint.moments import Moments
from hdfda.components.linear import CurveModel
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError

RULES = ("test", "cv")
KEPT_IF_ALIKE = 50

_CHANCE_OF_ANY = 0.001
_CHANCE_OF_A_LINK = 0.02  # among independent variables; half among all, and half among the large
_TESTED_SCORES = 3
_PAIRS_AT_ONCE = 2**19
_FOLDS = 5
_LADDER_STEP = 1.25


def check_selection(selection: Any, p: int) -> None:
    """Refuse anything but the name of a rule, a count of variables, or a quantile."""
    is_rule = isinstance(selection, str) and selection in RULES
    is_count = isinstance(selection, numbers.Integral) and 1 <= int(selection) <= p
    is_quantile = isinstance(selection, numbers.Real) and 0 < float(selection) < 1
    if isinstance(selection, bool) or not (is_rule or is_count or is_quantile):
        raise HdfdaError(
            f"Unknown selection {selection!r}. Use 'test', 'cv', a number of variables from 1 to "
            f"{p}, or a quantile between 0 and 1."
        )


def largest(totals: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` variables with the largest positive `totals`."""
    marks = np.zeros(len(totals), dtype=bool)
    marks[np.argsort(-totals, kind="stable")[:count]] = True
    return marks & (totals > 0)


def standing_out(pca: FPCA, totals: np.ndarray) -> np.ndarray:
    """Mark the variables whose `totals` pass the median by more than sampling error explains.

    The bar is sqrt(2 log p) standard errors of the logarithm, which the largest of p null
    variables seldom reaches. None is marked unless one passes a stricter test too, as a single
    variable that was picked by chance would make the components meaningless.
    """
    usable, samples = np.flatnonzero(totals > 0), pca.samples()
    errors = parallel.run(
        lambda j: _relative_error(pca.components[j].model, samples[j]),
        usable.tolist(),
        "Selecting",
        1,
    )
    excess = np.log(totals[usable]) - np.median(np.log(totals[usable]))
    marks = np.zeros(len(totals), dtype=bool)
    excess /= errors
    if excess.max() > NormalDist().inv_cdf(1 - _CHANCE_OF_ANY / len(usable)):
        marks[usable] = excess > np.sqrt(2 * np.log(len(usable)))
    return marks


def covarying(pca: FPCA, is_large: np.ndarray) -> np.ndarray:
    """Mark the variables that stand out when units say nothing, given those that `is_large`.

    A precise assay has a large ratio of signal to noise, but adds to no joint component unless it
    covaries with another variable. So those that do are marked, whatever their noise. If that is
    most of the variables, it singles none out, and only the large ones among them are.
    """
    usable = np.flatnonzero([own.n_components for own in pca])
    scores = np.zeros((len(usable), _TESTED_SCORES, len(pca.subjects)), np.float32)
    for row, j in zip(scores, usable, strict=True):
        own = pca.components[j]
        leading = own.scores[own.observed, :_TESTED_SCORES]
        vectors, sizes, _ = np.linalg.svd(leading - leading.mean(axis=0), full_matrices=False)
        vectors = vectors[:, sizes > 1e-8 * sizes[0]]
        row[: vectors.shape[1], own.observed] = vectors.T
    marks, large = np.zeros(len(pca), dtype=bool), is_large[usable]
    marks[usable] = _has_link(scores)
    marks[usable[large]] |= _has_link(scores[large])  # fewer pairs, so a lower bar
    return marks if 2 * marks.sum() <= len(usable) else marks & is_large


def _has_link(scores: np.ndarray) -> np.ndarray:
    """Whether each variable's orthonormal `scores`, (p, K, n), covary with some other's.

    Each sum of products is squared and divided by its variance: the sum of its squared terms, or
    what that would be under independence if it is more. This holds for skewed scores, and for
    subjects who are seen unequally often. A pair's total is chi-squared, with Bonferroni's bar.
    """
    from scipy.special import chdtri

    p, size, n = scores.shape
    counts, marks = scores.any(axis=2).sum(axis=1), np.zeros(p, dtype=bool)
    bars = chdtri(np.arange(1, size**2 + 1), _CHANCE_OF_A_LINK / max(p * (p - 1), 1))
    flat, squares = scores.reshape(-1, n), scores.reshape(-1, n) ** 2
    for rows in chunks(p, _PAIRS_AT_ONCE // max(p, 1)):
        own, later = slice(size * rows.start, size * rows.stop), slice(size * rows.start, None)
        terms = (flat[own] @ flat[later].T) ** 2
        terms /= np.maximum(squares[own] @ squares[later].T, np.float32(1 / n))
        by_column = terms.reshape(rows.stop - rows.start, size, -1).sum(axis=1)
        totals = sum(by_column[:, k::size] for k in range(size))
        is_link = np.triu(totals > bars[np.outer(counts[rows], counts[rows.start :]) - 1], 1)
        marks[rows] |= is_link.any(axis=1)
        marks[rows.start :] |= is_link.any(axis=0)
    return marks


def _relative_error(model: CurveModel, sample: Sample) -> float:
    """Roughly the standard error of the logarithm of curve variance over noise variance."""
    shares = model.eigenvalues / model.eigenvalues.sum()
    recovered = 1 - model.posterior(sample).covariance.diagonal(0, 1, 2) / model.eigenvalues
    of_signal = 2 * (shares @ shares) / max(np.sum((recovered @ shares) ** 2), 1e-12)
    of_noise = 2 / max(len(sample) - recovered.sum(), 1.0)
    # What is taken from one variance is given to the other, so their errors add in full.
    return float(np.sqrt(of_signal) + np.sqrt(of_noise))


def cross_validated_count(moments: Moments, p: int, n_components: int) -> int:
    """How many variables to keep, so that the components explain most in held-out subjects.

    `moments` hold equally many coefficients of each of p variables. The count is the least that
    is within a standard error of the best. Each fold ranks the variables anew.
    """
    rows, rest = moments
    n = len(rows)
    steps = np.arange(np.ceil(np.log(p) / np.log(_LADDER_STEP)) + 1)
    counts = np.unique(np.minimum(np.round(_LADDER_STEP**steps), p)).astype(int)
    fold = np.arange(n) % _FOLDS

    def explained(held: int) -> np.ndarray:
        training = rows[fold != held] * np.sqrt(n / np.count_nonzero(fold != held))
        totals = Moments(training, rest).variances().reshape(p, -1).sum(axis=1)
        each = []
        for count in counts:
            kept = np.flatnonzero(np.repeat(largest(totals, count), rows.shape[1] // p))
            vectors = Moments(training[:, kept], rest[kept][:, kept]).leading(n_components)[1]
            each.append(np.sum((rows[fold == held][:, kept] @ vectors.T) ** 2, axis=1))
        return np.array(each)

    gains = np.hstack(parallel.run(explained, range(min(_FOLDS, n)), "Selecting"))
    losses = gains[np.argmax(gains.sum(axis=1))] - gains
    return int(counts[np.argmax(losses.mean(axis=1) <= losses.std(axis=1) / np.sqrt(n))])
