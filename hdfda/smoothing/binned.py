"""The surface smoother on binned observations, which automatic bandwidths use.

The raw products are first summed on a square of nodes. That square is then smoothed along each
axis. So trying a bandwidth costs nothing in n or T, and neither does leaving out the products of
one visit, which lie on the square's three middle diagonals.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning, subtract_tridiagonal
from hdfda.smoothing.blocks import Axis, Block, observation_loads
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.planes import (
    MASS,
    ORDERS,
    SIGNAL,
    Plane,
    stable_plane,
    symmetric_moments,
)


def own_products(
    residuals: Sample, weights: np.ndarray, nodes: np.ndarray, fold: np.ndarray | None = None
) -> np.ndarray:
    """Binned weights, and L variables' products, of distinct observations within each curve.

    `fold`, of shape (n,), groups the subjects; by default they are one group. The result has
    shape (1 + L, n_folds, n_nodes, n_nodes).
    """
    fold = np.zeros(residuals.n_subjects, dtype=np.intp) if fold is None else fold
    n_folds = fold.max() + 1
    binning = Binning.of(residuals.times, nodes)
    loads = observation_loads(residuals, weights)
    squares = np.empty((len(loads), n_folds, len(nodes), len(nodes)))
    for square, load in zip(squares, loads, strict=True):
        by_subject = binning.sums(load, residuals.subject, residuals.n_subjects)
        for f in range(n_folds):
            members = by_subject[fold == f]
            square[f] = members.T @ members
        subtract_tridiagonal(square, *binning.squares(load**2, fold[residuals.subject], n_folds))
    return squares


def smooth_own_products(squares: np.ndarray, windows: Windows, nodes: np.ndarray) -> np.ndarray:
    """Surfaces of shape (L, n_folds, R, R), from what `own_products` gives."""
    table = windows.powers(nodes)
    design = symmetric_moments(table, squares[0] @ table[:2, None], MASS)
    response = symmetric_moments(table, [squares[1:] @ table[0]], SIGNAL)
    return stable_plane(design, windows.kernel.spread).fit(response)


def smoothed_moments(
    squares: np.ndarray, left: np.ndarray, right: np.ndarray, kind: int
) -> list[np.ndarray]:
    """Smooth (..., G, G) squares with kernel tables of shape (3, ..., G, R)."""
    halves = [squares @ table for table in right[: ORDERS[kind][-1][1] + 1]]
    return [left[m].swapaxes(-1, -2) @ halves[q] for m, q in ORDERS[kind]]


class BinnedBlock(Block):
    """Holds each subject's loads at the nodes, and each axis's kernel table."""

    def __init__(self, axes: Sequence[Axis], nodes: np.ndarray, own: bool = False) -> None:
        super().__init__(axes, own)
        self.nodes = nodes
        self.tables = np.stack([axis.windows.powers(nodes) for axis in axes], axis=1)
        self.sums = np.concatenate([self._binned(axis) for axis in axes], axis=-1)

    def plane(self, other: Self, drop: np.ndarray) -> Plane:
        """See `Block.plane`."""
        return stable_plane(self._smoothed(other, MASS, drop), self.axes[0].windows.kernel.spread)

    def response(self, other: Self, drop: np.ndarray) -> list[np.ndarray]:
        """See `Block.response`."""
        return self._smoothed(other, SIGNAL, drop)

    def by_subject(self, kind: int) -> np.ndarray:
        """See `Block.by_subject`."""
        return self._factors[kind]

    def kernel_at(self, times: np.ndarray) -> np.ndarray:
        """See `Block.kernel_at`. Binning makes the kernel linear between the nodes."""
        return Binning.of(times, self.nodes).interpolate_rows(self.tables[:2].swapaxes(1, 2))

    @cached_property
    def _factors(self) -> list[np.ndarray]:
        """`by_subject` for both kinds of load."""
        each = self.sums.reshape(2, -1, len(self.axes), len(self.nodes)).swapaxes(1, 2)
        return [(each[kind] @ self.tables[: 3 - kind]).swapaxes(1, 2).copy() for kind in ORDERS]

    def _binned(self, axis: Axis) -> np.ndarray:
        sample = axis.residuals
        binning = Binning.of(sample.times, self.nodes)
        return np.array([binning.sums(x, sample.subject, sample.n_subjects) for x in axis.loads])

    def _smoothed(self, other: Self, kind: int, drop: np.ndarray) -> list[np.ndarray]:
        size = len(self.nodes)
        squares = self.sums[kind].T @ other.sums[kind]
        squares = squares.reshape(len(self.axes), size, len(other.axes), size).swapaxes(1, 2)
        for times, products in self.same_visit_products(other, kind, drop):
            bands = _to_bands(times, self.nodes) @ products.reshape(len(times), -1)
            bands = bands.T.reshape(*drop.shape, -1)
            subtract_tridiagonal(squares, bands[..., ::2], bands[..., 1::2])
        return smoothed_moments(squares, self.tables[:, :, None], other.tables[:, None], kind)


def _to_bands(times: np.ndarray, nodes: np.ndarray) -> sparse.csc_array:
    """`Binning.squares` as a matrix, for many loads at once; diagonal and band rows alternate."""
    binning = Binning.of(times, nodes)
    right, left = binning.share, 1 - binning.share
    entries = np.column_stack([left * left, left * right, right * right]).ravel()
    rows = (2 * binning.left[:, None] + np.arange(3)).ravel()
    starts = np.arange(0, len(entries) + 1, 3)
    return sparse.csc_array((entries, rows, starts), shape=(2 * len(nodes) - 1, len(times)))
