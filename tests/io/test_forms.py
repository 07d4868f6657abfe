"""One data set, saved as people save it, must always give the same curves."""

import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import hdfda

WIDE = pd.DataFrame(
    {
        "id": ["007", "007", "007", "7", "7", "Zoë"],
        "day": [0, 12.5, 1400, 0, 30, 2],
        "Größe": [1.234, -2.5, 1718.25, 4, 0.003, 6],
        "NA": [140, None, 138, 2100, 135, None],
    }
)
LONG = WIDE.melt(["id", "day"]).dropna()
LONG_EXPECTED = hdfda.Curves.from_long(LONG, "id", time="day").to_long()


def csv(table, **options):
    return table.to_csv(index=False, **options)


def each_line(change):
    return lambda table: "".join(change(line) + "\n" for line in csv(table).splitlines())


def below_header(extra):
    return lambda table: csv(table).replace("\n", f"\n{extra}\n", 1)


def numbers_as(write, separator):
    def form(table):
        cells = table.map(lambda x: write(x) if isinstance(x, float) else x, na_action="ignore")
        return csv(cells, sep=separator)

    return form


def zipped(table):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("export/data.csv", csv(table))
    return content.getvalue()


def usual_headers(change):
    names = ["id", "day", "variable", "value"]
    return lambda table: csv(table.rename(columns={name: change(name) for name in names}))


TEXT_FORMS = {
    "clean": csv,
    "tabs": lambda table: csv(table, sep="\t"),
    "semicolons": lambda table: csv(table, sep=";"),
    "bars": lambda table: csv(table, sep="|"),
    "decimal commas": lambda table: csv(table, sep=";", decimal=","),
    "decimal commas and tabs": lambda table: csv(table, sep="\t", decimal=","),
    "quoted decimal commas": lambda table: csv(table, decimal=","),
    "thousands commas": numbers_as("{:,}".format, ","),
    "thousands points": numbers_as(lambda x: f"{x:_}".replace(".", ",").replace("_", "."), ";"),
    "thousands spaces": numbers_as(lambda x: f"{x:_}".replace(".", ",").replace("_", "\xa0"), ";"),
    "exponents": numbers_as("{:.6E}".format, ","),
    "minus signs": numbers_as(lambda x: str(x).replace("-", "\N{MINUS SIGN}"), ","),
    "all quoted": lambda table: csv(table, quoting=1),
    "quoted after a space": lambda table: csv(table, quoting=1).replace(",", ", "),
    "spaces around cells": each_line(lambda line: line.replace(",", " , ")),
    "trailing separator": each_line(lambda line: line + ","),
    "crlf": lambda table: csv(table, lineterminator="\r\n"),
    "cr": lambda table: csv(table, lineterminator="\r"),
    "no final newline": lambda table: csv(table).rstrip(),
    "title": lambda table: "Lab export, ward 3\n\n" + csv(table),
    "title and semicolons": lambda table: "Ward 3, May\n\n" + csv(table, sep=";", decimal=","),
    "separator line": lambda table: "sep=;\n" + csv(table, sep=";"),
    "comments": lambda table: "# id: 12\n# time, 08:00\n" + csv(table),
    "empty rows": below_header("\n,,,\n   "),
    "units": below_header(",days,,10^9/L"),
    "capitals": usual_headers(str.upper),
    "spaces in headers": usual_headers(" {} ".format),
    "unit in a header": lambda table: csv(table.rename(columns={"day": "Time (days)"})),
    "row numbers": lambda table: table.reset_index(drop=True).to_csv(),
    "write.table": lambda table: table.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "remarks": lambda table: csv(table.assign(remarks='said "fine",\nthen left')),
    "decomposed accents": lambda table: csv(table).replace("ë", "e\N{COMBINING DIAERESIS}"),
    "bom": lambda table: csv(table).encode("utf-8-sig"),
    "utf-16": lambda table: csv(table, sep="\t").encode("utf-16"),
    "utf-16 with no mark": lambda table: csv(table).encode("utf-16-le"),
    "big-endian with no mark": lambda table: csv(table).encode("utf-16-be"),
    "padded with NULs": lambda table: csv(table).encode() + bytes(50),
    "gzip": lambda table: gzip.compress(csv(table).encode()),
    "bzip2": lambda table: bz2.compress(csv(table).encode()),
    "xz": lambda table: lzma.compress(csv(table, sep=";").encode()),
    "zip": zipped,
}


@pytest.fixture(params=[LONG, WIDE], ids=["long", "wide"])
def table(request):
    return request.param


def check(path, **options):
    assert_frame_equal(hdfda.read(path, **options).to_long(), LONG_EXPECTED, check_exact=True)


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_files(tmp_path, table, form):
    check(written(tmp_path / "data.csv", TEXT_FORMS[form](table)))


@pytest.mark.parametrize("word", ["NA", "n/a", "NaN", "null", "None", ".", "-", "#N/A", " ", "?"])
def test_spellings_of_missing(tmp_path, word):
    check(written(tmp_path / "data.csv", csv(WIDE, na_rep=word)))


def test_the_users_own_codes_for_missing(tmp_path):
    text = csv(WIDE, na_rep="Not done").replace("Not done", "-999.0", 1)
    check(written(tmp_path / "data.csv", text), missing=[-999, "not done"])


def test_a_guessed_encoding_is_announced_and_a_stated_one_obeyed(tmp_path, table):
    with pytest.warns(hdfda.HdfdaWarning, match="cp1252.*Größe"):
        check(written(tmp_path / "data.csv", csv(table).encode("cp1252")))
    check(written(tmp_path / "data.csv", csv(table).encode("cp850")), encoding="cp850")
    with pytest.raises(hdfda.DataError, match="encoding="):
        hdfda.read(tmp_path / "data.csv", encoding="utf-8")


@pytest.mark.parametrize("ending", ["Total,1444.5,,1727\n", "Printed by the lab system\n"])
def test_what_is_written_below_the_data_is_dropped_with_a_warning(tmp_path, table, ending):
    with pytest.warns(hdfda.HdfdaWarning, match=f"Dropped line {len(table) + 2}"):
        check(written(tmp_path / "data.csv", csv(table) + ending))


@pytest.mark.filterwarnings("error")
def test_workbooks(tmp_path, table):
    path = tmp_path / "data.XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["A study"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="lab", index=False, startrow=2, startcol=1)
        book.sheets["lab"]["A1"] = "Results"
    check(path)
    table.set_index(["id", "day"]).to_excel(path, engine="openpyxl", merge_cells=True)
    assert openpyxl.load_workbook(path).active.merged_cells.ranges
    check(path)


def test_a_workbook_names_its_sheets_and_its_bad_cells(tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        WIDE.to_excel(book, sheet_name="new", index=False)
        WIDE.to_excel(book, sheet_name="old", index=False)
        book.sheets["old"]["C4"] = "#DIV/0!"
    with pytest.raises(hdfda.DataError, match=r"'new', 'old' all hold data.*sheet="):
        hdfda.read(path)
    check(path, sheet="new")
    with pytest.raises(hdfda.DataError, match="'Größe', row 4: '#DIV/0!'"):
        hdfda.read(path, sheet="old")


@pytest.mark.filterwarnings("error")
def test_parquet_files_and_tables(tmp_path, table):
    for form in [table, table.set_index("id"), table.astype({"id": "category", "day": str})]:
        form.to_parquet(tmp_path / "data.parquet")
        check(tmp_path / "data.parquet")
        check(form)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet", "a.zip", "a.rds"])
def test_a_damaged_or_absent_file_is_refused(tmp_path, name):
    content = io.BytesIO()
    if name.endswith(("xlsx", "parquet")):
        (WIDE.to_excel if name.endswith("xlsx") else WIDE.to_parquet)(content)
    whole = content.getvalue() or TEXT_FORMS["zip" if "zip" in name else "gzip"](WIDE)
    with pytest.raises(hdfda.DataError, match="Cannot read"):
        hdfda.read(tmp_path / name)
    with pytest.raises(hdfda.DataError, match="Cannot read"):
        hdfda.read(written(tmp_path / name, whole[: len(whole) // 2]))
