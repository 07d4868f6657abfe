"""Smooth one variable: choose its bandwidths, then fit its mean and its own surface."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.data.labels import listing
from hdfda.data.sample import Sample
from hdfda.smoothing import binned, exact
from hdfda.smoothing.bandwidths import too_small
from hdfda.smoothing.blocks import Axis
from hdfda.smoothing.crossvalidation import (
    choose_mean_bandwidth,
    choose_surface_bandwidth,
    widest_bandwidth,
)
from hdfda.smoothing.kernels import Kernel, Windows
from hdfda.smoothing.mean import MeanFit, automatic_mean, exact_mean, level_mean
from hdfda.smoothing.planes import PLANE_NEEDS
from hdfda.smoothing.status import CONSTANT, NEVER_TWICE, NOT_OBSERVED, OK, status_of
from hdfda.smoothing.weights import Weighting
from hdfda.smoothing.widening import surface_widening


class VariableFit(NamedTuple):
    """One variable's share of the fields of `Smoothed` and `SurfaceSource`."""

    status: str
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
    mean_bandwidth, surface_bandwidth : float or None
        None is for cross-validation to choose.
    is_mean_exact : bool
        Whether the mean is the paper's estimator exactly, or the binned one that never fails.
    nodes : ndarray or None
        Where to bin for an automatic surface.
    """

    name: Hashable
    observed: Sample
    weighting: Weighting
    kernel: Kernel
    check_points: np.ndarray
    mean_bandwidth: float | None
    surface_bandwidth: float | None
    is_mean_exact: bool
    nodes: np.ndarray | None

    @cached_property
    def _used(self) -> np.ndarray:
        return self.weighting.given[self.observed.subject] > 0

    @cached_property
    def sample(self) -> Sample:
        """The observations that have weight."""
        return self.observed.where(self._used)

    @cached_property
    def status(self) -> str:
        """Whether the variable has a surface of its own."""
        return status_of(self.sample)

    def bandwidths(self) -> tuple[float, float]:
        """The bandwidths of the mean and of the surface, given or cross-validated."""
        span = self.weighting.span
        mean, surface = self.mean_bandwidth, self.surface_bandwidth
        if mean is None and not self._is_level:
            # Optimal weights depend on the bandwidth, so the search holds them at a usual one.
            weights = self.weighting.linear(0.1 * span)
            mean = choose_mean_bandwidth(self.sample, weights, self.kernel, span)
        mean = mean or widest_bandwidth(self.kernel, span)
        if surface is None and self.nodes is not None and self.status == OK:
            residuals = self._mean(mean, self.check_points).residuals
            weights = self.weighting.marginal(mean)
            surface = choose_surface_bandwidth(residuals, weights, self.kernel, span, self.nodes)
        return mean, surface or widest_bandwidth(self.kernel, span)

    def fit(self, grid: np.ndarray, mean_bandwidth: float, surface_bandwidth: float) -> VariableFit:
        """The mean and the variable's own surface on `grid`."""
        mean, mean_widths, residuals = self._mean(mean_bandwidth, grid)
        weights = self.weighting.linear(mean_bandwidth)
        marginal_weights = self.weighting.marginal(mean_bandwidth)
        windows = Windows.fixed(self.kernel, grid, surface_bandwidth)
        if self.nodes is not None and len(residuals):
            widening = surface_widening(self.kernel, residuals, self.nodes)
            windows = widening.windows(surface_bandwidth, grid)
        surface = np.zeros((len(grid), len(grid)))
        if self.status == OK:
            surface = self._surface(Axis(residuals, marginal_weights, windows))
        elif self.status == NEVER_TWICE:
            marginal_weights = np.zeros_like(weights)
            if self.nodes is None and self._is_level:  # one time alone cannot carry an exact plane
                weights = marginal_weights
        all_residuals = np.zeros(len(self.observed))
        all_residuals[self._used] = residuals.values
        times = residuals.times if len(residuals) else grid
        return VariableFit(
            self.status, (times.min(), times.max()), mean, mean_widths, all_residuals,
            windows.widths, weights, marginal_weights, surface,
        )  # fmt: skip

    @property
    def _is_level(self) -> bool:
        return self.status in (CONSTANT, NOT_OBSERVED) or np.ptp(self.sample.times) == 0

    def _mean(self, bandwidth: float, points: np.ndarray) -> MeanFit:
        weights = self.weighting.linear(bandwidth)
        windows = Windows.fixed(self.kernel, points, bandwidth)
        if self._is_level:
            return level_mean(self.sample, weights, windows)
        if self.is_mean_exact:
            return exact_mean(self.sample, weights, windows, self.name)
        return automatic_mean(self.sample, weights, windows)

    def _surface(self, axis: Axis) -> np.ndarray:
        if self.nodes is None:
            surface = self._exact_surface(axis)
        else:
            squares = binned.own_products(axis.residuals, axis.weights, self.nodes)
            surface = binned.smooth_own_products(squares, axis.windows, self.nodes)[0]
        return (surface + surface.T) / 2

    def _exact_surface(self, axis: Axis) -> np.ndarray:
        surface, undetermined = exact.marginal_surface(axis)
        if not undetermined.any():
            return surface
        grid = axis.windows.centres

        def works(wider: float) -> bool:
            windows = Windows.fixed(self.kernel, grid, wider)
            return not exact.marginal_surface(Axis(axis.residuals, axis.weights, windows))[1].any()

        u, v = grid[np.argwhere(undetermined)[0]]
        raise too_small(
            f"the covariance of variable {listing([self.name])} at times ({u:.10g}, {v:.10g})",
            "covariance_bandwidth",
            axis.windows.widths[0],
            PLANE_NEEDS,
            works,
            np.ptp(np.concatenate([self.sample.times, grid])),
        )
