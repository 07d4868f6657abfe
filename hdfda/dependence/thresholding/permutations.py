"""The null distribution of a pair's test under permutations of the subjects.

Sign flips keep every subject's visits, but suppose that a subject's term is symmetric about zero.
The product of two skewed or rare values is not. Permuting one variable's curves keeps the values
as they are, and only those of subjects with like visits are exchanged.

Smoothing each permuted pair would cost too much. So a subject's term is taken as a product
``l_i(s) r_i(t)`` of its local linear sums, and a permuted surface is one matrix product.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.arrays import chunks
from hdfda.smoothing.blocks import Block
from hdfda.smoothing.planes import MASS, SIGNAL
from hdfda.smoothing.variance import quotient

_SLOPE_RIDGE = 1e-3  # keeps a line through a window with one time from cancelling to nothing
_SPLITS, _LEAST_STRATUM = 2, 10
_CACHED_ENTRIES = 2**18
_NEGLIGIBLE = 1e-6  # of a point's root mean square; powers of less would slow single precision


class LocalSums(NamedTuple):
    """Each subject's sums in the windows of b variables; all have the shape (n, b, R).

    Attributes
    ----------
    signal, mass : ndarray
        Of its residuals and of ones, with the weights of a local line.
    nearness : ndarray
        Of ones, with the kernel's own weights.
    """

    signal: np.ndarray
    mass: np.ndarray
    nearness: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "LocalSums":
        """Those of one side of a tile."""
        mass, signal = block.by_subject(MASS), block.by_subject(SIGNAL)
        count, first, second = mass.sum(axis=1)
        tilt = quotient(first, second + _SLOPE_RIDGE * count)
        return cls(signal[0] - tilt * signal[1], mass[0] - tilt * mass[1], mass[0])

    def pick(self, variables: slice) -> "LocalSums":
        """Those of some of the variables."""
        return LocalSums(*(own[:, variables] for own in self))


@dataclass(frozen=True, eq=False)
class Exchange:
    """One variable, whose curves are exchanged within strata, against b others.

    Attributes
    ----------
    own, others : LocalSums
    """

    own: LocalSums
    others: LocalSums

    def variance(self) -> np.ndarray:
        """That of the surfaces if the variables are independent, of shape (R, b, R)."""
        left, right = self.own.signal[:, 0], self.others.signal
        mean_squares = np.array([np.mean(left[members] ** 2, axis=0) for members in self._strata])
        squares = np.array([np.sum(right[members] ** 2, axis=0) for members in self._strata])
        mass = np.tensordot(self.own.mass[:, 0], self.others.mass, (0, 0))
        with np.errstate(over="ignore"):  # infinite where no subject is seen at both times
            return quotient(np.tensordot(mean_squares, squares, (0, 0)), mass**2)

    def statistics(self, orders: np.ndarray, quadrature: np.ndarray) -> np.ndarray:
        """The test statistics, (m, b), under the permutations that (m, n) `orders` induce."""
        sizes = [len(members) for members in self._strata]
        left = _standardised(np.concatenate([self._centred(own) for own in self._strata]))
        right = self.others.signal[np.concatenate(self._strata)]
        n, b, size = right.shape
        right = _standardised(right.reshape(n, -1))
        right_squares, starts = right**2, np.cumsum([0, *sizes[:-1]])
        mean_squares = np.add.reduceat(left**2, starts) / np.array(sizes, np.float32)[:, None]
        floor = mean_squares.T @ np.add.reduceat(right_squares, starts) + np.float32(1e-12)

        quadrature, statistics = quadrature.astype(np.float32), np.empty((len(orders), b))
        for part in chunks(len(orders), max(_CACHED_ENTRIES // (size * max(n, b * size)), 8)):
            some = orders[part]
            within = [some[some < count].reshape(len(some), count) for count in sizes]
            order = np.hstack([own + start for own, start in zip(within, starts, strict=True)])
            permuted = left.take(order.T, axis=0).reshape(n, -1).T
            totals = (permuted @ right).reshape(len(some), size, -1)
            squares = (np.square(permuted, out=permuted) @ right_squares).reshape(totals.shape)
            totals *= totals
            totals /= np.maximum(squares, floor, out=squares)
            statistics[part] = (quadrature @ totals).reshape(len(some), b, size) @ quadrature
        return np.sqrt(statistics)

    def _centred(self, members: np.ndarray) -> np.ndarray:
        """A stratum's sums, moved to the mean of all the subjects.

        A link that runs through the number of visits would otherwise stay in every permutation.
        """
        signal, nearness = self.own.signal[:, 0], self.own.nearness[:, 0]
        own, whole = (
            quotient(signal[rows].sum(axis=0), nearness[rows].sum(axis=0))
            for rows in (members, slice(None))
        )
        return signal[members] - nearness[members] * (own - whole)

    @cached_property
    def _strata(self) -> list[np.ndarray]:
        """The subjects who have the variable, in groups that are seen at like times and rates."""
        visits = np.sqrt(abs(self.own.nearness[:, 0]))
        strata = [np.flatnonzero(visits.any(axis=1))]
        for _ in range(_SPLITS):
            strata = [part for members in strata for part in _halves(visits, members)]
        return sorted(strata, key=lambda members: members[:1].tolist())


def _halves(visits: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Split the `members` along the first principal component of their rows of `visits`."""
    if len(members) < 2 * _LEAST_STRATUM:
        return [members]
    centred = visits[members] - visits[members].mean(axis=0)
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    side = scores > 0
    is_worthwhile = min(side.sum(), (~side).sum()) >= _LEAST_STRATUM
    if not is_worthwhile or abs(scores).max() < _NEGLIGIBLE * visits.max():
        return [members]
    return [members[side], members[~side]]


def _standardised(sums: np.ndarray) -> np.ndarray:
    """Columns with a mean square of 1, in single precision."""
    sums = quotient(sums, np.sqrt(np.mean(sums**2, axis=0)))
    return np.where(abs(sums) > _NEGLIGIBLE, sums, 0.0).astype(np.float32)
