"""Read formats whose columns have types: Arrow, Parquet, SAS, SPSS and Stata."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

STATISTICAL = {
    ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport", ".sav": "read_sav", ".zsav": "read_sav",
    ".por": "read_por", ".dta": "read_dta",
}  # fmt: skip
NESTED = "a nested value"


def read_statistical(path: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A SAS, SPSS or Stata file with its declared missing values empty, and its value labels."""
    import pyreadstat

    reader = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    options = {} if encoding is None else {"encoding": encoding}
    try:
        cells, about = reader(str(path), dates_as_pandas_datetime=True, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise ValueError(
            f"{str(error).rstrip('.')}. If the file is whole, state its encoding="
        ) from None
    texts = [name for name, column in cells.items() if column.dtype.kind == "O"]
    cells[texts] = cells[texts].mask(cells[texts] == "")
    return cells, about.variable_value_labels


def read_parquet(path: Path) -> pd.DataFrame:
    """A Parquet file, or a folder of them with the keys of its partitions as columns."""
    import pyarrow.dataset
    import pyarrow.parquet

    partitioning = None
    if path.is_dir():
        found = pyarrow.dataset.dataset(path, partitioning="hive")
        if not found.files:
            raise ValueError("it is a folder with no Parquet file in it")
        folders = Path(found.files[0]).parent.parts
        # As text, or the id 007 would become 7.
        keys = [key for key in found.schema.names if any(f.startswith(f"{key}=") for f in folders)]
        schema = pa.schema([(key, pa.string()) for key in keys])
        partitioning = pyarrow.dataset.partitioning(schema, flavor="hive") if keys else None
    return from_arrow(pyarrow.parquet.read_table(path, partitioning=partitioning))


def from_arrow(source: Any) -> pd.DataFrame:
    """A table of any library that exports Arrow data, such as polars."""
    return pa.table(source).to_pandas(types_mapper=pd.ArrowDtype)


def plain_column(column: pd.Series) -> pd.Series:
    """A column in a type that pandas can compare and count.

    Truth values become text. So do lists and records, which are harmless unless they are read.
    """
    if isinstance(column.dtype, pd.ArrowDtype):
        kind = column.dtype.pyarrow_dtype
        if pa.types.is_nested(kind) or pa.types.is_null(kind):
            return pd.Series(NESTED, column.index).mask(column.isna())
        if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
            cells = pa.array(column.array)
            if pa.types.is_dictionary(kind):
                is_view = pa.types.is_string_view(kind.value_type)
                values = pa.large_string() if is_view else kind.value_type
                cells = cells.cast(pa.dictionary(kind.index_type, values)).cast(values)
            else:
                cells = cells.cast(pa.large_string())
            return pd.Series(pd.arrays.ArrowExtensionArray(cells), column.index)
    content = pd.api.types.infer_dtype(column)
    if content == "boolean":
        return column.astype("string")
    if content.startswith("mixed"):
        return column.mask(column.map(pd.api.types.is_list_like), NESTED)
    return column
