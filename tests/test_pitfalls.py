"""Small inputs that break similar libraries, where no test of one feature already has them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from numpy.testing import assert_allclose

import hdfda

both_methods = pytest.mark.parametrize("refine", [False, True])


def analyse(table, **options):
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table)), **options)


def lines(times, n=120, level=0.0):
    """Straight lines with random levels and slopes: the truth, and the truth with noise."""
    rng = np.random.default_rng(0)
    truth = level + rng.normal(size=(n, 1)) + rng.normal(size=(n, 1)) * times / np.max(times)
    return truth, truth + rng.normal(scale=0.2, size=truth.shape)


def test_results_follow_the_ids_whatever_their_order():
    table = ragged_table(variables=["a"])
    ids = pd.Series(10 * np.random.default_rng(0).permutation(24))
    renamed = table.assign(subject=table["subject"].map(ids)).iloc[::-1]
    options = {"mean_bandwidth": 0.2, "covariance_bandwidth": 0.3}
    first, second = (
        hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(own), **options), refine=False).scores
        for own in (table, renamed)
    )
    assert_allclose(second.loc[ids[first.index]], first, atol=1e-9)


@both_methods
def test_a_grid_time_at_which_nobody_is_seen_leaves_the_noise_sound(refine):
    times = np.delete(np.linspace(0, 1, 11), 5)
    fit = hdfda.smooth(hdfda.Curves.from_array(lines(times)[1], times), grid=11)
    assert 0.02 < hdfda.fpca(fit, refine=refine)[0].noise_variance < 0.08  # the truth is 0.04


def test_three_uneven_times_give_curves_nearer_the_truth_than_the_data_are():
    times = np.array([0, 30, 120])
    truth, values = lines(times)
    fit = hdfda.smooth(hdfda.Curves.from_array(values, times), grid=5)
    fitted = hdfda.fpca(fit).reconstruct()[:, 0, [0, 1, 4]]
    assert np.mean((fitted - truth) ** 2) < np.mean((values - truth) ** 2)


@both_methods
def test_new_subjects_at_unseen_times_are_centred_by_the_training_mean(refine):
    times = np.linspace(0, 2, 6)
    fit = hdfda.smooth(hdfda.Curves.from_array(lines(times, level=100)[1], times))
    pca, unseen = hdfda.fpca(fit, refine=refine), [0.37, 1.5]
    typical = np.interp(unseen, pca.grid, pca[0].mean)
    scores = pca.transform(hdfda.Curves.from_array([typical, typical + 2], unseen))
    # The model's scores are measured from the average fitted curve, which is next to its mean.
    assert_allclose(scores.loc[0], 0, atol=1e-3 if refine else 1e-9)
    assert_allclose(pca.reconstruct(hdfda.Curves.from_array([[102, 102]], unseen)), 102, atol=0.5)


def test_each_variable_keeps_its_bandwidth_and_swapping_two_transposes_their_surface():
    table = hdfda.simulate(40, 2, 8, seed=0).curves.to_long()

    def smooth(table, bandwidths):
        return hdfda.smooth(
            hdfda.Curves.from_long(table), bandwidths, bandwidths, grid=np.linspace(0, 1, 11)
        )

    fit = smooth(table, {0: 0.1, 1: 0.3})
    for j, bandwidth in enumerate([0.1, 0.3]):
        alone = smooth(table[table["variable"] == j], bandwidth)
        assert_allclose(fit.mean[j], alone.mean[0], atol=1e-10)
        assert_allclose(fit.covariance[j, j], alone.covariance[j, j], atol=1e-10)
    swapped = table.assign(variable=1 - table["variable"]).sample(frac=1, random_state=0)
    surface = smooth(swapped, {0: 0.3, 1: 0.1}).covariance[0, 1]
    assert_allclose(surface, fit.covariance[0, 1].T, atol=1e-10)
    assert not np.allclose(surface, surface.T, atol=0.01)


def test_a_variable_1000_times_larger_changes_no_selection_and_no_edge():
    table = hdfda.simulate_sparse(80, 6, 8, n_active=3, seed=0).curves.to_long()
    larger = table.assign(value=table["value"] * np.where(table["variable"] % 2, 1000, 1))

    def choices(pca):
        selected = hdfda.sparse_fpca(pca.fit).selected.tolist()
        graphs = hdfda.threshold(pca.fit).support, hdfda.graphical_lasso(pca).adjacency
        return selected, *(graph.tolist() for graph in graphs)

    usual = choices(analyse(table))
    assert 0 < len(usual[0]) < 6
    assert choices(analyse(larger)) == usual


def test_fitting_needs_no_r():
    script = (
        "import sys; sys.modules['rpy2'] = None; import hdfda; "
        "print(hdfda.fpca(hdfda.smooth(hdfda.simulate(20, 1, 5, seed=0).curves)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "20 subjects" in done.stdout


@pytest.mark.parametrize(
    "request_",
    [
        lambda: hdfda.smooth(hdfda.simulate(5, 1, 5, seed=0).curves, grid=10**9),
        lambda: hdfda.smooth(hdfda.simulate(5, 200, 5, seed=0).curves, grid=2001),
        lambda: hdfda.simulate(10**6, 10**4, 100),
        lambda: hdfda.Curves.from_long(
            pd.DataFrame(dict.fromkeys(["subject", "variable", "time", "value"], range(30_000)))
        ),
    ],
)
def test_a_request_that_cannot_fit_in_memory_is_refused_with_its_size(request_):
    with pytest.raises(hdfda.TooLargeError, match=r"\d [GM]B"):
        request_()
