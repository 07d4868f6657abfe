import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from sklearn.covariance import graphical_lasso

from hdfda.errors import DataError, HdfdaError, HdfdaWarning, TooLargeError
from hdfda.solvers import dual, group_graphical_lasso

SOLVERS = ["dual", "cvxpy"]
SIZES = [3, 1, 2, 4, 2]


def sample_covariance(n, m, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(n, m))
    data[:, 3:] += 0.7 * data[:, :-3]
    data *= spread ** rng.uniform(-1, 1, size=m)
    return data.T @ data / n


def pieces(sizes):
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def check_optimal(S, sizes, penalty, solution):
    """Recompute the certificate and the optimality conditions, one block at a time."""
    theta, W = solution.precision, solution.covariance
    assert solution.converged
    assert_array_equal(theta, theta.T)
    assert min(np.linalg.eigvalsh(theta)[0], np.linalg.eigvalsh(W)[0]) > 0
    objective = np.sum(S * theta) - np.linalg.slogdet(theta)[1]
    pull = np.linalg.inv(theta) - S
    penalties = np.broadcast_to(penalty, (len(sizes),) * 2)
    for j, rows in enumerate(pieces(sizes)):
        for k, columns in enumerate(pieces(sizes)):
            block, own = np.ix_(rows, columns), 0 if j == k else penalties[j, k]
            scale = np.sqrt(S.diagonal()[rows].sum() * S.diagonal()[columns].sum())
            size = np.linalg.norm(theta[block])
            assert np.linalg.norm((W - S)[block]) <= own + 1e-10 * scale
            assert solution.adjacency[j, k] == (j != k and size > 0)
            if size:
                objective += own * size
                assert np.linalg.norm(pull[block] - own * theta[block] / size) <= 2e-3 * scale
            else:
                assert np.linalg.norm(pull[block]) <= own + 2e-3 * scale
    assert solution.objective == pytest.approx(objective, abs=1e-8)
    gap = objective - np.linalg.slogdet(W)[1] - len(S)
    assert solution.duality_gap == pytest.approx(gap, abs=1e-8)
    assert gap < 1e-8 * len(S)


@pytest.mark.parametrize(("n", "penalty"), [(200, 0.1), (200, 0.4), (30, 0.6), (8, 0.5)])
def test_the_solvers_are_optimal_and_agree(n, penalty):
    S = sample_covariance(n, sum(SIZES), spread=2)
    fast, slow = (group_graphical_lasso(S, SIZES, penalty, solver) for solver in SOLVERS)
    for solution in (fast, slow):
        check_optimal(S, SIZES, penalty, solution)
    assert fast.adjacency.any()
    assert fast.objective == pytest.approx(slow.objective, rel=1e-7)
    assert_array_equal(fast.adjacency, slow.adjacency)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 4), min_size=2, max_size=8).filter(lambda sizes: sum(sizes) > 3),
    st.integers(6, 60),
    st.floats(0.02, 2),
    st.sampled_from([1, 3, 10]),
    st.integers(0, 100),
)
def test_any_blocks_rank_and_scale_are_solved(sizes, n, penalty, spread, seed):
    S = sample_covariance(n, sum(sizes), seed, spread)
    check_optimal(S, sizes, penalty, group_graphical_lasso(S, sizes, penalty))


@pytest.mark.parametrize("solver", SOLVERS)
def test_blocks_of_one_match_scikit_learn(solver):
    S = sample_covariance(50, 9)
    _, expected = graphical_lasso(S, 0.15, tol=1e-10, enet_tol=1e-12, max_iter=1000)
    found = group_graphical_lasso(S, 1, 0.15, solver, tolerance=1e-11).precision
    assert_allclose(found, expected, atol=1e-5)
    assert_array_equal(found != 0, expected != 0)


@pytest.mark.parametrize("solver", SOLVERS)
def test_closed_forms(solver):
    S = np.array([[4, 1.9], [1.9, 1]])
    for penalty, covariance in [(0, 1.9), (0.1, 1.8), (1.9, 0), (np.inf, 0)]:
        expected = np.linalg.inv([[4, covariance], [covariance, 1]])
        assert_allclose(group_graphical_lasso(S, [1, 1], penalty, solver).precision, expected, 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_scale_of_S_does_not_matter(solver, unit):
    S = sample_covariance(40, sum(SIZES))
    plain = group_graphical_lasso(S, SIZES, 0.4, solver)
    scaled = group_graphical_lasso(unit * S, SIZES, unit * 0.4, solver)
    assert_array_equal(plain.adjacency, scaled.adjacency)
    assert_allclose(plain.precision, unit * scaled.precision, atol=1e-4)


def test_separate_parts_and_a_penalty_for_each_pair():
    S = block_diag(sample_covariance(40, 6), sample_covariance(40, 6, seed=1)) + 0.01
    order = np.array([0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11])
    S, penalties = S[np.ix_(order, order)], np.full((6, 6), 0.1)
    penalties[0, 2] = penalties[2, 0] = np.inf
    for solver in SOLVERS:
        solution = group_graphical_lasso(S, 2, penalties, solver)
        check_optimal(S, [2] * 6, penalties, solution)
        assert not solution.adjacency[::2, 1::2].any()
        assert not solution.adjacency[0, 2]


def test_a_guess_saves_iterations_and_changes_nothing():
    S = sample_covariance(10, 30)
    cold = group_graphical_lasso(S, 3, 0.2)
    check_optimal(S, [3] * 10, 0.2, cold)
    warm = group_graphical_lasso(S, 3, 0.2, guesses=[cold.covariance])
    assert warm.iterations < cold.iterations / 2
    assert warm.objective == pytest.approx(cold.objective, abs=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_indefinite_S_is_solved_only_if_there_is_a_minimum(solver):
    S = np.array([[1.0, 2.0], [2.0, 1.0]])
    with pytest.raises(DataError, match="indefinite"):
        group_graphical_lasso(S, 1, 0.1, solver)
    check_optimal(S, [1, 1], 1.5, group_graphical_lasso(S, 1, 1.5, solver))


def test_stopping_short_is_reported_with_a_true_gap():
    S = sample_covariance(10, 30)
    best = group_graphical_lasso(S, 3, 0.1)
    with pytest.warns(HdfdaWarning, match="did not converge"):
        short = group_graphical_lasso(S, 3, 0.1, max_iterations=2)
    assert not short.converged
    assert "NOT converged" in repr(short)
    assert np.linalg.eigvalsh(short.precision)[0] > 0
    assert 1e-3 < short.objective - best.objective <= short.duality_gap


@pytest.mark.filterwarnings("error::hdfda.HdfdaWarning")
@pytest.mark.parametrize("limit", [2, 25])
def test_cvxpy_does_not_stop_short_in_silence(limit):
    with pytest.raises((HdfdaError, HdfdaWarning), match="did not converge"):
        group_graphical_lasso(sample_covariance(10, 12), 3, 0.1, "cvxpy", max_iterations=limit)


@pytest.mark.parametrize(
    ("S", "sizes", "penalty", "message"),
    [
        (np.diag([1.0, 0.0]), 1, 0.1, "block 1 .* constant variable"),
        (np.ones((2, 2)), 1, 0, "singular"),
        (np.eye(3), [1, 1], 0.1, "add up to the 3"),
        (np.eye(3), 2, 0.1, "divides"),
        (np.eye(2), [1.5, 0.5], 0.1, "whole numbers"),
        (np.eye(2), 1, -1, "zero or more"),
        (np.eye(2), 1, np.nan, "zero or more"),
        (np.eye(2), 1, "cv", "zero or more"),
        ([[1, 0.5], [0, 1]], 1, 0.1, "symmetric"),
        ([[1, np.nan], [np.nan, 1]], 1, 0.1, "finite"),
        (np.ones((2, 3)), 1, 0.1, "square"),
    ],
)
def test_bad_input(S, sizes, penalty, message):
    with pytest.raises(HdfdaError, match=message):
        group_graphical_lasso(S, sizes, penalty)


def test_cvxpy_refuses_a_large_part_at_once():
    with pytest.raises(TooLargeError, match="solver='dual'"):
        group_graphical_lasso(np.eye(500) + 0.5, 5, 0.1, "cvxpy")


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2))])
def test_newton_steps_solve_strongly_dependent_blocks_in_few_iterations(seed, monkeypatch):
    sizes = [3, 4, 5] * 8
    walk = np.cumsum(np.random.default_rng(seed).normal(size=(300, 24, 5)), axis=1)
    walk *= 0.5 ** np.arange(5)
    S = np.cov(np.hstack([walk[:, j, :size] for j, size in enumerate(sizes)]), rowvar=False)
    penalties = np.where(abs(np.subtract.outer(range(24), range(24))) > 2, np.inf, 0.2)
    solution = group_graphical_lasso(S, sizes, penalties)
    check_optimal(S, sizes, penalties, solution)
    monkeypatch.setattr(dual, "_NEWTON_AFTER", 10**6)
    gradient_only = group_graphical_lasso(S, sizes, penalties)
    assert solution.objective == pytest.approx(gradient_only.objective, abs=1e-6)
    assert 3 * solution.iterations < gradient_only.iterations
