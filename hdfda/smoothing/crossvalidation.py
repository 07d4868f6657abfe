"""Choose a bandwidth by cross-validation over whole subjects.

Binned sums add over subjects, so the fit without a fold comes from the total less that fold.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from hdfda.arrays import unit_of
from hdfda.data.sample import Sample
from hdfda.smoothing.binned import own_products, smooth_own_products
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.kernels import Kernel
from hdfda.smoothing.mean import NodeSmoother, stable_lines
from hdfda.smoothing.widening import surface_widening

_MEAN_FOLDS = 10
_SURFACE_FOLDS = 5
# Standard errors of loss that a mean gives up for a wider bandwidth. It spares real data most
# spurious wiggles, and costs 0 to 5% of integrated squared error on the paper's design.
_MEAN_STANDARD_ERRORS = 0.5
# A second dip of the loss, at a bandwidth 8 times as wide or more, gets three times as many. A
# narrow fit of scheduled visits wins there by chance. That costs faint, fine detail up to 7%.
_RIVAL_STEPS = 9

# Candidates, as the kernel's standard deviation over the time span: three steps an octave.
_LADDER = 0.64 * 2.0 ** (-np.arange(31) / 3)


def widest_bandwidth(kernel: Kernel, span: float) -> float:
    """The largest candidate, which is also the choice when the data cannot tell."""
    return _LADDER[0] * span / kernel.spread


def deal_folds(informative: np.ndarray, n_folds: int) -> np.ndarray:
    """Deal the subjects marked `informative` to folds in label order; shape (n,)."""
    return np.maximum(np.cumsum(informative) - 1, 0) % n_folds


def choose_mean_bandwidth(smoother: NodeSmoother, deviations: np.ndarray, span: float) -> float:
    """The bandwidth with the least weighted squared error on held-out subjects.

    `deviations`, of shape (n_observations,), are the values less their average.
    """
    sample, kernel, visits = smoother.sample, smoother.kernel, smoother.visits
    nodes, binning, widening = visits.nodes, smoother.binning, smoother.widening
    loads = np.array([smoother.mass, smoother.mass * deviations])
    fold = deal_folds(sample.counts > 0, _MEAN_FOLDS)[sample.subject]
    held = np.array([binning.sums(load, fold, _MEAN_FOLDS) for load in loads])
    kept = held.sum(axis=1, keepdims=True) - held
    tie = 1e-9 * (loads[1] @ deviations)
    if visits.node is not None and not visits.is_schedule:
        # The visits can keep their own averages, so the bandwidth is for the times between them.
        loads *= visits.node < 0
        held[1] = binning.sums(loads[1], fold, _MEAN_FOLDS)
    diagonal, band = binning.squares(loads[0], fold, _MEAN_FOLDS)

    def loss(bandwidth: float) -> np.ndarray:
        fit = stable_lines(kept[0], kept[1], widening.windows(bandwidth, nodes), nodes)
        return np.vecdot(diagonal * fit - 2 * held[1], fit) + 2 * np.vecdot(
            band * fit[:, 1:], fit[:, :-1]
        )

    return _search(loss, kernel, span, nodes, tie, _MEAN_STANDARD_ERRORS)


def choose_surface_bandwidth(
    residuals: Sample, weights: np.ndarray, kernel: Kernel, span: float, nodes: np.ndarray
) -> float:
    """The bandwidth with the least weighted squared error on held-out subjects' products."""
    # The loss is a fourth power of the values, which could overflow in their own unit.
    residuals = residuals.with_values(residuals.values / unit_of(residuals.values))
    held = own_products(residuals, weights, nodes, deal_folds(weights > 0, _SURFACE_FOLDS))
    if held.shape[1] == 1:
        return widest_bandwidth(kernel, span)
    kept = held.sum(axis=1, keepdims=True) - held
    widening = surface_widening(kernel, residuals, nodes)
    step = np.diff(nodes).max()

    def loss(bandwidth: float) -> np.ndarray:
        # A wide window's fit is nearly linear between nodes that are well within its spread.
        stride = min(int(bandwidth * kernel.spread / (1.5 * step)), len(nodes) // 10)
        centres = nodes if stride < 2 else np.append(nodes[:-1:stride], nodes[-1])
        (fit,) = smooth_own_products(kept, widening.windows(bandwidth, centres), nodes)
        if stride >= 2:
            spread = Binning.of(nodes, centres).interpolate(np.eye(len(centres)))
            fit = spread.T @ fit @ spread
        return ((held[0] * fit - 2 * held[1]) * fit).sum(axis=(1, 2))

    scale = held[0].sum() * np.mean(residuals.values**2) ** 2
    return _search(loss, kernel, span, nodes, tie=1e-9 * scale)


def _search(
    loss: Callable[[float], np.ndarray],
    kernel: Kernel,
    span: float,
    nodes: np.ndarray,
    tie: float,
    n_errors: float = 0.0,
) -> float:
    """Try every octave, then the steps beside the best; `loss` gives one number a fold.

    The widest bandwidth wins whose excess loss is within `n_errors` standard errors, or `tie`.
    """
    spreads = _LADDER * span
    resolved = max(int(np.count_nonzero(spreads >= 0.39 * np.diff(nodes).min())), 1)
    candidates = spreads[:resolved] / kernel.spread
    loss_at = cache(lambda step: loss(float(candidates[step])))

    def best(steps: list[int], n_errors: float) -> int:
        losses = np.array([loss_at(step) for step in steps])
        least = np.argmin(losses.sum(axis=1))
        excess = losses - losses[least]
        totals, errors = excess.sum(axis=1), excess.std(axis=1, ddof=1) * np.sqrt(excess.shape[1])
        is_dip = np.append(totals[:-1] < totals[1:], False)
        is_rival = is_dip & (np.array(steps) <= steps[least] - _RIVAL_STEPS)
        return steps[np.argmax(totals <= np.where(is_rival, 3, 1) * n_errors * errors + tie)]

    octaves = list(range(0, resolved, 3))
    coarse = best(octaves, 0.0)
    beside = range(max(coarse - 1, 0), resolved if coarse + 3 >= resolved else coarse + 2)
    return float(candidates[best(sorted({*octaves, *beside}), n_errors)])
