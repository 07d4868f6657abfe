"""Held-out error on real data, as a ratio to fdapace's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from peer import DATA_SETS, fdapace, real_table

import hdfda

RECORD = Path(__file__).with_name("reference") / "fdapace_real.csv"
SPLITS = ("seed 0", "seed 1", "seed 2", "last visit")
LEAST_ROWS = 20
CURVE = ["subject", "variable"]


def hold_out(table: pd.DataFrame, split: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Set aside a random fifth of the visits, or each subject's last.

    Only rows that every method can predict are tested: their curve keeps an observation, and
    their time is within the variable's remaining range.
    """
    if split == "last visit":
        held = table["time"] == table.groupby("subject")["time"].transform("max")
    else:
        visits = table.groupby(["subject", "time"])
        draws = np.random.default_rng(int(split.split()[1])).random(visits.ngroups)
        held = pd.Series(draws[visits.ngroup()] < 0.2, table.index)
    kept_times = table["time"].mask(held)
    first, last = (kept_times.groupby(table["variable"]).transform(end) for end in ("min", "max"))
    has_curve = kept_times.groupby([table[key] for key in CURVE]).transform("count") > 0
    test = table[held & has_curve & table["time"].between(first, last)]
    return table[~held], test[test.groupby("variable")["time"].transform("size") >= LEAST_ROWS]


def cases() -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Each data set and split that has something to test, with its training and test rows."""
    tables = {name: table for name in DATA_SETS if (table := real_table(name)) is not None}
    for split in SPLITS:
        for name, table in tables.items():
            train, test = hold_out(table, split)
            if len(test):
                yield name, split, train, test


def record() -> None:
    """Run fdapace on every case that the record lacks, and add its errors."""
    for name, split, train, test in cases():
        known = pd.read_csv(RECORD)
        if ((known["dataset"] == name) & (known["split"] == split)).any():
            continue
        errors = []
        for variable, fit in fdapace(train[train["variable"].isin(test["variable"])]).items():
            rows = test[test["variable"] == variable]
            pairs = zip(
                rows["time"], fit.fitted[fit.subjects.get_indexer(rows["subject"])], strict=True
            )
            misses = rows["value"].to_numpy() - [
                np.interp(time, fit.grid, curve) for time, curve in pairs
            ]
            errors.append((name, split, variable, np.mean(misses**2)))
        pd.DataFrame(errors).to_csv(
            RECORD, mode="a", header=False, index=False, float_format="%.8g"
        )


def compare() -> pd.DataFrame:
    """One row a data set, split and model."""
    recorded = pd.read_csv(RECORD).query("mse > 1e-12")  # a constant has no error to compare
    results = []
    for name, split, train, test in cases():
        theirs = recorded[(recorded["dataset"] == name) & (recorded["split"] == split)]
        theirs = theirs.set_index("variable")["mse"]
        if theirs.empty:
            continue
        fit = hdfda.smooth(hdfda.Curves.from_long(train))
        for model, method in {
            "componentwise": hdfda.fpca,
            "joint": hdfda.multivariate_fpca,
        }.items():
            rows = method(fit).predict(test, interval="observation")
            errors = ((rows["value"] - rows["fitted"]) ** 2).groupby(rows["variable"]).mean()
            ratios = errors[theirs.index] / theirs
            results.append(
                {
                    "data": name,
                    "split": split,
                    "model": model,
                    "ratio": np.exp(np.log(ratios).mean()),
                    "median": ratios.median(),
                    "worst": ratios.max(),
                    "worst variable": ratios.idxmax()[:24],
                    "no better": f"{(ratios >= 1).sum()} of {len(ratios)}",
                    "coverage": rows["value"].between(rows["lower"], rows["upper"]).mean(),
                }
            )
    return pd.DataFrame(results)
