"""Plots of errors over a grid of designs."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.plotting.layout import COLOURS, DASHES, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KINDS = {"max": ("Max", "black"), "ave": ("Ave", COLOURS[1])}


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
    panel(ax, title, "observations a curve, T", label)
    for kind, table in lines.items():
        name, colour = _KINDS[kind]
        for (p, rows), style in zip(table.groupby("p"), cycle(DASHES)):
            T, (value, margin) = rows.index.get_level_values("T"), rows.to_numpy().T
            ax.plot(T, value, f".{style}", ms=3, color=colour, lw=1.3, label=f"{name}, p = {p}")
            ax.fill_between(T, value - margin, value + margin, color=colour, alpha=0.1, lw=0)
        if levels := marks.get(kind):
            ax.plot(*zip(*levels.items(), strict=True), "o", color=colour, mfc="none", ms=7)
            ax.lines[-1].set_label(f"{name}, the paper")
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="x-small", frameon=False, ncols=2)


def rate_lines(
    ax: "Axes", title: str, labels: tuple[str, str], points: pd.Series, slopes: pd.Series
) -> None:
    """Draw `points`, indexed by T and x, with the fitted line of each T and one of slope -1/2."""
    from matplotlib import colormaps

    panel(ax, title, *labels)
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(slopes)))
    for (T, slope), colour in zip(slopes.items(), colours, strict=True):
        x, y = points[T].index.to_numpy(), points[T].to_numpy()
        line = y.mean() + slope * (x - x.mean())
        ax.plot(x, y, ".", color=colour, ms=4)
        ax.plot(x, line, "--", color=colour, lw=1, label=f"T = {T}: {slope:.2f}")
    ax.plot(x, y.mean() - 0.15 - (x - x.mean()) / 2, color="black", lw=1.2, label="slope -1/2")
    ax.legend(fontsize="x-small", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
