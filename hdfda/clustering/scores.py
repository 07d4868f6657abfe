"""What each subject's observations say of a few combinations of its curves' components.

As in `hdfda.joint.projections`, u is the conditional mean of a variable's standardised components
and R their reliability. Here they are of the subject's own curve, whatever its replicates, and the
components are fixed by the parameters, so that new subjects have the same ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.clustering.mixture import Evidence
from hdfda.clustering.search import dimensions
from hdfda.model.cohort import Cohort
from hdfda.model.covariance import in_runs, prior_covariance, whitened_covariance
from hdfda.model.parameters import Parameters

COMPONENTS = 5

_TIMES = 32
_ENTRIES_AT_ONCE = 2**18
_MOST_LOADING = 0.998  # what it leaves of each component keeps a precision finite


def visit_times(own: Parameters) -> np.ndarray:
    """Times that are spread as a variable's visits are."""
    knots = own.origin + own.span * own.basis.knots * own.basis.has_range
    return np.interp(np.linspace(0, len(knots) - 1, _TIMES), np.arange(len(knots)), knots)


def components(own: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The (d,) shares of the variance, and the weights that score a curve at its `visit_times`."""
    values, vectors = np.linalg.eigh(prior_covariance(own, visit_times(own)))
    shares = values[::-1][:COMPONENTS] / values.sum()
    shares *= shares > 1e-8
    deviations = np.sqrt(np.where(shares > 0, shares * values.sum(), np.inf))
    return shares, vectors[:, ::-1][:, :COMPONENTS] / deviations


class Scores(NamedTuple):
    """Of k variables in n subjects: u of shape (k, n, d), and R of shape (k, n, d, d)."""

    means: np.ndarray
    reliability: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, positions: Sequence[int], scoring: np.ndarray) -> "Scores":
        """For the variables at these `positions`, with their weights from `components`."""
        n, d = len(cohort.terms), COMPONENTS
        check_size("The subjects' scores", (len(positions), n, 3, d, d), "Name fewer variables.")

        def of_variable(k: int) -> np.ndarray:
            posterior, sums = cohort.posterior(positions[k]), np.zeros((n, d + 1, d + 1))
            own, counts = posterior.parameters, posterior.sample.counts
            for subjects, starts, run in in_runs(
                posterior.seen, _ENTRIES_AT_ONCE // (_TIMES * counts.max() + 1)
            ):
                white = whitened_covariance(own, run, visit_times(own), True)
                white = np.column_stack([white[:, :-1] @ scoring[k], white[:, -1]])
                sums[subjects] = np.add.reduceat(white[:, :, None] * white[:, None], starts)
            return sums

        sums = np.array(parallel.run(of_variable, range(len(positions)), "Scores", 1))
        return cls(sums[..., d, :d], sums[..., :d, :d])

    def evidence(self, loadings: np.ndarray) -> Evidence:
        """That on q standard combinations z, if the components are (k, d, q) `loadings` times z.

        What z leaves of the components is taken to be independent between variables.
        """
        n, q = self.means.shape[1], loadings.shape[2]
        sums = np.zeros((n, q, q + 1))
        for means, reliability, own in zip(*self, loadings, strict=True):
            if own.any():
                both = np.dstack([reliability @ own, means])
                sums += own.T @ np.linalg.solve(
                    np.eye(COMPONENTS) - reliability @ (own @ own.T), both
                )
        return Evidence(sums[..., q], (sums[..., :q] + sums[..., :q].mT) / 2)

    def directions(self, shares: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (k, d, q) loadings and the (q,) spreads of each subspace that may hold clusters.

        They are the leading principal components of all the scores, each weighted by its (k, d)
        `shares` of its variable. Groups may also differ in a few scores among many, so those that
        look split have components of their own: their kurtosis less their squared skewness, which
        is 3 for a normal score and 1 for two points, is lower than chance would make any.
        """
        variances = self.reliability.diagonal(0, 2, 3)
        is_seen = variances > 1e-9
        counts = np.maximum(is_seen.sum(axis=1), 1)
        standard = self.means / np.sqrt(np.where(is_seen, variances, np.inf))
        standard -= is_seen * (standard.sum(axis=1) / counts)[:, None]
        second, third, fourth = (np.sum(standard**power, axis=1) / counts for power in (2, 3, 4))
        second = np.maximum(second, 1e-9)
        excess = np.maximum(fourth / second**2 - third**2 / second**3 - 1, 1e-9)
        # The log of this excess has the standard error sqrt(6 / n).
        is_split = np.log(2 / excess) * np.sqrt(counts / 6) > np.sqrt(2 * np.log(shares.size)) + 1
        is_split &= is_seen.any(axis=1)
        return self._principal(np.sqrt(shares)) + (
            self._principal(is_split * 1.0) if is_split.any() else []
        )

    def _principal(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each loading is the correlation of a principal component with a whitened score."""
        centred = self.means - self.means.mean(axis=1, keepdims=True)
        table = np.hstack(list((centred * weights[:, None])[weights.any(axis=1)]))
        vectors, spreads, _ = np.linalg.svd(table, full_matrices=False)
        sizes = dimensions(int(np.sum(spreads > 1e-3 * spreads[0])), len(table))
        vectors = vectors[:, : sizes[-1]] * np.where(
            np.sum(vectors[:, : sizes[-1]] ** 3, axis=0) < 0, -1, 1
        )
        left, values, right = np.linalg.svd(centred, full_matrices=False)
        whitened = left * (values > 1e-6 * values[:, :1])[:, None] @ right
        loadings = (
            _MOST_LOADING * weights[..., None].any(axis=1, keepdims=True) * (whitened.mT @ vectors)
        )
        return [(loadings[..., :size].copy(), spreads[:size]) for size in sizes]
