"""Threads against processes, and a plan for p = 20,000 from the costs on a Dask cluster."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import joblib
from joblib.externals.loky import get_reusable_executor

import hdfda
from benchmarks.speed.bench import Bench, Row, SkipError, duration, peak_bytes, volume
from benchmarks.speed.peers import default_fit
from hdfda.smoothing import tiles

N, T = 100, 10
PLANNED_P, PLANNED_CORES = 20_000, 64
# Each step, and the power of p that its work grows with.
STEPS: dict[str, tuple[Callable[[hdfda.Smoothed], object], int]] = {
    "smooth": (lambda fit: hdfda.smooth(fit.curves), 1),
    "fpca": (hdfda.fpca, 1),
    "norms": (lambda fit: fit.covariance.norms(), 2),
    "threshold": (hdfda.threshold, 2),
}


class Cost(NamedTuple):
    """Processor seconds, bytes of the tasks and of the results, and a worker's peak memory."""

    on_workers: float
    on_caller: float
    sent: list[int]
    returned: int
    worker_peak: float


def backends(bench: Bench) -> Iterator[Row]:
    """The default fit and all norms on one machine: on one thread, on threads, and in processes."""
    if bench.one_core:
        raise SkipError("it compares ways to use several cores.")
    p = bench.size(400, 2)
    curves = hdfda.simulate(N, p, T, seed=0).curves
    jobs = {
        "`fpca(smooth(curves))`": partial(default_fit, curves),
        "`norms()`": hdfda.smooth(curves).covariance.norms,
    }
    for name, job in list(jobs.items())[: bench.size(None, 1)]:
        row: Row = {f"p = {p}": name}
        for backend in ("sequential", "threading", "loky"):
            measured = bench.measure(_under, backend, job, once=True)
            row[f'`"{backend}"`'] = duration(measured.seconds)
        yield row


def _under(backend: str, job: Callable[[], object]) -> None:
    with joblib.parallel_config(backend):
        job()
    if backend == "loky":  # or this process would wait five minutes for its idle workers
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def cost_and_plan(bench: Bench) -> Iterator[Row]:
    """A row a quantity, with a column a step."""
    bench.need("distributed")
    p = bench.size(400, 4)
    fit = hdfda.smooth(hdfda.simulate(N, p, T, seed=0).curves)
    steps = list(STEPS)[: bench.size(None, 1)]
    costs = bench.measure(_on_two_workers, fit, steps, answer=lambda x: x, once=True).answer
    columns = {f"`{step}`": _column(costs[step], p, STEPS[step][1]) for step in steps}
    for quantity in next(iter(columns.values())):
        yield {"": quantity} | {step: column[quantity] for step, column in columns.items()}


def _column(cost: Cost, p: int, power: int) -> dict[str, str]:
    units, planned = (size if power == 1 else size * (size + 1) / 2 for size in (p, PLANNED_P))
    work, length = planned / units, PLANNED_P / p
    # Beside its data, a worker holds first their pickle, and then the factors of a panel.
    data, panel = max(cost.sent) * length, 0 if power == 1 else tiles._PANEL_BYTES
    unit = "variable" if power == 1 else "pair"
    return {
        f"**Measured at p = {p}**": "",
        "Workers' time": f"{duration(cost.on_workers / units)} a {unit}",
        "Sent to each worker": volume(sum(cost.sent)),
        "A worker's peak memory": volume(cost.worker_peak),
        f"**Planned for p = {PLANNED_P:,}**": "",
        "Workers' time in all": duration(cost.on_workers * work),
        f"On {PLANNED_CORES} cores": duration(cost.on_workers * work / PLANNED_CORES),
        "The caller's own time, at most": duration(cost.on_caller * work),
        "To each worker": volume(sum(cost.sent) * length),
        "Back to the caller, at most": volume(cost.returned * work),
        "Memory a worker": volume(cost.worker_peak + data + max(data, panel)),
    }


def _on_two_workers(fit: hdfda.Smoothed, steps: list[str]) -> dict[str, Cost]:
    import dask
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        client.run(lambda: hdfda.smooth(hdfda.simulate(20, 1, 5, seed=0).curves) and None)
        return {step: _cost(client, STEPS[step][0], fit) for step in steps}


def _cost(client: Any, step: Callable[[hdfda.Smoothed], object], fit: hdfda.Smoothed) -> Cost:
    from distributed import get_task_stream

    def clocks() -> tuple[float, float]:
        return sum(client.run(time.process_time).values()), time.thread_time()

    spy = mock.patch.object(client, "publish_dataset", wraps=client.publish_dataset)
    with spy as published, get_task_stream(client) as tasks:
        before = clocks()
        step(fit)
        seconds = [end - start for start, end in zip(before, clocks(), strict=True)]
    sent = [call.args[0].nbytes for call in published.call_args_list]
    returned = sum(task["nbytes"] for task in tasks.data)
    return Cost(*seconds, sent, returned, max(client.run(peak_bytes).values()))
