"""Match a table of covariates to the subjects, or to their visits and replicates."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError, check_type
from hdfda.results.labels import align, listing, locate


class Changes(NamedTuple):
    """Rows of the design matrix that each hold from a time on, within a subject or a replicate.

    Attributes
    ----------
    subject, times : ndarray of shape (M,)
    replicate : ndarray of shape (M,), or None
        The rows are in order of subject, replicate and time.
    terms : ndarray of shape (M, n_terms)
    """

    subject: np.ndarray
    times: np.ndarray
    replicate: np.ndarray | None
    terms: np.ndarray

    def on_clock(self, origin: float, span: float) -> "Changes":
        """With times in a variable's own unit."""
        return self._replace(times=(self.times - origin) / span)

    def row_of(
        self, subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None
    ) -> np.ndarray:
        """The last row of that curve up to each time, or else its first; -1 if it has none."""
        known, asked = self.subject, subject
        if self.replicate is not None:
            replicate = np.full(len(subject), -1) if replicate is None else replicate
            size = max(self.replicate.max(), replicate.max(initial=0)) + 2
            known, asked = known * size + self.replicate, asked * size + replicate
        last = np.searchsorted(known + 1j * self.times, asked + 1j * times, side="right") - 1
        rows = np.maximum(last, np.searchsorted(known, asked)).clip(max=len(known) - 1)
        return np.where(known[rows] == asked, rows, -1)


def rows_for(
    names: list[str], given: Any, curves: Curves
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The covariates `names`, from the table `given` or else from the `curves`' own.

    Returns
    -------
    rows : DataFrame
        Indexed by subject, in the curves' order. A subject has several if a covariate changes.
    keys : DataFrame or None
        Then each row's subject position, its replicate's if it has one, and its time.
    """
    tables = [curves.covariates, curves.visit_covariates]
    if given is not None:
        given = given.to_frame() if isinstance(given, pd.Series) else given
        check_type("covariates", given, pd.DataFrame, "hdfda.read_subject_table")
        tables.insert(0, given)
    tables = [_by_subject(own, curves.subjects) for own in tables]
    offered = [own.columns.drop(_keys(own)) for own in tables]
    if not len(known := offered[0].append(offered[1:]).unique()) and names:
        raise DataError(
            f"The curves have no covariates, and the formula needs {listing(names)}. Give "
            "covariates, a DataFrame indexed by subject."
        )
    if "subject" in names:
        raise DataError(
            "The term 'subject' is confounded with the subjects' own curves, which the model has "
            "already. Take it out of the formula."
        )
    locate(known, names, "covariate")

    rows, left = pd.DataFrame({"subject": np.arange(len(curves.subjects))}), list(names)
    for table, columns in zip(tables, offered, strict=True):
        if taken := [name for name in left if name in columns]:
            left = [name for name in left if name not in taken]
            part = _numbered(table, taken, curves)
            shared = [
                key for key in ("subject", "replicate", "time") if key in rows and key in part
            ]
            rows = rows.merge(part, "outer", shared)
    keys = [key for key in ("subject", "replicate", "time") if key in rows and key not in names]
    rows = rows.sort_values(keys, ignore_index=True)
    _check_complete(rows, names, curves)
    for name in names:
        if isinstance(rows[name].dtype, pd.CategoricalDtype):  # unused levels are no groups
            rows[name] = rows[name].cat.remove_unused_categories()
        else:  # formulaic does not know all of pandas's nullable types
            rows[name] = rows[name].astype(object).infer_objects()
    if len(steady := rows.drop_duplicates(["subject", *names])) == len(curves.subjects):
        return steady[names].set_axis(curves.subjects), None
    places = rows[keys] if "time" in keys else rows[keys].assign(time=curves.domain[0])
    _check_covered(changes_of(places, np.empty(0)), curves)
    return rows[names].set_axis(curves.subjects[rows["subject"]]), places


def changes_of(keys: pd.DataFrame, terms: np.ndarray) -> Changes:
    """From the `keys` of `rows_for`, and those rows' `terms`."""
    replicate = keys["replicate"].to_numpy(np.intp) if "replicate" in keys else None
    return Changes(keys["subject"].to_numpy(), keys["time"].to_numpy(float), replicate, terms)


def _by_subject(table: pd.DataFrame, subjects: pd.Index) -> pd.DataFrame:
    table = table.set_index("subject") if "subject" in table else table
    table = table.reset_index([key for key in table.index.names if key in ("time", "replicate")])
    return table[table.index.isin(subjects)]


def _keys(table: pd.DataFrame) -> list[str]:
    """The columns that tell a subject's rows apart. With one row each, time is a covariate."""
    is_by_subject = len(table) and table.index.is_unique
    return [key for key in ("replicate", "time") if key in table and not is_by_subject]


def _numbered(table: pd.DataFrame, names: list[str], curves: Curves) -> pd.DataFrame:
    """Those columns and the keys, with positions in place of the labels."""
    keys = _keys(table)
    align(curves.subjects, table.index.unique() if keys else table.index, "subject", "covariates")
    rows = table[[*keys, *names]].reset_index(drop=True)
    rows["subject"] = curves.subjects.get_indexer(table.index)
    if "replicate" in keys:
        if curves.replicates is None:
            raise DataError(
                "The covariates have a column replicate, and the curves have no replicates. Read "
                "the curves with replicate=, or remove that column."
            )
        rows["replicate"] = curves.replicates.get_indexer(rows["replicate"])
        rows = rows[rows["replicate"] >= 0]
    if "time" in keys and (rows["time"].dtype.kind not in "iuf" or rows["time"].isna().any()):
        raise DataError("Each time of the covariates must be a number, on the curves' clock.")
    rows = rows.drop_duplicates()
    if (twice := rows.duplicated(["subject", *keys])).any():
        raise DataError(
            f"The covariates have two different rows for {_place(rows[twice], curves)}. Keep one."
        )
    return rows.astype({"time": float}) if "time" in keys else rows


def _place(rows: pd.DataFrame, curves: Curves) -> str:
    """The first few subjects of these `rows`, or the first's visit."""
    if "time" not in rows and "replicate" not in rows:
        return f"subject {listing(curves.subjects[rows['subject']], 3)}"
    place = f"subject {listing(curves.subjects[rows['subject'][:1]])}"
    if "replicate" in rows and curves.replicates is not None:
        place += f", replicate {listing(curves.replicates[rows['replicate'][:1].astype(int)])}"
    return place + (f" at time {rows['time'].iloc[0]:.10g}" if "time" in rows else "")


def _check_complete(rows: pd.DataFrame, names: list[str], curves: Curves) -> None:
    for name, missing in rows[names].isna().items():
        if missing.any():
            raise DataError(
                f"The covariate {name!r} is missing for {_place(rows[missing], curves)}. "
                "Fill it in, or leave those subjects out."
            )


def _check_covered(changes: Changes, curves: Curves) -> None:
    """Refuse an observation that comes before the first covariates of its curve."""
    subject = curves.observation_subjects
    rows = changes.row_of(subject, curves.times, curves.replicate)
    if (is_early := (rows < 0) | (changes.times[rows] > curves.times)).any():
        raise DataError(
            f"The covariates are missing for {curves.place(int(np.argmax(is_early)))}. A row of "
            "theirs holds from its time on, so add one at that time or before."
        )
