import pandas as pd
import pytest
from designs import ragged_table

import hdfda
from hdfda.cli import main
from hdfda.simulation.study import draws

SMALL = ["--n", "20", "40", "--p", "2", "3", "--T", "4", "9", "--replications", "2"]


@pytest.mark.slow
def test_worker_processes_write_what_the_library_gives(tmp_path, capsys):
    assert main(["study", *SMALL, "--workers", "2", "--out", str(tmp_path)]) == 0
    assert "Slopes of log root MISE" in capsys.readouterr().out
    settings = hdfda.StudySettings((20, 40), (2, 3), (4, 9), (), reference_n=40, replications=2)
    study = hdfda.run_study(settings)
    assert (tmp_path / "errors.csv").read_text() == study.errors().to_csv()
    assert (tmp_path / "slopes.csv").read_text() == study.slopes().to_csv()
    assert {"figure1.png", "figure2.png"} < {path.name for path in tmp_path.iterdir()}


def test_an_interruption_says_how_to_go_on(tmp_path, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(draws, "measure_draw", interrupt)
    assert main(["study", "--quick", "--workers", "1", "--out", str(tmp_path)]) == 130
    assert "same command to resume" in capsys.readouterr().err


@pytest.mark.parametrize("bad", [["--T", "1"], ["--n", "50"], ["--rho", "2"], ["--workers", "0"]])
def test_impossible_settings_stop_before_any_work(tmp_path, capsys, bad):
    assert main(["study", *bad, "--out", str(tmp_path / "out")]) == 2
    assert "hdfda: error:" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_analyze_reports_regimes_and_a_plan(tmp_path, capsys):
    data, out = tmp_path / "data.csv", tmp_path / "out"
    ragged_table(variables=["a"]).to_csv(data, index=False)
    theory = ["--mean-bandwidth", "theory", "--covariance-bandwidth", "theory"]
    assert main(["analyze", str(data), "--out", str(out), "--plan", *theory]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ["mean: 1 sparse", "calibrated", "twice the visits"])
    assert list(pd.read_csv(out / "regimes.csv")["covariance_regime"]) == ["sparse"]
    assert set(pd.read_csv(out / "plan.csv")["n"]) == {11, 21, 42}
