"""One curve on others: the known coefficient comes back, where simpler estimates miss it."""

import numpy as np
import pandas as pd
import pytest
from curve_designs import curves_from, share_covered, visits, waves
from designs import curves_of_kind
from numpy.testing import assert_allclose

import hdfda
from hdfda.regression.curves.penalised import Solution

N = 200


def error(table, truth):
    return np.sqrt(np.mean((table["estimate"] - truth(table["time"].to_numpy())) ** 2))


@pytest.fixture(scope="module")
def study():
    """x is noisy, and shares its errors with each response."""
    rng = np.random.default_rng(0)
    t, x, other = visits(rng, N, 6), waves(rng, N), waves(rng, N)
    shared, noise = 0.7 * rng.normal(size=t.shape), lambda: 0.3 * rng.normal(size=t.shape)
    level, average = 0.4 * rng.normal(size=(N, 1)), x(np.arange(50) / 50).mean(axis=1)[:, None]
    curves = curves_from(
        t,
        x=x(t) + shared + noise(),
        proxy=0.8 * x(t) + 0.6 * other(t) + noise(),
        now=(1 - 2 * t) * x(t) + level + shared + noise(),
        later=x(t - 0.2) + level + noise(),
        whole=(1 + t) * average + level + noise(),
        apart=level + shared + noise(),
    )
    return hdfda.fit(curves), x, level, average


def test_noise_and_shared_errors_do_not_move_the_coefficient(study):
    model = study[0]
    table = hdfda.concurrent(model, "now", "x").coefficient_table(simultaneous=True)
    assert error(table, lambda t: 1 - 2 * t) < 0.08
    assert share_covered(table, 1 - 2 * table["time"]) == 1
    assert (table["upper"] - table["lower"]).mean() < 0.4
    wide = model.curves.to_long().pivot_table("value", ["subject", "time"], "variable")
    assert np.polyfit(wide["x"], wide["apart"], 1)[0] > 0.15  # what least squares makes of them
    assert error(hdfda.concurrent(model, "apart", "x").coefficient_table(), np.zeros_like) < 0.08


def test_a_lag_takes_the_predictor_earlier(study):
    found = hdfda.concurrent(study[0], "later", "x", lag=0.2)
    assert_allclose(found.grid[[0, -1]], [0.2, 1])
    assert error(found.coefficient_table(), np.ones_like) < 0.1


def test_the_coefficient_is_that_of_equal_times_where_the_whole_curve_matters(study):
    model, x, level, average = study

    def slopes(t):
        return [np.polyfit(x(own)[:, 0], ((1 + own) * average + level)[:, 0], 1)[0] for own in t]

    assert error(hdfda.concurrent(model, "whole", "x").coefficient_table(), slopes) < 0.1


def test_a_well_measured_proxy_does_not_replace_a_noisy_cause(study):
    found = hdfda.concurrent(study[0], "now", ["x", "proxy"])
    assert found.selected.tolist() == ["x"]
    assert error(found.coefficient_table().query("variable == 'proxy'"), np.zeros_like) < 0.15


def test_selection_covariates_and_units():
    rng = np.random.default_rng(1)
    t, age = visits(rng, 100, 5), rng.normal(50, 10, (100, 1))
    true = {f"x{k}": waves(rng, 100)(t) + (k == 0) * age / 10 for k in range(10)}
    true["y"] = true["x0"] - t * true["x1"] + 0.05 * age
    seen = {name: own + 0.3 * rng.normal(size=t.shape) for name, own in true.items()}
    curves = curves_from(t, **seen | {"x1": 1000 * seen["x1"]})
    found = hdfda.concurrent(hdfda.fit(curves, "age", pd.DataFrame({"age": age[:, 0]})), "y")
    assert found.selected.tolist() == ["x0", "x1"]
    table = found.coefficient_table().set_index("variable")
    assert error(table.loc["x1"], lambda t: -t / 1000) < 1e-4
    assert (table.loc["x5", "estimate"] == 0).all()
    assert table.loc["x5", "upper"].between(0.005, 0.3).all()
    assert error(found.covariate_table(), lambda t: 0.05) < 0.015


@pytest.mark.parametrize("past_only", [False, True])
def test_a_whole_curve_is_predicted_with_its_intervals(study, past_only):
    model, _, level, average = study
    found = hdfda.regress_curve(model, "whole", "x", past_only)
    table = found.predict(model.curves.select(variables="x"))
    truth = ((1 + found.grid) * average + level).ravel()
    is_late = table["time"] > 0.8
    assert np.mean((table["fitted"] - truth)[is_late] ** 2) < 0.3 * truth[is_late].var()
    assert 0.88 < share_covered(table, truth) < 0.99
    surface = found.coefficient_table()
    assert (surface["predictor_time"] <= surface["time"] + 1e-9).all() == past_only
    last = surface.query("time == 1")
    assert_allclose(np.trapezoid(last["estimate"], last["predictor_time"]), 2, atol=0.25)


@pytest.mark.slow
def test_a_prediction_from_the_past_uses_no_later_observation(study):
    model, curves = study[0], study[0].curves.select(range(20), ["x", "proxy"])
    at = pd.MultiIndex.from_product([range(20), [0, 0.5]], names=["subject", "time"]).to_frame(
        False
    )
    for past_only in (True, False):
        found = hdfda.regress_curve(model, "whole", ["x", "proxy"], past_only)
        both = (found.predict(at, own)["fitted"] for own in (curves, curves.select(times=(0, 0.5))))
        assert np.allclose(*both) == past_only


def test_the_correlation_changes_sign_and_ignores_shared_errors(study):
    model, x, level, _ = study
    table = hdfda.correlate(model, ["x", "now", "apart"]).table()
    assert table[["lower", "upper"]].abs().max(axis=None) <= 1
    pair = table.query("variable_1 == 'x' and variable_2 == 'now'")
    truth = [np.corrcoef(x(t).T, (1 - 2 * t) * x(t).T + level.T)[0, 1] for t in pair["time"]]
    assert error(pair, lambda _: truth) < 0.2
    assert pair["lower"].iloc[5] > 0.5 > -0.5 > pair["upper"].iloc[-5]
    assert error(table.query("variable_1 == 'x' and variable_2 == 'apart'"), np.zeros_like) < 0.2


def test_a_correlation_of_lognormal_curves_follows_the_closed_form():
    rng = np.random.default_rng(0)
    t, levels = visits(rng, 300, 5), rng.multivariate_normal([0, 0], [[1, -0.8], [-0.8, 1]], 300)
    a, b = np.exp(0.7 * (levels.T[..., None] + 0.3 * rng.normal(size=(2, 300, 5))))
    found = hdfda.correlate(hdfda.fit(curves_from(t, a=a, b=b)))
    assert_allclose(found.table(scale="latent")["estimate"].mean(), -0.8, atol=0.06)
    assert_allclose(found.table()["estimate"].mean(), np.expm1(-0.392) / np.expm1(0.49), atol=0.07)


def test_albumin_falls_with_bilirubin_and_the_band_widens(pbcseq):
    model = hdfda.fit(pbcseq.select(variables=["albumin", "bili"]).log("bili"))
    table = hdfda.concurrent(model, "albumin", "bili").coefficient_table()
    assert table.query("time < 3653")[["lower", "upper"]].stack().between(-0.45, -0.1).all()
    widths = (table["upper"] - table["lower"]).to_numpy()
    assert widths[-1] > 2 * widths[10]


@pytest.mark.parametrize("kind", ["yes/no", "count", "censored", "replicated"])
def test_every_kind_of_value_shows_its_one_link(kind):
    model = hdfda.fit(curves_of_kind(kind, n=100))
    found = hdfda.concurrent(model, "a")
    assert found.selected.tolist() == ["b"]
    assert np.isfinite(found.predict()[["lower", "upper"]]).all(axis=None)
    assert hdfda.correlate(model).summary().iloc[0].tolist()[:2] == ["a", "b"]


def test_the_errors_are_those_of_the_dense_formula():
    rng = np.random.default_rng(0)
    x, y, prior = rng.normal(size=(120, 3)), rng.normal(size=120), np.array([1e4, 0.01, 0.5])
    solution = Solution(x, y, np.arange(0, 120, 4), x.T @ x, prior)
    covariance = np.linalg.inv(x.T @ x + np.diag(1 / prior))
    assert_allclose(solution.estimate, covariance @ x.T @ y)
    left = (y - x @ solution.estimate).reshape(30, 4)
    for own, residuals, influence in zip(
        x.reshape(30, 4, 3), left, solution.influence, strict=True
    ):
        values, axes = np.linalg.eigh(np.eye(4) - own @ covariance @ own.T)
        exact = covariance @ own.T @ (axes / np.sqrt(values) @ axes.T) @ residuals
        assert_allclose(influence, exact, atol=2e-5)


def test_requests_that_cannot_be_met_say_why(study):
    model = study[0]
    table = model.curves.to_long().query("variable in ['x', 'now']")
    apart = hdfda.fit(
        hdfda.Curves.from_long(table[(table["time"] > 0.5) == (table["variable"] == "x")])
    )
    for ask, message in [
        (lambda: hdfda.concurrent(model, "now", ["x", "now"]), "among its own predictors"),
        (lambda: hdfda.regress_curve(model, "now", "now"), "among its own predictors"),
        (lambda: hdfda.concurrent(apart, "now", "x"), "never overlap"),
        (lambda: hdfda.concurrent(model, "now", "x", lag=1), "The lag is 1"),
        (lambda: hdfda.concurrent(model, "now", "x", lag="1"), "lag must be a number"),
        (lambda: hdfda.regress_curve(apart, "now", "x", past_only=True), "must start before"),
        (lambda: hdfda.correlate(apart), "overlap in time"),
        (lambda: hdfda.concurrent(model, "now", []), "no predictor"),
        (lambda: hdfda.concurrent(model, "nwo", "x"), "Did you mean 'now'"),
    ]:
        with pytest.raises(hdfda.HdfdaError, match=message):
            ask()
    assert hdfda.regress_curve(apart, "x", "now", past_only=True).grid[0] > 0.5
