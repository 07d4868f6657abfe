import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdfda


def test_the_truth_is_that_of_section_5():
    truth = hdfda.simulate(2, 3, 2, rho=0.5, seed=0)
    assert_allclose(truth.mean([0, 0.5, 1]), [[-1.5, 0.25, 3.5]] * 3, atol=1e-12)
    at_zero = 2 * (1 / 4 + 1 / 16)  # only the two cosines are not zero there
    assert_allclose(truth.covariance(0, 2, [0.0]), 0.25 * at_zero)


def test_the_draws_have_the_stated_moments():
    truth = hdfda.simulate(20_000, 3, 2, rho=0.6, seed=0)
    grid = np.linspace(0, 1, 5)
    deviations = truth.trajectories(grid) - truth.mean(grid)
    for j, k in [(0, 0), (0, 1), (2, 0), (2, 2)]:
        products = deviations[:, j].T @ deviations[:, k] / 20_000
        assert_allclose(products, truth.covariance(j, k, grid), atol=0.03)
    sample = truth.curves.sample(1)
    signal = np.einsum(
        "il,li->i", truth.scores[sample.subject, 1], truth.eigenfunctions(sample.times)
    )
    noise = sample.values - truth.mean(sample.times)[1] - signal
    assert_allclose([noise.mean(), noise.var()], [0, 0.25], atol=0.01)


def test_a_seed_repeats_and_times_can_be_shared():
    first, second = (hdfda.simulate(4, 2, 3, seed=7, shared_times=True).curves for _ in range(2))
    assert_array_equal(first.values, second.values)
    assert_array_equal(first.sample(0).times, first.sample(1).times)


@pytest.mark.parametrize("arguments", [(0, 1, 1), (5, 1.5, 1), (5, 1, 1, 2.0), (10**6, 10**3, 10)])
def test_impossible_settings_are_refused(arguments):
    with pytest.raises(hdfda.HdfdaError, match=r"must be|over the limit"):
        hdfda.simulate(*arguments)
