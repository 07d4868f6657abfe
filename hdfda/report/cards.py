"""The four charts of each variable."""

import math

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.components import Components
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.model.queries import is_inside
from hdfda.report.charts import Chart, Frame, Mark, surface
from hdfda.report.estimates import covariance_of, drawn_samples

# The page's dots are shared among the variables, so that it stays small.
_DOTS_A_PAGE, _FEWEST_DOTS, _MOST_DOTS = 60_000, 250, 2_000
_MOST_CARDS = 1_000
_MOST_COMPONENTS = 4
_MOST_BOLD_DOTS = 400  # more would hide the curves
_MOST_PERIODS, _SUBJECTS_A_PERIOD = 16, 10


def cards(
    pca: FPCA, bands: pd.DataFrame, fitted: np.ndarray, hide_subjects: bool
) -> list[dict[str, Chart]]:
    """For each of the first variables, the charts that it can have, by their PNG files' names.

    `bands` is a table of ``mean_bands`` on the grid, and `fitted` holds the (n, p, R) curves.
    With `hide_subjects`, a mean is drawn over the observations' quartiles in place of their dots.
    """
    sample_of, grid = drawn_samples(pca), pca.grid
    budget = min(max(_DOTS_A_PAGE // len(pca), _FEWEST_DOTS), _MOST_DOTS)
    numbers = bands[["mean", "lower", "upper"]].to_numpy().reshape(-1, len(grid), 3).mT
    with_mean = pca.variables.get_indexer(bands["variable"].unique())
    band_of = dict(zip(with_mean, numbers, strict=True))
    made = []
    for j, own in enumerate(pca.components[:_MOST_CARDS]):
        sample, card = sample_of(j), {}
        if j in band_of:
            card["means"] = _mean(grid, sample, 0 if hide_subjects else budget, band_of[j])
        if own.n_components:
            card["eigenfunctions"] = _eigenfunctions(own)
        if own.n_components:
            card["fitted"] = _trajectories(own, fitted[:, j], sample, budget)
        if (covariance := covariance_of(pca, j)) is not None:
            card["covariances"] = surface(grid, covariance)
        made.append(card)
    return made


def _mean(grid: np.ndarray, sample: Sample, budget: int, band: np.ndarray) -> Chart:
    """A mean and its band over at most `budget` observations, with the subjects seen halfway."""
    mean, lower, upper = band
    first, last = sample.times.min(), sample.times.max()
    known = is_inside(grid, first, last)
    outline = _around(lower[known], upper[known])
    shown = sample.values if budget else np.append(mean, outline[np.isfinite(outline)])
    middles, *quartiles = np.empty((3, 0)) if budget else _quartiles(sample, grid)
    frame = Frame.around(grid, np.hstack([plotting.value_limits(shown, mean), *quartiles]))
    inside = np.flatnonzero(frame.holds(sample.times, sample.values))
    drawn = np.random.default_rng(0).choice(inside, min(budget, len(inside)), replace=False)
    marks = [
        frame.mark("dots", sample.times[drawn], sample.values[drawn])
        if budget
        else frame.mark("spread", _around(middles, middles), _around(*quartiles)),
        frame.mark("band", _around(grid[known], grid[known]), outline),
        *_line(frame, grid, mean, (first, last), "fit", "after0"),
    ]
    notes, (halfway,) = [], sample.followed(grid[[0, -1]].mean(keepdims=True))
    if halfway < np.count_nonzero(sample.counts) and sample.visit_counts.max() > 1:
        notes.append(f"n = {halfway:,} halfway")
    if 0 < budget < len(inside):
        notes.append(f"{budget:,} points drawn")
    if budget and (off_scale := len(sample) - len(inside)):
        notes.append(f"{off_scale:,} off scale")
    return Chart(frame, marks, [(None, "; ".join(notes))])


def _around(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """One coordinate of an area's outline: out along one edge, and back along the other."""
    return np.concatenate([lower, upper[::-1]])


def _quartiles(sample: Sample, grid: np.ndarray) -> np.ndarray:
    """The mean time and the two quartiles, (3, k), of k periods that each have enough subjects."""
    sample = sample.where(is_inside(sample.times, grid[0], grid[-1]))
    order = np.argsort(sample.times, kind="stable")
    times, rows, start = sample.times[order], [], 0
    shares = np.arange(1, _MOST_PERIODS + 1) / _MOST_PERIODS
    # Periods are even in time. One with too few subjects runs on into the next.
    ends = grid[0] + np.ptp(grid) * (shares + 1e-9)
    for stop in np.searchsorted(times, ends, side="right"):
        own = order[start:stop]
        if np.count_nonzero(np.bincount(sample.subject[own])) >= _SUBJECTS_A_PERIOD:
            rows.append([times[start:stop].mean(), *np.quantile(sample.values[own], [0.25, 0.75])])
            start = stop
    return np.reshape(rows, (-1, 3)).T


def _line(
    frame: Frame,
    grid: np.ndarray,
    curve: np.ndarray,
    known: tuple[float, float],
    solid: str,
    dotted: str,
) -> list[Mark]:
    """A curve in the style `solid` between the two `known` times, and `dotted` beyond them."""
    first, last = np.clip(known, grid[0], grid[-1])
    marks = []
    parts = [(dotted, grid[0], first), (solid, first, last), (dotted, last, grid[-1])]
    for style, start, end in parts:
        if len(times := np.unique(grid.clip(start, end))) > 1:
            marks.append(frame.mark(style, times, np.interp(times, grid, curve)))
    return marks


def _eigenfunctions(own: Components) -> Chart:
    functions = own.eigenfunctions[:_MOST_COMPONENTS]
    frame = Frame.around(own.grid, functions, [0.0])
    marks = [frame.mark(f"pc{k}", own.grid, function) for k, function in enumerate(functions)]
    shares = zip(marks, own.explained, strict=False)
    return Chart(frame, marks[::-1], [(mark.style, f"{share:.0%}") for mark, share in shares])


def _trajectories(own: Components, curves: np.ndarray, sample: Sample, budget: int) -> Chart:
    """Some of the (n, R) fitted `curves` around the mean, each dotted after its last visit."""
    chosen, grid = plotting.typical_subjects(own.scores[:, 0], sample.counts), own.grid
    fitted = curves[chosen]
    seen = sample.where(np.isin(sample.subject, chosen))
    frame = Frame.around(grid, own.mean, plotting.value_limits(seen.values, fitted))
    step = math.ceil(len(seen) / budget)
    style = "seen" if len(seen) <= _MOST_BOLD_DOTS * step else "seen-faint"
    dots, lines = [], [frame.mark("centre", grid, own.mean)]
    for k, curve in enumerate(fitted):
        points = seen.where(seen.subject == chosen[k])
        known = sample.times.min(), points.times.max()
        lines += _line(frame, grid, curve, known, f"curve{k}", f"after{k}")
        dots.append(frame.mark(f"{style}{k}", points.times[::step], points.values[::step]))
    notes = [f"1 point in {step} drawn"] * (step > 1)
    if off_scale := np.count_nonzero(~frame.holds(seen.times, seen.values)):
        notes.append(f"{off_scale:,} off scale")
    return Chart(frame, dots + lines, [(None, "; ".join(notes))])
