"""One part of the output, as data. The folder writer does the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from hdfda.arrays import chunks
from hdfda.plotting import MOST_PANELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PAGES = 5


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
        To save for ``hdfda predict``, by file name, without ".hdfda".
    """

    summary: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    models: dict[str, object] = field(default_factory=dict)


def pages(
    name: str, draw: Callable[[pd.Index], "Figure"], variables: pd.Index
) -> dict[str, Callable[[], "Figure"]]:
    """Spread a panel a variable over figures called name, name-2, ..., up to `MOST_PAGES`."""
    parts = list(chunks(len(variables), MOST_PANELS))[:MOST_PAGES]
    return {
        f"{name}-{i + 1}" if i else name: partial(draw, variables[part])
        for i, part in enumerate(parts)
    }
