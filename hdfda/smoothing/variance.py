"""The sampling variance Psi of a surface, from the terms that the subjects contribute to it.

Given the design, a surface is a sum of independent terms, one a subject: the local plane's
multipliers times that subject's three moments V. The variance follows from their squares, with no
model of the curves or the noise. It is the sandwich estimator, clustered by subject.
"""

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from hdfda.arrays import chunks
from hdfda.smoothing.blocks import Block, SharedVisits
from hdfda.smoothing.planes import MASS, RESPONSE_ORDERS, SIGNAL
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.tiles import Tile, pair_tile

# Subjects come in batches whose visits and terms have about so many entries, which is enough to
# repay the products with the weights. Their moments are formed a few at a time, in the cache.
_BATCH_ENTRIES = 2**21
_CACHED_ENTRIES = 2**15

_Terms = tuple[np.ndarray, np.ndarray]  # some of a batch's subjects, and a row of terms for each


class TermSums(NamedTuple):
    """Weighted sums over subjects, for one row of a tile against its last b' columns.

    Attributes
    ----------
    totals : ndarray of shape (n_totals, R, b', R)
        Of the subjects' terms. With weights of one, this is the surface.
    squares : ndarray of shape (n_squares, R, b', R)
        Of their squares.
    concentration : ndarray of shape (R, b', R)
        Of the squares of the subjects' shares in a window: one over their effective number.
    """

    totals: np.ndarray
    squares: np.ndarray
    concentration: np.ndarray


def pair_variance(source: SurfaceSource, j: int, k: int) -> np.ndarray:
    """Psi for the variables at positions `j` and `k`, of shape (R, R); zero if not estimable."""
    counts, _ = source.pairs(np.array([j]), np.array([k]))
    if not (source.varying[j] and source.varying[k] and counts.all()):
        return np.zeros_like(source.marginals[j])
    everyone = np.ones((1, source.weights.shape[1]))
    (sums,) = term_sums(pair_tile(source, j, k), everyone, everyone)
    return sandwich(sums.totals**2, sums.squares, sums.concentration)[0, :, 0]


def sandwich(squared: np.ndarray, squares: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    """Psi, from the `squared` surface and the sum of the `squares` of its terms.

    The squares hold the terms' means as well as their variances, and the means are taken off.
    For Gaussian curves those make at most a third. Taking off no more than half keeps a few
    subjects that happen to agree from passing for a precise estimate.
    """
    concentration = np.minimum(concentration, 0.5)
    inflation = 1 / (1 - concentration)
    variance = squared * (-concentration * inflation)
    variance += squares * inflation
    return np.maximum(variance, squares / 2, out=variance)


def term_sums(
    tile: Tile, for_totals: np.ndarray, for_squares: np.ndarray, upper: bool = False
) -> Iterator[TermSums]:
    """Sum the subjects' terms and their squares, with each row of weights; rows have length n.

    The sums come for each row of the tile in turn: against all its columns, or with `upper` against
    those above the diagonal. For a variable against itself, only the tile from `pair_tile` gives
    the terms of its surface.
    """
    b, other_b, size, _ = tile.surfaces.shape
    multipliers = np.array(tile.plane.cofactors) / tile.plane.determinant
    multipliers = np.broadcast_to(multipliers, (3, *tile.surfaces.shape)).swapaxes(2, 3)
    left, right = (side.by_subject(MASS)[0] for side in (tile.left, tile.right))
    n = len(left)
    left, right = left.reshape(n, -1), right.reshape(n, -1)
    concentration = quotient((left**2).T @ right**2, (left.T @ right) ** 2)
    concentration = concentration.reshape(b, size, other_b, size)

    def row_terms(batch: _Batch) -> Iterable[_Terms]:
        for j, columns in enumerate(wanted):
            yield batch.terms(j, columns, tile.drop[j], multipliers[:, j, :, columns])

    wanted = [slice(j + 1 if upper else 0, None) for j in range(b - upper)]
    sums: dict[int, list[np.ndarray]] = {}
    for subjects, batches in _batches(tile):
        for j, (who, terms) in enumerate(reduce(_added, map(row_terms, batches))):
            more = [for_totals[:, subjects][:, who] @ terms]
            more.append(for_squares[:, subjects][:, who] @ np.square(terms, out=terms))
            for own, earlier in zip(more, sums.pop(j, ()), strict=False):
                own += earlier
            if subjects.stop < n:
                sums[j] = more
            else:
                totals, squares = (own.reshape(len(own), size, -1, size) for own in more)
                yield TermSums(totals, squares, concentration[j, :, wanted[j]])


def quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """``top / bottom`` for a `bottom` that is positive, or zero along with `top`."""
    return top / (bottom + np.finfo(float).tiny)


class _Batch(NamedTuple):
    """Some subjects, each with a row for its factors and then one for each of its dropped visits.

    A subject's moment is the product of its two factors, less the products from each of those
    visits. With the left side's visits negated, that is one matrix product over its rows.

    Attributes
    ----------
    left, right : ndarray of shape (2, n_rows + 1, b, R)
        The last row is zero, for padding.
    heads : ndarray of shape (n_subjects,)
        The rows of the factors.
    left_seen, right_seen : ndarray of shape (n_rows, b)
        Whether a variable was measured at a row's visit.
    """

    left: np.ndarray
    right: np.ndarray
    heads: np.ndarray
    left_seen: np.ndarray
    right_seen: np.ndarray

    def terms(self, j: int, columns: slice, drop: np.ndarray, multipliers: np.ndarray) -> _Terms:
        """The subjects who have the variable of row `j`, and their terms, (n_subjects, R b' R)."""
        used = self.left_seen[:, j].copy()
        used[used] = (self.right_seen[used, columns] & drop[columns]).any(axis=1)
        used[self.heads] = True
        rows = np.append(np.flatnonzero(used), len(used))
        firsts = rows.searchsorted(self.heads)
        depths = np.diff(firsts, append=len(rows) - 1)
        who = np.flatnonzero(self.left[0, self.heads, j].any(axis=1) | (depths > 1))
        who = who[np.argsort(depths[who], kind="stable")]  # like depths need little padding
        size, multipliers = multipliers.shape[1], multipliers.reshape(3, -1)
        terms = np.empty((len(who), multipliers.shape[1]))
        kept = np.flatnonzero(~drop[columns])
        for part in chunks(len(who), _CACHED_ENTRIES // terms.shape[1]):
            first, depth = firsts[who[part], None], depths[who[part], None]
            steps = np.arange(max(depth[-1, 0], 2))  # NumPy passes no product of depth 1 to BLAS
            stack = rows[np.where(steps < depth, first + steps, -1)]
            left, right = self.left[:, stack, j], self.right[:, stack, columns]
            if len(kept) and depth[-1, 0] > 1:
                right[:, :, 1:, kept] = 0.0
            right = right.reshape(2, *stack.shape, -1)
            moments = np.empty((3, len(stack), size, right.shape[-1]))
            for moment, (m, q) in zip(moments, RESPONSE_ORDERS, strict=True):
                np.matmul(left[m].mT, right[q], out=moment)
            np.einsum(
                "mix,mx->ix", moments.reshape(3, len(stack), -1), multipliers, out=terms[part]
            )
        return who, terms


def _batches(tile: Tile) -> Iterator[tuple[slice, Iterator[_Batch]]]:
    """Yield some subjects with their batch, or one whose visits take several batches."""
    visits = _dropped_visits(tile)
    factors = tile.left.by_subject(SIGNAL), tile.right.by_subject(SIGNAL)
    _, n, other_b, size = factors[1].shape
    starts = np.searchsorted(visits.subject, np.arange(n + 1))
    most_rows = max(_BATCH_ENTRIES // (4 * other_b * size), 1)  # a row has 4 entries a point
    rows = starts + size * np.arange(n + 1) // 4  # a subject's terms take as much as R / 4 rows
    borders = np.unique(rows[:-1] // most_rows, return_index=True)[1]
    is_long = np.diff(starts) > most_rows

    def batch(subjects: slice, own: slice) -> _Batch:
        places = np.clip(starts[subjects.start : subjects.stop + 1], own.start, own.stop)
        places -= own.start
        times = np.insert(visits.times[own], places, tile.left.axes[0].windows.centres[0])
        left, right = (np.insert(x, places, 0.0, 0) for x in (-visits.left[own], visits.right[own]))
        heads = places[:-1] + np.arange(len(places) - 1)
        tables = _loaded_kernels(tile.left, times, left), _loaded_kernels(tile.right, times, right)
        if own.start == starts[subjects.start]:  # the factors count once, in the first batch
            for table, whole in zip(tables, factors, strict=True):
                table[:, heads] = whole[:, subjects]
        return _Batch(*tables, heads, left[:-1] != 0, right[:-1] != 0)

    for first, stop in pairwise([*np.union1d(borders, np.flatnonzero(is_long)), n]):
        cuts = range(starts[first], starts[stop], most_rows) if is_long[first] else [starts[first]]
        subjects, parts = slice(first, stop), starmap(slice, pairwise([*cuts, starts[stop]]))
        yield subjects, map(partial(batch, subjects), parts)


def _added(earlier: Iterable[_Terms], later: Iterable[_Terms]) -> Iterable[_Terms]:
    """Each row's terms for one subject, from those of two of its batches."""
    return [
        (np.zeros(1, dtype=int), np.vstack([first, second]).sum(axis=0, keepdims=True))
        for (_, first), (_, second) in zip(earlier, later, strict=True)
    ]


def _dropped_visits(tile: Tile) -> SharedVisits:
    """The visits whose products some cross surface of the tile leaves out."""
    drop = tile.drop & ((tile.rows[:, None] != tile.columns) | tile.left.own)
    visits = tile.left.shared_visits(tile.right, SIGNAL)
    matters = ((abs(visits.left) @ drop.astype(float)) * visits.right).any(axis=1)
    return SharedVisits(*(field[matters] for field in visits))


def _loaded_kernels(block: Block, times: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """What each visit adds to its subject's factors, of shape (2, n_visits, b, R)."""
    rows = block.kernel_at(times)
    rows *= loads[:, :, None]
    return rows
