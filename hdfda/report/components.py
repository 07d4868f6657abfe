"""The main section: means, surfaces, components, scores and fitted curves."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda.arrays import chunks
from hdfda.components.result import FPCA
from hdfda.data.labels import listing
from hdfda.data.status import OK
from hdfda.report.cards import cards
from hdfda.report.charts import Chart
from hdfda.report.findings import distorted, followed_share, mean_changes, partly_measured
from hdfda.report.section import Chapter, Section
from hdfda.report.sheets import sheet

if TYPE_CHECKING:
    from PIL.Image import Image

_PANELS_A_SHEET, _MOST_PLOTTED = 20, 100
_PRINTED_ROWS = 12
_PRINTED_COLUMNS = {
    "observations": "observations",
    "mean_bandwidth": "mean bw",
    "covariance_bandwidth": "covariance bw",
    "components": "components",
    "explained": "explained",
    "noise_variance": "noise variance",
}


def components_section(pca: FPCA, n_components: float | None, hide_subjects: bool) -> Section:
    """Every variable's smoothing and components, of which `n_components` were asked for."""
    fit = pca.fit
    variables = fit.summary().drop(columns="status").join(pca.summary())
    estimable = pca.variables[fit.status == OK]
    tables = {
        "scores": pca.scores,
        "means": fit.mean_table(),
        "mean_bands": fit.mean_bands(),
        "model_means": fit.mean_table().where(pd.isna, pca.mean.T),
        "eigenfunctions": pca.eigenfunction_table(),
        "eigenvalues": pca.eigenvalue_table(),
        "covariances": _by_time(
            fit.covariance.source.marginals[fit.status == OK],
            [estimable, pd.Index(pca.grid, name="time")],
            pca.grid,
        ),
        "fitted": _by_time(pca.reconstruct(), [pca.subjects, pca.variables], pca.grid),
        "variables": variables,
    }
    charts = cards(pca, tables["mean_bands"], hide_subjects)
    shown = ["means", "eigenfunctions", *["fitted"] * (not hide_subjects), "covariances"]
    summary = repr(pca)
    if len(spikes := pca.spikes()):
        tables["spikes"] = spikes
        summary += f"\n  {len(spikes):,} extreme value(s) capped or not fitted on; see spikes.csv"
    if len(bent := distorted(fit.curves)):
        summary += f"\n  extreme values distort the smoothed mean and surfaces of {listing(bent)}"
    changes = mean_changes(fit.curves, tables["mean_bands"])
    values = {
        "cards": charts,
        "shown": shown,
        "followed": followed_share(fit.curves, 0.75),
        "summary": variables,
        "changes": changes[~changes["variable"].isin(bent)],
        "distorted": bent,
        "partial": partly_measured(pca),
        "spikes": spikes["variable"].value_counts(),
        "n_components": n_components,
    }
    chapter = Chapter("variables", "Means, components and trajectories", "variables", values)
    summary += f"\n\n{_printed(variables)}"
    return Section(summary, tables, _sheets(pca, charts, shown, bent), {"model": pca}, chapter)


def _sheets(
    pca: FPCA, charts: list[dict[str, Chart]], kinds: list[str], bent: pd.Index
) -> dict[str, Callable[[], "Image"]]:
    """A panel a variable, on sheets called means, means-2, ..., and so for the other `kinds`.

    The `bent` variables are those whose smoothed estimates are distorted by spikes.
    """

    def draw(kind: str, part: slice) -> "Image":
        panels = []
        for own, card in zip(pca.components[part], charts[part], strict=True):
            is_marked = kind in card and not own.n_components
            title = pca.label(own.variable) + f" ({own.status})" * is_marked
            if kind in ("means", "covariances") and own.variable in bent:
                title += " (distorted by extreme values)"
            panels.append((title, card.get(kind, own.status)))
        return sheet(panels, pca.time_label)

    parts = list(chunks(min(len(pca), _MOST_PLOTTED), _PANELS_A_SHEET))
    return {
        f"{kind}-{i + 1}" if i else kind: partial(draw, kind, part)
        for kind in kinds
        for i, part in enumerate(parts)
    }


def _by_time(values: np.ndarray, labels: list[pd.Index], grid: np.ndarray) -> pd.DataFrame:
    """An (a, b, R) array as a table with a column a grid time."""
    return pd.DataFrame(values.reshape(-1, len(grid)), pd.MultiIndex.from_product(labels), grid)


def _printed(variables: pd.DataFrame) -> str:
    table = (
        variables[list(_PRINTED_COLUMNS)]
        .rename(index=lambda name: str(name)[:28])
        .head(_PRINTED_ROWS)
        .rename(columns=_PRINTED_COLUMNS)
    )
    text = table.rename_axis(None).to_string(
        float_format=lambda x: f"{float(f'{x:.4g}'):.9g}", formatters={"explained": "{:.1%}".format}
    )
    if len(variables) > _PRINTED_ROWS:
        text += f"\n... and {len(variables) - _PRINTED_ROWS:,} more in variables.csv"
    if len(variables) > _MOST_PLOTTED:
        text += f"\nThe PNG files show the first {_MOST_PLOTTED} variables; hdfda plot draws any."
    return text
