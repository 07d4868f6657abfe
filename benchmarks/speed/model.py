"""The likelihood model beside the last release, lme4 and limma, and at its largest sizes."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import hdfda
from benchmarks import peer
from benchmarks.speed.bench import Bench, Row, SkipError, SpeedUp, duration, rounded
from benchmarks.speed.peers import default_fit, warm_up
from benchmarks.speed.scale import python

RELEASE = "45cb003"  # version 0.2.0
_ROOT = Path(__file__).parents[2]
_PEERS = Path(__file__).with_name("model_peers.R")

# Prints the least time of a few runs. The first may import things.
_SMOOTH_AND_FPCA = """
import sys, time, hdfda
times = []
while len(times) < 2 or sum(times) < 3:
    curves, start = hdfda.read(sys.argv[1]), time.perf_counter()
    hdfda.fpca(hdfda.smooth(curves))
    times.append(time.perf_counter() - start)
print(min(times))
"""


def against_release(bench: Bench) -> Iterator[Row]:
    """`fit` and `fpca` on all cores and on one, and `smooth` and `fpca` of version 0.2.0."""
    cases = {"One schedule": (30, 1000, 9), "Irregular": (150, 100, 8)}
    with _release() as folder:
        for design, (n, p, T) in bench.size(cases, {"One schedule": (20, 2, 5)}).items():
            simulation = hdfda.simulate(n, p, T, seed=0)
            curves = (
                _on_a_schedule(simulation, T) if design == "One schedule" else simulation.curves
            )
            curves.to_long().to_csv(folder / "curves.csv", index=False)
            ours, alone = (
                bench.measure(job, curves, warm_up=warm_up) for job in (default_fit, _on_one_core)
            )
            command = [sys.executable, "-c", _SMOOTH_AND_FPCA, "curves.csv"]
            theirs = float(subprocess.check_output(command, cwd=folder))
            yield {
                "Design": f"{design}: n = {n}, p = {p:,}, T = {T}",
                "hdfda": ours,
                "0.2.0": duration(theirs),
                "Speed-up": SpeedUp(f"hdfda 0.2.0, {design.lower()}", theirs / ours.seconds),
                "On one core": alone,
                "Gain from all cores": rounded(alone.seconds / ours.seconds),
            }


def first_run(bench: Bench) -> Iterator[Row]:
    """`hdfda analyze pbcseq` before and after its loops are compiled, and in version 0.2.0."""
    with _release() as folder:
        cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
        runs = {"First run": (_ROOT, cache), "Later runs": (_ROOT, cache), "0.2.0": (folder, {})}
        if bench.quick:
            runs = {"0.2.0": runs["0.2.0"]}
        command = [sys.executable, "-m", "hdfda", "analyze", "pbcseq", "--out"]
        row: Row = {}
        for name, (source, settings) in runs.items():
            options = {"cwd": source, "env": os.environ | settings, "capture_output": True}
            job = partial(subprocess.run, [*command, folder / name], check=True, **options)
            row[name] = bench.measure(job, once=name == "First run")
        yield row


def against_lme4(bench: Bench) -> Iterator[Row]:
    """The default fit against a mixed model with splines for the mean and the subjects."""
    bench.need_r("lme4")
    for name in bench.size(["pbcseq", "tcell", "covid_wuhan", "icu2012"], ["pbcseq"]):
        if (table := peer.real_table(name)) is None:
            continue
        seconds = _in_r("lme4", table)
        fitted = table[table["variable"].isin(seconds.index)]
        ours = bench.measure(default_fit, hdfda.Curves.from_long(fitted), warm_up=warm_up)
        yield {
            "Data": f"`{name}`",
            "Variables": f"{len(seconds)} of {table['variable'].nunique()}",
            "hdfda": ours,
            "lme4": duration(seconds["seconds"].sum()),
            "Speed-up": SpeedUp(f"lme4, {name}", seconds["seconds"].sum() / ours.seconds),
        }


def against_limma(bench: Bench) -> Iterator[Row]:
    """From the file of 10,172 taxa to q-values for diet."""
    bench.need_r("limma")
    counts, mice = (peer.EXTRA_DATA / name for name in ("mouse_wide.csv.gz", "mouse_subjects.csv"))
    if bench.quick or not counts.exists():
        raise SkipError("mouse_wide is large, and is looked for in ../shared/data.")

    def q_values() -> pd.Series:
        model = hdfda.fit(hdfda.read(counts), "diet", hdfda.read_subject_table(mice))
        return model.test("diet")["q_value"]

    ours = bench.measure(q_values, answer=lambda q: int((q <= 0.05).sum()), once=True)
    yield {"Method": "`fit`, then `test`", "Time": ours, "Taxa at q <= 0.05": ours.answer}
    table = pd.read_csv(counts).join(pd.read_csv(mice, index_col="subject"), on="subject")
    for method, (seconds, found) in _in_r("limma", table).iterrows():
        yield {"Method": method, "Time": duration(seconds), "Taxa at q <= 0.05": int(found)}


def largest(bench: Bench) -> Iterator[Row]:
    """Many subjects, and one very long curve among short ones, through the command."""
    n, length = bench.size((100_000, 400_000), (40, 300))
    short = hdfda.simulate(40, 2, 5, seed=0).curves.to_long()
    times, random = np.linspace(0, 1, length), np.random.default_rng(0)
    values = np.sin(9 * times) + random.normal(0, 0.5, length)
    long = pd.DataFrame({"subject": 40, "variable": 0, "time": times, "value": values})
    cases = {
        f"n = {n:,}, p = 10, T = 5": hdfda.simulate(n, 10, 5, seed=0).curves.to_long(),
        f"One curve of {length:,} points among 40 of 5": pd.concat([short, long]),
    }
    for case, table in list(cases.items())[bench.quick :]:
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(file := Path(folder, "curves.csv"), index=False)
            command = "analyze", file, "--joint", "--graph", "--out", Path(folder, "out")
            measured = bench.measure(python, "-m", "hdfda", *command, once=True)
        yield {"Data": case, "`hdfda analyze --joint --graph`": measured}


def _on_one_core(curves: hdfda.Curves) -> hdfda.FPCA:
    with joblib.parallel_config(n_jobs=1):
        return default_fit(curves)


def _on_a_schedule(simulation: hdfda.Simulation, T: int) -> hdfda.Curves:
    """The same true curves, all seen at T even times."""
    true = simulation.trajectories(times := np.linspace(0, 1, T))
    return hdfda.Curves.from_array(np.random.default_rng(0).normal(true, 0.5), times)


@contextmanager
def _release() -> Iterator[Path]:
    """A folder with the source of the last release, which Python imports if it starts there."""
    archive = subprocess.run(["git", "archive", RELEASE, "hdfda"], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise SkipError(f"version 0.2.0 comes from commit {RELEASE}, which this clone lacks.")
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files,
    ):
        files.extractall(folder, filter="data")
        yield Path(folder)


def _in_r(method: str, table: pd.DataFrame) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.csv"), Path(folder, "out.csv")
        table.to_csv(given, index=False)
        subprocess.run(["Rscript", _PEERS, method, given, found], check=True, capture_output=True)
        return pd.read_csv(found, index_col=0)
