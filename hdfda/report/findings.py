"""What stands out in an analysis, for the summary at the top of the report."""

from collections.abc import Hashable, Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.status import OK
from hdfda.dependence.copies import copied_variables
from hdfda.dependence.subgroups import subject_groups
from hdfda.plotting import MOST_PANELS, count_telling, majority_followed_until
from hdfda.report.estimates import observed_range, used_curves

FEW_SUBJECTS = 10

_PAIRS_OF_TIMES = 10  # as many as five independent times have
_LEAST_COVERED = 0.9
_MOST_COMPARED = 2_000  # variables, whose pairs are searched for copies


class Course(NamedTuple):
    """How a mean moves.

    Attributes
    ----------
    times, means : ndarray of shape (k,)
        Where it starts, turns and ends. It rises and falls by turns between them.
    clarity : float
        Its largest change beyond the uncertainty, in standard deviations of the observations.
    """

    times: np.ndarray
    means: np.ndarray
    clarity: float

    @property
    def kind(self) -> str:
        """One of "rises", "falls" and "turns"."""
        if len(self.means) > 2:
            return "turns"
        return "rises" if self.means[1] > self.means[0] else "falls"


class Subgroups(NamedTuple):
    """Two groups that the subjects fall into.

    Attributes
    ----------
    members : Series
        By subject, 1 for the larger group and 2 for the smaller.
    driven : Index
        The variables in which the groups hold over half the variance of the first scores.
    """

    members: pd.Series
    driven: pd.Index


def mean_courses(curves: Curves, bands: pd.DataFrame) -> dict[Hashable, Course]:
    """The variables whose mean moves clearly while most subjects are followed, the clearest first.

    Clearly means that the change between two times is beyond the root of the sum of the squared
    reaches of its 95% `bands` there, once those are widened by Bonferroni's rule for the variables
    and for ten pairs of times. That takes the two errors as independent, which is cautious.
    """
    names, found = bands["variable"].unique(), {}
    level = 0.025 / (_PAIRS_OF_TIMES * max(len(names), 1))
    widening = NormalDist().inv_cdf(level) / NormalDist().inv_cdf(0.025)
    numbers = np.split(bands[["time", "mean", "lower", "upper"]].to_numpy(), len(names) or 1)
    for j, own in zip(curves.variables.get_indexer(names), numbers, strict=False):
        sample = curves.sample(j)
        ends = sample.times.min(), majority_followed_until(sample.subject, sample.times)
        first, last = (abs(own[:, 0] - end).argmin() for end in ends)
        time, mean, lower, upper = own[first : last + 1].T
        # How far the mean at each time is above that at each other, beyond their uncertainty.
        excess = mean[:, None] - mean - widening * np.hypot((mean - lower)[:, None], upper - mean)
        if excess.max() > 0 and (spread := sample.values.std()):
            points = _turning_points(mean, excess)
            found[curves.variables[j]] = Course(time[points], mean[points], excess.max() / spread)
    return dict(sorted(found.items(), key=lambda item: -item[1].clarity))


def _turning_points(mean: np.ndarray, excess: np.ndarray) -> list[int]:
    """The positions of the path that moves farthest by clear steps, up and down in turn.

    It is chosen among the ends, the extremes, and the two times that differ most clearly.
    """
    is_clear = np.maximum(excess, excess.T) > 0
    clearest = divmod(int(excess.argmax()), len(mean))
    stops = {0, len(mean) - 1, int(mean.argmax()), int(mean.argmin()), *clearest}
    paths: list[list[int]] = []
    for k in sorted(stops):
        paths += [[k], *([*path, k] for path in paths if is_clear[path[-1], k])]
    zigzags = (path for path in paths if np.diff(np.diff(mean[path]) > 0).all())
    best = max(zigzags, key=lambda path: abs(np.diff(mean[path])).sum())
    # A reader expects to start at the start, unless the mean has clearly moved since.
    is_level_before = is_clear[0, best[1]] and not is_clear[0, best[0]]
    is_same_way = (mean[best[1]] - mean[0]) * (mean[best[1]] - mean[best[0]]) > 0
    return [0, *best[1:]] if is_level_before and is_same_way else best


def worth_seeing(curves: Curves, courses: Mapping[Hashable, Course]) -> np.ndarray:
    """Positions of all the variables: in their order if few, and otherwise the most telling first.

    Those are the ones with clear `courses`, and then those with the most values besides their
    commonest. So a taxon that was seen once comes last.
    """
    p = len(curves.variables)
    if p <= MOST_PANELS:
        return np.arange(p)
    telling = np.array([count_telling(curves.sample(j).values) for j in range(p)])
    clarity = np.array(
        [courses[name].clarity if name in courses else 0 for name in curves.variables]
    )
    return np.lexsort([-telling, -clarity])


def most_telling(pca: FPCA) -> Hashable:
    """A variable that is worth a first figure."""
    name: Hashable = pca.variables[worth_seeing(used_curves(pca), {})[0]]
    return name


def subgroups(pca: FPCA) -> Subgroups | None:
    """The groups that the subjects fall into, if there are any that a formula does not explain."""
    members = subject_groups(used_curves(pca))
    if members is None:
        return None
    is_second = members.reindex(pca.subjects).to_numpy(float)

    def is_driven(scores: np.ndarray, observed: np.ndarray) -> bool:
        known = observed & ~np.isnan(is_second)
        if not scores.shape[1] or known.sum() < FEW_SUBJECTS:
            return False
        pair = np.array([scores[known, 0], is_second[known]])
        return bool(np.ptp(pair, axis=1).all() and np.corrcoef(pair)[0, 1] ** 2 > 0.5)

    driven = pca.variables[[is_driven(own.scores, own.observed) for own in pca]]
    return None if pca.has_formula and driven.empty else Subgroups(members + 1, driven)


def copies(pca: FPCA, links: list[Any]) -> tuple[tuple[Hashable, Hashable], ...]:
    """The `copied_variables`, which a graph or a thresholding among the `links` knows already."""
    if links:
        return tuple(links[0].copies)
    return copied_variables(used_curves(pca)) if len(pca) <= _MOST_COMPARED else ()


def partly_measured(pca: FPCA) -> pd.Index:
    """The variables that are not set aside, and whose times leave much of the domain uncovered."""
    spans = {j: observed_range(pca, j) for j, own in enumerate(pca) if own.status == OK}
    least = _LEAST_COVERED * np.ptp(pca.domain)
    return pca.variables[[j for j, own in spans.items() if np.ptp(own.clip(*pca.domain)) < least]]


def followed_share(curves: Curves, time: float) -> float:
    """The share of subjects with an observation at `time` or later."""
    seen = curves.counts.T > 0
    ends = np.zeros(seen.shape, dtype=bool)
    ends[seen] = curves.times[curves.offsets[1:][seen.ravel()] - 1] >= time
    return float(ends.any(axis=0).mean())
