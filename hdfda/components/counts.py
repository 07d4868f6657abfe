"""How many components to keep."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from hdfda.components.linear import CurveModel
from hdfda.errors import HdfdaError
from hdfda.model.parameters import LEAST_NOISE

# For all the variables, or one a variable
Counts: TypeAlias = float | Iterable[float | None] | Mapping[Any, float | None] | None

# Components are left out as long as that adds at most this share to the fitted curves' error.
_ERROR_ALLOWANCE = 0.01


def check_n_components(setting: Any) -> None:
    """Refuse anything but None, a positive count, or a share between 0 and 1."""
    is_count = isinstance(setting, numbers.Integral) and int(setting) >= 1
    is_share = isinstance(setting, numbers.Real) and 0 < float(setting) < 1
    if isinstance(setting, bool) or not (setting is None or is_count or is_share):
        raise HdfdaError(
            "n_components must be a whole number of at least 1, a share of the variance between "
            f"0 and 1, or None; not {setting!r}."
        )


def count_components(eigenvalues: np.ndarray, setting: float) -> int:
    """How many `eigenvalues` a count, or a share of their sum, keeps."""
    if setting < 1:
        setting = np.searchsorted(np.cumsum(eigenvalues), setting * eigenvalues.sum()).item() + 1
    return min(int(setting), len(eigenvalues))


def useful_components(model: CurveModel, scores: np.ndarray, unknown: float) -> int:
    """The fewest components whose fitted curves predict nearly as well as those of all.

    `scores`, of shape (n, K), are conditional means, and `unknown` is the integrated conditional
    variance of a curve. A share of the variance would not do: where subjects differ mostly in
    level, the last 1% can hold all the change over time, and where curves are sparse most of it
    cannot be scored.
    """
    gains = np.mean(scores**2, axis=0)
    error = unknown + model.noise_variance * np.ptp(model.grid)
    allowance = max(_ERROR_ALLOWANCE * error, LEAST_NOISE * gains.sum())
    losses = np.cumsum(gains[::-1])
    return max(int(np.count_nonzero(losses > allowance)), 1)
