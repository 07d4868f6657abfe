import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import gmean

import hdfda
from hdfda import Curves
from hdfda.results.history import History

DESIGN, TAXA = ["subject", "time", "replicate"], ["a", "b", "c", "d"]


def counts(seed=0):
    """A row a sample. Taxon d is found in one of the 30."""
    design = pd.MultiIndex.from_product([range(5), [0.0, 2.0, 8.0], [1, 2]], names=DESIGN)
    table = pd.DataFrame(np.random.default_rng(seed).poisson([1, 5, 20, 0], (30, 4)), design, TAXA)
    table.iloc[seed, 3] = 7
    return table.astype(float)


def curves_of(table):
    return Curves.from_wide(table.reset_index())


def ratios(table, offset):
    return np.log((table + offset).div(gmean(table + offset, axis=1), axis=0))


def assert_holds(curves, table):
    found = curves.to_long().pivot(index=DESIGN, columns="variable", values="value")
    assert_frame_equal(found, table, check_names=False, check_like=True, rtol=1e-12)


def test_log_adds_its_offset_to_the_named_variables_only():
    table = counts()
    logged = curves_of(table).log(["a", "d"], offset=1)
    assert_holds(logged, table.assign(a=np.log1p(table["a"]), d=np.log1p(table["d"])))
    assert [logged.label(name) for name in "ab"] == ["log(a + 1)", "b"]
    assert "on the log scale, after adding 1: 'a', 'd'" in repr(logged)


def test_the_refusal_of_a_logarithm_gives_the_offset_that_is_needed():
    with pytest.raises(hdfda.DataError, match=r"of 0: variable 'd'.*offset=.* above 0 "):
        curves_of(counts()).log("d")
    with pytest.raises(hdfda.DataError, match=r"with offset=1.* above 3 "):
        curves_of(counts() - 3).log(offset=1)


@pytest.mark.parametrize(("share", "kept"), [(0, "xyz"), (0.1, "xy"), (0.11, "x"), (1, "x")])
def test_prevalence_is_a_share_of_each_variables_own_observations(share, kept):
    columns = {"x": [-2, 1] + [None] * 28, "y": [4] * 3 + [0] * 27, "z": [9] * 2 + [0] * 28}
    wide = pd.DataFrame({"subject": 1, "time": range(30), **columns, "never": np.nan})
    assert Curves.from_wide(wide).prevalent(share).variables.tolist() == list(kept)


def test_what_was_not_detected_is_not_prevalent():
    wide = pd.DataFrame({"id": 1, "day": [0, 1, 2], "x": ["<1", "<1", 2], "y": [">9", ">9", 2]})
    kept = hdfda.read(wide).prevalent(0.5)
    assert kept.variables.tolist() == ["y"]
    assert "read from a table" in repr(kept)
    assert "1 variable(s) that are not zero in at least 50%" in repr(kept)


def test_clr_is_the_log_ratio_to_each_samples_geometric_mean():
    curves = curves_of(counts()).clr()
    assert_holds(curves, ratios(counts(), 0.5))
    assert_frame_equal(Curves.from_long(curves.to_long()).to_long(), curves.to_long())
    assert curves.label("a") == "clr a"
    assert "centred log ratios of 4 variables, after adding 0.5" in repr(curves)


def test_clr_without_an_offset_is_free_of_each_samples_depth():
    table = counts() + 1
    assert_holds(curves_of(table.mul(np.arange(1, 31), axis=0)).clr(0), ratios(table, 0))


def changed(value):
    table = counts()
    table.loc[(1, 2.0, 2), "b"] = value
    return curves_of(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: changed(-0.1).clr(), "'b', subject 1, time 2, replicate 2 is negative"),
        (lambda: changed(np.nan).clr(), r"time 2, replicate 2 lacks the variable 'b' \(1 of 30"),
        (lambda: changed(1).clr(0), "is 0. Give an offset="),
        (lambda: changed(1).select(variables="a").clr(), "at least two"),
        (lambda: Curves.from_long(changed(1).to_long(), replicate=None).clr(), "replicate="),
        (lambda: hdfda.read(counts().astype(str).replace("7.0", "<7")).clr(), "past a limit"),
        (lambda: changed(1).log(offset=np.nan), "finite number"),
        (lambda: changed(1).prevalent(10), "from 0 to 1"),
        (lambda: changed(1).select(variables="d").prevalent(), "'d', is not zero in 3.33%"),
    ],
)
def test_an_impossible_transformation_is_refused(call, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        call()


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (lambda own: own.prevalent().clr(), lambda new: ratios(new[TAXA[:3]], 0.5)),
        (lambda own: own.clr(1).select(variables="b"), lambda new: ratios(new, 1)[["b"]]),
        (
            lambda own: own.log("c", 2).select(variables=["b", "c"]).clr().log("b", 9),
            lambda new: ratios(new[["b"]].assign(c=np.log(new["c"] + 2)), 0.5).assign(
                b=lambda own: np.log(own["b"] + 9)
            ),
        ),
        (lambda own: own.log(offset=1).prevalent(), lambda new: np.log1p(new[TAXA[:3]])),
    ],
)
def test_new_data_go_through_the_same_steps_after_saving(steps, expected, tmp_path):
    hdfda.save(steps(curves_of(counts())), tmp_path / "fitted.hdfda")
    fitted = hdfda.load(tmp_path / "fitted.hdfda")
    new = counts(1).assign(a=0.0, d=np.arange(30.0))  # the filter would now choose otherwise
    for curves in [hdfda.read(new, like=fitted), curves_of(new).transformed_like(fitted)]:
        assert_holds(curves, expected(new))
        assert [curves.label(name) for name in curves.variables] == [
            fitted.label(name) for name in fitted.variables
        ]


def test_log_ratios_of_new_data_need_the_variables_that_were_dropped_later():
    fitted = curves_of(counts()).clr().select(variables="a")
    with pytest.raises(hdfda.DataError, match=r"lack the variable 'd'.*over 4 variables"):
        hdfda.read(counts(1).drop(columns="d"), like=fitted)


def test_curves_on_another_scale_get_a_warning():
    curves = curves_of(counts())
    pairs = [
        (curves.log(offset=1), curves.log(offset=2)),
        (curves.select(variables=["a", "b"]).clr(), curves.select(variables=["a", "c"]).clr()),
    ]
    for own, fitted in pairs:
        with pytest.warns(hdfda.HdfdaWarning, match="'a'.* on different log scales"):
            own.check_comparable(fitted)


def test_a_history_without_steps_repeats_its_logarithms_and_ranges():
    stored = History(logged=("x", "y", "x"), time_ranges=(("x", 2.0, 4.0), ("y", 0.0, 8.0)))
    new = Curves.from_array([[[20.0], [3.0]]], [4.0], variables=["x", "y"])
    fitted = Curves(new.subjects, new.variables, new.times, new.values, new.offsets, {}, stored)
    curves = new.transformed_like(fitted)
    assert_allclose(curves.values, [np.log(np.log(20)), np.log(3)])
    assert curves.times.tolist() == [0.5, 0.5]
    assert curves.label("x") == "log log x"


def test_two_rescalings_are_repeated_as_one():
    curves = hdfda.Curves.from_array([[1, 2, 3, 4]], [10, 12, 16, 30])
    twice = curves.rescale_time().select(times=(0.05, 0.5)).rescale_time()
    np.testing.assert_allclose(curves.transformed_like(twice).times, [-0.5, 0, 1, 4.5], atol=1e-12)
