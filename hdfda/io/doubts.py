"""Notice what is doubtful in a file that can still be read."""

import re
import unicodedata
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.errors import DataError, HdfdaWarning
from hdfda.io.cells import MISSING, text_of
from hdfda.io.groups import changes
from hdfda.results.clock import CALENDAR, FIRST_VISIT
from hdfda.results.headers import key
from hdfda.results.labels import listing

_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average", "median")


@dataclass
class Account:
    """The `notes` on how the table from `origin` is read, which a summary of the curves prints."""

    origin: str
    notes: list[str]

    def warn(self, note: str, remedy: str = "") -> None:
        """Add a note, and warn of it."""
        self.notes.append(note)
        warn(f"{note[0].upper()}{note[1:]}.{remedy}")


def without_notes(cells: pd.DataFrame, subject: str) -> tuple[pd.DataFrame, list[str]]:
    """Leave out what is written below the data: footnotes, and a row of totals."""
    tail = cells.iloc[-20:]
    ids = [text_of(cell) if pd.notna(cell) else "" for cell in tail[subject]]
    is_total = np.array([key(text).rstrip(":") in _SUMMARIES for text in ids])
    is_total &= ~pd.Index(ids).duplicated(keep=False)
    filled = tail.notna().to_numpy()
    is_note = filled[:, 0] & ~filled[:, 1:].any(axis=1) & (cells.shape[1] > 1)
    is_note &= [
        len(text_of(cell).split()) > 1 or not key(cell).isalnum() for cell in tail.iloc[:, 0]
    ]
    count = int(np.cumprod((is_total | is_note)[::-1]).sum())
    if count in (0, len(cells)):
        return cells, []
    notes = dropped_note(cells.index[-count:], "a note or a total below the data")
    warn(f"{notes[0].capitalize()}.")
    return cells.iloc[:-count], notes


def dropped_note(rows: pd.Index, reason: str) -> list[str]:
    """A line for the summary about these `rows`, if there are any."""
    word = "line" if rows.name == "line" else "row"
    return [f"dropped {word} {listing(rows, 5)} ({reason})"] if len(rows) else []


def warn(message: str) -> None:
    """Warn of something doubtful in a file."""
    warnings.warn(message, HdfdaWarning, stacklevel=3)


def warn_of_near_twins(kind: str, labels: pd.Index) -> None:
    """Warn of labels that may be one label, typed in two ways."""
    if pd.api.types.is_numeric_dtype(labels):
        return
    plain = pd.Index([unicodedata.normalize("NFKC", str(label)) for label in labels.tolist()])
    twins = labels[plain.str.casefold().str.rstrip(".").duplicated(keep=False)]
    if len(twins):
        warn(
            f"The {kind}s {listing(twins)} differ only in letter case or form, and are kept "
            "apart. If they are the same, spell them alike."
        )


def check_units(column: pd.Series, variables: np.ndarray, names: pd.Index) -> None:
    """Refuse a variable with several units in `column`.

    `variables` gives each row's position among the `names`, or -1 if it has no value.
    """
    codes, distinct = pd.factorize(column)
    plain = [_plain_unit(text_of(cell)) for cell in distinct]
    units = np.append(pd.factorize(np.array(plain, dtype=object))[0], -1)[codes]
    if (is_mixed := changes(units, variables)).any():
        first = np.argmax(is_mixed)
        found = sorted(map(text_of, column[(variables == first) & (units >= 0)].unique()))
        raise DataError(
            f"Variable {listing(names[np.flatnonzero(is_mixed)])} has more than one unit in column "
            f"{column.name!r}, such as {listing(found, 3)}. Nothing is converted: put each "
            "variable's values in one unit, leave it out with variables=, or read a "
            f"variable for each unit with specimen={column.name!r}."
        )


def _plain_unit(text: str) -> str | None:
    plain = re.sub(r"\s", "", unicodedata.normalize("NFKC", text).casefold())
    return None if text in MISSING else re.sub("\u03bc|mc(?=g)|iu", "u", plain)


def warn_if_staggered(times: np.ndarray, subjects: pd.Series) -> None:
    """Warn if calendar times differ more between subjects than along their curves."""
    spans = pd.Series(times).groupby(subjects.array, observed=True).agg(["min", "max"])
    if spans["min"].max() - spans["min"].min() > (spans["max"] - spans["min"]).median() / 2:
        warn(
            "Times are on the calendar, and subjects start on widely different dates. To count "
            f"from each one's first visit, give origin={FIRST_VISIT!r}; "
            f"to keep the calendar, origin={CALENDAR!r}."
        )
