"""Families, convergence, invariance and refusals."""

import dataclasses
import doctest

import numpy as np
import pandas as pd
import pytest
from model_designs import KINDS, fit, fit_array, lines, rows_at, table_of
from numpy.testing import assert_allclose

import hdfda
from hdfda.model import estimation, optimiser

FAMILIES = {"gaussian": "continuous", "lognormal": "continuous", "mostly zero": "continuous"}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_value_gets_its_family(kind):
    row = fit(table_of(kind, n=150)).summary().iloc[0]
    assert row["family"] == FAMILIES.get(kind, kind.replace("rounded", "count"))
    assert row["converged"]
    if kind == "gaussian":
        assert row["transformation"] == "identity"
    if kind == "lognormal":
        assert abs(float(row["transformation"].removeprefix("power "))) < 0.1


@pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")
def test_a_far_stricter_optimiser_moves_no_covariance_by_a_hundredth(pbcseq, monkeypatch):
    def covariances():
        return np.array([own.model.covariance() for own in hdfda.fpca(smoothed)])

    smoothed = hdfda.smooth(pbcseq)
    usual = covariances()
    monkeypatch.setattr(estimation, "_TOLERANCE", 1e-8)
    changes = np.linalg.norm(covariances() - usual, axis=(1, 2)) / np.linalg.norm(
        usual, axis=(1, 2)
    )
    assert 0 < changes.max() < 0.01


def test_the_optimiser_rises_at_every_step_to_rosenbrocks_maximum():
    from scipy.optimize import rosen, rosen_der

    def ascend(iterations):
        settings = np.array([[-1.2, 1.0]]), np.eye(2), np.full(2, np.inf), 1e-10, iterations
        return optimiser.maximise(lambda _, x: (-rosen(x), -rosen_der(x)), None, *settings)

    path = [ascend(iterations) for iterations in range(1, 20)]
    assert np.all(np.diff([own.value for own in path]) > 0)
    assert not any(own.converged for own in path)
    assert ascend(200).converged
    assert_allclose(ascend(200).point, 1, atol=1e-5)


@pytest.mark.parametrize("kind", ["gaussian", "lognormal", "ordinal"])
def test_row_order_time_origin_and_units_change_nothing(kind):
    table, at = table_of(kind), rows_at(range(5), [0.2, 0.8])
    columns = ["fitted", "median", "lower", "upper"]
    expected = fit(table).predict(at)[columns]
    assert fit(table.sample(frac=1, random_state=0)).predict(at)[columns].equals(expected)
    days = fit(table.assign(time=365 * table["time"] + 2_450_000))
    assert_allclose(
        days.predict(at.assign(time=365 * at["time"] + 2_450_000))[columns], expected, 1e-5
    )
    for unit in (1e-100, 1e80):
        scaled = fit(table.assign(value=unit * table["value"])).predict(at)[columns]
        assert_allclose(scaled / unit, expected, rtol=1e-5)
    if kind == "gaussian":
        assert_allclose(
            fit(table.assign(value=table["value"] - 50)).predict(at)[columns] + 50,
            expected,
            atol=1e-5,
        )


def test_parameters_do_not_grow_with_the_subjects():
    def size(value):
        if dataclasses.is_dataclass(value):
            return sum(size(getattr(value, own.name)) for own in dataclasses.fields(value))
        return np.size(value)

    small, large = (size(fit(table_of("lognormal", n)).parameters[0]) for n in (500, 5000))
    assert large < 1.5 * small


@pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")
@pytest.mark.parametrize("seed", range(40))
def test_any_small_awkward_data_give_ordered_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n, T = rng.choice([2, 3, 5, 12]), rng.choice([1, 2, 3, 8])
    times = [rng.random((n, T)), rng.integers(3, size=(n, T)), rng.lognormal(0, 3, (n, T))][
        seed % 3
    ]
    latent = rng.normal(size=(n, 1)) + rng.choice([0, 0.01, 1]) * rng.normal(size=(n, T))
    model = fit_array(list(KINDS.values())[seed % len(KINDS)](latent, rng), times)
    at = model.screening.curves.to_long()
    for rows in [model.predict(at, interval="observation"), model.predict(at, derivative=1)]:
        assert np.isfinite(rows[["fitted", "median", "lower", "upper"]]).all(axis=None)
        assert (rows["lower"] <= rows["upper"]).all()
    bands = model.mean_bands(simultaneous=True)
    assert bands["mean"].between(bands["lower"] - 1e-9, bands["upper"] + 1e-9).all()
    assert model.summary()["converged"].all()


def two_variables():
    return pd.concat([table_of(kind).assign(variable=kind) for kind in ("count", "gaussian")])


@pytest.mark.parametrize("family", ["count", "binary", "ordinal"])
def test_a_wrong_family_is_named_and_the_others_go_on(family):
    message = rf"'gaussian' was not fitted: the {family} family takes .* subject \d+ has"
    with pytest.warns(hdfda.HdfdaWarning, match=message):
        model = fit(two_variables(), family={"gaussian": family})
    assert model.mean_bands()["variable"].unique().tolist() == ["count"]
    assert hdfda.fpca(model).summary()["components"].gt(0).tolist() == [True, False]
    with pytest.raises(hdfda.DataError, match="Cannot predict variable 'gaussian': not fitted"):
        model.predict(rows_at([0], [0.5]).assign(variable="gaussian"))


def test_a_new_value_outside_its_family_is_named_and_not_used():
    table = table_of("binary")
    model, new, at = fit(table), table.query("subject == 0"), rows_at([0], [0.5])
    spoilt = hdfda.Curves.from_long(pd.concat([new, at.assign(value=0.5)]))
    with pytest.warns(
        hdfda.HdfdaWarning, match=r"binary, and cannot be 0\.5, as it is for subject 0"
    ):
        found = model.predict(at, spoilt)
    assert_allclose(found["fitted"], model.predict(at)["fitted"])


def test_a_dial_may_go_past_the_settings_that_were_seen():
    table = table_of("gaussian")
    table["value"] = np.ceil(20 * table["value"].rank(pct=True))
    model, at = fit(table, family="ordinal"), rows_at([0], [0.5])
    lowest, lower = (
        model.predict(at, hdfda.Curves.from_long(at.assign(value=own))) for own in (1, 0)
    )
    assert_allclose(lower["fitted"], lowest["fitted"])


def test_a_fit_that_did_not_converge_says_so():
    with pytest.warns(hdfda.HdfdaWarning, match="did not converge within max_iterations=1,"):
        model = fit(two_variables(), max_iterations=1)
    assert not model.summary()["converged"].any()
    assert "2 fits did not converge" in repr(model)


COVARIATES = pd.DataFrame({"x": np.arange(40.0), "one": 1, "gap": [np.nan, *range(39)]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson"}, "Unknown family 'poisson'"),
        ({"family": {"z": "count"}}, "no variable 'z'"),
        ({"breaks": 7}, "breaks must be times from"),
        ({"depth": "reads"}, "no variable 'reads'"),
        ({"covariates": COVARIATES}, "need a formula"),
        ({"formula": "x"}, "The curves have no covariates"),
        ({"formula": "y ~ x", "covariates": COVARIATES}, "no response"),
        ({"formula": "x - 1", "covariates": COVARIATES}, "no intercept"),
        ({"formula": "xx", "covariates": COVARIATES}, "Did you mean 'x'"),
        ({"formula": "x + one", "covariates": COVARIATES}, "'one' is constant"),
        ({"formula": "gap", "covariates": COVARIATES}, "'gap' is missing for subject 0"),
        ({"formula": "print(x)", "covariates": COVARIATES}, "Add it to covariates"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(options, message):
    times, values = lines(40)
    with pytest.raises(hdfda.HdfdaError, match=message):
        fit_array(values, times, **options)


@pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")
def test_the_docstrings_example_runs():
    (example,) = doctest.DocTestFinder().find(hdfda.fit)
    assert doctest.DocTestRunner().run(example) == (0, 3)
