"""Match responses and covariates to subjects, by label."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, LabelError, check_type
from hdfda.regression.selection import unit_scale
from hdfda.results.labels import align, as_labels, listing, locate, natural_order

BySubject: TypeAlias = pd.Series | Mapping[Hashable, Any]
CovariatesLike: TypeAlias = pd.DataFrame | pd.Series | str | Sequence[str]  # or names of columns

LEAST_UNITS = 6


def known_responses(given: Any, subjects: pd.Index, option: str) -> pd.Series:
    """The responses in the order of `subjects`, less the missing ones."""
    given = _series(given, option)
    ordered = given.iloc[align(subjects, given.index, "subject", option)].set_axis(subjects)
    if (missing := ordered.isna()).all():
        raise DataError(f"{called(given, option)} is missing for every subject. Fill it in.")
    if missing.any():
        warnings.warn(
            f"{called(given, option)} is missing for {missing.sum()} of {len(subjects)} subjects, "
            f"who are left out of the fit: {listing(subjects[missing])}.",
            HdfdaWarning,
            stacklevel=3,
        )
    return ordered[~missing].infer_objects()


def called(response: pd.Series, option: str) -> str:
    """How a message starts: with the name of the column, or else that of the argument."""
    return f"The outcome {response.name!r}" if isinstance(response.name, str) else option


def distinct(values: pd.Series) -> pd.Index:
    """The values that occur: in the order of the categories if there are any, else sorted."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories().cat.categories
    found = pd.Index(values.unique().tolist())
    return found[natural_order(found)]


def units_of(groups: Any, subjects: pd.Index) -> np.ndarray:
    """The number of each subject's group, which no fold splits; by default each has its own."""
    if groups is None:
        return np.arange(len(subjects))
    labels = rows_of(groups, subjects, "groups")
    if labels.isna().any():
        raise DataError(
            f"groups is missing for subject {listing(subjects[labels.isna()], 3)}. Give each "
            "subject a group, if only one of its own."
        )
    unit = pd.factorize(labels)[0]
    if unit.max() + 1 < LEAST_UNITS:
        raise DataError(
            f"groups has only {unit.max() + 1} different values, and cross-validation needs "
            f"{LEAST_UNITS}. It should name each subject's person or family, not its class."
        )
    return unit


def rows_of(given: Any, subjects: pd.Index, option: str) -> pd.Series:
    """The entries of a Series for `subjects`, in their order. It may have others too."""
    given = _series(given, option)
    if not (is_known := given.index.isin(subjects)).any():
        raise LabelError(
            f"{option} matches no subject: its labels are {listing(given.index, 3)}, and those "
            f"of the curves are {listing(subjects, 3)}. Index it by subject, with set_index."
        )
    given = given[is_known]
    return given.iloc[align(subjects, given.index, "subject", option)].set_axis(subjects)


@dataclass(frozen=True, eq=False)
class Covariates:
    """How scalar covariates become columns: numbers as they are, categories against the first.

    Attributes
    ----------
    labels : Index
    levels : tuple of Index or None
        The categories of each covariate that is not a number.
    """

    labels: pd.Index
    levels: tuple[pd.Index | None, ...]

    @classmethod
    def of(cls, table: Any, subjects: pd.Index) -> "Covariates":
        """Learn the coding from the rows of `subjects`."""
        rows = _rows(table, subjects)
        if len(dated := rows.columns[[own.kind in "mM" for own in rows.dtypes]]):
            raise DataError(
                f"The covariate {listing(dated)} holds dates or durations, and each would be a "
                "category of its own. Give numbers, such as days since the start."
            )
        levels = [
            None if pd.api.types.is_numeric_dtype(column) else distinct(column.dropna())
            for _, column in rows.items()
        ]
        return cls(rows.columns, tuple(levels))

    @property
    def names(self) -> list[str]:
        """Names of the coded columns, such as "age" and "sex[m]"."""
        names = []
        for label, levels in zip(self.labels, self.levels, strict=True):
            names += [str(label)] if levels is None else [f"{label}[{own}]" for own in levels[1:]]
        return names

    def columns(self, table: Any, subjects: pd.Index) -> np.ndarray:
        """The coded covariates of `subjects`, of shape (n, c). Other rows are ignored."""
        rows = _rows(table, subjects)
        if len(lacking := self.labels.difference(rows.columns, sort=False)):
            raise LabelError(
                f"The model needs the covariate {listing(lacking)}. Pass covariates, a table "
                "indexed by subject."
            )
        columns = [np.empty((len(subjects), 0))]
        for label, levels in zip(self.labels, self.levels, strict=True):
            if levels is None:
                coded = pd.to_numeric(rows[label], errors="coerce").to_numpy(float, na_value=np.nan)
                usable, expected = np.isfinite(coded), "a finite number"
            else:
                codes = levels.get_indexer(rows[label])
                coded = codes[:, None] == np.arange(1, len(levels))
                usable, expected = codes >= 0, f"one of {listing(levels)}"
            if not usable.all():
                raise DataError(
                    f"The covariate {label!r} must be {expected}, but is "
                    f"{listing(rows[label][~usable].unique(), 3)} for subject "
                    f"{listing(subjects[~usable], 3)}. Fill it in, or leave those subjects out."
                )
            columns.append(coded)
        return np.column_stack(columns)

    def check_distinct(self, columns: np.ndarray) -> None:
        """Refuse coded `columns` that are too many for their subjects, or say the same."""
        if len(columns) < (needed := LEAST_UNITS + columns.shape[1]):
            raise DataError(
                f"Only {len(columns)} subjects have a response. Cross-validation needs {needed}: "
                f"{LEAST_UNITS}, and one more for each covariate column."
            )
        standard = (columns - columns.mean(axis=0)) * unit_scale(columns)
        repeated = abs(np.linalg.qr(standard).R.diagonal()) < 1e-7 * np.sqrt(len(columns))
        if repeated.any():
            raise DataError(
                f"The covariate {self.names[np.argmax(repeated)]!r} is constant, or a combination "
                "of the ones before it, so its effect cannot be told apart. Leave it out."
            )


def check_not_outcome(table: Any, outcome: pd.Series) -> None:
    """Refuse a `table` of covariates that holds the `outcome` itself."""
    for name, column in _rows(table, outcome.index).items():
        if not column.hasnans and column.tolist() == outcome.tolist():
            raise DataError(
                f"The covariate {name!r} is the outcome itself, so the model would only copy it. "
                "Leave it out of the covariates."
            )


def covariate_table(covariates: Any, curves: Curves) -> Any:
    """A user's `covariates`, with names of columns taken from those that the `curves` hold."""
    if not isinstance(covariates, str | list | tuple):
        return covariates
    table = curves.covariates
    if not len(table.columns):
        raise LabelError(
            f"These curves hold no covariate {listing(as_labels(covariates))}. Give covariates as "
            "a table indexed by subject, or add it with curves.with_covariates(table)."
        )
    return table.iloc[:, locate(table.columns, covariates, "covariate")]


def _series(given: Any, option: str) -> pd.Series:
    given = pd.Series(given) if isinstance(given, Mapping) else given
    check_type(option, given, pd.Series, "pandas.Series(values, index=subject_labels)")
    return given


def _rows(table: Any, subjects: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(index=subjects) if table is None else table
    table = table.to_frame() if isinstance(table, pd.Series) else table
    check_type("covariates", table, pd.DataFrame, "pandas, with the subjects as its index")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise HdfdaError(f"covariates has two columns called {listing(repeated)}. Rename one.")
    table = table[table.index.isin(subjects)]
    return table.iloc[align(subjects, table.index, "subject", "covariates")].infer_objects()
