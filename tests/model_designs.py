"""Small data sets for the likelihood model, with their truth."""

import numpy as np
import pandas as pd

import hdfda

KINDS = {
    "gaussian": lambda z, rng: z,
    "lognormal": lambda z, rng: np.exp(z),
    "binary": lambda z, rng: 1.0 * (z > 0.5),
    "ordinal": lambda z, rng: 1.0 + np.digitize(z, [-1, 0, 1.5]),
    "count": lambda z, rng: 1.0 * rng.poisson(np.exp(z)),
    "rounded": lambda z, rng: np.round(np.maximum(10 * z + 5, 0)),
    "mostly zero": lambda z, rng: np.exp(z) * (z > 0.7),
}


def lines(n=100, T=6, seed=0, mean=lambda t: 0 * t, slope=0.7, noise=0.5):
    """Random times on [0, 1], and noisy values of a mean plus a random level and slope."""
    rng = np.random.default_rng(seed)
    times, (level, rise) = np.sort(rng.random((n, T))), rng.normal(size=(2, n, 1))
    return times, mean(times) + level + slope * rise * times + noise * rng.normal(size=times.shape)


def table_of(kind, n=40, T=6, seed=0, **options):
    times, latent = lines(n, T, seed, **options)
    values = KINDS[kind](latent, np.random.default_rng(seed + 1))
    return hdfda.Curves.from_array(values, times).to_long()


def fit(table, *arguments, **options):
    return hdfda.fit(hdfda.Curves.from_long(table), *arguments, **options)


def fit_array(values, times, *arguments, **options):
    return hdfda.fit(hdfda.Curves.from_array(values, times), *arguments, **options)


def rows_at(subjects, times):
    axes = {"subject": subjects, "variable": [0], "time": times}
    return pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
