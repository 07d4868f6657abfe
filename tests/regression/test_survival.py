import io
from dataclasses import replace
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_support import need_r, rscript

import hdfda
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, LabelError

KNOWN = run_path(str(Path(__file__).parents[2] / "benchmarks" / "survival_accuracy.py"))


@pytest.fixture(scope="module")
def study():
    return KNOWN["simulated"](400, 4, 0)


@pytest.fixture(scope="module")
def model(study):
    return hdfda.fit(study.curves, family="gaussian")


@pytest.fixture(scope="module")
def risk(study, model):
    people = study.people
    return hdfda.survival(model, people["time"], people["event"], people[["age"]], folds=2)


def test_it_recovers_the_gain_of_the_true_joint_model(risk):
    assert list(risk.selected) == [0, 1, 2]
    assert KNOWN["recovered"](risk, KNOWN["simulated"](500, 4, 1)) > 0.9
    ratios = risk.hazard_ratios().xs("value", level="term")
    assert ratios.eval("lower > 1").tolist() == [True, False, True, False]
    assert ratios.eval("upper < 1").tolist() == [False, True, False, False]
    table = risk.performance()
    assert table.loc[("brier", "covariates"), "difference_upper"] < 0
    assert (
        table.loc["mean_error", "curves"]["lower"] < 0 < table.loc["mean_error", "curves"]["upper"]
    )


def test_nothing_after_a_landmark_reaches_its_prediction(study, risk):
    curves = study.curves.select(range(40))
    # A spike just before the landmark is doubted, unless later values were to vouch for it.
    is_spike = (abs(curves.times - 2) < 0.31) & (curves.values > 1.5)
    curves = replace(curves, values=np.where(is_spike, 30.0, curves.values))
    later = replace(curves, values=np.where(curves.times > 2.5, 30.0, curves.values))
    with pytest.warns(HdfdaWarning, match="doubted value"):
        first, second, third, courses = (
            *(
                risk.predict(own, 2.5, 2, study.people)
                for own in (curves, later, curves.select(times=(0, 2.5)))
            ),
            [
                risk.by_visit(own, 2, study.people).query("landmark < 2.5")
                for own in (curves, later)
            ],
        )
    assert_array_equal(first, second)
    assert_array_equal(first, third)
    pd.testing.assert_frame_equal(*courses, check_exact=True)


@pytest.mark.slow
def test_nor_does_it_reach_a_held_out_prediction(study, risk):
    curves, people, fold = study.curves, study.people, risk.outcomes["fold"].to_numpy()
    is_later = (fold[curves.observation_subjects] == 0) & (curves.times > risk.landmarks[-1])
    other = hdfda.fit(replace(curves, values=curves.values + 2 * is_later), family="gaussian")
    other = hdfda.survival(other, people["time"], people["event"], people[["age"]], folds=2)
    first, second = (own.held_out().set_index("fold")["predicted"] for own in (risk, other))
    assert_array_equal(first[0], second[0])
    assert abs(first[1].to_numpy() - second[1].to_numpy()).max() > 0.01


def test_a_course_of_risk_is_a_prediction_at_each_visit(study, risk):
    curves = study.curves.select([3, 11, 12])
    course = risk.by_visit(curves, 1.5, study.people)
    assert len(course) > 6
    for subject, landmark, found in course.itertuples(index=False):
        assert_allclose(risk.predict(curves.select([subject]), landmark, 1.5, study.people), found)
    last = course.groupby("subject").last()
    assert_allclose(risk.predict(curves, last["landmark"], 1.5, study.people), last["risk"])
    assert len(risk.plot_risk(curves, covariates=study.people).lines) == 3
    risks = [risk.predict(curves, 1, horizon, study.people) for horizon in (1e-6, 1, 3, 8)]
    assert (np.diff(risks, axis=0) > 0).all()
    assert risks[0].max() < 1e-4


def test_a_subject_who_is_yet_to_be_seen_has_the_risk_of_its_covariates(study, risk):
    curves = study.curves.select(range(9))
    unseen = curves.where((curves.times > 0.6) | (curves.observation_subjects == 0))
    nobody = risk.predict(curves.select(times=(0.6, 9)), 0.5, 2, study.people)
    assert_allclose(nobody[1:], risk.predict(unseen, 0.5, 2, study.people)[1:])
    assert nobody.rank().equals(study.people["age"][:9].rank().set_axis(curves.subjects))


@pytest.fixture(scope="module")
def tied(study):
    """Whole years, late entry for some, and a second cause."""
    rng, people = np.random.default_rng(0), study.people
    status = people["event"] * rng.choice([1, 1, 2], len(people))
    people = people.assign(time=np.ceil(people["time"]), status=status)
    return people.assign(entry=np.minimum(rng.choice([0, 0, 1.5], len(people)), people["time"] - 1))


def r_table(code, people, folder):
    need_r("survival")
    people.to_csv(folder / "people.csv", index=False)
    code = (
        f'library(survival); d <- read.csv("people.csv"); {code}; write.csv(out, row.names = FALSE)'
    )
    return pd.read_csv(io.StringIO(rscript(code, folder))).to_numpy()


def test_covariates_alone_agree_with_coxph(model, tied, tmp_path):
    code = """fit <- coxph(Surv(entry, time, status == 1) ~ age, d, control = coxph.control(1e-11))
    out <- summary(fit)$conf.int[, -2]"""
    expected = r_table(code, tied, tmp_path).ravel()
    outcomes = tied["time"], tied["status"], tied[["age"]]
    risk = hdfda.survival(model, *outcomes, np.inf, entry=tied["entry"], cause=1, folds=0)
    found = risk.hazard_ratios().loc["age", "covariate"]
    assert_allclose(found[["hazard_ratio", "lower", "upper"]], expected, rtol=1e-7)


def test_competing_risks_follow_the_aalen_johansen_estimate(study, model, tied, tmp_path):
    code = """d$id <- seq_len(nrow(d))
    out <- summary(survfit(Surv(entry, time, factor(status)) ~ 1, d, id = id), c(2, 6))$pstate"""
    now, later = r_table(code, tied, tmp_path)
    for cause in (1, 2):
        outcomes = tied["time"], tied["status"], None, np.inf
        risk = hdfda.survival(model, *outcomes, entry=tied["entry"], cause=cause, folds=0)
        expected = (later[cause] - now[cause]) / now[0]
        assert_allclose(risk.predict(study.curves, 2, 4), expected, rtol=0.005)


@pytest.mark.slow
def test_weighted_scores_agree_with_r(study, tied, tmp_path):
    model = hdfda.fit(study.curves.select(variables=[0]), family="gaussian")
    risk = hdfda.survival(model, tied["time"], tied["status"], cause=1, penalty=0.1, folds=2)
    held = risk.held_out(1, 4.5)
    code = """d$w <- rttright(Surv(time, status > 0) ~ 1, d, times = 5.5)
    d$y <- as.numeric(d$status == 1 & d$time <= 5.5)
    area <- concordance(y ~ predicted + strata(fold), d[d$w > 0, ], weights = w)$concordance
    out <- c(area, weighted.mean((d$y - d$predicted)^2, d$w), d$w / mean(d$w))"""
    area, brier, *weights = r_table(code, held.join(tied), tmp_path).ravel()
    assert 0 in weights
    assert_allclose(held["weight"], weights, atol=1e-9)
    found = risk.performance(1, 4.5).xs("curves", level="model")["estimate"]
    assert_allclose(found[["roc_area", "brier"]], [area, brier], atol=1e-9)


@pytest.mark.slow
def test_units_and_origin_do_not_matter(study, risk):
    table, people = study.curves.to_long(), study.people
    curves = hdfda.Curves.from_long(table.eval("time = 365 * time + 50").eval("value = 9 * value"))
    time, table = 365 * people["time"][::-1] + 50, people[["age"]] * 12
    other = hdfda.survival(
        hdfda.fit(curves, family="gaussian"), time, people["event"], table, folds=0
    )
    expected = risk.predict(study.curves, 2, 3, people)
    assert_allclose(other.predict(curves, 780, 1095, table), expected, atol=1e-3)


def test_random_outcomes_select_nothing(study):
    curves, rng = study.curves.select(times=(0, 0.1)), np.random.default_rng(0)
    time, event = pd.Series(rng.exponential(size=400)), pd.Series(rng.uniform(size=400) < 0.6)
    risk = hdfda.survival(hdfda.fit(curves, family="gaussian"), time, event, folds=2)
    assert len(risk.selected) == 0
    area = risk.performance().loc["roc_area", "curves"]
    assert area["lower"] < 0.5 < area["upper"]


def test_a_shared_model_holds_no_subject_s_time(study, risk, tmp_path):
    hdfda.save_model(risk, tmp_path / "risk")
    loaded = hdfda.load(tmp_path / "risk")
    times = np.concatenate(
        [loaded.hazards.knots, loaded.hazards.edges, loaded.span, [loaded.horizon]]
    )
    assert abs(times[:, None] - study.people["time"].to_numpy()).min() > 1e-9
    pd.testing.assert_frame_equal(loaded.performance(), risk.performance())
    with pytest.raises(hdfda.NoSubjectsError):
        loaded.held_out()


def test_observations_after_the_event_are_named_and_left_out(study):
    curves, people = study.curves.select(range(100), [0]), study.people
    time = people["time"].mask(people.index == people["time"][:100].idxmax(), 0.5)
    with pytest.warns(HdfdaWarning, match="dated after their subject's event.*ends at 0.5"):
        risk = hdfda.survival(hdfda.fit(curves, family="gaussian"), time, people["event"], folds=0)
    assert len(risk.model.curves.times) < len(curves.times)
    with pytest.raises(HdfdaError, match="folds=0"):
        risk.performance()


def test_bad_input(study, model, risk):
    curves, people = study.curves, study.people
    time, event = people["time"], people["event"]
    for call, error, message in [
        (lambda: hdfda.survival(model, time, event * 0), DataError, "There is no event"),
        (lambda: hdfda.survival(model, time, time < time.nsmallest(3).max()), DataError, "only 2"),
        (
            lambda: hdfda.survival(model, time.replace(time[7], -9), event),
            DataError,
            "negative for subject 7",
        ),
        (lambda: hdfda.survival(model, time / 365, event), DataError, "in the unit of the curves"),
        (lambda: hdfda.survival(model, time.rename(str), event), LabelError, "matches no subject"),
        (lambda: hdfda.survival(model, time[1:], event), LabelError, "no entry for the subject 0"),
        (
            lambda: hdfda.survival(model, pd.to_timedelta(time, "D"), event),
            DataError,
            "hold numbers",
        ),
        (lambda: hdfda.survival(model, time, event + 1), DataError, "with censored="),
        (lambda: hdfda.survival(model, time, event * 1, cause=3), LabelError, "no cause 3"),
        (lambda: hdfda.survival(model, time, event, entry=99), DataError, "before the entry"),
        (lambda: hdfda.survival(model, time, event, horizon=11), HdfdaError, "beyond follow-up"),
        (lambda: hdfda.survival(model, time, event, folds=1), HdfdaError, "2 or more"),
        (lambda: hdfda.survival(model, time, event, people), DataError, "the outcome itself"),
        (lambda: hdfda.survival(model, time, event, entry=np.nan), DataError, "No subject has"),
        (lambda: risk.predict(curves, 8, 3, people), HdfdaError, "beyond follow-up"),
        (lambda: risk.predict(curves, -1, 3, people), HdfdaError, "before follow-up starts"),
        (lambda: risk.predict(curves, 1, 0, people), HdfdaError, "positive length"),
        (lambda: risk.predict(curves, [1, 2], 1, people), HdfdaError, "one time"),
        (lambda: risk.predict(curves, 1, 1), LabelError, "needs the covariate 'age'"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.slow
def test_replicates_a_formula_and_causes_as_text(study):
    people = study.people[:120].assign(
        end=study.people["event"].map({True: "dead", False: "alive"})
    )
    table = study.curves.select(people.index, [0]).to_long()
    trials = [
        table.assign(replicate=k, value=table["value"] + k * np.sin(table.index)) for k in (0, 1)
    ]
    curves = hdfda.Curves.from_long(pd.concat(trials)).with_covariates(people[["age"]])
    model = hdfda.fit(curves, "age", people, "gaussian")
    risk = hdfda.survival(
        model, people["time"], people["end"], ["age"], 0, censored="alive", folds=2
    )
    assert risk.outcome == "end dead"
    assert risk.hazard_ratios().loc[(0, "value"), "lower"] > 1
    assert (risk.held_out().groupby("subject")["fold"].nunique() == 1).all()
    assert_allclose(risk.predict(curves.select([5]), 1, 2), risk.predict(curves, 1, 2, people)[5])


@pytest.mark.slow
def test_held_out_subjects_keep_the_covariates_of_a_formula(pbcseq):
    patients = hdfda.datasets.subjects("pbcseq")
    model = hdfda.fit(pbcseq.select(variables="bili"), "trt", patients)
    risk = hdfda.survival(model, patients["futime"], patients["status"] > 0, folds=2)
    held_out = risk.held_out()
    assert held_out.groupby("observed")["predicted"].mean().diff().iloc[-1] > 0.1
