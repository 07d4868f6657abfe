"""Move many observations onto few nodes, without changing any kernel sum over them.

Within a cell of the time axis, every window's weight is a polynomial in time, or one to rounding.
It then equals its interpolant through a few nodes. So an observation may be shared among those
nodes by its Lagrange weights, and the kernel is evaluated at the nodes alone.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from hdfda.arrays import chunks
from hdfda.smoothing.kernels import Windows

# Farther than this many bandwidths, a Gaussian's interpolant is no longer exact beside the weight.
_FARTHEST = 6.0
_CACHED_SHARES = 2**18


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells that each have the same number of nodes, or distinct times that are their own nodes.

    Attributes
    ----------
    starts : ndarray of shape (n_cells,)
    widths : ndarray of shape (n_cells,), or None for distinct times
    n_points : int
        Nodes in each cell.
    """

    starts: np.ndarray
    widths: np.ndarray | None = None
    n_points: int = 1

    @classmethod
    def of(cls, distinct: np.ndarray, *windows: Windows, gap: float | None = None) -> "Cells":
        """The fewest nodes that serve the product of these `windows` at sorted `distinct` times.

        `gap` is the farthest that a window's centre lies from the times of one sum, if that is
        not from all the times.
        """
        first, last = distinct[0], distinct[-1]
        n_points = windows[0].n_points(len(windows))
        if len(distinct) < 8 * n_points:
            return cls(distinct)
        if not windows[0].is_piecewise:
            narrowest = min(own.widths.min() for own in windows)
            gap = largest_gap(distinct, [0], windows[0].centres) if gap is None else gap
            if gap > _FARTHEST * narrowest or last - first > len(distinct) * narrowest:
                return cls(distinct)
        edges = np.concatenate([own.edges(first, last) for own in windows])
        edges = np.unique(np.append(edges[(edges > first) & (edges < last)], [first, last]))
        if 1.5 * n_points * len(edges) > len(distinct):
            return cls(distinct)
        return cls(edges[:-1], np.diff(edges), n_points)

    def __len__(self) -> int:
        return len(self.starts) * self.n_points

    def nodes(self, *windows: Windows) -> tuple[np.ndarray, list[Windows]]:
        """The increasing nodes, and `windows` on their clock.

        That clock starts at the first cell, since a far origin would round the nodes.
        """
        if self.widths is None:
            return self.starts, list(windows)
        origin, points = self.starts[0], _points(self.n_points)[0]
        nodes = (self.starts - origin)[:, None] + self.widths[:, None] * points
        return nodes.ravel(), [own.moved(-origin) for own in windows]

    def locate(self, times: np.ndarray) -> np.ndarray:
        """The cell of each time."""
        return np.searchsorted(self.starts, times, side="right") - 1

    def sums(
        self, times: np.ndarray, loads: np.ndarray, group: np.ndarray | int = 0, n_groups: int = 1
    ) -> np.ndarray:
        """Each group's `loads`, (n_loads, n_times), at the nodes: (n_loads, n_groups, n_nodes)."""
        cell, n_rows = self.locate(times), n_groups * len(self.starts)
        row = group * len(self.starts) + cell
        if self.widths is None:
            sums = np.array([np.bincount(row, load, n_rows) for load in loads])
            return sums.reshape(len(loads), n_groups, -1)
        sums = np.zeros((len(loads), n_rows, self.n_points))
        for part in chunks(len(times), _CACHED_SHARES // self.n_points):
            poles, scale = self.poles(times[part], cell[part])
            gather = sparse.csc_array(
                (scale, row[part], np.arange(len(scale) + 1)), shape=(n_rows, len(scale))
            )
            for total, load in zip(sums, loads, strict=True):
                gather.data = scale * load[part]
                total += gather @ poles
        sums = sums.reshape(len(loads), n_groups, -1)
        sums *= np.tile(self.residues, len(self.starts))
        return sums

    def poles(self, times: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lagrange weights in barycentric form, as (n_times, n_points) and (n_times,) factors.

        A time's weights are the product of its row, its scale and `residues`.
        """
        assert self.widths is not None
        points, residues = _points(self.n_points)
        ends = np.ones((len(times), 2))
        ends[:, 0] = _on_lattice((times - self.starts[cell]) / self.widths[cell])
        poles = ends @ np.array([np.ones_like(points), -points])  # the fastest outer difference
        np.divide(1.0, poles, out=poles)
        return poles, 1 / (poles @ residues)

    @property
    def residues(self) -> np.ndarray:
        """The barycentric weight of each node of a cell, of shape (n_points,)."""
        return _points(self.n_points)[1]


def pooled(
    times: np.ndarray, loads: np.ndarray, *windows: Windows
) -> tuple[np.ndarray, np.ndarray, list[Windows]]:
    """Increasing nodes, the total `loads` there, and `windows` on the nodes' clock."""
    cells = Cells.of(np.unique(times), *windows)
    nodes, moved = cells.nodes(*windows)
    return nodes, cells.sums(times, loads)[:, 0], moved


def largest_gap(times: np.ndarray, starts: np.ndarray | list[int], centres: np.ndarray) -> float:
    """How far any of `centres` can be from one of the sorted runs of `times` at `starts`."""
    late_start = times[starts].max() - centres[0]
    early_end = centres[-1] - times[np.subtract(starts, 1)].min()
    return float(max(np.diff(times).max(initial=0) / 2, late_start, early_end))


@cache
def _points(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Chebyshev points in (0, 1), and their barycentric weights."""
    points = _on_lattice((chebyshev.chebpts1(count) + 1) / 2) + 2.0**-51
    return points, 1 / (points[:, None] - points + np.eye(count)).prod(axis=1)


def _on_lattice(shares: np.ndarray) -> np.ndarray:
    """Round to multiples of 2**-50. Nodes lie between those, so no time falls on a pole."""
    return (shares + 4) - 4
