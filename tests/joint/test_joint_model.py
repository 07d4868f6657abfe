"""What the joint model finds and predicts, against the truth of simulated data."""

import numpy as np
import pandas as pd
import pytest
from joint_designs import coverage, curves_of, hidden, related, squared_error
from numpy.testing import assert_allclose

import hdfda
from hdfda.joint import fit as joint_fit


@pytest.mark.parametrize(("curves", "errors"), [(0.0, 0.7), (0.7, 0.0), (-0.5, 0.5)])
@pytest.mark.slow
def test_correlation_of_curves_is_told_from_that_of_errors(curves, errors):
    model = hdfda.fit(curves_of(related(0, 800, curves=curves, errors=errors, p=2)))
    found = hdfda.joint_model(model).correlations().iloc[0]
    assert_allclose(found[["curve", "error"]].astype(float), [curves, errors], atol=0.08)


def test_it_comes_near_the_predictor_that_knows_the_truth():
    table = related(1, n=300)
    curves, at = hidden(table, 1)
    best = []
    for _, own in table.groupby("subject"):
        same, centred = np.equal.outer(*[own["variable"].to_numpy(object)] * 2), own["time"] - 0.5
        total = np.where(same, 1, 0.8) * (1 + np.outer(centred, centred))
        total += np.where(same, 1, 0.6) * 0.25 * np.equal.outer(*[centred.to_numpy()] * 2)
        asked = own.index.isin(at.index)
        solved = np.linalg.solve(total[~asked][:, ~asked], own["value"][~asked])
        best += list(total[asked][:, ~asked] @ solved - own["value"][asked])
    model = hdfda.fit(curves)
    joint = hdfda.joint_model(model)
    found = joint.predict(at, interval="observation")
    assert squared_error(found) < 1.05 * np.mean(np.square(best))
    assert squared_error(found) < 0.7 * squared_error(model.predict(at))
    assert 0.93 < coverage(found) < 0.97
    assert 0.93 < coverage(joint.predict(at), "truth") < 0.98


def test_independent_variables_lose_next_to_nothing():
    curves, at = hidden(related(2, n=60, curves=0.0, errors=0.0, p=8), 2)
    model = hdfda.fit(curves)
    errors = [squared_error(own.predict(at), "truth") for own in (hdfda.joint_model(model), model)]
    assert errors[0] < 1.03 * errors[1]


def test_a_level_that_foretells_another_variables_slope_is_used():
    rng, table = np.random.default_rng(3), related(3, 300, curves=0.0, errors=0.0, p=2)
    shared = rng.normal(size=300)[table["subject"]]
    added = 2 * shared * np.where(table["variable"] == "v0", 1, 2 * table["time"] - 1)
    table = table.assign(value=table["value"] + added, truth=table["truth"] + added)
    is_hidden = (table["variable"] == "v1") & (table["subject"] < 100)
    model = hdfda.fit(curves_of(table[~is_hidden]))
    joint, alone = (own.predict(table[is_hidden]) for own in (hdfda.joint_model(model), model))
    assert squared_error(joint, "truth") < 0.7 * squared_error(alone, "truth")


@pytest.mark.parametrize("family", ["binary", "count"])
def test_discrete_variables_lend_and_borrow(family):
    table, rng = related(4, n=250, curves=0.9), np.random.default_rng(4)
    coded = table["value"] > 0.5 if family == "binary" else rng.poisson(np.exp(table["value"]))
    table["value"] = np.where(table["variable"] == "v0", table["value"], coded)
    is_hidden = table["variable"] == np.array(["v0", "v1", "none"])[table["subject"] % 6 // 2]
    is_hidden &= table["subject"] % 2 == 0
    model = hdfda.fit(curves_of(table[~is_hidden]))
    for _, at in table[is_hidden].groupby("variable"):
        joint, alone = hdfda.impute(model, at), model.predict(at)
        assert squared_error(joint) < 0.85 * squared_error(alone)
        assert coverage(joint) > 0.91


def test_many_variables_borrow_from_their_neighbours_wherever_those_are_served(monkeypatch):
    monkeypatch.setattr(joint_fit, "MOST_VARIABLES", 10)
    truth = hdfda.simulate(40, 26, 8, rho=0.9, seed=5, noise_sd=0.2)
    table = truth.curves.to_long()
    is_hidden = table["subject"] == table["variable"]
    model = hdfda.fit(hdfda.Curves.from_long(table[~is_hidden]))
    joint = hdfda.joint_model(model)
    assert len(joint.neighbourhoods) == 2
    for own in joint.neighbourhoods:
        served = own.members[: own.n_served]
        assert np.isin(np.add.outer(served, [-1, 1]).clip(0, 25), own.members).all()
    at = table[is_hidden]
    assert squared_error(joint.predict(at)) < 0.45 * squared_error(model.predict(at))
    assert "26 variables with links" in repr(joint)
    assert len(joint.correlations().drop_duplicates(["variable_1", "variable_2"])) > 200


@pytest.mark.slow
def test_a_long_record_is_predicted_as_well_as_least_squares_and_its_own_course_together():
    rng = np.random.default_rng(6)
    common = np.cumsum(rng.normal(size=(4, 1, 700)), axis=2) % 7 + rng.normal(size=(4, 1, 700))
    own = np.sin(np.arange(700) / 15 + rng.uniform(0, 7, (4, 2, 1)))
    values = common + 0.5 * own + 0.05 * rng.normal(size=(4, 2, 700))
    table = hdfda.Curves.from_array(values, np.arange(700)).to_long().assign(truth=0.0)
    is_hidden = (table["variable"] == 0) & (table["time"] % 20 == 7)
    filled = hdfda.impute(hdfda.fit(curves_of(table[~is_hidden]), family="gaussian"))
    filled = filled.merge(table[is_hidden])
    # The other variable alone leaves the variance of the two sines' difference.
    assert len(filled) == is_hidden.sum()
    assert squared_error(filled) < 0.1 * np.var(values[:, 0] - values[:, 1])


def test_a_replicates_gap_is_filled_from_that_replicate():
    table = related(7, n=160, errors=0.0, curves=0.95, noise=0.2)
    table = table.assign(replicate=table["subject"] % 4, subject=table["subject"] // 4)
    is_hidden = (table["variable"] == "v0") & (table["replicate"] == table["subject"] % 8)
    model, at = hdfda.fit(curves_of(table[~is_hidden])), table[is_hidden]
    filled = hdfda.impute(model, at, outside="clip")
    assert squared_error(filled) < 0.25 * squared_error(model.predict(at, outside="clip"))


def test_a_copy_is_filled_in_exactly():
    table = related(8, n=80, p=2)
    copy = table[table["variable"] == "v0"].assign(variable="copy")
    curves, at = hidden(pd.concat([table, copy], ignore_index=True), 8)
    at = at[at["variable"] == "copy"].merge(curves.select(variables=["v0"]).to_long()[["time"]])
    assert squared_error(hdfda.impute(curves, at)) < 0.02


def test_a_step_in_a_steady_variable_is_not_forecast_to_reverse():
    table, rng = related(9, n=60, visits=25, curves=0.0, errors=0.0, p=2), np.random.default_rng(9)
    is_steady = table["variable"] == "v0"
    steady = rng.normal(size=60)[table["subject"]] + 0.02 * table["value"]
    table["value"] = steady.where(is_steady, table["value"])
    last = table[is_steady & (table["subject"] == 0)].index[-2:]
    table.loc[last, "value"] -= 0.5
    model = hdfda.fit(curves_of(table.drop(last[-1])), family="gaussian")
    assert model.outliers().empty
    at = table.loc[last[-1:]]
    joint, alone = (own.predict(at, outside="clip") for own in (hdfda.joint_model(model), model))
    assert_allclose(
        joint["fitted"], alone["fitted"], atol=0.1 * (alone["upper"] - alone["lower"]).item()
    )


@pytest.mark.parametrize("seed", range(3))
def test_it_converges_where_the_priors_outweigh_the_data(seed):
    joint = hdfda.joint_model(hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=seed).curves))
    assert joint.converged
    assert joint.neighbourhoods[0].iterations < 10


def test_a_subjects_prediction_does_not_depend_on_who_else_is_asked_for():
    table = related(10, n=260, visits=4)
    joint = hdfda.joint_model(hdfda.fit(curves_of(table), family="gaussian"))
    at = table.assign(time=table["time"].where(table.index % 2 == 0, 0.5))
    some = at[at["subject"].isin([3, 200])][::-1]
    pd.testing.assert_frame_equal(joint.predict(some), joint.predict(at).loc[some.index])
