"""Fitted hazards, and the risks that follow from them."""

from dataclasses import dataclass

import numpy as np

from hdfda.arrays import Frozen, chunks

_SUBJECTS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Hazards(Frozen):
    """Cox models of the event and of what competes with it: C of them. They hold no subject.

    The time after a landmark falls into K pieces. Each has columns of its own, and an offset.

    Attributes
    ----------
    edges : ndarray of shape (K - 1,)
        Where the pieces meet, as lags after the landmark.
    lags : ndarray of shape (K,)
        The middle of each piece, which the curves are forecast for.
    weights : ndarray of shape (C, M)
    offsets : ndarray of shape (C, K)
    knots : ndarray of shape (k,)
    cumulative : ndarray of shape (C, k)
        The baseline's cumulative hazard, which is linear between the knots.
    """

    edges: np.ndarray
    lags: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    knots: np.ndarray
    cumulative: np.ndarray

    def risks(self, linear: np.ndarray, landmarks: np.ndarray, horizon: float) -> np.ndarray:
        """The cumulative incidence of the event within the `horizon` of the (n,) `landmarks`.

        `linear`, of shape (n, K, C), is each piece's columns times the weights.
        """
        ends = np.minimum(np.concatenate([[0], self.edges, [np.inf]]), horizon)
        ratios, risks = np.exp(np.minimum(linear + self.offsets.T, 500)), np.empty(len(linear))
        for part in chunks(len(linear), _SUBJECTS_AT_ONCE):
            now = landmarks[part, None, None]
            times = self.knots.clip(now + ends[:-1, None], now + ends[1:, None])
            # Between two of these times every hazard is constant, so the integral is exact.
            steps = np.array(
                [np.diff(np.interp(times, self.knots, own)) for own in self.cumulative]
            )
            steps = (steps * ratios[part].transpose(2, 0, 1)[..., None]).reshape(
                *steps.shape[:2], -1
            )
            total = steps.sum(axis=0)
            free = np.exp(-np.pad(total.cumsum(axis=1)[:, :-1], ((0, 0), (1, 0))))
            risks[part] = np.sum(
                free * -np.expm1(-total) * steps[0] / np.maximum(total, 1e-300), axis=1
            )
        return risks.clip(0, 1)
