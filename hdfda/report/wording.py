"""Numbers, times and shapes in the words of a sentence."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from hdfda.components.result import FPCA
from hdfda.model.families import Binary
from hdfda.report.estimates import family_of
from hdfda.report.findings import Course
from hdfda.results.history import LOG
from hdfda.results.labels import position

STAY = "stay"  # how the words for a component of level begin

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LEAST_P = 0.0001
_ORDINAL_UNITS = ("minutes", "hours", "days", "weeks", "months", "years")  # as in "day 5"
_SLIGHT = 0.25  # of a component's largest size, under which a stretch is not put into words
_UNEVEN = 1.5  # the ratio of its sizes in two halves of the time, from which that is told


def number(value: float, digits: int = 3) -> str:
    """With at least `digits` significant ones, and every one before the point."""
    if np.isnan(value):
        return "\N{EN DASH}"
    if np.isinf(value):
        return "-\N{INFINITY}" if value < 0 else "\N{INFINITY}"
    if value and not 1e-7 <= abs(value) < 1e12:
        factor, power = f"{value:.{digits - 1}e}".split("e")
        raised = str(int(power)).translate(_SUPERSCRIPTS)
        return f"{float(factor):g} \N{MULTIPLICATION SIGN} 10{raised}"
    if abs(rounded := float(f"{value:.{digits}g}")) >= 10**digits:
        return f"{value:,.0f}"
    return np.format_float_positional(rounded + 0.0, trim="-")


def span(values: Any) -> str:
    """The least and the greatest of some numbers."""
    return " to ".join(dict.fromkeys(map(number, (np.min(values), np.max(values)))))


def percent(share: float) -> str:
    """A share in whole percent, which says 0% or 100% only if it is so."""
    if 0 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def chance(value: float, name: str = "") -> str:
    """A p-value or a q-value, such as "0.012" or "< 0.0001"; or with its `name`, "q = 0.012"."""
    if value < _LEAST_P:
        return f"{name} < {_LEAST_P}".strip()
    return f"{name} = " * bool(name) + number(value, 2)


@dataclass(frozen=True)
class TimeWords:
    """Writes times to three digits of the domain's `length`, after a `noun` such as "day"."""

    noun: str
    length: float

    @classmethod
    def of(cls, pca: FPCA) -> "TimeWords":
        """Those of an analysis: by the column's name, or by the unit if that name is "time"."""
        clock, name = pca.curves.history.clock, pca.time_label.partition(" (")[0]
        if clock.origin or name.lower() == "time":
            is_counted = clock.unit in _ORDINAL_UNITS and not pca.curves.history.time_ranges
            name = str(clock.unit)[:-1] if is_counted else "time"
        return cls(name, float(np.ptp(pca.grid)))

    def bare(self, times: Any) -> str:
        """A time or a range, wherever the origin is. It has no commas, as a time may be a year."""
        decimals = max(2 - math.floor(math.log10(self.length)), 0)
        ends = (round(float(end), decimals) + 0.0 for end in (np.min(times), np.max(times)))
        return " to ".join(dict.fromkeys(number_in_full(end) for end in ends))

    def named(self, times: Any) -> str:
        """Such as "day 30", or "age 8 to 14"."""
        return f"{self.noun} {self.bare(times)}"


def number_in_full(value: float, digits: int = 15) -> str:
    """A number that was typed or rounded, with all its digits and no exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def course_in_words(pca: FPCA, name: Hashable, course: Course, times: TimeWords) -> str:
    """What follows a variable's name: "rises by 3.2, from 3.1 at day 0 to 6.3 at day 90"."""
    scale, steps = pca.curves.history.scale(name), np.diff(course.means)
    family = family_of(pca, position(pca.variables, name))
    is_share = isinstance(family, Binary) and (family.least, family.most) == (0, 1)
    *texts, size = [*map(percent, course.means), ""] if is_share else _aligned(course.means)
    points = [f"{text} at {times.named(t)}" for text, t in zip(texts, course.times, strict=True)]
    verbs = ["rises" if step > 0 else "falls" for step in steps]
    amount = f" by {size}," if size and len(steps) == 1 else ""
    text = f"{verbs[0]}{amount} from {points[0]} to {points[1]}"
    text += "".join(f", then {a} to {b}" for a, b in zip(verbs[1:], points[2:], strict=True))
    if len(scale) == 1 and scale[0][0] == LOG:
        undone = " to ".join(_aligned(np.exp(course.means) - scale[0][1])[:-1])
        return f"{text}. In the units of the data, the geometric mean goes from {undone}"
    return text


def _aligned(values: np.ndarray) -> list[str]:
    """The values and then their first step, to the place at which the least step has two digits."""
    decimals = max(1 - math.floor(math.log10(abs(np.diff(values)).min())), 0)
    values = values.round(decimals) + 0.0
    numbers = [*values, abs(values[1] - values[0])]
    if decimals > 8 or abs(values).max() >= 1e12:
        return [number(own, 6) for own in numbers]
    return [f"{own:,.{decimals}f}" for own in numbers]


def shape_in_words(grid: np.ndarray, function: np.ndarray, times: TimeWords) -> str:
    """What sets a component's high scorers apart, such as "stay higher throughout"."""
    sizes = function / abs(function).max()
    peak = abs(sizes).argmax()
    side, other = ("higher", "lower") if sizes[peak] > 0 else ("lower", "higher")
    sizes = sizes * sizes[peak]
    clear = np.flatnonzero(abs(sizes) >= _SLIGHT)
    runs = [list(run) for _, run in groupby(clear, key=lambda i: sizes[i] > 0)]
    if sizes.min() > 0 and 2 * len(clear) >= len(sizes):
        early, late = (part.mean() for part in np.split(sizes, [len(sizes) // 2]))
        trend = ", more so later" if late > early else ", more so early on"
        return f"{STAY} {side} throughout" + trend * bool(max(early / late, late / early) > _UNEVEN)
    if len(runs) == 1:
        if len(clear) > 1 and np.ptp(clear) < len(clear):  # one unbroken stretch
            return f"are {side} mainly from {times.named(grid[clear])}"
        return f"are {side} at times, most of all near {times.named(grid[peak])}"
    first, second = (side, other) if sizes[clear[0]] > 0 else (other, side)
    turns = [_crossing(grid, sizes, int(run[-1])) for run in runs[:-1]]
    if len(runs) == 2:
        return f"are {first} before {times.named(turns[0])}, and {second} after"
    if len(runs) == 3:
        return f"are {second} from {times.named(turns)}, and {first} before and after"
    return f"are {first} and {second} by turns, changing sides {len(turns)} times"


def _crossing(grid: np.ndarray, values: np.ndarray, start: int) -> float:
    """The first time after the position `start` at which the `values` change sign."""
    after = start + int(np.argmax(values[start:] * values[start] < 0))
    share = values[after - 1] / (values[after - 1] - values[after])
    return float(grid[after - 1] + share * (grid[after] - grid[after - 1]))
