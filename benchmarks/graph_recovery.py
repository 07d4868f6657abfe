"""How well the whole pipeline recovers known graphs, at n = 100 and p = 50.

    python benchmarks/graph_recovery.py [--runs 2]

The first table ranks pairs by the penalty at which they enter the path, and gives the ROC area.
The second gives the true and the false edges that the default rule keeps, averaged over the runs;
for one design, it gives those of the lasso's rules too.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import hdfda

N, P = 100, 50
RULES = ("adaptive", "ebic", "stability", "cv")
# The weak chain is near the least strength at which the true scores reach an area of 0.95.
RANKINGS = [(0.45, 50), (0.8, 50), (0.8, 10), (0.8, 5)]
SELECTIONS = [
    ("chain", 0.8, 50),
    ("chain", 0.8, 10),
    ("chain", 0.8, 5),
    ("chain", 0.97, 10),
    ("hub", 0.8, 10),
    ("random", 0.8, 10),
    ("chain", 0.0, 10),
]


def area(truth, entry):
    """The ROC area of a (p, p) ranking of the pairs."""
    pairs = np.triu_indices(P, 1)
    return roc_auc_score(truth.adjacency[pairs], entry[pairs])


def true_score_entry(truth):
    """The path of the same estimator, on the scores that generated the curves."""
    d = truth.scores.shape[2]
    S = np.corrcoef(truth.scores.reshape(N, -1), rowvar=False) / np.sqrt(d)
    entry, guesses = np.zeros((P, P)), []
    for penalty in np.geomspace(0.7, 0.15, 40):
        solution = hdfda.solvers.group_graphical_lasso(S, d, penalty, guesses=guesses)
        entry, guesses = np.maximum(entry, penalty * solution.adjacency), [solution.covariance]
    return entry


def one_run(seed):
    """The rows of the two tables."""
    areas, edges = [], []
    for design in dict.fromkeys([*(("chain", *own) for own in RANKINGS), *SELECTIONS]):
        graph, strength, T = design
        truth = hdfda.simulate_graph(N, P, T, graph, strength, seed)
        model = hdfda.fit(truth.curves)
        if graph == "chain" and (strength, T) in RANKINGS:
            row = {
                "strength": strength,
                "T": T,
                "true scores": area(truth, true_score_entry(truth)),
            }
            for source in ("scores", "surfaces"):
                path = hdfda.graphical_lasso_path(model, source=source)
                row[source] = area(truth, path.entry_penalties)
            areas.append(row)
        if design in SELECTIONS:
            row = {"graph": graph, "strength": strength, "T": T, "edges": truth.adjacency.sum() / 2}
            for rule in RULES if design == SELECTIONS[1] else RULES[:1]:
                found = hdfda.graphical_lasso(model, rule).adjacency
                row[f"{rule} true"] = np.sum(found & truth.adjacency) / 2
                row[f"{rule} false"] = np.sum(found & ~truth.adjacency) / 2
            edges.append(row)
    return pd.DataFrame(areas), pd.DataFrame(edges)


def main():
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2)
    areas, edges = map(pd.concat, zip(*map(one_run, range(parser.parse_args().runs)), strict=True))
    print(areas.groupby(["strength", "T"], sort=False).mean().round(3).to_string())
    print(edges.groupby(["graph", "strength", "T"], sort=False).mean().round(1).to_string())


if __name__ == "__main__":
    main()
