"""Heat maps and networks as plain geometry, which report.html and the PNG files are drawn from.

Their size grows with the variables, so that a name is always as large as a chart's text.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hdfda.plotting.layout import shortened
from hdfda.plotting.matrices import clustered_order
from hdfda.plotting.network import angles_on_circle, arcs
from hdfda.report.charts import Mark, signed_image

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_DRAWN = 64  # variables, whose names then print at over 6 points on A4
DIRECTIONS = {1: "together", -1: "oppositely", 0: "unclear"}  # by sign; each is also a style
NAME_SIZE = 34
WIDEST_ON_A_PHONE = 1_250  # at which names are 9 pixels high

_LETTER, _MOST_LETTERS = 0.62 * NAME_SIZE, 22
_GAP = 18
_LEAST_PITCH, _LEAST_SIDE, _PIXELS_A_CELL = 36, 560, 8
_PALEST = 0.2  # so that the weakest link is not taken for none
_LEAST_RADIUS, _RADIUS_A_NODE, _MOST_LEVEL_NAMES = 260, 10, 10


class Name(NamedTuple):
    """The text of the variable at a `position`, turned clockwise by an `angle` in degrees."""

    position: int
    text: str
    x: int
    y: int
    angle: int
    anchor: str  # "start" or "end"


class Diagram(NamedTuple):
    """Names around the nodes and edges of a network, or around the cells of a heat map.

    Attributes
    ----------
    size : (int, int)
    names : list of Name
    notes : list of (style, text)
    marks : list of (Mark, positions)
        With the one or two variables that each belongs to.
    image : Image or None
    box : (left, top, side)
        Where the `image` goes.
    """

    size: tuple[int, int]
    names: list[Name]
    notes: list[tuple[str | None, str]]
    marks: Sequence[tuple[Mark, tuple[int, ...]]] = ()
    image: "Image | None" = None
    box: tuple[int, int, int] = (0, 0, 0)


def most_linked(variables: pd.Index, pairs: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The positions of the variables to draw, and the leading rows of `pairs` that are among them.

    Of too many, they are the first to appear in the `pairs`, which are ranked strongest first.
    """
    if len(variables) <= MOST_DRAWN:
        return np.arange(len(variables)), pairs
    ends = np.column_stack([variables.get_indexer(pairs[f"variable_{i}"]) for i in (1, 2)])
    drawn = np.sort(pd.unique(ends.ravel())[:MOST_DRAWN])
    return drawn, pairs[np.isin(ends, drawn).all(axis=1).cumprod() > 0]


def heat_map(positions: np.ndarray, labels: Sequence[str], links: np.ndarray) -> Diagram:
    """The signed (m, m) `links` of the variables at some `positions`, clustered. NaN is unknown."""
    from PIL import Image

    known, count = np.nan_to_num(links), len(positions)
    order, texts = clustered_order(known), [shortened(own, _MOST_LETTERS) for own in labels]
    pitch = max(_LEAST_SIDE // max(count, 1), _LEAST_PITCH)
    margin, names = _room_for(texts), []
    for k, i in enumerate(order):
        middle = margin + pitch * k + pitch // 2
        names.append(Name(positions[i], texts[i], margin - _GAP, middle, 0, "end"))
        names.append(Name(positions[i], texts[i], middle, margin - _GAP, -90, "start"))
    sizes = abs(links) / (abs(known).max(initial=0) or 1)
    shares = np.sign(links) * (_PALEST + (1 - _PALEST) * sizes)
    image = signed_image(shares[np.ix_(order, order)]) if count else None
    image = image and image.resize((_PIXELS_A_CELL * count,) * 2, Image.Resampling.NEAREST)
    notes: list[tuple[str | None, str]] = [("positive", "together"), ("negative", "oppositely")]
    notes += [("unknown", "not estimable")] * bool(np.isnan(links).any())
    side, box = margin + max(pitch * count, _LEAST_SIDE) + _GAP, (margin, margin, pitch * count)
    return Diagram((side, side), names, notes, (), image, box)


def network(
    positions: np.ndarray, labels: Sequence[str], strengths: np.ndarray, signs: np.ndarray
) -> Diagram:
    """The variables at some `positions` in a circle, joined by their (m, m) `strengths`."""
    count, texts = len(positions), [shortened(own, _MOST_LETTERS) for own in labels]
    angles = angles_on_circle(strengths) if count else np.empty(0)
    points = np.column_stack([np.cos(angles), -np.sin(angles)])
    radius, is_level = max(_RADIUS_A_NODE * count, _LEAST_RADIUS), count <= _MOST_LEVEL_NAMES
    room = _room_for(texts)
    centre = radius + _GAP + np.array([room, 2 * NAME_SIZE if is_level else room])

    def placed(own: np.ndarray, reach: float = radius) -> np.ndarray:
        return np.asarray(centre + reach * own).round().astype(int)

    first, second = np.nonzero(np.triu(strengths))
    marks: list[tuple[Mark, tuple[int, ...]]] = []
    for j, k, arc in zip(first, second, placed(arcs(points[first], points[second])), strict=True):
        width = round(2 + 10 * strengths[j, k] / strengths.max(), 1)
        marks.append((Mark(DIRECTIONS[signs[j, k]], arc, width), (positions[j], positions[k])))
    names = []
    for i, (point, angle) in enumerate(zip(points, np.degrees(angles), strict=True)):
        marks.append((Mark("node", placed(point[None])), (positions[i],)))
        is_left = point[0] < -1e-9
        turn = 0 if is_level else round(180 * is_left - angle)
        x, y = placed(point, radius + _GAP + _GAP * is_level)
        names.append(Name(positions[i], texts[i], x, y, turn, "end" if is_left else "start"))
    used = {mark.style for mark, _ in marks}
    notes: list[tuple[str | None, str]] = [(own, own) for own in DIRECTIONS.values() if own in used]
    return Diagram((2 * centre[0], 2 * centre[1]), names, notes, marks)


def _room_for(texts: Sequence[str]) -> int:
    return round(_LETTER * max(map(len, texts), default=0)) + 2 * _GAP
