"""Plots of functions of time."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from hdfda.plotting.layout import (
    COLOURS,
    DASHES,
    figure_of,
    font_size,
    footnote,
    legend,
    on_sheet,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 3000
_MOST_COMPONENTS = 4
SUBJECT_STYLES = [(colour, marker) for marker in "o^s" for colour in COLOURS]


def value_limits(values: np.ndarray, mean: np.ndarray) -> tuple[float, float]:
    """Ends of an axis that holds `mean` and nearly all `values`; equal if nothing varies.

    One entry error would flatten everything else, so far values are left off. But if nearly all
    are equal, as the zeros of a rare count are, the others are all that there is to see.
    """
    is_rare = not np.ptp(np.quantile(values, [0.05, 0.95]))
    low, high = np.quantile(values, [0, 1] if is_rare else [0.01, 0.99])
    low, high = min(low, mean.min()), max(high, mean.max())
    margin = 0.3 * (high - low)
    bottom = max(low - margin, min(values.min(), low) - margin / 6)
    return float(bottom), float(min(high + margin, max(values.max(), high) + margin / 6))


def count_telling(values: np.ndarray) -> int:
    """How many values there are besides the commonest, such as the zeros of a rare taxon."""
    return len(values) - int(np.unique(values, return_counts=True)[1].max(initial=0))


def typical_subjects(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Positions of five subjects with above-median `counts`, whose `levels` run low to high."""
    candidates = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    ranked = candidates[np.argsort(levels[candidates], kind="stable")]
    return ranked[np.unique((np.linspace(0.05, 0.95, 5) * len(ranked)).astype(int))]


def majority_followed_until(subject: np.ndarray, times: np.ndarray) -> float:
    """The time after which under half of the subjects are observed again; from sorted rows.

    Subjects who are each sampled at one time are not followed, so there it is the last time.
    """
    starts = np.flatnonzero(np.diff(subject, prepend=-1))
    first, last = (end.reduceat(times, starts) for end in (np.minimum, np.maximum))
    return float(np.sort(last)[len(last) // 2] if np.any(first < last) else last.max())


def mean_over_points(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    band: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    subject: np.ndarray,
) -> "Axes":
    """Draw a mean, (R,), and its band, (2, R), over the observations or an even share of them.

    The mean is dotted once most subjects have left. Beyond the observed times it also has no band.
    """
    _points(ax, times, values, mean)
    first, last, slack = times.min(), times.max(), 1e-9 * np.ptp(grid)
    known = (grid >= first - slack) & (grid <= last + slack) & np.isfinite(band).all(axis=0)
    low, high = np.where(known, band, np.nan)
    ax.fill_between(grid, low, high, color=COLOURS[0], alpha=0.25, lw=0, zorder=3)
    until = majority_followed_until(subject, times)
    solid_between(ax, grid, mean, first, until, color=COLOURS[0], lw=1.8, zorder=4)
    if on_sheet(ax) and until < last:
        footnote(figure_of(ax), "A mean is dotted once most subjects have left.")
    return ax


def observations(
    ax: "Axes",
    subject: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    joined: np.ndarray,
    names: Sequence[Hashable] = (),
) -> "Axes":
    """Draw the observations, and a line through those of each subject that is `joined`.

    Their `names`, if given, make a legend.
    """
    _points(ax, times, values, np.median(values, keepdims=True))
    for i, (colour, marker) in zip(joined, cycle(SUBJECT_STYLES)):
        own = subject == i
        size = 2.5 * (own.sum() < 30)
        ax.plot(times[own], values[own], marker=marker, color=colour, lw=1.1, ms=size)
    name_subjects(ax, names)
    return ax


def follow_up(
    ax: "Axes", first: float, grid: np.ndarray, count: Callable[[np.ndarray], np.ndarray]
) -> "Axes":
    """Write along the bottom the `count` of subjects still observed, from the time `first` on."""
    if on_sheet(ax):
        footnote(figure_of(ax), "n counts the subjects who are still observed.")
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - 0.1 * (top - bottom), top)
    first = np.clip(first, grid[0], grid[-1])
    room = (grid[-1] - first) / np.ptp(grid)
    times = np.linspace(first, grid[-1], 1 + int(3.3 * room))
    counts = count(times)
    texts = [f"n = {counts[0]}", *map(str, counts[1:] if np.ptp(counts) else [])]
    for time, text in zip(times, texts, strict=False):
        side = "right" if time == grid[-1] or room < 0.2 else "center" if time > first else "left"
        ax.text(
            time, 0.02, text, ha=side, size="x-small", color="0.3",
            transform=ax.get_xaxis_transform(),
        )  # fmt: skip
    return ax


def component_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, shares: np.ndarray
) -> "Axes":
    """Draw the leading `functions`, of shape (d, R), with their shares of the variance."""
    lines = _lines(ax, grid, functions[:_MOST_COMPONENTS])
    key_above(ax, lines, [f"PC{k + 1} {shares[k]:.0%}" for k in range(len(lines))])
    return ax


def coefficient_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, labels: Sequence[str]
) -> "Axes":
    """Draw `functions`, of shape (q, R), and name them if there are several."""
    lines = _lines(ax, grid, functions)
    if len(labels) > 1:
        key_above(ax, lines, labels)
    return ax


def subject_lines(
    ax: "Axes",
    grid: np.ndarray,
    mean: np.ndarray,
    subjects: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]],
    names: Sequence[Hashable] = (),
    first: float = -np.inf,
) -> "Axes":
    """Draw subjects, each given as its curve, times and values, around the dashed mean.

    A curve is dotted before the time `first`, and after the subject's last observation. The
    subjects' `names`, if given, make a legend.
    """
    ax.plot(grid, mean, color="0.6", lw=1, ls="--")
    for (fitted, times, values), (colour, marker) in zip(subjects, cycle(SUBJECT_STYLES)):
        solid_between(ax, grid, fitted, first, times.max(initial=grid[0]), color=colour, lw=1.4)
        ax.plot(times, values, marker, color=colour, ms=3.5 if len(times) < 30 else 1.5, mew=0)
    name_subjects(ax, names)
    return ax


def solid_between(
    ax: "Axes", grid: np.ndarray, curve: np.ndarray, first: float, last: float, **style: Any
) -> None:
    """Draw a curve that is solid from `first` to `last`, and dotted elsewhere."""
    if first > grid[0] or last < grid[-1]:
        ax.plot(grid, curve, **{**style, "lw": 1, "ls": ":"})
    times = np.unique(grid.clip(first, last).clip(grid[0], grid[-1]))
    ax.plot(times, np.interp(times, grid, curve), **style)


def name_subjects(ax: "Axes", names: Sequence[Hashable]) -> None:
    """Add a legend, once a sheet, unless there are more subjects than styles."""
    from matplotlib.lines import Line2D

    is_named = on_sheet(ax) and any(own.get_legend() for own in figure_of(ax).axes)
    if is_named or not 0 < len(names) <= len(SUBJECT_STYLES):
        return
    styles = SUBJECT_STYLES[: len(names)]
    lines = [Line2D([], [], color=colour, marker=marker, ms=3.5) for colour, marker in styles]
    legend(
        ax, lines, list(map(shortened, names)), title="subject", title_fontsize="x-small",
        ncols=-(-len(names) // len(COLOURS)), frameon=True, labelspacing=0.2, columnspacing=0.8,
        handlelength=1.4, handletextpad=0.4,
    )  # fmt: skip


def _lines(ax: "Axes", grid: np.ndarray, functions: np.ndarray) -> list[object]:
    ax.plot(grid[[0, -1]], [0, 0], color="0.8", lw=0.8, zorder=1)
    return [
        ax.plot(grid, row, dashes, color=colour, lw=1.6, zorder=2 + 1 / (k + 1))[0]
        for k, (row, colour, dashes) in enumerate(zip(functions, cycle(COLOURS), cycle(DASHES)))
    ]


def key_above(ax: "Axes", lines: Sequence[object], labels: Sequence[str]) -> None:
    """Name the lines, in two columns if they fit, and raise the axis to clear every line."""
    size = font_size("x-small")
    # In points. A layout engine has yet to take the room for the labels from the panel.
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi - (0 if on_sheet(ax) else 2 * size)
    columns = 2 if width > size * (7 + 1.2 * max(map(len, labels))) else 1
    legend(
        ax, lines, labels, loc="upper center" if columns == 2 else "upper left", ncols=columns,
        borderaxespad=0, columnspacing=1, labelspacing=0.2, handletextpad=0.4,
    )  # fmt: skip
    share = min(size * (0.7 + 1.3 * np.ceil(len(lines) / columns)) / max(height, 1), 0.6)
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
