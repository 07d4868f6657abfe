"""A linear model of one variable's curves on a grid, and PACE under it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen, chunks
from hdfda.data.sample import Sample
from hdfda.data.screening import Limits
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights

_CACHED_ENTRIES = 2**19  # of the K x K matrices of the subjects that are scored at once


class Evidence(NamedTuple):
    """All that the observations of n curves say of their K scores, whatever the prior.

    The log likelihood of a subject's scores x is ``information @ x - x @ precision @ x / 2``.

    Attributes
    ----------
    precision : ndarray of shape (n, K, K)
    information : ndarray of shape (n, K)
    """

    precision: np.ndarray
    information: np.ndarray


class Posterior(NamedTuple):
    """Conditional means, (n, K), and covariances, (n, K, K), of the scores."""

    scores: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class CurveModel(Frozen):
    """A curve is the mean plus independent scores times eigenfunctions, seen with noise.

    Functions are linear between the grid points.

    Attributes
    ----------
    grid, mean : ndarray of shape (R,)
    eigenvalues : ndarray of shape (K,)
        Positive, largest first.
    eigenfunctions : ndarray of shape (K, R)
    noise_variance : float
    uncertainty : ndarray of shape (K, K), or None
        Covariance of the error in the estimated mean and components, in terms of scores.
    limits : Limits or None
        What the values of new subjects are judged by.
    """

    grid: np.ndarray
    mean: np.ndarray
    eigenvalues: np.ndarray
    eigenfunctions: np.ndarray
    noise_variance: float
    uncertainty: np.ndarray | None = None
    limits: Limits | None = None

    def evidence(self, sample: Sample) -> Evidence:
        """Sum each curve's observations, at a cost linear in their number."""
        binning, information = self._information(sample)
        weights = np.full(len(sample), self._precision)
        return Evidence(grams(binning, weights, sample, self.eigenfunctions), information)

    def posterior(self, sample: Sample) -> Posterior:
        """PACE, equation (17) of the paper, in the K x K form that Woodbury's identity gives."""
        binning, information = self._information(sample)
        # Curves seen at the same times have the same covariance.
        _, first, design = np.unique(design_labels(sample), return_index=True, return_inverse=True)
        roots = np.sqrt(self.eigenvalues)  # standardised scores keep tiny eigenvalues harmless
        basis = self.eigenfunctions * roots[:, None]
        precision = grams(binning, np.full(len(sample), self._precision), sample, basis, first)
        covariance = np.linalg.inv(precision + np.eye(len(roots)))
        covariance *= np.outer(roots, roots)
        covariance = covariance[design]
        return Posterior((covariance @ information[:, :, None])[:, :, 0], covariance)

    def pace(self, sample: Sample) -> np.ndarray:
        """The (n, K) scores of `posterior`, in bounded memory."""
        size = _CACHED_ENTRIES // max(len(self.eigenvalues), 1) ** 2
        return np.concatenate([self.posterior(part).scores for _, part in sample.in_parts(size)])

    def with_uncertainty(self, covariance: np.ndarray) -> np.ndarray:
        """Add the model's own error to conditional covariances of shape (n, K, K).

        That error reaches a subject only as far as its observations leave the prior standing.
        """
        if self.uncertainty is None:
            return covariance
        standing = covariance / self.eigenvalues
        return covariance + standing @ self.uncertainty @ standing.mT

    def trapezoid_scores(self, sample: Sample) -> np.ndarray:
        """Equation (16) of the paper, of shape (n, K). Repeats at one time are averaged."""
        binning = Binning.of(sample.times, self.grid)
        residuals = sample.values - binning.interpolate(self.mean)
        steps = np.diff(sample.times)
        starts_visit = np.append(True, ~sample.follows | (steps > 0))[: len(sample)]
        visit = np.cumsum(starts_visit) - 1
        half_steps = steps * sample.follows / 2
        n_visits = np.count_nonzero(starts_visit)
        widths = sum(np.bincount(end, half_steps, n_visits) for end in (visit[:-1], visit[1:]))
        weights = (widths / np.bincount(visit))[visit]
        sums = binning.sums(weights * residuals, sample.subject, sample.n_subjects)
        return sums @ self.eigenfunctions.T

    def covariance(self) -> np.ndarray:
        """The surface that the model implies, of shape (R, R)."""
        return (self.eigenfunctions.T * self.eigenvalues) @ self.eigenfunctions

    @property
    def _precision(self) -> float:
        # With no component there is nothing to score, and a constant has no noise to divide by.
        return 1 / self.noise_variance if len(self.eigenvalues) else 0.0

    def _information(self, sample: Sample) -> tuple[Binning, np.ndarray]:
        binning = Binning.of(sample.times, self.grid)
        residuals = sample.values - binning.interpolate(self.mean)
        sums = binning.sums(self._precision * residuals, sample.subject, sample.n_subjects)
        return binning, sums @ self.eigenfunctions.T


def design_labels(sample: Sample) -> np.ndarray:
    """A number for each curve, of shape (n,), that is equal where their times are."""
    hashes = pd.util.hash_array(sample.times) | np.uint64(1)  # time zero would hash to nothing
    running = np.append(np.uint64(0), hashes.cumsum())
    return np.diff(running[np.append(0, np.cumsum(sample.counts))])


def grams(
    binning: Binning,
    weights: np.ndarray,
    sample: Sample,
    basis: np.ndarray,
    subjects: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """The weighted sum of ``b(t) b(t)'`` for each of `subjects`, (n, K, K); `basis` is (K, R)."""
    diagonal, band = (
        x[subjects] for x in binning.squares(weights, sample.subject, sample.n_subjects)
    )
    size = len(basis)
    on_node = np.einsum("kr,lr->rkl", basis, basis).reshape(basis.shape[1], size * size)
    between = np.einsum("kr,lr->rkl", basis[:, :-1], basis[:, 1:])
    between = (between + between.mT).reshape(basis.shape[1] - 1, size * size)
    return (diagonal @ on_node + band @ between).reshape(len(diagonal), size, size)


def quadratic_forms(matrices: np.ndarray, which: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """``v' M v`` for each of the (n_rows, K) `vectors`, with the matrix that `which` picks."""
    forms = np.empty(len(which))
    for part in chunks(len(which), 2**18 // max(vectors.shape[1], 1) ** 2):
        halves = (matrices[which[part]] @ vectors[part, :, None])[:, :, 0]
        forms[part] = np.einsum("ik,ik->i", halves, vectors[part])
    return np.maximum(forms, 0.0)


def eigenpairs(
    surface: np.ndarray, grid: np.ndarray, negligible: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The positive eigenvalues, (K,), and eigenfunctions, (K, R), under the trapezoid rule.

    Eigenvalues that are `negligible` or less, or mere rounding beside the first, are left out.
    """
    roots = np.sqrt(trapezoid_weights(grid))
    values, vectors = np.linalg.eigh(surface * np.outer(roots, roots))
    keep = np.flatnonzero(values > max(negligible, 1e-10 * values[-1]))[::-1]
    functions = vectors[:, keep].T / roots
    return values[keep], functions * signs(functions, roots**2)[:, None]


def signs(functions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Signs that make each row's integral positive or, if that is nil, its first large value."""
    size = abs(functions)
    integrals = functions @ weights
    large = size > 0.51 * size.max(axis=1, keepdims=True)
    first_large = functions[np.arange(len(functions)), np.argmax(large, axis=1)]
    return np.sign(np.where(abs(integrals) > 1e-6 * (size @ weights), integrals, first_large))
