"""Every public function and command at a small and a large size, and reading against pandas."""

import gzip
import importlib.util
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hdfda
from benchmarks.peer import EXTRA_DATA
from benchmarks.speed.bench import Bench, Row, SkipError, rounded
from benchmarks.speed.scale import python

SIZES = {"Small": (100, 5, 5), "Large": (500, 100, 10)}  # n, p, T
QUICK_SIZES = {"Small": (40, 3, 5)}

# Each call is timed as it is written here, with hdfda's names and those of `_inputs`. One that
# assigns a name makes an input of the later ones.
CALLS = """
curves = read(file)
read_subject_table(subject_file)
Curves.from_long(long)
Curves.from_wide(wide)
Curves.from_array(array, times)
Curves.from_lists(Ly, Lt)
curves.to_long()
regime(curves)
likelihood = fit(curves)
likelihood.mean_bands()
likelihood.predict(at)
joint_model(likelihood)
impute(likelihood, at)
likelihood.features()
grouped = fit(curves, "arm", arms)
grouped.test("arm")
grouped.effect("arm")
cluster(likelihood)
cluster_variables(likelihood)
concurrent(likelihood, 0, [1, 2])
regress_curve(likelihood, 0, [1, 2])
correlate(likelihood, [0, 1, 2])
fit = smooth(curves)
fit.mean_bands()
fit.covariance[0, 1]
fit.covariance.norms()
fit.covariance.project(basis)
fit.covariance.to_array()
fpca(likelihood)
pca = fpca(fit)
fpca(fit, refine=False)
pca.transform(curves)
pca.reconstruct()
pca.predict(at)
score_curves(first, times, basis[0], [1, 1], basis[1:], 0.25)
joint = multivariate_fpca(pca)
sparse_fpca(pca)
joint.transform(curves)
threshold(fit)
threshold(fit, "universal")
threshold(fit, n_factors="auto")
graphical_lasso(pca)
graphical_lasso_path(pca)
compare_graphs(likelihood, y > 0)
copied_variables(curves)
subject_groups(curves)
solvers.group_graphical_lasso(S, 4, 0.25)
solvers.group_lasso(X, y, 4, 0.02)
model = regress(pca, y)
discriminant(pca, y > 0)
survival(likelihood, 2 + y.rank(), y.index.to_series() % 3 > 0)
model.predict(curves)
save(pca, saved)
load(saved)
save_model(pca, saved)
to_rds(pca, rds)
plan(pca, variables=[0])
simulate(n, p, T)
simulate_banded(n, p, T)
simulate_factors(n, p, T)
simulate_graph(n, p, T)
simulate_sparse(n, p, T, 2)
run_study(study)
FPCATransformer().fit_transform(curves)
from_skfda(skfda_grid)
""".strip().splitlines()

COMMANDS = [
    "analyze FILE --out OUT",
    "predict OUT FILE --out NEW",
    "analyze FILE --joint --threshold --graph --out NEW",
    "impute PANEL --out FILLED",
    "study --n N 50 --p P --T T --reference-n 50 --replications 2 --out NEW",
]


def every_function(bench: Bench) -> Iterator[Row]:
    """A row a call, with a column a size."""
    rows: dict[str, Row] = {line: {"Call": f"`{line}`"} for line in CALLS}
    for size, (n, p, T) in bench.size(SIZES, QUICK_SIZES).items():
        with tempfile.TemporaryDirectory() as folder:
            inputs = _inputs(n, p, T, Path(folder))
            for line in CALLS:
                name, _, call = line.rpartition(" = ")
                used = compile(call, "call", "eval").co_names
                needed = {key: value for key, value in inputs.items() if key in used}
                if "skfda_grid" in used and not needed:
                    rows[line][size] = "no scikit-fda"
                    continue
                answer = (lambda result: result) if name else (lambda result: None)
                measured = bench.measure(partial(_evaluate, call, used), needed, answer=answer)
                rows[line][size], inputs[name] = measured, measured.answer
    yield from rows.values()


def every_command(bench: Bench) -> Iterator[Row]:
    """A row a command, with a column a size. The times include starting Python."""
    rows: dict[str, Row] = {line: {"Command": f"`hdfda {line}`"} for line in COMMANDS}
    for size, (n, p, T) in bench.size(SIZES, QUICK_SIZES).items():
        with tempfile.TemporaryDirectory() as folder:
            words = {"FILE": Path(folder, "data.csv"), "OUT": Path(folder, "out")}
            words["FILLED"] = Path(folder, "filled.csv")
            hdfda.simulate(n, p, T, seed=0).curves.to_long().to_csv(words["FILE"], index=False)
            panel = hdfda.simulate(n, p, T, seed=0, shared_times=True).curves.to_long()
            words["PANEL"] = Path(folder, "panel.csv")
            panel.sample(frac=0.9, random_state=0).to_csv(words["PANEL"], index=False)
            for k, line in enumerate(bench.size(COMMANDS, COMMANDS[:2])):
                filled = words | {"NEW": Path(folder, str(k)), "N": n, "P": p, "T": T}
                arguments = [filled.get(word, word) for word in line.split()]
                rows[line][size] = bench.measure(python, "-m", "hdfda", *arguments, once=True)
    yield from rows.values()


def reading(bench: Bench) -> Iterator[Row]:
    """`read` against a bare `pandas.read_csv`, which checks and sorts nothing."""
    packed = bench.size(EXTRA_DATA / "icu2012.csv.gz", hdfda.datasets.path("tcell"))
    if not packed.exists():
        raise SkipError("icu2012 is not in ../shared/data.")
    with tempfile.TemporaryDirectory() as folder:
        plain, european = Path(folder, "plain.csv"), Path(folder, "european.csv")
        plain.write_bytes(gzip.decompress(packed.read_bytes()))
        european.write_text(plain.read_text().replace(",", ";").replace(".", ","))
        for case, path, options in [
            ("`pbcseq.csv.gz`", hdfda.datasets.path("pbcseq"), {}),
            (f"`{packed.name}`", packed, {}),
            ("The same, unpacked", plain, {}),
            ("With decimal commas", european, {"sep": ";", "decimal": ","}),
        ]:
            ours = bench.measure(hdfda.read, path)
            theirs = bench.measure(partial(pd.read_csv, **options), path)
            ratio = rounded(ours.seconds / theirs.seconds)
            yield {"File": case, "`read`": ours, "`read_csv`": theirs, "Ratio": ratio}


def _evaluate(call: str, used: tuple[str, ...], inputs: dict[str, Any]) -> object:
    public = {name: getattr(hdfda, name) for name in used if hasattr(hdfda, name)}
    return eval(call, public | inputs)


def _inputs(n: int, p: int, T: int, folder: Path) -> dict[str, Any]:
    """The paper's design in several layouts, and what else the calls take."""
    curves = hdfda.simulate(n, p, T, seed=0).curves
    random, times, long = np.random.default_rng(0), np.linspace(0, 1, 51), curves.to_long()
    first = curves.select(variables=[0])
    signal = first.to_long().groupby("subject")["value"].mean()
    Ly, Lt = (dict(enumerate(map(list, x.reshape(p, n, T)))) for x in (curves.values, curves.times))
    shared = hdfda.simulate(n, p, T, seed=0, shared_times=True).curves.to_long()
    wide = shared.pivot(index=["subject", "time"], columns="variable", values="value")
    X = random.normal(size=(n, 4 * p))
    inputs = {
        "n": n,
        "p": p,
        "T": T,
        "file": folder / "curves.csv",
        "subject_file": folder / "subjects.csv",
        "saved": folder / "model.hdfda",
        "rds": folder / "model.rds",
        "long": long,
        "wide": wide.reset_index(),
        "array": random.normal(size=(n, p, len(times))),
        "times": times,
        "Ly": Ly,
        "Lt": Lt,
        "at": long.drop(columns="value"),
        "first": first,
        "basis": np.cos(np.pi * np.outer(range(3), times)),
        "y": signal + random.normal(0, signal.std(), n),
        "arms": pd.DataFrame({"arm": np.arange(n) % 2}),
        "X": X,
        "S": np.corrcoef(X, rowvar=False),
        "study": hdfda.StudySettings((20, n), (p,), (T,), (), reference_n=20, replications=2),
    }
    long.to_csv(inputs["file"], index=False)
    inputs["y"].to_csv(inputs["subject_file"])
    if importlib.util.find_spec("skfda"):
        from skfda import FDataGrid

        inputs["skfda_grid"] = FDataGrid(inputs["array"].mT, times)
    return inputs
