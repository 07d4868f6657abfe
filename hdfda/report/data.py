"""The section on the data and their design."""

from dataclasses import replace

import numpy as np

from hdfda.data.curves import Curves
from hdfda.report.charts import histogram
from hdfda.report.section import Chapter, Section
from hdfda.results.history import History

_BARS = 50
_FEW_SUBJECTS = 10


def data_section(curves: Curves) -> Section:
    """What was read, and when it was observed."""
    counts = curves.counts
    points = counts[counts > 0]
    step = points.max() // _BARS + 1
    values = {
        "points": (points.min(), np.median(points), points.max()),
        "has_few_subjects": len(curves.subjects) < _FEW_SUBJECTS,
        "absent": counts.size - points.size,
        "distinct_times": len(np.unique(curves.times)),
        "by_time": histogram(curves.times, np.histogram_bin_edges(curves.times, _BARS)),
        "by_points": histogram(counts, np.arange(-0.5, points.max() + step + 1, step)),
        "most_replicates": _most_replicates(curves),
        "past_limits": _past_limits(curves),
        "account": _account(curves.history),
    }
    return Section(repr(curves), chapter=Chapter("data", "Data and design", "data", values))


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
