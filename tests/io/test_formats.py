"""What is particular to workbooks, Arrow, and the files of statistical packages."""

import shutil
import subprocess
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import hdfda

ROWS = [["id", "day", "x"], [1, 0, 1.5], [1, 2, 2.5], [20, 0, 3.5], [20, 2, 4.5]]
TABLE = pd.DataFrame(ROWS[1:], columns=ROWS[0])
EXPECTED = [[subject, "x", day, x] for subject, day, x in ROWS[1:]]


def rows(source, **options):
    return hdfda.read(source, **options).to_long().to_numpy().tolist()


@pytest.fixture
def workbook(tmp_path):
    def write(cells, change=lambda book: None):
        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        change(book)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return write


@pytest.mark.parametrize("label", ["#N/A", "#REF!", '"', "NA"])
def test_an_id_that_would_pool_people_is_refused(workbook, label):
    with pytest.raises(hdfda.DataError, match="'id', row 6: the label is missing"):
        hdfda.read(workbook([*ROWS, [label, 0, 7]]))


def test_a_hidden_sheet_is_read_only_by_name(workbook):
    def add_hidden(book):
        sheet = book.create_sheet("old", 0)
        sheet.sheet_state, book.active = "hidden", 1
        for row in [["subject", "time", "x"], [9, 0, 9]]:
            sheet.append(row)

    assert rows(workbook(ROWS, add_hidden)) == EXPECTED
    assert rows(workbook(ROWS, add_hidden), sheet="old") == [[9, "x", 0, 9]]


def test_a_formula_with_no_stored_value_is_refused(workbook):
    with pytest.raises(hdfda.DataError, match=r"cell C6 .* no stored value"):
        hdfda.read(workbook([*ROWS, [20, 4, "=C5*2"]]))


def test_merged_headers(workbook):
    def merging(*ranges):
        return lambda book: [book.active.merge_cells(cells) for cells in ranges]

    with_units = [ROWS[0], [None, None, "mg/L"], *ROWS[1:]]
    assert rows(workbook(with_units, merging("A1:A2", "B1:B2"))) == EXPECTED
    two_levels = [["id", "x", None], [None, "Baseline", "Day 2"], [1, 1.5, 2.5], [20, 3.5, 4.5]]
    assert rows(workbook(two_levels, merging("A1:A2", "B1:C1"))) == EXPECTED


def test_every_type_of_arrow_column(tmp_path):
    spare = {"list": [[1], [2], [], None], "record": [{"a": 1}] * 4, "void": pa.nulls(4)}
    for ids in [
        pa.array(TABLE["id"].astype(str).tolist(), pa.string_view()),
        pa.array(map(Decimal, TABLE["id"]), pa.decimal128(20, 10)),
        pa.array(TABLE["id"].astype(str).tolist()).dictionary_encode(),
    ]:
        table = pa.table({"id": ids, "day": TABLE["day"], "x": TABLE["x"], **spare})
        assert rows(table) == EXPECTED
        if ids.type != pa.string_view() or int(pa.__version__.split(".")[0]) > 20:
            pq.write_table(table, tmp_path / "data.parquet")
            assert rows(tmp_path / "data.parquet") == EXPECTED
    assert (
        rows(TABLE.assign(**{name: list(spare[name]) for name in ("list", "record")})) == EXPECTED
    )


def test_a_partitioned_folder_keeps_its_ids_as_written(tmp_path):
    TABLE.assign(id=TABLE["id"].map("{:03}".format)).to_parquet(tmp_path, partition_cols=["id"])
    assert rows(tmp_path) == [[f"{subject:03}", *rest] for subject, *rest in EXPECTED]


def test_a_polars_table():
    table = pl.DataFrame(TABLE.to_dict("list")).with_columns(
        pl.col("id").cast(pl.String), arm=pl.lit("A").cast(pl.Categorical)
    )
    assert rows(table) == EXPECTED
    assert hdfda.read(table).covariates["arm"].tolist() == ["A", "A"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt", "por"])
def test_files_of_statistical_packages(tmp_path, suffix):
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    path, dates = (
        tmp_path / f"data.{suffix}",
        pd.Timestamp("2024-02-28") + pd.to_timedelta(TABLE["day"], "D"),
    )
    write(TABLE.rename(columns={"day": "DATE", "x": "X"}).assign(DATE=dates.dt.date), str(path))
    assert rows(path) == [[subject, "X", *rest] for subject, _, *rest in EXPECTED]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(hdfda.DataError, match="Cannot read"):
        hdfda.read(path)


def test_value_labels_name_visits_and_arms_but_leave_measurements(tmp_path):
    table = pd.DataFrame({"id": 1, "visit": [1, 2, 3], "arm": 2, "pain": [0, -99, 1]})
    labels = {
        "visit": {1: "Baseline", 2: "Week 4", 3: "Week 12"},
        "arm": {1: "Placebo", 2: "Drug"},
        "pain": {0: "none", 1: "mild"},
    }
    path = str(tmp_path / "data.sav")
    pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges={"pain": [-99]})
    with pytest.warns(hdfda.HdfdaWarning, match="'arm'"):
        curves = hdfda.read(path)
    assert (curves.times.tolist(), curves.values.tolist()) == ([0, 12], [0, 1])
    assert curves.covariates["arm"].tolist() == ["Drug"]


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="needs R")
def test_classes_and_shortcuts_of_r(tmp_path):
    code = """
    d <- data.frame(id = as.character(rep(100000L, 3)), day = 0:2, x = 3:1)
    saveRDS(d, "plain.rds")
    saveRDS(transform(d, day = as.difftime(day * 86400, units = "secs")), "seconds.rds")
    e <- data.frame(id = 1e5, date = as.POSIXct("2024-06-01", "Europe/Paris") + 86400 * 0:2)
    e$x <- 3:1
    e$time <- structure(c(3600, 3600.01, 3600), class = c("hms", "difftime"), units = "secs")
    saveRDS(e, "clock.rds")
    s <- d[c(1:3, 3, 3), ]
    s$x <- structure(c(3:1, -99, 950), na_values = -99, na_range = c(900, 999),
                     class = c("haven_labelled_spss", "haven_labelled"))
    saveRDS(s, "spss.rds")
    saveRDS(matrix(3:1, 1, dimnames = list("x", paste0("100000_day", 0:2))), "matrix.rds")
    """
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    for name in ["plain", "seconds", "clock", "spss", "matrix"]:
        curves = hdfda.read(tmp_path / f"{name}.rds", variable="" if name == "matrix" else None)
        assert curves.subjects.tolist() == [100_000]
        assert (curves.times.round(6).tolist(), curves.values.tolist()) == ([0, 1, 2], [3, 2, 1])
    assert hdfda.read(tmp_path / "clock.rds").history.clock.origin == "2024-06-01 01:00:00"
