"""What can be estimated for a variable. Tables and plots show it, so a zero is not misread."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hdfda.data.sample import Sample
from hdfda.results.labels import listing

OK = "ok"
CONSTANT = "constant"
NOT_ESTIMABLE = "not estimable"
NEVER_TWICE = "not estimable: never measured twice"
NOT_OBSERVED = "not estimable: never observed"


def status_of(sample: Sample) -> str:
    """Whether a variable has a covariance surface of its own, and if not, why."""
    if not len(sample):
        return NOT_OBSERVED
    if np.ptp(sample.values) <= 4 * np.spacing(abs(sample.values).max()):
        return CONSTANT
    return OK if sample.visit_counts.max() > 1 else NEVER_TWICE


def pair_status(
    status: Sequence[str], rows: np.ndarray, columns: np.ndarray, is_informed: np.ndarray
) -> np.ndarray:
    """Whether each pair, given by positions among the variables' `status`, says anything."""
    constant = np.array(status) == CONSTANT
    causes = [constant[rows] | constant[columns], ~is_informed]
    return np.select(causes, [CONSTANT, NOT_ESTIMABLE], OK)


def set_aside_lines(variables: pd.Index, status: Sequence[str]) -> list[str]:
    """Lines for a summary that list the variables whose status is not `OK`."""
    lines = []
    for reason in dict.fromkeys(status):
        names = [name for name, own in zip(variables, status, strict=True) if own == reason]
        if reason != OK:
            lines.append(f"  {reason}: {listing(names)}")
    return lines
