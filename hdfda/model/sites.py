"""What one observation that is not exact says of its normal latent value, compiled."""

import math

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.compiling.lanes import WIDTH, expm1, lanes, spread, total

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_NEGLIGIBLE = 1e-8  # of the peak: the sum over the last eight nodes on either side
_NODES = np.arange(1.0, WIDTH + 1)[None]


@inner
def _mills(x: float) -> float:
    """The normal's upper tail over its density."""
    if x < 30:
        return 0.5 * math.erfc(x / math.sqrt(2)) * math.exp(0.5 * x * x + LOG_ROOT_2PI)
    return (1 - (1 - (3 - 15 / x**2) / x**2) / x**2) / x


@inner
def interval(low: float, high: float) -> tuple[float, float, float]:
    """A standard normal interval's log probability, and each end's density divided by it."""
    flipped = low + high < 0
    near, far = (-high, -low) if flipped else (low, high)
    ratio = math.exp(0.5 * (near - far) * (near + far)) if far < np.inf else 0.0
    if near < 0:
        beyond = math.erfc(far / math.sqrt(2)) if ratio else 0.0
        chance = 0.5 * (math.erfc(near / math.sqrt(2)) - beyond)
        log_chance, at_near = math.log(chance), math.exp(-0.5 * near**2 - LOG_ROOT_2PI) / chance
    else:  # where the probability itself could underflow
        at_near = 1 / (_mills(near) - (ratio * _mills(far) if ratio else 0.0))
        log_chance = -0.5 * near**2 - LOG_ROOT_2PI - math.log(at_near)
    at_far = ratio * at_near
    return (log_chance, at_far, at_near) if flipped else (log_chance, at_near, at_far)


@compiled(is_brief=True)
def poisson(count: float, mean: float, variance: float) -> tuple[float, float, float, float, float]:
    """A count's log probability if its log rate is normal, and four derivatives in the `mean`.

    They come from the log rate's cumulants given the count. The trapezoid rule, outwards from the
    mode, converges geometrically for so smooth a density.
    """
    mode = min(mean + count * variance, max(mean, math.log(count + 0.5)))  # at or above it
    for _ in range(1000):
        rate = math.exp(mode)
        step = (count - rate - (mode - mean) / variance) / (rate + 1 / variance)
        mode += step
        if not abs(step) > 1e-4:
            break
    rate, score = math.exp(mode), count - (mode - mean) / variance
    width = 0.8 / math.sqrt(rate + 1 / variance + 3.0)
    mass = first = second = third = fourth = spread(0.0)
    for step in (width, -width):
        x = lanes(_NODES)[0] * step
        for _ in range(int(25 / width)):
            term = 1 + expm1(x * (score - 0.5 / variance * x) - rate * expm1(x))
            square = x * x
            mass, first, second = mass + term, first + term * x, second + term * square
            third, fourth = third + term * square * x, fourth + term * square * square
            if not total(term) > _NEGLIGIBLE:
                break
            x += WIDTH * step
    peak = count * mode - rate - math.lgamma(count + 1) - 0.5 * (mode - mean) ** 2 / variance
    whole = 1 + total(mass)
    shift, two = total(first) / whole, total(second) / whole
    three, four = total(third) / whole, total(fourth) / whole
    scatter = two - shift**2
    skew = three - 3 * shift * two + 2 * shift**3
    excess = four - 4 * shift * three + 6 * shift**2 * two - 3 * shift**4 - 3 * scatter**2
    return (
        peak + math.log(whole * width / math.sqrt(variance)) - LOG_ROOT_2PI,
        (mode + shift - mean) / variance,
        (scatter / variance - 1) / variance,
        skew / variance**3,
        excess / variance**4,
    )
