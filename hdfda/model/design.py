"""The design matrix: a formula's terms, with a row a subject."""

import copy
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen, kept_names
from hdfda.data.labels import align, listing, locate
from hdfda.errors import DataError, HdfdaError, check_type

# A formula is saved with its model, and a saved file must not be able to run code.
_CALL = re.compile(r"(C|center|exp|log|log10|scale)\(([^\W\d]\w*)\)")


@dataclass(frozen=True, eq=False, repr=False)
class Design(Frozen):
    """A `formula`, such as "arm + age", and the fitted subjects' `covariates` that it uses.

    The first column is the intercept. The others are centred and scaled over the fitted subjects,
    so that the intercept is the mean curve, and nothing depends on a covariate's unit or origin.
    """

    formula: str
    covariates: pd.DataFrame

    @classmethod
    def of(cls, formula: Any, covariates: Any, subjects: pd.Index) -> "Design":
        """Check a user's formula and table."""
        check_type("formula", formula, str, "the names of covariates, as in 'arm + age'")
        design = cls(formula, _rows(covariates, _needed(formula), subjects))
        columns = design.columns(None, subjects)
        rank = np.abs(np.diag(np.linalg.qr(columns, mode="r"))) > 1e-8 * np.sqrt(len(subjects))
        if len(rank) < columns.shape[1] or not rank.all():
            name = design.names[int(np.argmin(np.append(rank, False)))]
            raise DataError(
                f"The term {name!r} is constant, or follows from the terms before it, among these "
                f"{len(subjects)} subjects. Take it out of the formula."
            )
        return design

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

    def columns(self, covariates: Any, subjects: pd.Index) -> np.ndarray:
        """The (n, n_terms) matrix of `subjects`; with no `covariates`, from the fitted ones."""
        if covariates is None and kept_names(self):
            raise HdfdaError(
                f"The formula {self.formula!r} needs covariates, a table indexed by subject."
            )
        table = self.covariates if covariates is None else covariates
        rows = _rows(table, list(self.levels), subjects)
        for name, column in self.levels.items():
            if not pd.api.types.is_numeric_dtype(column):
                locate(pd.Index(column.unique()), rows[name], f"{name} level")
        matrix = np.asarray(self._spec.get_model_matrix(rows), float)
        if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
            raise DataError(
                f"The formula {self.formula!r} has no finite value for subject "
                f"{listing(subjects[~is_finite], 3)}. Correct their covariates."
            )
        _, centre, spread = self._coding
        scaled = (matrix[:, 1:] - centre) / np.where(spread > 0, spread, np.inf)
        return np.column_stack([matrix[:, 0], scaled])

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
        return model_matrix(self.formula, table, context={}, **settings)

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


def _rows(table: Any, names: list[str], subjects: pd.Index) -> pd.DataFrame:
    table = table.to_frame() if isinstance(table, pd.Series) else table
    check_type("covariates", table, pd.DataFrame, "hdfda.read_subject_table, with a row a subject")
    table = table.set_index("subject") if "subject" in table else table
    table = table.iloc[:, locate(table.columns, names, "covariate")][table.index.isin(subjects)]
    rows = table.iloc[align(subjects, table.index, "subject", "covariates")].infer_objects()
    for name, missing in rows.isna().items():
        if missing.any():
            raise DataError(
                f"The covariate {name!r} is missing for subject {listing(subjects[missing], 3)}. "
                "Fill it in, or leave those subjects out."
            )
    return rows
