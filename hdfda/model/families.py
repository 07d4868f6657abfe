"""What kind of value a variable takes, and what each such value says of its latent one.

A family turns a value into an interval on the data's own scale. The fitted `Transformation` then
takes the interval's ends to the latent scale, so nothing else in the model knows a family by name.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hdfda.arrays import Frozen, quantiles, rounded_outwards
from hdfda.data.sample import Sample

_MOST_GRADES, _USUAL_SETTINGS, _MOST_LEVELS = 15, 8, 60
_HEAP = 0.05  # this share of equal values at one end of the range marks a limit
_SMALL_COUNT = 5
_EXACT_COUNTS = 12  # larger counts are averaged as if they were continuous
_CELLS = 24
_STEPS = 8  # to a doubling, for the end nodes of counts


@dataclass(frozen=True, eq=False, repr=False)
class Family(Frozen):
    """A continuous value is exact, unless it is past a limit.

    Attributes
    ----------
    least, most : float
        What the variable can be.
    levels : ndarray
        The values that stand for an interval. Here, an end of the range at which values heap.
    """

    least: float
    most: float
    levels: np.ndarray

    name: ClassVar[str] = "continuous"
    is_continuous: ClassVar[bool] = True
    is_flexible: ClassVar[bool] = True  # whether the transformation and the tails are fitted
    has_scale: ClassVar[bool] = True  # whether values say how large the latent error is
    has_course: ClassVar[bool] = True  # whether that may change with time

    @classmethod
    def of(cls, sample: Sample) -> "Family":
        """Learn the limits."""
        values = sample.values if sample.censored is None else sample.values[sample.censored == 0]
        low, high = sample.values.min(), sample.values.max()
        enough = max(_HEAP * len(sample), 5)
        heaps = [
            end
            for end in (low, high)
            if np.count_nonzero(values == end) >= enough
            and (np.ptp(sample.subject[sample.values == end]) or not np.ptp(sample.subject))
        ]
        least = low if low in heaps else 0.0 if low >= 0 else -np.inf
        return cls(float(least), float(high) if high in heaps else np.inf, np.array(heaps))

    @staticmethod
    def refuses(values: np.ndarray) -> tuple[np.ndarray, str]:
        """Mark the `values` that no variable of this family can have, and say what it takes."""
        return np.zeros(len(values), bool), ""

    def admits(self, values: np.ndarray) -> np.ndarray:
        """Whether the fitted variable can have each of these `values`."""
        return ~self.refuses(values)[0]

    def ends(self, sample: Sample, depth: np.ndarray | float) -> np.ndarray:
        """The lower and upper end of each value's interval, of shape (2, n_observations)."""
        ends = self.interval(sample.values) / depth
        if sample.censored is not None:
            ends[0, sample.censored < 0], ends[1, sample.censored > 0] = -np.inf, np.inf
        return ends

    def versions(self, sample: Sample) -> list["Family"]:
        """The forms of this family that the likelihood chooses among."""
        return [self]

    def nodes(self, ends: np.ndarray) -> np.ndarray:
        """Where the transformation may bend, given the sorted finite `ends` of the data.

        The least and the greatest value are one subject's, so the end nodes lie a little beyond.
        """
        from scipy.special import ndtri

        values, first, counts = np.unique(ends, return_index=True, return_counts=True)
        low, centre, high = quantiles(values, [0.16, 0.5, 0.84])
        outer = rounded_outwards(values)
        if values[0] > 0:  # a power needs it to stay so
            outer[0] = min(np.exp(rounded_outwards(np.log(values))[0]), values[0])
        values[[0, -1]] = np.clip(outer, self.least, self.most)
        # Normal scores alone would leave a far tail to one cell.
        place = ndtri((first + counts / 2) / len(ends))
        place += np.arcsinh(2 * (values - centre) / (high - low))
        return np.interp(np.linspace(place[0], place[-1], _CELLS + 1), place, values)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """The value whose interval holds each of these numbers."""
        return np.clip(values, self.least, self.most)

    def steps(self) -> tuple[np.ndarray, np.ndarray, float, float]:
        """`rounded` as the places and sizes of its jumps, and the range in which it has slope 1."""
        return np.empty(0), np.empty(0), self.least, self.most

    def interval(self, values: np.ndarray) -> np.ndarray:
        """The ends, (2, n_values), of the numbers that are recorded as these `values`."""
        ends = np.array([values, values])
        if self.least in self.levels:
            ends[:, values <= self.least] = [[-np.inf], [self.least]]
        if self.most in self.levels:
            ends[:, values >= self.most] = [[self.most], [np.inf]]
        return ends


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian(Family):
    """The linear mixed model: no transformation, no heavy tails and no limits."""

    name = "gaussian"
    is_flexible = False

    @classmethod
    def of(cls, sample: Sample) -> Family:
        """There is nothing to learn."""
        return cls(-np.inf, np.inf, np.empty(0))


@dataclass(frozen=True, eq=False, repr=False)
class Ordinal(Family):
    """A grade, one of `levels`, lies between two thresholds."""

    name = "ordinal"
    is_continuous = False

    @classmethod
    def of(cls, sample: Sample) -> Family:
        """Learn the levels."""
        levels = np.unique(sample.values)
        return (cls if len(levels) > 2 else Binary)(float(levels[0]), float(levels[-1]), levels)

    @staticmethod
    def refuses(values: np.ndarray) -> tuple[np.ndarray, str]:
        """See `Family.refuses`."""
        return _beyond_the_commonest(values, _MOST_LEVELS)

    def admits(self, values: np.ndarray) -> np.ndarray:
        """See `Family.admits`. A new grade counts as the nearest known one.

        A short scale has known ends. A dial may go past the settings that were seen.
        """
        is_dial = len(self.levels) > _MOST_GRADES
        return is_dial | (values >= self.least) & (values <= self.most)

    def nodes(self, ends: np.ndarray) -> np.ndarray:
        """See `Family.nodes`."""
        return self._cuts

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """See `Family.rounded`."""
        return self.levels[np.searchsorted(self._cuts, values)]

    def steps(self) -> tuple[np.ndarray, np.ndarray, float, float]:
        """See `Family.steps`."""
        return self._cuts, np.diff(self.levels), self.most, self.most

    @property
    def _cuts(self) -> np.ndarray:
        return (self.levels[1:] + self.levels[:-1]) / 2

    def interval(self, values: np.ndarray) -> np.ndarray:
        """See `Family.interval`."""
        cuts = np.concatenate([[-np.inf], self._cuts, [np.inf]])
        return cuts[np.searchsorted(self._cuts, values) + np.array([[0], [1]])]


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Ordinal):
    """A yes or no, in any two codes, is a grade with one threshold: a probit model."""

    name = "binary"
    has_scale = has_course = False

    @staticmethod
    def refuses(values: np.ndarray) -> tuple[np.ndarray, str]:
        """See `Family.refuses`."""
        return _beyond_the_commonest(values, 2)

    def admits(self, values: np.ndarray) -> np.ndarray:
        """See `Family.admits`."""
        return np.isin(values, self.levels)

    def nodes(self, ends: np.ndarray) -> np.ndarray:
        """See `Family.nodes`."""
        return self.levels


@dataclass(frozen=True, eq=False, repr=False)
class Count(Family):
    """A count is a rate times the sample's depth, rounded. Zero takes every lower latent value.

    This form suits any dispersion, and any share of zeros.
    """

    name = "count"
    is_continuous = False

    @classmethod
    def of(cls, sample: Sample) -> Family:
        """Counts have no limits to learn."""
        return cls(0.0, np.inf, np.empty(0))

    @staticmethod
    def refuses(values: np.ndarray) -> tuple[np.ndarray, str]:
        """See `Family.refuses`."""
        return (values < 0) | (values != np.round(values)), "whole numbers of 0 or more"

    def nodes(self, ends: np.ndarray) -> np.ndarray:
        """See `Family.nodes`."""
        steps = _STEPS * np.log2(ends[[0, -1]])
        first, last = np.exp2(np.array([np.floor(steps[0]), np.ceil(steps[1])]) / _STEPS)
        return first * max(last / first, 2.0) ** (np.arange(_CELLS + 1) / _CELLS)

    def versions(self, sample: Sample) -> list[Family]:
        """See `Family.versions`."""
        is_censored = sample.censored is not None and sample.censored.any()
        return [self] if is_censored else [Poisson(self.least, self.most, self.levels), self]

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """See `Family.rounded`."""
        return np.round(np.maximum(values, 0.0))

    def steps(self) -> tuple[np.ndarray, np.ndarray, float, float]:
        """See `Family.steps`."""
        cuts = np.arange(_EXACT_COUNTS + 1) + 0.5
        return cuts, np.append(np.ones(_EXACT_COUNTS), 0.5), cuts[-1], np.inf

    def interval(self, values: np.ndarray) -> np.ndarray:
        """See `Family.interval`."""
        return np.array([np.where(values > 0, values - 0.5, -np.inf), values + 0.5])


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Count):
    """A count is Poisson, and the latent value is the log of its rate over the sample's depth.

    Its dispersion is constant. One that changed would be free wherever the counts are zero, and the
    expected count grows exponentially with it.
    """

    is_flexible = has_course = False

    def ends(self, sample: Sample, depth: np.ndarray | float) -> np.ndarray:
        """The latent value at which the rate is 1, twice, and the count; (3, n_observations)."""
        unit = np.broadcast_to(-np.log(depth), len(sample))
        return np.array([unit, unit, sample.values])


FAMILIES: dict[str, type[Family]] = {
    own.name: own for own in (Family, Gaussian, Binary, Ordinal, Count)
}


def likeliest_family(values: np.ndarray, has_depth: bool) -> type[Family]:
    """The family that these values look like."""
    levels, counts = np.unique(values, return_counts=True)
    is_whole = not Count.refuses(levels)[0].any()
    if is_whole and has_depth:
        return Count
    if len(levels) <= min(_MOST_GRADES, max(len(values) / 5, 2)):
        # Counts thin out towards their largest, where a scale of grades just ends.
        is_open = is_whole and levels[0] == 0 and counts[-1] < 0.02 * len(values)
        return Binary if len(levels) == 2 else Count if is_open else Ordinal
    if is_whole and np.mean(values <= _SMALL_COUNT) >= _HEAP:
        return Count
    # A dial with a few usual settings has no density, however many others are seen now and then.
    inner = counts[1:-1]
    is_heaped = inner.sum() ** 2 < _USUAL_SETTINGS * (inner @ inner) and inner.mean() >= 10
    return Ordinal if is_heaped and len(levels) <= _MOST_LEVELS else Family


def _beyond_the_commonest(values: np.ndarray, most: int) -> tuple[np.ndarray, str]:
    levels, counts = np.unique(values, return_counts=True)
    commonest = levels[np.argsort(-counts, kind="stable")[:most]]
    return ~np.isin(values, commonest), f"at most {most} different values"
