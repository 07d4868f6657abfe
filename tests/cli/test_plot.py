import re

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from numpy.testing import assert_allclose
from PIL import Image
from results import classes, outcome, survival

import hdfda
from hdfda import plotting
from hdfda.cli import main, plot


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    table = ragged_table(n=40, variables=["a", "$b^$", "c"])
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), grid=21))
    models = {
        "model": pca,
        "threshold": hdfda.threshold(pca.fit, level=1),
        "graph": hdfda.graphical_lasso(pca, 0.3),
        "joint": hdfda.multivariate_fpca(pca),
        "regression": hdfda.regress(pca, outcome(pca)),
        "discriminant": hdfda.discriminant(pca, classes(pca)),
        "clusters": hdfda.cluster(pca.model, 2),
        "variable_clusters": hdfda.cluster_variables(pca.model),
        "concurrent": hdfda.concurrent(pca.model, "a", "$b^$"),
        "curve_regression": hdfda.regress_curve(pca.model, "a", "$b^$"),
        "correlations": hdfda.correlate(pca.model),
        "survival": survival(pca),
    }
    for name, model in models.items():
        hdfda.save(model, folder / f"{name}.hdfda")
    return folder


def draw(folder, out, words):
    return main(["plot", str(folder), *words.split(), "--out", str(out)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in plot.KINDS if "sparse" not in kind])
def test_every_kind_is_drawn(folder, tmp_path, kind):
    names = {"cross": "a $b^$", "fitted": "c", "covariances": "c"}.get(kind, "")
    names = "a $b^$" if kind == "correlations" else names
    assert draw(folder, tmp_path / "figure.pdf", f"{kind} {names}") == 0
    content = (tmp_path / "figure.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/FontFile2" in content  # TrueType


def drawn(kind, pca):
    (ax,) = plotting.panels(1, 1)
    plot.KINDS[kind].draw(pca, "a", ax)
    return ax


def test_the_mean_and_the_covariance_are_those_of_the_components(folder):
    pca = hdfda.load(folder / "model.hdfda")
    ax, own = drawn("means", pca), pca["a"].model
    times, means = ax.lines[-1].get_data()
    assert len(times) > 15
    assert_allclose(means, np.interp(times, pca.grid, own.mean))
    assert "remain" not in ax.get_ylabel()
    surface = own.eigenfunctions.T * own.eigenvalues @ own.eigenfunctions
    assert_allclose(drawn("covariances", pca).collections[0].get_array(), surface)


def test_without_a_model_the_mean_is_named_as_that_of_those_who_remain(folder):
    pca = hdfda.fpca(hdfda.load(folder / "model.hdfda").fit, refine=False)
    assert "mean of those who remain" in drawn("means", pca).get_ylabel()
    surface = drawn("covariances", pca).collections[0].get_array()
    assert_allclose(surface, pca.fit.covariance["a", "a"])


def texts_of(folder, tmp_path, words):
    assert draw(folder, tmp_path / "figure.svg", words) == 0
    return re.findall(r">([^<>]+)</text>", (tmp_path / "figure.svg").read_text())


@pytest.mark.parametrize("kind", ["observations", "fitted", "intervals"])
def test_chosen_subjects_are_drawn_and_named(folder, tmp_path, kind):
    assert texts_of(folder, tmp_path, f"{kind} a --subjects 31 17")[-3:] == ["subject", "31", "17"]


def test_groups_come_from_a_file_or_from_the_formula(folder, tmp_path, capsys):
    pca = hdfda.load(folder / "model.hdfda")
    arms = pd.DataFrame({"arm": np.where(pca.subjects < 10, "drug", "none")}, pca.subjects)
    pd.concat([arms[::-1], arms[:1].rename(index={0: "x"})]).to_csv(tmp_path / "arms.csv")
    by = f"--by arm --groups {tmp_path / 'arms.csv'}"
    seen = pca.fit.curves.counts[:10, pca.variables.get_loc("a")] > 0
    assert f"drug ({seen.sum()})" in texts_of(folder, tmp_path, f"fitted a {by}")
    assert "scores by arm" in texts_of(folder, tmp_path, f"joint_scores {by}")
    assert draw(folder, tmp_path / "figure.svg", f"means a {by}") == 2
    assert "again with --compare arm" in capsys.readouterr().err

    pca = hdfda.fpca(hdfda.fit(pca.fit.curves.select(variables=["a"]), "arm", arms))
    hdfda.save(pca, tmp_path / "model.hdfda")
    assert {"arm", "drug", "none"} < set(texts_of(tmp_path, tmp_path, "means --by arm"))


def test_the_size_is_as_asked(folder, tmp_path):
    out = tmp_path / "new" / "figure.png"
    assert draw(folder, out, "means a --width 127 --height 254 --dpi 50") == 0
    with Image.open(out) as image:
        assert image.size == (250, 500)


def test_panels_and_labels_are_as_asked(folder, tmp_path):
    out = tmp_path / "figure.svg"
    assert draw(folder, out, "means c a --title First $Second^$ --xlabel Days") == 0
    texts = re.findall(r">([^<>]+)</text>", out.read_text())
    assert [texts.count(text) for text in ("First", "$Second^$", "Days", "$b^$")] == [1, 1, 2, 0]


@pytest.mark.parametrize(
    ("words", "out", "cause"),
    [
        ("means", "figure.csv", "'.pdf'"),
        ("means d", "figure.pdf", "no variable 'd'"),
        ("cross a", "figure.pdf", "two for each panel"),
        ("graph --subjects 1", "figure.pdf", "These do: observations, fitted, intervals."),
        ("fitted a --subjects 99", "figure.pdf", "no subject '99'"),
        ("fitted a --by arm", "figure.pdf", "with --groups FILE"),
        ("graph a", "figure.pdf", "takes no names"),
        ("sparse_scores", "figure.pdf", "hdfda analyze --sparse"),
        ("joint_eigenfunctions 99", "figure.pdf", "no component 99"),
        ("means a --title Serum albumin", "figure.pdf", "put quotes"),
        ("means a --dpi 90000", "figure.png", "over the limit"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(folder, tmp_path, capsys, words, out, cause):
    assert draw(folder, tmp_path / out, words) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_fractional_sizes_and_a_title_of_two_lines(folder, tmp_path, capsys):
    words = ["means", "a", "--width", "82.5", "--font-size", "7.5", "--title", "One\nTwo"]
    assert main(["plot", str(folder), *words, "--out", str(tmp_path / "figure.svg")]) == 0
    assert "82.5 by" in capsys.readouterr().out
    assert all(part in (tmp_path / "figure.svg").read_text() for part in ("7.5px", ">Two<"))


def test_a_folder_that_lacks_the_model_must_be_written_again(tmp_path, capsys):
    (tmp_path / "summary.txt").touch()
    assert draw(tmp_path, tmp_path / "figure.pdf", "graph") == 2
    assert "Run hdfda analyze --graph again" in capsys.readouterr().err
