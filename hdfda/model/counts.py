"""Poisson counts around a lognormal rate, on the scale that users read."""

from dataclasses import dataclass

import numpy as np

from hdfda.model.transformation import Transformation

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@dataclass(frozen=True, eq=False, repr=False)
class LogRate(Transformation):
    """The latent value is the log of a Poisson rate.

    Attributes
    ----------
    ceiling : float
        Means count no log rate above this. Otherwise that of a rare feature would rest on a
        lognormal tail far beyond any data.
    """

    ceiling: float

    def expected(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """See `Transformation.expected`."""
        from scipy.special import log_ndtr, ndtr

        deviations = np.sqrt(variances)
        room = (self.ceiling - means) / deviations
        below = np.exp(means + variances / 2 + log_ndtr(room - deviations))
        at_ceiling = np.exp(self.ceiling - room**2 / 2) / (deviations * np.sqrt(2 * np.pi))
        return np.array([below + np.exp(self.ceiling) * ndtr(-room), below, below - at_ceiling])

    def to_value(self, latent: np.ndarray, depth: np.ndarray | float = 1.0) -> np.ndarray:
        """The rate."""
        return depth * np.exp(np.where(latent > 700, np.inf, latent))

    def drawn(self, latent: np.ndarray, depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """See `Transformation.drawn`."""
        return rng.poisson(self.to_value(np.minimum(latent, self.ceiling), depth)) * 1.0

    def observed(self, quantiles: np.ndarray, level: float, depth: np.ndarray) -> np.ndarray:
        """See `Transformation.observed`. Each is found by bisection."""
        from scipy.special import ndtri

        shares = np.array([[0.5], [0.5 - level / 2], [0.5 + level / 2]])
        means, spread = quantiles[0] + np.log(depth), quantiles[2] - quantiles[0]
        deviations = np.where(np.isfinite(spread), spread, 0.0) / ndtri(shares[2, 0])
        rate = np.exp(np.minimum(means + (ndtri(shares) + 1) * deviations, 35))
        low, high = np.full(rate.shape, -1.0), np.ceil(rate + 10 * np.sqrt(rate) + 10)
        while (is_open := high - low > 1).any():
            middle = np.floor((low + high) / 2)[is_open]
            share, *rows = (
                np.broadcast_to(x, low.shape)[is_open] for x in (shares, means, deviations)
            )
            is_enough = chance_of_at_most(middle, *rows) >= share
            low[is_open] = np.where(is_enough, low[is_open], middle)
            high[is_open] = np.where(is_enough, middle, high[is_open])
        high[1:, ~np.isfinite(spread)] = [[0.0], [np.inf]]
        return high


def chance_of_at_most(counts: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The distribution function of a count whose log rate is normal.

    A count is at most k if a gamma variable of shape k + 1 exceeds the rate. The quadrature is over
    the narrower of the two, with Wilson and Hilferty's cube for the gamma variable.
    """
    from scipy.special import ndtr, pdtr

    chances, is_narrow = np.empty(len(counts)), deviations**2 * (counts + 1) < 2
    k, mean, deviation = (x[is_narrow, None] for x in (counts, means, deviations))
    chances[is_narrow] = pdtr(k, np.exp(np.minimum(mean + deviation * _NODES, 700))) @ _WEIGHTS
    shape, mean, deviation = (x[~is_narrow, None] for x in (counts + 1, means, deviations))
    cube = np.maximum(1 - 1 / (9 * shape) + _NODES / (3 * np.sqrt(shape)), 0.05)
    chances[~is_narrow] = ndtr((np.log(shape * cube**3) - mean) / deviation) @ _WEIGHTS
    return chances
