"""The likelihood model beside R's mixed models: lme4, and a spline model in glmmTMB."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from peer import real_table
from scipy.special import expit, ndtr

import hdfda
from hdfda.model.counts import LogRate
from hdfda.model.sites import poisson

RECORD = Path(__file__).with_name("reference") / "glmmtmb.csv"
N_SUBJECTS, N_VISITS, N_RUNS = 200, 8, 5


def in_r(family: str, table: pd.DataFrame) -> np.ndarray:
    """What mixed_models.R writes for a `table` with the column held."""
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "given.csv"), Path(folder, "answer.csv")
        table.to_csv(given, index=False)
        script = Path(__file__).with_name("mixed_models.R")
        subprocess.run(["Rscript", script, family, given, answer], check=True, capture_output=True)
        return pd.read_csv(answer)["value"].to_numpy()


def with_held(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Mark a fifth of the rows as held out, but no subject's first."""
    held = np.random.default_rng(seed).random(len(table)) < 0.2
    return table.assign(held=held & table.duplicated("subject"))


def simulated(kind: str, shape: str, seed: int) -> pd.DataFrame:
    """Logistic, Poisson or negative binomial values around lines, or around bent curves."""
    rng = np.random.default_rng(seed)
    t, scores = rng.random((N_SUBJECTS, N_VISITS)), rng.normal(size=(3, N_SUBJECTS, 1))
    eta = 0.6 * np.sin(4 * t) + scores[0] + 0.8 * scores[1] * t
    eta += (shape == "curves") * 0.8 * scores[2] * np.cos(6 * t)
    values = {
        "logistic": rng.random(t.shape) < expit(1.5 * eta - 1),
        "Poisson": rng.poisson(np.exp(eta + 0.5)),
        "negative binomial": rng.poisson(np.exp(eta + 0.5) * rng.gamma(2, 0.5, t.shape)),
    }[kind]
    return with_held(hdfda.Curves.from_array(1.0 * values, t).to_long(), seed)


def cases() -> Iterator[tuple[str, int, str, pd.DataFrame]]:
    """Each design's name, run, family and rows."""
    for kind in ("logistic", "Poisson", "negative binomial"):
        for shape, run in ((shape, run) for shape in ("lines", "curves") for run in range(N_RUNS)):
            family = "binary" if kind == "logistic" else "count"
            yield f"{kind}, {shape}", run, family, simulated(kind, shape, run)
    for name, variable in [
        *(("pbcseq_signs", sign) for sign in ("ascites", "hepato", "spiders")),
        ("medfly", "nEggs"),
    ]:
        if (table := real_table(name)) is not None:
            rows = with_held(table[table["variable"] == variable], 0)
            yield f"{name}, {variable}", 0, "count" if name == "medfly" else "binary", rows


def log_scores(table: pd.DataFrame) -> np.ndarray:
    """The default model's log probability of each held-out value."""
    known, held = table[~table["held"]], table[table["held"]]
    model = hdfda.fit(hdfda.Curves.from_long(known))
    posterior = model.cohort().posterior(0)
    belief = posterior.at(model.subjects.get_indexer(held["subject"]), held["time"].to_numpy())
    transformation, values = posterior.output, held["value"].to_numpy()
    deviations = np.sqrt(belief.variance + belief.observation_doubt)
    if isinstance(transformation, LogRate):
        each = zip(values, belief.mean, deviations**2, strict=True)
        return np.array([poisson(*row)[0] for row in each])
    ends = transformation.to_latent(transformation.family.interval(values))
    low, high = (ends - belief.mean) / deviations
    return np.log(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))


def record() -> None:
    """Run glmmTMB on every case, unless that is on record."""
    if not RECORD.exists():
        rows = [(name, run, in_r(family, table).mean()) for name, run, family, table in cases()]
        table = pd.DataFrame(rows, columns=["design", "run", "glmmTMB"])
        table.to_csv(RECORD, index=False, float_format="%.6g")


def compare() -> pd.DataFrame:
    """Mean held-out log scores of yes/no values and counts; higher is better."""
    rows = [(name, run, log_scores(table).mean()) for name, run, _, table in cases()]
    both = pd.DataFrame(rows, columns=["design", "run", "hdfda"]).merge(pd.read_csv(RECORD))
    both["gain"] = both["hdfda"] - both["glmmTMB"]
    return both.drop(columns="run").groupby("design", sort=False, as_index=False).mean()
