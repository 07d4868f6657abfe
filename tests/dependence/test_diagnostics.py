import numpy as np
import pandas as pd
import pytest

import hdfda
from hdfda import copied_variables, subject_groups

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module")
def table():
    return hdfda.datasets.pbcseq().to_long()


def with_copy(table, change, rows=slice(None)):
    copy = table[table["variable"] == "bili"].iloc[rows].assign(variable="total")
    return hdfda.Curves.from_long(pd.concat([table, copy.assign(value=change(copy["value"]))]))


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 3)])
@pytest.mark.parametrize("change", [np.array, np.log, np.negative, lambda x: np.round(17.1 * x)])
def test_a_copy_is_found_on_any_scale_and_with_gaps(table, change, rows):
    assert copied_variables(with_copy(table, change, rows)) == (("bili", "total"),)


def test_close_relatives_and_chance_agreement_are_no_copies(table):
    rng = np.random.default_rng(0)
    assert not copied_variables(with_copy(table, lambda x: x * rng.lognormal(0, 0.02, len(x))))
    rare = np.zeros((50, 2, 4))
    rare[:2, :, 0] = 1
    assert not copied_variables(hdfda.Curves.from_array(rare, np.arange(4.0)))


def test_each_copy_is_named_once_also_with_repeats_at_a_visit():
    values = np.random.default_rng(0).normal(size=(20, 2, 4))[:, [0, 1, 0, 0, 1]]
    curves = hdfda.Curves.from_array(values, np.array([0.0, 0, 1, 2]))
    assert copied_variables(curves) == ((0, 2), (0, 3), (1, 4))


def test_thresholding_names_a_copy_and_remembers_it(table, tmp_path):
    sparse = hdfda.threshold(hdfda.smooth(with_copy(table, np.array), grid=7))
    hdfda.save_model(sparse, tmp_path / "pairs.hdfda")
    assert "'total' is a copy of 'bili'" in repr(hdfda.load(tmp_path / "pairs.hdfda"))


def test_tcell_falls_into_its_two_experiments():
    curves = hdfda.datasets.tcell()
    groups = subject_groups(curves)
    assert list(groups) == list(groups.index.str.startswith("e10"))
    assert "fall into groups of 34 and 10" in repr(hdfda.threshold(hdfda.smooth(curves, grid=5)))


@pytest.mark.parametrize(
    "observe",
    [np.exp, lambda x: np.maximum(np.exp(x) - 1.5, 0), lambda x: np.floor(np.exp(x)), np.sign],
    ids=["lognormal", "zeros", "counts", "binary"],
)
@pytest.mark.parametrize("n", [30, 1000])
def test_one_skewed_population_is_not_split(observe, n):
    for rng in map(np.random.default_rng, range(10)):
        latent = (
            rng.normal(size=(n, 1, 1)) + rng.normal(size=(n, 6, 1)) + rng.normal(size=(n, 6, 4))
        )
        values = np.where(rng.uniform(size=(n, 6, 1)) < 0.2, np.nan, observe(latent))
        assert subject_groups(hdfda.Curves.from_array(values, np.arange(4.0))) is None


@pytest.mark.parametrize("shifted", [1, 2])
def test_groups_count_if_they_differ_in_several_variables(shifted):
    rng, second = np.random.default_rng(0), np.arange(200) < 70
    values = rng.normal(size=(200, 3, 1)) + 0.5 * rng.normal(size=(200, 3, 4))
    values[second, :shifted] += 8
    groups = subject_groups(hdfda.Curves.from_array(values, np.arange(4.0)))
    assert groups is None if shifted == 1 else list(groups) == list(second)
