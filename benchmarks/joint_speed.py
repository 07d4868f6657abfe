"""The time that multivariate and sparse FPCA add to smoothing and componentwise FPCA.

    python benchmarks/joint_speed.py

Times are wall-clock seconds on all cores. The last row is p = 1000 (n = 100, T = 10), where every
variable is correlated with its neighbours; the peak memory is that of the whole run.
"""

import resource
import time

import pandas as pd
from peer import real_table

import hdfda


def timed(function, argument):
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return function(argument), time.perf_counter() - start


def data_sets():
    """Names and curves, from small to large."""
    for name in ("pbcseq", "tcell", "covid_wuhan", "icu2012", "eeg"):
        if (table := real_table(name)) is not None:
            yield name, hdfda.Curves.from_long(table)
    yield "p = 1000", hdfda.simulate(100, 1000, 10, seed=0).curves


def main():
    """Print a row a data set."""
    rows = {}
    for name, curves in data_sets():
        pca, before = timed(lambda curves: hdfda.fpca(hdfda.smooth(curves)), curves)
        added = [timed(method, pca)[1] for method in (hdfda.multivariate_fpca, hdfda.sparse_fpca)]
        rows[name] = before, *added, added[0] / before
    columns = ["smooth and fpca", "multivariate_fpca", "sparse_fpca", "multivariate / before"]
    print(pd.DataFrame.from_dict(rows, "index", columns=columns).round(2).to_string())
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
