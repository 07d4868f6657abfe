"""The section on the data and their design."""

import shlex

import numpy as np

from hdfda.data.curves import Curves
from hdfda.data.labels import listing
from hdfda.report.charts import histogram
from hdfda.report.findings import skewed
from hdfda.report.section import Chapter, Section

_BARS = 50
_FEW_SUBJECTS = 10


def data_section(curves: Curves) -> Section:
    """What was read, when it was observed, and which variables might need a logarithm."""
    counts = curves.counts
    points = counts[counts > 0]
    step = points.max() // _BARS + 1
    # Log ratios are on the log scale already, even those that are positive throughout.
    names = curves.variables[:0] if curves.history.composition else skewed(curves)
    option = shlex.join(["--log", *map(str, dict.fromkeys([*curves.history.logged, *names]))])
    values = {
        "points": (points.min(), np.median(points), points.max()),
        "has_few_subjects": len(curves.subjects) < _FEW_SUBJECTS,
        "absent": counts.size - points.size,
        "distinct_times": len(np.unique(curves.times)),
        "by_time": histogram(curves.times, np.histogram_bin_edges(curves.times, _BARS)),
        "by_points": histogram(counts, np.arange(-0.5, points.max() + step + 1, step)),
        "past_limits": _past_limits(curves),
        "skewed": names,
        "log_option": option,
    }
    summary = repr(curves)
    if len(names):
        summary += f"\n  skewed to the right, so consider --log: {listing(names)}"
    return Section(summary, chapter=Chapter("data", "Data and design", "data", values))


def _past_limits(curves: Curves) -> dict[str, int]:
    """How many values are below a limit, and how many above one, where there are any."""
    if curves.censored is None:
        return {}
    sides = {"Below": curves.censored < 0, "Above": curves.censored > 0}
    return {side: int(marks.sum()) for side, marks in sides.items() if marks.any()}
