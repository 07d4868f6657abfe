"""Recognise a table's header, and the role of each column."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hdfda.errors import DataError
from hdfda.io.vocabulary import TIME_POINT, is_design, meaning
from hdfda.results.headers import BRACKETS, key
from hdfda.results.labels import as_labels, listing, locate

HEAD_ROWS = 100

_NUMERAL = re.compile(r"[-+<>.,]*\d[-+\d.,:/eE ]*")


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

    def giving(self, **names: str | None) -> "Roles":
        """These roles, with some columns given anew."""
        return replace(self, given={**self.given, **names})

    def is_free(self, name: str) -> bool:
        """Whether no role has been given the column `name`."""
        return all(own is None or key(own) != key(name) for own in self.given.values())

    def is_stated(self, names: Iterable[str], role: str) -> bool:
        """Whether `role` is given, or its preferred column is there and has no other role."""
        if self.given.get(role) is not None:
            return True
        wanted = self.preferred.get(role)
        return wanted is not None and self.is_free(wanted) and key(wanted) in map(key, names)

    def candidates(self, names: Iterable[str], role: str) -> list[str]:
        """The columns that could have `role`."""
        names = list(names)
        if self.is_stated(names, role):
            wanted = self.given.get(role)
            wanted = self.preferred[role] if wanted is None else wanted
            exact = [name for name in names if name == wanted]
            return exact or [name for name in names if key(name) == key(wanted)]
        usual = [name for name in names if meaning(name)[0] == role and self.is_free(name)]
        best = min((meaning(name) for name in usual), default=None)
        return [name for name in usual if meaning(name) == best]

    def find(self, names: Iterable[str], role: str) -> str:
        """The one column that has `role`."""
        names = list(names)
        found = self.candidates(names, role)
        if len(found) == 1:
            return found[0]
        if not found and self.given.get(role) is not None:
            locate(as_labels(names).unique(), [self.given[role]], "column")
        raise self.refusal(names, role, found)

    def refusal(self, names: Iterable[str], role: str, found: Sequence[str] = ()) -> DataError:
        """The error for a `role` that has no column, or the several that were `found`."""
        cause = f"{listing(found)} could each be the" if found else "There is no"
        return DataError(
            f"{cause} {role} column. The columns are {listing(names)}; "
            f"name the right one with {role}=."
        )

    def long_roles(self, others: Sequence[str]) -> dict[str, str]:
        """The columns of variable and value among the `others`, or none if the table is wide."""
        variables = self.candidates(others, "variable")
        has_value = self.given["value"] is not None or self.candidates(others, "value")
        left = [name for name in others if name not in variables]
        unnamed = [
            name
            for name in left
            if self.is_free(name) and not is_design(name)
            if meaning(name)[0] not in ("replicate", "unit", "time", "variable")
        ] or left
        if self.given["variable"] is None and not (variables and (has_value or len(unnamed) <= 1)):
            return {}
        variable = self.find(others, "variable")
        is_plain = len(unnamed) == 1 and not has_value
        return {
            "variable": variable,
            "value": unnamed[0] if is_plain else self.find(others, "value"),
        }

    def label_columns(self, names: Sequence[str]) -> list[str]:
        """The columns whose cells are labels, in which 007 is not 7."""
        roles = ("subject", "variable", "replicate", "site", "specimen")
        found = [name for role in roles for name in self.candidates(names, role)]
        is_unnamed = not self.candidates(names, "subject") or "redcap_event_name" in names
        return found + list(names[:is_unnamed])

    def fit(self, row: Sequence[str]) -> bool:
        """Whether a row names every needed column."""
        return all(self.candidates(row, role) for role in self.needed)

    def fit_well(self, row: Sequence[str]) -> bool:
        """Whether a row fits by a plain time, and not by one that subjects have too, like age."""
        if "time" not in self.needed or self.is_stated(row, "time"):
            return self.fit(row)
        return self.fit(row) and meaning(self.candidates(row, "time")[0])[1] <= TIME_POINT

    def split_head(self, head: Sequence[Sequence[str]]) -> tuple[int, int]:
        """Positions among a table's first rows of its header, and of its first row of data.

        Titles may come before the header, and a row of units after it. If no row fits, the
        fullest stands in, so that the error to come lists its cells.
        """
        filled = [sum(map(bool, row)) for row in head]
        by_size = sorted(range(len(head)), key=lambda i: -filled[i])
        worded = [i for i in by_size if 2 * _count_numerals(head[i]) <= filled[i]]
        fitting = (i for i in worded + by_size if self.fit(head[i]))
        # A table with its times in the header names only the subjects, or only the variables.
        partly = (
            i
            for role in ("subject", "variable")
            for i in by_size
            if 2 * filled[i] > max(filled) and self.candidates(head[i], role)
            if not any(above < i and filled[above] >= filled[i] - 1 for above in worded)
        )
        header = next(itertools.chain(fitting, partly), (worded + by_size)[0])
        return header, header + 1 + self._are_units(head[header], head[header + 1 : header + 2])

    def _are_units(self, names: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
        """Whether the row below the header, if any, has no subject, no time and no number."""
        if not below or not self.candidates(names, "subject") or _count_numerals(below[0]):
            return False
        cells = dict(zip(names, below[0], strict=False))
        subject, *time = (
            cells.get(name, "")
            for role in ("subject", *self.needed[1:])
            for name in self.candidates(names, role)[:1]
        )
        return not re.search(r"\w", BRACKETS.sub("", subject)) and not re.search(r"\d", str(time))


def _count_numerals(row: Sequence[str]) -> int:
    return sum(bool(_NUMERAL.fullmatch(cell)) for cell in row)
