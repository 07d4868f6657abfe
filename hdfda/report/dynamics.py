"""The sections on rates of change, and on how the curves vary."""

from typing import Any

import pandas as pd

from hdfda.components.result import FPCA
from hdfda.model.result import Model
from hdfda.report.section import Chapter, Section
from hdfda.report.subject_files import SUBJECTS
from hdfda.results.labels import listing
from hdfda.results.wording import counted


def dynamics_section(
    model: Model, tables: dict[str, pd.DataFrame], window: tuple[float, ...] | None
) -> Section:
    """That of the `tables` of features, mean slopes and roughness, over a `window` of time."""
    features, rough = tables["features"], tables["roughness"].query("rough").index
    shares = features.assign(
        rising=features["slope_lower"] > 0, falling=features["slope_upper"] < 0
    )
    averages = shares.groupby("variable", sort=False)[
        ["slope", "area", "peak", "rising", "falling"]
    ]
    summary = f"Slope, area and peak of {counted(len(features), 'curve')}"
    if len(rough):
        summary += f"\n  too rough to have a derivative: {listing(rough)}"
    values = {"averages": averages.mean(), "rough": rough, "window": window}
    chapter = Chapter("dynamics", "Rates of change", "dynamics", values)
    return Section(summary, tables, {"slopes": model.plot_slopes}, chapter=chapter)


def variation_section(pca: FPCA, model: Model, depths: pd.DataFrame) -> Section:
    """The further plots of each variable, and the table of `Model.band_depths`."""
    figures: dict[str, Any] = {
        "modes": pca.plot_modes,
        "scree": pca.plot_scree,
        "design": model.plot_design,
        f"{SUBJECTS}_box": model.plot_box,
        f"{SUBJECTS}_intervals": model.plot_fitted,
    }
    count = int(depths["outlying"].sum())
    chapter = Chapter("variation", "How the curves vary", "variation", {"outlying": count})
    summary = f"Box plots: {counted(count, 'outlying curve')} of {len(depths):,}"
    return Section(summary, {"band_depths": depths}, figures, chapter=chapter)
