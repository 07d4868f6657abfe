"""What a model of an outcome prints of its selection and its accuracy."""

import pandas as pd

from hdfda.regression.measures import COVARIATES, CURVES, LAST_VALUES
from hdfda.results.labels import listing
from hdfda.results.wording import counted

NAMES = {
    "roc_area": "ROC area",
    "brier": "Brier score",
    "r_squared": "R squared",
    "calibration_slope": "calibration slope",
    "mean_error": "mean error",
    "accuracy": "share classed rightly",
}


def described(table: pd.DataFrame) -> list[str]:
    """A sentence for each main measure of a `performance_table`."""
    lines = []
    for measure in ("roc_area", "brier", "r_squared", "calibration_slope"):
        if (measure, CURVES) not in table.index:
            continue
        own = table.loc[measure].round(3) + 0.0  # so that no zero has a sign
        estimate, lower, upper = own.loc[CURVES].iloc[:3]
        lines.append(f"{NAMES[measure]} {estimate:.3f} (95%: {lower:.3f} to {upper:.3f})")
        if measure != "calibration_slope":
            last, alone = own["estimate"][[LAST_VALUES, COVARIATES]]
            lines[-1] += f"; last values {last:.3f}, no curves {alone:.3f}"
    return lines


def selection_line(summary: pd.DataFrame) -> str:
    """The variables that a model's `summary` has for their values, and for being recorded."""
    chosen, recorded = (summary.index[summary[name] > 0] for name in ("importance", "recording"))
    return (
        f"  {summary['selected'].sum():,} of {counted(len(summary), 'variable')} selected"
        + f": {listing(chosen)}" * (len(chosen) > 0)
        + f"; for being recorded: {listing(recorded, 4)}" * (len(recorded) > 0)
    )
