"""The ways in which a predictor's curve enters the response's at a time t.

Each is a few numbers for every subject and t, and each number has a coefficient that is a smooth
function of t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdfda.regression.curves.predictors import Predictor, running_weights
from hdfda.regression.curves.response import Response, functions_of
from hdfda.smoothing.binning import Binning

_PAST_FUNCTIONS = 6
_BANDWIDTHS = np.array([0.6, 1.2, 2.4, 4.8, 9.6])  # in half cycles
_POWERS = np.array([0.5, 1.0, 2.0])  # of the eigenvalues


def smooth_spectra(frequencies: np.ndarray) -> np.ndarray:
    """Candidates for the prior variances of a smooth function's K modes; (n_candidates, K)."""
    gaussian = np.exp(np.maximum(-0.5 * (frequencies / _BANDWIDTHS[:, None]) ** 2, -50))
    return np.vstack([gaussian, (1 + frequencies**2) ** -2.0])


@dataclass(frozen=True, eq=False)
class Term:
    """d weighted sums of a predictor's curve, for each of R times of the response.

    Attributes
    ----------
    predictor : Predictor
    functions : ndarray of shape (d, S)
    weights : ndarray of shape (S, R)
        Sum a at time t is that of ``functions[a] * weights[:, t]`` times the curve's deviations.
    spectra : ndarray of shape (n_candidates, d)
        Of the prior variances of the sums' coefficients.
    """

    predictor: Predictor
    functions: np.ndarray
    weights: np.ndarray
    spectra: np.ndarray

    @classmethod
    def at_lag(cls, predictor: Predictor, grid: np.ndarray, lag: float) -> "Term":
        """The curve's value at ``t - lag``, for each t of the `grid`."""
        size = len(predictor.grid)
        weights = Binning.of(grid - lag, predictor.grid).interpolate(np.eye(size))
        return cls(predictor, np.ones((1, size)), weights, np.ones((1, 1)))

    @classmethod
    def whole(cls, predictor: Predictor, grid: np.ndarray) -> "Term":
        """The curve's leading scores, whatever the time."""
        eigenvalues, functions = predictor.components
        weights = np.tile(predictor.weights[:, None], len(grid))
        return cls(predictor, functions, weights, eigenvalues ** _POWERS[:, None])

    @classmethod
    def past(cls, predictor: Predictor, grid: np.ndarray) -> "Term":
        """Averages of the curve up to t, weighted by smooth functions.

        An integral would vanish at the start, where an average is the curve's first value.
        """
        posterior, first = predictor.posterior, predictor.ends[0]
        modes = posterior.seen.pointwise_modes(np.ones(len(posterior.sample)))
        modes = modes.part(slice(_PAST_FUNCTIONS))
        running = running_weights(predictor.grid, predictor.ends)
        start = abs(predictor.grid - first).argmin()
        running[start, start] = 1.0
        running /= running.sum(axis=0) + (np.arange(len(running)) < start)
        weights = Binning.of(grid, predictor.grid).interpolate(running) * (grid >= first)
        functions = functions_of(modes, posterior, predictor.grid).T
        return cls(predictor, functions, weights, smooth_spectra(modes.frequencies)[[0, 2, -1]])

    def leading(self, count: int) -> "Term":
        """Its first sums."""
        return Term(self.predictor, self.functions[:count], self.weights, self.spectra[:, :count])

    @cached_property
    def sums(self) -> np.ndarray:
        """Of the n subjects, of shape (d, n, R)."""
        return self.predictor.deviations * self.functions[:, None] @ self.weights

    def at_rows(self, response: Response) -> np.ndarray:
        """The sums at its N observations, of shape (N, d)."""
        return np.transpose([response.binning.along(x, response.sample.subject) for x in self.sums])

    def curve_weights(self, coefficients: np.ndarray) -> np.ndarray:
        """The (S, R) weights of the curve in its own unit, for the sums' (d, R) `coefficients`."""
        return self.functions.T @ coefficients * self.weights / self.predictor.unit
