"""Choose the level, by cross-validation or for a false-discovery rate, from tallied statistics."""

import numpy as np
import pandas as pd

from hdfda.dependence.thresholding.rules import shrinkage

# Statistics are tallied in bins that are 0.2% wide, from 1e-13 to 1e3 times a typical one.
_LOWEST_LOG, _LOG_STEP, BINS = -30.0, 0.002, 18_500
_CANDIDATES = 200
_JUST_ABOVE = 1 + 1e-9  # keeps a chosen level clear of the rounding of the statistic below it

_FORGONE_GAIN = 0.05  # the share of cross-validation's gain that a higher level may give up


class FoldTally:
    """Sums over the pairs, by the size of a statistic, so that memory does not grow with p.

    Attributes
    ----------
    products : ndarray of shape (2, n_bins)
        Inner products of a training surface with itself and with the held-out one, by the bin of
        its statistic. They give the held-out error of any rule at any level.
    """

    def __init__(self, n_folds: int, typical: float) -> None:
        self.n_folds, self.typical = n_folds, typical
        self.products = np.zeros((2, BINS))

    def add(self, pairs: np.ndarray) -> None:
        """Take a row a pair: its statistics by fold, and then both products by fold."""
        trained, *products = np.hsplit(pairs, 3)
        for sums, values in zip(self.products, products, strict=True):
            np.add.at(sums, bin_of(trained / self.typical).ravel(), values.ravel())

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


def bin_of(statistics: np.ndarray | float) -> np.ndarray:
    """The bin of each statistic, of which a typical one is 1."""
    logs = np.log(np.maximum(statistics, np.exp(_LOWEST_LOG)))
    return np.clip((logs - _LOWEST_LOG) / _LOG_STEP, 0, BINS - 1).astype(np.intp)


def discovery_level(statistics: np.ndarray, is_found: np.ndarray) -> float:
    """Just above the largest of the statistics that are below those of all the pairs found."""
    weakest = statistics[is_found].min(initial=np.inf)
    return float(statistics[statistics * _JUST_ABOVE < weakest].max(initial=0.0) * _JUST_ABOVE)


def validated_level(statistics: np.ndarray, is_found: np.ndarray, errors: pd.Series) -> float:
    """The level nearest to `discovery_level`, from the one of least held-out error upward.

    The error is flat near its minimum. The level rises no further than where it would lose too
    much of the gain over no thresholding, since it also shrinks the surfaces that are kept.
    """
    level = discovery_level(statistics, is_found)
    if not is_found.any():
        return level
    excess = errors - errors.min()
    highest = errors.index[excess <= _FORGONE_GAIN * excess.iloc[0]].max()
    return float(np.clip(level, errors.idxmin(), highest))
