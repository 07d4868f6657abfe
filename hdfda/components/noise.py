"""The noise variance of Yao, Mueller and Wang (2005).

Squared residuals estimate the curve's variance plus the noise's, and products of distinct
observations the curve's alone. Their difference is averaged over the middle half of the times.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.binned import own_products
from hdfda.smoothing.binning import choose_nodes
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.kernels import Windows, get_kernel
from hdfda.smoothing.lines import intercept, is_determined, line_moments
from hdfda.smoothing.planes import exact_plane
from hdfda.smoothing.source import SurfaceSource

_MIDDLE_HALF = np.linspace(0.25, 0.75, 27)
# Beyond so many pairs, and so many more for each subject, binning keeps the cost linear in T.
_MOST_EXACT_PAIRS, _PAIRS_A_SUBJECT = 200_000, 100
_NODES = 401
_SUBJECTS_AT_ONCE = 1024


class _Pairs(NamedTuple):
    """The two times of each pair, and its weight and weighted product, of shape (2, n_pairs)."""

    early: np.ndarray
    late: np.ndarray
    loads: np.ndarray


def diagonal_noise_variance(source: SurfaceSource, j: int) -> float | None:
    """The estimate for the variable at position `j`; None if no window near the diagonal works.

    It may be negative.
    """
    residuals = source.residuals.sample(j)
    residuals = residuals.where(source.weights[j][residuals.subject] > 0)
    first = max(residuals.times.min(), source.grid[0])
    last = min(residuals.times.max(), source.grid[-1])
    points = first + (last - first) * _MIDDLE_HALF
    # Where windows had to widen, the widest serves all, so that none is left too thin.
    bandwidth = np.interp(points, source.grid, source.widths[j]).max()
    kernel = get_kernel(source.kernel)
    windows = Windows.fixed(
        kernel if source.nodes is None else kernel.stabilised(), points, bandwidth
    )

    squares = observation_loads(residuals.with_values(residuals.values**2), source.weights[j])
    mass, signal = line_moments(windows, residuals.times, squares).swapaxes(0, 1)
    ridge, undetermined = _ridge_height(_pairs(residuals, source.marginal_weights[j]), windows)
    weights = trapezoid_weights(points) * (is_determined(mass) & ~undetermined)
    if not weights.any():
        return None
    return float((intercept(mass, signal) - ridge) @ weights / weights.sum())


def _pairs(residuals: Sample, weights: np.ndarray) -> Iterator[_Pairs]:
    """The pairs of observations within curves, some at a time; binned if that is cheaper."""
    n_pairs = residuals.counts @ (residuals.counts - 1) // 2
    nodes = choose_nodes(residuals.times, _NODES)
    is_lossless = len(nodes) ** 2 < 2 * n_pairs and np.isin(residuals.times, nodes).all()
    parts = residuals.in_parts(_SUBJECTS_AT_ONCE)
    if is_lossless or n_pairs > _MOST_EXACT_PAIRS + _PAIRS_A_SUBJECT * residuals.n_subjects:
        early, late = np.triu_indices(len(nodes))
        squares = sum(own_products(part, weights[own], nodes) for own, part in parts)
        loads = np.asarray(squares)[:, 0, early, late]
        yield _Pairs(nodes[early], nodes[late], np.where(early == late, loads / 2, loads))
        return
    for own, part in parts:
        index = np.arange(len(part))
        n_later = np.cumsum(part.counts)[part.subject] - index - 1
        early = np.repeat(index, n_later)
        late = early + 1 + np.arange(len(early)) - np.repeat(np.cumsum(n_later) - n_later, n_later)
        loads = observation_loads(part, weights[own])
        if len(early):
            yield _Pairs(part.times[early], part.times[late], loads[:, early] * loads[:, late])


def _ridge_height(pairs: Iterable[_Pairs], windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """The surface on its diagonal, fitted as linear along it and quadratic across it.

    A plane would cut the top off the ridge. Also says where the fit is undetermined.
    """
    bandwidth = windows.widths[0]
    along, moments = windows.of_width(bandwidth / np.sqrt(2)), np.zeros((3, 5, len(windows)))
    for early, late, loads in pairs:
        across = (late - early) / (np.sqrt(2) * bandwidth)
        # The weight across the diagonal is the same in every window, which leaves a line along it.
        mass, signal = loads * windows.kernel(across)
        across *= across
        loads = np.array([mass, mass * across, mass * across**2, signal, signal * across])
        moments += line_moments(along, (early + late) / 2, loads)
    level, slope, bend = moments
    plane = exact_plane([level[0], level[1], slope[0], level[2], slope[1], bend[0]], gross=level[0])
    return plane.fit([level[3], level[4], slope[3]]), plane.undetermined
