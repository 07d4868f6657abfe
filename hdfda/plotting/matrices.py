"""Plots of one number for each pair of variables."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 80
_LONGEST_LABEL = 28
_UNKNOWN_COLOUR = "0.75"


def heat_map(
    ax: "Axes | None",
    values: np.ndarray,
    labels: Sequence[Hashable],
    title: str,
    legend: str,
    unknown: np.ndarray | None = None,
) -> "Axes":
    """Draw `values`, of shape (p, p), on `ax` or a new figure. Zero is white.

    `legend` names the colour bar. The pairs marked `unknown` are grey, so that they are not read
    as zero. Of many `labels`, an even share is shown.
    """
    from matplotlib import colormaps, patches, pyplot

    if ax is None:
        side = float(np.clip(3.5 + 0.09 * len(labels), 5.0, 10.0))
        _, ax = pyplot.subplots(figsize=(side + 1, side), layout="compressed")
    unknown = np.zeros(values.shape, dtype=bool) if unknown is None else unknown
    limit = abs(values[~unknown]).max(initial=0.0) or 1.0
    signed = (values[~unknown] < 0).any()
    colours = colormaps["RdBu_r" if signed else "YlGnBu"].with_extremes(
        bad=_UNKNOWN_COLOUR, under="white"
    )
    image = ax.imshow(
        np.ma.masked_array(values, unknown),
        cmap=colours,
        vmin=-limit if signed else 1e-6 * limit,
        vmax=limit,
        interpolation_stage="rgba",
    )
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6, pad=0.02, format="%.3g")
    bar.set_label(legend, size=9)
    bar.ax.tick_params(labelsize=8)

    shown = range(0, len(labels), -(-len(labels) // _MOST_LABELS))
    texts = [_shortened(str(labels[j])) for j in shown]
    size = 9 if len(shown) <= 25 else 6
    ax.set_xticks(shown, texts, rotation=90, size=size, parse_math=False)
    ax.set_yticks(shown, texts, size=size, parse_math=False)
    ax.tick_params(length=2)
    ax.set_title(title, size=10, parse_math=False)
    if unknown.any():
        key = patches.Patch(color=_UNKNOWN_COLOUR, label="constant or\nnot estimable")
        ax.legend(handles=[key], loc="upper left", bbox_to_anchor=(1, 1), fontsize=7, frameon=False)
    return ax


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
