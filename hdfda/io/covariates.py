"""Keep the columns that are no measurements as covariates of subjects or of visits."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.covariates import in_order
from hdfda.data.curves import Curves
from hdfda.io.cells import MISSING, Kind, NumberStyle, read_numbers, text_of
from hdfda.io.groups import changes, codes_of, crossed, representative


def with_columns(
    curves: Curves,
    columns: pd.DataFrame,
    visits: Mapping[str, Any],
    by_visit: Collection[str],
    style: NumberStyle,
) -> Curves:
    """The curves with those `columns` that have one value a subject, or else one a visit.

    `visits` has each row's subject, time and perhaps replicate. Only the columns `by_visit` may
    describe visits.
    """
    labels = pd.Categorical(visits["subject"])
    subject = np.append(curves.subjects.get_indexer(labels.categories), -1)[labels.codes]
    keys = [subject, *(codes_of(visits[role]) for role in visits if role != "subject")]
    is_visit = np.min(keys, axis=0) >= 0
    visit = np.full(len(subject), -1)
    visit[is_visit] = crossed(*(own[is_visit] for own in keys))
    times = pd.Series(visits["time"])
    is_later = (times > times.groupby(subject).transform("min")).to_numpy()
    of_subjects, of_visits = {}, {}
    for name, column in typed(columns, style).items():
        codes, distinct = pd.factorize(column)
        filled = (codes >= 0) & (subject >= 0)
        if not filled.any():
            continue
        # A remark on one late visit does not describe its subject.
        rows = np.isin(subject, subject[filled])
        is_copied = 2 * filled.sum() >= rows.sum() or not is_later[filled].any()
        if is_copied and not changes(codes, subject).any():
            of_subjects[name] = plain(distinct, representative(codes, subject, len(curves)))
        elif name in by_visit and name not in visits and not changes(codes, visit).any():
            of_visits[name] = plain(distinct, representative(codes, visit))
    curves = replace(curves, covariates=pd.DataFrame(of_subjects, curves.subjects))
    if not of_visits:
        return curves
    first = representative(np.arange(len(visit)), visit)
    table = pd.DataFrame({role: np.asarray(own)[first] for role, own in visits.items()} | of_visits)
    return replace(curves, visit_covariates=in_order(table, curves.subjects, curves.replicates))


def typed(cells: pd.DataFrame, style: NumberStyle) -> pd.DataFrame:
    """Each column as floats if every cell is plainly a number or missing, and otherwise as text."""
    numbers, found = read_numbers(cells, style), {}
    for j, (name, column) in enumerate(cells.items()):
        values, kinds = numbers.column(j)
        if (kinds <= Kind.MISSING).all():
            found[name] = values
            continue
        codes, distinct = pd.factorize(column)
        texts = pd.Series([*map(text_of, distinct), ""], dtype=object)
        texts = texts.mask(texts.isin([*MISSING, *style.missing]))
        found[name] = pd.Categorical(texts).take(codes)
    return pd.DataFrame(found, cells.index)


def plain(distinct: pd.Index, codes: np.ndarray) -> np.ndarray:
    """The `distinct` values at `codes`, with NaN for -1. Whole numbers become integers."""
    values = np.append(np.asarray(distinct), np.nan)[codes]
    is_whole = values.dtype.kind == "f" and (abs(values) < 2**53).all() and not (values % 1).any()
    return values.astype(np.int64) if is_whole else values
