"""Questions about columns within groups of rows, such as subjects, curves or visits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hdfda.io.cells import MISSING, read_labels, text_of


def codes_of(column: Any) -> np.ndarray:
    """A number from 0 for each distinct cell of a column, and -1 where it is empty."""
    if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        return np.asarray(pd.Categorical(column).codes, np.intp)
    return np.asarray(pd.factorize(column)[0])


def levels(column: pd.Series) -> np.ndarray:
    """A code for each label of a column, and -1 where it is missing."""
    labels = read_labels(column)
    return np.where(labels.isin(MISSING), -1, codes_of(labels))


def joined_labels(columns: Sequence[pd.Series]) -> pd.Series:
    """The labels of several columns as one, such as "101-7". One empty part leaves it empty."""
    parts = [read_labels(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    codes = crossed(*map(codes_of, parts))
    first = np.unique(codes, return_index=True)[1]
    rows = zip(*(part.iloc[first].tolist() for part in parts), strict=True)
    texts = [None if any(map(pd.isna, row)) else "-".join(map(text_of, row)) for row in rows]
    return pd.Series(pd.Categorical(texts).take(codes), parts[-1].index, name=parts[-1].name)


def crossed(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """A code for each combination of some codes. Here -1 is a level like any other."""
    for codes in others:
        first = pd.factorize((first + 1) * (codes.max(initial=0) + 2) + codes)[0]
    return first


def representative(codes: np.ndarray, group: np.ndarray, size: int = 0) -> np.ndarray:
    """One of the `codes` of each of at least `size` groups, or -1 if all its cells are empty."""
    filled = (codes >= 0) & (group >= 0)
    own = np.full(max(size, group.max(initial=0) + 1), -1)
    own[group[filled]] = codes[filled]
    return own


def changes(codes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Whether each group has several `codes`. Rows with -1 in either do not count."""
    own = representative(codes, group)
    differs = (codes >= 0) & (group >= 0) & (own[group] != codes)
    return np.bincount(group[differs], minlength=len(own)) > 0
