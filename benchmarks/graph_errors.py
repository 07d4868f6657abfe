"""The default graph's false discovery rate, and the level of `compare_graphs`.

    python benchmarks/graph_errors.py [--runs 200]

Each data set has a chain of 6 variables whose levels correlate at 0.8, and 2 variables apart, seen
at 6 shared visits. The comparison is between a random third of the subjects and the rest.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from graph_designs import chains, fitted

import hdfda

LINKS = [0.8] * 5 + [0, 0]
# The subjects, and the share of the runs that so many get
SIZES = {10: 1, 50: 1, 300: 0.4, 3000: 0.1}


def one_run(n, values, seed):
    """The true edges found, the false discovery proportion, and whether the groups differ."""
    table, truth = chains(n, LINKS, values, seed=seed)
    model = fitted(table)
    found = hdfda.graphical_lasso(model).adjacency
    differ = np.nan
    if n == 50:
        differ = hdfda.compare_graphs(model, pd.Series(np.arange(n) % 3 == 0)).p_value <= 0.05
    return np.sum(found & truth) / 2, np.sum(found & ~truth) / max(found.sum(), 1), differ


def main():
    """Print a line for each size and kind of value."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    print("n values runs true_edges rate standard_error groups_differ")
    for n, share in SIZES.items():
        for values in ("gaussian", "skewed", "count", "yes/no"):
            rows = np.array([one_run(n, values, seed) for seed in range(max(int(runs * share), 2))])
            (true, rate, differ), error = rows.mean(axis=0), rows[:, 1].std() / np.sqrt(len(rows))
            print(
                n, values, len(rows), f"{true:.1f} {rate:.3f} {error:.3f} {differ:.3f}", flush=True
            )


if __name__ == "__main__":
    main()
