"""Newton steps on the dual, for strongly dependent blocks, among which gradient steps crawl.

With W = S + U, the step is ``W - W Z W``. Z is the precision that the step leads to, so it is zero
but for the diagonal blocks and the edges. It solves a linear system on those entries alone, which
conjugate gradients do in about ten rounds, where the gradient steps would need hundreds.
"""

from collections.abc import Callable

import numpy as np

from hdfda.arrays import chunks
from hdfda.solvers import blocks
from hdfda.solvers.problem import Problem

_PANEL = 32  # rows of a sparse matrix that are multiplied as one dense one
_MOST_ROUNDS = 30
_ACCURACY = 0.03  # the squared error that may be left, as a share of the squared step


class _Support:
    """Symmetric matrices that are zero but for the edges and the diagonal blocks.

    One is held as a vector: the entries of the edges in the problem's order, and then the lower
    triangles of the diagonal blocks. Its `repeats` say how often the matrix holds each.
    """

    def __init__(self, places: np.ndarray, size: int) -> None:
        self.places, self.size = places, size
        self.rows, self.columns = np.divmod(self.places, self.size)
        self.repeats = 2.0 - (self.rows == self.columns)
        entry = np.full((self.size, self.size), -1, dtype=np.int32)
        entry[self.rows, self.columns] = entry[self.columns, self.rows] = np.arange(
            len(self.places)
        )
        self._panels = []
        for rows in chunks(self.size, _PANEL):
            columns = np.flatnonzero(entry[rows].max(axis=0) >= 0)
            self._panels.append((rows, columns, entry[rows, columns].astype(np.intp)))

    def times(self, vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """The product of the matrix that `vector` holds with a dense one."""
        padded, product = np.append(vector, 0.0).astype(matrix.dtype), np.empty_like(matrix)
        for rows, columns, entry in self._panels:
            np.matmul(padded[entry], matrix[columns], out=product[rows])
        return product

    def after(self, matrix: np.ndarray, product: np.ndarray) -> np.ndarray:
        """The entries of ``matrix @ product``, which must be symmetric."""
        padded = np.empty(len(self.places) + 1)
        for rows, columns, entry in self._panels:
            upper = slice(columns.searchsorted(rows.start), None)
            padded[entry[:, upper]] = (matrix[columns[upper]] @ product[:, rows]).T
        return padded[:-1]


def newton_step(
    problem: Problem, dual: np.ndarray, inverse: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step from `dual`, and the edges and the entries of the precision that it leads to.

    `inverse` is the lower triangle of that of S + U. `scale` is that of a gradient step, by which
    the edges are guessed: they are the pairs that it takes to the boundary. The step overshoots
    there, so that they stay on it, and must be projected.
    """
    boundary = dual + scale * inverse.take(problem.places)
    active = problem.project(boundary, scale)
    edges, counts = np.flatnonzero(active.repeat(problem.counts)), problem.counts[active]
    support, starts, n = (
        _Support(problem.support(active), problem.size),
        np.cumsum(counts) - counts,
        len(edges),
    )
    boundary = boundary[edges]
    to_boundary = boundary - dual[edges]
    start = inverse.take(support.places)
    start[:n] -= to_boundary / scale[edges]

    # The boundary bends: an edge's U moves by `give` times the part of its Z that turns it.
    radii = problem.radii[active].repeat(counts)
    normal = boundary / radii

    def along(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(normal * values[:n], starts).repeat(counts) if n else normal

    slack = radii / np.maximum(along(start), np.finfo(float).eps * radii)
    give = np.append(slack / problem.weights[edges] ** 2, np.zeros(len(start) - n))
    covariance = blocks.mirrored(problem.covariance(dual))

    def bending(z: np.ndarray) -> np.ndarray:
        result = give * z
        result[:n] -= slack * normal * along(z)
        return result

    rest = support.times(start, covariance)
    residual = covariance.take(support.places) - support.after(covariance, rest) - bending(start)
    residual[:n] -= to_boundary
    rest.flat[:: problem.size + 1] -= 1
    length = float(np.einsum("ij,ji->", rest, rest))  # squared, of the step that `start` gives
    del rest
    # Only a few digits of the correction are needed, and single precision is twice as fast.
    W, theta = covariance.astype(np.float32), blocks.mirrored(inverse.astype(np.float32))

    def system(z: np.ndarray) -> np.ndarray:
        return support.after(W, support.times(z, W)) + bending(z)

    # Roughly the system's inverse: exact for independent blocks, and also where nothing gives.
    stiffness = inverse.diagonal()[support.rows] * inverse.diagonal()[support.columns]
    firm = 1 / (1 + give * stiffness)
    lifted = (firm * stiffness)[:n] * normal
    lift = lifted * slack / np.maximum(1 - slack * along(lifted), np.finfo(float).eps)

    def precondition(residual: np.ndarray) -> np.ndarray:
        damped = firm * residual
        result = firm * support.after(theta, support.times(damped, theta))
        result += (1 - firm) * stiffness * damped
        result[:n] += lift * along(stiffness * damped)
        return result

    z = start + _conjugate_gradients(system, precondition, residual, support.repeats, length)

    product = support.times(z, covariance)
    for part in chunks(problem.size, 8 * _PANEL):  # only the lower triangle, and in place
        lower = slice(part.start, None), part
        product[lower] = covariance[lower] - covariance[part.start :] @ product[:, part]
    step = product.take(problem.places)
    step[edges] += scale[edges] * z[:n]
    return step, active, z


def _conjugate_gradients(
    system: Callable[[np.ndarray], np.ndarray],
    precondition: Callable[[np.ndarray], np.ndarray],
    residual: np.ndarray,
    repeats: np.ndarray,
    length: float,
) -> np.ndarray:
    """Solve until the error is small beside the step, whose squared `length` falls on the way.

    SciPy's rule for stopping, on the plain residual, cannot say that.
    """
    solution, direction, error = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(_MOST_ROUNDS):
        guess = precondition(residual)
        previous, error = error, (repeats * residual) @ guess
        if error <= _ACCURACY * max(length, 0.0):
            break
        direction = guess + error / previous * direction
        effect = system(direction)
        if not (curvature := (repeats * direction) @ effect) > 0:
            break
        solution += error / curvature * direction
        residual -= error / curvature * effect
        length -= error**2 / curvature
    return solution
