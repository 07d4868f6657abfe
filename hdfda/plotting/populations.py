"""Plots of how a variable's curves vary, and of when they were seen."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.curves import key_above
from hdfda.plotting.layout import COLOURS, figure_of, footnote, on_sheet, shortened
from hdfda.plotting.surfaces import colour_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERIODS = 40
_MOST_NAMED = 8


def modes_of_variation(ax: "Axes", grid: np.ndarray, curves: np.ndarray) -> "Axes":
    """Draw the (5, R) `curves` at -2, -1, 0, 1 and 2 standard deviations of a component."""
    styles = [
        (COLOURS[0], "--"),
        (COLOURS[0], ":"),
        ("0.2", "-"),
        (COLOURS[1], ":"),
        (COLOURS[1], "-."),
    ]
    lines = [
        ax.plot(grid, curve, dashes, color=colour, lw=1.6)[0]
        for curve, (colour, dashes) in zip(curves, styles, strict=True)
    ]
    key_above(ax, [lines[0], lines[-1]], ["\N{MINUS SIGN}2 SD", "+2 SD"])
    return ax


def scree(ax: "Axes", shares: np.ndarray) -> "Axes":
    """Draw each component's share of the variance as a bar, and their running sum as a line."""
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, 100 * shares, color=COLOURS[0])
    ax.plot(numbers, 100 * shares.cumsum(), "o-", color=COLOURS[1], ms=3.5, lw=1.2)
    ax.set_ylim(0, 104)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return ax


def design_map(
    ax: "Axes", subject: np.ndarray, times: np.ndarray, domain: tuple[float, float]
) -> "Axes":
    """Draw the number of subjects who were seen in each of two periods; twice, if they are one."""
    from matplotlib.colors import LogNorm

    edges = np.linspace(*domain, _PERIODS + 1)
    visits = np.zeros((subject.max() + 1, _PERIODS))
    np.add.at(visits, (subject, edges[1:-1].searchsorted(times)), 1)
    counts = np.sign(visits).T @ np.sign(visits)
    np.fill_diagonal(counts, np.sum(visits > 1, axis=0))
    norm = LogNorm(1, max(counts.max(), 2))
    mesh = ax.pcolormesh(edges, edges, np.ma.masked_equal(counts, 0), norm=norm, cmap="viridis_r")
    if on_sheet(ax):
        footnote(figure_of(ax), "Darker cells have more subjects, and white ones none.")
    else:
        ax.set_box_aspect(1)
        colour_bar(ax, mesh, "subjects seen at both times")
    return ax


def box_plot(
    ax: "Axes",
    grid: np.ndarray,
    curves: np.ndarray,
    depths: np.ndarray,
    is_central: np.ndarray,
    is_outlying: np.ndarray,
    extents: np.ndarray,
    names: Sequence[Hashable],
) -> "Axes":
    """Draw a functional box plot of (m, R) `curves`.

    An outlying one is drawn between its first and last time, of the (m, 2) `extents`.
    """
    for marks, alpha in ((~is_outlying | is_central, 0.12), (is_central, 0.35)):
        ends = curves[marks].min(axis=0), curves[marks].max(axis=0)
        ax.fill_between(grid, *ends, color=COLOURS[0], alpha=alpha, lw=0)
    median = curves[depths.argmax()]
    ax.plot(grid, median, color="0.1", lw=1.8)
    outlying = np.flatnonzero(is_outlying)
    for rank, i in enumerate(outlying[np.argsort(depths[outlying], kind="stable")]):
        times = np.unique(grid.clip(*extents[i]))
        values = np.interp(times, grid, curves[i])
        ax.plot(times, values, "--" if len(times) > 1 else ".", color=COLOURS[1], lw=1)
        if rank < _MOST_NAMED:
            far = abs(values - np.interp(times, grid, median)).argmax()
            text = shortened(names[i])
            ax.text(
                times[far], values[far], text, size="x-small", color=COLOURS[1], parse_math=False
            )
    return ax
