"""Turn the X of scikit-learn, which has a row a subject, into curves."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.joining import take
from hdfda.data.subjects import Subject
from hdfda.errors import DataError
from hdfda.interop.scikit_fda import from_skfda, is_skfda
from hdfda.results.labels import as_labels, listing, natural_order

_LEAST_KNOWN = 0.9  # the share of an unnamed index that must be subjects, for it to be ids
_FEW_LOST = 10  # rows of a table, whose absence a fold can hide


class Rows(NamedTuple):
    """What X holds.

    Attributes
    ----------
    curves : Curves
        Their subjects are sorted.
    places : ndarray of shape (n,)
        The position of each row of X among those subjects.
    n_variables, n_times : int or None
        The sizes that are matched to a model's by position, for want of labels.
    """

    curves: Curves
    places: np.ndarray
    n_variables: int | None = None
    n_times: int | None = None


def curves_of_rows(X: Any, times: Any = None, y: Any = None) -> Rows:
    """Read `X`. `times` are those of an array. `y` is only checked to be of the same subjects."""
    if is_skfda(X):
        if (labels := row_labels(X)) is None:
            labels = pd.RangeIndex(len(X))
        else:
            _check_outcome(y, labels, labels.unique())
        order, subjects = _sorted(labels)
        places = np.argsort(order)
        return Rows(from_skfda(X, subjects[places]), places, X.dim_codomain)
    if isinstance(X, Curves):
        _check_outcome(y, X.subjects, X.subjects)
        return Rows(X, np.arange(len(X)))
    try:
        cells = np.asarray(X)
    except ValueError:
        raise DataError(
            "The rows of X differ in length. Give Curves.from_lists(Ly, Lt), or pad them with NaN."
        ) from None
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
        if not (_is_table(X) and _is_table(y) and X.index.equals(y.index)):
            sources = dict.fromkeys(row.source for row in rows)
            _check_outcome(y, labels, as_labels(i for own in sources for i in own.subjects))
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
    curves = Curves.from_array(X, times)
    return Rows(curves, np.arange(len(cells)), len(curves.variables), cells.shape[-1])


def row_labels(X: Any) -> pd.Index | None:
    """The labels of the rows of `X`, if it has any."""
    if is_skfda(X):
        return None if None in X.sample_names else as_labels(X.sample_names)
    return X.subjects if isinstance(X, Curves) else X.index if _is_table(X) else None


def _is_table(data: Any) -> bool:
    return isinstance(data, pd.Series | pd.DataFrame)


def _sorted(labels: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """The order of the rows by label, and distinct labels in that order.

    The copies in a bootstrap sample count as different subjects, so they are numbered.
    """
    order = natural_order(labels)
    return order, pd.RangeIndex(len(order)) if labels.has_duplicates else labels[order]


def _gather(rows: Sequence[Subject], labels: pd.Index) -> Rows:
    """Copy the observations of these subjects, and no others, into new curves."""
    order, subjects = _sorted(labels)
    sources = list(dict.fromkeys(row.source for row in rows))
    starts = dict(zip(sources, np.cumsum([0, *map(len, sources)]), strict=False))
    places = np.array([starts[row.source] + row.position for row in rows])
    return Rows(take(sources, places[order], subjects), np.argsort(order))


def _check_outcome(y: Any, labels: pd.Index, known: pd.Index) -> None:
    """Refuse a `y` whose labels show that its rows are other subjects than those of X.

    X has the `labels`, and may be a fold of the subjects that are `known`.
    """
    if not _is_table(y) or len(y) != len(labels):
        return
    given, own, known = (as_labels(map(_plain, index)) for index in (y.index, labels, known))
    differ = np.flatnonzero(given.to_numpy(object) != own.to_numpy(object))
    if len(differ) and _names_subjects(given.rename(y.index.name), own, known.unique()):
        i = differ[0]
        raise DataError(
            f"Row {i} of X is subject {listing([labels[i]])}, but that of y is "
            f"{listing([y.index[i]])}. scikit-learn pairs rows by position, so give y in the order "
            "of X, such as y.loc[curves.subjects]. If its index is no subjects, give y.to_numpy()."
        )


def _plain(label: Hashable) -> Hashable:
    """One form for 101, 101.0 and "101", which differ only in how a file was read."""
    text = str(label).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 19 else text


def _names_subjects(index: pd.Index, labels: pd.Index, known: pd.Index) -> bool:
    """Whether `index` holds subjects, and not row numbers, which can equal them by chance."""
    is_known = index.isin(known)
    if index.dtype.kind != "i" or known.dtype.kind != "i":
        return bool(is_known.any() and index.dtype.kind != "i")
    if index.name is not None:
        return bool(is_known.mean() >= 0.5 and (index != known.get_indexer(labels)).any())
    # A table may have lost rows, so its row numbers can pass the number of subjects. They still
    # start at 0, and stay below the greatest id if the ids count its rows from 1.
    if 0 in index or (index == labels - 1).all():
        return False
    n, strangers = len(known), index[~is_known]
    if known.max() < n + _FEW_LOST and not index.isin(labels).all():
        return False
    is_high = index.max() >= max(n, min(known.max(), 2 * n))
    return bool(is_high and is_known.mean() >= _LEAST_KNOWN and (strangers >= n).all())
