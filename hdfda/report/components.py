"""The main section: means, surfaces, components, scores and fitted curves."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda.arrays import chunks
from hdfda.components.fitted import FittedCurves
from hdfda.components.result import FPCA
from hdfda.data.status import CONSTANT, OK
from hdfda.plotting.layout import shortened
from hdfda.report import findings
from hdfda.report.cards import Cards
from hdfda.report.estimates import REMAINING_MEAN, covariance_of, mean_name, used_curves
from hdfda.report.section import Chapter, Section
from hdfda.report.sheets import sheet
from hdfda.report.subject_files import SUBJECTS
from hdfda.report.subjects_page import render_subjects_page
from hdfda.report.wording import STAY, TimeWords, course_in_words
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from PIL.Image import Image

_KINDS = ("means", "eigenfunctions", "fitted", "covariances")
_PANELS_A_SHEET, _MOST_PLOTTED = 20, 100
_MOST_COVARIANCES = 5_000_000  # numbers in one table, which then takes 100 MB
_MOST_FITTED, _MOST_FITTED_VARIABLES = 20_000_000, 1000
_PRINTED_ROWS = 12
_PRINTED_COLUMNS = {
    "observations": "observations",
    "family": "family",
    "transformation": "transformation",
    "converged": "converged",
    "components": "components",
    "explained": "explained",
    "noise_variance": "noise variance",
}


def components_section(
    pca: FPCA, bands: pd.DataFrame, n_components: float | None, hide_subjects: bool
) -> Section:
    """Every variable's mean with its `bands`, and its components, `n_components` if asked for."""
    left_out, groups = pca.spikes(), findings.subgroups(pca)
    n_surfaces = min(max(_MOST_COVARIANCES // len(pca.grid) ** 2, 1), len(pca))
    tables, members = _tables(pca, bands, n_surfaces), groups.members if groups else None
    if len(left_out):
        tables["spikes"] = left_out
    if members is not None:
        tables["subject_groups"] = members.to_frame()
    cards = Cards(pca, bands, hide_subjects)
    variables, outliers = tables["variables"], tables["outliers"]
    values: dict[str, Any] = _findings(pca, bands, cards) | {
        "cards": cards,
        "groups": groups,
        "summary": variables,
        "outliers": outliers,
        "n_components": n_components,
    }
    summary = f"{_fits(pca, outliers)}\n\n{_printed(variables, n_surfaces)}"
    if "fitted" not in tables:
        summary += "\nfitted.csv would be very large; hdfda predict writes it on request."
    return Section(
        summary,
        tables,
        _sheets(pca, cards, values["ranking"]),
        {"model": pca},
        Chapter("variables", "Each variable", "variables", values),
        {SUBJECTS: partial(render_subjects_page, pca, left_out, values["ranking"], members)},
    )


def _tables(pca: FPCA, bands: pd.DataFrame, n_surfaces: int) -> dict[str, pd.DataFrame]:
    """Those of a run, but for very large ones. Only `n_surfaces` variables have covariances."""
    means = bands.pivot(index="time", columns="variable", values="mean")
    means = means.reindex(index=pca.grid, columns=pca.variables).rename_axis("time")
    outliers = pca.outliers()
    tables = {
        "scores": pca.scores,
        "means": means,
        "mean_bands": bands,
        "model_means": means,
        "eigenfunctions": pca.eigenfunction_table(),
        "eigenvalues": pca.eigenvalue_table(),
        "covariances": _surfaces(pca, [covariance_of(pca, j) for j in range(n_surfaces)]),
        "variables": _variables(pca, outliers),
        "outliers": outliers,
    }
    if pca.smoothed is not None:
        source = pca.smoothed.covariance.source
        each = [source.marginals[j] if source.status[j] == OK else None for j in range(n_surfaces)]
        tables["means_of_remaining"] = pca.smoothed.mean_table()
        tables["smoothed_covariances"] = _surfaces(pca, each)
    return tables | fitted_table(pca)


def fitted_table(result: FittedCurves) -> dict[str, pd.DataFrame]:
    """The table of the subjects' curves under its name, unless it would be very large."""
    n, p, size = result.n_subjects, len(result.variables), len(result.grid)
    if p > _MOST_FITTED_VARIABLES or n * p * size > _MOST_FITTED:
        return {}
    return {
        "fitted": _by_time(result.reconstruct(), [result.subjects, result.variables], result.grid)
    }


def _findings(pca: FPCA, bands: pd.DataFrame, cards: Cards) -> dict[str, Any]:
    """What the summary says of the means, the first components and the follow-up."""
    curves, times = used_curves(pca), TimeWords.of(pca)
    courses = findings.mean_courses(curves, bands)
    ranking = findings.worth_seeing(curves, courses)
    by_level, by_period = {}, []
    for j in ranking.tolist():
        if not (own := pca.components[j]).n_components:
            continue
        if cards.shape(j, own.eigenfunctions[0]).startswith(STAY):
            by_level[own.variable] = own.explained[0]
        else:
            by_period.append(own.variable)
    is_repeated = any(curves.sample(j).visit_counts.max() > 1 for j in range(len(pca)))
    late = float(np.interp(0.75, (0, 1), pca.domain))
    return {
        "ranking": ranking,
        "mean_name": mean_name(pca),
        "courses": courses,
        "changes": {name: course_in_words(pca, name, own, times) for name, own in courses.items()},
        "by_level": by_level,
        "by_period": by_period,
        "late": late,
        "followed": findings.followed_share(curves, late) if is_repeated else 1.0,
        "partial": findings.partly_measured(pca),
    }


def _variables(pca: FPCA, outliers: pd.DataFrame) -> pd.DataFrame:
    """One row a variable: its data and bandwidths, its components, and its model."""
    table = pca._source.summary().drop(columns="status").join(pca.summary())
    table["left_out"] = outliers["variable"].value_counts().reindex(table.index, fill_value=0)
    if pca.model is None:
        return table
    # Its counts replace the smoother's, which at a numeric bandwidth leaves nothing out.
    return table.assign(**dict(pca.model.summary().drop(columns="status")))


def _fits(pca: FPCA, outliers: pd.DataFrame) -> str:
    """The summaries of the smoother, the model and the components, with no line said twice."""
    smoother, model = repr(pca.smoothed).splitlines() if pca.smoothed else [], []
    if pca.model is not None:
        smoother += [f"  {REMAINING_MEAN}: means_of_remaining.csv"] * bool(smoother)
        model = repr(pca.model).splitlines()
        if pca.curves.replicates is not None:
            model.append("  replicates vary around their subject's curve, which is the one fitted")
    (model or smoother).append(f"  {mean_name(pca)}, with bands: means.csv, mean_bands.csv")
    said, parts = set(), []
    for lines in filter(None, [smoother, model, repr(pca).splitlines()]):
        parts.append("\n".join(own for own in lines if own not in said and "outliers()" not in own))
        said.update(lines)
    if len(outliers):
        reasons = [f"  {n:,}: {text}" for text, n in outliers["reason"].value_counts().items()]
        heading = f"Left out: {counted(len(outliers), 'observation')}, listed in outliers.csv"
        parts.append("\n".join([heading, *reasons]))
    return "\n\n".join(parts)


def _sheets(pca: FPCA, cards: Cards, ranking: np.ndarray) -> dict[str, Callable[[], "Image"]]:
    """A panel a variable, on sheets called means, means-2, ..., and so for the other kinds."""
    has_depth = pca.model is not None and pca.model.depth is not None
    depth = " Counts are scaled to the average depth." * has_depth
    whose = " (of all who entered, as if none had left)" * (pca.model is not None)
    spread = " It is dotted where under half remain. Grey holds 50% and 80% of the observations."
    headings = {
        "means": f"The {mean_name(pca)}{whose}, with a 95% pointwise band.{spread}{depth}",
        "eigenfunctions": "The leading eigenfunctions. Their shares are in eigenvalues.csv.",
        "fitted": f"Some subjects' fitted curves. The {mean_name(pca)} is dashed.{depth}",
        "covariances": "The covariance that the components come from.",
    }

    def draw(kind: str, part: slice) -> "Image":
        panels = []
        for j in ranking[part].tolist():
            own, card = pca.components[j], cards[j]
            # The other statuses are about the covariance, and say nothing against a mean.
            title = pca.label(own.variable) + f" ({CONSTANT})" * (own.status == CONSTANT)
            panels.append((title, card.get(kind, own.status)))
        return sheet(panels, pca.time_label, headings[kind])

    parts = list(chunks(min(len(pca), _MOST_PLOTTED), _PANELS_A_SHEET))
    names = {kind: f"{SUBJECTS}_{kind}" if kind == "fitted" else kind for kind in _KINDS}
    return {
        f"{name}-{i + 1}" if i else name: partial(draw, kind, part)
        for kind, name in names.items()
        for i, part in enumerate(parts)
    }


def _surfaces(pca: FPCA, surfaces: list[np.ndarray | None]) -> pd.DataFrame:
    """The (R, R) `surfaces` of those of the first variables that have one, as a table."""
    known = {j: own for j, own in enumerate(surfaces) if own is not None}
    labels = [pca.variables[list(known)], pd.Index(pca.grid, name="time")]
    return _by_time(np.array(list(known.values())), labels, pca.grid)


def _by_time(values: np.ndarray, labels: list[pd.Index], grid: np.ndarray) -> pd.DataFrame:
    """An (a, b, R) array as a table with a column a grid time."""
    return pd.DataFrame(values.reshape(-1, len(grid)), pd.MultiIndex.from_product(labels), grid)


def _printed(variables: pd.DataFrame, n_surfaces: int) -> str:
    table = (
        variables.filter(_PRINTED_COLUMNS)
        .rename(index=shortened)
        .head(_PRINTED_ROWS)
        .rename(columns=_PRINTED_COLUMNS)
    )
    text = table.rename_axis(None).to_string(
        float_format=lambda x: f"{float(f'{x:.4g}'):.9g}", formatters={"explained": "{:.1%}".format}
    )
    if len(variables) > _PRINTED_ROWS:
        text += f"\n... and {len(variables) - _PRINTED_ROWS:,} more in variables.csv"
    if len(variables) > _MOST_PLOTTED:
        text += f"\nThe PNG files show {_MOST_PLOTTED} variables; hdfda plot draws any."
    if len(variables) > n_surfaces:
        text += f"\nThe tables of covariances hold the first {n_surfaces:,} variables."
    return text
