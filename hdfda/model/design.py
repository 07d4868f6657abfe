"""The design matrix: a formula's terms, with a row a subject or a visit."""

import copy
import re
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen, kept_names
from hdfda.data.curves import Curves
from hdfda.data.ordering import picked
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, check_type
from hdfda.model.covariates import Changes, changes_of, rows_for
from hdfda.results.labels import as_labels, listing, locate

# A formula is saved with its model, and a saved file must not be able to run code.
_CALL = re.compile(r"(C|center|exp|log|log10|scale)\(([^\W\d]\w*)\)")


@dataclass(frozen=True, eq=False, repr=False)
class Design(Frozen):
    """A `formula`, such as "arm + age", and the fitted subjects' `covariates` that it uses.

    The first column is the intercept. The others are centred and scaled over those rows, so that
    the intercept is the mean curve, and nothing depends on a covariate's unit or origin.

    Attributes
    ----------
    formula : str
    covariates, keys : DataFrame
        As from `rows_for`; `keys` is None unless a covariate changes within a subject.
    constant : tuple of int
        The columns whose effects are the same at all times.
    clusters : ndarray of shape (n,), or None
        A number for each subject's matched set or family.
    """

    formula: str
    covariates: pd.DataFrame
    keys: pd.DataFrame | None = None
    constant: tuple[int, ...] = ()
    clusters: np.ndarray | None = None

    @classmethod
    def of(
        cls, formula: Any, covariates: Any, curves: Curves, constant: Any = (), cluster: Any = None
    ) -> "Design":
        """Check a user's formula and table; see `hdfda.fit`."""
        check_type("formula", formula, str, "the names of covariates, as in 'arm + age'")
        design = cls(formula, *rows_for(_needed(formula), covariates, curves))
        if cluster is not None:
            labels, keys = rows_for([cluster], covariates, curves)
            if keys is not None:
                raise DataError(
                    f"The cluster {cluster!r} changes within a subject. Give each subject one."
                )
            design = replace(design, clusters=pd.factorize(labels[cluster])[0])
        design._check_levels()
        design._check_rank()
        held = [design.columns_with(design.covariates_of(own)) for own in as_labels(constant)]
        return replace(design, constant=tuple(sorted({int(k) for own in held for k in own})))

    def among(self, subjects: pd.Index) -> "Design":
        """For some of the fitted `subjects`, with the same columns."""
        owner = subjects.get_indexer(self.covariates.index)
        rows = np.argsort(owner, kind="stable")[np.count_nonzero(owner < 0) :]
        keys = None if self.keys is None else self.keys.assign(subject=owner).iloc[rows]
        places = self.covariates.index.unique().get_indexer(subjects)
        clusters = picked(self.clusters, places)
        some = replace(self, covariates=self.covariates.iloc[rows], keys=keys, clusters=clusters)
        vars(some).update(levels=self.levels, _coding=self._coding)
        return some

    @cached_property
    def units(self) -> np.ndarray:
        """A number for each fitted subject's cluster, or for itself; (n,)."""
        return (
            np.arange(self.covariates.index.nunique()) if self.clusters is None else self.clusters
        )

    @property
    def terms(self) -> dict[Any, np.ndarray]:
        """The columns of each of formulaic's terms but the intercept."""
        return {term: np.array(own) for term, own in list(self._spec.term_indices.items())[1:]}

    def covariates_of(self, term: Any) -> list[str]:
        """Those that a user's `term` names: one covariate, or an interaction such as "arm:sex"."""
        check_type("term", term, str, "the formula, such as 'arm' or 'arm:sex'")
        names = [term]
        if term not in self.levels and re.search(r"[:(`]", term) and not re.search(r"[+*]", term):
            names = _needed(term)
        locate(self.levels.columns, names, "covariate")
        if not len(self.columns_with(names)):
            raise HdfdaError(f"The formula {self.formula!r} has no term {term!r}. Fit with it.")
        return names

    def columns_with(self, names: list[str]) -> np.ndarray:
        """The columns of the terms that have all these covariates."""
        found = (own for term, own in self.terms.items() if set(names) <= set(_names(term)))
        return np.concatenate([np.empty(0, int), *found])

    def groups(self, name: str) -> pd.Index | None:
        """A covariate's values with the reference first; None for a number with more than two."""
        values = pd.Index(self.covariates[name].drop_duplicates().sort_values())
        return None if self.levels[name].nunique() == 1 and len(values) > 2 else values

    def check_testable(self, names: list[str]) -> None:
        """Refuse to compare a group of one."""
        if lonely := next(filter(None, map(self._lonely, names)), ""):
            raise DataError(f"{lonely} Merge it with another, or leave those subjects out.")

    def _lonely(self, name: str) -> str:
        """A sentence on a covariate's groups of one subject or cluster; empty if it has none."""
        if self.groups(name) is None or (sizes := self._sizes(name)).min() > 1:
            return ""
        return (
            f"The level {listing(sizes.index[sizes == 1])} of {name!r} has one {self._unit} only, "
            f"so its effect cannot be told from that {self._unit}'s own curves."
        )

    def factor(self, factor: Any) -> np.ndarray:
        """One of formulaic's factors in the fitted rows: a column a level, or a number's one."""
        from formulaic import model_matrix

        text = f"`{factor.expr}`" if factor.eval_method.value == "lookup" else factor.expr
        return np.asarray(
            model_matrix(f"0 + {text}", self.covariates.reset_index(drop=True), context={}), float
        )

    @property
    def names(self) -> list[str]:
        """Of the columns, such as "arm[T.drug]"."""
        return list(self._spec.column_names)

    @property
    def spreads(self) -> np.ndarray:
        """What each column but the intercept was divided by."""
        return self._coding[2]

    @cached_property
    def levels(self) -> pd.DataFrame:
        """A column a covariate, which runs through its categories; all ones for a number."""
        coded = {name for function, name in _CALL.findall(self.formula) if function == "C"}
        columns = {
            name: pd.Series([1.0])
            if column.dtype.kind in "iuf" and name not in coded
            else column.drop_duplicates().sort_values(key=lambda own: own.astype(str))
            for name, column in self.covariates.items()
        }
        rows = np.arange(max(map(len, columns.values()), default=1))
        filled = {name: own.iloc[rows % len(own)].set_axis(rows) for name, own in columns.items()}
        return pd.DataFrame(filled, rows)

    def rows(self, covariates: Any, curves: Curves | None) -> tuple[np.ndarray, Changes | None]:
        """The (n, n_terms) matrix of the subjects of `curves`, or with None of the fitted ones.

        If covariates change within a subject, it has each one's average, and the changes follow.
        """
        if curves is None:
            table, keys = self.covariates, self.keys
        elif covariates is None and not self._is_carried(curves):
            if kept_names(self):
                raise HdfdaError(
                    f"The formula {self.formula!r} needs covariates, a table indexed by subject."
                )
            table, keys = rows_for(list(self.levels), self._fitted_table(), curves)
        else:
            table, keys = rows_for(list(self.levels), covariates, curves)
        matrix = self.matrix(table)
        if keys is None:
            return matrix, None
        changes = changes_of(keys, matrix)
        return pd.DataFrame(matrix).groupby(changes.subject).mean().to_numpy(), changes

    def matrix(self, rows: pd.DataFrame) -> np.ndarray:
        """Of shape (n_rows, n_terms), for covariates that are indexed by subject."""
        for name, column in self.levels.items():
            if not pd.api.types.is_numeric_dtype(column):
                locate(pd.Index(column.unique()), rows[name], f"{name} level")
        matrix = np.asarray(self._spec.get_model_matrix(rows.reset_index(drop=True)), float)
        if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
            raise DataError(
                f"The formula {self.formula!r} has no finite value for subject "
                f"{listing(rows.index[~is_finite].unique(), 3)}. Correct their covariates."
            )
        _, centre, spread = self._coding
        scaled = (matrix[:, 1:] - centre) / np.where(spread > 0, spread, np.inf)
        return np.column_stack([matrix[:, 0], scaled])

    def _is_carried(self, curves: Curves) -> bool:
        """Whether `curves` have the formula's covariates themselves."""
        return set(self.levels) <= {*curves.covariates, *curves.visit_covariates}

    def _fitted_table(self) -> pd.DataFrame:
        """For more curves of the fitted subjects; what changes within them must be given again."""
        steady = self.covariates.groupby(level=0).nunique().max() == 1
        return self.covariates.loc[~self.covariates.index.duplicated(), steady]

    @property
    def _unit(self) -> str:
        return "subject" if self.clusters is None else "cluster"

    def _sizes(self, name: str) -> pd.Series:
        """The subjects or clusters at each value of a covariate."""
        units = pd.Series(self.units[pd.factorize(self.covariates.index)[0]])
        return units.groupby(self.covariates[name].to_numpy()).nunique()

    def _check_levels(self) -> None:
        for name, column in self.covariates.items():
            if column.nunique() == 1:
                raise DataError(
                    f"The term {name!r} is constant among these subjects. Take it out of the "
                    "formula."
                )
            if column.dtype == object and len({isinstance(own, str) for own in column}) > 1:
                raise DataError(f"The covariate {name!r} mixes text and numbers. Make it one kind.")
            if self.groups(name) is not None and self._sizes(name).max() == 1:
                raise DataError(
                    f"The term {name!r} is confounded with the {self._unit}: each level has "
                    f"one {self._unit} only. Take it out of the formula or, if it is a number that "
                    "was read as text, convert it."
                )
            if lonely := self._lonely(name):
                warnings.warn(f"{lonely} Merge it with another.", HdfdaWarning, stacklevel=4)

    def _check_rank(self) -> None:
        columns, n = self.matrix(self.covariates), self.covariates.index.nunique()
        if (first := _dependent(columns, len(columns))) is not None:
            raise DataError(
                f"The term {self.names[first]!r} is constant, or follows from the terms before it, "
                f"among these {n} subjects. Take it out of the formula."
            )
        if self.keys is None or not (is_shared := self.keys["time"].duplicated(False)).mean() > 0.5:
            return
        rows = pd.DataFrame(columns[is_shared, 1:])
        rows -= rows.groupby(self.keys["time"][is_shared].to_numpy()).transform("mean")
        first = _dependent(rows.to_numpy(), len(rows))
        if first is not None:
            raise DataError(
                f"The term {self.names[first + 1]!r} follows from the time and the terms before "
                "it, and the mean curve has the time already. Take it out of the formula."
            )

    @cached_property
    def _coding(self) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
        """What `center` and `scale` learnt, and the mean and spread of the later columns."""
        matrix = self._matrix(self.covariates, {})
        fitted = np.asarray(matrix, float)[:, 1:]
        return dict(matrix.model_spec.transform_state), fitted.mean(axis=0), fitted.std(axis=0)

    @cached_property
    def _spec(self) -> Any:
        """What codes any rows. It needs none of the fitted subjects'."""
        with np.errstate(all="ignore"):
            return self._matrix(self.levels, copy.deepcopy(self._coding[0])).model_spec

    def _matrix(self, table: pd.DataFrame, learnt: dict[str, Any]) -> Any:
        from formulaic import model_matrix

        _needed(self.formula)
        settings: dict[str, Any] = {"na_action": "ignore", "transform_state": learnt}
        return model_matrix(self.formula, table.reset_index(drop=True), context={}, **settings)

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_spec"}


def _needed(formula: str) -> list[str]:
    """The covariates that a `formula` names."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        terms = list(Formula(formula.strip().removeprefix("~")))
        factors = [factor for term in terms for factor in term.factors]
    except (FormulaicError, SyntaxError, AttributeError) as error:
        raise HdfdaError(
            f"Cannot read the formula {formula!r}. Write covariates with no response, as in "
            "'arm * sex + age', and put a name with spaces in backticks."
        ) from error
    if not terms or str(terms[0]) != "1":
        raise HdfdaError(f"The formula {formula!r} has no intercept, and the mean curve is one.")
    names = []
    for factor in factors:
        if factor.eval_method.value == "lookup":
            names.append(factor.expr)
        elif call := _CALL.fullmatch(factor.expr):
            names.append(call[2])
        elif factor.eval_method.value != "literal":
            raise HdfdaError(
                f"Cannot use {factor.expr!r} in a formula, which takes only C, center, exp, log, "
                "log10 and scale of one covariate. Add it to covariates as a column of its own."
            )
    return list(dict.fromkeys(names))


def _names(term: Any) -> list[str]:
    """The covariates of one of formulaic's terms."""
    return [
        own.expr if own.eval_method.value == "lookup" else _CALL.sub(r"\2", own.expr)
        for own in term.factors
    ]


def _dependent(columns: np.ndarray, n_rows: int) -> int | None:
    """The first of some scaled `columns` that follows from those before it."""
    is_new = np.abs(np.diag(np.linalg.qr(columns, mode="r"))) > 1e-8 * np.sqrt(n_rows)
    return None if is_new.sum() == columns.shape[1] else int(np.argmin(np.append(is_new, False)))
