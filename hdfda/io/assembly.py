"""From a reading of a table to curves, with their covariates and the account of every column."""

from dataclasses import replace

import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.io.covariates import with_columns
from hdfda.io.doubts import warn_of_near_twins
from hdfda.io.filling import Sheet
from hdfda.io.groups import changes, codes_of
from hdfda.io.long import long_roles, read_long
from hdfda.io.reading import Content, Reading
from hdfda.io.vocabulary import meaning
from hdfda.io.wide import read_wide
from hdfda.results.labels import listing


def sheet_from(reading: Reading) -> Sheet:
    """Give the remaining columns their roles, and read the observations and the covariates."""
    columns = reading.columns
    columns |= long_roles(reading)
    if len(set(columns.values())) < len(columns):
        raise DataError(f"One column has two roles in {columns}. Give each role its own.")
    is_long = "variable" in columns
    content = read_long(reading) if is_long else read_wide(reading)
    for kind, labels in [("subject", content.rows.subjects), ("variable", content.rows.variables)]:
        warn_of_near_twins(kind, labels)
    curves = _with_covariates(Curves.from_rows(content.rows), content, reading)

    layout = ", ".join(filter(None, [reading.export.name, "long" if is_long else "wide"]))
    used = ", ".join(f"{role} = {name!r}" for role, name in columns.items())
    notes = [f"read from {reading.table.origin} ({layout}): {used}"]
    kept = (*curves.covariates, *curves.visit_covariates.columns[len(content.visits) :])
    if is_long and (unused := [name for name in reading.spare() if name not in kept]):
        notes.append(f"columns not used: {listing(unused)}")
    notes += reading.account.notes
    clock = reading.timing.clock
    history = replace(
        reading.settings, columns=columns, notes=tuple(notes), clock=clock, covariates=kept
    )
    return Sheet(reading, content, replace(curves, history=history))


def _with_covariates(curves: Curves, content: Content, reading: Reading) -> Curves:
    cells, by_visit = reading.cells, set(content.by_visit)
    twice = set(cells.columns[cells.columns.duplicated()])
    columns = {
        name: reading.table.labelled(cells[name])
        for name in content.by_subject
        if name not in twice and meaning(name)[0] != "remark"
        # Row ids and timestamps are slow to read, and describe nobody.
        if name in by_visit or not changes(codes_of(cells[name]), reading.subject).any()
    }
    if not columns:
        return curves
    return with_columns(curves, pd.DataFrame(columns), content.visits, by_visit, reading.style)
