"""Read whose each row is, and check that one id is one subject."""

import pandas as pd

from hdfda.errors import DataError
from hdfda.io.cells import read_subjects
from hdfda.io.columns import Roles
from hdfda.io.groups import changes, codes_of, joined_labels, levels
from hdfda.io.repeats import ambiguity
from hdfda.io.vocabulary import meaning
from hdfda.results.labels import listing


def subject_labels(cells: pd.DataFrame, roles: Roles) -> tuple[pd.Series, dict[str, str]]:
    """Each row's subject, after its site if one is named, and the columns of those roles."""
    columns = {"subject": roles.find(cells.columns, "subject")}
    labels = read_subjects(cells[columns["subject"]])
    if roles.is_stated(cells.columns, "site"):
        columns["site"] = roles.find(cells.columns, "site")
        labels = joined_labels([cells[columns["site"]], labels])
    return labels, columns


def check_subjects(
    cells: pd.DataFrame, spare: list[str], subjects: pd.Series, roles: Roles
) -> None:
    """Refuse ids that several sites share, or that another of the `spare` columns of ids belies."""
    subject, is_stated = codes_of(subjects), roles.is_stated(cells.columns, "subject")
    for name in spare:
        role, _ = meaning(name)
        if role not in ("site", "subject") or not roles.is_free(name) or spare.count(name) > 1:
            continue
        other = levels(cells[name])
        count = changes(other, subject).sum()
        if role == "site" and count:
            raise ambiguity(f"Column {name!r} changes within {count:,} id(s) of {subjects.name!r}")
        could_be_ids = role == "subject" and 1 < other.max() + 1 <= len(other) / 2
        if could_be_ids and not is_stated and (count or subjects.is_unique):
            raise DataError(
                f"{listing([subjects.name, name])} could each be the subject column, and they "
                "disagree. Name the right one with subject=."
            )
