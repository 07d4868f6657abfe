"""Cap isolated spikes, such as a pH of 735, so that one entry error cannot shape a model."""

from dataclasses import dataclass

import numpy as np

from hdfda.data.sample import Sample

_LEAST_STEPS = 20  # with fewer changes between visits, nothing is known of a usual one
_USUAL_STEP = 0.9  # quantile of the changes between visits
_SUSTAINED = 0.995  # quantile of the levels that two visits in a row reach
_STEPS_ALLOWED = 3.0
_ABSURD = 10.0


@dataclass(frozen=True)
class SpikeLimits:
    """What counts as a spike in one variable.

    A spike is both far beyond any level that curves sustain, and far from the rest of its own
    curve. Either alone is common in skewed laboratory values, and is real.

    Attributes
    ----------
    centre : float
        The median value.
    low, high : float
        A value between these is never a spike.
    step : float
        A large but usual change between two visits.
    """

    centre: float
    low: float
    high: float
    step: float

    @classmethod
    def of(cls, sample: Sample) -> "SpikeLimits | None":
        """Learn the limits from a variable's observations; None if they are too few."""
        before, after = sample.values[:-1][sample.follows], sample.values[1:][sample.follows]
        steps = abs(after - before)[after != before]
        if len(steps) < _LEAST_STEPS:
            return None
        centre = float(np.median(sample.values))
        low = float(np.quantile(np.maximum(before, after), 1 - _SUSTAINED))
        high = float(np.quantile(np.minimum(before, after), _SUSTAINED))
        step = float(np.quantile(steps, _USUAL_STEP))
        return cls(centre, 2 * low - centre, 2 * high - centre, step)

    def is_absurd(self, values: np.ndarray) -> np.ndarray:
        """Whether each value is too far out to fit a model on, even if its neighbours agree."""
        reach = _ABSURD * max(self.high - self.centre, self.centre - self.low, self.step)
        return abs(values - self.centre) > reach

    def cap(self, sample: Sample) -> Sample:
        """Pull each spike in to the most extreme value that its neighbours make plausible."""
        rows = np.flatnonzero((sample.values < self.low) | (sample.values > self.high))
        rows = rows[sample.counts[sample.subject[rows]] > 1]  # a lone value has no witness
        # A jump at the last visit may be the start of something real: nothing later refutes it.
        rows = rows[np.append(sample.follows, False)[rows] | self.is_absurd(sample.values[rows])]
        if not len(rows):
            return sample
        counts = sample.counts[sample.subject[rows]]
        last = np.cumsum(sample.counts)[sample.subject[rows]] - 1
        first = last - counts + 1
        # The three observations around each, which at a curve's end are its first or last three.
        start = np.maximum(np.minimum(rows - 1, last - 2), first)
        around = np.minimum(start + np.arange(3)[:, None], last)
        witnesses = np.where(around == rows, self.centre, sample.values[around])
        low, high = witnesses.min(axis=0), witnesses.max(axis=0)
        allowance = _STEPS_ALLOWED * np.maximum(self.step, high - low) * np.where(counts > 2, 1, 2)
        values = sample.values.copy()
        values[rows] = np.clip(
            values[rows],
            np.minimum(low - allowance, self.low),
            np.maximum(high + allowance, self.high),
        )
        return sample.with_values(values)
