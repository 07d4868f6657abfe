"""What a column's header usually means."""

import re
from functools import lru_cache

from hdfda.results.headers import DATES, split_unit, words

_PEOPLE = "(subject|subj|patient|participant|animal|mouse|individual)"
_NUMBER = "(id|number|num|no|nr|n|index|code|cd|name)"
_UNIT = "(second|minute|hour|day|week|month|year)s?"
_SHORT_UNIT = "(ms|s|secs?|mins?|h|hrs?|d|wks?|mo|yrs?)"
_SAMPLING = (
    "(study|visit|lab|sample|sampling|specimen|collection|collected|draw|obs|observation"
    "|measurement|assessment|exam|chart|event|record|clock|followup|fu|elapsed|nominal|actual"
    "|planned|relative|rel|postop)"
)
_TESTS = (
    "(test|labtest|param|parameter|analyte|assay|biomarker|marker|gene|probe|feature|metabolite"
    "|protein|peptide|transcript|taxon|otu|asv|loinc|concept|component|variable)"
)

# Patterns of keys, in order of preference: a group counts only if no column is in an earlier one.
_PATTERNS = {
    "subject": [
        "subject",
        "usubjid",
        f"id|patid|pid|{_PEOPLE}(id)?",
        "recordid",
        f"person(id)?|ptid|mrn|{_PEOPLE}{_NUMBER}",
    ],
    "time": [
        "time",
        f"(time|study|visit)?{_UNIT}",
        "|".join(DATES.split()),
        "t|timepoint",
        f"{_SAMPLING}?(time{_SHORT_UNIT}?|(time)?{_UNIT})|(time|{_UNIT})(since|from|after|post).+"
        f"|(time|hour)ofday|(time|day)of{_SAMPLING}|clock|tod|hhmm|dpi|yearmonth|ady|adtm?|[a-z]{{2}}dtc",
        f"{_SAMPLING}(date|datetime|timestamp|dt|dttm|at|on)|dateof{_SAMPLING}",
        f"a?visit({_NUMBER}|label)?|event(name)?|redcapeventname",
        f"age(in)?({_UNIT})?|ageat{_SAMPLING}",
    ],
    "variable": [
        "variable",
        "parameter|test|testname|gene|channel|analyte|assay|biomarker",
        f"{_TESTS}(name|label|symbol)?|(lab|item)name",
        f"({_TESTS}|lab|item|measure)(id|code|cd|num)|code|idref|ensembl(gene)?(id)?",
    ],
    "value": [
        "value",
        "result|measurement|expression",
        "y",
        "(value|result)(num|numeric|value|asnumber)|(numeric|lab|test)(value|result)|aval",
    ],
    "replicate": [
        "(trial|replicate|replication|repetition|repeat|repl|rep)(id|number|num|no|nr|index)?",
        f"(a|study|treatment)?(period|session|occasion|cycle|phase|sweep|run|block){_NUMBER}?",
    ],
    "site": [f"(study|trial)?(site|centre|center|clinic|hospital|cohort){_NUMBER}?"],
    "specimen": [
        "(specimen|tissue|fluid|biofluid|matrix|material|organ|compartment)(type|name|source)?"
        "|sample(type|matrix|material|source)|bodysite|(lb|pc|pp|mb|is)spec"
    ],
    "design": [f"(arm|group|treatment|trt|sex|gender|batch|plate|diet){_NUMBER}?|trt[0-9]*[pa]n?"],
    "test": ["lab|item|measure"],  # which may as well be a laboratory, or a score
    "remark": ["(abnormal|result)?flags?|comments?|notes?|remarks?"],
    "dose": ["dose|dosage"],
    "unit": ["(result|value|lab|test)?(units?|uom)|unitofmeasure(ment)?"],
    "limit": ["(result|value)?(operator|qualifier|comparator|modifier|sign)"],
}
# The ranks of the headers of a time that have a meaning of their own
PLAIN_TIME, NAMED_UNIT, DATE, TIME_POINT, OTHER_TIME, OTHER_DATE, VISIT, AGE = range(8)
TRIAL, PERIOD = range(2)
OTHER_VARIABLE, CODE = 2, 3

_ANY = re.compile(
    "|".join(
        f"(?P<{role}_{rank}>{pattern})"
        for role, group in _PATTERNS.items()
        for rank, pattern in enumerate(group)
    )
)
_NO_SAMPLING = re.compile(
    "birth|dob|entry|enter|store|result|report|modif|creat|updat|export|receiv|verif|consent|next"
    "|last|prev|due|(?<!att)end|stop|dischar|death|analy|run|assay|expir"
)
_OTHER_CLOCK = re.compile(
    "bed|wake|sleep|onset|meal|dos[ei]|duration|length|total|lap|pace|split|race|finish|react|wait"
)


@lru_cache(2**16)
def meaning(name: str) -> tuple[str, int]:
    """The role that a header suggests, or "", and its rank among the headers of that role."""
    found = _ANY.fullmatch(split_unit(name)[0])
    role, _, rank = (found.lastgroup or "" if found else "_0").partition("_")
    return role, int(rank)


def is_code(name: str) -> bool:
    """Whether a header, such as "sample_id" or "itemid", is that of an id or a code."""
    return meaning(name) == ("variable", CODE) or words(name)[-1:] in [("id",), ("code",), ("seq",)]


def is_bookkeeping(name: str) -> bool:
    """Whether a header is that of an id, a time or a visit number, and so of no measurement."""
    role, rank = meaning(name)
    if role == "time":
        return rank != AGE and split_unit(name)[0] not in ("t", "event")
    return role == "subject" or is_code(name)


def is_design(name: str) -> bool:
    """Whether a header names a part of a study's design, such as an arm or a period."""
    usual = meaning(name)
    return usual[0] in ("site", "specimen", "design") or usual in [
        ("replicate", PERIOD),
        ("time", AGE),
    ]


def is_other_clock(name: str) -> bool:
    """Whether the header of a column like 08:30 says that it is not when the sample was taken."""
    return is_administrative(name) or bool(_OTHER_CLOCK.search(split_unit(name)[0]))


def is_administrative(name: str) -> bool:
    """Whether the header of a date says that it is not the date of the measurement."""
    return bool(_NO_SAMPLING.search(split_unit(name)[0]))
