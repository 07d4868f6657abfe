import datetime

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdfda

DATES = pd.to_datetime(["2024-02-27", "2024-03-01", "2024-04-02", "2025-02-27"])
DAYS = [0, 3, 35, 366]  # across a leap day


def file_with(times, header="time", subjects="aaaaaaaa"):
    rows = [f'{subjects[i]},"{time}",{i}\n' for i, time in enumerate(times)]
    return f"id,{header},x\n" + "".join(rows)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y",
        "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%Y%m%d", "%Y-%m-%dT08:30:00Z", "%d.%m.%Y 8:30",
        "%m/%d/%Y 2:30 PM", "%d%b%Y:08:30:00",
    ],
)  # fmt: skip
def test_dates_count_days_from_the_earliest(read_text, layout):
    curves = read_text(file_with(DATES.strftime(layout)))
    assert curves.times.tolist() == DAYS
    assert "days since 2024-02-27" in repr(curves)


def test_dates_of_typed_files_and_tables(tmp_path):
    for dates in [DATES, DATES.date, DATES.tz_localize("UTC")]:
        table = pd.DataFrame({"subject": 1, "time": dates, "x": range(4)})
        table.to_parquet(tmp_path / "data.parquet")
        assert hdfda.read(tmp_path / "data.parquet").times.tolist() == DAYS
    assert hdfda.Curves.from_wide(table).times.tolist() == DAYS
    for times in [DATES, DATES - DATES[0]]:
        table.assign(time=times).to_parquet(tmp_path / "data.parquet")
        table.assign(time=times).to_excel(tmp_path / "data.xlsx", index=False)
        for name in ["data.parquet", "data.xlsx"]:
            assert hdfda.read(tmp_path / name).times.tolist() == DAYS


def test_a_spreadsheets_serial_numbers_are_dates_under_a_date_header(read_text):
    serials = [(day.date() - datetime.date(1899, 12, 30)).days for day in DATES]
    assert read_text(file_with(serials, "date"), origin="2024-02-27").times.tolist() == DAYS
    assert read_text(file_with(serials, "day")).times.tolist() == serials


def test_a_date_that_could_be_read_two_ways_is_refused_until_its_order_is_stated(read_text):
    text = file_with(["01/01/2024", "01/02/2024"])
    with pytest.raises(hdfda.DataError, match=r"line 3: the date '01/02/2024'.*date_format="):
        read_text(text)
    assert read_text(text, date_format="dmy").times.tolist() == [0, 31]
    assert read_text(text, date_format="mdy").times.tolist() == [0, 1]
    assert read_text(text, date_format="%d/%m/%Y").times.tolist() == [0, 31]
    assert read_text(text.replace("/", ""), date_format="%d%m%Y").times.tolist() == [0, 31]


@pytest.mark.parametrize(
    ("times", "header", "line"),
    [
        (["13/01/2024", "14/01/2024", "01/15/2024"], "time", 4),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "time", 3),
        (["2024-01-01", "2024-01-02", "5"], "time", 4),
        (["2024-01-01 25:61", "2024-01-02", "2024-01-03"], "time", 2),
        (["20240101", "20240230"], "date", 3),
        (["01022024", "15022024"], "date", 2),
        (["1 h", "2 h", "30"], "time", 4),
        (["1m", "3m"], "time", 2),
        (["baseline", "1", "2"], "time", 2),
    ],
)
def test_a_time_unlike_the_others_is_refused(read_text, times, header, line):
    with pytest.raises(hdfda.DataError, match=f"'{header}', line {line}"):
        read_text(file_with(times, header))


def test_offsets_are_honoured_across_daylight_saving(read_text):
    text = file_with(["2024-03-31T00:00+01:00", "2024-03-31T12:00+02:00"])
    assert read_text(text, time_unit="hours").times.tolist() == [0, 11]


def test_a_time_of_day_is_added_to_its_date(read_text):
    for evening in ["18:00", "6:00 PM"]:
        text = f"id,date,time,x\n1,2024-01-01,{evening},5\n1,2024-01-02,06:00,6\n"
        assert read_text(text).times.tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("times", "expected", "unit"),
    [
        (["0", "2h", "36 hours"], [0, 2, 36], "hours"),
        (["Day -1", "day 3", "D10"], [-1, 3, 10], "days"),
        (["Week 0", "2 weeks"], [0, 2], "weeks"),
        (["0:00", "1:30", "36:00:00"], [0, 1.5, 36], "hours"),
        (["360 min", "12 h", "2 d"], [0.25, 0.5, 2], "days"),
        (["0 days 06:00:00", "1 day, 12:00:00"], [0.25, 1.5], "days"),
        (["PT6H", "P1DT12H"], [0.25, 1.5], "days"),
    ],
)
def test_durations_keep_their_unit_if_they_have_just_one(read_text, times, expected, unit):
    curves = read_text(file_with(times))
    assert (curves.times.tolist(), curves.history.clock.unit) == (expected, unit)


def test_the_unit_and_the_origin_can_be_stated(read_text):
    text = file_with(DATES.strftime("%Y-%m-%d"), subjects="aaab")
    with pytest.warns(hdfda.HdfdaWarning, match="first_visit"):
        assert read_text(text).times.tolist() == DAYS
    assert read_text(text, origin="first_visit").times.tolist() == [0, 3, 35, 0]
    weeks = read_text(text, origin="2024-02-20", time_unit="weeks")
    assert_allclose(weeks.times * 7, [7, 10, 42, 373])
    hours = read_text(file_with([1, 2], "day"), origin="first_visit", time_unit="h")
    assert hours.times.tolist() == [0, 24]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_unit": "fortnights"}, "time_unit"),
        ({"origin": "01/02/2024"}, "Unknown origin"),
        ({"origin": "2024-02-01"}, "holds no dates"),
        ({"date_format": "european"}, "date_format"),
    ],
)
def test_bad_time_options_are_refused(read_text, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        read_text(file_with([1, 2]), **options)
