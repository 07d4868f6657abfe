"""Turn the X of scikit-learn, which has a row a subject, into curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.labels import as_labels, listing, natural_order
from hdfda.data.subjects import Subject
from hdfda.errors import DataError
from hdfda.interop.scikit_fda import from_skfda, is_skfda


def curves_of_rows(X: Any, times: Any = None, y: Any = None) -> tuple[Curves, np.ndarray]:
    """The curves in `X`, and the position of each row among their subjects, which are sorted.

    `times` are those of an array. `y` is only checked to be about the same subjects.
    """
    if is_skfda(X):
        return from_skfda(X, subjects=range(len(X))), np.arange(len(X))
    if isinstance(X, Curves):
        _check_outcome(y, X.subjects, X.subjects)
        return X, np.arange(len(X))
    cells = np.asarray(X)
    has_subjects = cells.dtype == object and any(isinstance(cell, Subject) for cell in cells.flat)
    if has_subjects and cells.size == len(cells):
        rows = cells.ravel().tolist()
        if not all(isinstance(row, Subject) for row in rows):
            place = next(i for i, row in enumerate(rows) if not isinstance(row, Subject))
            raise DataError(
                f"Row {getattr(X, 'axes', [range(len(rows))])[0][place]} of X has no curves. "
                "Keep only the subjects in curves.subjects, as table.join(curves.by_subject(), "
                "how='inner') does."
            )
        labels = as_labels([row.label for row in rows])
        _check_outcome(y, labels, rows[0].source.subjects)
        return _gather(rows, labels)
    if cells.ndim not in (2, 3) or has_subjects:
        raise DataError(
            "X must be Curves, the one column curves.by_subject(), an array of shape (n, p, T) "
            "or (n, T), or scikit-fda's data. Pick a column of a table with ColumnTransformer."
        )
    times = np.arange(cells.shape[-1]) if times is None else times
    if np.ndim(times) != 1:
        raise DataError(
            "times must be one sequence for all subjects, since only X is split into folds. "
            "Give X as Curves.from_array(values, times)."
        )
    return Curves.from_array(X, times), np.arange(len(cells))


def _gather(rows: Sequence[Subject], labels: pd.Index) -> tuple[Curves, np.ndarray]:
    """Copy the observations of these subjects, and no others, into new curves."""
    if labels.has_duplicates:  # a bootstrap sample, whose copies count as different subjects
        labels = pd.RangeIndex(len(rows))
    order = natural_order(labels)
    sources = list(dict.fromkeys(row.source for row in rows))
    starts = dict(zip(sources, np.cumsum([0, *map(len, sources)]), strict=False))
    places = np.array([starts[row.source] + row.position for row in rows])
    return Curves.take(sources, places[order], labels[order]), np.argsort(order)


def _check_outcome(y: Any, labels: pd.Index, known: pd.Index) -> None:
    """Refuse a `y` whose labels show that its rows are other subjects than those of X."""
    if not isinstance(y, pd.Series | pd.DataFrame) or len(y) != len(labels):
        return
    row_numbers = y.index.name is None and y.index.dtype.kind == "i"
    if not row_numbers and y.index.isin(known).all() and list(y.index) != list(labels):
        raise DataError(
            f"X has the subjects {listing(labels, 3)}, but y has {listing(y.index, 3)}. "
            "scikit-learn pairs rows by position, so give y in the order of X, such as "
            "y.loc[curves.subjects]."
        )
