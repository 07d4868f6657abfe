"""Subjects' curves and their intervals, against the truth and against lme4."""

import numpy as np
import pandas as pd
import pytest
from designs import shared_file
from model_designs import KINDS, fit, fit_array, lines, rows_at, table_of
from numpy.testing import assert_allclose

import hdfda

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")


def rows_of(times):
    subject = np.arange(len(times)).repeat(times.shape[1])
    return pd.DataFrame({"subject": subject, "variable": 0, "time": times.ravel()})


def holds(model, times, truth, interval):
    rows = model.predict(rows_of(times), interval=interval, outside="clip")
    return rows.assign(holds=(rows["lower"] <= truth.ravel()) & (truth.ravel() <= rows["upper"]))


def test_level_and_slope_data_agree_with_lme4():
    # lmer(value ~ time + (time | subject)) in lme4 1.1-31, by benchmarks/mixed_models.R
    fixed, noise = np.array([1.935184, 1.496468]), 0.2503254
    covariance = np.array([[0.9631864, -0.01618065], [-0.01618065, 1.070492]])
    times, values = lines(400, 6, mean=lambda t: 2 + 1.5 * t, slope=1.0)
    grid = np.linspace(times.min(), times.max(), 6)
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, times), grid=grid))
    on_grid, design = (np.stack([np.ones_like(t), t], axis=-1) for t in (grid, times))
    variances = design @ covariance @ design.mT + noise * np.eye(6)
    effects = (
        covariance @ design.mT @ np.linalg.solve(variances, (values - design @ fixed)[..., None])
    )
    assert pca.model.summary()["transformation"].tolist() == ["identity"]
    assert pca[0].n_components == 2
    assert_allclose(pca.mean[0], on_grid @ fixed, atol=0.04)  # under one standard error
    surface = on_grid @ covariance @ on_grid.T
    assert np.linalg.norm(pca[0].model.covariance() - surface) < 0.03 * np.linalg.norm(surface)
    assert_allclose(pca[0].noise_variance, noise, rtol=0.05)
    misses = pca.reconstruct()[:, 0] - (fixed + effects[..., 0]) @ on_grid.T
    assert np.sqrt(np.mean(misses**2)) < 0.04  # where lme4's own error is 0.28


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_stay_within_what_the_variable_can_be(kind):
    table = table_of(kind)
    model, at = fit(table), rows_at(range(40), [0.1, 0.5, 0.9])
    least = {"gaussian": -np.inf, "ordinal": 1}.get(kind, 0)
    most = {"binary": 1, "ordinal": 4}.get(kind, np.inf)
    for interval in ("curve", "observation"):
        rows = model.predict(at, interval=interval, level=0.999)
        assert rows[["fitted", "lower", "upper"]].stack().between(least, most).all()
        assert rows["median"].between(rows["lower"], rows["upper"]).all()
    if kind in ("binary", "ordinal", "count", "rounded"):
        assert (rows[["median", "lower", "upper"]] % 1 == 0).all(axis=None)


@pytest.mark.parametrize("design", ["lognormal", "growing noise", "unequal subjects"])
@pytest.mark.parametrize("interval", ["curve", "observation"])
def test_intervals_cover_in_each_fifth_by_level_and_time(design, interval):
    rng = np.random.default_rng(1)
    times, truth = lines(600, 10, noise=0.0)
    order = rng.permuted(np.tile(np.arange(10), (600, 1)), axis=1)
    times, truth = (np.take_along_axis(own, order, axis=1) for own in (times, truth))
    noise = {
        "growing noise": 0.2 + 0.8 * times,
        "unequal subjects": rng.lognormal(-0.7, 0.5, (600, 1)),
    }
    values = truth + noise.get(design, 0.5) * rng.normal(size=truth.shape)
    if design == "lognormal":
        truth, values = np.exp(truth + 0.125), np.exp(values)
    model = fit_array(values[:, :6], times[:, :6])
    rows = holds(model, times[:, 6:], (truth if interval == "curve" else values)[:, 6:], interval)
    assert 0.93 <= rows["holds"].mean() <= 0.975
    for column in ("fitted", "time"):
        assert rows.groupby(pd.qcut(rows[column], 5), observed=True)["holds"].mean().min() >= 0.91


def test_intervals_widen_beyond_the_longest_follow_up():
    rng = np.random.default_rng(0)
    entry, (level, slope) = 21 * rng.random((400, 1)), rng.normal(size=(2, 400, 1))
    ages = np.hstack([entry + 4 * rng.random((400, 6)), np.where(entry < 9, entry + 16, entry - 9)])
    truth = level + slope * (ages - 12) / 12
    model = fit_array(rng.normal(truth, 0.5)[:, :6], ages[:, :6])
    assert holds(model, ages[:, 6:], truth[:, 6:], "curve")["holds"].mean() >= 0.91


@pytest.mark.parametrize("noise", [0.1, 0.5, 1.2])
def test_two_visits_leave_the_split_of_noise_and_curve_open(noise):
    rng, times = np.random.default_rng(0), np.tile([0.0, 1.0], (300, 1))
    truth = rng.normal(size=(300, 1)) + rng.normal(size=(300, 2)) * np.sqrt(1.5 - noise**2)
    model = fit_array(rng.normal(truth, noise), times)
    assert holds(model, times, truth, "curve")["holds"].mean() >= 0.91


def test_rough_curves_are_told_from_noise():
    rng = np.random.default_rng(0)
    times = rng.random((2000, 8))
    roots = np.linalg.cholesky(np.exp(-abs(times[:, :, None] - times[:, None]) / 0.1))
    values = (roots @ rng.normal(size=(2000, 8, 1)))[..., 0] + rng.normal(0, 0.5, times.shape)
    assert_allclose(hdfda.fpca(fit_array(values, times))[0].noise_variance, 0.25, atol=0.03)


@pytest.mark.parametrize("noise", [0.01, 0.0])
def test_dense_precise_curves_have_their_samples_two_components(noise):
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 51)
    scores = rng.normal(size=(100, 2)) * np.sqrt([1, 0.001])
    values = scores @ (
        np.sqrt(2) * np.array([np.sin(2 * np.pi * times), np.cos(4 * np.pi * times)])
    )
    found = hdfda.fpca(fit_array(rng.normal(values, noise), times))[0].eigenvalues
    assert_allclose(found, np.linalg.eigvalsh(np.cov(scores.T))[::-1], rtol=0.03)


def test_pure_noise_has_no_component():
    rng = np.random.default_rng(0)
    pca = hdfda.fpca(fit_array(rng.normal(size=(60, 20, 6)), rng.random((60, 20, 6))))
    assert pca.summary()["components"].gt(0).sum() <= 1


def test_single_trials_are_filled_better_than_by_straight_lines():
    table = pd.read_csv(shared_file("eeg_trials.csv.gz")).query("variable == 'O2'")
    table = table[table["subject"].isin(table["subject"].unique()[:4])]
    table = table.rename(columns={"trial": "replicate"})
    hidden = np.random.default_rng(0).random(len(table)) < 0.05
    trials = table["value"].mask(hidden).groupby([table["subject"], table["replicate"]])
    lines_between = trials.transform(lambda own: own.interpolate(limit_direction="both"))[hidden]
    rows = fit(table[~hidden]).predict(table[hidden])
    errors = [np.mean((own - rows["value"]) ** 2) for own in (rows["fitted"], lines_between)]
    assert errors[0] < 0.8 * errors[1]


def test_a_subjects_course_is_told_from_its_replicates():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 15)
    own = rng.normal(size=(30, 1, 1)) * np.sin(3 * times)
    trials = own + rng.normal(size=(30, 4, 1)) * np.exp(-40 * (times - 0.5) ** 2)
    table = rows_of(np.tile(times, (30, 4))).assign(replicate=np.tile(np.arange(4).repeat(15), 30))
    model = fit(table.assign(value=rng.normal(trials, 0.2).ravel()))
    of_trials, of_subjects = model.predict(table), model.predict(table.drop(columns="replicate"))
    own = np.broadcast_to(own, trials.shape).ravel()
    assert np.std(of_trials["fitted"] - trials.ravel()) < 0.09
    assert np.std(of_subjects["fitted"] - own) < 0.5 * np.std(
        trials.mean(axis=1, keepdims=True) - own.reshape(trials.shape)
    )
    assert pd.Series(own).between(of_subjects["lower"], of_subjects["upper"]).mean() > 0.85


def test_counts_allow_for_each_samples_depth():
    rng = np.random.default_rng(0)
    depths, rates = rng.lognormal(0, 1, (12, 1, 6)), rng.lognormal(0, 1.5, (1, 50, 1))
    counts = rng.poisson(depths * rates)
    model = fit_array(counts, np.arange(6))
    rows = model.predict(model.curves.to_long(), outside="clip")
    expected = (depths * rates).transpose(1, 0, 2).ravel()
    assert "allow for each sample's total" in repr(model)
    assert set(model.summary()["family"]) <= {"count", "none"}
    assert np.median(abs(np.log(rows["fitted"] / expected))) < 0.25  # depths alone differ by 0.67
    assert fit_array(counts[:, :2], np.arange(6)).depth is None

    named = hdfda.Curves.from_array(np.hstack([counts[:, :2], depths]), np.arange(6))
    means = hdfda.fit(named, depth=2, family={0: "count", 1: "count"}).mean_bands([0, 1])
    found = means.groupby("variable")["mean"].mean()
    assert_allclose(found, counts[:, :2].mean(axis=(0, 2)), rtol=0.15)


def test_new_subjects_are_predicted_as_the_fitted_ones_are():
    table, ages = table_of("lognormal"), pd.DataFrame({"age": np.arange(40.0), "site": [1, 2] * 20})
    model, at = (
        fit(table, "log(age2) + C(site)", ages.assign(age2=ages["age"] + 1)),
        rows_at([3, 8], [0.5]),
    )
    new = hdfda.Curves.from_long(
        table.query("subject in [3, 8]").replace({"subject": {3: 103, 8: 108}})
    )
    covariates = ages.assign(age2=ages["age"] + 1).rename(index=lambda i: i + 100)
    found = model.predict(at.assign(subject=[103, 108]), new, covariates=covariates)
    pd.testing.assert_frame_equal(found.iloc[:, 1:], model.predict(at).iloc[:, 1:])
    with pytest.raises(hdfda.LabelError, match="no entry for the subject 103"):
        model.predict(at.assign(subject=103), new)
