"""Geometry for the small SVG charts of report.html.

A page holds four charts for each of maybe thousands of variables. A matplotlib figure would take
tens of times the time and the bytes, and its text could not follow the size of a screen.
"""

import base64
import io
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

# The plotting area, in units so fine that whole numbers will do. The template adds margins.
WIDTH, HEIGHT = 660, 440

_SHADES = 31
_MOST_PIXELS = 64


@dataclass(frozen=True)
class Frame:
    """The ranges of a chart's axes. Its methods give SVG path data."""

    across: tuple[float, float]
    up: tuple[float, float]

    @classmethod
    def around(cls, grid: np.ndarray, *values: np.ndarray) -> "Frame":
        """The frame that spans the `grid`, and holds all the `values` with a little room."""
        low, high = min(map(np.min, values)), max(map(np.max, values))
        room = 0.05 * (high - low) if high - low > 1e-12 * abs(high) else 0.1 * abs(high) or 1.0
        return cls((grid[0], grid[-1]), (low - room, high + room))

    def ticks(self, axis: int) -> list[tuple[int, str]]:
        """The place and text of some round numbers on an axis: 0 is across, and 1 is up."""
        from matplotlib.ticker import MaxNLocator

        low, high = (self.across, self.up)[axis]
        values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        values = values[(low <= values) & (values <= high)]
        places = self._places(values, values)[:, axis].tolist()
        return list(zip(places, (f"{value + 0.0:.12g}" for value in values), strict=True))

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each point is inside."""
        return (x.clip(*self.across) == x) & (y.clip(*self.up) == y)

    def line(self, x: np.ndarray, y: np.ndarray) -> str:
        """A line through the points."""
        return _path(self._places(x, y), "%+d%+d")

    def band(self, x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> str:
        """The outline of the area between two lines."""
        return self.line(np.concatenate([x, x[::-1]]), np.concatenate([lower, upper[::-1]]))

    def dots(self, x: np.ndarray, y: np.ndarray) -> str:
        """Lines of no length, which round caps turn into dots. Their order tells nothing."""
        places = self._places(x, y)[self.holds(x, y)]
        return _path(places[np.lexsort(places.T[::-1])], "m%d%+dh0", first="h0")

    def _places(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, up = np.interp(x, self.across, (0, WIDTH)), np.interp(y, self.up, (HEIGHT, 0))
        return np.column_stack([across, up]).round().astype(int)


def histogram(values: np.ndarray, edges: np.ndarray) -> tuple[Frame, str]:
    """A frame, and the outline of the bars that count the `values`."""
    counts = np.histogram(values, edges)[0]
    frame = Frame((edges[0], edges[-1]), (0, 1.05 * counts.max()))
    return frame, frame.line(edges.repeat(2), np.pad(counts.repeat(2), 1))


def shaded(surface: np.ndarray) -> tuple[str, float]:
    """An (R, R) surface as an image with its rows up the page, and the value of full colour."""
    from PIL import Image

    limit = float(abs(surface).max())
    kept = np.linspace(0, len(surface) - 1, min(len(surface), _MOST_PIXELS)).round().astype(int)
    shares = surface[np.ix_(kept[::-1], kept)] / (limit or 1)
    image = Image.fromarray(np.round((shares + 1) / 2 * (_SHADES - 1)).astype(np.uint8))
    image.putpalette(palette().tobytes())
    return data_address(image), limit


@cache
def palette() -> np.ndarray:
    """The colours of `shaded`, from negative to positive, as bytes of shape (shades, 3)."""
    from matplotlib import colormaps

    return colormaps["RdBu_r"](np.linspace(0, 1, _SHADES), bytes=True)[:, :3]


def data_address(image: "Image") -> str:
    """An address that holds the `image` itself."""
    image.save(content := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def _path(places: np.ndarray, step: str, first: str = "") -> str:
    """Steps from place to place are shorter to write than the places."""
    if not len(places):
        return ""
    steps = step * (len(places) - 1) % tuple(np.diff(places, axis=0).ravel().tolist())
    return f"m{places[0, 0]} {places[0, 1]}{first}{steps}".replace("+", " ")
