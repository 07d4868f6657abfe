from dataclasses import replace

import joblib
import numpy as np
import pytest
from designs import ragged_table, with_awkward_variables
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import hdfda
from hdfda.components.linear import CurveModel
from hdfda.simulation.planning import plan
from hdfda.simulation.resampling import draw_cohort


def fitted(curves):
    return hdfda.fpca(hdfda.smooth(curves))


@pytest.fixture(scope="module")
def pca():
    """A pilot study whose fitted models are replaced by the truth."""
    drawn = hdfda.simulate(60, 2, 30, seed=0)
    found = fitted(drawn.curves)
    grid = found.grid
    truth = CurveModel(
        grid, drawn.mean(grid)[0], drawn.eigenvalues, drawn.eigenfunctions(grid), 0.25
    )
    return replace(found, components=tuple(replace(own, model=truth) for own in found))


@pytest.fixture(scope="module")
def planned(pca):
    return plan(pca, n=[60, 120], T=[30, 60], replications=8)


def test_dense_curves_need_subjects_for_the_mean_and_visits_for_themselves(planned):
    advice = planned.advice()
    assert advice.loc["curves", "better"] == "more visits"
    assert (advice.loc[["mean", "covariance"], "twice_the_subjects"] < -0.1).all()
    # A mean of n whole curves is off by 1 / sqrt(n) standard deviations.
    assert planned.table().loc[(120, 60), "mean"] == pytest.approx(120**-0.5, rel=0.35)


def test_a_plan_predicts_the_error_of_a_real_larger_study(planned):
    drawn = hdfda.simulate(120, 4, 60, seed=1)
    found = fitted(drawn.curves)
    off = found.reconstruct() - drawn.trajectories(found.grid)
    real = np.sqrt(np.mean(off**2) / drawn.eigenvalues.sum())
    assert planned.table().loc[(120, 60), "curves"] == pytest.approx(real, rel=0.1)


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
def test_simulated_visits_scale_and_stay_within_each_donors_follow_up(pca, multiple):
    real = hdfda.Curves.from_long(ragged_table()).sample(0)
    donors = np.tile(np.arange(real.n_subjects), 100)
    cohort = draw_cohort(pca[0].model, real, donors, 2.5, np.random.default_rng(0))
    sample = cohort.cut(len(donors), multiple)
    assert np.isin(sample.times, real.times).all()
    average = sample.counts.reshape(100, -1).mean(axis=0)
    assert_allclose(average, np.maximum(multiple * real.counts, real.counts > 0), atol=0.2)
    for i in np.flatnonzero(real.counts):
        times, theirs = sample.times[sample.subject == i], real.times[real.subject == i]
        assert theirs[0] <= times[0] <= times[-1] <= theirs[-1]
        assert np.isin(times, theirs).all() or multiple > 1
        assert np.isin(theirs, times).all() or multiple < 1


def test_simulated_values_follow_the_model(pca):
    model, real = pca[0].model, pca.fit.curves.sample(0)
    cohort = draw_cohort(model, real, np.arange(3000) % 60, 1, np.random.default_rng(0))
    sample = cohort.sample
    basis = np.array([np.interp(sample.times, model.grid, f) for f in model.eigenfunctions])
    signal = np.sum(cohort.scores[sample.subject] * basis.T, axis=1)
    noise = sample.values - np.interp(sample.times, model.grid, model.mean) - signal
    assert np.mean(noise**2) == pytest.approx(model.noise_variance, rel=0.02)
    assert_allclose(cohort.scores.var(axis=0), model.eigenvalues, rtol=0.12)


def test_a_plan_ignores_units_and_workers():
    table, options = ragged_table(n=40, variables=["a"]), {"n": 30, "T": 6, "replications": 3}
    moved = table.assign(time=365 * table["time"] + 9000, value=1000 * table["value"] + 1e5)
    first, second = (fitted(hdfda.Curves.from_long(own)) for own in (table, moved))
    with joblib.parallel_config(n_jobs=1):
        errors = plan(first, **options).squared_errors
    with joblib.parallel_config(n_jobs=2):
        assert_array_equal(plan(first, **options).squared_errors, errors)
    assert_allclose(plan(second, **options).squared_errors, errors, rtol=1e-3)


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
