"""Run independent tasks on all cores, with a progress bar on long work.

Threads are the default. ``joblib.parallel_config`` changes their number, or the backend.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from hdfda.errors import HdfdaError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work that is expected to take less than this does not repay starting the workers.
_SERIAL_SECONDS = 0.05
_PROGRESS_DELAY_SECONDS = 2.0


def run(task: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Apply `task` to every item, and return the results in order."""
    return list(stream(task, items, label))


def stream(task: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """Yield ``task(item)`` for every item in order, so that results need not pile up.

    BLAS has one thread a task. That avoids oversubscription, and makes the numbers the same
    with any number of workers. `label` names the progress bar, which shows on terminals only.
    """
    from tqdm import tqdm

    with _blas().limit(limits=1, user_api="blas"):
        yield from tqdm(
            _results(task, items),
            desc=label,
            total=len(items),
            delay=_PROGRESS_DELAY_SECONDS,
            disable=None,
            leave=False,
        )


def _results(task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    if len(items) == 0:
        return
    start = time.perf_counter()
    first = task(items[0])
    expected_seconds = (time.perf_counter() - start) * (len(items) - 1)
    yield first
    if len(items) <= 2 or expected_seconds < _SERIAL_SECONDS:
        yield from map(task, items[1:])
        return

    import joblib

    _, configured = joblib.parallel.get_active_backend()
    workers = joblib.Parallel(n_jobs=configured or -1, prefer="threads", return_as="generator")
    failure = None
    for result in workers(
        joblib.delayed(_attempt)(task, item) for item in items[1:] if not failure
    ):
        if isinstance(result, HdfdaError):
            failure = failure or result
        elif not failure:
            yield result
    if failure:
        raise failure


def _attempt(task: Callable[[Item], Result], item: Item) -> Result | HdfdaError:
    """Hand errors back as values, so that the first by position is raised, not the fastest."""
    try:
        return task(item)
    except HdfdaError as error:
        return error


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found)

    return ThreadpoolController()
