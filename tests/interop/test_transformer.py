"""FPCA scores inside scikit-learn."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import hdfda
from hdfda import FPCATransformer
from hdfda.interop.rows import curves_of_rows

QUICK = {"mean_bandwidth": "theory", "covariance_bandwidth": "theory", "refine": False}


@pytest.fixture(scope="module")
def truth():
    return hdfda.simulate(60, 3, 12, seed=0)


@pytest.fixture(scope="module")
def curves(truth):
    table = truth.curves.to_long()
    return hdfda.Curves.from_long(table.assign(subject=[f"s{i}" for i in table["subject"]]))


@pytest.fixture(scope="module")
def y(truth, curves):
    return pd.Series(truth.scores[:, 0, 0], curves.subjects)


def pipeline(**options):
    return make_pipeline(FPCATransformer(**QUICK | options), LinearRegression())


def test_scores_are_those_of_the_library_on_the_training_subjects(curves):
    rows = curves.by_subject().sample(frac=1, random_state=0)
    train, test = rows.iloc[:40], rows.iloc[40:]
    pca = hdfda.fpca(hdfda.smooth(curves.select(train.index)))
    transformer = FPCATransformer().set_output(transform="pandas")
    pd.testing.assert_frame_equal(transformer.fit_transform(train), pca.scores.loc[train.index])
    expected = pca.transform(curves.select(test.index), outside="clip").loc[test.index]
    pd.testing.assert_frame_equal(transformer.transform(test), expected)
    assert transformer.transform(curves).index.equals(curves.subjects)
    assert type(transformer.set_output(transform="default").transform(test)) is np.ndarray


@pytest.mark.filterwarnings("ignore:X has times")
@pytest.mark.parametrize("method", ["componentwise", "multivariate", "sparse"])
def test_held_out_subjects_cannot_change_a_fold(curves, y, method):
    train, test = np.arange(45), np.arange(45, 60)
    table = curves.to_long()
    changed = table["subject"].isin(curves.subjects[test[1:]])
    table.loc[changed, ["time", "value"]] *= [3, -50]

    def features(X):
        model = make_pipeline(FPCATransformer(method=method), LinearRegression())
        result = cross_validate(model, X, y, cv=[(train, test)], return_estimator=True)
        # Leaving out doubted values regroups a batch, and with that its rounding errors.
        return [result["estimator"][0][0].transform(X.select(own)) for own in parts]

    parts = curves.subjects[:46], curves.subjects[46:]
    before, after = features(curves), features(hdfda.Curves.from_long(table))
    assert_array_equal(before[0], after[0])
    assert (before[1] != after[1]).all()


def test_a_fitted_transformer_holds_no_held_out_observation(curves):
    saved = pickle.dumps(FPCATransformer(**QUICK).fit(curves.by_subject().iloc[:30]))
    assert curves.values[0].tobytes() in saved
    assert curves.values[-1].tobytes() not in saved


def test_every_form_of_X_gives_the_same_folds():
    rng = np.random.default_rng(0)
    times = np.linspace(0, 5, 9) ** 2
    levels = rng.normal(size=(40, 2, 1))
    values = levels + 0.1 * rng.normal(size=(40, 2, 9))
    values[rng.random(values.shape) < 0.2] = np.nan
    curves, y = hdfda.Curves.from_array(values, times), levels[:, 0, 0]
    folds = ShuffleSplit(2, test_size=10, random_state=0)  # its rows are not in order
    expected = cross_val_score(pipeline(), curves, y, cv=folds)
    assert expected.min() > 0.9
    for X in (values, curves.by_subject(), curves.by_subject().to_frame()):
        assert_allclose(cross_val_score(pipeline(times=times), X, y, cv=folds), expected)


def test_a_search_survives_new_times_and_changing_widths(curves, y):
    grid = {"fpcatransformer__n_components": [1, 0.9, None]}
    search = GridSearchCV(pipeline(), grid, cv=4, error_score="raise").fit(curves, y)
    assert search.best_score_ > 0.6
    fitted = cross_validate(pipeline(), curves, y, cv=4, return_estimator=True)["estimator"]
    assert len({len(own[0].get_feature_names_out()) for own in fitted}) > 1
    with pytest.raises(hdfda.DataError, match="outside the fitted domain"):
        cross_val_score(pipeline(outside="error"), curves, y, cv=4, error_score="raise")


def test_curves_stand_beside_covariates(curves, y):
    table = pd.DataFrame({"age": np.arange(60.0)}, curves.subjects).iloc[::-1]
    table = table.assign(curves=curves.by_subject())
    steps = [("fpca", FPCATransformer(1, **QUICK), "curves"), ("rest", "passthrough", ["age"])]
    features = ColumnTransformer(steps).set_output(transform="pandas").fit_transform(table)
    assert list(features) == ["fpca__0_pc1", "fpca__1_pc1", "fpca__2_pc1", "rest__age"]
    assert abs(features["fpca__0_pc1"].corr(y)) > 0.8


def test_repeated_and_pooled_rows_keep_their_places(curves):
    transformer = FPCATransformer(**QUICK).fit(curves)
    scores, rows = transformer.transform(curves), [7, 3, 7, 50]
    assert_allclose(transformer.transform([curves[i] for i in rows]), scores[rows])
    late, early = curves.select(curves.subjects[30:]), curves.select(curves.subjects[:30])
    pooled = pd.concat([late.by_subject(), early.by_subject()])
    assert_allclose(transformer.transform(pooled), np.roll(scores, 30, axis=0))


def test_a_subject_without_observations_scores_zero():
    values = np.random.default_rng(0).normal(size=(20, 1, 1)) + np.zeros(5)
    values[0] = np.nan
    curves = hdfda.Curves.from_array(values, range(5))
    assert not FPCATransformer(**QUICK).fit(curves).transform([curves[0]]).any()


def test_cloning_and_pickling(curves):
    transformer = FPCATransformer(2, **QUICK).fit(curves)
    restored, X = pickle.loads(pickle.dumps((transformer, curves.by_subject())))
    assert_array_equal(restored.transform(X), transformer.transform(curves))
    assert clone(transformer).get_params() == transformer.get_params()
    with pytest.raises(NotFittedError):
        clone(transformer).transform(curves)


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_estimators_overwrite_params",
        "check_fit_idempotent",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_set_output_transform_pandas",
    ],
)
def test_scikit_learns_own_checks(check):
    getattr(estimator_checks, check)("FPCATransformer", FPCATransformer(**QUICK))


def test_mistakes_are_named(curves, y):
    rows, fitted = curves.by_subject(), FPCATransformer(**QUICK).fit(curves)
    renamed = replace(curves, variables=pd.Index(list("abc")))
    array = np.random.default_rng(0).normal(size=(20, 2, 5))
    mistakes = {
        "in the order of X": lambda: pipeline().fit(curves, y.iloc[::-1]),
        "Row nobody of X has no curves": lambda: fitted.transform(rows.reindex(["s0", "nobody"])),
        "Row none of X has no curves": lambda: fitted.transform(rows.reindex(["none", "s0"])),
        "X must be Curves": lambda: fitted.transform(rows.to_frame().assign(age=1)),
        "Select the same": lambda: fitted.transform([curves[0], renamed[1]]),
        "one sequence": lambda: FPCATransformer(times=array[:, 0]).fit(array),
        "training rows had": lambda: clone(fitted).fit(array).transform(array[:, 1:]),
        "Unknown method": lambda: FPCATransformer(method="joint").fit(curves),
        "curves.select": lambda: curves["s0"],
    }
    for message, mistake in mistakes.items():
        with pytest.raises(hdfda.HdfdaError, match=message):
            mistake()


def numbered(curves, ids):
    return replace(curves, subjects=pd.Index(ids, name="subject"))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.random.default_rng(0).permutation(np.arange(201, 261))),
        pd.Index([*range(202, 261), 999]),
        pd.Index([*range(202, 261), 999], name="id"),
        pd.Index(range(260, 200, -1)).astype(str),
    ],
)
def test_an_outcome_of_other_subjects_is_refused(curves, index):
    curves, y = numbered(curves, range(201, 261)), pd.Series(0.0, index)
    for X, own in [(curves, y), (curves.by_subject().iloc[20:], y.iloc[20:])]:
        with pytest.raises(hdfda.DataError, match="in the order of X"):
            FPCATransformer().fit(X, own)


@pytest.mark.parametrize(
    ("ids", "index"),
    [
        (range(60), np.random.default_rng(0).permutation(60)),
        (range(1, 61), range(60)),
        (range(1, 61), pd.RangeIndex(60, name="row")),
        (range(1, 61), np.random.default_rng(0).permutation(60)),
        (range(1, 61), range(0, 360, 6)),
        (range(1, 61), np.delete(np.arange(61), 7)[::-1]),
        (np.delete(np.arange(1, 62), 7), np.random.default_rng(0).permutation(61)[1:]),
        (range(201, 261), range(200, 260)),
        (range(201, 261), pd.Index(range(201, 261)).astype(str)),
    ],
)
def test_row_numbers_are_not_taken_for_subjects(curves, ids, index):
    rows, y = list(numbered(curves, ids).by_subject()), pd.Series(0.0, index)
    for fold in [
        np.arange(60),
        *(train for train, _ in ShuffleSplit(30, test_size=0.5, random_state=0).split(y)),
    ]:
        curves_of_rows([rows[i] for i in fold], y=y.iloc[fold])


def test_times_that_would_be_taken_for_others_are_refused():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 5)), columns=list("abcde"))
    fitted = FPCATransformer(**QUICK).fit(table)
    assert_array_equal(fitted.transform(table), fitted.transform(table.to_numpy().tolist()))
    for X in (table.iloc[:, 1:], table.iloc[:, ::-1], table.to_numpy()[:, 1:].tolist()):
        with pytest.raises(hdfda.DataError, match="training rows had"):
            fitted.transform(X)


@pytest.mark.filterwarnings("error::hdfda.HdfdaWarning")
@pytest.mark.parametrize("outside", ["clip", "drop"])
def test_another_clock_is_warned_of_but_not_a_fold(curves, outside):
    fitted = FPCATransformer(outside=outside, **QUICK).fit(curves.by_subject().iloc[:5])
    fitted.transform(curves)
    for times in (24 * curves.times, curves.times + 1000):
        with pytest.warns(hdfda.HdfdaWarning, match="time unit and origin"):
            fitted.transform(replace(curves, times=times))


def test_a_bootstrap_sample_fits_alike_in_any_order(curves):
    rows = curves.by_subject().sample(frac=1, replace=True, random_state=0)
    one, other = (FPCATransformer(2, bins=21).fit(X) for X in (rows, rows.iloc[::-1]))
    assert_array_equal(one.transform(curves), other.transform(curves))
    assert len(one.model_.fit.covariance.source.bins) == 21


def test_importing_hdfda_leaves_scikit_learn_alone():
    code = "import sys, hdfda.api; sys.exit('sklearn' in sys.modules or 'skfda' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
