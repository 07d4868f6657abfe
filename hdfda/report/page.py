"""Render report.html: one file, in which users' labels are escaped."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hdfda import __version__
from hdfda.components.result import FPCA
from hdfda.report import charts
from hdfda.report.estimates import used_curves
from hdfda.report.section import Section
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from jinja2 import Environment
    from PIL.Image import Image


def render_page(
    title: str,
    pca: FPCA,
    sections: Sequence[Section],
    python: str,
    warned: Sequence[str],
    hide_subjects: bool,
    figures: Path,
) -> str:
    """The page of the `sections`' chapters, with the plots that are in the folder `figures`."""
    environment = _environment()
    environment.filters["times"] = lambda values: _times(values, np.ptp(pca.grid))
    environment.globals.update(
        pca=pca,
        fit=pca.fit,
        curves=pca.fit.curves,
        used=used_curves(pca),
        positions={name: j for j, name in enumerate(pca.variables)},
        models={name: model for section in sections for name, model in section.models.items()},
        hide_subjects=hide_subjects,
        embedded=lambda name: _embedded(figures / f"{name}.png"),
    )
    # A chapter's template is its body, and has macros for its part of the summary and the choices.
    chapters = [
        (
            own,
            environment.get_template(f"{own.template}.html").make_module(
                {"chapter": own, **own.values}
            ),
        )
        for section in sections
        if (own := section.chapter)
    ]
    page = environment.get_template("page.html")
    return page.render(title=title, chapters=chapters, python=python, warned=warned)


def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hdfda.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number,
        span=_span,
        path=_path,
        address=_address,
        whole="{:,.0f}".format,
        percent="{:.0%}".format,
        counted=counted,
    )
    environment.globals.update(version=__version__, charts=charts)
    return environment


def _number(value: float, digits: int = 3) -> str:
    """With at least `digits` significant ones, and every one before the point."""
    if np.isnan(value):
        return "\N{EN DASH}"
    is_long = 10**digits <= abs(value) + 0.5 < 1e12
    return f"{value:,.0f}" if is_long else f"{value:.{digits}g}"


def _span(values: Any) -> str:
    return " to ".join(dict.fromkeys(map(_number, (np.min(values), np.max(values)))))


def _times(values: Any, length: float) -> str:
    """A time or a range, to three digits of the domain's `length`, wherever its origin is.

    There are no commas, since a time may be a year.
    """
    decimals = max(2 - math.floor(math.log10(length)), 0)
    ends = (round(float(end), decimals) + 0.0 for end in (np.min(values), np.max(values)))
    return " to ".join(dict.fromkeys(f"{end:.15g}" for end in ends))


def _embedded(path: Path) -> tuple[str, int, int]:
    """A plot's address, width and height. It needs few colours, and is then a third of the size."""
    from PIL import Image

    with Image.open(path) as image:
        small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        return _address(small), *image.size


def _address(image: "Image") -> str:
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
