"""Run tasks in other processes, each of which gets the task once, and its items in batches."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from hdfda.arrays import chunks
from hdfda.parallel import worker
from hdfda.parallel.threads import in_order

# Workers idle at the end of each round, so a round is several times what a stream may be ahead.
_ROUND = 4

_seen_warnings: dict[Any, Any] = {}  # lets Python's default filter show a repeated warning once


def on_dask(
    task: Callable[[Any], Any], items: Sequence[Any], backend: Any, batch_size: int, ahead: int
) -> Iterator[Any]:
    """Yield the results from the Dask cluster of joblib's `backend`, in order.

    joblib would scatter the task, which is then lost with the worker that holds it. Here the
    scheduler keeps it, and a worker fetches it on first need, also one that joins later.
    """
    client, name = backend.client, _new_name()
    client.publish_dataset(_packed(task), name=name)
    try:
        call = partial(worker.run_batch, name, partial(_published, name))
        submit = partial(client.submit, call, **{"pure": False, **backend.submit_kwargs})
        outcomes = in_order(map(submit, _batches(items, batch_size)), ahead)
        # The first context frees the caller's thread, if that is itself a worker's.
        with backend.retrieval_context(), closing(outcomes):
            yield from _unpacked(outcomes)
    finally:
        client.unpublish_dataset(name)
        client.run(worker.forget, name, on_error="ignore")


def in_processes(
    task: Callable[[Any], Any],
    items: Sequence[Any],
    backend: Any,
    workers: int,
    batch_size: int,
    ahead: int,
) -> Iterator[Any]:
    """Yield the results from any other `backend` of joblib, such as "loky", in order."""
    import joblib

    call = partial(joblib.delayed(worker.run_batch), _new_name(), _packed(task))

    def outcomes_of(pool: Any, some: Sequence[Any]) -> Generator[bytes, None, None]:
        yield from pool(map(call, _batches(some, batch_size)))

    form = "generator" if backend.supports_return_generator else "list"
    # joblib writes an array over `max_nbytes` to one file, which every process maps.
    with joblib.Parallel(workers, return_as=form, batch_size=1, max_nbytes=0) as pool:
        # Its workers run ahead without limit, so they get the work in rounds.
        for part in chunks(len(items), _ROUND * ahead):
            outcomes = outcomes_of(pool, items[part])
            try:
                yield from _unpacked(outcomes)
            finally:
                with suppress(CancelledError):  # at close(), joblib would warn of unread results
                    outcomes.throw(CancelledError)


def _new_name() -> str:
    return f"hdfda-{uuid.uuid4().hex}"


def _packed(task: Callable[[Any], Any]) -> np.ndarray:
    return np.frombuffer(worker.dumps((task, np.geterr())), np.uint8)


def _published(name: str) -> np.ndarray:
    from distributed import get_client

    return get_client().get_dataset(name)


def _batches(items: Sequence[Any], size: int) -> Iterator[bytes]:
    """Pickled, since Dask would look through the items for its own keys and tasks."""
    return (worker.dumps(items[part]) for part in chunks(len(items), size))


def _unpacked(outcomes: Iterable[bytes]) -> Iterator[Any]:
    """Yield the results of batches, and repeat their warnings and errors here."""
    for outcome in map(pickle.loads, outcomes):
        for message, file, line in outcome.warnings:
            warnings.warn_explicit(message, type(message), file, line, registry=_seen_warnings)
        yield from outcome.results
        if outcome.error is not None:
            raise outcome.error from RuntimeError(f"On the worker:\n{outcome.traceback}")
