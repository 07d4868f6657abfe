"""One pass over the pairs, which gives their statistics and all that choosing a level needs.

A surface is a sum of the subjects' terms. Summing them with other weights gives the surface
without a fold of subjects, and with random signs one that holds nothing but noise.
"""

from dataclasses import dataclass

import numpy as np

from hdfda import parallel
from hdfda.applications.thresholding.levels import Tally
from hdfda.arrays import check_pair_table
from hdfda.smoothing.crossvalidation import deal_folds
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.status import OK
from hdfda.smoothing.tiles import Tile, pair_tile, walk_pairs
from hdfda.smoothing.variance import quotient, sandwich, term_sums

_FOLDS = 10

# Neighbouring grid points share most of their data, so every fourth serves for an integral.
_STRIDE = 4
_FEWEST_POINTS = 13


@dataclass(frozen=True, eq=False)
class _Reduction:
    """Turns a tile into the numbers that `Tally.add` takes, after each pair's statistic.

    Attributes
    ----------
    quadrature : ndarray of shape (R,)
        Sums to 1.
    training : ndarray of shape (n_folds, n)
        1 for the subjects outside each fold.
    signs : ndarray of shape (n_flips, n)
    norms : ndarray of shape (p, p), or None
        The statistics of universal thresholding. None asks for the adaptive ones.
    """

    quadrature: np.ndarray
    training: np.ndarray
    signs: np.ndarray
    norms: np.ndarray | None

    def __call__(self, tile: Tile) -> np.ndarray:
        for_squares = np.vstack([np.ones(self.signs.shape[1]), self.training])
        sums = term_sums(tile, np.vstack([for_squares, self.signs]), for_squares)
        reduced = np.array([self._row(*row) for row in zip(*sums, strict=True)]).swapaxes(1, 2)
        if self.norms is not None:  # bring each pair's replicates to the scale of its exact norm
            sizes = reduced[..., : 1 + len(self.training) + len(self.signs)]
            whole = sizes[..., :1].copy()
            sizes *= self.norms[np.ix_(tile.rows, tile.columns)][..., None]
            np.divide(sizes, whole, out=sizes, where=whole > 0)
        return reduced

    def _row(
        self, totals: np.ndarray, squares: np.ndarray, concentration: np.ndarray
    ) -> np.ndarray:
        n_folds = len(self.training)
        whole, folds, flips = slice(1), slice(1, 1 + n_folds), slice(1 + n_folds, None)
        more = n_folds / (n_folds - 1)  # scales a training sum up to all the subjects
        trained, held_out = more * totals[folds], n_folds * (totals[0] - totals[folds])
        products = np.concatenate([trained * trained, trained * held_out])
        squared = np.square(totals)
        # Residuals have lost a degree of freedom to the mean, so their flips vary too little.
        squared[flips] *= 1 / (1 - np.minimum(concentration, 0.5))
        if self.norms is None:
            products = quotient(products, squares[0])
            for part, own, share in [(whole, whole, 1), (folds, folds, more), (flips, whole, 1)]:
                variance = sandwich(squared[part], squares[own], share * concentration)
                squared[part] = quotient(squared[part], variance)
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
    source = source.at(points)
    p, n = source.weights.shape
    present = source.weights.sum(axis=0) > 0
    n_folds = min(_FOLDS, int(present.sum())) if n_flips else 0
    training = deal_folds(present, _FOLDS) != np.arange(n_folds)[:, None]
    signs = np.zeros((n_flips, n))
    signs[:, present] = np.random.default_rng(0).choice([-1.0, 1.0], (n_flips, present.sum()))

    check_pair_table(p)
    statistic = np.zeros((p, p))
    tally = Tally(n_folds, n_flips, 1.0 if norms is None else norms.max() or 1.0)
    reduce = _Reduction(quadrature, training, signs, norms)
    for rows, columns, reduced in walk_pairs(source, reduce, np.arange(p)):
        once = ~np.isin(columns, rows) | (rows[:, None] < columns)
        j, k = np.nonzero(once & (source.pairs(rows, columns)[0] > 0))
        statistic[rows[j], columns[k]] = statistic[columns[k], rows[j]] = reduced[j, k, 0]
        tally.add(reduced[j, k, 1:])
    if norms is not None:
        return norms, tally

    plain = _Reduction(quadrature, training[:0], signs[:0], None)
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
