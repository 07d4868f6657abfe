"""What the summary finds, and the words that it is put in."""

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table

import hdfda
from hdfda.report import findings, wording

GRID = np.linspace(0, 100, 51)
DAYS = wording.TimeWords("day", 100)


def courses_of(values):
    """From the plain means of (n, p, T) `values`, with normal bands."""
    (_, p, size), means = values.shape, np.nanmean(values, axis=0).ravel()
    reach = 1.96 * (np.nanstd(values, axis=0, ddof=1) / np.isfinite(values).sum(0) ** 0.5).ravel()
    bands = pd.MultiIndex.from_product([range(p), range(size)], names=["variable", "time"])
    bands = bands.to_frame(False).assign(mean=means, lower=means - reach, upper=means + reach)
    return findings.mean_courses(hdfda.Curves.from_array(values, range(size)), bands)


def test_level_means_seldom_give_a_finding():
    studies = np.random.default_rng(0).normal(size=(150, 60, 4, 5))
    assert sum(bool(courses_of(values)) for values in studies) <= 14  # 7.5 are expected at most


def test_the_clearest_course_comes_first_and_has_its_turn():
    values = np.random.default_rng(0).normal(size=(100, 20, 6))
    values[:, 7] -= 0.4 * np.arange(6)
    values[:, 9] += [0, 2, 5, 3, 2, 1]
    courses = courses_of(values)
    assert [(name, own.kind) for name, own in courses.items()][:2] == [(9, "turns"), (7, "falls")]
    assert courses[9].times.tolist() == [0, 2, 5]
    np.testing.assert_allclose(courses[9].means, values[:, 9].mean(axis=0)[[0, 2, 5]])


def test_a_change_after_most_have_left_is_no_finding():
    values = np.random.default_rng(0).normal(size=(100, 2, 6)) + 5 * (np.arange(6) > 3)
    values[:51, 0, 4:] = values[:50, 1, 4:] = np.nan
    assert list(courses_of(values)) == [1]


def test_rare_variables_come_last_among_many():
    values = np.zeros((4, 25, 3))
    values[0, :, 0], values[:2, 11], values[:, 20] = 9, [1, 2, 3], [1, 2, 3]
    curves = hdfda.Curves.from_array(values, range(3))
    assert findings.worth_seeing(curves, {})[:3].tolist() == [20, 11, 0]
    assert findings.worth_seeing(curves, {5: findings.Course([], [], 0.1)})[0] == 5
    assert findings.worth_seeing(curves.select(variables=[0, 20]), {}).tolist() == [0, 1]


def test_follow_up_counts_a_subject_with_any_late_value():
    table = ragged_table()
    last, first = table.groupby("subject")["time"].max(), table["time"].min()
    late = first + 0.75 * (last.max() - first)
    expected = np.mean(last >= late)
    assert 0 < findings.followed_share(hdfda.Curves.from_long(table), late) == expected < 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (1 + 0 * GRID, "stay higher throughout"),
        (-GRID - 10, "stay lower throughout, more so later"),
        (41 - GRID, "are higher before day 41, and lower after"),
        ((GRID - 21) * (GRID - 79), "are lower from day 21 to 79, and higher before and after"),
        (np.exp(-((GRID - 30) ** 2) / 100) - 0.01, "are higher mainly from day 20 to 40"),
        (np.sin(GRID / 6 + 1), "are higher and lower by turns, changing sides 5 times"),
    ],
)
def test_a_component_is_put_in_words(function, words):
    assert wording.shape_in_words(GRID, 1e-9 * function, DAYS) == words


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.32e-6, "0.00000232"),
        (-2.5e-11, "-2.5 \N{MULTIPLICATION SIGN} 10⁻¹¹"),
        (1234567.8, "1,234,568"),
        (999.7, "1,000"),
        (-0.0, "0"),
    ],
)
def test_a_number_has_no_exponent_as_programs_write_it(value, text):
    assert wording.number(value) == text


def test_shares_and_chances_do_not_round_to_certainty():
    shares = map(wording.percent, [0, 0.001, 0.5, 0.999, 1])
    assert list(shares) == ["0%", "under 1%", "50%", "over 99%", "100%"]
    assert [wording.chance(own, "q") for own in (2e-6, 0.0123)] == ["q < 0.0001", "q = 0.012"]


def test_a_course_on_the_log_scale_is_given_in_the_units_of_the_data_too():
    table = ragged_table(variables=["a"]).eval("value = exp(value)").rename(columns={"time": "age"})
    curves = hdfda.read(table, time="age", time_unit="years").log(offset=1)
    pca = hdfda.fpca(hdfda.smooth(curves, 0.3, 0.3), refine=False)
    course = findings.Course(np.array([0, 0.5]), np.log([11, 41]), 1.0)
    assert wording.course_in_words(pca, "a", course, wording.TimeWords.of(pca)) == (
        "rises by 1.3, from 2.4 at age 0 to 3.7 at age 0.5. "
        "In the units of the data, the geometric mean goes from 10 to 40"
    )
