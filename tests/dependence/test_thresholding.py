from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table, with_awkward_variables
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu

import hdfda
from hdfda.dependence.thresholding.rules import shrinkage
from hdfda.smoothing.grid import trapezoid_weights

FIXED = {"mean_bandwidth": 0.3, "covariance_bandwidth": 0.3}


@pytest.fixture(scope="module")
def truth():
    return hdfda.simulate_banded(100, 16, 10, width=4, seed=0, unequal_variances=True)


@pytest.fixture(scope="module")
def fit(truth):
    return hdfda.smooth(truth.curves, grid=51)


@pytest.fixture(scope="module")
def sparse(fit):
    return hdfda.threshold(fit)


@pytest.fixture(scope="module")
def awkward():
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table(n=40)))
    return hdfda.smooth(curves, grid=11)


@pytest.mark.parametrize(
    ("rule", "penalty"),
    [
        ("hard", lambda x, z: (x > 0) / 2),
        ("soft", lambda x, z: x),
        ("adaptive_lasso", lambda x, z: x / z**3),
        ("scad", lambda x, z: np.cumsum(np.clip((3.7 - x) / 2.7, 0, 1)) * x[1]),
    ],
)
def test_each_rule_minimises_its_penalised_error(rule, penalty):
    x = np.linspace(0, 6, 60_001)
    for z in [0.3, 0.99, 1.01, 1.7, 2.5, 3.5, 5.0]:
        best = x[np.argmin((x - z) ** 2 / 2 + penalty(x, z))]
        assert z * shrinkage(np.array([7 * z]), 7.0, rule) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("method", ["adaptive", "universal"])
@pytest.mark.parametrize("options", [{}, FIXED, {"covariance_bandwidth": np.full((3, 3), 0.3)}])
def test_the_statistic_is_its_definition(method, options):
    fit = hdfda.smooth(ragged_curves(n=30), grid=9, **options)
    sparse, weights = hdfda.threshold(fit, method), trapezoid_weights(fit.grid)
    for j, k in np.ndindex(3, 3):
        pair = "abc"[j], "abc"[k]
        squares = fit.covariance[pair] ** 2
        if method == "adaptive":
            squares /= sparse.variance(*pair) * np.ptp(fit.grid) ** 2
        assert sparse.statistic[j, k] == pytest.approx(np.sqrt(weights @ squares @ weights))
    assert_allclose(hdfda.threshold(fit, method, level=1).statistic, sparse.statistic)


def test_integrating_over_part_of_the_grid_changes_little(fit, sparse):
    weights = trapezoid_weights(fit.grid) / np.ptp(fit.grid)
    for k in range(16):
        whole = weights @ (fit.covariance[0, k] ** 2 / sparse.variance(0, k)) @ weights
        assert sparse.statistic[0, k] == pytest.approx(np.sqrt(whole), rel=0.05)


def test_the_estimate_is_the_shrunken_surface(fit, sparse):
    everything, factors = fit.covariance.to_array(), np.maximum(1 - 1.4 / sparse.statistic, 0)
    np.fill_diagonal(factors, 1)
    covariance = sparse.at(1.4).covariance
    assert_allclose(covariance.to_array(), factors[:, :, None, None] * everything)
    assert_allclose(covariance[1, 0], factors[1, 0] * everything[1, 0])
    assert_allclose(covariance.norms(), factors * fit.covariance.norms())
    assert_array_equal(sparse.at(1.4, "adaptive-lasso").support, factors > 0)
    assert_array_equal(sparse.at(0).covariance.to_array(), everything)
    assert_array_equal(sparse.at(np.inf).support, np.eye(16))


def test_adaptive_thresholding_finds_the_band_and_lowers_the_error(truth, fit, sparse):
    pairs = np.triu_indices(16, 1)
    real = truth.dependence[pairs] != 0
    adaptive, universal = (
        mannwhitneyu(x[pairs][real], x[pairs][~real]).statistic / real.sum() / (~real).sum()
        for x in (sparse.statistic, fit.covariance.norms())
    )
    assert adaptive > 0.9 > 0.7 > universal
    assert sparse.support[truth.dependence > 0.7].all()
    exact = truth.dependence[:, :, None, None] * truth.covariance(0, 0, fit.grid)
    errors = [np.linalg.norm(x.covariance.to_array() - exact) for x in (sparse, fit)]
    assert errors[0] < 0.75 * errors[1]


def test_cross_validation_is_that_of_refitting_without_each_fold():
    # On a shared grid, equal folds have equal designs, and the shortcut is exact.
    rng = np.random.default_rng(1)
    values = rng.normal(size=(30, 1, 1)) * [[1], [1], [0]] + rng.normal(size=(30, 3, 5))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, np.linspace(0, 1, 5)), grid=7, **FIXED)
    source, weights = fit.covariance.source, trapezoid_weights(fit.grid)
    errors = hdfda.threshold(fit, "universal").cv_error
    expected = np.zeros(len(errors))
    for fold in range(10):
        held = np.arange(30) % 10 == fold
        trained, tested = (
            hdfda.Covariance(replace(source, weights=source.weights * marks))
            for marks in (~held, held)
        )
        for pair in [(0, 1), (0, 2), (1, 2)]:
            size = weights @ trained[pair] ** 2 @ weights
            shared = weights @ (trained[pair] * tested[pair]) @ weights
            factors = np.maximum(1 - errors.index.to_numpy() / np.sqrt(size), 0)
            expected += (factors**2 * size - 2 * factors * shared) / 10
    assert_allclose(errors, expected, atol=2e-3 * abs(expected).max())


@pytest.mark.parametrize("method", ["adaptive", "universal"])
def test_the_false_discovery_level_keeps_the_small_q_values(fit, method):
    found = hdfda.threshold(fit, method, level="fdr", q=0.2)
    assert_array_equal(found.support, (found.q_values <= 0.2) | np.eye(16, dtype=bool))
    assert_array_equal(found.at(found.level, "hard").support, found.support)
    assert hdfda.threshold(fit, method, level=found.level).support[found.support].all()


def test_independent_variables_keep_few_pairs_though_their_errors_are_shared():
    kept, spread = [], []
    for seed in range(6):
        curves = hdfda.simulate(60, 12, 5, rho=0, seed=seed, shared_times=True).curves
        errors = np.tile(np.random.default_rng(100 + seed).normal(size=300), 12)
        fit = hdfda.smooth(replace(curves, values=curves.values + errors), grid=13)
        sparse = hdfda.threshold(fit)
        kept.append(len(sparse.edges()) / 66)
        spread.append(np.mean(sparse.table()["statistic"] ** 2))
    assert np.mean(kept) < 0.01
    assert np.mean(spread) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("n_factors", [0, 1])
def test_units_row_order_and_workers_do_not_matter(n_factors):
    table = ragged_table(n=40, variables="abcd")
    scale = np.where(table["variable"] == "b", 1e9, 1e-3)
    other = table.assign(value=table["value"] * scale, time=365 * table["time"] + 2000)[::-1]
    fits = [hdfda.smooth(hdfda.Curves.from_long(x), grid=15) for x in (table, other)]
    first = hdfda.threshold(fits[0], n_factors=n_factors)
    with joblib.parallel_config(n_jobs=2):
        second = hdfda.threshold(fits[1], n_factors=n_factors)
    assert_allclose(second.statistic, first.statistic, rtol=1e-6)
    assert second.level == pytest.approx(first.level)
    assert_array_equal(second.support, first.support)
    for get in (lambda x: x.covariance, lambda x: x.covariance.positive_semidefinite()):
        assert_allclose(get(second)["a", "b"] / 1e6, get(first)["a", "b"], atol=1e-6)


def test_tables_and_path_agree_with_the_support(sparse):
    edges, table, path = sparse.edges(), sparse.table(), sparse.path()
    assert len(table) == 120
    assert table["statistic"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(edges, table.loc[table["kept"], edges.columns])
    assert sparse.support[edges["variable_1"], edges["variable_2"]].all()
    assert path.loc[sparse.level, "pairs"] == len(edges) == np.triu(sparse.support, 1).sum()
    assert path.loc[sparse.level, "q_value"] == edges["q_value"].max()
    assert list(path["pairs"].iloc[[0, -1]]) == [120, 0]
    assert sparse.path([1.2])["pairs"].item() == len(sparse.at(1.2).edges())


@pytest.mark.parametrize("options", [{}, {"method": "universal"}, {"n_factors": 1}])
def test_constant_and_unseen_pairs_stay_marked(awkward, options):
    sparse = hdfda.threshold(awkward, **options).at(0)
    table = sparse.table().set_index(["variable_1", "variable_2"])
    assert table.loc[("a", "constant"), "status"] == "constant"
    assert table.loc[("even", "odd"), "status"] == "not estimable"
    assert_array_equal(table["kept"], table["status"] == "ok")
    assert_array_equal(table["statistic"].notna(), table["kept"])
    assert np.isfinite(sparse.statistic).all()
    assert not sparse.variance("even", "odd").any()
    assert np.isfinite(sparse.covariance.positive_semidefinite().to_array()).all()
    assert "not estimable" in repr(sparse)
    ax = sparse.plot()
    order = sparse.variables.get_indexer([own.get_text() for own in ax.get_yticklabels()])
    assert sorted(order) == list(range(len(sparse.variables)))
    assert_array_equal(ax.images[0].get_array().mask, ~sparse.estimable[np.ix_(order, order)])
    assert sparse.covariance.plot("even", "odd").texts[0].get_text() == "not estimable"


@pytest.mark.parametrize("method", ["adaptive", "universal"])
@pytest.mark.parametrize(("n", "p"), [(2, 2), (3, 3), (20, 1)])
def test_tiny_data_keep_nothing(n, p, method):
    fit = hdfda.smooth(hdfda.simulate(n, p, 6, seed=0).curves, grid=7)
    sparse = hdfda.threshold(fit, method, n_factors="auto")
    assert sparse.edges().empty
    assert sparse.path().loc[sparse.level, "pairs"] == 0


def test_the_semidefinite_version_is_valid_and_no_further_from_the_truth():
    truth = hdfda.simulate_banded(40, 10, 4, width=4, seed=0, unequal_variances=True)
    sparse = hdfda.threshold(hdfda.smooth(truth.curves, grid=15), rule="hard", level=1.3)
    exact = truth.dependence[:, :, None, None] * truth.covariance(0, 0, sparse.smoothed.grid)
    definite = sparse.covariance.positive_semidefinite()
    before, after = sparse.covariance.to_array(), definite.to_array()
    least = [np.linalg.eigvalsh(x.swapaxes(1, 2).reshape(150, 150))[0] for x in (before, after)]
    assert least[0] < -0.1
    assert least[1] > -1e-10
    assert np.linalg.norm(after - exact) < np.linalg.norm(before - exact)
    alone = np.flatnonzero(sparse.support.sum(axis=1) == 1)[0]
    assert not definite[alone, 0].any()


def test_a_valid_covariance_is_left_as_it_is():
    scores = hdfda.simulate(50, 4, 1, seed=0).scores[:, :, :2]
    times = np.linspace(0, 1, 200)
    curves = hdfda.Curves.from_array(scores @ [np.ones(200), times], times)
    covariance = hdfda.threshold(hdfda.smooth(curves, grid=9, **FIXED), level=0).covariance
    assert_allclose(covariance.positive_semidefinite().to_array(), covariance.to_array(), atol=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "gentle"}, "Unknown rule 'gentle'.*'scad'"),
        ({"method": "global"}, "Unknown method"),
        ({"level": -1}, "at least 0, not -1"),
        ({"level": np.nan}, "at least 0"),
        ({"level": "bic"}, "'cv' or 'fdr'"),
        ({"q": 1}, "false-discovery rate"),
        ({"n_factors": -1}, "n_factors must be"),
        ({"n_factors": 16}, "at most 15"),
        ({"factors": "both"}, "Unknown factors"),
    ],
)
def test_bad_options_are_explained(fit, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        hdfda.threshold(fit, **options)
