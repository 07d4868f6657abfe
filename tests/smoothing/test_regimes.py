import math

import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table, with_awkward_variables
from numpy.testing import assert_allclose, assert_array_equal

import hdfda
from hdfda.smoothing.kernels import KERNELS
from hdfda.smoothing.regimes import REGIMES, regime


def design(n, p, T):
    values = np.random.default_rng(0).normal(size=(n, p, T))
    return hdfda.Curves.from_array(values, np.linspace(0, 1, T))


@pytest.mark.parametrize("p", [1, 2, 50, 150])
@pytest.mark.parametrize(
    ("T", "expected"), [(3, "sparse"), (5, "sparse"), (20, "semi-dense"), (100, "ultra-dense")]
)
def test_the_papers_designs_read_as_in_the_paper(p, T, expected):
    table = regime(design(100, p, T))
    assert set(table["mean_regime"]) == set(table["covariance_regime"]) == {expected}
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)


def test_frequencies_of_a_ragged_design_worked_by_hand():
    # Lengths 1, 2, 5 and an absent curve: 8 / 4 points, and (0 + 2 + 20) / 4 ordered pairs.
    times = [[0.5], [0.0, 1.0], [0.1, 0.2, 0.3, 0.4, 0.9], []]
    row = regime(hdfda.Curves.from_lists(times, times)).iloc[0]
    assert row["mean_frequency"] == 2
    assert row["covariance_frequency"] == pytest.approx(math.sqrt(5.5))
    assert row["mean_ratio"] == pytest.approx(math.sqrt(2))  # one variable: T / n^(1/4)


def test_sizes_and_rates_follow_theorems_2_3_6_and_7():
    n, p, log_p = 81, 20, math.log(20)
    row = regime(design(n, p, 4)).iloc[0]
    h, g = row["mean_h"], row["covariance_h"]
    gamma, nu = n * 4 * h, n * 12 * g**2
    assert max(gamma, nu) < n
    expected = {
        "mean_ratio": 4 * log_p**0.25 / 3,
        "covariance_ratio": math.sqrt(12) * log_p**0.25 / 3,
        "mean_gamma": gamma,
        "covariance_nu": nu,
        "mean_l2_rate": math.sqrt(log_p / gamma) + h**2,
        "covariance_l2_rate": math.sqrt(log_p / nu) + g**2,
        "mean_uniform_rate": math.sqrt(math.log(n) / gamma) + h**2,
        "covariance_uniform_rate": math.sqrt(math.log(n) / nu) + g**2,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert row["mean_rate_order"] == "(log p / n)^(2/5)"
    assert row["covariance_bandwidth_order"] == "(log p / n)^(1/6)"


def test_dense_curves_count_as_whole_subjects_and_both_norms_agree_when_p_exceeds_n():
    row = regime(design(20, 30, 200)).iloc[0]
    assert row["mean_gamma"] == row["covariance_nu"] == 20
    assert row["mean_l2_rate"] == row["mean_uniform_rate"]
    assert row["mean_l2_rate"] == pytest.approx(math.sqrt(math.log(30) / 20), rel=0.01)
    assert row["covariance_rate_order"] == "(log p / n)^(1/2)"


def test_bandwidths_have_the_orders_of_remark_8():
    def h(n, p, T):
        return regime(design(n, p, T)).iloc[0][["mean_h", "covariance_h"]].to_numpy(float)

    base, powers = h(10, 3, 3), np.array([1 / 5, 1 / 6])
    assert_allclose(h(640, 3, 3) / base, 64.0**-powers)
    assert_allclose(h(10, 9, 3) / base, 2.0**powers)
    assert_allclose(h(10, 3, 9) / base, np.array([3.0, 72 / 6]) ** -powers)


def test_more_visits_or_variables_move_toward_dense_and_more_subjects_away():
    def phase(*sizes):
        return REGIMES.index(regime(design(*sizes))["mean_regime"].iloc[0])

    assert [phase(100, 1, T) for T in (2, 25, 200)] == [0, 1, 2]
    assert phase(100, 1, 9) < phase(100, 500, 9)
    assert phase(5000, 1, 25) < phase(100, 1, 25)


def test_what_cannot_be_estimated_is_marked():
    table = with_awkward_variables(ragged_table())
    curves = hdfda.Curves.from_long(table)
    result = regime(curves.select(subjects=curves.subjects[curves.subjects % 2 == 0]))
    both = ["mean_regime", "covariance_regime"]
    assert list(result.loc["constant", both]) == ["constant"] * 2
    assert list(result.loc["once", both]) == ["sparse", "not estimable: never measured twice"]
    assert list(result.loc["odd", both]) == ["not estimable: never observed"] * 2
    assert result.loc["once", "covariance_l2_rate"] == np.inf
    assert not result.isna().any(axis=None)


def test_the_printed_table_shows_both_regimes_and_the_calibration(pbcseq):
    table = regime(pbcseq)
    assert isinstance(table, pd.DataFrame)
    assert all(word in str(table) for word in ["mean_regime", "covariance_regime", "calibrated"])
    assert "calibrated" in table.to_csv()


def test_regime_refuses_other_input(pbcseq):
    with pytest.raises(hdfda.HdfdaError, match="must be a Curves"):
        regime(pbcseq.to_long())
    with pytest.raises(hdfda.HdfdaError, match="Unknown kernel"):
        regime(pbcseq, kernel="box")


@pytest.mark.parametrize("kernel", KERNELS)
def test_theory_bandwidths_are_those_of_the_table_and_never_fail(kernel):
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table(n=12)))
    fit, table = hdfda.smooth(curves, "theory", "theory", kernel), regime(curves, kernel)
    assert (fit.mean_rule, fit.covariance_rule) == ("theory", "theory")
    assert_array_equal(fit.mean_bandwidth, table["mean_bandwidth"])
    assert_array_equal(fit.covariance_bandwidth, table["covariance_bandwidth"])
    assert abs(fit.mean).max() < abs(curves.values).max()
    assert abs(fit.covariance.to_array()).max() < np.ptp(curves.values) ** 2


def test_theory_works_on_three_times_where_its_bandwidths_as_numbers_do_not():
    values = np.random.default_rng(1).normal(size=(200, 3)) + np.array([0.0, 5.0, 20.0])
    curves = hdfda.Curves.from_array(values, [0.0, 30.0, 120.0])
    fit = hdfda.smooth(curves, "theory", "theory", "epanechnikov")
    assert_allclose(fit.mean[0], fit.grid / 6, atol=0.3)
    with pytest.raises(hdfda.BandwidthError):
        hdfda.smooth(curves, fit.mean_bandwidth, "theory", "epanechnikov")


def test_theory_ignores_the_time_unit_and_origin():
    table = ragged_table()
    moved = hdfda.Curves.from_long(table.assign(time=365 * table["time"] + 2450000))
    first, second = (hdfda.smooth(c, "theory", "theory") for c in (ragged_curves(), moved))
    assert_allclose(second.covariance_bandwidth, 365 * first.covariance_bandwidth)
    assert_allclose(second.mean, first.mean, atol=1e-7)
    assert_allclose(second.covariance["a", "b"], first.covariance["a", "b"], atol=1e-7)


def test_theory_does_not_count_subjects_without_weight():
    curves = design(40, 1, 6)
    weighted = hdfda.smooth(curves, "theory", "theory", weights=(np.arange(40) < 10)[:, None])
    fewer = hdfda.smooth(curves.select(subjects=range(10)), "theory", "theory")
    assert_allclose(weighted.mean_bandwidth, fewer.mean_bandwidth)
    assert_allclose(weighted.covariance_bandwidth, fewer.covariance_bandwidth)


@pytest.mark.parametrize("T", [5, 40])
def test_theory_is_about_as_accurate_as_cross_validation_on_the_papers_design(T):
    drawn = hdfda.simulate(100, 20, T, seed=T)

    def errors(rule):
        fit = hdfda.smooth(drawn.curves, rule, rule, grid=51)
        surfaces = [fit.covariance[j, j] - drawn.covariance(j, j, fit.grid) for j in fit.variables]
        return np.sqrt([np.mean(np.square(x)) for x in (fit.mean - drawn.mean(fit.grid), surfaces)])

    assert (errors("theory") < 1.1 * errors("cv")).all()
