"""Dense curves: moving observations onto nodes changes nothing, and binning them changes little."""

from itertools import product

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.smoothing.cells import Cells
from hdfda.smoothing.kernels import KERNELS, Windows

GRID = np.linspace(0, 1, 5)
EXACT = {"rtol": 0, "atol": 1e-9}


def dense_table(seed=0, n=5, length=70):
    """Variables a and b at the same times, and c at half of those and some of its own."""
    rng = np.random.default_rng(seed)
    times = rng.uniform(size=(n, 1, length)).repeat(3, axis=1)
    times[:, 2, ::2] = rng.uniform(size=(n, length // 2))
    times[:, :, 1:10:2] = GRID  # so that some times lie on the edges of windows
    values = rng.normal(size=(n, 3, 1)) * np.cos(3 * times) + rng.normal(size=times.shape)
    return hdfda.Curves.from_array(values, times, variables=list("abc")).to_long()


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("n_factors", [1, 2])
def test_nodes_give_the_kernel_sums_of_the_observations(kernel, n_factors):
    rng = np.random.default_rng(0)
    times, loads = np.sort(rng.uniform(size=3000)), rng.normal(size=(2, 3000))
    windows = [Windows.fixed(KERNELS[kernel], GRID, h) for h in (0.07, 0.11)[:n_factors]]
    cells = Cells.of(times, *windows)
    assert len(cells) < len(times) / 4

    def moments(at, windows, loads):
        second = windows[1].powers(at)[0] if n_factors == 2 else np.ones((len(at), 1))
        return np.einsum("mtu,tv,lt->mluv", windows[0].powers(at), second, loads)

    at_nodes = moments(*cells.nodes(*windows), cells.sums(times, loads)[:, 0])
    assert_allclose(at_nodes, moments(times, windows, loads), rtol=0, atol=1e-11)


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_dense_curves_equal_the_naive_twin(kernel, same_visit):
    table, h = dense_table(), 0.2 if kernel.startswith("gaus") else 0.5
    curves = hdfda.Curves.from_long(table)
    windows = Windows.fixed(KERNELS[kernel], GRID, h)
    assert Cells.of(np.unique(curves.sample(0).times), windows, windows).widths is not None
    fit = hdfda.smooth(curves, h, h, kernel, "subject", same_visit, GRID)
    rows = [naive.observations(table, j, kernel, h, "subject") for j in "abc"]
    assert_allclose(fit.mean, [naive.mean(own, GRID, h, kernel) for own in rows], **EXACT)
    tiled = fit.covariance.to_array()
    for j, k in product(range(3), repeat=2):
        products = naive.raw_products(rows[j], rows[k], True, same_visit == "drop")
        assert_allclose(tiled[j, k], naive.surface(products, GRID, (h, h), kernel), **EXACT)


def test_a_gaussian_window_far_from_dense_data_is_still_exact():
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 0.4, size=(4, 400))
    curves = hdfda.Curves.from_array(rng.normal(size=times.shape), times)
    grid = np.linspace(0, 1, 4)  # ends 20 bandwidths from the data
    fit = hdfda.smooth(curves, 0.03, 0.5, grid=grid)
    expected = naive.local_line(curves.times, curves.values, np.ones(1600), grid, 0.03, "gaussian")
    assert_allclose(fit.mean[0], expected, rtol=1e-6)


@pytest.mark.parametrize("origin", [0.0, 2.0**30])
def test_a_window_that_no_dense_curve_spans_is_an_error(origin):
    rng = np.random.default_rng(0)
    times = origin + rng.uniform(0, 0.5, size=(8, 200)) + np.linspace(0, 0.5, 8)[:, None]
    curves = hdfda.Curves.from_array(rng.normal(size=times.shape), times)
    with pytest.raises(hdfda.BandwidthError, match="smallest bandwidth that works"):
        hdfda.smooth(curves, 0.2, 0.2, "epanechnikov", grid=11)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("same_visit", ["keep", "drop"])
def test_the_error_of_binning_falls_with_the_square_of_the_step(kernel, same_visit):
    curves = hdfda.Curves.from_long(dense_table(n=30))
    fits = [
        hdfda.smooth(curves, 0.25, 0.25, kernel, same_visit=same_visit, grid=11, bins=bins)
        for bins in (None, 21, 201)
    ]
    for estimate in (lambda fit: fit.mean, lambda fit: fit.covariance.to_array()):
        exact, coarse, fine = map(estimate, fits)
        assert 0 < abs(fine - exact).max() < abs(coarse - exact).max() / 30
        assert abs(fine - exact).max() < 1e-3


def test_binning_loses_nothing_where_the_times_lie_on_the_bins():
    table = dense_table(n=10)
    curves = hdfda.Curves.from_long(table.assign(time=(table["time"] * 20).round() / 20))
    exact, binned = (hdfda.smooth(curves, 0.1, 0.1, same_visit="drop", bins=b) for b in (None, 41))
    assert_allclose(binned.mean, exact.mean, **EXACT)
    assert_allclose(binned.covariance.to_array(), exact.covariance.to_array(), **EXACT)


def test_binned_surfaces_are_the_papers_estimator_on_shared_observations():
    table = dense_table(n=6, length=12).query("variable != 'b'")
    fit = hdfda.smooth(hdfda.Curves.from_long(table), 0.3, 0.3, grid=GRID, bins=9)
    residuals = fit.covariance.source.residuals.to_long().rename(columns={"value": "residual"})
    residuals = residuals.reset_index()
    place = residuals["time"] * 8
    halves = pd.concat(
        residuals.assign(time=node / 8, weight=1 - abs(place - node))
        for node in (np.floor(place), np.floor(place) + 1)
    )
    a, c = (halves[halves["variable"] == name] for name in "ac")
    for other, name in [(a, "a"), (c, "c")]:
        expected = naive.surface(naive.raw_products(a, other), GRID, (0.3, 0.3), "gaussian")
        assert_allclose(fit.covariance["a", name], expected, **EXACT)


def test_automatic_bandwidths_take_the_bins_that_are_asked_for():
    fit = hdfda.smooth(hdfda.Curves.from_long(dense_table()), bins=31)
    assert len(fit.covariance.source.nodes) == 31


@pytest.mark.parametrize(
    ("bins", "message"),
    [(1, "from 2 to 1,001"), (2.5, "whole number"), (True, "whole number"), (9, "Use bins=11 or")],
)
def test_unusable_bins_are_refused(bins, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        hdfda.smooth(hdfda.Curves.from_long(dense_table()), 0.1, 0.2, bins=bins)
