"""The thresholded surfaces, computed on demand."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from hdfda.data.status import OK
from hdfda.dependence.thresholding.definite import DefiniteCovariance, nearest_definite
from hdfda.results.base import OnGrid
from hdfda.results.labels import position
from hdfda.results.wording import counted
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.surfaces import Surfaces
from hdfda.smoothing.tiles import Tile, reduce_pairs


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdedCovariance(OnGrid, Surfaces):
    """``covariance[j, k]`` is the estimate for the variables labelled j and k, of shape (R, R).

    Attributes
    ----------
    smoothed : Covariance
        The surfaces before thresholding: with factors, those of the remainder.
    shrinkage : ndarray of shape (p, p)
        What each is multiplied by.
    roots : ndarray of shape (p, m, R)
        The common component adds ``roots[j].T @ roots[k]``. Without factors, m is 0.
    """

    smoothed: Covariance
    shrinkage: np.ndarray
    roots: np.ndarray

    _origin = "smoothed"

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> np.ndarray:
        surface = self.smoothed[pair]
        j, k = (position(self.variables, label) for label in pair)
        return self.shrinkage[j, k] * surface + self.roots[j].T @ self.roots[k]

    def norms(self) -> np.ndarray:
        """Hilbert-Schmidt norm of every surface, of shape (p, p), in bounded memory.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> bool(found.covariance.norms()[0, 1] < fit.covariance.norms()[0, 1])
        True
        """
        weights, units = trapezoid_weights(self.grid), self.smoothed.source.units
        roots = self.roots / units[:, None, None]

        def of_tile(tile: Tile) -> np.ndarray:
            shrinkage = self.shrinkage[np.ix_(tile.rows, tile.columns)][:, :, None, None]
            common = roots[tile.rows, None].mT @ roots[tile.columns]
            norms = np.sqrt(np.square(shrinkage * tile.surfaces + common) @ weights @ weights)
            return norms * np.outer(units[tile.rows], units[tile.columns])

        return reduce_pairs(self.smoothed.source.in_units(units), of_tile)

    def to_array(self) -> np.ndarray:
        """Every surface, of shape (p, p, R, R).

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.covariance.to_array().shape
        (2, 2, 51, 51)
        """
        surfaces = self.smoothed.to_array()
        for row, shrinkage, root in zip(surfaces, self.shrinkage, self.roots, strict=True):
            row *= shrinkage[:, None, None]
            row += root.T @ self.roots
        return surfaces

    def positive_semidefinite(self) -> DefiniteCovariance:
        """The nearest valid covariance, for simulating or for variances of combinations.

        Neither smoothing nor thresholding keeps eigenvalues from going negative. The correction
        gives small surfaces to dropped pairs that a chain of kept ones joins.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> bool((found.covariance.positive_semidefinite()[0, 0].diagonal() >= 0).all())
        True
        """
        definite = nearest_definite(self.smoothed.source, self.shrinkage, self.roots)
        return definite.marked_like(self.smoothed)

    def _reason(self, j: Hashable, k: Hashable, surface: np.ndarray) -> str:
        status = self.smoothed.status(j, k)
        return status if status != OK or surface.any() else "thresholded to zero"

    def __repr__(self) -> str:
        kept = np.count_nonzero(np.triu(self.shrinkage, 1))
        return f"Thresholded{self.smoothed!r}\n  {counted(kept, 'pair')} kept"
