"""Recognise a table's header, and the role of each column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hdfda.data.headers import BRACKETS, DATES, key, split_unit
from hdfda.data.labels import as_labels, listing, locate
from hdfda.errors import DataError

HEAD_ROWS = 100

_PEOPLE = ["subject", "subj", "patient", "participant", "animal", "mouse", "individual"]
_UNITS = "second minute hour day week month year"
# In order of preference: a group counts only if no column has a name from an earlier one.
_USUAL_NAMES = {
    "subject": [
        ["subject"],
        ["id", "patid", "pid", *_PEOPLE, *(f"{word}id" for word in _PEOPLE)],
        ["usubjid", "recordid"],
    ],
    "time": [
        ["time"],
        [
            f"{start}{unit}{plural}"
            for start in ("", "time", "study", "visit")
            for unit in _UNITS.split()
            for plural in ("", "s")
        ],
        DATES.split(),
        ["t", "timepoint"],
    ],
    "variable": [
        ["variable"],
        ["parameter", "test", "testname", "gene", "channel", "analyte", "assay", "biomarker"],
    ],
    "value": [["value"], ["result", "measurement", "expression"], ["y"]],
    "replicate": [
        [
            f"{word}{end}"
            for word in ("trial", "replicate", "replication", "repetition", "repeat", "repl", "rep")
            for end in ("", "id", "number", "num", "no", "nr", "index")
        ]
    ],
}
_VISIT_NUMBERS = ["visit", "visitnumber", "visitnum", "visitno", "timepoint"]
_NUMERAL = re.compile(r"[-+<>.,]*\d[-+\d.,:/eE ]*")


def is_bookkeeping(name: str) -> bool:
    """Whether a header is that of an id, a time or a visit number, and so of no measurement."""
    bare = split_unit(name)[0]
    groups = [*_USUAL_NAMES["subject"], *_USUAL_NAMES["time"][:-1], _VISIT_NUMBERS]
    return any(bare in group for group in groups)


@dataclass(frozen=True)
class Roles:
    """What is known of the columns before a table is opened.

    Attributes
    ----------
    needed : tuple of str
        The roles that a row must name to be the header.
    given, preferred : dict
        Column names by role: those that must be used, and those to use if they are there.
    """

    needed: tuple[str, ...]
    given: Mapping[str, str | None]
    preferred: Mapping[str, str] = field(default_factory=dict)

    def candidates(self, names: Iterable[str], role: str) -> list[str]:
        """The columns that could have `role`."""
        names, given = list(names), self.given.get(role)
        wanted = self.preferred.get(role) if given is None else given
        if wanted in names:
            return [name for name in names if name == wanted]
        found = [name for name in names if wanted is not None and key(name) == key(wanted)]
        if found or given is not None:
            return found
        taken = {key(name) for name in self.given.values() if name is not None}
        free = [(name, split_unit(name)[0]) for name in names if key(name) not in taken]
        groups = ([name for name, bare in free if bare in group] for group in _USUAL_NAMES[role])
        return next(filter(None, groups), [])

    def find(self, names: Iterable[str], role: str) -> str:
        """The one column that has `role`."""
        names = list(names)
        found = self.candidates(names, role)
        if len(found) == 1:
            return found[0]
        if not found and self.given.get(role) is not None:
            locate(as_labels(names).unique(), [self.given[role]], "column")
        cause = f"{listing(found)} could each be the" if found else "There is no"
        raise DataError(
            f"{cause} {role} column. The columns are {listing(names)}; "
            f"name the right one with {role}= (--{role} on the command line)."
        )

    def assign(self, names: Iterable[str]) -> dict[str, str]:
        """The subject and time columns, and those of variable and value if the table is long."""
        names = list(names)
        columns = {role: self.find(names, role) for role in ("subject", "time")}
        others = [name for name in names if name and name not in columns.values()]
        variables = self.candidates(others, "variable")
        has_value = self.given["value"] is not None or self.candidates(others, "value")
        if self.given["variable"] is not None or (variables and (has_value or len(others) <= 2)):
            columns["variable"] = self.find(names, "variable")
            left = [name for name in others if name != columns["variable"]]
            is_plain = len(left) == 1 and not has_value
            columns["value"] = left[0] if is_plain else self.find(names, "value")
        if len(set(columns.values())) < len(columns):
            raise DataError(f"One column has two roles in {columns}. Give each role its own.")
        return columns

    def fit(self, row: Sequence[str]) -> bool:
        """Whether a row names every needed column."""
        return all(self.candidates(row, role) for role in self.needed)

    def split_head(self, head: Sequence[Sequence[str]]) -> tuple[int, int]:
        """Positions among a table's first rows of its header, and of its first row of data.

        Titles may come before the header, and a row of units after it. If no row fits, the
        fullest stands in, so that the error to come lists its cells.
        """
        filled = [sum(map(bool, row)) for row in head]
        by_size = sorted(range(len(head)), key=lambda i: -filled[i])
        worded = [i for i in by_size if 2 * _count_numerals(head[i]) <= filled[i]]
        header = next((i for i in worded + by_size if self.fit(head[i])), (worded + by_size)[0])
        return header, header + 1 + self._are_units(head[header], head[header + 1 : header + 2])

    def _are_units(self, names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
        """Whether the row below the header, if any, has no subject, no time and no number."""
        if not below or not self.fit(names) or _count_numerals(below[0]):
            return False
        cells = dict(zip(names, below[0], strict=False))
        subject, *time = (cells.get(self.candidates(names, role)[0], "") for role in self.needed)
        return not re.search(r"\w", BRACKETS.sub("", subject)) and not re.search(r"\d", str(time))


def _count_numerals(row: Sequence[str]) -> int:
    return sum(bool(_NUMERAL.fullmatch(cell)) for cell in row)
