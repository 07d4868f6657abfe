"""The losses against peers and finite differences, and the solver against its conditions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_support import need_r, rscript

from hdfda.solvers import group_lasso
from hdfda.solvers.losses import Cox, Multinomial, Squares
from hdfda.solvers.penalised import Penalties, Problem

N, SIZES = 90, np.array([1, 3, 2, 2])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X, start = rng.normal(size=(N, 8)), rng.integers(0, 3, N) * 1.0
    stop = start + np.ceil(4 * rng.exponential(np.exp(-X[:, 1])))  # with many ties
    return X, start, stop, rng.uniform(size=N) < 0.7


def losses(data, rows=slice(None)):
    X, start, stop, ends = (own[rows] for own in data)
    return {
        "squares": Squares(np.log(stop)),
        "classes": Multinomial(np.digitize(stop, [3, 6])),
        "cox": Cox(start, stop, ends, np.arange(len(X))),
    }


def unpenalised(problem):
    free = Penalties(*np.zeros((2, len(problem.sizes), 1)))
    B, converged = problem.solve(np.ones((len(problem.X), 1)), free, None, 1e-10, 1000)
    assert converged.all()
    return B, problem.freed(B, free, 1.0, 0.0)


@pytest.mark.parametrize("name", ["squares", "classes", "cox"])
def test_derivatives_and_subsets(data, name):
    loss, rng = losses(data)[name], np.random.default_rng(1)
    eta, step = rng.normal(size=(2, loss.n_predictors, N, 1))
    (up, after), (down, before) = (loss(eta + h * step, np.ones((N, 1))) for h in (1e-5, -1e-5))
    assert_allclose((up - down) / 2e-5, np.vdot((after + before) / 2, step), rtol=1e-6)
    assert_allclose((after - before) / 2e-5, loss.curvature(eta)(step), atol=1e-7)
    kept = np.arange(N) % 3 > 0
    total, gradient = loss(eta, kept[:, None] * 1.0)
    alone = losses(data, kept)[name](eta[:, kept], np.ones((kept.sum(), 1)))
    assert_allclose(total, alone[0])
    assert_allclose(gradient[:, kept], alone[1], atol=1e-12)


@pytest.mark.parametrize("name", ["squares", "classes", "cox"])
def test_each_fit_meets_its_own_optimality_conditions(data, name):
    X, loss = data[0], losses(data)[name]
    weights = (np.arange(N)[:, None] % 4 != np.arange(3)) * 1.0
    lasso = np.array([[0, 0, 0], [0.1, 0.01, 0.2], [0.15, 0.01, np.inf], [0.3, 0.01, 0.05]])
    ridge = np.tile([0, 0.5, 0], (4, 1))
    B, converged = Problem(X, SIZES, loss).solve(weights, Penalties(lasso, ridge), None, 1e-9, 999)
    assert converged.all()
    gradient, zeros = X.T @ loss(X @ B, weights)[1] / loss.count(weights), 0
    for (g, f), price in np.ndenumerate(lasso):
        own, slope = (each[:, np.repeat(np.arange(4), SIZES) == g, f] for each in (B, gradient))
        if own.any():
            assert_allclose(-slope, own * (price / np.linalg.norm(own) + ridge[g, f]), atol=1e-8)
        else:
            zeros += 1
            assert np.linalg.norm(slope) <= price
    assert 1 < zeros < 8


def test_squares_agree_with_the_exact_solver(data):
    X, y = data[0], np.log(data[2]) - np.log(data[2]).mean()
    penalties = Penalties(np.full((4, 1), 0.05), np.full((4, 1), 0.2))
    B = Problem(X, SIZES, Squares(y)).solve(np.ones((N, 1)), penalties, None, 1e-10, 999)[0]
    exact = group_lasso(X, y, SIZES, 0.05, ridge=0.2, tolerance=1e-14)
    assert_allclose(B.ravel(), exact.coefficients, atol=1e-6)


def test_a_block_that_was_left_out_is_freed_as_by_least_squares(data):
    X, y = data[0][:, :4], np.log(data[2])
    problem, penalties = (
        Problem(X, SIZES[:2], Squares(y)),
        Penalties(np.array([[0], [9.0]]), np.zeros((2, 1))),
    )
    B = problem.solve(np.ones((N, 1)), penalties, None, 1e-12, 99)[0]
    estimate, covariance = problem.freed(B, penalties, 2.0, 0.0)[1]
    assert_allclose(estimate, np.linalg.lstsq(X, y)[0][1:], atol=1e-8)
    assert_allclose(covariance, 2 * np.linalg.inv(X.T @ X)[1:, 1:], atol=1e-8)


def test_cox_agrees_with_r_under_ties_and_delayed_entry(data, tmp_path):
    need_r("survival")
    X, start, stop, ends = data
    table = pd.DataFrame(X).assign(start=start, stop=stop, event=ends * 1)
    table.to_csv(tmp_path / "rows.csv", index=False)
    code = """library(survival)
    fit <- coxph(Surv(start, stop, event) ~ ., read.csv("rows.csv"), control = coxph.control(1e-11))
    hazard <- max(basehaz(fit, centered = FALSE)$hazard)
    cat(format(c(coef(fit), diag(vcov(fit)), hazard), digits = 15))"""
    expected = np.array(rscript(code, tmp_path).split(), float)
    for copies in (1, 3):
        rows = np.tile(np.arange(N), copies)
        loss = Cox(start[rows], stop[rows], ends[rows], rows)
        B, freed = unpenalised(Problem(X[rows], SIZES, loss))
        variances = np.concatenate([own.diagonal() for _, own in freed])
        hazard = loss.baseline(X[rows] @ B.ravel()).sum()
        assert_allclose([*B.ravel(), *variances, hazard], expected, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", ["squares", "classes", "cox"])
def test_nearly_collinear_columns_are_finished_by_newton_steps(data, name):
    X = data[0] @ (np.geomspace(1, 1e-4, 8)[:, None] * np.random.default_rng(0).normal(size=(8, 8)))
    problem, weights = Problem(X, SIZES, losses(data)[name]), np.ones((N, 1))
    penalties = Penalties(np.full((4, 1), 1e-7), np.zeros((4, 1)))
    rough, converged = problem.solve(weights, penalties, None, 1e-10, 1000)
    assert not converged.any()
    B, is_finished = problem.refined(rough, penalties, 1e-10)
    assert is_finished
    assert problem.norms(problem.mean_loss(B, weights)[1]).max() == pytest.approx(1e-7, rel=0.01)


def test_blocks_are_freed_alike_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 40)), rng.normal(size=12)
    problem = Problem(X, np.full(20, 2), Squares(y))
    penalties = Penalties(np.full((20, 1), 1e-12), np.full((20, 1), 0.5))
    B = problem.solve(np.ones((12, 1)), penalties, None, 1e-11, 999)[0]
    inverse = np.linalg.inv(X.T @ X + np.diag(12 * 0.5 * (np.arange(40) > 1)))
    estimate, covariance = problem.freed(B, penalties, 1.0, 0.0)[0]
    assert_allclose(estimate, (inverse @ X.T @ y)[:2], atol=1e-7)
    assert_allclose(covariance, inverse[:2, :2], atol=1e-7)
