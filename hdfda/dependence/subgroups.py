"""Whether the subjects fall into groups, such as two experiments that were pooled.

Any two variables that differ between the groups then covary, though they may be unrelated within
each. The sign of groups is a valley in the density of a principal component of the subjects' mean
levels, which one population does not have, however skewed it is.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.errors import check_type

_COMPONENTS = 3
_PERIODS = 20
_FEWEST_VALUES = 16  # a variable with fewer sorts the subjects into groups by its very scale
_PEAKS = np.linspace(0.05, 0.95, 10)  # the quantiles at which a group is looked for
# Half-widths, as shares of the distance between two peaks: of each, and of the valley between.
_PEAK_WIDTH, _VALLEY_WIDTHS = 1 / 8, (1 / 8, 3 / 8)
_SIGNIFICANCE = 2e-3  # of each valley; the tests overlap, and each is cautious


def subject_groups(curves: Curves) -> pd.Series | None:
    """Find two groups of subjects that lie apart in several variables at once.

    Variables that take few values are not used, nor those that most subjects lack.

    Parameters
    ----------
    curves : Curves

    Returns
    -------
    Series or None
        By subject, 0 for the larger group and 1 for the smaller. A subject with none of the
        variables is left out. None if the subjects look like one population.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.subject_groups(hdfda.datasets.tcell()).value_counts().tolist()
    [34, 10]
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    samples = map(curves.sample, range(len(curves.variables)))
    levels = np.array([own for own in map(_levels, samples) if own is not None]).T
    if levels.ndim < 2 or levels.shape[1] < 2:
        return None
    is_placed = ~np.isnan(levels).all(axis=1)
    levels = levels[is_placed]
    filled, (n, p) = np.nan_to_num(levels), levels.shape

    best, side = _SIGNIFICANCE, None
    for loadings in np.linalg.svd(filled, full_matrices=False)[2][:_COMPONENTS]:
        # Subjects who lack the component's variables would heap at zero, as if they were a group.
        known = ~np.isnan(levels) @ loadings**2
        scores = filled @ loadings / np.maximum(known, 1e-12)
        chance, cut = _deepest_valley(np.sort(scores[known > 0.5]))
        # Marchenko and Pastur's edge: more variance than independent variables give a component.
        if chance < best and _between(filled, scores > cut) > (1 + np.sqrt(p / n)) ** 2:
            best, side = chance, scores > cut
    if side is None:
        return None
    side = side != side[0]
    return pd.Series(side ^ (side.mean() > 0.5), curves.subjects[is_placed], int, "group")


def group_sizes(curves: Curves) -> tuple[int, ...]:
    """The numbers of subjects in the `subject_groups`; empty for one population."""
    groups = subject_groups(curves)
    return () if groups is None else tuple(np.bincount(groups).tolist())


def _levels(sample: Sample) -> np.ndarray | None:
    """Each subject's standardised mean distance from the values of like times; NaN if absent."""
    counts = sample.counts
    if 2 * np.count_nonzero(counts) < len(counts) or len(np.unique(sample.values)) < _FEWEST_VALUES:
        return None
    periods = min(_PERIODS, len(sample) // _PERIODS + 1)
    period = np.sort(sample.times).searchsorted(sample.times) * periods // len(sample)
    values = sample.values / abs(sample.values).max()
    usual = np.bincount(period, values) / np.maximum(np.bincount(period), 1)
    totals = np.bincount(sample.subject, values - usual[period], len(counts))
    levels = totals / np.where(counts, counts, np.nan)
    spread = np.nanstd(levels)
    return (levels - np.nanmean(levels)) / spread if spread > 1e-12 else None


def _deepest_valley(scores: np.ndarray) -> tuple[float, float]:
    """The least p-value of any valley among the sorted `scores`, and its middle.

    A density with one mode is no lower on a stretch than on both of two stretches around it. So a
    valley's count is compared with that of each peak, by a binomial test.
    """
    from scipy.special import bdtr

    if not len(scores):
        return 1.0, 0.0
    peaks = np.array(list(combinations(np.quantile(scores, _PEAKS), 2))).T
    middles, distances = peaks.mean(axis=0), peaks[1] - peaks[0]

    def count(centres: np.ndarray, width: np.ndarray | float) -> np.ndarray:
        reach = width * distances
        return scores.searchsorted(centres + reach) - scores.searchsorted(centres - reach)

    widths = np.array(_VALLEY_WIDTHS)[:, None]
    valleys, lower_peaks = count(middles, widths), count(peaks, _PEAK_WIDTH).min(axis=0)
    chances = bdtr(valleys, valleys + lower_peaks, widths / (widths + _PEAK_WIDTH)).min(axis=0)
    return float(chances.min()), float(middles[np.argmin(chances)])


def _between(levels: np.ndarray, side: np.ndarray) -> float:
    """The variance between the two sides, summed over the centred columns of `levels`."""
    return float(np.sum(levels[side].sum(axis=0) ** 2) / max(side.sum() * (~side).sum(), 1))
