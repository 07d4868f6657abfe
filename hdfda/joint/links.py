"""A screen for each variable's closest partners, among thousands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.joint.projections import USUAL_COMPONENTS, Projections

_ENTRIES_AT_ONCE = 2**22


def strongest_links(
    projections: Projections, positions: Sequence[int], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the k fitted variables at `positions`, the `count` that depend on it most.

    A pair's strength is the larger of two absolute z values: of the products of its scores at
    equal times, and of the products of its errors at shared visits. Neither is adjusted for the
    other, so this ranks pairs and does not test them.

    Returns
    -------
    partners, strengths : ndarray of shape (k, min(count, k - 1))
        Positions in the model, strongest first, and their z values.
    """
    visits, k = projections.visits, len(positions)

    def of_variable(j: int) -> tuple[np.ndarray, ...]:
        own = projections[j]
        return own.functions, own.scores, own.visits, own.at_visits[:, 0].astype(np.float32)

    functions, scores, shared, errors = zip(
        *parallel.run(of_variable, list(positions), "Scores", 1), strict=True
    )
    # In a basis for all the variables, products of coordinates are integrals over time.
    basis = np.linalg.eigh(sum(own @ own.T for own in functions))[1][:, -2 * USUAL_COMPONENTS :]
    curves = np.array(
        [(u @ (own.T @ basis)).astype(np.float32) for u, own in zip(scores, functions, strict=True)]
    )
    seen = np.asarray(curves.any(axis=2), np.float32)
    spreads = (curves.mT @ curves).reshape(k, -1) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    curves = curves.reshape(k, -1)
    starts = np.cumsum([0, *map(len, shared)])
    table: Any = sparse.csr_array(
        (np.concatenate(errors), np.concatenate(shared), starts), (k, len(visits.keys))
    )
    if table.nnz > 0.1 * k * len(visits.keys):
        table = table.toarray()
    squares, count = table**2, min(count, k - 1)

    def of_part(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        variances = (spreads[rows] @ spreads.T) * (seen[rows] @ seen.T)
        z = np.maximum(
            _z(curves[rows] @ curves.T, variances),
            _z(table[rows] @ table.T, squares[rows] @ squares.T),
        )
        np.fill_diagonal(z[:, rows], -1.0)
        best = np.sort(np.argpartition(-z, count, axis=1)[:, :count])
        order = np.argsort(-np.take_along_axis(z, best, 1), axis=1, kind="stable")
        best = np.take_along_axis(best, order, 1)
        return np.asarray(positions)[best], np.take_along_axis(z, best, 1).astype(float)

    parts = parallel.run(of_part, list(chunks(k, _ENTRIES_AT_ONCE // k)), "Links")
    partners, strengths = map(np.vstack, zip(*parts, strict=True))
    return partners, strengths


def _z(sums: Any, variances: Any) -> np.ndarray:
    sums, variances = (own.toarray() if sparse.issparse(own) else own for own in (sums, variances))
    return abs(sums) / np.sqrt(np.maximum(variances, 1e-30))
