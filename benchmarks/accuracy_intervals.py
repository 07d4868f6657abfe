"""How often the likelihood model's 95% intervals and bands hold the truth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

import hdfda

NOISE_SD, SLOPE_SD, N_VISITS = 0.5, 0.7, 6


class Values(NamedTuple):
    """How a latent value is observed, and the mean of that for a normal latent value."""

    observe: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    expected: Callable[[np.ndarray, np.ndarray | float], np.ndarray]


GAUSSIAN = Values(lambda z, _: z, lambda mean, _: mean)
KINDS = {
    "lognormal": Values(lambda z, _: np.exp(z), lambda mean, variance: np.exp(mean + variance / 2)),
    "yes/no": Values(lambda z, _: 1.0 * (z > 0.7), lambda m, v: ndtr((m - 0.7) / np.sqrt(v))),
    "counts": Values(lambda z, rng: 1.0 * rng.poisson(np.exp(z)), lambda m, v: np.exp(m + v / 2)),
}
SIZES = {"n = 5": 5, "n = 10": 10}
FOR_CURVES = ("Gaussian", *KINDS, "growing noise", "12 years on", "two visits", *SIZES)
FOR_MEANS = ("Gaussian", *KINDS, "dropout", "frequent visitors", *SIZES)


def latent_mean(times: np.ndarray) -> np.ndarray:
    """That of every design."""
    return 0.5 * np.sin(5 * times)


def predictions(design: str, seed: int) -> pd.DataFrame:
    """One run's rows: the fitted value and time, and whether each kind of interval holds."""
    rng, n, kind = np.random.default_rng(seed), SIZES.get(design, 200), KINDS.get(design, GAUSSIAN)
    times, (level, slope) = rng.random((2, n, N_VISITS)), rng.normal(size=(2, n, 1))
    if design == "12 years on":  # each person is seen for 4 of 25 years of age
        entry = 21 * rng.random((n, 1))
        times[0] = (entry + 4 * times[0]) / 25
        times[1] = np.clip(np.where(entry < 10, entry + 16, entry - 12), 0.2, 24.8) / 25
    if design == "two visits":
        times = np.broadcast_to([0.0, 1.0], (2, n, 2))
    times = np.array([times[0], np.clip(times[1], times[0].min(), times[0].max())])
    curves = latent_mean(times) + level + SLOPE_SD * slope * times
    noise = 0.2 + 0.8 * times if design == "growing noise" else NOISE_SD
    values = kind.observe(rng.normal(curves, noise), rng)
    model = hdfda.fit(hdfda.Curves.from_array(values[0], times[0]))
    subject = np.arange(n).repeat(times.shape[2])
    rows = pd.DataFrame({"subject": subject, "variable": 0, "time": times[1].ravel()})
    truths = {"curve": kind.expected(curves[1], NOISE_SD**2), "observation": values[1]}
    for interval, truth in truths.items():
        rows = model.predict(rows, interval=interval, outside="clip")
        rows[interval] = pd.Series(truth.ravel()).between(rows["lower"], rows["upper"])
    return rows


def for_curves() -> pd.DataFrame:
    """Coverage of predictions: overall, and in the worst fifth by fitted value or by time."""
    results = []
    for design in FOR_CURVES:
        rows = pd.concat(
            [predictions(design, seed) for seed in range(200 if design in SIZES else 20)]
        )
        fifths = [pd.qcut(rows[by].rank(method="first"), 5).array for by in ("fitted", "time")]
        results.append({"design": design})
        for interval in ("curve", "observation"):
            worst = min(rows.groupby(own, observed=True)[interval].mean().min() for own in fifths)
            results[-1] |= {interval: rows[interval].mean(), f"{interval}, worst fifth": worst}
    return pd.DataFrame(results)


def band_holds(design: str, seed: int) -> np.ndarray:
    """Whether one run's pointwise band and simultaneous one hold the mean; shape (2, 20)."""
    rng, n, kind = np.random.default_rng(seed), SIZES.get(design, 100), KINDS.get(design, GAUSSIAN)
    level, slope = rng.normal(size=(2, n, 1))
    times = rng.random((n, 300 if design == "frequent visitors" else N_VISITS))
    latent = rng.normal(latent_mean(times) + level + SLOPE_SD * slope * times, NOISE_SD)
    values = kind.observe(latent, rng)
    if design == "frequent visitors":
        values[np.arange(300) >= np.maximum(np.exp(2 - 1.5 * level), 1)] = np.nan
    if design == "dropout":
        leaves = (latent > 0.7) & (rng.random(times.shape) < 0.6)
        values[times > np.where(leaves, times, 1).min(axis=1, keepdims=True)] = np.nan
    model = hdfda.fit(hdfda.Curves.from_array(values, times))
    grid = np.linspace(*model.domain, 20)
    truth = kind.expected(latent_mean(grid), 1 + (SLOPE_SD * grid) ** 2 + NOISE_SD**2)
    bands = (model.mean_bands(simultaneous=whole, times=grid) for whole in (False, True))
    return np.array([(own["lower"] <= truth) & (truth <= own["upper"]) for own in bands])


def for_means(n_runs: int = 300) -> pd.DataFrame:
    """Coverage of the population mean's bands."""
    rows = []
    for design in FOR_MEANS:
        pointwise, whole = np.stack([band_holds(design, seed) for seed in range(n_runs)], axis=1)
        worst = pointwise.reshape(n_runs, 5, -1).mean(axis=(0, 2)).min()
        rows.append((design, pointwise.mean(), worst, whole.all(axis=1).mean()))
    return pd.DataFrame(rows, columns=["design", "pointwise", "worst fifth", "simultaneous"])
