"""Open a file of any supported format as one table of raw cells."""

import csv
import lzma
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from hdfda.errors import DataError, HdfdaError, check_choice
from hdfda.io import rfiles, typed, workbooks
from hdfda.io.cells import Numbers, text_of
from hdfda.io.columns import Roles
from hdfda.io.delimited import read_delimited
from hdfda.io.text import read_utf8


class ArrowTable(Protocol):
    """A table of polars, pyarrow or another library that exports Arrow data."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowTable

_UNREADABLE = (
    OSError, EOFError, ValueError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile,
    pa.ArrowException,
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


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells, without its empty rows.

    Attributes
    ----------
    cells : DataFrame
        Indexed as the user counts the rows. Headers are text, and "" where there is none.
    origin : str
        The file's name, for a summary.
    expects_point : bool
        False for a semicolon file, which usually comes from a country of decimal commas.
    value_labels : dict
        By column, what the file says that its codes stand for.
    time_units : dict
        By column, the unit that the file declares for a duration stored as numbers.
    matrix : (Index, Numbers) or None
        The variables and their values, with a row for each of `cells`, if `cells` only describe
        the samples.
    notes : tuple of str
        What was done to give the table this shape.
    """

    cells: pd.DataFrame
    origin: str
    expects_point: bool = True
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    time_units: Mapping[str, str] = field(default_factory=dict)
    matrix: tuple[pd.Index, Numbers] | None = None
    notes: tuple[str, ...] = ()

    def labelled(self, column: pd.Series) -> pd.Series:
        """A column with its codes as their labels, if the file has a label for each."""
        labels = self.value_labels.get(str(column.name))
        return column.map(labels) if labels and column.dropna().isin(labels).all() else column


def open_table(source: Source, roles: Roles, stated: FileFormat) -> Table:
    """Find the table whose header has the needed `roles`."""
    if not isinstance(source, pd.DataFrame) and hasattr(source, "__arrow_c_stream__"):
        source = typed.from_arrow(source)
    if isinstance(source, pd.DataFrame):
        return _tidy(Table(_with_index(source), "a table"))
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
        cells = rfiles.read_r_table(path, stated.sheet)
        declared, cells.attrs = cells.attrs, {}
        return Table(cells, path.name, **declared)
    if not path.stat().st_size and path.is_file():
        return Table(pd.DataFrame(), path.name)
    if suffix in workbooks.SUFFIXES:
        cells, sheet = workbooks.read_workbook(path.read_bytes(), roles, stated.sheet)
        return Table(cells, f"{path.name}, sheet {sheet!r}")
    if suffix in typed.STATISTICAL:
        cells, labels = typed.read_statistical(path, stated.encoding)
        return Table(_numbered(cells), path.name, value_labels=labels)
    if suffix == ".parquet" or path.is_dir() or (path.is_file() and _is_parquet(path)):
        return Table(_numbered(_with_index(typed.read_parquet(path))), path.name)
    text = read_utf8(path, stated.encoding)
    cells, separator = read_delimited(text, roles, stated.separator, stated.decimal)
    return Table(cells, path.name, separator != ";")


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its index as columns, if that is named or holds names, such as of genes."""
    if table.index.names == [None] and table.index.inferred_type == "string" and "" not in table:
        return table.rename_axis("").reset_index().set_axis(table.index)
    levels = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(levels) if levels else table


def _tidy(table: Table) -> Table:
    """Clean the headers and the types, and leave out empty rows and nameless blanks."""
    cells = table.cells.set_axis([text_of(name) for name in table.cells.columns], axis=1)
    for j, dtype in enumerate(cells.dtypes):
        if dtype.kind not in "iufmM" and not isinstance(dtype, pd.StringDtype):
            column = cells.iloc[:, j]
            if (plain := typed.plain_column(column)) is not column:
                cells.isetitem(j, plain.array)
    filled = cells.notna().to_numpy()
    rows, columns = filled.any(axis=1), filled.any(axis=0) | (cells.columns != "")
    if not rows.any():
        raise DataError(f"{table.origin} is empty. It needs a header and rows of data.")
    return replace(table, cells=cells if rows.all() and columns.all() else cells.loc[rows, columns])
