import warnings
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.cli import main


@pytest.fixture
def study(tmp_path):
    truth = hdfda.simulate(60, 3, 10, rho=0.7, seed=0)
    truth.curves.to_long().to_csv(tmp_path / "data.csv", index=False)
    level = truth.scores[:, 1, 0]
    table = pd.DataFrame({"subject": truth.subjects, "level": level, "age": truth.subjects % 7})
    table["kind"] = pd.qcut(level, 3, labels=["low", "mid", "high"]).astype(str)
    other = pd.DataFrame({"subject": ["x1"], "level": [0.0], "age": [1], "kind": ["low"]})
    pd.concat([other, table[::-1]]).to_csv(tmp_path / "outcomes.csv", index=False)
    return ["analyze", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out")], table


def test_the_steps_write_what_the_library_gives(study, tmp_path):
    command, table = study
    command += ["--graph", "--outcomes", str(tmp_path / "outcomes.csv")]
    assert main([*command, "--regress", "level", "--classify", "kind", "--covariates", "age"]) == 0
    pca, out = hdfda.fpca(hdfda.smooth(hdfda.read(tmp_path / "data.csv"))), tmp_path / "out"
    edges = hdfda.graphical_lasso(pca).edges()
    assert len(edges)
    assert_allclose(pd.read_csv(out / "graph_edges.csv"), edges)
    model = hdfda.regress(pca, table["level"], table[["age"]])
    assert_allclose(pd.read_csv(out / "regression_held_out.csv", index_col=0), model.held_out())
    assert_allclose(hdfda.load(out / "regression.hdfda").weights, model.weights)
    assert "1: low against high" in pd.read_csv(out / "discriminant_coefficients.csv")
    assert all((out / f"{name}.png").exists() for name in ("graph", "regression", "discriminant"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--regress level", "--outcomes FILE"),
        ("--outcomes outcomes.csv", "--regress or --classify"),
        ("--outcomes outcomes.csv --regress levl", "Did you mean 'level'"),
        ("--outcomes outcomes.csv --regress age --covariates age", "cannot be both"),
        ("--outcomes outcomes.csv --regress age --cause 1", "belongs to --survival"),
        ("--graph-penalty bic", "Unknown penalty"),
    ],
)
def test_bad_options(study, options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*study[0], *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.fixture
def check(study, tmp_path, monkeypatch):
    """Run analyze on a file in the current folder, and compare the outcomes that it fitted."""
    monkeypatch.chdir(tmp_path)

    def run(words, expected):
        quick = "--regress level --textbook --grid 11 --no-graph --no-threshold"
        assert main(["analyze", *words.split(), *quick.split()]) == 0
        assert_allclose(hdfda.load("results/subjects.hdfda")["regression"].response, expected)
        with warnings.catch_warnings(action="ignore"):  # the command has shown them
            exec(Path("results/reproduce.py").read_text("utf-8"), found := {})
        assert_allclose(found["regression"].response, expected)

    return run


@pytest.mark.slow
def test_reading_options_apply_to_the_outcomes(study, check, capsys):
    table = study[1].copy()
    table.loc[0, "level"] = -999
    table.rename(columns={"age": "возраст"}).to_csv("coded.csv", index=False, encoding="cp1251")
    options = "--missing -999 --encoding cp1251 --covariates возраст"
    check(f"data.csv --outcomes coded.csv {options}", table["level"][1:])
    assert "The outcome 'level' is missing for 1 of 60" in capsys.readouterr().err
    summary = Path("results/report.html").read_text("utf-8").split('<section id="data">')[0]
    assert "the covariate возраст" in summary


@pytest.mark.slow
def test_an_outcome_in_another_sheet(study, check, capsys):
    table = study[1]
    for name, others in [("one", []), ("two", ["doubled"])]:
        with pd.ExcelWriter(f"{name}.xlsx") as book:
            pd.read_csv("data.csv").to_excel(book, sheet_name="labs", index=False)
            table.to_excel(book, sheet_name="patients", index=False)
            for other in others:
                table.eval("level = 2 * level").to_excel(book, sheet_name=other, index=False)
    check("one.xlsx --sheet labs --outcomes one.xlsx", table["level"])
    assert main(["analyze", "two.xlsx", "--regress", "level"]) == 2
    assert "Pick one with --outcomes-sheet" in capsys.readouterr().err
    check("two.xlsx --outcomes-sheet doubled", 2 * table["level"])


@pytest.mark.slow
def test_an_outcome_in_the_data_file(study, check, capsys):
    merged = pd.read_csv("data.csv").merge(study[1])
    merged.loc[0, ["level", "kind"]] = -999, None
    merged.to_csv("merged.csv", index=False)
    check("merged.csv --missing -999 --covariates kind", study[1]["level"])
    assert main(["analyze", "data.csv", "--outcomes", "merged.csv", "--regress", "level"]) == 2
    assert "line 3 of merged.csv: subject 0 has both -999 and" in capsys.readouterr().err


@pytest.mark.slow
def test_survival_from_analysis_to_new_patients(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = "analyze pbcseq --variables bili --grid 11 --survival futime status --cause 2"
    assert main([*command.split(), "--horizon", "9000"]) == 2
    assert "reach beyond follow-up" in capsys.readouterr().err
    assert main(["analyze", "pbcseq", "--survival", "futime", "sex"]) == 2
    assert "Say which it is with --no-event." in capsys.readouterr().err
    assert (
        main([*command.split(), "--covariates", "age", "--landmarks", "365", "--horizon", "999"])
        == 0
    )
    risk = hdfda.load("results/subjects.hdfda")["survival"]
    assert risk.n_events == (140, 29)
    written = pd.read_csv("results/survival_performance.csv", index_col=[0, 1])
    assert_allclose(written, risk.performance([365], 999))
    page = Path("results/report.html").read_text("utf-8")
    assert f"the ROC area is {written.iloc[0, 0]:.3f}" in page
    assert (
        "hdfda.survival(\n    model,\n    outcomes['futime'],"
        in Path("results/reproduce.py").read_text()
    )

    new, people = (
        hdfda.datasets.pbcseq().select([2, 4], ["bili"]),
        hdfda.datasets.subjects("pbcseq"),
    )
    new.to_long().join(people["age"], on="subject").to_csv("new.csv", index=False)
    for options, expected in [
        ([], risk.by_visit(new, 999, people)["risk"]),
        (["--landmark", "800", "--horizon", "50"], risk.predict(new, 800, 50, people)),
    ]:
        assert main(["predict", "results/survival.hdfda", "new.csv", *options]) == 0
        assert_allclose(pd.read_csv("predictions/predictions.csv")["risk"], expected)
    assert main(["predict", "results", "new.csv", "--horizon", "5"]) == 2
    assert "for a survival model" in capsys.readouterr().err
