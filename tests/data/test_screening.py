"""The rule that sets aside copied rows, stray times and doubted values."""

import numpy as np
import pandas as pd
import pytest
from designs import shared_file
from numpy.testing import assert_array_equal

import hdfda
from hdfda import Curves
from hdfda.data.screening import Limits, screen

KINDS = {
    "gaussian": lambda latent, _: 5 + latent,
    "lognormal": lambda latent, _: np.exp(latent),
    "yes/no": lambda latent, _: 1.0 * (latent > 0.5),
    "poisson": lambda latent, rng: 1.0 * rng.poisson(np.exp(latent)),
    "mostly zero": lambda latent, rng: np.exp(latent) * (rng.uniform(size=latent.shape) < 0.2),
    "rounded": lambda latent, _: np.round(5 + latent, 1),
}


def draw(kind, seed=0, n=100, T=6):
    rng = np.random.default_rng(seed)
    return KINDS[kind](rng.normal(size=(n, 1)) + rng.normal(0, 0.5, (n, T)), rng)


def curves_of(values):
    return Curves.from_array(values, np.arange(values.shape[-1]))


def left_out(values, limits=None):
    """The subject and visit of each doubted value."""
    return screen(curves_of(values), limits).table()[["subject", "time"]].to_numpy().tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [10, 100])
def test_clean_data_are_hardly_ever_doubted(kind, n):
    assert sum(bool(left_out(draw(kind, seed, n))) for seed in range(100)) <= 3


def test_nothing_left_out_is_the_same_curves_and_no_warning(recwarn):
    screening = screen(curves := curves_of(draw("gaussian")))
    assert screening.curves is curves
    assert list(screening.table()) == ["subject", "variable", "time", "value", "reason"]
    screening.warn()
    assert not recwarn


@pytest.mark.parametrize("kind", ["gaussian", "lognormal", "yes/no"])
@pytest.mark.parametrize("visit", [0, 3, 5])
@pytest.mark.parametrize("error", [lambda value: 100 * value, lambda _: -999])
def test_one_entry_error_is_doubted(kind, visit, error):
    for seed in range(10):
        values = draw(kind, seed)
        subject = np.argsort(values[:, visit])[85 if kind == "yes/no" else 60]
        values[subject, visit] = error(values[subject, visit])
        assert left_out(values) == [[subject, visit]]


@pytest.mark.parametrize("kind", KINDS)
def test_repeats_of_a_code_do_not_vouch_for_each_other(kind):
    values, chance = draw(kind), np.random.default_rng(1).uniform(size=(100, 6))
    values[chance < 0.05], values[chance > 0.97] = -999, 9999
    assert left_out(values) == np.argwhere((chance < 0.05) | (chance > 0.97)).tolist()


@pytest.mark.parametrize("n_peaks", [10, 40])
@pytest.mark.parametrize("on_one_day", [False, True])
def test_similar_peaks_vouch_for_each_other(n_peaks, on_one_day):
    rng = np.random.default_rng(0)
    values = draw("gaussian", n=200)
    days = 2 if on_one_day else rng.integers(6, size=n_peaks)
    values[np.arange(n_peaks), days] = 500 * np.exp(rng.normal(0, 0.3, n_peaks))
    assert not left_out(values)
    values[100, 1] = -999
    assert left_out(values) == [[100, 1]]


def test_another_test_of_the_visit_vouches_unless_the_values_are_absurd():
    values = np.stack([draw("gaussian", seed) for seed in range(2)], axis=1)
    values[3, 0, 2] = 17
    assert left_out(values) == [[3, 2]]
    values[3, 1, 2] = 17
    assert not left_out(values)
    values[3, :, 2] = 1700
    assert left_out(values) == [[3, 2], [3, 2]]


def test_a_high_curve_is_believed_and_one_in_another_unit_is_not():
    values = draw("gaussian")
    values[4] += 12
    values[9] *= 88.4
    table = screen(curves_of(values)).table()
    assert table["subject"].tolist() == [9] * 6
    assert table["reason"].str.contains("another unit").all()


def test_censored_values_and_tiny_data_are_not_doubted():
    values = draw("gaussian")
    values[0, 0] = 5000
    table = curves_of(values).to_long()
    table["censored"] = 1 * (table["value"] == 5000)
    assert screen(Curves.from_long(table)).table().empty
    assert screen(curves_of(values[:3])).limits == (None,)


def test_the_rule_is_free_of_units_shifts_and_the_clock():
    values = draw("lognormal") - 1
    values[5, 2], values[8, 0] = 400, -50
    expected = screen(curves_of(values)).reasons
    assert np.count_nonzero(expected) == 2
    for other in (1e-100 * values, 1e80 * values, values + 1e4, -values):
        assert_array_equal(screen(Curves.from_array(other, 2e4 + np.arange(6))).reasons, expected)


def test_one_new_subject_is_judged_by_the_limits_of_others():
    limits = screen(curves_of(draw("gaussian"))).limits
    assert left_out(np.array([[5, 6, 17, 5.5]]), limits) == [[0, 2]]
    assert not left_out(np.array([[17.0]]), limits)
    assert left_out(np.array([[5, 735.0]]), [Limits(5, 1, 9, 1)]) == [[0, 1]]
    with pytest.raises(hdfda.HdfdaError, match="2 entries for 1 variables"):
        left_out(draw("gaussian"), limits * 2)


def test_real_extremes_count(pbcseq):
    assert set(screen(pbcseq).table()["variable"]) <= {"albumin"}  # 6.8 and 8 g/dl cannot be


def test_a_ph_of_735_is_doubted_and_little_else():
    table = screen(Curves.from_long(pd.read_csv(shared_file("icu2012.csv.gz")))).table()
    assert 735 in table.query("variable == 'pH'")["value"].tolist()
    assert len(table) < 100


@pytest.mark.slow
def test_rare_counts_are_believed():
    table = pd.read_csv(shared_file("mouse_wide.csv.gz"))
    assert len(screen(Curves.from_wide(table, *table.columns[:2])).table()) < 10


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.3, 1.0])
def test_copies_are_left_out(kind, share):
    table = curves_of(draw(kind)).to_long()
    doubled = pd.concat([table, table.sample(frac=share, random_state=0)])
    pd.testing.assert_frame_equal(screen(Curves.from_long(doubled)).curves.to_long(), table)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("noise", [0.05, 0.5])
def test_true_repeats_count_even_when_the_table_is_there_twice(kind, noise):
    rng = np.random.default_rng(0)
    latent = np.repeat(draw("gaussian") - 5, 2, axis=1) + rng.normal(0, noise, (100, 12))
    curves = Curves.from_array(KINDS[kind](latent, rng), np.arange(12) // 2)
    assert screen(curves).curves is curves
    doubled = Curves.from_long(pd.concat([curves.to_long()] * 2))
    assert_array_equal(screen(doubled).curves.values, curves.values)


def test_equal_values_of_different_replicates_are_not_copies():
    table = curves_of(draw("gaussian")).to_long()
    trials = pd.concat([table.assign(replicate=trial) for trial in "ab"])
    assert screen(Curves.from_long(trials)).table().empty


@pytest.mark.parametrize("shifts", [[6575], [-6575], [6575, 6575, -730], [365]])
def test_stray_times_are_named_but_not_in_new_subjects(shifts):
    times = np.random.default_rng(0).uniform(0, 90, (200, 6))
    times[: len(shifts), 0] += shifts
    screening = screen(Curves.from_array(draw("gaussian", n=200), times))
    assert screening.table()["time"].tolist() == times[: len(shifts), 0].tolist()
    assert screen(screening.given, screening.limits).table().empty


@pytest.mark.parametrize("follow_up", ["exponential", "lognormal"])
def test_a_thin_tail_of_times_is_not_stray(follow_up):
    for seed in range(50):
        times = getattr(np.random.default_rng(seed), follow_up)(size=(100, 6))
        assert screen(Curves.from_array(draw("gaussian"), times)).table().empty


@pytest.mark.parametrize("n", [6, 200])
def test_a_late_visit_of_six_subjects_is_not_stray(n):
    values = draw("gaussian", n=n, T=5)
    values[6:, 4] = np.nan
    assert screen(Curves.from_array(values, [0, 1, 7, 30, 365])).table().empty


def test_a_doubted_logarithm_is_named_as_one():
    with pytest.warns(hdfda.HdfdaWarning, match=r"subject 150, time 188, log value 2\.08"):
        screen(hdfda.datasets.pbcseq().log()).warn()
