"""Keep what concerns single subjects in files of its own, and say which those are."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from hdfda.interop.sharing import without_subjects
from hdfda.report.section import Section
from hdfda.results.labels import listing

SUBJECTS = "subjects"  # how the name of such a file starts, unless it is a table

_FEW_SUBJECTS = 5


def with_subjects_apart(sections: Sequence[Section]) -> list[Section]:
    """The sections with parameters only in their models, and one more file for the whole ones."""
    whole = {name: model for section in sections for name, model in section.models.items()}
    first, *rest = (replace(own, models=without_subjects(own.models)) for own in sections)
    return [replace(first, models={**first.models, SUBJECTS: whole}), *rest]


def sharing_advice(
    names: Sequence[str], sections: Sequence[Section], counts: pd.Series, are_shown: bool
) -> str:
    """Which of the files with these `names` concern single subjects.

    `counts` has each variable's subjects, and `are_shown` says whether the report shows them.
    """
    tables = {
        f"{name}.csv"
        for section in sections
        for name, table in section.tables.items()
        if "subject" in table.index.names or "subject" in table.columns[:1]
    }
    starts = (SUBJECTS, "report.html", "means.png", "means-") if are_shown else SUBJECTS
    private = [name for name in names if name in tables or name.startswith(starts)]
    lines = [
        "These files hold data of single subjects; share them only as you would the data: "
        f"{', '.join(private)}.",
        "summary.txt and reproduce.py name your input files, and summary.txt may quote from them. "
        "All the other files hold estimates only.",
    ]
    if len(rare := counts.index[counts.between(1, _FEW_SUBJECTS - 1)]):
        lines[-1] += (
            f" But under {_FEW_SUBJECTS} subjects have {listing(rare)}, so those estimates are "
            "close to their own values: leave such variables out with --variables before you share."
        )
    wrapped = (textwrap.fill(own, 100, break_on_hyphens=False) for own in lines)
    return "\n".join(["", *wrapped])
