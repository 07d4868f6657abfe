"""A table with a second site, specimen, period or time column is read right, or is refused."""

import numpy as np
import pandas as pd
import pytest

import hdfda

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")

USUAL = {
    "site": ["site", "Centre", "SITEID", "hospital_no"],
    "specimen": ["specimen", "Sample Type", "tissue", "matrix"],
    "period": ["period", "Session", "occasion", "cycle"],
}
UNUSUAL = ["where", "kind", "part", "Gruppe", "group"]


def clean_table(rng):
    n, visits = rng.integers(2, 6), rng.integers(3, 6)
    days = np.cumsum(rng.integers(2, 30, (n, visits)), axis=1).ravel()
    table = pd.DataFrame({"id": np.repeat(np.arange(1, n + 1), visits), "day": days})
    return table.assign(
        **{name: rng.normal(size=len(table)) for name in "ab"[: rng.integers(1, 3)]}
    )


def with_second(kind, table, rng):
    """The table twice over, with a column that tells the copies apart, and each value's curve."""
    is_usual = rng.random() < 0.6
    name = str(rng.choice(USUAL[kind] if is_usual else UNUSUAL))
    levels = [[1, 2], ["A", "B"], ["serum", "urine"]][
        rng.integers(3 if kind != "specimen" else 2) + (kind == "specimen")
    ]
    second = table.assign(**{own: rng.normal(size=len(table)) for own in table.columns[2:]})
    if is_usual and rng.random() < 0.5:  # no two rows then share a time
        second["day"] += 1
    both = pd.concat([table.assign(**{name: levels[0]}), second.assign(**{name: levels[1]})])
    return both.assign(true_time=both["day"], true_part=both[name])


def with_second_time(table, rng):
    hours = rng.integers(6, 20, len(table)) + rng.integers(4, size=len(table)) / 4
    clock = [f"{int(hour):02}:{int(hour % 1 * 60):02}" for hour in hours]
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["day"], "D")
    timed, name = table["day"] + hours / 24, str(rng.choice(["time", "Time", "clock", "Draw time"]))
    options = [
        ({name: clock}, timed),
        ({name: [text.replace(":", "") for text in clock]}, timed),
        ({"hour": hours}, timed),
        ({name: 500 + 37 * table["id"]}, table["day"]),  # the end of follow-up
        ({name: 1 + 90 * rng.random(len(table))}, table["day"]),
        ({"Lab Date": dates.dt.strftime("%Y-%m-%d")}, table["day"]),
    ]
    columns, truth = options[choice := rng.integers(len(options))]
    table = table.assign(**columns, true_time=truth, true_part=0)
    if choice < 4 and rng.random() < 0.5:
        date = str(rng.choice(["date", "Lab Date", "collected", "Datum"]))
        table = table.assign(day=dates.dt.strftime("%d %b %Y")).rename(columns={"day": date})
    return table


@pytest.mark.parametrize("kind", [*USUAL, "time"])
def test_a_second_column_is_read_right_or_refused(kind):
    read = 0
    for seed in range(30):
        rng = np.random.default_rng([seed, len(kind)])
        table = clean_table(rng)
        tests = table.columns[2:].tolist()
        table = with_second_time(table, rng) if kind == "time" else with_second(kind, table, rng)
        truth = table.melt(table.columns.drop(tests), tests, "test")
        shown = (truth if rng.random() < 0.5 else table).drop(columns=["true_time", "true_part"])
        shown = shown.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        try:
            found = hdfda.read(shown.reset_index(drop=True)).to_long()
        except hdfda.DataError as error:
            added = shown.columns.difference(["id", "day", "test", "value", *tests])
            assert any(repr(name) in str(error) for name in added), seed  # noqa: PT017
            continue
        read += 1
        both = found.merge(truth, on="value", suffixes=["", " given"])
        assert len(both) == len(found) == len(truth), seed
        assert np.ptp(both["time"] - both["true_time"]) < 1e-9, seed
        curves = both.groupby([own for own in ("subject", "variable", "replicate") if own in found])
        true_curves = both.groupby(["id", "test", "true_part"])
        pairs = set(zip(curves.ngroup(), true_curves.ngroup(), strict=True))
        assert len(pairs) == curves.ngroups == true_curves.ngroups, seed
    assert (read == 0) if kind == "site" else (read >= 5)


def lines(text):
    return text.replace("|", "\n") + "\n"


@pytest.mark.parametrize(
    ("text", "message", "option", "curves"),
    [
        ("site,id,day,x|A,1,0,1|A,1,7,2|B,1,0,3|B,1,8,4", "'site' changes", {"site": "site"}, 2),
        ("id,day,eye,x|1,0,L,1|1,0,R,2|1,7,L,3|1,7,R,4", "'eye'", {"specimen": "eye"}, 2),
        ("id,day,eye,x|1,0,L,1|1,0,R,2|1,7,L,3|1,7,R,4", "'eye'", {"replicate": False}, 1),
        ("id,period,t,x|1,1,1,1|1,1,7,2|1,2,2,3|1,2,8,1", "again", {"replicate": "period"}, 1),
        ("id,day,time,x|1,1,0,1|1,1,30,2|1,2,0,1|1,2,30,3", "disagree", {"replicate": "day"}, 1),
        ("id,time,week,x|1,08:05,1,1|1,09:05,2,2", "disagree", {"time": "week"}, 1),
        ("id,time,obs,x|1,40,0,1|1,40,9,2|2,50,0,1|2,50,8,3", "never changes", {"time": "obs"}, 2),
        ("id,person,day,x|1,7,0,1|2,7,1,2|3,8,0,1|4,8,1,3", "'person'", {"subject": "person"}, 2),
        ("id,day,test,value,unit|1,0,a,2,g|1,1,a,3,kg", "one unit", {"specimen": "unit"}, 2),
        (
            "id,day,kind,x|1,0,509,0.9|1,1,512,255|1,2,509,1|1,3,512,250|1,4,509,1|1,5,512,240",
            "looks long.*'kind'", {"variable": "kind"}, 2,
        ),
        (
            "id,day,test,value,of|1,0,a,80,s|1,1,a,900,u|1,2,a,81,s|1,3,a,910,u|1,4,a,85,s|1,5,a,890,u",
            "different size.*'of'", {"specimen": "of"}, 2,
        ),
    ],
)  # fmt: skip
def test_the_option_that_a_refusal_names_settles_it(read_text, text, message, option, curves):
    with pytest.raises(hdfda.DataError, match=f"{message}.*{next(iter(option))}="):
        read_text(lines(text))
    fitted = read_text(lines(text), **option)
    assert np.count_nonzero(fitted.counts) == curves
    assert read_text(lines(text), like=fitted).to_long().equals(fitted.to_long())


@pytest.mark.parametrize(
    ("text", "variables", "times"),
    [
        ("id,date,time,x|1,2024-01-01,0,1|1,2025-12-31,730,3", "x", [0, 730]),
        ("id,date,hour,x|1,2024-01-01,0,1|1,2024-01-01,4,2|1,2024-01-02,24,3", "x", [0, 4, 24]),
        ("id,day,bedtime,x|1,0,23:00,1|1,7,22:00,2", "x", [0, 7]),
        ("id,day,protein,x|1,0,0,5.5|1,1,2,6|1,2,1,6|1,3,1,7", "protein x", [0, 1, 2, 3]),
        ("id,day,gene,sex,x|1,0,wt,f,20|1,1,wt,f,21|2,0,ko,m,20|2,1,ko,m,22", "x", [0, 1]),
        ("id,day,specimen,x|1,0,S1,1|1,1,S2,2|2,0,S3,1|2,1,S4,3", "x", [0, 1]),
        ("id,day,tube,x|1,0,a,1|1,0,b,2|1,1,c,3|1,1,d,4", "x", [0, 1]),
        ("id,day,form,x,y|1,0,a,1,|1,0,b,,2|1,1,a,3,|1,1,b,,4", "x y", [0, 1]),
        ("id,period,trt,day,x|1,1,A,0,1|1,1,A,7,2|1,2,B,14,3|1,2,B,21,1", "x", [0, 7, 14, 21]),
    ],
)  # fmt: skip
def test_a_spare_column_that_leaves_one_reading_is_no_cause_to_refuse(
    read_text, text, variables, times
):
    curves = read_text(lines(text))
    assert curves.variables.tolist() == variables.split()
    assert np.unique(curves.times).tolist() == times


def test_a_periods_treatment_is_a_covariate_of_its_visits(read_text):
    curves = read_text(lines("id,period,trt,time,x|1,2,B,0,3|1,2,B,7,4|1,1,A,0,1|1,1,A,7,2"))
    assert curves.visit_covariates.to_numpy().tolist() == [
        [1, 0, 1, "A"], [1, 0, 2, "B"], [1, 7, 1, "A"], [1, 7, 2, "B"],
    ]  # fmt: skip


def test_new_data_with_one_specimen_get_the_models_names(read_text):
    text = "id,day,specimen,test,value|1,0,serum,na,1|1,0,urine,na,2|1,1,serum,na,3|1,1,urine,na,4"
    fitted = read_text(lines(text + "|1,0,serum,k,5"))
    assert fitted.variables.tolist() == ["k", "na (serum)", "na (urine)"]
    new = read_text(lines("id,day,specimen,test,value|2,0,urine,na,1"), like=fitted)
    assert new.variables.tolist() == ["na (urine)"]
    assert read_text(lines(text), variables="na").variables.equals(fitted.variables[1:])


def test_a_table_of_subjects_takes_the_site_too(read_text, tmp_path):
    curves = read_text(lines("site,id,day,x,y|01,1,0,1,5|02,1,0,3,6"), site="site", variables="x")
    table = hdfda.read_subject_table(tmp_path / "data.csv", site="site", columns="y")
    assert table["y"].to_dict() == {"01-1": 5, "02-1": 6}
    assert table.index.equals(curves.subjects)
