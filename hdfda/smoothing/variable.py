"""Smooth one variable: choose its bandwidths, then fit its mean and its own surface."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.data.labels import listing
from hdfda.data.sample import Sample
from hdfda.smoothing import binned, exact
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.blocks import Axis, design_digest
from hdfda.smoothing.crossvalidation import (
    choose_mean_bandwidth,
    choose_surface_bandwidth,
    widest_bandwidth,
)
from hdfda.smoothing.kernels import Kernel, Windows
from hdfda.smoothing.mean import MeanFit, automatic_mean, exact_mean, level_mean
from hdfda.smoothing.planes import PLANE_NEEDS
from hdfda.smoothing.resolution import mean_nodes
from hdfda.data.status import CONSTANT, NEVER_TWICE, NOT_OBSERVED, OK, status_of
from hdfda.smoothing.weights import Weighting
from hdfda.smoothing.widening import surface_widening


class Choice(NamedTuple):
    """All that a variable's fit depends on, but for its values.

    Variables with equal choices can be fitted together, and share most of the work.
    """

    mean_bandwidth: float
    surface_bandwidth: float
    status: str
    design: bytes


class VariableFit(NamedTuple):
    """One variable's share of the fields of `Smoothed` and `SurfaceSource`."""

    observed_range: tuple[float, float]
    mean: np.ndarray
    mean_widths: np.ndarray
    residuals: np.ndarray
    widths: np.ndarray
    weights: np.ndarray
    marginal_weights: np.ndarray
    marginal: np.ndarray


@dataclass(frozen=True, eq=False)
class VariableSmoother:
    """One variable with the settings to smooth it by.

    Attributes
    ----------
    name : label
    observed : Sample
    weighting : Weighting
    kernel : Kernel
    check_points : ndarray
        Where a fixed mean bandwidth must work: the grid, or the usual one while it is open.
    is_mean_exact : bool
        Whether the mean is the paper's estimator, or the stabilised one that never fails.
    nodes : ndarray or None
        Where to bin for an automatic surface.
    bins : ndarray or None
        Where the user asked to bin.
    """

    name: Hashable
    observed: Sample
    weighting: Weighting
    kernel: Kernel
    check_points: np.ndarray
    is_mean_exact: bool
    nodes: np.ndarray | None
    bins: np.ndarray | None

    def choose(self, mean: float | None, surface: float | None) -> Choice:
        """Cross-validate whichever of the bandwidths of the `mean` and the `surface` is None."""
        span, status = self.weighting.span, status_of(self._sample)
        sample = self._sample.with_values(self._sample.values[None])
        if mean is None and not self._is_level(status):
            # Optimal weights depend on the bandwidth, so the search holds them at a usual one.
            weights = self.weighting.linear(0.1 * span)
            mean = choose_mean_bandwidth(sample, weights, self.kernel, span, self._mean_nodes)
        mean = mean or widest_bandwidth(self.kernel, span)
        if surface is None and self.nodes is not None and status == OK:
            weights = self.weighting.linear(mean)
            residuals = self._mean(sample, weights, mean, self.check_points).residuals
            weights = self.weighting.marginal(mean)
            surface = choose_surface_bandwidth(residuals, weights, self.kernel, span, self.nodes)
        design = design_digest(self.observed, self.weighting.given)
        return Choice(mean, surface or widest_bandwidth(self.kernel, span), status, design)

    def fit(self, grid: np.ndarray, choice: Choice, values: np.ndarray) -> list[VariableFit]:
        """Means and own surfaces on `grid`, for the (L, n_observations) `values` of a `choice`."""
        sample = self._sample.with_values(values[:, self._used])
        weights = self.weighting.linear(choice.mean_bandwidth)
        marginal_weights = self.weighting.marginal(choice.mean_bandwidth)
        is_level = self._is_level(choice.status)
        means, mean_widths, residuals = self._mean(
            sample, weights, choice.mean_bandwidth, grid, is_level
        )
        if self.nodes is not None and len(residuals):
            widening = surface_widening(self.kernel, residuals, self.nodes)
            windows = widening.windows(choice.surface_bandwidth, grid)
        else:
            windows = Windows.fixed(self.kernel, grid, choice.surface_bandwidth, self.bins)
        surfaces = np.zeros((len(values), len(grid), len(grid)))
        if choice.status == OK:
            surfaces = self._surfaces(Axis(residuals, marginal_weights, windows))
        elif choice.status == NEVER_TWICE:
            marginal_weights = np.zeros_like(weights)
            if self.nodes is None and is_level:  # one time alone cannot carry an exact plane
                weights = marginal_weights
        all_residuals = np.zeros(values.shape)
        all_residuals[:, self._used] = residuals.values
        times = residuals.times if len(residuals) else grid
        ends = times.min(), times.max()
        return [
            VariableFit(
                ends, mean, mean_widths, own, windows.widths, weights, marginal_weights, surface
            )
            for mean, own, surface in zip(means, all_residuals, surfaces, strict=True)
        ]

    @cached_property
    def _used(self) -> np.ndarray | slice:
        """The observations that have weight."""
        has_weight = self.weighting.given > 0
        return slice(None) if has_weight.all() else has_weight[self.observed.subject]

    @cached_property
    def _sample(self) -> Sample:
        return self.observed if isinstance(self._used, slice) else self.observed.where(self._used)

    @cached_property
    def _mean_nodes(self) -> np.ndarray:
        return mean_nodes(self._sample, None if self.bins is None else len(self.bins))

    def _is_level(self, status: str) -> bool:
        return status in (CONSTANT, NOT_OBSERVED) or np.ptp(self._sample.times) == 0

    def _mean(
        self,
        sample: Sample,
        weights: np.ndarray,
        bandwidth: float,
        points: np.ndarray,
        is_level: bool = False,
    ) -> MeanFit:
        windows = Windows.fixed(self.kernel, points, bandwidth, self.bins)
        if is_level:
            return level_mean(sample, weights, windows)
        if self.is_mean_exact:
            return exact_mean(sample, weights, windows, self.name)
        return automatic_mean(sample, weights, windows, self._mean_nodes)

    def _surfaces(self, axis: Axis) -> np.ndarray:
        if self.nodes is None:
            surfaces = self._exact_surfaces(axis)
        else:
            squares = binned.own_products(axis.residuals, axis.weights, self.nodes)
            surfaces = binned.smooth_own_products(squares, axis.windows, self.nodes)[:, 0]
        return (surfaces + surfaces.mT) / 2

    def _exact_surfaces(self, axis: Axis) -> np.ndarray:
        surfaces, undetermined = exact.marginal_surfaces(axis)
        if not undetermined.any():
            return surfaces
        grid = axis.windows.centres

        def works(wider: float) -> bool:
            widened = replace(axis, windows=axis.windows.of_width(wider))
            return not exact.marginal_surfaces(widened)[1].any()

        u, v = grid[np.argwhere(undetermined)[0]]
        raise too_small(
            f"the covariance of variable {listing([self.name])} at times ({u:.10g}, {v:.10g})",
            "covariance_bandwidth",
            axis.windows.widths[0],
            PLANE_NEEDS,
            works,
            np.ptp(np.concatenate([self._sample.times, grid])),
        )
