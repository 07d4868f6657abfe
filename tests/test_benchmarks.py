"""The benchmark command runs, writes its pages, skips absent peers and fails on wrong answers."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import hdfda

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it measures memory by getrusage")


@pytest.fixture
def command(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    import benchmarks.__main__

    return benchmarks.__main__


@pytest.fixture
def docs(tmp_path):
    return Path(shutil.copytree(ROOT / "docs", tmp_path / "docs"))


def sections_of(docs):
    text = "".join((docs / name).read_text("utf-8") for name in ("speed.md", "dask.md"))
    return dict(re.findall(r"<!-- (\w+) -->(.*?)<!-- /\1 -->", text, re.S))


@pytest.mark.slow
def test_a_quick_run_rewrites_every_section_that_it_does_not_skip(command, docs):
    before = sections_of(docs)
    (docs / "figures" / "speed.png").unlink()
    arguments = [sys.executable, "-m", "benchmarks", "--quick", "--docs", docs]
    run = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    skipped = set(re.findall(r"## (\w+)\n\nSkipped: \w", run.stdout))
    with_peers = {"pairs", "defaults", "lme4", "limma", "fdars", "pflm", "dense", "graph", "dask"}
    assert skipped <= with_peers | {"release", "first"}  # which need a whole clone
    after = sections_of(docs)
    assert set(after) == set(command.SECTIONS)
    assert {name for name in after if after[name] == before[name]} == skipped
    assert (docs / "figures" / "speed.png").exists()
    ratios = pd.read_csv(docs / "figures" / "speed.csv")
    assert ratios["label"].is_unique


def test_an_absent_peer_is_skipped_with_its_reason(command, docs, monkeypatch, capsys):
    before = sections_of(docs)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(command.SECTIONS, "fdars", lambda bench: bench.need("no-such-peer"))
    assert command.main(["pairs", "fdars", "--docs", str(docs)]) == 0
    printed = capsys.readouterr().out
    assert "Skipped: fdapace needs Rscript" in printed
    assert "Skipped: no-such-peer is not installed" in printed
    assert sections_of(docs) == before


def test_a_peer_with_another_answer_fails_the_run(command, docs, monkeypatch, capsys):
    before = sections_of(docs)
    monkeypatch.setattr(command.Bench, "need", lambda self, package: None)
    monkeypatch.setattr(command.graph, "_gglasso", lambda S, penalty, tolerance: S)
    assert command.main(["graph", "--quick", "--docs", str(docs)]) == 1
    assert "FAILED: GGLasso's objective" in capsys.readouterr().out
    assert sections_of(docs) == before


def test_a_job_is_measured_in_a_process_of_its_own(command):
    def job(size):
        return os.getpid(), len(b"x" * size)

    measured = command.Bench().measure(job, 10**8, answer=lambda found: found, once=True)
    assert measured.answer[0] != os.getpid()
    assert 0.5e8 < measured.added_bytes < 1.5e8


def test_every_public_function_is_timed(command):
    timed = set(re.findall(r"(\w+)\(", "\n".join(command.functions.CALLS)))
    for package in (hdfda, hdfda.solvers):
        public = {name for name in package.__all__ if inspect.isfunction(getattr(package, name))}
        assert public - timed == set()
