"""Plots of components that many variables share."""

import math
from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.plotting.layout import COLOURS, legend, panel, panels, shortened
from hdfda.plotting.surfaces import colour_bar, colour_mesh

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 20
_NAMED_SUBJECTS = 5


def loading_panels(count: int, n_variables: int) -> list["Axes"]:
    """A figure with `count` panels, each tall enough for `loadings`."""
    height = max(1.4 + 0.13 * min(n_variables, _MOST_ROWS), 1.8)
    return panels(math.ceil(count / 2), min(count, 2), (5.2, height), count)


def loadings(
    ax: "Axes", grid: np.ndarray, values: np.ndarray, shares: np.ndarray, labels: Sequence[Hashable]
) -> "Axes":
    """Draw the rows of `values`, of shape (p, R), that have the largest `shares`, in that order."""
    shown = np.argsort(-shares, kind="stable")[:_MOST_ROWS]
    rows = np.arange(len(shown))
    # Each row is drawn as two halves, since a mesh of one row would have no height.
    halves = np.arange(2 * len(shown)) / 2 - 0.25
    mesh = colour_mesh(ax, grid, halves, values[shown].repeat(2, axis=0))
    texts = [f"{shortened(labels[j])} ({shares[j]:.0%})" for j in shown]
    ax.set_yticks(rows, texts, size="x-small", parse_math=False)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    cut = len(shown) < len(labels)
    ax.set_ylabel(f"main {len(shown)} of {len(labels):,} variables" if cut else "variable")
    colour_bar(ax, mesh, "weighted\neigenfunction")
    return ax


def scores(ax: "Axes | None", values: np.ndarray, shares: np.ndarray, groups: pd.Series) -> "Axes":
    """Draw two columns of scores against each other, or a single one as a histogram.

    `groups` is indexed by subject. Each of its values has its own colour and marker.
    """
    names = [f"component {k + 1} ({share:.0%})" for k, share in enumerate(shares[:2])]
    ax = panel(ax, "scores", names[0], [*names, "subjects"][1])
    codes, levels = pd.factorize(groups, sort=True, use_na_sentinel=False)
    bins, drawn = np.histogram_bin_edges(values[:, 0], "sqrt").tolist(), list[object]()
    for code, colour, marker in zip(range(len(levels)), cycle(COLOURS), cycle("o^sDv")):
        own = values[codes == code]
        if values.shape[1] == 1:
            drawn.append(ax.hist(own[:, 0], bins, color=colour, alpha=0.6)[2])
        else:
            drawn += ax.plot(*own.T, marker, color=colour, ms=4, mew=0, alpha=0.65)
    if len(levels) > 1:
        legend(ax, drawn, list(map(shortened, levels)), frameon=True)
        if groups.name is not None:
            ax.set_title(f"scores by {groups.name}", size="medium", parse_math=False)
    if values.shape[1] > 1:
        for i in np.argsort(-np.sum(values**2, axis=1), kind="stable")[:_NAMED_SUBJECTS]:
            ax.annotate(
                shortened(groups.index[i]), values[i], (3, 3), textcoords="offset points",
                size="x-small", parse_math=False,
            )  # fmt: skip
    return ax
