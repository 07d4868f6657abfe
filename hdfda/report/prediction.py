"""The sections on regression and classification."""

from hdfda.applications.prediction.result import Discriminant, Regression
from hdfda.report.section import Section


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
    return Section(repr(model), tables, {name: model.plot}, {name: model})
