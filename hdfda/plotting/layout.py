"""Figures, panels and the look that all plots share.

Text sizes are relative, so that plots follow the user's ``font.size``.
"""

import math
import textwrap
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from hdfda.errors import HdfdaError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 20
# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
# For lines that a reader must tell apart in print without colour, too.
DASHES = ("-", "--", "-.", ":")
LONGEST_LABEL = 28

_PANEL_INCHES = 2.65, 2.1
# Left, right, below and above a sheet's panels, then between its columns and its rows.
_MARGIN_INCHES = 0.8, 0.2, 0.65, 0.45, 0.6, 0.5
_ON_SHEET = "hdfda: one of many panels"
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.labelsize": "small",
    "axes.formatter.limits": (-3, 6),
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
}


def each(
    draw: Callable[[Any, "Axes"], object],
    known: Sequence[Hashable],
    wanted: Sequence[Hashable] | None,
    ax: "Axes | None",
) -> "Figure":
    """Call ``draw(label, ax)`` on a panel for each label `wanted`, by default the first `known`."""
    labels = known[: MOST_PANELS if ax is None else 1] if wanted is None else wanted
    if len(labels) == 0 or (ax is not None and len(labels) > 1):
        raise HdfdaError(
            f"Cannot draw {len(labels)} variables here. Name one for a given ax, or at least one "
            "for a new figure."
        )
    if ax is None and len(labels) > 1:
        figure = _sheet(draw, labels)
    else:
        ax = panels(1, 1)[0] if ax is None else ax
        draw(labels[0], ax)
        figure = figure_of(ax)
    if wanted is None and ax is None and len(known) > len(labels):
        footnote(figure, f"The first {len(labels)} of {len(known):,} variables.")
    return figure


def panels(
    n_rows: int, n_columns: int, inches: tuple[float, float] = (4.8, 3.6), count: int | None = None
) -> list["Axes"]:
    """The first `count` axes of a new figure, row by row, whose margins adapt to their text."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(inches[0] * n_columns, inches[1] * n_rows), layout="compressed")
    return _add_axes(figure, figure.add_gridspec(n_rows, n_columns), count or n_rows * n_columns)


def panel(ax: "Axes | None", title: str, x: str = "", y: str = "") -> "Axes":
    """Give `ax`, or a new one, its title and axis labels. They show as typed, never as formulas."""
    ax = panels(1, 1)[0] if ax is None else ax
    ax.set_title(title, parse_math=False, size="medium")
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    return ax


def note(ax: "Axes", text: str) -> "Axes":
    """Fill a panel with the reason why it has nothing to show."""
    ax.text(
        0.5, 0.5, text.replace(": ", ":\n"), ha="center", va="center", color="0.35", size="small",
        transform=ax.transAxes,
    )  # fmt: skip
    ax.set_axis_off()
    return ax


def legend(ax: "Axes", lines: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Name `lines` by `labels`, which show as typed."""
    options = {"fontsize": "x-small", "frameon": False, **options}
    key = ax.legend(lines, labels, **options)
    for text in [*key.get_texts(), key.get_title()]:
        text.set_parse_math(False)


def footnote(figure: "Figure", text: str) -> None:
    """Add to what is said under the panels."""
    if text not in (before := figure.get_supxlabel()):
        lines = textwrap.fill(f"{before} {text}".strip(), int(18 * figure.get_figwidth()))
        figure.supxlabel(lines, size="x-small", color="0.35", parse_math=False)


def font_size(relative: str) -> float:
    """The points of a size such as "small", under the user's ``font.size``."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size=relative).get_size_in_points()


def on_sheet(ax: "Axes") -> bool:
    """Whether `ax` is one of many small panels, which have no room or time for a key each."""
    return ax.get_label() == _ON_SHEET


def figure_of(ax: "Axes") -> "Figure":
    """The figure that holds `ax`."""
    figure: Any = ax.figure
    return figure


def shortened(label: Hashable, most: int = LONGEST_LABEL) -> str:
    """A label that fits beside an axis. Its end is kept, since names often differ only there."""
    text = str(label)
    return text if len(text) <= most else f"{text[: most - 9]}…{text[-8:]}"


def _add_axes(figure: "Figure", cells: Any, count: int) -> list["Axes"]:
    from matplotlib import rc_context

    with rc_context(_STYLE):
        return [figure.add_subplot(cells[i]) for i in range(count)]


def _sheet(draw: Callable[[Any, "Axes"], object], labels: Sequence[Hashable]) -> "Figure":
    """Many small panels. Their margins are fixed: a layout engine would triple the time."""
    from matplotlib import pyplot

    n_rows = math.ceil(len(labels) / (4 if len(labels) <= 16 else 5))
    n_columns = math.ceil(len(labels) / n_rows)
    left, right, bottom, top, across, down = _MARGIN_INCHES
    width = left + right - across + n_columns * _PANEL_INCHES[0]
    height = bottom + top - down + n_rows * _PANEL_INCHES[1]
    figure = pyplot.figure(figsize=(width, height), layout="none")
    cells = figure.add_gridspec(
        n_rows, n_columns, left=left / width, right=1 - right / width, bottom=bottom / height,
        top=1 - top / height, wspace=across / (_PANEL_INCHES[0] - across),
        hspace=down / (_PANEL_INCHES[1] - down),
    )  # fmt: skip
    axes = _add_axes(figure, cells, len(labels))
    for label, ax in zip(labels, axes, strict=True):
        ax.set_label(_ON_SHEET)
        draw(label, ax)
        if ax.get_ylabel() in ax.get_title():
            ax.yaxis.label.set_text("value")
    for i, ax in enumerate(axes):
        below = axes[i + n_columns] if i + n_columns < len(axes) else None
        _compact(ax, below, axes[i - 1] if i % n_columns else None)
    return figure


def _compact(ax: "Axes", below: "Axes | None", beside: "Axes | None") -> None:
    """Leave out what a panel's neighbours already say. Ticks are most of the time of drawing."""
    title = ax.get_title()
    if len(title) > LONGEST_LABEL:
        ax.title.set(text=textwrap.fill(title, 38, max_lines=2, placeholder="…"), size="x-small")
    if below and ax.axison and not below.axison:  # the axis stays, where that title would be
        below.title.set_y(0.75)
    # A label whose place is given is not measured against every tick.
    ax.xaxis.set_label_coords(0.5, -0.17)
    ax.yaxis.set_label_coords(-0.25, 0.5)
    ax.locator_params(nbins=4, prune="both")  # the two pruned are out of view, but cost as much
    for own, other in [(ax.xaxis, below and below.xaxis), (ax.yaxis, beside and beside.yaxis)]:
        if other and other.axes.axison and own.get_label_text() == other.get_label_text():
            own.label.set_visible(False)
            own.set_visible(list(own.get_view_interval()) != list(other.get_view_interval()))
