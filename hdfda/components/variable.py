"""Find the components of one variable, and its subjects' scores."""

from dataclasses import replace

import numpy as np

from hdfda.components.components import Components
from hdfda.components.counts import count_components, useful_components
from hdfda.components.decomposition import decompose
from hdfda.components.linear import CurveModel
from hdfda.components.scores import check_design_integrable, check_each_integrable
from hdfda.components.seen import Scored
from hdfda.components.textbook import textbook_model
from hdfda.data.status import OK, status_of
from hdfda.smoothing.result import Smoothed

NO_COMPONENT = "no variation between subjects"
ONE_SUBJECT = "not estimable: seen in one subject"
NOT_FITTED = "not fitted"

_TEXTBOOK_SHARE = 0.99


def components_of(
    fit: Smoothed | None,
    grid: np.ndarray,
    scored: Scored,
    j: int,
    wanted: float | None = None,
    method: str = "pace",
) -> Components:
    """Those of the variable at position `j`, as many as are `wanted`, with scores by `method`."""
    name, seen = scored.variables[j], scored[j]
    status = fit.covariance.source.status[j] if fit else status_of(scored.curves.sample(j))
    observed, posterior, link = seen.observed, seen.posterior, None
    if status == OK and np.count_nonzero(observed) == 1:
        status = ONE_SUBJECT
    if posterior is None:
        status = NOT_FITTED if scored.cohort and status == OK else status
        if fit is None:
            model, noise_method = _level_model(grid, seen.recorded.values), "all residual variance"
        else:
            model, noise_method = textbook_model(fit, j, seen.recorded, scored.cohort is None)
        scores = model.pace(seen.recorded)
    else:
        model, link, curves, unknown = decompose(posterior, grid)
        if status != OK or (wanted is None and posterior.parameters.is_noise):
            model = replace(model, eigenvalues=np.empty(0), eigenfunctions=np.empty((0, len(grid))))
        scores, noise_method = link.project(curves, model) * observed[:, None], "likelihood"
    if status == OK and not len(model.eigenvalues):
        status = NO_COMPONENT

    truncated = wanted is not None or link is None or method == "trapezoid"
    if wanted is None and link and status == OK:
        wanted = useful_components(model, scores[observed], unknown)
    if method == "trapezoid" and status == OK:
        sample = seen.sample()
        check_design_integrable(sample, name, np.ptp(grid))
        check_each_integrable(sample, name, seen.subjects)
        scores = model.trapezoid_scores(sample)
    scores = scores[:, : count_components(model.eigenvalues, wanted or _TEXTBOOK_SHARE)].copy()
    settings = method, noise_method, status, link, truncated
    return Components(name, seen.subjects, scores, observed, model, *settings)


def _level_model(grid: np.ndarray, values: np.ndarray) -> CurveModel:
    """The model of a variable that has no fit: its average, and no component."""
    level, noise = (values.mean(), float(values.var())) if len(values) else (0.0, 0.0)
    return CurveModel(grid, np.full(len(grid), level), np.empty(0), np.empty((0, len(grid))), noise)
