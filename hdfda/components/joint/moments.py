"""The covariance of all variables' basis coefficients, stacked, and its leading eigenpairs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.source import SurfaceSource
from hdfda.smoothing.tiles import reduce_pairs


class Moments(NamedTuple):
    """The matrix ``rows.T @ rows + rest`` of D coefficients, which is never formed if it is large.

    Attributes
    ----------
    rows : ndarray of shape (n, D)
        The subjects' centred expected coefficients, times the roots of their shares.
    rest : ndarray or sparse array of shape (D, D)
        Their average conditional covariance.
    """

    rows: np.ndarray
    rest: Any

    def variances(self) -> np.ndarray:
        """The diagonal, of shape (D,)."""
        return np.sum(self.rows**2, axis=0) + self.rest.diagonal()

    def mapped(self, maps: Sequence[np.ndarray]) -> "Moments":
        """The moments of new coefficients, each variable's from its old ones by a matrix."""
        matrix = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, maps))))
        matrix.eliminate_zeros()
        return Moments((matrix @ self.rows.T).T, matrix @ self.rest @ matrix.T)

    def leading(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` positive eigenvalues, (d,), largest first, and their vectors, (d, D)."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        size = self.rows.shape[1]
        if size <= max(10 * count, 200):
            check_size("The eigenproblem", (size, size), "Ask for fewer components.")
            with parallel.blas_for(size):
                values, vectors = np.linalg.eigh(self.rows.T @ self.rows + self.rest)
        else:
            unit = self.variances().max()  # ARPACK's tolerance is absolute for small eigenvalues
            operator = LinearOperator(
                (size, size),
                lambda x: (self.rows @ x @ self.rows + self.rest @ x) / unit,
                dtype=float,
            )
            start = np.random.default_rng(0).standard_normal(size)
            with parallel.blas_for(count):
                values, vectors = eigsh(operator, count, which="LA", v0=start)
            values *= unit
        keep = np.flatnonzero(values > 1e-10 * abs(values[-1]))[::-1][:count]
        return values[keep], vectors[:, keep].T


def smoothed_moments(source: SurfaceSource, functions: Sequence[np.ndarray]) -> Moments:
    """Integrate the smoothed surfaces against each variable's `functions`, of shape (b_j, R).

    A variable with no function costs nothing: none of its cross surfaces is smoothed.
    """
    counts = np.array([len(own) for own in functions])
    among, most = np.flatnonzero(counts), counts.max()
    check_size(
        "The covariance of the basis coefficients",
        (2, len(among) * most, len(among) * most),
        "Keep fewer variables, or use covariance='model'.",
    )
    weighted = np.zeros((len(counts), most, len(source.grid)))
    for j in among.tolist():
        weighted[j, : counts[j]] = functions[j] * trapezoid_weights(source.grid)
    blocks = reduce_pairs(
        source,
        lambda tile: tile.projected(weighted),
        shape=(most, most),
        among=among,
    )
    variable, order = np.nonzero(np.arange(most) < counts[among, None])
    matrix = blocks[variable[:, None], variable, order[:, None], order]
    return Moments(np.empty((0, len(matrix))), matrix)
