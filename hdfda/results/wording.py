"""Numbers and times as words in a sentence."""

from collections.abc import Callable

import numpy as np


def counted(number: int | np.integer, noun: str) -> str:
    """A number of things in words, such as "1 variable" or "5,000 variables"."""
    return f"{number:,} {noun}{'s' * bool(number != 1)}"


def counted_range(numbers: np.ndarray, noun: str) -> str:
    """The least and the greatest number of things, such as "1 point" or "2 to 5 points"."""
    least, most = numbers.min(), numbers.max()
    return counted(most, noun) if least == most else f"{least:,} to {most:,} {noun}s"


def value_range(values: np.ndarray) -> str:
    """The least and the greatest of `values` in words."""
    ends = values.min(), values.max()
    return " to ".join(dict.fromkeys(f"{float(f'{end:.3g}'):g}" for end in ends))


def time_range(first: float, last: float) -> str:
    """Two times in words, with the digits that tell them apart however far the origin is."""
    return " to ".join(map(time_format(np.array([first, last])), (first, last)))


def time_format(times: np.ndarray) -> Callable[[float], str]:
    """What writes a time to six digits, or more if the range of `times` needs them to have four."""
    times = times[np.isfinite(times)]
    size, span = (abs(times).max(), np.ptp(times)) if times.any() else (1.0, 1.0)
    digits = 4 + np.floor(np.log10(size)) - np.floor(np.log10(span)) if span else 15
    return f"{{:.{int(np.clip(digits, 6, 15))}g}}".format
