"""The entry point of smoothing, which runs the variables and gathers their fits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda import parallel
from hdfda.arrays import check_size, chunks
from hdfda.data.curves import Curves
from hdfda.data.screening import Screening, screen
from hdfda.data.visit_rates import rate_weights
from hdfda.errors import DataError, check_choice, check_type
from hdfda.smoothing.bandwidths import FIXED, THEORY, Bandwidth, parse_bandwidth
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.grid import USUAL_POINTS, automatic_grid, parse_grid, stated_domain
from hdfda.smoothing.kernels import get_kernel
from hdfda.smoothing.resolution import check_bins, parse_bins, surface_nodes
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.support import SAME_VISIT
from hdfda.smoothing.theory import COVARIANCE, MEAN
from hdfda.smoothing.variable import Choice, VariableFit, VariableSmoother
from hdfda.smoothing.visits import Visits
from hdfda.smoothing.weights import AUTO, Weighting, parse_weights

_GROUP_VALUES = 2**16  # of the variables that are fitted together, so that they stay in the cache


def smooth(
    curves: Curves | Screening,
    mean_bandwidth: Bandwidth = "cv",
    covariance_bandwidth: Bandwidth = "cv",
    kernel: str = "gaussian",
    weights: str | ArrayLike | pd.DataFrame = "auto",
    same_visit: str = "auto",
    grid: str | int | ArrayLike = "auto",
    domain: tuple[float, float] | None = None,
    bins: int | None = None,
) -> Smoothed:
    """Estimate every mean and covariance surface by local linear smoothing.

    A numeric bandwidth gives the estimator of Guo, Li, Qiao and Wang exactly, and is an error if
    it leaves a window with too little data. An automatic one always works: its windows widen
    where data thin out, and its estimates are held level beyond a variable's observed range.
    Unless a bandwidth is numeric, copied rows, stray times and doubted values are left out first,
    with a warning; `Smoothed.outliers` lists them.

    A mean is that of the subjects who remain at each time. If leaving depends on the values, it
    differs from the mean of all who started.

    Parameters
    ----------
    curves : Curves
        Or a model's `screening` of them, which is then used as it is.
    mean_bandwidth : "cv", "theory", float, or one float a variable
        In the data's time unit. "cv" cross-validates over subjects, for each variable. "theory"
        has the paper's order, with a constant calibrated on its simulations; it looks at the
        design alone. One a variable is a sequence in the order of ``curves.variables``, or a dict
        by label.
    covariance_bandwidth : as for the mean, or a symmetric array of shape (p, p)
        With one a variable, each axis of a cross surface has its own.
    kernel : {"gaussian", "epanechnikov", "quartic", "rectangular", "gausvar"}
        The paper uses "epanechnikov". fdapace's short names work too.
    weights : {"auto", "observation", "subject", "optimal"} or table of shape (n, p)
        Equal weight to each observation, to each subject, or a blend of the two. "auto" is
        "observation", except that with a cross-validated mean frequent visitors count no more
        than others. A table gives the weight of each observation in a curve; a product has the
        product of the weights.
    same_visit : {"auto", "keep", "drop"}
        Whether cross surfaces use products of two variables seen at one time, which share any
        error of that visit. "auto" keeps them at a numeric bandwidth, as the paper does.
        Otherwise it drops them, unless that leaves a pair with too few subjects.
    grid : "auto", int or array of shape (R,)
        "auto" is 51 even points, or up to 201 if the bandwidths need them. With an automatic
        bandwidth it includes the visits at which a mean may bend, even if that makes it uneven.
    domain : (float, float), optional
        The times that the grid spans; by default all that were observed. No time within a
        given domain or grid is stray. A narrower one only cuts the output.
    bins : int, optional
        Bin the observations linearly on this many even times first (the paper's Remark 1). By
        default a numeric bandwidth bins nothing, and an automatic one takes enough bins that
        their error is negligible.

    Returns
    -------
    Smoothed
        Means and each variable's own surface are ready. Cross surfaces are computed on demand.

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 2.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
    >>> fit = hdfda.smooth(curves, grid=21)
    >>> fit.mean.shape, fit.covariance[0, 1].shape
    ((3, 21), (21, 21))
    >>> hdfda.smooth(curves, 0.2, 0.4, "epanechnikov").mean_rule
    'fixed'
    """
    screening, curves = (curves, curves.given) if isinstance(curves, Screening) else (None, curves)
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    shape = get_kernel(kernel)
    check_choice("same_visit", same_visit, SAME_VISIT)
    variables = curves.variables
    for_mean = parse_bandwidth(mean_bandwidth, variables, "mean_bandwidth", by_pair=False)
    for_surface = parse_bandwidth(covariance_bandwidth, variables, "covariance_bandwidth", True)
    scheme, given = parse_weights(weights, curves)
    is_automatic = FIXED not in (for_mean.rule, for_surface.rule)
    if scheme == AUTO and (not is_automatic or for_mean.rule == THEORY):
        scheme = "observation"
    stated = stated_domain(grid, domain)
    if screening is None:
        screening = screen(curves, domain=stated) if is_automatic else Screening(curves)
        screening.warn()
    curves = screening.curves
    check_design(curves)
    points, domain = parse_grid(grid, domain, curves)
    check_points = np.linspace(*domain, USUAL_POINTS) if points is None else points
    _check_room(curves, check_points)
    even_bins = parse_bins(bins, curves.domain)
    nodes = None if for_surface.rule == FIXED else surface_nodes(curves, bins)
    if nodes is None and same_visit == "auto":
        same_visit = "keep"
    for_mean, for_surface = (
        request._replace(
            values=theory.bandwidth(curves.counts * (given.T > 0), shape, np.ptp(curves.domain))
        )
        if request.rule == THEORY
        else request
        for request, theory in [(for_mean, MEAN), (for_surface, COVARIANCE)]
    )
    for request, option in [(for_mean, "mean_bandwidth"), (for_surface, "covariance_bandwidth")]:
        check_bins(even_bins, request, shape, option)

    # Bandwidths are shares of the observed times, so that a narrower domain only cuts the output.
    span = float(np.ptp(curves.domain + (domain if for_mean.rule == FIXED else ())))
    if scheme == AUTO:
        given = np.array([rate_weights(curves.sample(j)) for j in range(len(variables))])

    def smoother(j: int, visits: Visits | None = None) -> VariableSmoother:
        sample = curves.sample(j)
        weighting = Weighting(scheme, sample.counts, given[j], span)
        settings = shape, check_points, for_mean.rule, nodes, even_bins
        return VariableSmoother(variables[j], sample, weighting, *settings, visits)

    found = parallel.run(
        lambda j: smoother(j).choose(for_mean.own(j), for_surface.own(j)),
        range(len(variables)),
        "Bandwidths",
        1,
    )
    choices, needs, known = zip(*found, strict=True)
    chosen = np.array([choice[:2] for choice in choices])
    if points is None:
        steps = 2 * shape.spread * chosen
        if for_mean.values is None:  # its windows widen so often that its shape is the better guide
            steps[:, 0] = [own.step for own in needs]
        step = min(for_mean.narrowest(steps[:, 0]), for_surface.narrowest(steps[:, 1]))
        is_exact = for_mean.rule == for_surface.rule == FIXED
        visits = None if is_exact else [own.visits for own in needs]
        points = automatic_grid(domain, step, curves.times, visits)
        _check_room(curves, points)
    fits = _fit_alike_together(curves, lambda j: smoother(j, known[j]), points, choices)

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
        status=tuple(choice.status for choice in choices),
        bins=even_bins,
    )
    return Smoothed(
        curves=screening.given,
        mean=np.array(fits["mean"]),
        covariance=Covariance(source),
        mean_bandwidth=chosen[:, 0],
        mean_widths=np.array(fits["mean_widths"]),
        mean_rule=for_mean.rule,
        covariance_rule=for_surface.rule,
        weights=scheme,
        observed_range=np.array(fits["observed_range"]),
        left_out=screening.reasons,
        own_visits=tuple(choice.own_visits for choice in choices),
        limits=screening.limits,
    )


def _fit_alike_together(
    curves: Curves,
    smoother: Callable[[int], VariableSmoother],
    grid: np.ndarray,
    choices: Sequence[Choice],
) -> dict[str, tuple]:
    """Each field of `VariableFit`, with an entry for every variable."""
    by_choice = defaultdict(list)
    for j, choice in enumerate(choices):
        by_choice[choice].append(j)
    starts = curves.offsets[:: len(curves.subjects)]
    groups = []
    for members in by_choice.values():
        size = max(starts[members[0] + 1] - starts[members[0]], len(grid) ** 2)
        groups += [members[part] for part in chunks(len(members), _GROUP_VALUES // size)]

    def fit(group: list[int]) -> list[VariableFit]:
        values = np.array([curves.values[starts[j] : starts[j + 1]] for j in group])
        return smoother(group[0]).fit(grid, choices[group[0]], values)

    fits = dict(zip(chain(*groups), chain(*parallel.run(fit, groups, "Smoothing", 1)), strict=True))
    in_order = (fits[j] for j in range(len(choices)))
    return dict(zip(VariableFit._fields, zip(*in_order, strict=True), strict=True))


def check_design(curves: Curves) -> None:
    """Refuse curves that have no covariance over time."""
    if np.count_nonzero(curves.counts.any(axis=1)) < 2:
        raise DataError(
            "Only one subject has observations, and a covariance needs at least 2. Check that "
            "the subject column is the right one."
        )
    if curves.domain[0] == curves.domain[1]:
        raise DataError(
            f"Every observation is at the time {curves.domain[0]:.10g}, so nothing can be "
            "estimated over time. Check that the time column is the right one."
        )


def _check_room(curves: Curves, grid: np.ndarray) -> None:
    shape = len(curves.variables), len(grid), len(grid)
    check_size("The variables' own surfaces", shape, "Use a grid of fewer points.")
