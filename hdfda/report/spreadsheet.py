"""Write a table as a CSV file in which users' text cannot become a formula."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@].", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MANY_CELLS = 10_000


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with its index if that has a name."""
    has_index = any(name is not None for name in table.index.names)
    table = table.set_axis(_safe_labels(table.columns), axis=1)
    if has_index:
        table.index = _safe_labels(table.index)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(j, _safe_labels(pd.Index(table.iloc[:, j])).array)
    if table.size < _MANY_CELLS:
        table.to_csv(path, index=has_index)
    else:
        _write_large(table, path, has_index)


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


def _write_large(table: pd.DataFrame, path: Path, has_index: bool) -> None:
    """Arrow writes the same numbers as pandas, several times as fast."""
    import pyarrow
    import pyarrow.csv

    levels = [table.index.get_level_values(i) for i in range(table.index.nlevels * has_index)]
    columns = [
        column if column.dtype.kind in "if" else column.astype("string")
        for column in [*levels, *(column for _, column in table.items())]
    ]
    body = pyarrow.table({str(j): pyarrow.array(column) for j, column in enumerate(columns)})
    with path.open("wb") as file:
        table.head(0).to_csv(file, index=has_index, lineterminator="\n")
        pyarrow.csv.write_csv(body, file, pyarrow.csv.WriteOptions(include_header=False))
