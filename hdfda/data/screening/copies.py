"""Copied rows: exact ties among a visit's repeats, where there are too many to be chance."""

import numpy as np

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample

_SIGNIFICANCE = 1e-3
_CLOSER = 10.0  # how much higher the odds of a tie may be within a visit than they look otherwise
_LEAST_COPIED = 20  # rows, before it means anything that every one has the same number of copies


def copied_rows(curves: Curves) -> np.ndarray:
    """Positions of the observations that copy the one before them."""
    rows = _ties(curves)
    if not len(rows):
        return rows
    is_copy = np.zeros(len(curves.times), dtype=bool)
    is_copy[rows] = True
    originals = np.flatnonzero(~is_copy)
    n_files = int(np.gcd.reduce(np.diff(originals, append=len(is_copy))))
    if n_files > 1 and len(originals) >= _LEAST_COPIED:
        # The whole table is there several times. Undoing that spares its true repeats.
        is_copy = np.arange(len(is_copy)) % n_files > 0
        is_copy[np.flatnonzero(~is_copy)[copied_rows(curves.where(~is_copy))]] = True
        return np.flatnonzero(is_copy)

    starts = curves.offsets[:: len(curves.subjects)]
    variable = np.searchsorted(starts, rows, side="right") - 1
    log_chance, all_tie = np.zeros(len(starts)), np.zeros(len(starts), dtype=bool)
    for j in np.unique(variable).tolist():
        is_tie = is_copy[starts[j] : starts[j + 1]]
        log_chance[j], all_tie[j] = _log_chance(curves.sample(j), is_tie)
    # A variable that seldom changes cannot show that its ties are copies. The others can.
    log_chance[all_tie] = log_chance[all_tie].sum()
    return rows[log_chance[variable] < np.log(_SIGNIFICANCE)]


def _ties(curves: Curves) -> np.ndarray:
    """Positions of the observations that equal the one before, in the same curve."""
    rows = np.flatnonzero(curves.times[1:] == curves.times[:-1]) + 1
    for key in (curves.values, curves.replicate, curves.censored):
        if key is not None:
            rows = rows[key[rows] == key[rows - 1]]
    return rows[curves.offsets[np.searchsorted(curves.offsets, rows)] != rows]


def _log_chance(sample: Sample, is_tie: np.ndarray) -> tuple[float, bool]:
    """The log probability that true repeats give so many ties, and whether every repeat is one."""
    from scipy.special import bdtrc

    n_ties, sample = int(is_tie.sum()), sample.where(~is_tie)
    values, times, follows = sample.values, sample.times, sample.follows
    if sample.replicate is not None:
        order = np.lexsort([sample.replicate, sample.subject])
        values, times = values[order], times[order]
        follows = follows & (np.diff(sample.replicate[order]) == 0)
    is_repeat = follows & (times[1:] == times[:-1])
    is_step, n_untied = follows & ~is_repeat, int(is_repeat.sum())
    distinct = np.unique(values)
    # Values with many digits hardly ever recur, even between subjects.
    coarseness = 1 - len(distinct) / len(values) + 1 / len(values) ** 2
    n_level = np.count_nonzero(is_step & (values[1:] == values[:-1]))
    chance = (n_level + coarseness) / (np.count_nonzero(is_step) + 1)
    if n_untied:
        # Repeats that are often one step of the scale apart will often tie, too.
        before, after = (distinct.searchsorted(own[is_repeat]) for own in (values[:-1], values[1:]))
        n_near = np.count_nonzero(after - before == 1)
        chance = max(chance, coarseness * n_near / (n_untied + n_ties))
        chance = _CLOSER * chance / (1 + (_CLOSER - 1) * chance)
    probability = bdtrc(n_ties - 1, n_ties + n_untied, min(chance, 1.0))
    return float(np.log(max(probability, np.finfo(float).tiny))), n_untied == 0
