"""Error rates, power and speed of `Model.test` and `Model.effect`, for docs/groups.md.

    python benchmarks/groups.py [level coverage discoveries power speed real] [--tests N]

The peers need R with lme4, mgcv and limma.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from group_designs import NULL_STUDIES, Study
from peer import EXTRA_DATA

import hdfda

BATCH = 100  # variables that are fitted together, and so share their variances
PEERS = ["lme4", "mgcv", "limma"]
POWER_STUDY = Study((20, 20), 12)
SIZES = {"shift": 0.8, "drift": 1.0, "bump": 0.8}


def fitted(study: Study, sizes: np.ndarray, shape: str, seed: int) -> hdfda.Model:
    """The model of one simulated study."""
    curves, covariates, _ = study.draw(sizes, shape, seed)
    return hdfda.fit(curves, "arm", covariates, depth=None)  # the counts are no composition


def covered(model: hdfda.Model, study: Study, size: float, shape: str) -> pd.Series:
    """Whether each variable's simultaneous band holds the true effect; on a schedule, at visits."""
    times = np.linspace(0, 1, study.visits) if study.is_regular else model.grid
    bands = model.effect("arm", times=times)
    truth = np.resize(study.true_effect(size, shape, times), len(bands))
    return ((bands["lower"] <= truth) & (truth <= bands["upper"])).groupby(bands["variable"]).all()


def level(tests: int) -> Iterator[dict]:
    """With no effect: how often each test rejects at 5%, and how often the band holds zero."""
    for k, (name, study) in enumerate(NULL_STUDIES.items()):
        rows = []
        for batch in range(tests // BATCH):
            model = fitted(study, np.zeros(BATCH), "none", 1000 * (k + 1) + batch)
            p_values = model.test("arm")["p_value"]
            own = {"at 5%": p_values < 0.05, "at 0.5%": p_values < 0.005}
            rows.append(pd.DataFrame(own | {"band covers": covered(model, study, 0, "none")}))
        yield {"study": name, **(100 * pd.concat(rows).astype(float).mean())}


def coverage(tests: int) -> Iterator[dict]:
    """With an effect: the bands' coverage, and for a shift the level of the test for a change."""
    cases = [
        ("6 against 6", "shift"),
        ("Dropout after high values, mostly in one arm", "shift"),
        ("Yes or no", "shift"),
        ("Lognormal", "drift"),
        ("Counts", "drift"),
        ("150 against 150, irregular visits", "bump"),
    ]
    for k, (name, shape) in enumerate(cases):
        study, rows = NULL_STUDIES[name], []
        for batch in range(tests // BATCH):
            model = fitted(study, np.ones(BATCH), shape, 50_000 + 1000 * k + batch)
            rows.append(covered(model, study, 1.0, shape).to_frame("band covers"))
            if shape == "shift":
                rows[-1]["change at 5%"] = model.test("arm", change=True)["p_value"] < 0.05
        yield {"study": name, "shape": shape, **(100 * pd.concat(rows).astype(float).mean())}


def discoveries(tests: int) -> Iterator[dict]:
    """The false-discovery rate at q = 0.05, where 10 of 50 correlated variables have a drift."""
    study, sizes, rows = Study((6, 6), correlation=0.5), 3.0 * (np.arange(50) < 10), []
    for seed in range(2 * tests // len(sizes)):
        found = fitted(study, sizes, "drift", 70_000 + seed).test("arm")["q_value"] <= 0.05
        rows.append([found[sizes == 0].sum() / max(found.sum(), 1), found[sizes > 0].mean()])
    (false, power), error = 100 * np.mean(rows, axis=0), 100 * pd.DataFrame(rows)[0].sem()
    yield {"false discoveries": false, "its standard error": error, "power": power}


def beside_peers(
    study: Study, sizes: np.ndarray, shape: str, seed: int, peers: list
) -> pd.DataFrame:
    """Each method's p-values, with its processor seconds in a last row."""
    curves, covariates, table = study.draw(sizes, shape, seed)
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "given.csv"), Path(folder, "answer.csv")
        table.join(covariates, "subject").to_csv(given, index=False)
        script = Path(__file__).with_name("group_peers.R")
        subprocess.run(["Rscript", script, given, answer, *peers], check=True, capture_output=True)
        found = pd.read_csv(answer)
    start = time.process_time()
    p_values = hdfda.fit(curves, "arm", covariates).test("arm")["p_value"]
    return found.assign(hdfda=[*p_values, time.process_time() - start])


def power(tests: int) -> Iterator[dict]:
    """Each method rejects below the 5% quantile of its own null p-values."""
    null = beside_peers(POWER_STUDY, np.zeros(tests), "none", 1, PEERS)[:-1]
    yield {"shape": "none, at a nominal 5%", **(100 * (null < 0.05).mean())}
    for seed, (shape, size) in enumerate(SIZES.items(), 2):
        found = beside_peers(POWER_STUDY, np.full(tests // 3, size), shape, seed, PEERS)[:-1]
        yield {"shape": shape, **(100 * (found < null.quantile(0.05)).mean())}
    half = fitted(Study((10, 10), 12), np.full(tests // 3, SIZES["bump"]), "bump", 5).test("arm")
    yield {"shape": "bump, half the subjects", "hdfda": 100 * (half["p_value"] < 0.05).mean()}


def speed(tests: int) -> Iterator[dict]:
    """Processor seconds for 100 variables. mgcv with subjects' smooths is timed on 10."""
    sizes = np.zeros(BATCH)
    fitted(POWER_STUDY, sizes[:2], "none", 0).compare("arm")  # loads the libraries
    yield dict(beside_peers(POWER_STUDY, sizes, "none", 1, PEERS).iloc[-1])
    yield {
        "mgcv_curves": 10
        * beside_peers(POWER_STUDY, sizes[:10], "none", 1, ["mgcv_curves"]).iloc[-1, 0]
    }
    start = time.process_time()
    fitted(POWER_STUDY, sizes, "none", 1).compare("arm")
    yield {"hdfda, fit and compare": time.process_time() - start}


def real(tests: int) -> Iterator[dict]:
    """True and shuffled groups of mice and of people, if their data are at hand."""
    if not EXTRA_DATA.exists():
        print("Skipping: ../shared/data is absent.")
        return
    mice = hdfda.read(EXTRA_DATA / "mouse_wide.csv.gz")
    totals = mice.to_long().groupby(["subject", "time"], as_index=False)["value"].sum()
    common = pd.concat([mice.prevalent(0.3).to_long(), totals.assign(variable="reads")])
    people = hdfda.read(EXTRA_DATA / "eeg_trials.csv.gz", replicate="trial").to_long()
    people = people[people["time"] % 8 == 0]
    cases = [
        ("mouse", common, "diet", {"depth": "reads", "breaks": 21}, tests // 200),
        ("eeg_trials", people, "group", {}, tests // 25),
    ]
    for name, table, term, settings, shuffles in cases:
        curves, rng = hdfda.Curves.from_long(table), np.random.default_rng(0)
        groups = pd.read_csv(EXTRA_DATA / f"{name}_subjects.csv", index_col="subject")
        true = hdfda.fit(curves, term, groups, **settings).compare(term)
        starts = true.windows["start"].quantile([0, 0.05, 0.5]).tolist()
        yield {"data": name, "of": len(true.tests), "found": len(true.found), "starts": starts}
        tables = [
            hdfda.fit(curves, term, groups.apply(rng.permutation), **settings).test(term)
            for _ in range(shuffles)
        ]
        found = [int((own["q_value"] <= 0.05).sum()) for own in tables]
        share = 100 * (pd.concat(tables)["p_value"] < 0.05).mean()
        yield {"data": f"{name}, shuffled", "found": found, "at 5%": share}


if __name__ == "__main__":
    sections = {own.__name__: own for own in (level, coverage, discoveries, power, speed, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--tests", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    for section in options.sections:
        print(f"\n## {section}", flush=True)
        for row in sections[section](options.tests):
            cells = (
                f"{k}: {v:.1f}" if isinstance(v, float) else f"{k}: {v}" for k, v in row.items()
            )
            print(" | ".join(cells), flush=True)
