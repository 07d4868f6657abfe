"""Plots of estimates with their intervals, and of curves by group."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.curves import SUBJECT_STYLES, key_above, name_subjects, solid_between
from hdfda.plotting.layout import COLOURS, DASHES, legend, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = [(colour, dashes) for dashes in DASHES[:2] for colour in COLOURS]
MOST_GROUPS = len(_STYLES)

_MOST_LINES, _MOST_INTERVALS = 120, 400
_WIDEST = 3.0  # times a usual band, beyond which one may run off the panel


def banded_lines(
    ax: "Axes", each: Sequence[np.ndarray], labels: Sequence[str] = (), at_zero: bool = False
) -> "Axes":
    """Draw curves with their bands. Each has the rows time, estimate, lower and upper."""
    lines = []
    for (times, estimate, *limits), (colour, dashes) in zip(each, cycle(_STYLES)):
        _band(ax, times, np.array(limits), colour)
        lines += ax.plot(times, estimate, dashes, color=colour, lw=1.8, zorder=3)
    if at_zero:
        ax.axhline(0, color="0.6", lw=0.8, zorder=1)
    if len(labels) > 1:
        key_above(ax, lines, labels)
    return ax


def group_lines(
    ax: "Axes", lines: Mapping[str, np.ndarray], title: str, spans: np.ndarray, none: float | None
) -> "Axes":
    """Draw each line's (4, R) times, values and limits, with a legend that has this `title`.

    The (k, 2) `spans` of time are shaded, and the value `none` gets a rule.
    """
    drawn = []
    for (times, values, *limits), colour, dashes in zip(
        lines.values(), cycle(COLOURS), cycle(DASHES)
    ):
        ax.fill_between(times, *limits, color=colour, alpha=0.2, lw=0)
        drawn += ax.plot(times, values, dashes, color=colour, lw=1.8)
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
    legend(ax, drawn, list(lines), title=title, fontsize="small", title_fontsize="small")
    return ax


def subject_bands(
    ax: "Axes",
    grid: np.ndarray,
    subjects: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]],
    names: Sequence[Hashable],
) -> "Axes":
    """Draw subjects, each given as its (3, R) curve and limits, its times and its values.

    A curve is dotted after the subject's last observation, and its band is paler there.
    """
    for (curve, times, values), (colour, marker) in zip(subjects, cycle(SUBJECT_STYLES)):
        last = times.max(initial=grid[0])
        seen = np.unique(grid.clip(max=last))
        _band(ax, seen, np.array([np.interp(seen, grid, x) for x in curve[1:]]), colour, 0.15)
        solid_between(ax, grid, curve[0], -np.inf, last, color=colour, lw=1.4)
        ax.plot(times, values, marker, color=colour, ms=3.5 if len(times) < 30 else 1.5, mew=0)
    ax.set_ylim(ax.get_ylim())  # or the wide limits long after a last visit would flatten the rest
    for (curve, *_), (colour, _) in zip(subjects, cycle(SUBJECT_STYLES)):
        _band(ax, grid, curve[1:], colour, 0.08)
    name_subjects(ax, names)
    return ax


def grouped_lines(
    ax: "Axes", grid: np.ndarray, groups: Mapping[str, tuple[np.ndarray, np.ndarray]]
) -> "Axes":
    """Draw each group's average, over an even choice of its (m, R) curves.

    Those are cut to their (m, 2) first and last times.
    """
    lines, labels = [], []
    stride = max(sum(len(curves) for curves, _ in groups.values()) // _MOST_LINES, 1)
    for (name, (curves, extents)), (colour, dashes) in zip(groups.items(), cycle(_STYLES)):
        for curve, ends in zip(curves[::stride], extents[::stride], strict=True):
            times = np.unique(grid.clip(*ends))
            ax.plot(times, np.interp(times, grid, curve), color=colour, lw=0.6, alpha=0.35)
        if len(curves):
            lines += ax.plot(grid, curves.mean(axis=0), dashes, color=colour, lw=2.4, zorder=3)
            labels.append(f"{shortened(name)} ({len(curves)})")
    if lines:
        key_above(ax, lines, labels)
    return ax


def ranked_intervals(ax: "Axes", estimates: np.ndarray) -> "Axes":
    """Draw (3, m) `estimates` and their limits in rising order; of many, an even choice."""
    ranks = np.unique(np.linspace(0, estimates.shape[1] - 1, _MOST_INTERVALS).round()).astype(int)
    estimate, *limits = estimates[:, np.argsort(estimates[0], kind="stable")[ranks]]
    low, high = np.where(np.isfinite(limits), limits, estimate)
    ax.vlines(ranks + 1, low, high, COLOURS[0], alpha=0.3)
    ax.plot(ranks + 1, estimate, ".", color=COLOURS[0], ms=3)
    return ax


def _band(
    ax: "Axes", times: np.ndarray, limits: np.ndarray, colour: str, alpha: float = 0.22
) -> None:
    low, high = np.where(np.isfinite(limits), limits, np.nan)
    ax.fill_between(times, low, high, color=colour, alpha=alpha, lw=0)
