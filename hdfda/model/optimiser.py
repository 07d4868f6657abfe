"""Quasi-Newton ascent, with a test of convergence in the objective's own unit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hdfda.compiling import inner

_ENOUGH_RISE = 1e-4  # of what the slope promises: Armijo's condition
_MOST_SHORTENINGS = 30
_QUIET_STEPS = 3


class Maximum(NamedTuple):
    """Where the ascent ended, with its estimate of minus the inverse Hessian there."""

    point: np.ndarray
    value: float
    covariance: np.ndarray
    iterations: int
    converged: bool


@inner(allocates=True)
def maximise(
    evaluate: Callable[[Any, np.ndarray], tuple[float, np.ndarray]],
    objective: Any,
    starts: np.ndarray,
    covariance: np.ndarray,
    reach: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> Maximum:
    """Raise the `objective` by the BFGS method. `evaluate` gives its value and gradient.

    It sets out from the best row of `starts`. `covariance` is a first guess of minus the inverse
    Hessian, which is updated in place, and no step moves a coordinate by more than its `reach`. The
    ascent has converged when three steps in a row promise less than `tolerance`. SciPy's BFGS tests
    the gradient instead, whose size depends on the coordinates, and has no such bound on a step.
    """
    point, value, gradient, quiet = starts[0], -np.inf, np.full(len(reach), np.nan), 0
    for k in range(len(starts)):
        new_value, new_gradient = evaluate(objective, starts[k])
        if new_value > value:
            point, value, gradient = starts[k], new_value, new_gradient
    for iteration in range(max_iterations):
        step = _times(covariance, gradient)
        promise, length = _dot(step, gradient), 1.0
        quiet = quiet + 1 if promise < tolerance else 0
        if quiet == _QUIET_STEPS or promise < 1e-3 * tolerance:
            return Maximum(point, value, covariance, iteration, True)
        for k in range(len(step)):
            length = reach[k] / abs(step[k]) if length * abs(step[k]) > reach[k] else length
        for _ in range(_MOST_SHORTENINGS):
            new_point = _combined(1.0, point, length, step)
            new_value, new_gradient = evaluate(objective, new_point)
            rise = new_value - value
            if rise >= _ENOUGH_RISE * length * promise:
                break
            best = 0.5 * length * promise / (length * promise - rise)  # of the fitted parabola
            length *= best if best > 0.1 else 0.1
        else:
            return Maximum(point, value, covariance, iteration, promise < tolerance)
        # Powell's damping keeps the matrix definite where the objective is not concave.
        change = _combined(1.0, gradient, -1.0, new_gradient)
        curvature, assumed = length * _dot(step, change), length**2 * promise
        if curvature < 0.2 * assumed:
            share = 0.8 * assumed / (assumed - curvature)
            change = _combined(share, change, (1 - share) * length, gradient)
            curvature = 0.2 * assumed
        pulled = _times(covariance, change)
        stretch = 0.5 * length * (1 + _dot(pulled, change) / curvature)
        half = _combined(stretch * length / curvature, step, -length / curvature, pulled)
        for a in range(len(step)):
            for b in range(len(step)):
                covariance[a, b] += half[a] * step[b] + step[a] * half[b]
        point, value, gradient = new_point, new_value, new_gradient
    return Maximum(point, value, covariance, max_iterations, False)


# Numba takes seconds to compile NumPy's own operators, and these take none.
@inner
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    product = 0.0
    for k in range(len(left)):
        product += left[k] * right[k]
    return product


@inner(allocates=True)
def _times(symmetric: np.ndarray, vector: np.ndarray) -> np.ndarray:
    product = np.zeros(len(vector))
    for a in range(len(vector)):
        for b in range(len(vector)):
            product[b] += symmetric[a, b] * vector[a]
    return product


@inner(allocates=True)
def _combined(a: float, x: np.ndarray, b: float, y: np.ndarray) -> np.ndarray:
    combination = np.empty(len(x))
    for k in range(len(x)):
        combination[k] = a * x[k] + b * y[k]
    return combination
