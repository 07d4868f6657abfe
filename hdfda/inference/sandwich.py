"""The variances of linear statistics, from the scatter of independent units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_LEAST_SCALE = 0.05  # of the average unit's
_LEAST_LEFT = 0.05  # the share of a unit's variance that its residuals are taken to keep


@dataclass(frozen=True, eq=False)
class Sandwich:
    """What each of n units adds to D statistics ``G'y``, if a working model makes y white.

    Attributes
    ----------
    squares : ndarray of shape (n, D)
        The square of the unit's rows of G times its residuals, scaled up for what fitting took.
    gram : ndarray of shape (n, D)
        The variance of each term under the working model.
    left : ndarray of shape (n, D)
        The share of that which fitting left.
    traits : ndarray of shape (n, k)
        What a unit's variance may depend on, such as its group. It starts with a constant.
    """

    squares: np.ndarray
    gram: np.ndarray
    left: np.ndarray
    traits: np.ndarray

    @classmethod
    def of(
        cls,
        weights: np.ndarray,
        fitted: np.ndarray,
        residuals: np.ndarray,
        starts: np.ndarray,
        traits: np.ndarray,
        are_scores: bool = False,
    ) -> "Sandwich":
        """Sum over the units, whose rows begin at `starts`.

        Parameters
        ----------
        weights : ndarray of shape (N, D)
            The matrix G.
        fitted : ndarray of shape (N, q)
            Orthonormal columns, to which the (N,) `residuals` are orthogonal.
        traits : ndarray of shape (N, k)
        are_scores : bool
            Whether G is orthogonal to `fitted`. Then each statistic's residuals are those after
            fitting its own column of G too, so that a real effect does not count as scatter.
        """
        terms = np.add.reduceat(weights * residuals[:, None], starts)
        gram = np.add.reduceat(weights**2, starts)
        gram += 1e-14 * gram.max(axis=0) + 1e-150
        pairs = zip(np.split(fitted, starts[1:]), np.split(weights, starts[1:]), strict=True)
        left = 1 - np.array([np.sum((q.T @ g) ** 2, axis=0) for q, g in pairs]) / gram
        if are_scores:
            leverage = gram / gram.sum(axis=0)
            terms, left = terms - leverage * terms.sum(axis=0), left - leverage
        # A unit that is fitted exactly, as the only one of its group, varies as the others do.
        total = gram.sum(axis=0)
        usual = np.sum(terms**2 / total) / max(np.sum(gram * left.clip(0) / total), 1e-12)
        unseen = usual * gram * np.clip(1 - left / _LEAST_LEFT, 0, 1)
        left = np.maximum(left, _LEAST_LEFT)
        means = np.add.reduceat(traits, starts) / np.diff(starts, append=len(traits))[:, None]
        return cls(terms**2 / left + unseen, gram, left, means)

    @cached_property
    def scales(self) -> np.ndarray:
        """Each unit's variance over the working model's, as a linear function of `traits`."""
        total = self.gram.sum(axis=0)
        sizes = np.sum(self.gram / total, axis=1)
        squares, root = np.sum(self.squares / total, axis=1), np.sqrt(sizes)
        slopes = np.linalg.lstsq(root[:, None] * self.traits, squares / root, rcond=1e-8)[0]
        return np.maximum(self.traits @ slopes, _LEAST_SCALE * squares.sum() / sizes.sum() + 1e-12)

    def variances(self, model_freedom: float) -> tuple[np.ndarray, np.ndarray]:
        """Each statistic's variance, and its degrees of freedom; each of shape (D,).

        The sum of the `squares` has Satterthwaite's, which for two groups are Welch's. It is
        pooled with the working model's variance at the units' `scales`, which has `model_freedom`.
        """
        parts = self.scales[:, None] * self.gram / self.gram.sum(axis=0)
        freedom = np.maximum(parts.sum(axis=0) ** 2 / np.sum(parts**2 / self.left, axis=0), 1.0)
        total = freedom * self.squares.sum(axis=0) + model_freedom * self.scales @ self.gram
        return total / (freedom + model_freedom), freedom + model_freedom
