"""Components of a model: its curves on a grid, and what needs no smoother."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import KINDS_OF_VALUE, curves_of_kind
from numpy.testing import assert_allclose

import hdfda
from hdfda.model import posterior as posteriors
from hdfda.model.covariance import prior_covariance

pytestmark = pytest.mark.filterwarnings("ignore:Left out:hdfda.HdfdaWarning")


@pytest.fixture(scope="module")
def model():
    table = hdfda.simulate(30, 2, 5, seed=0).curves.to_long()
    constant = table[table["variable"] == 0].assign(variable=2, value=7.0)
    return hdfda.fit(hdfda.Curves.from_long(pd.concat([table, constant])))


@pytest.mark.parametrize("entries", [2**19, 2**10])
@pytest.mark.parametrize("kind", KINDS_OF_VALUE)
def test_curves_on_a_grid_equal_those_of_the_kalman_smoother(kind, entries, monkeypatch):
    monkeypatch.setattr(posteriors, "_ENTRIES_AT_ONCE", entries)
    model = hdfda.fit(curves_of_kind(kind).select(variables="a"))
    posterior, n = model.cohort(scale="latent").posterior(0), model.n_subjects
    grid = np.random.default_rng(0).permutation(model.grid)[:9]
    fitted = posterior.on_grid(grid, with_covariance=True)
    signal = posterior.signal(np.arange(n).repeat(9), np.tile(grid, n))
    assert_allclose(fitted.values.ravel(), signal.mean + signal.deviation, atol=1e-5)
    variances = signal.variance.reshape(n, 9)
    scales = posterior.scales(signal.distances)[:, None]
    assert_allclose(fitted.variances, scales * variances, atol=1e-9)
    assert_allclose(fitted.covariance.diagonal(), variances[posterior.sample.counts > 0].mean(0))


def test_the_average_conditional_covariance_is_the_dense_one(model):
    posterior, grid = model.cohort().posterior(0), model.grid[::7]
    own, sample, each = posterior.parameters, posterior.sample, []
    noise = posterior.at_observations().signal.noise
    for rows in (sample.subject == i for i in range(30)):
        total = prior_covariance(own, np.append(sample.times[rows], grid))
        gain = np.linalg.solve(total[:5, :5] + np.diag(noise[rows]), total[:5, 5:])
        each.append(total[5:, 5:] - total[5:, :5] @ gain)
    assert_allclose(posterior.on_grid(grid, with_covariance=True).covariance, np.mean(each, 0))


def test_they_equal_those_that_come_through_the_smoother(model):
    pca = hdfda.fpca(model)
    assert pca.smoothed is None
    other = hdfda.fpca(hdfda.smooth(model.curves, grid=model.grid), refine=model)
    pd.testing.assert_frame_equal(pca.scores, other.scores)
    assert_allclose(pca.reconstruct(), other.reconstruct())
    assert_allclose(pca[2].mean, 7)
    assert_allclose(pca.fit.mean, other.fit.mean)


@pytest.mark.parametrize("save", [hdfda.save, hdfda.save_model])
def test_saved_they_score_and_predict_as_before(model, save, tmp_path):
    pca, new = hdfda.fpca(model), model.curves.select([3, 4])
    save(pca, tmp_path / "pca.hdfda")
    loaded, at = hdfda.load(tmp_path / "pca.hdfda"), new.to_long()
    pd.testing.assert_frame_equal(loaded.transform(new), pca.scores.loc[[3, 4]])
    pd.testing.assert_frame_equal(loaded.predict(at, new), pca.predict(at))


def test_joint_scores_are_a_table_too_which_can_be_edited_safely(model):
    joint = hdfda.multivariate_fpca(model, n_components=2)
    scores = joint.scores
    assert (scores.index.equals(model.subjects), list(scores)) == (True, ["pc1", "pc2"])
    scores.iloc[:] = 0.0
    assert_allclose(joint.scores, joint.transform(model.curves), atol=1e-10)


def test_curves_at_one_time_are_refused(model):
    curves = replace(model.curves, times=0 * model.curves.times)
    with pytest.raises(hdfda.DataError, match="Every observation is at the time 0"):
        hdfda.fpca(hdfda.fit(curves))


@pytest.mark.parametrize(
    ("analyse", "limit", "what"),
    [
        (hdfda.multivariate_fpca, 5e4, "copies of the scores"),
        (hdfda.multivariate_fpca, 9e4, "joint curves"),
        (hdfda.graphical_lasso, 5e4, "subjects' components"),
        (hdfda.threshold, 1e5, "subjects' sums"),
    ],
)
def test_work_space_that_grows_with_the_subjects_is_checked(
    model, analyse, limit, what, monkeypatch
):
    monkeypatch.setattr("hdfda.arrays.MAX_ARRAY_BYTES", limit)
    with pytest.raises(hdfda.TooLargeError, match=what):
        analyse(model)


def test_joint_curves_are_the_same_when_found_a_variable_at_a_time(monkeypatch):
    curves = hdfda.simulate(40, 3, 5, rho=0.8, seed=0).curves
    joint = hdfda.multivariate_fpca(hdfda.fit(curves))
    at_once = joint.reconstruct(curves)
    monkeypatch.setattr("hdfda.joint.prediction._VALUES_AT_ONCE", 1)
    np.testing.assert_allclose(joint.reconstruct(curves), at_once, atol=1e-10)
