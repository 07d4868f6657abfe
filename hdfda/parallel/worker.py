"""What a worker does, be it a thread, a process or another machine."""

import pickle
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from hdfda.parallel.blas import one_blas_thread, shared

Item = TypeVar("Item")
Result = TypeVar("Result")

# Two, so that a call made while a stream is being read does not push out the stream's task.
_TASKS_KEPT = 2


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
    with one_blas_thread():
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
    with one_blas_thread(), _warnings_to_outcomes(), np.errstate(**float_errors):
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


@shared
@contextmanager
def _warnings_to_outcomes() -> Iterator[None]:
    """Record each warning with the batch of its thread. The caller's filters will judge it.

    Otherwise the warning that a solver stopped short would end in the log of another machine.
    ``catch_warnings(record=True)`` would mix up the batches of a worker that has several threads.
    """
    show = warnings.showwarning

    def record(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        if (outcome := _outcome.get()) is None:
            show(message, category, filename, lineno, *rest)
        else:
            outcome.warnings.append((message, filename, lineno))

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record  # type: ignore[assignment]
        yield
