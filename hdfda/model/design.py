"""The design matrix: a formula's terms, with a row a subject."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.labels import align, listing, locate
from hdfda.errors import DataError, HdfdaError, check_type

# A formula is saved with its model, and a saved file must not be able to run code.
_CALL = re.compile(r"(C|center|exp|log|log10|scale)\(([^\W\d]\w*)\)")


@dataclass(frozen=True, eq=False)
class Design:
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
        return list(self._fitted.columns)

    def columns(self, covariates: Any, subjects: pd.Index) -> np.ndarray:
        """The (n, n_terms) matrix of `subjects`; with no `covariates`, from the fitted ones."""
        table = self.covariates if covariates is None else covariates
        rows = _rows(table, list(self.covariates.columns), subjects)
        for name, column in self.covariates.items():
            if not pd.api.types.is_numeric_dtype(column):
                locate(pd.Index(column.unique()), rows[name], f"{name} level")
        matrix = np.asarray(self._fitted.model_spec.get_model_matrix(rows), float)
        if not (is_finite := np.isfinite(matrix).all(axis=1)).all():
            raise DataError(
                f"The formula {self.formula!r} has no finite value for subject "
                f"{listing(subjects[~is_finite], 3)}. Correct their covariates."
            )
        fitted = np.asarray(self._fitted, float)[:, 1:]
        spread = fitted.std(axis=0)
        scaled = (matrix[:, 1:] - fitted.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        return np.column_stack([matrix[:, 0], scaled])

    @cached_property
    def _fitted(self) -> Any:
        from formulaic import model_matrix

        _needed(self.formula)
        return model_matrix(self.formula, self.covariates, context={}, na_action="ignore")

    def __getstate__(self) -> dict[str, Any]:
        return {"formula": self.formula, "covariates": self.covariates}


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
