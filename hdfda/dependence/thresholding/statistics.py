"""One pass over the pairs, which gives their statistics and all that choosing a level needs.

A surface is a sum of the subjects' terms. Summing them with other weights gives the surface
without a fold of subjects, and with random signs one that holds nothing but noise.

A pair's test statistic is the root mean square of its surface over a standard error: the root of
the sum of the squared terms, or of the variance under independence if that is larger. The squares
alone are far too small where two rare events happen never to meet.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_pair_table, check_size, evenly_chosen
from hdfda.data.status import OK
from hdfda.dependence.thresholding.discoveries import NullTally
from hdfda.dependence.thresholding.levels import FoldTally
from hdfda.dependence.thresholding.permutations import Exchange, LocalSums
from hdfda.smoothing.crossvalidation import deal_folds
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.tiles import Tile, pair_tile, walk_pairs
from hdfda.smoothing.variance import TermSums, quotient, sandwich, term_sums

_FOLDS = 10
_TILE_VARIABLES = 32
_TYPICAL = 6  # variables, at most, of which the median is taken

# Neighbouring grid points share most of their data, so every fourth serves for an integral.
_STRIDE = 4
_FEWEST_POINTS = 13


class Survey(NamedTuple):
    """What the pass finds. Without draws, all but `statistic` is empty or zero.

    Attributes
    ----------
    statistic, test_statistic : ndarray of shape (p, p)
        What is compared with the level, and with the `null` distribution.
    folds : FoldTally
    null : NullTally
    """

    statistic: np.ndarray
    test_statistic: np.ndarray
    folds: FoldTally
    null: NullTally


@dataclass(frozen=True, eq=False)
class _Reduction:
    """Turns a tile into each pair's statistic, and with draws into more numbers after it.

    Those are what `FoldTally.add` takes, the test statistic, and what `NullTally.add` takes. A
    tile that holds its pairs in both orders gets NaN on and below the diagonal.

    Attributes
    ----------
    quadrature : ndarray of shape (R,)
        Sums to 1.
    weights : ndarray of shape (1 + n_folds + n_draws, n)
        Ones; then 1 for the subjects outside each fold; then random signs.
    orders : ndarray of shape (n_draws, n_present)
        Random permutations.
    norms : ndarray of shape (p, p), or None
        The statistics of universal thresholding. None asks for the adaptive ones.
    """

    quadrature: np.ndarray
    weights: np.ndarray
    orders: np.ndarray
    norms: np.ndarray | None

    @property
    def n_folds(self) -> int:
        return len(self.weights) - len(self.orders) - 1

    def __call__(self, tile: Tile) -> np.ndarray:
        n_draws, n_sizes = len(self.orders), 1 + self.n_folds
        n_numbers = 2 + 3 * self.n_folds + 2 * n_draws if n_draws else 1
        reduced = np.full((*tile.drop.shape, n_numbers), np.nan)
        upper = np.array_equal(tile.rows, tile.columns) and not tile.left.own
        sides = [LocalSums.of(side) for side in (tile.left, tile.right) if n_draws]
        for j, sums in enumerate(term_sums(tile, self.weights, self.weights[:n_sizes], upper)):
            columns = slice((j + 1) * upper, None)
            numbers = [self._sizes(sums)]
            if n_draws:
                exchange = Exchange(sides[0].pick(slice(j, j + 1)), sides[1].pick(columns))
                numbers += [self._products(sums), self._tests(sums, exchange)]
            reduced[j, columns] = np.concatenate(numbers).T
        if self.norms is not None:  # bring each pair's replicates to the scale of its exact norm
            sizes = reduced[..., :n_sizes]
            whole = sizes[..., :1].copy()
            sizes *= self.norms[np.ix_(tile.rows, tile.columns)][..., None]
            np.divide(sizes, whole, out=sizes, where=whole > 0)
        return reduced

    def _sizes(self, sums: TermSums) -> np.ndarray:
        """The statistic from all the subjects, and without each fold."""
        squared = sums.totals[: 1 + self.n_folds] ** 2
        more = self.n_folds / (self.n_folds - 1)  # scales a training sum up to all the subjects
        if self.norms is None:
            for part, share in [(slice(1), 1), (slice(1, None), more)]:
                variance = sandwich(squared[part], sums.squares[part], share * sums.concentration)
                squared[part] /= np.add(variance, np.finfo(float).tiny, out=variance)
        else:
            squared[1:] *= more**2
        return np.sqrt(self._average(squared))

    def _products(self, sums: TermSums) -> np.ndarray:
        """Of each training surface with itself, and then with the held-out one."""
        n_folds, training = self.n_folds, sums.totals[1 : 1 + self.n_folds]
        trained = n_folds / (n_folds - 1) * training
        weighted = quotient(trained, sums.squares[0]) if self.norms is None else trained
        held_out = n_folds * (sums.totals[0] - training)
        return np.concatenate([self._average(weighted * own) for own in (trained, held_out)])

    def _tests(self, sums: TermSums, exchange: Exchange) -> np.ndarray:
        """The test statistic of the data, of each flip, and of each permutation."""
        variance = np.maximum(sums.squares[0], exchange.variance())
        observed = self._average(quotient(sums.totals[:1] ** 2, variance))
        flipped = sums.totals[1 + self.n_folds :]
        flipped *= flipped
        # Residuals have lost a degree of freedom to the mean, so their flips vary too little.
        flipped /= variance * (1 - np.minimum(sums.concentration, 0.5)) + np.finfo(float).tiny
        permuted = exchange.statistics(self.orders, self.quadrature)
        return np.concatenate([np.sqrt(observed), np.sqrt(self._average(flipped)), permuted])

    def _average(self, values: np.ndarray) -> np.ndarray:
        """Over both times, from shape (m, R, b', R) to (m, b')."""
        m, size, b, _ = values.shape
        over_rows = self.quadrature @ values.reshape(m, size, b * size)
        return over_rows.reshape(m, b, size) @ self.quadrature


def survey(source: SurfaceSource, norms: np.ndarray | None, n_draws: int) -> Survey:
    """Go over the pairs, with this many sign flips and as many permutations.

    The statistics are the adaptive ones, unless the `norms` are given to stand for them.
    """
    points, quadrature = _integration_rule(source.grid)
    # Norms compare variables with each other, so then they share the unit of the largest.
    shared = np.full_like(source.units, source.units[np.argmax(source.scales * source.varying)])
    source = source.at(points).in_units(source.units if norms is None else shared)
    p, n = source.weights.shape
    # Each side of a tile has every subject's sums, at the bins and at the points.
    each = min(p, _TILE_VARIABLES) * (
        2 * len(() if source.nodes is None else source.nodes) + 12 * len(points)
    )
    check_size("The subjects' sums", (n, each + 3 * n_draws), "Use fewer subjects or variables.")
    present = source.weights.sum(axis=0) > 0
    n_folds = min(_FOLDS, int(present.sum())) if n_draws else 0
    training = deal_folds(present, _FOLDS) != np.arange(n_folds)[:, None]
    rng, signs = np.random.default_rng(0), np.zeros((n_draws, n))
    signs[:, present] = rng.choice([-1.0, 1.0], (n_draws, present.sum()))
    orders = rng.permuted(np.tile(np.arange(present.sum(), dtype=np.int32), (n_draws, 1)), axis=1)

    check_pair_table(p)
    statistic, tests = np.zeros((p, p)), np.zeros((p, p))
    folds = FoldTally(n_folds, 1.0 if norms is None else norms.max() or 1.0)
    null = NullTally(n_draws)
    weights = np.vstack([np.ones(n), training, signs])
    reduce = _Reduction(quadrature, weights, orders, norms)
    # A pair costs as much as its row's variable has visits, so the rarest come first.
    rarest_first = np.argsort(source.residuals.counts.sum(axis=0), kind="stable")
    for rows, columns, reduced in walk_pairs(source, reduce, rarest_first):
        once = ~np.isnan(reduced[..., 0]) & (rows[:, None] != columns)
        j, k = np.nonzero(once & (source.pairs(rows, columns)[0] > 0))
        numbers, j, k = reduced[j, k], rows[j], columns[k]
        statistic[j, k] = statistic[k, j] = numbers[:, 0]
        if n_draws:
            by_fold, test, draws = np.hsplit(numbers[:, 1:], [3 * n_folds, 3 * n_folds + 1])
            tests[j, k] = tests[k, j] = test[:, 0]
            folds.add(by_fold)
            null.add(draws)
    if norms is not None:
        return Survey(norms, tests, folds, null)

    plain = _Reduction(quadrature, weights[:1], orders[:0], None)
    own = [j for j, status in enumerate(source.status) if status == OK]
    statistic[own, own] = parallel.run(
        lambda j: plain(pair_tile(source, j, j)).item(), own, "Variances", 1
    )
    return Survey(statistic, tests, folds, null)


def perfect_link(source: SurfaceSource) -> float:
    """The test statistic of a typical variable against an exact copy of itself."""
    points, quadrature = _integration_rule(source.grid)
    source, varying = source.at(points).in_units(source.units), np.flatnonzero(source.varying)
    unchanged = np.arange(source.weights.shape[1])[None]
    sums = (LocalSums.of(source.block([j])) for j in varying[:: len(varying) // _TYPICAL + 1])
    statistics = [Exchange(own, own).statistics(unchanged, quadrature) for own in sums]
    return float(np.median(statistics))


def _integration_rule(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions of some grid points, and the share of the domain that is nearest to each."""
    points = evenly_chosen(np.arange(len(grid)), max(len(grid) // _STRIDE, _FEWEST_POINTS))
    borders = np.concatenate([grid[:1], (grid[points[1:]] + grid[points[:-1]]) / 2, grid[-1:]])
    return points, np.diff(borders) / np.ptp(grid)
