from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdfda
from hdfda.simulation.structures import simulate_banded, simulate_factors


@pytest.mark.parametrize(
    "generator",
    [
        partial(simulate_banded, width=3),
        partial(simulate_banded, width=2, unequal_variances=True),
        partial(simulate_factors, factors="scalar"),
        partial(simulate_factors, factors="functional"),
    ],
)
def test_the_stated_covariance_is_that_of_the_curves(generator):
    n, grid = 40_000, np.array([0.1, 0.45])
    truth = generator(n, 5, 1, seed=0)
    sample = np.cov(truth.trajectories(grid).reshape(n, -1).T)
    stated = np.block([[truth.covariance(j, k, grid) for k in range(5)] for j in range(5)])
    errors = np.sqrt((np.outer(stated.diagonal(), stated.diagonal()) + stated**2) / n)
    assert (abs(sample - stated) < 4.5 * errors).all()


def test_the_unequal_variance_design():
    dependence = simulate_banded(3, 50, 2, seed=0, unequal_variances=True).dependence
    assert_allclose(dependence[0, :12], [*np.linspace(1, 0, 11), 0], atol=1e-15)
    assert_allclose(dependence[25:], 4 * np.eye(50)[25:])


@pytest.mark.parametrize("options", [{"width": 0}, {"n_factors": 1.5}, {"factors": "both"}])
def test_bad_settings_are_named(options):
    with pytest.raises(hdfda.HdfdaError, match=next(iter(options))):
        simulate_factors(5, 3, 2, **options)
