"""The paper's surface smoother, exactly, by matrix products.

A product kernel lets the sum over pairs of observations factor by subject. Each variable has five
factors of shape (n, R): the sums of ``a K(x) x**m`` over a subject's observations for m = 0, 1, 2,
and those of ``a K(x) x**m residual`` for m = 0, 1. A moment is the product of two factors.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from hdfda.arrays import chunks
from hdfda.smoothing.blocks import Axis, Block
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.planes import MASS, ORDERS, SIGNAL, Plane, exact_plane


def factors(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The factors of the weights, (3, n, R), and of the residuals, (2, n, R)."""
    sample, n_windows = axis.residuals, len(axis.windows)
    loads = axis.loads
    sums = np.zeros((3, 2, sample.n_subjects, n_windows))
    for part in chunks(len(sample), 2**17 // n_windows):
        times, column = np.unique(sample.times[part], return_inverse=True)
        subject = sample.subject[part]
        first, size = subject[0], subject[-1] - subject[0] + 1
        starts = np.searchsorted(subject, first + np.arange(size + 1))
        spread = [
            sparse.csr_array((load, column, starts), shape=(size, len(times)))
            for load in loads[:, part]
        ]
        table = axis.windows.powers(times)
        for kind, m in [(MASS, 0), (MASS, 1), (MASS, 2), (SIGNAL, 0), (SIGNAL, 1)]:
            sums[m, kind, first : first + size] += spread[kind] @ table[m]
    return sums[:, MASS], sums[:2, SIGNAL]


def coincident_moments(
    left: Windows, right: Windows, times: np.ndarray, loads: np.ndarray, kinds: Sequence[int]
) -> list[np.ndarray]:
    """Moments of products whose two observations are both at `times`.

    `loads` has a row for each of `kinds`. For each, the result has shape (n_orders, R, R).
    """
    times, column = np.unique(times, return_inverse=True)
    totals = [np.bincount(column, load, len(times)) for load in loads]
    moments = [np.zeros((len(ORDERS[kind]), len(left), len(right))) for kind in kinds]
    for part in chunks(len(times), 512):  # sorted, so a chunk meets few windows of a compact kernel
        near = times[part]
        rows, columns = left.reaching(near[0], near[-1]), right.reaching(near[0], near[-1])
        row_table = left[rows].powers(near)
        column_table = row_table if right is left else right[columns].powers(near)
        for kind, total, sums in zip(kinds, totals, moments, strict=True):
            weighted = column_table * total[part, None]
            products: dict[tuple[int, int], np.ndarray] = {}
            for moment, (m, q) in zip(sums, ORDERS[kind], strict=True):
                mirrored = right is left and (q, m) in products
                products[m, q] = products[q, m].T if mirrored else row_table[m].T @ weighted[q]
                moment[rows, columns] += products[m, q]
    return moments


def marginal_surface(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """A variable's own surface, and where its windows hold too little data; both (R, R).

    An observation's product with itself carries the noise variance, so it is left out.
    """
    own = coincident_moments(
        axis.windows, axis.windows, axis.residuals.times, axis.loads**2, [MASS, SIGNAL]
    )
    design, response = (
        np.array([sums[m].T @ sums[q] for m, q in ORDERS[kind]])
        for kind, sums in enumerate(factors(axis))
    )
    plane = exact_plane(list(design - own[MASS]), gross=design[0])
    return plane.fit(list(response - own[SIGNAL])), plane.undetermined


class ExactBlock(Block):
    """Holds its axes' factors side by side, so that one product serves a whole tile."""

    def __init__(self, axes: Sequence[Axis], own: bool = False) -> None:
        super().__init__(axes, own)
        self.factors = [
            np.concatenate(kind, axis=-1) for kind in zip(*map(factors, axes), strict=True)
        ]

    def plane(self, other: Self, drop: np.ndarray) -> Plane:
        """See `Block.plane`."""
        design = self._all_products(other, MASS)
        gross = design[0].copy(order="K") if drop.any() else design[0]
        return exact_plane(self._without_same_visit(design, other, MASS, drop), gross)

    def response(self, other: Self, drop: np.ndarray) -> list[np.ndarray]:
        """See `Block.response`."""
        return self._without_same_visit(self._all_products(other, SIGNAL), other, SIGNAL, drop)

    def by_subject(self, kind: int) -> np.ndarray:
        """See `Block.by_subject`."""
        return self.factors[kind][:2].reshape(2, -1, len(self.axes), len(self.axes[0].windows))

    def kernel_at(self, times: np.ndarray) -> np.ndarray:
        """See `Block.kernel_at`."""
        return np.stack([axis.windows.powers(times)[:2] for axis in self.axes], axis=2)

    def _all_products(self, other: Self, kind: int) -> list[np.ndarray]:
        left, right = self.factors[kind], other.factors[kind]
        shape = len(self.axes), len(self.axes[0].windows), len(other.axes), -1
        return [(left[m].T @ right[q]).reshape(shape).swapaxes(1, 2) for m, q in ORDERS[kind]]

    def _without_same_visit(
        self, moments: list[np.ndarray], other: Self, kind: int, drop: np.ndarray
    ) -> list[np.ndarray]:
        if drop.any():
            times, products = self.same_visit_products(other, kind, drop)
            for j, k in np.argwhere(products.any(axis=0)):
                windows = self.axes[j].windows, other.axes[k].windows
                (excess,) = coincident_moments(*windows, times, products[None, :, j, k], [kind])
                for moment, part in zip(moments, excess, strict=True):
                    moment[j, k] -= part
        return moments
