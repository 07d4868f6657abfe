"""Plots of values as colours: red is positive, blue negative and white zero."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hdfda.plotting.layout import figure_of, footnote, on_sheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIGNED = "RdBu_r"


def surface(ax: "Axes", grid: np.ndarray, values: np.ndarray) -> "Axes":
    """Draw covariances, of shape (R, R), with rows up the page."""
    mesh = colour_mesh(ax, grid, grid, values)
    ax.set_ylim(grid[0], grid[-1])
    if on_sheet(ax):
        footnote(figure_of(ax), "Covariance runs from blue to red, over the range beside it.")
        limit = float(f"{mesh.norm.vmax:.2g}")
        ax.text(
            1.02, 0.5, f"±{limit:g}", rotation=90, va="center", size="x-small",
            transform=ax.transAxes,
        )  # fmt: skip
    else:
        ax.set_box_aspect(1)
        colour_bar(ax, mesh, "covariance")
    return ax


def colour_mesh(ax: "Axes", across: np.ndarray, up: np.ndarray, values: np.ndarray) -> Any:
    """Fill a cell around each point with the colour of its value."""
    limit = abs(values).max() or 1.0
    ax.set_xlim(across[0], across[-1])  # the last cell of an uneven grid can reach far beyond it
    return ax.pcolormesh(across, up, values, cmap=SIGNED, vmin=-limit, vmax=limit, rasterized=True)


def colour_bar(ax: "Axes", colours: Any, label: str, **options: Any) -> None:
    """Put the key to `colours` beside `ax`."""
    bar = ax.figure.colorbar(colours, ax=ax, pad=0.03, format="%.3g", **options)
    bar.set_label(label, size="small", parse_math=False)
    bar.ax.tick_params(labelsize="x-small")
