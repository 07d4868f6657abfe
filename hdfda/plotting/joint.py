"""Plots of components that many variables share."""

import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS = 20
_LONGEST_LABEL = 30
_NAMED_SUBJECTS = 5


def new_panels(count: int, n_variables: int) -> list["Axes"]:
    """A figure with `count` panels, each tall enough for `loadings`."""
    from matplotlib import pyplot

    n_rows, n_columns = math.ceil(count / 2), min(count, 2)
    height = 1.5 + 0.15 * min(n_variables, _MOST_ROWS)
    figure = pyplot.figure(figsize=(6.2 * n_columns, height * n_rows), layout="constrained")
    return [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(count)]


def loadings(
    ax: "Axes",
    grid: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
    labels: Sequence[Hashable],
    title: str,
) -> "Axes":
    """Draw the rows of `values`, of shape (p, R), that have the largest `shares`, in that order."""
    shown = np.argsort(-shares, kind="stable")[:_MOST_ROWS]
    if len(shown) < len(labels):
        title += f"\nthe main {len(shown)} of {len(labels):,} variables"
    panel(ax, "").set_title(title, size=10)
    limit, rows = abs(values[shown]).max(), np.arange(len(shown))
    mesh = ax.pcolormesh(
        grid, rows, values[shown], cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
    )
    texts = [f"{str(labels[j])[:_LONGEST_LABEL]}  {shares[j]:.0%}" for j in shown]
    ax.set_yticks(rows, texts, size=7, parse_math=False)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    bar = ax.figure.colorbar(mesh, ax=ax, pad=0.02, format="%.2g")
    bar.set_label("weighted eigenfunction", size=8)
    bar.ax.tick_params(labelsize=7)
    return ax


def footnote(figure: "Figure", lines: Sequence[str]) -> None:
    """Say under the panels what they leave out."""
    if lines:
        text = textwrap.fill("Left out as " + "; ".join(line.strip() for line in lines), 110)
        figure.supxlabel(text, size=7, color="0.35", parse_math=False)


def scores(
    ax: "Axes | None", values: np.ndarray, shares: np.ndarray, labels: Sequence[Hashable]
) -> "Axes":
    """Draw two columns of scores against each other, or a single one as a histogram."""
    ax = panel(ax, "scores")
    ax.set_xlabel(f"component 1 ({shares[0]:.0%})", size=9)
    if values.shape[1] == 1:
        ax.hist(values[:, 0], bins="sqrt", color=COLOURS[0])
        ax.set_ylabel("subjects", size=9)
        return ax
    ax.set_ylabel(f"component 2 ({shares[1]:.0%})", size=9)
    ax.plot(*values.T, "o", color=COLOURS[0], ms=4, mew=0, alpha=0.6)
    for i in np.argsort(-np.sum(values**2, axis=1), kind="stable")[:_NAMED_SUBJECTS]:
        ax.annotate(
            str(labels[i]), values[i], (3, 3), textcoords="offset points", size=7, parse_math=False
        )
    return ax
