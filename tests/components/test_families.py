"""Everything that stands on a model, for each kind of value, with and without a formula."""

import functools

import numpy as np
import pandas as pd
import pytest
from designs import KINDS_OF_VALUE, curves_of_kind
from numpy.testing import assert_allclose
from results import ages, classes, outcome

import hdfda
from hdfda.data.joining import take
from hdfda.interop.transformer import FPCATransformer

pytestmark = pytest.mark.filterwarnings("ignore:Left out:hdfda.HdfdaWarning")

RANGES = {"yes/no": (0, 1), "grade": (1, 4), "replicated": (-np.inf, np.inf)}
KINDS = [pytest.param(own, marks=[pytest.mark.slow] * (own != "count")) for own in KINDS_OF_VALUE]
METHODS = [hdfda.fpca, hdfda.multivariate_fpca, hdfda.sparse_fpca]


@functools.cache
def fitted(kind, formula):
    curves = curves_of_kind(kind)
    return hdfda.fit(curves, formula, formula and ages(curves.subjects))


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module", params=[None, "age + sex"])
def model(request, kind):
    return fitted(kind, request.param)


@pytest.fixture(scope="module", params=["data", "latent"])
def pca(request, model):
    return hdfda.fpca(model, scale=request.param)


def as_new(model, count=6):
    """The first subjects under labels that the model has not seen, and their covariates."""
    some = model.curves.select(model.subjects[:count])
    some = take([some], np.arange(count), some.subjects + 1000)
    table = ages(model.subjects)[:count].set_axis(some.subjects)
    return some, table if model.design else None


def everywhere(subjects, variables, times):
    labels = [subjects, variables, times]
    return pd.MultiIndex.from_product(labels, names=["subject", "variable", "time"]).to_frame(False)


def test_scores_are_centred(pca):
    assert all(own.n_components for own in pca)
    assert_allclose(pca.scores.mean() / pca.scores.std(), 0, atol=1e-9)
    joint = hdfda.multivariate_fpca(pca).scores["pc1"]
    assert abs(joint.mean()) < 0.1 * joint.std()


@pytest.mark.parametrize("n_components", [None, 1])
@pytest.mark.parametrize("method", METHODS)
def test_curves_and_limits_stay_within_what_the_variable_can_be(kind, model, method, n_components):
    result, (least, most) = method(model, n_components), RANGES.get(kind, (0, np.inf))
    at, curves = everywhere(model.subjects, model.variables, result.grid), result.reconstruct()
    for interval in ("curve", "observation"):
        rows = result.predict(at, interval=interval)
        answers = rows[["fitted", "median", "lower", "upper"]].to_numpy()
        assert np.isfinite(answers).all()
        assert least <= answers.min()
        assert answers.max() <= most
        assert rows["median"].between(rows["lower"], rows["upper"]).all()
        # At a visit, a measurement is also predicted from the errors of the other tests.
        is_plain = ~at["time"].isin(model.curves.times) | (interval == "curve")
        assert_allclose(rows["fitted"][is_plain], curves.ravel()[is_plain], atol=1e-9)


@pytest.mark.parametrize(
    "analyse",
    [lambda pca: pca, hdfda.multivariate_fpca, lambda pca: hdfda.sparse_fpca(pca, 2, selection=2)],
)
def test_new_subjects_get_what_the_fitted_ones_do(model, pca, analyse):
    result, (new, table) = analyse(pca), as_new(model)
    close = {"rtol": 1e-7, "atol": 1e-7}
    assert_allclose(result.transform(new, covariates=table), result.transform()[:6], **close)
    assert_allclose(result.reconstruct(new, covariates=table), result.reconstruct()[:6], **close)
    at, columns = everywhere(new.subjects, new.variables, [0.3, 1]), ["fitted", "lower", "upper"]
    known = result.predict(at.assign(subject=at["subject"] - 1000))
    assert_allclose(result.predict(at, new, covariates=table)[columns], known[columns], **close)
    lacking = new.select(variables=new.variables[1:])
    assert np.isfinite(result.reconstruct(lacking, covariates=table)).all()


@pytest.mark.slow
def test_outcomes_are_predicted_for_new_subjects_as_for_fitted_ones(model, pca):
    new, table = as_new(model)
    number, label = hdfda.regress(pca, outcome(pca)), hdfda.discriminant(pca, classes(pca))
    assert model.variables[0] in number.selected
    assert_allclose(number.predict(new, table), number.predict()[:6], atol=1e-6)
    assert_allclose(label.predict_proba(new, table), label.predict_proba()[:6], atol=1e-6)


def test_the_related_pair_is_the_strongest(model, pca):
    for source in (model, pca):
        assert hdfda.graphical_lasso(source, n_edges=1).adjacency[0, 1]
    statistic = np.triu(hdfda.threshold(model).statistic, 1)
    assert statistic[0, 1] == statistic.max()


def test_a_plan_and_a_file_for_r_are_made(pca, tmp_path):
    plan = hdfda.plan(pca, n=[20], T=[3], variables=pca.variables[:1], replications=2)
    assert np.isfinite(plan.squared_errors).all()
    hdfda.to_rds(pca, tmp_path / "pca.rds")
    assert (tmp_path / "pca.rds").stat().st_size


@pytest.mark.parametrize(
    ("method", "scale"), [("componentwise", "latent"), ("multivariate", "data")]
)
def test_the_transformer_keeps_limits_and_replicates(kind, method, scale):
    model = fitted(kind, None)
    step = FPCATransformer(method=method, scale=scale).fit(column := model.curves.by_subject())
    direct = hdfda.fpca(model, scale=scale)
    direct = direct if method == "componentwise" else hdfda.multivariate_fpca(direct)
    assert_allclose(step.transform(column[::-1]), direct.transform()[::-1], atol=1e-7)
    with pytest.raises(hdfda.HdfdaError, match="each fold fits its own"):
        FPCATransformer(refine=model).fit(column)


def test_covariates_are_asked_for_or_refused_as_the_model_needs(model, pca):
    new, table = as_new(model)
    with pytest.raises(hdfda.HdfdaError, match="covariates"):
        pca.transform(new, covariates=ages(new.subjects) if table is None else None)


@pytest.mark.parametrize("link", [np.asarray, np.exp, lambda latent: 1.0 * (latent > 0)])
def test_a_shared_covariate_makes_no_edge_once_it_is_in_the_formula(link):
    rng = np.random.default_rng(0)
    dose, times = rng.normal(size=(200, 1, 1)), np.linspace(0, 1, 8)
    levels = rng.normal(size=(200, 4, 1))
    levels[:, 3] = 0.8 * levels[:, 2] + 0.6 * levels[:, 3]
    latent = levels + dose * np.c_[[1, 1, 0, 0]] * (1 + times) + rng.normal(0, 0.7, (200, 4, 8))
    curves = hdfda.Curves.from_array(link(0.5 * latent), times)
    plain, adjusted = (
        hdfda.fit(curves),
        hdfda.fit(curves, "dose", pd.DataFrame({"dose": dose.flat})),
    )
    for model, pairs in [(plain, [[0, 1], [2, 3]]), (adjusted, [[2, 3]])]:
        kept = hdfda.threshold(model, level="fdr", q=0.02).support
        for found in (hdfda.graphical_lasso(model).adjacency, kept):
            assert np.argwhere(np.triu(found, 1)).tolist() == pairs


def test_a_shared_depth_makes_no_edge():
    rng = np.random.default_rng(0)
    depth = np.round(1000 * np.exp(rng.normal(size=(150, 1, 1)) + rng.normal(0, 0.3, (150, 1, 6))))
    counts = rng.poisson(depth * 0.02 * np.exp(rng.normal(0, 0.5, (150, 2, 1))))
    curves = hdfda.Curves.from_array(np.hstack([counts, depth]), np.arange(6))
    for model, is_linked in [(hdfda.fit(curves), True), (hdfda.fit(curves, depth=2), False)]:
        assert hdfda.graphical_lasso(model).adjacency[0, 1:].any() == is_linked
        assert hdfda.threshold(model, level="fdr").support[0, 1] == is_linked


@pytest.mark.slow
def test_a_skewed_curve_that_others_foretell_has_the_right_mean():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(800, 1, 1)) + rng.normal(0, 0.3, (800, 3, 5))
    curves = hdfda.Curves.from_array(np.exp(latent), np.arange(5))
    joint = hdfda.multivariate_fpca(hdfda.fit(curves))
    foretold = joint.reconstruct(curves.select(variables=[1, 2]))[:, 0]
    assert foretold.mean() == pytest.approx(np.exp(latent[:, 0]).mean(), rel=0.07)
