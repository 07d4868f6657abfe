"""The time domain, the grid that estimates are stored on, and its quadrature."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, TooLargeError
from hdfda.results.labels import listing
from hdfda.smoothing.binning import choose_nodes
from hdfda.smoothing.visits import Visits, is_uneven_schedule

USUAL_POINTS = 51
MOST_AUTOMATIC_POINTS = 201
MOST_POINTS = 2001
_MOST_ADDED = 100  # visits that may join an even grid
_CUT_OFF = 0.02  # the share of a mean's range that interpolation on the grid may lose at a peak

# A variable followed over less than this share of the domain is taken to be on another clock.
_LEAST_COVERAGE = 0.05


def trapezoid_weights(grid: np.ndarray) -> np.ndarray:
    """Weights of the trapezoid rule, the one quadrature used throughout; shape (R,)."""
    half_steps = np.diff(grid) / 2
    return np.append(half_steps, 0.0) + np.append(0.0, half_steps)


def stated_domain(grid: Any, domain: Any) -> tuple[float, float] | None:
    """The first and last time that the user asks for, by the points of a grid or by a domain."""
    if not isinstance(grid, str | numbers.Integral):
        points = _increasing(grid, "grid")
        _check_count(len(points))
        ends = float(points[0]), float(points[-1])
        if domain is not None and not np.array_equal(_increasing(domain, "domain"), ends):
            raise HdfdaError(
                f"grid runs from {ends[0]:.10g} to {ends[1]:.10g}, but domain is {domain}. The "
                "points of a grid set the domain, so give only one of the two."
            )
        return ends
    if domain is None:
        return None
    if len(limits := _increasing(domain, "domain")) != 2:
        raise HdfdaError(f"domain must be a first and a last time, not {domain!r}.")
    return float(limits[0]), float(limits[1])


def parse_grid(
    grid: Any, domain: Any, curves: Curves
) -> tuple[np.ndarray | None, tuple[float, float]]:
    """The grid, or None if it must wait for the bandwidths, and the domain."""
    if (ends := stated_domain(grid, domain)) is None:
        _check_one_clock(curves)
        ends = curves.domain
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
    return _increasing(grid, "grid"), ends


class GridNeeds(NamedTuple):
    """What the automatic grid must resolve for one variable's mean.

    Attributes
    ----------
    step : float
        The longest step that does not cut off a peak.
    visits : tuple of float
        Times at which the mean may bend sharply.
    """

    step: float = np.inf
    visits: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, visits: Visits, own: tuple[float, ...], mean: np.ndarray, deviation: float
    ) -> "GridNeeds":
        """The needs of a `mean` at the nodes, of values with this standard `deviation`."""
        nodes = visits.nodes
        if visits.is_schedule and (own or is_uneven_schedule(nodes)):
            return cls(np.inf, own or tuple(nodes.tolist()))
        gaps = np.diff(nodes)
        bends = abs(np.diff(np.diff(mean) / gaps)) * 2 / (gaps[1:] + gaps[:-1])
        allowed = 8 * _CUT_OFF * max(np.ptp(mean), 4 * deviation)
        is_own = np.isin(nodes, own) if own else np.zeros(len(nodes), dtype=bool)
        # An even grid need not follow the mean at a visit, and cannot where times crowd.
        is_sharp = bends * (np.ptp(nodes) / USUAL_POINTS) ** 2 > allowed
        kept = tuple(nodes[1:-1][is_sharp & (is_own[1:-1] | visits.is_crowded)].tolist())
        bends = bends[~(is_own[:-2] | is_own[1:-1] | is_own[2:] | visits.is_crowded)]
        return cls(float(np.sqrt(allowed / bends.max())) if bends.any() else np.inf, kept)


def automatic_grid(
    domain: tuple[float, float],
    step: float,
    times: np.ndarray,
    visits: Sequence[tuple[float, ...]] | None,
) -> np.ndarray:
    """Even points at most `step` apart, as far as their number allows.

    Where the usual grid is too coarse, one through all the observed `times` is preferred:
    interpolating on it loses nothing. An automatic mean can bend sharply at each variable's
    `visits`, and at a few uneven times. Those must be on the grid, or a peak would be cut off.
    `visits` is None for the exact smoother.
    """
    span = domain[1] - domain[0]
    steps = np.arange(USUAL_POINTS - 1, MOST_AUTOMATIC_POINTS)
    distinct = choose_nodes(times, MOST_AUTOMATIC_POINTS)
    kept = _merged(visits or [])
    if visits is not None and len(distinct) <= len(times) // 3 and is_uneven_schedule(distinct):
        kept = distinct
    if len(kept) or 0.505 * step * steps[0] < span:
        places = np.outer(steps, (distinct - domain[0]) / span)
        through_times = steps[abs(places - places.round()).max(axis=1) < 1e-4]
        if len(through_times) and np.isin(times, distinct).all():
            return np.linspace(*domain, through_times[0] + 1)
    kept = kept[(kept > domain[0]) & (kept < domain[1])]
    if len(kept) > _MOST_ADDED:
        return np.linspace(*domain, MOST_AUTOMATIC_POINTS)
    count = steps[1.005 * step * steps >= span].min(initial=steps[-1])
    even = np.linspace(*domain, count + 1)
    if not len(kept):
        return even
    # A visit that is all but at an end of the domain is that end.
    gaps = np.diff(np.concatenate([domain[:1], kept, domain[1:]]))
    is_end = np.zeros(len(kept), dtype=bool)
    is_end[0] |= gaps[0] < 1e-3 * gaps[1]
    is_end[-1] |= gaps[-1] < 1e-3 * gaps[-2]
    kept = np.union1d(domain, kept[~is_end])
    return np.union1d(kept, even[abs(even[:, None] - kept).min(axis=1) > 0.31 * span / count])


def _merged(visits: Sequence[tuple[float, ...]]) -> np.ndarray:
    """The times of all variables' visits, where those that differ only by who came count once."""
    merged = np.empty(0)
    for own in sorted(set(visits) - {()}, key=lambda own: (-len(own), own)):
        times = np.array(own)
        if len(merged):
            known = np.union1d(merged, times)
            gaps = np.diff(times if len(times) > 1 else known[[0, -1]])
            nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[: len(times)]
            times = times[abs(times[:, None] - merged).min(axis=1) > 0.02 * nearest]
        merged = np.union1d(merged, times)
    return merged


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
                "rescale each to [0, 1] with curves.rescale_time(). If the times are right, state "
                "the domain=."
            )
