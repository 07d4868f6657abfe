"""Triangular whitening from NumPy's products, since SciPy's LAPACK keeps other threads waiting."""

import numpy as np

from hdfda.arrays import chunks

_SMALL = 64


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The lower triangular W with ``W'W = inverse(matrix)``, from the lower triangle of that."""
    from scipy.linalg import lapack

    if not len(matrix):  # of a subject with no observation; LAPACK would print a complaint
        return matrix
    if len(matrix) <= _SMALL:
        root, failure = lapack.dpotrf(matrix, lower=True)
        if failure:
            raise np.linalg.LinAlgError("The joint covariance is not positive definite.")
        return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
    half, inverse = len(matrix) // 2, np.zeros(matrix.shape)
    inverse[:half, :half] = first = inverse_root(matrix[:half, :half])
    below = whitened(matrix[half:, :half], first)
    inverse[half:, half:] = second = inverse_root(matrix[half:, half:] - below @ below.T)
    inverse[half:, :half] = second @ (below @ -first)
    return inverse


def whitened(rows: np.ndarray, root: np.ndarray) -> np.ndarray:
    """``rows @ root.T``, without most of the work on the zeros of an `inverse_root`."""
    product = np.empty(rows.shape)
    for part in chunks(len(root), _SMALL):
        np.matmul(rows[:, : part.stop], root[part, : part.stop].T, out=product[:, part])
    return product
