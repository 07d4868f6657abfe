import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.dependence.thresholding.bilinear import CurveTable, fit_bilinear
from hdfda.smoothing.grid import trapezoid_weights


@pytest.fixture(scope="module", params=["scalar", "functional"])
def study(request):
    kind = request.param
    truth = hdfda.simulate_factors(100, 24, 8, 2, 0, factors=kind, shared_times=kind != "scalar")
    fit = hdfda.smooth(truth.curves, grid=21)
    return kind, truth, fit, hdfda.threshold(fit, n_factors="auto")


def test_the_kind_and_the_number_are_found(study):
    kind, _, fit, sparse = study
    assert (sparse.common.kind, sparse.n_factors) == (kind, 2)
    assert hdfda.threshold(fit, level=1, n_factors=2).common.kind == kind


def test_factors_lower_the_error_and_uncover_the_band(study):
    _, truth, fit, sparse = study
    exact = [[truth.covariance(j, k, fit.grid) for k in range(24)] for j in range(24)]
    plain = hdfda.threshold(fit)
    errors = [np.linalg.norm(x.covariance.to_array() - exact) for x in (sparse, plain, fit)]
    assert errors[0] < 0.8 * min(errors[1:])
    unrelated = truth.dependence == 0
    sparse_kept, plain_kept = sparse.support, plain.at(plain.cv_error.idxmin()).support
    assert sparse_kept[unrelated].mean() < 0.2 < 0.8 < plain_kept[unrelated].mean()
    assert sparse.support.diagonal(1).mean() > 0.7


def test_the_parts_add_up(study):
    kind, _, fit, sparse = study
    common, weights = sparse.common, trapezoid_weights(fit.grid)
    assert_allclose(sparse.covariance[3, 3], common[3, 3] + sparse.smoothed[3, 3])
    assert_allclose(sparse.at(np.inf).covariance[3, 5], common[3, 5])
    surfaces = sparse.covariance.to_array()
    assert_allclose(sparse.covariance.norms() ** 2, surfaces**2 @ weights @ weights)
    if kind == "scalar":
        curves, variances = common.factors @ common.loadings[3], common.factors**2
    else:
        curves, variances = common.loadings[3] @ common.factors, common.factors**2 @ weights
    # Conditional means vary a little less than what they estimate.
    assert_allclose(variances.mean(axis=0), 1, atol=0.15)
    assert_allclose(curves.T @ curves / 100, common[3, 3], atol=0.15 * common[3, 3].max())
    assert common.factor_table().size == common.factors.size
    assert_allclose(common.loading_table().loc[3].to_numpy().T, common.loadings[3])


def test_independent_variables_have_no_factor():
    fit = hdfda.smooth(hdfda.simulate(80, 15, 6, rho=0, seed=0).curves, grid=13)
    assert hdfda.threshold(fit, level=1, n_factors="auto").common is None


def test_on_dense_curves_the_fit_is_the_singular_value_decomposition():
    rng = np.random.default_rng(0)
    table = np.einsum("bl,ald->abd", rng.normal(size=(30, 2)), rng.normal(size=(20, 2, 3)))
    table += rng.normal(scale=0.5, size=table.shape)
    table /= np.sqrt(np.sum(table**2) / 600)
    T = 10_000
    curves = CurveTable(np.tile(T * np.eye(3), (20, 30, 1, 1)), T * table, 600 * T)
    fit = fit_bilinear(curves, rng.normal(size=(30, 2)), np.ones(3))
    left, singular, right = np.linalg.svd(table.swapaxes(0, 1).reshape(30, -1))
    fitted = fit.numbers @ fit.functions.swapaxes(0, 1).reshape(2, -1)
    assert_allclose(fitted, left[:, :2] * singular[:2] @ right[:2], atol=5e-3)
