"""Read a table with one observation a row."""

import numpy as np
import pandas as pd

from hdfda.data import layouts
from hdfda.errors import DataError
from hdfda.io import exports
from hdfda.io import vocabulary as usual
from hdfda.io.cells import Kind, Numbers, NumberStyle, read_labels, read_numbers, usable
from hdfda.io.doubts import check_units
from hdfda.io.groups import changes, codes_of
from hdfda.io.measured import is_measured
from hdfda.io.reading import Content, Reading
from hdfda.io.selection import chosen_variables
from hdfda.io.specimens import split_labels
from hdfda.results.headers import key

_OWN_LAYOUT = ["subject", "variable", "time", "value", "censored"]
_UNQUANTIFIED = "<? ?(BLQ|BQL|BLOQ|BLLOQ)|< ?L?LOQ"
_SIDES = {"<": -1, "\N{LESS-THAN OR EQUAL TO}": -1, ">": 1, "\N{GREATER-THAN OR EQUAL TO}": 1}


def long_roles(reading: Reading) -> dict[str, str]:
    """The columns of variable and value, or none if the table is wide."""
    roles, others = reading.roles, reading.spare()
    for role in ("variable", "value"):
        if roles.given[role] in reading.columns.values():
            raise DataError(f"Column {roles.given[role]!r} has two roles. Give each role its own.")
    if reading.table.matrix is not None:
        return {}
    if roles.is_stated(others, "variable"):
        return roles.long_roles(others)
    names = roles.candidates(others, "variable")
    if not names or reading.export.name == exports.REDCAP:
        return {}
    if key(names[0]) != "variable" and len(names) == 1:
        column, rank = reading.table.labelled(reading.cells[names[0]]), usual.meaning(names[0])[1]
        if is_measured(column, is_any_number=rank == usual.OTHER_VARIABLE):
            return {}
        plain = [
            own for own in filter(roles.is_free, others) if usual.meaning(own)[0] != "replicate"
        ]
        is_sure = rank < usual.OTHER_VARIABLE and len(plain) <= 2
        is_sure |= bool(roles.candidates(others, "value"))
        if not is_sure and changes(codes_of(column), reading.subject).mean() <= 0.5:
            return {}  # such as a gene that is each animal's genotype
    return roles.long_roles(others)


def read_long(reading: Reading) -> Content:
    """The observations of a table whose variable and value columns are known."""
    cells, columns, export = reading.cells, reading.columns, reading.export
    labels = read_labels(reading.table.labelled(cells[columns["variable"]]))
    results = _results(reading)
    is_filled = results.kinds != Kind.MISSING
    curve = (reading.subject + 1) * (len(labels.cat.categories) + 1) + codes_of(labels)
    times = reading.times(curve)
    design, parts = reading.design(curve, times, is_filled), None
    if specimens := design.specimens(export.qualifiers):
        labels, parts = split_labels(labels, specimens, reading.known)
    is_asked = keep = np.ones(len(cells), dtype=bool)
    if export.name:  # these list tests with results in words, too
        labels = labels.cat.set_categories(labels[is_filled].dropna().unique().tolist())
        keep = is_filled | labels.notna().to_numpy()
    present = labels.cat.categories
    chosen = chosen_variables(present, reading.variables, reading.known, reading.account, parts)
    if chosen is not None:
        is_asked = keep = keep & (labels.isin(chosen) | labels.isna()).to_numpy()
        labels = labels.cat.set_categories(list(chosen)).cat.rename_categories(chosen)
        design.repeats = design.repeats.among(keep)
        results.values[~keep], results.kinds[~keep] = np.nan, Kind.MISSING
    censored = reading.censored(results)
    values = usable(results, cells[columns["value"]], reading.settings.censored)
    reading.note_dropped(~np.isnan(values), times, is_asked)

    units = export.units.get(columns["value"]) or _named(reading, "unit")
    for name in units[:1]:
        variables = np.where(np.isnan(values), -1, codes_of(labels))
        check_units(cells[name], variables, labels.cat.categories)
    visits = {"subject": reading.subjects, "time": times}
    if (replicates := design.replicates()) is not None:
        visits["replicate"] = replicates
    suspects = reading.suspects(reading.spare())
    design.check_times_move(suspects)
    design.check(suspects, reading.time_like, values)

    clean = {columns[role]: own for role, own in (visits | {"variable": labels}).items()}
    table = pd.DataFrame(clean | {columns["value"]: values}, copy=False)
    if not keep.all():
        table, censored = table[keep], None if censored is None else censored[keep]
    names = columns["subject"], columns["variable"], columns["time"], columns["value"]
    rows = layouts.long_rows(table, *names, columns.get("replicate"), censored)
    return Content(rows, visits, *_covariates(reading, labels), labels)


def _covariates(reading: Reading, labels: pd.Series) -> tuple[list[str], list[str]]:
    """The columns that may describe subjects, and visits. The others describe the tests."""
    export, spare = reading.export, reading.spare()
    by_subject = [
        name
        for name in export.others(export.own, spare)
        if usual.meaning(name)[0] not in ("unit", "limit", "variable", "value")
        if spare.count(name) == 1
    ]
    by_visit = [
        name
        for name in export.matching(export.by_visit, by_subject)
        if export.name or reading.may_describe_visits(name)
        if changes(codes_of(reading.cells[name]) + 1, codes_of(labels)).any()
    ]
    return by_subject, by_visit


def _named(reading: Reading, role: str) -> list[str]:
    spare = reading.spare()
    return [name for name in spare if usual.meaning(name)[0] == role and spare.count(name) == 1]


def _results(reading: Reading) -> Numbers:
    """The column of values, with the limits that another column marks."""
    cells, value = reading.cells, reading.columns["value"]
    results = read_numbers(cells[[value]], reading.style).column(0)
    if (results.kinds == Kind.AMBIGUOUS).any():  # the times may show the decimal mark
        results = read_numbers(cells[[value, reading.columns["time"]]], reading.style).column(0)
    if (sides := _written_sides(cells)) is not None:
        reading.columns["censored"] = "censored"
    elif name := reading.export.limits.get(value) or next(iter(_named(reading, "limit")), None):
        sides, limits = _marked_limits(reading, name)
        is_stated = ~np.isnan(limits)
        results.values[is_stated], results.kinds[is_stated] = limits[is_stated], Kind.NUMBER
        if sides.any():
            reading.columns["limit"] = name
    if sides is not None:
        is_limit = (sides != 0) & (results.kinds == Kind.NUMBER)
        results.kinds[is_limit] = np.where(sides[is_limit] < 0, Kind.BELOW, Kind.ABOVE)
    return results


def _marked_limits(reading: Reading, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's side of a limit, from a cell such as "<", "<0.5" or "BLQ", and any limit."""
    codes, distinct = pd.factorize(reading.cells[name])
    marks = pd.Series([*map(str, distinct), ""], dtype=object).str.strip()
    sides = marks.str[:1].map(_SIDES).fillna(0).to_numpy()[codes]
    limits = read_numbers(marks.to_frame(), reading.style).values[codes, 0]
    limits[sides == 0] = np.nan
    if (least := reading.export.least) is not None:
        is_below = marks.str.fullmatch(_UNQUANTIFIED, case=False).to_numpy(bool)[codes]
        sides[is_below] = -1
        limits[is_below] = read_numbers(reading.cells[[least]], reading.style).values[is_below, 0]
    return sides, limits


def _written_sides(cells: pd.DataFrame) -> np.ndarray | None:
    """The column "censored" of a table that `Curves.to_long` wrote; None for any other table.

    Elsewhere that name may flag the end of follow-up, or use 1 for a value below a limit.
    """
    if [name for name in cells if name not in ("", "replicate")] != _OWN_LAYOUT:
        return None
    sides = read_numbers(cells[["censored"]], NumberStyle()).values[:, 0]
    is_own = np.isin(sides, (-1, 0, 1)).all()
    return sides if is_own and not layouts.describes_subjects(sides, cells["subject"]) else None
