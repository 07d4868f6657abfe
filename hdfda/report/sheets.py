"""Paint small charts side by side, or one diagram, as an image."""

import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdfda.report.charts import AREA, BOTTOM, DOTS, HEIGHT, LEFT, RIGHT, STYLES, WIDTH, Chart
from hdfda.report.diagrams import NAME_SIZE, Diagram

if TYPE_CHECKING:
    from PIL.Image import Image

_PIXELS_A_UNIT = 0.45
_ABOVE = 150  # room for a title and the notes
_PANEL = np.array([LEFT + WIDTH + RIGHT, _ABOVE + HEIGHT + BOTTOM])
_TITLE, _TICK, _NOTE = 36, 30, 26
_STROKE = 62
_INK, _SOFT = "#1d2630", "#55616d"
_LETTERS_A_LINE, _LETTER = 40, 17  # and the width of one in a heading


def sheet(panels: Sequence[tuple[str, Chart | str]], x_label: str, heading: str = "") -> "Image":
    """A panel for each title, with its chart or the reason why it has none, under a `heading`."""
    rows = math.ceil(len(panels) / (4 if len(panels) <= 16 else 5))
    columns = math.ceil(len(panels) / rows)
    painter, top = _under_heading(_PANEL * (columns, rows) + RIGHT, heading)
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


def poster(diagram: Diagram, heading: str) -> "Image":
    """A `diagram` under its `heading` and its key."""
    width, height = max(diagram.size[0], _PANEL[0]), diagram.size[1]
    painter, top = _under_heading(np.array([width + 2 * RIGHT, height + BOTTOM]), heading)
    painter.corner = np.array([RIGHT, top + BOTTOM - RIGHT])
    _key(painter, diagram.notes, width)
    if diagram.image:
        painter.fill(diagram.image, diagram.box[:2], (diagram.box[2],) * 2, is_smooth=False)
    for mark, _ in diagram.marks:
        painter.draw(*mark)
    for name in diagram.names:
        anchor = "lm" if name.anchor == "start" else "rm"
        painter.write((name.x, name.y), name.text, anchor, NAME_SIZE, _INK, name.angle)
    return painter.finish()


def _under_heading(size: np.ndarray, heading: str) -> tuple["_Painter", int]:
    """A painter with room of this `size` under the `heading`, and the heading's height."""
    lines = textwrap.wrap(heading, (size[0] - RIGHT) // _LETTER)
    painter = _Painter(size + np.array([0, _TITLE * len(lines)]))
    for k, line in enumerate(lines):
        painter.write((RIGHT, _TITLE * (k + 1)), line, "ls", _TICK)
    return painter, _TITLE * len(lines)


def _paint(painter: "_Painter", chart: Chart, x_label: str) -> None:
    across, up = chart.frame.ticks
    if chart.image:
        painter.fill(chart.image, (0, 0), (WIDTH, HEIGHT))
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
    _key(painter, chart.notes, WIDTH)


def _key(painter: "_Painter", notes: Sequence[tuple[str | None, str]], width: int) -> None:
    """Write the notes in a row above the corner, each after a stroke of its style."""
    lengths = [_STROKE * bool(style) + 0.6 * _NOTE * (len(text) + 2) for style, text in notes]
    left = (width - sum(lengths)) / 2
    for (style, text), length in zip(notes, lengths, strict=True):
        if style:
            painter.draw(style, [(left, -24), (left + _STROKE - 20, -24)])
        painter.write((left + _STROKE * bool(style), -24), text, "lm", _NOTE)
        left += length


class _Painter:
    """Draws in chart units from a `corner`: marks with Agg, then text and images with Pillow."""

    def __init__(self, size: np.ndarray) -> None:
        from matplotlib.backends.backend_agg import RendererAgg

        self.corner = np.zeros(2)
        # At 72 dots an inch, a point of line width is a pixel.
        self._renderer = RendererAgg(*_pixels(size), dpi=72)
        self._texts: list[tuple[tuple[int, int], str, str, int, str, int]] = []
        self._images: list[tuple[tuple[int, int], Image]] = []

    def draw(
        self,
        name: str,
        places: np.ndarray | Sequence[tuple[float, float]],
        width: float | None = None,
    ) -> None:
        from matplotlib.colors import to_rgba
        from matplotlib.path import Path
        from matplotlib.transforms import Affine2D

        if not len(places):
            return
        style, pen = STYLES[name], self._renderer.new_gc()
        colour, width = (
            to_rgba(style.colour, style.opacity),
            _PIXELS_A_UNIT * (width or style.width),
        )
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
        self,
        place: tuple[float, float],
        text: str,
        anchor: str,
        size: int,
        colour: str = _SOFT,
        angle: int = 0,
    ) -> None:
        text = " ".join(text.split())
        self._texts.append((_pixels(self.corner + place), text, anchor, size, colour, angle))

    def fill(
        self, image: "Image", place: Sequence[int], size: Sequence[int], is_smooth: bool = True
    ) -> None:
        from PIL.Image import Resampling

        how = Resampling.BILINEAR if is_smooth else Resampling.NEAREST
        resized = image.convert("RGB").resize(_pixels(np.array(size)), how)
        self._images.append((_pixels(self.corner + place), resized))

    def finish(self) -> "Image":
        from matplotlib.font_manager import FontProperties, findfont, get_font
        from PIL import Image, ImageDraw, ImageFont

        marks = Image.fromarray(np.asarray(self._renderer.buffer_rgba()))
        whole = Image.new("RGB", marks.size, "white")
        for corner, image in self._images:
            whole.paste(image, corner)
        whole.paste(marks, mask=marks)
        file, writer = str(findfont(FontProperties())), ImageDraw.Draw(whole)
        letters = {letter for _, text, *_ in self._texts for letter in text}
        if not all(get_font(file).get_char_index(ord(letter)) for letter in letters):
            # In matplotlib's words, so that a command tells of both in one message.
            warnings.warn("Some letters of the labels are missing from font(s).", stacklevel=2)
        sizes = {size for _, _, _, size, _, _ in self._texts}
        fonts = {size: ImageFont.truetype(file, size * _PIXELS_A_UNIT) for size in sizes}
        for (x, y), text, anchor, size, colour, angle in self._texts:
            if not angle:
                writer.text((x, y), text, colour, fonts[size], anchor)
                continue
            reach = math.ceil(fonts[size].getlength(text)) + size
            stencil = Image.new("L", (2 * reach, 2 * reach))
            ImageDraw.Draw(stencil).text((reach, reach), text, 255, fonts[size], anchor)
            turned = stencil.rotate(-angle, Image.Resampling.BILINEAR)
            whole.paste(colour, (x - reach, y - reach), turned)
        return whole


def _pixels(units: np.ndarray) -> tuple[int, int]:
    return round(units[0] * _PIXELS_A_UNIT), round(units[1] * _PIXELS_A_UNIT)
