"""Each vignette runs, and what its prose claims is true of the numbers that it computes."""

import re
import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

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


@pytest.mark.slow
def test_comparing_two_arms(run):
    v = run(1)
    assert v.model.summary()["converged"].all()
    means = v.means.set_index("time")["mean"]
    assert means.is_monotonic_increasing
    assert means[5] > 2 * means[0]
    assert np.ptp(v.smoothed.mean_table()["bili"]) < np.ptp(means) / 5
    tests = v.comparison.summary()
    assert tests.index[0] == "ast"
    assert tests["p_value"]["ast"] < 0.05 < tests["q_value"].min()
    limits = v.at_two_years.set_index("variable")
    assert 0.93 < limits["lower"]["protime"] < 1 < limits["upper"]["protime"] < 1.07
    assert limits["upper"]["ast"] < 1
    assert limits["lower"]["bili"] < 2 / 3 < 1 < limits["upper"]["bili"]
    first = v.pca["bili"].eigenfunctions[0]
    assert v.pca["bili"].explained[0] > 0.9
    assert 0 < first[0] == first.min() < first[-1] / 1.5


@pytest.mark.slow
def test_counts_in_a_time_course(run):
    v = run(2)
    assert v.naive.isin(v.taxa[10:]).mean() > 0.5
    assert (v.model.summary()["family"] == "count").all()
    assert v.taxa[:10].isin(v.found).all()
    assert len(v.found) < 14
    windows = v.windows.set_index("variable")
    assert list(windows.index) == ["taxon00", "taxon05"]
    assert windows["start"].min() > 7
    assert windows["end"]["taxon05"] < 14 < 27 < windows["end"]["taxon00"]
    assert windows["estimate"]["taxon05"] < 1 < windows["estimate"]["taxon00"]


@pytest.mark.slow
def test_filling_gaps(run):
    v = run(3)
    visits = len(v.table[["subject", "time"]].drop_duplicates())
    assert round((v.gaps["variable"] == "chol").sum() / visits, 1) == 0.4
    assert v.errors["impute"] < 0.9 * v.errors["interpolation"]
    assert 0.9 < v.covered < 0.99
    assert len(v.imputed) > len(v.observed)
    measured, single, pooled = v.estimates["standard error"]
    assert single < 0.8 * pooled
    assert pooled == pytest.approx(measured, rel=0.2)


@pytest.mark.slow
def test_predicting_survival(run):
    v = run(4)
    assert list(v.risk.selected) == ["bili", "protime"]
    ratios = v.ratios.xs("value", level="term")
    assert ratios["lower"]["bili"] > ratios["upper"]["protime"] > ratios["lower"]["protime"] > 1
    assert ratios["lower"]["platelet"] < 1 < ratios["upper"]["platelet"]
    assert v.performance["difference_lower"]["roc_area", "covariates"] > 0.1
    last_values = v.performance.xs("last values", level="model")
    assert (last_values["difference_lower"] * last_values["difference_upper"] < 0).all()
    calibration = v.risk.calibration()
    assert (calibration["predicted"] - calibration["observed"]).abs().max() < 0.1
    early, late = (v.risk.predict(v.three, t * v.YEAR, 3 * v.YEAR, v.patients)[4] for t in (1, 5))
    assert late > 2 * early
    assert (v.patients["status"][4], v.patients["futime"][4] // v.YEAR) == (2, 5)


@pytest.mark.slow
def test_gene_network(run):
    v = run(5, shown=1)
    assert len(v.model.outliers()) == 5
    assert v.naive.group_sizes
    assert v.joint.explained[0] > 0.5
    assert (v.scores["block"].diff() != 0).to_numpy().nonzero()[0].tolist() == [0, 5, 10, 27]

    def apart(first, second, k):
        low, high = sorted([v.scores.iloc[first, k], v.scores.iloc[second, k]], key=np.mean)
        return low.max() < high.min()

    assert apart(slice(10), slice(10, 44), 0)
    for halves in [(slice(5), slice(5, 10)), (slice(10, 27), slice(27, 44))]:
        assert apart(*halves, 1) or apart(*halves, 2)
    assert v.graph.n_edges >= 3
    assert np.sum(v.naive.adjacency & v.graph.adjacency) < v.naive.adjacency.sum() / 2
    assert 0 < (v.graph.summary()["status"] != "ok").sum() < 10


@pytest.mark.slow
def test_planning_a_study(run):
    v = run(6)
    assert list(v.errors["regime"].unique()) == ["sparse", "semi-dense", "ultra-dense"]
    assert v.errors["smoothed"][:4].is_monotonic_decreasing
    assert v.errors["ratio"].iloc[0] > 1.5
    assert v.errors["ratio"].iloc[-2:].max() < 1.15
    assert (v.regimes["mean_regime"] == "sparse").all()
    population = v.advice.loc[["mean", "covariance"]]
    assert population["twice_the_subjects"].between(-0.39, -0.19).all()
    assert (v.advice["twice_the_visits"].abs() < 0.1).all()
    assert v.advice.loc["curves", "better"] == "more visits"
