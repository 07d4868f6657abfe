"""The accuracy of `hdfda.impute` on real data, beside simple methods.

    python benchmarks/imputation.py hidden   # single values, visits and curves; 3 minutes
    python benchmarks/imputation.py icu      # the published benchmark on hourly values; 3 minutes
    python benchmarks/imputation.py eeg      # points, gaps and curves of dense channels; 1 minute

The protocols, and the errors of version 0.2.0, are read from ../shared.
"""

import runpy
import sys
import time
import warnings

import numpy as np
import pandas as pd
from peer import DATA_SETS, EXTRA_DATA, real_table

import hdfda

CURVE = ["subject", "variable"]


def coverage(filled):
    """The share of the hidden values that are within their intervals."""
    return filled["value"].between(filled["lower"], filled["upper"]).mean()


def interpolated(seen, at, otherwise):
    """Linear interpolation within each curve; for an absent one, its entry of `otherwise`."""
    fitted, curves = at["variable"].map(otherwise), seen.sort_values("time").groupby(CURVE)
    for key, own in at.groupby(CURVE):
        if key in curves.indices:
            fitted[own.index] = np.interp(
                own["time"], *curves.get_group(key)[["time", "value"]].T.values
            )
    return fitted


def hidden(holdout):
    """Squared errors over those of 0.2.0; for whole curves, over those of the variable's mean."""
    released = pd.read_csv(EXTRA_DATA.parent / "reference" / "released_holdout.csv")
    released = released.set_index(["dataset", "protocol", "variable"])["mse"].sort_index()
    for name in (*DATA_SETS, "eeg"):
        table, row = real_table(name), {"data": name}
        curve = table.groupby(CURVE).ngroup()
        is_hidden = (np.random.default_rng(0).random(curve.max() + 1) < 0.1)[curve]
        is_hidden &= table["subject"].isin(table["subject"][~is_hidden])
        splits = {
            "values": holdout["split_values"](table),
            "visits": holdout["split"](table),
            "curves": (table[~is_hidden], table[is_hidden]),
        }
        for kind, (seen, at) in splits.items():
            if (name, kind) == ("eeg", "curves"):  # which has a part of its own
                continue
            model = hdfda.fit(hdfda.Curves.from_long(seen))
            filled = hdfda.impute(model, at, outside="clip")
            errors = holdout["errors"](at, filled["fitted"])
            if kind == "curves":
                theirs = holdout["errors"](at, model.predict(at, outside="clip")["fitted"])
            else:
                theirs = released[name, kind]
            row |= {kind: holdout["ratio"](errors, theirs), f"{kind} covered": coverage(filled)}
        yield row


def icu(holdout):
    """The mean absolute error, in standard deviations, of the medians and of the means."""
    table = pd.read_csv(EXTRA_DATA / "icu2012.csv.gz")
    for seed in range(3):
        training, seen, at = holdout["icu_gaps"](table, seed)
        start = time.process_time()
        filled = hdfda.impute(hdfda.Curves.from_long(pd.concat([training, seen])), at)
        seconds = time.process_time() - start
        lines = interpolated(seen, at, training.groupby("variable")["value"].mean())
        errors = {"interpolation": lines, "mean": filled["fitted"], "median": filled["median"]}
        errors = {
            name: (abs(own - at["value"]) / at["scale"]).mean() for name, own in errors.items()
        }
        yield {"seed": seed, **errors, "covered": coverage(filled), "processor seconds": seconds}


def eeg(_):
    """Each person loses one channel, 20 times in a row of another, and 6 points of a third."""
    curves, rng = hdfda.Curves.from_long(real_table("eeg")), np.random.default_rng(0)
    table, (n, p) = curves.to_long(), curves.counts.shape
    kinds = np.full((p, n, 64), "", "U6")
    for i in range(n):
        whole, gap, points = rng.choice(p, 3, replace=False)
        kinds[whole, i] = "curves"
        kinds[gap, i, rng.integers(44) + np.arange(20)] = "gaps"
        kinds[points, i, rng.choice(64, 6, replace=False)] = "points"
    is_hidden = kinds.ravel() != ""
    seen, at = table[~is_hidden], table[is_hidden]
    filled = hdfda.impute(hdfda.Curves.from_long(seen), at)

    # Least squares is fitted to all the values of the other people, the hidden ones too.
    values, missing = curves.values.reshape(p, n, -1), is_hidden.reshape(p, n, -1)
    squares = values.copy()
    for i in range(n):
        others = np.delete(values, i, axis=1).reshape(p, -1)
        precision = np.linalg.inv(np.cov(others))
        for k, own in enumerate(missing[:, i].T):
            pull = precision[own] @ (values[:, i, k] - others.mean(axis=1))
            squares[own, i, k] -= np.linalg.solve(precision[own][:, own], pull)
    fitted = {
        "interpolation": interpolated(seen, at, seen.groupby("variable")["value"].mean()),
        "least squares": squares.ravel()[is_hidden],
        "impute": filled["fitted"],
    }
    errors = pd.DataFrame(fitted).sub(at["value"], axis=0) ** 2
    for kind, own in errors.groupby(kinds.ravel()[is_hidden]):
        usual = own.groupby(at["subject"]).mean().median().add_suffix(", median person")
        yield {"hidden": kind, **own.mean(), **usual, "covered": coverage(filled.loc[own.index])}


if __name__ == "__main__":
    parts = {"hidden": hidden, "icu": icu, "eeg": eeg}
    if len(sys.argv) != 2 or sys.argv[1] not in parts or not EXTRA_DATA.exists():
        sys.exit(__doc__)
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    rows = parts[sys.argv[1]](runpy.run_path(str(EXTRA_DATA.parent / "holdout.py")))
    for row in rows:
        print(pd.DataFrame([row]).to_string(index=False, float_format="{:.3f}".format), flush=True)
