"""Growth with the size of the data, memory on the largest jobs, and the cost of importing."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import hdfda
from benchmarks.peer import EXTRA_DATA
from benchmarks.speed.bench import Bench, Measurement, Row, duration, rounded, volume
from benchmarks.speed.peers import default_fit
from benchmarks.speed.surfaces import default_norms

YARDSTICK = "numpy, scipy.linalg, scipy.sparse, pandas"


def python(*arguments: object) -> None:
    """Run a new interpreter."""
    subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)


def growth(bench: Bench) -> Iterator[Row]:
    """Time and added memory when one of n, T and p is made ten times as large."""
    jobs = {"Default fit": default_fit, "All norms": default_norms}
    cases = [
        ("Default fit", "n", {"n": 2000, "p": 4, "T": 10}),
        ("Default fit", "T", {"n": 100, "p": 4, "T": 300}),
        ("Default fit", "p", {"n": 100, "p": 200, "T": 10}),
        ("All norms", "n", {"n": 2000, "p": 16, "T": 10}),
        ("All norms", "T", {"n": 100, "p": 16, "T": 300}),
    ]
    for job, grown, sizes in bench.size(cases, [("All norms", "n", {"n": 30, "p": 2, "T": 5})]):
        warm_up = partial(jobs[job], _curves(n=20, p=2, T=5))
        small, large = (
            bench.measure(jobs[job], _curves(**own), warm_up=warm_up)
            for own in (sizes, sizes | {grown: 10 * sizes[grown]})
        )
        yield {
            "Job": job,
            "From": ", ".join(f"{name} = {size:,}" for name, size in sizes.items()),
            "To": f"{grown} = {10 * sizes[grown]:,}",
            "Before": _added(small),
            "After": _added(large),
            "Time": rounded(large.seconds / small.seconds),
            "Memory": rounded(large.added_bytes / max(small.added_bytes, 1)),
        }


def memory(bench: Bench) -> Iterator[Row]:
    """The peak memory of all pairs at p = 1000, and of analysing the whole of icu2012."""
    p = bench.size(1000, 4)
    fit = hdfda.smooth(_curves(n=100, p=p, T=10))
    jobs = {"norms": lambda fit: fit.covariance.norms(), "threshold": hdfda.threshold}
    if bench.full:
        jobs |= {
            "multivariate_fpca": hdfda.multivariate_fpca,
            "sparse_fpca": hdfda.sparse_fpca,
            "graphical_lasso": lambda fit: hdfda.graphical_lasso(hdfda.fpca(fit)),
        }
    for name, job in jobs.items():
        yield {
            "Job": f"`{name}`, p = {p:,}",
            "Time and peak memory": bench.measure(job, fit, once=True),
        }
    data = bench.size(EXTRA_DATA / "icu2012.csv.gz", hdfda.datasets.path("pbcseq"))
    if not data.exists():
        print("Skipping icu2012: it is not in ../shared/data.")
        return
    with tempfile.TemporaryDirectory() as out:
        analysis = bench.measure(python, "-m", "hdfda", "analyze", data, "--out", out, once=True)
    yield {"Job": f"`hdfda analyze {data.name}`", "Time and peak memory": analysis}


def importing(bench: Bench) -> Iterator[Row]:
    """The time of the import alone, in new interpreters that take turns."""
    clock = "process_time" if bench.one_core else "perf_counter"

    def seconds(modules: str) -> float:
        code = f"import time; t = time.{clock}(); import {modules}; print(time.{clock}() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    runs = [(seconds("hdfda.api"), seconds(YARDSTICK)) for _ in range(bench.size(7, 1))]
    ours, yardstick = map(min, zip(*runs, strict=True))
    yield {
        "`import hdfda.api`": duration(ours),
        f"`import {YARDSTICK}`": duration(yardstick),
        "Ratio": rounded(ours / yardstick),
    }


def _curves(n: int, p: int, T: int) -> hdfda.Curves:
    return hdfda.simulate(n, p, T, seed=0).curves


def _added(measured: Measurement) -> str:
    return f"{duration(measured.seconds)}, +{volume(measured.added_bytes)}"
