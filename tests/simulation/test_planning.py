from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, with_awkward_variables
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp, lognorm, spearmanr

import hdfda
from hdfda.data.sample import Sample
from hdfda.simulation.balancing import balanced_studies, members_of
from hdfda.simulation.planning import plan
from hdfda.simulation.resampling import Population, SimulatedCohort, draw_visits


def fitted(curves):
    return hdfda.fpca(hdfda.smooth(curves))


@pytest.fixture(scope="module")
def pca():
    return fitted(hdfda.simulate(60, 2, 30, seed=0).curves)


def levels_with_noise(n, observe):
    rng = np.random.default_rng(0)
    values = observe(rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 6)), rng)
    return hdfda.Curves.from_array(values, np.linspace(0, 1, 6))


@pytest.fixture(scope="module")
def planned():
    curves = hdfda.simulate(60, 1, 30, seed=0).curves
    textbook = hdfda.fpca(hdfda.smooth(curves, grid=11), refine=False)
    return plan(textbook, n=[60, 120], T=[30, 60], replications=2)


@pytest.mark.slow
def test_dense_curves_need_subjects_for_the_mean_and_visits_for_themselves(pca):
    planned = plan(pca, n=[60, 120], T=[30, 60], replications=8)
    advice = planned.advice()
    assert advice.loc["curves", "better"] == "more visits"
    assert (advice.loc[["mean", "covariance"], "twice_the_subjects"] < -0.1).all()
    # A mean of n whole curves is off by 1 / sqrt(n) standard deviations.
    assert planned.table().loc[(120, 60), "mean"] == pytest.approx(120**-0.5, rel=0.35)


def test_a_plan_predicts_the_error_of_a_real_study_with_more_visits():
    # Repeats let the pilot tell its errors from a rough curve, so that its model is the truth.
    rng, times = np.random.default_rng(1), np.linspace(0, 1, 6).repeat(4)
    levels = rng.normal(size=(500, 1))
    values = levels + 0.5 * rng.normal(size=(500, 24))
    pilot, found = (fitted(hdfda.Curves.from_array(values[:, ::k], times[::k])) for k in (2, 1))
    real = np.sqrt(np.mean((found.reconstruct()[:, 0] - levels) ** 2) / levels.var())
    promised = plan(pilot, n=500, T=24, replications=2).table()["curves"].item()
    assert promised == pytest.approx(real, rel=0.1)


def test_advice_on_errors_with_known_rates(planned):
    n, T = np.array([15, 60, 240]), np.array([10.0, 30.0])
    rates = np.array([[-0.5, -0.1], [-0.3, -0.3], [0.0, -0.4]])
    errors = n[:, None, None, None] ** rates[:, 0] * T[:, None, None] ** rates[:, 1]
    noise = np.ones((4, 3, 2, 1, 3))
    noise[:, 2] *= np.array([0.9, 1.1, 0.95, 1.05])[:, None, None, None]
    advice = replace(planned, n=n, T=T, squared_errors=errors**2 * noise).advice()
    assert_allclose(advice[["twice_the_subjects", "twice_the_visits"]], 2**rates - 1, atol=1e-12)
    assert list(advice["better"]) == ["more subjects", "no clear difference", "more visits"]


@pytest.mark.parametrize("multiple", [0.5, 1, 2.5])
def test_simulated_visits_scale_and_stay_within_each_donors_follow_up(multiple):
    real = hdfda.Curves.from_long(ragged_table()).sample(0)
    donors = np.tile(np.arange(real.n_subjects), 100)
    subject, times, needs = draw_visits(real, donors, 2.5, np.random.default_rng(0))
    order = np.lexsort((times, subject))
    everything = Sample(len(donors), subject, times[order], times)
    sample = SimulatedCohort(everything, needs[order], np.empty(0)).cut(len(donors), multiple)
    assert np.isin(sample.times, real.times).all()
    average = sample.counts.reshape(100, -1).mean(axis=0)
    assert_allclose(average, np.maximum(multiple * real.counts, real.counts > 0), atol=0.2)
    for i in np.flatnonzero(real.counts):
        times, theirs = sample.times[sample.subject == i], real.times[real.subject == i]
        assert theirs[0] <= times[0] <= times[-1] <= theirs[-1]
        assert np.isin(times, theirs).all() or multiple > 1
        assert np.isin(theirs, times).all() or multiple < 1


@pytest.mark.parametrize(
    "observe",
    [
        lambda x, rng: x,
        lambda x, rng: np.exp(x),
        lambda x, rng: rng.poisson(np.exp(x / 2)) * 1.0,
        lambda x, rng: (x > 1) * 1.0,
    ],
    ids=["gaussian", "lognormal", "count", "binary"],
)
def test_simulated_values_look_like_the_real_ones_and_average_to_their_curves(observe):
    curves, rng = levels_with_noise(400, observe), np.random.default_rng(1)
    posterior, grid = hdfda.fit(curves).cohort().posterior(0), np.linspace(0, 1, 6)
    cohort = Population.of(posterior, curves.sample(0), grid, rng).draw(np.arange(8000), 1, rng)
    real, drawn = curves.values.reshape(-1, 6), cohort.sample.values.reshape(-1, 6)
    assert ks_2samp(real.ravel(), drawn.ravel(), method="asymp").statistic < 0.03
    assert spearmanr(drawn)[0].mean() == pytest.approx(spearmanr(real)[0].mean(), abs=0.03)
    errors = (drawn - cohort.curves).mean(axis=1)
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))


@pytest.mark.slow
def test_a_plan_knows_that_a_skewed_covariance_is_harder_to_estimate():
    # A variance from n whole curves has a relative error of sqrt((kurtosis - 1) / n).
    spread, n = 0.6, 200
    kurtosis = 3 + lognorm(spread).stats("k")
    pilot = fitted(levels_with_noise(1000, lambda x, rng: np.exp(spread * x)))
    errors = plan(pilot, n=n, T=6, replications=16).table().loc[(n, 6)]
    assert errors["covariance"] == pytest.approx(np.sqrt((kurtosis - 1) / n), rel=0.2)
    assert errors["mean"] == pytest.approx(n**-0.5, rel=0.2)


def test_balanced_studies_have_the_expected_errors():
    rng, sizes = np.random.default_rng(0), np.array([50, 100])
    scores = rng.lognormal(sigma=0.6, size=(5000, 1))
    scores = (scores - scores.mean()) / scores.std()
    for _ in range(4):
        seeds = balanced_studies([scores], sizes, 8, rng)
        studies = np.array([scores[members_of(seed, 5000, 100), 0] for seed in seeds])
        for n in sizes:
            for terms, whole in [(studies, scores), (studies**2 - 1, scores**2)]:
                error = np.sqrt(np.mean(terms[:, :n].mean(axis=1) ** 2))
                assert error == pytest.approx(whole.std() / np.sqrt(n), rel=0.15)


def test_textbook_components_and_a_formula_can_be_planned():
    curves = levels_with_noise(100, lambda x, rng: x + 3 * (np.arange(100)[:, None] % 2))
    arms = pd.DataFrame({"arm": np.arange(100) % 2}, curves.subjects)
    textbook = hdfda.fpca(hdfda.smooth(curves), refine=False)
    for pilot in (textbook, hdfda.fpca(hdfda.fit(curves, "arm", arms))):
        errors = plan(pilot, n=100, T=6, replications=4).table().loc[(100, 6)]
        # Six visits leave an error of 0.5 / sqrt(6) in a level whose variance is 1 + 1.5 ** 2.
        assert errors["curves"] == pytest.approx(0.5 / np.sqrt(6 * 3.25), rel=0.25)


def test_a_plan_ignores_units_and_workers():
    table, options = ragged_table(n=40, variables=["a"]), {"n": 30, "T": 6, "replications": 3}
    # The values keep both signs: for a positive variable, zero has a meaning in the model.
    moved = table.assign(time=365 * table["time"] + 9000, value=1000 * table["value"] + 300)
    first, second = (fitted(hdfda.Curves.from_long(own)) for own in (table, moved))
    with joblib.parallel_config(n_jobs=1):
        errors = plan(first, **options).squared_errors
    with joblib.parallel_config(n_jobs=2):
        assert_array_equal(plan(first, **options).squared_errors, errors)
    assert_allclose(plan(second, **options).squared_errors, errors, rtol=1e-3)


@pytest.mark.slow
def test_variables_without_components_are_listed_or_refused():
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table(variables=["a"])))
    awkward = fitted(curves.select(variables=["a", "constant", "once"]))
    result = plan(awkward, replications=2)
    assert list(result.variables) == ["a"]
    assert list(result.n) == [11, 21, 42]
    assert "constant: 'constant'" in repr(result)
    assert np.isfinite(result.table(by_variable=True)).all(axis=None)
    with pytest.raises(hdfda.HdfdaError, match="Cannot simulate 'once'"):
        plan(awkward, variables=["a", "once"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": [1, 50]}, "n takes whole numbers"),
        ({"n": [50.5]}, "n takes whole numbers"),
        ({"n": []}, "n takes"),
        ({"T": [1]}, "T takes"),
        ({"T": [float("nan")]}, "T takes"),
        ({"T": "many"}, "T takes"),
        ({"n": [10**8]}, "over the limit"),
        ({"replications": 1}, "replications"),
        ({"variables": ["x"]}, "no variable 'x'"),
        ({"variables": []}, "nothing to simulate"),
    ],
)
def test_impossible_plans_are_refused(pca, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        plan(pca, **options)


def test_the_plot_draws_the_table(planned):
    ax = pyplot.subplots()[1]
    planned.plot("curves", ax)
    assert_allclose(ax.lines[0].get_ydata().astype(float), planned.table()["curves"][:, 30])
    assert len(planned.plot().axes) == 3
