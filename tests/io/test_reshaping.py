"""Tables whose headers hold the times or the samples."""

import argparse

import pandas as pd
import pytest

import hdfda
from hdfda.cli.inputs import add_input_options, read_input

MATRIX = pd.DataFrame({"c": [3, 7, 0], "1-a": [1, 5, 0], "b": [2, 6, 0]}, ["T", "AGE", "ID"])
SHEET = pd.DataFrame(
    {
        "id": ["1-a", "b", "c"],
        "mouse": [1, 1, 2],
        "day": [0, 4, 0],
        "arm": [*"xxy"],
        "rin": [7, 8, 9],
    }
)
EXPECTED = [
    [1, "T", 0, 1], [1, "T", 4, 2], [2, "T", 0, 3],
    [1, "AGE", 0, 5], [1, "AGE", 4, 6], [2, "AGE", 0, 7],
]  # fmt: skip


def rows(curves):
    return curves.to_long().to_numpy().tolist()


@pytest.mark.parametrize(
    "headers",
    [
        "hb_week0,hb_week4", "hb.baseline,hb.w4", "Day 0 hb,Day 4 hb", "hb (0 h),hb (4 h)",
        "hb_t0,hb_t4", "hb_0,hb_4",
    ],
)  # fmt: skip
def test_a_column_a_time_point(read_text, headers):
    text = f"id,arm,{headers},{headers.replace('hb', 'crp')}\n7,A,1,2,3,\n8,B,,4,5,6\n"
    curves = read_text(text)
    assert rows(curves) == [
        [7, "hb", 0, 1], [7, "hb", 4, 2], [8, "hb", 4, 4],
        [7, "crp", 0, 3], [8, "crp", 0, 5], [8, "crp", 4, 6],
    ]  # fmt: skip
    assert curves.covariates["arm"].tolist() == ["A", "B"]
    assert rows(read_text(text, like=curves)) == rows(curves)


def test_bare_times_in_the_headers_and_a_row_a_variable(read_text):
    assert rows(read_text("id,test,0,2.5\n1,a,3,4\n1,b,5,\n")) == [
        [1, "a", 0, 3], [1, "a", 2.5, 4], [1, "b", 0, 5],
    ]  # fmt: skip


def test_labels_in_the_headers_take_stated_times(read_text):
    curves = read_text("id,x_pre,x_post\n1,3,4\n", visit_times={"pre": 0, "post": 6})
    assert rows(curves) == [[1, "x", 0, 3], [1, "x", 6, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,otu_1,otu_2,y1,y2\n1,1,2,3,4\n", "no time column"),
        ("id,visit1,visit2\n1,1,2\n", "'visit1', 'visit2'.*visit_times="),
        ("id,week0,week4\n1,1,high\n2,3,4\n", "'week4', line 2: 'high'"),
        ("id,S1_0h,S1_2h,S2_0h,S2_2h\nTP53,1,2,3,4\n", "subject= or variable="),
        ("gene,S1_0h,S1_2h,pool\nTP53,1,2,3\n", "'pool'.*samples="),
        (",who,hb_0h,hb_2h\n0,a,1,2\n1,b,3,4\n", "subject= or variable="),
        (",hb_0h,hb_2h,crp_0h\nP1,1,2,3\n", "subject= or variable="),
        ("taxon,A,B\nx,1,2\n", "samples="),
        ("gene,S1_0h,S1_2h\nA,1,2\nA,3,4\n", "line 3.*occurs twice"),
    ],
)
def test_headers_in_doubt_are_refused(read_text, text, message):
    with pytest.raises(hdfda.DataError, match=message):
        read_text(text)


def test_a_matrix_whose_headers_name_subjects_and_times(read_text):
    curves = read_text(
        "gene\tsymbol\tm1_day0\tm1_day7\tm2_day7\nE1\tT\t1\t2\t3\n", variable="symbol"
    )
    assert rows(curves) == [["m1", "T", 0, 1], ["m1", "T", 7, 2], ["m2", "T", 7, 3]]


@pytest.mark.parametrize("header", ["id,x_day0,x_day1", "gene,a_day0,a_day1"])
def test_a_row_of_totals_is_neither_a_subject_nor_a_variable(read_text, header):
    with pytest.warns(hdfda.HdfdaWarning, match="Dropped line 4"):
        assert read_text(f"{header}\n7,1,2\n8,3,4\nTotal,4,6\n").values.tolist() == [1, 2, 3, 4]


def test_a_first_column_with_no_header_can_be_named(read_text):
    text = ",a_0h,a_2h\nP,1,2\n"
    assert rows(read_text(text, subject="")) == [["P", "a", 0, 1], ["P", "a", 2, 2]]
    assert rows(read_text(text, variable="")) == [["a", "P", 0, 1], ["a", "P", 2, 2]]


def test_a_matrix_with_its_sample_sheet(tmp_path):
    MATRIX.rename(columns={"1-a": "X1.a"}).to_csv(tmp_path / "r.txt", sep="\t", index_label=False)
    MATRIX.to_csv(tmp_path / "matrix.csv")
    SHEET.to_csv(tmp_path / "sheet.csv", index=False)
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    options = parser.parse_args([f"{tmp_path}/matrix.csv", f"--samples={tmp_path}/sheet.csv"])
    for curves in [
        hdfda.read(MATRIX, samples=SHEET),
        hdfda.read(tmp_path / "r.txt", samples=SHEET.set_index("id")),
        read_input(options)[0],
    ]:
        assert rows(curves) == [*EXPECTED, [1, "ID", 0, 0], [1, "ID", 4, 0], [2, "ID", 0, 0]]
        assert curves.covariates["arm"].to_dict() == {1: "x", 2: "y"}
        assert curves.visit_covariates["rin"].tolist() == [7, 8, 9]


def test_samples_that_do_not_pair_up_are_named():
    with pytest.warns(hdfda.HdfdaWarning, match="not in a table: 'c'"):
        assert len(hdfda.read(MATRIX, samples=SHEET[:2])) == 1
    with pytest.raises(hdfda.DataError, match="sample occurs twice"):
        hdfda.read(MATRIX, samples=SHEET.iloc[[0, 0, 1, 2]])
    with pytest.raises(hdfda.DataError, match="names the samples"):
        hdfda.read(MATRIX, samples=SHEET.drop(columns="id"))


def test_a_timed_test_may_be_called_time(read_text):
    curves = read_text("id,time_week0,time_week4\n1,31,28\n2,40,41\n", variables=["time"])
    assert (curves.times.tolist(), curves.values.tolist()) == ([0, 4, 0, 4], [31, 28, 40, 41])
