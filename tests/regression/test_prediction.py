import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid

import hdfda
from hdfda.errors import DataError, HdfdaError, HdfdaWarning, LabelError
from hdfda.regression.fit import discriminant, regress

TRAIN, TEST = range(200), range(200, 1200)


@pytest.fixture(scope="module")
def truth():
    return hdfda.simulate(1200, 8, 25, seed=0)


@pytest.fixture(scope="module")
def pca(truth):
    return hdfda.fpca(hdfda.smooth(truth.curves.select(TRAIN), domain=(0, 1)))


@pytest.fixture(scope="module")
def signal(truth):
    return pd.Series(2 * truth.scores[:, 1, 0] - 3 * truth.scores[:, 5, 1], name="y")


@pytest.fixture(scope="module")
def y(signal):
    return (signal + np.random.default_rng(0).normal(scale=0.5, size=1200))[TRAIN]


@pytest.fixture(scope="module")
def covariates():
    rng = np.random.default_rng(1)
    return pd.DataFrame({"age": rng.normal(50, 9, 1200), "site": rng.choice(list("abc"), 1200)})


def test_regression_finds_the_variables_and_their_functions(truth, pca, signal, y):
    model = regress(pca, y)
    assert set(model.summary().index[:2]) == {1, 5} <= set(model.selected)
    assert len(model.selected) <= 4
    basis, expected = truth.eigenfunctions(pca.grid), np.zeros((8, len(pca.grid)))
    expected[1], expected[5] = 2 * basis[0], -3 * basis[1]
    assert np.sum((model.coefficients - expected) ** 2) < 0.1 * np.sum(expected**2)
    predicted = model.predict(truth.curves.select(TEST))
    assert list(predicted.index) == list(TEST)
    assert np.mean((predicted - signal[TEST]) ** 2) < 0.15 * signal.var()


def test_predictions_are_integrals_of_the_coefficient_functions(pca, y):
    model = regress(pca, y, penalty=0.05)
    curves = pca.reconstruct()
    terms = trapezoid((curves - curves.mean(axis=0)) * model.coefficients, pca.grid)
    assert_allclose(model.predict(), model.intercept + terms.sum(axis=1), atol=1e-9)
    assert_allclose(model.importance, terms.std(axis=0) / y.std(ddof=0), atol=1e-9)
    assert_allclose(model.predict(pca.fit.curves.select([7])), model.predict()[7])


def test_the_ends_of_the_penalty_are_least_squares(pca, y, covariates):
    coded = pd.get_dummies(covariates, drop_first=True, dtype=float).loc[TRAIN]
    y = y + 0.1 * coded["age"] + coded["site_c"]
    everything = sm.OLS(y, sm.add_constant(pca.scores.join(coded))).fit()
    model = regress(pca, y, covariates, penalty=1e-7)
    assert_allclose(model.predict(covariates=covariates), everything.fittedvalues, atol=1e-4)
    model = regress(pca, y, covariates, penalty=1)
    assert len(model.selected) == 0
    expected = sm.OLS(y, sm.add_constant(coded, prepend=False)).fit().params
    assert_allclose(model.covariate_table()["coefficient"], expected)
    assert list(model.covariate_table().index) == ["age", "site[b]", "site[c]", "intercept"]


@pytest.mark.slow
def test_labels_not_order_or_units_decide(pca, y):
    table = pca.fit.curves.to_long()
    table = table.assign(
        time=24 * table["time"] + 9, value=table["value"] * 10.0 ** table["variable"]
    )
    other = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), domain=(9, 33)))
    first, second = regress(pca, y), regress(other, 1e6 + 100 * y.sample(frac=1, random_state=0))
    assert list(first.selected) == list(second.selected)
    assert_allclose(first.predict(), (second.predict() - 1e6) / 100, atol=1e-3)


def test_pure_noise_predicts_nearly_the_mean(pca):
    noise = pd.Series(np.random.default_rng(0).normal(size=200))
    assert regress(pca, noise).predict().var() < 0.1


def test_probabilities_are_accurate_and_calibrated(truth, pca, signal):
    chance = 1 / (1 + np.exp(-2 * signal))
    labels = (chance > np.random.default_rng(0).uniform(size=1200)).map({True: "ill", False: "fit"})
    model = discriminant(pca, labels[TRAIN])
    assert {1, 5} <= set(model.selected)
    new = truth.curves.select(TEST)
    found = model.predict_proba(new)
    assert list(found) == ["fit", "ill"]
    assert_allclose(found.sum(axis=1), 1)
    # The yardstick is a logistic regression that is told which variables matter.
    known = sm.add_constant(pca.transform(truth.curves)[pca[1].names + pca[5].names])
    told = sm.Logit(labels[TRAIN] == "ill", known.loc[TRAIN]).fit(disp=0).predict(known.loc[TEST])
    assert np.mean((found["ill"] - chance[TEST]) ** 2) < 2 * np.mean((told - chance[TEST]) ** 2)
    assert ((model.predict(new) == "ill") == (found["ill"] > 0.5)).all()
    log_odds = np.log(found["ill"] / found["fit"])
    slope = sm.Logit(labels[TEST] == "ill", sm.add_constant(log_odds)).fit(disp=0).params.iloc[1]
    assert 0.7 < slope < 1.4


def test_without_a_penalty_it_is_multinomial_logistic_regression(truth, pca):
    noise = np.random.default_rng(0).gumbel(size=(200, 3))
    labels = pd.Series(np.argmax(truth.scores[TRAIN, :3, 0] + noise, axis=1))
    model = discriminant(pca, labels, penalty=1e-9)
    standard = sm.add_constant(pca.scores / pca.scores.std())
    assert_allclose(
        model.predict_proba(), sm.MNLogit(labels, standard).fit(disp=0).predict(), atol=1e-5
    )
    assert model.coefficients.shape == (8, 2, len(pca.grid))
    assert_allclose(model.coefficient_table()[2].T, model.coefficients[2])
    assert len(model.plot([0]).axes[0].get_legend().get_texts()) == 2


def test_with_nothing_selected_the_probabilities_are_the_class_shares(pca):
    labels = pd.Series(np.arange(200) % 4 == 0)
    model = discriminant(pca, labels, penalty=1)
    assert_allclose(model.predict_proba(), np.tile([0.75, 0.25], (200, 1)), atol=1e-6)
    assert "not selected" in [text.get_text() for text in model.plot().axes[0].texts]


def test_awkward_variables_and_missing_responses():
    table = with_awkward_variables(ragged_table(n=60))
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table)))
    y = table.groupby("subject")["value"].mean()
    with pytest.warns(HdfdaWarning, match="missing for 2 of 59"):
        model = regress(pca, y.mask(y.index >= 58))
    assert len(model.subjects) == len(model.held_out()) == 57
    assert np.isfinite(model.predict()).all()
    assert model.summary().loc["constant", "status"] == "constant"
    assert model.coefficient_table()["once"].isna().all()
    assert "constant: 'constant'" in repr(model)


def test_an_absent_curve_has_its_own_effect():
    truth = hdfda.simulate(200, 2, 10, seed=0)
    table, absent = truth.curves.to_long(), truth.subjects % 3 == 0
    table = table[(table["variable"] == 0) | ~absent[table["subject"]]]
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table)))
    y = pd.Series(2 * absent + truth.scores[:, 0, 0])
    model = regress(pca, y)
    assert model.absence_table().loc[1, "coefficient"] == pytest.approx(2, abs=0.2)
    assert_allclose(model.predict(pca.fit.curves.select([3], [0])), model.predict()[3])
    assert not regress(pca, y, use_absence=False).absence_table().any(axis=None)


@pytest.mark.slow
def test_nonlinear_terms_are_added_only_if_they_predict_better(truth, pca, y):
    def curvature(curves):
        table = curves.select(variables=[2]).to_long()
        deviations = table["value"] - np.interp(table["time"], pca.grid, pca[2].mean)
        return deviations.abs().groupby(table["subject"]).mean()

    model, new = regress(pca, curvature(pca.fit.curves)), truth.curves.select(TEST)
    assert model.summary().loc[2, "nonlinear"]
    assert model.importance[2] > 3 * np.delete(model.importance, 2).max()
    linear = regress(pca, model.response, nonlinear=False)
    errors = [np.mean((own.predict(new) - curvature(new)) ** 2) for own in (model, linear)]
    assert errors[0] < 2 / 3 * errors[1]
    assert_allclose(model.predict(pca.fit.curves.select([7])), model.predict()[7])
    effects = model.level_table().query("variable == 2")["effect"].to_numpy()
    assert min(effects[0], effects[-1]) > 0.5 > abs(effects[len(effects) // 2])
    assert model.plot_levels().axes[0].has_data()
    assert linear.flexible is None
    assert regress(pca, y).flexible is None


def test_joint_scores_fill_in_an_absent_curve():
    rng = np.random.default_rng(0)
    level = rng.normal(size=160)
    values = level[:, None, None] + rng.normal(0, 0.2, (160, 2, 4))
    values[::2, 0] = np.nan
    curves, y = hdfda.Curves.from_array(values, np.arange(4.0)), pd.Series(level)
    model = hdfda.fit(curves, family="gaussian")
    jointly = regress(
        joint := hdfda.joint_model(model), y, penalty=0.01, ridge=1, use_absence=False
    )
    alone = regress(model, y, penalty=0.01, ridge=1, use_absence=False)
    errors = [
        (own.held_out().eval("observed - predicted")[::2] ** 2).mean() for own in (jointly, alone)
    ]
    assert errors[0] < 0.7 * errors[1]
    assert_allclose(jointly.predict(curves.select([4, 5])), jointly.predict()[[4, 5]])
    assert regress(hdfda.multivariate_fpca(model), y, penalty=0.01).joint.model is joint.model


def test_covariates_that_the_curves_hold(pca, y, covariates):
    curves = pca.fit.curves.select(variables=[1]).with_covariates(covariates)
    model = regress(curves, y, ["age"], penalty=0.1)
    assert_allclose(model.predict(curves), model.predict(curves, covariates))
    with pytest.raises(LabelError, match="Did you mean 'age'"):
        regress(model.pca, y, "agee")


def test_bad_input(truth, pca, y, covariates):
    model, new = regress(pca, y, covariates, penalty=0.1), truth.curves.select(TEST)
    for call, error, message in [
        (lambda: regress(pca, y.to_numpy()), HdfdaError, "must be a Series"),
        (lambda: regress(pca, y[1:]), LabelError, "no entry for the subject 0"),
        (lambda: regress(pca, y.rename(str)), LabelError, "no subject '0'"),
        (lambda: regress(pca, y * 0), DataError, "does not vary"),
        (lambda: regress(pca, y.astype(str)), DataError, "use hdfda.discriminant"),
        (lambda: regress(pca, y.replace(y[3], np.inf)), DataError, "infinite for subject 3"),
        (lambda: regress(pca, y * np.nan), DataError, "missing for every subject"),
        (lambda: regress(pca, y * 1e200), DataError, "another unit"),
        (lambda: regress(pca, y, y.to_frame()), DataError, "'y' is the outcome itself"),
        (lambda: regress(pca, y, pd.to_datetime(y)), DataError, "dates or durations"),
        (lambda: regress(pca, y, nonlinear="no"), HdfdaError, "True or False"),
        (lambda: model.predict(new.to_long()), HdfdaError, "must be a Curves"),
        (lambda: regress(pca, y, penalty=0), HdfdaError, "positive"),
        (lambda: regress(pca, y, ridge=1), HdfdaError, "give the penalty too"),
        (lambda: regress(pca, y, covariates.assign(one=0.1)), DataError, "'one' is constant"),
        (lambda: regress(pca, y, covariates.assign(age=np.nan)), DataError, "'age' must be"),
        (lambda: regress(pca, y, groups=y > 0), DataError, "only 2 different values"),
        (lambda: regress(y, y), HdfdaError, "must be a FPCA"),
        (lambda: discriminant(pca, y), DataError, "use hdfda.regress"),
        (lambda: discriminant(pca, y > 99), DataError, "at least 2 classes"),
        (lambda: model.predict(new), LabelError, "needs the covariate 'age'"),
        (lambda: model.predict(new, covariates.assign(site="z")), DataError, "but is 'z'"),
    ]:
        with pytest.raises(error, match=message):
            call()
