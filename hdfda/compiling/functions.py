"""The two kinds of compiled function: those that Python calls, and those that they call."""

import threading
import zlib
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_unregistered: dict[Callable[..., Any], bool] = {}
_lock = threading.RLock()


def compiled(function: Callable[..., Any] | None = None, *, is_brief: bool = False) -> Any:
    """Compile on first use, and keep the result on disk.

    Other threads run meanwhile, unless the call `is_brief`: to hand the interpreter over and get it
    back takes longer than such a call.
    """
    return _Compiled(function, is_brief) if function else partial(compiled, is_brief=is_brief)


def inner(function: Function | None = None, *, allocates: bool = False) -> Any:
    """Let compiled code call a function, which stays plain Python for other callers.

    Unless it `allocates` arrays, it counts no references, so that views of arrays cost nothing.
    """
    if function is None:
        return partial(inner, allocates=allocates)
    _unregistered[function] = allocates
    function.is_inner = True  # type: ignore[attr-defined]
    return function


class _Compiled:
    def __init__(self, function: Callable[..., Any], is_brief: bool) -> None:
        self.function, self.is_brief = function, is_brief
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    @cached_property
    def dispatcher(self) -> Any:
        import numba
        from numba.extending import register_jitable, typeof_impl

        import hdfda.compiling.vectors  # noqa: F401  (teaches Numba the lanes)

        with _lock:
            # So that one compiled function can call another.
            typeof_impl.register(_Compiled, lambda own, _: numba.typeof(own.dispatcher))
            while _unregistered:
                function, allocates = _unregistered.popitem()
                register_jitable(_nrt=allocates, **_OPTIONS)(function)
            # Numba's cache watches only the function's own file, and is named after the function.
            text = b"".join(Path(own).read_bytes() for own in sorted(_files_behind(self.function)))
            self.function.__qualname__ = f"{self.function.__name__}_{zlib.crc32(text):x}"
        options: dict[str, Any] = {
            "cache": True,
            "nogil": not self.is_brief,
            "no_cfunc_wrapper": True,
        }
        return numba.njit(self.function, **options, **_OPTIONS)


def _files_behind(function: Any) -> set[str]:
    """The source files of a function, and of the compiled ones that it names."""
    files = {function.__code__.co_filename}
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        if isinstance(named, _Compiled) or hasattr(named, "is_inner"):
            files |= _files_behind(getattr(named, "function", named))
    return files
