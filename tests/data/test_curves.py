import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import hdfda
from hdfda import Curves

LONG = pd.DataFrame(
    [(0, 0, 1.0, 5.0), (0, 0, 2.0, 6.0), (1, 0, 2.0, 7.0), (0, 1, 1.0, 8.0)],
    columns=["subject", "variable", "time", "value"],
)


def test_every_layout_gives_the_same_curves():
    nan = np.nan
    wide = pd.DataFrame({"id": [1, 0, 0], "t": [2, 2, 1], 0: [7, 6, 5], 1: [nan, nan, 8]})
    for curves in [
        Curves.from_long(LONG.iloc[::-1]),
        Curves.from_wide(wide, "id", "t"),
        Curves.from_array([[[5, 6], [8, nan]], [[nan, 7], [nan, nan]]], [1, 2]),
        Curves.from_lists({1: [[8], []], 0: [[6, 5], [7]]}, {0: [[2, 1], [2]], 1: [[1], None]}),
    ]:
        assert_frame_equal(curves.to_long(), LONG)
        assert curves.domain == (1, 2)
        assert curves.counts.tolist() == [[2, 1], [1, 0]]


def test_row_order_leaves_no_trace_even_among_repeats():
    table = ragged_table()
    shuffled = Curves.from_long(table.sample(frac=1, random_state=0))
    expected = table.sort_values(["variable", "subject", "time", "value"], ignore_index=True)
    assert_frame_equal(shuffled.to_long(), expected, check_exact=True)


def test_labels_are_in_natural_order_and_wide_variables_in_column_order():
    wide = pd.DataFrame({"subject": ["s10", "s2", "s1"], "time": 0, "z": [1, 2, 3], "a": 0})
    curves = Curves.from_wide(wide)
    assert list(curves.subjects) == ["s1", "s2", "s10"]
    assert list(curves.variables) == ["z", "a"]
    labelled = Curves.from_array([[1], [2], [3]], [0], subjects=[30, 10, 20])
    assert labelled.to_long().set_index("subject")["value"].to_dict() == {10: 2, 20: 3, 30: 1}


def test_missing_times_and_values_are_dropped_and_counted():
    with pytest.warns(hdfda.HdfdaWarning, match="Dropped 2 observation"):
        curves = Curves.from_lists([[1, 2, np.nan], [4, 5]], [[0, 1, 2], [np.nan, 1]])
    assert curves.dropped == {"missing value": 1, "missing time": 1}
    assert curves.values.tolist() == [1, 2, 5]
    assert "missing time: 1" in repr(curves)


def test_inputs_are_neither_changed_nor_shared_and_results_are_read_only():
    values, times = np.array([[3.0, 1.0], [2.0, 4.0]]), np.array([1.0, 0.0])
    times.flags.writeable = False
    curves = Curves.from_array(values, times)
    assert values.tolist() == [[3, 1], [2, 4]]
    values[:] = 0
    assert curves.values.tolist() == [1, 3, 4, 2]
    with pytest.raises(ValueError, match="read-only"):
        curves.values[0] = 0


def test_select_equals_filtering_the_table():
    table = ragged_curves().to_long()
    expected = table.query("subject in [1, 3] and variable == 'c'").reset_index(drop=True)
    assert_frame_equal(ragged_curves().select([3, 1], "c").to_long(), expected)
    with pytest.raises(hdfda.LabelError, match="no subject 99"):
        ragged_curves().select(subjects=[1, 99])


def test_log_transforms_only_the_named_variables():
    assert_allclose(Curves.from_long(LONG).log([1]).values, [5, 6, 7, np.log(8)])
    with pytest.raises(hdfda.DataError, match="of -2: variable 0, subject 0, time 1"):
        Curves.from_long(LONG.assign(value=LONG["value"] - 7)).log()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.drop(columns="time"), "no column 'time'"),
        (LONG.assign(value=[1, "high", 2, 3]), "Column 'value', row 1: 'high' is text"),
        (LONG.assign(value=[1, 2, np.inf, 3]), "Column 'value', row 2: 'inf' is infinite"),
        (LONG.assign(subject=[0, 0, None, 1]), "Column 'subject', row 2: the label is missing"),
        (LONG.assign(value=np.nan), "empty"),
        (LONG.iloc[:0], "empty"),
        (pd.concat([LONG, LONG["value"]], axis=1), "'value' occurs twice"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        Curves.from_long(table)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Curves.from_array(np.ones(3), [0, 1, 2]), r"shape \(3,\)"),
        (lambda: Curves.from_array(np.ones((2, 3)), [0, 1]), "3 time"),
        (lambda: Curves.from_array([[1, np.inf]], [0, 1]), "subject 0 has an infinite"),
        (lambda: Curves.from_array([[1], [2]], [0], subjects=["a", "a"]), "distinct labels"),
        (lambda: Curves.from_lists([[1, 2]], [[0]]), "2 values in Ly but 1 times"),
        (lambda: Curves.from_lists([[1, "x"]], [[0, 1]]), "Curve 0 of variable 0 must hold"),
        (lambda: Curves.from_lists({"a": [[1]]}, {"b": [[1]]}), "same variables"),
    ],
)
def test_bad_arrays_and_lists_are_refused(build, message):
    with pytest.raises(hdfda.DataError, match=message):
        build()
