"""What smoothing keeps so that it can compute any cross surface later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda import parallel
from hdfda.arrays import Frozen
from hdfda.data.curves import Curves
from hdfda.data.status import CONSTANT, OK
from hdfda.smoothing.binned import BinnedBlock
from hdfda.smoothing.blocks import Axis, Block, design_digest
from hdfda.smoothing.exact import ExactBlock
from hdfda.smoothing.kernels import Windows, get_kernel
from hdfda.smoothing.support import Support
from hdfda.smoothing.widening import surface_widening

_ORDINARY_EXPONENT = 64


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceSource(Frozen):
    """Residuals, weights and windows of every variable. Methods take positions, not labels.

    Attributes
    ----------
    residuals : Curves
    grid : ndarray of shape (R,)
    kernel : str
    bandwidth : ndarray of shape (p,) or (p, p)
    widths : ndarray of shape (p, R)
        Each variable's own bandwidth at each grid point.
    nodes : ndarray of shape (n_nodes,), or None
        What observations are binned on. None is the exact route.
    weights, marginal_weights : ndarray of shape (p, n)
        Weights on an axis of a cross surface, and of the variable's own.
    marginals : ndarray of shape (p, R, R)
        Each variable's own surface.
    same_visit : str
    status : tuple of str
    bins : ndarray of shape (n_bins,), or None
        What the user asked to bin observations on.
    """

    residuals: Curves
    grid: np.ndarray
    kernel: str
    bandwidth: np.ndarray
    widths: np.ndarray
    nodes: np.ndarray | None
    weights: np.ndarray
    marginal_weights: np.ndarray
    marginals: np.ndarray
    same_visit: str
    status: tuple[str, ...]
    bins: np.ndarray | None = None

    @cached_property
    def varying(self) -> np.ndarray:
        """Whether each variable can have a surface other than zero, of shape (p,)."""
        return (np.array(self.status) != CONSTANT) & self.weights.any(axis=1)

    @cached_property
    def scales(self) -> np.ndarray:
        """The root mean square of each variable's residuals, or 1 if it has none; shape (p,)."""
        squares = np.zeros(len(self.status))
        for j in np.flatnonzero(self.varying).tolist():
            sample = self.residuals.sample(j)
            squares[j] = np.average(sample.values**2, weights=self.weights[j][sample.subject])
        return np.sqrt(np.where(squares > 0, squares, 1.0))

    @cached_property
    def units(self) -> np.ndarray:
        """What to divide residuals by, so that their fourth powers are in range; shape (p,).

        It is 1 for a variable of any ordinary size, and otherwise a power of two.
        """
        exponents = np.frexp(self.scales)[1]
        return np.ldexp(1.0, np.where(abs(exponents) > _ORDINARY_EXPONENT, exponents, 0))

    def in_units(self, units: np.ndarray) -> "SurfaceSource":
        """The surfaces of the residuals divided by `units`, of shape (p,)."""
        if (units == 1).all():
            return self
        values = self.residuals.values / np.repeat(units, self.residuals.counts.sum(axis=0))
        return replace(
            self,
            residuals=replace(self.residuals, values=values),
            marginals=self.marginals / units[:, None, None] ** 2,
        )

    def axis(self, j: int, bandwidth: float | None = None) -> Axis:
        """Variable `j` as an axis of a cross surface, with its own bandwidth or the one given."""
        kernel, residuals = get_kernel(self.kernel), self.residuals.sample(j)
        residuals = residuals.where(self.weights[j][residuals.subject] > 0)
        bandwidth = bandwidth or self.bandwidth[(j,) * self.bandwidth.ndim]
        if self.nodes is None:
            windows = Windows.fixed(kernel, self.grid, bandwidth, self.bins)
        else:
            windows = surface_widening(kernel, residuals, self.nodes).windows(bandwidth, self.grid)
        return Axis(residuals, self.weights[j], windows)

    def block(self, positions: Sequence[int], bandwidth: float | None = None) -> Block:
        """Prepare these variables as a side of a tile."""
        axes = [self.axis(j, bandwidth) for j in positions]
        return ExactBlock(axes) if self.nodes is None else BinnedBlock(axes, self.nodes)

    def own_block(self, j: int) -> Block:
        """Prepare variable `j` as both sides of its own surface."""
        axes = [replace(self.axis(j), weights=self.marginal_weights[j])]
        return ExactBlock(axes, True) if self.nodes is None else BinnedBlock(axes, self.nodes, True)

    def at(self, points: np.ndarray) -> "SurfaceSource":
        """The same surfaces at only some `points` of the grid, given as positions."""
        return replace(
            self,
            grid=self.grid[points],
            widths=self.widths[:, points],
            marginals=self.marginals[:, points[:, None], points],
        )

    def with_residuals(self, values: np.ndarray) -> "SurfaceSource":
        """The surfaces that the same smoother makes of other residuals at the same times."""
        source = replace(self, residuals=replace(self.residuals, values=values))

        def own_surface(j: int) -> np.ndarray:
            if self.status[j] != OK:
                return self.marginals[j]
            block, drop = source.own_block(j), np.array([[True]])
            surface = block.plane(block, drop).fit(block.response(block, drop))[0, 0]
            return (surface + surface.T) / 2

        marginals = parallel.run(own_surface, range(len(self.status)), "Smoothing", 1)
        return replace(source, marginals=np.array(marginals))

    def pairs(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Subjects that inform each pair, and whether it drops same-visit products."""
        counts, drop = self._support.pairs(rows, columns, self.same_visit)
        row, column = np.nonzero(rows[:, None] == columns)
        counts[row, column] = np.count_nonzero(self.marginal_weights[rows[row]], axis=1)
        return counts, drop

    @cached_property
    def designs(self) -> list[bytes]:
        """Digests that two variables share if their times, weights and windows are the same."""
        return [
            design_digest(self.residuals.sample(j), weights, self.bandwidth[j])
            for j, weights in enumerate(self.weights)
        ]

    @cached_property
    def has_ties(self) -> bool:
        """Whether products may have to be dropped, which takes some time that occurs twice."""
        times = self.residuals.times
        return self.same_visit != "keep" and len(np.unique(times)) < len(times)

    @cached_property
    def _support(self) -> Support:
        return Support.of(map(self.residuals.sample, range(len(self.weights))), self.weights)
