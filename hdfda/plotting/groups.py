"""Several groups' curves with their bands, in one panel."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHES = ("-", "--", "-.", ":")  # so that groups differ in print too
_WIDEST = 3.0  # times a usual band, beyond which one may run off the panel


def group_lines(
    ax: "Axes", lines: Mapping[str, np.ndarray], title: str, spans: np.ndarray, none: float | None
) -> "Axes":
    """Draw each line's (4, R) times, values and limits, with a legend that has this `title`.

    The (k, 2) `spans` of time are shaded, and the value `none` gets a rule.
    """
    drawn = []
    for k, (times, values, lower, upper) in enumerate(lines.values()):
        colour = COLOURS[k % len(COLOURS)]
        ax.fill_between(times, lower, upper, color=colour, alpha=0.2, lw=0)
        drawn += ax.plot(times, values, _DASHES[k % len(_DASHES)], color=colour, lw=1.8)
    for start, end in spans:
        ax.axvspan(start, end, color="0.92", zorder=0)
    _, values, lower, upper = np.hstack(list(lines.values()))
    if none is not None:
        ax.axhline(none, color="0.4", lw=0.8)
        values = np.append(values, none)
    if (room := _WIDEST * np.median(upper - lower)) > 0:
        low = np.clip(lower.min(), values.min() - room, values.min())
        high = np.clip(upper.max(), values.max(), values.max() + room)
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    sizes: dict = {"fontsize": "small", "title_fontsize": "small"}
    legend = ax.legend(drawn, list(lines), title=title, frameon=False, **sizes)
    for text in [*legend.get_texts(), legend.get_title()]:
        text.set_parse_math(False)
    return ax
