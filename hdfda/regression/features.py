"""What curves give a prediction: their scores, and whether and how often each is seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.components.components import Components
from hdfda.components.joint.curves import own_scores
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.joint.result import JointModel
from hdfda.model.queries import sample_of
from hdfda.smoothing.grid import trapezoid_weights

_KNOTS = np.linspace(-2.5, 2.5, 6)  # as normal scores of a variable's fitted values
_FADING = 8.0  # the late part's weight falls by a factor e in an eighth of the domain
N_RAMPS = len(_KNOTS) - 1


class Features(NamedTuple):
    """Each variable's (n, d) `scores`, and whether each curve is `observed`, of shape (n, p)."""

    scores: list[np.ndarray]
    observed: np.ndarray

    @classmethod
    def of(
        cls,
        pca: FPCA,
        joint: JointModel | None,
        curves: Curves | None = None,
        outside: str = "error",
        covariates: pd.DataFrame | None = None,
    ) -> "Features":
        """Of the fitted subjects or those of `curves`, given all variables under a `joint`."""
        if joint is None:
            scores, observed = zip(
                *pca.scores_and_presence(curves, outside, covariates), strict=True
            )
            return cls(list(scores), np.column_stack(observed))
        scored = pca.scored(curves, outside, covariates)
        assert scored.cohort is not None
        each = zip(own_scores(pca, joint, scored.cohort), pca, strict=True)
        return cls(
            [scores[:, : own.n_components] for scores, own in each],
            np.column_stack([scored[j].observed for j in range(len(pca))]),
        )

    def rows(self, places: np.ndarray) -> "Features":
        """Those of the subjects at some `places`."""
        return Features([own[places] for own in self.scores], self.observed[places])

    def columns(self) -> np.ndarray:
        """Each variable's scores and mark of absence in turn, of shape (n, m + p)."""
        each = zip(self.scores, self.observed.T, strict=True)
        return np.column_stack([part for scores, observed in each for part in (scores, ~observed)])


def group_sizes(pca: FPCA) -> np.ndarray:
    """The columns of each variable, of shape (p,). The last one marks an absent curve."""
    return np.array([own.n_components + 1 for own in pca])


def observation_counts(pca: FPCA, curves: Curves) -> np.ndarray:
    """The distinct times in each of the curves, of shape (n, p)."""
    samples = (sample_of(curves, name, pca.domain) for name in pca.variables)
    return np.column_stack([own.visit_counts for own in samples])


@dataclass(frozen=True, eq=False, repr=False)
class FlexibleTerms(Frozen):
    """Nonlinear terms of each variable's curve, and a term in how often it was measured.

    A variable has 11 columns. Five ramps rise from 0 to 1 between successive knots. Each is applied
    to the fitted curve, and averaged over all the domain and then over its late part. The last
    column is the logarithm of the number of visits. An absent curve has the mean of the others.

    Attributes
    ----------
    knots : ndarray of shape (p, 6)
    counts : ndarray of shape (p, 2)
        The range that numbers of visits are held to.
    centres : ndarray of shape (p, 11)
    weights : ndarray of shape (p, 11, q)
    """

    knots: np.ndarray
    counts: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, pca: FPCA, features: Features, counts: np.ndarray
    ) -> tuple["FlexibleTerms", np.ndarray]:
        """The terms that suit some subjects, with no weight yet, and those subjects' `columns`."""
        from scipy.special import ndtr

        knots, ranges = np.zeros((len(pca), len(_KNOTS))), np.ones((len(pca), 2))
        for j, (own, seen) in enumerate(zip(pca, features.observed.T, strict=True)):
            if seen.any():
                ranges[j] = np.quantile(np.maximum(counts[seen, j], 1), [0.01, 0.99])
            if seen.any() and own.n_components:
                knots[j] = np.quantile(_curves(own, features.scores[j][seen]), ndtr(_KNOTS))
        centres = np.zeros((len(pca), 2 * N_RAMPS + 1))
        columns = cls(knots, ranges, centres, np.empty(0)).columns(pca, features, counts)
        centres = columns.sum(axis=0) / np.maximum(features.observed.sum(axis=0), 1)[:, None]
        columns = (columns - centres) * features.observed[:, :, None]
        # What is left of a constant is rounding.
        return cls(knots, ranges, centres, np.empty(0)), columns * (abs(columns).max(axis=0) > 1e-9)

    def columns(self, pca: FPCA, features: Features, counts: np.ndarray) -> np.ndarray:
        """Of shape (n, p, 11), for subjects with these (n, p) `counts` of visits."""
        grid = pca.grid
        fading = np.exp(_FADING * (grid - grid[-1]) / np.ptp(grid))
        averages = trapezoid_weights(grid)[:, None] * np.column_stack([np.ones(len(grid)), fading])
        averages /= averages.sum(axis=0)
        columns = np.empty((len(counts), *self.centres.shape))
        for j, own in enumerate(pca):
            ramps = self.ramps(j, _curves(own, features.scores[j])) @ averages
            columns[:, j, :-1] = ramps.transpose(1, 2, 0).reshape(len(counts), -1)
        columns[:, :, -1] = np.log(counts.clip(*self.counts.T))
        return (columns - self.centres) * features.observed[:, :, None]

    def ramps(self, j: int, values: np.ndarray) -> np.ndarray:
        """Those of the variable at position `j` at some `values`, of shape (5, *values.shape)."""
        knots = self.knots[j].reshape(-1, *[1] * values.ndim)
        widths = np.diff(knots, axis=0)
        widths = np.where(widths > 1e-9 * np.ptp(knots), widths, np.inf)
        return np.clip((values - knots[:-1]) / widths, 0, 1)


def _curves(own: Components, scores: np.ndarray) -> np.ndarray:
    return own.mean + scores @ own.eigenfunctions


def score_scale(own: Components, scores: np.ndarray) -> np.ndarray:
    """Factors that give a variable's (n, d) `scores` a total variance of 1.

    A variable is then as likely as any other to be selected by chance. Within one, the scaling is
    half way between none, under which only the first component would count, and equal variances,
    under which the noisy last ones would count as much as it.
    """
    return block_scale(scores, own.eigenvalues**-0.25)


def block_scale(columns: np.ndarray, relative: np.ndarray | float = 1.0) -> np.ndarray:
    """Factors in `relative` proportion that give `columns` a total variance of 1; 0 if constant."""
    relative = relative * (np.ptp(columns, axis=0) > 0)
    return relative / np.sqrt(columns.var(axis=0) @ relative**2 or np.inf)
