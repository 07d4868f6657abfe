"""The noise variance of Yao, Mueller and Wang (2005).

Squared residuals estimate the curve's variance plus the noise's, and products of distinct
observations the curve's alone. Their difference is averaged over the middle half of the times.
"""

import numpy as np

from hdfda.arrays import chunks
from hdfda.data.sample import Sample
from hdfda.smoothing.binned import own_products
from hdfda.smoothing.binning import choose_nodes
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.kernels import Windows
from hdfda.smoothing.lines import intercept, is_determined, line_moments
from hdfda.smoothing.planes import exact_plane
from hdfda.smoothing.source import SurfaceSource

_POINTS = 27
_MOST_EXACT_PAIRS = 200_000  # beyond this the pairs are binned, so that cost stays linear in T
_NODES = 401


def diagonal_noise_variance(source: SurfaceSource, j: int) -> float | None:
    """The estimate for the variable at position `j`; None if no window near the diagonal works.

    It may be negative.
    """
    axis = source.axis(j)
    residuals, own = axis.residuals, axis.windows
    first, last = (
        max(residuals.times.min(), source.grid[0]),
        min(residuals.times.max(), source.grid[-1]),
    )
    points = first + (last - first) * np.linspace(0.25, 0.75, _POINTS)
    windows = Windows(own.kernel, points, np.interp(points, source.grid, own.widths))

    squares = observation_loads(residuals.with_values(residuals.values**2), source.weights[j])
    mass, signal = line_moments(windows, residuals.times, squares).swapaxes(0, 1)
    ridge, undetermined = _ridge_height(*_pairs(residuals, source.marginal_weights[j]), windows)
    weights = trapezoid_weights(np.arange(_POINTS)) * (is_determined(mass) & ~undetermined)
    if not weights.any():
        return None
    return float(np.average(intercept(mass, signal) - ridge, weights=weights))


def _pairs(residuals: Sample, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two times of each pair within a curve, and its weight and weighted product, (2, n)."""
    counts = residuals.counts
    nodes = choose_nodes(residuals.times, _NODES)
    n_pairs = counts @ (counts - 1) // 2
    is_lossless = len(nodes) ** 2 < 2 * n_pairs and np.isin(residuals.times, nodes).all()
    if n_pairs > _MOST_EXACT_PAIRS or is_lossless:
        early, late = np.triu_indices(len(nodes))
        loads = own_products(residuals, weights, nodes)[:, 0, early, late]
        return nodes[early], nodes[late], np.where(early == late, loads / 2, loads)
    index = np.arange(len(residuals))
    n_later = np.cumsum(counts)[residuals.subject] - index - 1
    early = np.repeat(index, n_later)
    late = early + 1 + np.arange(n_pairs) - np.repeat(np.cumsum(n_later) - n_later, n_later)
    loads = observation_loads(residuals, weights)
    return residuals.times[early], residuals.times[late], loads[:, early] * loads[:, late]


def _ridge_height(
    early: np.ndarray, late: np.ndarray, loads: np.ndarray, windows: Windows
) -> tuple[np.ndarray, np.ndarray]:
    """The surface on its diagonal, fitted as linear along it and quadratic across it.

    A plane would cut the top off the ridge. Also says where the fit is undetermined.
    """
    kernel, widths = windows.kernel, windows.widths
    gap, middle = (late - early) / np.sqrt(2), (late + early) / 2
    near = gap <= widths.max() * (1.001 if kernel.compact else 9)
    gap, middle, loads = gap[near], middle[near], loads[:, near]
    moments = np.zeros((2, 6, len(windows)))
    for part in chunks(len(gap), 1024):
        across = gap[part, None] / widths
        along = (middle[part, None] - windows.centres) * (np.sqrt(2) / widths)
        weight = kernel(across) * kernel(along)
        across *= across
        by_across, by_along = weight * across, weight * along
        terms = weight, by_across, by_along, by_across * across, by_across * along, by_along * along
        for moment, term in zip(moments.swapaxes(0, 1), terms, strict=True):
            moment += loads[:, part] @ term
    plane = exact_plane(list(moments[0]), gross=moments[0, 0])
    return plane.fit(list(moments[1, :3])), plane.undetermined
