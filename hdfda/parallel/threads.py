"""Run tasks on the threads of this process.

joblib's own threads would look for results only every 10 ms, and cannot be held back.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from typing import Any

from hdfda.parallel.worker import Item, Result, as_worker


def in_threads(
    task: Callable[[Item], Result], items: Sequence[Item], workers: int, ahead: int
) -> Iterator[Result]:
    """Yield the results from so many `workers`, in order."""
    with ThreadPoolExecutor(workers, "hdfda") as pool:
        futures = (pool.submit(copy_context().run, as_worker, task, item) for item in items)
        yield from in_order(futures, ahead)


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
