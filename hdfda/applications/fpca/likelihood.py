"""Each curve's terms in the Gaussian likelihood of a basis-coefficient covariance.

A curve is ``y = X c + noise``, where c has mean m and covariance S, so y has the covariance
``V = X S X' + noise_variance I``. Curves of like length are padded to one size and solved
together, and a long one is first rotated to K + 1 rows, so that no V is large.
"""

from typing import NamedTuple

import numpy as np

_LENGTH_CLASSES = np.array([2, 4, 8, 14, 24])


class Terms(NamedTuple):
    """For each of n curves, with ``r = y - X m``.

    Attributes
    ----------
    pull : ndarray of shape (n, K)
        ``X' V^-1 r``, the gradient for the mean.
    precision : ndarray of shape (n, K, K)
        ``X' V^-1 X``, the covariance of `pull`.
    distance : ndarray of shape (n,)
        ``r' V^-1 r``, which is expected to equal the curve's length.
    noise_seen, noise_expected : ndarray of shape (n,)
        ``r' V^-2 r``, and its expectation, the trace of ``V^-1``.
    """

    pull: np.ndarray
    precision: np.ndarray
    distance: np.ndarray
    noise_seen: np.ndarray
    noise_expected: np.ndarray


class Likelihood:
    """Curves of these `lengths`, (n,), stacked in `design`, (N, K), and `values`, (N,)."""

    def __init__(self, lengths: np.ndarray, design: np.ndarray, values: np.ndarray) -> None:
        self.lengths = lengths
        size = design.shape[1]
        rows = np.pad(np.column_stack([design, values]), [(0, 1), (0, 0)])  # ends in a zero row
        starts = np.cumsum(lengths) - lengths
        doublings = np.log2(np.maximum(lengths / _LENGTH_CLASSES[-1], 1)).astype(int)
        classes = np.searchsorted(_LENGTH_CLASSES, lengths) + doublings
        self._batches = []
        for members in (np.flatnonzero(classes == label) for label in np.unique(classes)):
            step = np.arange(lengths[members].max())
            batch = rows[np.where(step < lengths[members, None], starts[members, None] + step, -1)]
            if len(step) > size + 1:
                batch = np.asarray(np.linalg.qr(batch, mode="r"))
            self._batches.append((members, batch[..., :-1].copy(), batch[..., -1].copy()))

    def terms(self, mean: np.ndarray, covariance: np.ndarray, noise_variance: float) -> Terms:
        """The terms under a model with this (K,) `mean` and (K, K) `covariance`."""
        n, size = len(self.lengths), len(mean)
        terms = Terms(np.empty((n, size)), np.empty((n, size, size)), *np.empty((3, n)))
        for members, design, values in self._batches:
            n_rows, flat = values.shape[1], design.reshape(-1, size)
            variance = (flat @ covariance).reshape(design.shape) @ design.mT
            inverse = np.linalg.inv(variance + noise_variance * np.eye(n_rows))
            residuals = values - (flat @ mean).reshape(values.shape)
            solved = np.einsum("its,is->it", inverse, residuals)
            terms.pull[members] = np.einsum("it,itk->ik", solved, design)
            terms.precision[members] = design.mT @ (inverse @ design)
            terms.distance[members] = np.einsum("it,it->i", solved, residuals)
            terms.noise_seen[members] = np.einsum("it,it->i", solved, solved)
            # A row that was padded in, or rotated away, is one of pure noise.
            unseen = (self.lengths[members] - n_rows) / noise_variance
            terms.noise_expected[members] = np.einsum("itt->i", inverse) + unseen
        return terms
