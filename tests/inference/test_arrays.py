"""Sandwiches, scans and shared variances, against closed forms and plain simulation."""

import numpy as np
import pytest
from scipy import stats

from hdfda.inference.moderation import moderated
from hdfda.inference.sandwich import Sandwich
from hdfda.inference.scan import scan


@pytest.mark.parametrize("are_scores", [False, True])
def test_two_groups_get_the_variance_and_freedom_of_welch(are_scores):
    x = np.arange(30) < 8
    y = np.random.default_rng(0).normal(size=30) * np.where(x, 3, 1) + 5 * x
    fitted = np.linalg.qr(np.column_stack([np.ones(30), x]))[0][:, : 2 - are_scores]
    weights, traits = np.where(x, 1 / 8, -1 / 22)[:, None], np.column_stack([np.ones(30), x])
    residuals = y - fitted @ (y @ fitted)
    found = Sandwich.of(weights, fitted, residuals, np.arange(30), traits, are_scores)
    variance, freedom = found.variances(0.0)
    welch = stats.ttest_ind(y[x], y[~x], equal_var=False)
    assert y @ weights / np.sqrt(variance) == pytest.approx(welch.statistic)
    assert freedom == pytest.approx(welch.df)


@pytest.mark.parametrize("z", [0.5, 2.0, 5.0, 12.0])
def test_copies_of_one_statistic_keep_its_p_value_however_small(z):
    statistic, p_value = scan(np.full(3, z), np.ones((1, 3)), np.array([0.2, 0.3, 0.5]))
    assert statistic == pytest.approx(z**2)
    assert p_value == pytest.approx(2 * stats.norm.sf(z), rel=0.15, abs=0)


@pytest.mark.parametrize("share", [0.3, 0.05, 0.003])
def test_a_scan_agrees_with_plain_simulation(share):
    rng = np.random.default_rng(1)
    root, chances = rng.normal(size=(5, 12)) + 0.5, rng.dirichlet(np.ones(12))
    root /= np.linalg.norm(root, axis=0)
    draws = rng.normal(size=(200_000, 5)) @ root
    z = draws[np.argsort(-np.exp(0.4 * draws**2) @ chances)[int(share * len(draws))]]
    orthogonal = np.linalg.svd(root)[0].T @ root
    assert scan(z, orthogonal, chances)[1] == pytest.approx(share, rel=0.12)


@pytest.mark.parametrize(("scatter", "least", "most"), [(0.0, 50, 81), (3.0, 10, 11)])
def test_variances_are_shared_as_far_as_variables_are_alike(scatter, least, most):
    rng = np.random.default_rng(2)
    logs = 5 * rng.normal(size=(400, 1)) + np.arange(8) + scatter * rng.normal(size=(400, 8))
    seen = np.exp(logs) * rng.chisquare(10, logs.shape) / 10
    variances, freedom = moderated(seen, np.full(logs.shape, 10.0), np.ones(logs.shape))
    assert least < freedom.mean() < most
    # They are as precise as their degrees of freedom say.
    assert np.var(np.log(variances) - logs) == pytest.approx(2 / (freedom.mean() - 1), rel=0.3)
