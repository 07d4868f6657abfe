"""The objective, its gradient and the posterior, against the dense twin."""

from functools import cache
from typing import NamedTuple

import dense_model
import numpy as np
import pandas as pd
import pytest
from model_designs import fit, rows_at, table_of
from numpy.testing import assert_allclose
from scipy import stats

from hdfda.model import kalman
from hdfda.model import objective as constants
from hdfda.model.estimation import estimate
from hdfda.model.families import Count, Poisson
from hdfda.model.likelihood import score
from hdfda.model.objective import estimates_at, evaluate, solve, split
from hdfda.model.posterior import signal_at
from hdfda.model.priors import Priors

CASES = ["gaussian", "lognormal", "binary", "ordinal", "count", "mostly zero", "rounded"]
CASES += ["limits", "design", "long"]


class Case(NamedTuple):
    seen: object
    objective: object
    warping: object
    point: np.ndarray

    @property
    def latent(self):
        return estimates_at(self.objective, self.point).latent()

    @property
    def at_nodes(self):
        return self.warping.at(split(self.objective, self.point)[2])

    @property
    def transformation(self):
        return self.warping.transformation(split(self.objective, self.point)[2])


@cache
def case(name):
    """A fit with factors and changing variances, and a point beside its maximum."""
    kind = {"limits": "lognormal", "design": "gaussian", "long": "gaussian"}.get(name, name)
    table, options = (
        table_of(kind, n=70, T=16 if name == "design" else 7, slope=3.0).sample(
            frac=0.8, random_state=0
        ),
        {},
    )
    if name == "long":  # over several segments of the filter, and of unequal lengths
        table = table_of(kind, n=9, T=300, slope=3.0)
        table = table[table["time"] < 1.05 - 0.1 * table["subject"]]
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
    last = estimate([(posterior.seen, posterior.output.family)], 200)
    objective, point = last.objective, last.maximum.point
    if name == "design":  # let the processes' scale change as the error's does
        priors, coordinates = objective.priors, split(objective, point)[3]
        first, rest = priors.where(priors.owners == 0), priors.where(priors.owners > 1)
        second = first._replace(owners=first.owners + 1)
        parts = coordinates[priors.owners == 0], second.owners, coordinates[priors.owners > 1]
        point = np.concatenate([point[: -len(coordinates)], *parts])
        priors = Priors(*map(np.concatenate, zip(first, second, rest, strict=True)))
        objective = objective._replace(priors=priors)
    nudge = 0.1 * np.random.default_rng(0).normal(size=len(point))
    return Case(last.seen, objective, last.warping, point + nudge)


def value_at(objective, point):
    """As the compiled optimiser sees it, before its first step."""
    return solve(objective, point[None], np.eye(len(point)), point, 0.0, 0)[0].value


def test_the_cases_exercise_every_part_of_the_model():
    latents = [case(name).latent for name in CASES]
    assert any(own.n_between for own in latents)
    assert any(len(own.factors) > own.n_between for own in latents)
    assert any(own.functions[0].any() for own in latents)
    assert any(own.functions[1].any() for own in latents)
    assert {type(case(name).warping.family) for name in ("count", "rounded")} == {Poisson, Count}
    assert {own.tails > 0 for own in latents} == {False, True}
    assert case("long").seen.sample.counts.max() > 256


def test_no_kind_of_data_needs_a_compilation_of_its_own():
    for name in CASES:
        own = case(name)
        own.seen.whitened(own.latent, own.transformation, own.seen.regressors(1))
    for function in (solve, score, kalman.gradient, kalman.whiten):
        assert len(function.dispatcher.signatures) <= 1


@pytest.mark.parametrize("name", CASES)
def test_the_objective_is_the_dense_log_likelihood_plus_the_stated_priors(name):
    seen, objective, warping, point = own = case(name)
    logs, logits, bends, coordinates = split(objective, point)
    expected = dense_model.log_likelihood(seen, own.latent, warping.nodes, own.at_nodes)
    expected += constants.NOISE_LIFT * logs[0] + constants.LIFT * logs[1:].sum()
    expected -= np.sum((np.exp(logs) / 5) ** 2) / 2 + bends @ bends / 2
    expected -= np.sum(((logits - objective.bounded.centres) / 1.5) ** 2) / 2
    expected -= (1 - objective.priors.shares) @ coordinates**2 / 2
    assert_allclose(value_at(objective, point), expected, rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_the_objectives(name):
    _, objective, _, point = case(name)
    steps = 1e-5 * np.eye(len(point))
    rises = [value_at(objective, point + h) - value_at(objective, point - h) for h in steps]
    assert_allclose(evaluate(objective, point)[1], np.divide(rises, 2e-5), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", ["design", "long"])
def test_white_columns_have_the_dense_information(name):
    seen, latent = case(name).seen, case(name).latent
    columns = np.random.default_rng(0).normal(size=(len(seen.sample), 3))
    white = columns.copy()
    kalman.whiten(*seen.filter_input(latent, case(name).transformation), white)
    for i, times, replicate, _ in dense_model.subjects(seen):
        _, shape, noise = dense_model.moments(seen.basis, latent, seen.terms[i], times, replicate)
        x, w = (own[seen.sample.subject == i] for own in (columns, white))
        assert_allclose(w.T @ w, x.T @ np.linalg.solve(shape + np.diag(noise), x), atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_is_the_dense_one(name):
    seen, latent, transformation = case(name).seen, case(name).latent, case(name).transformation
    for i, times, replicate, ends in list(dense_model.subjects(seen))[
        : 2 if name == "long" else 12
    ]:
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
    own, errors = case("binary"), []
    seen, latent = own.seen, own.latent
    for i, times, replicate, ends in list(dense_model.subjects(seen))[:20]:
        mean, covariance, noise = dense_model.moments(seen.basis, latent, [1], times, replicate)
        lower, upper = dense_model.mapped(ends, own.warping.nodes, own.at_nodes)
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
    transformation = case(name).transformation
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
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.05, 0.95])
    counts = rng.poisson(2 * np.exp(rng.normal(mean, deviation, 400_000)))
    latent = mean + deviation * stats.norm.ppf(shares)[:, None]
    found = case("count").transformation.observed(latent, 0.9, np.array([2.0]))[:, 0]
    assert np.all(np.mean(counts[:, None] <= found, axis=0) > shares - 0.005)
    assert np.all(np.mean(counts[:, None] < found, axis=0) < shares + 0.005)
