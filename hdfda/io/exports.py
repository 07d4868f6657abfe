"""Recognise the exports of CDISC, OMOP, MIMIC and REDCap, and apply what their standards say."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from hdfda.io import vocabulary as usual
from hdfda.io.cells import MISSING, text_of
from hdfda.io.doubts import dropped_note
from hdfda.io.groups import changes, codes_of
from hdfda.results.headers import key

REDCAP = "REDCap"

# OMOP's concepts for <, <=, >= and >
_OPERATORS = {"4171756": "<", "4171754": "<", "4171755": ">", "4172704": ">"}
_REDCAP_MARKS = "redcap(eventname|repeatinstrument|repeatinstance)|repeatinstrument"
_REDCAP_OWN = (
    r"redcap.(?!data.access).*|.*[ _.](complete|timestamp)|Complete\?|Event Name|Repeat Inst.*"
    "|Survey (Identifier|Timestamp)"
)
_CHECK_BOX = r".*___.+|.*\(choice=.*\)"
_RENAMED_BOX = r".*\D\d+"  # ae___1 once a tool has tidied the headers: ae_1, Ae 1, ae1
_CDISC_BY_VISIT = r"A?VISIT|EPOCH|APHASE|APERIODC?|TRT[PA]N?|DOSE[PA]?"
_CDISC_BY_RECORD = (
    "DOMAIN|PARAM.*|PARCAT.*|AVAL.*|P?CHG.*|BASE.*|[AB]NR.*|A[0-9].*|ABLFL|ANL.*FL|DTYPE|ASEQ"
    "|AW.*|SHIFT.*|R2.*|CRIT.*|[AB]TOX.*|SRC.*|ADT.*|ATM.*|ADY|ATPT.*"
)
_NOTHING, _ANYTHING = "(?!)", ".*"

Cleaner = Callable[[pd.DataFrame, Mapping[str, str]], tuple[pd.DataFrame, list[str]]]


@dataclass(frozen=True)
class Export:
    """What a standard says of a table's columns. The default says nothing.

    Attributes
    ----------
    name : str
        Of the standard.
    roles : dict
        The column for each role that the standard settles.
    units : dict
        By column of values, the columns that may hold their units.
    limits : dict
        By column of values, the column that says "<" or "<0.5" where one is past a limit.
    least : str or None
        The column of lower limits of quantification, for results such as "BLQ".
    qualifiers : tuple of str
        Columns that make different variables of one test, where they tell its repeats apart.
    days : tuple of str
        Columns that count days.
    timestamp : str or None
        The column whose times of day are added to those days, where they tell repeats apart.
    own, flags, by_visit : str
        Patterns of headers: the export's own bookkeeping, flags and check boxes, which are never
        curves, and the only columns that may be covariates of a visit.
    clean : callable or None
        Takes the cells and the roles, and gives the cells to read and notes on what was changed.
    """

    name: str = ""
    roles: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, list[str]] = field(default_factory=dict)
    limits: Mapping[str, str] = field(default_factory=dict)
    qualifiers: tuple[str, ...] = ()
    days: tuple[str, ...] = ()
    timestamp: str | None = None
    own: str = _NOTHING
    flags: str = _NOTHING
    by_visit: str = _ANYTHING
    clean: Cleaner | None = None
    least: str | None = None

    def matching(self, pattern: str, names: Iterable[str]) -> list[str]:
        """Those `names` that fit one of the export's patterns."""
        fits = re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch
        return [] if pattern == _NOTHING else list(filter(fits, names))

    def others(self, pattern: str, names: Iterable[str]) -> list[str]:
        """Those `names` that do not fit one of the export's patterns."""
        names = list(names)
        fitting = set(self.matching(pattern, names))
        return [name for name in names if name not in fitting]


class _Headers:
    """A table's columns that hold anything, looked up whatever their letter case."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._cells, self.by_key = cells, {key(name): name for name in cells.columns}

    def every(self, names: str) -> list[str]:
        found = [self.by_key[key(name)] for name in names.split() if key(name) in self.by_key]
        return [name for name in found if np.any(self._cells[name].notna().to_numpy())]

    def first(self, names: str) -> str | None:
        return next(iter(self.every(names)), None)

    def roles(self, **names: str) -> dict[str, str]:
        return {role: name for role, own in names.items() if (name := self.first(own))}

    def pairs(self, **names: str) -> dict[str, list[str]]:
        return {name: self.every(own) for of, own in names.items() if (name := self.first(of))}


def recognise(cells: pd.DataFrame) -> Export:
    """The standard that a table's headers follow, if any."""
    headers = _Headers(cells)
    has = headers.by_key.keys()
    domains = [own[:2] for own in has if own[2:] in ("stresn", "stresc", "orres")]
    if "aval" in has and has & {"paramcd", "param"}:
        return _adam(headers, [own[:2] for own in has if own[2:] == "seq"] + domains)
    if domains and has & {f"{domains[0]}testcd", f"{domains[0]}test"}:
        return _sdtm(headers, domains[0])
    if has >= {"personid", "valueasnumber"}:
        return _omop(headers, "measurement" if "measurementconceptid" in has else "observation")
    if has >= {"itemid", "valuenum"}:
        return _mimic(headers)
    if any(map(re.compile(_REDCAP_MARKS).fullmatch, has)) or (
        "recordid" in has and any(own.endswith(("complete", "complete?")) for own in has)
    ):
        subject = headers.first("record_id") or next(name for name in cells if name)
        return Export(REDCAP, {"subject": subject}, own=_REDCAP_OWN, flags=_CHECK_BOX)
    return Export()


def _adam(headers: _Headers, domains: list[str]) -> Export:
    def of_source(endings: str) -> str:
        return " ".join(start + end for start in domains for end in endings.split())

    return Export(
        "ADaM",
        headers.roles(
            subject="USUBJID",
            time=f"AFRLT ADY ADTM ADT {of_source('DY')} AVISIT",
            variable="PARAMCD PARAM",
            value="AVAL",
        ),
        headers.pairs(AVAL="AVALU"),
        {name: own[0] for name, own in headers.pairs(AVAL="AVALC").items() if own},
        tuple(headers.every(f"{of_source('POS LOC LAT')} ATPT")),
        tuple(headers.every(f"ADY {of_source('DY')}")),
        headers.first("ADTM"),
        "|".join([_CDISC_BY_RECORD, *(f"{start}.*" for start in domains)]),
        flags=".*F[LN]",
        by_visit=_CDISC_BY_VISIT,
        clean=_without_derived_records,
        least=headers.first(f"ALLOQ {of_source('LLOQ')}"),
    )


def _sdtm(headers: _Headers, domain: str) -> Export:
    def own(endings: str) -> str:
        return " ".join(domain + end for end in endings.split())

    units = {"STRESN": "STRESU", "STRESC": "STRESU", "ORRES": "ORRESU"}
    limits = headers.pairs(**{own("STRESN"): own("STRESC")})
    return Export(
        "SDTM",
        headers.roles(
            subject="USUBJID",
            time=f"{own('DY DTC')} VISITDY VISIT",
            variable=own("TESTCD TEST"),
            value=own("STRESN STRESC ORRES"),
        ),
        headers.pairs(**{own(value): own(unit) for value, unit in units.items()}),
        {name: texts[0] for name, texts in limits.items() if texts},
        tuple(headers.every(own("SPEC CAT POS LOC LAT METHOD EVAL EVALID LNKID TPT"))),
        tuple(headers.every(f"{own('DY')} VISITDY")),
        headers.first(own("DTC")),
        f"DOMAIN|{domain}.*",
        flags=".*F[LN]",
        by_visit=_CDISC_BY_VISIT,
        least=headers.first(own("LLOQ")),
    )


def _omop(headers: _Headers, table: str) -> Export:
    limits = headers.pairs(value_as_number="operator_concept_id")
    return Export(
        "OMOP",
        headers.roles(
            subject="person_id",
            time=f"{table}_datetime {table}_date",
            variable=f"{table}_concept_id",
            value="value_as_number",
            time_of_day="" if headers.first(f"{table}_datetime") else f"{table}_time",
        ),
        headers.pairs(value_as_number="unit_concept_id unit_source_value"),
        {name: own[0] for name, own in limits.items() if own},
        own="(meas|obs|value_|unit_|range_|operator_|qualifier_|provider_|visit_).*",
        by_visit=_NOTHING,
        clean=_with_plain_concepts,
    )


def _mimic(headers: _Headers) -> Export:
    return Export(
        "MIMIC",
        headers.roles(subject="subject_id", time="charttime", variable="itemid", value="valuenum"),
        headers.pairs(valuenum="valueuom", value="valueuom"),
        {name: own[0] for name, own in headers.pairs(valuenum="value").items() if own},
        own="(row|labevent|specimen|order_provider|caregiver)_id|cgid|storetime|value.*|ref_range.*"
        "|flag|priority|comments|warning|error|resultstatus|stopped|label|fluid|category",
        by_visit="(hadm|stay|icustay)_id",
        clean=_without_errors,
    )


def renamed_check_boxes(export: Export, names: list[str], values: np.ndarray) -> list[str]:
    """The columns of (n_rows, n_names) `values` that may be REDCap's check boxes, renamed.

    If any check box still has its own form of name, the headers are as they were exported.
    """
    if export.name != REDCAP or export.matching(_CHECK_BOX, names):
        return []
    is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    return export.matching(_RENAMED_BOX, compress(names, is_binary))


def texts(column: pd.Series) -> pd.Series:
    """A column's cells as categories of text, with "" where they are missing."""
    codes, distinct = pd.factorize(column)
    labels = ["" if own in MISSING else own.removesuffix(".0") for own in map(text_of, distinct)]
    return pd.Series(pd.Categorical([*labels, ""]).take(codes), column.index, name=column.name)


def _without_derived_records(
    cells: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Leave out what ADaM adds to the observed records: carried-forward values, and copies."""
    headers, notes = _Headers(cells), []
    if name := headers.first("DTYPE"):
        kinds = texts(cells[name])
        is_derived = (kinds != "") & ~kinds.str.contains("LOQ|LOD")
        # A parameter that is always derived, such as a total score, has no other records.
        is_derived &= ~is_derived.groupby(codes_of(cells[roles["variable"]])).transform("all")
        notes += dropped_note(cells.index[is_derived], f"derived, as {name!r} says")
        cells = cells[~is_derived.to_numpy()]
    sources = [name for own, name in headers.by_key.items() if own[2:] == "seq" or own == "srcseq"]
    record = [*dict.fromkeys([*roles.values(), *sources, *headers.every("ADTM ATPT")])]
    if copied := [name for name in headers.every("BASETYPE AVISIT") if name not in record]:
        cells = cells.iloc[np.lexsort([texts(cells[name]).cat.codes for name in copied])]
        is_copy = cells.duplicated(record) & ~cells.duplicated(record + copied)
        notes += dropped_note(cells.index[is_copy].sort_values(), "a copy of another record")
        cells = cells[~is_copy.to_numpy()].sort_index(kind="stable")
    return cells, notes


def _with_plain_concepts(
    cells: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Write out OMOP's operators, and keep apart the tests that all have concept 0, "unmapped"."""
    headers, notes, cells = _Headers(cells), [], cells.copy(deep=False)
    if name := headers.first("operator_concept_id"):
        cells[name] = texts(cells[name]).astype(object).map(_OPERATORS)
    moment, date = (
        headers.first(f"measurement_{end} observation_{end}") for end in ("datetime", "date")
    )
    if moment and date and (is_absent := texts(cells[moment]) == "").any():
        cells[moment] = (
            texts(cells[moment]).astype(object).mask(is_absent, texts(cells[date]).astype(object))
        )
    if name := headers.first("unit_concept_id"):
        cells[name] = cells[name].mask(texts(cells[name]) == "0")
    concepts = texts(cells[roles["variable"]]).astype(object)
    if (is_unmapped := concepts == "0").any():
        source = headers.first("measurement_source_value observation_source_value")
        concepts = concepts.mask(is_unmapped, texts(cells[source]).astype(object) if source else "")
        cells[roles["variable"]] = concepts
        is_nameless = (is_unmapped & (concepts == "")).to_numpy()
        notes += dropped_note(cells.index[is_nameless], "concept 0, and no source value")
        cells = cells[~is_nameless]
    return cells, notes


def _without_errors(
    cells: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Leave out the rows that MIMIC marks as errors."""
    if (name := _Headers(cells).first("error")) is None:
        return cells, []
    is_error = (texts(cells[name]) == "1").to_numpy()
    return cells[~is_error], dropped_note(cells.index[is_error], f"marked in {name!r}")


def with_one_date(
    cells: pd.DataFrame, times: Mapping[str, int], subject: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """Merge the dates of REDCap's forms, where each has rows of its own.

    `times` are the columns that look like times, with their ranks. `subject` has a code a row.
    """
    names = [
        name
        for name, rank in times.items()
        if rank in (usual.DATE, usual.OTHER_DATE) and not usual.is_administrative(name)
        if changes(codes_of(cells[name]), subject).any()
    ]
    first, *others = sorted(names, key=lambda name: (times[name], name)) or [""]
    notes = []
    for name in others:
        if not (cells[name].notna() & cells[first].notna()).any():
            cells = cells.assign(**{first: cells[first].fillna(cells[name])}).drop(columns=name)
            notes.append(f"dates of column {name!r} used where {first!r} is empty")
    return cells, notes
