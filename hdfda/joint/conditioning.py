"""What the other variables add to each variable's own posterior.

The joint model predicts a point twice: from all the subject's observations, with the mean m and the
variance v, and from its own variable's alone, with m0 and v0. The variable's own model, which has
the finer kernels, keeps the share s = v / v0 of its say: its mean becomes ``m + s (mean - m0)``,
and its variance ``(1 - s) v + s^2 variance``. Both predictions give a far value the same weight, so
that without dependence the variable's own model is left as it is.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.arrays import check_size, chunks, evenly_chosen
from hdfda.compiling import compiled
from hdfda.joint import sites
from hdfda.joint.covariance import covariance, variances
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.joint.records import Records, counts_of, windows
from hdfda.joint.scales import Points
from hdfda.joint.whitening import inverse_root, whitened
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Posterior

_WINDOW_ROWS, _WINDOW_VISITS = 900, 12
_ASKED_AT_ONCE = 2048
_SWEEPS = 3  # of expectation propagation
# A task reads each variable once, and so needs enough rows of each to be worth that.
_TASK_ROWS, _MOST_TASKS = 500, 64
_SAMPLED = 16  # subjects, over whom a conditional covariance is averaged


@dataclass(frozen=True, eq=False)
class Conditioner:
    """The subjects of a `cohort`, under the joint distribution of a `neighbourhood`."""

    neighbourhood: Neighbourhood
    cohort: Cohort

    def at(
        self,
        subject: np.ndarray,
        variable: np.ndarray,
        times: np.ndarray,
        replicate: np.ndarray | None,
        with_noise: bool,
        draws: int = 0,
        seed: int = 0,
    ) -> np.ndarray:
        """What is said of some members' curves, or measurements `with_noise`; (4 + draws, n_rows).

        That is the message for `Posterior.updated`, and then standard normal draws with the rows'
        conditional correlations.
        """
        replicate = self._replicates(replicate, len(times))
        order = np.lexsort((variable, times, replicate, subject))
        starts = np.searchsorted(subject[order], np.arange(len(self.cohort.terms) + 1))

        def of_run(run: np.ndarray, records: Records) -> np.ndarray:
            rows = order[starts[run[0]] : starts[run[-1] + 1]]
            asked = self._points(variable[rows], times[rows], replicate[rows])
            asked = records.at_visits(subject[rows], asked) if with_noise else self._curves(asked)
            message = np.empty((4 + draws, len(rows)))
            # An error that no visit shares stays as its own model has it: the curve decides alone.
            message[3] = is_shared = asked.visit >= 0
            priors = np.where(is_shared, *map(self._variances, [asked, self._curves(asked)]))
            for i in run.tolist():
                own = slice(*starts[i : i + 2] - starts[run[0]])
                entropy = seed, self.neighbourhood.members[0], i
                rng = np.random.default_rng(entropy) if draws else None
                self._fill_message(
                    message[:, own], *records.of_subject(i), asked.take(own), priors[own], rng
                )
            return message

        message = np.empty((4 + draws, len(times)))
        for run, own in self._in_runs(np.flatnonzero(np.diff(starts)), of_run):
            message[:, order[starts[run[0]] : starts[run[-1] + 1]]] = own
        return message

    def on_grid(self, grid: np.ndarray, served: np.ndarray) -> np.ndarray:
        """The messages, (4, n, R, k), for the curves of the members at k `served` places."""
        shape = len(self.cohort.terms), len(grid), len(served)
        check_size("The joint curves", (4, *shape), "Give fewer subjects at a time.")
        order = np.argsort(grid, kind="stable")
        asked, message = self._grid_points(grid[order], served), np.zeros((4, *shape))
        priors = self._variances(asked)

        def of_run(run: np.ndarray, records: Records) -> np.ndarray:
            message = np.empty((3, len(run), len(priors)))
            for place, i in enumerate(run.tolist()):
                self._fill_message(message[:, place], *records.of_subject(i), asked, priors, None)
            return message

        for run, own in self._in_runs(np.arange(shape[0]), of_run):
            message[:3, run[0] : run[-1] + 1, order] = own.reshape(3, -1, *shape[1:])
        return message

    def conditional_correlation(
        self, grid: np.ndarray, owner: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """That of M sums over the curves on a sorted `grid`, given a usual subject's observations.

        Each is of the served variable `owner`, with its row of the (M, R) `weights`.
        """
        from scipy import sparse

        own = self.neighbourhood
        asked = self._grid_points(grid, np.arange(own.n_served))
        columns = (owner[:, None] + own.n_served * np.arange(len(grid))).ravel()
        starts, shape = np.arange(len(owner) + 1) * len(grid), (len(owner), len(asked.times))
        sums = sparse.csr_array((weights.ravel(), columns, starts), shape)
        total = np.zeros((len(owner),) * 2)
        for part in chunks(len(asked.times), _ASKED_AT_ONCE // 4):
            total += sums @ self._covariance(asked, asked.take(part)) @ sums[:, part].T
        sampled = evenly_chosen(np.argsort(counts_of(self._posteriors), kind="stable"), _SAMPLED)
        records = Records.of(self._posteriors, own.scales, sampled)
        for seen, table in map(records.of_subject, sampled):
            # Of a long record, every few visits
            visit = np.unique(seen.visit, return_inverse=True)[1]
            kept = visit % max(math.ceil(len(table) / self._size), 1) == 0
            seen, added = seen.take(kept), np.diag(table[kept, sites.VARIANCE])
            root = inverse_root(self._covariance(seen, seen) + added)
            explained = whitened(sums @ self._covariance(asked, seen), root)
            total -= explained @ explained.T / len(sampled)
        deviations = np.sqrt(np.maximum(total.diagonal(), 1e-300))
        return np.clip(total / deviations / deviations[:, None], -1, 1)

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return [self.cohort.posterior(j) for j in self.neighbourhood.members]

    @cached_property
    def _matrix(self) -> np.ndarray:
        return self.neighbourhood.scales.joined(self.neighbourhood.matrices(self.cohort.parameters))

    @cached_property
    def _tails(self) -> np.ndarray:
        """How much each member's own model lets subjects differ in being erratic."""
        return np.array([own.parameters.latent.tails for own in self._posteriors])

    @property
    def _size(self) -> int:
        return max(_WINDOW_ROWS, _WINDOW_VISITS * len(self.neighbourhood.members))

    def _in_runs(
        self, subjects: np.ndarray, task: Callable[[np.ndarray, Records], np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of these sorted `subjects`, each with what a `task` makes of its records."""
        posteriors, scales, _ = self._posteriors, self.neighbourhood.scales, self._matrix
        rows = np.sum(counts_of(posteriors)[subjects] + len(posteriors))
        count = np.clip(rows // (_TASK_ROWS * len(posteriors)), 1, min(_MOST_TASKS, len(subjects)))
        runs = np.array_split(subjects, count)
        found = parallel.stream(
            lambda run: task(run, Records.of(posteriors, scales, run)), runs, "Joint curves"
        )
        return zip(runs, found, strict=True)

    def _replicates(self, replicate: np.ndarray | None, size: int) -> np.ndarray:
        """Those of `Points`: 0 if the model has none, and -1 if none is named."""
        if self.neighbourhood.scales.n_lasting == 1:
            return np.zeros(size, int)
        return np.full(size, -1) if replicate is None else replicate.astype(int)

    def _points(self, variable: np.ndarray, times: np.ndarray, replicate: np.ndarray) -> Points:
        """Measurements of the members at these places, at visits that no record has."""
        scales = self.neighbourhood.scales
        loadings = np.empty((len(times), scales.columns[-1].stop))
        for k in np.unique(variable):
            rows = variable == k
            loadings[rows] = scales.loadings(self._posteriors[k].parameters, times[rows])
        visit = -1 - pd.factorize(replicate + 1j * times)[0]
        return Points(variable.astype(int), replicate, times, visit, loadings)

    def _grid_points(self, grid: np.ndarray, served: np.ndarray) -> Points:
        """The curves of the `served` members at the first time, then at the next, and so on."""
        times = grid.repeat(len(served))
        asked = self._points(np.tile(served, len(grid)), times, self._replicates(None, len(times)))
        return self._curves(asked)

    def _curves(self, points: Points) -> Points:
        """Without their errors. A subject's own curve has no part of any replicate either."""
        loadings = points.loadings.copy()
        loadings[:, -1] = 0.0
        loadings[points.replicate < 0, self.neighbourhood.scales.columns[1].start :] = 0.0
        return points._replace(loadings=loadings)

    def _variances(self, points: Points) -> np.ndarray:
        return variances(self.neighbourhood.scales.layout, self._matrix, points)

    def _covariance(self, left: Points, right: Points) -> np.ndarray:
        """Of points with themselves, only the lower triangle."""
        return covariance(
            self.neighbourhood.scales.layout, self._matrix, left, right, left is right
        )

    def _fill_message(
        self,
        message: np.ndarray,
        seen: Points,
        table: np.ndarray,
        asked: Points,
        priors: np.ndarray,
        rng: np.random.Generator | None,
    ) -> None:
        """Fill in the first three rows of one subject's messages, and any draws."""
        for group, rows in windows(seen, asked, self._size):
            given, own = seen.take(rows), table[rows]
            total = self._covariance(given, given)
            root, solved, squares, settled = _propagated(total, own)
            is_exact = (own[:, sites.LOWER] == own[:, sites.UPPER]) & (own[:, sites.COUNT] < 0)
            spreads = _spreads(squares * is_exact, is_exact, given.variable, self._tails)
            # An interval's site is as its own model has it, which is what the message corrects.
            total.flat[:: len(total) + 1] += np.where(is_exact, settled, own[:, sites.VARIANCE])
            values = own[:, sites.VALUE].copy()
            for start in range(group.start, group.stop, _ASKED_AT_ONCE):
                part = slice(start, min(start + _ASKED_AT_ONCE, group.stop))
                points, prior = asked.take(part), priors[part]
                cross, floor = self._covariance(points, given), 1e-12 * prior
                mean, fall = _alone(total, values, given.variable, cross, points.variable)
                explained = whitened(cross, root)
                left = np.maximum(prior - np.vecdot(explained, explained), floor)
                share = np.minimum(left / np.maximum(prior - fall, floor), 1.0)
                added = (1 - share) * left * spreads[points.variable]
                message[:3, part] = cross @ solved - share * mean, share, added
                if rng is not None:
                    joint = self._covariance(points, points) - explained @ explained.T
                    joint.flat[:: len(joint) + 1] += 1e3 * floor
                    factor = np.linalg.cholesky(joint) / np.sqrt(joint.diagonal())[:, None]
                    message[4:, part] = (
                        rng.standard_normal((len(message) - 4, len(joint))) @ factor.T
                    )


def _propagated(total: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """Let a `table` of sites settle.

    Returns the `inverse_root` of their covariance, their values times its inverse, their squared
    leave-one-out residuals in standard deviations, and their variances.
    """
    table = table.copy()
    for _ in range(_SWEEPS):
        settled, noisy = table[:, sites.VARIANCE].copy(), total.copy()
        noisy.flat[:: len(total) + 1] += settled
        root = inverse_root(noisy)
        solved, precisions = root @ table[:, sites.VALUE] @ root, np.einsum("ab,ab->b", root, root)
        if not sites.update(table, solved, precisions):
            break
    return root, solved, solved**2 / precisions, settled


def _spreads(
    squares: np.ndarray, is_exact: np.ndarray, variable: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """Each variable's mean square of exact values, drawn towards the subject's, and that to 1.

    Each is drawn by as many observations as the subjects' scales have degrees of freedom.
    """
    sums, counts = (np.bincount(variable, own, len(tails)) for own in (squares, is_exact))
    usual = (1 + tails * sums.sum()) / (1 + tails * counts.sum())
    return (usual + tails * sums) / (1 + tails * counts)


@compiled
def _alone(
    total: np.ndarray, values: np.ndarray, seen: np.ndarray, cross: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Each point's mean, and the fall in its variance, given its own variable; (2, n_points).

    `seen` and `asked` have the variables. This is Cholesky's elimination in each one's block of the
    `total`, beside which stand its `values` and its `cross` covariances.
    """
    found = np.zeros((2, len(asked)))
    rows, points = np.empty(len(seen), np.int64), np.empty(len(asked), np.int64)
    for k in range(asked.max() + 1):
        size, count = _places(seen, k, rows), _places(asked, k, points)
        work = np.empty((size, size + 1 + count))
        for a in range(size if count else 0):
            own = work[a, a:]
            for b in range(a, size):
                work[a, b] = total[rows[b], rows[a]]
            work[a, size] = values[rows[a]]
            for b in range(count):
                work[a, size + 1 + b] = cross[points[b], rows[a]]
            for earlier in range(a):
                other, weight = work[earlier, a:], work[earlier, a]
                for b in range(len(own)):
                    own[b] -= weight * other[b]
            scale = 1 / math.sqrt(own[0])
            for b in range(len(own)):
                own[b] *= scale
            for b in range(count):
                found[0, points[b]] += work[a, size + 1 + b] * work[a, size]
                found[1, points[b]] += work[a, size + 1 + b] ** 2
    return found


@compiled
def _places(labels: np.ndarray, label: int, places: np.ndarray) -> int:
    """Write down where a `label` stands, and return how often it does."""
    count = 0
    for place in range(len(labels)):
        if labels[place] == label:
            places[count], count = place, count + 1
    return count
