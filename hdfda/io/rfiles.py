"""Read R's .rds and .rda files, without R: data frames, and fdapace's Ly and Lt lists."""

import contextlib
import lzma
import os
import zlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdfda.errors import DataError
from hdfda.io.rvalues import RValue, unserialize
from hdfda.results.clock import UNIT_OF
from hdfda.results.labels import as_labels, listing, position

SUFFIXES = (".rds", ".rda", ".rdata")

_ONLY_VARIABLE = "y"
_LAYOUTS = "a data frame, a list with the entries Ly and Lt, or a list of those by variable"
# All that rdata raises on a file that is damaged, or is not R's.
_PARSE_ERRORS = (
    OSError, EOFError, ValueError, LookupError, AssertionError, RuntimeError, lzma.LZMAError,
    zlib.error,
)  # fmt: skip


def read_r_table(path: str | os.PathLike[str], name: str | None = None) -> pd.DataFrame:
    """Read a table from an .rds or .rda file.

    Parameters
    ----------
    path : path
    name : str, optional
        The object to read, in a file that holds several tables or lists.

    Returns
    -------
    DataFrame
        A data frame as it is, with factors as their labels and rows counted from 1. Ly and Lt
        lists come as a long table, with the columns subject, variable, time and value. Row names
        are a first column with no header. Its ``attrs`` may hold ``value_labels`` and
        ``time_units``, each by column.
    """
    stored = Path(path).read_bytes()
    try:
        content = unserialize(stored)
    except _PARSE_ERRORS as error:
        raise DataError(
            f"Cannot read {path} as an R data file: {str(error) or 'it is damaged'}. In R, save "
            "the data alone with saveRDS()."
        ) from None
    if name is not None:
        content = content.values[position(as_labels(content.names), name, "object")]
    elif content.is_list and not _is_frame(content) and _lists_in(content) is None:
        # In a workspace the objects are alternatives. In a list they may be variables.
        is_workspace = Path(path).suffix.lower() != ".rds"
        if is_workspace or not _is_by_variable(content):
            content = _only_usable(content, path)
    return table_of(content, str(path))


def table_of(content: RValue, source: str) -> pd.DataFrame:
    """The table that an R object stands for; `source` names it in an error."""
    lists = _lists_in(content)
    if lists is not None:
        return _long_table(_split_variables(lists))
    if _is_frame(content):
        return _frame_table(content, source)
    names = content.attribute("dimnames")
    if len(names) == 2 and names[1].values is not None and content.values.dtype.kind in "if":
        table = pd.DataFrame(content.array(), columns=names[1].values)
        table.insert(0, "", names[0].values)
        return table.set_axis(pd.RangeIndex(1, len(table) + 1))
    if _is_by_variable(content):
        return _long_table([(key, _lists_in(entry)) for key, entry in content.items()])
    raise DataError(f"{source} holds no curves. Give {_LAYOUTS}.")


def _frame_table(frame: RValue, source: str) -> pd.DataFrame:
    columns = [pd.Series(_column(column, frame), name=key) for key, column in frame.items()]
    if len({len(column) for column in columns}) > 1:
        raise DataError(f"{source} is damaged: its columns differ in length. Save it again in R.")
    names = frame.attribute("row.names")
    if names and isinstance(names[0], str) and not names[0].isdigit():
        columns.insert(0, pd.Series(names, name=""))
    table = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    table.attrs = {"value_labels": {}, "time_units": {}}
    for key, column in frame.items():
        if "haven_labelled" in column.attribute("class") and "labels" in column.attributes:
            labels = column.attributes["labels"]
            table.attrs["value_labels"][key] = dict(zip(labels.values, labels.names, strict=True))
        if "difftime" in column.attribute("class"):
            table.attrs["time_units"][key] = UNIT_OF[column.attribute("units")[0]]
    return table


def _only_usable(content: RValue, path: str | os.PathLike[str]) -> RValue:
    usable = [
        (key, entry)
        for key, entry in content.items()
        if _is_frame(entry) or _lists_in(entry) is not None or _is_by_variable(entry)
    ]
    if len(usable) > 1:
        raise DataError(
            f"{path} holds several objects that could be read: "
            f"{listing(key for key, _ in usable)}. Pick one with sheet=."
        )
    return usable[0][1] if usable else content


def _is_frame(content: RValue) -> bool:
    return content.is_list and "data.frame" in content.attribute("class")


def _lists_in(content: RValue) -> RValue | None:
    """The list with Ly and Lt: `content` itself, or the data that an FPCA object keeps."""
    if "inputData" in content:
        return _lists_in(content["inputData"])
    has_both = all(key in content and content[key].is_list for key in ("Ly", "Lt"))
    return content if has_both else None


def _is_by_variable(content: RValue) -> bool:
    return content.is_list and {_lists_in(entry) is None for entry in content.values} == {False}


def _split_variables(lists: RValue) -> list[tuple[Hashable, Any]]:
    """Each variable's own lists. Ly, and perhaps Lt, may hold a list of curves a variable."""
    Ly, Lt = lists["Ly"], lists["Lt"]
    if not _is_nested(Ly):
        return [(_ONLY_VARIABLE, lists)]
    names = [key for key, _ in Ly.items()]
    times = dict(Lt.items()) if _is_nested(Lt) else dict.fromkeys(names, Lt)
    if times.keys() != set(names):
        raise DataError(
            f"Ly has the variables {listing(names)} and Lt has {listing(times)}. Give both the "
            "same ones."
        )
    ids = {"Lid": lists["Lid"]} if "Lid" in lists else {}
    return [(key, {"Ly": values, "Lt": times[key], **ids}) for key, values in Ly.items()]


def _is_nested(curves: RValue) -> bool:
    return {entry.is_list for entry in curves.values} == {True}


def _long_table(variables: list[tuple[Hashable, Any]]) -> pd.DataFrame:
    _check_distinct([key for key, _ in variables], "The list names the variable")
    ids = [_subject_ids(key, lists) for key, lists in variables]
    sizes = [len(lists["Ly"].values) for _, lists in variables]
    unnamed = [own is None for own in ids]
    if any(unnamed) and (not all(unnamed) or len(set(sizes)) > 1):
        raise DataError(
            f"The variables have {listing(sizes)} curves, and not all say whose they are. Give "
            "each list the subjects' ids, as Lid or as the names of Ly."
        )
    parts = [
        _variable_rows(key, lists, pd.RangeIndex(1, size + 1) if own is None else own)
        for (key, lists), own, size in zip(variables, ids, sizes, strict=True)
    ]
    return pd.concat(parts, ignore_index=True)


def _subject_ids(variable: Hashable, lists: Any) -> pd.Index | None:
    Ly, Lt = lists["Ly"], lists["Lt"]
    if Ly.names and Lt.names and Ly.names != Lt.names:
        raise DataError(
            f"Ly and Lt of variable {variable!r} name different subjects, or in another order. "
            "In R, match them with Lt[names(Ly)]."
        )
    if "Lid" in lists:
        parts = lists["Lid"].values if lists["Lid"].is_list else [lists["Lid"]]
        ids = [label for part in parts for label in _column(part).tolist()]
    else:
        ids = Ly.names or Lt.names
    _check_distinct(ids, f"Variable {variable!r} has the subject")
    return as_labels(ids) if ids else None


def _check_distinct(labels: list[Any], start: str) -> None:
    index = as_labels(labels)
    if index.has_duplicates:
        raise DataError(f"{start} {listing(index[index.duplicated()])} twice. Rename one.")


def _variable_rows(variable: Hashable, lists: Any, subjects: pd.Index) -> pd.DataFrame:
    times, values = (
        [_numbers(curve, key, variable) for curve in lists[key].values] for key in ("Lt", "Ly")
    )
    if not len(times) == len(values) == len(subjects):
        raise DataError(
            f"Variable {variable!r} has {len(values)} curves in Ly and {len(times)} in Lt, for "
            f"{len(subjects)} subjects. Give NULL for an absent curve."
        )
    for subject, own_times, own_values in zip(subjects, times, values, strict=True):
        if len(own_times) != len(own_values):
            raise DataError(
                f"Variable {variable!r}, subject {subject!r} has {len(own_values)} values in Ly "
                f"but {len(own_times)} times in Lt. Give one time for each value."
            )
    return pd.DataFrame(
        {
            "subject": subjects.repeat([len(own) for own in times]),
            "variable": variable,
            "time": np.concatenate([[], *times]),
            "value": np.concatenate([[], *values]),
        }
    )


def _numbers(curve: RValue, key: str, variable: Hashable) -> np.ndarray:
    """One curve's times or values. As in fdapace, a date counts as its number of days."""
    if curve.values is None:
        return np.empty(0)
    if curve.is_list or curve.values.dtype == object or "levels" in curve.attributes:
        raise DataError(
            f"{key} of variable {variable!r} holds text, a factor or a list. Make each of its "
            "entries a numeric vector."
        )
    return curve.array().ravel()


def _column(column: RValue, frame: RValue | None = None) -> Any:
    """A vector as a pandas array or a NumPy one. `frame` is the data frame that it is part of."""
    classes, values = column.attribute("class"), column.values
    if column.is_list or values is None or column.attribute("dim")[1:] not in ([], [1]):
        # Such a column is harmless unless it is read, and this text then explains the refusal.
        return np.full(_n_rows(frame) if frame else 1, "a nested R object", dtype=object)
    if "factor" in classes:
        return np.array([None, *column.attribute("levels")], object)[np.ma.filled(values, 0)]
    if "integer64" in classes:  # bit64 keeps its integers in the bits of doubles
        values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
    elif "Date" in classes or "POSIXct" in classes:
        seconds = column.array().ravel() * (86_400 if "Date" in classes else 1)
        moments = pd.to_datetime(np.round(seconds * 1e6), unit="us")
        zone = column.attribute("tzone")[:1]
        with contextlib.suppress(LookupError):  # no zone, or one that only the writer knew
            moments = moments.tz_localize("UTC").tz_convert(zone[0]) if any(zone) else moments
        return moments.array
    elif "hms" in classes:
        return pd.to_timedelta(np.round(column.array().ravel() * 1e6), unit="us").array
    elif values.dtype.kind == "f" or ("haven_labelled_spss" in classes and values.dtype != object):
        values = column.array().ravel()
        least, most = column.attribute("na_range") or (np.inf, -np.inf)
        values[np.isin(values, column.attribute("na_values"))] = np.nan
        values[(least <= values) & (values <= most)] = np.nan
        # R keeps most ids as doubles, and subject 7 should not come out as 7.0.
        if not ((values == np.round(values)) & (abs(values) < 2**63)).all():
            return values
    if values.dtype == object:
        return values
    plain = np.ma.filled(values, 0).astype(bool if values.dtype == bool else np.int64)
    if not np.ma.is_masked(values):
        return plain
    nullable = pd.arrays.BooleanArray if plain.dtype == bool else pd.arrays.IntegerArray
    return nullable(plain, np.ma.getmaskarray(values))


def _n_rows(frame: RValue) -> int:
    """R shortens the row names 1 to n to the pair NA, -n."""
    names = frame.attribute("row.names")
    return abs(names[1]) if names and names[0] is np.ma.masked else len(names)
