"""``hdfda impute``: the table comes back as it was, but for its gaps."""

import numpy as np
import pandas as pd
import pytest
from joint_designs import curves_of, related
from pandas.testing import assert_frame_equal

import hdfda
from hdfda.cli import main


@pytest.fixture(scope="module")
def long():
    table = related(0, n=40, visits=4).drop(columns="truth").round(3)
    table["subject"] = table["subject"].map("{:03}".format)
    table["arm"] = np.where(table["subject"] < "020", "drug", "=placebo")
    return table.assign(value=table["value"].mask(np.arange(len(table)) % 11 == 4))


def widened(long):
    wide = long.pivot(index=["subject", "arm", "time"], columns="variable", values="value")
    return wide.rename_axis(columns=None).reset_index()


def impute(tmp_path, table, *options, **saving):
    table.to_csv(tmp_path / "labs.csv", index=False, **saving)
    out = tmp_path / "filled.csv"
    assert main(["impute", str(tmp_path / "labs.csv"), "--out", str(out), *options]) == 0
    return pd.read_csv(out, dtype={"subject": str}).replace("'=placebo", "=placebo")


def test_a_wide_table_keeps_its_cells_and_gains_the_librarys_medians(tmp_path, long):
    wide = widened(long).sample(frac=1, random_state=0, ignore_index=True)
    wide.loc[5, ["v0", "v1", "v2"]] = np.nan  # a missed visit
    filled = impute(tmp_path, wide, sep=";", decimal=",")
    assert_frame_equal(filled[wide.columns].mask(wide.isna()), wide)
    assert (filled["v1_imputed"] == wide["v1"].isna()).all()
    gaps = filled[filled["v1_imputed"]]
    answers = hdfda.impute(hdfda.read(wide), gaps[["subject", "time"]].assign(variable="v1"))
    np.testing.assert_allclose(
        gaps[["v1", "v1_lower", "v1_upper"]], answers[["median", "lower", "upper"]]
    )
    assert_frame_equal(hdfda.impute(wide), filled, check_dtype=False)


def test_a_long_table_is_filled_alike_whether_a_gap_has_a_row_or_not(tmp_path, long):
    with_rows, without = impute(tmp_path, long), impute(tmp_path, long.dropna())
    assert_frame_equal(with_rows[long.columns].mask(long.isna()), long)
    assert (with_rows["imputed"] == long["value"].isna()).all()
    assert (without["time"] == with_rows["time"]).all()
    keys = ["subject", "time", "variable"]
    assert_frame_equal(without.sort_values(keys, ignore_index=True), with_rows)


@pytest.mark.parametrize("shape", [widened, pd.DataFrame.dropna])
def test_forecasts_follow_each_subjects_last_visit(tmp_path, long, shape):
    filled = impute(tmp_path, shape(long), "--times", "0.80005")
    last = long.groupby("subject")[["time", "arm"]].max()
    added = filled[filled["time"] == 0.80005].drop_duplicates("subject").set_index("subject")
    assert added["arm"].equals(last.loc[last["time"] < 0.8, "arm"])
    assert added.filter(like="imputed").all(axis=None)


def test_dates_and_limits_stay_as_they_are_written(tmp_path, long):
    wide = widened(long).astype({"v0": object})
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(1000 * wide["time"], "D").dt.round("D")
    wide = wide.assign(time=dates.dt.strftime("%Y-%m-%d"))
    wide.loc[wide["v0"] < -1.5, "v0"] = "<-1.5"
    filled = impute(tmp_path, wide, "--times", "900")
    assert filled["time"][: len(wide)].equals(wide["time"])
    assert (filled["v0"] == "<-1.5").sum() == (wide["v0"] == "<-1.5").sum() > 0
    assert (filled["forecast_time"][len(wide) :] == 900).all()


def test_each_draw_is_a_whole_table(tmp_path, long):
    filled = impute(tmp_path, widened(long), "--draws", "3")
    values = filled.pivot(index=["subject", "time"], columns="imputation", values="v1")
    assert list(values) == [1, 2, 3]
    assert ((values.nunique(axis=1) == 3) == widened(long)["v1"].isna().to_numpy()).all()


def test_a_saved_joint_model_fills_a_new_file_and_adds_the_test_that_it_lacks(tmp_path, long):
    model = hdfda.fit(curves_of(related(1, n=60)))
    hdfda.save_model(hdfda.joint_model(model), tmp_path / "joint.hdfda")
    wide = widened(long).drop(columns="v2")
    filled = impute(tmp_path, wide, "--model", str(tmp_path / "joint.hdfda"), "--outside", "drop")
    inside = wide["time"].between(*model.domain)
    assert (filled["v2_imputed"] == inside).all()
    assert filled["v2"].corr(widened(long)["v2"]) > 0.6
    rows = hdfda.impute(long[long["variable"] != "v2"], model=model, outside="drop")
    np.testing.assert_allclose(rows.loc[rows["variable"] == "v2", "value"], filled["v2"].dropna())


def test_it_does_not_write_over_its_input(tmp_path, long, capsys):
    long.to_csv(path := tmp_path / "labs.csv", index=False)
    assert main(["impute", str(path), "--out", str(path)]) == 2
    assert "must be a new file" in capsys.readouterr().err
