"""The curves and visits that several variables have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.data.sample import Sample
from hdfda.model.cohort import Cohort

N_PROBES = 8
_GRID_SIZE = 32


@dataclass(frozen=True, eq=False)
class Visits:
    """A numbering of the series and their visits. A series is a subject, or one of its replicates.

    Attributes
    ----------
    series : ndarray of shape (n_series,)
        Sorted keys: the subject's position times `n_replicates`, plus the replicate's.
    n_replicates : int
    times : ndarray
        The distinct ones, sorted.
    keys : ndarray of shape (n_visits,)
        Sorted: the series' number times the count of `times`, plus the time's place among them.
    is_shared : ndarray of shape (n_visits,)
        Whether more than one variable was measured.
    grid : ndarray
        Quantiles of the visits' times. Averages over time are taken on them.
    """

    series: np.ndarray
    n_replicates: int
    times: np.ndarray
    keys: np.ndarray
    is_shared: np.ndarray
    grid: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, positions: Sequence[int]) -> "Visits":
        """Those of the variables at these `positions`."""
        samples = [cohort.sample(j) for j in positions]
        replicates = cohort.curves.replicates
        n_replicates = 1 if replicates is None else len(replicates)
        each = [_series_keys(own, n_replicates) for own in samples]
        series = np.sort(pd.unique(np.concatenate(each)))
        times = np.sort(pd.unique(np.concatenate([own.times for own in samples])))
        visited = [
            pd.unique(series.searchsorted(key) * len(times) + _places(times, own.times))
            for key, own in zip(each, samples, strict=True)
        ]
        keys, counts = np.unique(np.concatenate(visited), return_counts=True)
        grid = np.quantile(times[keys % len(times)], (np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE)
        return cls(series, n_replicates, times, keys, counts > 1, grid)

    @property
    def subject(self) -> np.ndarray:
        """The position of each series' subject."""
        return self.series // self.n_replicates

    def numbers(self, sample: Sample) -> np.ndarray:
        """The visit of each observation."""
        series = self.series.searchsorted(_series_keys(sample, self.n_replicates))
        return self.keys.searchsorted(series * len(self.times) + _places(self.times, sample.times))

    def series_of(self, visits: np.ndarray) -> np.ndarray:
        """The series that each of these `visits` belongs to."""
        return self.keys[visits] // len(self.times)

    def probes(self, visits: np.ndarray) -> np.ndarray:
        """Columns Z, of shape (len(visits), N_PROBES), for traces: ``tr(A)`` is near ``tr(Z'AZ)``.

        A series' visits take the columns in turn, so that it is exact for up to `N_PROBES` of
        them. Beyond that, random signs make the other terms cancel.
        """
        rank = visits - self.keys.searchsorted(self.series_of(visits) * len(self.times))
        signs = np.sign(np.random.default_rng(0).random(rank.max(initial=0) + 1) - 0.5)
        return np.eye(N_PROBES)[rank % N_PROBES] * signs[rank, None]


def _places(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of `times` among the sorted `known` ones. A search in order stays in the cache."""
    distinct, place = np.unique(times, return_inverse=True)
    return known.searchsorted(distinct)[place]


def _series_keys(sample: Sample, n_replicates: int) -> np.ndarray:
    replicate = 0 if sample.replicate is None else sample.replicate
    return sample.subject.astype(np.int64) * n_replicates + replicate
