"""The entry point of smoothing, which runs the variables and gathers their fits."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.errors import DataError, check_choice, check_type
from hdfda.smoothing.bandwidths import FIXED, THEORY, parse_bandwidth
from hdfda.smoothing.binning import choose_nodes
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.grid import USUAL_POINTS, automatic_grid, parse_grid
from hdfda.smoothing.kernels import get_kernel
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.support import SAME_VISIT
from hdfda.smoothing.theory import COVARIANCE, MEAN
from hdfda.smoothing.variable import VariableFit, VariableSmoother
from hdfda.smoothing.weights import Weighting, parse_weights


def smooth(
    curves: Curves,
    mean_bandwidth: Any = "cv",
    covariance_bandwidth: Any = "cv",
    kernel: str = "gaussian",
    weights: Any = "observation",
    same_visit: str = "auto",
    grid: Any = "auto",
    domain: tuple[float, float] | None = None,
) -> Smoothed:
    """Estimate every mean and covariance surface by local linear smoothing.

    A numeric bandwidth gives the estimator of Guo, Li, Qiao and Wang exactly, and is an error if
    it leaves a window with too little data. An automatic one always works: its windows widen
    where data thin out, and its estimates are held level beyond a variable's observed range.

    Parameters
    ----------
    curves : Curves
    mean_bandwidth : "cv", "theory", float, or one float a variable
        In the data's time unit. "cv" cross-validates over subjects, for each variable. "theory"
        has the paper's order, with a constant calibrated on its simulations; it looks at the
        design alone. One a variable is a sequence in the order of ``curves.variables``, or a dict
        by label.
    covariance_bandwidth : the same, or a symmetric array of shape (p, p)
        With one a variable, each axis of a cross surface has its own.
    kernel : {"gaussian", "epanechnikov", "quartic", "rectangular", "gausvar"}
        The paper uses "epanechnikov". fdapace's short names work too.
    weights : {"observation", "subject", "optimal"} or table of shape (n, p)
        Equal weight to each observation, to each subject, or a blend of the two. A table gives
        the weight of each observation in a curve; a product has the product of the weights.
    same_visit : {"auto", "keep", "drop"}
        Whether cross surfaces use products of two variables seen at one time, which share any
        error of that visit. "auto" keeps them at a numeric bandwidth, as the paper does.
        Otherwise it drops them, unless that leaves a pair with too few subjects.
    grid : "auto", int or array of shape (R,)
        "auto" is 51 even points, or up to 201 if the bandwidths need them.
    domain : (float, float), optional
        The times that the grid spans; by default all that were observed.

    Returns
    -------
    Smoothed
        Means and each variable's own surface are ready. Cross surfaces are computed on demand.
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    shape = get_kernel(kernel)
    check_choice("same_visit", same_visit, SAME_VISIT)
    variables = curves.variables
    for_mean = parse_bandwidth(mean_bandwidth, variables, "mean_bandwidth", by_pair=False)
    for_surface = parse_bandwidth(covariance_bandwidth, variables, "covariance_bandwidth", True)
    scheme, given = parse_weights(weights, curves)
    _check_design(curves)
    points, domain = parse_grid(grid, domain, curves)
    check_points = np.linspace(*domain, USUAL_POINTS) if points is None else points
    _check_room(curves, check_points)
    nodes = None if for_surface.rule == FIXED else _surface_nodes(curves)
    if nodes is None and same_visit == "auto":
        same_visit = "keep"
    design = curves.counts * (given.T > 0), shape, np.ptp(curves.domain)
    if for_mean.rule == THEORY:
        for_mean = for_mean._replace(values=MEAN.bandwidth(*design))
    if for_surface.rule == THEORY:
        for_surface = for_surface._replace(values=COVARIANCE.bandwidth(*design))

    def smoother(j: int) -> VariableSmoother:
        sample = curves.sample(j)
        weighting = Weighting(scheme, sample.counts, given[j], domain[1] - domain[0])
        own = for_mean.own(j), for_surface.own(j), for_mean.rule == FIXED
        return VariableSmoother(variables[j], sample, weighting, shape, check_points, *own, nodes)

    positions = range(len(variables))
    chosen = np.array(parallel.run(lambda j: smoother(j).bandwidths(), positions, "Bandwidths"))
    if points is None:
        points = automatic_grid(domain, chosen.min() * shape.spread, curves.times)
        _check_room(curves, points)
    each = parallel.run(lambda j: smoother(j).fit(points, *chosen[j]), positions, "Smoothing")
    fits = dict(zip(VariableFit._fields, zip(*each, strict=True), strict=True))

    source = SurfaceSource(
        residuals=replace(curves, values=np.concatenate(fits["residuals"])),
        grid=points,
        kernel=shape.name,
        bandwidth=chosen[:, 1] if for_surface.values is None else for_surface.values,
        widths=np.array(fits["widths"]),
        nodes=nodes,
        weights=np.array(fits["weights"]),
        marginal_weights=np.array(fits["marginal_weights"]),
        marginals=np.array(fits["marginal"]),
        same_visit=same_visit,
        status=fits["status"],
    )
    return Smoothed(
        curves=curves,
        mean=np.array(fits["mean"]),
        covariance=Covariance(source),
        mean_bandwidth=chosen[:, 0],
        mean_widths=np.array(fits["mean_widths"]),
        mean_rule=for_mean.rule,
        covariance_rule=for_surface.rule,
        weights=scheme,
        observed_range=np.array(fits["observed_range"]),
    )


def _check_design(curves: Curves) -> None:
    if np.count_nonzero(curves.counts.any(axis=1)) < 2:
        raise DataError(
            "Only one subject has observations, and a covariance needs at least 2. Check that "
            "the subject column is the right one."
        )
    if not any(curves.sample(j).visit_counts.max() > 1 for j in range(len(curves.variables))):
        raise DataError(
            "No subject has a variable measured at two different times, so no covariance over "
            "time can be estimated. Check that the subject and time columns are the right ones."
        )


def _check_room(curves: Curves, grid: np.ndarray) -> None:
    shape = len(curves.variables), len(grid), len(grid)
    check_size("The variables' own surfaces", shape, "Use a grid of fewer points.")


def _surface_nodes(curves: Curves) -> np.ndarray:
    """Nodes that all variables share. Dense curves can support narrower windows, so get more."""
    counts = curves.counts
    return choose_nodes(curves.times, 101 if np.median(counts[counts > 0]) > 50 else 51)
