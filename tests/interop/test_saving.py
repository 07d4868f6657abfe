import datetime
import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow
import pytest
from designs import ragged_curves, ragged_table, with_awkward_variables
from results import ANALYSES, assert_identical, for_new_subjects, members

import hdfda


@pytest.fixture(scope="module")
def pca():
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table(n=30)))
    return hdfda.fpca(hdfda.smooth(curves, grid=15))


@pytest.fixture
def path(tmp_path):
    hdfda.save(ragged_curves(n=3), tmp_path / "saved.hdfda")
    return tmp_path / "saved.hdfda"


def reloaded(result, path):
    hdfda.save(result, path)
    return hdfda.load(path)


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries.pop("hdfda.json"))
    change(manifest, entries)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {"hdfda.json": json.dumps(manifest), **entries}.items():
            archive.writestr(name, content)


@pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")
@pytest.mark.parametrize("name", ANALYSES)
def test_a_loaded_result_answers_exactly_as_before(pca, path, name):
    result = ANALYSES[name](pca)
    loaded, new = reloaded(result, path), ragged_curves(seed=1, n=7)
    assert_identical(members(result), members(loaded))
    assert_identical(for_new_subjects(result, new), for_new_subjects(loaded, new))
    assert repr(loaded) == repr(result) or name == "regime"


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7"],
        [2**40, -1],
        [0.5, 1.0],
        [1, "1"],
        [True, False],
        [("site", 1), ("site", 2)],
        ["=1+1", "\u03b2\n\U0001f600"],
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        pd.date_range("2024", periods=2),
        pd.interval_range(0.5, periods=2, closed="left"),
        pd.date_range("2024", periods=2, tz="Europe/Paris"),
    ],
)
def test_labels_keep_their_type(path, labels):
    curves = hdfda.Curves.from_array(np.ones((2, 2, 1)), [0], labels, labels)
    assert_identical(curves, reloaded(curves, path))


def test_tables_and_collections_keep_their_types(path):
    table = pd.DataFrame(
        {
            "text": ["a", None],
            "mixed": [1, "b"],
            "count": pd.array([1, None], "Int64"),
            "grade": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "band": pd.cut([1, 9], [0, 5, np.inf]),
            0: [np.nan, -np.inf],
        },
        pd.MultiIndex.from_tuples([("x", 1), ("x", 2)], names=["site", None]),
    )
    empty = table.reset_index(drop=True).iloc[:0, :0]
    whole = {"table": table, 3: [table["grade"], empty, (None, np.inf, np.int8(2))]}
    assert_identical(whole, reloaded(whole, path))


def test_small_arrays_share_an_entry_and_keep_their_shape_and_order(path):
    block = np.arange(24.0).reshape(2, 3, 4)
    small = [block, block.T, block[:, ::2], block[:0], block[0, :0], np.array(7.0), block[0] > 3]
    arrays = [*small, np.array(["a", "bcd"]), np.arange(5000.0).reshape(50, 100).T]
    loaded = reloaded(arrays, path)
    assert_identical(loaded, arrays)
    assert [own.flags.fnc for own in loaded] == [own.flags.fnc for own in arrays]
    assert len(zipfile.ZipFile(path).namelist()) == 5  # the manifest, three types, the large one


def test_what_is_shared_is_stored_once_and_the_bytes_repeat(pca, path):
    hdfda.save(pca, path)
    alone = path.read_bytes()
    first, second = reloaded([pca, pca.fit], path)
    assert first.fit is second
    assert not second.mean.flags.writeable
    assert path.stat().st_size < len(alone) + 100
    hdfda.save(pca, path)
    assert path.read_bytes() == alone


def test_damage_anywhere_is_an_error_or_harmless(path):
    whole, curves = path.read_bytes(), hdfda.load(path)
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(hdfda.DataError, match="damaged"):
            hdfda.load(path)
    refusals = 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_identical(hdfda.load(path), curves)
        except hdfda.DataError:
            refusals += 1
    assert refusals > len(whole) / 7 / 2


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda manifest, _: manifest.update(version=manifest["version"] + 1, root={}))
    with pytest.raises(hdfda.DataError, match=r"newer hdfda.*Upgrade"):
        hdfda.load(path)


def test_only_listed_kinds_and_plain_arrays_are_loaded(path):
    whole = path.read_bytes()
    entry = {"kind": "builtins:dict", "fields": {}}
    rewrite(path, lambda manifest, _: manifest["objects"].append(entry))
    with pytest.raises(hdfda.DataError, match="builtins:dict"):
        hdfda.load(path)
    path.write_bytes(whole)
    np.save(pickled := io.BytesIO(), np.array([1, "a"], dtype=object))
    rewrite(path, lambda _, entries: entries.update({"arrays/0.npy": pickled.getvalue()}))
    with pytest.raises(hdfda.DataError, match="allow_pickle"):
        hdfda.load(path)


def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(path, pca, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(hdfda.HdfdaError, match="Cannot save a function"):
        hdfda.save([pca, reloaded], path)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        hdfda.save(pca, path)
    assert [own.read_bytes() for own in path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    "store",
    [
        lambda labels: pd.arrays.ArrowExtensionArray(pyarrow.array(labels).dictionary_encode()),
        lambda labels: pd.arrays.SparseArray(labels, fill_value=1),
    ],
)
def test_classes_of_a_type_that_pandas_cannot_rebuild_from_its_name(pca, tmp_path, store):
    classes = pd.Series(store(np.arange(len(pca.subjects)) % 2), pca.subjects)
    model = hdfda.discriminant(pca, classes)
    again = reloaded(model, tmp_path / "model.hdfda")
    assert again.predict(pca.fit.curves).tolist() == model.predict(pca.fit.curves).tolist()


def test_half_precision(tmp_path):
    assert reloaded(pd.Series([1.5], dtype="float16"), tmp_path / "x.hdfda").tolist() == [1.5]


def test_only_a_saved_file_is_replaced(tmp_path, pca):
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(hdfda.HdfdaError, match="did not save it"):
        hdfda.save(pca, tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "mine"
    hdfda.save(pca, tmp_path / "model.bin")
    assert isinstance(reloaded(pca.fit, tmp_path / "model.bin"), hdfda.Smoothed)
    with pytest.raises(hdfda.HdfdaError, match="No such file"):
        hdfda.save(pca, tmp_path / "absent" / "model.hdfda")
    with pytest.raises(hdfda.DataError, match="No such file"):
        hdfda.load(tmp_path / "absent.hdfda")


def test_new_curves_without_the_models_logarithms_get_a_warning(pbcseq):
    curves = pbcseq.select(variables=["albumin", "bili"])
    pca = hdfda.fpca(hdfda.smooth(curves.log("bili"), 500, 1000), refine=False)
    with pytest.warns(hdfda.HdfdaWarning, match="has 'bili' on the log scale"):
        pca.transform(curves)
    with warnings.catch_warnings(action="error"):
        pca.transform(curves.log("bili"))
        pca.transform(curves.select(variables=["albumin"]))
