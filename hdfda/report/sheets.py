"""Paint small charts side by side, as one image."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdfda.report.charts import AREA, BOTTOM, DOTS, HEIGHT, LEFT, RIGHT, STYLES, WIDTH, Chart

if TYPE_CHECKING:
    from PIL.Image import Image

_PIXELS_A_UNIT = 0.45
_ABOVE = 150  # room for a title and the notes
_PANEL = np.array([LEFT + WIDTH + RIGHT, _ABOVE + HEIGHT + BOTTOM])
_TITLE, _TICK, _NOTE = 36, 30, 26
_INK, _SOFT = "#1d2630", "#55616d"
_LETTERS_A_LINE, _HEADING_LETTERS = 40, 48


def sheet(panels: Sequence[tuple[str, Chart | str]], x_label: str, heading: str = "") -> "Image":
    """A panel for each title, with its chart or the reason why it has none, under a `heading`."""
    rows = math.ceil(len(panels) / (4 if len(panels) <= 16 else 5))
    columns = math.ceil(len(panels) / rows)
    above = textwrap.wrap(heading, _HEADING_LETTERS * columns)
    top = _TITLE * len(above)
    painter = _Painter(_PANEL * (columns, rows) + RIGHT + (0, top))
    for k, line in enumerate(above):
        painter.write((RIGHT, _TITLE * (k + 1)), line, "ls", _TICK)
    for i, (title, chart) in enumerate(panels):
        painter.corner = _PANEL * (i % columns, i // columns) + (LEFT, _ABOVE + top)
        lines = textwrap.wrap(title, _LETTERS_A_LINE, max_lines=2, placeholder="…")
        size = _TITLE if len(title) < 0.8 * _LETTERS_A_LINE else _TICK
        for k, line in enumerate(lines[::-1]):
            painter.write((WIDTH / 2, -55 - k * size), line, "ms", size, _INK)
        if isinstance(chart, str):
            painter.write((WIDTH / 2, HEIGHT / 2), chart, "mm", _TICK)
        else:
            _paint(painter, chart, x_label)
    return painter.finish()


def _paint(painter: "_Painter", chart: Chart, x_label: str) -> None:
    across, up = chart.frame.ticks
    if chart.image:
        painter.fill(chart.image)
    painter.draw("axis", [(0, HEIGHT), (WIDTH, HEIGHT)])
    for x, text in across:
        painter.draw("axis", [(x, HEIGHT), (x, HEIGHT + 12)])
        painter.write((x, HEIGHT + 46), text, "ms", _TICK)
    painter.write((WIDTH / 2, HEIGHT + 88), x_label, "ms", _TICK)
    for y, text in up:
        painter.draw("rule", [(0, y), (WIDTH, y)])
        painter.write((18 * max(len(text) - 6, 0) - 10, y), text, "rm", _TICK)
    for mark in chart.marks:
        painter.draw(*mark)
    for k, (style, text) in enumerate(chart.notes):
        middle = WIDTH * (k + 0.5) / len(chart.notes)
        if style:
            painter.draw(style, [(middle - 60, -24), (middle - 30, -24)])
        painter.write((middle - 12 * bool(style), -24), text, "lm" if style else "mm", _NOTE)


class _Painter:
    """Draws in chart units from a `corner`: marks with Agg, then text and images with Pillow."""

    def __init__(self, size: np.ndarray) -> None:
        from matplotlib.backends.backend_agg import RendererAgg

        self.corner = np.zeros(2)
        # At 72 dots an inch, a point of line width is a pixel.
        self._renderer = RendererAgg(*_pixels(size), dpi=72)
        self._texts: list[tuple[tuple[int, int], str, str, int, str]] = []
        self._images: list[tuple[tuple[int, int], Image]] = []

    def draw(self, name: str, places: np.ndarray | Sequence[tuple[float, float]]) -> None:
        from matplotlib.colors import to_rgba
        from matplotlib.path import Path
        from matplotlib.transforms import Affine2D

        style, pen = STYLES[name], self._renderer.new_gc()
        colour, width = to_rgba(style.colour, style.opacity), _PIXELS_A_UNIT * style.width
        points = (self.corner + places) * _PIXELS_A_UNIT
        path = Path(points * (1, -1) + (0, self._renderer.height))
        if style.kind == DOTS:
            pen.set_linewidth(0)
            dot = Path.unit_circle(), Affine2D().scale(width / 2)
            self._renderer.draw_markers(pen, *dot, path, Affine2D(), colour)
            return
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth(width)
        pen.set_capstyle("round")
        pen.set_dashes(0, [_PIXELS_A_UNIT * length for length in style.dashes] or None)
        self._renderer.draw_path(pen, path, Affine2D(), colour if style.kind == AREA else None)

    def write(
        self, place: tuple[float, float], text: str, anchor: str, size: int, colour: str = _SOFT
    ) -> None:
        self._texts.append((_pixels(self.corner + place), text, anchor, size, colour))

    def fill(self, image: "Image") -> None:
        self._images.append((_pixels(self.corner), image))

    def finish(self) -> "Image":
        from matplotlib.font_manager import FontProperties, findfont
        from PIL import Image, ImageDraw, ImageFont

        marks = Image.fromarray(np.asarray(self._renderer.buffer_rgba()))
        whole, area = Image.new("RGB", marks.size, "white"), _pixels(np.array([WIDTH, HEIGHT]))
        for corner, image in self._images:
            whole.paste(image.convert("RGB").resize(area, Image.Resampling.BILINEAR), corner)
        whole.paste(marks, mask=marks)
        file, writer = str(findfont(FontProperties())), ImageDraw.Draw(whole)
        fonts = {s: ImageFont.truetype(file, s * _PIXELS_A_UNIT) for s in (_TITLE, _TICK, _NOTE)}
        for place, text, anchor, size, colour in self._texts:
            writer.text(place, " ".join(text.split()), colour, fonts[size], anchor)
        return whole


def _pixels(units: np.ndarray) -> tuple[int, int]:
    return round(units[0] * _PIXELS_A_UNIT), round(units[1] * _PIXELS_A_UNIT)
