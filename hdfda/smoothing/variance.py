"""The sampling variance Psi of a surface, from the terms that the subjects contribute to it.

Given the design, a surface is a sum of independent terms, one a subject: the local plane's
multipliers times that subject's three moments V. The variance follows from their squares, with no
model of the curves or the noise. It is the sandwich estimator, clustered by subject.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdfda.arrays import chunks
from hdfda.smoothing.blocks import Block, SharedVisits
from hdfda.smoothing.planes import MASS, RESPONSE_ORDERS, SIGNAL
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.tiles import Tile, pair_tile

# Subjects are handled so many at a time that their visits stay in the cache, but enough to repay
# the calls, and never so many that their terms have more entries than this.
_CACHED_VISITS = 2**10
_FEWEST_SUBJECTS = 16
_MOST_TERMS = 2**19


class TermSums(NamedTuple):
    """Weighted sums over subjects, for a tile. The last three axes are (R, b', R).

    Attributes
    ----------
    totals : ndarray of shape (b, n_totals, R, b', R)
        Of the subjects' terms. With weights of one, this is the surface.
    squares : ndarray of shape (b, n_squares, R, b', R)
        Of their squares.
    concentration : ndarray of shape (b, R, b', R)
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
    sums = term_sums(pair_tile(source, j, k), everyone, everyone)
    return sandwich(sums.totals**2, sums.squares, sums.concentration)[0, 0, :, 0]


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


def term_sums(tile: Tile, for_totals: np.ndarray, for_squares: np.ndarray) -> TermSums:
    """Sum the subjects' terms and their squares, with each row of weights; rows have length n.

    For a variable against itself, only the tile from `pair_tile` gives the terms of its surface.
    """
    b, other_b, size, _ = tile.surfaces.shape
    totals, squares = (np.zeros((b, len(w), other_b * size**2)) for w in (for_totals, for_squares))
    for j, subjects, terms in _subject_terms(tile):
        totals[j] += for_totals[:, subjects] @ terms
        squares[j] += for_squares[:, subjects] @ np.square(terms, out=terms)

    left, right = (
        side.by_subject(MASS)[0].reshape(for_totals.shape[1], -1)
        for side in (tile.left, tile.right)
    )
    concentration = quotient((left**2).T @ right**2, (left.T @ right) ** 2)
    shape = b, -1, size, other_b, size
    return TermSums(
        totals.reshape(shape), squares.reshape(shape), concentration.reshape(shape)[:, 0]
    )


def quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """``top / bottom`` for a `bottom` that is positive, or zero along with `top`."""
    return top / (bottom + np.finfo(float).tiny)


def _subject_terms(tile: Tile) -> Iterator[tuple[int, slice, np.ndarray]]:
    """Yield a row of the tile, some subjects, and their terms, of shape (n_subjects, R b' R).

    A subject's moment is the product of its two factors, less the products from each of its
    visits if those are dropped. Stacking the visits under the factor makes that one matrix product.
    """
    b, other_b, size, _ = tile.surfaces.shape
    multipliers = np.broadcast_to(
        np.array(tile.plane.cofactors) / tile.plane.determinant, (3, *tile.surfaces.shape)
    )
    multipliers = multipliers.transpose(1, 0, 3, 2, 4).reshape(b, 3, -1)
    left_factors, right_factors = tile.left.by_subject(SIGNAL), tile.right.by_subject(SIGNAL)
    n = left_factors.shape[1]
    visits = _dropped_visits(tile)
    starts = np.searchsorted(visits.subject, np.arange(n + 1))
    step = max(_CACHED_VISITS // (np.diff(starts).max() + 1), _FEWEST_SUBJECTS)

    for subjects in chunks(n, min(step, _MOST_TERMS // (other_b * size**2))):
        rows = slice(starts[subjects.start], starts[subjects.stop])
        owner = visits.subject[rows].astype(np.intp) - subjects.start
        left_rows = _loaded_kernels(tile.left, visits.times[rows], -visits.left[rows])
        right_rows = _loaded_kernels(tile.right, visits.times[rows], visits.right[rows])
        moments = np.empty((3, subjects.stop - subjects.start, size, other_b * size))
        made_for = None
        for j in range(b):
            seen, drop = visits.left[rows, j] != 0, tile.drop[j]
            # Rows with the same visits share the large stack, as all do when times are shared.
            if (key := seen.tobytes() + drop.tobytes()) != made_for:
                right = _stack(right_factors[:, subjects], owner[seen], right_rows[:, seen])
                right[:, :, 1:, ~drop] = 0.0
                right, made_for = right.reshape(*right.shape[:3], -1), key
            left = _stack(left_factors[:, subjects, j], owner[seen], left_rows[:, seen, j])
            for moment, (m, q) in zip(moments, RESPONSE_ORDERS, strict=True):
                np.matmul(left[m].mT, right[q], out=moment)
            terms = np.einsum("mix,mx->ix", moments.reshape(3, len(left[0]), -1), multipliers[j])
            yield j, subjects, terms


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


def _stack(factors: np.ndarray, owner: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each subject's factor over the `rows` that it owns, padded to shape (2, n, depth, ...)."""
    place = 1 + np.arange(len(owner)) - np.searchsorted(owner, owner)
    depth = place.max(initial=1) + 1  # NumPy passes no product of depth 1 to BLAS
    stack = np.zeros((*factors.shape[:2], depth, *factors.shape[2:]))
    stack[:, :, 0] = factors
    stack[:, owner, place] = rows
    return stack
