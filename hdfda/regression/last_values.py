"""The baseline that curves must beat: each variable's last value, as a normal score."""

from collections.abc import Iterable

import numpy as np

from hdfda.data.sample import Sample
from hdfda.regression.selection import mark_scale, unit_scale

_SCORES = np.linspace(-2.5, 2.5, 41)


def last_values(samples: Iterable[Sample]) -> np.ndarray:
    """Each subject's mean value at its last time in each of p samples, or NaN; (n, p)."""
    columns = []
    for own in samples:
        own = own.where(own.times == own.extents[1, own.subject]) if len(own) else own
        sums = np.bincount(own.subject, own.values, own.n_subjects)
        columns.append(sums / np.where(own.counts, own.counts, np.nan))
    return np.column_stack(columns)


def score_nodes(values: np.ndarray) -> np.ndarray:
    """The quantiles of each column of (n, p) last `values`, at even normal scores; (p, 41)."""
    from scipy.special import ndtr

    seen = (own[~np.isnan(own)] for own in values.T)
    return np.array([np.quantile(own if len(own) else [0.0], ndtr(_SCORES)) for own in seen])


def last_value_columns(values: np.ndarray, nodes: np.ndarray, use_absence: bool) -> np.ndarray:
    """The normal scores of (n, p) last `values`, and then marks of absence; (n, 2 p)."""
    scores = [
        # Read from both ends, a tied value gets the middle of its scores.
        np.interp(own, at, _SCORES) - np.interp(-own, -at[::-1], _SCORES)
        for own, at in zip(values.T, nodes, strict=True)
    ]
    is_absent = np.isnan(values)
    return np.hstack([np.where(is_absent, 0, np.transpose(scores) / 2), use_absence * is_absent])


def last_value_scale(columns: np.ndarray) -> np.ndarray:
    """What the penalty multiplies `last_value_columns` by."""
    scores, marks = np.hsplit(columns, 2)
    return np.append(unit_scale(scores), mark_scale(marks))
