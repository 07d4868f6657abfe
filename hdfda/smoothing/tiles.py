"""Walk all pairs of variables in cache-sized tiles, and reduce each tile at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_pair_table, chunks
from hdfda.data.status import OK
from hdfda.errors import BandwidthError
from hdfda.results.labels import listing
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.blocks import Block
from hdfda.smoothing.planes import PLANE_NEEDS, Plane
from hdfda.smoothing.source import SurfaceSource

_TILE_POINTS = 210  # grid points along a tile's side: 4 variables at R = 51
_PANEL_BYTES = 3e8  # the most that the prepared blocks of a panel may take


class Tile(NamedTuple):
    """The surfaces of a few variables against a few others.

    Attributes
    ----------
    rows, columns : ndarray of shape (b,) and (b',)
        Positions of the variables.
    surfaces : ndarray of shape (b, b', R, R)
    left, right : Block
    plane : Plane
    drop : ndarray of shape (b, b')
        What the cross surfaces were made from.
    """

    rows: np.ndarray
    columns: np.ndarray
    surfaces: np.ndarray
    left: Block
    right: Block
    plane: Plane
    drop: np.ndarray

    def projected(self, weighted: np.ndarray) -> np.ndarray:
        """Integrals, (b, b', d, d), against (p, d, R) functions times quadrature weights."""
        return weighted[self.rows, None] @ self.surfaces @ weighted[self.columns].mT


class _Group(NamedTuple):
    members: list[int]
    stand_in: int | None  # one variable that stands for the design of all, if they have only one


class _Side(NamedTuple):
    positions: np.ndarray
    block: Block
    shared: Block | None  # of the stand-in


def pair_surface(source: SurfaceSource, j: int, k: int) -> np.ndarray:
    """The surface of the variables at positions `j` and `k`, of shape (R, R)."""
    if j == k:
        return source.marginals[j].copy()
    if j > k:
        return pair_surface(source, k, j).T
    if not (source.varying[j] and source.varying[k]):
        return np.zeros_like(source.marginals[j])
    return pair_tile(source, j, k).surfaces[0, 0]


def pair_tile(source: SurfaceSource, j: int, k: int) -> Tile:
    """The tile of one pair of varying variables, or of one that has a surface of its own."""
    if j == k and source.status[j] == OK:
        block, drop, place = source.own_block(j), np.array([[True]]), np.array([j])
        plane = block.plane(block, drop)
        return Tile(place, place, plane.fit(block.response(block, drop)), block, block, plane, drop)
    bandwidth = source.bandwidth[j, k] if source.bandwidth.ndim == 2 else None
    left, right = (_Side(np.array([i]), source.block([i], bandwidth), None) for i in (j, k))
    return _tile(source, left, right, {})


def reduce_pairs(
    source: SurfaceSource,
    reduce: Callable[[Tile], np.ndarray],
    shape: tuple[int, ...] = (),
    among: np.ndarray | None = None,
) -> np.ndarray:
    """Apply `reduce` to the tiles that cover all pairs, or those `among` some positions.

    `reduce` gives an array of shape (b, b', *shape), and the result is (p, p, *shape). A pair is
    visited in one order only: the other gets the transpose. Pairs with a constant or unobserved
    variable are not visited, and get zero.
    """
    among = np.arange(len(source.status)) if among is None else among
    place = np.empty(len(source.status), dtype=np.intp)
    place[among] = np.arange(len(among))
    check_pair_table(len(among), *shape)
    result = np.zeros((len(among), len(among), *shape))
    mirror = (1, 0, *range(len(shape) + 1, 1, -1))
    for rows, columns, reduced in walk_pairs(source, reduce, among):
        result[np.ix_(place[columns], place[rows])] = reduced.transpose(mirror)
        result[np.ix_(place[rows], place[columns])] = reduced
    return result


_Strip = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns, and what they reduce to


def walk_pairs(
    source: SurfaceSource, reduce: Callable[[Tile], np.ndarray], among: np.ndarray
) -> Iterator[_Strip]:
    """Yield what `reduce_pairs` gathers, a few rows at a time, for a caller that only sums it.

    A pair of two of a strip's rows may come in both orders. Any other comes once.
    """
    walk = _pair_by_pair if source.bandwidth.ndim == 2 else _block_by_block
    return walk(source, among[source.varying[among]], reduce)


def _pair_by_pair(
    source: SurfaceSource, positions: np.ndarray, reduce: Callable[[Tile], np.ndarray]
) -> Iterator[_Strip]:
    """With a bandwidth for each pair, no two pairs share their factors."""

    def strip(i: int) -> _Strip:
        row, columns = positions[i : i + 1], positions[i:]
        tiles = (pair_tile(source, row[0], k) for k in columns)
        return row, columns, np.concatenate([reduce(tile) for tile in tiles], axis=1)

    return parallel.stream(strip, range(len(positions)), "Surfaces")


def _block_by_block(
    source: SurfaceSource, positions: np.ndarray, reduce: Callable[[Tile], np.ndarray]
) -> Iterator[_Strip]:
    """A task takes one group of rows across one panel of columns, which its worker keeps."""
    size = max(_TILE_POINTS // len(source.grid), 1)
    groups = _groups(source, positions, size)
    per_subject = 5 * len(source.grid) + (0 if source.nodes is None else 4 * len(source.nodes))
    block_bytes = 8 * size * per_subject * source.weights.shape[1]
    kept: dict[int, dict[tuple[int, ...], Block]] = {}

    def strip(task: tuple[slice, int]) -> _Strip:
        panel, row = task
        blocks = kept.setdefault(panel.start, {})
        for finished in kept.keys() - {panel.start}:
            kept.pop(finished, None)
        left = _side(source, groups[row], blocks if row >= panel.start else {})
        others = [
            _side(source, group, blocks) for group in groups[max(row, panel.start) : panel.stop]
        ]
        planes: dict[Block, Plane] = {}
        reduced = [reduce(_tile(source, left, other, planes)) for other in others]
        columns = np.concatenate([other.positions for other in others])
        return left.positions, columns, np.concatenate(reduced, axis=1)

    # From the last row up, each task needs one new block, so two threads do not build the same.
    panels = chunks(len(groups), int(_PANEL_BYTES // block_bytes))
    tasks = [(panel, row) for panel in panels for row in reversed(range(panel.stop))]
    return parallel.stream(strip, tasks, "Surfaces")


def _groups(source: SurfaceSource, positions: np.ndarray, size: int) -> list[_Group]:
    """Cut the variables into blocks, keeping those of one design together."""
    by_design = defaultdict(list)
    for j in positions.tolist():
        by_design[source.designs[j]].append(j)
    groups, mixed = [], []
    for members in by_design.values():
        if len(members) < max(size, 2):
            mixed += members
        else:
            groups += [_Group(members[part], members[0]) for part in chunks(len(members), size)]
    return groups + [_Group(mixed[part], None) for part in chunks(len(mixed), size)]


def _side(source: SurfaceSource, group: _Group, blocks: dict[tuple[int, ...], Block]) -> _Side:
    def block(*members: int) -> Block:
        if members not in blocks:
            blocks[members] = source.block(members)
        return blocks[members]

    shared = None if group.stand_in is None else block(group.stand_in)
    return _Side(np.array(group.members), block(*group.members), shared)


def _tile(source: SurfaceSource, left: _Side, right: _Side, planes: dict[Block, Plane]) -> Tile:
    """One tile. `planes` remembers the planes of `left`'s design with other shared designs."""
    rows, columns = left.positions, right.positions
    counts, drop = source.pairs(rows, columns)
    drop &= source.has_ties
    if left.shared and right.shared:
        if right.shared not in planes:
            planes[right.shared] = left.shared.plane(right.shared, drop[:1, :1])
        plane = planes[right.shared]
    else:
        plane = left.block.plane(right.block, drop)
    surfaces = plane.fit(left.block.response(right.block, drop))

    own = rows[:, None] == columns
    if source.nodes is None and plane.determinant.max() == np.inf:
        failed = np.argwhere(plane.undetermined & ((counts > 0) & ~own)[:, :, None, None])
        if len(failed):
            j, k, u, v = failed[0]
            raise _too_small(source, rows[j], columns[k], source.grid[[u, v]], drop[j, k])
    surfaces[counts == 0] = 0.0
    if own.any():
        surfaces[own] = source.marginals[rows]
    return Tile(rows, columns, surfaces, left.block, right.block, plane, drop)


def _too_small(
    source: SurfaceSource, j: int, k: int, place: np.ndarray, drop: bool
) -> BandwidthError:
    by_pair = source.bandwidth.ndim == 2
    given = source.bandwidth[[j, k], [k, j]] if by_pair else source.bandwidth[[j, k]]

    def works(wider: float) -> bool:
        left, right = (source.block([i], max(h, wider)) for i, h in zip((j, k), given, strict=True))
        return not left.plane(right, np.array([[drop]])).undetermined.any()

    names = listing(source.residuals.variables[[j, k]])
    return too_small(
        f"the covariance of variables {names} at times ({place[0]:.10g}, {place[1]:.10g})",
        "covariance_bandwidth",
        given.min(),
        PLANE_NEEDS,
        works,
        np.ptp([*source.residuals.domain, *source.grid]),
    )
