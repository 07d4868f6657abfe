"""The paper's surface smoother, exactly, by matrix products.

A product kernel lets the sum over pairs of observations factor by subject. Each variable has five
factors of shape (n, R): the sums of ``a K(x) x**m`` over a subject's observations for m = 0, 1, 2,
and those of ``a K(x) x**m residual`` for m = 0, 1. A moment is the product of two factors.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from hdfda.arrays import chunks
from hdfda.smoothing.blocks import Axis, Block
from hdfda.smoothing.cells import Cells, largest_gap, pooled
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.planes import (
    MASS,
    ORDERS,
    SIGNAL,
    Plane,
    exact_plane,
    symmetric_moments,
)

# An observation costs about as much in a sparse product as this many nodes do in a dense one.
_NODES_AN_OBSERVATION = 12


def factors(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The factors of the weights, (3, 1, n, R), and of L variables' residuals, (2, L, n, R)."""
    loads = axis.loads
    shape = axis.residuals.n_subjects, len(axis.windows)
    mass, signal = np.zeros((3, 1, *shape)), np.zeros((2, len(loads) - 1, *shape))
    for subjects, by_node, table in _subject_loads(axis, loads):
        for sums, matrix in zip((mass, signal), by_node, strict=True):
            for total, powers in zip(sums, table, strict=False):
                total[:, subjects] += (matrix @ powers).reshape(len(total), -1, shape[1])
    return mass, signal


def _subject_loads(axis: Axis, loads: np.ndarray) -> Iterator[tuple[slice, list[Any], np.ndarray]]:
    """Yield some subjects, their two kinds of load at some nodes, and the kernel's table there.

    The loads of one kind are a matrix with a row for each variable and subject.
    """
    sample, windows = axis.residuals, axis.windows
    starts = np.append(0, np.cumsum(sample.counts))
    gap = largest_gap(sample.times, starts[:-1][sample.counts > 0], windows.centres)
    cells = Cells.of(np.unique(sample.times), windows, gap=gap)
    if len(cells) * sample.n_subjects < _NODES_AN_OBSERVATION * len(sample):
        nodes, (moved,) = cells.nodes(windows)
        table = moved.powers(nodes)
        for subjects in chunks(sample.n_subjects, 2**17 // len(cells)):
            rows = slice(starts[subjects.start], starts[subjects.stop])
            owner, size = sample.subject[rows] - subjects.start, subjects.stop - subjects.start
            sums = cells.sums(sample.times[rows], loads[:, rows], owner, size)
            yield subjects, [sums[0], sums[1:].reshape(-1, len(cells))], table
        return
    for rows in chunks(len(sample), 2**17 // len(windows)):
        times, column = np.unique(sample.times[rows], return_inverse=True)
        first, last = sample.subject[rows][[0, -1]]
        begins = np.maximum(starts[first : last + 1] - rows.start, 0)
        matrices = []
        for kind in (loads[:1, rows], loads[1:, rows]):
            begin = np.append(np.arange(len(kind))[:, None] * len(column) + begins, kind.size)
            entries = kind.ravel(), np.tile(column, len(kind)), begin
            matrices.append(sparse.csr_array(entries, shape=(len(begin) - 1, len(times))))
        yield slice(first, last + 1), matrices, windows.powers(times)


def coincident_moments(
    left: Windows,
    right: Windows,
    times: np.ndarray,
    loads: Sequence[np.ndarray],
    kinds: Sequence[int],
) -> list[np.ndarray]:
    """Moments of products whose two observations are both at `times`.

    For each of `kinds` there are `loads` of shape (L, n_times), and a result (n_orders, L, R, R).
    """
    nodes, totals, (left, right) = pooled(times, np.concatenate(loads), left, right)
    each = np.split(totals, np.cumsum([len(load) for load in loads])[:-1])
    moments = [
        np.zeros((len(ORDERS[kind]), len(total), len(left), len(right)))
        for kind, total in zip(kinds, each, strict=True)
    ]
    for part in chunks(len(nodes), 256):  # sorted, so a chunk meets few windows of a compact kernel
        near = nodes[part]
        rows, columns = left.reaching(near[0], near[-1]), right.reaching(near[0], near[-1])
        row_table, column_table = left[rows].powers(near), right[columns].powers(near)
        for kind, total, sums in zip(kinds, each, moments, strict=True):
            weighted = column_table[: 3 - kind, None] * total[:, part, None]
            for moment, (m, q) in zip(sums, ORDERS[kind], strict=True):
                moment[:, rows, columns] += row_table[m].T @ weighted[q]
    return moments


def marginal_surfaces(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Own surfaces of L variables, (L, R, R), and where windows hold too little data, (R, R).

    An observation's product with itself carries the noise variance, so it is left out.
    """
    squares = axis.loads**2
    own = coincident_moments(
        axis.windows, axis.windows, axis.residuals.times, [squares[:1], squares[1:]], [MASS, SIGNAL]
    )
    gross = [symmetric_moments(sums, sums, kind) for kind, sums in enumerate(factors(axis))]
    design, response = (np.subtract(*both) for both in zip(gross, own, strict=True))
    plane = exact_plane(list(design), gross=gross[MASS][0])
    return plane.fit(list(response)), plane.undetermined[0]


class ExactBlock(Block):
    """Holds its axes' factors side by side, so that one product serves a whole tile."""

    def __init__(self, axes: Sequence[Axis], own: bool = False) -> None:
        super().__init__(axes, own)
        shape = axes[0].residuals.n_subjects, len(axes), len(axes[0].windows)
        self.factors = [np.empty((3, *shape)), np.empty((2, *shape))]
        for j, axis in enumerate(axes):
            for stored, sums in zip(self.factors, factors(axis), strict=True):
                stored[:, :, j] = sums[:, 0]

    def plane(self, other: Self, drop: np.ndarray) -> Plane:
        """See `Block.plane`."""
        design = self._products(other, MASS)
        gross = design[0].copy(order="K") if drop.any() else design[0]
        return exact_plane(self._without_same_visit(design, other, MASS, drop), gross)

    def response(self, other: Self, drop: np.ndarray) -> list[np.ndarray]:
        """See `Block.response`."""
        return self._without_same_visit(self._products(other, SIGNAL), other, SIGNAL, drop)

    def by_subject(self, kind: int) -> np.ndarray:
        """See `Block.by_subject`."""
        return self.factors[kind]

    def kernel_at(self, times: np.ndarray) -> np.ndarray:
        """See `Block.kernel_at`."""
        return np.stack([axis.windows.powers(times)[:2] for axis in self.axes], axis=2)

    def _products(self, other: Self, kind: int) -> list[np.ndarray]:
        """The moments, (b, b', R, R), of all products within a subject."""
        left, right = self.factors[kind], other.factors[kind]
        shape = *left.shape[2:], *right.shape[2:]
        rows, columns = (side.reshape(*side.shape[:2], -1) for side in (left, right))
        return [(rows[m].T @ columns[q]).reshape(shape).swapaxes(1, 2) for m, q in ORDERS[kind]]

    def _without_same_visit(
        self, moments: list[np.ndarray], other: Self, kind: int, drop: np.ndarray
    ) -> list[np.ndarray]:
        for times, products in self.same_visit_products(other, kind, drop):
            by_bandwidths = defaultdict(list)
            for j, k in np.argwhere(products.any(axis=0)).tolist():
                key = self.axes[j].windows.widths[0], other.axes[k].windows.widths[0]
                by_bandwidths[key].append((j, k))
            for pairs in by_bandwidths.values():
                rows, columns = np.transpose(pairs)
                windows = self.axes[rows[0]].windows, other.axes[columns[0]].windows
                loads = [products[:, rows, columns].T]
                (excess,) = coincident_moments(*windows, times, loads, [kind])
                for moment, part in zip(moments, excess, strict=True):
                    moment[rows, columns] -= part
        return moments
