"""The charts of each variable."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.components import Components
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.model.queries import is_inside
from hdfda.report.charts import Chart, Frame, Mark, surface
from hdfda.report.estimates import (
    at_average_depth,
    covariance_of,
    depths_of,
    family_of,
    observed_range,
    used_curves,
)
from hdfda.report.wording import TimeWords, shape_in_words

_MOST_MODES, _MOST_EIGENFUNCTIONS = 6, 4
# The page's dots are shared among the variables, so that it stays small.
_DOTS_A_PAGE, _FEWEST_DOTS, _MOST_DOTS = 60_000, 250, 2_000
_MOST_BOLD_DOTS = 400  # more would hide the curves
_MOST_PERIODS, _VALUES_A_PERIOD = 32, 200
# Each band's lower quantile, and the subjects that a period needs so that no extreme is shown.
_SPREADS = ((0.1, 20), (0.25, 10))


class Cards:
    """``cards[j]`` holds the charts that the variable at position j can have, by their kinds.

    They are made once, when the page or a PNG file first asks for them.

    Parameters
    ----------
    pca : FPCA
    bands : DataFrame
        Of ``mean_bands``, on the grid.
    hide_subjects : bool
        Whether to leave single observations out of the charts of means.
    """

    def __init__(self, pca: FPCA, bands: pd.DataFrame, hide_subjects: bool):
        self._pca, self._fitted, self._hide_subjects = (
            pca,
            pca._on_grid(pca.scored()),
            hide_subjects,
        )
        self._depths, self._times = depths_of(pca), TimeWords.of(pca)
        self._dots = min(max(_DOTS_A_PAGE // len(pca), _FEWEST_DOTS), _MOST_DOTS)
        numbers = bands[["mean", "lower", "upper"]].to_numpy().reshape(-1, len(pca.grid), 3).mT
        with_mean = pca.variables.get_indexer(bands["variable"].unique())
        self._bands = dict(zip(with_mean.tolist(), numbers, strict=True))
        self._made: dict[int, dict[str, Chart]] = {}

    def __getitem__(self, j: int) -> dict[str, Chart]:
        if j not in self._made:
            self._made[j] = self._card(j)
        return self._made[j]

    def shape(self, j: int, function: np.ndarray) -> str:
        """In words, what a component's (R,) `function` does over the times of a variable."""
        grid = self._pca.grid
        seen = is_inside(grid, *observed_range(self._pca, j))
        seen |= seen.sum() < 2 or not function[seen].any()
        return shape_in_words(grid[seen], function[seen], self._times)

    def mode(self, j: int, step: np.ndarray) -> Chart:
        """A variable's mean, plus and minus an (R,) `step`, and held to what it can be."""
        grid, mean = self._pca.grid, self._pca.components[j].mean
        family = family_of(self._pca, j)
        bounds = (family.least, family.most) if family else (-np.inf, np.inf)
        high, low = np.clip([mean + step, mean - step], *bounds)
        frame, known = Frame.around(grid, high, low, mean), _known(used_curves(self._pca).sample(j))
        lines = {"fit": mean, "low": low, "high": high}
        marks = [mark for own in lines for mark in _line(frame, grid, lines[own], known, own)]
        return Chart(frame, marks, [("high", "high"), ("fit", "mean"), ("low", "low")])

    def _card(self, j: int) -> dict[str, Chart]:
        pca, own, card = self._pca, self._pca.components[j], {}
        sample = at_average_depth(used_curves(pca).sample(j), self._depths(j))
        if j in self._bands:
            dots = 0 if self._hide_subjects else self._dots
            card["means"] = _mean(pca.grid, sample, dots, self._bands[j])
        for k in range(min(own.n_components, _MOST_MODES)):
            card[f"mode{k + 1}"] = self.mode(j, np.sqrt(own.eigenvalues[k]) * own.eigenfunctions[k])
        if own.n_components:
            card["fitted"] = _trajectories(own, self._fitted(j), sample, self._dots)
            card["eigenfunctions"] = _eigenfunctions(own)
        if (covariance := covariance_of(pca, j)) is not None:
            card["covariances"] = surface(pca.grid, covariance)
        return card


def _known(sample: Sample) -> tuple[float, float]:
    """The times from the first observation until most subjects have left."""
    return sample.times.min(), plotting.majority_followed_until(sample.subject, sample.times)


def _mean(grid: np.ndarray, sample: Sample, budget: int, band: np.ndarray) -> Chart:
    """A mean and its band, over quantile bands and at most `budget` of the observations."""
    (mean, *limits), (first, until) = band, _known(sample)
    times = np.unique(np.append(grid, until).clip(first, sample.times.max()).clip(*grid[[0, -1]]))
    lower, upper = (np.interp(times, grid, own) for own in limits)
    spreads = [quantile_band(sample, grid, *own) for own in _SPREADS]
    shown = sample.values if budget else np.hstack([mean, lower, upper])
    ends = plotting.value_limits(shown[np.isfinite(shown)], mean)
    frame = Frame.around(grid, np.hstack([ends, *(own[1:].ravel() for own in spreads)]))
    inside = np.flatnonzero(frame.holds(sample.times, sample.values))
    drawn = np.random.default_rng(0).choice(inside, min(budget, len(inside)), replace=False)
    marks = [frame.mark("dots", sample.times[drawn], sample.values[drawn])]
    marks += [_area(frame, "spread", *own) for own in spreads]
    for style, part in [("band", times <= until), ("band-late", times >= until)]:
        marks.append(_area(frame, style, times[part], lower[part], upper[part]))
    marks += _line(frame, grid, mean, (first, until), "fit")
    notes = [f"{budget:,} points drawn"] * (0 < budget < len(inside))
    if budget and (off_scale := len(sample) - len(inside)):
        notes.append(f"{off_scale:,} off scale")
    key: list[tuple[str | None, str]] = [("fit", "mean")]
    if grid[-1] - until > np.ptp(grid) / _MOST_PERIODS:
        key.append(("fit-late", "under half remain"))
    return Chart(frame, marks, [(None, "; ".join(notes))] if notes else key)


def quantile_band(sample: Sample, grid: np.ndarray, share: float, fewest: int) -> np.ndarray:
    """The mean time and the quantiles `share` and ``1 - share``, (3, k), of k periods.

    A period is one time of a schedule, or else an equal share of the observations. One with under
    the `fewest` subjects runs on into the next. A yes or no has no band.
    """
    sample = sample.where(is_inside(sample.times, grid[0], grid[-1]))
    order = np.argsort(sample.times, kind="stable")
    times, rows, start = sample.times[order], [], 0
    ends = np.unique(times) if len(np.unique(sample.values)) > 2 else times[:0]
    if len(ends) > 2 * _MOST_PERIODS:
        size = min(int(np.count_nonzero(sample.counts)), _VALUES_A_PERIOD)
        count = min(len(times) // size, _MOST_PERIODS)
        ends = times[np.arange(1, count + 1) * len(times) // count - 1]
    for stop in np.searchsorted(times, ends, side="right"):
        own = order[start:stop]
        if len(np.unique(sample.subject[own])) >= fewest:
            quantiles = np.quantile(sample.values[own], [share, 1 - share])
            rows.append([times[start:stop].mean(), *quantiles])
            start = stop
    return np.reshape(rows, (-1, 3)).T


def _area(frame: Frame, style: str, times: np.ndarray, low: np.ndarray, high: np.ndarray) -> Mark:
    """An outline that runs out along one edge, and back along the other."""
    return frame.mark(style, np.append(times, times[::-1]), np.append(low, high[::-1]))


def _line(
    frame: Frame, grid: np.ndarray, curve: np.ndarray, known: Sequence[float], style: str
) -> list[Mark]:
    """A curve that is solid between the two `known` times, and dotted beyond them."""
    first, last = np.clip(known, grid[0], grid[-1])
    marks, late = [], f"{style}-late"
    for own, start, end in [(late, grid[0], first), (style, first, last), (late, last, grid[-1])]:
        if start < end:
            times = np.unique(grid.clip(start, end))
            marks.append(frame.mark(own, times, np.interp(times, grid, curve)))
    return marks


def _eigenfunctions(own: Components) -> Chart:
    functions = own.eigenfunctions[:_MOST_EIGENFUNCTIONS]
    frame = Frame.around(own.grid, functions, [0.0])
    marks = [frame.mark(f"pc{k}", own.grid, function) for k, function in enumerate(functions)]
    key = [(f"pc{k}", f"PC{k + 1}") for k in range(len(marks))]
    return Chart(frame, marks[::-1], key)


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
        lines += _line(frame, grid, curve, (sample.times.min(), points.times.max()), f"curve{k}")
        dots.append(frame.mark(f"{style}{k}", points.times[::step], points.values[::step]))
    notes = [f"1 point in {step} drawn"] * (step > 1)
    if off_scale := np.count_nonzero(~frame.holds(seen.times, seen.values)):
        notes.append(f"{off_scale:,} off scale")
    return Chart(frame, dots + lines, [(None, "; ".join(notes))])
