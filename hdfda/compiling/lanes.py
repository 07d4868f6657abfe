"""Eight numbers that compiled code treats as one, so that each operation is one instruction.

Lanes add, subtract, multiply and divide, with each other and with plain numbers. The bodies of the
first four functions say in NumPy what they do; `vectors` has the instructions that Numba uses.
"""

import math
from typing import Any

import numpy as np

from hdfda.compiling.functions import inner

WIDTH = 8
Lanes = Any

_REACH, _HALVINGS = 40.0, 6
_ROUNDER = 1.5 * 2.0**52  # added and taken off, it leaves the nearest whole number


def lanes(array: np.ndarray) -> Any:
    """A view of a C-contiguous `array` of floats, whose last axis of length WIDTH becomes lanes."""
    return array


def spread(number: float) -> Lanes:
    """The same number in every lane."""
    return np.full(WIDTH, number)


def larger(first: Lanes, second: Lanes) -> Lanes:
    """Lane by lane."""
    return np.maximum(first, second)


def total(x: Lanes) -> float:
    """The sum over the lanes."""
    return x.sum()


@inner(allocates=True)
def aligned(shape: tuple[int, int, int]) -> np.ndarray:
    """An empty array with this `shape` and then lanes, none of which straddles two cache lines."""
    size = shape[0] * shape[1] * shape[2] * WIDTH
    spare = np.empty(size + WIDTH)
    start = -(np.int64(spare.ctypes.data) // spare.itemsize) % WIDTH
    return spare[start : start + size].reshape((shape[0], shape[1], shape[2], WIDTH))


@inner
def expm1(x: Lanes) -> Lanes:
    """``exp(x) - 1``, for x held within 40 of zero: Taylor's series at x / 64, then doubling."""
    small = -larger(-larger(x, -_REACH), -_REACH) * 0.5**_HALVINGS
    series = spread(1.0)
    for power in range(12, 1, -1):
        series = 1 + series * (small * (1 / power))
    rise = series * small
    for _ in range(_HALVINGS):
        rise *= 2 + rise
    return rise


@inner
def cos_and_sin(x: Lanes) -> tuple[Lanes, Lanes]:
    """By Taylor's series at an eighth of the angle, then doubling."""
    turns = (x * (0.5 / math.pi) + _ROUNDER) - _ROUNDER
    small = (x - turns * (2 * math.pi)) * 0.125
    cosine, sine, square = spread(1.0), spread(1.0), small * small
    for power in range(12, 0, -2):
        cosine = 1 - cosine * (square * (1 / (power * (power - 1))))
        sine = 1 - sine * (square * (1 / (power * (power + 1))))
    sine *= small
    for _ in range(3):
        cosine, sine = 1 - 2 * sine * sine, 2 * sine * cosine
    return cosine, sine
