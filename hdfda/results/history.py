"""What was done to a set of observations, so that new ones can be treated alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hdfda.results.clock import Clock
from hdfda.results.labels import listing

LOG, CLR, PREVALENT, RESCALE_TIME = "log", "clr", "prevalent", "rescale_time"


class Step(NamedTuple):
    """One transformation of curves.

    Attributes
    ----------
    method : str
        The name of the method of `Curves`.
    variables : tuple of labels
        Those that it transformed, or for a prevalence filter those that it kept.
    setting : float
        The offset of a logarithm or log ratio, or the share of a prevalence filter.
    """

    method: str
    variables: tuple[Hashable, ...] = ()
    setting: float = 0.0

    def __str__(self) -> str:
        added = f", after adding {self.setting:g}" if self.setting else ""
        if self.method == LOG:
            return f"on the log scale{added}: {listing(self.variables)}"
        if self.method == CLR:
            return f"centred log ratios of {len(self.variables):,} variables{added}"
        if self.method == PREVALENT:
            return (
                f"kept the {len(self.variables):,} variable(s) that are not zero in at least "
                f"{100 * self.setting:g}% of their observations"
            )
        return "each variable's times rescaled to [0, 1]"


@dataclass(frozen=True, eq=False)
class History:
    """How curves were read and transformed. It stays with every result that is fitted to them.

    Attributes
    ----------
    columns : dict
        The file's column for each role.
    missing, censored, date_format, visit_times
        As they were given to `hdfda.read`.
    clock : Clock
    logged : tuple of labels
        The variables on the log scale, once for each time that the logarithm was taken.
    time_ranges : tuple of (label, first time, length)
        What `Curves.rescale_time` mapped to [0, 1]; empty if it was not used.
    notes : tuple of str
        Which columns were used for what, and which rows were dropped and why.
    steps : tuple of Step
        The transformations, in the order in which they were done. By default they are those
        that `logged` and `time_ranges` imply.
    is_pooled : bool
        Whether the user asked to pool rows that other columns tell apart.
    covariates : tuple of str
        The file's columns that were read as covariates.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    censored: str = "keep"
    date_format: str | None = None
    clock: Clock = field(default_factory=Clock)
    logged: tuple[Hashable, ...] = ()
    time_ranges: tuple[tuple[Hashable, float, float], ...] = ()
    notes: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    visit_times: Mapping[str, float | str | None] = field(default_factory=dict)
    is_pooled: bool = False
    covariates: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A saved file holds the steps as plain tuples, and none before format 3.
        steps = tuple(Step(*step) for step in self.steps) or self._implied_steps()
        object.__setattr__(self, "steps", steps)

    def after(self, step: Step) -> "History":
        """A longer history, which ends with `step`."""
        logged = self.logged + (step.variables if step.method == LOG else ())
        return replace(self, logged=logged, steps=(*self.steps, step))

    @property
    def composition(self) -> tuple[Hashable, ...]:
        """The variables that log ratios were taken over, including any that were dropped later."""
        return next((step.variables for step in self.steps if step.method == CLR), ())

    def scale(self, variable: Hashable) -> tuple[tuple[str, float], ...]:
        """The method and the offset of each step that changed a variable's values."""
        return self._scales.get(variable, ())

    def label(self, variable: Hashable, name: str | None = None) -> str:
        """A variable, or a `name` for it, on its scale: "log bili", "log(eggs + 1)", "clr otu7"."""
        text = str(variable) if name is None else name
        for method, offset in self.scale(variable):
            if method == LOG and offset:
                text = f"log({text} {'+' if offset > 0 else '-'} {abs(offset):g})"
            else:
                text = f"{method} {text}"
        return text

    def lines(self) -> list[str]:
        """The account that a summary prints."""
        lines = list(self.notes)
        if self.clock != Clock():
            lines.append(f"times are {self.clock}" if self.clock.unit else str(self.clock))
        return lines + [str(step) for step in self.steps]

    @cached_property
    def _scales(self) -> dict[Hashable, tuple[tuple[str, float], ...]]:
        scales: dict[Hashable, tuple[tuple[str, float], ...]] = defaultdict(tuple)
        for method, variables, offset in self.steps:
            for name in variables if method in (LOG, CLR) else ():
                scales[name] += ((method, offset),)
        return dict(scales)

    def _implied_steps(self) -> tuple[Step, ...]:
        counts = Counter(self.logged)
        logs = [
            Step(LOG, tuple(name for name, count in counts.items() if count > done))
            for done in range(max(counts.values(), default=0))
        ]
        return (*logs, Step(RESCALE_TIME)) if self.time_ranges else tuple(logs)
