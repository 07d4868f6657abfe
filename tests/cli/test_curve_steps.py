"""The options for slopes, clusters and regressions of curves, from a file to a new subject."""

import runpy

import pandas as pd
import pytest
from designs import curves_of_kind

from hdfda.cli import main

ASKED = """--features 0 0.6 --slopes --variation --cluster 2 --cluster-variables --concurrent a
    --regress-curve a --past-only --predictors b --correlate --no-graph --no-threshold"""


@pytest.fixture
def data(tmp_path):
    table = curves_of_kind("skewed", n=40).select(variables=["a", "b"]).to_long()
    table.assign(subject="SECRET" + table["subject"].astype(str)).to_csv(
        tmp_path / "d.csv", index=False
    )
    return str(tmp_path / "d.csv")


@pytest.mark.slow
def test_every_step_writes_its_tables_and_keeps_subjects_apart(data, tmp_path, capsys):
    out, new = tmp_path / "out", tmp_path / "new"
    assert main(["analyze", data, "--out", str(out), *ASKED.split()]) == 0
    advice = capsys.readouterr().out.split("\n\n")[-1].replace(",", " ").replace(".\n", " ").split()
    for path in [*out.glob("*.csv"), out / "report.html"]:
        assert ("SECRET" in path.read_text("utf-8")) <= (path.name in advice), path.name
    assert {"features.csv", "clusters.csv", "subjects_box.png"} <= set(advice)
    page = (out / "report.html").read_text("utf-8")
    for anchor in (
        "dynamics",
        "variation",
        "clusters",
        "concurrent",
        "curve_regression",
        "correlations",
    ):
        assert f'<section id="{anchor}">' in page
    again = runpy.run_path(str(out / "reproduce.py"))["concurrent"].coefficient_table()
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "concurrent_coefficients.csv"), again, check_dtype=False
    )

    assert main(["predict", str(out / "clusters.hdfda"), data, "--out", str(new)]) == 0
    pd.testing.assert_frame_equal(
        *map(pd.read_csv, (new / "predictions.csv", out / "clusters.csv"))
    )
    saved = str(out / "curve_regression.hdfda")
    assert main(["predict", saved, data, "--out", str(new), "--times", "0.5"]) == 0
    assert len(pd.read_csv(new / "predictions.csv")) == 40
    for figure in (
        "box a",
        "clusters b",
        "variable_clusters",
        "curve_regression",
        "correlations a b",
    ):
        assert (
            main(["plot", str(out), *figure.split(), "--out", str(new / "f.png"), "--dpi", "30"])
            == 0
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cluster 41", "more clusters than there are subjects"),
        ("--concurrent a --predictors a b", "among its own"),
        ("--lag 1", "needs --concurrent"),
        ("--features 1", "first and last time"),
        ("--cluster --textbook", "fits no model"),
    ],
)
def test_mistakes_are_refused_before_the_work(data, tmp_path, capsys, options, message):
    assert main(["analyze", data, "--out", str(tmp_path / "out"), *options.split()]) == 2
    assert message in capsys.readouterr().err
