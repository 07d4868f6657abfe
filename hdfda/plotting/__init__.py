"""Draw plain arrays, so that any result can plot itself. matplotlib is imported on use."""

from hdfda.plotting.curves import component_lines, follow_up, mean_over_points, subject_lines
from hdfda.plotting.layout import MOST_PANELS, each, note, panel
from hdfda.plotting.surfaces import surface

__all__ = [
    "MOST_PANELS",
    "component_lines",
    "each",
    "follow_up",
    "mean_over_points",
    "note",
    "panel",
    "subject_lines",
    "surface",
]
