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
        ("--graph-penalty bic", "Unknown penalty"),
    ],
)
def test_bad_options(study, options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*study[0], *options.split()]) == 2
    assert message in capsys.readouterr().err
