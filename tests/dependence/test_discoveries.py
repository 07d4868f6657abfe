import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import hdfda
from hdfda.dependence.thresholding.discoveries import NullTally, q_values
from hdfda.dependence.thresholding.permutations import Exchange, LocalSums

TIMES = np.linspace(0, 1, 6)


def thresholded(values, times=TIMES, **options):
    fit = hdfda.smooth(hdfda.Curves.from_array(values, times), 0.2, "theory", grid=5)
    return hdfda.threshold(fit, **options)


def related(rng, n, p, share):
    levels = share**0.5 * rng.normal(size=(n, 1, 1)) + (1 - share) ** 0.5 * rng.normal(
        size=(n, p, 1)
    )
    return levels + 0.5 * rng.normal(size=(n, p, 6))


def test_q_values_follow_their_definition():
    rng, pairs = np.random.default_rng(0), np.triu_indices(9, 1)
    draws = np.exp(rng.integers(-9, 9, (2, 36, 25)) / 10)
    statistics, p_values, expected = np.zeros((3, 9, 9))
    statistics[pairs] = np.exp(rng.integers(0, 12, 36) / 10 + 0.05)
    statistics[:, 8] *= 0.6
    null = NullTally(25)
    null.add(np.hstack(draws))
    above = (draws.reshape(2, 1, -1) > statistics[pairs][:, None]).sum(axis=2).max(axis=0)
    p_values[pairs] = (above + 1) / (26 * 36)
    p_values += p_values.T
    simes = [false_discovery_control(np.delete(own, j)).min() for j, own in enumerate(p_values)]
    expected = np.maximum(
        false_discovery_control(p_values[pairs]), np.maximum.outer(simes, simes)[pairs]
    )
    found = q_values(statistics + statistics.T, np.ones((9, 9), bool), null)
    assert_allclose(found[pairs], expected)
    assert (expected > false_discovery_control(p_values[pairs])).any()


def test_permuted_statistics_are_those_of_permuted_sums():
    rng = np.random.default_rng(0)
    signal, ones = rng.lognormal(size=(30, 3, 4)) - 1.6, np.ones((30, 3, 4))
    sums, quadrature = LocalSums(signal, ones, ones), np.array([0.1, 0.2, 0.3, 0.4])
    orders = np.array([rng.permutation(30) for _ in range(5)])
    found = Exchange(sums.pick(slice(1)), sums.pick(slice(1, 3))).statistics(orders, quadrature)
    for draw, k in np.ndindex(5, 2):
        left, right = signal[orders[draw], 0], signal[:, k + 1]
        terms = left[:, :, None] * right[:, None]
        independent = 30 * np.outer(np.mean(left**2, axis=0), np.mean(right**2, axis=0))
        squared = terms.sum(axis=0) ** 2 / np.maximum(np.sum(terms**2, axis=0), independent)
        assert found[draw, k] == pytest.approx(np.sqrt(quadrature @ squared @ quadrature), 1e-4)


@pytest.mark.parametrize("kind", ["rare", "lasting", "rare panel", "skewed, uneven"])
@pytest.mark.slow
def test_independent_rare_or_skewed_values_seldom_give_a_pair(kind):
    runs_with_a_pair = 0
    for rng in map(np.random.default_rng, range(12)):
        values = (rng.uniform(size=(200, 8, 1 if kind == "lasting" else 6)) < 0.05) * np.ones(6)
        if kind == "rare panel":  # which few subjects have, and the same ones for each variable
            values = np.concatenate([values, np.full((400, 8, 6), np.nan)])
            values = np.hstack([values, rng.normal(size=(600, 1, 6))])
        if kind == "skewed, uneven":
            values = np.exp(1.5 * related(rng, 200, 8, 0.0))
            values = np.where(np.arange(6) < rng.choice([1, 2, 6], (200, 1, 1)), values, np.nan)
        runs_with_a_pair += len(thresholded(values).edges()) > 0
    assert runs_with_a_pair <= 2  # 5% of runs give more once in 50 times


def test_related_flags_are_found_and_do_not_hide_other_pairs():
    rng = np.random.default_rng(0)
    flags = [related(rng, 400, 2, 0.9) > 1.4, rng.uniform(size=(400, 5, 6)) < 0.03]
    edges = thresholded(np.hstack([related(rng, 400, 2, 0.3), *flags])).edges()
    assert set(zip(edges["variable_1"], edges["variable_2"], strict=True)) == {(0, 1), (2, 3)}


def test_a_narrow_bump_in_a_shared_mean_links_nothing():
    rng = np.random.default_rng(0)
    times = rng.uniform(size=(300, 6))
    values = related(rng, 300, 8, 0.0) + 5 * np.exp(-(((times[:, None] - 0.5) / 0.02) ** 2) / 2)
    assert hdfda.threshold(hdfda.smooth(hdfda.Curves.from_array(values, times))).edges().empty


def test_an_unrelated_variable_among_related_ones_gets_no_pair():
    runs_with_a_pair = 0
    for rng in map(np.random.default_rng, range(12)):
        sparse = thresholded(np.hstack([related(rng, 60, 24, 0.5), related(rng, 60, 1, 0.0)]))
        assert sparse.support[:24, :24].mean() > 0.5  # most pairs are listed
        runs_with_a_pair += sparse.support[24, :24].any()
    assert runs_with_a_pair <= 2


@pytest.mark.parametrize(("options", "rate"), [({}, 0.05), ({"q": 0.01}, 0.01)])
def test_the_default_list_obeys_its_q_values(options, rate):
    sparse = thresholded(related(np.random.default_rng(0), 100, 12, 0.3), **options)
    assert 0 < len(sparse.edges()) < len(sparse.at(sparse.cv_error.idxmin() * 0.999).edges())
    assert sparse.edges()["q_value"].max() <= rate == sparse.q


@pytest.mark.parametrize(("n", "too_few"), [(8, True), (100, False)])
def test_an_empty_list_says_if_subjects_are_too_few_to_tell(n, too_few):
    sparse = thresholded(related(np.random.default_rng(0), n, 8, 0.0))
    assert sparse.edges().empty
    assert ("too few subjects to tell" in repr(sparse)) == too_few
