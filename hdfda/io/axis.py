"""Choose the column of times, and check the choice against the others that look like one."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hdfda.errors import DataError
from hdfda.io import vocabulary as usual
from hdfda.io.columns import Roles
from hdfda.io.groups import changes, codes_of
from hdfda.io.times import Times, seems_hhmm
from hdfda.results.headers import is_date_name, split_unit, unit_in_header, words

_UNNAMED_CLOCK = usual.AGE + 1  # like 08:30 under any header: at most the time of day
_A_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{4}|\d\d)|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{4}"
    r"|\d\d?-[A-Za-z]{3}-\d\d|[A-Za-z]{3,9} \d\d?, \d{4})($|[ T:,])"
)
_A_CLOCK = re.compile(r"\d\d?:\d\d")
_TIME_WORDS = {"date", "time", "day", "hour", "datetime", "of", "dt", "tm"}


def time_like(cells: pd.DataFrame) -> dict[str, int]:
    """The columns whose header or first cell is that of a time, each with its rank."""
    meanings = zip(cells.columns, map(usual.meaning, cells.columns), strict=True)
    ranks = {name: rank for name, (role, rank) in meanings if role == "time"}
    worded = [j for j, dtype in enumerate(cells.dtypes) if dtype.kind not in "iuf"]
    top = cells.iloc[:200].to_numpy(object)[:, worded] if worded else np.empty((1, 0))
    first = top[pd.notna(top).argmax(axis=0), np.arange(len(worded))]
    for name, cell in zip(cells.columns[worded].tolist(), first, strict=True):
        if name and (isinstance(cell, datetime.date) or _A_DATE.match(str(cell).strip())):
            ranks[name] = min(ranks.get(name, usual.OTHER_DATE), usual.OTHER_DATE)
        elif name and (isinstance(cell, datetime.timedelta) or _A_CLOCK.match(str(cell).strip())):
            ranks.setdefault(name, _UNNAMED_CLOCK)
    return ranks


@dataclass
class Axis:
    """The choice of a table's times.

    Attributes
    ----------
    subject : ndarray of shape (n_rows,)
        A code for each row's subject.
    ranks : dict
        What `time_like` gives.
    parse : callable
        Reads the column of a name as times.
    """

    cells: pd.DataFrame
    roles: Roles
    subject: np.ndarray
    ranks: dict[str, int]
    parse: Callable[[str], Times]
    _numbers: dict[str, np.ndarray | None] = field(default_factory=dict)

    def choose(self) -> dict[str, str]:
        """The column for the role time, and that for time_of_day if one is to be added to it."""
        stated = {
            role: self.roles.find(self.cells.columns, role)
            for role in ("time", "time_of_day")
            if self.roles.is_stated(self.cells.columns, role)
        }
        if len(stated) == 2:
            return stated
        names = [
            name
            for name, rank in self.ranks.items()
            if self.roles.is_free(name) and name not in stated.values()
            if rank != usual.OTHER_DATE or not usual.is_administrative(name)
        ]
        if self.cells.columns[self.cells.columns.isin(names)].has_duplicates:
            self.roles.find(self.cells.columns, "time")
            names = [name for name in names if self.cells.columns.tolist().count(name) == 1]
        if "time" in stated:
            is_clock = bool(names) and self.parse(stated["time"]).is_clock
            return (is_clock and self._with_day(stated["time"], self._moving(names))) or stated
        usable = [name for name in names if self.ranks[name] <= usual.OTHER_DATE]
        moving = names if len(names) < 2 else self._moving(names)
        best = self._first([name for name in usable if name in moving] or usable or names)
        if not best or (not usable and not self._is_last_resort(best[0])):
            raise self.roles.refusal(self.cells.columns, "time")
        if len(names) == 1 and self.ranks[best[0]] != usual.OTHER_DATE:
            found = {"time": best[0], **stated}
        else:
            found = stated | self._checked(best, moving, is_day_only=bool(stated))
        if "time_of_day" not in found and self.parse(found["time"]).is_clock:
            self._check_one_day(found["time"])
        return found

    def _check_one_day(self, clock: str) -> None:
        """Refuse times of day as the axis, if any column that speaks of days changes too."""
        for name in self.cells.columns.drop_duplicates(keep=False).drop(clock).tolist():
            is_dated = self.ranks.get(name) in (usual.DATE, usual.OTHER_DATE)
            is_counted = unit_in_header(name) in ("days", "weeks", "months", "years")
            is_rival = (is_dated or is_counted) and self.roles.is_free(name) and self._changes(name)
            if is_rival and (self._days(name) is None or not self._is_elapsed(clock, name)):
                raise _disagreement(clock, name)

    def _checked(self, best: list[str], moving: list[str], is_day_only: bool) -> dict[str, str]:
        """The roles, given the `best` columns by their headers and all that are `moving`."""
        name = best[0]
        if self.ranks[name] == usual.OTHER_DATE and not usual.meaning(name)[0]:
            is_repeated = len(self.subject) > self.subject.max() + 1
            if not (self._changes(name) if is_repeated else is_date_name(name)):
                raise self.roles.refusal(self.cells.columns, "time")
        found = None
        for own in [] if is_day_only else best:
            found = found or self._with_day(own, moving) or self._with_clock(own, moving)
        if found is None and len(best) == 2:  # a date, and the same date with its time
            finer = [own for own in best if self._refines(own, *(set(best) - {own}))]
            best = finer or best
        found = found or {"time": best[0]}
        if len(best) > 1 and not set(best) <= set(found.values()):
            raise self.roles.refusal(self.cells.columns, "time", best)
        name = found["time"]
        is_clock = self.parse(name).is_clock
        for other in moving:
            rank = self.ranks[other]
            is_rival = rank in (usual.TIME_POINT, usual.VISIT) if is_clock else False
            is_rival |= rank <= usual.OTHER_DATE and rank != usual.TIME_POINT
            if is_rival and other not in found.values() and name in moving:
                self._check_rival(name, other)
        return found

    def _check_rival(self, name: str, other: str) -> None:
        own = self.parse(name)
        if self._days(other) is None:
            is_other_axis = own.is_clock
        elif self.parse(other).is_clock:
            is_other_axis = False
        elif self._falls(name, other):
            is_other_axis = True
        else:  # bare numbers may only count the visits
            is_bare = own.unit is None and own.times.dtype.kind == "f"
            is_other_axis = is_bare and not self._is_proportional(name, other)
        if is_other_axis:
            raise _disagreement(name, other)

    def _with_day(self, clock: str, moving: list[str]) -> dict[str, str] | None:
        """The roles, if `clock` is the time of day of some column of dates or days."""
        if not self._may_be_clock(clock):
            return None
        days = [name for name in moving if name != clock and self._is_day(name, clock)]
        if not days and self.parse(clock).is_clock:  # each subject was seen on one date
            days = [n for n, rank in self.ranks.items() if rank == usual.DATE and n != clock]
            days = [n for n in days if self.roles.is_free(n) and self._is_day(n, clock)]
            return {"time": days[0], "time_of_day": clock} if days else None
        days = [name for name in days if _stem(name) == _stem(clock) != set()] or days
        days = [name for name in days if self.ranks[name] == usual.DATE][:1] or self._first(days)
        if len(days) > 1:
            raise self.roles.refusal(self.cells.columns, "time", days)
        if not days or self._is_elapsed(clock, days[0]):
            return None
        return {"time": days[0], "time_of_day": clock}

    def _with_clock(self, day: str, moving: list[str]) -> dict[str, str] | None:
        """The roles, if `day` holds whole days and some column their time of day."""
        clocks = [
            name
            for name in moving
            if self.ranks[name] <= usual.OTHER_TIME or not usual.is_other_clock(name)
            if name != day and self._may_be_clock(name)
        ]
        if not clocks or not self._is_day(day) or np.nansum(self._known_days(day) % 1):
            return None
        clocks = [name for name in clocks if _stem(name) == _stem(day)] or self._first(clocks)
        if len(clocks) > 1 or self._is_elapsed(clocks[0], day):
            return None
        return {"time": day, "time_of_day": clocks[0]}

    def _may_be_clock(self, name: str) -> bool:
        if self._days(name) is None:
            return False
        own = self.parse(name)
        if own.times.dtype.kind != "f":
            return own.is_clock
        if words(name)[-1:] == ("hour",) or split_unit(name)[0] == "hourofday":
            return bool(own.times.min() >= 0 and own.times.max() <= 24)
        return own.unit is None and seems_hhmm(own.times)

    def _is_day(self, name: str, clock: str | None = None) -> bool:
        """Whether a column holds dates or whole days. Beside a `clock`, it must be readable."""
        if self.ranks.get(name, 0) > usual.VISIT:
            return False
        if clock is not None and self.ranks[name] in (usual.DATE, usual.OTHER_DATE):
            self.parse(name)
        if (days := self._days(name)) is None:
            return False
        own = self.parse(name)
        return own.times.dtype.kind == "M" or (own.unit == "days" and not np.nansum(days % 1))

    def _is_elapsed(self, clock: str, day: str) -> bool:
        """Whether what could be a time of day runs on across the days, as hours since a dose do."""
        if self._falls(clock, day):
            return False
        own = self._known_days(clock)
        scale = 24 if self.parse(clock).times.dtype.kind == "f" and np.nanmax(own) <= 24 else 1
        table = pd.DataFrame({"own": own, "lag": own / scale - self._known_days(day)})
        least, most = (table.groupby(self.subject).agg(how) for how in ("min", "max"))
        keeps_pace = (most["lag"] - least["lag"] < 1).all() and not self.parse(clock).is_clock
        return bool(keeps_pace or (least["own"] == 0).mean() > 0.5)

    def _is_last_resort(self, name: str) -> bool:
        """Whether a column of visits or ages can serve. The number of a visit is no time."""
        if self.ranks[name] == usual.VISIT:
            return self.parse(name).is_labelled
        return self.ranks[name] == usual.AGE and self._changes(name) > 0

    def _falls(self, name: str, other: str) -> bool:
        """Whether `name` falls at over a tenth of the steps by which `other` rises in a subject."""
        subject, rising, own = self._pairs(other, name).to_numpy().T
        is_step = (subject[1:] == subject[:-1]) & (rising[1:] > rising[:-1])
        return bool(10 * (own[1:] < own[:-1])[is_step].sum() > is_step.sum())

    def _is_proportional(self, name: str, other: str) -> bool:
        """Whether two columns are one time in two units, apart from small shifts of the visits."""
        pairs = self._pairs(name, other).set_index("subject")
        x, y = (pairs - pairs.groupby("subject").transform("mean")).to_numpy().T
        sums = pd.DataFrame({"xy": x * y, "xx": x * x, "yy": y * y}).groupby(pairs.index).sum()
        return not (sums["xy"] ** 2 / (sums["xx"] * sums["yy"])).median() < 0.95

    def _refines(self, name: str, other: str) -> bool:
        own, coarse = self._days(name), self._days(other)
        if own is None or coarse is None or self.parse(name).times.dtype.kind != "M":
            return False
        is_same = (np.floor(own) == coarse) | np.isnan(coarse)
        return bool(is_same.all() and np.nansum(own % 1))

    def _pairs(self, first: str, second: str) -> pd.DataFrame:
        columns = {"subject": self.subject, 0: self._known_days(first), 1: self._known_days(second)}
        return pd.DataFrame(columns).dropna().drop_duplicates().sort_values(list(columns))

    def _days(self, name: str) -> np.ndarray | None:
        """A column as plain numbers, in days if it holds dates or durations; None if unreadable."""
        if name not in self._numbers:
            try:
                self._numbers[name] = self._known_days(name)
            except DataError:
                self._numbers[name] = None
        return self._numbers[name]

    def _known_days(self, name: str) -> np.ndarray:
        times = self.parse(name).local
        times = times - pd.Timestamp(0) if times.dtype.kind == "M" else times
        return (times / pd.Timedelta(days=1) if times.dtype.kind == "m" else times).to_numpy()

    def _changes(self, name: str) -> int:
        return int(changes(codes_of(self.cells[name]), self.subject).sum())

    def _moving(self, names: list[str]) -> list[str]:
        """The columns that change within subjects, and not only by a few slips of the pen."""
        counts = {name: self._changes(name) for name in names}
        return [name for name in names if 10 * counts[name] > max(counts.values())]

    def _first(self, names: list[str]) -> list[str]:
        best = min(map(self.ranks.__getitem__, names), default=0)
        return [name for name in names if self.ranks[name] == best]


def _disagreement(name: str, other: str) -> DataError:
    return DataError(
        f"The columns {name!r} and {other!r} both look like times, and they disagree. Name the "
        "right one with time=. If one is the hour of the other's day, name it with time_of_day=; "
        "if the times start again at each of its values, with replicate=."
    )


def _stem(name: str) -> set[str]:
    """What a header says beside "date" or "time", by which the two columns of a pair match."""
    return set(words(name)) - _TIME_WORDS
