"""Compare the "theory" bandwidths with cross-validation: python benchmarks/theory_bandwidths.py.

Prints ratios of theory to cross-validation, for the root MISE and for the CPU time of `smooth`.
"""

import time
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd

import hdfda
from hdfda.simulation.design import true_mean

VARIABLES = 50  # in every row; with p = 1 each is smoothed alone


def measure(n: int, p: int, T: int, is_flat: bool, rule: str) -> np.ndarray:
    """Root MISE of the means and of the marginal surfaces, and the seconds taken."""
    squares, seconds = [], 0.0
    for seed in range(VARIABLES // p):
        drawn = hdfda.simulate(n, p, T, seed=seed)
        curves = drawn.curves
        if is_flat:
            curves = replace(curves, values=curves.values - true_mean(curves.times))
        start = time.process_time()
        fit = hdfda.smooth(curves, rule, rule, domain=(0, 1))
        seconds += time.process_time() - start
        off_mean = fit.mean - (0 if is_flat else drawn.mean(fit.grid))
        off_surface = fit.covariance.source.marginals - drawn.covariance(0, 0, fit.grid)
        along = np.trapezoid(off_surface**2, fit.grid)
        squares.append([np.trapezoid(x, fit.grid).mean() for x in (off_mean**2, along)])
    return np.append(np.sqrt(np.mean(squares, axis=0)), seconds)


def main() -> None:
    """Print the table."""
    designs = [
        (100, 50, 5, False),
        (100, 50, 100, False),
        (100, 1, 5, False),
        (2000, 50, 5, False),
        (100, 50, 5, True),
    ]
    with joblib.parallel_config(n_jobs=1):
        ratios = [measure(*design, "theory") / measure(*design, "cv") for design in designs]
    index = pd.MultiIndex.from_tuples(designs, names=["n", "p", "T", "flat mean"])
    print(pd.DataFrame(ratios, index, ["mean", "covariance", "time"]).round(2).to_string())


if __name__ == "__main__":
    main()
