"""What the name of a column says: its plain form, its unit, and whether it holds dates."""

import re
from collections.abc import Hashable
from functools import lru_cache

from hdfda.results.clock import UNIT_OF

DATES = "date datetime timestamp charttime visitdate sampledate collectiondate testdate"
BRACKETS = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


@lru_cache(2**16, typed=True)
def key(name: Hashable) -> str:
    """A name without the letter case, spaces and joining marks that do not change its meaning."""
    return re.sub(r"[\s_.-]+", "", str(name).casefold())


@lru_cache(2**16)
def split_unit(name: str) -> tuple[str, str]:
    """The keys of a header's name and of what follows it in brackets, as in "Time (h)"."""
    brackets = BRACKETS.search(name)
    return (key(name[: brackets.start()]), key(brackets[1])) if brackets else (key(name), "")


@lru_cache(2**16)
def words(name: str) -> tuple[str, ...]:
    """The words of a header such as "LabDate" or "lab_date (UTC)", less what is in brackets."""
    return tuple(map(str.casefold, _WORD.findall(BRACKETS.sub("", name))))


def is_date_name(name: str) -> bool:
    """Whether a header says that its column holds dates."""
    return split_unit(name)[0] in DATES.split() or bool({"date", "datetime"} & set(words(name)))


def unit_in_header(name: str) -> str | None:
    """The unit that a header such as "time_h", "days_since_dose" or "Time (h)" names, if any."""
    bare, bracketed = split_unit(name)
    if bare == "dpi":  # days post infection
        return "days"
    named = [UNIT_OF[word] for word in words(name) if word in UNIT_OF and len(word) > 2]
    unit = UNIT_OF.get(bracketed) or UNIT_OF.get(re.sub("^(time|study|visit)(?!s$)", "", bare))
    return unit or (named[0] if len(named) == 1 and "of" not in words(name) else None)
