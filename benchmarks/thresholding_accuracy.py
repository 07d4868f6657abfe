"""Check thresholding against known truth, by Monte Carlo.

Run ``python benchmarks/thresholding_accuracy.py [STUDY ...]``; all the studies take 10 minutes.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import hdfda
from hdfda import simulate_banded, simulate_factors, threshold
from hdfda.smoothing.grid import trapezoid_weights

SMOOTHERS = {
    "fixed, keep": {"mean_bandwidth": 0.03, "covariance_bandwidth": 0.08},
    "fixed, drop": {"mean_bandwidth": 0.03, "covariance_bandwidth": 0.08, "same_visit": "drop"},
    "automatic": {},
}


def variance(runs: int = 200) -> pd.DataFrame:
    """The average Psi over the Monte Carlo variance, averaged over times from 0.1 to 0.9."""
    rows = {}
    for T, shared, name in product([5, 30], [False, True], SMOOTHERS):
        draws = []
        for seed in range(runs):
            curves = hdfda.simulate(100, 2, T, seed=seed, shared_times=shared).curves
            fit = hdfda.smooth(curves, grid=np.linspace(0.1, 0.9, 9), **SMOOTHERS[name])
            sparse = threshold(fit, "universal", level=0)
            draws.append([[fit.covariance[0, k], sparse.variance(0, k)] for k in (1, 0)])
        surfaces, psi = np.moveaxis(draws, 2, 0)
        rows[T, shared, name] = np.mean(psi.mean(axis=0) / surfaces.var(axis=0, ddof=1), (1, 2))
    return _table(rows, ["T", "shared times", "smoother"], ["cross surface", "own surface"])


def recovery(runs: int = 40) -> pd.DataFrame:
    """The unequal-variance design, n = 100 and p = 50. Errors are total Hilbert-Schmidt norms."""
    pairs, rows = np.triu_indices(50, 1), {}
    for T in (5, 20):
        figures = []
        for seed in range(runs):
            truth = simulate_banded(100, 50, T, seed=seed, unequal_variances=True)
            fit, real = hdfda.smooth(truth.curves, grid=51), truth.dependence[pairs] != 0
            sparse, surfaces = threshold(fit), fit.covariance.to_array()
            weights = trapezoid_weights(fit.grid)
            shape = truth.covariance(0, 0, fit.grid)
            own, shared = (x @ weights @ weights for x in (surfaces**2, surfaces * shape))
            figure = [_roc_area(x[pairs], real) for x in (sparse.statistic, own)]
            for level in (0, sparse.level, sparse.cv_error.idxmin()):
                kept, size = sparse.at(level).covariance.shrinkage, truth.dependence
                squares = kept**2 * own - 2 * kept * size * shared
                figure.append(np.sqrt(np.sum(squares + size**2 * (shape**2 @ weights @ weights))))
            support = sparse.support[pairs]
            figures.append([*figure, support[real].mean(), support[~real].mean()])
        rows[T, "mean"] = np.mean(figures, axis=0)
        rows[T, "standard error"] = np.std(figures, axis=0, ddof=1) / np.sqrt(runs)
    columns = ["ROC", "universal ROC", "error: none", "default", "least cv", "true", "false kept"]
    return _table(rows, ["T", ""], columns)


def shuffles() -> pd.DataFrame:
    """Shuffle each variable of a real set among its subjects in turn, and count its pairs."""
    rng, rows = np.random.default_rng(0), {}
    for name, repeats in [("pbcseq", 8), ("tcell", 1)]:
        table, counts = getattr(hdfda.datasets, name)().to_long(), []
        for variable in np.repeat(table["variable"].unique(), repeats):
            own = table["subject"][table["variable"] == variable]
            moved = own.map(dict(zip(own.unique(), rng.permutation(own.unique()), strict=True)))
            curves = hdfda.Curves.from_long(
                table.assign(subject=moved.combine_first(table["subject"]))
            )
            edges = threshold(hdfda.smooth(curves)).edges()
            counts.append(edges[["variable_1", "variable_2"]].eq(variable).to_numpy().sum())
        rows[name,] = [len(counts), np.count_nonzero(counts), sum(counts)]
    return _table(rows, ["data"], ["shuffles", "that leave a pair", "pairs left"])


def factors(runs: int = 5) -> pd.DataFrame:
    """Two factors, n = 100, p = 50: how often "auto" is right, and errors over no thresholding."""
    rows = {}
    for kind, T in product(["scalar", "functional"], [5, 20]):
        figures = []
        for seed in range(runs):
            truth = simulate_factors(100, 50, T, 2, seed, factors=kind)
            fit = hdfda.smooth(truth.curves, grid=26)
            exact = [[truth.covariance(j, k, fit.grid) for k in range(50)] for j in range(50)]
            sparse = threshold(fit, n_factors="auto")
            estimates = [fit, threshold(fit), sparse]
            errors = np.array([np.linalg.norm(x.covariance.to_array() - exact) for x in estimates])
            right = sparse.n_factors == 2 and sparse.common.kind == kind
            figures.append([right, *errors[1:] / errors[0]])
        rows[kind, T] = np.mean(figures, axis=0)
    return _table(rows, ["factors", "T"], ["chosen right", "error: no factors", "factors"])


def _roc_area(scores: np.ndarray, real: np.ndarray) -> float:
    return mannwhitneyu(scores[real], scores[~real]).statistic / real.sum() / (~real).sum()


def _table(rows: dict, names: list[str], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=names), columns)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (variance, recovery, shuffles, factors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="*", default=list(studies), help=", ".join(studies))
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    for name in parser.parse_args().study:
        print(f"{studies[name].__doc__}\n{studies[name]().round(4).to_string()}\n", flush=True)
