"""Keep the columns that are no measurements as covariates of subjects or of visits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hdfda.data.covariates import in_order, visit_keys
from hdfda.data.curves import Curves
from hdfda.io.cells import MISSING, Kind, NumberStyle, read_numbers, text_of


def with_columns(
    curves: Curves, columns: pd.DataFrame, visits: pd.DataFrame, style: NumberStyle
) -> Curves:
    """The curves with those `columns` that have one value a subject, or else one a visit.

    `visits` has the subject, time and perhaps replicate of each row of `columns`.
    """
    columns = columns.loc[:, ~columns.columns.duplicated(keep=False)]
    if columns.empty:
        return curves
    keys = visit_keys(curves)
    subject = curves.subjects.get_indexer(visits["subject"])
    is_visit = (subject >= 0) & visits[keys].notna().all(axis=1).to_numpy()
    visit = np.full(len(visits), -1)
    visit[is_visit] = visits[is_visit].groupby(keys, observed=True, sort=False).ngroup()
    table, by_subject, by_visit = typed(columns, style), {}, {}
    for name, column in table.items():
        if column.isna().all():
            continue
        if (own := one_each(column, subject, len(curves))) is not None:
            by_subject[name] = own
        elif name not in keys and (own := one_each(column, visit, visit.max() + 1)) is not None:
            by_visit[name] = own
    curves = replace(curves, covariates=pd.DataFrame(by_subject, curves.subjects))
    if not by_visit:
        return curves
    first = visits[is_visit].iloc[np.unique(visit[is_visit], return_index=True)[1]]
    labels = {name: np.asarray(first[name]) for name in keys}
    found = in_order(pd.DataFrame(labels | by_visit), curves.subjects, curves.replicates)
    return replace(curves, visit_covariates=found)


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


def one_each(column: pd.Series, group: np.ndarray, size: int) -> np.ndarray | None:
    """The one value of each of `size` groups, or None if some group has several.

    `group` is each row's, or -1. Empty cells agree with any value. Whole numbers become integers.
    """
    codes, distinct = pd.factorize(column)
    filled = (codes >= 0) & (group >= 0)
    own = np.full(size, -1)
    own[group[filled]] = codes[filled]
    if (own[group[filled]] != codes[filled]).any():
        return None
    values = np.append(np.asarray(distinct), np.nan)[own]
    is_whole = values.dtype.kind == "f" and (abs(values) < 2**53).all() and not (values % 1).any()
    return values.astype(np.int64) if is_whole else values
