"""Turn each layout that users hold data in into plain, checked rows."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.ordering import picked
from hdfda.errors import DataError, HdfdaWarning, check_type
from hdfda.results.labels import as_labels, listing, locate, natural_order


class Rows(NamedTuple):
    """Observations in any order. A missing time or value is NaN.

    Attributes
    ----------
    subjects, variables : Index
        Labels, in their final order.
    subject, variable : ndarray of shape (n_rows,)
        Positions among the labels.
    times, values : ndarray of shape (n_rows,)
    censored, replicate : ndarray of shape (n_rows,), or None
    replicates : Index or None
        These three are as in `Curves`.
    """

    subjects: pd.Index
    variables: pd.Index
    subject: np.ndarray
    variable: np.ndarray
    times: np.ndarray
    values: np.ndarray
    censored: np.ndarray | None = None
    replicate: np.ndarray | None = None
    replicates: pd.Index | None = None


def long_rows(
    table: pd.DataFrame,
    subject: Hashable,
    variable: Hashable,
    time: Hashable,
    value: Hashable,
    replicate: Hashable | None = None,
    censored: np.ndarray | None = None,
) -> Rows:
    """Rows of a table with one observation a row. `censored` has an entry for each."""
    labels = [subject, variable] + ([] if replicate is None else [replicate])
    _check_table(table, [*labels, time, value])
    values = numbers(table[value])
    blank = np.isnan(values)  # a row that lacks a label is harmless if it holds no value either
    blank[blank] = table.loc[blank, labels].isna().any(axis=1).to_numpy()
    if blank.any():
        table, values, censored = table[~blank], values[~blank], picked(censored, ~blank)
    subject_codes, subjects = _encode(table[subject])
    variable_codes, variables = _encode(table[variable])
    trials = (None, None) if replicate is None else _encode(table[replicate])
    times = numbers(table[time])
    return Rows(
        subjects, variables, subject_codes, variable_codes, times, values, censored, *trials
    )


def wide_rows(
    table: pd.DataFrame,
    subject: Hashable,
    time: Hashable,
    variables: Any,
    replicate: Hashable | None = None,
) -> Rows:
    """Rows of a table with one visit a row and one variable a column."""
    design = [subject, time] + ([] if replicate is None else [replicate])
    _check_table(table, design)
    if variables is None:
        variables = table.columns.drop(design)
    variables = as_labels(table.columns[np.sort(locate(table.columns, variables, "column"))])
    if variables.empty:
        raise DataError(
            f"The table has no column of measurements beside {subject!r} and {time!r}. "
            "Add one column for each variable."
        )
    _check_table(table, [*design, *variables])
    values = np.column_stack([numbers(table[name]) for name in variables])
    trials = None if replicate is None else table[replicate]
    return matrix_rows(table[subject], numbers(table[time]), values, variables, trials)


def matrix_rows(
    subject: pd.Series,
    times: np.ndarray,
    values: np.ndarray,
    variables: pd.Index,
    replicate: pd.Series | None = None,
    censored: np.ndarray | None = None,
) -> Rows:
    """Rows of the (n_visits, p) `values` and `censored`, given each visit's labels and time."""
    if variables.has_duplicates:
        twice = listing(variables[variables.duplicated()])
        raise DataError(f"Column {twice} occurs twice. Rename one.")
    is_filled = ~np.isnan(values).all(axis=1)
    keep = subject.notna().to_numpy() | is_filled
    subject_codes, subjects = _encode(subject[keep])
    column, row = np.nonzero(~np.isnan(values.T))
    codes = np.zeros(len(values), dtype=np.int32)
    codes[keep] = subject_codes
    sides = None if censored is None else censored[row, column]
    rows = Rows(subjects, variables, codes[row], column, times[row], values[row, column], sides)
    if replicate is None:
        return rows
    codes[is_filled], replicates = _encode(replicate[is_filled])
    return rows._replace(replicate=codes[row], replicates=replicates)


def optional_column(
    table: Any, name: Hashable | None, usual: str, taken: Sequence[Hashable]
) -> Hashable | None:
    """`name`, unless it is the `usual` one and the table has no such column to spare."""
    is_spare = isinstance(table, pd.DataFrame) and usual in table and usual not in taken
    return None if name == usual and not is_spare else name


def limit_sides(table: pd.DataFrame, censored: Hashable, subject: Hashable) -> np.ndarray:
    """The column `censored` as -1, 0 and 1, of shape (n_rows,). An empty cell is 0."""
    _check_table(table, [censored, subject])
    column = table[censored]
    sides = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    # True does not say on which side of the limit a value is.
    is_side = np.isin(sides, (-1, 0, 1)) & (pd.api.types.infer_dtype(column) != "boolean")
    if (unusable := ~is_side & column.notna().to_numpy()).any():
        first = int(np.argmax(unusable))
        raise DataError(
            f"{cell_name(column, first)}: {str(column.iloc[first])!r} is no side of a limit. Give "
            "-1 for at or below the value, 1 for at or above it and 0 for exact, or ignore the "
            "column with censored=None."
        )
    sides = np.nan_to_num(sides).astype(np.int8)
    if describes_subjects(sides, table[subject]):
        warnings.warn(
            f"Column {censored!r} is taken to mark values above a detection limit, but it never "
            "changes within a subject. If it is about follow-up, give censored=None.",
            HdfdaWarning,
            stacklevel=3,
        )
    return sides


def describes_subjects(sides: np.ndarray, subjects: pd.Series) -> bool:
    """Whether a column of -1, 0 and 1 looks like the censoring flag of a survival time."""
    if sides.min() < 0 or not sides.any():
        return False
    return bool(pd.Series(sides).groupby(pd.factorize(subjects)[0]).nunique().max() == 1)


def array_rows(values: Any, times: Any, subjects: Any, variables: Any) -> Rows:
    """Rows of an (n, p, T) or (n, T) array, in which NaN is "not observed"."""
    values, times = _floats(values, "values"), _floats(times, "times")
    if values.ndim not in (2, 3):
        raise DataError(
            f"values has shape {values.shape}. Give (subjects, variables, times), or "
            "(subjects, times) for one variable."
        )
    values = values[:, None] if values.ndim == 2 else values
    n, p, n_times = values.shape
    if times.shape not in [(n_times,), (n, n_times), values.shape]:
        raise DataError(
            f"times has shape {times.shape}, but values has {n_times} time(s) a curve. Give "
            f"times of shape ({n_times},), ({n}, {n_times}) or {values.shape}."
        )
    times = np.broadcast_to(times[:, None] if times.ndim == 2 else times, values.shape)
    subject_rank, subjects = ranked(subjects, n, "subjects")
    variable_rank, variables = ranked(variables, p, "variables")
    seen = ~np.isnan(values)
    subject, variable, _ = np.nonzero(seen)
    return Rows(
        subjects, variables, subject_rank[subject], variable_rank[variable], times[seen],
        values[seen],
    )  # fmt: skip


def list_rows(Ly: Any, Lt: Any, subjects: Any) -> Rows:
    """Rows of fdapace's lists, with one array a subject, or of dicts of them by variable."""
    if not isinstance(Ly, Mapping):
        Ly = {0: Ly}
    if not isinstance(Lt, Mapping):
        Lt = dict.fromkeys(Ly, Lt)
    if not Ly or Ly.keys() != Lt.keys():
        raise DataError(
            f"Ly has the variables [{listing(Ly)}] and Lt has [{listing(Lt)}]. Give both the "
            "same variables, at least one."
        )
    n = len(next(iter(Ly.values())))
    subject_rank, subjects = ranked(subjects, n, "subjects")
    variable_rank, variables = ranked(Ly, len(Ly), "variables")
    all_times, all_values = [np.empty(0)], [np.empty(0)]
    for name in Ly:
        if not len(Ly[name]) == len(Lt[name]) == n:
            raise DataError(
                f"Variable {name!r} has {len(Ly[name])} curves in Ly and {len(Lt[name])} in Lt, "
                f"for {n} subjects. Give an empty list for an absent curve."
            )
        for i, (values, times) in enumerate(zip(Ly[name], Lt[name], strict=True)):
            place = f"Curve {i} of variable {name!r}"
            all_values.append(_floats([] if values is None else values, place).ravel())
            all_times.append(_floats([] if times is None else times, place).ravel())
            if len(all_values[-1]) != len(all_times[-1]):
                raise DataError(
                    f"{place} has {len(all_values[-1])} values in Ly but {len(all_times[-1])} "
                    "times in Lt. Give one time for each value."
                )
    curve = np.repeat(np.arange(n * len(Ly)), [len(times) for times in all_times[1:]])
    return Rows(
        subjects, variables, subject_rank[curve % n], variable_rank[curve // n],
        np.concatenate(all_times), np.concatenate(all_values),
    )  # fmt: skip


def numbers(column: pd.Series) -> np.ndarray:
    """A column as floats, with NaN where it is empty. Text and infinities are refused."""
    if column.dtype.kind in "mMc":
        raise DataError(
            f"Column {column.name!r} holds {column.dtype} values, not real numbers. Convert it, "
            "for dates to days since the start."
        )
    numeric = column if column.dtype.kind == "f" else pd.to_numeric(column, errors="coerce")
    parsed = numeric.to_numpy(dtype=float, na_value=np.nan)
    unusable = ~np.isfinite(parsed)
    unusable[unusable] = column[unusable].notna().to_numpy()
    if unusable.any():
        first = int(np.argmax(unusable))
        cause = "is infinite" if np.isinf(parsed[first]) else "is text, not a number"
        raise DataError(
            f"{cell_name(column, first)}: "
            f"{str(column.iloc[first])!r} {cause} ({unusable.sum()} unusable cell(s) in this "
            "column). Correct the cell, or empty it to mark it as missing."
        )
    return parsed


def cell_name(column: pd.Series, row: int) -> str:
    """Name a cell as the user knows it. The rows of a text file are labelled as lines."""
    word = "line" if column.index.name == "line" else "row"
    return f"Column {column.name!r}, {word} {column.index[row]}"


def used_categories(column: pd.Categorical) -> np.ndarray:
    """Whether each of a column's categories occurs in it."""
    used = np.zeros(len(column.categories) + 1, dtype=bool)
    used[column.codes] = True  # the code of an empty cell is -1
    return used[:-1]


def _check_table(table: pd.DataFrame, columns: Sequence[Hashable]) -> None:
    check_type("The table", table, pd.DataFrame, "pandas, or pass a file to hdfda.read")
    if table.empty:
        raise DataError("The table is empty: it has no rows. Give at least one observation.")
    for names, remedy in [(table.columns, "Rename one"), (as_labels(columns), "Give it one role")]:
        if names.has_duplicates:
            raise DataError(f"Column {listing(names[names.duplicated()])} occurs twice. {remedy}.")
    locate(table.columns, columns, "column")


def _encode(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the column's labels, and those labels in natural order."""
    if isinstance(column.array, pd.Categorical):
        used = used_categories(column.array)
        codes, labels = column.array.codes, column.array.categories[used]
    else:
        codes, labels = pd.factorize(column)
        used = np.ones(len(labels), dtype=bool)
    if (codes < 0).any():
        raise DataError(
            f"{cell_name(column, int(np.argmin(codes)))}: the label is missing, so the value "
            "belongs to no curve. Fill it in, or remove the row."
        )
    rank = np.zeros(len(used), dtype=np.int32)
    rank[used], labels = ranked(labels, len(labels), str(column.name))
    return rank.take(codes), labels


def ranked(labels: Any, count: int, kind: str) -> tuple[np.ndarray, pd.Index]:
    """Where each label goes in natural order, and the sorted labels; 0, 1, ... by default."""
    labels = as_labels(range(count) if labels is None else labels)
    if len(labels) != count or labels.has_duplicates or labels.hasnans:
        raise DataError(f"{kind} must be {count} distinct labels, not [{listing(labels)}].")
    order = natural_order(labels)
    return np.argsort(order), labels[order]


def _floats(array: Any, place: str) -> np.ndarray:
    try:
        if np.asarray(array).dtype.kind in "mMc":
            raise TypeError("dates, durations and complex numbers must be converted first")
        if isinstance(array, np.ma.MaskedArray):
            return np.ma.filled(array.astype(float), np.nan)
        return np.asarray(array, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{place} must hold numbers only, with NaN for missing: {error}.") from None
