"""The positive semidefinite covariance that is nearest to a thresholded one."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.components.linear import eigenpairs
from hdfda.data.status import CONSTANT, NOT_ESTIMABLE
from hdfda.errors import TooLargeError
from hdfda.results.labels import position
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.surfaces import Surfaces
from hdfda.smoothing.tiles import Tile, walk_pairs

_SHARE = 0.999  # of a variable's variance, which its basis must hold
_MOST_COEFFICIENTS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class DefiniteCovariance(Surfaces):
    """Surfaces that together are a valid covariance; ``[j, k]`` takes one by its labels.

    Attributes
    ----------
    subjects, variables : Index
    grid : ndarray of shape (R,)
    basis : ndarray of shape (D, R)
        The functions of all the variables, each in its variable's unit.
    owner : ndarray of shape (D,)
        The position of each function's variable.
    matrix : ndarray of shape (D, D)
        The positive semidefinite covariance of their coefficients.
    roots : ndarray of shape (p, m, R)
        The common component, if any, adds ``roots[j].T @ roots[k]``.
    change : float
        The norm of the correction to `matrix`, as a share of its own.
    """

    subjects: pd.Index
    variables: pd.Index
    grid: np.ndarray
    basis: np.ndarray
    owner: np.ndarray
    matrix: np.ndarray
    roots: np.ndarray
    change: float

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> np.ndarray:
        return self._surface(*(position(self.variables, label) for label in pair))

    def to_array(self) -> np.ndarray:
        """Every surface, of shape (p, p, R, R).

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.covariance.positive_semidefinite().to_array().shape
        (2, 2, 51, 51)
        """
        p, size = len(self.variables), len(self.grid)
        shape = p, p, size, size
        check_size("The array of all surfaces", shape, "Take single surfaces with [j, k].")
        surfaces = np.empty(shape)
        for j, k in np.ndindex(p, p):
            surfaces[j, k] = self._surface(j, k)
        return surfaces

    def _surface(self, j: int, k: int) -> np.ndarray:
        rows, columns = self.owner == j, self.owner == k
        rest = self.basis[rows].T @ self.matrix[np.ix_(rows, columns)] @ self.basis[columns]
        return rest + self.roots[j].T @ self.roots[k]

    def _reason(self, j: Hashable, k: Hashable, surface: np.ndarray) -> str:
        # One that was saved has no marks, but still knows the variables that it has nothing of.
        own = (position(self.variables, label) for label in (j, k))
        if self._marked_by is None and not all(i in self.owner or self.roots[i].any() for i in own):
            return f"{CONSTANT} or {NOT_ESTIMABLE}"
        return super()._reason(j, k, surface)

    def __repr__(self) -> str:
        p = len(self.variables)
        return (
            f"DefiniteCovariance: {p} x {p} surfaces, corrected by {self.change:.1%}; "
            "take one with [j, k]"
        )


def nearest_definite(
    source: SurfaceSource, shrinkage: np.ndarray, roots: np.ndarray
) -> DefiniteCovariance:
    """Clip the negative eigenvalues of the shrunken surfaces, in each variable's own eigenbasis.

    Variables are standardised first, so their units do not matter. Groups that
    no kept pair joins are corrected apart, and stay uncorrelated.
    """
    from scipy.sparse.csgraph import connected_components

    weights = trapezoid_weights(source.grid)
    bases, projections = [], []
    pairs = parallel.run(
        lambda j: eigenpairs(source.marginals[j], source.grid), range(len(shrinkage)), "Bases", 1
    )
    for (values, functions), scale in zip(pairs, source.scales, strict=True):
        functions = functions[np.cumsum(values) - values < _SHARE * values.sum()]
        bases.append(functions * scale)
        projections.append(functions * weights / scale)
    sizes = np.array([len(basis) for basis in bases])
    if sizes.sum() > _MOST_COEFFICIENTS:
        raise TooLargeError(
            f"A positive semidefinite version would need {sizes.sum():,} basis functions, over "
            f"the limit of {_MOST_COEFFICIENTS:,}. Smooth and threshold fewer variables."
        )
    used = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    padded = np.zeros((*used.shape, len(weights)))
    padded[used] = np.concatenate(projections)
    owner, place = np.nonzero(used)[0], np.cumsum(used).reshape(used.shape) - 1

    def project(tile: Tile) -> np.ndarray:
        return tile.projected(padded) * shrinkage[np.ix_(tile.rows, tile.columns)][:, :, None, None]

    matrix, removed, total = np.zeros((len(owner), len(owner))), 0.0, 0.0
    n_groups, group = connected_components(shrinkage > 0, directed=False)
    for members in (np.flatnonzero((group == g) & (sizes > 0)) for g in range(n_groups)):
        for rows, columns, blocks in walk_pairs(source, project, members):
            strip = blocks.swapaxes(1, 2)[used[rows]][:, used[columns]]
            down, across = (place[side][used[side]] for side in (rows, columns))
            matrix[np.ix_(down, across)], matrix[np.ix_(across, down)] = strip, strip.T
        inside = np.ix_(*2 * [np.isin(owner, members)])
        with parallel.blas_for(sizes[members].sum()):
            values, vectors = linalg.eigh(matrix[inside], overwrite_a=True, driver="evd")
            vectors *= np.sqrt(np.maximum(values, 0))
            matrix[inside] = vectors @ vectors.T
        removed, total = removed + np.sum(np.minimum(values, 0) ** 2), total + np.sum(values**2)
    labels = source.residuals.subjects, source.residuals.variables
    change = float(np.sqrt(removed / total)) if total else 0.0
    return DefiniteCovariance(
        *labels, source.grid, np.concatenate(bases), owner, matrix, roots, change
    )
