"""``hdfda analyze --compare``."""

import runpy

import numpy as np
import pandas as pd
import pytest

from hdfda.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, ids = np.random.default_rng(0), [f"person{i}" for i in range(20)]
    rows = pd.MultiIndex.from_product([ids, range(6)], names=["subject", "time"]).to_frame(False)
    is_drug = np.arange(20).repeat(6) % 2
    rows["study arm"] = np.where(is_drug, "<drug>", "placebo")
    for name, size in [("moved", 1.0), ("still", 0.0)]:
        rows[name] = rng.normal(size=20).repeat(6) + 0.3 * rng.normal(size=120)
        rows[name] += size * is_drug * rows["time"]
    rows.to_csv("data.csv", index=False)
    pd.DataFrame({"subject": ids, "age": rng.normal(50, 9, 20)}).to_csv("people.csv", index=False)
    return tmp_path / "results"


def test_the_report_leads_with_the_answer(folder):
    options = ["--adjust", "age", "--groups", "people.csv", "--reference", "placebo", "--no-graph"]
    assert not main(["analyze", "data.csv", "--compare", "study arm", *options])
    tests = pd.read_csv(folder / "comparison_tests.csv", index_col=0)
    assert tests.index[tests["q_value"] < 0.05].tolist() == ["moved"]
    window = pd.read_csv(folder / "comparison_windows.csv").iloc[0]
    assert window["contrast"] == "<drug> vs placebo"
    assert window["lower"] < 5 < window["upper"]
    page = (folder / "report.html").read_text()
    assert "has an effect in 1 of 2 variables" in page.split("<dd>")[1]
    assert "<drug>" not in page
    assert "person1" not in page
    again = runpy.run_path(folder / "reproduce.py")["comparison"].summary()
    np.testing.assert_allclose(again["p_value"], tests["p_value"], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--compare", "age"], "give --groups FILE"),
        (["--compare", "study arm", "--reference", "plcebo"], "Did you mean 'placebo'"),
        (["--compare", "study arm", "--classify", "study arm"], "could not predict it"),
        (["--ratio"], "Give --compare"),
    ],
)
def test_mistakes_are_refused(folder, capsys, options, message):
    assert main(["analyze", "data.csv", *options])
    assert message in " ".join(capsys.readouterr().err.split())
