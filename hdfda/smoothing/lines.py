"""Local lines: weighted moments of observations in windows, and the intercept that they give."""

import numpy as np
from numpy.polynomial import chebyshev

from hdfda.arrays import chunks
from hdfda.smoothing.kernels import EDGE, Kernel, Windows

# Interpolating a Gaussian at this many Chebyshev points in two bandwidths is exact to rounding.
_CHEBYSHEV_POINTS = chebyshev.chebpts1(22)
_TO_POINTS = np.linalg.inv(chebyshev.chebvander(_CHEBYSHEV_POINTS, len(_CHEBYSHEV_POINTS) - 1))


def line_moments(windows: Windows, times: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """Sum ``load * K(x) x**m`` over `times`.

    `loads` has shape (n_loads, n_times), and the result (3, n_loads, n_windows).
    """
    moments = np.zeros((3, len(loads), len(windows)))
    for part in chunks(len(times), 2**15 // len(windows)):
        near = windows.reaching(times[part].min(), times[part].max())
        moments[:, :, near] += loads[:, part] @ windows[near].powers(times[part])
    return moments


def is_determined(mass: np.ndarray) -> np.ndarray:
    """Whether the moments `mass`, of shape (3, ...), fix a line beyond rounding."""
    s0, s1, s2 = mass
    return (abs(s0 * s2 - s1 * s1) > 1e-10 * abs(s0 * s2)) & (abs(s2) > 1e-14 * abs(s0))


def intercept(mass: np.ndarray, signal: np.ndarray, ridge: np.ndarray | float = 0.0) -> np.ndarray:
    """The fitted value, from the moments of the weights and of the weighted values.

    `ridge` shrinks the slope. An empty window gives zero.
    """
    s0, s1, s2 = mass[0], mass[1], mass[2] + ridge
    determinant = s0 * s2 - s1 * s1
    numerator = s2 * signal[0] - s1 * signal[1]
    return np.divide(numerator, determinant, out=np.zeros_like(s0), where=determinant != 0)


def fit_at_own_times(
    kernel: Kernel, bandwidth: float, times: np.ndarray, loads: np.ndarray
) -> np.ndarray:
    """The local line at each of the sorted, distinct `times`, at a cost linear in their number.

    `loads`, of shape (2, n_times), holds the total weight and weighted value at each time.
    """
    unit = min(bandwidth, times[-1] - times[0])
    sums = _polynomial_moments if kernel.compact else _interpolated_moments
    mass, signal = sums(kernel, (times - times[0]) / unit, loads, bandwidth / unit).swapaxes(0, 1)
    # A window that holds only its own time has no slope, and needs none: the fit is the average.
    alone = abs(mass[2]) < 1e-9 * abs(mass[0])
    return intercept(mass, signal, ridge=alone * mass[0])


def _polynomial_moments(
    kernel: Kernel, z: np.ndarray, loads: np.ndarray, radius: float
) -> np.ndarray:
    """Moments of a compact kernel from running sums of powers, of shape (3, 2, n_times).

    Powers are taken about the centres of cells as wide as a window's radius, which keeps them
    small. A window then meets at most three cells.
    """
    width = 1.001
    cell = np.floor(z / width)
    local = z - width * (cell + 0.5)
    n_powers = 2 * len(kernel.polynomial) + 1
    running = np.zeros((n_powers, 2, len(z) + 1))
    running[0, :, 1:] = loads
    for power in range(1, n_powers):
        running[power, :, 1:] = running[power - 1, :, 1:] * local
    running = running.cumsum(axis=-1)
    bounds = [
        np.searchsorted(z, z - radius * EDGE),
        np.searchsorted(cell, cell),
        np.searchsorted(cell, cell, side="right"),
        np.searchsorted(z, z + radius * EDGE, side="right"),
    ]
    bounds[1] = np.maximum(bounds[1], bounds[0])
    bounds[2] = np.minimum(bounds[2], bounds[3])
    at_bounds = [running.take(bound, axis=-1) for bound in bounds]
    about_target = np.zeros((n_powers, 2, len(z)))
    for lag in range(3):
        sums = at_bounds[lag + 1] - at_bounds[lag]
        shift = (lag - 1) * width - local
        for power in range(1, n_powers):  # Pascal's triangle moves the origin to the target
            sums[power:] += shift * sums[power - 1 : -1]
        about_target += sums
    moments = np.zeros((3, 2, len(z)))
    for k, coefficient in enumerate(kernel.polynomial):
        moments += coefficient / radius ** (2 * k) * about_target[2 * k : 2 * k + 3]
    return moments


def _interpolated_moments(
    kernel: Kernel, z: np.ndarray, loads: np.ndarray, radius: float
) -> np.ndarray:
    """Moments of a smooth kernel through Chebyshev points, of shape (3, 2, n_times)."""
    cells, starts, cell = np.unique(z // 2, return_index=True, return_inverse=True)
    points = ((2 * cells + 1)[:, None] + _CHEBYSHEV_POINTS).ravel()
    if len(z) <= len(points):
        moments = line_moments(Windows.fixed(kernel, z, radius), z, loads)
    else:
        local = z - (2 * cells[cell] + 1)
        lagrange = chebyshev.chebvander(local, len(_CHEBYSHEV_POINTS) - 1) @ _TO_POINTS
        parts = [slice(*ends) for ends in zip(starts, [*starts[1:], len(z)], strict=True)]
        moved = np.hstack([loads[:, part] @ lagrange[part] for part in parts])
        at_points = line_moments(Windows.fixed(kernel, points, radius), points, moved)
        by_cell = at_points.reshape(3, 2, len(cells), -1)
        moments = np.concatenate(
            [by_cell[:, :, i] @ lagrange[part].T for i, part in enumerate(parts)], axis=-1
        )
    return moments * (radius ** np.arange(3))[:, None, None]
