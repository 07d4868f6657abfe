import numpy as np
import pytest
from designs import shared_file
from pandas.testing import assert_frame_equal

import hdfda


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
        ("subject,variable,value\n1,a,2\n", "no time column.*time="),
        ("subject,variable,time\n1,a,2\n", "no value column"),
        ("subject,variable,time,value\n1,a,0,2\n\n1,a,1,high\n", "'value', line 4: 'high' is text"),
        ("subject,variable,time,value\n1,a,0,-inf\n", "line 2: '-inf' is infinite"),
        ("id,day,x\n1,0,2\n1,1,2,5\n", "more cells on line 3"),
        ("id,day,x\n1,0,2,1\n1,1,2,5\n1,2,2,7\n", "more cells on line 2"),
        ('id,day,x,note\n1,0,2,"ok\n1,1,3,ok\n', "quotes on line 2"),
        ('id,day,x,note\n1,0,2,ok\n1,1,3,"\n1,2,4,"\n', "line 3, such as a ditto mark"),
        ('id,day,note,x\n1,0,ok,2\n1,1,",3\n1,2,",4\n', "line 3, such as a ditto mark"),
        ('Title\nid,day,x,note\n1,0,2,"a\nb"\n1,1,high,c\n', "'x', line 5"),
        ("id,day,x\nA,baseline,high\nA,1,2\nA,2,3\n", "line 2: 'baseline' is text"),
        ("id,day,x,x\n1,0,2,3\n", "'x' occurs twice"),
        ("id,day,x\n1,0,2\n,1,3\n", "'id', line 3: the label is missing"),
        ("id,day,x\n1,0,2\n1,1,10\xb2\n", "line 3: '10\xb2' is text"),
        ("id,day,x\n1,0,2\n1,1,ND\n1,2,ND\n", "line 3: 'ND' is text.*missing="),
        ("id,day,lab,x\n1,0,a,2\n1,0,b,3\n1,1,a,4\n1,1,b,5\n", "looks long.*'lab'"),
        ("id,day,lab,value\n1,0,a,2\n1,1,b,3\n1,2,a,4\n1,3,b,5\n", "looks long.*'lab'"),
        ("id,day,item,value\n1,0,51,2\n1,0,52,3\n1,1,51,4\n1,1,52,5\n", "looks long.*'item'"),
        ("id,day,test,value,unit\n1,0,a,2,mg/dl\n1,1,a,3,mmol/l\n", "more than one unit"),
        ("id,day,x,x_unit\n1,0,2,mg/dl\n1,1,3,mmol/l\n", "more than one unit"),
        ("id,day,week,x\n1,0,0,2\n", "'day', 'week' could each be the time column"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(hdfda.DataError, match=message):
        read_text(text)


def wide(*cells, separator=","):
    rows = [("id", "day", "x"), *((1, i, f'"{cell}"') for i, cell in enumerate(cells))]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234", "5"], ",", [1.234, 5]),
        (["1.234", "5.5"], ";", [1.234, 5.5]),
        (["1,234", "5,5"], ";", [1.234, 5.5]),
        (["1,234", "0,123"], ",", [1.234, 0.123]),
        (["1,234", "1,000.5"], ",", [1234, 1000.5]),
        (["1,234", "1,000,000"], "\t", [1234, 1e6]),
        (["1.234", "1.000,5"], "\t", [1234, 1000.5]),
    ],
)
def test_other_cells_settle_a_number(read_text, cells, separator, expected):
    assert read_text(wide(*cells, separator=separator)).values.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1,234", "5"], ","),
        (["1,234", "5.5"], ","),
        (["1.234", "5"], ";"),
        (["1.234", "5,5"], "\t"),
    ],
)
def test_a_number_that_could_be_read_two_ways_is_refused(read_text, cells, separator):
    with pytest.raises(hdfda.DataError, match=r"'x', line 2: .* two ways.*decimal="):
        read_text(wide(*cells, separator=separator))
    text, mark = wide(cells[0], 5, separator=separator), cells[0][1]
    assert read_text(text, decimal=mark).values[0] == 1.234
    assert read_text(text, decimal=".,".replace(mark, "")).values[0] == 1234


def test_a_decimal_comma_far_down_still_puts_an_early_point_in_doubt(read_text):
    with pytest.raises(hdfda.DataError, match=r"line 2: '1\.234' could be read two ways"):
        read_text(wide("1.234", *range(500), "2,5", separator="\t"))


def test_a_value_past_a_limit_can_be_refused_replaced_or_dropped(read_text):
    text = wide("2", "<0.5", ">= 100")
    with pytest.raises(hdfda.DataError, match=r"'x', line 3: '<0.5'.*censored="):
        read_text(text, censored="refuse")
    for how, values in [("limit", [2, 0.5, 100]), ("half", [2, 0.25, 100]), ("drop", [2])]:
        curves = read_text(text, censored=how)
        assert curves.values.tolist() == values
        assert curves.censored is None
        assert "2 value(s) past a limit" in repr(curves)


VISITS = """id,visit,day,age,sex,height,dose,rare,ldl,note
1,1,0,61,f,170,5 mg,,3.1,
1,2,30,61,f,,10 mg,8,2.9,late
1,3,,61,f,,10 mg,,2.8,
2,1,0,47,m,182,5 mg,,4.0,
2,2,28,47,m,,5 mg,9,4.0,
2,3,60,,,,,,,
"""


def test_a_wide_file_gives_only_its_curves_and_accounts_for_the_rest(read_text):
    with pytest.warns(hdfda.HdfdaWarning) as warned:
        curves = read_text(VISITS)
    assert list(curves.variables) == ["rare", "ldl"]
    assert all(any(name in str(own.message) for own in warned) for name in ["'age'", "'dose'"])
    for line in [
        "(wide): subject = 'id', time = 'day'",
        "(never changes within a subject): 'age', 'height'",
        "(text): 'sex', 'note'",
        "(an id or a time): 'visit'",
        "dropped line 4 (no time)",
        "dropped line 7 (no value)",
    ]:
        assert line in repr(curves)


@pytest.mark.filterwarnings("ignore:Dropped")
def test_named_variables_are_read_whatever_they_hold_and_the_others_are_not_checked(read_text):
    curves = read_text(VISITS.replace("8,2.9", "high,2.9"), variables=["LDL", "age"])
    assert list(curves.variables) == ["age", "ldl"]
    long = "id,day,test,result\n1,0,a,2\n1,0,urine,cloudy\n"
    assert read_text(long, variables="a").values.tolist() == [2]
    with pytest.raises(hdfda.LabelError, match="no variable 'b'"):
        read_text(long, variables="b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,day,test,value\n1,0,ldl,2\n1,1,LDL,3\n", "'LDL', 'ldl' differ only"),
        ("id,day,x,z\n1,0,2,3\n1,1,4,5\n1,2,6", "fewer cells on line 4"),
        ("id,day,value\n1,0,2\n1,0,30\n1,0,500\n", "repeat a subject and time"),
    ],
)
def test_a_doubtful_file_is_read_with_a_warning(read_text, text, message):
    with pytest.warns(hdfda.HdfdaWarning, match=message):
        read_text(text)


def test_a_column_called_test_is_a_curve_if_it_holds_measurements(read_text):
    assert list(read_text("id,day,test,ldl\n1,0,1.5,3\n1,1,2.5,4\n").variables) == ["test", "ldl"]
    assert list(read_text("id,day,channel,uV\n1,0,1,3\n1,0,2,4\n").variables) == [1, 2]


def test_a_new_file_is_treated_like_the_old_one(read_text):
    old = "who,when,a,b\n1,01/02/2024,<2,5\n1,15/02/2024,4,6\n"
    options = {"censored": "half", "date_format": "dmy", "time_unit": "weeks"}
    fitted = read_text(old, subject="who", time="when", **options).log("a")
    new = "who,when,B,A,c\n9,08/02/2024,7,<8,1\n9,09/02/2024,7,,2\n"
    rows = read_text(new, like=fitted).to_long().to_numpy().tolist()
    assert rows == [[9, "b", 1, 7], [9, "b", 8 / 7, 7], [9, "a", 1, np.log(4)]]
    with pytest.warns(hdfda.HdfdaWarning, match="not read: 'b'"):
        assert read_text("who,when,a\n9,08/02/2024,1\n", like=fitted.rescale_time()).times == [0.5]


def test_new_times_that_may_mean_something_else_are_converted_or_refused(read_text):
    fitted = read_text("id,day,x\n1,0,1\n1,9,2\n")
    assert read_text("id,hours,x\n2,48,1\n", like=fitted).times == [2]
    with pytest.raises(hdfda.DataError, match="count hours, but the model counts days"):
        read_text("id,hours,x\n2,48,1\n").check_comparable(fitted)
    with pytest.raises(hdfda.DataError, match="origin="):
        read_text("id,date,x\n2,2024-01-01,1\n", like=fitted)
    with pytest.raises(hdfda.DataError, match="none of the model's variables"):
        read_text("id,day,z\n2,1,1\n", like=fitted)


def test_a_subject_table_has_the_labels_of_the_curves(tmp_path):
    path = tmp_path / "outcomes.csv"
    path.write_text("Outcomes\nPatient ID;age;pain;n\n7;61,5;none;1\n007;n/a;NA;2\n8;5;mild;3\n")
    table = hdfda.read_subject_table(path)
    assert table.index.tolist() == ["007", "7", "8"]
    assert table.loc["7"].tolist() == [61.5, "none", 1]
    assert table.loc["007"].isna().tolist() == [True, True, False]
    path.write_text("id,y\n1,2\n1,3\n")
    with pytest.raises(hdfda.DataError, match=r"line 3.*occurs twice"):
        hdfda.read_subject_table(path)
