"""Local lines: weighted moments of observations in windows, and the intercept that they give."""

from itertools import pairwise

import numpy as np

from hdfda.arrays import chunks
from hdfda.smoothing.cells import Cells, pooled
from hdfda.smoothing.kernels import EDGE, Kernel, Windows

_CACHED_WEIGHTS = 2**15
_STRETCH = 4.0  # bandwidths that share running sums; more would let their powers grow too large


def line_moments(windows: Windows, times: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """Sum ``load * K(x) x**m`` over `times`.

    `loads` has shape (n_loads, n_times), and the result (3, n_loads, n_windows).
    """
    nodes, totals, (moved,) = pooled(times, loads, windows)
    return _node_moments(moved, nodes, totals)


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
    determinant[determinant == 0] = np.inf
    return (s2 * signal[0] - s1 * signal[1]) / determinant


def fit_at_own_times(
    kernel: Kernel, bandwidth: float, times: np.ndarray, loads: np.ndarray
) -> np.ndarray:
    """Local lines at the sorted, distinct `times`, at a cost linear in their number.

    `loads`, of shape (1 + L, n_times), holds the total weight at each time, and the weighted
    values of L variables. The result has shape (L, n_times).
    """
    unit = min(bandwidth, times[-1] - times[0])
    sums = _polynomial_moments if kernel.compact else _interpolated_moments
    moments = sums(kernel, (times - times[0]) / unit, loads, bandwidth / unit)
    mass = moments[:, 0]
    # A window that holds only its own time has no slope, and needs none: the fit is the average.
    alone = abs(mass[2]) < 1e-9 * abs(mass[0])
    return intercept(mass, moments[:, 1:], ridge=alone * mass[0])


def _node_moments(windows: Windows, nodes: np.ndarray, loads: np.ndarray) -> np.ndarray:
    moments = np.zeros((3, len(loads), len(windows)))
    for part in chunks(len(nodes), _CACHED_WEIGHTS // len(windows)):
        near = windows.reaching(nodes[part.start], nodes[part.stop - 1])
        moments[:, :, near] += loads[:, part] @ windows[near].powers(nodes[part])
    return moments


def _polynomial_moments(
    kernel: Kernel, z: np.ndarray, loads: np.ndarray, radius: float
) -> np.ndarray:
    """Moments of a compact kernel from running sums of powers, of shape (3, n_loads, n_times)."""
    first = np.searchsorted(z, z - radius * EDGE)
    stop = np.searchsorted(z, z + radius * EDGE, side="right")
    n_powers = 2 * len(kernel.polynomial) + 1
    weights = np.zeros((3, n_powers))
    for m in range(3):
        weights[m, m : m + n_powers - 2 : 2] = kernel.polynomial
    weights /= radius ** (np.arange(n_powers) - np.arange(3)[:, None])
    moments = np.empty((3, len(loads), len(z)))
    for own in _runs(z // _STRETCH):
        low, high = first[own.start], stop[own.stop - 1]
        centre = (z[own.start] + z[own.stop - 1]) / 2
        running = np.zeros((n_powers, len(loads), high - low + 1))
        running[0, :, 1:] = loads[:, low:high]
        local = np.append(0.0, z[low:high] - centre)
        for power in range(1, n_powers):
            np.multiply(running[power - 1], local, out=running[power])
        running.cumsum(axis=-1, out=running)
        sums = running.take(stop[own] - low, axis=-1)
        sums -= running.take(first[own] - low, axis=-1)
        shift = centre - z[own]
        for power in range(1, n_powers):  # Pascal's triangle moves the origin to the target
            sums[power:] += shift * sums[power - 1 : -1]
        moments[:, :, own] = (weights @ sums.reshape(n_powers, -1)).reshape(3, len(loads), -1)
    return moments


def _interpolated_moments(
    kernel: Kernel, z: np.ndarray, loads: np.ndarray, radius: float
) -> np.ndarray:
    """Moments of a smooth kernel, of shape (3, n_loads, n_times).

    A weight is as smooth in the window's centre as in the time, so the moments at the nodes of
    some cells give those between them.
    """
    cells = Cells.of(z, Windows.fixed(kernel, z, radius), gap=0.0)
    nodes, _ = cells.nodes()
    windows = Windows.fixed(kernel, nodes, radius)
    to_unit = (radius ** np.arange(3))[:, None, None]
    if cells.widths is None:
        return _node_moments(windows, nodes, loads) * to_unit
    cell = cells.locate(z)
    poles, scale = cells.poles(z, cell)
    runs, scaled = _runs(cell), loads * scale
    totals = np.zeros((len(loads), len(cells.starts), cells.n_points))
    for own in runs:
        totals[:, cell[own.start]] = scaled[:, own] @ poles[own] * cells.residues
    at_nodes = _node_moments(windows, nodes, totals.reshape(len(loads), -1)) * to_unit
    at_nodes = at_nodes.reshape(-1, *totals.shape[1:]) * cells.residues
    moments = np.hstack([at_nodes[:, cell[own.start]] @ poles[own].T for own in runs])
    moments *= scale
    return moments.reshape(3, len(loads), -1)


def _runs(labels: np.ndarray) -> list[slice]:
    """The stretches of equal `labels`."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *changes.tolist(), len(labels)])]
