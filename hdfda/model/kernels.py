"""The stationary processes in every curve, as states that the Kalman filter can carry.

An Ornstein-Uhlenbeck process is rough: its correlation at lag u is ``exp(-rate u)``. A damped
oscillator is smooth: ``exp(-d u) (cos(w u) + d sin(w u) / w)``, with the decay ``d = speed
cos(angle)`` and the frequency ``w = speed sin(angle)``. At the angle 0 that is the Matern
correlation of order 3/2, and near a right angle it is a lasting rhythm.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.data.sample import Sample
from hdfda.model.compiling import compiled
from hdfda.model.kalman import PAIRS, Rows

SEEN_STATES = np.array([0, *range(1, 2 * PAIRS, 2)])  # each pair's second state is a velocity


@dataclass(frozen=True)
class Kernel:
    """The time scales of the rough process and of the oscillators, on the model's clock."""

    rate: float
    speeds: tuple[float, ...]
    angles: tuple[float, ...]

    def transitions(self, gaps: np.ndarray, n_within: int) -> np.ndarray:
        """The table of `kalman.System`. ``gaps[0]`` stands for the start of a replicate.

        The first `n_within` states last for one replicate.
        """
        table = _transitions(gaps, self._tangents(gaps), self._fading(gaps), self._table, n_within)
        table[0] = 0.0
        return table

    def gradient(self, gaps: np.ndarray, by_move: np.ndarray) -> np.ndarray:
        """Derivatives in the log rate, log speeds and log angles, from `kalman.gradient`'s."""
        return _gradient(gaps, self._tangents(gaps), by_move, self.rate, self._table)

    def correlations(self, lags: np.ndarray) -> np.ndarray:
        """Of each process, of shape (3, n_lags), for `lags` of 0 or more."""
        table = _transitions(lags, self._tangents(lags), self._fading(lags), self._table, 0)
        return table[:, [0, *range(1, 4 * PAIRS, 4)]].T

    def drift(self) -> np.ndarray:
        """The matrix A of the states' equation ``ds = A s dt + noise``."""
        from scipy.linalg import block_diag

        pairs = ([[0.0, speed], [-speed, -2 * decay]] for speed, _, decay, _ in self._table)
        return block_diag(-self.rate, *pairs)

    @cached_property
    def _table(self) -> np.ndarray:
        """A row an oscillator: its speed, angle, decay and frequency."""
        pairs = zip(self.speeds, self.angles, strict=True)
        return np.array([(s, a, s * math.cos(a), s * math.sin(a)) for s, a in pairs])

    def _tangents(self, lags: np.ndarray) -> np.ndarray:
        """Of half of each phase: NumPy has them many times as fast as sines and cosines."""
        return np.tan(0.5 * self._table[:, 3:] * lags)

    def _fading(self, lags: np.ndarray) -> np.ndarray:
        return np.exp(np.array([-self.rate, *-self._table[:, 2]])[:, None] * lags)


@compiled
def _wave(tangent: float, frequency: float) -> tuple[float, float]:
    """``cos(w u)`` and ``sin(w u) / w``, from the tangent of half the phase."""
    share = 2 / (1 + tangent * tangent)
    return share - 1, share * tangent / frequency


@compiled
def _transitions(
    gaps: np.ndarray, tangents: np.ndarray, fading: np.ndarray, pairs: np.ndarray, n_within: int
) -> np.ndarray:
    table = np.ones((len(gaps), n_within + 1 + 4 * PAIRS))
    for i in range(len(gaps)):
        table[i, n_within] = fading[0, i]
        for k in range(PAIRS):
            speed, decay, first = pairs[k, 0], pairs[k, 2], n_within + 1 + 4 * k
            cosine, sine = _wave(tangents[k, i], pairs[k, 3])
            cosine, sine = cosine * fading[k + 1, i], sine * fading[k + 1, i]
            table[i, first], table[i, first + 1] = cosine + decay * sine, speed * sine
            table[i, first + 2], table[i, first + 3] = -speed * sine, cosine - decay * sine
    return table


@compiled
def _gradient(
    gaps: np.ndarray, tangents: np.ndarray, by_move: np.ndarray, rate: float, pairs: np.ndarray
) -> np.ndarray:
    """Each parameter's ``dF inverse(F)``, summed against `by_move`."""
    gradient, rough = np.zeros(1 + 2 * PAIRS), by_move.shape[1] - 4 * PAIRS - 1
    for i in range(len(gaps)):
        gradient[0] -= rate * gaps[i] * by_move[i, rough]
        for k in range(PAIRS):
            speed, angle, decay, frequency = pairs[k, 0], pairs[k, 1], pairs[k, 2], pairs[k, 3]
            cosine, sine = _wave(tangents[k, i], frequency)
            first = rough + 1 + 4 * k
            p, q = by_move[i, first], by_move[i, first + 1]
            r, s = by_move[i, first + 2], by_move[i, first + 3]
            turning = decay * (p - s) + speed * (q - r)
            gradient[1 + k] += gaps[i] * (turning - decay * (p + s))
            gradient[1 + PAIRS + k] += angle * (
                decay / frequency * (gaps[i] - sine * cosine) * turning
                + frequency * (gaps[i] * (p + s) - sine * cosine * (p - s))
                + frequency * speed * sine**2 * (q + r)
            )
    return gradient


class Schedule(NamedTuple):
    """When some subjects were seen, in the form that the filter takes.

    Attributes
    ----------
    rows : Rows
    times, gaps : ndarray
        The distinct times; and a zero for the start of a replicate, then the distinct gaps.
    """

    rows: Rows
    times: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Schedule":
        """For the `sample` of some `Observations`."""
        time, times = pd.factorize(sample.times)
        steps = np.where(continues(sample), np.diff(sample.times), -1.0)
        gap, gaps = pd.factorize(np.append(-1.0, steps)[: max(len(sample), 1)])
        gaps[0] = 0.0
        order = np.argsort(-sample.counts, kind="stable")[: np.count_nonzero(sample.counts)]
        offsets = np.append(0, np.cumsum(sample.counts))
        counts = sample.values[2:].flatten()
        return cls(Rows(offsets, order, time, gap[: len(sample)], counts), times, gaps)


def series_of(sample: Sample) -> np.ndarray:
    """Each row's number among the curves, where every replicate is a curve of its own."""
    return np.append(0, np.cumsum(~continues(sample)))


def continues(sample: Sample) -> np.ndarray:
    """Whether each row but the first is of the same subject and replicate as the one before it."""
    if sample.replicate is None:
        return sample.follows
    return sample.follows & (sample.replicate[1:] == sample.replicate[:-1])
