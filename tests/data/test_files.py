import pytest
from designs import shared_file
from pandas.testing import assert_frame_equal

import hdfda


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "data.csv").write_text(text)
        return hdfda.read(tmp_path / "data.csv", **options)

    return read


def test_the_bundled_data_have_their_published_sizes(pbcseq):
    for curves, name, sizes in [
        (pbcseq, "pbcseq", (312, 7, 12_661)),
        (hdfda.datasets.tcell(), "tcell", (44, 58, 25_520)),
    ]:
        assert (len(curves.subjects), len(curves.variables), len(curves.times)) == sizes
        assert hdfda.datasets.subjects(name).index.equals(curves.subjects)


def test_the_wide_file_holds_the_same_observations_as_the_long_one(pbcseq):
    wide = hdfda.read(shared_file("pbcseq_wide.csv"))
    assert list(wide.variables[:2]) == ["bili", "chol"]
    assert_frame_equal(hdfda.Curves.from_long(wide.to_long()).to_long(), pbcseq.to_long())


def test_columns_can_be_named(read_text):
    text = "who,what,when,reading\n1,NA,0,140\n1,K,0,4\n"
    curves = read_text(text, subject="who", variable="what", time="when", value="reading")
    assert curves.to_long().to_numpy().tolist() == [[1, "K", 0, 4], [1, "NA", 0, 140]]


@pytest.mark.parametrize(
    ("ids", "expected"), [("10 7", [7, 10]), ("007 7", ["007", "7"]), ("1.0 2", ["1.0", "2"])]
)
def test_ids_become_integers_only_if_all_round_trip(read_text, ids, expected):
    rows = "".join(f"{label},0,1\n" for label in ids.split())
    assert list(read_text("id,day,x\n" + rows).subjects) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("subject,variable,time,value\n", "empty"),
        ("subject,variable,value\n1,a,2\n", "no time column.*--time"),
        ("subject,variable,time\n1,a,2\n", "no value column"),
        ("subject,variable,time,value\n1,a,0,2\n\n1,a,1,high\n", "'value', line 4: 'high' is text"),
        ("subject,variable,time,value\n1,a,0,-inf\n", "line 2: '-inf' is infinite"),
        ("id,day,week,x\n1,0,0,2\n", "'day', 'week' could each be the time column"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(hdfda.DataError, match=message):
        read_text(text)
