"""Figures, panels and the look that all plots share."""

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from hdfda.data.labels import locate
from hdfda.errors import HdfdaError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 20
# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

_PANEL_INCHES = 3.5, 2.8


def each(
    draw: Callable[[Hashable, "Axes"], object], known: pd.Index, wanted: Any, ax: "Axes | None"
) -> "Figure":
    """Call ``draw(label, ax)`` on a panel for each variable `wanted`, by default the first few."""
    labels = known[:MOST_PANELS] if wanted is None else known[locate(known, wanted, "variable")]
    if len(labels) == 0 or (ax is not None and len(labels) > 1):
        raise HdfdaError(
            f"Cannot draw {len(labels)} variables here. Name one for a given ax, or at least one "
            "for a new figure."
        )
    axes = _new_axes(len(labels)) if ax is None else [ax]
    for label, own in zip(labels, axes, strict=True):
        draw(label, own)
    figure: Any = axes[0].figure
    if wanted is None and len(known) > len(labels):
        figure.text(0.01, 0.005, f"The first {len(labels)} of {len(known)} variables", size=8)
    return figure


def panel(ax: "Axes | None", title: str) -> "Axes":
    """Style `ax`, or a new one. The title is shown as typed, never as a formula."""
    ax = _new_axes(1)[0] if ax is None else ax
    ax.set_title(title, parse_math=False, size=10 if len(title) < 36 else 7, y=1.0)
    ax.set_xlabel("time", size=9)
    ax.tick_params(labelsize=8)
    ax.locator_params(nbins=5)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def note(ax: "Axes", text: str) -> "Axes":
    """Fill a panel with the reason why it has nothing to show."""
    ax.text(0.5, 0.5, text, ha="center", va="center", color="0.35", size=9, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def _new_axes(count: int) -> list["Axes"]:
    from matplotlib import pyplot

    n_rows = math.ceil(count / (4 if count <= 16 else 5))
    n_columns = math.ceil(count / n_rows)
    width, height = _PANEL_INCHES if count > 1 else (5.5, 4.0)
    width, height = width * n_columns, height * n_rows
    figure = pyplot.figure(figsize=(width, height))
    # Fixed margins: a layout engine would take longer than the analysis.
    cells = figure.add_gridspec(
        n_rows, n_columns, left=0.75 / width, right=1 - 0.4 / width, bottom=0.6 / height,
        top=1 - 0.35 / height, wspace=0.42, hspace=0.48,
    )  # fmt: skip
    return [figure.add_subplot(cells[i]) for i in range(count)]
