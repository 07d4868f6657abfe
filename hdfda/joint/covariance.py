"""The covariance between points of one subject, and the likelihood's derivatives in it.

Points are in order of replicate and time. Every process is Markov, so one sweep through the left
points carries the correlations with all the right ones along, and a pair needs no exponential.
"""

import cmath
from typing import NamedTuple

import numpy as np

from hdfda.compiling import compiled
from hdfda.joint.scales import Layout, Points

_NEGLIGIBLE = 1e-30  # a correlation; far smaller numbers slow the processor down


class _Sweep(NamedTuple):
    """Each scale's (n_scales, N') `kernels` at the present left point.

    A process's kernel is the real part of a complex number, whose imaginary part is in `turns`.
    """

    kernels: np.ndarray
    turns: np.ndarray


@compiled
def _advance(
    sweep: _Sweep, poles: np.ndarray, left: Points, a: int, right: Points, passed: int, step: int
) -> int:
    """Move the `sweep` on to left point `a`, and return how many right points it has `passed`.

    With a `step` of 1 those are the first ones, up to the same time. With -1 they are the others.
    """
    size, time, replicate = len(right.times), left.times[a], left.replicate[a]
    if passed and (time != left.times[a - step] or replicate != left.replicate[a - step]):
        first, lag = 0 if step > 0 else size - passed, abs(time - left.times[a - step])
        for m in range(len(poles)):
            factor = cmath.exp(poles[m] * lag) * (replicate == left.replicate[a - step])
            real, imaginary = sweep.kernels[m + 1, first:], sweep.turns[m + 1, first:]
            for b in range(passed):
                x = factor.real * real[b] - factor.imag * imaginary[b]
                y = factor.imag * real[b] + factor.real * imaginary[b]
                is_kept = abs(x) + abs(y) > _NEGLIGIBLE
                real[b], imaginary[b] = x if is_kept else 0.0, y if is_kept else 0.0
    while passed < size:
        b = passed if step > 0 else size - 1 - passed
        is_together = right.replicate[b] == replicate
        if (right.times[b] <= time if is_together else right.replicate[b] < replicate) != (
            step > 0
        ):
            break
        sweep.kernels[0, b], passed = 1.0, passed + 1
        for m in range(len(poles)):
            start = complex(1, poles[m].real / poles[m].imag if poles[m].imag else 0) * is_together
            now = start * cmath.exp(poles[m] * abs(time - right.times[b]))
            sweep.kernels[m + 1, b], sweep.turns[m + 1, b] = now.real, now.imag
    errors, visit = sweep.kernels[-1], left.visit[a]
    for b in range(size):
        errors[b] = right.visit[b] == visit
    return passed


@compiled
def covariance(
    layout: Layout, matrix: np.ndarray, left: Points, right: Points, is_lower: bool
) -> np.ndarray:
    """Of shape (N, N'), from the block diagonal `matrix` of all the scales.

    Of points with themselves, it is enough that the triangle which `is_lower` is filled in.
    """
    (rows, scale, starts, poles), size = layout, len(right.times)
    reach, column = np.empty((len(matrix), size)), np.empty(len(matrix))
    for b in range(size):
        column[:] = 0.0
        for c in range(len(scale)):
            load, first, stop = right.loadings[b, c], starts[scale[c]], starts[scale[c] + 1]
            own, row = column[first:stop], matrix[rows[c, right.variable[b]], first:stop]
            for k in range(len(own) if load else 0):
                own[k] += load * row[k]
        for k in range(len(column)):
            reach[k, b] = column[k]
    total = np.zeros((len(left.times), size))
    sweep = _Sweep(np.zeros((len(starts) - 1, size)), np.zeros((len(starts) - 1, size)))
    for step in range(1, 0 if is_lower else -2, -2):
        passed = np.int64(0)
        for place in range(len(total)):
            a = place if step > 0 else len(total) - 1 - place
            passed = _advance(sweep, poles, left, a, right, passed, step)
            first = 0 if step > 0 else size - passed
            for c in range(len(scale)):
                load, row, m = left.loadings[a, c], rows[c, left.variable[a]], scale[c]
                for b in range(np.uint64(first), np.uint64(first + passed if load else 0)):
                    total[a, b] += load * reach[row, b] * sweep.kernels[m, b]
    return total


@compiled
def add_moments(
    sums: np.ndarray, layout: Layout, points: Points, solved: np.ndarray, inverse: np.ndarray
) -> None:
    """Add to the (2, M, M) `sums` what, with its transpose, makes each scale's matrices S and E.

    With the covariance V, and the `solved` residuals a = inverse(V) r, these sum ``a a'`` and the
    `inverse` of V, each times the kernel and both points' loadings. The log likelihood has the
    derivative (S - E) / 2 in the scale's matrix.
    """
    (rows, scale, starts, poles), size, passed = layout, len(solved), np.int64(0)
    reach, column = np.zeros((2, sums.shape[1], size)), np.empty(sums.shape[1])
    sweep = _Sweep(np.zeros((len(starts) - 1, size)), np.zeros((len(starts) - 1, size)))
    for a in range(size):
        passed = _advance(sweep, poles, points, a, points, passed, np.int64(1))
        for c in range(len(scale)):
            load, row, m = points.loadings[a, c], rows[c, points.variable[a]], scale[c]
            outer = load * solved[a]
            for b in range(a if load else 0):
                reach[0, row, b] += outer * solved[b] * sweep.kernels[m, b]
            for b in range(a if load else 0):
                reach[1, row, b] += load * inverse[a, b] * sweep.kernels[m, b]
            reach[0, row, a] += outer * solved[a] / 2
            reach[1, row, a] += load * inverse[a, a] / 2
    for half in range(2):
        for b in range(size):
            for k in range(len(column)):
                column[k] = reach[half, k, b]
            for c in range(len(scale)):
                load, first, stop = points.loadings[b, c], starts[scale[c]], starts[scale[c] + 1]
                own, total = column[first:stop], sums[half, rows[c, points.variable[b]], first:stop]
                for k in range(len(own) if load else 0):
                    total[k] += load * own[k]


@compiled
def squared_kernels(layout: Layout, points: Points) -> np.ndarray:
    """Each scale's sum of the squared correlations between all pairs of these `points`."""
    shape, passed = (len(layout.starts) - 1, len(points.times)), np.int64(0)
    sweep, sums = _Sweep(np.zeros(shape), np.zeros(shape)), np.zeros(shape[0])
    for a in range(shape[1]):
        passed = _advance(sweep, layout.poles, points, a, points, passed, np.int64(1))
        for m in range(shape[0]):
            for b in range(a + 1):
                sums[m] += (1 + (b < a)) * sweep.kernels[m, b] ** 2
    return sums


def variances(layout: Layout, matrix: np.ndarray, points: Points) -> np.ndarray:
    """The diagonal of the `covariance` of points with themselves."""
    total = np.empty(len(points.times))
    for k in np.unique(points.variable):
        rows, own = layout.rows[:, k], points.variable == k
        total[own] = np.vecdot(points.loadings[own] @ matrix[rows][:, rows], points.loadings[own])
    return total
