"""What was done to a set of observations, so that new ones can be treated alike."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from hdfda.data.clock import Clock
from hdfda.data.labels import listing


@dataclass(frozen=True, eq=False)
class History:
    """How curves were read and transformed. It stays with every result that is fitted to them.

    Attributes
    ----------
    columns : dict
        The file's column for each role.
    missing, censored, date_format
        As they were given to `hdfda.read`.
    clock : Clock
    logged : tuple of labels
        The variables on the log scale, once for each time that the logarithm was taken.
    time_ranges : tuple of (label, first time, length)
        What `Curves.rescale_time` mapped to [0, 1]; empty if it was not used.
    notes : tuple of str
        Which columns were used for what, and which rows were dropped and why.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    censored: str = "refuse"
    date_format: str | None = None
    clock: Clock = field(default_factory=Clock)
    logged: tuple[Hashable, ...] = ()
    time_ranges: tuple[tuple[Hashable, float, float], ...] = ()
    notes: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        """The account that a summary prints."""
        lines = list(self.notes)
        if self.clock != Clock():
            lines.append(f"times are {self.clock}" if self.clock.unit else str(self.clock))
        if self.logged:
            lines.append(f"on the log scale: {listing(self.logged)}")
        if self.time_ranges:
            lines.append("each variable's times rescaled to [0, 1]")
        return lines
