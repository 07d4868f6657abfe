"""Plots of networks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdfda.plotting.layout import COLOURS, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 150
_LONGEST_LABEL = 28


def network(
    ax: "Axes | None", title: str, labels: Sequence[str], weights: np.ndarray, notes: Sequence[str]
) -> "Axes":
    """Draw nodes around a circle, and an arc for each of the (p, p) `weights` that is not zero.

    Neighbours are put close together. On a circle no label hides another, however dense the
    graph is. A node with a note is drawn hollow, and the note follows its label.
    """
    from matplotlib import pyplot
    from matplotlib.collections import LineCollection

    count = len(labels)
    if ax is None:
        ax = pyplot.figure(figsize=(5.5 if count < 25 else 9,) * 2).add_axes(
            (0.02, 0.02, 0.96, 0.92)
        )
    ax = panel(ax, title)
    angles = np.pi / 2 - 2 * np.pi * np.argsort(_order(weights)) / count
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    first, second = np.nonzero(np.triu(weights))
    shares = weights[first, second] / (weights.max() or 1)
    arcs = _arcs(points[first], points[second])
    widths = (0.4 + 3 * shares) * min(1, np.sqrt(40 / count))
    if len(arcs):
        lines = LineCollection(list(arcs), lw=widths, color=COLOURS[0], alpha=0.25 + 0.6 * shares)
        ax.add_collection(lines)
    fills = ["white" if note else "0.2" for note in notes]
    x, y = points.T
    ax.scatter(x, y, s=min(40, 1500 / count), c=fills, edgecolors="0.2", lw=0.6, zorder=3)

    # With too many nodes to name them all, the best connected in each stretch is named.
    around, degrees = np.argsort(angles), weights.sum(axis=0)
    stretches = np.array_split(around, count if count <= _MOST_LABELS else _MOST_LABELS // 3)
    longest = 0
    for j in (own[np.argmax(degrees[own])] for own in stretches):
        text = labels[j] if len(labels[j]) <= _LONGEST_LABEL else labels[j][:_LONGEST_LABEL] + "…"
        text += f" ({notes[j]})" if notes[j] else ""
        left, longest = x[j] < -1e-9, max(longest, len(text))
        ax.text(
            1.05 * x[j], 1.05 * y[j], text, rotation=np.degrees(angles[j]) + 180 * left,
            rotation_mode="anchor", ha="right" if left else "left", va="center",
            size=8 if count < 80 else 6, color="0.5" if notes[j] else "0.1", parse_math=False,
        )  # fmt: skip
    reach = 1.1 + longest * (0.036 if count < 25 else 0.022)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    return ax


def _order(weights: np.ndarray) -> np.ndarray:
    """Walk the strongest spanning tree of each part, depth first; lone nodes come last."""
    from scipy.sparse import csgraph

    tree = csgraph.minimum_spanning_tree(-weights)
    degrees = np.count_nonzero(tree.toarray() + tree.toarray().T, axis=0)
    order: dict[int, None] = {}
    for leaf in [*np.flatnonzero(degrees == 1), *np.flatnonzero(degrees == 0)]:
        if leaf not in order:
            order |= dict.fromkeys(csgraph.depth_first_order(tree, leaf, directed=False)[0])
    return np.array(list(order))


def _arcs(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Quadratic Bezier curves that bow toward the centre, of shape (n_edges, 20, 2)."""
    lengths = np.linalg.norm(ends - starts, axis=1, keepdims=True)
    middles = (starts + ends) / 2 * (1 - np.sqrt(lengths / 2)).clip(0)
    t = np.linspace(0, 1, 20)[:, None]
    return (
        (1 - t) ** 2 * starts[:, None] + 2 * t * (1 - t) * middles[:, None] + t**2 * ends[:, None]
    )


def strength_lines(
    ax: "Axes | None", penalties: np.ndarray, strengths: np.ndarray, labels: Sequence[str]
) -> "Axes":
    """Draw each row of `strengths` against the `penalties`, and name the first few."""
    ax = panel(ax, "edges along the path")
    ax.plot(penalties, strengths[len(COLOURS) :].T, color="0.75", lw=0.6)
    named = [
        ax.plot(penalties, row, color=c)[0] for row, c in zip(strengths, COLOURS, strict=False)
    ]
    for text in ax.legend(named, labels[: len(named)], fontsize=7).get_texts():
        text.set_parse_math(False)
    ax.set_xlabel("penalty", size=9)
    ax.set_ylabel("strength", size=9)
    return ax
