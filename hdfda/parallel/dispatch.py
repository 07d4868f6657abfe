"""Choose where tasks run, from joblib's configuration."""

import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any

from hdfda.parallel.blas import one_blas_thread
from hdfda.parallel.processes import in_processes, on_dask
from hdfda.parallel.threads import in_threads
from hdfda.parallel.worker import Item, Result, is_worker

_PROGRESS_DELAY_SECONDS = 2.0
# How many results of a stream may be under way or waiting, for each worker.
_AHEAD = 4
# Enough batches for the workers to end together, and few enough that messages cost little.
_BATCHES_A_WORKER = 8


def run(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    label: str,
    most_threads: int = sys.maxsize,
) -> list[Result]:
    """Apply `task` to every item, and return the results in order. See `stream`.

    `most_threads` is 1 for a task that is mostly Python or small NumPy calls: threads would fight
    over the interpreter's lock, and take up to twice as long. It does not limit processes.
    """
    return list(_with_progress(_results(task, items, False, most_threads), len(items), label))


def stream(task: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """Yield ``task(item)`` for every item in order. Workers stay only a few items ahead.

    BLAS has one thread a task. That avoids oversubscription, and makes the numbers the same
    with any number of workers. Of several errors, that of the first item is raised. `label`
    names the progress bar, which shows on terminals only.

    A task may run in another process, so it must not count on changing what it closes over.
    That is sent to each worker once a call, while items and results travel every time.
    """
    return _with_progress(_results(task, items, True, sys.maxsize), len(items), label)


def _with_progress(
    results: Generator[Result, None, None], total: int, label: str
) -> Iterator[Result]:
    with one_blas_thread(), closing(results):
        if is_worker() or not (sys.stderr and sys.stderr.isatty()):
            yield from results
        else:
            bar = _progress_bar()
            yield from bar(results, label, total, False, delay=_PROGRESS_DELAY_SECONDS, miniters=1)


@cache
def _progress_bar() -> Any:
    """A tqdm that starts no thread, and whose lock does not fix multiprocessing's start method."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    return Bar


def _results(
    task: Callable[[Item], Result], items: Sequence[Item], paced: bool, most_threads: int
) -> Generator[Result, None, None]:
    if is_worker():  # the outer call already fills the cores
        yield from map(task, items)
    elif len(items):
        yield from _by_backend(task, items, paced, most_threads)


def _by_backend(
    task: Callable[[Item], Result], items: Sequence[Item], paced: bool, most_threads: int
) -> Iterator[Result]:
    from joblib.parallel import get_active_backend

    # A preference for threads resets the number of jobs, so that is asked for without it.
    backend, jobs = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    # Inside a worker of joblib.Parallel, the other cores belong to the other workers.
    workers = backend.effective_n_jobs(jobs or (1 if backend.nesting_level else -1))
    ahead = _AHEAD * workers if paced else len(items)
    batch_size = 1 if paced else max(len(items) // (_BATCHES_A_WORKER * workers), 1)
    if hasattr(backend, "client"):
        return on_dask(task, items, backend, batch_size, ahead)
    uses_threads = getattr(backend, "uses_threads", False)
    workers = min(workers, most_threads) if uses_threads else workers
    if workers == 1 or len(items) == 1:
        return map(task, items)
    if uses_threads:
        return in_threads(task, items, workers, ahead)
    return in_processes(task, items, backend, workers, batch_size, ahead)
