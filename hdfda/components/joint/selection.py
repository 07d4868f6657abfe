"""Rules that choose which variables, and which of their coefficients, sparse FPCA keeps."""

import numbers
from statistics import NormalDist
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.components.joint.moments import Moments
from hdfda.components.linear import CurveModel
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError

RULES = ("test", "cv")
KEPT_IF_ALIKE = 50

_CHANCE_OF_ANY = 0.001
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
        lambda j: _relative_error(pca.components[j].model, samples[j]), usable.tolist(), "Selecting"
    )
    excess = np.log(totals[usable]) - np.median(np.log(totals[usable]))
    marks = np.zeros(len(totals), dtype=bool)
    excess /= errors
    if excess.max() > NormalDist().inv_cdf(1 - _CHANCE_OF_ANY / len(usable)):
        marks[usable] = excess > np.sqrt(2 * np.log(len(usable)))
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
