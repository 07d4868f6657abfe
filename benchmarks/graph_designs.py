"""Chains of random levels, seen through each kind of value."""

import numpy as np
import pandas as pd

import hdfda

VALUES = {
    "gaussian": lambda rng, curve, seen: seen,
    "skewed": lambda rng, curve, seen: np.exp(seen),
    "count": lambda rng, curve, seen: rng.poisson(np.exp(curve + 0.5)),
    "yes/no": lambda rng, curve, seen: 1.0 * (seen > 0.3),
    "rare": lambda rng, curve, seen: 1.0 * (seen > 1.84),  # 5% of the visits
}


def chains(n, links, values="gaussian", T=6, slope=0.0, noise=0.5, mean=None, seed=0):
    """A long table and its graph. Neighbours' levels have the correlations `links`; 0 is a gap.

    `links` has the shape (p - 1,), or (n, p - 1). Slopes are independent. Visits are shared.
    """
    rng = np.random.default_rng(seed)
    links = np.broadcast_to(links, (n, np.shape(links)[-1]))
    levels = rng.normal(size=(n, links.shape[1] + 1))
    for j, link in enumerate(links.T):
        levels[:, j + 1] = link * levels[:, j] + np.sqrt(1 - link**2) * levels[:, j + 1]
    times = np.broadcast_to(rng.uniform(size=(n, 1, T)), (*levels.shape, T))
    curves = levels[..., None] + slope * rng.normal(size=(*levels.shape, 1)) * (times - 0.5)
    curves += 0 if mean is None else mean(times)
    seen = VALUES[values](rng, curves, curves + noise * rng.normal(size=curves.shape))
    subject, variable, _ = np.indices(curves.shape)
    columns = {"subject": subject, "variable": variable, "time": times, "value": seen}
    upper = np.diag(links.any(axis=0), 1)
    return pd.DataFrame({name: own.ravel() for name, own in columns.items()}), upper | upper.T


def fitted(table, *formula, **columns):
    """The default model of a long table."""
    return hdfda.fit(hdfda.Curves.from_long(table, **columns), *formula)
