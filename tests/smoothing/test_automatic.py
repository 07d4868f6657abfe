"""Automatic bandwidths: binned smoothing, cross-validation, and designs that are nearly empty."""

import naive
import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose, assert_array_equal

import hdfda
from hdfda.smoothing.binning import Binning


def test_binning_is_the_transpose_of_interpolation():
    rng = np.random.default_rng(0)
    nodes = np.array([0, 0.1, 0.5, 0.6, 1])
    times, loads, group = (
        np.append(rng.uniform(size=28), [0, 1]),
        rng.normal(size=30),
        np.arange(30) % 2,
    )
    hats = naive.on_times(times, nodes, np.eye(len(nodes)))
    binning = Binning.of(times, nodes)
    assert_allclose(binning.interpolate(np.eye(len(nodes))), hats, atol=1e-15)
    diagonal, band = binning.squares(loads, group, 2)
    for g in range(2):
        own = loads * (group == g)
        assert_allclose(binning.sums(loads, group, 2)[g], hats @ own, atol=1e-14)
        assert_allclose(diagonal[g], np.diag(hats * own @ hats.T), atol=1e-14)
        assert_allclose(band[g], np.diag(hats * own @ hats.T, 1), atol=1e-14)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_the_binned_route_is_close_to_the_exact_one_where_data_abound(kernel, same_visit):
    curves = hdfda.simulate(300, 2, 10, rho=0.9, seed=1, shared_times=True).curves
    settings = {"kernel": kernel, "same_visit": same_visit, "grid": np.linspace(0.1, 0.9, 17)}
    binned = hdfda.smooth(curves, **settings)
    exact = hdfda.smooth(curves, binned.mean_bandwidth, binned.covariance_bandwidth, **settings)
    assert_allclose(binned.mean, exact.mean, atol=0.01)  # the sampling error is about 0.05
    assert_allclose(binned.covariance.to_array(), exact.covariance.to_array(), atol=0.02)


@pytest.mark.parametrize("T", [5, 20])
def test_cross_validation_comes_near_the_best_fixed_bandwidth(T):
    truth = hdfda.simulate(100, 8, T, seed=T)

    def errors(bandwidth):
        fit = hdfda.smooth(truth.curves, bandwidth, bandwidth, grid=41)
        surfaces = [fit.covariance[j, j] - truth.covariance(j, j, fit.grid) for j in range(8)]
        return np.mean((fit.mean - truth.mean(fit.grid)) ** 2), np.mean(np.square(surfaces))

    best = np.min([errors(h) for h in (0.02, 0.03, 0.045, 0.07, 0.1, 0.15)], axis=0)
    assert (np.array(errors("cv")) < 1.5 * best).all()


def test_each_variable_gets_the_bandwidth_that_it_needs():
    rng = np.random.default_rng(0)
    times = rng.uniform(size=(150, 8))
    values = np.stack([times, np.sin(25 * times)], axis=1) + rng.normal(0, 0.3, (150, 2, 8))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, times))
    assert fit.mean_bandwidth[0] > 4 * fit.mean_bandwidth[1]
    assert (fit.mean_rule, fit.covariance_rule) == ("cv", "cv")


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("times", [[0, 30, 120], [0, 1], [0, 1, 2, 3, 50, 51]])
def test_few_distinct_times_give_a_sound_fit(kernel, times):
    rng = np.random.default_rng(0)
    trend = np.array(times) / times[-1]
    values = 5 * trend + rng.normal(size=(200, 1)) + rng.normal(0, 0.2, (200, len(times)))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, times), kernel=kernel)
    assert_allclose(fit.mean[0], 5 * fit.grid / times[-1], atol=0.3)
    assert_allclose(fit.covariance[0, 0], 1, atol=0.4)


def test_thin_ends_are_widened_recorded_and_held_level():
    table = ragged_table(n=80)
    short = table[(table["variable"] != "b") | table["time"].between(0.3, 0.6)]
    late = pd.DataFrame({"subject": [0], "variable": ["a"], "time": [2.0], "value": [0.0]})
    fit = hdfda.smooth(hdfda.Curves.from_long(pd.concat([short, late])))
    assert fit.mean_widths[0, -1] > fit.mean_bandwidth[0]
    assert fit.summary().loc["a", "mean_widened"] > 0
    assert abs(fit.mean).max() < abs(table["value"]).max()
    first, last = fit.observed_range[1]
    assert 0.3 <= first < last <= 0.6
    assert np.ptp(fit.mean[1, fit.grid > last]) < 1e-12
    assert np.ptp(fit.covariance["b", "a"][fit.grid < first], axis=0).max() < 1e-12


def test_errors_shared_within_a_visit_do_not_show_as_covariance():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 1, 4)) + rng.normal(0, 0.3, (300, 2, 1))
    curves = hdfda.Curves.from_array(values, rng.uniform(size=(300, 4)))
    auto, kept = (hdfda.smooth(curves, same_visit=rule).covariance for rule in ("auto", "keep"))
    assert auto.drops_same_visit[0, 1]
    assert abs(auto[0, 1].mean()) < 0.08
    assert kept[0, 1].mean() > 0.17  # one product in four carries the shared variance of 1


@pytest.mark.parametrize("bandwidth", ["cv", 0.5])
def test_awkward_variables_are_marked_and_do_not_stop_the_rest(bandwidth):
    table = ragged_table(n=40)
    curves = hdfda.Curves.from_long(with_awkward_variables(table))
    fit = hdfda.smooth(curves, bandwidth, bandwidth, grid=11)
    alone = hdfda.smooth(hdfda.Curves.from_long(table), bandwidth, bandwidth, grid=11)
    assert_allclose(fit.covariance["a", "c"], alone.covariance["a", "c"], atol=1e-12)
    assert np.isfinite(fit.covariance.norms()).all()
    assert_array_equal(fit.mean_table()["constant"], 0.1)
    pairs = fit.covariance.table().set_index(["variable_1", "variable_2"])
    for pair, status in {
        ("a", "constant"): "constant",
        ("once", "once"): "not estimable",
        ("even", "odd"): "not estimable",
    }.items():
        assert not fit.covariance[pair].any()
        assert fit.covariance.status(*pair) == pairs.loc[pair, "status"] == status
        assert fit.covariance.plot(*pair).texts[0].get_text() == status
    assert pairs.loc[("a", "once"), "norm"] > 0
    assert "never measured twice: 'baseline', 'once'" in repr(fit)


@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_counts_are_the_subjects_that_have_a_product(same_visit):
    table = with_awkward_variables(ragged_table(n=30)).reset_index()
    fit = hdfda.smooth(hdfda.Curves.from_long(table), same_visit=same_visit)
    pairs = table.merge(table, on="subject").query("index_x != index_y")
    if same_visit == "drop":
        pairs = pairs.query("variable_x == variable_y or time_x != time_y")
    expected = (
        pairs.groupby(["variable_x", "variable_y"])["subject"].nunique().unstack(fill_value=0)
    )
    assert_array_equal(fit.covariance.counts, expected.loc[fit.variables, fit.variables])


def test_auto_keeps_same_visit_products_when_a_pair_has_no_others():
    table = with_awkward_variables(ragged_table(n=40))
    twin = table[table["variable"] == "once"].assign(variable="twin")
    fit = hdfda.smooth(hdfda.Curves.from_long(pd.concat([table, twin])))
    drops = pd.DataFrame(fit.covariance.drops_same_visit, fit.variables, fit.variables)
    assert not drops.loc["once", "twin"]
    assert drops.loc["a", "b"]


def test_the_grid_grows_when_the_bandwidth_needs_it():
    curves = hdfda.simulate(100, 1, 20, seed=0).curves
    assert len(hdfda.smooth(curves, 0.05, 0.1).grid) == 51
    assert len(hdfda.smooth(curves, 0.005, 0.1).grid) > 90
    tcell = hdfda.datasets.tcell().select(variables=["CD69"])
    assert np.isin(tcell.times, hdfda.smooth(tcell).grid.round(9)).all()


def test_one_narrow_choice_among_many_does_not_refine_the_grid_for_all():
    rng = np.random.default_rng(0)
    times = rng.uniform(size=(100, 25, 12))
    values = rng.normal(size=times.shape)
    values[:, 0] += 5 * np.sin(90 * times[:, 0])
    curves = hdfda.Curves.from_array(values, times)
    assert len(hdfda.smooth(curves.select(variables=[0, 1])).grid) > 51
    assert len(hdfda.smooth(curves).grid) == 51


@pytest.mark.parametrize("visits", [[0, 4, 52], [0, 1, 3, 7, 28, 90, 365]])
def test_the_mean_of_a_schedule_reaches_its_peak_and_runs_straight_between_visits(visits):
    rng = np.random.default_rng(0)
    peak = 5.0 * (np.arange(len(visits)) == 1)
    values = peak + rng.normal(size=(60, 1)) + rng.normal(0, 0.3, (60, len(visits)))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, visits))
    assert len(fit.grid) < 60
    joined = np.interp(fit.grid, visits, values.mean(axis=0))
    assert_allclose(np.interp(visits[1], fit.grid, fit.mean[0]), values[:, 1].mean(), atol=0.2)
    assert_allclose(fit.mean[0], joined, atol=0.2)
    bands = fit.mean_bands()
    assert (bands["lower"] < joined).all()
    assert (joined < bands["upper"]).all()


def test_bands_and_intervals_widen_where_a_variable_was_never_measured():
    rng = np.random.default_rng(0)
    times = rng.uniform(0.5, 1, (60, 4))
    values = 4 * times + rng.normal(size=(60, 1)) + rng.normal(0, 0.3, times.shape)
    fit = hdfda.smooth(hdfda.Curves.from_lists(list(values), list(times)), domain=(0, 1))
    bands = fit.mean_bands().query("time < 0.5")
    assert (bands["lower"] < 4 * bands["time"]).all()
    at = pd.DataFrame({"subject": fit.subjects, "variable": fit.variables[0], "time": 0.0})
    found, levels = hdfda.fpca(fit).predict(at), (values - 4 * times).mean(axis=1)
    assert ((found["lower"] < levels) & (levels < found["upper"])).mean() > 0.9


def test_bins_too_coarse_for_the_theory_bandwidth_are_refused():
    with pytest.raises(hdfda.BandwidthError, match="bins=5 is too coarse"):
        hdfda.smooth(hdfda.simulate(40, 2, 8, seed=0).curves, "theory", "theory", bins=5)
