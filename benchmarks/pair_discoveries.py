"""Measure the false-discovery rate and the power of thresholding's list of pairs.

Run ``python benchmarks/pair_discoveries.py``. The defaults take about 25 minutes on one core.
"""

import argparse
import warnings
from itertools import product

import numpy as np

import hdfda

P, T, LINKED = 8, 6, 4
VALUES = {
    "gaussian": lambda latent, rng: latent,
    "skewed": lambda latent, rng: np.exp(latent),
    "count": lambda latent, rng: rng.poisson(np.exp(latent - 1.5)).astype(float),
    "yes/no": lambda latent, rng: (latent > 1.645 * 1.25**0.5).astype(float),  # 5% say yes
}
DESIGNS = ["own times", "shared errors", "schedule", "uneven visits"]
LARGE = 1000  # from this n on, each kind of value is tried in one design


def draw(n: int, values: str, design: str, rho: float, seed: int) -> hdfda.Curves:
    """Levels of variance 1 and noise of 0.5. The first `LINKED` levels have correlation `rho`."""
    rng = np.random.default_rng(seed)
    most = 5 * T if design == "uneven visits" else T
    times = rng.uniform(size=(n, P if design == "own times" else 1, most))
    times = np.linspace(0, 1, T) if design == "schedule" else np.broadcast_to(times, (n, P, most))
    levels, errors = rng.normal(size=(n, P, 1)), rng.normal(size=(n, P, most))
    levels[:, :LINKED] *= np.sqrt(1 - rho)
    levels[:, :LINKED] += np.sqrt(rho) * rng.normal(size=(n, 1, 1))
    if design == "shared errors":
        errors = (errors + rng.normal(size=(n, 1, most))) / np.sqrt(2)
    table = VALUES[values](levels + 0.5 * errors, rng)
    if design == "uneven visits":  # from 1 to 30 a subject, the same for all its variables
        counts = np.round(most ** rng.uniform(size=(n, 1, 1)) ** 2)
        table = np.where(np.arange(most) < counts, table, np.nan)
    return hdfda.Curves.from_array(table, times)


def rates(n: int, values: str, design: str, rho: float, runs: int) -> tuple[float, float]:
    """The false-discovery rate and the power of the pairs whose q-value is at most 0.05."""
    rows, columns = np.triu_indices(P, 1)
    real, figures = (columns < LINKED) & (rho > 0), []
    for seed in range(runs):
        fit = hdfda.smooth(draw(n, values, design, rho, seed), 0.1, "theory", grid=7)
        found = hdfda.threshold(fit).q_values[rows, columns] <= 0.05
        figures.append([found[~real].sum() / max(found.sum(), 1), found[real].sum()])
    false, true = np.mean(figures, axis=0)
    return false, true / max(real.sum(), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--n", type=int, nargs="+", default=[10, 200, 3000])
    options = parser.parse_args()
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    print("n, values, design: FDR with no true pair; FDR and power with 6 of 28")
    for n in options.n:
        for values, design in (zip if n >= LARGE else product)(VALUES, DESIGNS):
            null, linked = (rates(n, values, design, rho, options.runs) for rho in (0.0, 0.6))
            figures = f"{null[0]:.3f}; {linked[0]:.3f}, {linked[1]:.2f}"
            print(f"{n}, {values}, {design}: {figures}", flush=True)
