"""Give a row to each visit of a table with a column a time point, or a column a sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.layouts import cell_name
from hdfda.errors import DataError
from hdfda.io import vocabulary as usual
from hdfda.io.cells import Kind, Numbers, NumberStyle, read_labels, read_numbers, text_of, usable
from hdfda.io.columns import Roles
from hdfda.io.doubts import warn, without_notes
from hdfda.io.measured import is_measured
from hdfda.io.tables import Table
from hdfda.results.headers import key
from hdfda.results.history import History
from hdfda.results.labels import listing

_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = "(?:second|minute|hour|day|week|month|year|sec|min|hr|wk|yr)s?|mo"
# A lone s or y would also fit the names of samples and of outcomes.
_TIME = (
    rf"(?:{_UNIT}|[dwh]|t|time)[ _.]?-?{_NUMBER}|{_NUMBER}[ _]?(?:{_UNIT}|[dwh])|baseline|bl"
    r"|\d{4}-\d\d-\d\d(?: [\d:]+)?"
)
_VISIT = r"(?:visit|v)[ _.]?\d+|screening|follow[ _-]?up"


def reshaped(
    table: Table, roles: Roles, style: NumberStyle, settings: History
) -> tuple[Table, Roles]:
    """The table with a row a visit, if its headers hold the times, and the roles to read it by."""
    names = table.cells.columns
    ranks = [usual.meaning(name)[1] for name in names if usual.meaning(name)[0] == "time"]
    subject = roles.candidates(names, "subject")
    if roles.given["time"] is not None and roles.candidates(names, "time"):
        return table, roles
    has_time = min(ranks, default=usual.AGE) < usual.AGE
    if has_time and not (len(subject) == 1 and table.cells[subject[0]].is_unique):
        return table, roles
    times = _times_in_headers(names, settings.visit_times, is_plain_only=has_time)
    stems = [stem for stem in times if stem]
    is_named = bool(roles.candidates(names, "variable"))
    if not any(len(own) > 1 for own in times.values()):
        if not subject and not has_time and names[0] in ("", *roles.candidates(names, "variable")):
            raise DataError(
                f"{roles.refusal(names, 'subject')} If each column is a sample, give a sheet with "
                "their subjects and times as samples=."
            )
        return table, roles
    # Stems such as S1 and S2 are likelier subjects than variables.
    is_numbered = len(stems) > 1 and len({re.sub(r"\d+$", "#", stem) for stem in stems}) == 1
    has_row_names = names[0] == "" and not is_measured(table.cells.iloc[:, 0], is_any_number=True)
    if stems and not subject and (is_named or (has_row_names and is_numbered)):
        sheet = [(name, stem, time) for stem in stems for time, name in times[stem].items()]
        cells = pd.DataFrame(sheet, columns=["sample", "subject", "time"]).set_index("sample")
        sheet_table = Table(cells.assign(sample=cells.index), "its headers")
        return with_samples(table, sheet_table, roles, style, settings, is_whole=True)
    is_bare_id = subject == [names[0]] and key(names[0]) == "id" and is_numbered
    if stems and roles.given["subject"] is None and (is_bare_id or not subject):
        raise DataError(
            f"The rows of {table.origin} could be subjects with the variables {listing(stems)}, or "
            f"variables of those subjects. The columns are {listing(names)}; name the one that "
            "labels the rows with subject= or variable=."
        )
    # What was recorded at the start alone, such as age_baseline, describes the subject.
    labels = {label for own in times.values() if len(own) > 1 for label in own}
    later = {label for label in labels if re.search("[1-9]", label)}
    times = {stem: own for stem, own in times.items() if len(own) > 1 or own.keys() <= later}
    return _stacked(table, roles, style, times)


def _times_in_headers(
    names: pd.Index, visits: Mapping[str, Any], is_plain_only: bool
) -> dict[str, dict[str, str]]:
    """By the rest of the header, such as "hb" of "hb_week4", the column of each label of a time."""
    label = "|".join([*map(re.escape, visits), _TIME, _VISIT])
    patterns = [
        rf"(?:(?P<stem>.*?)[ _.:@(-]+)??(?P<time>{label})\)?",
        rf"(?P<time>{label})[ _.:-]+(?P<stem>.+)",
        rf"(?P<stem>)(?P<time>-?{_NUMBER})",
        rf"(?P<stem>.+?)[_.](?P<time>{_NUMBER})",
    ]
    compiled = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
    found: dict[str, dict[str, str]] = defaultdict(dict)
    numbered = set()
    for name in names:
        if match := next(filter(None, (own.fullmatch(name) for own in compiled)), None):
            stem, time = match["stem"] or "", match["time"]
            if is_plain_only and not re.search(f"{_UNIT}|baseline", time, re.IGNORECASE):
                continue
            if time in found[stem]:
                raise DataError(f"Column {name!r} occurs twice. Rename one.")
            found[stem][time] = name
            if match.re is compiled[-1]:
                numbered.add(stem)
    # otu_1 and otu_2 are two variables. A bare number is a time if several names go through it.
    shared = Counter(frozenset(found[stem]) for stem in numbered)
    return {
        stem: own
        for stem, own in found.items()
        if stem not in numbered
        or shared[frozenset(own)] > 1
        or "0" in own
        or not all(map(str.isdigit, own))
    }


def _stacked(
    table: Table, roles: Roles, style: NumberStyle, times: dict[str, dict[str, str]]
) -> tuple[Table, Roles]:
    cells, notes = without_notes(table.cells, roles.find(table.cells.columns, "subject"))
    spread = [name for own in times.values() for name in own.values()]
    numbers = read_numbers(cells[spread], style)
    has_numbers = (numbers.kinds == Kind.NUMBER).any(axis=0)
    # Here a bad cell still has its own header.
    usable(numbers.column(has_numbers), cells[spread].loc[:, has_numbers], "keep")
    labels = list(dict.fromkeys(label for own in times.values() for label in own))
    rest = cells.drop(columns=spread)
    stacked = rest.iloc[np.tile(np.arange(len(rest)), len(labels))]
    time = "time" if "time" not in map(key, [*rest, *times]) else "time in the headers"
    plain = [re.sub(r"(?i)^t(ime)?[ _.]?(?=[-\d])|(?<=[a-z])\.(?=\d)", "", own) for own in labels]
    columns: dict[str, Any] = {time: np.repeat(plain, len(rest))}
    absent = np.full(len(rest), np.nan)
    for stem, own in times.items():
        parts = [cells[own[label]].to_numpy() if label in own else absent for label in labels]
        columns[stem or "value"] = np.concatenate(parts)
    added = pd.DataFrame(columns, stacked.index)
    # A column such as "weight" beside "weight_week4" stays, under a name of its own.
    stacked = stacked.rename(columns={name: f"{name} (no time)" for name in added})
    is_filled = added.iloc[:, 1:].notna().any(axis=1).to_numpy()
    cells = pd.concat([stacked, added], axis=1)[is_filled]
    note = f"times taken from the headers {listing(spread, 4)}"
    return replace(table, cells=cells, notes=(note, *notes)), roles.giving(time=time)


def with_samples(
    matrix: Table,
    sheet: Table,
    roles: Roles,
    style: NumberStyle,
    settings: History,
    is_whole: bool = False,
) -> tuple[Table, Roles]:
    """A `sheet` of samples as a table of visits, with the values of a `matrix` of their columns.

    If the sheet `is_whole`, a column of numbers that it lacks is refused and not left out.
    """
    cells = matrix.cells
    feature = cells.columns[0]
    if roles.given["variable"] is not None or (feature and roles.candidates(cells, "variable")):
        feature = (roles.candidates(cells, "variable") or [roles.find(cells, "variable")])[0]
    if cells.columns.has_duplicates:
        twice = listing(cells.columns[cells.columns.duplicated()])
        raise DataError(f"Column {twice} occurs twice in {matrix.origin}. Rename one.")
    cells, below = without_notes(cells, feature)
    features, cells = read_labels(cells[feature]), cells.drop(columns=feature)
    for cause, faulty in {
        "is missing": features.isna(),
        "occurs twice": features.duplicated(),
    }.items():
        if faulty.any():
            raise DataError(
                f"{cell_name(features, int(np.argmax(faulty)))} of {matrix.origin}: the name of "
                f"the variable {cause}. Give each row its own, or name a column that does with "
                "variable=."
            )
    name, places = _sample_column(sheet, cells.columns, matrix.origin)
    notes = [f"a column a sample, described by {sheet.origin}", *below]
    numbers = read_numbers(cells, style)
    is_left = ~np.isin(np.arange(cells.shape[1]), places)
    left = cells.columns[is_left & (numbers.kinds <= Kind.MISSING).all(axis=0)]
    if len(left) and is_whole:
        raise DataError(
            f"The headers {listing(left)} of {matrix.origin} name no subject and time, as the "
            "others do. Describe the samples in a sheet, and give it as samples=."
        )
    absent = {
        f"columns that are not in {sheet.origin}": left,
        f"samples that have no column in {matrix.origin}": sheet.cells[name][places < 0],
    }
    for cause, labels in absent.items():
        if len(labels):
            notes.append(f"left out {len(labels):,} {cause}")
            warn(f"Left out the {cause}: {listing(labels)}.")
    numbers = numbers.column(places[places >= 0])
    usable(numbers, cells.iloc[:, places[places >= 0]], settings.censored)
    visits = sheet.cells[places >= 0]
    if usual.meaning(name)[0] == "subject" and roles.is_free(name):
        others = visits.columns.drop(name)
        visits = visits[others] if roles.candidates(others, "subject") else visits
    elif roles.is_free(name):
        visits = visits.drop(columns=name)
    values = pd.Index(features.tolist()), Numbers(numbers.values.T, numbers.kinds.T)
    table = replace(sheet, cells=visits, origin=matrix.origin, matrix=values, notes=tuple(notes))
    return table, roles.giving(variable=None)


def _sample_column(sheet: Table, headers: pd.Index, origin: str) -> tuple[str, np.ndarray]:
    """The column of a sheet that names the most `headers`, and each row's position among them."""

    def as_in_r(label: str) -> str:  # read.csv makes "X1.a" of "1-a"
        return re.sub(r"^X(?=\d)", "", re.sub(r"\W", ".", label))

    places = {name: j for j, name in enumerate(headers)}
    if len(loose := {as_in_r(name): j for name, j in places.items()}) < len(places):
        loose = {}
    found = {
        name: np.array(
            [places.get(own, loose.get(as_in_r(own), -1)) for own in map(text_of, column)]
        )
        for name, column in sheet.cells.items()
    }
    counts = {name: len(set(own) - {-1}) for name, own in found.items()}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    if not counts[best[0]]:
        raise DataError(
            f"No column of {sheet.origin} names the samples of {origin}, which are "
            f"{listing(headers)}. Give the sheet a column with those headers."
        )
    if any((found[name] != found[best[0]]).any() for name in best):
        raise DataError(
            f"The columns {listing(best)} of {sheet.origin} could each name the samples of "
            f"{origin}. Remove all but the right one."
        )
    own = found[best[0]]
    if (twice := pd.Series(own).duplicated().to_numpy() & (own >= 0)).any():
        raise DataError(
            f"{cell_name(sheet.cells[best[0]], int(np.argmax(twice)))} of {sheet.origin}: the "
            "sample occurs twice. Give one row for each sample."
        )
    return best[0], own
