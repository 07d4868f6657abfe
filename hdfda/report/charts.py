"""Small charts as plain geometry, which both report.html and the PNG sheets are drawn from.

An analysis has several for each of maybe hundreds of variables. A matplotlib Axes for each would
take ten times as long, and longer than the fits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hdfda.plotting import COLOURS
from hdfda.plotting.network import EDGE_COLOURS
from hdfda.plotting.surfaces import SIGNED
from hdfda.report.wording import number, number_in_full
from hdfda.smoothing.binning import Binning

if TYPE_CHECKING:
    from PIL.Image import Image

# The plotting area and its margins, in units so fine that whole numbers will do.
WIDTH, HEIGHT = 660, 440
LEFT, RIGHT, TOP, BOTTOM = 124, 30, 20, 104

VIEW_BOX = f"{-LEFT} {-TOP} {LEFT + WIDTH + RIGHT} {TOP + HEIGHT + BOTTOM}"

LINE, DOTS, AREA = "line", "dots", "area"

_SHADES = 41
_UNKNOWN = (200, 200, 200)
_MOST_PIXELS = 64
_LETTER, _LETTERS_A_TICK = 22, 6  # the width of a digit, and how many fit between two ticks


class Style(NamedTuple):
    """How a mark is drawn."""

    kind: str
    colour: str
    width: float = 0
    dashes: tuple[float, ...] = ()
    opacity: float = 1


STYLES = {
    "rule": Style(LINE, "#000000", 2.5, opacity=0.07),
    "axis": Style(LINE, "#98a3ad", 2.5),
    "bars": Style(AREA, "#7fb8d8"),
    "dots": Style(DOTS, "#aab1b8", 7),
    "spread": Style(AREA, "#8b949d", opacity=0.2),
    "band": Style(AREA, COLOURS[0], opacity=0.3),
    "band-late": Style(AREA, COLOURS[0], opacity=0.11),
    "fit": Style(LINE, COLOURS[0], 6),
    "fit-late": Style(LINE, COLOURS[0], 5, (1, 13)),
    # A component's two sides differ in width too, for a page that is printed in grey.
    "high": Style(LINE, COLOURS[1], 8),
    "high-late": Style(LINE, COLOURS[1], 8, (1, 17)),
    "low": Style(LINE, COLOURS[2], 4),
    "low-late": Style(LINE, COLOURS[2], 4, (1, 11)),
    "observed": Style(DOTS, "#1d2630", 13),
    "flagged": Style(LINE, COLOURS[1], 7),
    "node": Style(DOTS, "#1d2630", 20),
    "together": Style(LINE, EDGE_COLOURS[1], 7, opacity=0.8),
    "oppositely": Style(LINE, EDGE_COLOURS[-1], 7, (14, 22), 0.8),
    "unclear": Style(LINE, EDGE_COLOURS[0], 7, (1, 18), 0.8),
    "unknown": Style(LINE, "#c8c8c8", 20),
    "centre": Style(LINE, "#55616d", 4, (16, 14)),
    "negative": Style(LINE, "#053061", 20),
    "positive": Style(LINE, "#67001f", 20),
    **{f"pc{k}": Style(LINE, COLOURS[k], 8.5 - 2 * k) for k in range(4)},
    **{f"curve{i}": Style(LINE, COLOURS[i], 4.5) for i in range(5)},
    **{f"curve{i}-late": Style(LINE, COLOURS[i], 4, (1, 11)) for i in range(5)},
    **{f"seen{i}": Style(DOTS, COLOURS[i], 11) for i in range(5)},
    **{f"seen-faint{i}": Style(DOTS, COLOURS[i], 7, opacity=0.3) for i in range(5)},
}


class Mark(NamedTuple):
    """Points, of shape (k, 2), from the top left of the plotting area; and a key of `STYLES`."""

    style: str
    places: np.ndarray
    width: float | None = None  # in place of the style's


@dataclass(frozen=True)
class Frame:
    """The ranges of a chart's axes."""

    across: tuple[float, float]
    up: tuple[float, float]

    @classmethod
    def around(cls, grid: np.ndarray, *values: np.ndarray | Sequence[float]) -> "Frame":
        """The frame that spans the `grid`, and holds all the `values` with a little room."""
        low, high = min(np.min(own) for own in values), max(np.max(own) for own in values)
        room = 0.04 * (high - low) if high - low > 1e-12 * abs(high) else 0.1 * abs(high) or 1.0
        return cls((grid[0], grid[-1]), (low - room, high + room))

    @cached_property
    def ticks(self) -> list[list[tuple[int, str]]]:
        """The places and texts of some round numbers: across, and up."""
        ticks = []
        for axis, (low, high) in enumerate([self.across, self.up]):
            values = _round_numbers(low, high)
            places = self._places(values, values)[:, axis].tolist()
            ticks.append([(at, _tick(x)) for at, x in zip(places, values, strict=True)])
        # Long times, such as Unix seconds, would run into each other and off the right edge.
        if (longest := max(len(text) for _, text in ticks[0])) > _LETTERS_A_TICK:
            fitting = [tick for tick in ticks[0] if tick[0] + _LETTER * longest / 2 < WIDTH + RIGHT]
            ticks[0] = [fitting[0], fitting[-1]] if len(fitting) > 1 else ticks[0]
        return ticks

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each point is inside."""
        return (x.clip(*self.across) == x) & (y.clip(*self.up) == y)

    def mark(self, style: str, x: np.ndarray, y: np.ndarray) -> Mark:
        """A line or an outline, held inside the frame; or those of some dots that are inside."""
        places = self._places(x, y)
        if STYLES[style].kind == DOTS:  # sorted, so that their order tells nothing of subjects
            places = places[self.holds(x, y)]
            places = places[np.lexsort(places.T[::-1])]
        return Mark(style, places)

    def _places(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, up = np.interp(x, self.across, (0, WIDTH)), np.interp(y, self.up, (HEIGHT, 0))
        return np.column_stack([across, up]).round().astype(int)


class Chart(NamedTuple):
    """Marks or an image in a frame, and notes, each with the style that it explains or None."""

    frame: Frame
    marks: Sequence[Mark] = ()
    notes: Sequence[tuple[str | None, str]] = ()
    image: "Image | None" = None


def bars(edges: np.ndarray, heights: np.ndarray) -> Chart:
    """Bars of these `heights` between the `edges`."""
    frame = Frame((edges[0], edges[-1]), (0, 1.05 * heights.max()))
    return Chart(frame, [frame.mark("bars", edges.repeat(2), np.pad(heights.repeat(2), 1))])


def surface(grid: np.ndarray, values: np.ndarray) -> Chart:
    """`values` on a `grid`, of shape (R, R), with rows up the page and white at zero."""
    limit = abs(values).max()
    # Pixels are evenly spaced, and the grid may not be.
    count = min(round(np.ptp(grid) / np.diff(grid).min()) + 1, _MOST_PIXELS)
    pixels = Binning.of(np.linspace(grid[0], grid[-1], count), grid)
    shares = pixels.interpolate(pixels.interpolate(values).T).T[::-1] / (limit or 1)
    ends, text = (grid[0], grid[-1]), number(float(f"{limit:.2g}"))
    notes = [("negative", f"\N{MINUS SIGN}{text}"), ("positive", f"+{text}")]
    return Chart(Frame(ends, ends), notes=notes, image=signed_image(shares))


def signed_image(shares: np.ndarray) -> "Image":
    """A pixel for each number: blue at -1, white at 0, red at 1, and grey for NaN."""
    from PIL import Image

    shades = np.nan_to_num(np.round((shares + 1) / 2 * (_SHADES - 1)), nan=_SHADES)
    image = Image.fromarray(shades.astype(np.uint8))
    image.putpalette(_palette())
    return image


@cache
def _palette() -> bytes:
    from matplotlib import colormaps

    colours = colormaps[SIGNED](np.linspace(0, 1, _SHADES), bytes=True)[:, :3]
    return bytes(colours.tobytes()) + bytes(_UNKNOWN)


def _round_numbers(low: float, high: float) -> np.ndarray:
    """The multiples, within a range, of the least round step that cuts it into at most five."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = power * next(own for own in (1, 2, 5, 10) if (high - low) / (own * power) < 5 + 1e-9)
    return step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)


def _tick(value: float) -> str:
    short = f"{value + 0.0:.12g}"
    in_full = number_in_full(float(short))
    return in_full if len(in_full) <= len(short) + 3 else short
