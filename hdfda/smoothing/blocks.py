"""A few variables that form one side of a tile of cross surfaces."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.planes import Plane


@dataclass(frozen=True, eq=False)
class Axis:
    """One variable as an axis of a surface.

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
        """Weights and weighted residuals, of shape (2, n_observations)."""
        return observation_loads(self.residuals, self.weights)


def observation_loads(sample: Sample, weights: np.ndarray) -> np.ndarray:
    """Each observation's weight and weighted value, of shape (2, n_observations)."""
    mass = weights[sample.subject]
    return np.stack([mass, mass * sample.values])


class Block(ABC):
    """Some axes, prepared so that matrix products give their moments with another block.

    In the methods, ``drop`` has shape (b, b') and marks the pairs that leave out products of
    observations from one visit. Moments have shape (b, b', R, R).
    """

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes

    @abstractmethod
    def plane(self, other: Self, drop: np.ndarray) -> Plane:
        """The part of the surfaces that depends on the times and weights alone."""

    @abstractmethod
    def response(self, other: Self, drop: np.ndarray) -> list[np.ndarray]:
        """The three moments V."""

    def same_visit_products(
        self, other: Self, kind: int, drop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Times of the visits that both blocks have, and the products of their loads.

        The shapes are (n_visits,) and (n_visits, b, b').
        """
        (keys, loads), (other_keys, other_loads) = self._visits, other._visits
        mine: np.ndarray | slice = slice(None)
        theirs = mine
        if not np.array_equal(keys, other_keys):
            match = np.minimum(np.searchsorted(other_keys, keys), len(other_keys) - 1)
            mine = np.flatnonzero(other_keys[match] == keys)
            theirs = match[mine]
        products = loads[kind, mine, :, None] * other_loads[kind, theirs, None, :]
        return keys[mine].imag, products if drop.all() else products * drop

    @cached_property
    def _visits(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted visits, and each axis's total loads at them, of shape (2, n_visits, b)."""
        # Complex numbers sort by real and then imaginary part: an exact key of subject and time.
        each = [axis.residuals.subject + 1j * axis.residuals.times for axis in self.axes]
        merged = np.sort(np.concatenate(each), kind="stable")
        keys = merged[np.append(True, merged[1:] != merged[:-1])]
        loads = np.empty((2, len(keys), len(self.axes)))
        for j, axis in enumerate(self.axes):
            visit = np.searchsorted(keys, each[j])
            loads[:, :, j] = [np.bincount(visit, load, len(keys)) for load in axis.loads]
        return keys, loads
