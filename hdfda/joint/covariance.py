"""The covariance between points of one subject, and the likelihood's derivatives in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hdfda.compiling import compiled
from hdfda.joint.scales import Points, Scales

_SMALL = 64


class Layer(NamedTuple):
    """Two sets of points at one scale.

    Attributes
    ----------
    left_rows, right_rows : ndarray of shape (D, N) and (D, N')
        The rows of the scale's matrix that each point loads on.
    left, right : ndarray of the same shapes
        Those loadings.
    left_visit, right_visit : ndarray of shape (N,) and (N',)
        Places in the `kernel`, a table of correlations.
    """

    left_rows: np.ndarray
    left: np.ndarray
    left_visit: np.ndarray
    right_rows: np.ndarray
    right: np.ndarray
    right_visit: np.ndarray
    kernel: np.ndarray


def layers(scales: Scales, left: Points, right: Points) -> list[Layer]:
    """One for each scale."""

    def side(points: Points) -> tuple[Points, list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
        _, first, visit = np.unique(points.visit, return_index=True, return_inverse=True)
        rows, loadings = scales.rows[:, points.variable].copy(), points.loadings.T.copy()
        visit = visit.astype(np.uint32)  # Numba checks signed indices for being negative
        return points.take(first), [(rows[own], loadings[own], visit) for own in scales.columns]

    first, lefts = side(left)
    second, rights = (first, lefts) if right is left else side(right)
    each = zip(lefts, rights, scales.kernels(first, second), strict=True)
    return [Layer(*one, *two, kernel) for one, two, kernel in each]


def covariance(each: Sequence[Layer], matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Of shape (N, N'). Of points with themselves, only the lower triangle is filled in."""
    total = np.zeros((len(each[0].left_visit), len(each[0].right_visit)))
    for layer, matrix in zip(each, matrices, strict=True):
        _add_covariance(total, layer, matrix.copy(), layer.left is layer.right)
    return total


def variances(scales: Scales, matrices: Sequence[np.ndarray], points: Points) -> np.ndarray:
    """The diagonal of the `covariance` of points with themselves."""
    total, rows = np.zeros(len(points.times)), scales.rows.T
    for own, matrix in zip(scales.columns, matrices, strict=True):
        blocks, loadings = matrix[rows[:, own, None], rows[:, None, own]], points.loadings[:, own]
        total += np.einsum("ic,icd,id->i", loadings, blocks[points.variable], loadings)
    return total


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The lower triangular W with ``W'W = inverse(matrix)``, from the lower triangle of that.

    It is made of NumPy's products, since SciPy's LAPACK calls keep other threads waiting.
    """
    if not len(matrix):  # of a subject with no observation; LAPACK would print a complaint
        return matrix
    if len(matrix) <= _SMALL:
        root, failure = lapack.dpotrf(matrix, lower=True)
        if failure:
            raise np.linalg.LinAlgError("The joint covariance is not positive definite.")
        return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    half, inverse = len(matrix) // 2, np.zeros(matrix.shape)
    inverse[:half, :half] = first = inverse_root(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    inverse[half:, half:] = second = inverse_root(matrix[half:, half:] - below @ below.T)
    inverse[half:, :half] = second @ (below @ -first)
    return inverse


@compiled
def _add_covariance(total: np.ndarray, layer: Layer, matrix: np.ndarray, is_lower: bool) -> None:
    reach, terms = np.empty(len(matrix)), np.empty(total.shape[1])
    for a in range(len(total)):
        stop, kernel = a + 1 if is_lower else total.shape[1], layer.kernel[layer.left_visit[a]]
        reach[:], terms[:stop] = 0.0, 0.0
        for c in range(len(layer.left)):
            load, row = layer.left[c, a], matrix[layer.left_rows[c, a]]
            for k in range(len(reach) if load else 0):
                reach[k] += load * row[k]
        for c in range(len(layer.right)):
            rows, loads = layer.right_rows[c], layer.right[c]
            for b in range(stop):
                terms[b] += reach[rows[b]] * loads[b]
        for b in range(stop):
            total[a, b] += terms[b] * kernel[layer.right_visit[b]]


@compiled
def add_moments(sums: np.ndarray, layer: Layer, solved: np.ndarray, inverse: np.ndarray) -> None:
    """Add to the (2, size, size) `sums` what, with its transpose, makes the matrices S and E.

    With the covariance V, and the `solved` residuals a = inverse(V) r, these sum ``a a'`` and the
    `inverse` of V, each times the kernel and both points' loadings. The log likelihood has the
    derivative (S - E) / 2 in the scale's matrix.
    """
    reach, kernel = np.empty((2, sums.shape[1])), np.empty(len(solved))
    for a in range(len(solved)):
        for b in range(a + 1):
            kernel[b] = layer.kernel[layer.left_visit[a], layer.right_visit[b]]
        kernel[a] /= 2
        reach[:] = 0.0
        for c in range(len(layer.right)):
            rows, loads = layer.right_rows[c], layer.right[c]
            for b in range(a + 1):
                weight = kernel[b] * loads[b]
                reach[0, rows[b]] += weight * solved[b]
                reach[1, rows[b]] += weight * inverse[a, b]
        for c in range(len(layer.left)):
            load, row = layer.left[c, a], layer.left_rows[c, a]
            for k in range(reach.shape[1] if load else 0):
                sums[0, row, k] += load * solved[a] * reach[0, k]
                sums[1, row, k] += load * reach[1, k]
