"""Designs other than the paper's, and the coverage of the bands for means."""

import numpy as np
import pandas as pd
from accuracy_simulated import GRID, N_SUBJECTS, integrated_square
from numpy.polynomial import legendre

import hdfda

FINE = np.linspace(0, 1, 201)
ON_GRID = slice(None, None, 4)
N_RUNS, NOISE_SD = 20, 0.4
MEAN = 2 * np.sqrt(FINE + 0.05) + 0.4 * np.sin(7 * FINE)

_WAVES = np.pi * (np.arange(100)[:, None] + 0.5)
ROUGH = 2 * np.sin(_WAVES * FINE) / _WAVES  # Brownian motion
SMOOTH = (legendre.legvander(2 * FINE - 1, 3) * [0.7, 0.6, 0.5, 0.4]).T
LOCAL = np.exp(-0.5 * ((FINE - [[0.15], [0.5], [0.8]]) / [[0.06], [0.2], [0.1]]) ** 2)
DESIGNS = ("rough", "local bumps", "heavy tails", "dropout", "short follow-up", "unequal T")


def draw(design: str, seed: int) -> tuple[hdfda.Curves, np.ndarray, np.ndarray]:
    """Observed curves, the true ones on `GRID`, and the factors that they were made from."""
    rng = np.random.default_rng(seed)
    factors = {"rough": ROUGH, "local bumps": LOCAL}.get(design, SMOOTH)
    T = 40 if design == "unequal T" else 8
    scores, noise = rng.normal(size=(N_SUBJECTS, len(factors))), rng.normal(size=(N_SUBJECTS, T))
    times = rng.uniform(size=noise.shape)
    if design == "heavy tails":
        scores, noise = (rng.standard_t(3, x.shape) / np.sqrt(3) for x in (scores, noise))
    if design == "short follow-up":
        times = 0.3 * times + rng.uniform(0, 0.7, (N_SUBJECTS, 1))
    if design != "unequal T":
        times.sort()
    true = MEAN + scores @ factors
    values = np.array([np.interp(t, FINE, x) for t, x in zip(times, true, strict=True)])
    values += NOISE_SD * noise
    if design == "dropout":  # follow-up ends after the first high value
        values[:, 1:][np.maximum.accumulate(values, axis=1)[:, :-1] > 2.5] = np.nan
    if design == "unequal T":
        values[np.arange(T) >= np.geomspace(1, T, N_SUBJECTS).round()[:, None]] = np.nan
    return hdfda.Curves.from_array(values, times), true[:, ON_GRID], factors


def other_designs() -> pd.DataFrame:
    """Curve errors, as multiples of that of the linear predictor that knows the true model."""
    rows = []
    for design in DESIGNS:
        errors = np.zeros(3)
        for seed in range(N_RUNS):
            curves, true, factors = draw(design, seed)
            known = hdfda.score_curves(
                curves, FINE, MEAN, np.ones(len(factors)), factors, NOISE_SD**2
            )
            fit = hdfda.smooth(curves, grid=GRID)
            fitted = [
                hdfda.fpca(fit, refine=refine).reconstruct()[:, 0] for refine in (False, True)
            ]
            fitted.append((MEAN + known @ factors)[:, ON_GRID])
            errors += [integrated_square(curve - true) for curve in fitted]
        rows.append((design, *errors[:2] / errors[2]))
    return pd.DataFrame(rows, columns=["design", "textbook", "default"])


def band_coverage(n_runs: int = 300) -> pd.DataFrame:
    """How often the 95% bands hold the true mean, on the paper's design."""
    rows = []
    for n, T in [(30, 10), (100, 5), (100, 20)]:
        truth = hdfda.simulate(n, n_runs, T, rho=0.0, seed=3000 + T)
        fit = hdfda.smooth(truth.curves, covariance_bandwidth="theory", grid=GRID)
        mean = pd.Series(truth.mean(GRID).ravel())
        pointwise, whole = (
            mean.between(bands["lower"], bands["upper"]).to_numpy().reshape(n_runs, -1)
            for bands in (fit.mean_bands(), fit.mean_bands(simultaneous=True))
        )
        rows.append((n, T, pointwise.mean(), whole.all(axis=1).mean()))
    return pd.DataFrame(rows, columns=["n", "T", "pointwise", "simultaneous"])
