"""The curves of the predictors, as their noisy observations show them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from hdfda.data.sample import Sample
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.joint.prediction import fitted_curves
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Posterior
from hdfda.smoothing.binning import Binning

_MOST_COMPONENTS, _EXPLAINED = 8, 0.995


def conditional_curves(
    cohort: Cohort,
    positions: np.ndarray,
    neighbourhood: Neighbourhood | None,
    grid: np.ndarray,
) -> np.ndarray:
    """The conditional means and variances of k variables' curves; of shape (k, 2, n, R).

    With their `neighbourhood`, each is given the observations of all k, and of no other variable.
    """
    each = (cohort.posterior(j).on_grid(grid) for j in positions)
    if neighbourhood is not None:
        joint = fitted_curves([neighbourhood], cohort, grid)
        each = (fitted for _, fitted in islice(joint, len(positions)))
    return np.reshape([own[:2] for own in each], (len(positions), 2, len(cohort.terms), len(grid)))


def until(cohort: Cohort, limits: np.ndarray) -> Cohort:
    """The subjects with only their observations up to each one's time among the (n,) `limits`."""
    curves = cohort.curves
    if (is_known := curves.times <= limits[curves.observation_subjects]).any():
        return replace(cohort, curves=curves.where(is_known))
    return replace(cohort, domain=(1.0, 0.0))  # curves cannot be empty, but this holds no time


def running_weights(grid: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The trapezoid rule within `ends`, up to each time of the `grid`; of shape (S, S).

    Its column s has the weights of the integral up to ``grid[s]``.
    """
    halves = np.diff(grid.clip(*ends)) / 2
    steps = np.zeros((len(grid),) * 2)
    steps[:, 1:] = (np.eye(len(grid))[:, 1:] + np.eye(len(grid))[:, :-1]) * halves
    return steps.cumsum(axis=1)


@dataclass(frozen=True, eq=False)
class Predictor:
    """One variable's curves in n subjects, on a `grid` of S times.

    Attributes
    ----------
    posterior : Posterior
    ends : ndarray of shape (2,)
        Its first and last time.
    grid : ndarray of shape (S,)
    values, variances : ndarray of shape (n, S)
        The conditional means and variances.
    """

    posterior: Posterior
    ends: np.ndarray
    grid: np.ndarray
    values: np.ndarray
    variances: np.ndarray

    @cached_property
    def is_seen(self) -> np.ndarray:
        """Marks the subjects who have observations of it."""
        return self.posterior.sample.counts > 0

    @cached_property
    def centre(self) -> np.ndarray:
        """Their average curve, of shape (S,)."""
        return self.values[self.is_seen].mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """The standard deviations of their true curves, of shape (S,)."""
        seen = self.is_seen
        return np.sqrt(self.values[seen].var(axis=0) + self.variances[seen].mean(axis=0))

    @cached_property
    def unit(self) -> float:
        """The average `spread` over its times."""
        return float(self.weights @ self.spread / self.weights.sum())

    @cached_property
    def deviations(self) -> np.ndarray:
        """The curves around their `centre`, in that `unit`; of shape (n, S)."""
        return (self.values - self.centre) / self.unit

    @cached_property
    def weights(self) -> np.ndarray:
        """Of an integral over its times, of shape (S,)."""
        return running_weights(self.grid, self.ends)[:, -1]

    @cached_property
    def unknown(self) -> np.ndarray:
        """The average (S, S) covariance of a true curve around its `deviations`."""
        latent = self.posterior.on_grid(self.grid, with_covariance=True).covariance
        variances = self.variances[self.is_seen].mean(axis=0) / self.unit**2
        ratios = np.sqrt(variances / np.maximum(latent.diagonal(), 1e-12))
        return latent * np.outer(ratios, ratios)

    @cached_property
    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The leading eigenvalues over the first, (d,), and (d, S) eigenfunctions.

        Those are scaled so that their integrals with the `deviations` are scores of variance 1.
        """
        seen, roots = self.deviations[self.is_seen], np.sqrt(self.weights)
        covariance = seen.T @ seen / len(seen) + self.unknown
        values, vectors = np.linalg.eigh(covariance * np.outer(roots, roots))
        values, vectors = values[::-1], vectors[:, ::-1]
        count = min(np.argmax(values.cumsum() >= _EXPLAINED * values.sum()) + 1, _MOST_COMPONENTS)
        functions = (vectors[:, :count].T * roots) @ covariance / values[:count, None] ** 1.5
        return values[:count] / values[0], functions

    def errors_at(self, visits: Sample) -> np.ndarray:
        """Its observations less its curves, at the `visits` of another variable; of shape (N,).

        That is the conditional mean of the error, and zero where it was not measured.
        """
        own = self.posterior.sample
        values = own.values / self.posterior.depth(own.subject, own.times, own.replicate)
        errors = (
            values - Binning.of(own.times, self.grid).along(self.values, own.subject)
        ) / self.unit
        owners = np.append(own.subject, visits.subject)
        if own.replicate is not None and visits.replicate is not None:
            owners = owners + own.n_subjects * np.append(own.replicate, visits.replicate)
        keys, place = np.unique(
            owners + 1j * np.append(own.times, visits.times), return_inverse=True
        )
        sums, counts = (np.bincount(place[: len(own)], x, len(keys)) for x in (errors, None))
        return (sums / np.maximum(counts, 1))[place[len(own) :]]
