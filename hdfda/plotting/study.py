"""Plots of errors over a grid of designs."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda.plotting.layout import COLOURS, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_KINDS = {"max": ("Max", "black"), "ave": ("Ave", COLOURS[1])}


def panels(n_rows: int, n_columns: int) -> list["Axes"]:
    """The axes of a new figure, row by row."""
    from matplotlib import pyplot

    size = (4.8 if n_rows > 1 else 3.9) * n_columns, (3.0 if n_rows > 1 else 3.4) * n_rows
    _, axes = pyplot.subplots(n_rows, n_columns, figsize=size, layout="constrained", squeeze=False)
    return list(axes.flat)


def figure_of(axes: Sequence["Axes"]) -> "Figure":
    """The figure that holds `axes`."""
    figure: Any = axes[0].figure
    return figure


def errors_against_T(
    ax: "Axes",
    title: str,
    label: str,
    lines: Mapping[str, pd.DataFrame],
    marks: Mapping[str, Mapping[int, float]],
) -> None:
    """Draw a line for each kind ("max" or "ave") and p, and the paper's values as `marks`.

    Each of `lines` is indexed by p and T, and has the columns value and margin.
    """
    _panel(ax, title, ("T", label))
    for kind, table in lines.items():
        name, colour = _KINDS[kind]
        for (p, rows), style in zip(table.groupby("p"), cycle(["-", "--", ":", "-."])):
            T, (value, margin) = rows.index.get_level_values("T"), rows.to_numpy().T
            ax.plot(T, value, style, color=colour, lw=1.3, label=f"{name}, p = {p}")
            ax.fill_between(T, value - margin, value + margin, color=colour, alpha=0.1, lw=0)
        if levels := marks.get(kind):
            ax.plot(*zip(*levels.items(), strict=True), "o", color=colour, mfc="none", ms=7)
            ax.lines[-1].set_label(f"{name}, the paper")
    ax.set_ylim(bottom=0)
    ax.legend(fontsize=7, frameon=False, ncols=2)


def rate_lines(
    ax: "Axes", title: str, labels: tuple[str, str], points: pd.Series, slopes: pd.Series
) -> None:
    """Draw `points`, indexed by T and x, with the fitted line of each T and one of slope -1/2."""
    from matplotlib import colormaps

    _panel(ax, title, labels)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(slopes)))
    for (T, slope), colour in zip(slopes.items(), colours, strict=True):
        x, y = points[T].index.to_numpy(), points[T].to_numpy()
        line = y.mean() + slope * (x - x.mean())
        ax.plot(x, y, ".", color=colour, ms=4)
        ax.plot(x, line, "--", color=colour, lw=1, label=f"T = {T}: {slope:.2f}")
    ax.plot(x, y.mean() - 0.15 - (x - x.mean()) / 2, color="black", lw=1.2, label="slope -1/2")
    ax.legend(fontsize=7, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _panel(ax: "Axes", title: str, labels: tuple[str, str]) -> None:
    panel(ax, title)
    ax.set_xlabel(labels[0], size=9)
    ax.set_ylabel(labels[1], size=9)
