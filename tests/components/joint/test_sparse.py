import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.components.joint import selection
from hdfda.components.joint.bases import BASES, given_basis
from hdfda.components.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.simulation.sparse import simulate_sparse
from hdfda.smoothing.source import SurfaceSource


@pytest.fixture(scope="module")
def simulation():
    return simulate_sparse(100, 40, 8, n_active=4, seed=0)


@pytest.fixture(scope="module")
def pca(simulation):
    return hdfda.fpca(hdfda.smooth(simulation.curves))


def error(simulation, result):
    truth = simulation.joint_components(result.grid, 1, result.weights)[1][0]
    return 2 - 2 * abs(np.trapezoid(truth * result.eigenfunctions[0], result.grid) @ result.weights)


@pytest.mark.parametrize("rule", ["test", "cv", 4, 0.98])
def test_every_rule_finds_the_active_variables(simulation, pca, rule):
    result = sparse_fpca(pca, selection=rule)
    assert set(simulation.active) <= set(result.selected)
    assert len(result.selected) <= 8
    assert not result.eigenfunctions[:, ~result.variables.isin(result.selected)].any()


@pytest.mark.parametrize("basis", BASES)
def test_every_basis_beats_keeping_all_the_variables(simulation, pca, basis):
    sparse, full = sparse_fpca(pca, 1, basis=basis), multivariate_fpca(pca, 1)
    assert error(simulation, sparse) < 0.5 * error(simulation, full)


def test_the_papers_estimator_is_the_eigenproblem_of_the_kept_coefficients(pca):
    options = {"basis": "fourier", "n_basis": 5, "weights": "equal", "covariance": "smoothed"}
    result = sparse_fpca(pca, 2, selection=0.9, **options)
    x = 2 * np.pi * (pca.grid - pca.grid[0]) / np.ptp(pca.grid)
    waves = np.array(
        [np.full_like(x, 0.5**0.5), np.sin(x), np.cos(x), np.sin(2 * x), np.cos(2 * x)]
    )
    blocks = pca.fit.covariance.project(waves * np.sqrt(2 / np.ptp(pca.grid)))
    matrix = blocks.transpose(0, 2, 1, 3).reshape(200, 200)
    kept = np.argsort(matrix.diagonal())[-20:]
    assert_allclose(result.eigenvalues, np.linalg.eigvalsh(matrix[np.ix_(kept, kept)])[:-3:-1])
    assert set(result.selected) == set(kept // 5)


def test_only_the_kept_variables_have_cross_surfaces_smoothed(pca, monkeypatch):
    touched, block = set(), SurfaceSource.block

    def spy(self, positions, *more):
        touched.update(positions)
        return block(self, positions, *more)

    monkeypatch.setattr(SurfaceSource, "block", spy)
    result = sparse_fpca(pca, covariance="smoothed", selection=5)
    assert touched == set(result.selected)


def test_selection_is_free_of_units_unless_the_weights_are_equal():
    simulation = simulate_sparse(80, 8, 8, n_active=2, seed=1)
    table, idle = simulation.curves.to_long(), simulation.variables.difference(simulation.active)[0]
    table.loc[table["variable"] == idle, "value"] *= 1000
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table)))
    for weights in ("variance", "noise"):
        assert list(sparse_fpca(pca, weights=weights).selected) == list(simulation.active)
    assert idle in sparse_fpca(pca, weights="equal").selected


def test_if_no_variable_stands_out_the_largest_are_kept_and_it_says_so(monkeypatch):
    monkeypatch.setattr(selection, "KEPT_IF_ALIKE", 3)
    table = hdfda.simulate(50, 1, 6, seed=0).curves.to_long()
    copies = hdfda.Curves.from_long(pd.concat([table.assign(variable=j) for j in range(4)]))
    result = sparse_fpca(hdfda.smooth(copies))
    assert len(result.selected) == 3
    assert "none stands out" in repr(result)


@pytest.mark.parametrize("related", [[], [5, 9, 11]])
def test_precise_assays_do_not_stand_out_and_noisy_related_ones_do(related):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(100, 12, 1))
    levels[:, related] = 0.4 * levels[:, related] + 0.9 * rng.normal(size=(100, 1, 1))
    values = levels + np.geomspace(0.05, 1, 12)[:, None] * rng.normal(size=(100, 12, 6))
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, np.arange(6.0))))
    result = sparse_fpca(pca, 1)
    assert list(result.selected) == (related or list(range(12)))
    assert ("none stands out" in repr(result)) == (not related)
    assert 0 in sparse_fpca(pca, 1, weights="noise").selected


def test_variables_that_are_not_selected_keep_their_fitted_curves(pca):
    cut, full = sparse_fpca(pca, 2), multivariate_fpca(pca)
    kept, fitted = cut.variables.isin(cut.selected), cut.reconstruct()
    expansion = cut.mean + np.tensordot(cut.scores, cut.eigenfunctions, 1)
    assert_allclose(fitted[:, kept], expansion[:, kept], atol=1e-10)
    assert_allclose(fitted[:, ~kept], full.reconstruct()[:, ~kept], atol=1e-10)
    at = pd.DataFrame({"subject": 3, "variable": cut.variables[~kept], "time": 0.4})
    pd.testing.assert_frame_equal(cut.predict(at), full.predict(at))


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_bases_are_orthonormal_on_an_uneven_grid(name, size):
    grid = 100 + np.linspace(0, 3, 40) ** 1.5
    basis = given_basis(name, size, grid)
    assert_allclose(np.trapezoid(basis[:, None] * basis, grid), np.eye(size), atol=1e-10)
    assert_allclose(np.trapezoid(basis, grid) @ basis, 1)  # each spans the constants


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection": "lasso"}, "Unknown selection 'lasso'"),
        ({"selection": -0.5}, "quantile between 0 and 1"),
        ({"selection": 41}, "from 1 to 40"),
        ({"basis": "haar"}, "Unknown basis 'haar'"),
        ({"n_basis": 0}, "n_basis must be"),
        ({"n_basis": 500}, "cannot carry 500"),
        ({"n_components": 7, "selection": 2, "n_basis": 3}, "only 6 positive eigenvalues"),
    ],
)
def test_bad_options_are_refused(pca, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        sparse_fpca(pca, **options)


def test_a_share_that_the_basis_cannot_hold_is_a_warning(pca):
    with pytest.warns(hdfda.HdfdaWarning, match="less than n_components asks for"):
        assert sparse_fpca(pca, 0.99, selection=2, basis="fourier", n_basis=3).n_components == 6
