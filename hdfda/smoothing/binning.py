"""Linear binning: share each observation between the two nodes around it.

Binning is the transpose of linear interpolation. So the same sums serve the automatic smoother
and every model whose functions are stored on a grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

LEAST_LOAD = 0.0101  # a node with less of an observation than this is empty


def most_nodes(size: int) -> int:
    """How many distinct times are still "about `size`", and so are not worth binning."""
    return int(1.3 * size)


def choose_nodes(times: np.ndarray, size: int) -> np.ndarray:
    """The distinct `times` if there are about `size` or fewer, else `size` even steps."""
    most = most_nodes(size)
    if len(np.unique(times[: 20 * most])) <= most and len(distinct := np.unique(times)) <= most:
        return distinct
    return np.linspace(times.min(), times.max(), size)


@dataclass(frozen=True, eq=False)
class Binning:
    """Where some times fall among increasing nodes.

    Attributes
    ----------
    n_nodes : int
    left : ndarray of shape (n_times,)
        The node at or before each time.
    share : ndarray of shape (n_times,)
        The part that goes to the next node.
    """

    n_nodes: int
    left: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, nodes: np.ndarray) -> "Binning":
        """Bin `times` on at least two `nodes`. A time beyond them goes to the nearest."""
        place = np.interp(times, nodes, np.arange(len(nodes), dtype=float))
        left = np.minimum(place.astype(np.intp), len(nodes) - 2)
        return cls(len(nodes), left, place - left)

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Take `values` of shape (..., n_nodes) to the times, of shape (..., n_times)."""
        between = np.diff(values).take(self.left, axis=-1) * self.share
        between += values.take(self.left, axis=-1)
        return between

    def along(self, curves: np.ndarray, row: np.ndarray) -> np.ndarray:
        """At each time, the value of its own `row` of `curves`, which has shape (n, n_nodes)."""
        before, after = curves[row, self.left], curves[row, self.left + 1]
        return before + self.share * (after - before)

    def interpolate_rows(self, table: np.ndarray) -> np.ndarray:
        """Take a `table` of shape (m, n_nodes, ...) to the times, of shape (m, n_times, ...)."""
        rows = np.diff(table, axis=1).take(self.left, axis=1)
        rows *= self.share.reshape(-1, *(1,) * (table.ndim - 2))
        rows += table.take(self.left, axis=1)
        return rows

    def sums(self, loads: np.ndarray, group: np.ndarray | int, n_groups: int) -> np.ndarray:
        """Total load at each node in each group, of shape (n_groups, n_nodes)."""
        cell, right = group * self.n_nodes + self.left, loads * self.share
        totals = self._add(loads - right, cell, n_groups)
        totals[:, 1:] += self._add(right, cell, n_groups)[:, :-1]
        return totals

    def totals(self, loads: np.ndarray) -> np.ndarray:
        """Total load at each node, of shape (n_nodes,)."""
        return self.sums(loads, 0, 1)[0]

    def sparse_sums(self, loads: np.ndarray, group: np.ndarray, n_groups: int) -> sparse.csr_array:
        """`sums`, for many groups that each have few times."""
        right = loads * self.share
        places = np.tile(group, 2), np.append(self.left, self.left + 1)
        return sparse.csr_array((np.append(loads - right, right), places), (n_groups, self.n_nodes))

    def squares(
        self, loads: np.ndarray, group: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """In each group, the sum of load times the outer product of a time's shares.

        That matrix is tridiagonal. Its diagonal has shape (n_groups, n_nodes), and the band
        beside it (n_groups, n_nodes - 1).
        """
        cell = group * self.n_nodes + self.left
        band = self._add(loads * self.share * (1 - self.share), cell, n_groups)[:, :-1]
        diagonal = self.sums(loads, group, n_groups)  # a row's sum, less its neighbours below
        diagonal[:, :-1] -= band
        diagonal[:, 1:] -= band
        return diagonal, band

    def _add(self, loads: np.ndarray, cell: np.ndarray, n_groups: int) -> np.ndarray:
        totals = np.bincount(cell, loads, n_groups * self.n_nodes).astype(float, copy=False)
        return totals.reshape(n_groups, self.n_nodes)


def subtract_tridiagonal(matrices: np.ndarray, diagonal: np.ndarray, band: np.ndarray) -> None:
    """Take what `Binning.squares` gives from matrices of shape (..., n_nodes, n_nodes)."""
    node = np.arange(diagonal.shape[-1])
    matrices[..., node, node] -= diagonal
    matrices[..., node[:-1], node[1:]] -= band
    matrices[..., node[1:], node[:-1]] -= band
