"""Conditioning across variables, against Gaussian algebra on the raw observations."""

import numpy as np
import pytest
from designs import ragged_curves
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import hdfda
from hdfda.components.joint import groups, signals
from hdfda.components.joint.correlations import estimate_correlations
from hdfda.components.joint.groups import Group, find_groups
from hdfda.components.joint.model import borrow
from hdfda.components.joint.signals import Signals
from hdfda.components.linear import CurveModel
from hdfda.simulation.design import EIGENVALUES, observe, true_basis, true_mean

GRID = np.linspace(0, 1, 41)


@pytest.fixture
def _gaussian(monkeypatch):
    """Turn off the guards against heavy tails, which leaves plain Gaussian conditioning."""
    monkeypatch.setattr(signals, "_LEAST_RELIABILITY", 1e-11)
    monkeypatch.setattr(signals, "_MOST_EXCESS", 1e9)
    monkeypatch.setattr(signals, "_FREEDOM", 1e15)
    monkeypatch.setattr(signals, "COUPLED", 3)


def cosine_model(size, unit):
    functions = np.cos(np.pi * np.outer(np.arange(size), GRID))
    return CurveModel(GRID, unit * GRID, unit**2 / np.arange(1, size + 1), functions, 0.3 * unit**2)


def random_correlation(rng, p, d):
    axes = [np.linalg.qr(rng.normal(size=(p * d + 2, d)))[0] for _ in range(p)]
    return np.hstack(axes).T @ np.hstack(axes)


def stacked_prior(models, correlation, d):
    """The covariance of all the scores, and which of them are coupled."""
    spreads = np.sqrt(np.concatenate([model.eigenvalues for model in models]))
    order = np.concatenate([np.arange(len(model.eigenvalues)) for model in models])
    real = np.concatenate([np.arange(d) < len(model.eigenvalues) for model in models])
    full = np.eye(len(spreads))
    full[np.ix_(order < d, order < d)] = correlation[np.ix_(real, real)]
    return full * np.outer(spreads, spreads), order < d


def one_subject(models, samples, i):
    """The design matrix, residuals, variables and times of a subject's observations."""
    owns = [sample.where(sample.subject == i) for sample in samples]
    pairs = list(zip(models, owns, strict=True))
    designs = [
        np.array([np.interp(s.times, GRID, f) for f in m.eigenfunctions]).T for m, s in pairs
    ]
    residuals = np.concatenate([s.values - np.interp(s.times, GRID, m.mean) for m, s in pairs])
    variable = np.repeat(np.arange(len(owns)), [len(own) for own in owns])
    return block_diag(*designs), residuals, variable, np.concatenate([s.times for s in owns])


@pytest.mark.usefixtures("_gaussian")
@pytest.mark.parametrize("seed", range(3))
def test_with_independent_errors_it_is_the_exact_posterior(seed):
    curves = ragged_curves(seed)
    models = [cosine_model(5, 1.0), cosine_model(2, 3.0), cosine_model(4, 0.5)]
    samples = [curves.sample(j) for j in range(3)]
    group = Group(np.arange(3), random_correlation(np.random.default_rng(seed), 3, 3), np.eye(3))
    borrowed = borrow(models, [group], samples)
    prior, _ = stacked_prior(models, group.score_correlation, 3)
    noise = np.array([model.noise_variance for model in models])
    at = block_diag(*(model.eigenfunctions[:, 10] for model in models))
    assert (curves.counts == 0).any()
    for i in range(len(curves.subjects)):
        design, residuals, variable, _ = one_subject(models, samples, i)
        gain = (
            prior @ design.T @ np.linalg.inv(design @ prior @ design.T + np.diag(noise[variable]))
        )
        assert_allclose(np.hstack([own.scores[i] for own in borrowed]), gain @ residuals, atol=1e-5)
        joint = block_diag(
            *(
                own.covariance(model.posterior(sample).covariance)[i]
                for own, model, sample in zip(borrowed, models, samples, strict=True)
            )
        )
        errors = np.diag(at @ joint @ at.T)
        assert_allclose(errors, np.diag(at @ (prior - gain @ design @ prior) @ at.T), atol=1e-5)


@pytest.mark.usefixtures("_gaussian")
def test_with_shared_errors_it_is_the_best_linear_use_of_the_separate_fits():
    curves, rng = ragged_curves(5), np.random.default_rng(5)
    models = [cosine_model(3, 1.0), cosine_model(3, 2.0), cosine_model(3, 0.5)]
    samples = [curves.sample(j) for j in range(3)]
    group = Group(np.arange(3), random_correlation(rng, 3, 3), random_correlation(rng, 3, 1))
    borrowed = borrow(models, [group], samples)
    prior, _ = stacked_prior(models, group.score_correlation, 3)
    sd = np.sqrt([model.noise_variance for model in models])
    for i in range(len(curves.subjects)):
        design, residuals, variable, times = one_subject(models, samples, i)
        same_time, same_variable = times[:, None] == times, variable[:, None] == variable
        repeats = np.sum(same_time & same_variable, axis=1)
        shared = group.error_correlation[variable][:, variable] / np.sqrt(
            np.outer(repeats, repeats)
        )
        errors = np.where(same_variable, np.eye(len(times)), shared * same_time)
        total = design @ prior @ design.T + errors * np.outer(sd[variable], sd[variable])
        separate = design.T @ np.linalg.inv(total * same_variable)
        inverse = np.linalg.pinv(separate @ total @ separate.T, 1e-12, hermitian=True)
        best = prior @ design.T @ separate.T @ inverse @ separate @ residuals
        assert_allclose(np.hstack([own.scores[i] for own in borrowed]), best, atol=1e-4)


@pytest.mark.parametrize(("signal", "noise"), [(0.0, 0.0), (0.7, 0.0), (0.0, 0.7), (-0.5, 0.5)])
def test_correlation_of_curves_is_told_from_that_of_errors(signal, noise):
    n, rng = 1500, np.random.default_rng(0)

    def pair(rho, size):
        return rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (n, size)).mT

    clean = observe(pair(signal, 4) * np.sqrt(EIGENVALUES), 6, rng, True, 0.0)
    errors = 0.5 * pair(noise, 6).transpose(1, 0, 2).reshape(2, -1)
    samples = [clean.sample(j).with_values(clean.sample(j).values + errors[j]) for j in range(2)]
    grid = np.linspace(0, 1, 101)
    models = [CurveModel(grid, true_mean(grid), EIGENVALUES, true_basis(grid), 0.25)] * 2
    scores, errors = estimate_correlations(models, Signals.of(models, samples), np.ones((n, 2)))
    assert_allclose(scores, np.kron([[1, signal], [signal, 1]], np.eye(4)), atol=0.08)
    assert errors[0, 1] == pytest.approx(noise, abs=0.08)


def test_a_relation_between_different_components_is_found():
    n, rng = 1000, np.random.default_rng(1)
    standard = rng.normal(size=(n, 2, 4))
    standard[:, 1, 1] = 0.8 * standard[:, 0, 0] + 0.6 * standard[:, 1, 1]
    curves = observe(standard * np.sqrt(EIGENVALUES), 8, rng, False, 0.5)
    models = [CurveModel(GRID, true_mean(GRID), EIGENVALUES, true_basis(GRID), 0.25)] * 2
    own = Signals.of(models, [curves.sample(j) for j in range(2)])
    truth = np.zeros((4, 4))
    truth[0, 1] = 0.8
    assert_allclose(
        estimate_correlations(models, own, np.ones((n, 2)))[0][:4, 4:], truth, atol=0.15
    )


def test_many_variables_are_grouped_along_their_links(monkeypatch):
    monkeypatch.setattr(groups, "LARGEST_GROUP", 8)
    rng = np.random.default_rng(0)
    standard = 0.3 * rng.normal(size=(60, 12, 4)) + np.tile(rng.normal(size=(60, 3, 4)), (1, 4, 1))
    curves = observe(standard * np.sqrt(EIGENVALUES), 8, rng, False, 0.5)
    found = find_groups(hdfda.fpca(hdfda.smooth(curves), refine=False).components)
    assert [group.tolist() for group in found] == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]


def test_subjects_with_one_design_share_the_work_and_get_what_each_would_alone():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 3, 6))
    values[8:, 1, :2] = np.nan
    curves = hdfda.Curves.from_array(values, np.linspace(0, 1, 6))
    models, samples = [cosine_model(3, 1.0)] * 3, [curves.sample(j) for j in range(3)]
    designs = Signals.of(models, samples).by_design()
    assert len(designs) < 12
    assert all(max(own) < 8 or min(own) >= 8 for own in designs)
    group = Group(np.arange(3), random_correlation(rng, 3, 3), random_correlation(rng, 3, 1))
    together = borrow(models, [group], samples)
    for i in range(12):
        alone = borrow(models, [group], [curves.select([i]).sample(j) for j in range(3)])
        for one, every in zip(alone, together, strict=True):
            assert_allclose(one.scores[0], every.scores[i], atol=1e-12)
            assert_allclose(one.reductions[0], every.reductions[i], atol=1e-12)
