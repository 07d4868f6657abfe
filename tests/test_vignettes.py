"""Each vignette runs, and what its prose claims is true of the numbers that it computes."""

import re
import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from r_support import need_r, rscript

import hdfda

FOLDER = Path(__file__).parents[1] / "vignettes"
SCRIPTS = sorted(FOLDER.glob("[0-9]*.py"))

pytestmark = pytest.mark.filterwarnings(
    "error::hdfda.HdfdaWarning", "ignore:FigureCanvasAgg is non-interactive"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(number, shown=0):
        """The script's variables. It may give `shown` warnings of doubted values, and no other."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Left out .* doubted value", hdfda.HdfdaWarning)
            variables = runpy.run_path(str(SCRIPTS[number - 1]))
        assert sum(issubclass(one.category, hdfda.HdfdaWarning) for one in caught) == shown
        return SimpleNamespace(**variables)

    return run


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_page_has_the_scripts_prose_and_code(script):
    def words(text, furniture):
        return [word for word in re.sub(furniture, "", text).split() if word != "#"]

    page = script.with_suffix(".md").read_text("utf-8")
    shown = words(page, r"(?s)<!--.*?-->|```text.*?```|!\[.*?\)\n|```\w*")
    written = words(script.read_text("utf-8"), r"# %%.*|```\w*")
    assert shown == written, "Run python vignettes/render.py."
    assert not re.search(r"\.py:\d+", page), "A warning has brought its path along."


def test_sparse_clinical_data(run):
    v = run(1, shown=1)
    assert v.model.summary()["converged"].all()
    assert list(v.model.outliers()["variable"]) == ["albumin"] * 2
    assert (v.table.query("variable == 'albumin'")["value"] > 5).mean() < 0.005
    means = v.means.set_index("time")
    assert means["mean"].is_monotonic_increasing
    assert means["mean"][5] > 2 * means["mean"][0]
    assert (means["upper"] - means["lower"]).is_monotonic_increasing
    remaining = v.remaining.mean_table()["bili"]
    assert np.ptp(remaining) < np.ptp(means["mean"]) / 5
    first = v.bili.eigenfunctions[0]
    assert v.bili.explained[0] > 0.9
    assert 0 < first[0] == first.min() < first[-1] / 1.5
    assert v.died.is_monotonic_increasing
    assert 0.75 < v.errors["model"] / v.errors["last value"] < 1
    assert v.errors["joint"] == pytest.approx(v.errors["model"], rel=0.03)
    assert 0.9 < v.covered < 0.99
    assert Path("forecasts.pdf").stat().st_size


def test_gene_network(run):
    v = run(2, shown=1)
    scores = {name: v.joint.scores[v.batch == name] for name in "ABCD"}

    def apart(first, second, k):
        low, high = sorted([first[:, k], second[:, k]], key=np.mean)
        return low.max() < high.min()

    assert v.joint.explained[0] > 0.5
    assert apart(v.joint.scores[:10], v.joint.scores[10:], 0)
    for first, second in ["AB", "CD"]:
        assert any(apart(scores[first], scores[second], k) for k in (1, 2))
    assert v.graph.n_edges >= 3
    assert np.sum(v.naive.adjacency & v.graph.adjacency) < v.naive.adjacency.sum() / 2
    assert 0 < (v.graph.summary()["status"] != "ok").sum() < 10
    assert np.mean(v.false_edges) <= 1
    assert (v.edges["stability"].head(3) > 0.5).all()
    assert 0 < v.shared < min(v.graph.n_edges, v.finer.n_edges)


def test_known_truth(run):
    v = run(3)
    sizes = np.triu(v.universal.statistic, 1)
    assert sizes[15:, 15:].mean() > sizes[:15, :15].mean()
    assert v.found["share"][0.0] < 0.02
    assert v.found["share"][0.2] < 0.5
    assert v.found["share"][[0.6, 0.8]].min() > 0.9
    assert v.errors["adaptive"] < v.errors["smoothed"] / 2
    assert v.errors["adaptive"] < v.errors["universal"] < v.errors["smoothed"]
    assert len(v.universal.edges()) < 10

    assert set(v.models["sparse_fpca"].selected) == set(v.signal.active)
    plain, sparse = v.agreement.values()
    assert sparse.min() > 0.95
    assert plain[1] < plain[0] < sparse[0] - 0.05
    assert set(v.covarying.selected) == set(v.quiet.active)
    assert "none stands out" in repr(v.lost)
    assert v.active.sum() >= max(13, len(v.linked) - 2)


def test_coming_from_fdapace(run, tmp_path):
    v = run(4)
    differences = v.same["difference, %"].abs()
    assert differences.iloc[:3].max() < 0.005
    assert differences.max() < 5
    assert np.exp(np.log(v.ratios).mean()).between(0.8, 1).all()
    assert hdfda.read("fits.rds").variables.equals(v.curves.variables)


def test_fdapace_prints_what_the_vignette_quotes(tmp_path):
    need_r("fdapace")
    page = SCRIPTS[3].with_suffix(".md").read_text("utf-8")
    (code,) = re.findall(r"```r\n(.*?)```", page, re.DOTALL)
    quoted = re.findall(r'^ +\("[^"]+", ([\d.]+), ', page, re.MULTILINE)
    hdfda.to_rds(hdfda.datasets.pbcseq().log("bili"), tmp_path / "labs.rds")
    printed = rscript(code, tmp_path).split()
    np.testing.assert_allclose(np.array(printed, float), np.array(quoted, float), rtol=1e-5)


def test_planning_a_study(run):
    v = run(5)
    assert list(v.errors["regime"].unique()) == ["sparse", "semi-dense", "ultra-dense"]
    assert v.errors["smoothed"][:4].is_monotonic_decreasing
    assert v.errors["ratio"].iloc[0] > 1.5
    assert v.errors["ratio"].iloc[-2:].max() < 1.15
    assert (v.regimes["mean_regime"] == "sparse").all()
    population = v.advice.loc[["mean", "covariance"]]
    assert population["twice_the_subjects"].between(-0.39, -0.19).all()
    assert (v.advice["twice_the_visits"].abs() < 0.1).all()
    assert v.advice.loc["curves", "better"] == "more visits"


def test_predicting_an_outcome(run):
    v = run(6)
    assert v.latest.index.equals(v.event.index)
    assert v.curves.subjects.equals(v.event.index)
    assert v.areas.idxmax() == "whole record (a leak)"
    assert v.areas.min() > 0.85
    assert v.low < 0 < v.high
    assert (v.calibration["predicted"] - v.calibration["observed"]).abs().max() < 0.08
    assert list(v.importance.index[v.importance > 0]) == ["bili", "albumin"]
    skewed = ["bili", "alk.phos", "ast", "chol"]
    unlogged = v.latest.assign(**np.exp(v.latest[skewed]))
    risk = v.held_out(v.logistic(v.SimpleImputer()), unlogged)
    assert v.roc_auc_score(v.event, risk) < v.areas["latest values"]
    clear = v.model.coefficient_bands(v.model.selected).query("lower > 0 or upper < 0")
    assert clear["variable"].nunique() == 2
    assert clear["time"].between(0.5 * v.YEAR, 1.5 * v.YEAR).all()
    functions = v.model.coefficient_table()
    assert functions["albumin"].sum() < 0
    assert functions["bili"].loc[v.YEAR :].sum() > abs(functions["bili"].loc[: v.YEAR].sum())
