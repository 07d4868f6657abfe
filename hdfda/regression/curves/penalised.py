"""Least squares under Gaussian priors that marginal likelihood sizes, with errors by subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

WIDE = 1e4  # the prior variance of a coefficient that is left to the data, in standard units

_RUNGS = 18  # of a ladder of sizes, each four times the last
# The series of 1 / sqrt(1 - h) after its first term. Cut short, it stays finite at h = 1.
_SERIES = (1 / 2, 3 / 8, 5 / 16, 35 / 128)


class Prior(NamedTuple):
    """The candidates for the prior variances of K coefficients.

    Attributes
    ----------
    columns : ndarray of shape (K,)
    spectra : ndarray of shape (n_candidates, K)
        Each is tried at a ladder of sizes.
    least : float
        The lowest rung: the prior variance over the error's, in the best determined direction.
    """

    columns: np.ndarray
    spectra: np.ndarray
    least: float


def sized(
    gram: np.ndarray, products: np.ndarray, variances: np.ndarray, priors: Sequence[Prior]
) -> np.ndarray:
    """New (P,) prior `variances`, from each of the `priors` in turn, given all the others.

    `gram` and `products` are X'X and X'y of whitened rows. A coefficient keeps a share of its
    estimate, and that share is averaged over the candidates by their marginal likelihoods.
    """
    variances = variances.copy()
    for own, spectra, least in priors:
        variances[own] = 0.0
        rest = np.flatnonzero(variances)
        deviations = np.sqrt(variances[rest])
        inner = gram[np.ix_(rest, rest)] * np.outer(deviations, deviations) + np.eye(len(rest))
        cross = gram[np.ix_(rest, own)] * deviations[:, None]
        solved = cho_solve(cho_factor(inner, check_finite=False), cross, check_finite=False)
        information = gram[np.ix_(own, own)] - cross.T @ solved
        score = products[own] - (deviations * products[rest]) @ solved

        roots = np.sqrt(spectra)
        values, axes = np.linalg.eigh(information * roots[:, None] * roots[:, :, None])
        sizes = least * 4.0 ** np.arange(_RUNGS) / np.maximum(values[:, -1:], 1 / WIDE)
        sizes = np.minimum(sizes, WIDE)[..., None]
        ratios = sizes * np.maximum(values, 0)[:, None]
        squares = ((roots * score)[:, None] @ axes) ** 2
        evidence = 0.5 * np.sum(sizes * squares / (1 + ratios) - np.log1p(ratios), axis=2)
        chances, candidates = np.exp(evidence - evidence.max()), sizes * spectra[:, None]
        lost = chances[..., None] / (1 + candidates * np.maximum(information.diagonal(), 0))
        variances[own] = np.sum(lost * candidates, axis=(0, 1)) / np.sum(lost, axis=(0, 1))
    return variances


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior of P coefficients, from N whitened rows.

    Attributes
    ----------
    columns : ndarray of shape (N, P)
    response : ndarray of shape (N,)
    starts : ndarray of shape (m,)
        Each subject's first row.
    gram : ndarray of shape (P, P)
    variances : ndarray of shape (P,)
        The prior's.
    """

    columns: np.ndarray
    response: np.ndarray
    starts: np.ndarray
    gram: np.ndarray
    variances: np.ndarray

    @cached_property
    def bias_root(self) -> np.ndarray:
        """A (P, P) root of the covariance of the bias that the prior gives, over that prior."""
        deviations = np.sqrt(self.variances)
        inner = self.gram * np.outer(deviations, deviations) + np.eye(len(deviations))
        return cho_solve(cho_factor(inner), np.diag(deviations))

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of shape (P, P), if the rows are truly white."""
        return np.sqrt(self.variances)[:, None] * self.bias_root

    @cached_property
    def estimate(self) -> np.ndarray:
        """Of shape (P,)."""
        return self.covariance @ (self.response @ self.columns)

    @cached_property
    def influence(self) -> np.ndarray:
        """Each subject's term in the error, of shape (m, P), whatever the rows' covariance.

        A subject draws the fit towards itself, so its residuals are first multiplied by the inverse
        root of I - H, where H is its block of the hat matrix.
        """
        counts = np.diff(self.starts, append=len(self.response))

        def influence_of(rows: np.ndarray) -> np.ndarray:
            return np.add.reduceat(self.columns * rows[:, None], self.starts) @ self.covariance

        total = term = influence_of(self.response - self.columns @ self.estimate)
        for weight in _SERIES:
            term = influence_of(np.vecdot(self.columns, term.repeat(counts, axis=0)))
            total = total + weight * term
        return total

    def freedom(self, contrasts: np.ndarray) -> np.ndarray:
        """Satterthwaite's degrees of freedom for the variance of each of the (R, P) `contrasts`."""
        squares = np.add.reduceat(
            (self.columns @ (contrasts @ self.covariance).T) ** 2, self.starts
        )
        total = np.sum((contrasts @ self.bias_root.T) ** 2, axis=1) + squares.sum(axis=0) + 1e-300
        return np.clip(1 / (np.sum((squares / total) ** 2, axis=0) + 1e-9) - 1, 1, 1e6)
