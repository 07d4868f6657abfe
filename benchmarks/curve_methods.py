"""Measure slopes, regressions of curves and clusters, beside fdapace and the known model.

python -m benchmarks.curve_methods peer       # errors and times; needs R with fdapace and EMCluster
python -m benchmarks.curve_methods coverage   # of intervals and bands
python -m benchmarks.curve_methods clusters   # how many are found
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hdfda

N, NOISE = 150, 0.5
DEVIATIONS = np.sqrt([1.0, 0.5, 0.25, 0.125])  # of the predictor's scores
GRID, FINE = np.linspace(0, 1, 51), np.linspace(0.1, 0.7, 301)
INNER = np.linspace(0.05, 0.95, 19)
# The effect of each score on the response's three shapes, where the whole curve matters
EFFECTS = np.array([[0.8, 0.3, 0.0], [-0.4, 0.7, 0.2], [0.3, -0.3, 0.5], [0.0, 0.2, -0.2]])


def shapes(t: np.ndarray) -> np.ndarray:
    """The predictor's eigenfunctions, along a last axis."""
    waves = [np.sin(2 * np.pi * t), np.cos(2 * np.pi * t), np.sin(4 * np.pi * t)]
    return np.stack([np.ones_like(t), *np.sqrt(2) * np.array(waves)], axis=-1)


def polynomials(t: np.ndarray) -> np.ndarray:
    """The response's own shapes."""
    return np.polynomial.legendre.legvander(2 * t - 1, 2) * np.sqrt([1, 3, 5])


def coefficient(t: np.ndarray) -> np.ndarray:
    """Of the concurrent regression."""
    return 0.4 + np.cos(1.5 * np.pi * t) * np.exp(-t)


class Data(NamedTuple):
    """Subjects with x, y at the same time as x, and w from the whole of x."""

    times: np.ndarray
    scores: np.ndarray
    own: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, seed: int, visits: int, shared: float = 0.0, n: int = N) -> "Data":
        """The errors of a visit have the correlation `shared`."""
        rng = np.random.default_rng([seed, visits])
        # Of 101 possible times, since fdapace takes minutes if all the times differ
        times = np.sort(rng.permuted(np.tile(np.arange(101), (n, 1)), axis=1)[:, :visits]) / 100
        errors = rng.multivariate_normal([0, 0], [[1, shared], [shared, 1]], times.shape)
        own = rng.normal(size=(n, 3)) * [0.6, 0.35, 0.2]
        return cls(times, rng.normal(size=(n, 4)) * DEVIATIONS, own, NOISE * errors)

    def curve(self, name: str, t: np.ndarray) -> np.ndarray:
        """The true values at times of shape (R,) or (n, T)."""
        x = 2 * t + np.sin(5 * t) + np.vecdot(shapes(t), self.scores[:, None])
        own = self.own + (name == "w") * self.scores @ EFFECTS
        rest = t**2 + np.vecdot(polynomials(t), own[:, None])
        return {"x": x, "y": coefficient(t) * x + rest, "w": rest}[name]

    def slopes(self, t: np.ndarray) -> np.ndarray:
        """Those of x."""
        return (self.curve("x", t + 1e-6) - self.curve("x", t - 1e-6)) / 2e-6

    def seen(self, name: str) -> np.ndarray:
        """The observations, of shape (n, T)."""
        return self.curve(name, self.times) + self.errors[..., int(name != "x")]

    def curves(self, names: str) -> hdfda.Curves:
        """Of some of the variables."""
        values = np.stack([self.seen(name) for name in names], axis=1)
        return hdfda.Curves.from_array(values, self.times, variables=list(names))

    def known(self) -> "Data":
        """With the scores that the known model expects, given the observations of x."""
        at, flat = shapes(self.times), self._replace(scores=0 * self.scores)
        left = at.mT @ (self.seen("x") - flat.curve("x", self.times))[..., None]
        scores = np.linalg.solve(at.mT @ at + np.diag((NOISE / DEVIATIONS) ** 2), left)[..., 0]
        return self._replace(scores=scores, own=0 * self.own)

    def table(self, response: str) -> pd.DataFrame:
        """For R."""
        columns = {"time": self.times, "x": self.seen("x"), "y": self.seen(response)}
        columns["subject"] = np.indices(self.times.shape)[0]
        return pd.DataFrame({name: own.ravel() for name, own in columns.items()})


def with_classes(seed: int, visits: int) -> tuple[Data, np.ndarray]:
    """Three classes of unequal size, which differ in three scores."""
    data = Data.of(seed, visits)
    classes = np.random.default_rng(seed).choice(3, N, p=[0.45, 0.35, 0.2])
    centres = np.array([[0, 0.9, 0, 0], [0.8, -0.7, 0.4, 0], [-1.2, -0.6, -0.6, 0]])
    return data._replace(scores=0.55 * data.scores + centres[classes]), classes


def fdapace(**tables: pd.DataFrame) -> dict[str, tuple[np.ndarray, float]]:
    """What curve_methods.R gives for these files, with the seconds that each took."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder], capture_output=True, check=True)
        return {
            path.stem: (np.loadtxt(path.with_suffix("")), float(path.read_text()))
            for path in Path(folder).glob("*.seconds")
        }


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A result, and its processor seconds."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def on(table: pd.DataFrame, times: np.ndarray, name: str = "estimate") -> np.ndarray:
    """One function of a table at other times."""
    return np.interp(times, table["time"], table[name])


def rows_at(times: np.ndarray) -> pd.DataFrame:
    """Every subject at these times."""
    return pd.MultiIndex.from_product([range(N), times], names=["subject", "time"]).to_frame(False)


def covered(table: pd.DataFrame, truth: Any, name: str = "") -> np.ndarray:
    """Whether each of the limits holds the truth."""
    return table[f"{name}lower"].le(np.ravel(truth)) & table[f"{name}upper"].ge(np.ravel(truth))


def peer(seed: int, visits: int) -> list[dict[str, Any]]:
    """Squared errors above the known model's, and the seconds with and without the fit."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score

    data, new = Data.of(seed, visits), Data.of(seed + 1000, visits)
    tables = {"train": data.table("y"), "second": data.table("w"), "new": new.table("w")}
    theirs = fdapace(**tables)
    x, y, w = (timed(hdfda.fit, data.curves(names)) for names in ("x", "xy", "xw"))
    slopes, first = timed(lambda: x[0].slopes(GRID, window=0)["estimate"].to_numpy().reshape(N, -1))
    beta, second = timed(lambda: on(hdfda.concurrent(y[0], "y", "x").coefficient_table(), INNER))
    found, third = timed(
        lambda: hdfda.regress_curve(w[0], "w", "x").predict(rows_at(GRID), new.curves("x"))
    )
    ours = {
        "FPCAder": (slopes, data.known().slopes(GRID), first, x[1]),
        "FCReg": (beta, coefficient(INNER), second, y[1]),
        "FLM": (
            found["fitted"].to_numpy().reshape(N, -1),
            new.known().curve("w", GRID),
            third,
            w[1],
        ),
    }
    rows = [
        {
            "task": name,
            "hdfda": np.mean((own - known) ** 2),
            "fdapace": np.mean((theirs[name][0] - known) ** 2),
            "seconds": seconds,
            "seconds of fit": fitting,
            "fdapace's seconds": theirs[name][1],
        }
        for name, (own, known, seconds, fitting) in ours.items()
    ]
    data, classes = with_classes(seed, visits)
    model, fitting = timed(hdfda.fit, data.curves("x"))
    (found, seconds), (labels, taken) = (
        timed(hdfda.cluster, model, 3),
        fdapace(train=data.table("y"))["FClust"],
    )
    means = KMeans(3, n_init=10, random_state=0).fit_predict(hdfda.fpca(model).scores)
    each = {"hdfda": found.labels, "fdapace": labels, "k-means": means}
    rows.append(
        {"task": "FClust: Rand index"} | {x: adjusted_rand_score(classes, each[x]) for x in each}
    )
    rows[-1] |= {"seconds": seconds, "seconds of fit": fitting, "fdapace's seconds": taken}
    return rows


def coverage(seed: int, visits: int) -> list[dict[str, Any]]:
    """The share of true values within 95% limits. The errors of a visit correlate by 0.5."""
    data, new = Data.of(seed, visits, 0.5), Data.of(seed + 1000, visits, 0.5)
    return coverage_of(hdfda.fit(data.curves("xyw")), data, new)


def coverage_of(model: hdfda.Model, data: Data, new: Data) -> list[dict[str, Any]]:
    """That of one fitted `model`."""
    features, curves = model.features(FINE[[0, -1]], "x"), data.curve("x", FINE)
    truths = {
        "slope": (curves[:, -1] - curves[:, 0]) / np.ptp(FINE),
        "area": np.trapezoid(curves, FINE),
        "peak": curves.max(axis=1),
        "peak_time": FINE[curves.argmax(axis=1)],
    }
    found = {name: covered(features, own, f"{name}_") for name, own in truths.items()}
    found["subjects' derivatives"] = covered(model.slopes(INNER, "x", window=0), data.slopes(INNER))
    for is_whole, kind in ((False, "pointwise"), (True, "simultaneous")):
        rate = model.mean_bands("x", simultaneous=is_whole, times=INNER, derivative=1)
        found[f"mean's derivative, {kind}"] = covered(rate, 2 + 5 * np.cos(5 * INNER))
    concurrent, correlations = hdfda.concurrent(model, "y", "x"), hdfda.correlate(model, ["x", "y"])
    for is_whole, kind in ((False, "pointwise"), (True, "simultaneous")):
        table = concurrent.coefficient_table(simultaneous=is_whole)
        found[f"concurrent, {kind}"] = covered(table, coefficient(table["time"]))
        t = (table := correlations.table(simultaneous=is_whole))["time"].to_numpy()
        part = coefficient(t) * np.linalg.norm(shapes(t) * DEVIATIONS, axis=1)
        rest = np.linalg.norm(polynomials(t) * [0.6, 0.35, 0.2], axis=1)
        found[f"correlation, {kind}"] = covered(table, part / np.hypot(part, rest))
    whole = hdfda.regress_curve(model, "w", "x")
    table = whole.coefficient_table()
    s, t = (table[name].to_numpy() for name in ("predictor_time", "time"))
    found["surface"] = covered(table, np.vecdot(shapes(s) @ EFFECTS, polynomials(t)))
    for name, own in (("concurrent", concurrent), ("regress_curve", whole)):
        table = own.predict(rows_at(INNER), new.curves("x"))
        found[f"new subjects, {name}"] = covered(table, new.curve(own.response, INNER))
    return [
        {"task": name, "covered": own.all() * 1.0 if "simultaneous" in name else own.mean()}
        for name, own in found.items()
    ]


def clusters(seed: int, visits: int) -> list[dict[str, Any]]:
    """Whether "auto" finds the right number, where half of the subjects keep only two visits."""
    data, rng = Data.of(seed, visits), np.random.default_rng(seed)
    skewed = data._replace(scores=(rng.exponential(size=(N, 4)) - 1) * DEVIATIONS)
    is_kept = (
        rng.permuted(np.tile(np.arange(visits) < 2, (N, 1)), axis=1)
        | (np.arange(N) % 2 == 0)[:, None]
    )
    values = {
        "one, normal": np.where(is_kept, data.seen("x"), np.nan),
        "one, lognormal": np.where(is_kept, np.exp(0.6 * data.seen("x")), np.nan),
        "one, exponential scores": np.where(is_kept, skewed.seen("x"), np.nan),
        "three": with_classes(seed, visits)[0].seen("x"),
    }
    counts = {
        name: hdfda.cluster(hdfda.fit(hdfda.Curves.from_array(own, data.times))).n_clusters
        for name, own in values.items()
    }
    return [
        {"task": x, "right": 1.0 * (k == (3 if x == "three" else 1))} for x, k in counts.items()
    ]


def main() -> None:
    """Print one section's averages over its runs."""
    sections = {  # with their first seeds, and their runs
        "peer": (peer, 100, 2),
        "coverage": (coverage, 200, 60),
        "clusters": (clusters, 100, 8),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=sections)
    parser.add_argument("--runs", type=int, help="for each number of visits")
    options = parser.parse_args()
    section, first, runs = sections[options.section]
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    # So that no time includes an import
    coverage(0, 5)
    hdfda.cluster(hdfda.fit(with_classes(0, 5)[0].curves("x")))
    rows = [
        {"visits": visits} | row
        for visits in (5, 20)
        for seed in range(first, first + (options.runs or runs))
        for row in section(seed, visits)
    ]
    print(pd.DataFrame(rows).groupby(["task", "visits"], sort=False).mean().round(4).to_string())


if __name__ == "__main__":
    main()
