"""The stationary processes in every curve, as states that the Kalman filter can carry.

An Ornstein-Uhlenbeck process is rough: its correlation at lag u is ``exp(-rate u)``. A damped
oscillator is smooth: ``exp(-d u) (cos(w u) + d sin(w u) / w)``, with the decay ``d = speed
cos(angle)`` and the frequency ``w = speed sin(angle)``. At the angle 0 that is the Matern
correlation of order 3/2, and near a right angle it is a lasting rhythm.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.compiling.lanes import Lanes, cos_and_sin, expm1

PAIRS = 2  # the oscillators, each with a position and a velocity
N_STATES = 1 + 2 * PAIRS
SEEN_STATES = (0, *range(1, N_STATES, 2))

# What is kept of a move between two rows: the gap; 1 if they are of one replicate, and else 0; and
# the rough process's correlation. Then for each oscillator its block of the transition matrix, row
# by row, cos(w u), and sin(w u) / w.
GAP, LASTS, _ROUGH, _OSCILLATORS = range(4)
_EACH = 6
MOVE_SIZE = _OSCILLATORS + _EACH * PAIRS


@dataclass(frozen=True)
class Kernel:
    """The time scales of the rough process and of the oscillators, on the model's clock."""

    rate: float
    speeds: tuple[float, ...]
    angles: tuple[float, ...]

    def correlations(self, lags: np.ndarray) -> np.ndarray:
        """Of each process, of shape (3, n_lags), for `lags` of 0 or more."""
        _, _, decay, frequency = kernel_table(np.array(self.scales)).T[..., None]
        phases = frequency * lags
        return np.exp(-decay * lags) * (
            np.cos(phases) + (frequency > 0) * decay * lags * np.sinc(phases / np.pi)
        )

    def drift(self) -> np.ndarray:
        """The matrix A of the states' equation ``ds = A s dt + noise``."""
        from scipy.linalg import block_diag

        table = kernel_table(np.array(self.scales))[1:]
        pairs = ([[0.0, speed], [-speed, -2 * decay]] for speed, _, decay, _ in table)
        return block_diag(-self.rate, *pairs)

    @property
    def scales(self) -> tuple[float, ...]:
        """The rate, the speeds and the angles."""
        return self.rate, *self.speeds, *self.angles


@inner(allocates=True)
def kernel_table(scales: np.ndarray) -> np.ndarray:
    """A row a process, the rough one first: its speed, angle, decay and frequency."""
    table = np.empty((1 + PAIRS, 4))
    for k in range(1 + PAIRS):
        speed, angle = scales[k], scales[k + PAIRS] if k else 0.0
        table[k, 0], table[k, 1] = speed, angle
        table[k, 2], table[k, 3] = speed * math.cos(angle), speed * math.sin(angle)
    return table


@inner
def complete_move(move: Any, table: np.ndarray) -> None:
    """Fill in the lanes of a `move` whose first two entries are there."""
    gap, lasts = move[GAP], move[LASTS]
    move[_ROUGH] = lasts + lasts * expm1(-table[0, 2] * gap)
    for k in range(1, 1 + PAIRS):
        speed, decay, frequency = table[k, 0], table[k, 2], table[k, 3]
        first, fading = _OSCILLATORS + _EACH * (k - 1), lasts + lasts * expm1(-decay * gap)
        cosine, sine = cos_and_sin(frequency * gap)
        sine *= 1 / frequency
        move[first + 4], move[first + 5] = cosine, sine
        cosine, sine = cosine * fading, sine * fading
        move[first], move[first + 1] = cosine + decay * sine, speed * sine
        move[first + 2], move[first + 3] = -speed * sine, cosine - decay * sine


@inner
def apply_move(x: Any, move: Any, n_static: int, m: int, transposed: bool) -> None:
    """Multiply the first `m` rows of `x` by the transition matrix F, or by its transpose."""
    rough, width = m - N_STATES, x.shape[1]
    for a in range(n_static, rough + 1):
        kept = move[_ROUGH] if a == rough else move[LASTS]
        for b in range(width):
            x[a, b] *= kept
    for k in range(PAIRS):
        a, first = rough + 1 + 2 * k, _OSCILLATORS + _EACH * k
        p, q = move[first], move[first + 1 + transposed]
        r, s = move[first + 2 - transposed], move[first + 3]
        for b in range(width):
            u, v = x[a, b], x[a + 1, b]
            x[a, b], x[a + 1, b] = p * u + q * v, r * u + s * v


@inner
def add_slopes(by_scale: Any, states: Any, adjoint: Any, move: Any, table: np.ndarray) -> None:
    """Add the derivatives, through one `move`, in the log rate, log speeds and log angles.

    Each is its ``dF inverse(F)``, summed against the derivatives in E of ``(I + E) F``.
    """
    gap, rough = move[GAP], len(states) - N_STATES
    by_scale[0] -= table[0, 0] * gap * _by_entry(states, adjoint, rough, rough)
    for k in range(1, 1 + PAIRS):
        speed, angle, decay, frequency = table[k, 0], table[k, 1], table[k, 2], table[k, 3]
        a, first = rough + 2 * k - 1, _OSCILLATORS + _EACH * (k - 1)
        p, q = _by_entry(states, adjoint, a, a), _by_entry(states, adjoint, a, a + 1)
        r, s = _by_entry(states, adjoint, a + 1, a), _by_entry(states, adjoint, a + 1, a + 1)
        cosine, sine = move[first + 4], move[first + 5]
        turning = decay * (p - s) + speed * (q - r)
        by_scale[k] += gap * (turning - decay * (p + s))
        by_scale[PAIRS + k] += angle * (
            decay / frequency * (gap - sine * cosine) * turning
            + frequency * (gap * (p + s) - sine * cosine * (p - s))
            + frequency * speed * sine * sine * (q + r)
        )


@inner
def _by_entry(states: Any, adjoint: Any, a: int, b: int) -> Lanes:
    m = len(states)
    half = 0.5 * adjoint[a, m] * states[b, m]
    for c in range(m):
        half -= adjoint[a, c] * states[b, c]
    return 2 * half


@compiled
def add_process_covariance(
    covariance: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    times: np.ndarray,
    nodes: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Carry the processes from each of the left `times` to the sorted right ones, the `nodes`.

    An oscillator's correlation at lag u is the real part of ``(1 - i d / w) exp((i w - d) u)``. So
    a pair costs one product for each process, and no exponential.
    """
    table, rate, size = kernel_table(scales), scales[0], len(nodes)
    slow, fast = complex(-table[1, 2], table[1, 3]), complex(-table[2, 2], table[2, 3])
    fading, turns = np.empty(size + 1), np.empty((2, size + 1), np.complex128)
    for k in range(size + 1):  # from node k - 1 to node k
        gap = nodes[k] - nodes[k - 1] if 0 < k < size else 0.0
        fading[k] = math.exp(-rate * gap)
        turns[0, k], turns[1, k] = cmath.exp(slow * gap), cmath.exp(fast * gap)
    for i in range(len(times)):
        after = 0
        while after < size and nodes[after] < times[i]:
            after += 1
        for side in range(2):
            k = after - 1 + side
            lag = abs(nodes[k] - times[i]) if 0 <= k < size else 0.0
            rough = left[i, 0] * math.exp(-rate * lag)
            one = left[i, 1] * complex(1, slow.real / slow.imag) * cmath.exp(slow * lag)
            two = left[i, 2] * complex(1, fast.real / fast.imag) * cmath.exp(fast * lag)
            while 0 <= k < size:
                covariance[i, columns[k]] += (
                    rough * right[k, 0] + one.real * right[k, 1] + two.real * right[k, 2]
                )
                rough *= fading[k + side]
                one, two = one * turns[0, k + side], two * turns[1, k + side]
                k += 2 * side - 1
