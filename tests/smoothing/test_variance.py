from dataclasses import replace

import naive
import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table
from numpy.testing import assert_allclose

import hdfda
from hdfda.smoothing import variance
from hdfda.smoothing.tiles import pair_surface, pair_tile, reduce_pairs

FIXED = {"mean_bandwidth": 0.3, "covariance_bandwidth": 0.3}


def terms_of(tile, n):
    """Shape (b, b', R, R, n)."""
    rows = variance.term_sums(tile, np.eye(n), np.eye(n))
    return np.array([row.totals for row in rows]).transpose(0, 3, 2, 4, 1)


@pytest.mark.parametrize("same_visit", ["keep", "drop"])
@pytest.mark.parametrize("pair", [(0, 1), (1, 1)])
def test_terms_are_each_subjects_part_of_the_naive_surface(same_visit, pair):
    table = ragged_table(n=16)
    fit = hdfda.smooth(hdfda.Curves.from_long(table), same_visit=same_visit, grid=4, **FIXED)
    terms = terms_of(pair_tile(fit.covariance.source, *pair), len(fit.subjects))[0, 0]
    rows = [naive.observations(table, name, "gaussian", 0.3, "observation") for name in "ab"]
    for i, subject in enumerate(fit.subjects[:5]):
        alone = [x.assign(residual=x["residual"] * (x["subject"] == subject)) for x in rows]
        products = naive.raw_products(alone[pair[0]], alone[pair[1]], False, same_visit == "drop")
        expected = naive.surface(products, fit.grid, (0.3, 0.3), "gaussian")
        assert_allclose(terms[..., i], expected, atol=1e-10)


@pytest.mark.parametrize("options", [{}, FIXED, {**FIXED, "same_visit": "drop"}])
@pytest.mark.parametrize("shared_times", [False, True])
@pytest.mark.parametrize("batch", [1000, 250], ids=["whole subjects", "split subjects"])
def test_terms_of_tiles_are_the_surfaces_of_one_subject(options, shared_times, batch, monkeypatch):
    monkeypatch.setattr(variance, "_BATCH_ENTRIES", batch)
    monkeypatch.setattr(variance, "_CACHED_ENTRIES", 150)
    curves = ragged_curves(n=14, shared_times=shared_times)
    source = hdfda.smooth(curves, grid=5, weights="subject", **options).covariance.source
    n = len(curves.subjects)
    owner = np.concatenate([curves.sample(j).subject for j in range(3)])
    for i in (0, 7, n - 1):
        alone = source.with_residuals(source.residuals.values * (owner == i))
        terms = reduce_pairs(source, lambda tile, i=i: terms_of(tile, n)[..., i], (5, 5))
        for j, k in [(0, 1), (2, 0), (1, 2)]:
            assert_allclose(terms[j, k], pair_surface(alone, j, k), atol=1e-10)
        own = terms_of(pair_tile(source, 1, 1), n)[0, 0, ..., i]
        assert_allclose(own, alone.marginals[1], atol=1e-10)
    assert_allclose(source.with_residuals(source.residuals.values).marginals, source.marginals)


def test_a_tile_may_drop_the_visits_of_some_pairs_only():
    table = ragged_table(shared_times=True)
    once = table[table["variable"] == "a"].drop_duplicates("subject")
    table = pd.concat([table, once.assign(variable="x"), once.assign(variable="y")])
    covariance = hdfda.smooth(hdfda.Curves.from_long(table), grid=5).covariance
    assert covariance.drops_same_visit[3, 0]
    assert not covariance.drops_same_visit[3, 4]
    n = len(covariance.subjects)
    totals = reduce_pairs(covariance.source, lambda tile: terms_of(tile, n).sum(axis=-1), (5, 5))
    cross = ~np.eye(5, dtype=bool)
    assert_allclose(totals[cross], covariance.to_array()[cross], atol=1e-10)


def test_psi_of_straight_lines_is_the_variance_of_an_average_of_products():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(40, 2)) @ [[1, 0.6], [0, 0.8]]
    curves = hdfda.Curves.from_array(np.tile(levels[:, :, None], 6), np.linspace(0, 1, 6))
    source = hdfda.smooth(curves, grid=5, **FIXED).covariance.source
    products = (levels - levels.mean(axis=0)).prod(axis=1)
    assert_allclose(variance.pair_variance(source, 0, 1), products.var(ddof=1) / 40)


@pytest.mark.parametrize(("T", "shared_times"), [(4, True), (20, False)])
@pytest.mark.slow
def test_psi_is_near_the_monte_carlo_variance(T, shared_times):
    options = {"grid": np.linspace(0.2, 0.8, 5), "same_visit": "drop"}
    truth = hdfda.simulate(100, 2, T, seed=0, shared_times=shared_times)
    source = hdfda.smooth(truth.curves, 0.1, 0.08, **options).covariance.source
    surfaces, psi = [], []
    for seed in range(250):  # residuals from the true mean, which spares smoothing it each time
        curves = hdfda.simulate(100, 2, T, seed=seed, shared_times=shared_times).curves
        residuals = replace(curves, values=curves.values - truth.mean(curves.times)[0])
        drawn = replace(source, residuals=residuals)
        surfaces.append(pair_surface(drawn, 0, 1))
        psi.append(variance.pair_variance(drawn, 0, 1))
    assert np.mean(np.mean(psi, axis=0) / np.var(surfaces, axis=0)) == pytest.approx(1, abs=0.2)
