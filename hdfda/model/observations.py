"""One variable's observations, as the likelihood reads them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hdfda.arrays import remembered
from hdfda.compiling import compiled
from hdfda.data.sample import Sample
from hdfda.model import kalman
from hdfda.model.bases import Basis, Modes
from hdfda.model.covariates import Changes
from hdfda.model.filtering import System
from hdfda.model.likelihood import Likelihood, filter_input
from hdfda.model.parameters import MEAN, Estimates, Latent
from hdfda.model.schedule import Rows, Schedule
from hdfda.model.transformation import Transformation

_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Observations:
    """Intervals at times, in order of subject, replicate and time.

    Attributes
    ----------
    sample : Sample
        On the model's clock. Its values are those of `Family.ends`.
    terms : ndarray of shape (n, n_terms)
        The subjects' rows of the design matrix, which starts with the intercept.
    weights : ndarray of shape (n,)
    basis : Basis
    constant : tuple of int
        The columns of `terms` whose effects are the same at all times.
    changes : Changes or None
        If covariates change within a subject. Then `terms` has each subject's average.
    """

    sample: Sample
    terms: np.ndarray
    weights: np.ndarray
    basis: Basis
    constant: tuple[int, ...] = ()
    changes: Changes | None = None

    @cached_property
    def schedule(self) -> Schedule:
        """The rows, and their distinct times."""
        return Schedule.of(self.sample)

    @cached_property
    def design(self) -> Any:
        """The basis at the distinct times, of shape (n_times, K)."""
        return self.basis.design(self.schedule.times)

    @cached_property
    def holes(self) -> np.ndarray:
        """The starts and ends, (2, n_holes), of times over a knot's step long that nobody has."""
        times, knots = np.sort(self.schedule.times), self.basis.knots
        is_hole = np.diff(np.interp(times, knots, np.arange(len(knots)))) > 1.25
        return np.array([times[:-1][is_hole], times[1:][is_hole]])

    @property
    def ends(self) -> np.ndarray:
        """Of the intervals, of shape (2, N)."""
        return self.sample.values[:2]

    @cached_property
    def n_varied(self) -> int:
        """The rows that show a spread: those not at the fuller end of the range, such as zero."""
        lowest = (
            self.sample.values[2] == 0 if len(self.sample.values) > 2 else np.isinf(self.ends[0])
        )
        return len(self.sample) - int(max(lowest.sum(), np.isinf(self.ends[1]).sum()))

    @property
    def heaped(self) -> float:
        """The share of the other rows.

        So much of the model's variance is known to be there, even if a few subjects who all sit on
        zero show none: an event could have come to any of them.
        """
        return 1 - self.n_varied / len(self.sample)

    @cached_property
    def is_exact(self) -> bool:
        """Whether no value is an interval."""
        return bool(np.all(self.ends[0] == self.ends[1]))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each row's latent mean, from the functions' `values` at the distinct times."""
        time = self.schedule.rows.time
        if self.terms.shape[1] == 1:
            return values[:, MEAN].take(time)
        return np.vecdot(values[time, MEAN : MEAN + self.terms.shape[1]], self.row_terms)

    @cached_property
    def row_terms(self) -> np.ndarray:
        """The design matrix, of shape (N, n_terms)."""
        return self.terms_at(self.sample.subject, self.sample.times, self.sample.replicate)

    def terms_at(
        self, subject: np.ndarray, times: np.ndarray, replicate: np.ndarray | None = None
    ) -> np.ndarray:
        """The design matrix at any rows. Replicates that differ are averaged if none is named."""
        if self.changes is None:
            return self.terms[subject]
        rows = self.changes.row_of(subject, times, replicate)
        return np.where(rows[:, None] < 0, self.terms[subject], self.changes.terms[rows])

    @property
    def rows_of_design(self) -> np.ndarray:
        """Each observation's row in the table of covariates, of shape (N,)."""
        sample = self.sample
        if self.changes is None:
            return sample.subject
        return self.changes.row_of(sample.subject, sample.times, sample.replicate)

    def with_terms(self, kept: np.ndarray) -> "Observations":
        """With only these columns of the design matrix."""
        changes = self.changes and self.changes._replace(terms=self.changes.terms[:, kept])
        constant = tuple(np.flatnonzero(np.isin(kept, self.constant)).tolist())
        return replace(self, terms=self.terms[:, kept], constant=constant, changes=changes)

    def sums(self, weights: np.ndarray, owner: np.ndarray | None = None) -> np.ndarray:
        """The basis at each row times its weight, summed by subject or other `owner`; (n, K)."""
        owner = self.sample.subject if owner is None else owner
        totals = np.zeros((max(self.sample.n_subjects, owner[-1] + 1), self.basis.size))
        _add_rows(
            totals,
            np.array(owner, np.intp),
            self.schedule.rows.time,
            *self._entries,
            np.array(weights, float),
        )
        return totals

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The basis functions that are not zero at each distinct time, and their columns."""
        return self.basis.entries(self.design)

    def pointwise_modes(self, weights: np.ndarray, basis: Basis | None = None) -> Modes:
        """The modes for independent observations with these (N,) `weights`.

        `basis` may differ from the model's in its tension.
        """
        by_time = np.bincount(self.schedule.rows.time, weights)
        return _pointwise_modes(basis or self.basis, self.schedule.times, by_time)

    @cached_property
    def plain_modes(self) -> Modes:
        """The `pointwise_modes` at the subjects' own weights."""
        return self.pointwise_modes(self.weights[self.sample.subject])

    def likelihood(self, nodes: np.ndarray) -> Likelihood:
        """The same for compiled code, and for transformations with these `nodes`."""
        if (key := nodes.tobytes()) not in self._likelihoods:
            ends = self.ends[: 2 - self.is_exact]
            cells = np.searchsorted(nodes[1:-1], ends)
            shares = (ends - nodes[cells]) / np.diff(nodes)[cells]
            copies = (own.copy() for own in (self.row_terms, self.weights, cells, shares))
            self._likelihoods[key] = Likelihood(self.schedule.rows, *self._entries, *copies)
        return self._likelihoods[key]

    @cached_property
    def _likelihoods(self) -> dict[bytes, Likelihood]:
        return {}

    def filter_input(
        self, latent: Latent, transformation: Transformation
    ) -> tuple[Rows, System, np.ndarray, np.ndarray]:
        """The rows, the system, and the latent intervals less their means."""
        data = self.likelihood(transformation.nodes)
        system, ends = filter_input(data, latent.estimates, np.array(transformation.latent))
        return data.rows, system, ends[0], ends[-1]

    def whitened(
        self, latent: Latent, transformation: Transformation, columns: np.ndarray
    ) -> np.ndarray:
        """The (N, q) `columns`, changed in place so that ``W'W`` is their weighted information."""
        at_nodes = transformation.latent.copy()
        return self._whitened(transformation.nodes, at_nodes, latent.estimates, columns)

    def _whitened(
        self, nodes: np.ndarray, at_nodes: np.ndarray, estimates: Estimates, columns: np.ndarray
    ) -> np.ndarray:
        system, ends = filter_input(self.likelihood(nodes), estimates, at_nodes)
        totals = kalman.whiten(self.schedule.rows, system, ends[0], ends[-1], columns)
        student = kalman.student_weights(estimates.bounded[-1], self.sample.counts, totals[:, 1])
        columns *= np.sqrt(self.weights * student)[self.sample.subject, None]
        return columns

    def regressors(self, n_terms: int) -> np.ndarray:
        """The first terms times the basis, of shape (N, n_terms * K)."""
        rows = np.arange(len(self.sample))
        blocks = [self.sums(own, rows)[: len(rows)] for own in self.row_terms.T[:n_terms]]
        return np.hstack(blocks) if n_terms > 1 else blocks[0]

    def information(
        self, nodes: np.ndarray, at_nodes: np.ndarray, estimates: Estimates, n_terms: int = 1
    ) -> np.ndarray:
        """``X' inverse(V) X`` for the `regressors` X, summed over the subjects.

        The transformation takes the `nodes` to `at_nodes`.
        """
        total = np.zeros((n_terms * self.basis.size,) * 2)
        for part in self.in_parts(len(total)):
            columns = part._whitened(nodes, at_nodes, estimates, part.regressors(n_terms))
            total += columns.T @ columns
        return total

    def only(self, subjects: np.ndarray) -> "Observations":
        """Without the rows of any but the `subjects` at these positions."""
        return replace(self, sample=self.sample.where(np.isin(self.sample.subject, subjects)))

    def in_parts(self, width: int) -> list["Observations"]:
        """Runs of subjects, so few that a table with `width` entries a row stays small."""
        size = _ENTRIES_AT_ONCE * self.sample.n_subjects // (width * len(self.sample) + 1)
        if size >= self.sample.n_subjects:
            return [self]
        parts = self.sample.in_parts(max(size, 1))
        return [self.part(part, sample) for part, sample in parts if len(sample)]

    def part(self, part: slice, sample: Sample) -> "Observations":
        """Those of one run of subjects, as `Sample.in_parts` gives it."""
        own = self.changes
        changes = own and own._replace(subject=own.subject - (part.start or 0))
        terms, weights = self.terms[part], self.weights[part]
        return replace(self, sample=sample, terms=terms, weights=weights, changes=changes)


def in_model_order(sample: Sample) -> Sample:
    """Each replicate's rows together, where a `Sample` has each time's."""
    if sample.replicate is None:
        return sample
    return sample.reordered(np.lexsort((sample.replicate, sample.subject)))


@remembered
def _pointwise_modes(basis: Basis, times: np.ndarray, weights: np.ndarray) -> Modes:
    entries, columns = basis.entries(basis.design(times))
    gram, each = np.zeros((basis.size, basis.size)), np.arange(len(times))
    for entry, column in zip(entries.T, columns.T, strict=True):
        _add_rows(gram, column.astype(np.intp), each, entries, columns, weights * entry)
    return basis.modes(gram)


@compiled(is_brief=True)
def _add_rows(
    totals: np.ndarray,
    owner: np.ndarray,
    time: np.ndarray,
    entries: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> None:
    for row in range(len(time)):
        for k in range(entries.shape[1]):
            totals[owner[row], columns[time[row], k]] += weights[row] * entries[time[row], k]
