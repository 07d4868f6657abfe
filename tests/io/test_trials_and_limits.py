import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import shared_file
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import hdfda
from hdfda.cli.inputs import add_input_options, read_input

WIDE = "id,{},day,x\n1,10,0,5\n1,2,0,6\n1,10,1,7\n1,2,1,8\n"
LONG = "id,{},day,channel,uV\n1,10,0,x,5\n1,2,0,x,6\n1,10,1,x,7\n1,2,1,x,8\n"
LIMITS = "id,day,x,y\n1,0,<0.5,3\n1,1,2,\n2,0,>=100,\N{LESS-THAN OR EQUAL TO}1\n2,1,4,5\n"


def trials_of(curves):
    return curves.to_long().set_index("value")["replicate"].to_dict()


@pytest.mark.parametrize("layout", [WIDE, LONG])
@pytest.mark.parametrize("header", ["trial", "Replicate", "Trial No.", "rep_id"])
def test_a_column_of_trials_is_recognised(read_text, layout, header):
    curves = read_text(layout.format(header))
    assert curves.variables.tolist() == ["x"]
    assert trials_of(curves) == {5: 10, 6: 2, 7: 10, 8: 2}
    assert "2 replicates: 2, 10" in repr(curves)


@pytest.mark.parametrize("layout", [WIDE, LONG])
def test_a_named_column_of_trials_is_remembered_for_a_single_new_trial(read_text, layout):
    fitted = read_text(layout.format("sweep"), replicate="sweep")
    header, first, *_ = layout.format("sweep").replace(",10,", ",007,").splitlines()
    assert trials_of(read_text(f"{header}\n{first}\n", like=fitted)) == {5: "007"}
    with pytest.warns(hdfda.HdfdaWarning, match="model has replicates"):
        assert read_text("id,day,x\n1,0,1\n", like=fitted).replicates is None


def test_a_column_that_tells_no_rows_apart_is_no_replicate(read_text):
    clinical = "id,trial,day,test,value\n1,A,0,x,5\n1,A,0,x,6\n2,B,0,x,7\n"
    assert read_text(clinical).covariates["trial"].tolist() == ["A", "B"]
    assert read_text("id,day,rep,x\n1,0,8,1\n1,1,9,2\n").variables.tolist() == ["rep", "x"]
    as_subject = read_text("replicate,day,x\n1,0,5\n2,0,6\n1,1,7\n", subject="replicate")
    assert as_subject.replicates is None


def test_trials_can_be_pooled_and_new_files_are_then_pooled_too(read_text):
    text = LONG.format("trial").replace("uV", "value")
    pooled = read_text(text, replicate=False)
    assert pooled.replicates is None
    assert read_text(text, like=pooled).replicates is None


def test_faults_in_the_column_of_trials_are_named(read_text):
    text = LONG.format("trial").replace("uV", "value").replace("1,2,1", "1,,1")
    with pytest.warns(hdfda.HdfdaWarning, match="'trial' has empty cells"):
        assert read_text(text).replicates is None
    for name, message in [
        ("trial", "'trial', line 5: the label is missing"),
        ("trail", "Did you mean 'trial'"),
    ]:
        with pytest.raises(hdfda.HdfdaError, match=message):
            read_text(text, replicate=name)
    with pytest.raises(hdfda.DataError, match="both the subject and the replicate"):
        read_text(text, subject="id", replicate="id")


def test_values_past_a_limit_are_kept_in_either_layout(read_text):
    wide = read_text(LIMITS)
    table = pd.DataFrame([line.split(",") for line in LIMITS.splitlines()[1:]])
    long = table.set_axis(["id", "day", "x", "y"], axis=1).melt(["id", "day"]).query("value != ''")
    for curves in [wide, hdfda.read(long.iloc[::-1])]:
        assert curves.values.tolist() == [0.5, 2, 100, 4, 3, 1, 5]
        assert curves.censored.tolist() == [-1, 0, 1, 0, 0, -1, 0]
        assert curves.summary()["censored"].tolist() == [2, 1]
        assert "2 values below a limit, and 1 above one" in repr(curves)
        assert "3 value(s) past a limit kept" in repr(curves)
    assert hdfda.read(long, variables="y").censored.tolist() == [0, -1, 0]
    assert "limit" not in repr(read_text("id,day,x\n1,0,1\n1,1,2\n"))


def test_a_written_table_keeps_its_limits_but_a_survival_flag_is_not_one(read_text):
    table = read_text(WIDE.format("trial").replace("7", "<7").replace("8", ">8")).to_long()
    assert_frame_equal(read_text(table.to_csv(index=False)).to_long(), table)
    assert read_text(table.to_csv(index=False), censored="half").values.tolist() == [5, 6, 3.5, 8]
    assert read_text(table.assign(censored=1).to_csv(index=False)).censored is None


def test_a_model_that_refused_limits_goes_on_refusing_them():
    sample = hdfda.load(Path(__file__).parents[1] / "interop" / "saved" / "version-2.hdfda")
    new = pd.DataFrame({"subject": 1, "time": "2024-02-01", "a": ["<1"], "b": 2, "c": 3})
    with pytest.raises(hdfda.DataError, match="gives a limit"):
        hdfda.read(new, like=sample["new"])


@pytest.fixture
def run_options(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("id,run,day,x,y,z\n1,a,0,0,8,0\n1,b,0,3,0,0\n1,a,1,8,3,1\n")
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    return lambda text: read_input(parser.parse_args([str(path), "--replicate=run", *text.split()]))


def test_the_command_filters_before_it_takes_logarithms_or_ratios(run_options):
    curves, _ = run_options("--log x z --log-offset 1 --prevalence 0.5")
    assert_allclose(curves.values, [0, np.log(4), np.log(9), 0, 8, 3])
    curves, section = run_options("--clr --log-offset 1 --prevalence 0.5")
    assert_allclose(np.exp(curves.sample(0).values), [1 / 3, 2, 3 / 2])
    assert "centred log ratios of 2 variables, after adding 1" in section.summary
    with pytest.raises(hdfda.HdfdaError, match="Give --log or --clr"):
        run_options("--log-offset 1")


def test_the_eeg_trials_read_with_no_options():
    path = shared_file("eeg_trials.csv.gz")
    expected = pd.read_csv(path).rename(columns={"trial": "replicate"})
    curves = hdfda.read(path)
    found = curves.to_long().merge(expected, on=["subject", "variable", "time", "replicate"])
    assert len(curves.replicates) == 5
    assert len(found) == len(expected)
    assert_allclose(found["value_x"], found["value_y"])


@pytest.mark.slow
def test_the_mouse_counts_read_with_no_options():
    path = shared_file("mouse_wide.csv.gz")
    table = pd.read_csv(path, index_col=["subject", "time"])
    curves = hdfda.read(path)
    assert curves.variables.tolist() == table.columns.tolist()
    assert (
        curves.prevalent().variables.tolist() == table.columns[(table > 0).mean() >= 0.1].tolist()
    )


def test_a_negative_limit_has_no_half(read_text):
    with pytest.raises(hdfda.DataError, match=r"'excess', line 3: '<-2' has no half"):
        read_text("id,time,excess\n1,0,<4\n1,1,<-2\n1,2,3\n", censored="half")
