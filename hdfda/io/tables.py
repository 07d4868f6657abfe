"""Open a file of any supported format as one table of raw cells."""

import csv
import io
import lzma
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from hdfda.data.labels import as_labels, listing, position
from hdfda.errors import DataError, HdfdaError, check_choice
from hdfda.io import rfiles
from hdfda.io.cells import text_of
from hdfda.io.columns import HEAD_ROWS, Roles
from hdfda.io.delimited import read_delimited
from hdfda.io.text import as_utf8

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_UNREADABLE = (
    OSError, EOFError, ValueError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile,
)  # fmt: skip


@dataclass(frozen=True)
class FileFormat:
    """What the user states of a file. Whatever is None is recognised; see `hdfda.read`."""

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (".", ","))
        if self.separator is not None and len(str(self.separator).encode()) != 1:
            raise HdfdaError(f"separator must be one character, not {self.separator!r}.")


class Table(NamedTuple):
    """A file's cells, without its empty rows.

    Attributes
    ----------
    cells : DataFrame
        Indexed as the user counts the rows. Headers are text, and "" where there is none.
    origin : str
        The file's name, for a summary.
    expects_point : bool
        False for a semicolon file, which usually comes from a country of decimal commas.
    """

    cells: pd.DataFrame
    origin: str
    expects_point: bool


def open_table(source: Source, roles: Roles, stated: FileFormat) -> Table:
    """Find the table whose header has the needed `roles`."""
    if isinstance(source, pd.DataFrame):
        return _tidy(Table(_with_named_index(source), "a table", True))
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"Give a path or a DataFrame to read, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        return _tidy(_open_file(path, roles, stated))
    except HdfdaError:
        raise
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise DataError(f"Cannot read {path}: {cause}.") from None


def _open_file(path: Path, roles: Roles, stated: FileFormat) -> Table:
    suffix = path.suffix.lower()
    if suffix in rfiles.SUFFIXES:
        return Table(rfiles.read_r_table(path, stated.sheet), path.name, True)
    content = path.read_bytes()
    if not content:
        return Table(pd.DataFrame(), path.name, True)
    if suffix in _WORKBOOKS:
        cells, sheet = _read_workbook(content, roles, stated.sheet)
        return Table(cells, f"{path.name}, sheet {sheet!r}", True)
    if suffix == ".parquet" or content.startswith(b"PAR1"):
        cells = _with_named_index(pd.read_parquet(io.BytesIO(content), dtype_backend="pyarrow"))
        return Table(cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), path.name, True)
    text = as_utf8(content, stated.encoding)
    cells, separator = read_delimited(text, roles, stated.separator, stated.decimal)
    return Table(cells, path.name, separator != ";")


def _read_workbook(content: bytes, roles: Roles, wanted: str | None) -> tuple[pd.DataFrame, str]:
    """The table of the sheet `wanted`, or of the only one that has such a table, and its name."""
    import python_calamine as calamine

    try:
        book = calamine.load_workbook(io.BytesIO(content))
        names = book.sheet_names
        if wanted is not None:
            names = [names[position(as_labels(names), wanted, "sheet")]]
        sheets = {
            name: _rows_of(book.get_sheet_by_name(name, load_merged_cells=True)) for name in names
        }
    except calamine.CalamineError as error:
        raise ValueError(f"it is damaged, locked or no workbook ({error})") from None
    heads = {
        name: [[text_of(cell) for cell in row] for row in rows[:HEAD_ROWS]]
        for name, rows in sheets.items()
        if rows
    }
    fitting = [name for name, head in heads.items() if any(map(roles.fit, head))]
    if len(fitting) > 1:
        raise ValueError(f"the sheets {listing(fitting)} all hold data. Pick one: sheet= (--sheet)")
    name = fitting[0] if fitting else max(sheets, key=lambda name: len(sheets[name]))
    if name not in heads:
        return pd.DataFrame(), name
    header, first = roles.split_head(heads[name])

    def plain(cell: Any) -> Any:
        if isinstance(cell, calamine.CellError):
            return cell.value
        return str(cell) if isinstance(cell, bool) else cell

    rows = [[plain(cell) for cell in row] for row in sheets[name][first:]]
    index = pd.RangeIndex(first + 1, first + 1 + len(rows))
    return pd.DataFrame(rows, index, heads[name][header]), name


def _rows_of(sheet: Any) -> list[list[Any]]:
    """A sheet's cells. One that is merged downwards, as ids often are, is in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _with_named_index(table: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels) if levels else table


def _tidy(table: Table) -> Table:
    """Clean the headers, make truth values text, and leave out empty rows and nameless blanks."""
    cells = table.cells.set_axis([text_of(name) for name in table.cells.columns], axis=1)
    for j, dtype in enumerate(cells.dtypes):
        if dtype.kind in "bO" and pd.api.types.infer_dtype(cells.iloc[:, j]) == "boolean":
            cells.isetitem(j, cells.iloc[:, j].astype("string"))
    filled = cells.notna().to_numpy()
    rows, columns = filled.any(axis=1), filled.any(axis=0) | (cells.columns != "")
    if not rows.any():
        raise DataError(f"{table.origin} is empty. It needs a header and rows of data.")
    return table._replace(cells=cells if rows.all() and columns.all() else cells.loc[rows, columns])
