"""What a fitted model says of each variable: bands, and the effect of a curve's level."""

import numpy as np

from hdfda.bands import largest_deviation
from hdfda.errors import check_level
from hdfda.regression.features import N_RAMPS, FlexibleTerms
from hdfda.smoothing.grid import trapezoid_weights


def band(
    estimate: np.ndarray, freed: np.ndarray, level: float, simultaneous: bool = False
) -> np.ndarray:
    """Lower and upper limits that hold a shrunken `estimate`, of shape (2, *estimate.shape).

    ``freed[0]`` is the estimate with its penalty lifted, and the rest are independent terms of its
    error. A `simultaneous` band holds along the last axis, for each row of the first.
    """
    from scipy.special import ndtri

    check_level(level)
    errors, critical = np.linalg.norm(freed[1:], axis=0), ndtri(0.5 + level / 2)
    if simultaneous:
        standardised = freed[1:] / np.where(errors > 0, errors, np.inf)
        largest = [[largest_deviation(own, level)] for own in standardised.swapaxes(0, 1)]
        critical = np.maximum(critical, largest)
    reach = critical * errors
    return np.array(
        [np.minimum(freed[0] - reach, estimate), np.maximum(freed[0] + reach, estimate)]
    )


def level_effects(
    flexible: FlexibleTerms, j: int, functions: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The knots of a variable and their middle, and what a curve that stays at each adds; (q, k).

    `functions`, of shape (q, R), are its coefficient functions. The middle value adds zero.
    """
    middle = np.median(flexible.knots[j])
    values = np.union1d(flexible.knots[j], middle)
    weights = flexible.weights[j, :-1].reshape(2, N_RAMPS, -1).sum(axis=0)
    effects = weights.T @ flexible.ramps(j, values)
    effects += np.outer(functions @ trapezoid_weights(grid), values - middle)
    return values, effects - effects[:, values == middle]
