"""Render report.html: one file, whose summary comes from the parts that follow it."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from hdfda.components.result import FPCA
from hdfda.report import findings
from hdfda.report.estimates import observed_range, used_curves
from hdfda.report.markup import address, environment
from hdfda.report.section import Section
from hdfda.report.wording import TimeWords

_MOST_CARDS = 300


class Contents:
    """Which variables have a card: the first of a `ranking`, and any that the summary names."""

    def __init__(self, variables: pd.Index, ranking: Sequence[int]) -> None:
        self.positions = {name: j for j, name in enumerate(variables)}
        self.named: set[int] = set()
        self.ranking, self._leading = ranking, set(ranking[:_MOST_CARDS])
        self._is_summary = True

    def card_of(self, name: Hashable, is_in_view: bool) -> int | None:
        """The position of a variable that is being mentioned, if it has a card."""
        j = self.positions[name]
        if self._is_summary and is_in_view:
            self.named.add(j)
        return j if j in self._leading or j in self.named else None

    def end_summary(self) -> str:
        """Later mentions add no card. It gives no text, so that a template can call it."""
        self._is_summary = False
        return ""

    @property
    def cards(self) -> list[int]:
        """The positions of all the cards, in their order on the page."""
        return [j for j in self.ranking if j in self._leading or j in self.named]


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
    chapters = sorted(
        (own.chapter for own in sections if own.chapter), key=lambda own: own.is_appendix
    )
    (main,) = (own.values for own in chapters if own.anchor == "variables")
    models = {name: model for section in sections for name, model in section.models.items()}
    links = [models[name] for name in ("graph", "threshold") if name in models]
    engine, times = environment(), TimeWords.of(pca)
    contents = Contents(pca.variables, main["ranking"].tolist())
    engine.filters.update(times=times.bare, named_time=times.named)
    engine.globals.update(
        pca=pca,
        fit=pca.smoothed,
        observed_range=lambda j: observed_range(pca, j),
        curves=pca.curves,
        used=used_curves(pca),
        title_of=pca._title,
        contents=contents,
        cards=main["cards"],
        models=models,
        link_results=links,
        copies=findings.copies(pca, links),
        few_subjects=findings.FEW_SUBJECTS,
        hide_subjects=hide_subjects,
        embedded=lambda name: _embedded(figures / f"{name}.png"),
    )
    # A chapter's template has macros for its body, and for its parts of the summary and the rest.
    parts = [
        (
            own,
            engine.get_template(f"{own.template}.html").make_module({"chapter": own, **own.values}),
        )
        for own in chapters
    ]
    page = engine.get_template("page.html")
    return page.render(title=title, chapters=parts, python=python, warned=warned)


def _embedded(path: Path) -> tuple[str, int, int]:
    """A plot's address, width and height. It needs few colours, and is then a third of the size."""
    from PIL import Image

    with Image.open(path) as image:
        small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        return address(small), *image.size
