"""The population's mean, on data that defeat a Gaussian model on an even grid."""

import numpy as np
import pandas as pd
import pytest
from designs import shared_file
from model_designs import KINDS, fit, fit_array, lines, table_of
from numpy.testing import assert_allclose

import hdfda

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")


def mean_at(model, times, **options):
    return model.mean_bands(times=times, **options)["mean"].to_numpy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", ["auto", "gaussian"])
def test_the_mean_is_right_whether_or_not_the_family_is(kind, family):
    table = table_of(kind, n=300, slope=0.0)
    model = fit(table, family=family)
    error = table.groupby("subject")["value"].mean().sem()
    assert (
        abs(mean_at(model, np.linspace(0.05, 0.95, 10)).mean() - table["value"].mean()) < error / 2
    )


def test_medfly_has_its_plain_mean_and_centred_scores():
    curves = hdfda.read(shared_file("medfly.csv.gz"))
    pca, eggs = hdfda.fpca(hdfda.smooth(curves)), curves.values[curves.times == 12]
    assert abs(np.interp(12, pca.grid, pca.mean[0]) - eggs.mean()) < 1.0  # its standard error
    assert_allclose(pca.scores.mean(), 0, atol=1e-8)


def test_ascites_has_its_prevalence_and_probabilities():
    curves = hdfda.read(shared_file("pbcseq_signs.csv.gz")).select(variables="ascites")
    pca = hdfda.fpca(hdfda.smooth(curves))
    assert abs(pca.mean[0, 0] - curves.values[curves.times == 0].mean()) < 0.01
    assert 0 <= pca.reconstruct().min() < pca.reconstruct().max() <= 1


@pytest.mark.parametrize("jitter", [0, 1e-6, 0.1])
@pytest.mark.parametrize("means", [[0, 3, 3, 3, 3], [0, 3, 0, 0, 0]])
def test_visit_windows_keep_their_means_with_no_peak_between(jitter, means):
    rng, days = np.random.default_rng(0), np.array([0, 1, 7, 30, 365])
    values = means + lines(200, 5, slope=0.0)[1]
    model = fit_array(values, days * (1 + jitter * rng.uniform(-1, 1, values.shape)))
    assert_allclose(mean_at(model, days), values.mean(axis=0), atol=0.1)
    between = mean_at(model, np.append(np.arange(0, 8, 0.05), np.arange(8, 365)))
    assert -0.3 < between.min() < between.max() < 3.3


def test_a_sharp_peak_keeps_its_height():
    hours = np.arange(25.0)
    truth = 14 * (np.exp(-0.15 * hours) - np.exp(-2.5 * hours))
    values = truth + lines(300, 25, slope=0.0)[1]
    assert_allclose(mean_at(fit_array(values, hours), hours), values.mean(axis=0), atol=0.06)


def test_theophylline_falls_steadily_within_a_band_that_the_data_span():
    curves = hdfda.read(shared_file("theoph.csv.gz"))
    band = hdfda.fit(curves).mean_bands(simultaneous=True)
    assert np.diff(band.query("time > 3")["mean"]).max() <= 0
    assert 0 <= band["lower"].min() < band["upper"].max() <= curves.values.max()


def test_an_evoked_potential_of_ten_people_is_not_smoothed_away():
    table = pd.read_csv(shared_file("eeg_trials.csv.gz")).query("variable == 'O2'")
    people = pd.read_csv(shared_file("eeg_trials_subjects.csv"), index_col=0).iloc[:, 0]
    table = table[table["subject"].map(people).str.startswith("a")]
    table = table.groupby(["subject", "variable", "time"], as_index=False)["value"].mean()
    plain = table.groupby("time")["value"].mean()
    found = mean_at(fit(table), plain.index)
    contrast = np.zeros(256)
    contrast[23:31], contrast[40:50] = 1 / 8, -1 / 10
    assert_allclose(contrast @ found, contrast @ plain, rtol=0.1)


def test_a_declared_break_keeps_a_jump_on_its_day():
    times, values = lines(60, 10, mean=lambda t: 2.0 * (t > 0.4))
    plain, declared = (
        np.diff(mean_at(fit_array(values, times, breaks=breaks), [0.4, 0.4001]))[0]
        for breaks in ([], 0.4)
    )
    assert plain < 0.1
    assert abs(declared - 2) < 0.3


@pytest.mark.parametrize("to_value", [np.positive, np.exp])
def test_dropout_after_high_values_leaves_a_flat_mean_flat(to_value):
    latent = lines(600, 8, slope=0.0)[1]
    everyone = to_value(latent[:, 7]).mean()
    leaves = (latent > 0.5) & (np.random.default_rng(1).random(latent.shape) < 0.7)
    latent[:, 1:][np.cumsum(leaves, axis=1)[:, :-1] > 0] = np.nan
    band = fit_array(to_value(latent), np.arange(8)).mean_bands(times=[0, 7])
    remaining = np.nanmean(to_value(latent[:, 7]))
    assert abs(np.diff(band["mean"])[0]) < 0.2 * (everyone - remaining)
    assert remaining < band["lower"][1] < everyone < band["upper"][1]
    assert band["still_observed"].tolist() == [600, np.isfinite(latent[:, 7]).sum()]


def test_frequent_visitors_count_once():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=200)
    subject = np.arange(200).repeat(np.clip(np.exp(2 - 1.5 * levels), 1, 300).astype(int))
    columns = {"time": rng.random(len(subject)), "value": rng.normal(levels[subject], 0.5)}
    model = fit(pd.DataFrame({"subject": subject, "variable": 0, **columns}))
    assert abs(model.mean_bands()["mean"].mean() - levels.mean()) < 0.07


@pytest.mark.parametrize("on_one_day", [True, False])
def test_troponin_peaks_count(on_one_day):
    rng, values = np.random.default_rng(0), 5 * np.exp(0.2 * lines(200, 7)[1])
    days = 2 if on_one_day else rng.integers(7, size=40)
    values[np.arange(40), days] = rng.normal(500, 50, 40)
    model = fit_array(values, np.arange(7))
    found, plain = mean_at(model, np.arange(7)), values.mean(axis=0)
    assert model.outliers().empty
    assert_allclose(found.mean(), plain.mean(), rtol=0.03)
    if on_one_day:
        assert_allclose(found, plain, rtol=0.04)


@pytest.mark.parametrize("wrong", [1000.0, -999.0])
def test_an_entry_error_is_listed_and_has_no_effect(wrong):
    table = table_of("gaussian", n=100, mean=lambda t: 10 + t)
    with pytest.warns(hdfda.HdfdaWarning, match="1 doubted value"):
        model = fit(table.assign(value=table["value"].mask(table.index == 14, wrong)))
    assert model.outliers()[["subject", "value"]].to_numpy().tolist() == [[2, wrong]]
    pd.testing.assert_frame_equal(model.mean_bands(), fit(table.drop(14)).mean_bands())


def test_copied_rows_and_a_mistyped_year_change_nothing():
    table = table_of("lognormal", n=100)
    late = table.iloc[[7]].assign(time=18.0)
    spoilt = fit(pd.concat([table, table.sample(frac=0.3, random_state=0), late]))
    pd.testing.assert_frame_equal(spoilt.mean_bands(), fit(table).mean_bands())


def test_animals_that_are_sampled_once_have_a_mean_and_a_band():
    hours = np.array([0, 1, 2, 4, 8, 12, 24, 48.0])
    truth = 5 * np.exp(-hours / 10)
    values = np.random.default_rng(0).normal(truth.repeat(6), 0.5)
    band = fit_array(values[:, None], hours.repeat(6)[:, None]).mean_bands(None, 0.99, times=hours)
    assert (band["lower"] < truth).all()
    assert (truth < band["upper"]).all()
    assert np.max(band["upper"] - band["lower"]) < 1.5


def test_values_past_a_limit_do_not_bias_the_mean():
    table = table_of("gaussian", n=400, mean=lambda t: 10 + 0 * t)
    past = table.assign(value=table["value"].clip(lower=10), censored=-1 * (table["value"] < 10))
    times = np.linspace(0.1, 0.9, 5)
    assert past["value"].mean() > table["value"].mean() + 0.4
    assert_allclose(mean_at(fit(past), times), mean_at(fit(table), times), atol=0.12)


def test_each_group_has_its_own_mean():
    times, values = lines(120)
    arms = pd.DataFrame({"arm": np.resize(["drug", "placebo"], 120), "unused": np.nan})
    values[::2] += 3 * times[::2]
    model = fit_array(values, times, "arm", arms)
    bands = model.mean_bands(by="arm", times=[0.1, 0.9]).set_index(["arm", "time"])
    truth = [0.3, 2.7, 0.0, 0.0]
    assert bands.index.tolist() == [(arm, t) for arm in ("drug", "placebo") for t in (0.1, 0.9)]
    assert (abs(bands["mean"] - truth) < 0.5).all()
    assert (bands["upper"] - bands["lower"]).between(0.4, 0.9).all()  # a standard error is 0.14+
    with pytest.raises(hdfda.HdfdaError, match="must be a covariate of the model's formula"):
        model.mean_bands(by="unused")


@pytest.mark.parametrize(("kind", "n"), [("gaussian", 10), ("lognormal", 60), ("binary", 60)])
def test_bands_hold_the_mean(kind, n):
    from scipy.special import ndtr

    times = np.linspace(0.1, 0.9, 9)
    variance = 1.25 + 0.49 * times**2
    truth = {"lognormal": np.exp(variance / 2), "binary": ndtr(-0.5 / np.sqrt(variance))}.get(
        kind, 0
    )
    models = [fit(table_of(kind, n, seed=2 * seed)) for seed in range(60)]
    pointwise, whole = (
        np.array([(b["lower"] <= truth) & (truth <= b["upper"]) for b in bands])
        for bands in (
            [own.mean_bands(None, 0.8, simultaneous, times=times) for own in models]
            for simultaneous in (False, True)
        )
    )
    assert 0.72 < pointwise.mean() < 0.93
    assert whole.all(axis=1).mean() > 0.7
