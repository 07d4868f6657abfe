import csv
import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table

import hdfda
from hdfda import disk
from hdfda.cli import main
from hdfda.report.folder import MANIFEST, check_folder, write_folder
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


@pytest.mark.parametrize("rows", [1, 10_000])
@pytest.mark.parametrize("place", ["cell", "header", "index", "index name", None])
def test_excel_is_told_the_encoding_unless_all_is_ascii(tmp_path, rows, place):
    cell, header, index, name = (
        "β" if own == place else "b" for own in ["cell", "header", "index", "index name"]
    )
    labels = pd.MultiIndex.from_product([[index], range(rows)], names=[name + "1", "row"])
    table = pd.DataFrame({header: cell, "x": 1.5}, labels)
    write(tmp_path, t=table)
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf") == bool(place)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv", index_col=[0, 1]), table)


def test_a_label_in_a_file_name_stays_inside_the_folder(tmp_path):
    names = write(tmp_path / "out", **{"../a": TABLE, "..\\a": TABLE, "/": TABLE})
    assert len(names) == 4
    assert sorted(path.name for path in tmp_path.glob("out/*")) == sorted([MANIFEST, *names])
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


@pytest.mark.slow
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


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("step", range(7))
def test_a_failed_rename_undoes_the_earlier_ones(tmp_path, monkeypatch, step, error):
    write(tmp_path, a=TABLE, b=TABLE)
    before, replace, calls = contents(tmp_path), Path.replace, itertools.count()

    def failing(source, target):
        if next(calls) == step:
            raise error
        replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(error):
        write(tmp_path, b=TABLE * 2, c=TABLE)
    assert contents(tmp_path) == before


def test_a_first_run_that_fails_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write_folder(tmp_path / "new" / "out", [Section("", {"a": TABLE})], texts=lambda _: 1 / 0)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def killed(tmp_path_factory, monkeypatch):
    """Runs a job, and gives copies of its folder as a kill before each change would leave it."""

    def copies(folder, job):
        found, root = [], tmp_path_factory.mktemp("killed")

        def copying_first(change):
            def changed(*arguments, **options):
                found.append(shutil.copytree(folder, root / str(len(found))))
                return change(*arguments, **options)

            return changed

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink", "rmdir"):
                patch.setattr(os, name, copying_first(getattr(os, name)))
            job(folder)
        return found

    return copies


@pytest.mark.parametrize("is_first", [False, True])
def test_a_kill_at_any_step_is_repaired_and_so_is_a_killed_repair(tmp_path, killed, is_first):
    (tmp_path / "notes.txt").write_text("mine")
    if not is_first:
        write(tmp_path, a=TABLE, b=TABLE)
    before, repaired = contents(tmp_path), []
    for folder in killed(tmp_path, lambda own: write(own, b=TABLE * 2, c=TABLE)):
        for again in killed(folder, check_folder):
            check_folder(again, needed=["a.csv", "b.csv", "c.csv"])
            assert contents(again) == contents(folder)
        repaired.append(contents(folder))
    after = contents(tmp_path)
    assert [state for state, _ in itertools.groupby(repaired)] == [before, after]


def test_a_file_edited_after_a_kill_is_kept_and_so_is_the_earlier_one(tmp_path, killed):
    write(tmp_path, b=TABLE)
    before = contents(tmp_path)
    folder = next(
        own for own in killed(tmp_path, lambda own: write(own, b=TABLE * 2, c=TABLE))
        if (own / "c.csv").exists()
    )  # fmt: skip
    (folder / "b.csv").write_text("annotated")
    with pytest.raises(hdfda.HdfdaError, match=r"cut short.*'b\.csv'"):
        write(folder, d=TABLE)
    (folder / "b.csv").rename(folder / "mine.csv")
    check_folder(folder)
    assert contents(folder) == before | {"mine.csv": b"annotated"}


def test_a_second_run_waits_for_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_SILENT_SECONDS", 0)
    replace, second = Path.replace, []

    def start_another_midway(source, target):
        replace(source, target)
        if not second and threading.current_thread() is threading.main_thread():
            second.append(pool.submit(write, tmp_path, c=TABLE))
            wait(second, 0.3)

    monkeypatch.setattr(Path, "replace", start_another_midway)
    with pytest.warns(hdfda.HdfdaWarning, match="Waiting"), ThreadPoolExecutor() as pool:
        write(tmp_path, a=TABLE, b=TABLE)
    assert set(contents(tmp_path)) == {MANIFEST, *second[0].result()}


def test_files_are_not_made_in_a_private_folder(tmp_path, monkeypatch):
    """On Windows a file keeps the access rights of the folder that it was made in."""
    modes, replace = set(), Path.replace

    def noting(source, target):
        modes.update(own.stat().st_mode for own in source.parents if own.is_relative_to(shared))
        replace(source, target)

    (shared := tmp_path / "shared").mkdir()
    monkeypatch.setattr(Path, "replace", noting)
    write(shared, a=TABLE)
    hdfda.save([1], shared / "saved.hdfda")
    assert modes == {shared.stat().st_mode}
