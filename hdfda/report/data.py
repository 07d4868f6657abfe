"""The section on the data and their design."""

from dataclasses import replace

import numpy as np

from hdfda.data.curves import Curves
from hdfda.report.charts import Chart, bars
from hdfda.report.section import Chapter, Section
from hdfda.results.history import History

_BARS = 50


def data_section(curves: Curves) -> Section:
    """What was read, and when it was observed."""
    counts = curves.counts
    points = counts[counts > 0]
    step = points.max() // _BARS + 1
    edges = np.arange(-0.5, points.max() + step + 1, step)
    times, tallies = np.unique(curves.times, return_counts=True)
    values = {
        "points": (points.min(), np.median(points), points.max()),
        "absent": counts.size - points.size,
        "distinct_times": len(times),
        "by_time": by_time(times, tallies),
        "by_points": bars(edges, np.histogram(counts, edges)[0]),
        "most_replicates": _most_replicates(curves),
        "past_limits": _past_limits(curves),
        "account": _account(curves.history),
    }
    chapter = Chapter("data", "Data and design", "data", values, is_appendix=True)
    return Section(repr(curves), chapter=chapter)


def by_time(times: np.ndarray, tallies: np.ndarray) -> Chart:
    """Bars of the observations, of which each of the distinct, sorted `times` has a tally.

    Even bins would catch one time of a regular schedule here and two there, and show spikes. So
    visits that stand apart get a bar each. Otherwise each tally is spread over the usual step
    between times before it is binned.
    """
    width, gaps = np.ptp(times) / _BARS or 1.0, np.diff(times)
    starts = np.flatnonzero(np.append(True, gaps > width / 2))
    first, last = times[starts], np.maximum.reduceat(times, starts)
    if np.max(last - first) <= width:
        middles = (first + last) / 2
        half = 0.4 * np.diff(middles).min(initial=2 * width)
        heights = np.insert(np.add.reduceat(tallies, starts), np.arange(1, len(starts)), 0)
        return bars(np.add.outer(middles, [-half, half]).ravel(), heights)
    short = np.sort(gaps[gaps <= width / 2])
    step = short[short.cumsum().searchsorted(short.sum() / 2)]  # the median by length
    edges = np.linspace(times[0] - step / 2, times[-1] + step / 2, _BARS + 1)
    before = [tallies @ np.clip((edge - times) / step + 0.5, 0, 1) for edge in edges]
    return bars(edges, np.diff(before))


def _account(history: History) -> list[str]:
    """How the data were read, without the notes, which name the file and can quote its cells."""
    columns = ", ".join(f"{name!r} as the {role}" for role, name in history.columns.items())
    lines = [f"columns read: {columns}; summary.txt has the full account"] if columns else []
    return lines + replace(history, notes=()).lines()


def _most_replicates(curves: Curves) -> int:
    """The most replicates that any subject has."""
    if curves.replicate is None:
        return 1
    curve = np.repeat(np.arange(curves.counts.size), np.diff(curves.offsets))
    subjects = np.unique(curve % len(curves.subjects) + 1j * curves.replicate).real
    return int(np.bincount(subjects.astype(int)).max())


def _past_limits(curves: Curves) -> dict[str, int]:
    """How many values are below a limit, and how many above one, where there are any."""
    if curves.censored is None:
        return {}
    sides = {"Below": curves.censored < 0, "Above": curves.censored > 0}
    return {side: int(marks.sum()) for side, marks in sides.items() if marks.any()}
