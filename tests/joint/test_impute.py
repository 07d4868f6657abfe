"""The table of gaps, multiple imputations, and refusals."""

import numpy as np
import pandas as pd
import pytest
from joint_designs import curves_of, hidden, related
from pandas.testing import assert_frame_equal

import hdfda

KEYS = ["subject", "variable", "time"]


@pytest.fixture(scope="module")
def study():
    curves, at = hidden(related(0, n=120), 0)
    return hdfda.fit(curves), at


def test_by_default_it_fills_each_visits_missing_tests(study):
    model, at = study
    visits = model.curves.to_long()[["subject", "time"]].drop_duplicates()
    wanted = at.merge(visits).sort_values(["subject", "time", "variable"], ignore_index=True)
    filled = hdfda.impute(model)
    assert_frame_equal(filled[KEYS], wanted[KEYS], check_dtype=False)
    assert_frame_equal(filled, hdfda.impute(model.curves))


def test_a_table_with_no_gap_gives_no_row():
    filled = hdfda.impute(curves_of(related(1, n=20, p=2)), draws=1)
    assert filled.empty
    assert {"fitted", "median", "lower", "upper", "draw_1"} <= set(filled)


def test_draws_have_the_intervals_coverage_and_a_visits_correlation(study):
    model, _ = study
    at = pd.DataFrame({"subject": 3, "variable": ["v0", "v1"], "time": 0.5})
    filled = hdfda.impute(model, at, draws=4000, level=0.8)
    draws = filled.filter(like="draw_").to_numpy()
    inside = (draws > filled[["lower"]].to_numpy()) & (draws < filled[["upper"]].to_numpy())
    np.testing.assert_allclose(inside.mean(axis=1), 0.8, atol=0.025)
    np.testing.assert_allclose(draws.mean(axis=1), filled["fitted"], atol=0.03)
    assert np.corrcoef(draws)[0, 1] == pytest.approx(0.6, abs=0.12)


def test_draws_follow_the_seed_and_not_the_order_of_the_rows(study):
    model, at = study
    first, turned = (hdfda.impute(model, own, draws=2) for own in (at, at[::-1]))
    assert_frame_equal(first, turned[::-1])
    other = hdfda.impute(model, at, draws=2, seed=1)
    assert (other["draw_1"] != first["draw_1"]).all()
    assert (other["fitted"] == first["fitted"]).all()


def test_draws_are_values_that_the_variable_can_take():
    table, rng = related(2, n=80), np.random.default_rng(2)
    coded = [table["value"] > 0, rng.poisson(np.exp(table["value"])), np.exp(table["value"])]
    table["value"] = np.choose(table["variable"].str[1].astype(int), coded)
    filled = hdfda.impute(hidden(table, 2)[0], draws=5).set_index("variable").filter(like="draw_")
    assert set(np.ravel(filled.loc["v0"])) == {0, 1}
    assert (filled.loc["v1"] % 1 == 0).all(axis=None)
    assert (filled >= 0).all(axis=None)


def test_a_saved_model_fills_new_subjects_as_it_did_its_own(study, tmp_path):
    model, at = study
    hdfda.save_model(hdfda.joint_model(model), tmp_path / "joint.hdfda")
    some, at = model.curves.select(subjects=range(10)), at[at["subject"] < 10]
    filled = hdfda.impute(some, at, model=hdfda.load(tmp_path / "joint.hdfda"))
    assert_frame_equal(filled, hdfda.impute(model, at))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subject": 999}, "subject.*999"),
        ({"variable": "v9"}, "variable.*v9"),
        ({"time": 2.0}, "outside the fitted domain"),
    ],
)
def test_what_the_model_has_not_seen_is_refused(study, change, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        hdfda.impute(study[0], study[1].assign(**change))


def test_variables_that_share_no_visit_are_refused_before_their_gaps_fill_the_memory(monkeypatch):
    model = hdfda.fit(hdfda.simulate(30, 4, 5, seed=0).curves)
    monkeypatch.setattr("hdfda.arrays.MAX_ARRAY_BYTES", 5e5)
    with pytest.raises(hdfda.TooLargeError, match="Round the times"):
        hdfda.impute(model)
