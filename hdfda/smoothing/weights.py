"""How much each subject's observations count, for a mean and for a surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.labels import align, listing
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError, check_choice
from hdfda.smoothing.visits import FULL_VISIT, Visits, follow_up

AUTO = "auto"
SCHEMES = (AUTO, "observation", "subject", "optimal")

_UNEVEN_RATES = 0.3  # a coefficient of variation beyond chance, which matters by itself
_LEAST_RATE_SPREAD = 0.15  # one that matters if the rates go with the values
_LEAST_CHANCE = 1e-3  # so that a few short spans cannot pass for dropout in all


@dataclass(frozen=True, eq=False)
class Weighting:
    """The weights of one variable.

    Attributes
    ----------
    scheme : str
        One of `SCHEMES`, or "user".
    counts : ndarray of shape (n,)
        Observations of each subject.
    given : ndarray of shape (n,)
        The user's weights, or those of `rate_weights`; ones under the other schemes.
    span : float
        Length of the time domain.
    """

    scheme: str
    counts: np.ndarray
    given: np.ndarray
    span: float

    def linear(self, mean_bandwidth: float) -> np.ndarray:
        """Weight a_i of an observation in the mean. A cross product has weight a_ij a_ik."""
        counts = np.maximum(self.counts, 1)
        if self.scheme == "subject":
            return self._scaled(1 / counts)
        if self.scheme == "optimal":  # Zhang and Wang (2018)
            return self._scaled(1 / (self.span / mean_bandwidth + counts - 1))
        return self._scaled(self.given)

    def marginal(self, mean_bandwidth: float) -> np.ndarray:
        """Root of the weight of a product within one curve; zero where there is no product."""
        if self.scheme == "subject":
            roots = np.maximum(self.counts * (self.counts - 1.0), 1) ** -0.5
        else:
            roots = self.linear(mean_bandwidth)
        return self._scaled(roots * (self.counts > 1))

    def _scaled(self, weights: np.ndarray) -> np.ndarray:
        """Make the average observation weigh 1, which is the unit of the stabilising ridges."""
        weights = weights * (self.counts > 0)
        total = weights @ self.counts
        return weights * (self.counts[weights > 0].sum() / total) if total else weights


def rate_weights(sample: Sample) -> np.ndarray:
    """Weights of shape (n,) under which frequent visitors count no more than other subjects.

    They are ones unless subjects are measured at clearly different rates while they are followed.
    Weights of 1 / T would also raise those who drop out early, and so distort the early mean.
    """
    weights, seen = np.ones(sample.n_subjects), sample.counts > 0
    counts = sample.counts[seen]
    if len(counts) < 3 or counts.min() == counts.max():
        return weights
    # A curve's ends define its follow-up, so only the observations between them show its rate.
    is_inner = np.append(False, sample.follows) & np.append(sample.follows, False)
    times, inner = np.sort(sample.times[is_inner]), np.maximum(counts - 2, 0)
    expected, _ = _usual_counts(sample, times, np.ones(len(counts)))
    rates = (inner + 1) / (expected + 1)
    excess = np.sum((inner - expected) ** 2 - expected)
    is_uneven = excess > max(_UNEVEN_RATES**2 * (expected @ expected), 5 * np.linalg.norm(expected))
    if not is_uneven and (rates.std() < _LEAST_RATE_SPREAD or not _go_together(sample, rates)):
        return weights
    within, whole = _usual_counts(sample, times, counts)
    weights[seen] = _followed_shares(within / whole, counts) / counts
    return weights


def _followed_shares(spanned: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much of the study each subject was followed for, from the share that its visits span.

    A few visits say little of that. So unless the spans are clearly shorter than those of random
    times, by Fisher's combination of their p-values, everyone is taken to be followed throughout.
    """
    shares, several = np.ones(len(counts)), counts > 1
    spans, sizes = spanned[several], counts[several]
    chances = spans ** (sizes - 1.0) * (sizes - (sizes - 1) * spans)
    if np.sum(-np.log(np.maximum(chances, _LEAST_CHANCE)) - 1) > 4 * np.sqrt(len(sizes)):
        # T random times span (T - 1) / (T + 1) of the follow-up, on average.
        shares[several] = np.minimum(spans * (sizes + 1) / (sizes - 1), 1.0)
        shares[~several] = shares[several].mean()
        shares = np.maximum(shares, shares.sum() / counts.sum())  # none is under one usual gap
    return shares


def _usual_counts(sample: Sample, times: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, float]:
    """The observations to expect at a rate of 1, within each subject's follow-up and overall.

    This is Nelson and Aalen's estimate from the observations at the sorted `times`, for observed
    subjects who have these relative `rates`.
    """
    first, last = follow_up(sample)
    before, through = times.searchsorted(first), times.searchsorted(last, "right")
    entered, left = (np.bincount(rows, rates, len(times) + 1) for rows in (before, through))
    usual = np.append(0.0, np.cumsum(1 / np.cumsum(entered - left)[:-1]))
    return usual[through] - usual[before], usual[-1]


def _go_together(sample: Sample, rates: np.ndarray) -> bool:
    """Whether the subjects' averages are correlated with their `rates` beyond doubt."""
    seen = sample.counts > 0
    levels = np.bincount(sample.subject, sample.values, len(seen))[seen] / sample.counts[seen]
    products = (levels - levels.mean()) * (rates - rates.mean())
    return bool(abs(products.sum()) > 3 * np.linalg.norm(products))


def mean_mass(sample: Sample, weights: np.ndarray, scheme: str, visits: Visits) -> np.ndarray:
    """Each observation's weight in an automatic mean, from its subject's; (n_observations,).

    A visit that nearly everyone attends, such as a baseline, needs no allowance for rates.
    """
    mass = weights[sample.subject]
    if scheme == AUTO and visits.node is not None and np.ptp(mass) > 0:
        is_full = visits.attendance(sample) >= FULL_VISIT
        mass[(visits.node >= 0) & is_full[visits.node]] = 1.0
    return mass


def parse_weights(weights: Any, curves: Curves) -> tuple[str, np.ndarray]:
    """The scheme's name, and the user's weights (or ones) with shape (p, n)."""
    shape = len(curves.subjects), len(curves.variables)
    if isinstance(weights, str):
        check_choice("weights", weights, SCHEMES)
        return weights, np.broadcast_to(1.0, shape[::-1])
    if isinstance(weights, pd.DataFrame):
        rows = align(curves.subjects, weights.index, "subject", "weights")
        weights = weights.iloc[
            rows, align(curves.variables, weights.columns, "variable", "weights")
        ]
    try:
        table = np.array(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise HdfdaError(f"weights must be a table of numbers: {error}.") from None
    if table.shape != shape:
        raise HdfdaError(
            f"weights has shape {table.shape}. Give {shape}: a row a subject, a column a variable."
        )
    table[curves.counts == 0] = 0.0  # an absent curve needs no weight, so NaN is fine there
    invalid = ~np.isfinite(table) | (table < 0)
    if invalid.any():
        i, j = np.argwhere(invalid)[0]
        raise HdfdaError(
            f"The weight of subject {listing([curves.subjects[i]])}, variable "
            f"{listing([curves.variables[j]])} is {table[i, j]:g}. Use zero or a positive number."
        )
    return "user", table.T
