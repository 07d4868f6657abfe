"""One row of the comparison, and how its difference is measured."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

TOLERANCE = 1e-6

AGREE = "agree"
DISAGREE = "disagree"
FAILED = "fdapace failed"
NOT_COMPARED = "not compared"


class Row(NamedTuple):
    """The columns of the table, which `r_compat.compare` describes."""

    variable: Hashable
    other: Hashable | None
    quantity: str
    difference: float = np.nan
    tolerance: float = TOLERANCE
    verdict: str = NOT_COMPARED
    hdfda_seconds: float = np.nan
    fdapace_seconds: float = np.nan
    as_reported: float = np.nan
    note: str = ""


class Finding(NamedTuple):
    """What a check measured. One with no difference says in its note why."""

    difference: float = np.nan
    as_reported: float = np.nan
    note: str = ""

    @property
    def verdict(self) -> str:
        """Whether the difference is within the tolerance."""
        if np.isnan(self.difference) and self.note:
            return NOT_COMPARED
        return AGREE if self.difference <= TOLERANCE else DISAGREE


def relative_difference(ours: Any, theirs: Any) -> float:
    """The largest difference, as a share of fdapace's largest value.

    It is infinite if the shapes differ or a value is not finite.
    """
    if np.shape(ours) != np.shape(theirs) or not np.isfinite(ours).all():
        return np.inf
    gap, size = np.max(abs(ours - theirs)), np.max(abs(theirs))
    return float(gap / size) if size else np.inf if gap else 0.0


def signs_towards(functions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The signs, (K,), that bring each of the (K, R) `functions` nearest to its target."""
    return np.where(np.sum(functions * targets, axis=1) < 0, -1.0, 1.0)
