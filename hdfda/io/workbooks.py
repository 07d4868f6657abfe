"""Read the table of a spreadsheet workbook."""

import io
import re
import zipfile
from typing import Any

import pandas as pd

from hdfda.io.cells import text_of
from hdfda.io.columns import HEAD_ROWS, Roles
from hdfda.results.labels import as_labels, listing, position

SUFFIXES = (".xlsx", ".xlsm", ".xls")

_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def read_workbook(content: bytes, roles: Roles, wanted: str | None) -> tuple[pd.DataFrame, str]:
    """The table of the sheet `wanted`, or of the only visible one with a table, and its name."""
    import python_calamine as calamine

    try:
        book = calamine.load_workbook(io.BytesIO(content))
        visible = calamine.SheetVisibleEnum.Visible
        names = [own.name for own in book.sheets_metadata if own.visible == visible]
        if wanted is not None:
            names = [book.sheet_names[position(as_labels(book.sheet_names), wanted, "sheet")]]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except calamine.CalamineError as error:
        raise ValueError(f"it is damaged, locked or no workbook ({error})") from None
    heads = {
        name: [list(map(text_of, row)) for row in _rows_of(sheet, HEAD_ROWS)]
        for name, sheet in sheets.items()
    }
    fitting = [name for name, head in heads.items() if any(map(roles.fit, head))]
    fitting = [name for name in fitting if any(map(roles.fit_well, heads[name]))] or fitting
    if len(fitting) > 1:
        raise ValueError(f"the sheets {listing(fitting)} all hold data. Pick one with sheet=")
    name = fitting[0] if fitting else max(sheets, key=lambda name: sheets[name].height)
    if not heads[name]:
        return pd.DataFrame(), name
    header, first = roles.split_head(heads[name])
    titles, rows = heads[name][header], _rows_of(sheets[name])
    _check_formulas(content, name, rows)
    for (top, left), (bottom, right) in sheets[name].merged_cell_ranges:
        if top >= first and left == right:  # as ids often are
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        elif top == bottom == header == first - 2:  # a heading over the names of several columns
            parts = heads[name][header + 1][left : right + 1]
            titles[left : right + 1] = [f"{titles[left]} {part}".strip() for part in parts]
    return pd.DataFrame(rows[first:], pd.RangeIndex(first + 1, len(rows) + 1), titles), name


def _rows_of(sheet: Any, count: int | None = None) -> list[list[Any]]:
    """A sheet's cells, with errors and truth values as the text that a person sees."""
    from python_calamine import CellError

    def plain(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        return str(cell) if isinstance(cell, bool) else cell

    rows = sheet.to_python(False, count, preserve_errors=True, empty_as_none=True)
    return [[plain(cell) for cell in row] for row in rows]


def _check_formulas(content: bytes, name: str, rows: list[list[Any]]) -> None:
    """Refuse formulas that were never calculated, which calamine gives as empty cells."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    # openpyxl sees formulas, but is too slow to ask of every workbook.
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = (part for part in archive.namelist() if "worksheets/" in part)
        if not any(_FORMULA_WITHOUT_VALUE.search(archive.read(part)) for part in parts):
            return
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[name]
    for i, row in enumerate(sheet.iter_rows(min_row=1, min_col=1)):
        stored = dict(enumerate(rows[i])) if i < len(rows) else {}
        for j, cell in enumerate(row):
            if cell.data_type == "f" and stored.get(j) is None:
                raise ValueError(
                    f"cell {cell.coordinate} of sheet {name!r} holds a formula with no stored "
                    "value. Open the workbook in a spreadsheet program, and save it again"
                )
