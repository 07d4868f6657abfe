"""One part of the output, as data. The folder writer does the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image


@dataclass(frozen=True)
class Chapter:
    """A part of report.html, which a `template` of that name writes from the `values`.

    An appendix is about the data or the method, and comes after the findings.
    """

    anchor: str
    title: str
    template: str
    values: dict[str, Any]
    is_appendix: bool = False


@dataclass(frozen=True)
class Section:
    """The output of one step of the analysis.

    Attributes
    ----------
    summary : str
        A few lines to print.
    tables : dict of DataFrame
        By file name, without ".csv". An index is written if it has a name.
    figures : dict of callable
        By file name, without ".png". Each draws on demand, so that one is open at a time.
    models : dict of results
        To save for ``hdfda predict`` and ``hdfda plot``, by file name, without ".hdfda".
    chapter : Chapter or None
    pages : dict of callable
        By file name, without ".html". Each gives its text on demand.
    """

    summary: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Callable[[], "Figure | Image"]] = field(default_factory=dict)
    models: dict[str, object] = field(default_factory=dict)
    chapter: Chapter | None = None
    pages: Mapping[str, Callable[[], str]] = field(default_factory=dict)


def left_out(anchor: str, title: str, reason: str) -> Section:
    """The section of a step that did not run."""
    chapter = Chapter(anchor, title, "left_out", {"reason": reason})
    return Section(f"{title}: left out. {reason}", chapter=chapter)
