"""Held-out ROC areas of `discriminant` on real data, from the curves alone.

    python benchmarks/prediction_real.py [icu2012 eeg] [--joint] [--subjects N]

They are those of `performance`, with its baseline of last values. The data are looked for in
../shared/data.
"""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd

import hdfda

DATA = Path(__file__).parents[2] / "shared" / "data"
OUTCOMES = {"icu2012": "In-hospital_death", "eeg": "group"}


def areas(name, with_joint, n_subjects):
    """A row for each variant, with its processor time beyond that of the curves' own model."""
    curves = hdfda.read(DATA / f"{name}.csv.gz")
    curves = curves.select(curves.subjects[:n_subjects])
    people = pd.read_csv(DATA / f"{name}_subjects.csv", index_col="subject")
    labels, pca = people.loc[curves.subjects, OUTCOMES[name]], hdfda.fpca(hdfda.fit(curves))
    variants = {
        "default": lambda: hdfda.discriminant(pca, labels),
        "linear": lambda: hdfda.discriminant(pca, labels, nonlinear=False, use_absence=False),
    }
    if with_joint:
        variants["joint"] = lambda: hdfda.discriminant(hdfda.joint_model(pca.model), labels)
    rows = {}
    for variant, fit in variants.items():
        start, table = time.process_time(), fit().performance()
        area = table.loc["roc_area"]
        rows[variant] = {
            **area.loc["curves", ["estimate", "lower", "upper"]],
            "last values": area.loc["last values", "estimate"],
            "brier": table.loc[("brier", "curves"), "estimate"],
            "seconds": time.process_time() - start,
        }
    return pd.DataFrame(rows).T


def main():
    """Print each set's areas."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(OUTCOMES))
    parser.add_argument("--joint", action="store_true", help="also use the joint model's scores")
    parser.add_argument("--subjects", type=int, help="use only the first so many")
    options = parser.parse_args()
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    for name in options.names:
        if not (DATA / f"{name}.csv.gz").exists():
            print(f"{name}: skipped, since it is not in ../shared/data")
            continue
        table = areas(name, options.joint, options.subjects)
        print(name, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
