"""The plot of a plan."""

from itertools import cycle
from typing import TYPE_CHECKING

import pandas as pd

from hdfda.plotting.layout import COLOURS, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def errors_against_n(
    ax: "Axes", title: str, errors: pd.DataFrame, margins: pd.DataFrame, present_n: int
) -> None:
    """Draw `errors`, with a row an n and a column a T, and bars as long as the `margins`."""
    panel(ax, title, "subjects", "relative error")
    for T, colour, marker in zip(errors, cycle(COLOURS), cycle("o^sDv")):
        label = f"T = {round(T, 1):g}"
        ax.errorbar(
            errors.index, errors[T], margins[T], fmt=f"{marker}-", ms=4, color=colour, label=label
        )
    ax.axvline(present_n, color="0.6", lw=0.8, ls=":", label="present n")
    ax.set_xscale("log")
    ax.set_xticks(errors.index, [f"{n:,}" for n in errors.index])
    ax.minorticks_off()
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="x-small", frameon=False, loc="lower left")
