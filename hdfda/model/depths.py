"""How deeply each sample was counted, which scales every count of that sample."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.results.labels import listing, position

TOTAL = "total"
_LEAST_FEATURES = 50  # so many counts of every sample come from one instrument, such as a sequencer


class Depths(NamedTuple):
    """The sorted `keys` of the samples, and their depths over that of the average fitted one."""

    keys: np.ndarray
    relative: np.ndarray


def is_counted_together(curves: Curves) -> bool:
    """Whether these look like the many counts of each sample that a sequencer gives."""
    if len(curves.variables) < _LEAST_FEATURES or curves.values.min() < 0:
        return False
    counts = curves.counts
    is_whole = bool(np.all(curves.values == np.round(curves.values)))
    return is_whole and bool(np.all(counts == counts[:, :1])) and curves.values.max() > 15


def sample_depths(curves: Curves, source: Hashable) -> Depths:
    """Each sample's total count, or its value of the variable `source`."""
    subject = np.repeat(np.arange(len(curves.offsets) - 1), np.diff(curves.offsets))
    variable, subject = np.divmod(subject, len(curves.subjects))
    keys, sample = np.unique(_keys(subject, curves.times, curves.replicate), return_inverse=True)
    if source == TOTAL:
        return Depths(keys, np.maximum(np.bincount(sample, curves.values), 1.0))
    own, depths = variable == position(curves.variables, source), np.zeros(len(keys))
    depths[sample[own]] = curves.values[own]
    if (depths <= 0).any():
        raise DataError(
            f"The depth, {listing([source])}, is missing or not positive for "
            f"{curves.place(int(np.argmax(depths[sample] <= 0)))}. Give every sample its depth."
        )
    return Depths(keys, depths)


def depth_of(
    depths: Depths | None, subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None
) -> np.ndarray:
    """The relative depth at each row; 1, the average, where no sample was taken."""
    if depths is None:
        return np.ones(len(times))
    keys = _keys(subject, times, replicate)
    places = np.minimum(np.searchsorted(depths.keys, keys), len(depths.keys) - 1)
    return np.where(depths.keys[places] == keys, depths.relative[places], 1.0)


def _keys(subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None) -> np.ndarray:
    """Complex numbers, which are exact keys of a subject, a replicate and a time."""
    return subject + (0 if replicate is None else replicate * 2.0**32) + 1j * times
