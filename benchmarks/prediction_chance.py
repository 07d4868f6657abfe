"""What `performance` reports for outcomes that have nothing to do with the curves.

    python benchmarks/prediction_chance.py [survival ...] [--runs 100]

Each design keeps its curves, and draws new outcomes and covariates for every run.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import hdfda

# The method, and the numbers of subjects, variables and covariates
DESIGNS = [
    ("discriminant", 20, 60, 0),
    ("discriminant", 200, 10, 2),
    ("regress", 40, 20, 0),
    ("survival", 100, 2, 1),
]


def run(method, pca, n_covariates, rng):
    """Whether anything was selected, the main measure, and whether its interval holds chance."""
    n = pca.n_subjects
    table = pd.DataFrame(rng.normal(size=(n, n_covariates))).add_prefix("x")
    measure, chance = ("r_squared", 0.0) if method == "regress" else ("roc_area", 0.5)
    if method == "survival":
        time, event = 1 + pd.Series(rng.exponential(size=n)), pd.Series(rng.uniform(size=n) < 0.7)
        model = hdfda.survival(pca.model, time, event, table)
    elif method == "regress":
        model = hdfda.regress(pca, pd.Series(rng.normal(size=n)), table)
    else:
        model = hdfda.discriminant(pca, pd.Series(rng.permutation(n) % 2), table)
    estimate, lower, upper = model.performance().loc[measure, "curves"].iloc[:3]
    return len(model.selected) > 0, estimate, lower <= chance <= upper, lower > chance


def main():
    """Print each design's averages."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*", default=[own[0] for own in DESIGNS])
    parser.add_argument("--runs", type=int, default=100)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    for method, n, p, n_covariates in (own for own in DESIGNS if own[0] in options.methods):
        pca = hdfda.fpca(hdfda.fit(hdfda.simulate(n, p, 6, seed=0).curves, family="gaussian"))
        found = np.mean([run(method, pca, n_covariates, rng) for _ in range(options.runs)], axis=0)
        print(
            f"{method}, n = {n}, p = {p}, {n_covariates} covariates: selects in {found[0]:.0%}, "
            f"reports {found[1]:.3f}, holds chance in {found[2]:.0%}, above it in {found[3]:.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
