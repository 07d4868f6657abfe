"""The sections on regression and classification."""

import numpy as np

from hdfda.regression.result import Discriminant, Regression
from hdfda.report.section import Chapter, Section


def prediction_section(model: Regression | Discriminant) -> Section:
    """The selected variables, their coefficient functions, and the held-out predictions."""
    name = type(model).__name__.lower()
    functions = model.coefficient_table()
    if functions.columns.nlevels > 1:
        functions.columns = [f"{variable}: {term}" for variable, term in functions.columns]
    tables = {
        f"{name}_variables": model.summary().join(model.absence_table().add_prefix("absent: ")),
        f"{name}_coefficients": functions,
        f"{name}_covariates": model.covariate_table(),
        f"{name}_held_out": model.held_out(),
    }
    values = {
        "model": model,
        "accuracy": _accuracy(model),
        "capped": np.isfinite(model.limits).any(),
    }
    chapter = Chapter(name, f"Predicting {model.outcome}", "prediction", values)
    return Section(repr(model), tables, {name: model.plot}, {name: model}, chapter)


def _accuracy(model: Regression | Discriminant) -> str:
    """How well the held-out subjects were predicted, in words."""
    if isinstance(model, Regression):
        return f"R² is {1 - model.tried['error'].min():.2f}"
    right, commonest = model.accuracies
    return f"{right:.0%} are classed rightly, against {commonest:.0%} by the commonest class"
