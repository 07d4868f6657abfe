"""Conversion from scikit-fda, against the package itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline

import hdfda
from hdfda import FPCATransformer, from_skfda

skfda = pytest.importorskip("skfda", reason="scikit-fda is not installed")


def cells(curves):
    return {tuple(row[:3]): row[3] for row in curves.to_long().itertuples(index=False)}


def test_a_vector_valued_grid_keeps_its_values_and_names():
    values, times = np.arange(24.0).reshape(3, 4, 2), [0, 1, 5, 6]
    subjects, variables = ["c", "a", "b"], ["y", "x"]
    values[0, 1, 0] = np.nan
    grid = skfda.FDataGrid(
        values, times, sample_names=subjects, coordinate_names=variables, argument_names=["age"]
    )
    expected = {
        (subjects[i], variables[j], times[t]): value
        for (i, t, j), value in np.ndenumerate(values)
        if not np.isnan(value)
    }
    curves = from_skfda(grid)
    assert cells(curves) == expected
    assert curves.history.columns["time"] == "age"
    assert not curves.dropped


def test_irregular_data_match_scikit_fdas_own_grid():
    rng = np.random.default_rng(0)
    data = skfda.FDataIrregular([0, 3, 4], rng.random(9), rng.normal(size=(9, 2)))
    curves = from_skfda(data)
    assert curves.counts.tolist() == [[3, 3], [1, 1], [5, 5]]
    assert cells(curves) == cells(from_skfda(data.to_grid()))
    assert cells(curves)[1, 1, data[1].points.item()] == data[1].values[0, 1]


def test_several_data_sets_become_variables():
    grid = skfda.FDataGrid(np.ones((2, 3, 2)), [0, 1, 2], coordinate_names=["x", "y"])
    irregular = skfda.FDataIrregular([0, 1], [0.5, 0.2, 0.7], [7, 8, 9])
    curves = from_skfda({"hip": grid, "dose": irregular}, subjects=[20, 10])
    assert curves.variables.tolist() == ["dose", "hip_x", "hip_y"]
    assert curves.counts.tolist() == [[2, 3, 3], [1, 3, 3]]
    assert cells(curves)[20, "dose", 0.5] == 7
    assert from_skfda([grid, irregular]).variables.tolist() == [0, 1, 2]


def test_components_agree_with_scikit_fdas_on_clean_curves():
    from skfda.preprocessing.dim_reduction import FPCA

    times = np.linspace(0, 1, 51)
    truth = hdfda.simulate(80, 1, 2, seed=0).trajectories(times)[:, 0]
    data = skfda.FDataGrid(truth, times)
    theirs = FPCA(n_components=2).fit_transform(data)
    # scikit-fda does not smooth, so its counterpart is the textbook method at narrow bandwidths.
    narrow = {"mean_bandwidth": 0.01, "covariance_bandwidth": 0.01}
    ours = FPCATransformer(2, scores="trapezoid", refine=False, **narrow).fit_transform(data)
    assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=0.02)


@pytest.mark.parametrize("irregular", [False, True])
def test_scikit_learn_splits_the_data_themselves(irregular):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=30)
    names = [f"s{i}" for i in rng.permutation(30)]
    values = levels[:, None] + 0.1 * rng.normal(size=(30, 6))
    data = skfda.FDataGrid(values, range(6), sample_names=names)
    data = skfda.FDataIrregular.from_fdatagrid(data) if irregular else data
    model = make_pipeline(FPCATransformer(1), LinearRegression())
    folds = ShuffleSplit(2, test_size=10, random_state=0)
    assert cross_val_score(model, data, levels, cv=folds).min() > 0.95


def test_the_transformer_minds_sample_names_and_coordinates():
    values = np.random.default_rng(0).normal(size=(20, 1, 2)) + np.zeros((5, 1))
    names = [f"s{i}" for i in range(20, 0, -1)]
    data, y = skfda.FDataGrid(values, range(5), sample_names=names), pd.Series(0.0, names)
    transformer = FPCATransformer(1).set_output(transform="pandas")
    assert list(transformer.fit_transform(data, y).index) == names
    with pytest.raises(hdfda.DataError, match="1 variable, but the training rows had 2"):
        transformer.transform(data.coordinates[0])
    with pytest.raises(hdfda.DataError, match="in the order of X"):
        transformer.fit(data[:12], y.sort_index().iloc[:12])


def test_what_cannot_be_converted_is_refused():
    grid = skfda.FDataGrid(np.eye(3), sample_names=list("abc"))
    refused = [
        ("to_grid", grid.to_basis(skfda.representation.basis.MonomialBasis(n_basis=2))),
        ("not a DataFrame", pd.DataFrame()),
        ("2 arguments", skfda.FDataGrid(np.ones((2, 3, 4)), [range(3), range(4)])),
        ("same samples", [grid, grid[:2]]),
        ("same samples", [grid, grid[::-1]]),
        ("at least one", []),
    ]
    for message, data in refused:
        with pytest.raises(hdfda.DataError, match=message):
            from_skfda(data)
