"""Check the bandwidths that a user gives, and find a workable one when theirs is too small."""

import decimal
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.errors import BandwidthError
from hdfda.results.labels import align, for_each_variable, listing

FIXED = "fixed"
THEORY = "theory"
RULES = ("cv", THEORY)

Bandwidth = str | float | ArrayLike | Mapping[Any, float]


class Request(NamedTuple):
    """A bandwidth option: one of `RULES` or `FIXED`, and any values, of shape (p,) or (p, p)."""

    rule: str
    values: np.ndarray | None

    def own(self, j: int) -> float | None:
        """The bandwidth of variable `j` by itself, unless cross-validation must find it."""
        return None if self.values is None else float(self.values[(j,) * self.values.ndim])

    def narrowest(self, chosen: np.ndarray) -> float:
        """The least of the steps that the `chosen` bandwidths need, (p,), that the grid must take.

        Among many variables, cross-validation finds a few very narrow ones by chance. A grid for
        their sake would make every surface several times as dear.
        """
        return float(np.sort(chosen)[len(chosen) // 25 if self.values is None else 0])


def parse_bandwidth(setting: Any, variables: pd.Index, option: str, by_pair: bool) -> Request:
    """Check a bandwidth option. `by_pair` allows a symmetric (p, p) array."""
    forms = f"{', '.join(map(repr, RULES))}, a positive number, or one number a variable"
    if isinstance(setting, str):
        if setting not in RULES:
            raise BandwidthError(f"Unknown {option} {setting!r}. Use {forms}.")
        return Request(setting, None)
    if isinstance(setting, pd.DataFrame):
        rows, columns = (align(variables, axis, "variable", option) for axis in setting.axes)
        setting = setting.to_numpy()[np.ix_(rows, columns)]
    entries = for_each_variable(setting, variables, option)
    try:
        values = np.array(entries, dtype=float)
    except (TypeError, ValueError):
        raise BandwidthError(f"{option} holds something other than numbers. Use {forms}.") from None
    if values.ndim > 1 and not (by_pair and values.shape == (len(variables),) * 2):
        raise BandwidthError(f"{option} has shape {values.shape}. Use {forms}.")
    invalid = ~(np.isfinite(values) & (values > 0))
    if invalid.any():
        place = np.argwhere(invalid)[0]
        raise BandwidthError(
            f"{option} is {values[tuple(place)]:g} for {listing(variables[place])}. "
            "A bandwidth must be positive and finite, in the data's time unit."
        )
    uneven = ~np.isclose(values, values.T, rtol=1e-12, atol=0)
    if uneven.any():
        raise BandwidthError(
            f"{option} is not symmetric at {listing(variables[np.argwhere(uneven)[0]])}. "
            "Give a pair the same bandwidth in both orders."
        )
    return Request(FIXED, values)


def too_small(
    target: str,
    option: str,
    bandwidth: float,
    need: str,
    works: Callable[[float], bool],
    span: float,
) -> BandwidthError:
    """The error for a window with too little data, with the smallest bandwidth that `works`."""
    cause = f"Cannot smooth {target}: {option}={bandwidth:.10g} leaves too little data there"
    low, high = bandwidth, 2 * span
    if low >= high or not works(high):
        return BandwidthError(
            f"{cause} ({need}), and so does any other bandwidth. Use {option}='cv', or leave "
            "the variable out."
        )
    while high > 1.0005 * low:
        middle = float(np.sqrt(low) * np.sqrt(high))
        low, high = (low, middle) if works(middle) else (middle, high)
    three_digits = decimal.Context(prec=3, rounding=decimal.ROUND_UP)
    rounded = three_digits.create_decimal_from_float(float(high))
    while not works(float(rounded)):
        rounded = three_digits.next_plus(rounded)
    return BandwidthError(
        f"{cause} ({need}). The smallest bandwidth that works is {float(rounded):g}. "
        f"Use that or more, or {option}='cv'."
    )
