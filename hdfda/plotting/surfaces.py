"""Plots of functions of two times."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def surface(ax: "Axes", grid: np.ndarray, values: np.ndarray) -> "Axes":
    """Draw `values`, of shape (R, R), with rows up the page and white at zero."""
    limit = abs(values).max() or 1.0
    mesh = ax.pcolormesh(
        grid, grid, values, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, pad=0.03, format="%.3g")
    bar.ax.tick_params(labelsize=7)
    ax.set_ylabel("time", size=9)
    return ax
