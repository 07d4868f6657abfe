"""Render subjects.html, on which a subject is found by id and drawn, within a bounded size."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import chunks
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.status import OK
from hdfda.model.depths import depth_of
from hdfda.model.queries import is_inside
from hdfda.report.estimates import at_average_depth, depths_of, mean_name, used_curves
from hdfda.report.markup import environment

_MOST_VARIABLES = 100
_MOST_CURVES, _MOST_POINTS = 30_000, 1_500_000  # a point is one curve at one time of the grid
_MOST_DOTS, _DOTS_A_CURVE = 600_000, (2_000, 1_000, 500, 200, 100, 50, 20)
_MOST_LISTED = 5_000
_ROWS_AT_ONCE = 200_000
_STEPS = 2**16 - 1  # across a chart, and up it


def render_subjects_page(
    pca: FPCA, left_out: pd.DataFrame, ranking: np.ndarray, groups: pd.Series | None
) -> str:
    """The page for the first variables of a `ranking`, and for as many subjects as fit.

    `left_out` is the table of `FPCA.spikes`, and `groups` has any that the subjects fall into.
    """
    variables, curves = ranking[:_MOST_VARIABLES], used_curves(pca)
    flagged = pd.concat([left_out, _past_limits(curves)], ignore_index=True)
    # Rare reasons come first, so that thousands of copied rows do not bury one entry error.
    commonness = flagged.groupby("reason")["time"].transform("size")
    listed = flagged.iloc[commonness.argsort(kind="stable")[:_MOST_LISTED]]
    most = max(min(_MOST_CURVES, _MOST_POINTS // len(pca.grid)) // len(variables), 1)
    subjects = _chosen(len(pca.subjects), pca.subjects.get_indexer(listed["subject"]), most)
    ids = pca.subjects[subjects]
    data = {
        "subjects": list(map(str, ids)),
        "groups": None if groups is None else groups.reindex(ids, fill_value=0).tolist(),
        "nSubjects": len(pca.subjects),
        "grid": pca.grid.tolist(),
        "variables": _variables(pca, variables, subjects),
    }
    page = environment().get_template("subjects.html")
    values = {"data": data, "listed": listed, "flagged": flagged, "mean_name": mean_name(pca)}
    return page.render(pca=pca, curves=pca.curves, **values)


def _past_limits(curves: Curves) -> pd.DataFrame | None:
    """The values that stand for a bound, with the columns of `FPCA.outliers`."""
    if curves.censored is None:
        return None
    table = curves.where(curves.censored != 0).to_long()
    reasons = {-1: "below a limit of detection", 1: "above a limit of detection"}
    return table[["subject", "variable", "time", "value"]].assign(
        reason=table["censored"].map(reasons)
    )


def _chosen(n: int, flagged: np.ndarray, most: int) -> np.ndarray:
    """The sorted positions of at `most` so many subjects: up to half `flagged`, the rest even."""
    first = pd.unique(flagged)[: most // 2]
    others = np.setdiff1d(np.arange(n), first)
    count = min(most - len(first), len(others))
    return np.union1d(first, others[np.arange(count) * len(others) // max(count, 1)])


def _variables(pca: FPCA, variables: np.ndarray, subjects: np.ndarray) -> list[dict[str, Any]]:
    """What the page's script draws of each variable."""
    curves, depths, grid = used_curves(pca), depths_of(pca), pca.grid
    if not (is_on_grid := is_inside(curves.times, grid[0], grid[-1])).all():
        curves = curves.where(is_on_grid)
    counts = curves.counts[np.ix_(subjects, variables)]
    most = next(own for own in _DOTS_A_CURVE if counts.clip(max=own).sum() <= _MOST_DOTS)
    statuses = pca.model.statuses if pca.model else [own.status for own in pca]
    has_curve = (counts > 0) & (np.array(statuses)[variables] == OK)
    column, row = np.nonzero(has_curve.T)
    fitted = _intervals(pca, subjects[row], variables[column])
    made = []
    for k, j in enumerate(variables.tolist()):
        seen, own = subjects[counts[:, k] > 0], fitted[column == k]
        if len(own):
            rows = seen.repeat(len(grid)), np.tile(grid, len(seen)), None
            own = own / depth_of(depths(j), *rows).reshape(len(seen), 1, -1)
        sample = curves.sample(j)
        sample = at_average_depth(sample.where(np.isin(sample.subject, seen)), depths(j))
        drawn = _drawn(grid, sample, own, pca.components[j].mean, most) if len(seen) else {}
        name = pca.variables[j]
        made.append({"name": str(name), "label": pca.label(name), **drawn})
        made[-1]["counts"] = counts[:, k].tolist()
    return made


def _intervals(pca: FPCA, subject: np.ndarray, variable: np.ndarray) -> np.ndarray:
    """The fitted values and the 95% limits of m curves on the grid, of shape (m, 3, R)."""
    size = len(pca.grid)
    fitted = np.empty((len(subject), size, 3))
    for part in chunks(len(subject), max(_ROWS_AT_ONCE // size, 1)):
        at = {
            "subject": pca.subjects[subject[part]].repeat(size),
            "variable": pca.variables[variable[part]].repeat(size),
            "time": np.tile(pca.grid, len(subject[part])),
        }
        table = pca.predict(pd.DataFrame(at))
        fitted[part] = table[["fitted", "lower", "upper"]].to_numpy().reshape(-1, size, 3)
    return fitted.mT


def _drawn(
    grid: np.ndarray, sample: Sample, fitted: np.ndarray, mean: np.ndarray, most: int
) -> dict[str, Any]:
    """One variable's m observed curves, each in a frame of its own, with at `most` so many dots.

    `fitted` has shape (m, 3, R), or no rows if the variable has no fit. A frame holds the
    observations, and up to the last of them the mean, the curve and its limits.
    """
    counts = sample.counts[sample.counts > 0]
    starts, curve = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    last = np.maximum.reduceat(sample.times, starts)
    low, high = (end.reduceat(sample.values, starts) for end in (np.minimum, np.maximum))
    if len(fitted):
        lines = np.hstack([fitted, np.broadcast_to(mean, fitted[:, :1].shape)])
        is_held = np.isfinite(lines) & (grid <= last[:, None, None].clip(grid[1]))
        low = np.minimum(low, lines.min(axis=(1, 2), where=is_held, initial=np.inf))
        high = np.maximum(high, lines.max(axis=(1, 2), where=is_held, initial=-np.inf))
    room = np.where(high > low, 0.08 * (high - low), 0.1 * abs(high) + (high == 0))
    low, height = low - room, high - low + 2 * room
    strides = -(-counts // most)
    is_drawn = (np.arange(len(sample)) - starts[curve]) % strides[curve] == 0
    dots = [(sample.times - grid[0]) / np.ptp(grid), (sample.values - low[curve]) / height[curve]]
    frames = np.column_stack([low, low + height, last, strides])
    return {
        "mean": mean.tolist() if len(fitted) else None,
        "frames": _packed(frames.astype("<f8")),
        "dots": _packed(_steps(np.column_stack(dots)[is_drawn])),
        "lines": _packed(_steps((fitted.T - low) / height).T) if len(fitted) else "",
    }


def _steps(shares: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(shares.clip(0, 1) * _STEPS).astype("<u2"))


def _packed(numbers: np.ndarray) -> str:
    return base64.b64encode(numbers.tobytes()).decode()
