"""One pass over the pairs, which gives their statistics and all that choosing a level needs.

A surface is a sum of the subjects' terms. Summing them with other weights gives the surface
without a fold of subjects, and with random signs one that holds nothing but noise.
"""

from dataclasses import dataclass

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_pair_table
from hdfda.data.status import OK
from hdfda.dependence.thresholding.levels import Tally
from hdfda.smoothing.crossvalidation import deal_folds
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.tiles import Tile, pair_tile, walk_pairs
from hdfda.smoothing.variance import quotient, sandwich, term_sums

_FOLDS = 10

# Neighbouring grid points share most of their data, so every fourth serves for an integral.
_STRIDE = 4
_FEWEST_POINTS = 13


@dataclass(frozen=True, eq=False)
class _Reduction:
    """Turns a tile into the numbers that `Tally.add` takes, after each pair's statistic.

    A tile that holds its pairs in both orders gets NaN on and below the diagonal.

    Attributes
    ----------
    quadrature : ndarray of shape (R,)
        Sums to 1.
    weights : ndarray of shape (1 + n_folds + n_flips, n)
        Ones; then 1 for the subjects outside each fold; then random signs.
    n_folds : int
    norms : ndarray of shape (p, p), or None
        The statistics of universal thresholding. None asks for the adaptive ones.
    """

    quadrature: np.ndarray
    weights: np.ndarray
    n_folds: int
    norms: np.ndarray | None

    def __call__(self, tile: Tile) -> np.ndarray:
        n_sizes = len(self.weights)
        reduced = np.full((*tile.drop.shape, n_sizes + 2 * self.n_folds), np.nan)
        upper = np.array_equal(tile.rows, tile.columns) and not tile.left.own
        for j, sums in enumerate(
            term_sums(tile, self.weights, self.weights[: 1 + self.n_folds], upper)
        ):
            reduced[j, (j + 1) * upper :] = self._row(*sums).T
        if self.norms is not None:  # bring each pair's replicates to the scale of its exact norm
            sizes = reduced[..., :n_sizes]
            whole = sizes[..., :1].copy()
            sizes *= self.norms[np.ix_(tile.rows, tile.columns)][..., None]
            np.divide(sizes, whole, out=sizes, where=whole > 0)
        return reduced

    def _row(
        self, totals: np.ndarray, squares: np.ndarray, concentration: np.ndarray
    ) -> np.ndarray:
        n_folds = self.n_folds
        whole, folds, flips = slice(1), slice(1, 1 + n_folds), slice(1 + n_folds, None)
        more = n_folds / (n_folds - 1)  # scales a training sum up to all the subjects
        trained, held_out = more * totals[folds], n_folds * (totals[0] - totals[folds])
        products = np.concatenate([trained * trained, trained * held_out])
        squared = np.square(totals, out=totals)
        # Residuals have lost a degree of freedom to the mean, so their flips vary too little.
        squared[flips] *= 1 / (1 - np.minimum(concentration, 0.5))
        if self.norms is None:
            products = quotient(products, squares[0])
            for part, own, share in [(whole, whole, 1), (folds, folds, more), (flips, whole, 1)]:
                variance = sandwich(squared[part], squares[own], share * concentration)
                squared[part] /= np.add(variance, np.finfo(float).tiny, out=variance)
        else:
            squared[folds] *= more**2
        return np.concatenate([np.sqrt(self._average(squared)), self._average(products)])

    def _average(self, values: np.ndarray) -> np.ndarray:
        """Over both times, from shape (m, R, b', R) to (m, b')."""
        m, size, b, _ = values.shape
        over_rows = self.quadrature @ values.reshape(m, size, b * size)
        return over_rows.reshape(m, b, size) @ self.quadrature


def survey(
    source: SurfaceSource, norms: np.ndarray | None, n_flips: int
) -> tuple[np.ndarray, Tally]:
    """The (p, p) statistics, and the tally of folds and sign flips, which is empty without flips.

    The statistics are the adaptive ones, unless the `norms` are given to stand for them.
    """
    points, quadrature = _integration_rule(source.grid)
    # Norms compare variables with each other, so then they share the unit of the largest.
    shared = np.full_like(source.units, source.units[np.argmax(source.scales * source.varying)])
    source = source.at(points).in_units(source.units if norms is None else shared)
    p, n = source.weights.shape
    present = source.weights.sum(axis=0) > 0
    n_folds = min(_FOLDS, int(present.sum())) if n_flips else 0
    training = deal_folds(present, _FOLDS) != np.arange(n_folds)[:, None]
    signs = np.zeros((n_flips, n))
    signs[:, present] = np.random.default_rng(0).choice([-1.0, 1.0], (n_flips, present.sum()))

    check_pair_table(p)
    statistic = np.zeros((p, p))
    tally = Tally(n_folds, n_flips, 1.0 if norms is None else norms.max() or 1.0)
    weights = np.vstack([np.ones(n), training, signs])
    reduce = _Reduction(quadrature, weights, n_folds, norms)
    # A pair costs as much as its row's variable has visits, so the rarest come first.
    rarest_first = np.argsort(source.residuals.counts.sum(axis=0), kind="stable")
    for rows, columns, reduced in walk_pairs(source, reduce, rarest_first):
        once = ~np.isnan(reduced[..., 0]) & (rows[:, None] != columns)
        j, k = np.nonzero(once & (source.pairs(rows, columns)[0] > 0))
        statistic[rows[j], columns[k]] = statistic[columns[k], rows[j]] = reduced[j, k, 0]
        tally.add(reduced[j, k, 1:])
    if norms is not None:
        return norms, tally

    plain = _Reduction(quadrature, weights[:1], 0, None)
    own = [j for j, status in enumerate(source.status) if status == OK]
    statistic[own, own] = parallel.run(
        lambda j: plain(pair_tile(source, j, j)).item(), own, "Variances"
    )
    return statistic, tally


def _integration_rule(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions of some grid points, and the share of the domain that is nearest to each."""
    count = min(max(len(grid) // _STRIDE, _FEWEST_POINTS), len(grid))
    points = (2 * np.arange(count) + 1) * len(grid) // (2 * count)
    borders = np.concatenate([grid[:1], (grid[points[1:]] + grid[points[:-1]]) / 2, grid[-1:]])
    return points, np.diff(borders) / np.ptp(grid)
