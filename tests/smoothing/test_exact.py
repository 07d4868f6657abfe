"""At a numeric bandwidth, smoothing is the paper's estimator."""

import re
from itertools import product

import joblib
import naive
import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.nonparametric.kernel_regression import KernelReg

import hdfda
from hdfda.smoothing import blocks, tiles

GRID = np.array([0, 0.13, 0.4, 0.5, 0.82, 1])  # uneven, with both boundaries
EXACT = {"rtol": 0, "atol": 1e-9}


def user_weights(table):
    subjects = table["subject"].unique()[::-1]
    values = np.random.default_rng(1).uniform(0.2, 3, (len(subjects), 3))
    values[2, 0] = 0
    return pd.DataFrame(values, index=subjects, columns=["c", "a", "b"])


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("scheme", ["observation", "subject", "optimal", "user"])
@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_means_and_surfaces_equal_the_naive_twin(kernel, scheme, same_visit):
    table = ragged_table()
    weights = user_weights(table) if scheme == "user" else scheme
    scale = 0.5 if kernel.startswith("gaus") else 1.0
    for_mean = dict(zip("abc", scale * np.array([0.2, 0.31, 3.0]), strict=True))
    for_surface = dict(zip("abc", scale * np.array([0.45, 0.52, 0.71]), strict=True))
    curves = hdfda.Curves.from_long(table)
    assert (curves.counts == 0).any()
    assert table.duplicated(["subject", "variable", "time"]).any()
    fit = hdfda.smooth(curves, for_mean, for_surface, kernel, weights, same_visit, GRID)

    rows = {j: naive.observations(table, j, kernel, for_mean[j], weights) for j in "abc"}
    assert_allclose(
        fit.mean, [naive.mean(rows[j], GRID, for_mean[j], kernel) for j in "abc"], **EXACT
    )
    tiled = fit.covariance.to_array()
    for (a, j), (b, k) in product(enumerate("abc"), repeat=2):
        products = naive.raw_products(rows[j], rows[k], scheme == "subject", same_visit == "drop")
        expected = naive.surface(products, GRID, (for_surface[j], for_surface[k]), kernel)
        assert_allclose(fit.covariance[j, k], expected, **EXACT)
        assert_allclose(tiled[a, b], expected, **EXACT)


def test_a_bandwidth_for_each_pair():
    table = ragged_table(1)
    given = np.array([[0.5, 0.6, 0.7], [0.6, 0.55, 0.8], [0.7, 0.8, 0.65]])
    labelled = pd.DataFrame(given, list("abc"), list("abc")).iloc[::-1]
    fit = hdfda.smooth(hdfda.Curves.from_long(table), 0.3, labelled, "epanechnikov", grid=GRID)
    assert_array_equal(fit.covariance_bandwidth, given)
    rows = [naive.observations(table, j, "epanechnikov", 0.3, "observation") for j in "abc"]
    tiled = fit.covariance.to_array()
    for a, b in np.ndindex(3, 3):
        products = naive.raw_products(rows[a], rows[b])
        expected = naive.surface(products, GRID, [given[a, b]] * 2, "epanechnikov")
        assert_allclose(tiled[a, b], expected, **EXACT)


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("bandwidth", [0.03, 0.3, 500.0])
def test_residuals_of_many_distinct_times_are_exact(kernel, bandwidth):
    curves = hdfda.simulate(40, 1, 20, seed=2).curves
    fit = hdfda.smooth(curves, bandwidth, 0.3, kernel)
    ones = np.ones(len(curves.times))
    expected = naive.local_line(curves.times, curves.values, ones, curves.times, bandwidth, kernel)
    assert_allclose(fit.covariance.source.residuals.values, curves.values - expected, **EXACT)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # about a seed that a fixed bandwidth ignores
def test_the_mean_equals_statsmodels():
    curves = hdfda.simulate(30, 1, 6, seed=3).curves
    fit = hdfda.smooth(curves, 0.08, 0.2, "gaussian")
    peer = KernelReg(curves.values, curves.times, "c", reg_type="ll", bw=[0.08])
    assert_allclose(fit.mean[0], peer.fit(fit.grid)[0], **EXACT)


@pytest.mark.parametrize("bandwidth", [0.3, "cv"])
@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_shared_designs_and_panels_change_nothing(bandwidth, same_visit, monkeypatch):
    shared = ragged_table(4, variables=[f"s{j}" for j in range(13)], shared_times=True)
    curves = hdfda.Curves.from_long(pd.concat([shared, ragged_table(5)]))
    fit = hdfda.smooth(curves, 0.2, bandwidth, same_visit=same_visit)
    one_by_one = [[fit.covariance[j, k] for k in fit.variables] for j in fit.variables]
    assert_allclose(fit.covariance.to_array(), one_by_one, **EXACT)
    monkeypatch.setattr(tiles, "_PANEL_BYTES", 1)
    monkeypatch.setattr(blocks, "_PRODUCTS_AT_ONCE", 1000)
    assert_allclose(fit.covariance.to_array(), one_by_one, **EXACT)


def test_the_number_of_workers_changes_nothing():
    curves = hdfda.simulate(30, 14, 6, seed=0).curves
    norms = []
    for n_jobs in (1, 3):
        with joblib.parallel_config(n_jobs=n_jobs):
            norms.append(hdfda.smooth(curves).covariance.norms())
    assert_array_equal(*norms)


def test_norms_and_projections_are_integrals_of_the_surfaces():
    covariance = hdfda.smooth(ragged_curves(), 0.2, 0.3, grid=GRID).covariance
    surfaces = covariance.to_array()

    def integral(values):
        return np.trapezoid(np.trapezoid(values, GRID), GRID)

    assert_allclose(covariance.norms(), np.sqrt(integral(surfaces**2)))
    basis = np.random.default_rng(0).normal(size=(3, 2, len(GRID)))
    expected = integral(np.einsum("jlu,jkuv,kmv->jklmuv", basis, surfaces, basis))
    assert_allclose(covariance.project(basis), expected)


def test_a_large_offset_keeps_the_covariance():
    table = ragged_table()
    plain, shifted = (
        hdfda.smooth(hdfda.Curves.from_long(table.assign(value=table["value"] + offset)), 0.2, 0.3)
        for offset in (0, 1e6)
    )
    assert_allclose(shifted.covariance.to_array(), plain.covariance.to_array(), atol=1e-8)


def suggestion(error):
    return float(re.search(r"smallest bandwidth that works is ([\d.]+)\.", str(error.value))[1])


@pytest.mark.parametrize("option", ["mean_bandwidth", "covariance_bandwidth"])
def test_a_small_bandwidth_is_refused_with_the_smallest_that_works(option):
    values = np.random.default_rng(0).normal(size=(8, 1, 3))
    curves = hdfda.Curves.from_array(values, [0, 1, 2], variables=["alt"])

    def smooth(bandwidth):
        return hdfda.smooth(curves, kernel="epanechnikov", **{option: bandwidth})

    with pytest.raises(hdfda.BandwidthError, match=rf"'alt' at time.*{option}=0\.4") as error:
        smooth(0.4)
    assert np.isfinite(smooth(suggestion(error)).covariance["alt", "alt"]).all()
    with pytest.raises(hdfda.BandwidthError):
        smooth(0.98 * suggestion(error))


def test_an_empty_window_of_a_cross_surface_names_the_pair():
    table = hdfda.simulate(60, 2, 12, seed=0).curves.to_long()
    early = table["time"] < 0.5
    in_both = (table["subject"] < 20) & early
    alone = (table["subject"] >= 20) & (table["subject"] % 2 == table["variable"])
    curves = hdfda.Curves.from_long(table[in_both | alone])
    with pytest.raises(hdfda.BandwidthError, match="variables 0, 1 at times") as error:
        hdfda.smooth(curves, 0.2, 0.3, "epanechnikov").covariance.norms()
    fit = hdfda.smooth(curves, 0.2, suggestion(error), "epanechnikov")
    assert np.isfinite(fit.covariance.norms()).all()


def test_a_window_with_only_own_products_is_refused_not_filled_with_rounding():
    rng = np.random.default_rng(0)
    times = np.column_stack([rng.uniform(0, 0.2, 200), rng.uniform(0.8, 1, 200)])
    curves = hdfda.Curves.from_array(rng.normal(size=times.shape), times)
    with pytest.raises(hdfda.BandwidthError, match=r"at times \(0.1, 0.1\)"):
        hdfda.smooth(curves, 0.5, 0.3, "epanechnikov", grid=[0.1, 0.9])
