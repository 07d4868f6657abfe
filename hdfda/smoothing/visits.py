"""Find the visits that subjects share, at exact times or in windows, and give each its own node.

Even nodes cannot serve days 0, 1, 7, 30 and 365: the first two would fall in one bin.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.binning import choose_nodes, most_nodes
from hdfda.smoothing.resolution import USUAL_BINS, mean_bins

FEW_VISITS = 25
FULL_VISIT = 0.8  # the share of the subjects at a visit that stands for them all
_SCHEDULED = 0.9  # the share of the observations that a schedule's visits hold
_LEAST_SUBJECTS = 5
_CROWDED = 0.1  # the share of the observations that is too much for one bin
_QUANTILES = 50
_MOST_RETURNS = 1.5  # visits a subject, within one window
_SEARCHED = 4000  # observations, which are enough to show where the windows are
_BLOCK = 5  # successive times that share one estimate of the gap to a subject's next visit
# Half-widths, as shares of that gap: of a window's core, of all of it, and of its surroundings.
_CORE, _WINDOW, _AROUND = 0.2, 0.35, 0.5


@dataclass(frozen=True, eq=False)
class Visits:
    """The nodes of one variable's mean, of which some may be shared visits.

    Attributes
    ----------
    nodes : ndarray of shape (n_nodes,)
    node : ndarray of shape (n_observations,), or None
        The node of each observation's visit, or -1 for an unscheduled one. None without visits.
    is_crowded : bool
        Whether unscheduled times crowd into so short a stretch that it has further nodes.
    """

    nodes: np.ndarray
    node: np.ndarray | None = None
    is_crowded: bool = False

    @classmethod
    def of(cls, sample: Sample, bins: int | None = None) -> "Visits":
        """The nodes for a variable. Where the user asks for `bins`, no visits are looked for."""
        size = bins or mean_bins(sample)
        nodes = choose_nodes(sample.times, size)
        if bins or len(nodes) < 2:
            return cls(nodes)
        visit = _shared_times(sample, most_nodes(size))
        visit = _windows(sample, most_nodes(size), nodes[[0, -1]]) if visit is None else visit
        is_member = np.zeros(len(sample), dtype=bool) if visit is None else visit >= 0
        added = _crowded(nodes, sample.times[~is_member], len(sample))
        nodes = np.union1d(nodes, added) if len(added) else nodes
        if visit is None:
            return cls(nodes, None, bool(len(added)))
        times, visit = sample.times[is_member], visit[is_member]
        # Measured from a member, the average of equal times is exact.
        centres = np.full(visit.max() + 1, np.inf)
        np.minimum.at(centres, visit, times)
        centres += np.bincount(visit, times - centres[visit]) / np.bincount(visit)
        nodes = np.union1d(centres, _between(nodes, centres, sample.times[~is_member], is_member))
        node = np.full(len(sample), -1, np.int16)
        node[is_member] = np.searchsorted(nodes, centres)[visit]
        return cls(nodes, node, bool(len(added)))

    @cached_property
    def times(self) -> np.ndarray:
        """The nodes that are visits."""
        if self.node is None:
            return self.nodes[:0]
        return self.nodes[np.bincount(self.node + 1, minlength=len(self.nodes) + 1)[1:] > 0]

    @cached_property
    def is_schedule(self) -> bool:
        """Whether nearly every observation belongs to a visit."""
        return self.node is not None and bool(np.mean(self.node >= 0) >= _SCHEDULED)

    def snapped(self, sample: Sample) -> Sample:
        """The sample with each visit's observations at that visit's average time."""
        if self.node is None:
            return sample
        return replace(sample, times=np.where(self.node < 0, sample.times, self.nodes[self.node]))

    def attendance(self, sample: Sample) -> np.ndarray:
        """The share of the subjects at each visit, and zero at other nodes; shape (n_nodes,)."""
        if self.node is None:
            return np.zeros(len(self.nodes))
        is_first = np.append(True, ~sample.follows | (np.diff(self.node) != 0)) & (self.node >= 0)
        present = np.bincount(self.node[is_first], minlength=len(self.nodes))
        n = int(np.count_nonzero(sample.counts))
        return present * (present >= min(_LEAST_SUBJECTS, n)) / n


def is_uneven_schedule(times: np.ndarray) -> bool:
    """Whether the increasing `times` are few, and some are much closer together than others."""
    gaps = np.diff(times)
    return 2 <= len(times) <= FEW_VISITS and bool(gaps.max() > 2.01 * gaps.min())


def _shared_times(sample: Sample, most: int) -> np.ndarray | None:
    """Each observation's visit, if the average time is one that half of the subjects have.

    Where there are more than `most` times, runs of them count as one visit.
    """
    n = np.count_nonzero(sample.counts)
    allowed = sample.visit_counts.sum() / max(n / 2, 2)
    if len(np.unique(sample.times[: int(2 * allowed) + 2])) > allowed:
        return None
    distinct = np.unique(sample.times)
    if len(distinct) > allowed:
        return None
    return np.searchsorted(distinct, sample.times) // -(-len(distinct) // most)


def _windows(sample: Sample, most: int, ends: np.ndarray) -> np.ndarray | None:
    """Each observation's visit window, or -1; None if there are none, or over `most`.

    A window is a cluster of times that is narrow beside the gaps between a subject's visits.
    """
    if len(sample) > most * np.count_nonzero(sample.counts):
        return None
    searched = sample = replace(sample, times=_shares(sample.times, *ends))
    if stride := len(sample) // _SEARCHED:
        place = np.cumsum(sample.counts > 0)
        stride = min(stride + 1, max(place[-1] // (4 * _LEAST_SUBJECTS), 1))
        searched = sample.where((place % stride == 0)[sample.subject])
    steps = np.diff(searched.times)
    is_visit = np.append(True, ~searched.follows | (steps > 0))
    times, subject = searched.times[is_visit], searched.subject[is_visit]
    steps = np.where(np.diff(subject) == 0, np.diff(times), np.inf)
    nearest = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    order = np.argsort(times, kind="stable")
    times, subject, whole = times[order], subject[order], len(times) // _BLOCK * _BLOCK
    gaps = np.sort(nearest[order][:whole].reshape(-1, _BLOCK))[:, _BLOCK // 2]
    centres, gaps = times[_BLOCK // 2 : whole : _BLOCK][gaps < np.inf], gaps[gaps < np.inf]

    core, around = (
        times.searchsorted(centres + share * gaps) - times.searchsorted(centres - share * gaps)
        for share in (_CORE, _AROUND)
    )
    is_full = core >= max(_LEAST_SUBJECTS, np.count_nonzero(searched.counts) / 10)
    is_dense = is_full & (core >= 0.75 * around)
    if 2 * np.count_nonzero(is_dense) > len(core):
        is_dense = is_full & (core >= 0.6 * around)  # in a schedule, a loose window needs no proof
    else:
        even = _CORE / _AROUND  # the share that the core holds of evenly spread times
        beyond_chance = 1 + np.sqrt(2 * np.log(len(core) + 10))  # standard errors, of so many tries
        is_dense &= core - even * around > beyond_chance * np.sqrt(even * (1 - even) * around)
    left = np.flatnonzero(is_dense)
    windows: list[tuple[float, float, float]] = []
    while len(left):
        # Missed visits lengthen some gaps, which could merge two windows; so short ones come first.
        centre, gap = centres[best := left[np.argmin(gaps[left])]], gaps[best]
        for _ in range(2):
            near = np.flatnonzero(abs(centres - centre) < _WINDOW * gap)
            centre, gap = centres[near[len(near) // 2]], np.sort(gaps[near])[len(near) // 4]
        radius = _radius(times, centre, gap)
        rows = slice(
            times.searchsorted(centre - radius), times.searchsorted(centre + radius, "right")
        )
        # A rare visitor's long gaps can make any stretch look narrow, but others come back in it.
        is_one_visit = len(subject[rows]) <= _MOST_RETURNS * len(np.unique(subject[rows]))
        if is_one_visit and all(
            abs(centre - at) > _AROUND * min(gap, own) for at, own, _ in windows
        ):
            windows.append((centre, gap, radius))
        left = left[(left != best) & (abs(centres[left] - centre) > _AROUND * gap)]
    if not 0 < len(windows) <= most:
        return None

    centres, _, radii = np.array(sorted(windows)).T
    visit = np.searchsorted((centres[1:] + centres[:-1]) / 2, sample.times)
    is_member = abs(sample.times - centres[visit]) <= radii[visit]
    is_used = np.bincount(visit[is_member], minlength=len(centres)) > 0
    return np.where(is_member, np.cumsum(is_used)[visit] - 1, -1) if is_member.any() else None


def _radius(times: np.ndarray, centre: float, gap: float) -> float:
    """How far a window reaches among the sorted `times`; zero if its visits are all on time."""
    near = times[slice(*times.searchsorted([centre - _CORE * gap, centre + _CORE * gap]))]
    distances = np.sort(abs(near - centre))
    return min(3 * float(distances[4 * len(near) // 5]), _WINDOW * gap)


def _crowded(nodes: np.ndarray, unscheduled: np.ndarray, n_observations: int) -> np.ndarray:
    """Further nodes at quantiles of the `unscheduled` times, if one even bin holds too many."""
    ends = nodes[[0, -1]]
    bins = (_shares(unscheduled, *ends) * USUAL_BINS).astype(np.intp)
    if np.bincount(bins, minlength=1).max() < max(_CROWDED * n_observations, _QUANTILES):
        return nodes[:0]
    added = np.sort(unscheduled)[np.arange(1, _QUANTILES) * len(unscheduled) // _QUANTILES]
    least = 1 / (20 * USUAL_BINS)  # a little less than the narrowest bandwidth
    added = added[np.unique(_shares(added, *ends) // least, return_index=True)[1]]
    shares = _shares(added, *ends)
    is_new = abs(shares[:, None] - _shares(nodes, *ends)).min(axis=1) > least / 2
    return added[is_new & (np.gradient(shares) < 1 / USUAL_BINS if len(added) > 1 else True)]


def _shares(times: np.ndarray, first: float, last: float) -> np.ndarray:
    """Times from 0 to 1, rounded so that ties fall the same way in any unit and from any origin."""
    return np.rint((times - first) * (2**24 / (last - first))) / 2**24


def _between(
    nodes: np.ndarray, centres: np.ndarray, unscheduled: np.ndarray, is_member: np.ndarray
) -> np.ndarray:
    """Those of the usual `nodes` that the `unscheduled` times need, beside the visits' `centres`.

    A few such times among the visits of a schedule are shared between the visits around them.
    """
    if is_member.mean() < _SCHEDULED or len(centres) < 2:
        return nodes[abs(nodes[:, None] - centres).min(axis=1) > 0.301 * np.diff(nodes).min()]
    reach = 1.001 * _AROUND  # clear of ties with whole days
    first = centres[0] - reach * (centres[1] - centres[0])
    last = centres[-1] + reach * (centres[-1] - centres[-2])
    is_needed = (nodes < first) & (unscheduled < first).any()
    return nodes[is_needed | ((nodes > last) & (unscheduled > last).any())]
