"""Quasi-Newton ascent, with a test of convergence in the objective's own unit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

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


def maximise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    starts: list[np.ndarray],
    covariance: np.ndarray,
    reach: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> Maximum:
    """Raise the `objective`, which returns its value and gradient, by the BFGS method.

    It sets out from the best of the `starts`. `covariance` is a first guess of minus the inverse
    Hessian, and no step moves a coordinate by more than its `reach`. The ascent has converged when
    three steps in a row promise less than `tolerance`. SciPy's BFGS tests the gradient instead,
    whose size depends on the coordinates, and has no such bound on a step.
    """
    covariance, quiet = covariance.copy(), 0
    tried = [(*objective(own), own) for own in starts]
    value, gradient, point = max(tried, key=lambda own: np.nan_to_num(own[0], nan=-np.inf))
    for iteration in range(max_iterations):
        step = covariance @ gradient
        promise = float(step @ gradient)
        quiet = quiet + 1 if promise < tolerance else 0
        if quiet == _QUIET_STEPS or promise < 1e-3 * tolerance:
            return Maximum(point, value, covariance, iteration, True)
        length = 1 / max((abs(step) / reach).max(), 1.0)
        for _ in range(_MOST_SHORTENINGS):
            new_value, new_gradient = objective(point + length * step)
            rise = new_value - value
            if rise >= _ENOUGH_RISE * length * promise:
                break
            best = 0.5 * length * promise / (length * promise - rise)  # of the fitted parabola
            length *= best if best > 0.1 else 0.1
        else:
            return Maximum(point, value, covariance, iteration, promise < tolerance)
        step *= length
        change = gradient - new_gradient
        point, value, gradient = point + step, new_value, new_gradient
        # Powell's damping keeps the matrix definite where the objective is not concave.
        curvature, assumed = float(step @ change), length**2 * promise
        if curvature < 0.2 * assumed:
            share = 0.8 * assumed / (assumed - curvature)
            change = share * change + (1 - share) * length * (gradient + change)
            curvature = 0.2 * assumed
        pulled = covariance @ change
        half = (0.5 * (1 + pulled @ change / curvature) * step - pulled) / curvature
        update = half[:, None] * step
        covariance += update + update.T
    return Maximum(point, value, covariance, max_iterations, False)
