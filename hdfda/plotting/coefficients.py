"""Plots of coefficient functions."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def coefficient_lines(
    ax: "Axes", grid: np.ndarray, functions: np.ndarray, labels: Sequence[str]
) -> "Axes":
    """Draw `functions`, of shape (q, R). One is named on the axis, and several in a legend."""
    ax.axhline(0, color="0.8", lw=0.8)
    lines = [ax.plot(grid, row, color=c, lw=2)[0] for row, c in zip(functions, cycle(COLOURS))]
    ax.set_ylabel(labels[0] if len(labels) == 1 else "log odds", size=9, parse_math=False)
    if len(labels) > 1:
        for text in ax.legend(lines, labels, fontsize=7, framealpha=0.7).get_texts():
            text.set_parse_math(False)
    return ax
