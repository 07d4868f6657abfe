"""What a model says of its own accuracy, and of each variable, can be believed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import brier_score_loss, roc_auc_score

import hdfda
from hdfda.regression import measures


def components(values):
    curves = hdfda.Curves.from_array(values, np.linspace(0, 1, values.shape[2]))
    return hdfda.fpca(hdfda.smooth(curves, 0.5, 0.5, grid=11), 2, refine=False)


def lines(rng, n, p):
    """Levels and slopes of shape (n, p), and noisy values at six times."""
    level, slope = rng.normal(size=(2, n, p))
    values = level[..., None] + slope[..., None] * np.linspace(-1, 1, 6)
    return level, slope, values + rng.normal(0, 0.5, values.shape)


@pytest.mark.slow
def test_random_labels_give_chance_and_usually_no_variable():
    rng = np.random.default_rng(0)
    pca = components(lines(rng, 20, 60)[2])
    models = [hdfda.discriminant(pca, pd.Series(rng.permutation(20) % 2)) for _ in range(8)]
    rows = pd.DataFrame([own.performance().loc["roc_area", "curves"] for own in models])
    assert abs(rows["estimate"].mean() - 0.5) < 0.07
    assert rows.eval("lower <= 0.5 <= upper").sum() >= 7
    assert sum(len(own.selected) == 0 for own in models) >= 6
    assert abs(np.mean([own.accuracies[0] for own in models]) - 0.5) < 0.07


def test_a_fold_s_outcomes_do_not_reach_its_own_predictions():
    rng = np.random.default_rng(0)
    level, _, values = lines(rng, 60, 5)
    pca, y = components(values), pd.Series(level[:, 0] + rng.normal(size=60))
    first = hdfda.regress(pca, y).held_out()
    # Each moves almost to the next larger outcome, so the folds stay the same.
    gaps, own = y.sort_values().diff(-1).fillna(-9), first["fold"] == 9
    second = hdfda.regress(pca, y - 0.99 * gaps * own).held_out()
    assert second["fold"].equals(first["fold"])
    change = abs(second["predicted"] - first["predicted"])
    assert change[own].max() < 0.25 * change[~own].max()


def test_trials_of_a_person_stay_in_one_fold():
    rng = np.random.default_rng(0)
    person = pd.Series(np.arange(100) // 5)
    pca = components(lines(rng, 20, 12)[2][person] + rng.normal(0, 0.3, (100, 12, 6)))
    labels = pd.Series(rng.permutation(20)[person] % 2)
    assert hdfda.discriminant(pca, labels).accuracies[0] > 0.85  # it knows the persons again
    model = hdfda.discriminant(pca, labels, groups=person)
    assert (model.held_out()["fold"].groupby(person).nunique() == 1).all()
    area = model.performance().loc["roc_area", "curves"]
    assert area["lower"] < 0.35 < 0.65 < area["upper"]


def test_being_recorded_is_told_apart_from_the_values():
    rng = np.random.default_rng(0)
    level, _, values = lines(rng, 400, 3)
    is_ordered = rng.uniform(size=400) < 0.5
    values[~is_ordered, 1] = np.nan
    labels = pd.Series(level[:, 0] + 2 * is_ordered - 1 > rng.logistic(size=400))
    model = hdfda.discriminant(components(values), labels)
    assert model.summary().index[0] == 0
    assert model.importance[1] < 0.1 < 0.7 < model.recording[1]
    assert "for being recorded: 1" in repr(model)
    bands = model.coefficient_bands().set_index("variable").eval("lower < 0 < upper")
    assert bands[1].all()
    assert not bands[0].all()
    absent = model.scalar_effects().query("effect == 'absent'").iloc[0]
    assert absent["lower"] < -2 < absent["upper"] < -1


def test_a_rare_outcome_is_ranked_and_calibrated():
    rng = np.random.default_rng(0)
    level, _, values = lines(rng, 1500, 3)
    labels = pd.Series(1.5 * level[:, 0] - 3.6 > rng.logistic(size=1500))
    model = hdfda.discriminant(components(values), labels)
    table, held = model.performance(), model.held_out()
    areas = [
        roc_auc_score(own["observed"], own["probability_True"]) for _, own in held.groupby("fold")
    ]
    assert table.loc[("roc_area", "curves"), "estimate"] == pytest.approx(np.mean(areas), abs=2e-3)
    assert table.loc[("roc_area", "covariates"), "estimate"] == 0.5
    assert_allclose(
        table.loc[("brier", "curves"), "estimate"],
        brier_score_loss(labels, held["probability_True"]),
    )
    assert table.loc[("brier", "covariates"), "difference_upper"] < 0
    assert model.predict_proba()[True].mean() == pytest.approx(labels.mean(), rel=0.01)
    assert model.calibration().eval("lower < predicted < upper").sum() >= 4
    assert "ROC area" in repr(model)
    assert "right" not in repr(model)


@pytest.mark.slow
def test_bands_hold_a_shrunken_function():
    rng = np.random.default_rng(0)
    pca, held, widths = components(lines(rng, 80, 3)[2]), [], []
    weights = np.array([0.5, -0.3])
    truth, signal = weights @ pca[0].eigenfunctions, pca[0].scores @ weights
    for _ in range(40):
        model = hdfda.regress(pca, pd.Series(signal + rng.normal(size=80)), penalty=0.2)
        band = model.coefficient_bands(0)
        held.append(((band["lower"] <= truth) & (truth <= band["upper"])).all())
        widths.append((band["upper"] - band["lower"]).mean())
    assert np.mean(held) >= 0.875
    assert np.mean(widths) < 1.3


@pytest.mark.parametrize("measure", [*measures.OF_CHANCES, measures.r_squared])
def test_an_influence_gives_the_spread_of_its_measure(measure):
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        chance = rng.beta(1, 3, 300)
        observed = (rng.uniform(size=300) < chance) * 1.0
        task = measures.Task(observed, np.ones(300), np.arange(300) % 5, np.arange(300), {})
        estimate, influence = measure(task, chance)
        found.append((estimate, np.linalg.norm(influence)))
    estimates, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.12)
