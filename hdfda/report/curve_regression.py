"""The sections on one curve regressed on others, and on correlations over time."""

from hdfda.regression.curves.correlation import Correlations
from hdfda.regression.curves.result import Concurrent, CurveRegression
from hdfda.report.section import Chapter, Section


def on_curves_section(found: Concurrent | CurveRegression, name: str) -> Section:
    """The predictors and their coefficients, in files whose names start with `name`."""
    tables = {
        f"{name}_predictors": found.summary(),
        f"{name}_coefficients": found.coefficient_table(),
        f"{name}_times": found.intercept.to_frame().assign(explained=found.explained),
    }
    if found.model.design is not None:
        tables[f"{name}_covariates"] = found.covariate_table()
    title = f"{found.label(found.response)} on other curves, {found.how}"
    chapter = Chapter(name, title, "on_curves", {"found": found})
    return Section(repr(found), tables, {name: found.plot}, {name: found}, chapter)


def correlations_section(found: Correlations) -> Section:
    """Each pair's correlation over time."""
    name = "correlations"
    chapter = Chapter(name, "Correlations over time", name, {"pairs": found.summary()})
    return Section(repr(found), {name: found.table()}, {name: found.plot}, {name: found}, chapter)
