"""Time all surfaces against bare matrix products, and the default fit against fdapace.

    python benchmarks/smoothing_speed.py [DATA_SET ...]

The data sets default to pbcseq and tcell. fdapace takes minutes on covid_wuhan and icu2012.
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from peer import fdapace, has_fdapace, real_table

import hdfda

N, P, T, R = 100, 150, 20, 51


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def all_norms(curves: hdfda.Curves, bandwidth: float | str, kernel: str) -> np.ndarray:
    """Smooth every variable, and reduce every surface."""
    return hdfda.smooth(curves, bandwidth, bandwidth, kernel, grid=R).covariance.norms()


def default_fit(curves: hdfda.Curves) -> hdfda.FPCA:
    """Smoothing and FPCA, tuning included."""
    return hdfda.fpca(hdfda.smooth(curves))


def surfaces() -> pd.DataFrame:
    """All surfaces, as a multiple of 9 n (pR)^2 operations at the rate of one large product."""
    square = np.random.default_rng(0).normal(size=(2000, 2000))
    rate = 2 * len(square) ** 3 / best_seconds(lambda: square @ square, 5)
    bare = 9 * N * (P * R) ** 2 / rate
    print(
        f"n = {N}, p = {P}, T = {T}, R = {R}; products take {bare:.2f} s at {rate / 1e9:.0f} GFLOPS"
    )
    rows = []
    for times in ("separate", "shared"):
        curves = hdfda.simulate(N, P, T, seed=0, shared_times=times == "shared").curves
        for bandwidth, kernel in [(0.15, "epanechnikov"), (0.07, "gaussian"), ("cv", "gaussian")]:
            seconds = best_seconds(partial(all_norms, curves, bandwidth, kernel))
            rows.append((times, kernel, bandwidth, seconds, seconds / bare))
    return pd.DataFrame(rows, columns=["times", "kernel", "bandwidth", "seconds", "x products"])


def against_fdapace(names: list[str]) -> pd.DataFrame:
    """Our default fit, and fdapace's with its untuned defaults."""
    tables = {name: table for name in names if (table := real_table(name)) is not None}
    ours = [best_seconds(partial(default_fit, hdfda.Curves.from_long(x))) for x in tables.values()]
    theirs = [sum(fit.seconds for fit in fdapace(table).values()) for table in tables.values()]
    seconds = {"data": list(tables), "hdfda seconds": ours, "fdapace seconds": theirs}
    return pd.DataFrame({**seconds, "speed-up": np.divide(theirs, ours)})


if __name__ == "__main__":
    print(surfaces().round(2).to_string(index=False))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"Peak memory of the process: {peak / 1e6:.0f} MB\n", flush=True)
    if has_fdapace():
        print(against_fdapace(sys.argv[1:] or ["pbcseq", "tcell"]).round(2).to_string(index=False))
    else:
        print("Skipping fdapace: it needs Rscript on the path, with the package installed.")
