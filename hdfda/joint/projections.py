"""What one variable's observations say of its leading latent components, and of its errors.

With r a series' latent residuals, V their covariance under the variable's own model, s the errors'
standard deviations and Phi the loadings of d standardised components:

    scores u = Phi' inverse(V) r        reliability R = Phi' inverse(V) Phi
    errors e = s inverse(V) r           responses w = s inverse(V) Phi

The first of each line is the conditional mean of the components, or of the standardised errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import check_size, chunks
from hdfda.compiling import compiled
from hdfda.data.sample import Sample
from hdfda.joint.visits import N_PROBES, Visits
from hdfda.model import kalman
from hdfda.model.cohort import Cohort
from hdfda.model.covariance import curve_covariance
from hdfda.model.filtering import System
from hdfda.model.kalman import student_weights
from hdfda.model.posterior import Posterior
from hdfda.model.schedule import Rows

USUAL_COMPONENTS = 5
# A component after the first is kept if the squares of its reliabilities sum to this, which makes
# its variance two standard errors large.
_LEAST_INFORMATION = 8.0
_TIMES_AT_ONCE = 2**13
_KEPT_ENTRIES = 2**25


class Terms(NamedTuple):
    """Each series' sums over the visits of two variables j and k.

    Attributes
    ----------
    errors : ndarray of shape (n,)
        Of ``e_j e_k``.
    responses : ndarray of shape (n, d, d)
        Of ``w_j w_k'``.
    traces : ndarray of shape (n,)
        What `errors` would be expected to gain if the two errors of each visit were the same.
    """

    errors: np.ndarray
    responses: np.ndarray
    traces: np.ndarray


@dataclass(frozen=True, eq=False)
class Projection:
    """One variable in n series. Components beyond its `size` are zero, and so is an absent curve.

    Attributes
    ----------
    size : int
    is_exact : bool
        Whether every observation fixes its latent value, as a count or a yes/no does not.
    functions : ndarray of shape (R, d)
        Orthonormal eigenvectors of the latent covariance on the common grid.
    weights : ndarray of shape (n,)
        Square roots of the subjects' weights, which all that follows is multiplied by. Zero marks
        an absent curve.
    scores : ndarray of shape (n, d)
    reliability : ndarray of shape (n, d, d)
    own : Terms
        With itself, and less the expectation of `errors`.
    visits : ndarray of shape (n_visits,)
        The numbers of those that it shares with another variable, in order.
    at_visits : ndarray of shape (n_visits, 1 + d + n_probes)
        e, w, and the responses of e to the probes.
    """

    size: int
    is_exact: bool
    functions: np.ndarray
    weights: np.ndarray
    scores: np.ndarray
    reliability: np.ndarray
    own: Terms
    visits: np.ndarray
    at_visits: np.ndarray

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        j: int,
        visits: Visits,
        d: int = USUAL_COMPONENTS,
        most: int | None = None,
        groups: np.ndarray | None = None,
    ) -> "Projection":
        """That of the fitted variable at position `j`, with up to `most` components in `d` places.

        With a code for each subject in `groups`, each group's mean components are taken off.
        """
        posterior, n = cohort.posterior(j), len(visits.series)
        visit = visits.numbers(_with_replicates(cohort, j, posterior))
        series = visits.series_of(visit)
        functions, loadings = _components(posterior, visits.grid, d)
        residuals, site_variances = posterior.sites()
        solver = _Solver.of(posterior, series, n, site_variances)
        deviations = np.sqrt(solver.noise)[:, None]
        # Repeats at one visit count as their mean.
        distinct, place, repeats = np.unique(visit, return_inverse=True, return_counts=True)
        shares = 1 / np.sqrt(repeats)[place, None]

        solved, diagonal = solver.solve(residuals)
        columns = np.hstack([loadings, deviations * shares * visits.probes(visit)])
        # A probe is all zero if no series has so many visits.
        solved = np.column_stack(
            [solved, *(solver.solve(x)[0] if x.any() else x for x in columns.T)]
        )
        counts, tails = np.bincount(series, minlength=n), posterior.parameters.latent.tails
        weights = np.sqrt(cohort.weights(j)[visits.subject]) * (counts > 0)
        if groups is not None:
            code = groups[visits.subject][series]
            sums = products_by(code, code.max() + 1, loadings, solved[:, : 1 + d])
            means = np.linalg.solve(sums[:, :, 1:] + 1e-6 * np.eye(d), sums[:, :, :1])[code, :, 0]
            solved[:, 0] -= np.vecdot(solved[:, 1 : 1 + d], means)
            residuals = residuals - np.vecdot(loadings, means)
        distances = np.bincount(series, residuals * solved[:, 0], n)
        solved[:, 0] *= np.sqrt(student_weights(tails, counts, distances))[series]
        solved *= weights[series, None]

        both = products_by(series, n, loadings, solved[:, : 1 + d])
        information = np.sum(both[:, :, 1:].diagonal(0, 1, 2) ** 2, axis=0)
        size = 1 + int(np.cumprod(information[1:most] >= _LEAST_INFORMATION).sum())
        functions[:, size:] = both[:, size:] = both[:, :, 1 + size :] = 0.0
        solved[:, 1 + size : 1 + d] = 0.0
        solved *= deviations
        own = terms_of(series, n, d, solved, solved)
        expected = np.bincount(series, diagonal * solver.noise, n) * weights**2
        shared = visits.is_shared[distinct]
        return cls(
            size,
            posterior.seen.is_exact and not len(posterior.seen.schedule.rows.counts),
            functions,
            weights,
            both[:, :, 0].copy(),
            both[:, :, 1:].copy(),
            own._replace(errors=own.errors - expected),
            distinct[shared],
            sums_by(place, len(distinct), solved * shares)[shared],
        )


class Projections:
    """The usual projections of some variables, by position. They are kept if they are small."""

    def __init__(self, cohort: Cohort, positions: Sequence[int]) -> None:
        self.cohort, self.visits = cohort, Visits.of(cohort, positions)
        self._kept: dict[int, Projection] = {}
        if _entries(cohort, positions, USUAL_COMPONENTS) < _KEPT_ENTRIES:
            self._kept = dict(zip(positions, self.of(positions), strict=True))

    def __getitem__(self, j: int) -> Projection:
        return self._kept.get(j) or Projection.of(self.cohort, j, self.visits)

    def of(self, positions: Sequence[int]) -> tuple[Projection, ...]:
        """Those of several variables."""
        if self._kept:
            return tuple(self._kept[j] for j in positions)
        check_room(self.cohort, positions, USUAL_COMPONENTS)
        return tuple(parallel.run(self.__getitem__, positions, "Scores", self.cohort.threads))


def check_room(cohort: Cohort, positions: Sequence[int], d: int) -> None:
    """Refuse variables whose projections, of d components each, are too large to hold together."""
    shape = (_entries(cohort, positions, d),)
    check_size("The subjects' components", shape, "Use fewer subjects or variables.")


def _entries(cohort: Cohort, positions: Sequence[int], d: int) -> int:
    """About how many numbers their projections hold, with a working copy of the reliabilities."""
    at_visits = int(cohort.curves.counts.sum(axis=0)[list(positions)].sum()) * (1 + d + N_PROBES)
    return at_visits + 3 * d**2 * len(positions) * len(cohort.terms)


def terms_of(series: np.ndarray, n: int, d: int, left: np.ndarray, right: np.ndarray) -> Terms:
    """From two variables' rows of `Projection.at_visits`, at the same visits of these `series`."""
    return Terms(
        np.bincount(series, left[:, 0] * right[:, 0], n),
        products_by(series, n, left[:, 1 : 1 + d], right[:, 1 : 1 + d]),
        np.bincount(series, np.vecdot(left[:, 1 + d :], right[:, 1 + d :]), n),
    )


def sums_by(owner: np.ndarray, n: int, rows: np.ndarray) -> np.ndarray:
    """The sum of the `rows` of each of n owners."""
    size, shape = len(owner), rows.shape[1:]
    adder = sparse.csc_array((np.ones(size), owner, np.arange(size + 1)), (n, size))
    return (adder @ rows.reshape(size, int(np.prod(shape)))).reshape(n, *shape)


def products_by(owner: np.ndarray, n: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The sum of the outer products of the rows of each of n owners; (n, d, d')."""
    arrays = np.array(owner, np.intp), np.array(left, order="C"), np.array(right, order="C")
    return _products_by(n, *arrays)


@compiled
def _products_by(n: int, owner: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    sums = np.zeros((n, left.shape[1], right.shape[1]))
    for row in range(len(owner)):
        for a in range(left.shape[1]):
            for b in range(right.shape[1]):
                sums[owner[row], a, b] += left[row, a] * right[row, b]
    return sums


def _with_replicates(cohort: Cohort, j: int, posterior: Posterior) -> Sample:
    """The posterior's rows. It drops their replicates if no subject has two of this variable."""
    sample = posterior.sample
    if sample.replicate is not None or cohort.curves.replicates is None:
        return sample
    given, replicate = cohort.sample(j), np.zeros(sample.n_subjects, np.intp)
    assert given.replicate is not None
    replicate[given.subject] = given.replicate
    return replace(sample, replicate=replicate[sample.subject])


def _components(posterior: Posterior, grid: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """The (R, d) leading eigenvectors on the `grid`, and the (N, d) loadings Phi."""
    own, schedule = posterior.parameters, posterior.seen.schedule
    latent = own.latent
    nodes = own.scaled(grid)
    at_nodes = latent.loadings(own.basis.design(nodes) @ latent.functions.T)
    values, vectors = np.linalg.eigh(curve_covariance(latent, [at_nodes] * 2, [nodes] * 2, True))
    values, vectors = values[::-1][:d], vectors[:, ::-1][:, :d]
    vectors = vectors * (values > 1e-9 * values[0])
    scoring = vectors / np.sqrt(np.maximum(values, 1e-9 * values[0]))
    at_times = latent.loadings(posterior.seen.design @ latent.functions.T)
    loadings = np.zeros((len(at_times), d))
    for part in chunks(len(at_times), _TIMES_AT_ONCE):
        ends = [at_times[part], at_nodes], [schedule.times[part], nodes]
        loadings[part] = curve_covariance(latent, *ends, True) @ scoring
    return vectors, loadings[schedule.rows.time]


class _Solver(NamedTuple):
    """The Kalman filter of each series by itself, with every row as a Gaussian observation."""

    rows: Rows
    system: System
    noise: np.ndarray  # of each row's error alone

    @classmethod
    def of(cls, posterior: Posterior, series: np.ndarray, n: int, added: np.ndarray) -> "_Solver":
        seen, latent = posterior.seen, posterior.parameters.latent
        rows = seen.schedule.rows
        system = latent.system((seen.design @ latent.functions.T)[rows.time])
        rows = Rows.of(np.bincount(series, minlength=n), np.arange(len(series)), rows.gap)
        return cls(rows, system._replace(noise=system.noise + added), system.noise)

    def solve(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``inverse(V) column``, and the diagonal of inverse(V)."""
        column, noise = np.ascontiguousarray(column), self.system.noise
        mean, variance, *_ = kalman.smooth(self.rows, self.system, column, column, False)[1]
        return (column - mean) / noise, (1 - variance / noise) / noise
