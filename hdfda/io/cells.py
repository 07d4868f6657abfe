"""Turn a file's cells into labels and numbers, and refuse those that could be read two ways."""

import enum
import numbers
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.layouts import cell_name, used_categories
from hdfda.errors import DataError

# These mean "missing" in any column but one of labels, where "NA" may be sodium.
MISSING = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", "#N/A")
CENSORED = ("keep", "refuse", "limit", "half", "drop")

# Among numbers these do too, in any letter case. "ND" is not here: it may mean "not detected".
_MISSING_NUMBER = [
    *(word.lower() for word in MISSING), "<na>", "n.a.", "nat", "none", "nil", "missing", "unknown",
    ".", "-", "--", "---", "?", "\\n", "\N{EN DASH}", "\N{EM DASH}",
]  # fmt: skip
_NO_ID = "#(N/A|NV|[A-Z/0]+[!?])|[\"'\u201d\u3003]+|[Dd]itto"
_BELOW, _ABOVE = "<\N{LESS-THAN OR EQUAL TO}", ">\N{GREATER-THAN OR EQUAL TO}"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"


class Kind(enum.IntEnum):
    """What a cell holds."""

    NUMBER = 0
    MISSING = 1
    BELOW = 2
    ABOVE = 3
    AMBIGUOUS = 4
    TEXT = 5


class Numbers(NamedTuple):
    """Cells as numbers. Both arrays have the shape of the table, or of one column.

    Attributes
    ----------
    values : ndarray
        The limit for a cell such as "<0.5", and NaN for one that gives no number.
    kinds : ndarray of Kind
    """

    values: np.ndarray
    kinds: np.ndarray

    def column(self, position: int | np.ndarray) -> "Numbers":
        """One column of a table's numbers, or several."""
        return Numbers(self.values[:, position], self.kinds[:, position])

    @property
    def sides(self) -> np.ndarray:
        """-1 for a cell below a limit, 1 for one above a limit, and 0 for any other."""
        return (self.kinds == Kind.ABOVE).astype(np.int8) - (self.kinds == Kind.BELOW)


@dataclass(frozen=True)
class NumberStyle:
    """How a file writes its numbers.

    Attributes
    ----------
    decimal : str or None
        The decimal mark, if it was stated.
    expects_point : bool
        Whether 1.234 is a fraction when nothing else in the file tells.
    missing : tuple of str
        The user's own spellings of "missing".
    """

    decimal: str | None = None
    expects_point: bool = True
    missing: tuple[str, ...] = ()


def text_of(cell: Any) -> str:
    """A cell as a person sees it: no outer spaces, accents composed, and 7 for the float 7.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, Decimal):
        return f"{cell:f}".rstrip("0").rstrip(".") if "." in f"{cell:f}" else f"{cell:f}"
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()


def exact_integers(texts: Sequence[str]) -> pd.Index:
    """Labels as integers if every one round-trips, and otherwise as they were typed."""
    labels = pd.Index(list(texts), dtype=str)
    return labels.astype("int64") if labels.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() else labels


def read_labels(column: pd.Series) -> pd.Series:
    """A column as a categorical of labels, NaN where it is empty."""
    raw = column.array
    if not isinstance(raw, pd.Categorical):
        raw = pd.Categorical.from_codes(*pd.factorize(column))
    used = used_categories(raw)
    texts = [text_of(cell) or None for cell in raw.categories[used].tolist()]
    codes = np.full(len(used) + 1, -1, dtype=raw.codes.dtype)
    codes[:-1][used], distinct = pd.factorize(np.array(texts, dtype=object))
    labels = pd.Categorical.from_codes(
        codes.take(raw.codes), exact_integers(distinct), validate=False
    )
    return pd.Series(labels, column.index, name=column.name)


def read_subjects(column: pd.Series) -> pd.Series:
    """Ids as `read_labels` gives them. One that would pool different people is missing.

    Those are a spreadsheet's errors, ditto marks, and "NA" where all other ids have a digit.
    """
    labels = read_labels(column)
    ids = labels.cat.categories
    if ids.dtype.kind == "i":
        return labels
    is_void, is_word = ids.str.fullmatch(_NO_ID), ids.str.lower().isin(_MISSING_NUMBER)
    if not is_word.all() and (is_void | is_word | ids.str.contains("[0-9]")).all():
        is_void |= is_word
    return read_labels(labels.cat.remove_categories(ids[is_void])) if is_void.any() else labels


def read_numbers(table: pd.DataFrame, style: NumberStyle) -> Numbers:
    """Read every cell. One such as 1,234 is settled by its column, or else by the whole table."""
    if table.shape[1] == 1 and not style.missing and table.dtypes.iloc[0] == np.float64:
        values = table.to_numpy(copy=True)
        return Numbers(values, np.isnan(values).view(np.int8))  # 1 is Kind.MISSING
    values = np.empty(table.shape, order="F")
    kinds = np.zeros(table.shape, dtype=np.int8, order="F")
    types = np.array([dtype.kind for dtype in table.dtypes])
    plain = np.isin(types, list("iuf"))
    values[:, plain] = table.iloc[:, plain].to_numpy(dtype=float, na_value=np.nan)
    for j in np.flatnonzero(np.isin(types, list("mM"))):
        values[:, j], kinds[:, j] = np.nan, Kind.TEXT * table.iloc[:, j].notna().to_numpy()
    others = np.flatnonzero(~np.isin(types, list("iufmM")))
    if len(others):
        values[:, others], kinds[:, others] = _read_objects(table.iloc[:, others], style)
    for code in pd.to_numeric(pd.Series(style.missing), errors="coerce").dropna():
        values[(values == code) & (kinds == Kind.NUMBER)] = np.nan
    kinds[np.isnan(values) & (kinds == Kind.NUMBER)] = Kind.MISSING
    return Numbers(values, kinds)


def usable(cells: Numbers, table: pd.DataFrame | pd.Series, censored: str = "refuse") -> np.ndarray:
    """The numbers of a table or a column, with NaN for missing. Any other cell is refused."""
    values, kinds = cells
    worst = Kind.MISSING if censored == "refuse" else Kind.ABOVE
    refused = (kinds > worst) | np.isinf(values)
    reasons = _REFUSALS
    if censored == "half":  # half of a negative limit would lie above it
        refused |= (kinds == Kind.BELOW) & (values < 0)
        reasons = _REFUSALS | {Kind.BELOW: _NO_HALF}
    if refused.any():
        refused, kinds = refused.reshape(len(table), -1), kinds.reshape(len(table), -1)
        first, j = np.argwhere(refused)[0]
        column, count = pd.DataFrame(table).iloc[:, j], refused[:, j].sum()
        raise DataError(
            f"{cell_name(column, first)}: {text_of(column.iloc[first])!r} "
            + reasons[kinds[first, j]].format(f"{count:,} unusable cell(s) in this column")
        )
    return treated(cells, censored)


def treated(cells: Numbers, censored: str) -> np.ndarray:
    """The numbers of usable cells, with those past a limit treated as `censored` says."""
    values, kinds = cells
    if censored == "half":
        return np.where(kinds == Kind.BELOW, values / 2, values)
    return np.where(kinds > Kind.MISSING, np.nan, values) if censored == "drop" else values


_PAST_A_LIMIT = (
    "gives a limit, not a value ({}). Say how to treat such cells with censored=, where 'keep' "
    "marks them as past a limit, 'limit' takes the limit, 'half' takes half of a lower limit, "
    "and 'drop' leaves them out."
)
_NO_HALF = "has no half that lies below it ({}). Give censored='keep' or censored='limit'."
_REFUSALS = {
    Kind.NUMBER: "is infinite ({}). Correct the cell, or empty it to mark it as missing.",
    Kind.BELOW: _PAST_A_LIMIT,
    Kind.ABOVE: _PAST_A_LIMIT,
    Kind.AMBIGUOUS: "could be read two ways, as thousands or as a fraction ({}). State the "
    "decimal mark with decimal='.' or decimal=','.",
    Kind.TEXT: "is text, not a number ({}). Correct the cell, or if it means 'missing' list it "
    "in missing=.",
}


def _read_objects(table: pd.DataFrame, style: NumberStyle) -> Numbers:
    """Read text, perhaps mixed with numbers. Each distinct cell is parsed once."""
    parts = [pd.factorize(column, use_na_sentinel=False) for _, column in table.items()]
    sizes = np.array([len(own) for _, own in parts])
    distinct = np.concatenate([own.to_numpy(dtype=object) for _, own in parts])
    is_number = np.array(
        [type(cell) is not str and isinstance(cell, numbers.Real | Decimal) for cell in distinct],
        dtype=bool,
    )
    text = pd.Series(np.where(is_number, "", distinct), dtype="string[pyarrow]")
    text = text.fillna("").str.strip()
    absent = text.str.lower().isin([*_MISSING_NUMBER, *map(str.lower, style.missing)]).to_numpy()
    below, above = (text.str.match(f"[{signs}]").to_numpy(bool) for signs in (_BELOW, _ABOVE))
    text = text.mask(absent, "").str.replace(f"^[{_BELOW}{_ABOVE}]=? *", "", regex=True)
    text = text.str.replace("\N{MINUS SIGN}", "-")

    values, unsure = _read_as(text, style.decimal or "."), np.zeros(len(text), dtype=bool)
    if style.decimal is None:
        values, unsure = _settle(text, values, _read_as(text, ","), sizes, style.expects_point)
    values[is_number] = distinct[is_number]
    kinds = np.select(
        [unsure, np.isnan(values) & ~absent, absent, below, above],
        [Kind.AMBIGUOUS, Kind.TEXT, Kind.NUMBER, Kind.BELOW, Kind.ABOVE],
    ).astype(np.int8)
    starts = np.cumsum(sizes) - sizes
    codes = np.array([own + start for (own, _), start in zip(parts, starts, strict=True)])
    return Numbers(values.take(codes).T, kinds.take(codes).T)


def _read_as(text: pd.Series, mark: str) -> np.ndarray:
    """The numbers that texts stand for if `mark` is the decimal mark; NaN for the others."""
    spacer = f"[{_SPACERS}{',' if mark == '.' else '.'}]"
    fraction = f"([{mark}][0-9]*)?"
    plain = f"([0-9]+{fraction}|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    grouped = f"[1-9][0-9]{{0,2}}({spacer}[0-9]{{3}})+{fraction}"
    valid = text.str.fullmatch(f"[-+]?({plain}|{grouped}|[iI]nf(inity)?)").to_numpy(bool)
    bare = text[valid].str.replace(spacer, "", regex=True).str.replace(",", ".")
    values = np.full(len(text), np.nan)
    values[valid] = bare.astype("float64[pyarrow]")
    return values


def _settle(
    text: pd.Series, point: np.ndarray, comma: np.ndarray, sizes: np.ndarray, expects_point: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number by the decimal mark that the table shows, and where it shows too little.

    A mark counts as thousands only if some cell, such as 1,234.5, proves that it is used so.
    The cells come column by column, with these `sizes`.
    """
    has_point, has_comma = (text.str.contains(mark, regex=False).to_numpy(bool) for mark in ".,")
    only_point, only_comma = ~np.isnan(point) & np.isnan(comma), ~np.isnan(comma) & np.isnan(point)
    only_point &= has_point | has_comma
    two_ways = ~np.isnan(point + comma) & (has_point | has_comma)

    column = np.repeat(np.arange(len(sizes)), sizes)
    shown = np.array([np.bincount(column, own, len(sizes)) > 0 for own in (only_point, only_comma)])
    overall = shown.any(axis=1, keepdims=True) if shown.any() else [[expects_point], [False]]
    points, commas = np.where(shown.any(axis=0), shown, overall)[:, column]
    by_point = points & ~commas & (has_point | (only_point & has_comma).any())
    by_comma = commas & ~points & (has_comma | (only_comma & has_point).any())
    unsure = two_ways & ~by_point & ~by_comma
    return np.select([unsure, only_comma | (two_ways & by_comma)], [np.nan, comma], point), unsure
