"""From the pairs' test statistics, and those of resampled data, to q-values."""

import numpy as np

from hdfda.dependence.thresholding.levels import BINS, bin_of
from hdfda.inference.multiplicity import benjamini_hochberg


class NullTally:
    """How many resampled statistics of all the pairs fell in each bin.

    Attributes
    ----------
    counts : ndarray of shape (2, n_bins)
        Under sign flips, and under permutations.
    n_draws : int
        Of each kind, for each pair.
    """

    def __init__(self, n_draws: int) -> None:
        self.n_draws, self.counts = n_draws, np.zeros((2, BINS))

    def add(self, draws: np.ndarray) -> None:
        """Take a row a pair: its flipped statistics, and then its permuted ones."""
        for counts, statistics in zip(self.counts, np.hsplit(draws, 2), strict=True):
            counts += np.bincount(bin_of(statistics).ravel(), minlength=BINS)

    def expected_above(self, statistics: np.ndarray | float) -> np.ndarray:
        """How many pairs reach each of these by chance, by the more cautious kind of resampling.

        The data count as one more draw, so that a finite number of draws never promises none.
        """
        above = np.cumsum(self.counts[:, ::-1], axis=1)[:, ::-1].max(axis=0)
        return (above[bin_of(statistics)] + 1) / (self.n_draws + 1)


def q_values(statistics: np.ndarray, estimable: np.ndarray, null: NullTally) -> np.ndarray:
    """The least false-discovery rate at which each pair is listed; all shapes are (p, p).

    It is Benjamini and Hochberg's among all pairs, raised to the p-value of Simes's test that
    either of its variables has any link. Where most pairs are real, the first alone would give an
    unrelated variable a share q of all possible links.
    """
    pairs, rates = np.triu(estimable, 1), np.ones_like(statistics)
    n_pairs = np.count_nonzero(pairs)
    if not n_pairs:
        return rates
    rates[pairs] = rates.T[pairs] = np.minimum(null.expected_above(statistics[pairs]) / n_pairs, 1)
    of_variable = np.array(
        [
            benjamini_hochberg(own[partners]).min(initial=1.0)
            for own, partners in zip(rates, pairs | pairs.T, strict=True)
        ]
    )
    rates[pairs] = rates.T[pairs] = benjamini_hochberg(rates[pairs])
    np.maximum(rates, of_variable, out=rates)
    return np.maximum(rates, of_variable[:, None], out=rates)
