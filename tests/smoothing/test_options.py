"""What smooth refuses, and what it says."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table

import hdfda
from hdfda.smoothing.variance import pair_variance


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "triangle"}, "Unknown kernel 'triangle'.*'epanechnikov'"),
        ({"weights": "equal"}, "Unknown weights 'equal'"),
        ({"weights": np.ones((3, 3))}, r"shape \(3, 3\)"),
        ({"weights": -np.ones((24, 3))}, "weight of subject 0, variable 'a' is -1"),
        ({"same_visit": True}, "Unknown same_visit"),
        ({"mean_bandwidth": "gcv"}, "Unknown mean_bandwidth 'gcv'"),
        ({"mean_bandwidth": 0}, "must be positive"),
        ({"mean_bandwidth": [0.2, np.nan, 0.2]}, "is nan for 'b'"),
        ({"mean_bandwidth": [0.2, 0.2]}, "2 entries for 3 variables"),
        ({"mean_bandwidth": {"a": 1, "b": 1}}, "no entry for the variable 'c'"),
        ({"mean_bandwidth": dict.fromkeys("abcd", 1)}, "no variable 'd'"),
        ({"mean_bandwidth": np.ones((3, 3))}, r"shape \(3, 3\)"),
        ({"covariance_bandwidth": np.tri(3) + 1}, "not symmetric at 'a', 'b'"),
        ({"grid": 1}, "at least 2 points"),
        ({"grid": 10**6}, "over the limit"),
        ({"grid": [0, 0.6, 0.5]}, "must increase"),
        ({"grid": [0, 1], "domain": (0, 2)}, "give only one"),
        ({"domain": (5, 6)}, "misses the observed times"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        hdfda.smooth(ragged_curves(), **options)


def test_designs_with_one_time_or_one_subject_are_refused():
    table = ragged_table()
    with pytest.raises(hdfda.DataError, match="Every observation is at the time 3"):
        hdfda.smooth(hdfda.Curves.from_long(table.assign(time=3.0)))
    with pytest.raises(hdfda.DataError, match="Only one subject"):
        hdfda.smooth(hdfda.Curves.from_long(table[table["subject"] == 0]))
    with pytest.raises(hdfda.HdfdaError, match=r"must be a Curves.*hdfda\.read"):
        hdfda.smooth(table)


def test_different_clocks_are_refused_and_can_be_rescaled():
    table = ragged_table()
    table.loc[table["variable"] == "b", "time"] *= 100
    curves = hdfda.Curves.from_long(table)
    with pytest.raises(hdfda.DataError, match=r"'a'.*different clocks.*rescale_time"):
        hdfda.smooth(curves)
    assert hdfda.smooth(curves.rescale_time()).domain == (0, 1)
    assert hdfda.smooth(curves, domain=(0, 100)).domain == (0, 100)


def test_an_array_that_is_too_large_is_refused_with_its_size():
    fit = hdfda.smooth(hdfda.simulate(6, 120, 6, seed=0).curves, 0.5, 0.5, grid=201)
    with pytest.raises(hdfda.TooLargeError, match=r"4\.7 GB.*norms"):
        fit.covariance.to_array()


def test_a_wrong_label_is_an_error_with_a_hint(pbcseq):
    pca = hdfda.fpca(hdfda.smooth(pbcseq, 500, 1000), refine=False)
    with pytest.raises(KeyError, match=r"no variable 'billi'\. Did you mean 'bili'"):
        pca.fit.covariance["billi", "chol"]
    with pytest.raises(hdfda.LabelError, match="no variable 0"):
        pca[0]


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("n", "T"), [(8, 1500), (2400, 5)])
@pytest.mark.parametrize(
    ("bandwidth", "refine"),
    [("cv", False), (0.1, False), pytest.param("cv", True, marks=pytest.mark.slow)],
)
def test_no_matrix_over_all_pairs_of_times_is_built(n, T, bandwidth, refine):
    def analyse(curves):
        hdfda.fpca(hdfda.smooth(curves, bandwidth, bandwidth), refine=refine)

    analyse(hdfda.simulate(20, 1, 10, seed=0).curves)  # tracing would make compiling very slow
    curves = hdfda.simulate(n, 1, T, seed=0).curves
    assert peak_bytes(lambda: analyse(curves)) < 8 * (n * T) ** 2 / 4


def test_bands_take_memory_in_proportion_to_the_subjects():
    fits = [hdfda.smooth(hdfda.simulate(n, 1, 5, seed=0).curves) for n in (900, 9000)]
    fits[0].mean_bands()  # so that no import is counted
    small, large = (peak_bytes(fit.mean_bands) for fit in fits)
    assert large < 12 * small


def test_the_variance_takes_a_long_curve_in_parts():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(41), [150_000] + [6] * 40)
    table = pd.DataFrame(rng.uniform(size=(len(subject), 3)), columns=["time", "a", "b"])
    source = hdfda.smooth(hdfda.Curves.from_wide(table.assign(subject=subject))).covariance.source
    kernels_at_all_visits = 4 * 8 * len(subject) * len(source.grid)
    assert peak_bytes(lambda: pair_variance(source, 0, 1)) < kernels_at_all_visits / 2
