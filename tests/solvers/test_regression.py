import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet

from hdfda.errors import HdfdaError, HdfdaWarning
from hdfda.solvers import group_lasso

SIZES = [3, 1, 0, 2, 4] * 5


def data(n, q):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, sum(SIZES))) + rng.normal(size=(n, 1))
    return X, X[:, :6] @ rng.normal(size=(6, q)) + rng.normal(size=(n, q))


@pytest.mark.parametrize(("n", "q", "ridge"), [(20, 1, 0), (200, 1, 0), (30, 3, 0.5), (200, 2, 0)])
def test_matches_cvxpy(n, q, ridge):
    X, Y = data(n, q)
    pieces = [own for own in np.split(np.arange(X.shape[1]), np.cumsum(SIZES)) if len(own)]
    B = cvxpy.Variable((X.shape[1], q))
    objective = cvxpy.sum_squares(Y - X @ B) / (2 * n) + ridge * cvxpy.sum_squares(B) / 2
    objective += 0.2 * q * sum(cvxpy.norm(B[own], "fro") for own in pieces)
    least = cvxpy.Problem(cvxpy.Minimize(objective)).solve("CLARABEL")
    solution = group_lasso(X, Y, SIZES, 0.2 * q, ridge=ridge)
    assert solution.converged
    assert_allclose(solution.coefficients, B.value, atol=1e-3)
    kept = [solution.coefficients[own].any() for own in pieces]
    assert_array_equal(kept, [abs(B.value[own]).max() > 1e-5 for own in pieces])
    assert 0 < sum(kept) < len(pieces)
    B.value = solution.coefficients
    assert objective.value == pytest.approx(least, rel=1e-7)


def test_blocks_of_one_are_the_elastic_net():
    X, Y = data(40, 1)
    expected = ElasticNet(0.3, l1_ratio=1 / 3, fit_intercept=False, tol=1e-12).fit(X, Y[:, 0]).coef_
    assert_allclose(group_lasso(X, Y[:, 0], 1, 0.1, ridge=0.2).coefficients, expected, atol=1e-6)


def test_stopping_short_is_reported():
    with pytest.warns(HdfdaWarning, match="did not converge"):
        solution = group_lasso(*data(20, 1), SIZES, 0.01, max_iterations=2)
    assert not solution.converged
    assert "NOT converged" in repr(solution)


def test_bad_input():
    X, Y = data(20, 1)
    for arguments, message in [
        ((X, Y[1:], SIZES, 0.1), "shapes"),
        ((X, Y * np.nan, SIZES, 0.1), "finite"),
        ((X, Y, SIZES, 0), "positive"),
    ]:
        with pytest.raises(HdfdaError, match=message):
            group_lasso(*arguments)


@pytest.mark.parametrize("seed", range(40))
def test_collinear_repeated_and_empty_columns_reach_the_optimum_in_few_steps(seed):
    rng = np.random.default_rng(seed)
    n, q, sizes = rng.choice([3, 10, 100]), rng.choice([1, 3]), np.tile(rng.integers(1, 5, 10), 2)
    X = rng.normal(size=(n, sizes.sum() // 2)) + 30 * rng.normal(size=(n, 1))
    X = np.tile(X * 10 ** rng.uniform(-1, 1, X.shape[1]), 2)
    X[:, :3] = 0
    Y = X[:, 3:8] @ rng.normal(size=(5, q)) + rng.normal(size=(n, q))
    penalty = abs(X.T @ Y / n).max() * 10 ** rng.uniform(-4, 0)
    ridge = 10 * penalty * (seed % 2)
    B = group_lasso(X, Y, sizes, penalty, ridge=ridge, max_iterations=100).coefficients
    gradient = X.T @ (Y - X @ B) / n - ridge * B
    for own in np.split(np.arange(len(B)), np.cumsum(sizes)[:-1]):
        if size := np.linalg.norm(B[own]):
            assert_allclose(gradient[own] / penalty, B[own] / size, atol=1e-3)
        else:
            assert np.linalg.norm(gradient[own]) <= penalty * 1.001
