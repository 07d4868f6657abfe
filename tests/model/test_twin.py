"""The objective, its gradient and the posterior, against the dense twin."""

from dataclasses import replace
from functools import cache

import dense_model
import numpy as np
import pandas as pd
import pytest
from model_designs import fit, rows_at, table_of
from numpy.testing import assert_allclose
from scipy import stats

from hdfda.model import objective as constants
from hdfda.model.estimation import estimate
from hdfda.model.families import Count, Poisson
from hdfda.model.posterior import signal_at

CASES = ["gaussian", "lognormal", "binary", "ordinal", "count", "mostly zero", "rounded"]
CASES += ["limits", "design"]


@cache
def case(name):
    """A fit with factors and changing variances, and a point beside its maximum."""
    kind = {"limits": "lognormal", "design": "gaussian"}.get(name, name)
    table, options = (
        table_of(kind, n=70, T=16 if name == "design" else 7, slope=3.0).sample(
            frac=0.8, random_state=0
        ),
        {},
    )
    if name == "limits":
        table["censored"] = -1 * (table["value"] < 0.4)
        table["value"] = table["value"].clip(lower=0.4)
    if name == "design":
        rng = np.random.default_rng(0)
        table["replicate"] = rng.integers(2, size=len(table))
        own, of_replicate = rng.normal(size=70), rng.normal(size=(70, 2))
        table["value"] += 4 * own[table["subject"]] * np.sin(9 * table["time"] ** 2)
        bump = 6 * np.exp(-60 * (table["time"] - 0.3) ** 2)
        table["value"] += bump * of_replicate[table["subject"], table["replicate"]]
        table["value"] += rng.normal(scale=2 * table["time"])
        options = {"formula": "x", "covariates": pd.DataFrame({"x": range(70)}), "breaks": 0.5}
    posterior = fit(table, **options).cohort().posterior(0)
    objective, maximum = estimate([(posterior.seen, posterior.output.family)], 200)
    if name == "design":  # let the processes' scale change as the error's does
        priors = objective.priors
        cut = sum(map(len, objective.split(maximum.point)[:3])) + len(priors[0].shares)
        point = np.delete(maximum.point, range(cut, cut + len(priors[1].shares)))
        maximum = maximum._replace(point=np.insert(point, cut, np.ones(len(priors[0].shares))))
        objective = replace(objective, priors=[priors[0], priors[0], *priors[2:]])
    nudge = 0.1 * np.random.default_rng(0).normal(size=len(maximum.point))
    return objective, maximum.point + nudge


def test_the_cases_exercise_every_part_of_the_model():
    latents = [objective.latent(point) for objective, point in map(case, CASES)]
    assert any(own.n_between for own in latents)
    assert any(len(own.factors) > own.n_between for own in latents)
    assert any(own.functions[0].any() for own in latents)
    assert any(own.functions[1].any() for own in latents)
    assert {case(name)[0].warping.family.__class__ for name in ("count", "rounded")} == {
        Poisson,
        Count,
    }
    assert {own.tails > 0 for own in latents} == {False, True}


@pytest.mark.parametrize("name", CASES)
def test_the_objective_is_the_dense_log_likelihood_plus_the_stated_priors(name):
    objective, point = case(name)
    logs, logits, bends, coordinates = objective.split(point)
    warping, seen = objective.warping, objective.likelihood.observations
    expected = dense_model.log_likelihood(
        seen, objective.latent(point), warping.nodes, warping.at(bends).latent
    )
    expected += constants.NOISE_LIFT * logs[0] + constants.LIFT * logs[1:].sum()
    expected -= np.sum((np.exp(logs) / 5) ** 2) / 2 + bends @ bends / 2
    expected -= np.sum(((logits - objective.bounded.centres) / 1.5) ** 2) / 2
    expected -= (1 - np.concatenate([own.shares for own in objective.priors])) @ coordinates**2 / 2
    assert_allclose(objective(point)[0], expected, rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_the_objectives(name):
    objective, point = case(name)
    steps = 1e-5 * np.eye(len(point))
    expected = [(objective(point + h)[0] - objective(point - h)[0]) / 2e-5 for h in steps]
    assert_allclose(objective(point)[1], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_is_the_dense_one(name):
    objective, point = case(name)
    seen, latent = objective.likelihood.observations, objective.latent(point)
    transformation = objective.warping.transformation(objective.split(point)[2])
    for i, times, replicate, ends in list(dense_model.subjects(seen))[:12]:
        asked = np.array([-0.1, 0.0, 0.37, times[0], 1.0])
        series = np.append(replicate, np.full(5, replicate[0]))
        prior = dense_model.moments(
            seen.basis, latent, seen.terms[i], np.append(times, asked), series
        )
        bounds = dense_model.mapped(ends[:2], transformation.nodes, transformation.latent)
        _, mean, covariance = dense_model.condition(*prior, *bounds, *ends[2:])
        which = None if seen.sample.replicate is None else series[-5:]
        found = signal_at(seen, latent, transformation, np.full(5, i), asked, which)
        assert_allclose(found.mean + found.deviation, mean[-5:], atol=1e-8)
        assert_allclose(found.variance, covariance.diagonal()[-5:], atol=1e-8)
        assert_allclose(found.noise, prior[2][-5:], rtol=1e-10)


def test_matching_moments_is_close_to_the_exact_probability_of_yes_no_values():
    objective, point = case("binary")
    seen, latent = objective.likelihood.observations, objective.latent(point)
    at_nodes, errors = objective.warping.at(objective.split(point)[2]).latent, []
    for i, times, replicate, ends in list(dense_model.subjects(seen))[:20]:
        mean, covariance, noise = dense_model.moments(seen.basis, latent, [1], times, replicate)
        lower, upper = dense_model.mapped(ends, objective.warping.nodes, at_nodes)
        signs, cuts = np.where(np.isinf(lower), 1, -1), np.where(np.isinf(lower), upper, lower)
        turned = (covariance + np.diag(noise)) * np.outer(signs, signs)
        exact = stats.multivariate_normal(signs * mean, turned, seed=i).cdf(signs * cuts)
        matched = dense_model.condition(mean, covariance, noise, lower, upper)[0]
        apart = stats.norm.logcdf(signs * (cuts - mean) / np.sqrt(turned.diagonal())).sum()
        errors.append([matched - np.log(exact), apart - np.log(exact)])
    matched, apart = np.mean(np.abs(errors), axis=0)
    assert matched < 0.05 * apart  # the error of ignoring the dependence


@pytest.mark.parametrize("name", CASES[:7])
def test_an_expected_value_is_the_integral_of_the_observed_one(name):
    objective, point = case(name)
    transformation = objective.warping.transformation(objective.split(point)[2])
    normal = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    for mean, deviation in [(-1.0, 0.3), (0.2, 1.0), (1.5, 0.5)]:
        expected = transformation.to_value(mean + deviation * normal).mean()
        found = transformation.expected(np.array([mean]), deviation**2)[0, 0]
        assert_allclose(found, expected, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["gaussian", "lognormal", "binary", "count", "replicates"])
def test_derivatives_are_those_of_the_fitted_curves(name):
    table = table_of(name.replace("replicates", "lognormal"), 80, 8, slope=2.0, mean=np.sin)
    table["time"] = 100 + 30 * table["time"]
    table["value"] *= (
        1
        if name != "lognormal"
        else np.exp(np.random.default_rng(0).normal(scale=table["time"] / 20 - 5))
    )
    if name == "replicates":
        table["replicate"] = np.arange(len(table)) % 2
    model, at = fit(table), rows_at(range(6), [103.3, 115.1, 127.9])
    for rows in [at, at.assign(replicate=1)][: 1 + (name == "replicates")]:
        later, earlier = (model.predict(rows.assign(time=rows["time"] + h)) for h in (1e-3, -1e-3))
        found = model.predict(rows, derivative=1)
        for column in ("fitted", "median"):
            expected = (later[column] - earlier[column]) / 2e-3
            assert_allclose(found[column], expected, rtol=1e-3, atol=1e-5)
        assert (found["lower"] < found["fitted"]).all()
        assert (found["fitted"] < found["upper"]).all()


@pytest.mark.parametrize(
    ("mean", "deviation"), [(-3, 0.2), (-3, 2.5), (0.5, 0.6), (6, 0.01), (6, 1)]
)
def test_the_limits_of_a_poisson_count_are_those_of_simulated_ones(mean, deviation):
    objective, _ = case("count")
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.05, 0.95])
    counts = rng.poisson(2 * np.exp(rng.normal(mean, deviation, 400_000)))
    latent = mean + deviation * stats.norm.ppf(shares)[:, None]
    found = objective.warping.transformation([]).observed(latent, 0.9, np.array([2.0]))[:, 0]
    assert np.all(np.mean(counts[:, None] <= found, axis=0) > shares - 0.005)
    assert np.all(np.mean(counts[:, None] < found, axis=0) < shares + 0.005)
