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
    names = skewed(curves)
    option = shlex.join(["--log", *map(str, dict.fromkeys([*curves.history.logged, *names]))])
    values = {
        "points": (points.min(), np.median(points), points.max()),
        "has_few_subjects": len(curves.subjects) < _FEW_SUBJECTS,
        "absent": counts.size - points.size,
        "distinct_times": len(np.unique(curves.times)),
        "by_time": histogram(curves.times, np.histogram_bin_edges(curves.times, _BARS)),
        "by_points": histogram(counts, np.arange(-0.5, points.max() + step + 1, step)),
        "skewed": names,
        "log_option": option,
    }
    summary = repr(curves)
    if len(names):
        summary += f"\n  skewed to the right, so consider --log: {listing(names)}"
    return Section(summary, chapter=Chapter("data", "Data and design", "data", values))
