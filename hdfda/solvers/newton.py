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
from hdfda.solvers.support import Support

_EPSILON = np.finfo(float).eps
_MOST_ROUNDS = 30
_ACCURACY = 0.03  # the squared error that may be left, as a share of the squared step


def newton_step(
    problem: Problem, dual: np.ndarray, inverse: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step from `dual`, and the edges and the entries of the precision that it leads to.

    `inverse` is the lower triangle of that of S + U. `scale` is that of a gradient step, by which
    the edges are guessed: they are the pairs that it takes to the boundary. The step overshoots
    there, so that they stay on it, and must be projected.
    """
    system = _System(problem, dual, inverse, scale)
    z = system.start + system.correction(problem.covariance(dual), inverse)
    covariance = blocks.mirrored(problem.covariance(dual))
    product = system.support.times(z, covariance)
    for part in chunks(problem.size, 256):  # only the lower triangle, and in place
        lower = slice(part.start, None), part
        product[lower] = covariance[lower] - covariance[part.start :] @ product[:, part]
    del covariance
    step, edges = product.take(problem.places), system.edges
    step[edges] += scale[edges] * z[: len(edges)]
    return step, system.active, z


class _System:
    """``W Z W + bending(Z) = W`` on the support, less what takes the edges to the boundary."""

    def __init__(
        self, problem: Problem, dual: np.ndarray, inverse: np.ndarray, scale: np.ndarray
    ) -> None:
        boundary = dual + scale * inverse.take(problem.places)
        self.active = problem.project(boundary, scale)
        self.edges = edges = np.flatnonzero(self.active.repeat(problem.counts))
        self.support = Support(problem.support(self.active), problem.size)
        self._counts = problem.counts[self.active]
        self._zeros = np.zeros(len(self.support.places) - len(edges))  # for the diagonal blocks
        self._to_boundary = self._padded(boundary[edges] - dual[edges])
        self.start = inverse.take(self.support.places)
        self.start[: len(edges)] -= self._to_boundary[: len(edges)] / scale[edges]

        # The boundary bends: an edge's U moves by `_give` times the part of its Z that turns it.
        radii = problem.radii[self.active].repeat(self._counts)
        self._normal = self._padded(boundary[edges] / radii)
        radii = self._padded(radii)
        self._slack = radii / np.maximum(self._along(self.start), _EPSILON * (radii + (radii == 0)))
        self._give = self._slack * self._padded(problem.weights[edges] ** -2)

    def correction(self, W: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """What `start` lacks, from the lower triangles of W and of its inverse."""
        support = self.support
        rest = support.times(self.start, blocks.mirrored(W))
        residual = W.take(support.places) - support.after(W, rest)
        residual -= self._bending(self.start) + self._to_boundary
        rest.flat[:: len(W) + 1] -= 1
        length = float(np.einsum("ij,ji->", rest, rest))  # squared, of the step that `start` gives
        del rest

        stiffness = theta.diagonal()[support.rows] * theta.diagonal()[support.columns]
        firm = 1 / (1 + self._give * stiffness)
        lift = firm * stiffness * self._normal
        lift *= self._slack / np.maximum(1 - self._slack * self._along(lift), _EPSILON)
        # Only a few digits are needed, and single precision is twice as fast.
        W, theta = W.astype(np.float32), blocks.mirrored(theta.astype(np.float32))

        def system(z: np.ndarray) -> np.ndarray:
            return support.after(W, support.times(z, W)) + self._bending(z)

        def rough_inverse(values: np.ndarray) -> np.ndarray:
            """Exact for independent blocks, and for a full support that does not give."""
            damped = firm * values
            coupled = firm * support.after(theta, support.times(damped, theta))
            damped *= stiffness
            return coupled + (1 - firm) * damped + lift * self._along(damped)

        return _conjugate_gradients(system, rough_inverse, residual, support.repeats, length)

    def _bending(self, z: np.ndarray) -> np.ndarray:
        return self._give * z - self._slack * self._normal * self._along(z)

    def _along(self, z: np.ndarray) -> np.ndarray:
        """For each entry, the product of its edge's part of `z` with that edge's normal."""
        products, counts = (self._normal * z)[: len(self.edges)], self._counts
        return self._padded(np.add.reduceat(products, counts.cumsum() - counts).repeat(counts))

    def _padded(self, of_edges: np.ndarray) -> np.ndarray:
        return np.concatenate([of_edges, self._zeros])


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
