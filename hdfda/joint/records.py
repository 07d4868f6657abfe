"""Subjects' observations of several variables, cut into parts that are small enough to invert."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.joint.scales import Points, Scales
from hdfda.model.posterior import Posterior


class Records(NamedTuple):
    """The observations of n subjects, in order of subject, replicate, time and variable.

    Attributes
    ----------
    offsets : ndarray of shape (n + 1,)
    points : Points
    sites : ndarray of shape (N, 5)
        As `hdfda.joint.sites` has them, each from its own variable's model.
    """

    offsets: np.ndarray
    points: Points
    sites: np.ndarray

    @classmethod
    def of(cls, posteriors: Sequence[Posterior], scales: Scales) -> "Records":
        """From one posterior for each of the variables of the `scales`."""
        each = []
        for k, posterior in enumerate(posteriors):
            own, sample = posterior.parameters, posterior.sample
            rows, _, lower, upper = posterior.seen.filter_input(own.latent, own.transformation)
            counts = rows.counts if len(rows.counts) else np.full(len(sample), -1.0)
            sites = np.column_stack([*posterior.sites(), lower, upper, counts])
            replicate = np.zeros(len(sample), int) if sample.replicate is None else sample.replicate
            place = np.full(len(sample), k), replicate, sample.times
            each.append((sample.subject, *place, scales.loadings(own, sample.times), sites))
        columns = [np.concatenate(own) for own in zip(*each, strict=True)]
        order = np.lexsort([columns[k] for k in (1, 3, 2, 0)])
        subject, variable, replicate, times, loadings, sites = (own[order] for own in columns)
        is_new = np.append(True, np.diff(subject) | np.diff(replicate) | (np.diff(times) != 0))
        visit = np.cumsum(is_new[: len(times)] != 0) - 1
        is_repeat = pd.Index(visit * len(posteriors) + variable).duplicated(keep=False)
        visit[is_repeat] = len(visit) + np.flatnonzero(is_repeat)
        offsets = np.searchsorted(subject, np.arange(posteriors[0].sample.n_subjects + 1))
        return cls(offsets, Points(variable, replicate, times, visit, loadings), sites)

    def of_subject(self, i: int) -> tuple[Points, np.ndarray]:
        """The points and the sites of the subject at this position."""
        rows = slice(*self.offsets[i : i + 2])
        return self.points.take(rows), self.sites[rows]


def moments(points: Points) -> np.ndarray:
    """Complex numbers, which sort by replicate and then by time."""
    return points.replicate + 1j * points.times


def at_visits(asked: Points, seen: Points) -> Points:
    """The `asked` points, with the errors of the `seen` visits that lack their variable."""
    keys, place = np.unique(np.append(moments(seen), moments(asked)), return_inverse=True)
    visit, seen_at, asked_at = -1 - np.arange(len(keys)), *np.split(place, [len(seen.times)])
    # A repeat's number is the larger, so the visit's own is written last.
    order = np.argsort(-seen.visit, kind="stable")
    visit[seen_at[order]] = seen.visit[order]
    is_measured = np.isin(
        asked_at + len(keys) * asked.variable, seen_at + len(keys) * seen.variable
    )
    apart = -1 - len(keys) - np.arange(len(asked_at))
    return asked._replace(visit=np.where(is_measured, apart, visit[asked_at]))


def stretches(points: Points, size: int) -> list[slice]:
    """Runs of whole visits with about `size` points at most, as even as they can be."""
    keys = moments(points)
    aims = np.linspace(0, len(keys), -(-len(keys) // size) + 1)[1:-1].astype(int)
    cuts = np.unique([0, *np.searchsorted(keys, keys[aims]), len(keys)]).tolist()
    return list(map(slice, cuts[:-1], cuts[1:]))


def windows(seen: Points, asked: Points, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of the `asked` points, each with the `size` or fewer `seen` ones to condition on.

    Those are all that lie in the group's stretch of time. Then come each variable's nearest
    before and after it, and ever fewer of its more distant ones.
    """
    if len(seen.times) <= size:
        yield np.arange(len(asked.times)), np.arange(len(seen.times))
        return
    parts = stretches(seen, size // 2)
    starts = moments(seen)[[part.start for part in parts[1:]]]
    group = np.searchsorted(starts, moments(asked), side="right")
    order = np.argsort(seen.variable, kind="stable")
    keys = seen.variable[order] * len(order) + order
    firsts = np.unique(seen.variable)[:, None] * len(order)
    # The k-th nearest ranks as k over the root of the largest power of two that divides k.
    steps = np.union1d(np.arange(1, size), 2 ** np.arange(20))
    steps = steps[np.argsort(steps / np.sqrt(steps & -steps), kind="stable")]
    for k in np.unique(group):
        part = parts[k]
        before, after = (np.searchsorted(keys, firsts + end) for end in (part.start, part.stop))
        places = np.concatenate([before - steps, after + steps - 1]).T
        is_own = (places >= 0) & (places < len(keys))
        is_own &= keys[places % len(keys)] // len(order) == np.tile(firsts[:, 0] // len(order), 2)
        rows = np.append(np.arange(part.start, part.stop), order[places[is_own]])
        yield np.flatnonzero(group == k), np.sort(rows[:size])
