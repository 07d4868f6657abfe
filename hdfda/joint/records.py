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
    def of(cls, posteriors: Sequence[Posterior], scales: Scales, subjects: np.ndarray) -> "Records":
        """Those of the `subjects` at these positions, from one posterior a variable."""
        each = []
        for k, posterior in enumerate(own.only(subjects) for own in posteriors):
            own, sample = posterior.parameters, posterior.sample
            rows, _, lower, upper = posterior.filter_input
            counts = rows.counts if len(rows.counts) else np.full(len(sample), -1.0)
            sites = np.column_stack([*posterior.sites(), lower, upper, counts])
            replicate = np.zeros(len(sample), int) if sample.replicate is None else sample.replicate
            place = np.full(len(sample), k), replicate.astype(int), sample.times
            each.append((sample.subject, *place, scales.loadings(own, sample.times), sites))
        columns = [np.concatenate(own) for own in zip(*each, strict=True)]
        order = np.lexsort([columns[k] for k in (1, 3, 2, 0)])
        subject, variable, replicate, times, loadings, sites = (own[order] for own in columns)
        visit = np.cumsum(_is_new(subject, replicate, times)) - 1
        is_repeat = pd.Index(visit * len(posteriors) + variable).duplicated(keep=False)
        visit[is_repeat] = len(visit) + np.flatnonzero(is_repeat)
        offsets = np.searchsorted(subject, np.arange(posteriors[0].sample.n_subjects + 1))
        return cls(offsets, Points(variable, replicate, times, visit, loadings), sites)

    def of_subject(self, i: int) -> tuple[Points, np.ndarray]:
        """The points and the sites of the subject at this position."""
        rows = slice(*self.offsets[i : i + 2])
        return self.points.take(rows), self.sites[rows]

    def at_visits(self, subject: np.ndarray, asked: Points) -> Points:
        """The `asked` points, with the errors of their `subject`'s visits that lack their variable.

        Their visits are negative to begin with. A repeat of a measurement gets one of its own.
        """
        seen, size = self.points, asked.replicate.max(initial=self.points.replicate.max(initial=0))
        owner = np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
        known, wanted = owner * (size + 2) + moments(seen), subject * (size + 2) + moments(asked)
        if not len(known):
            return asked
        firsts = np.flatnonzero(_is_new(known))
        place = known[firsts].searchsorted(wanted).clip(max=len(firsts) - 1)
        is_measured = np.isin(
            place + len(firsts) * asked.variable,
            known[firsts].searchsorted(known) + len(firsts) * seen.variable,
        )
        # A repeat's number is larger than its visit's own.
        visit = np.minimum.reduceat(seen.visit, firsts)[place]
        visit = np.where(is_measured, asked.visit.min() - 1 - np.arange(len(visit)), visit)
        return asked._replace(visit=np.where(known[firsts][place] == wanted, visit, asked.visit))


def counts_of(posteriors: Sequence[Posterior]) -> np.ndarray:
    """Each subject's observations of all these variables, of shape (n,)."""
    return np.sum([own.sample.counts for own in posteriors], axis=0)


def _is_new(*keys: np.ndarray) -> np.ndarray:
    """Whether each row differs from the one before it in any of the `keys`."""
    is_new = np.ones(len(keys[0]), bool)
    is_new[1:] = np.any([own[1:] != own[:-1] for own in keys], axis=0)
    return is_new


def moments(points: Points) -> np.ndarray:
    """Complex numbers, which sort by replicate and then by time."""
    return points.replicate + 1j * points.times


def stretches(points: Points, size: int) -> list[slice]:
    """Runs of whole visits with about `size` points at most, as even as they can be."""
    keys = moments(points)
    aims = np.linspace(0, len(keys), -(-len(keys) // size) + 1)[1:-1].astype(int)
    cuts = np.unique([0, *np.searchsorted(keys, keys[aims]), len(keys)]).tolist()
    return list(map(slice, cuts[:-1], cuts[1:]))


def windows(seen: Points, asked: Points, size: int) -> Iterator[tuple[slice, np.ndarray | slice]]:
    """Runs of the `asked` points, each with the `size` or fewer `seen` ones to condition on.

    Those are all that lie in the group's stretch of time. Then come each variable's nearest
    before and after it, and ever fewer of its more distant ones.
    """
    if len(seen.times) <= size:
        yield slice(0, len(asked.times)), slice(None)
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
        yield slice(*group.searchsorted([k, k + 1])), np.sort(rows[:size])
