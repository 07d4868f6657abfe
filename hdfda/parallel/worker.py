"""What a worker does, be it a thread, a process or another machine."""

import ctypes
import os
import pickle
import platform
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Two, so that a call made while a stream is being read does not push out the stream's task.
_TASKS_KEPT = 2
_THREADED_ORDER = 1000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # glibc's names for the settings of mallopt


@dataclass
class Outcome:
    """What a batch sends back: the results up to its first error, and what went wrong."""

    results: list[Any] = field(default_factory=list)
    warnings: list[tuple[Warning, str, int]] = field(default_factory=list)
    error: Exception | None = None
    traceback: str = ""


_working: ContextVar[bool] = ContextVar("working", default=False)
_outcome: ContextVar[Outcome | None] = ContextVar("outcome", default=None)
_tasks: dict[str, tuple[Callable[[Any], Any], Any]] = {}
_tasks_lock = threading.Lock()


def is_worker() -> bool:
    """Whether this code runs inside a task that was handed to a worker."""
    return _working.get()


def as_worker(task: Callable[[Item], Result], item: Item) -> Result:
    """Run one item, in a context of its own."""
    _working.set(True)
    return task(item)


def run_batch(name: str, packed: np.ndarray | Callable[[], np.ndarray], batch: bytes) -> bytes:
    """Run a pickled batch in another process than the caller's, and pickle its `Outcome`.

    `packed` is the pickled task, or fetches it. It is used only if `name` is new to this process.
    """
    with _tasks_lock:
        if name not in _tasks:
            while len(_tasks) >= _TASKS_KEPT:
                del _tasks[next(iter(_tasks))]
            _tasks[name] = pickle.loads((packed() if callable(packed) else packed).data)
        task, float_errors = _tasks[name]
    outcome = Outcome()
    with one_blas_thread(), _reused_memory(), _warnings_to_outcomes(), np.errstate(**float_errors):
        context = copy_context()
        context.run(_outcome.set, outcome)
        try:
            for item in pickle.loads(batch):
                outcome.results.append(context.run(as_worker, task, item))
        except Exception as error:
            outcome.error, outcome.traceback = error, traceback.format_exc()
    return dumps(outcome)


def forget(name: str) -> None:
    """Free the task of a call that has ended."""
    _tasks.pop(name, None)


def dumps(value: object) -> bytes:
    """Pickle `value`, closures included."""
    import cloudpickle

    return cloudpickle.dumps(value)


def _shared(
    setting: Callable[[], AbstractContextManager[Any]],
) -> Callable[[], AbstractContextManager[None]]:
    """Let threads share a setting of the whole process: the first makes it, the last undoes it."""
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


@_shared
def one_blas_thread() -> AbstractContextManager[Any]:
    """Give BLAS one thread, for as long as any thread of this process asks for that."""
    return _blas().limit(limits=1, user_api="blas")


def blas_for(order: int) -> AbstractContextManager[None]:
    """Give BLAS one thread, unless matrices have at least this `order` and so repay more.

    On a busy machine each threaded call waits for a free core. A solver's thousands of small
    calls then take 20 times as long.
    """
    return one_blas_thread() if order < _THREADED_ORDER else nullcontext()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found)

    return ThreadpoolController()


@_shared
@contextmanager
def _reused_memory() -> Iterator[None]:
    """Suspend Dask's setting that hands all freed memory back to the system at once.

    Under it every temporary array is paged in anew, which makes a tile 2.5 times as slow.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)  # as far as glibc would raise the two by itself
    mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    try:
        yield
    finally:
        mallopt(_M_TRIM_THRESHOLD, int(trim))
        mallopt(_M_MMAP_THRESHOLD, 128 * 2**10)  # its default


@_shared
@contextmanager
def _warnings_to_outcomes() -> Iterator[None]:
    """Record each warning with the batch of its thread. The caller's filters will judge it."""
    show = warnings.showwarning

    def record(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        if (outcome := _outcome.get()) is None:
            show(message, category, filename, lineno, *rest)
        else:
            outcome.warnings.append((message, filename, lineno))

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record  # type: ignore[assignment]
        yield
