"""The observations of one variable, which is what the numerical code works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.arrays import chunks
from hdfda.data.ordering import picked


@dataclass(frozen=True, eq=False)
class Sample:
    """Observations of one variable, sorted by subject and then by time.

    Attributes
    ----------
    n_subjects : int
        Including those with no observation.
    subject : ndarray of shape (n_observations,)
        Position of each observation's subject.
    times : ndarray of shape (n_observations,)
    values : ndarray of shape (n_observations,)
        Or (L, n_observations), for L variables at the same times.
    censored, replicate : ndarray of shape (n_observations,), or None
        As in `Curves`. `censored` is all zero if only other variables have values past a limit.
    """

    n_subjects: int
    subject: np.ndarray
    times: np.ndarray
    values: np.ndarray
    censored: np.ndarray | None = None
    replicate: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def counts(self) -> np.ndarray:
        """Observations of each subject, of shape (n_subjects,)."""
        return np.bincount(self.subject, minlength=self.n_subjects)

    @cached_property
    def follows(self) -> np.ndarray:
        """Whether each observation but the first continues the curve of the one before it."""
        return self.subject[1:] == self.subject[:-1]

    @cached_property
    def visit_counts(self) -> np.ndarray:
        """Distinct times of each subject, of shape (n_subjects,)."""
        repeats = self.subject[1:][self.follows & (np.diff(self.times) == 0)]
        return self.counts - np.bincount(repeats, minlength=self.n_subjects)

    @property
    def gaps(self) -> np.ndarray:
        """The times between successive visits of a subject, over all subjects."""
        steps = np.diff(self.times)[self.follows]
        return steps[steps > 0]

    @cached_property
    def extents(self) -> np.ndarray:
        """Each subject's first and last time, of shape (2, n_subjects); NaN with no observation."""
        extents, present = np.full((2, self.n_subjects), np.nan), self.counts > 0
        starts = (np.cumsum(self.counts) - self.counts)[present]
        extents[:, present] = [end.reduceat(self.times, starts) for end in (np.minimum, np.maximum)]
        return extents

    def followed(self, times: np.ndarray) -> np.ndarray:
        """The subjects who have had their first observation and not their last, at these times."""
        first, last = np.sort(self.extents[:, self.counts > 0])
        margin = 1e-9 * (last[-1] - first[0]) if len(self) else 0.0
        return first.searchsorted(times + margin, "right") - last.searchsorted(times - margin)

    def where(self, keep: np.ndarray) -> "Sample":
        """The observations marked by the booleans `keep`."""
        return self if keep.all() else self._rows(keep, slice(0, self.n_subjects))

    def reordered(self, order: np.ndarray) -> "Sample":
        """The observations in another `order` within each subject."""
        return self._rows(order, slice(0, self.n_subjects))

    def in_parts(self, size: int) -> Iterator[tuple[slice, "Sample"]]:
        """Runs of at most `size` subjects, each with the sample of those alone."""
        if self.n_subjects <= size:
            yield slice(None), self
            return
        for part in chunks(self.n_subjects, size):
            rows = slice(*np.searchsorted(self.subject, [part.start, part.stop]))
            yield part, self._rows(rows, part)

    def with_values(self, values: np.ndarray) -> "Sample":
        """The same design with other values, such as residuals."""
        return replace(self, values=values)

    def _rows(self, rows: np.ndarray | slice, subjects: slice) -> "Sample":
        """Some observations, which all belong to this run of `subjects`."""
        return Sample(
            subjects.stop - subjects.start,
            self.subject[rows] - subjects.start,
            self.times[rows],
            self.values[..., rows],
            picked(self.censored, rows),
            picked(self.replicate, rows),
        )
