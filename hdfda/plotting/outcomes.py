"""Plots of predicted outcomes: bands, calibration, hazard ratios and risks."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.plotting.layout import COLOURS, DASHES, legend, panel, panels, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def bands(ax: "Axes", grid: np.ndarray, limits: np.ndarray) -> "Axes":
    """Shade the (2, q, R) `limits` of q functions, in the colours of their lines."""
    for low, high, colour in zip(*limits, cycle(COLOURS), strict=False):
        ax.fill_between(grid, low, high, color=colour, alpha=0.18, lw=0)
    return ax


def calibration(ax: "Axes | None", table: pd.DataFrame, title: str) -> "Axes":
    """Draw a table's observed means, with their lower and upper limits, against its predicted."""
    ax = panel(ax, title, "predicted, held out", "observed")
    values = table[["predicted", "lower", "upper"]].to_numpy()
    ends = [values.min(), values.max()]
    ax.plot(ends, ends, color="0.7", lw=0.8, ls="--")
    ax.vlines(*values.T, color=COLOURS[0], lw=1.2)
    ax.plot(table["predicted"], table["observed"], "o", color=COLOURS[0], ms=4)
    return ax


def forest(ax: "Axes | None", labels: Sequence[str], ratios: np.ndarray, title: str) -> "Axes":
    """Draw the (k, 3) hazard `ratios`, each with its lower and upper limit, from the top down."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    ax = panels(1, 1, (5.6, max(1.3 + 0.24 * len(labels), 2.4)))[0] if ax is None else ax
    ax, rows = panel(ax, title, "hazard ratio, with 95% interval", "term"), -np.arange(len(labels))
    ax.axvline(1, color="0.7", lw=0.8)
    ax.hlines(rows, *ratios.T[1:], color=COLOURS[0], lw=1.2)
    ax.plot(ratios[:, 0], rows, "s", color=COLOURS[0], ms=4)
    ax.set(xscale="log", ylim=(0.4 - max(len(labels), 1), 0.6))
    is_wide = np.ptp(np.log10(ax.get_xlim())) > 2
    ax.xaxis.set_major_locator(LogLocator(subs=[1] if is_wide else [1, 2, 5]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_yticks(rows, [shortened(own, 40) for own in labels], parse_math=False)
    return ax


def risk_steps(ax: "Axes", courses: Sequence[tuple[Hashable, pd.Series]]) -> "Axes":
    """Draw some subjects' risks, each indexed by the times of the visits that changed it."""
    styles = zip(courses, cycle(COLOURS), cycle(DASHES), strict=False)
    lines = [
        ax.step(risks.index, risks, where="post", marker="o", ms=3, color=colour, ls=dashes)[0]
        for (_, risks), colour, dashes in styles
    ]
    ax.set_ylim(-0.02, 1.02)
    names = [shortened(name) for name, _ in courses]
    legend(ax, lines, names, title="subject", title_fontsize="x-small")
    return ax
