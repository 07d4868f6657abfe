"""Weights that allow for subjects being measured at different rates."""

import numpy as np

from hdfda.data.sample import Sample

_UNEVEN_RATES = 0.3  # a coefficient of variation beyond chance, which matters by itself
_LEAST_RATE_SPREAD = 0.15  # one that matters if the rates go with the values
_LEAST_CHANCE = 1e-3  # so that a few short spans cannot pass for dropout in all


def rate_weights(sample: Sample) -> np.ndarray:
    """Weights of shape (n,) under which frequent visitors count no more than other subjects.

    They are ones unless subjects are measured at clearly different rates while they are followed.
    Weights of 1 / T would also raise those who drop out early, and so distort the early mean.
    """
    weights, seen = np.ones(sample.n_subjects), sample.counts > 0
    counts = sample.counts[seen]
    if len(counts) < 3 or counts.min() == counts.max():
        return weights
    # A curve's ends define its follow-up, so only the observations between them show its rate.
    is_inner = np.append(False, sample.follows) & np.append(sample.follows, False)
    times, inner = np.sort(sample.times[is_inner]), np.maximum(counts - 2, 0)
    expected, _ = _usual_counts(sample, times, np.ones(len(counts)))
    rates = (inner + 1) / (expected + 1)
    excess = np.sum((inner - expected) ** 2 - expected)
    is_uneven = excess > max(_UNEVEN_RATES**2 * (expected @ expected), 5 * np.linalg.norm(expected))
    if not is_uneven and (rates.std() < _LEAST_RATE_SPREAD or not _go_together(sample, rates)):
        return weights
    within, whole = _usual_counts(sample, times, counts)
    weights[seen] = _followed_shares(within / whole, counts) / counts
    return weights


def _followed_shares(spanned: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much of the study each subject was followed for, from the share that its visits span.

    A few visits say little of that. So unless the spans are clearly shorter than those of random
    times, by Fisher's combination of their p-values, everyone is taken to be followed throughout.
    """
    shares, several = np.ones(len(counts)), counts > 1
    spans, sizes = spanned[several], counts[several]
    chances = spans ** (sizes - 1.0) * (sizes - (sizes - 1) * spans)
    if np.sum(-np.log(np.maximum(chances, _LEAST_CHANCE)) - 1) > 4 * np.sqrt(len(sizes)):
        # T random times span (T - 1) / (T + 1) of the follow-up, on average.
        shares[several] = np.minimum(spans * (sizes + 1) / (sizes - 1), 1.0)
        shares[~several] = shares[several].mean()
        shares = np.maximum(shares, shares.sum() / counts.sum())  # none is under one usual gap
    return shares


def _usual_counts(sample: Sample, times: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, float]:
    """The observations to expect at a rate of 1, within each subject's follow-up and overall.

    This is Nelson and Aalen's estimate from the observations at the sorted `times`, for observed
    subjects who have these relative `rates`.
    """
    first, last = sample.extents[:, sample.counts > 0]
    before, through = times.searchsorted(first), times.searchsorted(last, "right")
    entered, left = (np.bincount(rows, rates, len(times) + 1) for rows in (before, through))
    usual = np.append(0.0, np.cumsum(1 / np.cumsum(entered - left)[:-1]))
    return usual[through] - usual[before], usual[-1]


def _go_together(sample: Sample, rates: np.ndarray) -> bool:
    """Whether the subjects' averages are correlated with their `rates` beyond doubt."""
    seen = sample.counts > 0
    levels = np.bincount(sample.subject, sample.values, len(seen))[seen] / sample.counts[seen]
    products = (levels - levels.mean()) * (rates - rates.mean())
    return bool(abs(products.sum()) > 3 * np.linalg.norm(products))
