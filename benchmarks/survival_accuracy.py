"""The accuracy of `survival`, under a known joint model and on pbcseq.

    python benchmarks/survival_accuracy.py known --variables 5 200
    python benchmarks/survival_accuracy.py pbcseq

The second looks for the signs of pbcseq in ../shared/data.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import hdfda

DATA = Path(__file__).parents[2] / "shared" / "data"
YEAR = 365.25

EFFECTS = np.array([0.7, -0.7, 0.5])  # of the first three variables' current values
SPREADS, NOISE, BASELINE, AGE = np.array([1.0, 0.25]), 0.5, 0.06, 0.5
LANDMARKS, HORIZON = (1.0, 2.0, 3.0, 4.0), 2.0


class Study(NamedTuple):
    """Curves, their (n, p, T) `values` at (n, T) `times`, and the subjects' table."""

    curves: hdfda.Curves
    values: np.ndarray
    times: np.ndarray
    people: pd.DataFrame


def cumulative(level, slope, age, t):
    """The hazard ``BASELINE exp(AGE age + level + slope t)``, integrated from 0 to t."""
    return BASELINE * np.exp(AGE * age + level) * np.expm1(slope * t) / slope


def simulated(n, p, seed):
    """Straight curves, seen about once a year until an event or a censoring in years 4 to 10."""
    rng = np.random.default_rng(seed)
    lines, age = rng.normal(size=(n, p, 2)) * SPREADS, rng.normal(size=n)
    level, slope = (EFFECTS @ lines[:, :3]).T
    reached = rng.exponential(size=n) * slope / (BASELINE * np.exp(AGE * age + level))
    event = np.where(reached > -1, np.log1p(np.maximum(reached, -1 + 1e-15)) / slope, np.inf)
    end = np.minimum(event, rng.uniform(4, 10, n))
    times = np.arange(10) + rng.uniform(-0.3, 0.3, (n, 10)) * (np.arange(10) > 0)
    values = lines[..., :1] + lines[..., 1:] * times[:, None] + rng.normal(0, NOISE, (n, p, 10))
    curves = hdfda.Curves.from_array(np.where((end > times.T).T[:, None], values, np.nan), times)
    people = pd.DataFrame({"time": end, "event": event == end, "age": age})
    return Study(curves, values, times, people)


def true_risks(study, landmark, horizon, with_curves):
    """The true model's risks, given survival to the landmark and what was seen by then."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    points = np.reshape(np.meshgrid(nodes, nodes), (2, -1))
    # The hazard reads one sum of the curves, whose own noisy values are sufficient for it.
    size, seen = np.linalg.norm(EFFECTS), (study.times <= landmark) * with_curves
    design = np.stack([seen, seen * study.times], axis=1) / NOISE**2
    products = design @ np.stack([np.ones_like(study.times), study.times], axis=2)
    covariance = np.linalg.inv(np.diag(SPREADS**-2.0) + products)
    mean = covariance @ design @ (EFFECTS @ study.values[:, :3])[..., None]
    level, slope = (mean + size * np.linalg.cholesky(covariance) @ points).transpose(1, 0, 2)
    age = study.people[["age"]].to_numpy()
    now, later = (
        np.exp(-cumulative(level, slope, age, t)) @ np.outer(weights, weights).ravel()
        for t in (landmark, landmark + horizon)
    )
    return 1 - later / now


def recovered(risk, new):
    """The share of the true model's gain in expected Brier score over age alone, on `new`."""
    errors = []
    for landmark in LANDMARKS:
        best, alone = (true_risks(new, landmark, HORIZON, own) for own in (True, False))
        ours = risk.predict(new.curves, landmark, HORIZON, new.people).to_numpy()
        is_at_risk = new.people["time"].to_numpy() > landmark
        errors.append([np.mean((own - best)[is_at_risk] ** 2) for own in (ours, alone)])
    ours, alone = np.mean(errors, axis=0)
    return 1 - ours / alone


def known(n, p, seed):
    """Fit one simulated study, and print how near the truth it comes."""
    study, start = simulated(n, p, seed), time.process_time()
    people = study.people
    risk = hdfda.survival(study.curves, people["time"], people["event"], people[["age"]], folds=0)
    seconds, share = time.process_time() - start, recovered(risk, simulated(2000, p, 1000 + seed))
    print(
        f"n = {n}, p = {p}, seed {seed}: {risk.n_events[0]} events, {share:.1%} of the gain, "
        f"selected {risk.selected.tolist()}, {seconds:.0f} s",
        flush=True,
    )


def cox_on_last_values(curves, people, own, horizon):
    """Held-out risks of death from plain Cox models at one landmark, in the folds of `own`."""
    from statsmodels.duration.hazard_regression import PHReg

    landmark = own["landmark"].iloc[0]
    table = curves.select(own.index, times=(0, landmark)).to_long()
    X = table.pivot_table("value", index="subject", columns="variable", aggfunc="last")
    skewed = ["bili", "alk.phos", "ast", "chol", "protime"]
    X = X.assign(**np.log(X[skewed]), age=people["age"], male=people["sex"] == "m").astype(float)
    X = X.fillna(X.median())
    X = ((X - X.mean()) / X.std()).loc[own.index].to_numpy()
    wait, status = people["futime"][own.index] - landmark, people["status"][own.index]
    wait, died, risks = wait.to_numpy(), status.to_numpy() == 2, np.empty(len(own))
    for fold in own["fold"].unique():
        test = own["fold"].to_numpy() == fold
        ratios = np.exp(
            X @ PHReg(wait[~test], X[~test], died[~test], ties="efron").fit(method="bfgs").params
        )
        deaths = wait[~test & died & (wait <= horizon)]
        baseline = np.sum(1 / ((wait[~test] >= deaths[:, None]) @ ratios[~test]))
        risks[test] = -np.expm1(-baseline * ratios[test])
    return risks


def pbcseq():
    """Print the held-out scores for death within three years, from years 1 to 5."""
    if not (signs := DATA / "pbcseq_signs.csv.gz").exists():
        print("pbcseq: skipped, since its signs are not in ../shared/data")
        return
    people = hdfda.datasets.subjects("pbcseq")
    curves = hdfda.read(pd.concat([hdfda.datasets.pbcseq().to_long(), pd.read_csv(signs)]))
    settings = {"cause": 2, "landmarks": YEAR * np.arange(1, 6), "horizon": 3 * YEAR}
    start, covariates = time.process_time(), people[["age", "sex"]]
    risk = hdfda.survival(curves, people["futime"], people["status"], covariates, **settings)
    print(
        risk,
        f"{time.process_time() - start:.0f} s",
        risk.performance().round(4).to_string(),
        sep="\n",
    )
    scores = [
        np.average(
            (own["observed"] - cox_on_last_values(curves, people, own, risk.horizon)) ** 2,
            weights=own["weight"],
        )
        for _, own in risk.held_out().groupby("landmark")
    ]
    print(f"Brier score of a plain Cox model at each landmark: {np.mean(scores):.4f}")


def main():
    """Run the part that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["known", "pbcseq"])
    parser.add_argument("--variables", type=int, nargs="+", default=[5, 200])
    parser.add_argument("--subjects", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    if options.part == "pbcseq":
        pbcseq()
    for p in options.variables * (options.part == "known"):
        for seed in range(options.seeds):
            known(options.subjects, p, seed)


if __name__ == "__main__":
    main()
