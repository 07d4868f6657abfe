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
    few times get a bar each. Otherwise each edge moves to the widest gap between times near it,
    and a bar's height is scaled to the usual width.
    """
    width, gaps = np.ptp(times) / _BARS or 1.0, np.diff(times)
    if len(times) <= _BARS and gaps.min(initial=width) >= width / 4:
        half = 0.4 * gaps.min(initial=2 * width)
        edges = np.add.outer(times, [-half, half]).ravel()
        return bars(edges, np.insert(tallies, np.arange(1, len(times)), 0))
    middles, inner, taken = times[:-1] + gaps / 2, times[0] + width * np.arange(1, _BARS), []
    for k, near in enumerate(middles.searchsorted(np.add.outer(inner, [-width / 2, width / 2]))):
        if near[0] < near[1]:
            widest = near[0] + np.argmax(gaps[slice(*near)].round(9 - int(np.log10(width))))
            inner[k] = middles[widest]
            taken.append(gaps[widest])
    room = min(np.median(taken or [0]), 2 * width) / 2
    edges = np.hstack([times[0] - room, inner, times[-1] + room])
    return bars(edges, np.histogram(times, edges, weights=tallies)[0] * width / np.diff(edges))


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
