import gzip

import numpy as np
import pandas as pd
import pytest
from r_support import AWKWARD_LABELS, need_r, rscript

import hdfda
from hdfda.interop.r_format import serialize
from hdfda.io.rfiles import read_r_table
from hdfda.io.rvalues import RValue

TIMES = [np.array([0.0, 1.0]), np.array([0.5]), None]
VALUES = [np.array([1.5, 2.5]), np.array([3.5]), None]
TWICE = [np.array([3.0, 5.0]), np.array([7.0]), None]


def named(entries, names):
    return RValue(entries, {"names": np.array(names)})


@pytest.fixture
def read(tmp_path):
    def write_and_read(value, **options):
        (tmp_path / "x.rds").write_bytes(gzip.compress(serialize(value)))
        return read_r_table(tmp_path / "x.rds", **options)

    return write_and_read


def rows(table):
    return list(table.itertuples(index=False, name=None))


def test_plain_lists_number_their_subjects_as_r_does(read):
    table = read({"Ly": VALUES, "Lt": TIMES})
    assert list(table) == ["subject", "variable", "time", "value"]
    assert rows(table) == [(1, "y", 0, 1.5), (1, "y", 1, 2.5), (2, "y", 0.5, 3.5)]


@pytest.mark.parametrize(
    "value",
    [
        {"Ly": {"a": VALUES, "b": TWICE}, "Lt": TIMES},
        {"Ly": {"a": VALUES, "b": TWICE}, "Lt": {"b": TIMES, "a": TIMES}},
        {"a": {"Ly": VALUES, "Lt": TIMES}, "b": {"inputData": {"Ly": TWICE, "Lt": TIMES}}},
    ],
)
def test_layouts_of_several_variables(read, value):
    table = read(value)
    assert table["variable"].tolist() == list("aaabbb")
    assert table["subject"].tolist() == [1, 1, 2] * 2
    assert table["value"].tolist() == [1.5, 2.5, 3.5, 3, 5, 7]


def test_variables_are_paired_by_id_not_by_position(read):
    first = {"Ly": VALUES, "Lt": TIMES, "Lid": ["p", "q", "r"]}
    second = {"Ly": named(TWICE[1::-1], ["q", "p"]), "Lt": TIMES[1::-1]}
    table = read({"a": first, "b": second})
    assert rows(table)[3:] == [("q", "b", 0.5, 7), ("p", "b", 0, 3), ("p", "b", 1, 5)]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"Ly": VALUES, "Lt": TIMES[::-1]}, "subject 1 has 2 values in Ly but 0 times"),
        ({"Ly": VALUES, "Lt": TIMES[:2]}, "3 curves in Ly and 2 in Lt"),
        ({"Ly": ["high"], "Lt": [1.0]}, "Ly of variable 'y' holds text"),
        ({"Ly": named(VALUES, list("ppq")), "Lt": TIMES}, "subject 'p' twice"),
        ({"Ly": named(VALUES, list("pqr")), "Lt": named(TIMES, list("qpr"))}, "another order"),
        ({"Ly": {"a": VALUES}, "Lt": {"b": TIMES}}, "Ly has the variables 'a' and Lt has 'b'"),
        ({"a": {"Ly": VALUES, "Lt": TIMES}, "b": {"Ly": [1.0], "Lt": [1.0]}}, "whose they are"),
        (np.arange(3.0), "holds no curves"),
        (None, "holds no curves"),
        ([], "holds no curves"),
    ],
)
def test_unusable_objects_are_refused(read, value, message):
    with pytest.raises(hdfda.DataError, match=message):
        read(value)


@pytest.mark.parametrize("cut", [0, 5, 40, -3])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_damaged_files_are_refused(tmp_path, cut, pack):
    (tmp_path / "x.rds").write_bytes(pack(serialize({"Ly": VALUES, "Lt": TIMES}))[:cut])
    with pytest.raises(hdfda.DataError, match="Cannot read"):
        hdfda.read(tmp_path / "x.rds")


def test_integer64_ids_keep_every_digit(read):
    ids = np.array([2**62 + 1, np.iinfo(np.int64).min, 7])
    column = RValue(ids.view(float), {"class": "integer64"})
    frame = RValue([column], {"names": "id", "class": "data.frame"})
    assert read(frame)["id"].tolist() == [2**62 + 1, pd.NA, 7]


@pytest.fixture(scope="module")
def written_by_r(tmp_path_factory):
    need_r()
    folder = tmp_path_factory.mktemp("r")
    (folder / "labels.rds").write_bytes(serialize(np.array(AWKWARD_LABELS)))
    code = """
    table <- data.frame(
      id = c(2^53, 12, 7), count = c(1L, NA, 3L), value = c(0.5, NA, NaN),
      flag = c(TRUE, NA, FALSE), test = factor(c("b", NA, "a"), c("b", "a")),
      text = c("NA", NA, "x"),
      late = as.character(c(10L, NA, 30L)), day = as.Date(c("1969-12-31", NA, "2024-02-29")),
      moment = as.POSIXct("2024-01-01 12:00:00", tz = "Asia/Tokyo") + c(0, 0.5, NA),
      latin = iconv("caf\\u00e9", "UTF-8", "latin1")
    )
    table$nested <- list(1, 2:3, "a")
    saveRDS(table, "gzip.rds")
    saveRDS(table, "xz.rds", compress = "xz", version = 2)
    save(table, file = "ascii.rda", ascii = TRUE)

    labels <- readRDS("labels.rds")
    long <- expand.grid(subject = labels, variable = labels, time = 1:2, stringsAsFactors = FALSE)
    saveRDS(cbind(long, value = seq_len(nrow(long))), "long.rds")

    Ly <- split(ChickWeight$weight, as.character(ChickWeight$Chick))
    Lt <- split(ChickWeight$Time, as.character(ChickWeight$Chick))
    helper <- function(x) x + 1
    model <- lm(weight ~ Time, ChickWeight)
    save(Ly, Lt, helper, model, file = "lists.RData")
    save(ChickWeight, helper, file = "one.rda")
    save(ChickWeight, Orange, file = "two.rda")
    """
    rscript(code, folder)
    return folder


@pytest.mark.parametrize("name", ["gzip.rds", "xz.rds", "ascii.rda"])
def test_every_kind_of_column_written_by_r(written_by_r, name):
    table = read_r_table(written_by_r / name)
    noon = pd.Timestamp("2024-01-01 03:00", tz="UTC")
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "id": [2**53, 12, 7],
        "count": [1, None, 3],
        "value": [0.5, None, None],
        "flag": [True, None, False],
        "test": ["b", None, "a"],
        "text": ["NA", None, "x"],
        "late": ["10", None, "30"],
        "day": [pd.Timestamp("1969-12-31"), None, pd.Timestamp("2024-02-29")],
        "moment": [noon, noon + pd.Timedelta("500ms"), None],
        "latin": ["café"] * 3,
        "nested": ["a nested R object"] * 3,
    }
    assert table["id"].dtype == np.int64


def test_awkward_labels_written_by_r(written_by_r):
    curves = hdfda.read(written_by_r / "long.rds")
    assert set(curves.subjects) == set(curves.variables) == set(AWKWARD_LABELS)


def test_workspaces(written_by_r):
    columns = {"subject": "Chick", "time": "Time", "value": "weight"}
    from_lists = hdfda.read(written_by_r / "lists.RData")
    assert from_lists.subjects.tolist() == list(range(1, 51))
    for name, sheet in [("one.rda", None), ("two.rda", "ChickWeight")]:
        from_frame = hdfda.read(written_by_r / name, sheet=sheet, **columns)
        assert rows(from_frame.to_long().assign(variable="y")) == rows(from_lists.to_long())
    with pytest.raises(hdfda.DataError, match=r"several objects.*'ChickWeight', 'Orange'"):
        hdfda.read(written_by_r / "two.rda")
    with pytest.raises(hdfda.LabelError, match="Did you mean 'Orange'"):
        read_r_table(written_by_r / "two.rda", "orange")
