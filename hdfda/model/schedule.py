"""When some subjects were seen, in the form that the Kalman filter takes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import remembered
from hdfda.data.sample import Sample


class Rows(NamedTuple):
    """The rows of n subjects, each subject's together and in order.

    Attributes
    ----------
    offsets : ndarray of shape (n + 1,)
    order : ndarray of shape (n_present,)
        The subjects that have rows, longest first.
    time : ndarray of shape (n_rows,)
        Each row's place in the tables by time.
    gap : ndarray of shape (n_rows,)
        Since the row before; negative at the first of a replicate.
    counts : ndarray of shape (n_rows,), or empty
    """

    offsets: np.ndarray
    order: np.ndarray
    time: np.ndarray
    gap: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray, time: np.ndarray, gap: np.ndarray) -> "Rows":
        """For subjects with these (n,) numbers of rows, and no counts."""
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        return cls(np.append(0, np.cumsum(lengths)), order, time, gap, np.empty(0))


class Schedule(NamedTuple):
    """The `rows`, and their distinct `times`."""

    rows: Rows
    times: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Schedule":
        """For the `sample` of some `Observations`."""
        rows, times = _schedule(sample.counts, sample.times, continues(sample))
        return cls(rows._replace(counts=sample.values[2:].flatten()), times)


@remembered
def _schedule(lengths: np.ndarray, times: np.ndarray, is_continued: np.ndarray) -> Schedule:
    time, distinct = pd.factorize(times)
    gap = np.full(len(times), -1.0)
    gap[1:][is_continued] = np.diff(times)[is_continued]
    return Schedule(Rows.of(lengths, time, gap), distinct)


def series_of(sample: Sample) -> np.ndarray:
    """Each row's number among the curves, where every replicate is a curve of its own."""
    return np.append(0, np.cumsum(~continues(sample)))


def continues(sample: Sample) -> np.ndarray:
    """Whether each row but the first is of the same subject and replicate as the one before it."""
    if sample.replicate is None:
        return sample.follows
    return sample.follows & (sample.replicate[1:] == sample.replicate[:-1])
