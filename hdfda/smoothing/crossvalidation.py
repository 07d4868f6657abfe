"""Choose a bandwidth by cross-validation over whole subjects.

Binned sums add over subjects, so the fit without a fold comes from the total less that fold.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.binned import own_products, smooth_own_products
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.blocks import observation_loads
from hdfda.smoothing.kernels import Kernel
from hdfda.smoothing.mean import centred, mean_nodes, stable_lines
from hdfda.smoothing.widening import mean_widening, surface_widening

_MEAN_FOLDS = 10
_SURFACE_FOLDS = 5

# Candidates, as the kernel's standard deviation over the time span: three steps an octave.
_LADDER = 0.64 * 2.0 ** (-np.arange(28) / 3)


def widest_bandwidth(kernel: Kernel, span: float) -> float:
    """The largest candidate, which is also the choice when the data cannot tell."""
    return _LADDER[0] * span / kernel.spread


def deal_folds(informative: np.ndarray, n_folds: int) -> np.ndarray:
    """Deal the subjects marked `informative` to folds in label order; shape (n,)."""
    return np.maximum(np.cumsum(informative) - 1, 0) % n_folds


def choose_mean_bandwidth(
    sample: Sample, weights: np.ndarray, kernel: Kernel, span: float
) -> float:
    """The bandwidth with the least weighted squared error on held-out subjects."""
    nodes = mean_nodes(sample)
    if len(nodes) == 1:
        return widest_bandwidth(kernel, span)
    _, deviations = centred(sample, weights)
    loads = observation_loads(deviations, weights)
    binning = Binning.of(sample.times, nodes)
    fold = deal_folds(weights > 0, _MEAN_FOLDS)[sample.subject]
    held = np.array([binning.sums(load, fold, _MEAN_FOLDS) for load in loads])
    kept = held.sum(axis=1, keepdims=True) - held
    diagonal, band = binning.squares(loads[0], fold, _MEAN_FOLDS)
    widening = mean_widening(kernel, sample, nodes)

    def loss(bandwidth: float) -> float:
        fit = stable_lines(kept, widening.windows(bandwidth, nodes), nodes)
        size = np.vdot(diagonal * fit, fit) + 2 * np.vdot(band * fit[:, 1:], fit[:, :-1])
        return float(size - 2 * np.vdot(held[1], fit))

    return _search(loss, kernel, span, nodes, tie=1e-9 * (loads[1] @ deviations.values))


def choose_surface_bandwidth(
    residuals: Sample, weights: np.ndarray, kernel: Kernel, span: float, nodes: np.ndarray
) -> float:
    """The bandwidth with the least weighted squared error on held-out subjects' products."""
    held = own_products(residuals, weights, nodes, deal_folds(weights > 0, _SURFACE_FOLDS))
    if held.shape[1] == 1:
        return widest_bandwidth(kernel, span)
    kept = held.sum(axis=1, keepdims=True) - held
    widening = surface_widening(kernel, residuals, nodes)

    def loss(bandwidth: float) -> float:
        fit = smooth_own_products(kept, widening.windows(bandwidth, nodes), nodes)
        return float(np.vdot(held[0] * fit - 2 * held[1], fit))

    scale = held[0].sum() * np.mean(residuals.values**2) ** 2
    return _search(loss, kernel, span, nodes, tie=1e-9 * scale)


def _search(
    loss: Callable[[float], float], kernel: Kernel, span: float, nodes: np.ndarray, tie: float
) -> float:
    """Try every octave, then the steps beside the best. Losses within `tie` go to the wider."""
    spreads = _LADDER * span
    resolved = max(int(np.count_nonzero(spreads >= 0.39 * np.diff(nodes).min())), 1)
    candidates = spreads[:resolved] / kernel.spread
    loss_at = cache(lambda step: loss(float(candidates[step])))

    def best(steps: range) -> int:
        least = min(map(loss_at, steps))
        return next(step for step in steps if loss_at(step) <= least + tie)

    coarse = best(range(0, resolved, 3))
    last = resolved if coarse + 3 >= resolved else coarse + 2
    return float(candidates[best(range(max(coarse - 1, 0), last))])
