"""Matrices that are cut into blocks of unequal sizes, and the checks that the solvers share."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hdfda.arrays import chunks
from hdfda.errors import HdfdaError, whole


def block_slices(sizes: np.ndarray) -> list[slice]:
    """The rows of each block."""
    return [slice(end - size, end) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]


def owners(sizes: np.ndarray) -> np.ndarray:
    """The block that each row belongs to."""
    return np.repeat(np.arange(len(sizes)), sizes)


def block_sums(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The sum of every block, of shape (p, p). An empty block gives zero."""
    starts = np.append(0, np.cumsum(sizes))
    adder = sparse.csr_array(
        (np.ones(starts[-1]), np.arange(starts[-1]), starts), (len(sizes), starts[-1])
    )
    return congruent(adder, matrix).T


def block_norms(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The Frobenius norm of every block of a symmetric matrix, of shape (p, p)."""
    squares = block_sums(matrix**2, sizes)
    return np.sqrt((squares + squares.T) / 2)  # the two are summed in different orders


def spread(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A matrix whose every block is filled with its entry of the (p, p) `values`."""
    return values.repeat(sizes, axis=0).repeat(sizes, axis=1)


def block_diagonal(blocks: Iterable[np.ndarray]) -> sparse.csr_array:
    """A sparse matrix with these blocks, some of which may be empty, down its diagonal."""
    # scipy.sparse.block_diag makes a sparse matrix of each, which takes longer than a small solve.
    blocks = list(blocks)
    sizes = np.array([len(block) for block in blocks])
    widths, firsts = sizes.repeat(sizes), (sizes.cumsum() - sizes).repeat(sizes)
    starts = np.append(0, widths.cumsum())
    columns = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(widths)
    entries = np.concatenate([block.ravel() for block in blocks])
    return sparse.csr_array((entries, columns, starts), shape=(len(widths),) * 2)


def map_diagonal(
    function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray, sizes: np.ndarray
) -> sparse.csr_array:
    """Apply `function` to each diagonal block, and leave out all the others."""
    return block_diagonal(function(matrix[own, own]) for own in block_slices(sizes))


def congruent(transform: sparse.csr_array, matrix: np.ndarray) -> np.ndarray:
    """``transform @ matrix.T @ transform.T``."""
    matrix = np.ascontiguousarray((transform @ matrix).T)  # so that two copies exist, not three
    return transform @ matrix


def mirrored(matrix: np.ndarray) -> np.ndarray:
    """Overwrite the upper triangle with the lower one."""
    for rows in chunks(len(matrix), 128):  # a few at a time stay in the cache
        matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T
        matrix[rows, rows] = np.tril(matrix[rows, rows]) + np.tril(matrix[rows, rows], -1).T
    return matrix


def matrix_power(matrix: np.ndarray, power: float) -> np.ndarray:
    """A real power of a symmetric positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**power) @ vectors.T


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """Overwrite the lower triangle with its Cholesky factor; None if it is not definite."""
    factor, failure = lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)
    return None if failure else factor.T


def log_determinant(factor: np.ndarray) -> float:
    """Of the matrix that has this Cholesky factor."""
    return 2 * float(np.log(factor.diagonal()).sum())


def invert(factor: np.ndarray) -> np.ndarray:
    """Overwrite a Cholesky factor with the lower triangle of its matrix's inverse."""
    return lapack.dpotri(factor.T, overwrite_c=True)[0].T


def checked_sizes(block_sizes: Any, total: int) -> np.ndarray:
    """The size of each block, from one size for all or a list of them."""
    sizes = np.asarray(block_sizes)
    is_whole = sizes.dtype.kind in "iu" and (sizes >= 0).all()
    if is_whole and sizes.ndim == 0 and sizes > 0:
        sizes = np.full(total // sizes, sizes)
    if not is_whole or sizes.ndim != 1 or sizes.sum() != total:
        raise HdfdaError(
            f"block_sizes must be whole numbers that add up to the {total} columns, or one size "
            f"that divides them; not {block_sizes!r}."
        )
    return sizes.astype(np.intp)


def finite_array(name: str, given: Any) -> np.ndarray:
    """`given` as floats, or an error if any is missing or infinite."""
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise HdfdaError(f"{name} must hold finite numbers only. Remove or fill in the others.")
    return array


def check_stopping(tolerance: float, max_iterations: int) -> None:
    """Refuse a stopping rule that means nothing."""
    if not isinstance(tolerance, numbers.Real) or not 0 < tolerance < np.inf:
        raise HdfdaError(f"tolerance must be a positive number, not {tolerance!r}.")
    whole("max_iterations", max_iterations)
