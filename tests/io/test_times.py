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


@pytest.mark.parametrize(
    ("times", "header", "days"),
    [
        (["202311", "202312", "202401"], "month", [0, 30, 61]),
        (["2023-11", "2024-01"], "month", [0, 61]),
        (["Nov 2023", "Jan 2024"], "time", [0, 61]),
        (["20240131060000", "20240201180000"], "time", [0, 1.5]),
        (["202401310600", "202402011800"], "time", [0, 1.5]),
        (["20240131T060000", "20240201T180000"], "time", [0, 1.5]),
        (["2024-03-30 08:00 GMT+1", "2024-03-31 08:00 GMT+4"], "time", [0, 21 / 24]),
    ],
)
def test_packed_dates_months_and_named_offsets(read_text, times, header, days):
    assert read_text(file_with(times, header)).times.tolist() == days


def test_a_zoned_date_beside_a_time_of_day_keeps_its_calendar_day():
    dates = pd.to_datetime(["2024-03-30", "2024-04-02"]).tz_localize("Europe/London")
    for column in [dates, dates.strftime("%Y-%m-%dT%H:%M%z")]:
        table = pd.DataFrame({"id": 1, "date": column, "time": ["06:00", "18:00"], "x": [1, 2]})
        assert hdfda.read(table).times.tolist() == [0, 3.5]


@pytest.mark.parametrize(
    "times", [["01:00", "22:00", "06:00", "23:30"], ["2200", "2330", "0100", "0600"]]
)
def test_times_of_day_run_past_midnight_from_a_stated_start(read_text, times):
    with pytest.raises(hdfda.DataError, match=r"past midnight.*'22:00'"):
        read_text(file_with(times))
    curves = read_text(file_with(times), origin="22:00")
    assert curves.times.tolist() == [0, 1.5, 3, 8]
    assert read_text(file_with(["02:00"]), like=curves).times.tolist() == [4]
    assert read_text(file_with(times), origin="00:00").times.tolist() == [1, 6, 22, 23.5]


def test_a_night_filed_under_one_date_runs_past_midnight_too(read_text):
    text = "id,date,time,x\n1,2024-01-01,22:00,1\n1,2024-01-01,02:00,2\n"
    with pytest.raises(hdfda.DataError, match="past midnight"):
        read_text(text)
    assert read_text(text, origin="20:00").times.tolist() == [2, 6]


def test_a_round_of_the_clock_is_refused_but_hours_since_a_start_are_not(read_text):
    with pytest.raises(hdfda.DataError, match="past midnight"):
        read_text(file_with(["08:00", "14:00", "20:00", "02:00"]))
    assert read_text(file_with(["0:00", "4:00", "24:00"])).times.tolist() == [0, 4, 24]


@pytest.mark.filterwarnings("ignore:Dropped")
def test_labels_of_visits_are_read_or_given_their_times(read_text):
    text = file_with(["Screening", "Baseline", "week_4 visit", "EOT", "Extra"], "visit")
    with pytest.raises(hdfda.DataError, match=r"line 2.*'Screening', 'EOT', 'Extra'.*visit_times="):
        read_text(text)
    stated = {"screening": -2, "EOT": "12 weeks", "Extra": None}
    curves = read_text(text, visit_times=stated)
    assert (curves.times.tolist(), curves.history.clock.unit) == ([-2, 0, 4, 12], "weeks")
    assert read_text(file_with(["EOT"], "visit"), like=curves).times.tolist() == [12]
    assert read_text(text, visit_times=stated, time_unit="days").times.tolist() == [-2, 0, 28, 84]
    with pytest.raises(hdfda.DataError, match="visit '3'"):
        read_text(file_with([1, 2, 3], "visit"), visit_times={1: 0, 2: 14})
    with pytest.raises(hdfda.HdfdaError, match="the time 'soon'"):
        read_text(text, visit_times={"EOT": "soon"})


def test_a_hyphen_is_a_minus_sign_only_where_other_labels_show_it(read_text):
    assert read_text(file_with(["Day-7", "Day7"])).times.tolist() == [-7, 7]
    assert read_text(file_with(["Week-0", "Week-2"])).times.tolist() == [0, 2]
    text = file_with(["Week-1", "Week-2"])
    with pytest.raises(hdfda.DataError, match=r"minus sign.*visit_times="):
        read_text(text)
    assert read_text(text, visit_times={"Week-1": 1, "Week-2": 2}).times.tolist() == [1, 2]
