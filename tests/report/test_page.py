"""What the page says, and the Python that it gives."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose

import hdfda
from hdfda.cli import graph, main, thresholding
from hdfda.report import components
from hdfda.report import page as page_module

AWKWARD = ['it\'s "a"\\n', "</code><b>", "β 1,2"]
QUICK = ["--no-threshold", "--no-graph"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(table, *options, file="data.csv"):
    if table is not None:
        table.to_csv(file, index=False)
    assert main(["analyze", file, *options]) == 0
    with open("results/report.html", encoding="utf-8") as page:
        return page.read()


def written(name):
    return pd.read_csv(f"results/{name}.csv")


def text_of(page, anchor):
    part = re.search(rf'<section id="{anchor}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", part)).split())


def check_reproduction(page):
    """Run the page's Python, and compare each result's tables with the files of the command."""
    found = {}
    shown = html.unescape(re.search(r"<code>(import hdfda.*?)</code>", page, re.S)[1])
    python = Path("results/reproduce.py").read_text(encoding="utf-8")
    assert re.fullmatch(re.sub(r"FILE_\d", ".+", re.escape(shown)), python)
    exec(python, found)
    tables = {
        "scores": lambda: found["pca"].scores,
        "mean_bands": lambda: found["bands"],
        "regimes": lambda: found["regimes"],
        "threshold_pairs": lambda: found["thresholded"].table(),
        "graph_pairs": lambda: found["graph"].table(),
        "joint_scores": lambda: found["joint"].transform(),
        "sparse_scores": lambda: found["sparse"].transform(),
        "regression_held_out": lambda: found["regression"].held_out(),
        "discriminant_held_out": lambda: found["discriminant"].held_out(),
    }
    compared = set()
    for name, table in tables.items():
        try:
            file = written(name)
        except FileNotFoundError:
            continue
        numbers = table().select_dtypes("float")
        assert_allclose(file[numbers.columns], numbers, rtol=1e-12)
        compared.add(name.split("_")[0])
    return compared - {"scores", "mean", "regimes"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ("--family gaussian b=continuous --breaks 0.5 --depth none --no-graph", "threshold"),
        ("--mean-bandwidth 0.2 --covariance-bandwidth 0.3 --bins 15 --no-threshold", "graph"),
        (
            "--kernel quartic --weights subject --mean-bandwidth 0.4 --covariance-bandwidth theory "
            "--grid 21 --same-visit drop --components 0.9 --textbook --no-graph "
            "--threshold-level inf --rescale-time",
            "threshold",
        ),
        (
            "--components 2 --joint --sparse-selection 2 --joint-weights equal --graph-edges 1 "
            "--threshold-fdr 0.2 --threshold-rule scad --factor-kind scalar --domain -0.1 1.1",
            "threshold graph joint sparse",
        ),
    ],
)
def test_the_python_gives_the_same_numbers(options, steps):
    assert check_reproduction(report(ragged_table(), *options.split())) == set(steps.split())


@pytest.mark.slow
def test_binning_is_told():
    options = [
        "--mean-bandwidth",
        "0.2",
        "--covariance-bandwidth",
        "0.3",
        "--no-threshold",
        "--no-graph",
    ]
    assert "binned" not in text_of(report(ragged_table(), *options), "choices")
    assert "binned on 15 times" in text_of(report(None, *options, "--bins", "15"), "choices")


@pytest.mark.slow
def test_the_python_survives_awkward_names():
    table = ragged_table(n=40, variables=[*AWKWARD, "unused"]).rename(columns={"time": "wh'en"})
    table["value"] = np.exp(table["value"])
    outcomes = table.groupby("subject")[["value"]].mean().set_axis(["<y's>"], axis=1)
    outcomes = outcomes.reindex(range(40), fill_value=1).assign(age=np.arange(40) % 7)
    outcomes["kind"] = np.where(outcomes["<y's>"] > outcomes["<y's>"].median(), "<b>", "low")
    outcomes.loc["extra"] = 0, 0, "low"  # so that the ids of this file are text
    outcomes[::-1].to_csv("o'ut.csv")
    page = report(
        table,
        *["--time", "wh'en", "--variables", *AWKWARD, "--log", AWKWARD[2], AWKWARD[0]],
        *["--outcomes", "o'ut.csv", "--regress", "<y's>", "--classify", "kind"],
        *["--covariates", "age", "--no-threshold"],
        file="it's <b> & {{ü}}.csv",
    )
    assert "<b>" not in page
    assert check_reproduction(page) == {"graph", "regression", "discriminant"}


@pytest.mark.slow
def test_the_python_of_a_bundled_set_has_no_path():
    page = report(None, "--variables", "bili", "--log", "--regress", "age", file="pbcseq")
    assert hdfda.datasets.path("pbcseq").parent.as_posix() not in page
    assert check_reproduction(page) == {"regression"}
    assert "time (days)" in page
    assert "In log bili, the population mean rises by" in text_of(page, "summary")
    assert "only one variable" in text_of(page, "threshold")
    assert "at least 2 variables" in text_of(page, "graph")


@pytest.mark.slow
def test_large_steps_are_left_out_unless_asked_for(monkeypatch):
    curves = hdfda.simulate(30, 3, 20, seed=0).curves
    monkeypatch.setattr(thresholding, "_MOST_PAIRS_TIMES_SUBJECTS", 299)
    monkeypatch.setattr(graph, "_MOST_VARIABLES", 2)
    page = report(curves.to_long(), "--components", "3")
    assert "Add --threshold" in text_of(page, "threshold")
    assert "Add --graph" in text_of(page, "summary")
    page = report(None, "--components", "2", "--graph-q", "0.2", "--threshold-rule", "hard")
    found = hdfda.load("results/graph.hdfda")
    assert (list(found.block_sizes), found.q) == ([2, 2, 2], 0.2)
    assert check_reproduction(page) == {"threshold", "graph"}


def test_variables_without_components_count_towards_the_size_of_the_graph(monkeypatch):
    monkeypatch.setattr(graph, "_MOST_VARIABLES", 4)
    table = with_awkward_variables(ragged_table(variables=["a", "b"]))
    assert "There are 7 variables" in text_of(report(table, "--no-threshold"), "graph")


def test_past_the_limit_only_the_variables_that_the_summary_names_have_charts(monkeypatch):
    monkeypatch.setattr(page_module, "_MOST_CARDS", 1)
    table = rising().eval("value = value - time * (variable != 'c')")
    page = report(table, *QUICK)
    assert re.findall(r'<article id="(\w+)"', page) == ["v0", "v2"]
    assert 'href="#v1"' not in page
    assert "only the 2 most telling variables" in text_of(page, "variables")


def test_a_step_that_was_asked_for_fails_aloud(capsys):
    ragged_table(variables=["a"]).to_csv("data.csv", index=False)
    assert main(["analyze", "data.csv", "--graph"]) == 2
    assert "at least 2 variables" in capsys.readouterr().err


def test_variables_set_aside_and_warnings_are_told():
    table = with_awkward_variables(ragged_table(variables=["a", "b"]))
    table.loc[len(table)] = 0, "empty", 0.5, np.nan
    page = report(table)
    aside = text_of(page, "aside")
    assert "Constant: constant." in aside
    assert "never measured twice: baseline, once." in aside
    assert "never observed: empty." in aside
    assert "printed 1 warning" in text_of(page, "summary")
    assert "Dropped 1 observation" in Path("results/subjects_warnings.txt").read_text()
    assert not re.search(r"\bnan\b", re.sub(r'"data:[^"]*"', "", page), re.I)


@pytest.mark.slow
def test_hiding_subjects_leaves_no_id_and_no_observation():
    table = ragged_table()
    table["subject"] = "patient" + table["subject"].astype(str)
    table.loc[0, "subject"] = "PATIENT0"  # a warning names this one
    marks = {
        "id": "PATIENT0",
        "observations": r'class="dots" d="m',
        "trajectories": 'class="seen0"',
        "scores": "The subjects by their first scores",
    }
    for options, expected in [(["--show-subjects"], set(marks)), ([], set())]:
        page = report(table, "--joint", "--no-threshold", "--no-graph", *options)
        assert {name for name, mark in marks.items() if re.search(mark, page)} == expected


@pytest.mark.slow
def test_the_page_is_the_same_for_rows_in_any_order():
    table, options = ragged_table(), ["--no-threshold", "--no-graph"]
    assert report(table, *options) == report(table[::-1], *options)


@pytest.mark.slow
def test_a_flat_mean_is_not_reported_as_falling_when_high_values_leave():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 1, 1)) + 0.5 * rng.normal(size=(400, 1, 8))
    values[..., 1:][np.maximum.accumulate(values, axis=2)[..., :-1] > 0.5] = np.nan
    page = report(hdfda.Curves.from_array(values, range(8)).to_long(), *QUICK)
    assert "No population mean changes by more than" in text_of(page, "summary")
    assert abs(written("means").iloc[:, 1]).max() < 0.2
    assert written("means_of_remaining").iloc[-1, 1] < -0.6

    summary = text_of(report(None, *QUICK, "--textbook"), "summary")
    assert re.search("In variable 0, the mean of those who remain falls", summary)
    assert "population mean" not in summary
    assert written("means").equals(written("means_of_remaining"))


def test_skewed_values_get_a_transformation_and_no_advice(capsys):
    page = report(rising().eval("value = exp(value / 2)"), *QUICK)
    assert "--log" not in page + capsys.readouterr().out
    assert "identity" not in set(written("variables")["transformation"])


def test_families_are_shown_and_can_be_given(capsys):
    table = rising()
    table["value"] = table["value"].where(table["variable"] != "c", 1.0 * (table["value"] > 2))
    page = report(table, *QUICK, "--family", "a=gaussian")
    assert "hdfda.fit(curves, family={'a': 'gaussian'})" in text_of(page, "python")
    variables = written("variables")
    assert variables["family"].tolist() == ["gaussian", "continuous", "binary"]
    assert variables["converged"].all()
    assert "1 binary variable. Every fit converged." in text_of(page, "choices")
    assert re.search(r"c rises from \d+% at time 0 to (over )?\d+% at", text_of(page, "summary"))
    assert re.search(r"c +240 +binary +thresholds +True", capsys.readouterr().out)


def test_a_fit_that_stops_short_is_told():
    page = report(rising().eval("value = exp(value)"), *QUICK, "--max-iterations", "1")
    assert not written("variables")["converged"].all()
    assert "did not converge." in text_of(page, "summary")
    assert "The fit did not converge." in text_of(page, "variables")


def test_a_wrong_family_leaves_no_mean_and_names_no_hidden_subject():
    table = rising().assign(subject=lambda own: "patient" + own["subject"].astype(str))
    page = report(table, *QUICK, "--family", "a=count", "--hide-subjects")
    assert "Not fitted: a." in text_of(page, "aside")
    assert "patient" not in page
    assert written("means").isna().all().tolist() == [False, True, False, False]
    assert main(["plot", "results", "means", "--out", "figure.svg"]) == 0


def test_a_break_gives_the_jump():
    table = rising(times=range(6)).eval("value = value - time + 0.8 * (time > 2)")
    page = report(table, *QUICK, "--breaks", "2", "--grid", "51")
    assert "hdfda.fit(curves, breaks=[2.0])" in text_of(page, "python")
    means = written("means")
    assert np.ptp(np.interp([2, 2.1], means["time"], means["a"])) > 0.5


def test_depth_and_replicates_are_stated(capsys):
    counts = np.random.default_rng(0).poisson(20, size=(12, 3, 5))
    table = hdfda.Curves.from_array(counts, range(5)).to_long()
    table = table.assign(trial=table["subject"] % 2, subject=table["subject"] // 2)
    summary = text_of(report(table, *QUICK, "--depth", "total"), "summary")
    assert "each sample\N{RIGHT SINGLE QUOTATION MARK}s depth (its total)" in summary
    assert "replicates, of which there are up to 2." in summary
    assert re.search("each sample's total.*replicates vary", capsys.readouterr().out, re.S)


def test_animals_that_are_sampled_once_have_a_mean():
    table = rising(n=60).query("subject % 6 == time")
    summary = text_of(report(table), "summary")
    assert "The population mean changes clearly in 3 of 3 variables." in summary
    assert "still observed" not in summary


def rising(n=40, times=range(6)):
    """Three variables whose means rise, of which only a and b covary."""
    rng, times = np.random.default_rng(0), np.array(times, dtype=float)
    levels = rng.normal(size=(n, 2, 1))[:, [0, 0, 1]]
    values = levels + 0.3 * rng.normal(size=(n, 3, len(times))) + np.arange(len(times))
    return hdfda.Curves.from_array(values, times, variables=list("abc")).to_long()


@pytest.mark.parametrize(
    "options", ["", "--textbook", "--family gaussian", "--mean-bandwidth 1", "--show-subjects"]
)
def test_what_is_left_out_is_told_once_and_has_no_effect(options, capsys):
    table = rising(n=100).assign(subject=lambda own: "patient" + own["subject"].astype(str))
    table.loc[2, "value"] = 999
    page = report(table, *QUICK, *options.split())
    printed, summary = capsys.readouterr(), text_of(page, "summary")
    (warning,) = printed.err.splitlines()
    assert "outliers.csv lists" in warning
    assert printed.out.lower().count("left out:") == summary.count("Left out") == 1
    assert "outliers()" not in printed.out + page
    assert "patient" not in page
    assert "in 3 of 3 variables" in summary
    assert "Left out: 1 observation, of a." in summary
    (row,) = written("outliers").itertuples()
    assert (row.subject, row.variable, row.time, row.value) == ("patient0", "a", 2, 999)
    assert row.reason[1:] in text_of(page, "aside")
    assert written("variables")["left_out"].tolist() == [1, 0, 0]
    assert written("spikes")["value"].tolist() == [999]
    listed = text_of(Path("results/subjects.html").read_text("utf-8"), "values")
    assert row.reason[1:] in listed
    assert "patient0a2999" in listed
    assert written("means").eval("abs(a - time)").max() < 0.4


@pytest.mark.slow
def test_a_stray_time_does_not_pass_for_long_follow_up():
    table = rising()
    table.loc[5, "time"] = 5000
    assert "5000" not in text_of(report(table, *QUICK), "summary")
    summary = text_of(report(table, *QUICK, "--show-subjects"), "summary")
    assert "from time 0 to 5000, or 0 to 5 without those left out" in summary
    assert "still observed" not in summary


def test_tables_of_covariances_are_cut_aloud(monkeypatch, capsys):
    monkeypatch.setattr(components, "_MOST_COVARIANCES", 2 * 11**2)
    report(rising(), *QUICK, "--grid", "11")
    assert "covariances hold the first 2 variables" in capsys.readouterr().out
    assert len(written("covariances")) == len(written("smoothed_covariances")) == 2 * 11


@pytest.mark.parametrize("first", [2015, 1_700_000_000])
def test_times_are_told_in_full_and_without_commas(first):
    page = report(rising(times=range(first, first + 6)), *QUICK)
    assert f"from time {first} to {first + 5}." in text_of(page, "summary")
    assert f"at time {first + 5}" in text_of(page, "summary")
    assert f"from {first} to {first + 5}" in text_of(page, "choices")


@pytest.mark.slow
def test_few_subjects_and_partial_ranges_get_a_caution():
    summary = text_of(report(rising(n=9).query("variable != 'c' or time < 3"), *QUICK), "summary")
    assert "With only 9 subjects" in summary
    assert "part of the time range: c. Outside" in summary
    assert not re.search("With only|part of", text_of(report(rising(n=10), *QUICK), "summary"))


@pytest.mark.slow
def test_the_summary_names_only_what_holds():
    options = "--components 1 --joint --sparse-selection 2 --graph-edges 1 --threshold-fdr 0.9"
    summary = text_of(report(rising(), *options.split()), "summary")
    assert re.search(r"led by: [ab] \(\d+% of it\), in which high scorers stay higher", summary)
    assert "of the selected variables alone (2 of 3)" in summary
    assert "3 of 3 pairs covary" in summary
    assert "The clearest, at a rate of 5%:Higher together: a and b. Direct" in summary
    assert "1 pair is linked even when" in summary


def test_findings_lead_in_the_units_of_the_data_and_the_method_comes_last():
    table = rising(n=100).rename(columns={"time": "week"})
    table["value"] *= np.where(table["variable"] == "b", -1e-6, 1)
    page = report(table)
    summary, means = text_of(page, "summary"), written("means")
    told = re.search(r"b falls by ([\d.]+), from (\S+) at week 0 to (\S+) at week 5\.", summary)
    first, last = means["b"].iloc[[0, -1]]
    assert_allclose(np.array(told.groups(), float), [first - last, first, last], atol=1e-7)
    assert summary.count("One higher, the other lower: a and b.") == 2
    assert "Higher together" not in summary
    anchors = re.findall(r'<section id="(\w+)"', page)
    assert anchors[:6] == ["summary", "variables", "threshold", "graph", "data", "regime"]
    assert not re.search("bandwidth|penalty|regime", summary, re.I)
    assert check_reproduction(page) == {"threshold", "graph"}
    assert not re.search(r"\de[-+]\d", " ".join(text_of(page, own) for own in anchors))


@pytest.mark.slow
def test_groups_and_copies_are_told_once_and_the_advice_works():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4, 1)) + 0.3 * rng.normal(size=(60, 4, 4))
    values[:20, :3] += 12
    values = np.hstack([values, np.exp(values[:, 3:])])
    table = hdfda.Curves.from_array(values, range(4), variables=list("abcde")).to_long()
    for options in (["--no-threshold"], QUICK):
        summary = text_of(report(table, *options), "summary")
        assert summary.count("two groups, of 40 and 20") == summary.count("e is a copy of d") == 1
        assert "most of the first component of 3 variables: a, b, c." in summary
        assert "d and e" not in summary
    assert written("subject_groups")["group"].tolist() == [2] * 20 + [1] * 40
    Path("results/subject_groups.csv").rename("subject_groups.csv")
    advice = re.search(r"with (--groups .*? group)\.", summary)[1]
    assert "two groups" not in text_of(report(None, *QUICK, *advice.split()), "summary")
