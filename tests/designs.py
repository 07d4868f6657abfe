"""Data for tests: small awkward designs, and the real sets that are not bundled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdfda

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def shared_file(name):
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not bundled, and ../shared/data is absent")
    return path


def ragged_table(seed=0, n=24, variables=("a", "b", "c"), shared_times=False):
    """Curves on [0, 1] of unequal lengths: some absent, single, or with a repeated time.

    Variables of a subject share some of their visits, or with `shared_times` all of them.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for i in range(n):
        visits = rng.uniform(size=10)
        visits[1] = visits[0]
        visits[2] = i % 2 if i < 6 else visits[2]
        level, slope = rng.normal(size=2)
        length = rng.integers(0, 9)
        for j, name in enumerate(variables):
            times = visits[:length] if shared_times else rng.permutation(visits)[: rng.integers(9)]
            times = np.append(times, visits[2]) if i < 6 else times
            values = np.sin(3 * times + j) + level + (j - 1) * slope * times
            values += rng.normal(scale=0.3, size=len(times))
            rows += [(i, name, t, y) for t, y in zip(times, values, strict=True)]
    return pd.DataFrame(rows, columns=["subject", "variable", "time", "value"])


def ragged_curves(*arguments, **options):
    return hdfda.Curves.from_long(ragged_table(*arguments, **options))


def with_awkward_variables(table):
    """Add variables that are constant, never measured twice, or seen in disjoint subjects."""
    first = table[table["variable"] == table["variable"].iloc[0]]
    once = first.drop_duplicates("subject")
    even = first["subject"] % 2 == 0
    extra = [
        first.assign(variable="constant", value=0.1),
        once.assign(variable="once"),
        once.assign(variable="baseline", time=0.0),
        first[even].assign(variable="even"),
        first[~even].assign(variable="odd"),
    ]
    return pd.concat([table, *extra], ignore_index=True)


KINDS_OF_VALUE = ("skewed", "yes/no", "grade", "count", "censored", "replicated")


def curves_of_kind(kind, n=60, seed=0):
    """Three variables at six visits on [0, 1], of which the first two share a subject's level."""
    rng = np.random.default_rng(seed)
    n_trials, times = 3 if kind == "replicated" else 1, np.linspace(0, 1, 6)
    level = rng.normal(size=(n, 3, 1, 1))
    level[:, 1] = 0.9 * level[:, 0] + 0.45 * level[:, 1]
    latent = level + 0.5 * rng.normal(size=(n, 3, n_trials, 1)) * times
    latent = (latent + rng.normal(0, 0.4, latent.shape) + times - 0.5).ravel()
    values = {
        "yes/no": 1.0 * (latent > 0.3),
        "grade": 1.0 + np.digitize(latent, [-1, 0, 1]),
        "count": rng.poisson(np.exp(0.7 * latent)),
        "censored": [f"{x:.4f}" if x > 0.6 else "<0.6" for x in np.exp(0.7 * latent)],
        "skewed": np.exp(0.7 * latent),
        "replicated": latent,
    }[kind]
    axes = {"subject": range(n), "variable": list("abc"), "trial": range(n_trials), "time": times}
    table = pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False)
    table = table.assign(value=values)[rng.uniform(size=len(table)) > 0.15]
    if n_trials > 1:
        return hdfda.read(table, replicate="trial")
    return hdfda.read(table.drop(columns="trial"))
