"""What linear binning changes, beside the error that sampling leaves anyway."""

import numpy as np
import pandas as pd
from accuracy_simulated import GRID

import hdfda

SIZES = [(100, 5), (100, 20), (100, 100), (2000, 20), (20000, 10), (20000, 50)]
N_RUNS = 4


def estimates(fit: hdfda.Smoothed) -> tuple[np.ndarray, np.ndarray]:
    """Every mean, and every variable's own surface."""
    return fit.mean, np.array([fit.covariance[j, j] for j in fit.variables])


def binning_error() -> pd.DataFrame:
    """Squared distance from the exact estimate, in percent of that one's squared error."""
    rows = []
    for n, T in SIZES:
        truth = hdfda.simulate(n, N_RUNS, T, rho=0.0, seed=4000 + T)
        true = truth.mean(GRID), np.array([truth.covariance(j, j, GRID) for j in truth.variables])
        automatic = hdfda.smooth(truth.curves, grid=GRID)
        bandwidths = automatic.mean_bandwidth, automatic.covariance_bandwidth
        exact, asked = (
            hdfda.smooth(truth.curves, *bandwidths, grid=GRID, bins=bins) for bins in (None, 401)
        )
        errors = [np.mean((x - y) ** 2) for x, y in zip(estimates(exact), true, strict=True)]
        row = {"n": n, "T": T}
        for name, fit in {"automatic": automatic, "bins=401": asked}.items():
            triples = zip(estimates(fit), estimates(exact), errors, strict=True)
            for part, (binned, plain, error) in zip(("mean", "surface"), triples, strict=True):
                row[f"{name}: {part}"] = 100 * np.mean((binned - plain) ** 2) / error
        row["surface error, automatic / exact"] = (
            np.mean((estimates(automatic)[1] - true[1]) ** 2) / errors[1]
        )
        rows.append(row)
    return pd.DataFrame(rows)
