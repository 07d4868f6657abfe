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
