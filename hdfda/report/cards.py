"""What the report draws for each variable."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.applications.fpca.components import Components
from hdfda.applications.fpca.result import FPCA, _typical_subjects
from hdfda.data.sample import Sample
from hdfda.report.charts import Frame

# The page's dots are shared among the variables, so that it stays small.
_DOTS_A_PAGE, _FEWEST_DOTS, _MOST_DOTS = 60_000, 150, 2_000
_MOST_COMPONENTS = 4


@dataclass(frozen=True)
class Mean:
    """A mean and its band over the observations, of which `drawn` are dots.

    `halfway` counts the subjects that are still observed in the middle of the grid.
    """

    frame: Frame
    line: str
    band: str
    dots: str
    drawn: int
    off_scale: int
    halfway: int


@dataclass(frozen=True)
class Trajectories:
    """Some subjects around the mean: each one's curve up to its last visit, and after; its dots."""

    frame: Frame
    mean: str
    subjects: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Card:
    """The charts of one variable. One is None if there is nothing to draw in it."""

    own: Components
    mean: Mean | None
    eigenfunctions: tuple[Frame, list[str]] | None
    trajectories: Trajectories | None


def cards(pca: FPCA, bands: pd.DataFrame, hide_subjects: bool) -> Iterator[Card]:
    """A card for each variable, given the table of `Smoothed.mean_bands`."""
    budget = 0 if hide_subjects else np.clip(_DOTS_A_PAGE // len(pca), _FEWEST_DOTS, _MOST_DOTS)
    numbers = bands[["mean", "lower", "upper", "still_observed"]].to_numpy()
    each = iter(numbers.reshape(-1, len(pca.grid), 4).mT)  # of the variables that were observed
    for j, own in enumerate(pca):
        sample = pca.fit.curves.sample(j)
        yield Card(
            own,
            _mean(pca.grid, sample, int(budget), *next(each)) if len(sample) else None,
            _eigenfunctions(own) if own.n_components else None,
            _trajectories(own, sample) if own.n_components and not hide_subjects else None,
        )


def _mean(
    grid: np.ndarray,
    sample: Sample,
    budget: int,
    mean: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    still_observed: np.ndarray,
) -> Mean:
    if budget:
        # One entry error would flatten everything else, so far points are counted instead.
        frame = Frame.around(grid, mean, np.quantile(sample.values, [0.005, 0.995]))
    else:
        edges = np.concatenate([mean, lower, upper])
        frame = Frame.around(grid, mean, np.quantile(edges[np.isfinite(edges)], [0.02, 0.98]))
    inside = np.flatnonzero(frame.holds(sample.times, sample.values))
    drawn = np.random.default_rng(0).choice(inside, min(budget, len(inside)), replace=False)
    return Mean(
        frame,
        frame.line(grid, mean),
        frame.band(grid, lower, upper),
        frame.dots(sample.times[drawn], sample.values[drawn]),
        len(drawn),
        len(sample) - len(inside),
        int(still_observed[len(grid) // 2]),
    )


def _eigenfunctions(own: Components) -> tuple[Frame, list[str]]:
    functions = own.eigenfunctions[:_MOST_COMPONENTS]
    frame = Frame.around(own.grid, functions, np.zeros(1))
    return frame, [frame.line(own.grid, function) for function in functions]


def _trajectories(own: Components, sample: Sample) -> Trajectories:
    chosen, grid = _typical_subjects(own, sample.counts), own.grid
    fitted = own.mean + own.scores[chosen] @ own.eigenfunctions
    seen = sample.values[np.isin(sample.subject, chosen)]
    frame = Frame.around(
        grid, own.mean, fitted, np.quantile(seen, [0.005, 0.995], method="nearest")
    )
    subjects = []
    for i, curve in zip(chosen, fitted, strict=True):
        times, values = sample.times[sample.subject == i], sample.values[sample.subject == i]
        last = min(np.searchsorted(grid, times[-1]), len(grid) - 1)
        followed = frame.line(grid[: last + 1], curve[: last + 1])
        subjects.append(
            (followed, frame.line(grid[last:], curve[last:]), frame.dots(times, values))
        )
    return Trajectories(frame, frame.line(grid, own.mean), subjects)
