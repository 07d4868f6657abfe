"""Plots of functions of time."""

from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 3000
_MOST_COMPONENTS = 4


def mean_over_points(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    band: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
) -> "Axes":
    """Draw a mean, (R,), and its band, (2, R), over the observations or an even share of them."""
    shown = np.linspace(0, len(times) - 1, min(len(times), _MOST_POINTS)).astype(int)
    ax.plot(times[shown], values[shown], ".", color="0.5", ms=2.5, mew=0, alpha=0.5)
    ax.fill_between(grid, band[0], band[1], color=COLOURS[0], alpha=0.25, lw=0, zorder=3)
    ax.plot(grid, mean, color=COLOURS[0], lw=1.8, zorder=4)
    ax.set_ylabel("value", size=9)
    # One entry error would flatten everything else, so far points are counted instead.
    low, high = np.quantile(values, [0.01, 0.99])
    low, high = min(low, mean.min()), max(high, mean.max())
    if margin := 0.3 * (high - low):
        bottom = max(low - margin, min(values.min(), low) - margin / 6)
        top = min(high + margin, max(values.max(), high) + margin / 6)
        ax.set_ylim(bottom, top)
        if beyond := np.count_nonzero((values < bottom) | (values > top)):
            ax.text(
                1, 1, f"{beyond} off scale", ha="right", va="top", size=7, transform=ax.transAxes
            )
    return ax


def follow_up(ax: "Axes", grid: np.ndarray, counts: np.ndarray) -> "Axes":
    """Write along the bottom how many subjects are still observed; `counts` has shape (R,)."""
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - 0.1 * (top - bottom), top)
    for i in np.linspace(0, len(grid) - 1, 4).round().astype(int):
        text, side = (f"n = {counts[i]}", "left") if i == 0 else (str(counts[i]), "center")
        ax.text(
            grid[i], 0.015, text, ha=side, size=7, color="0.3", transform=ax.get_xaxis_transform()
        )
    return ax


def component_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, shares: np.ndarray
) -> "Axes":
    """Draw the leading `functions`, of shape (d, R), with their shares of the variance."""
    ax.axhline(0, color="0.8", lw=0.8)
    for k, function in enumerate(functions[:_MOST_COMPONENTS]):
        label = f"{k + 1}: {shares[k]:.0%}"
        ax.plot(grid, function, color=COLOURS[k], lw=2.2 - 0.4 * k, label=label, zorder=9 - k)
    ax.set_ylabel("eigenfunction", size=9)
    ax.legend(fontsize=7, ncols=2, framealpha=0.7, handlelength=1, columnspacing=0.8).set_zorder(10)
    return ax


def subject_lines(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    subjects: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> "Axes":
    """Draw subjects, each given as its fitted curve, times and values, around the mean.

    A curve is dotted after the subject's last observation.
    """
    ax.plot(grid, mean, color="0.6", lw=1, ls="--")
    for (fitted, times, values), colour in zip(subjects, cycle(COLOURS), strict=False):
        followed = grid[: np.searchsorted(grid, times.max(initial=grid[0])) + 1]
        ax.plot(grid, fitted, color=colour, lw=1, ls=":")
        ax.plot(followed, fitted[: len(followed)], color=colour, lw=1.5)
        ax.plot(times, values, "o", color=colour, ms=3 if len(times) < 30 else 1.5)
    ax.set_ylabel("value", size=9)
    return ax
