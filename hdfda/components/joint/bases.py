"""Fixed orthonormal bases on the grid, for sparse FPCA."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hdfda.errors import HdfdaError, whole
from hdfda.smoothing.grid import trapezoid_weights

_SIZES = (5, 7, 9, 13, 17, 25, 33, 49)  # odd, so that sines and cosines come in pairs
_ENOUGH = 0.99


def _bspline(x: np.ndarray, size: int) -> np.ndarray:
    from scipy.interpolate import BSpline

    degree = min(size - 1, 3)
    knots = np.pad(np.quantile(x, np.linspace(0, 1, size - degree + 1)), degree, mode="edge")
    return BSpline.design_matrix(x, knots, degree).toarray().T


def _fourier(x: np.ndarray, size: int) -> np.ndarray:
    order = np.arange(size)[:, None]
    angles = 2 * np.pi * ((order + 1) // 2) * x
    return np.where(order % 2, np.sin(angles), np.cos(angles))


def _legendre(x: np.ndarray, size: int) -> np.ndarray:
    return np.polynomial.legendre.legvander(2 * x - 1, size - 1).T


BASES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "bspline": _bspline,
    "fourier": _fourier,
    "legendre": _legendre,
}


def given_basis(name: str, size: Any, grid: np.ndarray) -> np.ndarray:
    """`size` functions, of shape (size, R), or a refusal if the grid cannot tell them apart."""
    basis = _orthonormal(name, whole("n_basis", size), grid)
    if basis is None:
        raise HdfdaError(
            f"A grid of {len(grid)} points cannot carry {size} {name} functions. Lower n_basis, "
            "or smooth on a finer grid."
        )
    return basis


def sufficient_basis(name: str, grid: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """The first of a ladder of sizes that holds 99% of the variance in an (R, R) `surface`."""
    weights, basis = trapezoid_weights(grid), given_basis(name, 1, grid)
    for size in np.unique(np.minimum(_SIZES, len(grid) - (name == "fourier"))):
        if (larger := _orthonormal(name, size, grid)) is None:
            break
        basis = larger
        if (
            coefficient_variances(basis, surface, grid).sum()
            >= _ENOUGH * surface.diagonal() @ weights
        ):
            break
    return basis


def coefficient_variances(basis: np.ndarray, surfaces: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The variance of each coefficient, of shape (..., size), from (..., R, R) `surfaces`."""
    weighted = basis * trapezoid_weights(grid)
    return np.sum(weighted @ surfaces * weighted, axis=-1)


def _orthonormal(name: str, size: int, grid: np.ndarray) -> np.ndarray | None:
    """The nearest functions that are orthonormal under the trapezoid rule: B-splines stay local."""
    if size > len(grid):
        return None
    roots = np.sqrt(trapezoid_weights(grid))
    functions = BASES[name]((grid - grid[0]) / np.ptp(grid), size) * roots
    left, values, right = np.linalg.svd(functions, full_matrices=False)
    return left @ right / roots if values[-1] > 1e-8 * values[0] else None
