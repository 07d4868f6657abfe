"""Plots of networks."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import (
    COLOURS,
    DASHES,
    LONGEST_LABEL,
    font_size,
    legend,
    panel,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEVEL_NAMES = 10
_LEAST_POINTS, _FEWEST_LETTERS = 5, 12
# By sign. As in a heat map, the warm colour is positive.
EDGE_COLOURS = {1: COLOURS[1], -1: COLOURS[0], 0: "#666666"}
_STYLES = {sign: (EDGE_COLOURS[sign], dashes) for sign, dashes in [(1, "-"), (-1, "--"), (0, ":")]}


def network(
    ax: "Axes | None",
    title: str,
    labels: Sequence[str],
    weights: np.ndarray,
    notes: Sequence[str],
    signs: np.ndarray | None = None,
    points: np.ndarray | None = None,
    meanings: Sequence[str] = ("together", "apart", "neither"),
) -> "Axes":
    """Draw nodes, and a line for each of the (p, p) `weights` that is not zero.

    The `signs` 1, -1 and 0 have a style each, which a legend gives these `meanings`. Without
    (p, 2) `points` the nodes stand in a circle, with neighbours close together: there no label
    hides another, however dense the graph is. A node with a note is drawn hollow, and the note
    follows its label.
    """
    from matplotlib import pyplot

    count = len(labels)
    if ax is None:
        inches = (5.5, 3.8) if count <= _MOST_LEVEL_NAMES else (5.5, 5.5) if count < 25 else (8, 8)
        ax = pyplot.figure(figsize=inches, layout="none").add_axes((0.02, 0.02, 0.96, 0.9))
    ax = panel(ax, title)
    is_placed = points is not None
    angles = angles_on_circle(weights)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) if points is None else points
    _edges(ax, points, weights, signs, meanings, is_placed)
    fills = ["white" if note else "0.2" for note in notes]
    x, y = points.T
    ax.scatter(x, y, s=min(40, 1500 / count), c=fills, edgecolors="0.2", lw=0.6, zorder=3)
    texts = [
        f"{shortened(label, 16)} ({note})" if note else shortened(label)
        for label, note in zip(labels, notes, strict=True)
    ]
    if is_placed:
        _name_in_place(ax, texts, points)
    else:
        _name_around(ax, texts, notes, angles, weights.sum(axis=0))
    ax.set_axis_off()
    return ax


def angles_on_circle(weights: np.ndarray) -> np.ndarray:
    """Each node's angle, clockwise from the top, with neighbours close together."""
    return np.pi / 2 - 2 * np.pi * np.argsort(_order(weights)) / len(weights)


def arcs(starts: np.ndarray, ends: np.ndarray, is_placed: bool = False) -> np.ndarray:
    """Quadratic Bezier curves, (k, 20, 2), between (k, 2) points; by default of the unit circle."""
    middles, steps = (starts + ends) / 2, ends - starts
    if is_placed:  # a slight bow shows an edge that passes a node on its way
        middles += 0.12 * steps[:, ::-1] * [-1, 1]
    else:  # toward the centre
        middles *= (1 - np.sqrt(np.linalg.norm(steps, axis=1, keepdims=True) / 2)).clip(0)
    t = np.linspace(0, 1, 20)[:, None, None]
    curves: np.ndarray = (1 - t) ** 2 * starts + 2 * t * (1 - t) * middles + t**2 * ends
    return curves.swapaxes(0, 1)


def _edges(
    ax: "Axes",
    points: np.ndarray,
    weights: np.ndarray,
    signs: np.ndarray | None,
    meanings: Sequence[str],
    is_placed: bool,
) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    first, second = np.nonzero(np.triu(weights))
    if not len(first):
        return
    shares = weights[first, second] / weights.max()
    kinds = [1] * len(first) if signs is None else signs[first, second].tolist()
    colours, dashes = zip(*(_STYLES[kind] for kind in kinds), strict=True)
    widths = (0.4 + 3 * shares) * min(1, np.sqrt(40 / len(points)))
    style = {"colors": list(colours), "linestyles": list(dashes), "alpha": 0.4 + 0.5 * shares}
    ax.add_collection(
        LineCollection(list(arcs(points[first], points[second], is_placed)), lw=widths, **style)
    )
    if signs is not None:
        shown = {text: _STYLES[k] for k, text in zip(_STYLES, meanings, strict=True) if k in kinds}
        lines = [Line2D([], [], color=colour, ls=dash) for colour, dash in shown.values()]
        legend(ax, lines, list(shown), loc="lower right", borderaxespad=0)


def _name_in_place(ax: "Axes", texts: Sequence[str], points: np.ndarray) -> None:
    """Write each name over its node, on a pale ground that keeps it apart from the edges."""
    size = min(font_size("small"), max(0.8 * ax.bbox.width / ax.figure.dpi * 72 / len(texts), 6))
    ground = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.75}
    for text, point in zip(texts, points, strict=True):
        ax.annotate(
            text, point, (0, 0.55 * size), textcoords="offset points", size=size, ha="center",
            va="bottom", bbox=ground, parse_math=False, zorder=4,
        )  # fmt: skip
    ax.margins(0.08)
    ax.set_aspect("equal", "datalim")


def _name_around(
    ax: "Axes", texts: list[str], notes: Sequence[str], angles: np.ndarray, degrees: np.ndarray
) -> None:
    """Write the names outside the circle, and leave room for them."""
    count, x, y = len(texts), np.cos(angles), np.sin(angles)
    # In points. A letter is about half as wide as its size. A few names can stay level.
    level = count <= _MOST_LEVEL_NAMES
    halves = 36 * np.array(ax.bbox.size) / ax.figure.dpi
    half, letter = (halves[0], 0.52) if level else (halves.min(), 0.6)
    size = min(font_size("small"), max(3.5 * half / count, _LEAST_POINTS))
    # Names get about half the room. All shrink a little to fit, but not for a far longer one, which
    # takes two lines, shrinks alone, and at last is cut short.
    needed = letter * size * max(map(len, texts))
    reach = min(needed, np.clip(needed * _LEAST_POINTS / size, 0.42 * half, 0.6 * half))
    if reach < needed < 1.4 * reach:
        size *= reach / needed
    radius = min(half - reach, halves[1] - 2 * size) / 1.1
    size = min(size, max(6 * radius / count, _LEAST_POINTS))
    if 2 * np.pi * radius > 2.5 * size * count:
        most = 1.4 * reach / (letter * size)
        texts = [_in_two(text) if len(text) > most else text for text in texts]
    fitting = max(int((half - radius) / (letter * _LEAST_POINTS)), _FEWEST_LETTERS)
    texts = ["\n".join(shortened(own, fitting) for own in text.split("\n")) for text in texts]
    # With too many nodes to name them all, the best connected in each stretch is named.
    around = np.argsort(angles)
    room, gap = 2 * np.pi * radius / size, 1 + 0.8 * size / radius
    for stretch in np.array_split(around, count if count <= room else int(room / 2.5)):
        own = stretch[: max(len(stretch) // 2, 1)]  # the other half keeps the names apart
        j = own[np.argmax(degrees[own])]
        left, longest = x[j] < -1e-9, max(map(len, texts[j].split("\n")), default=0)
        is_pole = level and abs(x[j]) < 1e-9
        ax.text(
            gap * x[j], gap * y[j], texts[j], color="0.5" if notes[j] else "0.1",
            size=min(size, max(reach / (letter * max(longest, 1)), _LEAST_POINTS)),
            rotation=0 if level else np.degrees(angles[j]) + 180 * left, rotation_mode="anchor",
            ha="center" if is_pole else "right" if left else "left", parse_math=False,
            va=("bottom" if y[j] > 0 else "top") if is_pole else "center",
        )  # fmt: skip
    across, up = halves / radius
    ax.set(xlim=(-across, across), ylim=(-up, up), aspect="equal")


def _in_two(text: str) -> str:
    """Break a text at the space nearest to its middle, if it has one."""
    spaces = [i for i, letter in enumerate(text) if letter == " "]
    if not spaces:
        return text
    i = min(spaces, key=lambda i: abs(2 * i - len(text)))
    return f"{text[:i]}\n{text[i + 1 :]}"


def _order(weights: np.ndarray) -> np.ndarray:
    """Walk the strongest spanning tree of each part, depth first; lone nodes come last."""
    from scipy.sparse import csgraph

    tree = csgraph.minimum_spanning_tree(-weights)
    degrees = np.bincount(np.concatenate(tree.nonzero()), minlength=len(weights))
    order: dict[int, None] = {}
    for leaf in np.flatnonzero(degrees == 1):
        if leaf not in order:
            order |= dict.fromkeys(csgraph.depth_first_order(tree, leaf, directed=False)[0])
    return np.array([*order, *np.flatnonzero(degrees == 0)])


def strength_lines(
    ax: "Axes | None", penalties: np.ndarray, strengths: np.ndarray, labels: Sequence[str]
) -> "Axes":
    """Draw each row of `strengths` against the `penalties`, and name the first few."""
    ax = panel(ax, "edges along the path", "penalty", "strength (partial correlation)")
    ax.plot(penalties, strengths[len(COLOURS) :].T, color="0.75", lw=0.6)
    styles = zip(strengths, COLOURS, cycle(DASHES), strict=False)
    named = [ax.plot(penalties, row, dashes, color=colour)[0] for row, colour, dashes in styles]
    legend(ax, named, labels[: len(named)], loc="upper right")
    if max(map(len, labels[: len(named)]), default=0) > LONGEST_LABEL:  # the legend is wide
        ax.set_ylim(top=1.5 * strengths.max())
    return ax
