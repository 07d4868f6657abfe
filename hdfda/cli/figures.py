"""The figures that ``hdfda plot`` can draw, and how each is drawn."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import kept_names
from hdfda.cli.inputs import typed_labels
from hdfda.cli.model import likelihood_of
from hdfda.components.result import FPCA
from hdfda.data.curves import curves_behind
from hdfda.dependence.thresholding.result import Thresholded
from hdfda.errors import HdfdaError
from hdfda.model.result import Model
from hdfda.plotting import (
    MOST_PANELS,
    follow_up,
    group_lines,
    heat_map,
    mean_over_points,
    note,
    panel,
    surface,
)
from hdfda.report.estimates import (
    REMAINING_MEAN,
    at_average_depth,
    covariance_of,
    depths_of,
    used_curves,
)
from hdfda.report.thresholding import leanings, signed
from hdfda.results.labels import position

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Kind(NamedTuple):
    """How to draw one kind of figure.

    Attributes
    ----------
    model : str
        The saved file that it is drawn from.
    draw : callable
        Of the model, what one panel shows, the panel, and any of the keywords that it `takes`.
    contents : callable
        Of the model and the names that were typed; gives what each panel shows.
    is_wide : bool
        Whether a panel needs the full width.
    shape : float
        A panel's height over its width.
    needs_subjects : bool
        Whether it is drawn from the whole result, which the model's own file does not hold.
    takes : tuple of str
        Which of "subjects" (labels) and "by" (a Series by subject) it can be given.
    """

    model: str
    draw: Callable[..., object]
    contents: Callable[[Any, list[str]], Sequence[Any]]
    is_wide: bool = False
    shape: float = 0.85
    needs_subjects: bool = False
    takes: tuple[str, ...] = ()


def _variables(model: Any, names: list[str]) -> Sequence[Any]:
    if not names and len(model.variables) > MOST_PANELS:
        raise HdfdaError(f"There are {len(model.variables):,} variables. Name those to draw.")
    return typed_labels(model.variables, names) if names else model.variables


def _selected(model: Any, names: list[str]) -> Sequence[Any]:
    most = min(max(len(model.selected), 1), MOST_PANELS)
    return _variables(model, names) if names else model.summary().index[:most]


def _pairs(model: Any, names: list[str]) -> Sequence[Any]:
    labels = typed_labels(model.variables, names)
    if not names or len(labels) % 2:
        raise HdfdaError("A cross covariance is of two variables. Name two for each panel.")
    return list(zip(labels[::2], labels[1::2], strict=True))


def _components(model: Any, names: list[str]) -> Sequence[Any]:
    return [int(name) if name.isdecimal() else name for name in names] or [1]


def _whole(model: Any, names: list[str]) -> Sequence[Any]:
    if names:
        raise HdfdaError("This figure takes no names. Choose variables with analyze --variables.")
    return [None]


def _draw_mean(pca: FPCA, name: Hashable, ax: "Axes", by: pd.Series | None = None) -> None:
    if by is not None:
        _draw_group_means(pca, name, ax, str(by.name))
        return
    if pca.model is None:
        pca.fit.plot(name, ax=ax)
        ax.set_ylabel(f"{ax.get_ylabel()}\n({REMAINING_MEAN})")
        return
    pca._panel(ax, name)
    if (bands := pca.model.mean_bands([name], times=pca.grid)).empty:
        note(ax, pca[name].status)
        return
    j = position(pca.variables, name)
    sample = at_average_depth(used_curves(pca).sample(j), depths_of(pca)(j))
    mean, band = bands["mean"].to_numpy(), bands[["lower", "upper"]].to_numpy().T
    mean_over_points(ax, pca.grid, mean, band, sample.times, sample.values, sample.subject)
    follow_up(ax, sample.times.min(), pca.grid, sample.followed)


def _draw_group_means(pca: FPCA, name: Hashable, ax: "Axes", term: str) -> None:
    model = likelihood_of(pca, "--by")
    if model.design is None or term not in model.design.covariates:
        raise HdfdaError(
            f"The model was not told of {term!r}, so it would draw the groups' means too close "
            f"together. Run hdfda analyze again with --compare {term}, or draw the subjects' "
            "curves by group with the figure 'fitted'."
        )
    pca._panel(ax, name)
    if model.parameters[position(pca.variables, name)] is None:
        note(ax, pca[name].status)
        return
    table = model.adjusted_means(term, variables=[name])
    lines = {
        f"{group:.4g}" if isinstance(group, float) else str(group): (
            own[["time", "mean", "lower", "upper"]].to_numpy().T
        )
        for group, own in table.groupby("group", sort=False)
    }
    group_lines(ax, lines, term, np.empty((0, 2)), None)


def _draw_observations(pca: FPCA, name: Hashable, ax: "Axes", subjects: Any = None) -> None:
    pca.curves.plot(name, subjects, ax=ax)


def _draw_fitted(
    pca: FPCA, name: Hashable, ax: "Axes", subjects: Any = None, by: pd.Series | None = None
) -> None:
    if by is None:
        pca.plot_fitted(name, subjects, ax=ax)
    else:
        likelihood_of(pca, "--by").plot_fitted([name], subjects, by, ax=ax)


def _draw_scores(joint: Any, _: None, ax: "Axes", by: pd.Series | None = None) -> None:
    joint.plot_scores(ax=ax, groups=by)


def _draw_threshold(sparse: Thresholded, _: None, ax: "Axes") -> None:
    """The signs come from the subjects' data. Without those, the map shows sizes alone."""
    if kept_names(curves_behind(sparse)):
        sparse.plot(ax=ax)
        return
    everyone = np.arange(len(sparse.variables))
    links = signed(sparse, everyone, leanings(sparse, everyone))
    labels, key = list(map(sparse.label, sparse.variables)), "statistic; negative if oppositely"
    heat_map(ax, np.nan_to_num(links), labels, sparse._kept(), key, np.isnan(links), clustered=True)


def _draw_covariance(pca: FPCA, name: Hashable, ax: "Axes") -> None:
    panel(ax, pca._title(name), pca.time_label, pca.time_label)
    values = covariance_of(pca, position(pca.variables, name))
    if values is None:
        note(ax, pca[name].status)
    else:
        surface(ax, pca.grid, values)


def _draw_own(result: Any, name: Hashable, ax: "Axes") -> None:
    result.plot([name], ax=ax)


def _of_likelihood(plot: Callable[..., object], takes: tuple[str, ...] = ()) -> Kind:
    """The figure that a method of the likelihood model draws."""

    def draw(pca: FPCA, name: Hashable, ax: "Axes", **chosen: Any) -> None:
        plot(likelihood_of(pca, "This figure"), [name], ax=ax, **chosen)

    return _of_subjects("model", draw, _variables, takes)


def _of_subjects(
    model: str, draw: Callable[..., object], contents: Any, takes: tuple[str, ...] = ()
) -> Kind:
    return Kind(model, draw, contents, needs_subjects=True, takes=takes)


def _draw_whole(result: Any, _: None, ax: "Axes") -> None:
    result.plot(ax=ax)


def _draw_one(result: Any, name: Hashable, ax: "Axes") -> None:
    result.plot(name, ax=ax)


# Named after the PNG files of `hdfda analyze`, where there is one.
KINDS = {
    "observations": _of_subjects("model", _draw_observations, _variables, ("subjects",)),
    "means": _of_subjects("model", _draw_mean, _variables, ("by",)),
    "fitted": _of_subjects("model", _draw_fitted, _variables, ("subjects", "by")),
    "intervals": _of_likelihood(Model.plot_fitted, ("subjects", "by")),
    "eigenfunctions": Kind("model", _draw_one, _variables),
    "modes": Kind("model", lambda pca, name, ax: pca.plot_modes(name, ax=ax), _variables),
    "scree": Kind("model", lambda pca, name, ax: pca.plot_scree(name, ax=ax), _variables),
    "covariances": Kind("model", _draw_covariance, _variables),
    "cross": _of_subjects(
        "model", lambda pca, pair, ax: pca.fit.covariance.plot(*pair, ax=ax), _pairs
    ),
    "design": _of_likelihood(Model.plot_design),
    "box": _of_likelihood(Model.plot_box),
    "slopes": _of_likelihood(Model.plot_slopes),
    "threshold": Kind("threshold", _draw_threshold, _whole, True, 0.95),
    "graph": Kind("graph", _draw_whole, _whole, True, 0.95),
    "joint_eigenfunctions": Kind("joint", _draw_one, _components, True, 0.5),
    "sparse_eigenfunctions": Kind("sparse", _draw_one, _components, True, 0.5),
    "joint_scores": _of_subjects("joint", _draw_scores, _whole, ("by",)),
    "sparse_scores": _of_subjects("sparse", _draw_scores, _whole, ("by",)),
    "regression": Kind("regression", _draw_one, _selected),
    "discriminant": Kind("discriminant", _draw_one, _selected),
    "survival": Kind("survival", _draw_whole, _whole, True, 0.5),
    "clusters": _of_subjects("clusters", _draw_own, _variables),
    "variable_clusters": Kind("variable_clusters", _draw_own, lambda own, x: x or own.terms),
    "concurrent": Kind("concurrent", _draw_own, _selected),
    "curve_regression": Kind("curve_regression", _draw_own, _selected),
    "correlations": Kind("correlations", lambda own, pair, ax: own.plot(list(pair), ax), _pairs),
}
