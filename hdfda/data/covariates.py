"""The tables that describe the subjects and the visits of a set of curves."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda.errors import HdfdaWarning, LabelError, check_type
from hdfda.results.labels import listing

if TYPE_CHECKING:
    from hdfda.data.curves import Curves


def visit_keys(curves: "Curves") -> list[str]:
    """The columns of `Curves.visit_covariates` that say which visit a row is."""
    return ["subject", "time"] + ([] if curves.replicates is None else ["replicate"])


def no_visits(curves: "Curves") -> pd.DataFrame:
    """The `Curves.visit_covariates` of curves that have none."""
    keys = {"subject": curves.subjects[:0], "time": np.empty(0)}
    if curves.replicates is not None:
        keys["replicate"] = curves.replicates[:0]
    return pd.DataFrame(keys)


def attach(curves: "Curves", table: Any) -> "Curves":
    """The curves with the columns of `table`, which has a row a subject."""
    table = table.to_frame() if isinstance(table, pd.Series) else table
    check_type("The covariates", table, pd.DataFrame, "pandas or hdfda.read_subject_table")
    if "subject" in table:
        table = table.set_index("subject")
    for kind, labels in [("subject", table.index), ("column", table.columns)]:
        if labels.has_duplicates:
            twice = listing(labels[labels.duplicated()].unique())
            raise LabelError(f"The covariates have the {kind} {twice} twice. Give each once.")
    if len(absent := curves.subjects[~curves.subjects.isin(table.index)]):
        raise LabelError(
            f"The covariates have no row for the subject {listing(absent)}. Their rows are "
            f"labelled {listing(table.index)}. Index the table by subject, with a row for each."
        )
    kept = curves.covariates.drop(columns=table.columns, errors="ignore")
    replaced = table.columns.difference(visit_keys(curves))
    return replace(
        curves,
        covariates=pd.concat([kept, table.reindex(curves.subjects)], axis=1),
        visit_covariates=curves.visit_covariates.drop(columns=replaced, errors="ignore"),
    )


def selected_visits(
    curves: "Curves", subjects: pd.Index, times: tuple[float, float] | None
) -> pd.DataFrame:
    """The visit covariates of some `subjects`, from a first to a last time."""
    visits = curves.visit_covariates
    if visits.empty:
        return visits
    first, last = (-np.inf, np.inf) if times is None else times
    keep = visits["subject"].isin(subjects) & visits["time"].between(first, last)
    return visits[keep].reset_index(drop=True)


def joined(
    sources: Sequence["Curves"], places: np.ndarray, labels: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables for the subjects at `places` among those of the `sources`, under `labels`."""
    subjects = pd.concat([own.covariates for own in sources]).iloc[places].set_axis(labels)
    starts = np.cumsum([0, *map(len, sources)])
    parts = [
        visits.assign(subject=start + own.subjects.get_indexer(visits["subject"]))
        for own, start in zip(sources, starts, strict=False)
        if len(visits := own.visit_covariates)
    ]
    if not parts:
        return subjects, pd.DataFrame()
    # A subject may be taken several times, as in a bootstrap.
    visits = pd.concat(parts).set_index("subject")
    taken = pd.DataFrame({"subject": labels}, places).join(visits, how="inner")
    order = np.argsort(labels.get_indexer(taken["subject"]), kind="stable")
    return subjects, taken.iloc[order].reset_index(drop=True)


def retimed_visits(curves: "Curves", times: np.ndarray) -> pd.DataFrame:
    """The visit covariates once the observations have moved to `times`, of their own shape."""
    visits, keys = curves.visit_covariates, visit_keys(curves)
    if visits.empty:
        return visits
    moves = curves.to_long()[keys].set_index(keys, drop=False).assign(time=times)
    moved = moves.join(visits.set_index(keys), how="inner").drop_duplicates().reset_index(drop=True)
    if (clash := moved.duplicated(keys, keep=False)).any():
        names = visits.columns.drop(keys)
        differ = names[moved[clash].groupby(keys)[names].nunique(dropna=False).max() > 1]
        warnings.warn(
            f"The visit covariates {listing(differ)} are dropped: the variables have different "
            "ranges of times, so that rescaling brings different visits to one time.",
            HdfdaWarning,
            stacklevel=4,
        )
        moved = moved.drop(columns=differ).drop_duplicates(keys)
    return in_order(moved, curves.subjects, curves.replicates)


def in_order(visits: pd.DataFrame, subjects: pd.Index, replicates: pd.Index | None) -> pd.DataFrame:
    """Visits sorted by subject, time and replicate, as the curves are."""
    keys = [visits["time"].to_numpy(), subjects.get_indexer(visits["subject"])]
    if replicates is not None:
        keys.insert(0, replicates.get_indexer(visits["replicate"]))
    return visits.iloc[np.lexsort(keys)].reset_index(drop=True)
