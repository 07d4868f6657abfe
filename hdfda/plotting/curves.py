"""Plots of functions of time."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS, DASHES, figure_of, footnote, legend, on_sheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 3000
_MOST_COMPONENTS = 4


def value_limits(values: np.ndarray, mean: np.ndarray) -> tuple[float, float]:
    """Ends of an axis that holds `mean` and nearly all `values`; equal if nothing varies.

    One entry error would flatten everything else, so far values are left off.
    """
    low, high = np.quantile(values, [0.01, 0.99])
    low, high = min(low, mean.min()), max(high, mean.max())
    margin = 0.3 * (high - low)
    bottom = max(low - margin, min(values.min(), low) - margin / 6)
    return float(bottom), float(min(high + margin, max(values.max(), high) + margin / 6))


def typical_subjects(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Positions of five subjects with above-median `counts`, whose `levels` run low to high."""
    candidates = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    ranked = candidates[np.argsort(levels[candidates], kind="stable")]
    return ranked[np.unique((np.linspace(0.05, 0.95, 5) * len(ranked)).astype(int))]


def mean_over_points(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    band: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
) -> "Axes":
    """Draw a mean, (R,), and its band, (2, R), over the observations or an even share of them."""
    _points(ax, times, values, mean)
    ax.fill_between(grid, band[0], band[1], color=COLOURS[0], alpha=0.25, lw=0, zorder=3)
    ax.plot(grid, mean, color=COLOURS[0], lw=1.8, zorder=4)
    return ax


def observations(
    ax: "Axes", subject: np.ndarray, times: np.ndarray, values: np.ndarray, joined: np.ndarray
) -> "Axes":
    """Draw the observations, and a line through those of each subject that is `joined`."""
    _points(ax, times, values, np.median(values, keepdims=True))
    for i, colour in zip(joined, cycle(COLOURS)):
        own = subject == i
        ax.plot(times[own], values[own], "o-", color=colour, lw=1.1, ms=2.5 * (own.sum() < 30))
    return ax


def follow_up(ax: "Axes", grid: np.ndarray, counts: np.ndarray) -> "Axes":
    """Write along the bottom how many subjects are still observed; `counts` has shape (R,)."""
    if on_sheet(ax):
        footnote(figure_of(ax), "n counts the subjects who are still observed.")
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - 0.1 * (top - bottom), top)
    places = np.linspace(0, len(grid) - 1, 4).round().astype(int)
    sides = ["left", "center", "center", "right"] if np.ptp(counts) else ["left"]
    for i, side in zip(places, sides, strict=False):
        ax.text(
            grid[i], 0.02, f"{'n = ' * (side == 'left')}{counts[i]}", ha=side, size="x-small",
            color="0.3", transform=ax.get_xaxis_transform(),
        )  # fmt: skip
    return ax


def component_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, shares: np.ndarray
) -> "Axes":
    """Draw the leading `functions`, of shape (d, R), with their shares of the variance."""
    lines = _lines(ax, grid, functions[:_MOST_COMPONENTS])
    _key_above(ax, lines, [f"PC{k + 1} {shares[k]:.0%}" for k in range(len(lines))])
    return ax


def coefficient_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, labels: Sequence[str]
) -> "Axes":
    """Draw `functions`, of shape (q, R), and name them if there are several."""
    lines = _lines(ax, grid, functions)
    if len(labels) > 1:
        _key_above(ax, lines, labels)
    return ax


def subject_lines(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    subjects: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> "Axes":
    """Draw subjects, each given as its curve, times and values, around the dashed mean.

    A curve is dotted after the subject's last observation.
    """
    ax.plot(grid, mean, color="0.6", lw=1, ls="--")
    for (fitted, times, values), colour in zip(subjects, cycle(COLOURS), strict=False):
        followed = grid[: np.searchsorted(grid, times.max(initial=grid[0])) + 1]
        if len(followed) < len(grid):
            ax.plot(grid, fitted, color=colour, lw=1, ls=":")
        ax.plot(followed, fitted[: len(followed)], color=colour, lw=1.4)
        ax.plot(times, values, "o", color=colour, ms=3.5 if len(times) < 30 else 1.5, mew=0)
    return ax


def _lines(ax: "Axes", grid: np.ndarray, functions: np.ndarray) -> list[object]:
    ax.plot(grid[[0, -1]], [0, 0], color="0.8", lw=0.8, zorder=1)
    return [
        ax.plot(grid, row, dashes, color=colour, lw=1.6, zorder=2 + 1 / (k + 1))[0]
        for k, (row, colour, dashes) in enumerate(zip(functions, cycle(COLOURS), cycle(DASHES)))
    ]


def _key_above(ax: "Axes", lines: Sequence[object], labels: Sequence[str]) -> None:
    """Name the lines in two columns, and raise the axis until they clear every line."""
    legend(ax, lines, labels, loc="upper center", ncols=2, borderaxespad=0, columnspacing=1)
    inches = 0.05 + 0.15 * np.ceil(len(lines) / 2)
    share = min(inches * ax.figure.dpi / ax.bbox.height, 0.5)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, bottom + (top - bottom) / (1 - share))


def _points(ax: "Axes", times: np.ndarray, values: np.ndarray, mean: np.ndarray) -> None:
    shown = np.linspace(0, len(times) - 1, min(len(times), _MOST_POINTS)).astype(int)
    ax.plot(times[shown], values[shown], ".", color="0.5", ms=3, mew=0, alpha=0.5)
    bottom, top = value_limits(values, mean)
    if bottom < top:
        ax.set_ylim(bottom, top)
        if beyond := np.count_nonzero((values < bottom) | (values > top)):
            ax.text(
                1, 1, f"{beyond} off scale", ha="right", va="top", size="x-small", color="0.3",
                transform=ax.transAxes,
            )  # fmt: skip
