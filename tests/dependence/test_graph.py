import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import graphical_lasso as scalar_graphical_lasso

import hdfda
from benchmarks.graph_designs import chains
from hdfda.dependence.graph.fit import graphical_lasso, graphical_lasso_path
from hdfda.errors import DataError, HdfdaError, HdfdaWarning
from hdfda.simulation.graphs import simulate_graph


def components(table, n_components=None, **options):
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), **options), n_components)


@pytest.fixture(scope="module")
def chain():
    return simulate_graph(150, 8, 20, seed=0)


@pytest.fixture(scope="module")
def pca(chain):
    return hdfda.fpca(hdfda.smooth(chain.curves))


@pytest.fixture(scope="module")
def awkward():
    return components(with_awkward_variables(ragged_table(n=60, variables=("a", "$b^", "c"))))


@pytest.mark.parametrize(
    ("options", "most_false"),
    [
        ({}, 1),
        ({"penalty": "ebic"}, 7),
        ({"penalty": "stability"}, 7),
        ({"penalty": "cv"}, 21),  # it aims at prediction, and keeps many false edges
        ({"n_edges": 7}, 0),
    ],
)
def test_a_clear_chain_is_found(chain, pca, options, most_false):
    graph = graphical_lasso(pca, **options)
    assert graph.converged
    assert graph.adjacency[chain.adjacency].all()
    assert graph.n_edges <= 7 + most_false
    strongest = graph.edges().head(7)
    assert (strongest["variable_2"] - strongest["variable_1"] == 1).all()
    assert (strongest["sign"] == 1).all()
    if graph.rule in ("ebic", "cv"):
        assert graph.penalty == graph.tried.iloc[:, 0].idxmin()
        assert graph.tried.index.min() < graph.penalty < graph.tried.index.max()
    if graph.rule == "stability":
        assert strongest["stability"].min() > 0.9


@pytest.mark.parametrize("penalty", ["auto", 0.2])
def test_the_result_solves_the_problem_that_it_records(pca, penalty):
    graph = graphical_lasso(pca, penalty)
    assert graph.repair < 0.05
    S, theta = graph.covariance - np.diag(graph.removed), graph.precision
    pull = np.linalg.inv(theta) - S
    pieces = np.split(np.arange(len(S)), np.cumsum(graph.block_sizes)[:-1])
    for j, k in np.ndindex(graph.adjacency.shape):
        block, paid = np.ix_(pieces[j], pieces[k]), graph.pair_penalties[j, k] if j != k else 0
        assert theta[block].any() == (graph.adjacency[j, k] or j == k)
        if theta[block].any():
            expected = paid * theta[block] / np.linalg.norm(theta[block])
            assert_allclose(pull[block], expected, 0, 1e-3 + graph.repair * (j != k))
        else:
            assert np.linalg.norm(pull[block]) < paid + 1e-3
    other = graphical_lasso(pca, penalty, solver="cvxpy")
    assert_array_equal(other.adjacency, graph.adjacency)
    assert other.solver == "cvxpy"


@pytest.mark.slow
def test_the_surfaces_give_the_associations_of_the_true_scores():
    errors, pairs = [], np.triu_indices(8, 1)
    for seed in range(4):
        truth = simulate_graph(150, 8, 20, seed=seed)
        blocks = np.corrcoef(truth.scores.reshape(150, -1).T).reshape(8, 4, 8, 4)
        expected = np.sqrt(np.sum(blocks**2, axis=(1, 3)) / 4)[pairs]
        graph = graphical_lasso(hdfda.fpca(hdfda.smooth(truth.curves)), source="surfaces")
        assert graph.adjacency[truth.adjacency].all()
        errors.append(graph.table()["association"] - expected)
    errors, is_edge = np.array(errors), truth.adjacency[pairs]
    assert np.sqrt(np.mean(errors**2)) < 1 / np.sqrt(150)  # the standard error of a correlation
    assert abs(errors[:, ~is_edge].mean()) < 0.025
    assert -0.1 < errors[:, is_edge].mean() < 0  # smoothing flattens the strong ones


@pytest.fixture(scope="module")
def levels():
    """A model of levels with next to no noise, and those levels."""
    table = chains(150, [0.6] * 4, noise=0.01)[0]
    model = hdfda.fit(hdfda.Curves.from_long(table), family="gaussian")
    return model, table.pivot_table("value", "subject", "variable")


def test_one_component_each_is_the_graphical_lasso_of_the_correlations(levels):
    model, means = levels
    _, expected = scalar_graphical_lasso(means.corr().to_numpy(), 0.1, tol=1e-9, enet_tol=1e-11)
    found = graphical_lasso(model, 0.1, n_components=1).precision
    assert_allclose(abs(found), abs(expected), atol=5e-3)  # an eigenfunction has no sign


def test_strength_is_the_partial_correlation(levels, pca):
    model, means = levels
    others = np.column_stack([np.ones(150), means[[2, 3, 4]]])
    left = [means[j] - others @ np.linalg.lstsq(others, means[j])[0] for j in (0, 1)]
    found = graphical_lasso(model, 0, n_components=1).strength[0, 1]
    assert found == pytest.approx(np.corrcoef(left)[0, 1], abs=2e-3)
    # With four components each, the generator's partial correlation inside the chain is 0.4.
    assert graphical_lasso(pca).strength.diagonal(1)[1:-1].mean() == pytest.approx(0.4, abs=0.05)


def test_one_extreme_subject_makes_no_edge():
    table = simulate_graph(80, 3, 10, strength=0, seed=0).curves.to_long()
    table.loc[table["subject"] == 0, "value"] += 30
    assert graphical_lasso(components(table)).n_edges == 0


def test_the_path(chain, pca):
    path = graphical_lasso_path(pca)
    assert path[0].n_edges == 0 < path[1].n_edges
    assert path[-1].n_edges > 14
    assert path.summary()["converged"].all()
    entry = path.entry_penalties
    assert entry[chain.adjacency].min() > entry[~chain.adjacency].max()
    assert len(path.edges()) == np.count_nonzero(entry) // 2
    given = graphical_lasso_path(pca, [0.1, 1, 0.3])
    assert [graph.penalty for graph in given] == [0.1, 1, 0.3]
    assert given[1].n_edges == 0
    assert_allclose(given[0].precision, graphical_lasso(pca, 0.1).precision, atol=1e-3)
    assert len(path.plot().lines) == len(path.edges())


def test_units_origin_and_row_order_do_not_matter():
    table = simulate_graph(60, 4, 8, seed=1, shared_times=True).curves.to_long()
    moved = table.assign(
        time=365 * table["time"] + 2000, value=table["value"] * 1000.0 ** table["variable"] + 5
    )
    first, second = (graphical_lasso(components(own)) for own in (table, moved[::-1]))
    assert first.n_edges
    assert_array_equal(first.adjacency, second.adjacency)
    assert_allclose(first.strength, second.strength, atol=1e-3)


def test_errors_shared_at_a_visit_are_not_edges():
    table = simulate_graph(300, 5, 5, strength=0, seed=0, shared_times=True, noise_sd=0.1)
    table = table.curves.to_long()
    visit = table.groupby(["subject", "time"]).ngroup()
    table["value"] += 0.6 * np.random.default_rng(0).normal(size=visit.max() + 1)[visit]
    assert graphical_lasso(components(table, same_visit="keep")).n_edges >= 4  # all are joined
    assert graphical_lasso(components(table)).n_edges == 0


@pytest.mark.slow
def test_absent_curves_do_not_weaken_edges():
    table = simulate_graph(600, 3, 12, seed=0).curves.to_long()
    thinned = table[(table["variable"] != 1) | (table["subject"] % 5 < 2)]
    full, thin = components(table), components(thinned)
    for penalty in ("auto", 0.25):
        expected, found = graphical_lasso(full, penalty), graphical_lasso(thin, penalty)
        assert found.adjacency[1, [0, 2]].all()
        # Counting absent curves as zeros would take 0.18 off a correlation of 0.5.
        assert_allclose(found.strength[1, [0, 2]], expected.strength[1, [0, 2]], atol=0.1)


def test_an_indefinite_covariance_is_repaired_and_says_so():
    table = simulate_graph(40, 8, 12, strength=0.95, seed=0).curves.to_long()
    present = np.random.default_rng(0).uniform(size=(40, 8)) < 0.7
    path = graphical_lasso_path(
        components(table[present[table["subject"], table["variable"]]]), [0.9, 0.02]
    )
    assert np.linalg.eigvalsh(path[0].covariance)[0] < -0.01
    assert path[0].repair == 0 < path[1].repair
    assert "indefinite" in repr(path[1])
    assert path[1].converged
    assert np.linalg.eigvalsh(path[1].precision)[0] > 0


def test_the_extended_bic_is_not_led_on_by_an_indefinite_covariance():
    fit = hdfda.smooth(simulate_graph(40, 8, 5, strength=0, seed=0).curves)
    graph = graphical_lasso(hdfda.fpca(fit, refine=False), source="surfaces")
    assert np.linalg.eigvalsh(graph.covariance)[0] < 0
    assert graph.n_edges < 3


def test_fewer_subjects_than_scores():
    graph = graphical_lasso(
        hdfda.fpca(hdfda.smooth(hdfda.simulate(10, 10, 30, seed=0).curves), 3), 0.1
    )
    assert len(graph.covariance) > 10
    assert graph.converged
    assert np.linalg.eigvalsh(graph.precision)[0] > 0


@pytest.mark.parametrize("penalty", ["auto", "ebic", "cv", "stability", 0.05])
def test_what_is_not_estimable_stays_marked(awkward, penalty):
    graph = graphical_lasso(awkward, penalty)
    table = graph.table().set_index(["variable_1", "variable_2"])
    assert table.loc[("a", "constant"), "status"] == "constant"
    assert table.loc[("even", "odd"), "status"] == "not estimable"
    assert table.loc[("a", "once"), "status"] == "not estimable"
    unknown = table[table["status"] != "ok"]
    assert not unknown["edge"].any()
    assert unknown["strength"].isna().all()
    assert graph.summary().loc["constant", "status"] == "constant"
    assert "constant: 'constant'" in repr(graph)


def test_exports_keep_labels_and_status(awkward):
    graph = graphical_lasso(awkward, 0.1)
    network, edges = graph.to_networkx(), graph.edges()
    assert list(network.nodes) == list(graph.variables)
    assert network.nodes["constant"]["status"] == "constant"
    assert network.number_of_edges() == len(edges) > 0
    assert network.edges[tuple(edges.iloc[0, :2])]["weight"] == edges["strength"].max()
    ax = graph.plot()
    ax.figure.canvas.draw()
    assert {"$b^", "constant (constant)"} <= {text.get_text() for text in ax.texts}
    empty = graphical_lasso(awkward, 1)
    assert list(empty.edges()) == list(edges)
    assert empty.plot().get_title().startswith("0 edges")


@pytest.mark.parametrize("penalty", ["auto", 0.05])
def test_an_iteration_limit_is_reported(pca, penalty):
    with pytest.warns(HdfdaWarning, match="did not converge"):
        graph = graphical_lasso(pca, penalty, max_iterations=1)
    assert not graph.converged
    assert "NOT converged" in repr(graph)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "bic"}, "Unknown penalty"),
        ({"penalty": -1}, "from 0 to 1"),
        ({"penalty": [0.1]}, "from 0 to 1"),
        ({"penalty": 0.1, "n_edges": 3}, "only one"),
        ({"n_edges": 29}, "only 28 pairs"),
        ({"q": 5}, "between 0 and 1"),
        ({"q": 0.1, "penalty": 0.2}, "belongs to the default rule"),
        ({"solver": "admm"}, "Unknown solver"),
        ({"source": "surfaces", "penalty": "cv"}, "each subject's scores"),
    ],
)
def test_bad_options(pca, options, message):
    with pytest.raises(HdfdaError, match=message):
        graphical_lasso(pca, **options)


def test_too_little_to_join(pca):
    with pytest.raises(HdfdaError, match="must be a FPCA"):
        graphical_lasso(pca.fit)
    table = ragged_table(variables=["a"])
    with pytest.raises(DataError, match=r"at least 2 variables.*constant: 'b'"):
        graphical_lasso(components(pd.concat([table, table.assign(variable="b", value=1)])))


def test_n_components_gives_the_graph_of_a_fit_with_that_many(pca):
    expected = graphical_lasso(hdfda.fpca(pca.fit, n_components=2), 0.2)
    assert max(own.n_components for own in pca) > 2
    assert_allclose(graphical_lasso(pca, 0.2, n_components=2).precision, expected.precision)
    path = graphical_lasso_path(pca, [0.2], n_components=2)
    assert_allclose(path[0].precision, expected.precision)
    with pytest.raises(HdfdaError, match="n_components must be a whole number"):
        graphical_lasso(pca, n_components=0.5)
