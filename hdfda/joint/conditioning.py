"""What the other variables add to each variable's own posterior.

The joint model predicts a point twice: from all the subject's observations, with the mean m and the
variance v, and from its own variable's alone, with m0 and v0. The variable's own model, which has
the finer kernels, keeps the share s = v / v0 of its say: its mean becomes ``m + s (mean - m0)``,
and its variance ``(1 - s) v + s^2 variance``. Without dependence it is left exactly as it is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.joint import sites
from hdfda.joint.covariance import covariance, inverse_root, layers, variances
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.joint.records import Records, at_visits, windows
from hdfda.joint.scales import Points
from hdfda.model.cohort import Cohort

_WINDOW_ROWS, _WINDOW_VISITS = 900, 12
_ASKED_AT_ONCE = 2048
_SWEEPS = 3  # of expectation propagation
_TASK_ROWS = 4000
_SAMPLED = 16  # subjects, over whom a conditional covariance is averaged


@dataclass(frozen=True, eq=False)
class Conditioner:
    """The subjects of a `cohort`, under the joint distribution of a `neighbourhood`."""

    neighbourhood: Neighbourhood
    cohort: Cohort

    def points(
        self, variable: np.ndarray, times: np.ndarray, replicate: np.ndarray | None, noisy: bool
    ) -> Points:
        """Points of the members at these places. Unless `noisy`, they are of the curves."""
        scales = self.neighbourhood.scales
        loadings = np.empty((len(times), scales.columns[-1].stop))
        for k, rows in pd.Series(variable).groupby(variable).indices.items():
            own = self.cohort.parameters[self.neighbourhood.members[k]]
            assert own is not None
            loadings[rows] = scales.loadings(own, times[rows])
        is_pooled = replicate is None and scales.n_lasting > 1
        if replicate is None or scales.n_lasting == 1:
            replicate = np.full(len(times), -1 * is_pooled)
        visit = pd.factorize(replicate + 1j * times)[0]
        points = Points(variable, replicate, times, visit, loadings)
        return points if noisy else points._replace(loadings=self._of_curves(points))

    def grid_points(self, grid: np.ndarray) -> Points:
        """The curves of the served variables, one after another."""
        served = np.arange(self.neighbourhood.n_served)
        return self.points(served.repeat(len(grid)), np.tile(grid, len(served)), None, False)

    def messages(
        self, asked: Mapping[int, Points], draws: int = 0, seed: int = 0
    ) -> Iterator[np.ndarray]:
        """For the points that are `asked` of each subject position, a (4 + draws, n_points) array.

        It has the message for `Posterior.told`, and then standard normal draws with the points'
        conditional correlations.
        """
        records, _ = self._records, self._matrices  # here once, and not in each worker
        subjects, first = list(asked), self.neighbourhood.members[0]

        def of_batch(batch: list[int]) -> list[np.ndarray]:
            return [self._of(i, asked[i], draws, (seed, first, i)) for i in batch]

        size = _TASK_ROWS * len(subjects) // (np.diff(records.offsets)[subjects] + 50).sum()
        batches = [subjects[part] for part in chunks(len(subjects), size)]
        for batch in parallel.stream(of_batch, batches, "Joint curves"):
            yield from batch

    def conditional_correlation(
        self, grid: np.ndarray, owner: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """That of M sums over the curves on a `grid`, given a usual subject's observations.

        Each is of the served variable `owner`, with its row of the (M, R) `weights`.
        """
        from scipy import sparse

        scales, records, asked = self.neighbourhood.scales, self._records, self.grid_points(grid)
        columns = (owner[:, None] * len(grid) + np.arange(len(grid))).ravel()
        starts, shape = np.arange(len(owner) + 1) * len(grid), (len(owner), len(asked.times))
        sums = sparse.csr_array((weights.ravel(), columns, starts), shape)
        total = np.zeros((len(owner),) * 2)
        for part in chunks(len(asked.times), _ASKED_AT_ONCE // 4):
            prior = covariance(layers(scales, asked, asked.take(part)), self._matrices)
            total += sums @ prior @ sums[:, part].T
        order = np.argsort(np.diff(records.offsets), kind="stable")
        sampled = np.unique(order[(2 * np.arange(_SAMPLED) + 1) * len(order) // (2 * _SAMPLED)])
        for i in sampled:
            seen, own = records.of_subject(i)
            # Of a long record, every few visits
            kept = pd.factorize(seen.visit)[0] % max(-(-len(own) // self._size), 1) == 0
            if kept.any():
                seen, own = seen.take(kept), own[kept]
                root = inverse_root(self._covariance(seen) + np.diag(own[:, sites.VARIANCE]))
                explained = sums @ covariance(layers(scales, asked, seen), self._matrices) @ root.T
                total -= explained @ explained.T / len(sampled)
        deviations = np.sqrt(np.maximum(total.diagonal(), 1e-300))
        return np.clip(total / deviations / deviations[:, None], -1, 1)

    @cached_property
    def _records(self) -> Records:
        return self.neighbourhood.records(self.cohort)

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        return self.neighbourhood.matrices(self.cohort.parameters)

    @cached_property
    def _tails(self) -> np.ndarray:
        """How much each member's own model lets subjects differ in being erratic."""
        each = (self.cohort.parameters[j] for j in self.neighbourhood.members)
        return np.array([own.latent.tails for own in each if own])

    @property
    def _size(self) -> int:
        return max(_WINDOW_ROWS, _WINDOW_VISITS * len(self.neighbourhood.members))

    def _of_curves(self, points: Points) -> np.ndarray:
        """The loadings without the error's. A subject's own curve has no part of any replicate."""
        loadings = points.loadings.copy()
        loadings[:, -1] = 0.0
        loadings[points.replicate < 0, self.neighbourhood.scales.columns[1].start :] = 0.0
        return loadings

    def _covariance(self, points: Points) -> np.ndarray:
        return covariance(layers(self.neighbourhood.scales, points, points), self._matrices)

    def _of(self, subject: int, asked: Points, draws: int, seed: tuple[int, ...]) -> np.ndarray:
        """The `messages` of one subject."""
        rng = np.random.default_rng(seed) if draws else None
        scales, (seen, all_sites) = self.neighbourhood.scales, self._records.of_subject(subject)
        asked, told = at_visits(asked, seen), np.empty((4 + draws, len(asked.times)))
        # An error that no visit shares stays as its own model has it, so the curve decides alone.
        told[3] = is_shared = (asked.visit >= 0) & (asked.loadings[:, -1] > 0)
        loadings = np.where(is_shared[:, None], asked.loadings, self._of_curves(asked))
        priors = variances(scales, self._matrices, asked._replace(loadings=loadings))
        for group, rows in windows(seen, asked, self._size):
            given, own = seen.take(rows), all_sites[rows]
            total = self._covariance(given)
            root, whitened, squares = _propagated(total, own.copy())
            spreads = _spreads(squares, given.variable, own, self._tails)
            total.flat[:: len(total) + 1] += own[:, sites.VARIANCE]
            for part in (group[x] for x in chunks(len(group), _ASKED_AT_ONCE)):
                points = asked.take(part)
                cross = covariance(layers(scales, points, given), self._matrices)
                mean, fall = _alone(total, own[:, sites.VALUE], given.variable, cross, points)
                cross = cross @ root.T
                floor = 1e-12 * priors[part]
                left = np.maximum(priors[part] - np.vecdot(cross, cross), floor)
                share = np.minimum(left / np.maximum(priors[part] - fall, floor), 1.0)
                added = (1 - share) * left * spreads[points.variable]
                told[:3, part] = cross @ whitened - share * mean, share, added
                if rng is not None:
                    joint = self._covariance(points) - cross @ cross.T + np.diag(1e3 * floor)
                    factor = np.linalg.cholesky(joint) / np.sqrt(joint.diagonal())[:, None]
                    told[4:, part] = rng.standard_normal((draws, len(part))) @ factor.T
        return told


def _propagated(total: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let the sites settle.

    Returns the `inverse_root` of their covariance, their values times that, and their squared
    leave-one-out residuals in standard deviations.
    """
    for _ in range(_SWEEPS):
        root = inverse_root(total + np.diag(own[:, sites.VARIANCE]))
        whitened = root @ own[:, sites.VALUE]
        solved, precisions = whitened @ root, np.einsum("ab,ab->b", root, root)
        if not sites.update(own, solved, precisions):
            break
    return root, whitened, solved**2 / precisions


def _spreads(
    squares: np.ndarray, variable: np.ndarray, own: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """Each variable's mean square of exact values, drawn towards the subject's, and that to 1.

    Each is drawn by as many observations as the subjects' scales have degrees of freedom.
    """
    is_exact = (own[:, sites.LOWER] == own[:, sites.UPPER]) & (own[:, sites.COUNT] < 0)
    sums, counts = (np.bincount(variable, x * is_exact, len(tails)) for x in (squares, 1.0))
    usual = (1 + tails * sums.sum()) / (1 + tails * counts.sum())
    return (usual + tails * sums) / (1 + tails * counts)


def _alone(
    total: np.ndarray, values: np.ndarray, variable: np.ndarray, cross: np.ndarray, asked: Points
) -> np.ndarray:
    """Each asked point's mean, and the fall in its variance, given its own variable; (2, n)."""
    found = np.zeros((2, len(cross)))
    for k in np.intersect1d(asked.variable, variable):
        rows, points = np.flatnonzero(variable == k), np.flatnonzero(asked.variable == k)
        root = inverse_root(total[rows[:, None], rows])
        explained = cross[points[:, None], rows] @ root.T
        found[:, points] = explained @ (root @ values[rows]), np.vecdot(explained, explained)
    return found
