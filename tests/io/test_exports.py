"""Exports that follow a standard read with no options."""

import numpy as np
import pandas as pd
import pytest

import hdfda

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")

ADAM = """STUDYID,USUBJID,SUBJID,SITEID,TRT01P,AGE,TRTSDT,PARAM,PARAMCD,AVISIT,ADT,ADY,AVAL,AVALC,CHG,DTYPE,ABLFL,LBSEQ
S,S-1-1,1,1,Drug,61,2024-01-01,ALT (U/L),ALT,Baseline,2024-01-01,1,11,,,,Y,1
S,S-1-1,1,1,Drug,61,2024-01-01,ALT (U/L),ALT,Week 4,2024-01-29,29,2.5,<5,-8.5,,,2
S,S-1-1,1,1,Drug,61,2024-01-01,ALT (U/L),ALT,End of treatment,2024-01-29,29,2.5,<5,-8.5,,,2
S,S-2-1,1,2,Placebo,47,2024-03-01,ALT (U/L),ALT,Baseline,2024-03-01,1,21,,,,Y,1
S,S-2-1,1,2,Placebo,47,2024-03-01,ALT (U/L),ALT,Week 4,2024-03-01,1,21,,0,LOCF,,1
S,S-2-1,1,2,Placebo,47,2024-03-01,Colour,COL,Baseline,2024-03-01,1,,AMBER,,,Y,2
"""  # noqa: E501
SDTM = """USUBJID,VSSEQ,VSTESTCD,VSPOS,VSORRES,VSORRESU,VSSTRESC,VSSTRESN,VSSTRESU,VISIT,VSDTC,VSDY
A,1,SYSBP,SUPINE,120,mmHg,120,120,mmHg,DAY 1,2024-01-10,1
A,2,SYSBP,STANDING,110,mmHg,110,110,mmHg,DAY 1,2024-01-10,1
A,3,WEIGHT,,154,LB,70,70,kg,DAY 1,2024-01-10,1
B,1,WEIGHT,,80,kg,80,80,kg,SCREENING,2024-02,-3
"""
PK = """USUBJID,PCTESTCD,PCSTRESC,PCSTRESN,PCLLOQ,PCTPT,PCDTC,PCDY
A,DRUG,BLQ,,0.1,Pre-dose,2024-01-09T18:00,-1
A,DRUG,4,4,0.1,6 h,2024-01-10T06:00,1
A,DRUG,2,2,0.1,12 h,2024-01-10T12:00,1
"""
OMOP = """measurement_id,person_id,measurement_concept_id,measurement_date,measurement_datetime,operator_concept_id,value_as_number,unit_concept_id,range_low,visit_occurrence_id,measurement_source_value
1,7,30,2020-01-01,2020-01-01 00:00:00,4172703,6,8840,1,1,Glu
2,7,30,2020-01-03,,4171756,2,0,1,2,Glu
3,7,0,2020-01-02,2020-01-02 12:00:00,,50,8840,1,2,Local A
4,7,0,2020-01-02,2020-01-02 12:00:00,,900,8753,1,2,Local B
"""  # noqa: E501
MIMIC = """ROW_ID,SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,STORETIME,VALUE,VALUENUM,VALUEUOM,ERROR
1,3,11,50820,2101-10-12 06:00:00,2101-10-12 09:00:00,7.39,7.39,units,0
2,3,11,50800,2101-10-12 18:00:00,2101-10-12 19:00:00,ART,,,0
3,3,11,50820,2101-10-13 18:00:00,2101-10-13 19:00:00,<7,,units,0
4,3,11,50820,2101-10-14 18:00:00,2101-10-14 19:00:00,739,739,units,1
"""
EVENTS = """study_id,redcap_event_name,age,race___1,hb,labs_complete,pain_timestamp
007,screening_arm_1,50,1,,0,
007,baseline_arm_1,,,11,2,2024-01-01 10:00
007,month_3_arm_1,,,12,1,2024-04-01 10:00
"""
FORMS = """record_id,redcap_repeat_instrument,redcap_repeat_instance,consent_date,age,lab_date,hb,vs_date,sbp
1,,,2023-12-01,60,,,,
1,labs,1,,,2024-01-02,11,,
1,labs,2,,,2024-02-02,12,,
1,vitals,1,,,,,2024-01-02,120
1,vitals,2,,,,,2024-02-05,125
"""  # noqa: E501
LABELLED = """Record ID,Event Name,Age,Date of visit,Hb,Events (choice=Rash),Complete?
1,Baseline,50,2024-01-01,11,Checked,Complete
1,Week 4,,2024-02-01,12,Unchecked,Incomplete
"""
READINGS = {
    ADAM: [["S-1-1", "ALT", 1, 11, 0], ["S-1-1", "ALT", 29, 5, -1], ["S-2-1", "ALT", 1, 21, 0]],
    SDTM: [
        ["A", "SYSBP (STANDING)", 1, 110], ["A", "SYSBP (SUPINE)", 1, 120],
        ["A", "WEIGHT", 1, 70], ["B", "WEIGHT", -3, 80],
    ],
    PK: [["A", "DRUG", 0.75, 0.1, -1], ["A", "DRUG", 1.25, 4, 0], ["A", "DRUG", 1.5, 2, 0]],
    OMOP: [
        [7, "30", 0, 6, 0], [7, "30", 2, 2, -1], [7, "Local A", 1.5, 50, 0],
        [7, "Local B", 1.5, 900, 0],
    ],
    MIMIC: [[3, 50820, 0, 7.39, 0], [3, 50820, 1.5, 7, -1]],
    EVENTS: [["007", "hb", 0, 11], ["007", "hb", 3, 12]],
    FORMS: [[1, "hb", 0, 11], [1, "hb", 31, 12], [1, "sbp", 0, 120], [1, "sbp", 34, 125]],
    LABELLED: [[1, "Hb", 0, 11], [1, "Hb", 31, 12]],
}  # fmt: skip


@pytest.mark.parametrize("text", READINGS, ids=lambda text: text[:25])
def test_an_export_reads_in_any_order_of_rows_and_as_new_data(read_text, text):
    curves = read_text(text)
    assert curves.to_long().to_numpy().tolist() == READINGS[text]
    header, *rows = text.splitlines()
    for options in [{}, {"like": curves}]:
        again = read_text("\n".join([header, *rows[::-1]]), **options)
        pd.testing.assert_frame_equal(again.to_long(), curves.to_long())


def test_what_describes_the_subjects_is_kept(read_text):
    table = read_text(ADAM).covariates
    assert table[["TRT01P", "AGE"]].to_numpy().tolist() == [["Drug", 61], ["Placebo", 47]]
    assert not {"ABLFL", "CHG", "PARAM"} & set(table)
    assert read_text(EVENTS).covariates.to_dict("list") == {"age": [50], "race___1": [1]}


@pytest.mark.parametrize("box", ["Ae 1", "ae_1", "ae1"])
def test_a_renamed_check_box_is_no_curve(read_text, box):
    rows = "1,Week 0,11,0,1\n1,Week 4,12,1,3\n2,Week 0,9,1,2\n2,Week 4,10,0,0\n"
    with pytest.warns(hdfda.HdfdaWarning, match=f"renamed check box.*'{box}'"):
        curves = read_text(f"Record Id,Redcap Event Name,Hb,{box},Item 1\n{rows}")
    assert curves.variables.tolist() == ["Hb", "Item 1"]
    assert curves.visit_covariates[box].tolist() == [0, 1, 1, 0]
    # Beside a check box with its own name, it is a yes/no item.
    curves = read_text(f"record_id,redcap_event_name,hb,{box},race___1\n{rows}")
    assert curves.variables.tolist() == ["hb", box]


def test_options_that_would_mix_patients_or_units_are_refused(read_text):
    with pytest.raises(hdfda.DataError, match="'SITEID' changes within"):
        read_text(ADAM, subject="SUBJID")
    with pytest.raises(hdfda.DataError, match=r"'WEIGHT' has more than one unit.*'LB', 'kg'"):
        read_text(SDTM, value="VSORRES")
    assert np.unique(read_text(ADAM, value="CHG").values).tolist() == [-8.5]
