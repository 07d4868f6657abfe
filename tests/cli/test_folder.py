import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table

import hdfda
from hdfda.cli import main
from hdfda.report.folder import MANIFEST, write_folder
from hdfda.report.section import Section

TABLE = pd.DataFrame({"x": [1.5]})


def write(folder, **tables):
    return write_folder(folder, [Section("summary", tables)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    columns = {"=a": ["+1+1", "-2.5", " =x"], "b": [-1.5, -2e-9, 3], "c": [-1, "-", "-x"]}
    table = pd.DataFrame(columns, pd.Index(["@SUM(1)", "-7", "a=b"], name="=id"))
    write(tmp_path, t=table.astype({"=a": "category"}))
    assert cells(tmp_path / "t.csv") == [
        ["'=id", "'=a", "b", "c"],
        ["'@SUM(1)", "'+1+1", "-1.5", "-1"],
        ["-7", "-2.5", "-2e-09", "-"],
        ["a=b", "' =x", "3.0", "'-x"],
    ]


def test_a_large_table_of_floats_reads_back_the_same(tmp_path):
    rows = pd.MultiIndex.from_product([range(-5, 995), ['=a,"b"', "c"]], names=["id", "name"])
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 51)), rows).add_prefix("t")
    table.iloc[0, 0] = np.nan
    write(tmp_path, t=table)
    expected = table.rename({'=a,"b"': '\'=a,"b"'})
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv", index_col=[0, 1]), expected)


def test_a_large_table_of_mixed_columns_reads_back_the_same(tmp_path):
    columns = {"name": ["=a", np.nan, "b,\n"], "kept": [True, False, True], "x": [0.1, np.nan, 2]}
    table = pd.concat([pd.DataFrame(columns).assign(count=7)] * 2000, ignore_index=True)
    write(tmp_path, t=table)
    read = pd.read_csv(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read, table.replace("=a", "'=a"))


def test_a_label_in_a_file_name_stays_inside_the_folder(tmp_path):
    names = write(tmp_path / "out", **{"../a": TABLE, "..\\a": TABLE, "/": TABLE})
    assert len(names) == 4
    assert sorted(path.name for path in tmp_path.glob("out/*")) == sorted([MANIFEST, *names])
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_awkward_labels_pass_through_every_step_of_an_analysis(tmp_path):
    table = ragged_table(variables=["=1+1", "<script>", "$x_$", "../a"], shared_times=True)
    table["subject"] = "=" + table["subject"].astype(str)
    table.to_csv(tmp_path / "data.csv", index=False)
    steps = ["--grid", "11", "--threshold", "--joint", "--graph"]
    assert (
        main(["analyze", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), *steps]) == 0
    )
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "out"}
    texts = {cell for path in tmp_path.glob("out/*.csv") for row in cells(path) for cell in row}
    assert {"'=1+1", "'=0", "<script>", "$x_$", "../a"} <= texts
    assert not [text for text in texts if text.startswith("=")]


def test_a_file_edited_since_is_neither_replaced_nor_removed(tmp_path):
    write(tmp_path, a=TABLE, b=TABLE, c=TABLE)
    (tmp_path / "a.csv").write_text("annotated")
    before = contents(tmp_path)
    with pytest.raises(hdfda.HdfdaError, match=r"'a\.csv'.*changed since"):
        write(tmp_path, a=TABLE)
    assert contents(tmp_path) == before
    write(tmp_path, b=TABLE)
    assert set(contents(tmp_path)) == {MANIFEST, "a.csv", "b.csv", "summary.txt"}


def test_a_damaged_record_makes_no_file_ours(tmp_path):
    write(tmp_path, a=TABLE)
    (tmp_path / MANIFEST).write_text("{")
    with pytest.raises(hdfda.HdfdaError, match="did not write"):
        write(tmp_path, a=TABLE)


@pytest.mark.parametrize("step", range(8))
def test_an_interruption_between_renames_is_undone(tmp_path, monkeypatch, step):
    write(tmp_path, a=TABLE, b=TABLE)
    before, replace, calls = contents(tmp_path), Path.replace, iter(range(100))

    def interrupted(source, target):
        replace(source, target)
        if next(calls) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, b=TABLE * 2, c=TABLE)
    assert contents(tmp_path) == before
