"""A few variables that form one side of a tile of cross surfaces."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hdfda.arrays import chunks
from hdfda.data.sample import Sample
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.planes import Plane

_PRODUCTS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Axis:
    """One variable as an axis of a surface, or L variables that differ in their residuals alone.

    Attributes
    ----------
    residuals : Sample
    weights : ndarray of shape (n,)
        A product's weight is that of its subject on one axis times that on the other.
    windows : Windows
    """

    residuals: Sample
    weights: np.ndarray
    windows: Windows

    @property
    def loads(self) -> np.ndarray:
        """Weights and weighted residuals, of shape (1 + L, n_observations)."""
        return observation_loads(self.residuals, self.weights)


def observation_loads(sample: Sample, weights: np.ndarray) -> np.ndarray:
    """Each observation's weight and weighted values, of shape (1 + L, n_observations)."""
    mass = weights[sample.subject]
    return np.vstack([mass, mass * sample.values])


def design_digest(sample: Sample, *settings: np.ndarray) -> bytes:
    """A digest that two variables share if their times and `settings` are the same."""
    digest = hashlib.sha256()
    for array in (sample.counts, sample.times, *settings):
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()


class SharedVisits(NamedTuple):
    """The visits that two blocks both have, sorted by subject.

    Attributes
    ----------
    subject, times : ndarray of shape (n_visits,)
    left, right : ndarray of shape (n_visits, b) and (n_visits, b')
        Each axis's total load at the visit.
    """

    subject: np.ndarray
    times: np.ndarray
    left: np.ndarray
    right: np.ndarray


class Block(ABC):
    """Some axes, prepared so that matrix products give their moments with another block.

    In the methods, ``drop`` has shape (b, b') and marks the pairs that leave out products of
    observations from one visit. Moments have shape (b, b', R, R).

    An `own` block has one axis and meets only itself. Each observation then counts as a visit,
    so dropping leaves out just its product with itself, as a variable's own surface does.
    """

    def __init__(self, axes: Sequence[Axis], own: bool = False) -> None:
        self.axes = axes
        self.own = own

    @abstractmethod
    def plane(self, other: Self, drop: np.ndarray) -> Plane:
        """The part of the surfaces that depends on the times and weights alone."""

    @abstractmethod
    def response(self, other: Self, drop: np.ndarray) -> list[np.ndarray]:
        """The three moments V."""

    @abstractmethod
    def by_subject(self, kind: int) -> np.ndarray:
        """Each subject's sums of ``load K(x) x**m``, of shape (n_powers, n, b, R).

        The powers are 0, 1 and 2 for the weights, and 0 and 1 for the residuals.
        """

    @abstractmethod
    def kernel_at(self, times: np.ndarray) -> np.ndarray:
        """``K(x) x**m`` for m = 0, 1, of shape (2, n_times, b, R)."""

    def same_visit_products(
        self, other: Self, kind: int, drop: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the times of some visits that both blocks have, and the products to drop there.

        The shapes are (n_visits,) and (n_visits, b, b').
        """
        if not drop.any():
            return
        visits = self.shared_visits(other, kind)
        for part in chunks(len(visits.times), _PRODUCTS_AT_ONCE // drop.size):
            products = visits.left[part, :, None] * visits.right[part, None, :]
            yield visits.times[part], products if drop.all() else products * drop

    def shared_visits(self, other: Self, kind: int) -> SharedVisits:
        """The visits that both blocks have, with the loads of one `kind`."""
        (keys, loads), (other_keys, other_loads) = self._visits, other._visits
        mine: np.ndarray | slice = slice(None)
        theirs = mine
        if not np.array_equal(keys, other_keys):
            match = np.minimum(np.searchsorted(other_keys, keys), len(other_keys) - 1)
            mine = np.flatnonzero(other_keys[match] == keys)
            theirs = match[mine]
        keys = keys[mine]
        return SharedVisits(keys.real, keys.imag, loads[kind, mine], other_loads[kind, theirs])

    @cached_property
    def _visits(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted visits, and each axis's total loads at them, of shape (2, n_visits, b)."""
        # Complex numbers sort by real and then imaginary part: an exact key of subject and time.
        each = [axis.residuals.subject + 1j * axis.residuals.times for axis in self.axes]
        if self.own:
            return each[0], self.axes[0].loads[:, :, None]
        merged = np.sort(np.concatenate(each), kind="stable")
        keys = merged[np.append(True, merged[1:] != merged[:-1])]
        loads = np.empty((2, len(keys), len(self.axes)))
        for j, axis in enumerate(self.axes):
            visit = np.searchsorted(keys, each[j])
            loads[:, :, j] = [np.bincount(visit, load, len(keys)) for load in axis.loads]
        return keys, loads
