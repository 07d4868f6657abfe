"""Write a table as a CSV file in which users' text cannot become a formula."""

import codecs
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from hdfda.arrays import chunks

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@].", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MANY_CELLS, _CELLS_AT_ONCE = 10_000, 4_000_000
_FEWEST_ROWS = 1_000  # at once, since each column has a fixed cost


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with its index if that has a name."""
    has_index = any(name is not None for name in table.index.names)
    table = table.copy(deep=False)
    table.columns = _safe_labels(table.columns)
    if has_index:
        table.index = _safe_labels(table.index)
    labels = [table.columns, table.index] if has_index else [table.columns]
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            labels.append(_safe_labels(pd.Index(table.iloc[:, j])))
            table.isetitem(j, labels[-1].array)
    with path.open("wb") as file:
        # Excel reads UTF-8 only after this mark, which some other readers take for text.
        if not all(map(_is_ascii, labels)):
            file.write(codecs.BOM_UTF8)
        if table.size < _MANY_CELLS:
            table.to_csv(file, index=has_index)
        else:
            _write_large(table, file, has_index)


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would calculate. Numbers are left alone."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return "'" + cell if is_formula else cell


def _safe_labels(labels: pd.Index) -> pd.Index:
    if isinstance(labels, pd.MultiIndex):
        levels = [labels.get_level_values(i) for i in range(labels.nlevels)]
        return pd.MultiIndex.from_arrays([_safe_labels(level) for level in levels])
    if labels.dtype.kind in "OU":
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        safe = pd.Index([as_text(label) for label in distinct], dtype=object, tupleize_cols=False)
        labels = safe[codes].set_names(labels.names)
    return labels.set_names([as_text(labels.name)])


def _is_ascii(labels: pd.Index) -> bool:
    levels = (labels.unique(level) for level in range(labels.nlevels))
    texts = (text for own in levels if own.dtype.kind in "OU" for text in own)
    return all(str(text).isascii() for text in [*labels.names, *texts])


def _write_large(table: pd.DataFrame, file: BinaryIO, has_index: bool) -> None:
    """Arrow writes the same numbers as pandas, several times as fast."""
    import pyarrow
    import pyarrow.csv

    table.head(0).to_csv(file, index=has_index, lineterminator="\n")
    for rows in chunks(len(table), max(_CELLS_AT_ONCE // table.shape[1], _FEWEST_ROWS)):
        part = table.iloc[rows]
        levels = [part.index.get_level_values(i) for i in range(part.index.nlevels * has_index)]
        columns = list(map(_for_arrow, levels))
        if set(table.dtypes) == {np.dtype(float)}:  # there may be thousands, so no Series of each
            columns += list(np.ascontiguousarray(part.to_numpy().T))
        else:
            columns += [_for_arrow(column) for _, column in part.items()]
        body = pyarrow.table(
            {str(j): pyarrow.array(own, from_pandas=True) for j, own in enumerate(columns)}
        )
        pyarrow.csv.write_csv(body, file, pyarrow.csv.WriteOptions(include_header=False))


def _for_arrow(column: pd.Series | pd.Index) -> Any:
    return column if column.dtype.kind in "if" else column.astype("string")
