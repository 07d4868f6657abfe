import re

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from numpy.testing import assert_allclose
from results import ages, classes, outcome

import hdfda
from hdfda.cli import main

START = pd.Timestamp("2024-01-01")


def in_weeks(seed, n):
    table = ragged_table(seed, n, variables=["a", "b"])
    return table.assign(time=(table["time"] * 70).round() / 7)


def as_exported(table, path):
    """With its own column names, dates, and variable a on its raw, skewed scale."""
    dates = START + pd.to_timedelta((table["time"] * 7).round(), "D")
    values = table["value"].where(table["variable"] != "a", np.exp(table["value"]))
    table = table.assign(time=dates, value=values)
    table.set_axis(["who", "what", "when", "how"], axis=1).to_csv(path, index=False)
    return str(path)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysed")
    file = as_exported(in_weeks(0, 30), folder / "old.csv")
    options = "--subject who --variable what --time when --value how --time-unit weeks --log a"
    assert main(["analyze", file, "--out", str(folder / "out"), *options.split()]) == 0
    return folder / "out"


@pytest.fixture
def new(tmp_path):
    """Subjects who start later than the old ones, so that their own first date is no origin."""
    table = in_weeks(1, 8).query("time > 2")
    return hdfda.Curves.from_long(table), as_exported(table, tmp_path / "new.csv")


def predict(model, file, out, *options):
    return main(["predict", str(model), file, "--out", str(out), *map(str, options)])


def test_a_new_file_is_treated_as_the_models_own_was(analysed, new, tmp_path, capsys):
    curves, file = new
    assert predict(analysed, file, tmp_path / "out", "--times", 0, 2.5) == 0
    assert "weeks since 2024-01-01" in capsys.readouterr().out
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(in_weeks(0, 30))))
    scores = pd.read_csv(tmp_path / "out" / "scores.csv", index_col="subject")
    assert_allclose(scores, pca.transform(curves), atol=1e-5)
    fitted = pd.read_csv(tmp_path / "out" / "fitted.csv", index_col=["subject", "variable"])
    assert_allclose(fitted, np.vstack(pca.reconstruct(curves)), atol=1e-5)
    written = pd.read_csv(tmp_path / "out" / "predictions.csv")
    assert len(written) == len(curves.subjects) * 2 * 2
    expected = pca.predict(written[["subject", "variable", "time"]], curves)
    pd.testing.assert_frame_equal(written, expected, atol=1e-5)
    assert written["median"].between(written["lower"], written["upper"]).all()


@pytest.mark.parametrize("formula", [None, "age"])
def test_a_saved_likelihood_model(tmp_path, capsys, formula):
    table = in_weeks(0, 30)
    table = pd.concat([table, table.query("variable == 'a'").assign(variable="flat", value=2.0)])
    old = hdfda.Curves.from_long(table.eval("value = exp(value)"))
    model = hdfda.fit(old, formula, formula and ages(old.subjects))
    hdfda.save_model(model, path := tmp_path / "m.hdfda")
    curves, file, out = old.select(subjects=[3, 4]), str(tmp_path / "new.csv"), tmp_path / "out"
    curves.to_long().to_csv(file, index=False)
    covariates, options = formula and ages(curves.subjects), ["--times", model.grid[9]]
    if formula:
        assert predict(path, file, out) == 2
        assert "--covariates FILE" in capsys.readouterr().err
        covariates.to_csv(tmp_path / "ages.csv")
        options += ["--covariates", tmp_path / "ages.csv"]
    assert predict(path, file, out, *options) == 0
    written = pd.read_csv(out / "predictions.csv")
    expected = model.predict(written.iloc[:, :3], curves, covariates=covariates)
    pd.testing.assert_frame_equal(written, expected)
    assert (written.query("variable != 'flat'").eval("fitted > median")).all()  # skewed right
    fitted = pd.read_csv(out / "fitted.csv", index_col=[0, 1])
    assert_allclose(fitted.iloc[:, 9], written["fitted"], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Only one of these curves")  # the test took the logarithms
def test_outcome_models(analysed, new, tmp_path):
    curves, file = new
    pca, model, out = (
        hdfda.load(analysed / "subjects.hdfda")["model"],
        tmp_path / "m.hdfda",
        tmp_path / "out",
    )
    hdfda.save_model(regression := hdfda.regress(pca, outcome(pca), ages(pca.subjects)), model)
    ages(curves.subjects)[::-1].assign(other=1).to_csv(tmp_path / "ages.csv")
    assert predict(model, file, out) == 2
    assert predict(model, file, out, "--covariates", tmp_path / "ages.csv") == 0
    expected = regression.predict(curves, ages(curves.subjects))
    assert_allclose(pd.read_csv(out / "predictions.csv")["predicted"], expected)
    hdfda.save_model(discriminant := hdfda.discriminant(pca, classes(pca)), model)
    assert predict(model, file, out) == 0
    written = pd.read_csv(out / "predictions.csv")
    assert_allclose(written["probability_high"], discriminant.predict_proba(curves)["high"])


def test_refusals_name_their_cause_and_write_nothing(analysed, new, tmp_path, capsys):
    file, late = new[1], as_exported(in_weeks(1, 8).eval("time = time + 1"), tmp_path / "late.csv")
    hdfda.save(new[0], tmp_path / "curves.hdfda")
    for model, data, out, cause in [
        (file, file, tmp_path / "out", "hdfda.save did not write it"),
        (tmp_path / "curves.hdfda", file, tmp_path / "out", "cannot score new subjects"),
        (analysed, late, tmp_path / "out", "outside the fitted domain"),
        (analysed, file, analysed, "holds the output of hdfda analyze"),
    ]:
        assert predict(model, data, out) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert predict(analysed, late, tmp_path / "out", "--outside", "drop") == 0


def test_refusals_name_the_options(analysed, new, tmp_path, capsys):
    pca, model = hdfda.load(analysed / "subjects.hdfda")["model"], tmp_path / "m.hdfda"
    hdfda.save(hdfda.regress(pca, outcome(pca), ages(pca.subjects), penalty=0.5), model)
    file, undated, coded = new[1], str(tmp_path / "undated.csv"), tmp_path / "coded.csv"
    pd.read_csv(file).assign(when=1).to_csv(undated, index=False)
    ages(new[0].subjects).assign(age=-999).to_csv(coded)
    for source, data, options, cause in [
        (analysed, file, ["--times", 400], "--times 400 is outside .* --outside clip"),
        (analysed, undated, [], "the model's times were dates"),
        (model, file, [], "--covariates FILE"),
        (model, file, ["--covariates", coded, "--missing", -999], "'age' must be a finite number"),
    ]:
        assert predict(source, data, tmp_path / "out", *options) == 2
        assert re.search(cause, capsys.readouterr().err)
