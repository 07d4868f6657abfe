"""Tests and effects of a formula's terms, against t-tests and known truths."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hdfda

TIMES, N = np.arange(8.0), 24
IS_DRUG = np.arange(N) % 2
TABLE = pd.DataFrame({"arm": np.where(IS_DRUG, "drug", "control"), "age": 40 + np.arange(N) % 7})
SHARED = Path(__file__).parents[3] / "shared" / "data"


def noise(p=1, seed=0, n=N):
    rng = np.random.default_rng(seed)
    lines = rng.normal(size=(n, p, 1)) + 0.2 * rng.normal(size=(n, p, 1)) * TIMES
    return lines + 0.4 * rng.normal(size=(n, p, len(TIMES)))


def curves_of(values):
    index = pd.MultiIndex.from_product(
        [*map(range, values.shape[:2]), TIMES], names=["subject", "variable", "time"]
    )
    return hdfda.Curves.from_long(pd.DataFrame({"value": values.ravel()}, index).reset_index())


@cache
def study():
    """No effect, a shift, an effect from time 4 on, and a constant."""
    values = noise(4)
    values[:, 1] += 4 * IS_DRUG[:, None]
    values[:, 2] += 6 * IS_DRUG[:, None] * (TIMES > 3)
    values[:, 3] = 1.0
    return values, hdfda.fit(curves_of(values), "arm", TABLE, "gaussian")


def test_a_comparison_says_which_variables_differ_and_when():
    found = study()[1].compare("arm")
    assert set(found.found) == {1, 2}
    assert (found.tests["change_q_value"] < 0.05).tolist() == [False, False, True, False]
    assert found.tests.loc[3, ["p_value", "status"]].tolist() == [1.0, "constant"]
    assert found.p_value == found.tests["q_value"].min() < 1e-4
    ((start, end),) = found.windows.query("variable == 2")[["start", "end"]].to_numpy()
    assert 3 < start <= 4
    assert end == 7
    between = found.effects.query("variable == 2 and time < 3")["estimate"]
    assert between.abs().max() <= between[found.effects["time"].isin(TIMES)].abs().max() + 1e-9
    legend = found.plot(2).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["control", "drug"]


def test_on_a_schedule_effects_are_differences_of_means_and_of_slopes():
    values, model = study()
    drug, control = values[IS_DRUG == 1, 0], values[IS_DRUG == 0, 0]
    effect, welch = (
        model.effect("arm", False, variables=0, times=TIMES),
        stats.ttest_ind(drug, control),
    )
    np.testing.assert_allclose(effect["estimate"], drug.mean(0) - control.mean(0), atol=0.01)
    np.testing.assert_allclose(effect["estimate"] / effect["standard_error"], welch[0], atol=0.15)
    means = model.adjusted_means("arm", variables=0, times=TIMES).query("group == 'drug'")
    np.testing.assert_allclose(means["mean"], drug.mean(0), atol=0.01)

    slopes = [np.polyfit(TIMES, own.T, 1)[0] for own in (control, drug)]
    line = model.effect("arm", variables=0, shape="line", derivative=1, times=3, reference="drug")
    difference = slopes[0].mean() - slopes[1].mean()
    assert line["contrast"].item() == "control vs drug"
    assert line["estimate"].item() == pytest.approx(difference, abs=0.005)
    assert line["standard_error"].item() == pytest.approx(
        np.hypot(*map(stats.sem, slopes)), rel=0.1
    )


@pytest.mark.filterwarnings("ignore:Left out")
def test_null_p_values_are_uniform_with_unequal_variances():
    values = noise(40, 1) * np.where(np.arange(N) < 6, 3, 1)[:, None, None]
    model = hdfda.fit(curves_of(values), "few", pd.DataFrame({"few": np.arange(N) < 6}), "gaussian")
    assert stats.kstest(model.test("few")["p_value"], "uniform").pvalue > 0.01


def test_ratios_and_slopes_are_on_the_scale_of_the_data():
    table = pd.DataFrame({"arm": np.arange(120) % 2, "age": np.arange(120) % 7 + 40.0})
    logs = (
        0.3 * noise(n=120)
        + (np.log(2) * table["arm"] + 0.1 * table["age"]).to_numpy()[:, None, None]
    )
    model = hdfda.fit(curves_of(np.exp(logs)), "arm + age", table, constant="age")
    for term, truth in [("arm", 2.0), ("age", np.exp(0.1))]:
        ratio = model.effect(term, kind="ratio")
        assert (ratio["lower"] > 1).all()
        assert ((ratio["lower"] < truth) & (truth < ratio["upper"])).all()
    assert np.ptp(model.effect("age", scale="latent")["estimate"]) < 1e-9
    with pytest.raises(hdfda.HdfdaError, match="holds 'age' constant"):
        model.test("age", change=True)


def test_results_are_free_of_labels_units_and_the_reference():
    table = TABLE.assign(site=np.array(["a", "b", "c"])[np.arange(N) % 3])
    first = hdfda.fit(curves_of(noise()), "site * age", table, "gaussian")
    other = table.assign(site=table["site"].replace("a", "z"), age=12 * table["age"] - 7)
    second = hdfda.fit(
        curves_of(100 * noise() + 3), "site * age", other[::-1].convert_dtypes(), "gaussian"
    )
    for term in ["site", "site:age"]:
        assert first.test(term)["statistic"][0] == pytest.approx(
            second.test(term)["statistic"][0], 0.02
        )


def test_an_interaction_is_a_difference_of_differences():
    is_male = np.arange(N) // 12
    values = noise() + (5 * IS_DRUG * is_male)[:, None, None]
    model = hdfda.fit(curves_of(values), "arm * male", TABLE.assign(male=is_male), "gaussian")
    cells = values[:, 0].reshape(2, 6, 2, -1).mean(axis=1)
    expected = np.diff(np.diff(cells, axis=0), axis=1).ravel()
    np.testing.assert_allclose(
        model.effect("arm:male", times=TIMES)["estimate"], expected, atol=0.05
    )
    assert model.test("arm:male")["p_value"][0] < 0.01


def test_a_dose_that_changes_with_time():
    dose = np.random.default_rng(3).integers(0, 4, (N, len(TIMES))).astype(float)
    visits = curves_of(dose[:, None]).to_long().rename(columns={"value": "dose"})
    curves = curves_of(noise() + 0.5 * dose[:, None])
    model = hdfda.fit(curves, "dose", visits, "gaussian", constant="dose")
    effect = model.effect("dose", times=0).iloc[0]
    assert 0.4 < effect["lower"] < 0.5 < effect["upper"] < 0.6
    assert model.test("dose")["p_value"][0] < 1e-8
    terms, changes = model.design.among(pd.Index([5, 2])).rows(None, None)
    np.testing.assert_array_equal(terms, model.cohort().terms[[5, 2]])
    assert changes.subject.tolist() == [0] * 8 + [1] * 8
    at = visits.drop(columns="dose")
    more = model.predict(
        at, curves, covariates=visits.assign(dose=visits["dose"] + (at["time"] > 6))
    )
    assert (more["fitted"] - model.predict(at)["fitted"])[at["time"] > 6].mean() > 0.1
    with pytest.raises(hdfda.DataError, match=r"missing for .*subject 0.*time 0"):
        hdfda.fit(curves, "dose", visits[1:])
    with pytest.raises(hdfda.HdfdaError, match="changes within a subject"):
        hdfda.concurrent(hdfda.fit(curves_of(noise(2)), "dose", visits, "gaussian"), 0, [1])
    with pytest.raises(hdfda.DataError, match="follows from the time"):
        hdfda.fit(curves, "week", visits.assign(week=visits["time"] // 2))


def test_a_crossover_compares_within_subjects_and_splits_the_variance():
    rng = np.random.default_rng(4)
    periods = pd.DataFrame({"subject": np.arange(N).repeat(2), "replicate": [0, 1] * N})
    periods["drug"] = (periods["subject"] + periods["replicate"]) % 2
    periods["own"] = (
        3 * rng.normal(size=N).repeat(2) + 0.5 * rng.normal(size=2 * N) + periods["drug"]
    )
    rows = periods.merge(pd.DataFrame({"time": TIMES, "variable": "y"}), "cross")
    rows["value"] = rows["own"] + 0.3 * rng.normal(size=len(rows))
    model = hdfda.fit(hdfda.Curves.from_long(rows), "drug", periods, "gaussian")
    means = rows.pivot_table("value", "subject", "drug")
    effect = model.effect("drug", shape="constant", times=0).iloc[0]
    assert effect["estimate"] == pytest.approx((means[1] - means[0]).mean(), abs=0.02)
    assert effect["standard_error"] == pytest.approx((means[1] - means[0]).sem(), rel=0.15)
    shares = model.variance_shares().iloc[0]
    np.testing.assert_allclose(shares, np.array([0.25, 9, 0.25, 0.09]) / 9.59, rtol=0.6)
    first = model.within_components().query("component == 1")
    np.testing.assert_allclose(first["value"], 7**-0.5, rtol=0.2)  # a level


def test_copies_in_a_cluster_count_once():
    values, model = study()
    table = pd.concat([TABLE] * 3).reset_index(names="family")
    curves = curves_of(np.tile(values[:, :1], (3, 1, 1)) + 1e-3 * noise(n=3 * N))
    errors = [
        own.effect("arm", variables=0, times=TIMES)["standard_error"]
        for own in (model, hdfda.fit(curves, "arm", table, "gaussian", cluster="family"))
    ]
    np.testing.assert_allclose(*errors, rtol=0.1)


def test_the_curves_own_covariates_may_have_any_name(tmp_path):
    name = "__import__('os').mkdir('ran') + dose (mg/d): a*b"
    curves = curves_of(noise()).with_covariates(TABLE.rename(columns={"arm": name}))
    model = hdfda.fit(curves, f"`{name}` + age", family="gaussian", constant="age")
    assert model.effect(name)["contrast"][0] == "drug vs control"
    hdfda.save(model, tmp_path / "model.hdfda")
    assert hdfda.load(tmp_path / "model.hdfda").test(name).equals(model.test(name))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("formula", "term", "message"),
    [
        ("arm", "arms", "Did you mean 'arm'"),
        ("arm + age", "arm:age", "has no term 'arm:age'"),
        ("arm + twin", "arm", r"'twin\[T.y\]' is constant, or follows from"),
        ("name", "name", "confounded with the subject"),
        ("arm + subject", "arm", "confounded with the subjects"),
        ("site", "site", "level 'far' of 'site' has one subject only"),
        (None, "arm", "has no formula"),
    ],
)
def test_mistakes_get_a_message(formula, term, message):
    table = TABLE.assign(twin=np.where(IS_DRUG, "y", "x"), name=[f"s{i}" for i in range(N)])
    table["site"] = ["far"] + ["near"] * (N - 1)
    with warnings.catch_warnings(action="ignore"), pytest.raises(hdfda.HdfdaError, match=message):
        hdfda.fit(curves_of(noise()), formula, table if formula else None).test(term)


def test_a_variable_of_one_group_is_not_tested():
    table = curves_of(noise(2)).to_long().query("variable == 0 or subject % 2 == 0")
    model = hdfda.fit(hdfda.Curves.from_long(table), "arm", TABLE, "gaussian")
    assert model.test("arm")["status"].str.startswith("not tested").tolist() == [False, True]
    assert (model.effect("arm", variables=1)["upper"] > 10).all()


def test_adjusting_for_the_experiment_removes_its_component():
    curves = hdfda.datasets.tcell().select(variables=["AKT1", "APC", "CD69"])
    table = hdfda.datasets.subjects("tcell")
    is_first = (table["experiment"] == "tcell.10").loc[curves.subjects]
    models = hdfda.fit(curves), hdfda.fit(curves, "experiment", table)
    plain, adjusted = (hdfda.fpca(own, 3) for own in models)
    before, after = (own.scores.corrwith(is_first) ** 2 for own in (plain, adjusted))
    assert before.filter(like="pc1").min() > 0.7
    assert after.max() < 0.2
    # Curves that are cut to those components still have their experiment's effect.
    gaps = [
        own[is_first].mean(axis=0) - own[~is_first].mean(axis=0)
        for own in (plain.reconstruct(), adjusted.reconstruct())
    ]
    assert np.linalg.norm(gaps[1] - gaps[0]) < 0.2 * np.linalg.norm(gaps[0])


@pytest.mark.skipif(not SHARED.exists(), reason="orthodont is not at hand")
def test_boys_grow_faster_by_as_much_as_lme4_finds():
    table = pd.read_csv(SHARED / "orthodont_subjects.csv")
    model = hdfda.fit(hdfda.read(SHARED / "orthodont.csv.gz"), "Sex", table)
    slope = model.effect("Sex", shape="line", derivative=1, times=11).iloc[0]
    assert slope["estimate"] == pytest.approx(0.305, abs=0.005)
    # lme4 pools the sexes' variances and has 0.135. Welch's error of the slopes is 0.117.
    assert 0.117 < slope["standard_error"] < 0.135
