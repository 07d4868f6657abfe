"""Single subjects, which other tools can split, shuffle and keep in a column of a table."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hdfda.data.curves import Curves


@dataclass(frozen=True, slots=True, repr=False)
class Subject:
    """The curves of the subject at `position` in `source`, which are not copied."""

    source: "Curves"
    position: int

    @property
    def label(self) -> Hashable:
        """The subject's label."""
        return self.source.subjects[self.position]

    def __repr__(self) -> str:
        return f"<curves of {self.label}>"
