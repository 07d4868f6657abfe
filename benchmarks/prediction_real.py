"""Cross-validated ROC areas on real data, with every step fitted inside each fold.

    python benchmarks/prediction_real.py [icu2012 eeg]

The baseline is a ridge logistic regression on each variable's mean and last value, with absent
ones set to the median and the ridge cross-validated. Both methods are also run with, or without,
marks of which curves are absent. The data are looked for in ../shared/data.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hdfda

DATA = Path(__file__).parents[2] / "shared" / "data"
# The outcome, and the repeats of 5-fold cross-validation: a small set needs several.
SETS = {"icu2012": ("In-hospital_death", 1), "eeg": ("group", 2)}


def logistic(summaries, y, train, test):
    """The baseline's predictions for the `test` positions."""
    steps = SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(max_iter=1000)
    grid = {"logisticregression__C": np.geomspace(1e-3, 1, 7)}
    model = GridSearchCV(make_pipeline(*steps), grid, scoring="neg_log_loss")
    return model.fit(summaries[train], y.iloc[train]).predict_proba(summaries[test])[:, 1]


def fold_areas(name):
    """A row a fold, and a column a method."""
    outcome, repeats = SETS[name]
    curves = hdfda.read(DATA / f"{name}.csv.gz")
    y = pd.read_csv(DATA / f"{name}_subjects.csv", index_col="subject").loc[
        curves.subjects, outcome
    ]
    by_curve = curves.to_long().groupby(["subject", "variable"])["value"]
    summaries = by_curve.agg(["mean", "last"]).unstack().loc[curves.subjects].to_numpy()
    marked = np.hstack([summaries, curves.counts == 0])
    rows = []
    for train, test in RepeatedStratifiedKFold(n_repeats=repeats, random_state=0).split(y, y):
        pca = hdfda.fpca(hdfda.smooth(curves.select(y.index[train]), domain=curves.domain))
        new, found = curves.select(y.index[test]), {}
        for method, marks in [("hdfda", True), ("hdfda, no marks", False)]:
            model = hdfda.discriminant(pca, y.iloc[train], use_absence=marks)
            found[method] = model.predict_proba(new).iloc[:, 1]
        found["logistic"] = logistic(summaries, y, train, test)
        found["logistic, marks"] = logistic(marked, y, train, test)
        rows.append({method: roc_auc_score(y.iloc[test], own) for method, own in found.items()})
    return pd.DataFrame(rows)


def main():
    """Print each set's mean areas, and how far the folds agree on the difference."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(SETS))
    for name in parser.parse_args().names:
        if not (DATA / f"{name}.csv.gz").exists():
            print(f"{name}: skipped, since it is not in ../shared/data")
            continue
        areas = fold_areas(name)
        wins = np.count_nonzero(areas["hdfda"] > areas["logistic"])
        print(f"{name}: hdfda beats logistic in {wins} of {len(areas)} folds")
        print(areas.agg(["mean", "std"]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
