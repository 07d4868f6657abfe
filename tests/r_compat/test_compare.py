from dataclasses import replace

import designs
import fdapace_records as records
import numpy as np
import pandas as pd
import pytest
from r_support import AWKWARD_LABELS, need_r

import hdfda
import r_compat
from hdfda.components.linear import CurveModel
from hdfda.interop.r_export import to_rds
from r_compat import cli, reference, session, tasks
from r_compat.overlays import DRAWN
from r_compat.rows import relative_difference

QUANTITIES = [
    "mean",
    "marginal surface",
    "noise variance",
    "eigenvalues",
    "eigenfunctions",
    "PACE scores",
    "trapezoid scores",
    "fitted curves",
]


def replayed(name, **changes):
    with records.replay(name, check_settings=not changes):
        return r_compat.side_by_side(records.curves_of(name), **records.OPTIONS[name] | changes)


def having(table, verdict):
    return set(table.loc[table["verdict"] == verdict, "quantity"])


@pytest.mark.parametrize("name", ["pbcseq", "tcell", "sparse", "dense"])
def test_agrees_with_the_recorded_answers(name):
    comparison = replayed(name)
    assert comparison.table["quantity"].tolist() == [*QUANTITIES, *QUANTITIES, "cross surface"]
    assert (comparison.table["difference"] <= 1e-6).all()
    assert (comparison.table[["hdfda_seconds", "fdapace_seconds"]] > 0).all(axis=None)
    assert comparison.agrees
    assert "fdapace 0.6.0" in repr(comparison)


def test_a_wrong_bandwidth_on_our_side_is_reported():
    comparison = replayed("sparse", covariance_bandwidth=0.4001)
    assert not comparison.agrees
    assert having(comparison.table, "agree") == {"mean", "PACE scores", "trapezoid scores"}
    assert "mean" in having(replayed("sparse", mean_bandwidth=0.2001).table, "disagree")


def test_faults_after_the_smoothing_are_reported(monkeypatch):
    def inflated(fit, **options):
        pca = hdfda.fpca(fit, **options)
        own = pca.components[0]
        model = replace(own.model, eigenvalues=1.001 * own.model.eigenvalues)
        return replace(pca, components=(replace(own, model=model),))

    integrate = CurveModel.trapezoid_scores
    monkeypatch.setattr(tasks, "fpca", inflated)
    monkeypatch.setattr(CurveModel, "trapezoid_scores", lambda *given: -integrate(*given))
    assert having(replayed("sparse").table, "disagree") == {"eigenvalues", "trapezoid scores"}


def test_a_difference_that_is_not_a_number_never_agrees():
    assert relative_difference(np.array([np.nan]), np.ones(1)) == np.inf
    assert relative_difference(np.ones((2, 1)), np.ones((2, 2))) == np.inf
    assert relative_difference(np.ones(1), np.zeros(1)) == np.inf


def test_awkward_variables_are_explained_and_the_rest_go_on():
    comparison = replayed("awkward")
    rows = comparison.table[comparison.table["other"].isna()].set_index(["variable", "quantity"])
    assert comparison.agrees
    assert set(rows.loc[["a", "negative"], "verdict"]) == {"agree"}
    assert rows.at[("constant", "eigenvalues"), "note"] == "constant"
    assert rows.at[("once", "PACE scores"), "verdict"] == "fdapace failed"
    assert "repeated measurements" in rows.at[("once", "PACE scores"), "note"]
    assert "negative" in rows.at[("negative", "noise variance"), "note"]
    assert "off its own model's scores" in rows.at[("a", "PACE scores"), "note"]


def test_the_mean_is_compared_when_we_refuse_the_surface():
    table = replayed("sparse", covariance_bandwidth=0.01).table
    assert having(table, "agree") == {"mean"}
    assert table.loc[table["quantity"] != "mean", "note"].str.startswith("hdfda refuses").all()


def test_documented_arguments_reproduce_fdapaces_defaults():
    theirs = records.load("pbcseq")["default_fit"]
    curves = records.curves_of("pbcseq").select(variables="bili")
    fit = hdfda.smooth(curves, **r_compat.fdapace_defaults(curves))
    np.testing.assert_allclose(fit.grid, theirs["workGrid"].array(), rtol=1e-12)
    assert relative_difference(fit.covariance["bili", "bili"], theirs["smoothedCov"].array()) < 1e-6
    assert hdfda.fpca(fit, refine=False)["bili"].n_components == len(theirs["lambda"].values)


@pytest.mark.parametrize("quantity", DRAWN)
def test_overlays(quantity):
    comparison = replayed("awkward")
    axes = comparison.plot(quantity=quantity).axes
    assert len(axes) == (3 if quantity == "cross surface" else 4)
    assert "nothing to overlay" in axes[1].texts[0].get_text()
    (ax,) = replayed("tcell").plot(records.curves_of("tcell").variables[0], quantity).axes
    words = [text.get_text() for text in ax.get_legend().texts] + [ax.get_xlabel()]
    assert "fdapace" in words


def test_command_line(tmp_path, capsys):
    to_rds(records.curves_of("tcell"), tmp_path / "x.rds")
    with records.replay("tcell"):
        assert cli.main([str(tmp_path / "x.rds"), "--out", str(tmp_path / "out")]) == 0
    assert "agree: 17" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "out" / "comparison.csv")) == 17
    assert len(list((tmp_path / "out").glob("*.png"))) == len(DRAWN)
    with records.replay("tcell", check_settings=False):
        assert cli.main([str(tmp_path / "x.rds"), "--mean-bandwidth", "9"]) == 1
    assert "disagree" in capsys.readouterr().out


def test_too_much_for_fdapace_is_not_run_and_is_no_success(monkeypatch, capsys):
    monkeypatch.setattr(reference, "MOST_PRODUCTS", 10)
    monkeypatch.setattr(session, "fdapace_version", lambda: "0.6.0")
    assert cli.main(["tcell"]) == 2
    shown = capsys.readouterr()
    assert "Compare fewer subjects" in shown.out
    assert "Nothing could be compared" in shown.err


def test_repeats_are_averaged_and_a_crash_of_r_is_a_row(monkeypatch):
    sent = []

    def crash(code, request):
        sent.append(request["curves"][0])
        raise session.RError("R stopped")

    monkeypatch.setattr(session, "fdapace_version", lambda: "0.6.0")
    monkeypatch.setattr(session, "call", crash)
    table = designs.ragged_table(variables=["a"])
    with pytest.warns(hdfda.HdfdaWarning, match="repeat a time"):
        assert set(r_compat.compare(hdfda.Curves.from_long(table))["verdict"]) == {"fdapace failed"}
    expected = table.groupby(["subject", "time"])["value"].mean()
    np.testing.assert_allclose(np.concatenate(sent[0]["Ly"]), expected)
    assert [len(own) for own in sent[0]["Lt"]] == expected.groupby("subject").size().tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "gausvar"}, "cannot be compared"),
        ({"mean_bandwidth": "cv"}, "positive number"),
        ({"covariance_bandwidth": 0}, "positive number"),
        ({"pairs": "some"}, "Unknown pairs"),
        ({"pairs": [("bili", "bili")]}, "two different variables"),
        ({"pairs": [("bili", "bil")]}, "no variable 'bil'"),
        ({"fdapace_options": {"nRegGrid": 51}}, "one grid"),
    ],
)
def test_bad_options_are_refused_before_r_is_needed(pbcseq, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        r_compat.compare(pbcseq, **options)


def test_live_fdapace_with_awkward_labels():
    need_r("fdapace")
    table = hdfda.simulate(20, 2, 5, seed=3).curves.to_long()
    names = dict(zip(table["variable"].unique(), AWKWARD_LABELS[3::2], strict=True))
    table = table.assign(subject=table["subject"] + 2**60, variable=table["variable"].map(names))
    result = r_compat.compare(hdfda.Curves.from_long(table))
    assert set(result["verdict"]) == {"agree"}
    assert set(result["variable"]) == set(names.values())


def test_live_fdapace_with_a_wrong_bandwidth(capsys):
    need_r("fdapace")
    arguments = ["tcell", "--variables", "RB1", "--fdapace-option", "userBwCov"]
    assert cli.main([*arguments, "7.2"]) == 0
    assert cli.main([*arguments, "7.3"]) == 1
    assert "disagree" in capsys.readouterr().out
