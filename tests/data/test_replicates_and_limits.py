import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hdfda
from hdfda import Curves
from hdfda.data.joining import take

ORDER = ["variable", "subject", "time", "value", "replicate", "censored"]


@pytest.fixture
def table():
    """Rows in the order of storage, with many ties in every column."""
    rng = np.random.default_rng(0)
    columns = {
        "subject": rng.integers(5, size=600),
        "variable": rng.choice(["a", "b"], 600),
        "time": rng.integers(4, size=600).astype(float),
        "value": rng.integers(1, 4, size=600).astype(float),
        "replicate": rng.choice([2, 10, 30], 600),
        "censored": rng.integers(-1, 2, size=600).astype(np.int8),
    }
    return pd.DataFrame(columns).sort_values(ORDER, ignore_index=True)


def assert_holds(curves, table):
    assert_frame_equal(curves.to_long(), table.reset_index(drop=True))


@pytest.mark.parametrize("columns", [[], ORDER[:3], ORDER[:4], ORDER[:5]])
def test_row_order_leaves_no_trace_whichever_column_breaks_the_tie(table, columns):
    curves = Curves.from_long(table.sample(frac=1, random_state=1).sort_values(columns))
    assert_holds(curves, table)
    assert curves.replicates.tolist() == [2, 10, 30]


def test_marks_stay_with_their_rows_when_others_are_dropped(table):
    holed = table.assign(value=table["value"].mask(table.index % 7 == 0))
    with pytest.warns(hdfda.HdfdaWarning, match="Dropped"):
        assert_holds(Curves.from_long(holed.iloc[::-1]), holed.dropna())


def test_selections_and_transformations_carry_the_marks(table):
    curves = Curves.from_long(table)
    keep = ((table["subject"] != 2) & (table["value"] > 1)).to_numpy()
    assert_holds(curves.where(keep), table[keep])
    assert curves.where(keep).counts[2].tolist() == [0, 0]
    chosen = table.query("subject in [1, 3] and variable == 'b' and 1 <= time <= 2")
    assert_holds(curves.select([1, 3], "b", times=(1, 2)), chosen)
    moved = table.assign(value=np.log(table["value"]), time=table["time"] / 3)
    assert_holds(curves.log().rescale_time(), moved)
    assert curves.where(curves.censored == 0).censored is None


@pytest.mark.parametrize("keep", [np.ones(600, dtype=int), np.ones(3, dtype=bool)])
def test_where_takes_only_a_boolean_for_each_observation(table, keep):
    with pytest.raises(hdfda.HdfdaError, match="a boolean for each of the 600"):
        Curves.from_long(table).where(keep)


def test_samples_carry_the_marks(table):
    curves = Curves.from_long(table)
    sample = curves.sample(1)
    _, (_, part), _ = sample.where(sample.times > 0).in_parts(2)
    part = part.with_values(-part.values)
    expected = table.query("variable == 'b' and time > 0 and subject in [2, 3]")
    assert (part.subject + 2).tolist() == expected["subject"].tolist()
    assert part.censored.tolist() == expected["censored"].tolist()
    assert curves.replicates[part.replicate].tolist() == expected["replicate"].tolist()


def test_take_joins_sources_with_different_replicates_and_limits(table):
    first = table.query("subject == 0 and replicate > 2 and censored == 0")
    second = table.query("subject == 1 and replicate < 30")
    sources = [Curves.from_long(second), Curves.from_long(first)]
    joined = take(sources, np.array([1, 0]), pd.Index([0, 1]))
    assert_holds(joined, pd.concat([first, second]).sort_values(ORDER))
    sources[1] = Curves.from_long(first, replicate=None)
    with pytest.raises(hdfda.DataError, match="with replicates, and others without"):
        take(sources, np.array([1, 0]), pd.Index([0, 1]))


def test_a_wide_table_has_replicates_in_natural_order():
    wide = pd.DataFrame({"subject": 1, "time": 0, "run": ["r10", None, "r2"], "x": [5, None, 6]})
    curves = Curves.from_wide(wide, replicate="run")
    assert curves.replicates.tolist() == ["r2", "r10"]
    assert curves.to_long()[["value", "replicate"]].to_numpy().tolist() == [[5, "r10"], [6, "r2"]]


def test_a_censored_column_that_means_something_else_is_noticed(table):
    for flags in [table["censored"] * 2, table["censored"] != 0]:
        with pytest.raises(hdfda.DataError, match=r"Column 'censored', row.*censored=None"):
            Curves.from_long(table.assign(censored=flags))
    survival = table.assign(censored=table["subject"] % 2)
    with pytest.warns(hdfda.HdfdaWarning, match="never changes within a subject"):
        Curves.from_long(survival)
    assert Curves.from_long(survival, censored=None).censored is None
