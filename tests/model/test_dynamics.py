"""Slopes, areas, peaks and the plots of fitted curves, against curves that are known."""

import numpy as np
import pandas as pd
import pytest
from curve_designs import curves_from, share_covered, visits, waves
from numpy.testing import assert_allclose
from scipy.stats import norm

import hdfda

N, FINE = 150, np.linspace(0, 1, 501)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    t, random = (visits(rng, N, 10) * 500).round() / 500, waves(rng, N)
    walks = np.cumsum(rng.normal(size=(N, len(FINE))), axis=1) / 10

    def smooth(t):
        return 3 * np.sin(np.pi * t) + 0.7 * random(t)

    noise = 0.3 * rng.normal(size=(3, *t.shape))
    rough = np.take_along_axis(walks, (500 * t).round().astype(int), 1) + noise[1]
    curves = curves_from(
        t, smooth=smooth(t) + noise[0], rough=rough, skewed=np.exp((smooth(t) + noise[2]) / 2)
    )
    truths = {"smooth": smooth(FINE), "rough": walks, "skewed": np.exp(smooth(FINE) / 2 + 0.09 / 8)}
    return hdfda.fit(curves), truths


@pytest.mark.parametrize("variable", ["smooth", "skewed"])
def test_features_hold_the_true_ones(study, variable):
    table, times = study[0].features((0.1, 0.8), variable), FINE[50:401]
    curves = study[1][variable][:, 50:401]
    for name, truth in {
        "slope": (curves[:, -1] - curves[:, 0]) / 0.7,
        "area": np.trapezoid(curves, times),
        "peak": curves.max(axis=1),
        "peak_time": times[curves.argmax(axis=1)],
    }.items():
        assert 0.89 < share_covered(table, truth, f"{name}_") < 0.995, name
        assert np.corrcoef(table[name], truth)[0, 1] > 0.8, name


def test_a_rough_curve_has_its_slope_over_a_window(study):
    model, truths = study
    assert model.roughness()["rough"].to_dict() == {"rough": True, "skewed": False, "smooth": False}
    with pytest.warns(hdfda.HdfdaWarning, match="'rough' are too rough"):
        model.predict(
            pd.DataFrame({"subject": [0], "variable": "rough", "time": 0.5}), derivative=1
        )
    for name, table in model.slopes([0.3, 0.5, 0.7]).groupby("variable"):
        window = table["window"].iloc[0]
        assert (window > 0) == (name == "rough")
        reach, at = max(round(250 * window), 1), np.array([150, 250, 350])
        truth = (truths[name][:, at + reach] - truths[name][:, at - reach]) * 250 / reach
        assert 0.9 < share_covered(table, truth) < 0.995, name


def test_the_slope_of_the_mean_is_its_derivative(study):
    model, times = study[0], np.linspace(0, 1, 201)
    rate = model.mean_bands("smooth", simultaneous=True, times=times, derivative=1)
    ends = model.mean_bands("smooth", times=[0, 0.5])["mean"]
    assert_allclose(np.trapezoid(rate["mean"][:101], times[:101]), ends[1] - ends[0], rtol=2e-3)
    # These subjects' own average, which takes the luck of their draw out
    assert (
        share_covered(rate, np.interp(times, FINE, np.gradient(study[1]["smooth"].mean(0), FINE)))
        == 1
    )
    assert (rate["upper"] - rate["lower"]).median() < 3


def test_new_subjects_have_the_features_of_fitted_ones(study):
    model = study[0]
    new = model.features(None, "skewed", model.curves.select([3, 4]))
    old = model.features(None, "skewed").iloc[3:5].reset_index(drop=True)
    pd.testing.assert_frame_equal(new, old, rtol=1e-3)
    for times, message in [((0, 2), "within the fitted domain"), (0.5, "first and last")]:
        with pytest.raises(hdfda.HdfdaError, match=message):
            model.features(times)


def test_the_box_plot_marks_a_far_subject_and_not_a_long_tail():
    rng = np.random.default_rng(0)
    t, level = visits(rng, 80, 6), rng.permutation(norm.ppf(np.linspace(0.02, 0.98, 80)))[:, None]
    level[7] = 5.5
    values = level + 0.3 * rng.normal(size=t.shape)
    model = hdfda.fit(curves_from(t, far=values), family="gaussian")
    table = model.band_depths()
    assert table.loc[table["outlying"], "subject"].tolist() == [7]
    assert [text.get_text() for text in model.plot_box().axes[0].texts] == ["7"]
    assert abs(level[table["depth"].idxmax()]) < 0.3
    tail = hdfda.fit(curves_from(t[8:], tail=np.exp(values[8:]))).band_depths()
    assert tail["outlying"].sum() <= 1


def test_the_plots_draw_the_models_numbers(study):
    model = study[0]
    own = (pca := hdfda.fpca(model))["smooth"]
    upper = pca.plot_modes("smooth", 2).axes[0].lines[4].get_ydata()
    assert_allclose(upper, own.mean + 2 * np.sqrt(own.eigenvalues[1]) * own.eigenfunctions[1])
    assert_allclose(
        [x.get_height() for x in pca.plot_scree("smooth").axes[0].patches], 100 * own.explained
    )
    seen = model.curves.to_long().query("variable == 'smooth'").groupby("subject")["time"]
    cells = model.plot_design("smooth").axes[0].collections[0].get_array()
    assert cells[0, -1] == np.sum((seen.min() <= 0.025) & (seen.max() > 0.975))
    groups = pd.Series(np.arange(N) < 50).iloc[::-1]
    legend = model.plot_fitted("smooth", by=groups).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["False (100)", "True (50)"]
    band = model.plot_fitted("smooth", [3]).axes[0].collections[-1].get_paths()[0].vertices
    limits = model.predict(pd.DataFrame({"subject": [3], "variable": "smooth", "time": 1.0}))
    assert_allclose(np.unique(band[band[:, 0] == 1, 1]), limits[["lower", "upper"]].iloc[0])
