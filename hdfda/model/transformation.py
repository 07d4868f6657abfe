"""The increasing map between a variable's values and the latent Gaussian scale."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdfda.arrays import Frozen
from hdfda.compiling import compiled
from hdfda.model.families import Family, Gaussian

# The normal distribution is read from a table, and finished by Taylor's series, good to 1e-9.
_REACH, _STEP = 8.0, 2.0**-8
_POINTS = np.arange(-_REACH, _REACH + _STEP, _STEP)
_NORMAL = np.array(
    [(0.5 * math.erfc(-x / 2**0.5), math.exp(-x * x / 2) / (2 * np.pi) ** 0.5) for x in _POINTS]
)


@dataclass(frozen=True, eq=False, repr=False)
class Transformation(Frozen):
    """A map that is linear between its nodes, and beyond the first and the last.

    Attributes
    ----------
    family : Family
    nodes, latent : ndarray of shape (n_nodes,)
        On the data's scale, and where they go.
    name : str
        Such as "identity" or "power 0.31".
    """

    family: Family
    nodes: np.ndarray
    latent: np.ndarray
    name: str

    def to_latent(self, values: np.ndarray) -> np.ndarray:
        """Map numbers on the data's scale; infinite ones stay so."""
        return _extended(values, self.nodes, self.latent)

    def to_value(self, latent: np.ndarray, depth: np.ndarray | float = 1.0) -> np.ndarray:
        """The value that is observed for each latent one."""
        return self.family.rounded(depth * _extended(latent, self.latent, self.nodes))

    def observed(self, quantiles: np.ndarray, level: float, depth: np.ndarray) -> np.ndarray:
        """A new value's median and limits at this `level`, from the (3, n) latent ones."""
        return self.to_value(quantiles, depth)

    def drawn(self, latent: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new value for each latent one."""
        return self.to_value(latent, depth)

    def expected(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The mean value for Gaussian latent ones, and its first two derivatives in their `means`.

        The result has the shape (3, *means.shape).
        """
        means, variances = np.broadcast_arrays(means, variances)
        moments = _expected(means.flatten(), np.sqrt(variances).flatten(), *self._pieces, _NORMAL)
        np.clip(moments[0], self.family.least, self.family.most, out=moments[0])
        return moments.reshape(3, *means.shape)

    @cached_property
    def _pieces(self) -> tuple[float, float, np.ndarray]:
        """`to_value` as a line, ``a + b z``, and rows of (place, jump, change of slope)."""
        cuts, jumps, start, stop = self.family.steps()
        inner = self.nodes[1:-1]
        edges = np.concatenate([[start], inner[(inner > start) & (inner < stop)], [stop]])
        cells = np.searchsorted(inner, edges[:-1], side="right")
        slopes = (np.diff(self.nodes) / np.diff(self.latent))[cells] * (start < stop)
        bends = np.diff(slopes, prepend=0.0, append=0.0)
        pieces = np.zeros((len(cuts) + len(edges), 3))
        pieces[:, 0] = self.to_latent(np.append(cuts, edges))
        pieces[: len(cuts), 1], pieces[len(cuts) :, 2] = jumps, bends
        pieces = pieces[np.isfinite(pieces[:, 0]) & pieces[:, 1:].any(axis=1)]
        if start > -np.inf:
            return self.family.least, 0.0, pieces
        return float(self.nodes[0] - slopes[0] * self.latent[0]), float(slopes[0]), pieces


IDENTITY = Transformation(
    Gaussian(-np.inf, np.inf, np.empty(0)), np.arange(2.0), np.arange(2.0), ""
)


def _extended(x: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    cell = np.searchsorted(nodes[1:-1], x)
    return values[cell] + (x - nodes[cell]) * (np.diff(values) / np.diff(nodes))[cell]


@compiled
def _expected(
    means: np.ndarray,
    deviations: np.ndarray,
    intercept: float,
    slope: float,
    pieces: np.ndarray,
    normal: np.ndarray,
) -> np.ndarray:
    moments = np.empty((3, len(means)))
    for i in range(len(means)):
        value, first, second = intercept + slope * means[i], slope, 0.0
        deviation = deviations[i]
        scale = 1 / deviation
        for k in range(len(pieces)):
            excess, jump, bend = means[i] - pieces[k, 0], pieces[k, 1], pieces[k, 2]
            x = excess * scale
            if x >= _REACH:
                value += jump + bend * excess
                first += bend
            elif x > -_REACH:
                row = int((x + _REACH) / _STEP + 0.5)
                near = row * _STEP - _REACH
                off = x - near
                below = normal[row, 0] + normal[row, 1] * off * (1 - 0.5 * near * off)
                density = normal[row, 1] * (1 - off * (near - 0.5 * off * (near * near - 1)))
                value += (jump + bend * excess) * below + bend * deviation * density
                first += bend * below + jump * density * scale
                second += (bend - jump * x * scale) * density * scale
        moments[0, i], moments[1, i], moments[2, i] = value, max(first, 0.0), second
    return moments
