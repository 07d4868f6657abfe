import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hdfda
from benchmarks.graph_designs import chains, fitted
from hdfda.dependence.graph.compare import _permutation_tests
from hdfda.errors import HdfdaError

ARMS = pd.Series(np.where(np.arange(200) < 80, "placebo", "drug"))


@pytest.fixture(scope="module")
def model():
    links = np.where((ARMS == "drug").to_numpy()[:, None], [0.7, 0, 0.6], [0.7, 0, -0.6])
    return fitted(chains(200, links)[0], "arm", ARMS.to_frame("arm"))


def test_an_edge_that_changes_sign_is_found_though_it_cancels_in_the_whole(model):
    found = hdfda.compare_graphs(model, "arm")
    assert (found.groups, found.sizes) == (("drug", "placebo"), (120, 80))
    assert found.p_value < 0.002
    (row,) = found.edges().itertuples()
    assert (row.variable_1, row.variable_2) == (2, 3)
    assert [row.correlation_drug, row.correlation_placebo] == pytest.approx([0.6, -0.6], abs=0.2)
    assert found.is_edge[0, 1]
    assert found.plot().get_legend().get_texts()[0].get_text() == "higher in drug"
    assert hdfda.compare_graphs(model, ARMS[::-1]).table().equals(found.table())


def test_other_means_and_scales_are_no_difference():
    table = chains(90, [0.7, 0] * 7)[0]
    is_small_group = table["subject"] < 25
    table["value"] = np.where(is_small_group, 1.5 * table["value"] + 2, table["value"])
    found = hdfda.compare_graphs(fitted(table), pd.Series(np.arange(90) < 25), n_permutations=499)
    p_values = found.table()["p_value"]
    assert np.sum(p_values <= 0.05) <= stats.binom.ppf(0.999, len(p_values), 0.05)
    assert p_values.min() < 0.1
    assert found.p_value > 0.01


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("sex", "no covariate 'sex'"),
        (ARMS[1:], "Subject 0 has no group"),
        (pd.Series(np.arange(200) % 3), "two groups, not 3"),
        (pd.Series(np.arange(200) < 2), "has 2 of the subjects"),
    ],
)
def test_bad_groups(model, groups, message):
    with pytest.raises(HdfdaError, match=message):
        hdfda.compare_graphs(model, groups)


def test_a_pair_is_permuted_until_its_p_value_is_clear():
    rng, codes = np.random.default_rng(0), np.arange(60) % 2
    shares = rng.normal(size=(60, 600))
    shares[:, 0] += 3 * codes
    p_values, whole = _permutation_tests(shares, codes, 199, 9999, 0)
    assert (p_values[0], whole) == (1 / 10_000, pytest.approx(1 / 200, abs=1 / 200))
    welch = stats.ttest_ind(shares[codes == 0], shares[codes == 1], equal_var=False).pvalue
    is_clear = welch > 0.01
    assert abs(np.log(p_values / welch)[is_clear]).max() < 0.4
