"""The observations of the response, and the covariance that weighs them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError
from hdfda.model import kalman
from hdfda.model.bases import Modes
from hdfda.model.filtering import System
from hdfda.model.observations import Observations
from hdfda.model.posterior import Fitted, Posterior
from hdfda.model.residuals import Residuals
from hdfda.model.schedule import Rows
from hdfda.smoothing.binning import Binning

_LEAST_PART = 0.1  # of the latent standard deviation, for a part to start from
_LEAST_SLOPE = 0.1  # of the average one, so that a time when all are at zero does not take over
_LOG_SIZES, _LOG_SPREAD = (-7.0, 3.0), 3.0


@dataclass(frozen=True, eq=False)
class Response:
    """N observations of one variable, and the R times that results are to be given at.

    Attributes
    ----------
    posterior : Posterior
    seen : Observations
    sample : Sample
        The same rows in the data's units. Counts are at the average depth, and a value past a limit
        is its conditional median.
    grid : ndarray of shape (R,)
    fitted : Fitted
        The subjects' curves there, from this variable alone.
    """

    posterior: Posterior
    seen: Observations
    sample: Sample
    grid: np.ndarray
    fitted: Fitted

    @classmethod
    def of(cls, posterior: Posterior, is_used: np.ndarray, grid: np.ndarray) -> "Response":
        """The rows of a `posterior` that are marked."""
        if posterior.seen.changes is not None:
            raise HdfdaError(
                "The model's formula has a covariate that changes within a subject, which a "
                "regression of curves cannot take. Fit without it, and give it as a predictor."
            )
        sample = posterior.sample
        sample = sample.with_values(Residuals.of(posterior, sample.counts > 0).values)
        seen = replace(posterior.seen, sample=posterior.seen.sample.where(is_used))
        return cls(posterior, seen, sample.where(is_used), grid, posterior.on_grid(grid))

    @cached_property
    def subjects(self) -> np.ndarray:
        """The positions of the m subjects who have rows."""
        return np.flatnonzero(self.sample.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        """Their first rows."""
        return self.seen.schedule.rows.offsets[self.subjects]

    @cached_property
    def centre(self) -> np.ndarray:
        """Their average curve, of shape (R,)."""
        return self.fitted.values[self.subjects].mean(axis=0)

    @cached_property
    def slopes(self) -> np.ndarray:
        """The data's unit over the latent one, on average at each time; of shape (R,)."""
        slopes = self.fitted.slopes[self.subjects].mean(axis=0)
        return np.maximum(slopes, _LEAST_SLOPE * slopes.mean())

    @cached_property
    def unit(self) -> float:
        """Their average."""
        return float(self.slopes.mean())

    @cached_property
    def deviations(self) -> np.ndarray:
        """The values around the `centre`, in that `unit`; of shape (N,)."""
        return (self.sample.values - self.binning.interpolate(self.centre)) / self.unit

    @cached_property
    def binning(self) -> Binning:
        """Where the rows fall on the grid."""
        return Binning.of(self.sample.times, self.grid)

    @cached_property
    def modes(self) -> Modes:
        """The functions of time that coefficients are written in, the smoothest first."""
        return self.seen.pointwise_modes(np.ones(len(self.sample)))

    @cached_property
    def on_grid(self) -> np.ndarray:
        """The modes, each with a mean square of 1; of shape (R, n_modes)."""
        return functions_of(self.modes, self.posterior, self.grid)

    @cached_property
    def at_rows(self) -> np.ndarray:
        """The same, of shape (N, n_modes)."""
        return functions_of(self.modes, self.posterior, self.sample.times)

    @property
    def own_sizes(self) -> np.ndarray:
        """The log sizes at which the working covariance is about the variable's own."""
        return np.zeros(self._system.loadings.shape[1] + 1)

    def resized(self, residuals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The likeliest log sizes of the states and of the error, for these (N,) `residuals`."""
        from scipy.optimize import minimize

        latent = residuals / self._row_slopes

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            system, weights = self._sized(logs), self.seen.weights
            totals, _, by = kalman.gradient(self._rows, system, latent, latent, weights, 0.0)
            value = weights @ (totals[:, 1] / 2 - totals[:, 0]) + logs @ logs / _LOG_SPREAD**2 / 2
            slope = np.append(
                np.vecdot(by.loadings.T, system.loadings.T), 2 * by.noise @ system.noise
            )
            return value / len(self.subjects), (logs / _LOG_SPREAD**2 - slope) / len(self.subjects)

        options = {"maxiter": 25, "gtol": 5e-3, "ftol": 0.0}
        bounds = [_LOG_SIZES] * len(sizes)
        return minimize(loss, sizes, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def whitened(self, columns: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The (N, q) `columns`, made white under the working covariance of these log `sizes`."""
        columns = np.divide(columns, self._row_slopes[:, None], order="C")
        zeros = np.zeros(len(columns))
        kalman.whiten(self._rows, self._sized(sizes), zeros, zeros, columns)
        columns *= np.sqrt(self.seen.weights)[self.sample.subject, None]
        return columns

    def curve_variances(self, sizes: np.ndarray) -> np.ndarray:
        """Those of a subject's own curve under that covariance, in the data's unit; (R,)."""
        own = self.posterior.parameters
        values = own.basis.design(own.scaled(self.grid)) @ own.latent.functions.T
        n_own = own.latent.n_static if len(own.latent.levels) > 1 else None
        loadings = self._loadings(values) * np.exp(sizes[:-1])
        return self.slopes**2 * np.sum(loadings[:, :n_own] ** 2, axis=1)

    @property
    def noise_variances(self) -> np.ndarray:
        """What an observation adds to a curve's variance, in the data's unit; of shape (R,)."""
        signal = self.posterior.signal(self.subjects[:1].repeat(len(self.grid)), self.grid)
        shape = signal.noise * self.slopes**2
        average = Residuals.of(self.posterior, self.sample.counts > 0).noise_variance
        return shape * average / self.binning.interpolate(shape).mean()

    @cached_property
    def _row_slopes(self) -> np.ndarray:
        return self.binning.interpolate(self.slopes) / self.unit

    @cached_property
    def _rows(self) -> Rows:
        return self.seen.schedule.rows._replace(counts=np.empty(0))

    @cached_property
    def _system(self) -> System:
        latent = self.posterior.parameters.latent
        values = self.seen.design @ latent.functions.T
        return latent.system(values)._replace(loadings=self._loadings(values))

    def _loadings(self, values: np.ndarray) -> np.ndarray:
        latent = self.posterior.parameters.latent
        levels, processes = (np.maximum(x, _LEAST_PART) for x in (latent.levels, latent.processes))
        return replace(latent, levels=levels, processes=processes).loadings(values)

    def _sized(self, logs: np.ndarray) -> System:
        loadings, noise = self._system.loadings * np.exp(logs[:-1]), self._system.noise
        return self._system._replace(loadings=loadings, noise=noise * np.exp(2 * logs[-1]))


def functions_of(modes: Modes, posterior: Posterior, times: np.ndarray) -> np.ndarray:
    """A variable's `modes` at some `times`, each with a mean square of 1; (n_times, n_modes)."""
    own = posterior.parameters
    return own.basis.design(own.scaled(times)) @ modes.directions.T * np.sqrt(modes.information)
