"""Choose the level, by cross-validation or for a false-discovery rate, from tallied statistics."""

import numpy as np
import pandas as pd

from hdfda.dependence.thresholding.rules import shrinkage

# Statistics are tallied in bins that are 0.2% wide, from 1e-13 to 1e3 times a typical one.
_LOWEST_LOG, _LOG_STEP, _BINS = -30.0, 0.002, 18_500
_CANDIDATES = 200
_JUST_ABOVE = 1 + 1e-9  # keeps a chosen level clear of the rounding of the statistic below it

# Cross-validation gives up this share of its gain, at most, toward this false-discovery rate.
_FORGONE_GAIN = 0.05
_SOUND_RATE = 0.05
_STANDS_OUT = 0.025  # a q-value, which independent variables reach in one data set of 40


class Tally:
    """Sums over the pairs, by the size of a statistic, so that memory does not grow with p.

    Attributes
    ----------
    noise : ndarray of shape (n_bins,)
        How many statistics of sign-flipped surfaces fell in each bin.
    products : ndarray of shape (2, n_bins)
        Inner products of a training surface with itself and with the held-out one, by the bin of
        its statistic. They give the held-out error of any rule at any level.
    """

    def __init__(self, n_folds: int, n_flips: int, typical: float) -> None:
        self.n_folds, self.n_flips, self.typical = n_folds, n_flips, typical
        self.noise = np.zeros(_BINS)
        self.products = np.zeros((2, _BINS))

    def add(self, pairs: np.ndarray) -> None:
        """Take a row a pair: its statistics by fold and by flip, then both products by fold."""
        ends = np.cumsum([self.n_folds, self.n_flips, self.n_folds])
        trained, flipped, *products = np.split(pairs, ends, axis=1)
        np.add.at(self.noise, self._bin(flipped).ravel(), 1.0)
        for sums, values in zip(self.products, products, strict=True):
            np.add.at(sums, self._bin(trained).ravel(), values.ravel())

    def q_values(self, statistics: np.ndarray) -> np.ndarray:
        """For each of the tallied pairs, the least false-discovery rate at which it is kept."""
        order = np.argsort(statistics)
        ranked = statistics[order]
        flipped_above = np.cumsum(self.noise[::-1])[::-1][self._bin(ranked)]
        kept = len(ranked) - np.searchsorted(ranked, ranked)
        # The data count as one more flip, so that a finite number of flips promises no zero rate.
        rates = (flipped_above + 1) / (self.n_flips + 1) / kept
        q_values = np.empty(len(ranked))
        q_values[order] = np.minimum.accumulate(np.minimum(rates, 1.0))
        return q_values

    def errors(self, statistics: np.ndarray, rule: str) -> pd.Series:
        """By level from zero up, the held-out squared error less that of keeping no pair."""
        positive = statistics[statistics > 0]
        low, high = (positive.min() / 10, positive.max()) if len(positive) else (1.0, 1.0)
        levels = np.unique([0.0, *np.geomspace(low, high * _JUST_ABOVE, _CANDIDATES)])
        bins = np.flatnonzero(self.products[0])
        centres = self.typical * np.exp(_LOWEST_LOG + _LOG_STEP * (bins + 0.5))
        factors = shrinkage(centres[:, None], levels, rule)
        own, shared = self.products[:, bins] / self.n_folds
        errors = own @ factors**2 - 2 * shared @ factors
        return pd.Series(errors, pd.Index(levels, name="level"), name="cv_error")

    def _bin(self, statistics: np.ndarray) -> np.ndarray:
        logs = np.log(np.maximum(statistics / self.typical, np.exp(_LOWEST_LOG)))
        return np.clip((logs - _LOWEST_LOG) / _LOG_STEP, 0, _BINS - 1).astype(np.intp)


def discovery_level(statistics: np.ndarray, q_values: np.ndarray, q: float) -> float:
    """The lowest level that keeps only the pairs whose q-value is at most `q`."""
    return float(statistics[q_values > q].max(initial=0.0) * _JUST_ABOVE)


def validated_level(statistics: np.ndarray, q_values: np.ndarray, errors: pd.Series) -> float:
    """A level with nearly the least held-out error, and as few false pairs as that allows.

    The error is flat near its minimum, where a continuous rule keeps many pairs of pure noise at
    a tiny weight. So the level rises from there until the list of pairs is sound, or until too
    much of the gain over no thresholding would be lost. If no pair stands out, none is kept.
    """
    if not (q_values <= _STANDS_OUT).any():
        return discovery_level(statistics, q_values, _STANDS_OUT)
    sound = discovery_level(statistics, q_values, _SOUND_RATE)
    excess = errors - errors.min()
    highest = errors.index[excess <= _FORGONE_GAIN * excess.iloc[0]].max()
    return float(np.clip(sound, errors.idxmin(), highest))
