"""Weights of the variables in the inner product, which put different units on one scale."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.errors import HdfdaError, check_choice
from hdfda.results.labels import for_each_variable, listing

Weights: TypeAlias = str | Iterable[float] | Mapping[Any, float]

SCHEMES = ("variance", "noise", "equal")

# Without a floor, one variable that is recorded almost without error would be every component.
_LEAST_NOISE_SHARE = 1e-3


def parse_weights(weights: Any, variables: pd.Index) -> str | np.ndarray:
    """The name of a scheme, or the user's own weights, of shape (p,)."""
    if isinstance(weights, str):
        check_choice("weights", weights, SCHEMES)
        return weights
    given = for_each_variable(weights, variables, "weights")
    for name, value in zip(variables, given, strict=True):
        if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
            raise HdfdaError(
                f"The weight of variable {listing([name])} is {value!r}, and must be a positive "
                "number. To leave a variable out, use curves.select()."
            )
    return np.array(given, dtype=float)


def variable_weights(pca: FPCA, weights: str | np.ndarray) -> np.ndarray:
    """Of shape (p,). A variable with no component has no scale, and a scheme gives it 1."""
    if not isinstance(weights, str):
        return weights
    noise = np.array([own.noise_variance for own in pca])
    signal = np.array([own.model.eigenvalues.sum() for own in pca]) / np.ptp(pca.grid)
    scale = {
        "variance": signal + noise,
        "noise": np.maximum(noise, _LEAST_NOISE_SHARE * signal),
        "equal": 1.0,
    }[weights]
    return 1 / np.where(signal > 0, scale, 1.0)
