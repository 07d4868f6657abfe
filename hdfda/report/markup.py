"""The template engine of both pages, which escapes users' labels, and its filters."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np

from hdfda import __version__
from hdfda.report import charts, diagrams, wording
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from jinja2 import Environment
    from PIL.Image import Image


def environment() -> "Environment":
    """A new one, for a page to add its own names to."""
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.PackageLoader("hdfda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is rendered once, so compiling is most of its time
    )
    made.filters.update(
        number=wording.number,
        in_full=wording.number_in_full,
        span=wording.span,
        percent=wording.percent,
        chance=wording.chance,
        whole="{:,.0f}".format,
        counted=counted,
        path=_path,
        address=address,
    )
    made.globals.update(version=__version__, charts=charts, diagrams=diagrams)
    return made


def address(image: "Image") -> str:
    """An address that holds the `image` itself."""
    image.save(content := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def _path(mark: charts.Mark) -> str:
    """SVG path data, as steps, which are shorter to write than places; empty if there is none."""
    steps = np.diff(mark.places, axis=0, prepend=0)
    if charts.STYLES[mark.style].kind == charts.DOTS:
        pattern = "m%d %dh0" * len(steps)  # a line of no length, which round caps make a dot
    elif len(steps) > 1:
        pattern = "m" + "%d %d " * len(steps)
    else:
        return ""
    return (pattern % tuple(steps.ravel().tolist())).replace(" -", "-")
