"""Read a text file of separated cells."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hdfda.errors import DataError, HdfdaWarning
from hdfda.io.cells import MISSING, text_of
from hdfda.io.columns import HEAD_ROWS, Roles
from hdfda.results.labels import listing

_SEPARATORS = ",;\t|"
_LABELS = pa.dictionary(pa.int32(), pa.string())
_PLAIN_NUMBER = re.compile(r"(?!0\d{3}$)[-+]?[0-9.]+([eE][-+]?[0-9]+)?")  # 0830 may be a clock
_DECIMAL_COMMA = r"^[^A-Za-z,]*,[0-9]+([eE][-+]?[0-9]+)?\s*$"


def read_delimited(
    content: bytes, roles: Roles, separator: str | None, decimal: str | None
) -> tuple[pd.DataFrame, str]:
    """The table below the header of UTF-8 `content`, indexed by line, and its separator.

    Labels are text. So are numbers, unless plain decimal points leave no doubt about them.
    """
    top = list(itertools.islice(_lines(content), HEAD_ROWS))
    top = top[: max(15, 200_000 // max(map(len, top), default=1))]  # fewer of very long lines
    separator = separator or _sniff("".join(top))
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    head, ends = [], []
    for row in reader:
        head.append([text_of(cell) for cell in row])
        ends.append(reader.line_num)
    if not any(map(any, head)):
        return pd.DataFrame(), separator
    header, first = roles.split_head(head)
    names, skipped = head[header], ends[first - 1]
    has_row_names = _has_row_names(head[first:], len(names))
    names = [""] * has_row_names + names

    labels = roles.label_columns(names)
    as_text = [_LABELS if name in labels else pa.string() for name in names]
    start, table = len("".join(top[:skipped]).encode()), None
    if decimal == "." or (decimal is None and separator != ";"):
        types = _with_floats(as_text, head[first:])
        table = _split_even(content, start, separator, types)
    if table is None or _has_decimal_commas(table):  # a 12,5 anywhere puts every 1.234 in doubt
        table = _split_even(content, start, separator, as_text)
    if table is None:
        try:
            table, lines = _split_uneven(content[start:], skipped, separator, len(names))
        except ValueError:
            if "subject" in roles.needed:
                roles.find(names, "subject")  # a wrong header is the plainest account of the fault
            raise
    else:
        lines = range(skipped + 1, skipped + 1 + len(table))
    cells = table.to_pandas()
    for j, name in enumerate(table.column_names):
        if table.field(j).type != pa.float64() and (empty := cells[name] == "").any():
            cells[name] = cells[name].mask(empty)
    if has_row_names and cells["0"].dropna().duplicated().any():
        raise _surplus_error(lines[0])
    cells.index, cells.columns = pd.Index(lines, name="line"), pd.Index(names)
    return cells, separator


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _sniff(sample: str) -> str:
    present = [mark for mark in _SEPARATORS if mark in sample]
    if len(present) < 2:
        return present[0] if present else " "
    import clevercsv

    dialect = clevercsv.Detector().detect(sample[:50_000], delimiters=present)
    if dialect is None or not dialect.delimiter:
        raise ValueError("its separator is unclear. Give separator=")
    return str(dialect.delimiter)


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether each row starts with a name of its own, which R's write.table gives no header."""
    rows = [row for row in rows if any(row)]
    return (
        {len(row) for row in rows} == {width + 1}
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows) > 2
    )


def _split_even(content: bytes, start: int, separator: str, types: list[Any]) -> pa.Table | None:
    """The table, quickly, if every line is one row with cells of these `types`; otherwise None."""
    import pyarrow.csv

    has_quotes = content.find(b'"', start) >= 0
    if separator == " " or (has_quotes and content.find(f'{separator} "'.encode(), start) >= 0):
        return None
    names = list(map(str, range(len(types))))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content)[start:],
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**20, 2000 * len(types))),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict(zip(names, types, strict=True)),
                null_values=MISSING,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and len(table) != content.count(b"\n", start) + (content[-1:] != b"\n"):
        return None
    return table


def _split_uneven(body: bytes, skipped: int, separator: str, width: int) -> tuple[pa.Table, Any]:
    """A table of text and each row's line, allowing for short lines and cells of several lines."""
    reader = csv.reader(_lines(body), delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []
    lines, short, line = [], [], skipped + 1
    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise _surplus_error(line)
            if reader.line_num + skipped > line and any(
                _swallows(c, separator, width) for c in row
            ):
                raise ValueError(
                    f"a quote on line {line}, such as a ditto mark, joins the next row to its "
                    "cell. Write the cell out, or remove the quote"
                )
            if 1 < len(row) < width and any(row):
                short.append(line)
            cells += row[:width] + [""] * (width - len(row))
            lines.append(line)
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise ValueError(f"the quotes on line {line} do not pair up. Correct that line") from None
    if short:
        warnings.warn(
            f"There are fewer cells on line {listing(short)} than in the header. The last "
            "columns are taken as missing there; check that the file is whole.",
            HdfdaWarning,
            stacklevel=2,
        )
    return pa.table({str(j): pa.array(cells[j::width], pa.string()) for j in range(width)}), lines


def _swallows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell of several lines runs to its own column of a later row of data."""
    first, *later = cell.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    marks, is_lone = cell.count(separator), not first.partition(separator)[0].strip()
    is_row = marks >= width - 1 if is_lone else marks == (width - 1) * len(later)
    return bool(later) and is_row and any(map(str.isdigit, cell))


def _surplus_error(line: int) -> DataError:
    return DataError(
        f"There are more cells on line {line} than in the header. A cell that holds the separator, "
        "such as a number with a comma, must be in quotes."
    )


def _with_floats(types: list[Any], rows: list[list[str]]) -> list[Any]:
    """The `types` of the columns, with floats where the first `rows` hold only plain numbers."""
    worded = {
        j
        for row in rows
        for j, cell in enumerate(row)
        if cell not in MISSING and not _PLAIN_NUMBER.fullmatch(cell)
    }
    return [own if own == _LABELS or j in worded else pa.float64() for j, own in enumerate(types)]


def _has_decimal_commas(table: pa.Table) -> bool:
    texts = (column for column in table.columns if column.type == pa.string())
    return any(pc.any(pc.match_substring_regex(own, _DECIMAL_COMMA)).as_py() for own in texts)
