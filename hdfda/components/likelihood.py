"""Each curve's terms in the Gaussian likelihood of a basis-coefficient covariance.

A curve is ``y = X c + noise``, where c has mean m and covariance S, so y has the covariance
``V = X S X' + noise_variance I``. Curves seen at the same times share one V. The others are padded
to a few sizes and solved together. A long curve is first rotated to K + 1 rows, so no V is large.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import chunks
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning

_LENGTH_CLASSES = np.array([1, 2, 3, 5, 8, 14, 24])
_FEWEST_TOGETHER = 24  # fewer curves of a length, or of a design, do not repay their own calls
_MOST_ENTRIES = 2**18  # of a batch's design


class Terms(NamedTuple):
    """For each of n curves with ``r = y - X m``, or for each of their m designs X.

    Attributes
    ----------
    pull : ndarray of shape (n, K)
        ``X' V^-1 r``, the gradient for the mean.
    precision : ndarray of shape (m, K, K)
        ``X' V^-1 X``, the covariance of `pull`.
    distance : ndarray of shape (n,)
        ``r' V^-1 r``, which is expected to equal the curve's length.
    noise_seen : ndarray of shape (n,)
        ``r' V^-2 r``.
    noise_expected : ndarray of shape (m,)
        Its expectation, the trace of ``V^-1``.
    """

    pull: np.ndarray
    precision: np.ndarray
    distance: np.ndarray
    noise_seen: np.ndarray
    noise_expected: np.ndarray


class Likelihood:
    """The curves of a `sample`, for a basis whose (K, R) `functions` are given on `grid`.

    Attributes
    ----------
    subjects, lengths : ndarray of shape (n,)
        The curves that have observations, in the order of the terms.
    """

    def __init__(self, sample: Sample, grid: np.ndarray, functions: np.ndarray) -> None:
        starts = np.cumsum(sample.counts) - sample.counts
        batches = list(_batches(sample, len(functions)))
        self.subjects = np.concatenate([batch.ravel() for batch in batches])
        self.lengths = sample.counts[self.subjects]
        self._designs, self._values = [], []
        for batch in batches:
            step = np.arange(sample.counts[batch].max())
            is_real = step < sample.counts[batch][..., None]
            rows = (starts[batch][..., None] + step) * is_real
            binning = Binning.of(sample.times[rows[:, 0]].ravel(), grid)
            design = binning.interpolate_rows(functions.T[None]).reshape(len(batch), len(step), -1)
            design, values = _shortened(
                design * is_real[:, 0, :, None], sample.values[rows] * is_real
            )
            self._designs.append(design)
            self._values.append(values)
        self._repeats = np.concatenate([np.full(len(batch), batch.shape[1]) for batch in batches])
        self._firsts = np.cumsum(self._repeats) - self._repeats
        n_rows = np.concatenate([np.full(len(x), x.shape[1]) for x in self._designs])
        # A row that was padded in, or rotated away, is one of pure noise.
        self._unseen = self.lengths[self._firsts] - n_rows

    def by_design(self, each: np.ndarray) -> np.ndarray:
        """Sum (..., n) over the curves of each design, which gives (..., m)."""
        is_one_each = len(self._firsts) == len(self.subjects)
        return each if is_one_each else np.add.reduceat(each, self._firsts, axis=-1)

    def by_curve(self, each: np.ndarray) -> np.ndarray:
        """Repeat (..., m) for the curves of each design, which gives (..., n)."""
        return each.repeat(self._repeats, axis=-1)

    def terms(self, mean: np.ndarray, covariance: np.ndarray, noise_variance: float) -> Terms:
        """The terms under a model with this (K,) `mean` and (K, K) `covariance`."""
        n, m, size = len(self.subjects), len(self._firsts), len(mean)
        terms = Terms._make(np.empty(x) for x in [(n, size), (m, size, size), (n,), (n,), (m,)])
        curves = designs = slice(0, 0)
        for design, values in zip(self._designs, self._values, strict=True):
            count, repeats, n_rows = values.shape
            curves = slice(curves.stop, curves.stop + count * repeats)
            designs = slice(designs.stop, designs.stop + count)
            flat = design.reshape(-1, size)
            spread = (flat @ covariance).reshape(design.shape)
            residuals = values - (flat @ mean).reshape(count, 1, n_rows)
            pull = terms.pull[curves].reshape(count, repeats, size)
            if n_rows == 1:  # elementwise, since a call of LAPACK a curve would be most of the cost
                inverse = 1 / (np.vecdot(spread, design)[:, None] + noise_variance)
                solved = residuals * inverse
                np.multiply(solved, design, out=pull)
                np.einsum("ik,il->ikl", flat * inverse[:, 0], flat, out=terms.precision[designs])
            else:
                variance = spread @ design.mT
                variance.reshape(count, -1)[:, :: n_rows + 1] += noise_variance
                inverse = np.linalg.inv(variance)
                solved = residuals @ inverse.mT
                np.matmul(solved, design, out=pull)
                np.matmul(design.mT, inverse @ design, out=terms.precision[designs])
            terms.distance[curves] = np.vecdot(solved, residuals).ravel()
            terms.noise_seen[curves] = np.vecdot(solved, solved).ravel()
            terms.noise_expected[designs] = inverse.trace(axis1=1, axis2=2)
        terms.noise_expected[:] += self._unseen / noise_variance
        return terms


def design_labels(sample: Sample) -> np.ndarray:
    """A number for each curve, of shape (n,), that is equal where their times are."""
    hashes = pd.util.hash_array(sample.times) | np.uint64(1)  # time zero would hash to nothing
    running = np.append(np.uint64(0), hashes.cumsum())
    return np.diff(running[np.append(0, np.cumsum(sample.counts))])


def _batches(sample: Sample, size: int) -> Iterator[np.ndarray]:
    """Subjects to solve together, as arrays with a row for each design."""
    present = np.flatnonzero(sample.counts)
    _, design, repeats = np.unique(
        design_labels(sample)[present], return_inverse=True, return_counts=True
    )
    common = np.flatnonzero(repeats >= _FEWEST_TOGETHER)
    # In order of first appearance, so that the order of the sums does not depend on the clock.
    yield from sorted((present[design == label][None] for label in common), key=np.min)

    others = present[repeats[design] < _FEWEST_TOGETHER]
    others = others[np.argsort(sample.counts[others], kind="stable")]
    lengths = sample.counts[others]
    doublings = np.log2(np.maximum(lengths / _LENGTH_CLASSES[-1], 1)).astype(int)
    classes = np.searchsorted(_LENGTH_CLASSES, lengths) + doublings
    first = 0
    for stop in np.cumsum(np.bincount(classes)).tolist():
        if stop - first >= _FEWEST_TOGETHER or first < stop == len(others):
            most = _MOST_ENTRIES // (lengths[stop - 1] * size)
            yield from (others[first:stop][part, None] for part in chunks(stop - first, most))
            first = stop


def _shortened(design: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An (m, T, K) `design` and its (m, c, T) `values`, rotated to at most K + 1 rows."""
    n_rows, size = design.shape[1:]
    if n_rows <= size + 1:
        return design, values
    if values.shape[1] == 1:
        both = np.asarray(np.linalg.qr(np.concatenate([design, values.mT], axis=2), mode="r"))
        return both[..., :-1].copy(), both[:, None, :, -1].copy()
    axes, design = np.linalg.qr(design)
    within = values @ axes
    beyond = np.linalg.norm(values - within @ axes.mT, axis=2, keepdims=True)
    return np.pad(design, [(0, 0), (0, 1), (0, 0)]), np.concatenate([within, beyond], axis=2)
