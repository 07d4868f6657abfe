"""The accuracy of multivariate and sparse FPCA on designs with known truth.

    python benchmarks/joint_accuracy.py prediction   # fitted curves and intervals; 2 minutes
    python benchmarks/joint_accuracy.py sparse       # 10 active variables among 500; 3 minutes

`--runs` sets the number of data sets for each design.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import hdfda
from hdfda.simulation.design import EIGENVALUES, NOISE_SD, observe, true_mean

N, P = 200, 20  # the first half of the subjects is fitted, and the second is new


def from_scores(standard, rng, shared_times=False, noise_sd=NOISE_SD):
    """The paper's curves with these (n, p, 4) standardised scores, seen 5 times each."""
    scores = standard * np.sqrt(EIGENVALUES)
    curves = observe(scores, 5, rng, shared_times, noise_sd)
    return hdfda.Simulation(curves, scores, np.eye(P), NOISE_SD**2)


def factors(rng):
    """Three factors with random loadings on every score make 70% of the variance."""
    loadings = rng.normal(size=(3, P, 4))
    common = np.tensordot(rng.normal(size=(N, 3)), loadings / np.linalg.norm(loadings, axis=0), 1)
    return from_scores(np.sqrt(0.7) * common + np.sqrt(0.3) * rng.normal(size=(N, P, 4)), rng)


def shared_errors(rng):
    """Independent curves, whose errors at one visit have correlation 0.7."""
    clean = from_scores(rng.normal(size=(N, P, 4)), rng, True, NOISE_SD * np.sqrt(0.3))
    errors = np.tile(rng.normal(scale=NOISE_SD * np.sqrt(0.7), size=5 * N), P)
    return replace(clean, curves=replace(clean.curves, values=clean.curves.values + errors))


DESIGNS = {
    "rho 0.8, T 5": lambda rng: hdfda.simulate(N, P, 5, 0.8, rng),
    "rho 0.8, T 20": lambda rng: hdfda.simulate(N, P, 20, 0.8, rng),
    "rho 0.5, T 5": lambda rng: hdfda.simulate(N, P, 5, 0.5, rng),
    "independent, T 5": lambda rng: hdfda.simulate(N, P, 5, 0.0, rng),
    "three factors, T 5": factors,
    "shared errors, T 5": shared_errors,
}


def known_model_error(simulation):
    """The curve error of the componentwise predictor that knows the true model."""
    grid = np.linspace(0, 1, 401)
    model = true_mean(grid), EIGENVALUES, simulation.eigenfunctions(grid), NOISE_SD**2
    each = [simulation.curves.select(variables=[j]) for j in range(P)]
    scores = np.stack([hdfda.score_curves(curves, grid, *model) for curves in each], axis=1)
    return np.mean(np.sum((scores - simulation.scores)[: N // 2] ** 2, axis=2))


def error_and_coverage(result, simulation, variables, curves=None):
    """Integrated squared error of the fitted curves, and coverage of the 95% intervals."""
    times = (np.arange(25) + 0.5) / 25
    labels = [(curves or result).subjects, variables, times]
    at = pd.MultiIndex.from_product(labels, names=["subject", "variable", "time"]).to_frame(False)
    answer = result.predict(at, curves)
    truth = simulation.trajectories(times)[labels[0]][:, variables].ravel()
    covered = answer["lower"].le(truth) & answer["upper"].ge(truth)
    return np.mean((answer["fitted"] - truth) ** 2), covered.mean()


def prediction(runs):
    """One row a design. For "hidden", new subjects lack every fifth variable."""
    rows = []
    for name, draw in DESIGNS.items():
        for run in range(runs):
            simulation = draw(np.random.default_rng(run))
            pca = hdfda.fpca(hdfda.smooth(simulation.curves.select(range(N // 2)), domain=(0, 1)))
            joint, hidden = hdfda.multivariate_fpca(pca), list(range(2, P, 5))
            others = simulation.curves.select(range(N // 2, N), pca.variables.difference(hidden))
            rows.append(
                [
                    name,
                    known_model_error(simulation),
                    error_and_coverage(pca, simulation, pca.variables)[0],
                    *error_and_coverage(joint, simulation, pca.variables),
                    *error_and_coverage(joint, simulation, hidden, others),
                ]
            )
    columns = ["design", "known", "componentwise", "joint", "coverage", "hidden", "its coverage"]
    return pd.DataFrame(rows, columns=columns).groupby("design", sort=False).mean()


def eigenfunction_errors(result, simulation):
    """Squared weighted distances of the four leading eigenfunctions from the truth."""
    truth = simulation.joint_components(result.grid, 4, result.weights)[1]
    return 2 - 2 * abs(
        np.trapezoid(truth * result.eigenfunctions[:4], result.grid) @ result.weights
    )


def sparse(runs):
    """One row a design and method: the worst selection of any run, and the mean errors."""
    methods = {
        "multivariate_fpca": hdfda.multivariate_fpca,
        "sparse_fpca": hdfda.sparse_fpca,
        "  selection='cv'": lambda pca, d: hdfda.sparse_fpca(pca, d, selection="cv"),
        "  covariance='smoothed'": lambda pca, d: hdfda.sparse_fpca(pca, d, covariance="smoothed"),
    }
    rows = []
    for T in (5, 20):
        for run in range(runs):
            simulation = hdfda.simulate_sparse(100, 500, T, seed=run)
            pca = hdfda.fpca(hdfda.smooth(simulation.curves))
            for name, method in methods.items():
                result = method(pca, 4)
                found = result.selected.isin(simulation.active)
                errors = eigenfunction_errors(result, simulation)
                rows.append([T, name, found.sum(), (~found).sum(), errors[0], errors.mean()])
    totals = {"found": "min", "others": "max", "first": "mean", "first four": "mean"}
    table = pd.DataFrame(rows, columns=["T", "method", *totals])
    return table.groupby(["T", "method"], sort=False).agg(totals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["prediction", "sparse"])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    table = {"prediction": prediction, "sparse": sparse}[options.part](options.runs)
    print(table.to_string(float_format="{:.3f}".format))
