import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from numpy.testing import assert_allclose

import hdfda
from hdfda.cli import main


@pytest.fixture
def data(tmp_path):
    ragged_table(variables=["a"]).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def analyze(file, out, *options):
    return main(["analyze", str(file), "--out", str(out), *options])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_main_job_writes_what_the_library_gives(tmp_path, pbcseq_pca):
    command = [sys.executable, "-m", "hdfda", "analyze", "pbcseq", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "312 subjects, 7 variables" in done.stdout
    out = tmp_path / "out"
    scores = pd.read_csv(out / "scores.csv", index_col="subject")
    assert list(scores.index) == list(pbcseq_pca.subjects)
    assert_allclose(scores, pbcseq_pca.scores)
    for name in ("means", "model_means"):
        assert_allclose(pd.read_csv(out / f"{name}.csv", index_col="time").T, pbcseq_pca.mean)
    remaining = pd.read_csv(out / "means_of_remaining.csv", index_col="time")
    assert_allclose(remaining.T, pbcseq_pca.fit.mean)
    bands = pbcseq_pca.model.mean_bands(times=pbcseq_pca.grid)
    assert_allclose(pd.read_csv(out / "mean_bands.csv").iloc[:, 1:], bands.iloc[:, 1:])
    own, smoothed = (
        pd.read_csv(out / f"{name}.csv", index_col=[0, 1]).loc["bili"].to_numpy()
        for name in ("covariances", "smoothed_covariances")
    )
    assert_allclose(smoothed, pbcseq_pca.fit.covariance["bili", "bili"])
    bili = pbcseq_pca["bili"]
    applied = np.trapezoid(own * bili.eigenfunctions[0], bili.grid)
    assert_allclose(applied, bili.eigenvalues[0] * bili.eigenfunctions[0], rtol=1e-6)
    assert list(pd.read_csv(out / "eigenfunctions.csv", index_col="time")) == list(scores)
    assert len(pd.read_csv(out / "eigenvalues.csv")) == scores.shape[1]
    fitted = pd.read_csv(out / "fitted.csv", index_col=["subject", "variable"])
    assert_allclose(fitted.loc[(2, "bili")], pbcseq_pca.reconstruct()[1, 3])
    for name in ("means", "covariances", "eigenfunctions", "subjects_fitted"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_options_name_the_columns_and_take_logarithms(tmp_path):
    table = ragged_table()
    skewed = table.assign(value=np.exp(table["value"]))
    skewed.set_axis(["who", "what", "when", "how"], axis=1).to_csv(tmp_path / "in.csv", index=False)
    options = "--subject who --variable what --time when --value how --log a,c --variables a c"
    assert (
        analyze(tmp_path / "in.csv", tmp_path / "out", *options.split(), "--components", "1") == 0
    )
    curves = hdfda.Curves.from_long(table).select(variables=["a", "c"])
    written = pd.read_csv(tmp_path / "out" / "scores.csv", index_col="subject")
    assert_allclose(written, hdfda.fpca(hdfda.smooth(curves), 1).scores, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("subject,variable,value\n1,a,2\n", "", "no time column"),
        ("subject,variable,time,value\n1,a,0,high\n", "", "'high' is text"),
        ("subject,variable,time,value\n1,a,0,inf\n", "", "infinite"),
        ("subject,variable,time,value\n", "", "empty"),
        (None, "--kernel epanechnikov --mean-bandwidth 0.001", "smallest bandwidth that works"),
        (None, "--log", "logarithm"),
        (None, "--time visit", "no column 'visit'"),
        (None, "--family poisson", "'count'"),
        (None, "--family b=count", "no variable 'b'"),
        (None, "--family count binary", "NAME=FAMILY"),
        (None, "--depth reads", "no variable 'reads'"),
        (None, "--breaks 7", "breaks must be times"),
        (None, "--breaks 0.5 --textbook", "--breaks has no use"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(data, capsys, text, options, cause):
    if text is not None:
        data.write_text(text)
    assert analyze(data, data.parent / "out", *options.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(data.parent.iterdir()) == [data]


def test_an_interrupted_run_leaves_the_earlier_output_whole(data, monkeypatch):
    out = data.parent / "out"
    analyze(data, out)
    before = contents(out)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("hdfda.report.folder.save", interrupt)
    assert analyze(data, out, "--components", "1") == 130
    assert contents(out) == before


def test_a_run_replaces_its_own_files_and_no_others(data, capsys):
    out = data.parent / "out"
    out.mkdir()
    (out / "scores.csv").write_text("mine")
    assert analyze(data, out) == 2
    assert "did not write" in capsys.readouterr().err
    assert contents(out) == {"scores.csv": b"mine"}
    (out / "scores.csv").rename(out / "notes.txt")
    assert analyze(data, out, "--components", "2") == analyze(data, out, "--components", "1") == 0
    assert (out / "scores.csv").read_text().startswith("subject,a_pc1\n")
    assert (out / "notes.txt").read_text() == "mine"


def test_an_edited_script_stops_the_next_run_before_any_fit(data, capsys):
    out = data.parent / "out"
    analyze(data, out)
    (out / "reproduce.py").write_text("mine")
    assert analyze(data, out, "--mean-bandwidth", "nonsense") == 2
    assert "'reproduce.py'" in capsys.readouterr().err


def test_letters_that_the_font_lacks_give_one_warning(data, capsys):
    ragged_table(variables=["血糖", "体温"]).to_csv(data, index=False)
    assert analyze(data, data.parent / "out") == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert "font.family" in line


def test_many_variables_get_the_smoother_and_its_tables_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr("hdfda.cli.analyze._MOST_SMOOTHED", 1)
    monkeypatch.setattr("hdfda.report.components._MOST_FITTED_VARIABLES", 1)
    file, out = tmp_path / "data.csv", tmp_path / "out"
    ragged_table(variables=["a", "b"]).to_csv(file, index=False)
    assert analyze(file, out) == 0
    assert not {"fitted.csv", "means_of_remaining.csv"} & set(contents(out))
    assert "hdfda predict writes it" in (out / "summary.txt").read_text()
    pca = hdfda.fpca(hdfda.fit(hdfda.read(file)))
    assert_allclose(pd.read_csv(out / "scores.csv", index_col="subject"), pca.scores)
    assert main(["predict", str(out), str(file), "--out", str(tmp_path / "new")]) == 0
    fitted = pd.read_csv(tmp_path / "new" / "fitted.csv", index_col=[0, 1])
    assert_allclose(fitted, pca.reconstruct().reshape(fitted.shape))
    assert analyze(file, out, "--grid", "11", "--no-graph", "--no-threshold") == 0
    assert len(pd.read_csv(out / "means_of_remaining.csv")) == 11
