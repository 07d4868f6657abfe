"""The time domain, the grid that estimates are stored on, and its quadrature."""

import numbers
from typing import Any

import numpy as np

from hdfda.data.curves import Curves
from hdfda.data.labels import listing
from hdfda.errors import DataError, HdfdaError, TooLargeError
from hdfda.smoothing.binning import choose_nodes

USUAL_POINTS = 51
MOST_AUTOMATIC_POINTS = 201
MOST_POINTS = 2001
_FEW_VISITS = 25

# A variable followed over less than this share of the domain is taken to be on another clock.
_LEAST_COVERAGE = 0.05


def trapezoid_weights(grid: np.ndarray) -> np.ndarray:
    """Weights of the trapezoid rule, the one quadrature used throughout; shape (R,)."""
    half_steps = np.diff(grid) / 2
    return np.append(half_steps, 0.0) + np.append(0.0, half_steps)


def parse_grid(
    grid: Any, domain: Any, curves: Curves
) -> tuple[np.ndarray | None, tuple[float, float]]:
    """The grid, or None if it must wait for the bandwidths, and the domain."""
    if not isinstance(grid, str | numbers.Integral):
        points = _increasing(grid, "grid")
        _check_count(len(points))
        ends = float(points[0]), float(points[-1])
        if domain is not None and not np.array_equal(_increasing(domain, "domain"), ends):
            raise HdfdaError(
                f"grid runs from {ends[0]:.10g} to {ends[1]:.10g}, but domain is {domain}. The "
                "points of a grid set the domain, so give only one of the two."
            )
    elif domain is None:
        _check_one_clock(curves)
        ends = curves.domain
    elif len(limits := _increasing(domain, "domain")) == 2:
        ends = float(limits[0]), float(limits[1])
    else:
        raise HdfdaError(f"domain must be a first and a last time, not {domain!r}.")
    if ends[1] <= curves.domain[0] or ends[0] >= curves.domain[1]:
        raise HdfdaError(
            f"The domain, {ends[0]:.10g} to {ends[1]:.10g}, misses the observed times, "
            f"{curves.domain[0]:.10g} to {curves.domain[1]:.10g}. Give it in the data's time unit."
        )
    if isinstance(grid, str):
        if grid != "auto":
            raise HdfdaError(f"Unknown grid {grid!r}. Use 'auto', a count, or the points.")
        return None, ends
    if isinstance(grid, numbers.Integral):
        _check_count(int(grid))
        return np.linspace(*ends, int(grid)), ends
    return points, ends


def automatic_grid(
    domain: tuple[float, float], spread: float, times: np.ndarray, is_exact: bool
) -> np.ndarray:
    """Even steps that resolve a kernel with the standard deviation `spread`.

    Where the usual grid is too coarse, one through all the observed `times` is preferred:
    interpolating on it loses nothing. Unless the smoother `is_exact`, it can bend sharply at each
    of a few uneven visits. Those must be on the grid, or a peak would be cut off.
    """
    span = domain[1] - domain[0]
    steps = np.arange(USUAL_POINTS - 1, MOST_AUTOMATIC_POINTS)
    visits = choose_nodes(times, MOST_AUTOMATIC_POINTS)
    gaps, most = np.diff(visits), min(_FEW_VISITS, len(times) // 3)
    is_schedule = not is_exact and len(visits) <= most and gaps.max() > 2.01 * gaps.min()
    if is_schedule or 1.01 * spread * steps[0] < span:
        places = np.outer(steps, (visits - domain[0]) / span)
        through_times = steps[abs(places - places.round()).max(axis=1) < 1e-4]
        if len(through_times) and np.isin(times, visits).all():
            return np.linspace(*domain, through_times[0] + 1)
    if not is_schedule:
        return np.linspace(*domain, steps[2.01 * spread * steps >= span].min(initial=steps[-1]) + 1)
    kept = np.union1d(domain, visits[(visits > domain[0]) & (visits < domain[1])])
    even = np.linspace(*domain, USUAL_POINTS)
    return np.union1d(kept, even[abs(even[:, None] - kept).min(axis=1) > 0.31 * span / steps[0]])


def _increasing(given: Any, option: str) -> np.ndarray:
    try:
        points = np.array(given, dtype=float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 1 or len(points) < 2 or not np.isfinite(points).all():
        raise HdfdaError(
            f"{option} must hold at least 2 finite times, as numbers in the data's time unit; "
            f"not {given!r}."
        )
    if (np.diff(points) <= 0).any():
        raise HdfdaError(f"The times in {option} must increase. Sort them, and remove repeats.")
    return points


def _check_count(count: int) -> None:
    if count < 2:
        raise HdfdaError(f"A grid needs at least 2 points, not {count}.")
    if count > MOST_POINTS:
        raise TooLargeError(
            f"A grid of {count:,} points is over the limit of {MOST_POINTS:,}: each surface would "
            f"take {8 * count**2 / 1e6:,.0f} MB. Use fewer; predict() interpolates to any time."
        )


def _check_one_clock(curves: Curves) -> None:
    first, last = curves.domain
    for j, name in enumerate(curves.variables):
        sample = curves.sample(j)
        followed = np.count_nonzero(sample.visit_counts > 1)
        # A test done once, or repeated in a few subjects only, says nothing about its clock.
        if 2 * followed <= np.count_nonzero(sample.counts) or followed < min(5, sample.n_subjects):
            continue
        if np.ptp(sample.times) < _LEAST_COVERAGE * (last - first):
            raise DataError(
                f"Variable {listing([name])} has times from {sample.times.min():.10g} to "
                f"{sample.times.max():.10g}, but the data run from {first:.10g} to {last:.10g}: "
                "the variables seem to be on different clocks. Convert them to one time unit, or "
                "rescale each to [0, 1] with curves.rescale_time() (--rescale-time). If the "
                "times are right, state the domain (--domain)."
            )
