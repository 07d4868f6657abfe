"""Plots of matrices and vectors, such as one number for each pair of variables."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hdfda.plotting.layout import figure_of, legend, panel, panels, shortened
from hdfda.plotting.surfaces import SIGNED, colour_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMED = 80
_MOST_CELLS = 500
_UNKNOWN_COLOUR = "0.75"


def heat_map(
    ax: "Axes | None",
    values: np.ndarray,
    labels: Sequence[Hashable],
    title: str,
    key: str,
    unknown: np.ndarray | None = None,
    axis: str = "variable",
    clustered: bool = False,
) -> "Axes":
    """Draw `values`, of shape (p, p), on `ax` or a new figure. Zero is white.

    `key` names the colour bar. The pairs marked `unknown` are grey, so that they are not read
    as zero. Of many `labels`, an even share is shown. If `clustered`, like rows are put together.
    """
    from matplotlib import colormaps, patches, pyplot

    if clustered:
        order = clustered_order(values)
        values, labels = values[np.ix_(order, order)], [labels[j] for j in order]
        unknown = None if unknown is None else unknown[np.ix_(order, order)]
    p, key_place = len(labels), dict[str, Any]()
    if ax is None:
        # Fixed margins: a layout engine would measure every name several times.
        side = max(3.0, 1.5 + 0.085 * p) if p <= _MOST_NAMED else 6.5
        margin = 0.5 + 0.072 * max(len(shortened(label)) for label in labels)
        width, height = margin + side + 1.2, margin + side + 0.4
        figure = pyplot.figure(figsize=(width, height), layout="none")
        ax = figure.add_axes((margin / width, margin / height, side / width, side / height))
        key_place["cax"] = ax.inset_axes((1 + 0.15 / side, 0.15, 0.15 / side, 0.6))
    panel(ax, title, axis, axis).spines[:].set_visible(True)
    cells: Any = np.ma.masked_array(values, False if unknown is None else unknown)
    signed, limit = (cells < 0).filled(False).any(), abs(cells).filled(0).max() or 1.0
    colours = colormaps[SIGNED if signed else "YlGnBu"]
    step = -(-p // _MOST_CELLS)
    end = -(-p // step) * step - 0.5
    image = ax.imshow(
        _extremes(cells, step),
        cmap=colours.with_extremes(bad=_UNKNOWN_COLOUR, under="white"),
        vmin=-limit if signed else 1e-6 * limit,
        vmax=limit,
        extent=(-0.5, end, end, -0.5),
        interpolation_stage="rgba",
    )
    colour_bar(ax, image, key, **(key_place or {"shrink": 0.6}))

    # Names are as large as the panel has room for, and thinned out below 5 points.
    room = (72 if key_place else 60) * min(ax.bbox.size) / ax.figure.dpi
    shown = range(0, p, int(np.ceil(p / (room / 5 if p <= _MOST_NAMED else room / 16))))
    texts = [shortened(labels[j]) for j in shown]
    size = min(0.88 * room / len(shown), 8)
    ax.set_xticks(shown, texts, rotation=90, size=size, parse_math=False)
    ax.set_yticks(shown, texts, size=size, parse_math=False)
    ax.tick_params(length=2)
    if cells.mask.any():
        patch, text = patches.Patch(color=_UNKNOWN_COLOUR), "constant or\nnot estimable"
        legend(ax, [patch], [text], loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def correlation_map(
    correlations: Mapping[str, np.ndarray], labels: Sequence[Hashable], ax: "Axes | None"
) -> "Figure":
    """Draw named (p, p) `correlations` side by side, or the first on `ax`.

    Related variables are next to each other.
    """
    order = clustered_order(np.mean([abs(own) for own in correlations.values()], axis=0))
    side = float(np.clip(2.5 + 0.07 * len(labels), 3.4, 7.5))
    axes = [ax] if ax else panels(2, 4, (side + 0.6, side), len(correlations))
    for place, (name, own) in zip(axes, correlations.items(), strict=False):
        heat_map(place, own[order][:, order], [labels[j] for j in order], name, "correlation")
        place.images[0].set(cmap=SIGNED, clim=(-1, 1))
    return figure_of(axes[0])


def clustered_order(links: np.ndarray) -> np.ndarray:
    """An order of variables in which those with large, positive (p, p) `links` are neighbours."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    pairs = links[np.triu_indices(len(links), 1)]
    if not pairs.any():
        return np.arange(len(links))
    return np.asarray(leaves_list(linkage(pairs.max() - pairs, "average")))


def _extremes(cells: Any, step: int) -> np.ma.MaskedArray:
    """The value farthest from zero in each square, so that a lone pair is not averaged away."""
    starts = np.arange(0, len(cells), step)

    def pooled(how: np.ufunc, array: np.ndarray) -> np.ndarray:
        return how.reduceat(how.reduceat(array, starts, axis=1), starts)

    high, low = (pooled(how, cells.filled(0)) for how in (np.maximum, np.minimum))
    return np.ma.masked_array(np.where(high >= -low, high, low), pooled(np.logical_and, cells.mask))
