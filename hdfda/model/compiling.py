"""How the model's inner loops are compiled."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class _Compiled:
    """A function for Numba, which is slow to import and so waits for the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        import numba
        from numba.extending import typeof_impl

        # So that one compiled function can call another.
        typeof_impl.register(_Compiled, lambda own, _: numba.typeof(own.dispatcher))
        return numba.njit(
            self.function, cache=True, nogil=True, error_model="numpy", fastmath={"contract"}
        )


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk."""
    return _Compiled(function)
