"""The sections on regression, classification and survival."""

from typing import Any

import pandas as pd

from hdfda.regression.measures import CURVES
from hdfda.regression.result import Discriminant, Regression
from hdfda.regression.survival.result import Survival
from hdfda.regression.wording import NAMES
from hdfda.report.section import Chapter, Section


def prediction_section(model: Regression | Discriminant) -> Section:
    """The selected variables, their coefficient functions, and the held-out predictions."""
    name = type(model).__name__.lower()
    functions = model.coefficient_table()
    if functions.columns.nlevels > 1:
        functions.columns = [f"{variable}: {term}" for variable, term in functions.columns]
    tables = {
        "variables": model.summary().join(model.absence_table().add_prefix("absent: ")),
        "coefficients": functions,
        "covariates": model.covariate_table(),
        "bands": model.coefficient_bands(model.selected),
        "scalar_effects": model.scalar_effects(),
        "levels": model.level_table(),
    }
    return _section(name, "prediction", model, tables)


def survival_section(model: Survival) -> Section:
    """The hazard ratios, and the held-out risks."""
    tables = {"variables": model.summary(), "hazard_ratios": model.hazard_ratios()}
    return _section("survival", "survival", model, tables)


def _section(name: str, template: str, model: Any, tables: dict[str, pd.DataFrame]) -> Section:
    performance = model.performance()
    tables = tables | {
        "performance": performance,
        "calibration": model.calibration(),
        "held_out": model.held_out(),
    }
    figures = {
        name: lambda: model.plot().figure,
        f"{name}_calibration": lambda: model.plot_calibration().figure,
    }
    if len(tables.get("levels", ())):
        figures[f"{name}_levels"] = model.plot_levels
    values = {
        "model": model,
        "measures": {
            NAMES[own]: performance.xs(own) for own in performance.xs(CURVES, level=1).index
        },
    }
    chapter = Chapter(name, f"Predicting {model.outcome}", template, values)
    written = {f"{name}_{part}": own for part, own in tables.items() if len(own)}
    return Section(repr(model), written, figures, {name: model}, chapter)
