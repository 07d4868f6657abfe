"""Every observation as a Gaussian one, by expectation propagation under the joint model.

A site is a latent value, and a variance beside the error's. An exact value is its own site, unless
all the subject's other observations speak against it: then it gets the variance that it needs.
"""

import math

import numpy as np

from hdfda.compiling import compiled
from hdfda.model.kalman import LEAST_CURVATURE
from hdfda.model.sites import interval, poisson

# The columns of a table of sites. The last three are the observation, as the Kalman filter has it.
VALUE, VARIANCE, LOWER, UPPER, COUNT = range(5)

_FAR = 5.0  # of its record's standard deviations, from its leave-one-out prediction


@compiled
def excess(solved: np.ndarray, precisions: np.ndarray) -> float:
    """How many times a record's squared leave-one-out residuals pass what chance gives, or 1."""
    squares = np.minimum(solved**2 / precisions, (2 * _FAR) ** 2)  # one wild value does not set it
    return max(squares.sum() / (len(squares) + 4 * math.sqrt(2 * len(squares))), 1.0)


@compiled
def update(sites: np.ndarray, solved: np.ndarray, precisions: np.ndarray) -> bool:
    """Match each site, in place, to its leave-one-out prediction; and say whether any has moved.

    `solved` is inverse(V) times the sites' values, and `precisions` the diagonal of inverse(V).
    """
    has_moved, far = False, _FAR**2 * excess(solved, precisions)
    for site, slope, precision in zip(sites, solved, precisions):  # noqa: B905
        mean, variance = site[VALUE] - slope / precision, 1 / precision - site[VARIANCE]
        variance = max(variance, 1e-9 / precision)
        is_exact = site[LOWER] == site[UPPER] and site[COUNT] < 0
        if is_exact:
            slope, curvature = (site[LOWER] - mean) / variance, 1 / variance
        elif site[COUNT] >= 0:
            _, slope, second, _, _ = poisson(site[COUNT], mean - site[LOWER], variance)
            curvature = -second
        else:
            deviation = math.sqrt(variance)
            low, high = (site[LOWER] - mean) / deviation, (site[UPPER] - mean) / deviation
            _, at_low, at_high = interval(low, high)
            ends = (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0)
            slope = (at_low - at_high) / deviation
            curvature = slope**2 - ends / variance
        curvature = max(curvature, LEAST_CURVATURE / variance)
        value, total = mean + slope / curvature, max(1 / curvature, variance)
        total *= max(slope**2 / curvature / far, 1.0) if is_exact else 1.0
        before = variance + site[VARIANCE]
        has_moved |= abs(total / before - 1) > 0.01 or abs(value - site[VALUE]) > 0.01 * before**0.5
        # All move at once, so each goes half of the way.
        value = (value * before + site[VALUE] * total) / (before + total)
        total = math.sqrt(before * total) if is_exact else 2 * before * total / (before + total)
        site[VALUE], site[VARIANCE] = value, max(total - variance, 0.0)
    return has_moved
