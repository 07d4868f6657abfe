import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hdfda.errors import HdfdaError
from hdfda.simulation.graphs import simulate_graph


@pytest.mark.parametrize(("graph", "edges"), [("chain", 19), ("hub", 18), ("random", None)])
def test_the_scores_have_the_stated_graph(graph, edges):
    truth = simulate_graph(4000, 20, 1, graph, seed=0)
    assert edges in (None, truth.adjacency.sum() // 2)
    joined = abs(np.linalg.inv(truth.dependence)) > 1e-9
    assert_array_equal(joined, truth.adjacency | np.eye(20, dtype=bool))
    standard = (truth.scores / np.sqrt(truth.eigenvalues)).swapaxes(1, 2).reshape(-1, 20)
    assert_allclose(np.cov(standard.T), truth.dependence, atol=5 * np.sqrt(2 / len(standard)))


def test_strength_sets_the_partial_correlations():
    precision = np.linalg.inv(simulate_graph(2, 6, 2, strength=0.6).dependence)
    assert -precision[2, 3] / np.sqrt(precision[2, 2] * precision[3, 3]) == pytest.approx(0.3)
    assert not simulate_graph(2, 6, 2, strength=0).adjacency.any()


def test_a_given_graph_and_bad_input():
    given = simulate_graph(2, 12, 2, "random", seed=1).adjacency
    assert_array_equal(simulate_graph(2, 12, 2, given).adjacency, given)
    for options in [{"graph": "star"}, {"graph": np.triu(given)}, {"strength": 1}]:
        with pytest.raises(HdfdaError):
            simulate_graph(2, 12, 2, **options)
