"""Draw plain arrays, so that any result can plot itself. matplotlib is imported on use."""

from hdfda.plotting.bands import group_lines
from hdfda.plotting.curves import (
    coefficient_lines,
    component_lines,
    count_telling,
    follow_up,
    majority_followed_until,
    mean_over_points,
    observations,
    subject_lines,
    typical_subjects,
    value_limits,
)
from hdfda.plotting.layout import (
    COLOURS,
    MOST_PANELS,
    each,
    figure_of,
    footnote,
    note,
    panel,
    panels,
)
from hdfda.plotting.matrices import heat_map
from hdfda.plotting.surfaces import surface

__all__ = [
    "COLOURS",
    "MOST_PANELS",
    "coefficient_lines",
    "component_lines",
    "count_telling",
    "each",
    "figure_of",
    "follow_up",
    "footnote",
    "group_lines",
    "heat_map",
    "majority_followed_until",
    "mean_over_points",
    "note",
    "observations",
    "panel",
    "panels",
    "subject_lines",
    "surface",
    "typical_subjects",
    "value_limits",
]
