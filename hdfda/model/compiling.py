"""The settings that the model's inner loops are compiled with."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})(function)
