"""What a variable's values can be, as the subjects who reach furthest show it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hdfda.data.sample import Sample

_LEAST_VALUES = 20
_FEWEST_VOUCHERS, _MOST_VOUCHERS = 3, 10
_SUBJECTS_A_VOUCHER = 40
_FEW_SUBJECTS = 10  # among so few the vouchers are ordinary subjects, and the reach is doubled

# In reaches: the distance from the median that enough subjects attain, on one side.
_EXTREME = 2.0
_ABSURD = 10.0
_SCANT = 50.0  # widens the reach where few values differ from the median, as in rare counts

_STEPS_ALLOWED = 2.0
_SKEWED = 1.5  # the ratio of the long tail to the short one, from which the scale is bent
_MOST_CODES = 0.25  # as a share of the values


@dataclass(frozen=True)
class Limits:
    """What one variable's values are judged by. It holds nothing of any subject.

    Attributes
    ----------
    centre : float
        The median, as the average of the three or four middle values.
    low, high : float
        A value from one to the other is never doubted.
    step : float
        A large but usual departure from the neighbouring visits, on the `symmetric` scale.
    origin, bend : float
        That scale is ``asinh(bend * (value - origin))``, stretched to a slope of 1 at the centre.
        `bend` has the sign of the long tail, and zero leaves values as they are.
    """

    centre: float
    low: float
    high: float
    step: float
    origin: float = 0.0
    bend: float = 0.0

    @classmethod
    def of(cls, sample: Sample) -> "Limits | None":
        """Learn the limits from a variable's observations; None if they are too few to tell."""
        if len(sample) < _LEAST_VALUES:
            return None
        ordered = np.sort(sample.values)
        centre = _average(ordered[(len(ordered) - 1) // 2 - 1 : len(ordered) // 2 + 2])
        n = np.count_nonzero(np.bincount(sample.subject[sample.values != centre]))
        if n < _FEWEST_VOUCHERS:
            return None
        k = min(max(math.ceil(1 + n / _SUBJECTS_A_VOUCHER), _FEWEST_VOUCHERS), _MOST_VOUCHERS)
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        distances = abs(distinct[distinct != centre] - centre)
        typical = float(np.partition(distances, rank := (len(distances) - 1) // 4)[rank])
        if codes := _codes(ordered, distinct, centre, typical, k):
            is_code = np.isin(sample.values, codes)
            if sample.censored is not None:
                is_code &= sample.censored == 0
            if 0 < is_code.mean() <= _MOST_CODES:
                return cls.of(sample.where(~is_code))

        below = centre + _kth_by_subject(sample, -sample.values, k)
        above = _kth_by_subject(sample, sample.values, k) - centre
        # Nothing shows how far a value may pass a bound that most values sit on.
        below, above = (
            _coarse(max(own if own > 0 else other, typical), typical)
            * (1 + (_FEW_SUBJECTS / n) ** 2)
            for own, other in [(below, above), (above, below)]
        )
        if np.count_nonzero(ordered != centre) < _LEAST_VALUES:
            below = above = _SCANT * max(below, above)
            return cls(centre, centre - _EXTREME * below, centre + _EXTREME * above, above)
        ends = centre - _EXTREME * below, centre + _EXTREME * above
        limits = cls(centre, *ends, 0.0, *_bent_scale(ordered, centre))
        step = max(_kth_by_subject(sample, limits._departures(sample), k), typical)
        # In a small sample, the k-th largest departure says little of how large one can be.
        return replace(limits, step=step * (1 + _LEAST_VALUES / len(sample)))

    def symmetric(self, values: np.ndarray) -> np.ndarray:
        """The distance of `values` from the centre, on a scale that takes out their skewness."""
        if not self.bend:
            return values - self.centre
        at_centre = self.bend * (self.centre - self.origin)
        bent = np.arcsinh(self.bend * (values - self.origin)) - math.asinh(at_centre)
        return bent * (math.hypot(1, at_centre) / self.bend)

    def is_extreme(self, values: np.ndarray) -> np.ndarray:
        """Whether the other subjects speak against each value."""
        return (values < self.low) | (values > self.high)

    def is_absurd(self, values: np.ndarray) -> np.ndarray:
        """Whether each value is too far out to be believed, whatever agrees with it."""
        reach = np.where(values > self.centre, self.high - self.centre, self.low - self.centre)
        reach = np.where(reach == 0, self.step, reach / _EXTREME)
        # A long tail gives tenfold values by itself, so the symmetric scale must agree.
        is_far = abs(self.symmetric(values)) > _EXTREME * abs(self.symmetric(self.centre + reach))
        is_far |= reach * self.bend < 0
        return is_far & (abs(values - self.centre) > _ABSURD * abs(reach))

    def is_spike(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        """Whether its own curve speaks against the observation at each of these `rows`."""
        return self._departures(sample)[rows] > _STEPS_ALLOWED * self.step

    def _departures(self, sample: Sample) -> np.ndarray:
        """How far each value lies outside the range of its two neighbours; zero if it has none."""
        values = self.symmetric(sample.values)
        counts = sample.counts[sample.counts > 0]
        last = np.cumsum(counts) - 1
        first = last - counts + 1
        before, after = np.roll(values, 1), np.roll(values, -1)
        # A curve's end has its two nearest observations as neighbours, or the only other one.
        before[first] = values[np.minimum(first + 2, last)]
        after[last] = values[np.maximum(last - 2, first)]
        return np.maximum(values - np.maximum(before, after), np.minimum(before, after) - values)


def _average(ordered: np.ndarray) -> float:
    """A quantile that is no one subject's value: the mean of a run, exact if they are all equal."""
    return float(ordered[0] + np.mean(ordered - ordered[0]))


def _coarse(reach: float, unit: float) -> float:
    """A `reach` to within 5%, so that the value which set it cannot be worked out."""
    return unit * 2 ** (round(8 * (math.log2(reach) - math.log2(unit))) / 8)


def _kth_by_subject(sample: Sample, values: np.ndarray, k: int) -> float:
    """The largest of `values` that k different subjects attain."""
    starts = (np.cumsum(sample.counts) - sample.counts)[sample.counts > 0]
    return float(np.partition(np.maximum.reduceat(values, starts), -k)[-k])


def _codes(
    ordered: np.ndarray, distinct: np.ndarray, centre: float, typical: float, k: int
) -> list[float]:
    """Repeated values that stand apart at either end, such as -999. Their repeats prove nothing.

    They are among fewer than k distinct values, beyond a gap. Grades and small counts have gaps
    of their own, so there the gap must be wider.
    """
    gap = 3.0 if len(distinct) > _LEAST_VALUES else _ABSURD
    apart = []
    for sign, outermost in [(-1, distinct[:k].tolist()), (1, distinct[: -k - 1 : -1].tolist())]:
        out = [max(sign * (value - centre), typical) for value in outermost]
        n_apart = max((i for i in range(1, len(out)) if out[i - 1] > gap * out[i]), default=0)
        apart += outermost[:n_apart]
    return [
        value
        for value in apart
        if ordered.searchsorted(value, side="right") - ordered.searchsorted(value) > 1
    ]


def _bent_scale(ordered: np.ndarray, centre: float) -> tuple[float, float]:
    """The origin and bend that put the 5% and 95% quantiles about equally far from the median.

    They are those of a shifted logarithm, which asinh continues past its pole.
    """
    rank = len(ordered) // 20
    below = centre - _average(ordered[rank : rank + 3])
    above = _average(ordered[-3 - rank : -rank]) - centre
    near, far = sorted([below, above])
    if far < _SKEWED * near:
        return 0.0, 0.0
    to_pole = near * (far / (far - near)) if near else 0.0
    sign = 1 if (above, ordered[-1] - centre) >= (below, centre - ordered[0]) else -1
    # Within a usual distance of the pole the scale is straight, so that a zero is not far out.
    usual = float(np.median(abs(ordered[ordered != centre] - centre)))
    return centre - sign * to_pole, sign / max(to_pole - near, usual)
