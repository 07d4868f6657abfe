"""Time adaptive thresholding against ``norms()``, one pass over the same surfaces.

``python benchmarks/thresholding_speed.py`` compares designs at p = 150. With ``--large`` it runs
the defaults at p = 1000 instead, and reports the peak memory. All have n = 100.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd

import hdfda
from hdfda import simulate_banded, simulate_factors, threshold

BANDWIDTHS = {"automatic": {}, "fixed": {"mean_bandwidth": 0.03, "covariance_bandwidth": 0.08}}


def seconds(task: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def compare(p: int) -> pd.DataFrame:
    """The time of `norms`, and that of thresholding as a multiple of it."""
    rows = []
    for T, times, bandwidths in product([10, 40], ["separate", "shared"], BANDWIDTHS):
        curves = simulate_banded(100, p, T, seed=0, shared_times=times == "shared").curves
        fit = hdfda.smooth(curves, grid=51, **BANDWIDTHS[bandwidths])
        norms = seconds(fit.covariance.norms)
        ratios = [seconds(partial(threshold, fit, level=level)) / norms for level in (1.5, "cv")]
        rows.append([T, times, bandwidths, norms, *ratios])
    columns = ["T", "times", "bandwidths", "norms (s)", "given level / norms", "cv / norms"]
    return pd.DataFrame(rows, columns=columns)


def large() -> pd.DataFrame:
    """Time and the process's peak memory so far, with factors and a cross-validated level."""
    fit = hdfda.smooth(simulate_factors(100, 1000, 10, seed=0).curves)
    elapsed = seconds(lambda: print(threshold(fit, n_factors="auto")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
    return pd.DataFrame({"p": [1000], "threshold (s)": elapsed, "peak memory (GB)": peak})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("-p", type=int, default=150, help="variables in the comparison")
    options = parser.parse_args()
    print((large() if options.large else compare(options.p)).round(2).to_string(index=False))
