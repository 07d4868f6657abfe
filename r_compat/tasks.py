"""Compare one variable, or one pair. Whatever either side cannot do becomes a row that says so."""

import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from hdfda import Curves, HdfdaError, fpca, smooth
from hdfda.data.status import NOT_OBSERVED, OK
from hdfda.results.labels import locate
from r_compat.checks import VariableChecks, check_mean, check_surface
from r_compat.overlays import CROSS, Overlay, cross_overlay, variable_overlays
from r_compat.reference import Answer, ask_fdapace, too_large
from r_compat.rows import FAILED, Finding, Row
from r_compat.settings import FDAPACE_POINTS, MATCHED_POINTS, Settings

# What is compared after the mean: its check, and the answer of fdapace's that it needs.
_CHECKS = {
    "marginal surface": (VariableChecks.marginal_surface, "pace"),
    "noise variance": (VariableChecks.noise_variance, "pace"),
    "eigenvalues": (VariableChecks.eigenvalues, "pace"),
    "eigenfunctions": (VariableChecks.eigenfunctions, "pace"),
    "PACE scores": (VariableChecks.pace_scores, "pace"),
    "trapezoid scores": (VariableChecks.trapezoid_scores, "trapezoid"),
    "fitted curves": (VariableChecks.fitted_curves, "pace"),
}


def compare_variable(
    curves: Curves, names: tuple[Hashable, ...], settings: Settings
) -> tuple[list[Row], list[Overlay]]:
    """The rows and the overlays of the one variable in `names`."""
    if obstacle := _obstacle(curves, names):
        return [Row(names[0], None, quantity, note=obstacle) for quantity in ["mean", *_CHECKS]], []
    curves = curves.select(variables=names)
    answers = ask_fdapace(curves, settings)
    matched_smooth = partial(smooth, curves, **settings.for_hdfda(curves), grid=MATCHED_POINTS)
    pca, seconds, refusal = _timed(lambda: fpca(matched_smooth(), refine=False))
    row = Row(names[0], None, "mean", hdfda_seconds=seconds)
    row = row._replace(fdapace_seconds=answers["pace"].seconds)

    if refusal:  # a covariance bandwidth that is too small need not stop the mean
        fit, _, no_mean = _timed(lambda: matched_smooth(covariance_bandwidth="cv"))
    else:
        fit, no_mean = pca.fit, ""
    rows = [_judged(row, answers["mean"], no_mean, partial(check_mean, fit, answers))]

    checks = VariableChecks(pca, answers)
    excuse = refusal or _unless_ok(checks.ours.status)
    rows += [
        _judged(row._replace(quantity=quantity), answers[needed], excuse, partial(check, checks))
        for quantity, (check, needed) in _CHECKS.items()
    ]
    is_complete = not (excuse or answers["mean"].error or answers["pace"].error)
    return rows, variable_overlays(checks) if is_complete else []


def compare_pair(
    curves: Curves, names: tuple[Hashable, ...], settings: Settings
) -> tuple[list[Row], list[Overlay]]:
    """The row and the overlay of the cross surface of the two variables in `names`."""
    first, second = names
    if obstacle := _obstacle(curves, names):
        return [Row(first, second, CROSS, note=obstacle)], []
    curves = curves.select(variables=names)
    answer = ask_fdapace(curves, settings)["cross"]

    def cross_surface() -> tuple[np.ndarray, str]:
        # fdapace gives each axis a grid over its variable's own times, as rescaling them does.
        arguments = settings.for_hdfda(curves, rescaled=True)
        covariance = smooth(curves.rescale_time(), **arguments, grid=FDAPACE_POINTS).covariance
        return covariance[first, second], covariance.status(first, second)

    ours, seconds, refusal = _timed(cross_surface, " (on times rescaled to [0, 1])")
    excuse = refusal or _unless_ok(ours[1])
    row = Row(first, second, CROSS, hdfda_seconds=seconds, fdapace_seconds=answer.seconds)
    row = _judged(row, answer, excuse, lambda: check_surface(ours[0], answer["smoothedCC"]))
    if excuse or answer.error:
        return [row], []
    return [row], [cross_overlay(curves, ours[0], answer["smoothedCC"])]


def _obstacle(curves: Curves, names: tuple[Hashable, ...]) -> str:
    """Why neither side is run; empty if both can be."""
    if not curves.counts[:, locate(curves.variables, names, "variable")].any(axis=0).all():
        return NOT_OBSERVED
    return too_large(curves.select(variables=names))


def _timed(fit: Callable[[], Any], context: str = "") -> tuple[Any, float, str]:
    """The result of hdfda's side and its seconds, or else why hdfda refuses."""
    start = time.perf_counter()
    try:
        return fit(), time.perf_counter() - start, ""
    except HdfdaError as error:
        return None, np.nan, f"hdfda refuses{context}: {error}"


def _unless_ok(status: str) -> str:
    return "" if status == OK else status


def _judged(row: Row, answer: Answer, excuse: str, check: Callable[[], Finding]) -> Row:
    if answer.error:
        return row._replace(verdict=FAILED, note=answer.error)
    finding = Finding(note=excuse) if excuse else check()
    return row._replace(verdict=finding.verdict, **finding._asdict())
