"""What `fpca` gives by default: known eigenvalues, resistance to spikes, and intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.components.linear import design_labels


def analyse(values, times, **options):
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, times)), **options)


def test_brownian_motion_has_its_known_eigenvalues():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(size=(1500, 8)))
    paths = np.cumsum(rng.normal(size=times.shape) * np.sqrt(np.diff(times, prepend=0)), axis=1)
    own = analyse(paths + rng.normal(0, 0.3, times.shape), times, n_components=3)[0]
    grid = np.linspace(0, 1, 401)
    expected = np.linalg.eigvalsh(np.minimum.outer(grid, grid))[:-4:-1] / 400
    assert_allclose(own.eigenvalues, expected, rtol=0.15)


@pytest.mark.parametrize("noise", [0.0, 0.001, 0.05])
@pytest.mark.parametrize("noise_spread", [0.0, 0.7])
@pytest.mark.parametrize("n", [25, 200])
@pytest.mark.slow
def test_dense_precise_curves_get_the_eigenvalues_of_their_sample(n, noise, noise_spread):
    rng = np.random.default_rng(1)
    times = np.linspace(0, 1, 41)
    curves = rng.normal(size=(n, 3)) @ [np.ones(41), 2 * times**2, 3 * np.exp(-6 * times)]
    sds = noise * np.exp(noise_spread * rng.normal(size=(n, 1)))
    own = analyse(curves + sds * rng.normal(size=curves.shape), times, n_components=3)[0]
    deviations = curves - curves.mean(axis=0)
    gram = np.trapezoid(deviations[:, None] * deviations, times) / n
    assert_allclose(own.eigenvalues, np.linalg.eigvalsh(gram)[:-4:-1], rtol=0.15)


def test_noisier_subjects_do_not_inflate_rough_curves():
    rng = np.random.default_rng(0)
    paths = rng.normal(size=(300, 50)).cumsum(axis=1) / np.sqrt(50)
    noise = 0.4 * np.exp(0.6 * rng.normal(size=(300, 1))) * rng.normal(size=paths.shape)
    own = analyse(paths + noise, np.linspace(0, 1, 50))[0]
    variance = np.trapezoid(paths.var(axis=0), dx=1 / 49)
    assert_allclose(own.model.eigenvalues.sum(), variance, rtol=0.1)


def test_a_visit_at_time_zero_tells_two_designs_apart():
    times = [np.array([0.0, 1.0, 2.0]), np.array([1.0, 2.0]), np.array([0.0]), np.array([1.0, 2.0])]
    labels = design_labels(hdfda.Curves.from_lists(times, times).sample(0))
    assert pd.factorize(labels)[0].tolist() == [0, 1, 2, 1]
    assert labels.all()  # zero is an absent curve's


def test_dropout_of_high_subjects_biases_the_smoothed_mean_but_not_the_model():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 1)) + rng.normal(0, 0.3, (600, 6))
    values[values[:, 2] > 0, 3:] = np.nan
    pca = analyse(values, np.arange(6))
    assert pca.fit.mean[0, -1] < -0.6
    assert abs(pca[0].mean[-1]) < 0.15


def test_an_entry_error_is_left_out_listed_and_spoils_nothing():
    truth = hdfda.simulate(100, 1, 10, seed=0)
    table = truth.curves.to_long()
    clean = hdfda.fpca(hdfda.smooth(truth.curves, grid=51))
    table.loc[34, "value"] = 735
    spoiled = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), grid=51))
    assert clean.spikes().empty
    assert spoiled.spikes()[["subject", "value"]].to_numpy().tolist() == [[3, 735]]
    others = np.arange(100) != 3
    errors = [
        (pca.reconstruct() - truth.trajectories(pca.grid))[others] for pca in (clean, spoiled)
    ]
    assert np.mean(errors[1] ** 2) < 1.25 * np.mean(errors[0] ** 2)
    assert abs(spoiled.reconstruct()[3]).max() < 15


def test_a_spike_in_a_variable_that_was_not_fitted_has_no_fitted_value():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 2, 1)) + rng.normal(0, 0.3, (100, 2, 6))
    values[0, :, 2] = 999
    with pytest.warns(hdfda.HdfdaWarning):
        model = hdfda.fit(hdfda.Curves.from_array(values, range(6)), family={0: "count"})
    pca = hdfda.fpca(model)
    assert pca.summary()["status"].tolist() == ["not fitted", "ok"]
    assert_allclose(pca.spikes()["used"], [np.nan, np.median(values[0, 1])], atol=0.3)
    assert np.isfinite(hdfda.multivariate_fpca(pca).reconstruct()).all()


def test_repeated_entry_errors_do_not_shape_the_model():
    rng = np.random.default_rng(0)
    values = 7.4 + rng.normal(0, 0.05, (1000, 1)) + rng.normal(0, 0.03, (1000, 5))
    values[0] *= 100
    pca = analyse(values, rng.uniform(size=values.shape))
    assert pca.spikes().query("not fitted_on")["subject"].tolist() == [0] * 5
    assert_allclose([pca[0].eigenvalues[0], pca[0].noise_variance], [0.05**2, 0.03**2], rtol=0.1)


def test_a_lone_jump_is_doubted_at_any_visit_and_one_that_lasts_is_believed():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 1)) + rng.normal(0, 0.3, (300, 5))
    values[0, 2] = values[1, 4] = values[2, 3] = values[2, 4] = 20
    assert analyse(values, np.arange(5)).spikes()["subject"].tolist() == [0, 1]


def test_a_subject_who_stays_extreme_is_believed_unless_it_seems_in_another_unit():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 1)) + rng.normal(0, 0.3, (300, 5))
    values[:2] += [[15], [30]]
    pca = analyse(values, rng.uniform(size=values.shape))
    assert pca.spikes()["subject"].tolist() == [1] * 5
    assert (
        values[0].min() < pca.reconstruct()[0].min() < pca.reconstruct()[0].max() < values[0].max()
    )


def test_a_sharp_mean_keeps_the_detail_that_the_basis_lacks():
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 101)
    peak = 5 * np.exp(-(((times - 0.4) / 0.015) ** 2))
    own = analyse(peak + rng.normal(size=(80, 1)) + rng.normal(0, 0.2, (80, 101)), times)[0]
    assert np.ptp(np.interp(times, own.grid, own.mean) - peak) < 0.3
    assert_allclose(own.noise_variance, 0.04, rtol=0.1)


def test_curves_do_not_swing_between_uneven_visits():
    curves = hdfda.datasets.tcell().select(variables=["CASP4", "CDC2", "E2F4"])
    pca = hdfda.fpca(hdfda.smooth(curves))
    at_visits = np.isin(pca.grid.round(9), curves.times)
    for fitted in (pca.reconstruct(), pca.fit.mean):
        assert (fitted.max(axis=-1) < fitted[..., at_visits].max(axis=-1) + 0.1).all()


@pytest.mark.parametrize("T", [5, 20])
@pytest.mark.slow
def test_intervals_and_bands_cover_the_truth(T):
    truth = hdfda.simulate(100, 16, T, rho=0, seed=T)
    pca = hdfda.fpca(hdfda.smooth(truth.curves))
    times = np.linspace(0.02, 0.98, 9)
    axes = {"subject": truth.subjects, "variable": truth.variables, "time": times}
    rows = pca.predict(pd.MultiIndex.from_product(axes.values(), names=axes).to_frame(index=False))
    curves = pd.Series(truth.trajectories(times).ravel())
    assert 0.92 < curves.between(rows["lower"], rows["upper"]).mean() < 0.97

    means = pd.Series(truth.mean(pca.grid).ravel())
    bands, wider = pca.fit.mean_bands(), pca.fit.mean_bands(simultaneous=True)
    assert 0.9 < means.between(bands["lower"], bands["upper"]).mean() < 0.99
    inside = means.between(wider["lower"], wider["upper"]).groupby(wider["variable"]).all()
    assert inside.sum() >= 13  # of 16; fewer has a chance under 1% at the nominal level


def test_the_band_of_a_complete_design_is_the_t_interval():
    from scipy.stats import ttest_1samp

    rng = np.random.default_rng(0)
    values = np.array([0, 9, 0, 9]) + rng.normal(size=(12, 1)) + rng.normal(size=(12, 4))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, np.arange(4)), 0.2, grid=4)
    expected = ttest_1samp(values, 0).confidence_interval(0.9)
    bands = fit.mean_bands(level=0.9)
    assert_allclose(bands["upper"] - bands["lower"], expected.high - expected.low, rtol=0.02)


def test_subjects_still_observed_are_counted(pbcseq_pca):
    fit = pbcseq_pca.fit
    times = fit.curves.to_long().query("variable == 'chol'").groupby("subject")["time"]
    followed = [((times.min() <= time) & (times.max() >= time)).sum() for time in fit.grid]
    assert fit.still_observed("chol").tolist() == followed
    assert f"n = {followed[0]}" in [text.get_text() for text in fit.plot("chol").axes[0].texts]


def test_factors_do_not_swallow_the_noise_of_a_few_subjects():
    rng = np.random.default_rng(0)
    noise = []
    for _ in range(30):
        times, scores = rng.uniform(size=(3, 6)), rng.normal(size=(2, 3, 1))
        values = scores[0] + scores[1] * np.cos(np.pi * times) + rng.normal(0, 0.3, times.shape)
        pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_lists(list(values), list(times))))
        noise.append(pca.components[0].noise_variance)
    assert np.median(noise) > 0.3**2 / 2


@pytest.mark.parametrize("refine", [True, False])
def test_one_subjects_curve_says_nothing_of_the_others(refine):
    table = hdfda.simulate(30, 2, 8, seed=0).curves.to_long()
    curves = hdfda.Curves.from_long(table.query("variable == 0 or subject == 0"))
    pca = hdfda.fpca(hdfda.smooth(curves), refine=refine)
    assert pca.summary()["status"].tolist() == ["ok", "not estimable: seen in one subject"]
    at = pd.DataFrame({"subject": 5, "variable": [0, 1], "time": 0.5})
    for model in (pca, hdfda.multivariate_fpca(pca)):
        assert np.isinf(model.predict(at)["upper"]).tolist() == [False, True]
