"""Curves from scikit-fda's data. scikit-fda itself is never imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data import layouts
from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.results.history import History
from hdfda.results.labels import Labels, as_labels


def from_skfda(
    data: Any, subjects: Labels | None = None, variables: Labels | None = None
) -> Curves:
    """Convert scikit-fda's data. Each coordinate is a variable, and NaN is "not observed".

    Parameters
    ----------
    data : FDataGrid, FDataIrregular, or a list or dict of them
        Several must have the same samples, in one order, and may have different times.
    subjects, variables : sequence, optional
        Labels of the samples and of the coordinates. By default they are scikit-fda's names, or
        the keys of a dict, if each has a distinct one; otherwise 0, 1, ...

    Returns
    -------
    Curves
        Sorted by those labels, like all curves.

    Examples
    --------
    >>> import hdfda
    >>> from skfda import FDataGrid
    >>> hdfda.from_skfda(FDataGrid([[1, 2], [3, 4]], grid_points=[0, 7])).domain
    (0.0, 7.0)
    """
    named = isinstance(data, Mapping)
    parts = list(data.values() if named else data if isinstance(data, list | tuple) else [data])
    each = [_observations(part) for part in parts]
    orders = {
        tuple(part.sample_names) for part in parts if _distinct(part.sample_names) is not None
    }
    if len(orders) > 1 or len(set(map(len, parts))) != 1:
        raise DataError("Give at least one data set, and all with the same samples in one order.")
    names = [name for part in parts for name in part.coordinate_names]
    if named:
        names = [
            key if part.dim_codomain == 1 else f"{key}_{k if name is None else name}"
            for key, part in data.items()
            for k, name in enumerate(part.coordinate_names)
        ]
    subject_rank, subjects = layouts.ranked(
        _distinct(parts[0].sample_names) if subjects is None else subjects,
        len(parts[0]),
        "subjects",
    )
    variable_rank, variables = layouts.ranked(
        _distinct(names) if variables is None else variables, len(names), "variables"
    )
    columns = [(subject, times, own) for subject, times, values in each for own in values.T]
    subject, times, values = map(np.concatenate, zip(*columns, strict=True))
    variable = np.repeat(variable_rank, [len(own) for _, _, own in columns])
    seen = ~np.isnan(values)
    rows = subject_rank[subject[seen]], variable[seen], times[seen], values[seen]
    history = History(columns={"time": parts[0].argument_names[0] or "time"})
    return Curves.from_rows(layouts.Rows(subjects, variables, *rows), history)


def is_skfda(data: Any) -> bool:
    """Whether `data` is one of scikit-fda's functional data types."""
    return hasattr(data, "dim_codomain")


def _observations(data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's sample and time, of shape (N,), and its coordinates, (N, q)."""
    if hasattr(data, "data_matrix"):
        counts = np.full(len(data), len(data.grid_points[0]))
        times, values = np.tile(data.grid_points[0], len(data)), data.data_matrix
    elif hasattr(data, "start_indices"):
        counts = np.diff(data.start_indices, append=len(data.points))
        times, values = data.points[:, 0], data.values
    else:
        raise DataError(
            f"Give an FDataGrid or an FDataIrregular, not a {type(data).__name__}. Data in a "
            "basis become a grid with to_grid()."
        )
    if data.dim_domain != 1:
        raise DataError(
            f"These data are functions of {data.dim_domain} arguments, and hdfda handles "
            "functions of time alone. Take a slice along one axis."
        )
    values = np.reshape(values, (-1, data.dim_codomain)).astype(float, copy=False)
    return np.repeat(np.arange(len(data)), counts), times.astype(float, copy=False), values


def _distinct(names: Any) -> pd.Index | None:
    labels = as_labels(names)
    return labels if labels.is_unique and not labels.hasnans else None
