"""All p x p covariance surfaces, computed on demand."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.arrays import check_pair_table, check_size, chunks, read_only
from hdfda.data.status import pair_status
from hdfda.errors import HdfdaError
from hdfda.results.base import Derived
from hdfda.results.labels import position
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.surfaces import Surfaces
from hdfda.smoothing.tiles import pair_surface, reduce_pairs

_ROWS_AT_ONCE = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Covariance(Derived, Surfaces):
    """The smoothed covariance surfaces of every pair of variables.

    ``covariance[j, k]`` is the surface of the variables labelled j and k, of shape (R, R), with
    j's time along the rows. It is zero if either is constant or the pair is not estimable;
    `status` and `table` say which.
    """

    source: SurfaceSource

    _origin = "source.residuals"

    @property
    def grid(self) -> np.ndarray:
        """The times along both axes of a surface, of shape (R,)."""
        return self.source.grid

    @property
    def counts(self) -> np.ndarray:
        """Subjects that inform each surface, of shape (p, p). Zero is "not estimable"."""
        return self._pairs[0]

    @property
    def drops_same_visit(self) -> np.ndarray:
        """Which cross surfaces leave out products from one visit, of shape (p, p)."""
        return self._pairs[1]

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> np.ndarray:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise HdfdaError(f"A surface takes two variables: covariance[j, k], not [{pair!r}].")
        return pair_surface(self.source, *(position(self.variables, label) for label in pair))

    def status(self, j: Hashable, k: Hashable) -> str:
        """Say whether a surface could be estimated.

        Parameters
        ----------
        j, k : label
            Two variables, or the same one twice.

        Returns
        -------
        str
            "ok", or why the surface is zero.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> covariance.status(0, 1)
        'ok'
        """
        row, column = (np.array([position(self.variables, label)]) for label in (j, k))
        counts, _ = self.source.pairs(row, column)
        return str(pair_status(self.source.status, row, column, counts[0] > 0)[0])

    def norms(self) -> np.ndarray:
        """Hilbert-Schmidt norm of every surface, of shape (p, p), in bounded memory.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> covariance.norms().shape
        (3, 3)
        """
        weights, units = trapezoid_weights(self.grid), self.source.units
        norms = reduce_pairs(
            self.source.in_units(units),
            lambda tile: np.sqrt(np.square(tile.surfaces) @ weights @ weights),
        )
        norms *= units
        norms *= units[:, None]
        return norms

    def project(self, basis: ArrayLike) -> np.ndarray:
        """Covariances of basis coefficients: the integrals of ``b_jl(u) C_jk(u, v) b_km(v)``.

        Parameters
        ----------
        basis : array of shape (d, R) or (p, d, R)
            Functions on the grid, for all variables or for each.

        Returns
        -------
        ndarray of shape (p, p, d, d)

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> covariance.project([covariance.grid**0, covariance.grid]).shape
        (3, 3, 2, 2)
        """
        basis = np.asarray(basis, dtype=float)
        p, size = len(self.variables), len(self.grid)
        if basis.ndim < 2 or basis.shape[-1] != size or basis.shape[:-2] not in [(), (p,)]:
            raise HdfdaError(
                f"basis has shape {basis.shape}. Give (d, {size}) or ({p}, d, {size})."
            )
        d = basis.shape[-2]
        check_size("The projections", (p, p, d, d), "Use fewer variables or basis functions.")
        weighted = np.broadcast_to(basis * trapezoid_weights(self.grid), (p, d, size))
        return reduce_pairs(self.source, lambda tile: tile.projected(weighted), shape=(d, d))

    def to_array(self) -> np.ndarray:
        """Every surface, of shape (p, p, R, R).

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> covariance.to_array().shape
        (3, 3, 11, 11)
        """
        p, size = len(self.variables), len(self.grid)
        check_size(
            "The array of all surfaces",
            (p, p, size, size),
            "Take single surfaces with covariance[j, k], or use norms() or project().",
        )
        return reduce_pairs(self.source, lambda tile: tile.surfaces, shape=(size, size))

    def table(self) -> pd.DataFrame:
        """One row a pair of variables: its norm, the subjects behind it, and its status.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> covariance.table()["subjects"].tolist()
        [40, 40, 40, 40, 40, 40]
        """
        rows, columns = np.triu_indices(len(self.variables))
        counts = self.counts[rows, columns]
        return pd.DataFrame(
            {
                "variable_1": self.variables[rows],
                "variable_2": self.variables[columns],
                "norm": self.norms()[rows, columns],
                "subjects": counts,
                "status": pair_status(self.source.status, rows, columns, counts > 0),
            }
        )

    def _reason(self, j: Hashable, k: Hashable, surface: np.ndarray) -> str:
        return self.status(j, k)

    def _overview(self) -> pd.DataFrame:
        variances = self.source.marginals.diagonal(axis1=1, axis2=2)
        average = variances @ trapezoid_weights(self.grid) / np.ptp(self.grid)
        columns = {"status": self.source.status, "average_variance": average}
        return pd.DataFrame(columns, self.variables)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        p = len(self.variables)
        check_pair_table(p)
        everything, counts, drop = np.arange(p), np.empty((p, p), int), np.empty((p, p), bool)
        for rows in chunks(p, _ROWS_AT_ONCE):
            counts[rows], drop[rows] = self.source.pairs(everything[rows], everything)
        np.fill_diagonal(drop, False)
        return read_only(counts), read_only(drop)

    def __repr__(self) -> str:
        p, size = len(self.variables), len(self.grid)
        return f"Covariance: {p:,} x {p:,} surfaces of {size} x {size} points; take one with [j, k]"
