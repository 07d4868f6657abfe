"""Ordinary data on which a plain local linear mean, or its band, is wrong."""

import warnings

import numpy as np
import pandas as pd
import pytest
from designs import shared_file
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import hdfda
from hdfda import Curves

DAYS = np.array([0, 1, 7, 30, 365.0])


def deviations(rng, n, T):
    """A random level with standard deviation 1, and noise of 0.5."""
    return rng.normal(size=(n, 1)) + rng.normal(0, 0.5, (n, T))


def mean_at(fit, times, j=0):
    return np.interp(times, fit.grid, fit.mean[j])


def drug(hours):
    return 10.5 * hours * np.exp(1 - hours)


def related(rng, n=100, p=4, T=6):
    """Values of p variables that share each subject's level, and their times."""
    return 5 + rng.normal(size=(n, 1, 1)) + rng.normal(0, 0.5, (n, p, T)), rng.uniform(size=(n, T))


def assert_same_fit(fit, other):
    assert_array_equal(fit.grid, other.grid)
    assert_allclose(fit.mean, other.mean, atol=1e-12)
    assert_allclose(fit.covariance.to_array(), other.covariance.to_array(), atol=1e-12)
    pd.testing.assert_frame_equal(fit.mean_bands(), other.mean_bands())
    pd.testing.assert_frame_equal(fit.summary(), other.summary())


def coverage(draw, truth, runs):
    """How often the pointwise and the simultaneous band hold the `truth`."""
    held = []
    for seed in range(runs):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hdfda.HdfdaWarning)
            fit = hdfda.smooth(draw(np.random.default_rng(seed)), covariance_bandwidth="theory")
        bands = fit.mean_bands(), fit.mean_bands(simultaneous=True)
        target = truth(fit.grid)
        inside = [(own["lower"] <= target) & (target <= own["upper"]) for own in bands]
        held.append([inside[0].mean(), inside[1].all()])
    return np.mean(held, axis=0)


@pytest.mark.parametrize("error", [lambda value: 100 * value, lambda _: -999.0])
def test_an_entry_error_is_named_and_has_no_effect(error):
    values, times = related(np.random.default_rng(0), p=2)
    values[7, 1, 3] = wrong = error(values[7, 1, 3])
    curves = Curves.from_array(values, times)
    with pytest.warns(hdfda.HdfdaWarning, match="1 doubted value: variable 1, subject 7") as caught:
        fit = hdfda.smooth(curves)
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.curves is curves
    assert fit.outliers().iloc[:, :4].to_numpy().tolist() == [[7, 1, times[7, 3], wrong]]
    assert "left out 1 doubted value" in repr(fit)
    values[7, 1, 3] = np.nan
    assert_same_fit(fit, hdfda.smooth(Curves.from_array(values, times)))


def test_a_numeric_bandwidth_takes_every_row_with_equal_weight():
    rng = np.random.default_rng(0)
    values, times = deviations(rng, 60, 40), rng.uniform(size=(60, 40))
    values[:30, 2:], values[40, 5] = np.nan, 999.0
    curves = Curves.from_array(values, times)
    fit = hdfda.smooth(curves, 0.2, 0.2, grid=[0.1, 0.5])
    root = np.exp(-(((curves.times - 0.5) / 0.2) ** 2) / 4)
    assert_allclose(fit.mean[0, 1], np.polyfit(curves.times - 0.5, curves.values, 1, w=root)[1])
    assert fit.weights == "observation"
    assert fit.outliers().empty


def test_copied_rows_change_nothing():
    curves = Curves.from_array(*related(np.random.default_rng(0), p=2))
    table = curves.to_long()
    with pytest.warns(hdfda.HdfdaWarning, match="360 copied rows"):
        fit = hdfda.smooth(
            Curves.from_long(pd.concat([table, table.sample(frac=0.3, random_state=0)]))
        )
    assert_same_fit(fit, hdfda.smooth(curves))


def test_a_mistyped_year_changes_nothing_unless_the_domain_holds_it():
    values, times = related(np.random.default_rng(0), n=200)
    times[3, 2] += 72
    curves = Curves.from_array(values, times)
    with pytest.warns(hdfda.HdfdaWarning, match="4 observations at a stray time"):
        fit = hdfda.smooth(curves)
    values[3, :, 2] = np.nan
    assert_same_fit(fit, hdfda.smooth(Curves.from_array(values, times)))
    assert hdfda.threshold(fit).support.all()
    assert hdfda.smooth(curves, domain=(0, 80)).outliers().empty
    assert hdfda.smooth(curves, grid=[0, 1, 80]).outliers().empty


def test_what_was_left_out_survives_saving(tmp_path):
    values = deviations(np.random.default_rng(0), 50, 5) + 3 * (DAYS == 1)
    values[0, 0] = -999
    with pytest.warns(hdfda.HdfdaWarning):
        fit = hdfda.smooth(Curves.from_array(values, DAYS))
    hdfda.save(fit, tmp_path / "fit.hdfda")
    loaded = hdfda.load(tmp_path / "fit.hdfda")
    pd.testing.assert_frame_equal(loaded.outliers(), fit.outliers())
    assert_same_fit(loaded, fit)


@pytest.mark.parametrize("missed", [0, 0.3])
@pytest.mark.parametrize("jitter", [1e-6, 0.1])
@pytest.mark.parametrize("truth", [[0, 3, 3, 3, 3], [0, 3, 1, 0, 0]])
def test_visit_windows_get_their_own_means_and_no_peak_between(truth, jitter, missed):
    rng = np.random.default_rng(0)
    times = DAYS + jitter * np.maximum(DAYS, 1) * rng.uniform(-1, 1, (200, 5))
    values = np.where(rng.uniform(size=times.shape) < missed, np.nan, deviations(rng, 200, 5))
    fit = hdfda.smooth(Curves.from_array(values + truth, times))
    averages = np.nanmean(values, axis=0) + truth
    assert_allclose(mean_at(fit, DAYS), averages, atol=0.05)
    assert fit.mean.max() < averages.max() + 0.05
    assert len(fit.grid) < 60


@pytest.mark.parametrize("n_unscheduled", [1, 3])
def test_visits_keep_their_peak_among_unscheduled_times(n_unscheduled):
    rng = np.random.default_rng(0)
    visits = DAYS * rng.uniform(0.9, 1.1, (200, 5))
    times = np.hstack([visits, rng.uniform(0, 365, (200, n_unscheduled))])
    values = np.interp(times, DAYS, [0, 3, 1, 0, 0]) + deviations(rng, *times.shape)
    fit = hdfda.smooth(Curves.from_array(values, times))
    assert_allclose(mean_at(fit, [*DAYS, 18.5, 100]), [0, 3, 1, 0, 0, 0.5, 0], atol=0.3)


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("n_hours", [12, 24, 48])
def test_a_drug_peak_at_an_hourly_visit_is_that_visits_mean(n_hours, jitter):
    rng = np.random.default_rng(0)
    hours = np.arange(n_hours + 1.0)
    values = drug(hours) + deviations(rng, 300, len(hours))
    times = hours + jitter * rng.uniform(-1, 1, values.shape)
    fit = hdfda.smooth(Curves.from_array(values, times))
    assert_allclose(mean_at(fit, hours), values.mean(axis=0), atol=0.03)
    peak = fit.mean_bands().iloc[fit.mean[0].argmax()]
    assert peak["lower"] < 10.5 < peak["upper"] < peak["lower"] + 0.3


def test_a_peak_is_kept_where_random_times_crowd_at_the_start():
    rng = np.random.default_rng(0)
    times = np.exp(rng.uniform(np.log(0.1), np.log(168), (300, 8)))
    fit = hdfda.smooth(Curves.from_array(drug(times) + deviations(rng, 300, 8), times))
    hours = np.array([0.5, 1, 2, 4, 24, 100])
    assert_allclose(mean_at(fit, hours), drug(hours), atol=0.5)


def test_noise_on_a_schedule_is_still_smoothed():
    values = np.random.default_rng(0).normal(size=(30, 40, 20))
    fit = hdfda.smooth(Curves.from_array(values, np.arange(20)))
    assert np.median(np.mean(fit.mean**2, axis=1)) < 0.25 * np.mean(values.mean(axis=0) ** 2)


def test_theophylline_falls_steadily_within_a_band_in_the_range_of_the_data():
    curves = hdfda.read(shared_file("theoph.csv.gz"))
    fit = hdfda.smooth(curves)
    assert (np.diff(fit.mean[0, fit.grid > 2.5]) < 0).all()
    bands = fit.mean_bands(simultaneous=True)
    assert 0 <= bands["lower"].min() < bands["upper"].max() <= curves.values.max()


def test_an_evoked_potential_of_ten_people_is_not_flattened():
    table = pd.read_csv(shared_file("eeg_trials.csv.gz")).query("variable == 'O2'")
    people = pd.read_csv(shared_file("eeg_trials_subjects.csv")).query("group == 'a'")["subject"]
    table = table[table["subject"].isin(people)]
    table = table.groupby(["subject", "variable", "time"], as_index=False)["value"].mean()
    fit = hdfda.smooth(Curves.from_long(table))
    early, late = np.arange(23, 31), np.arange(40, 50)  # 90 to 117 ms, and 156 to 191 ms
    plain = table.groupby("time")["value"].mean()
    contrast = mean_at(fit, early).mean() - mean_at(fit, late).mean()
    assert contrast == pytest.approx(plain[early].mean() - plain[late].mean(), rel=0.1)


def test_a_one_day_jump_in_six_animals_is_not_smeared():
    rng = np.random.default_rng(0)
    days = np.array([0, 6, 21, 22, 28, 35, 42, 49, 56, 63, 70, 77])
    values = 1.4 * (days > 21) + rng.normal(size=(6, 50, 1)) + rng.normal(0, 0.5, (6, 50, 12))
    fit = hdfda.smooth(Curves.from_array(values, days))
    before, after = np.interp([21, 22], fit.grid, fit.mean.mean(axis=0))
    assert after - before == pytest.approx(1.4, abs=0.2)


def frequent_when_sick(rng, most=300, has_baseline=False, n=200):
    levels = rng.normal(size=(n, 1))
    counts = np.ceil(most ** norm.cdf(levels) - 0.5)
    values = np.where(np.arange(most) < counts, levels + rng.normal(0, 0.5, (n, most)), np.nan)
    times = rng.uniform(size=values.shape)
    times[:, 0] *= not has_baseline
    return Curves.from_array(values, times)


@pytest.mark.parametrize(("most", "has_baseline"), [(300, False), (12, False), (300, True)])
def test_the_mean_is_over_people_when_the_sick_are_measured_more(most, has_baseline):
    curves = frequent_when_sick(np.random.default_rng(0), most, has_baseline, n=600)
    assert curves.values.mean() > 0.5
    fit = hdfda.smooth(curves)
    assert abs(fit.mean[0, 0]) < 0.25
    assert abs(fit.mean.mean()) < 0.25


def test_the_band_holds_the_mean_over_people():
    assert coverage(frequent_when_sick, np.zeros_like, 40)[0] > 0.9


def test_dropout_is_not_taken_for_a_rate_of_visits():
    rng = np.random.default_rng(0)
    levels, times = rng.normal(size=(600, 1)), rng.uniform(size=(600, 12))
    values = levels + rng.normal(0, 0.5, times.shape)
    values[(levels > 0.5) & (times > 0.3)] = np.nan
    fit = hdfda.smooth(Curves.from_array(values, times))
    remaining = -norm.pdf(0.5) / norm.cdf(0.5)
    assert_allclose(mean_at(fit, [0.1, 0.8]), [0, remaining], atol=0.15)


def test_early_dropouts_do_not_outweigh_the_others(pbcseq):
    fit = hdfda.smooth(pbcseq.select(variables="bili"))
    assert fit.mean[0, 0] == pytest.approx(
        pbcseq.to_long().query("variable == 'bili' and time == 0")["value"].mean(), rel=0.05
    )
    assert_allclose(fit.mean, hdfda.smooth(fit.curves, weights="observation").mean)


@pytest.mark.slow
def test_animals_that_are_sampled_once_have_a_mean_and_no_surface():
    def draw(rng):
        times = np.repeat(np.arange(8.0), 8)[:, None]
        return Curves.from_array(np.sin(times / 2) + rng.normal(0, 0.5, times.shape), times)

    fit = hdfda.smooth(draw(np.random.default_rng(0)))
    assert_allclose(fit.mean[0], np.sin(fit.grid / 2), atol=0.45)
    assert fit.status[0] == "not estimable: never measured twice"
    assert not fit.covariance[0, 0].any()
    assert (coverage(draw, lambda times: np.sin(times / 2), 150) > 0.91).all()


@pytest.mark.parametrize("is_scheduled", [False, True])
@pytest.mark.parametrize(
    ("n", "value", "truth"),
    [
        (5, np.positive, 0),
        (10, np.positive, 0),
        (100, np.exp, np.exp(1.25 / 2)),
        (100, lambda latent: 1.0 * (latent > 1.5), norm.sf(1.5 / 1.25**0.5)),
    ],
    ids=["five", "ten", "lognormal", "yes/no"],
)
@pytest.mark.slow
def test_bands_cover(n, value, truth, is_scheduled):
    def draw(rng):
        times = np.arange(6) if is_scheduled else rng.uniform(size=(n, 6))
        return Curves.from_array(value(deviations(rng, n, 6)), times)

    pointwise, simultaneous = coverage(draw, lambda _: truth, 150)
    assert 0.92 < pointwise < 0.985
    assert simultaneous >= 0.91


def test_a_band_for_a_proportion_has_width_where_nobody_says_yes_and_stays_within_0_and_1():
    chances = np.array([0.001, 0.001, 0.2, 0.8, 0.999, 0.999])
    values = 1.0 * (np.random.default_rng(0).uniform(size=(80, 6)) < chances)
    bands = hdfda.smooth(Curves.from_array(values, np.arange(6)), grid=6).mean_bands()
    assert ((bands["lower"] <= chances) & (chances <= bands["upper"])).all()
    assert (bands["lower"].min(), bands["upper"].max()) == (0, 1)
    assert bands["upper"][0] < 0.06  # Wilson's limit for 0 of 80 is 0.046


def test_those_who_have_not_entered_are_not_still_observed():
    rng = np.random.default_rng(0)
    ages = rng.uniform(40, 61, (150, 1)) + np.arange(5)
    fit = hdfda.smooth(Curves.from_array(deviations(rng, 150, 5), ages))
    followed = (ages[:, :1] <= fit.grid) & (fit.grid <= ages[:, -1:])
    assert_array_equal(fit.mean_bands()["still_observed"], followed.sum(axis=0))


@pytest.mark.parametrize("unit", [1e-100, 1e80])
@pytest.mark.parametrize("options", [{}, {"method": "universal"}, {"n_factors": 1}])
def test_any_scale_gives_the_same_answers(unit, options):
    rng = np.random.default_rng(0)
    values, times = related(rng, p=6)
    values[:, 4:] = rng.permutation(values[:, 4:])
    usual, scaled = (hdfda.smooth(Curves.from_array(values * own, times)) for own in (1, unit))
    assert_allclose(scaled.covariance_bandwidth, usual.covariance_bandwidth)
    edges = ["mean", "lower", "upper"]
    assert_allclose(scaled.mean_bands()[edges] / unit, usual.mean_bands()[edges])
    assert_allclose(scaled.covariance.norms() / unit**2, usual.covariance.norms())
    usual, scaled = (hdfda.threshold(fit, **options) for fit in (usual, scaled))
    assert np.triu(usual.support, 1).any()
    assert_array_equal(scaled.support, usual.support)
    assert_allclose(scaled.covariance.norms() / unit**2, usual.covariance.norms(), rtol=1e-4)


@pytest.mark.parametrize("weights", ["auto", "optimal"])
def test_a_narrower_domain_only_cuts_the_output(weights):
    curves = hdfda.simulate(80, 2, 8, seed=0).curves
    grid = np.linspace(0, 1, 21)
    whole = hdfda.smooth(curves, weights=weights, grid=grid)
    for options in [{"grid": grid[4:11]}, {"grid": 7, "domain": (0.2, 0.5)}]:
        part = hdfda.smooth(curves, weights=weights, **options)
        assert_array_equal(part.mean_bandwidth, whole.mean_bandwidth)
        assert_array_equal(part.covariance_bandwidth, whole.covariance_bandwidth)
        assert_allclose(part.mean, whole.mean[:, 4:11], atol=1e-12)
        cut = whole.covariance.to_array()[..., 4:11, 4:11]
        assert_allclose(part.covariance.to_array(), cut, atol=1e-12)
