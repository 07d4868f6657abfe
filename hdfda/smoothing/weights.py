"""How much each subject's observations count, for a mean and for a surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaError, check_choice
from hdfda.results.labels import align, listing
from hdfda.smoothing.visits import FULL_VISIT, Visits

AUTO = "auto"
SCHEMES = (AUTO, "observation", "subject", "optimal")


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
