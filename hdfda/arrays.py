"""Array plumbing that every layer shares: read-only results, chunks and a size limit."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hdfda.errors import TooLargeError

MAX_ARRAY_BYTES = 4e9


class Frozen:
    """Base of the frozen dataclasses, which makes their arrays read-only too."""

    def __post_init__(self: Any) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = read_only(value)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def unit_of(values: np.ndarray) -> float:
    """A power of two near the largest of `values`. Dividing by it is exact, and averts overflow."""
    return math.ldexp(1.0, math.frexp(abs(values).max(initial=0.0))[1])


def chunks(length: int, size: int) -> Iterator[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def check_size(what: str, shape: tuple[int, ...], alternative: str) -> None:
    """Refuse to build a float array of `shape` that is over `MAX_ARRAY_BYTES`."""
    size = 8 * math.prod(shape)
    if size > MAX_ARRAY_BYTES:
        raise TooLargeError(
            f"{what} would have shape {shape} and take {size / 1e9:,.1f} GB, over the limit of "
            f"{MAX_ARRAY_BYTES / 1e9:g} GB. {alternative}"
        )


def check_pair_table(p: int, *shape: int) -> None:
    """Refuse too large an array with an entry of `shape` for every pair of p variables."""
    check_size("The table of all pairs", (p, p, *shape), "Select fewer variables.")
