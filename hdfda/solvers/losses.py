"""Negative log likelihoods of linear predictors, for several fits at once.

Predictors have the shape (q, N, F): q for each of N rows, in each of F fits. `weights`, of shape
(N, F), are 1 for the rows that a fit uses and 0 for the others.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

# Multiplies (q, N, k) directions by the Hessian in the predictors.
Curvature = Callable[[np.ndarray], np.ndarray]


class Loss(ABC):
    """A convex loss of `n_predictors` a row."""

    n_predictors = 1

    @abstractmethod
    def __call__(self, eta: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's total, of shape (F,), and its gradient in the predictors `eta`."""

    @abstractmethod
    def curvature(self, eta: np.ndarray) -> Curvature:
        """That of the total over all the rows, at the (q, N, 1) predictors of one fit."""

    def count(self, weights: np.ndarray) -> np.ndarray:
        """What each fit's total is divided by, of shape (F,)."""
        return np.maximum(weights.sum(axis=0), 1)

    def log_ratio(self, total: float, other: float, count: float) -> float:
        """The log likelihood ratio of a fit with this `total` against one with the `other`."""
        return other - total

    def dispersion(self, mean: float) -> float:
        """What scales the inverse Hessian to a covariance, given the `mean` held-out loss."""
        return 1.0


class Squares(Loss):
    """Half the squared errors of the (N,) responses `y`."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y[:, None]

    def __call__(self, eta: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Loss`."""
        errors = (eta - self.y) * weights
        return np.einsum("qnf,qnf->f", errors, errors) / 2, errors

    def curvature(self, eta: np.ndarray) -> Curvature:
        """The identity."""
        return lambda directions: directions

    def log_ratio(self, total: float, other: float, count: float) -> float:
        """For Gaussian errors, each fit with the variance that suits it."""
        least = 1e-12 * count  # so that two exact fits are equally likely
        return count / 2 * float(np.log((other + least) / (total + least)))

    def dispersion(self, mean: float) -> float:
        """The variance of the errors."""
        return max(2 * mean, 1e-12)


class Multinomial(Loss):
    """The logistic loss of K classes, whose (N,) `codes` count from 0.

    The classes' logits are the (K, K - 1) orthonormal `contrasts` times the predictors. A group
    penalty does not change when those are rotated, so it favours no class.
    """

    def __init__(self, codes: np.ndarray) -> None:
        from scipy.linalg import helmert

        self.codes, self.contrasts = codes, helmert(codes.max() + 1).T
        self.n_predictors = self.contrasts.shape[1]
        self._observed = self.contrasts[codes].T[:, :, None]

    def __call__(self, eta: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Loss`."""
        chances, log_totals = self._softmax(eta)
        losses = log_totals - np.sum(self._observed * eta, axis=0)
        gradient = _mixed(self.contrasts.T, chances) - self._observed
        return np.einsum("nf,nf->f", losses, weights), gradient * weights

    def curvature(self, eta: np.ndarray) -> Curvature:
        """The covariance of each row's contrasts."""
        chances = self._softmax(eta)[0]

        def times(directions: np.ndarray) -> np.ndarray:
            moved = chances * _mixed(self.contrasts, directions)
            return _mixed(self.contrasts.T, moved - chances * moved.sum(axis=0))

        return times

    def _softmax(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = _mixed(self.contrasts, eta)
        odds = np.exp(logits - (top := logits.max(axis=0)))
        totals = odds.sum(axis=0)
        return odds / totals, top + np.log(totals)


class Cox(Loss):
    """The partial likelihood of rows at risk in ``(start, stop]``, with Efron's rule for ties.

    A row that `ends` in the event belongs to a `subject`. Several rows may end in one subject's
    event, and then share it equally. So copying every row changes no estimate.

    Attributes
    ----------
    events, times : ndarray of shape (n_events,)
        A row that ends in each subject's event, and its time, in order.
    """

    def __init__(
        self, start: np.ndarray, stop: np.ndarray, ends: np.ndarray, subject: np.ndarray
    ) -> None:
        rows = np.flatnonzero(ends)
        rows = rows[np.argsort(stop[rows], kind="stable")]
        _, first, owner, copies = np.unique(
            subject[rows], return_index=True, return_inverse=True, return_counts=True
        )
        self.events = rows[np.sort(first)]
        self.times, self._shares = stop[self.events], np.zeros((len(stop), 1))
        self._shares[rows, 0] = 1 / copies[owner]
        distinct, self._firsts, self._tie = np.unique(
            self.times, return_index=True, return_inverse=True
        )

        def by_time(times: np.ndarray, values: np.ndarray) -> sparse.csr_array:
            """What sums the rows by the last event time that is not after their `times`."""
            place = np.searchsorted(distinct, times, side="right")
            shape = len(distinct) + 1, len(times)
            return sparse.csr_array((values * 1.0, (place, np.arange(len(times)))), shape)[1:]

        ones = np.ones(len(stop))
        self._changes, self._ending = (
            by_time(stop, ones) - by_time(start, ones),
            by_time(stop, ends),
        )
        self._to_rows = sparse.vstack([self._changes, -self._ending]).T.tocsr()

    def __call__(self, eta: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Loss`."""
        # NumPy's own reductions are four times as slow down the columns of a tall, narrow array.
        eta = eta[0] - np.ascontiguousarray(eta[0].T).max(axis=1)
        risks, counted, shares = (
            np.exp(eta) * weights,
            weights[self.events],
            self._shares * weights,
        )
        gone = self._gone(counted)
        sums = self._sums(risks, gone)
        # A sum that rounding has swallowed belongs to a step that went much too far.
        is_lost = sums <= 1e-13 * np.einsum("nf->f", risks)
        sums[is_lost] = 1.0
        totals = np.sum(counted * np.log(sums), axis=0) - np.einsum("nf,nf->f", shares, eta)
        totals[(is_lost * counted).any(axis=0)] = np.inf
        return totals, (risks * self._spread(counted / sums, gone) - shares)[None]

    def curvature(self, eta: np.ndarray) -> Curvature:
        """The covariance within each risk set, summed over the events."""
        risks, gone = np.exp(eta[0] - eta.max()), self._gone(np.ones((len(self.times), 1)))
        sums = self._sums(risks, gone)
        expected = risks * self._spread(1 / sums, gone)

        def times(directions: np.ndarray) -> np.ndarray:
            means = self._sums(risks * directions[0], gone) / sums
            return expected * directions - risks * self._spread(means / sums, gone)

        return times

    def count(self, weights: np.ndarray) -> np.ndarray:
        """The events."""
        return np.maximum(weights[self.events].sum(axis=0), 1)

    def baseline(self, eta: np.ndarray) -> np.ndarray:
        """What each event adds to the cumulative hazard at a predictor of 0; `eta` is (N,)."""
        gone = self._gone(np.ones((len(self.times), 1)))
        sums = self._sums(np.exp(eta)[:, None], gone) * self._shares[self.events]
        means = np.bincount(self._tie, 1 / sums[:, 0]) / np.bincount(self._tie)
        return means[self._tie]  # since tied events have no order

    def _gone(self, counted: np.ndarray) -> np.ndarray:
        """The share of its ties that Efron's rule takes out of each event's risk set."""
        before = np.cumsum(counted, axis=0) - counted
        ties = np.add.reduceat(counted, self._firsts)[self._tie]
        return (before - before[self._firsts][self._tie]) / np.maximum(ties, 1)

    def _sums(self, values: np.ndarray, gone: np.ndarray) -> np.ndarray:
        """The (N, F) `values` summed over each event's risk set."""
        at_risk = np.cumsum((self._changes @ values)[::-1], axis=0)[::-1]
        return at_risk[self._tie] - gone * (self._ending @ values)[self._tie]

    def _spread(self, values: np.ndarray, gone: np.ndarray) -> np.ndarray:
        """The transpose of `_sums`: the (n_events, F) `values` summed over each row's risk sets."""
        whole, taken = (np.add.reduceat(own, self._firsts) for own in (values, gone * values))
        return self._to_rows @ np.vstack([np.cumsum(whole, axis=0), taken])


def _mixed(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`matrix` times the first axis of `values`."""
    return np.dot(matrix, values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
