"""A Gaussian mixture of points that are each seen with an error of their own.

What is known of a point z is its log likelihood ``b'z - z'Pz / 2``. A point that was hardly seen
has a small precision P, and so is not drawn to the middle, as its conditional mean would be. The
objective is the mixture's log likelihood plus weak priors on the weights and the covariances, and
the EM algorithm raises it at every step.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda.arrays import Frozen

_PRIOR_COUNT = 2.0  # points, added to each component
_PRIOR_VARIANCE = 0.02  # that of one more point around its mean; all the points have 1
_TOLERANCE = 0.02  # in log likelihood


class Evidence(NamedTuple):
    """The log likelihoods of n points in q dimensions: b of shape (n, q), and P of (n, q, q)."""

    scores: np.ndarray
    precisions: np.ndarray

    def take(self, rows: np.ndarray) -> "Evidence":
        """Of some of the points."""
        return Evidence(self.scores[rows], self.precisions[rows])

    def conditional(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's mean and covariance under a standard normal prior."""
        covariances = np.linalg.inv(self.precisions + np.eye(self.scores.shape[1]))
        return np.vecdot(covariances, self.scores[:, None]), covariances


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Frozen):
    """K normal components in q dimensions.

    Attributes
    ----------
    weights : ndarray of shape (K,)
    means : ndarray of shape (K, q)
    covariances : ndarray of shape (K, q, q), or (1, q, q) if they share one
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of_labels(cls, evidence: Evidence, labels: np.ndarray, count: int) -> "Mixture":
        """A start with `count` components that share a covariance, from each point's."""
        means, covariances = evidence.conditional()
        return _updated(np.eye(count)[labels].T, means[None], covariances[None], True)

    @property
    def n_parameters(self) -> int:
        """Those that are free."""
        count, size = self.means.shape
        return count * (size + 1) - 1 + len(self.covariances) * size * (size + 1) // 2

    def chances(self, evidence: Evidence) -> np.ndarray:
        """Each point's probabilities of the components, of shape (n, K)."""
        return self._conditioned(evidence)[1].T

    def improved(
        self, evidence: Evidence, steps: int = 200, is_shared: bool | None = None
    ) -> tuple["Mixture", float]:
        """After so many `steps` or convergence, with its log likelihood.

        `is_shared` says whether it is to have one covariance; by default, if it has now.
        """
        mixture, before = self, -np.inf
        is_shared = len(self.covariances) == 1 if is_shared is None else is_shared
        for step in range(steps + 1):
            value, chances, points, covariances = mixture._conditioned(evidence)
            if step == steps or abs(value - before) < _TOLERANCE:
                break
            mixture, before = _updated(chances, points, covariances, is_shared), value
        return mixture, value

    def _conditioned(self, evidence: Evidence) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood and the (K, n) chances; and the points' moments in each component."""
        scores, precisions = evidence
        totals = np.linalg.inv(self.covariances)[:, None] + precisions
        covariances = np.linalg.inv(totals)
        left = scores - np.moveaxis(precisions @ self.means.T, 2, 0)
        shifts = np.vecdot(covariances, left[:, :, None])
        volumes = np.linalg.slogdet(totals)[1] + np.linalg.slogdet(self.covariances)[1][:, None]
        logs = np.vecdot(scores + left, self.means[:, None]) + np.vecdot(left, shifts) - volumes
        logs = logs / 2 + np.log(self.weights)[:, None]
        chances = np.exp(logs - (top := logs.max(axis=0)))
        value = float(np.sum(top + np.log(total := chances.sum(axis=0))))
        return value, chances / total, self.means[:, None] + shifts, covariances


def _updated(
    chances: np.ndarray, points: np.ndarray, covariances: np.ndarray, is_shared: bool
) -> Mixture:
    """The mixture for (K, n) `chances`, and the points' conditional means and covariances.

    A covariance of a component's own is drawn towards the shared one, by q + 2 points' worth.
    """
    counts, size = chances.sum(axis=1), points.shape[2]
    means = (chances[:, None] @ points)[:, 0] / (counts[:, None] + 1e-9)
    deviations = points - means[:, None]
    sums = (deviations * chances[..., None]).mT @ deviations
    sums += (chances[:, None] @ covariances.reshape(*covariances.shape[:2], -1)).reshape(sums.shape)
    shared = (sums.sum(axis=0, keepdims=True) + _PRIOR_VARIANCE * np.eye(size)) / (counts.sum() + 1)
    own = (sums + (size + 2) * shared) / (counts[:, None, None] + size + 2)
    weights = (counts + _PRIOR_COUNT) / np.sum(counts + _PRIOR_COUNT)
    return Mixture(weights, means, shared if is_shared else own)
