"""The default graph's error rates, signs and plot, on data that have misled graphs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hdfda
from benchmarks.graph_designs import chains, fitted
from hdfda.dependence.graph.separators import Separators
from hdfda.errors import DataError, HdfdaError


@pytest.fixture(scope="module")
def signed():
    return hdfda.graphical_lasso(fitted(chains(150, [0.8, -0.8, 0])[0]))


@pytest.mark.parametrize(("values", "slope"), [("gaussian", 2), ("yes/no", 0), ("rare", 0)])
@pytest.mark.slow
def test_noise_in_a_mediator_makes_no_edge_however_many_subjects(values, slope):
    table, truth = chains(2000, [0.8, 0.8], values, T=5, slope=slope)
    graph = hdfda.graphical_lasso(fitted(table), q=0.01)
    assert_array_equal(graph.adjacency, truth)


@pytest.mark.parametrize(("n", "values"), [(10, "gaussian"), (100, "rare")])
def test_independent_variables_have_no_excess_of_small_p_values(n, values):
    table = hdfda.graphical_lasso(fitted(chains(n, [0] * 24, values)[0])).table().dropna()
    assert len(table) > 150
    assert np.sum(table["p_value"] < 0.05) <= stats.binom.ppf(0.999, len(table), 0.05)
    assert table["p_value"].min() < 0.1
    assert (table["q_value"] >= stats.false_discovery_control(table["p_value"]) - 1e-12).all()


def test_precise_levels_get_the_p_value_of_pearsons_test():
    table = chains(20, [0.6], noise=0.02)[0]
    graph = hdfda.graphical_lasso(
        hdfda.fit(hdfda.Curves.from_long(table), family="gaussian"), n_components=1
    )
    means = table.pivot_table("value", "subject", "variable")
    expected = stats.pearsonr(means[0], means[1]).pvalue
    assert np.log(graph.p_values[0, 1]) == pytest.approx(np.log(expected), rel=0.15)


def test_a_narrow_bump_in_all_the_means_makes_no_edge():
    table = chains(200, [0] * 4, mean=lambda t: 5 * np.exp(-0.5 * ((t - 0.5) / 0.02) ** 2))[0]
    assert hdfda.graphical_lasso(fitted(table), q=0.01).n_edges == 0


def test_a_common_effect_joins_its_causes():
    table = chains(400, [0, 0])[0]
    values = table["value"].to_numpy(copy=True).reshape(400, 3, -1)
    values[:, 2] += values[:, :2].mean(axis=2, keepdims=True).sum(axis=1)
    graph = hdfda.graphical_lasso(fitted(table.assign(value=values.ravel())))
    assert graph.signs[np.triu_indices(3, 1)].tolist() == [-1, 1, 1]


def test_a_level_that_drives_a_slope_is_an_edge_with_no_sign():
    table = chains(200, [0], slope=2)[0]
    level = table[table["variable"] == 0].groupby("subject")["value"].mean()
    driven = (table["variable"] == 1) * 2 * table["subject"].map(level) * (table["time"] - 0.5)
    graph = hdfda.graphical_lasso(fitted(table.assign(value=table["value"] + driven)))
    assert graph.p_values[0, 1] < 1e-8
    assert graph.edges()["sign"].tolist() == [0]


def test_a_copied_column_has_association_one():
    table = chains(80, [0], T=3)[0]
    copy = table[table["variable"] == 0].assign(variable=2)
    graph = hdfda.graphical_lasso(fitted(pd.concat([table, copy])))
    assert "2 is a copy of 0" in repr(graph)
    assert graph.edges()["association"].iloc[0] == pytest.approx(1, abs=0.01)


def test_replicates_do_not_count_as_subjects():
    table = chains(12, [0] * 11, T=40)[0]
    table["trial"] = np.arange(len(table)) % 10
    pairs = hdfda.graphical_lasso(fitted(table, replicate="trial")).table()
    assert np.sum(pairs["p_value"] < 0.05) <= stats.binom.ppf(0.999, len(pairs), 0.05)
    assert (pairs["subjects"] == 12).all()


@pytest.mark.filterwarnings("ignore:Left out")
def test_shuffling_a_real_variable_removes_its_edges():
    table = hdfda.datasets.pbcseq().select(variables=["bili", "ast", "albumin"]).to_long()
    assert hdfda.graphical_lasso(fitted(table)).summary().loc["bili", "degree"] == 2
    subjects, is_bili = table["subject"].unique(), table["variable"] == "bili"
    shuffled = dict(zip(subjects, np.random.default_rng(0).permutation(subjects), strict=True))
    table.loc[is_bili, "subject"] = table.loc[is_bili, "subject"].map(shuffled)
    assert hdfda.graphical_lasso(fitted(table)).summary().loc["bili", "degree"] == 0


def test_pooled_experiments_are_named_until_the_formula_has_them():
    table, batch = chains(40, [0] * 7)[0], pd.DataFrame({"batch": np.arange(40) < 15})
    table["value"] += 8 * (table["subject"] < 15)
    pooled, adjusted = (
        hdfda.graphical_lasso(fitted(table, *own)) for own in ([], ["batch", batch])
    )
    assert sorted(pooled.group_sizes) == [15, 25]
    assert "fall into groups" in repr(pooled)
    assert (adjusted.cautions(), adjusted.n_edges) == ([], 0)


def test_too_few_subjects_are_named(signed):
    assert "too few subjects" in repr(hdfda.graphical_lasso(fitted(chains(8, [0.7] * 3)[0])))
    assert "too few subjects" not in repr(signed)


def test_separating_sets_block_the_short_paths():
    lengths = np.ones((6, 6))
    lengths[0, 4] = lengths[4, 0] = 20
    for limit, expected in [(10, (1,)), (30, (1, 4))]:
        graph = Separators(lengths, limit, np.ones(6, int))
        for edge in [(0, 1), (1, 2), (2, 3), (0, 4), (4, 2), (0, 5)]:
            graph.toggle(*edge)
        assert graph.between(0, 2) == expected
        assert graph.between(0, 3) == ((1,) if limit == 10 else (2,))
        assert graph.between(0, 5) == ()  # a bridge


def test_the_plot_takes_positions_and_shows_signs(signed):
    assert signed.signs.diagonal(1).tolist() == [1, -1, 0]
    positions = pd.DataFrame({"variable": [3, 2, 1, 0], "x": [9, 4, 1, 0], "y": [0, 1, 0, 2]})
    for given in (positions, {row.variable: (row.x, row.y) for row in positions.itertuples()}):
        ax = signed.plot(positions=given)
        lines, nodes = ax.collections
        assert_allclose(nodes.get_offsets(), positions[["x", "y"]][::-1])
        assert len({tuple(colour[:3]) for colour in lines.get_colors()}) == 2
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["together", "apart"]
    with pytest.raises(DataError, match="no numbers x and y for 3"):
        signed.plot(positions=positions[1:])
    with pytest.raises(HdfdaError, match="columns x and y"):
        signed.plot(positions=[1, 2])
