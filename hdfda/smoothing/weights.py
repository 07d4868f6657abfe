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
_TELLING_VISITS = 6  # with fewer, an early last visit may be chance
_MISSED_VISITS = 5.0  # at its own rate, outside a subject's follow-up; chance gives 4% that many
_COMMON_DROPOUT = 0.2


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
    expected, _ = _usual_counts(sample, np.ones(len(counts)))
    rates = (counts + 1) / (expected + 1)
    excess = np.sum((counts - expected) ** 2 - expected)
    is_uneven = excess > max(_UNEVEN_RATES**2 * (expected @ expected), 5 * np.linalg.norm(expected))
    if not is_uneven and (rates.std() < _LEAST_RATE_SPREAD or not _go_together(sample, rates)):
        return weights
    # A few visits say little of how long a subject was followed. So unless many of the frequent
    # visitors stop early or start late, everyone is taken to be followed throughout.
    within, whole = _usual_counts(sample, counts)
    telling = counts >= _TELLING_VISITS
    is_cut_short = (counts - 1) * np.log(whole / within) > _MISSED_VISITS
    shares = np.ones(len(counts))
    if is_cut_short[telling].sum() > _COMMON_DROPOUT * telling.sum():
        # T random times span (T - 1) / (T + 1) of the follow-up, on average.
        shares = np.minimum(within / whole * (counts + 1) / np.maximum(counts - 1, 1), 1.0)
        shares[counts == 1] = shares[counts > 1].mean()
        shares = np.maximum(shares, np.median(shares / counts))  # none is under one usual gap
    weights[seen] = shares / counts
    return weights


def _usual_counts(sample: Sample, rates: np.ndarray) -> tuple[np.ndarray, float]:
    """The observations to expect at a rate of 1, within each subject's follow-up and overall.

    This is Nelson and Aalen's estimate, for observed subjects who have these relative `rates`.
    """
    first, last = follow_up(sample)
    times = np.sort(sample.times)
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
