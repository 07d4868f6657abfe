import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.simulation.sparse import simulate_sparse


def test_the_scores_have_the_stated_covariance():
    simulation = simulate_sparse(20_000, 5, 1, n_active=2, seed=0)
    standard = (simulation.scores / np.sqrt(simulation.eigenvalues)).transpose(1, 0, 2)
    assert_allclose(np.cov(standard.reshape(5, -1)), simulation.dependence, atol=0.06)
    active = simulation.dependence[np.ix_(simulation.active, simulation.active)]
    assert_allclose(active, [[4, 3.2], [3.2, 4]])


def test_the_true_components_solve_the_weighted_eigenproblem():
    simulation, grid = simulate_sparse(2, 4, 1, n_active=2, seed=0), np.linspace(0, 1, 41)
    weights = np.array([1.0, 2.0, 0.5, 3.0])
    values, functions = simulation.joint_components(grid, 6, weights)
    surfaces = np.array([[simulation.covariance(j, k, grid) for k in range(4)] for j in range(4)])
    images = np.trapezoid(surfaces * functions[:, None, :, None], grid).transpose(0, 1, 3, 2)
    assert_allclose(images @ weights, values[:, None, None] * functions, atol=1e-10)
    assert_allclose(np.trapezoid(functions**2, grid) @ weights, 1)
    assert (np.diff(values) <= 0).all()


@pytest.mark.parametrize("options", [{"n_active": 6}, {"strength": 0}, {"rho": -0.1}])
def test_impossible_designs_are_refused(options):
    with pytest.raises(hdfda.HdfdaError, match=next(iter(options))):
        simulate_sparse(10, 5, 3, **{"n_active": 2, **options})
