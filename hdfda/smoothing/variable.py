"""Smooth one variable: choose its bandwidths, then fit its mean and its own surface."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.arrays import unit_of
from hdfda.data.sample import Sample
from hdfda.data.status import CONSTANT, NEVER_TWICE, NOT_OBSERVED, OK, status_of
from hdfda.results.labels import listing
from hdfda.smoothing import binned, exact
from hdfda.smoothing.bandwidths import FIXED, too_small
from hdfda.smoothing.blocks import Axis, design_digest
from hdfda.smoothing.crossvalidation import (
    choose_mean_bandwidth,
    choose_surface_bandwidth,
    widest_bandwidth,
)
from hdfda.smoothing.grid import GridNeeds
from hdfda.smoothing.kernels import Kernel, Windows
from hdfda.smoothing.mean import MeanFit, NodeSmoother, centred, exact_mean, level_mean
from hdfda.smoothing.misfit import mend_misfit
from hdfda.smoothing.planes import PLANE_NEEDS
from hdfda.smoothing.visits import Visits
from hdfda.smoothing.weights import Weighting, mean_mass
from hdfda.smoothing.widening import surface_widening


class Choice(NamedTuple):
    """All that a variable's fit depends on, but for its values.

    Variables with equal choices can be fitted together, and share most of the work.
    """

    mean_bandwidth: float
    surface_bandwidth: float
    status: str
    design: bytes
    own_visits: tuple[float, ...]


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
    mean_rule : str
        At `FIXED` the mean is the paper's estimator, and otherwise one that never fails.
    nodes : ndarray or None
        Where to bin for an automatic surface.
    bins : ndarray or None
        Where the user asked to bin.
    known_visits : Visits or None
        What `choose` found, which spares a second search.
    """

    name: Hashable
    observed: Sample
    weighting: Weighting
    kernel: Kernel
    check_points: np.ndarray
    mean_rule: str
    nodes: np.ndarray | None
    bins: np.ndarray | None
    known_visits: Visits | None = None

    def choose(
        self, mean: float | None, surface: float | None
    ) -> tuple[Choice, GridNeeds, Visits | None]:
        """Cross-validate whichever of the bandwidths of the `mean` and the `surface` is None.

        An automatic mean also gives what the grid must resolve, and the visits that it found.
        """
        span, status = self.weighting.span, status_of(self._sample)
        values, widest = self._sample.values[None], widest_bandwidth(self.kernel, span)
        own: tuple[float, ...] = ()
        needs, residuals, visits = GridNeeds(), None, None
        if self.mean_rule != FIXED and not self._is_level(status):
            # Optimal weights depend on the bandwidth, so the search holds them at a usual one.
            smoother = self._smoother(mean or 0.1 * span)
            if mean is None:
                (deviations,) = centred(values, smoother.mass)[1]
                deviations /= unit_of(deviations)  # errors of squared errors could overflow
                mean = choose_mean_bandwidth(smoother, deviations, span)
                mean, own = mend_misfit(smoother, deviations, mean)
                smoother = self._smoother(mean) if self.weighting.scheme == "optimal" else smoother
            visits = smoother.visits
            at_nodes, _, residuals = smoother.mean(values, mean, own, visits.nodes)
            needs = GridNeeds.of(visits, own, at_nodes[0], float(values.std()))
        mean = mean or widest
        if surface is None and self.nodes is not None and status == OK:
            if residuals is None:
                residuals = self._mean(values, mean, own, self.check_points).residuals
            weights = self.weighting.marginal(mean)
            surface = choose_surface_bandwidth(residuals, weights, self.kernel, span, self.nodes)
        design = design_digest(self.observed, self.weighting.given)
        return Choice(mean, surface or widest, status, design, own), needs, visits

    def fit(self, grid: np.ndarray, choice: Choice, values: np.ndarray) -> list[VariableFit]:
        """Means and own surfaces on `grid`, for the (L, n_observations) `values` of a `choice`."""
        weights = self.weighting.linear(choice.mean_bandwidth)
        marginal_weights = self.weighting.marginal(choice.mean_bandwidth)
        is_level = self._is_level(choice.status)
        means, mean_widths, residuals = self._mean(
            values[:, self._used], choice.mean_bandwidth, choice.own_visits, grid, is_level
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
    def _visits(self) -> Visits:
        bins = None if self.bins is None else len(self.bins)
        return self.known_visits or Visits.of(self._sample, bins)

    def _smoother(self, bandwidth: float) -> NodeSmoother:
        weights = self.weighting.linear(bandwidth)
        mass = mean_mass(self._sample, weights, self.weighting.scheme, self._visits)
        return NodeSmoother(self._sample, mass, self.kernel, self._visits)

    def _is_level(self, status: str) -> bool:
        return status in (CONSTANT, NOT_OBSERVED) or np.ptp(self._sample.times) == 0

    def _mean(
        self,
        values: np.ndarray,
        bandwidth: float,
        own: tuple[float, ...],
        points: np.ndarray,
        is_level: bool = False,
    ) -> MeanFit:
        if self.mean_rule != FIXED and not is_level:
            return self._smoother(bandwidth).mean(values, bandwidth, own, points)
        sample, weights = self._sample.with_values(values), self.weighting.linear(bandwidth)
        windows = Windows.fixed(self.kernel, points, bandwidth, self.bins)
        if is_level:
            return level_mean(sample, weights, windows)
        return exact_mean(sample, weights, windows, self.name)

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
