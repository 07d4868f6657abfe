"""Errors against the truth on the paper's design, beside fdapace's and the best possible."""

from pathlib import Path

import numpy as np
import pandas as pd
from peer import fdapace
from scipy.interpolate import RegularGridInterpolator

import hdfda

RECORD = Path(__file__).with_name("reference") / "fdapace_simulated.csv"
GRID = np.linspace(0, 1, 51)
LENGTHS = (5, 10, 20)
N_SUBJECTS, N_RUNS = 100, 60


def draw(T: int) -> hdfda.Simulation:
    """Independent variables, each of which is one run."""
    return hdfda.simulate(N_SUBJECTS, N_RUNS, T, rho=0.0, seed=1000 + T)


def integrated_square(errors: np.ndarray) -> float:
    """Integrate squared errors over the last axis, and average over the others."""
    return float(np.trapezoid(errors**2, GRID).mean())


def oracle_error(truth: hdfda.Simulation, j: int) -> float:
    """Curve error of the componentwise predictor that knows the true model."""
    fine = np.linspace(0, 1, 1001)
    model = truth.mean(fine)[j], truth.eigenvalues, truth.eigenfunctions(fine), truth.noise_variance
    scores = hdfda.score_curves(truth.curves.select(variables=[j]), fine, *model)
    return integrated_square((scores - truth.scores[:, j]) @ truth.eigenfunctions(GRID))


def errors(
    truth: hdfda.Simulation,
    j: int,
    mean: np.ndarray,
    surface: np.ndarray,
    noise: float,
    fitted: np.ndarray,
) -> dict[str, float]:
    """The errors of one variable's estimates on `GRID`."""
    surface_errors = np.trapezoid((surface - truth.covariance(j, j, GRID)) ** 2, GRID)
    curve_error = integrated_square(fitted - truth.trajectories(GRID)[:, j])
    return {
        "mean": integrated_square(mean - truth.mean(GRID)[j]),
        "covariance": float(np.trapezoid(surface_errors, GRID)),
        "noise": abs(noise - truth.noise_variance),
        "excess curve": curve_error - oracle_error(truth, j),
    }


def record() -> None:
    """Run fdapace on every draw, unless that is on record."""
    if RECORD.exists():
        return
    rows = []
    for T in LENGTHS:
        truth = draw(T)
        for j, fit in fdapace(truth.curves.to_long()).items():
            inside = np.clip(GRID, fit.grid[0], fit.grid[-1])
            spread = RegularGridInterpolator([fit.grid], np.eye(len(fit.grid)))(inside).T
            surface = spread.T @ fit.covariance @ spread
            own = errors(truth, j, fit.mean @ spread, surface, fit.noise, fit.fitted @ spread)
            rows.append({"T": T, **own})
    pd.DataFrame(rows).to_csv(RECORD, index=False, float_format="%.6g")


def coverage(model: hdfda.FPCA, truth: hdfda.Simulation) -> float:
    """The share of true curve values inside their 95% intervals."""
    times = GRID[2::5]
    axes = [truth.subjects, truth.variables, times]
    at = pd.MultiIndex.from_product(axes, names=["subject", "variable", "time"]).to_frame(
        index=False
    )
    rows = model.predict(at)
    return float(
        pd.Series(truth.trajectories(times).ravel()).between(rows["lower"], rows["upper"]).mean()
    )


def compare() -> pd.DataFrame:
    """One row a length T and method."""
    theirs = pd.read_csv(RECORD).groupby("T").mean()
    results = []
    for T in LENGTHS:
        truth = draw(T)
        fit = hdfda.smooth(truth.curves, grid=GRID)
        results.append({"T": T, "method": "fdapace", **theirs.loc[T]})
        for method, refine in {"textbook": False, "default": True}.items():
            pca = hdfda.fpca(fit, refine=refine)
            fitted = pca.reconstruct()
            each = [
                errors(truth, j, own.mean, own.model.covariance(), own.noise_variance, fitted[:, j])
                for j, own in enumerate(pca)
            ]
            average = pd.DataFrame(each).mean()
            results.append({"T": T, "method": method, **average, "coverage": coverage(pca, truth)})
        results.append({"T": T, "method": "default / fdapace", **average / theirs.loc[T]})
    return pd.DataFrame(results)


def borrowing(n_draws: int = 5) -> pd.DataFrame:
    """Curve errors where neighbouring variables are related: rho = 0.8, p = 20."""
    rows = []
    for T, seed in np.ndindex(2, n_draws):
        T = (5, 20)[T]
        truth = hdfda.simulate(N_SUBJECTS, 20, T, rho=0.8, seed=2000 + seed)
        fit = hdfda.smooth(truth.curves, grid=GRID)
        joint = hdfda.multivariate_fpca(fit)
        rows.append(
            {
                "T": T,
                "componentwise": integrated_square(
                    hdfda.fpca(fit).reconstruct() - truth.trajectories(GRID)
                ),
                "true componentwise": np.mean([oracle_error(truth, j) for j in range(20)]),
                "joint": integrated_square(joint.reconstruct() - truth.trajectories(GRID)),
                "joint coverage": coverage(joint, truth),
            }
        )
    return pd.DataFrame(rows).groupby("T", as_index=False).mean()
