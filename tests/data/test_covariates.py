import numpy as np
import pandas as pd
import pytest
from results import assert_identical

import hdfda
from hdfda import Curves
from hdfda.data.joining import take

TABLE = pd.DataFrame(
    [
        (subject, day, test, 1.0 + day + age, arm, age, "lean" if day < switch else "fat", test * 2)
        for subject, arm, age, switch in [
            ("s10", "B", 61, 2),
            ("s2", "A", 47, 4),
            ("s3", "B", 5, 9),
        ]
        for day in (4, 0, 2)
        for test in "xy"
    ],
    columns=["id", "day", "test", "value", "arm", "age", "diet", "kit"],
)
DIETS = ["lean", "lean", "fat"] + ["lean"] * 3 + ["lean", "fat", "fat"]


@pytest.fixture(scope="module")
def curves():
    return hdfda.read(TABLE)


def test_columns_are_kept_by_subject_or_by_visit(curves):
    assert curves.covariates.index.identical(curves.subjects)
    assert curves.covariates.to_dict("list") == {"arm": ["A", "B", "B"], "age": [47, 5, 61]}
    assert curves.visit_covariates.to_dict("list") == {
        "subject": ["s2"] * 3 + ["s3"] * 3 + ["s10"] * 3,
        "time": [0, 2, 4] * 3,
        "diet": DIETS,
    }
    assert_identical(hdfda.read(TABLE.sample(frac=1, random_state=0)), curves)


def test_curves_without_covariates_have_empty_tables():
    bare = Curves.from_long(TABLE, "id", "test", "day", replicate="kit")
    assert bare.covariates.shape == (3, 0)
    assert bare.visit_covariates.columns.tolist() == ["subject", "time", "replicate"]
    assert not len(bare.visit_covariates)


def test_they_follow_selections_and_transformations(curves):
    some = curves.where(curves.times > 0).log().select(["s10", "s2"], times=(2, 4)).rescale_time()
    assert some.covariates["age"].to_dict() == {"s2": 47, "s10": 61}
    assert some.visit_covariates.to_numpy().tolist() == [
        ["s2", 0, "lean"], ["s2", 1, "fat"], ["s10", 0, "fat"], ["s10", 1, "fat"],
    ]  # fmt: skip


def test_visits_that_rescaling_confounds_lose_their_covariates():
    curves = hdfda.read(TABLE.query("test == 'x' or day < 4"))
    with pytest.warns(hdfda.HdfdaWarning, match="'diet' are dropped"):
        assert curves.rescale_time().visit_covariates.empty


def test_they_follow_subjects_that_are_joined_and_repeated(curves):
    sources = [curves.select("s10"), curves.select(["s2", "s3"])]
    joined = take(sources, np.array([1, 0, 1]), pd.Index([7, 8, 9]))
    assert joined.covariates["age"].to_dict() == {7: 47, 8: 61, 9: 47}
    assert joined.visit_covariates["subject"].tolist() == [7] * 3 + [8] * 3 + [9] * 3
    assert joined.visit_covariates["diet"].tolist() == DIETS[:3] + DIETS[6:] + DIETS[:3]


def test_they_are_saved(curves, tmp_path):
    both = [curves, Curves.from_long(curves.to_long())]
    hdfda.save(both, tmp_path / "curves.hdfda")
    assert_identical(hdfda.load(tmp_path / "curves.hdfda"), both)


def test_a_table_is_attached_by_subject(curves):
    table = pd.DataFrame({"subject": ["s10", "s9", "s3", "s2"], "diet": [*"abcd"], "age": range(4)})
    both = curves.with_covariates(table)
    assert both.covariates.to_numpy().tolist() == [["A", "d", 3], ["B", "c", 2], ["B", "a", 0]]
    assert both.visit_covariates.empty
    with pytest.raises(hdfda.LabelError, match="no row for the subject 's10'"):
        curves.with_covariates(table[1:])
    with pytest.raises(hdfda.LabelError, match="'s10' twice"):
        curves.with_covariates(table.iloc[[0, 0, 2, 3]])
