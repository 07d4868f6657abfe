"""Run tasks on the threads of this process.

joblib's own threads would look for results only every 10 ms, and cannot be held back.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from itertools import chain, islice
from typing import Any, TypeVar

from hdfda.parallel.worker import as_worker

Item = TypeVar("Item")
Result = TypeVar("Result")

# A quicker item is mostly Python, for which threads would only fight over the interpreter. Fitting
# a variable is thousands of small steps, which gain from threads no sooner than this.
# Without this rule, 16 threads take twice as long to smooth. The numbers do not depend on it.
QUICK_SECONDS = 0.02


def in_threads(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int, ahead: int, paced: bool
) -> Iterator[Result]:
    """Yield the results in order. The caller's thread works alone as long as items are quick.

    The items of a `paced` stream are a few large products, which repay threads much sooner.
    """
    quick = QUICK_SECONDS / 10 if paced else QUICK_SECONDS
    with ThreadPoolExecutor(workers, "hdfda") as pool:

        def submit(item: Item) -> Future[Result]:
            return pool.submit(copy_context().run, as_worker, task, item)

        rest = iter(items)
        # The first is on a thread too, so that the others need not wait if it is slow.
        started = [submit(next(rest))]
        if wait(started, quick).done:
            yield started.pop().result()
            yield from _while_quick(task, rest, quick)
        yield from in_order(chain(started, map(submit, rest)), ahead)


def in_order(futures: Iterator[Any], ahead: int) -> Generator[Any, None, None]:
    """Yield the results of `futures`, drawing at most `ahead` of them before they are needed."""
    pending: deque[Any] = deque()
    try:
        pending.extend(islice(futures, ahead))
        while pending:
            result = pending[0].result()
            pending.popleft()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        for future in pending:
            future.cancel()


def _while_quick(
    task: Callable[[Item], Result], items: Iterator[Item], quick: float
) -> Iterator[Result]:
    for item in items:
        start = time.perf_counter()
        result = task(item)
        seconds = time.perf_counter() - start
        yield result
        if seconds > quick:
            return
