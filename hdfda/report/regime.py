"""The sections that say how sparse or dense the design is, and what would improve it."""

from textwrap import indent

import pandas as pd

from hdfda.report.section import Chapter, Section
from hdfda.simulation.plan_result import Plan
from hdfda.smoothing.regimes import CALIBRATION, CUTOFFS


def regime_section(table: pd.DataFrame) -> Section:
    """The `table` of `hdfda.regime`, and how many variables are in each regime."""
    counts = {target: table[f"{target}_regime"].value_counts() for target in ("mean", "covariance")}
    lines = ["Regimes of the variables, by the ratio T / (n / log p)^(1/4)"]
    for target, own in counts.items():
        lines.append(f"  {target}: " + "; ".join(f"{k:,} {name}" for name, k in own.items()))
    lines.append(indent(CALIBRATION, "  "))
    values = {"regimes": table, "counts": counts, "cutoffs": CUTOFFS, "calibration": CALIBRATION}
    chapter = Chapter("regime", "Regime", "regime", values, is_appendix=True)
    return Section("\n".join(lines), {"regimes": table}, chapter=chapter)


def plan_section(plan: Plan) -> Section:
    """The simulated errors of other designs."""
    chapter = Chapter("plan", "More subjects or more visits?", "plan", {"plan": plan})
    return Section(repr(plan), {"plan": plan.table()}, {"plan": plan.plot}, chapter=chapter)
