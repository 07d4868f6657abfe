"""The speed of the group graphical lasso beside GGLasso's ADMM_FSGL and cvxpy.

    python benchmarks/graph_speed.py            # GGLasso is left out if it is not installed
    python benchmarks/graph_speed.py --large    # also p = 1000, with its peak memory

Each solver gets the loosest tolerance at which its objective is within 1e-6 of the minimum,
relative. Times are processor seconds on one thread, the least of a few runs.
"""

import argparse
import contextlib
import importlib.util
import io
import resource
import time
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hdfda.solvers import group_graphical_lasso

D = 5
ACCURACY = 1e-6


def chain_covariance(n, p):
    """The sample correlation of scores whose neighbours along a chain have correlation 0.5."""
    scores = np.random.default_rng(0).standard_normal((n, p, D))
    for j in range(1, p):
        scores[:, j] = 0.5 * scores[:, j - 1] + np.sqrt(0.75) * scores[:, j]
    return np.corrcoef(scores.reshape(n, -1), rowvar=False)


def objective(S, penalty, precision):
    """The same formula for every solver."""
    p = len(S) // D
    norms = np.sqrt((precision.reshape(p, D, p, D) ** 2).sum(axis=(1, 3)))
    sign, log_determinant = np.linalg.slogdet(precision)
    value = np.vdot(S, precision) - log_determinant + penalty * (norms.sum() - norms.trace())
    return value if sign > 0 else np.inf


def ours(S, penalty, tolerance, solver="dual"):
    """The precision from hdfda."""
    return group_graphical_lasso(S, D, penalty, solver, tolerance=tolerance).precision


def gglasso(S, penalty, tolerance):
    """The precision from GGLasso."""
    from gglasso.solver.functional_sgl_admm import ADMM_FSGL

    with contextlib.redirect_stdout(io.StringIO()):
        return ADMM_FSGL(S, penalty, D, np.eye(len(S)), tol=1e-12, rtol=tolerance)[0]["Theta"]


def seconds_to_reach(solve, S, penalty, least):
    """The time at the first tolerance that is tight enough."""
    for tolerance in np.geomspace(1e-2, 1e-8, 13):
        times = []
        while len(times) < 5 and sum(times) < 1:
            start = time.process_time()
            precision = solve(S, penalty, tolerance)
            times.append(time.process_time() - start)
            if objective(S, penalty, precision) - least > ACCURACY * abs(least):
                break
        else:
            return min(times)
    return np.nan


def main():
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    solvers = {"dual": ours, "cvxpy": partial(ours, solver="cvxpy")}
    if importlib.util.find_spec("gglasso"):
        solvers["GGLasso"] = gglasso
    else:
        print("GGLasso is not installed, so it is left out.")
    for solve in solvers.values():  # imports and compilation are not timed
        solve(chain_covariance(100, 3), 0.5, 1e-6)

    rows = []
    for p, penalty in [(10, 0.7), (50, 0.7), (50, 0.5), (150, 0.7), (150, 0.5)]:
        S = chain_covariance(100, p)
        best = group_graphical_lasso(S, D, penalty)
        row = {"p": p, "penalty": penalty, "edges": best.adjacency.sum() // 2}
        for name, solve in solvers.items():
            if name != "cvxpy" or p <= 10:
                row[name] = seconds_to_reach(solve, S, penalty, best.objective)
        rows.append(row)
    table = pd.DataFrame(rows)
    if "GGLasso" in table:
        table["ratio"] = table["GGLasso"] / table["dual"]
    print(table.to_string(index=False, na_rep="", float_format="{:.3g}".format))

    if large:
        S, start = chain_covariance(100, 1000), time.process_time()
        solution = group_graphical_lasso(S, D, 0.75)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{solution}\n{time.process_time() - start:.0f} s, peak memory {peak:.1f} GB")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
