"""Limit the threads of BLAS while tasks run. The limit is undone when its last user ends."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_THREADED_ORDER = 1000


def shared(
    setting: Callable[[], AbstractContextManager[Any]],
) -> Callable[[], AbstractContextManager[None]]:
    """Let overlapping blocks share a setting: the first makes it, and the last undoes it."""
    lock, undo, holders = threading.RLock(), ExitStack(), 0

    @contextmanager
    def hold() -> Iterator[None]:
        nonlocal holders
        with lock:
            if holders == 0:
                undo.enter_context(setting())
            holders += 1
        try:
            yield
        finally:
            with lock:
                holders -= 1
                if holders == 0:
                    undo.close()

    return hold


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Give BLAS one thread for the calls of this thread. Other threads may overlap with it."""
    with _limit_of_process(), _this_thread.limit():
        yield


def blas_for(order: int) -> AbstractContextManager[None]:
    """Give BLAS one thread, unless matrices have at least this `order` and so repay more.

    On a busy machine each threaded call waits for a free core. A solver's thousands of small
    calls then take 20 times as long.
    """
    return one_blas_thread() if order < _THREADED_ORDER else nullcontext()


@cache
def _blas(by_thread: bool) -> ThreadpoolController:
    """The libraries whose limit is a thread's own, or those with one for the whole process."""
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found)

    libraries = ThreadpoolController().select(user_api="blas")
    paths = [own["filepath"] for own in libraries.info() if _is_by_thread(own) == by_thread]
    return libraries.select(filepath=paths)


def _is_by_thread(library: dict[str, Any]) -> bool:
    """The two cases that threadpoolctl's manual lists."""
    name, layer = library["internal_api"], library.get("threading_layer")
    return name == "mkl" or (name, layer) == ("openblas", "openmp")


@shared
@contextmanager
def _limit_of_process() -> Iterator[None]:
    # threadpoolctl obeys only the thread that set a limit, until that gives up its control. Here
    # another thread may be the last to end.
    limit = _blas(by_thread=False).limit(limits=1)
    OpenBLASController.clear_controlling_thread()
    try:
        yield
    finally:
        limit.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.limit = shared(lambda: _blas(by_thread=True).limit(limits=1))


_this_thread = _ThisThread()
