"""A model that is saved without its subjects scores as before, and holds nothing of them."""

import dataclasses
import io
import json
import math
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table, with_awkward_variables
from results import ANALYSES, ages, assert_identical, for_new_subjects, stored_joint_fpca

import hdfda
from hdfda.cli import main
from hdfda.interop import sharing
from hdfda.interop.kinds import class_of

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")

NO_MODELS = ("comparison", "curves", "regime", "covariance", "plan")
MODELS = [name for name in ANALYSES if name not in NO_MODELS]


def fitted(n):
    pca = hdfda.fpca(hdfda.smooth(ragged_curves(n=n, variables=["a", "b"]), grid=7))
    return {name: ANALYSES[name](pca) for name in MODELS}


def reloaded(result, path):
    hdfda.save_model(result, path)
    return hdfda.load(path)


def stored(path):
    """The text of a saved file, each array in it, and all its numbers."""
    with zipfile.ZipFile(path) as archive:
        text, *entries = (archive.read(name) for name in archive.namelist())
    arrays, numbers = [np.load(io.BytesIO(own)) for own in entries], []
    parts = []  # small arrays are stored end to end, which hides their shapes

    def note_part(node):
        if "part" in node:
            entry, start, _, *shape = node["part"]
            parts.append(arrays[entry][start : start + math.prod(shape)].reshape(shape))

    json.loads(text, parse_float=lambda own: numbers.append(float(own)), object_hook=note_part)
    floats = [own.ravel() for own in arrays if own.dtype.kind == "f"]
    words = " ".join(
        [text.decode(), *(str(own.tolist()) for own in arrays if own.dtype.kind == "U")]
    )
    return words, arrays + parts, np.concatenate([numbers, *floats])


def found(values, numbers):
    """Those of the `values` that are among the `numbers`, to nine digits."""
    numbers, values = np.sort(numbers[np.isfinite(numbers)]), np.unique(values)
    reach = 1e-9 * abs(values)
    return values[
        numbers.searchsorted(values + reach, "right") > numbers.searchsorted(values - reach)
    ]


@pytest.fixture(scope="module")
def whole():
    with warnings.catch_warnings(action="ignore", category=hdfda.HdfdaWarning):
        return fitted(23)


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_prints_and_scores_as_the_whole_result(whole, name, tmp_path):
    result, new = whole[name], ragged_curves(1, 8, ["a", "b"]).select(times=(0.01, 0.99))
    loaded = reloaded(result, tmp_path / "model")
    assert type(loaded) is type(result)
    assert repr(loaded) == repr(result)
    assert loaded._repr_html_()
    if "graph" not in name:  # a graph scores nobody
        assert_identical(hdfda.read(new.to_long(), like=loaded).values, new.values)
    if isinstance(result, hdfda.Model):
        own, at = result.curves, result.curves.to_long()
        table = ages(own.subjects) if result.design else None
        assert_identical(*(m.predict(at, own, covariates=table) for m in (loaded, result)))
        assert_identical(loaded.summary(), result.summary())
    else:
        assert_identical(for_new_subjects(loaded, new), for_new_subjects(result, new))
    hdfda.save(pickle.loads(pickle.dumps(loaded)), tmp_path / "again")
    assert repr(hdfda.load(tmp_path / "again")) == repr(result)


def test_what_needs_the_subjects_says_so(whole, tmp_path):
    loaded = reloaded(whole, tmp_path / "all")
    pca = loaded["fpca"]
    for ask in [
        lambda: pca.scores,
        lambda: pca.subjects,
        lambda: pca["a"].scores,
        lambda: pca.fit.covariance["a", "b"],
        lambda: hdfda.fpca(loaded["model"]),
        lambda: hdfda.threshold(pca.fit),
        lambda: hdfda.graphical_lasso(pca),
        pca.outliers,
        pca.plot_fitted,
        loaded["model"].mean_bands,
        loaded["multivariate_fpca"].transform,
        loaded["regress"].held_out,
        loaded["threshold with a factor"].common.factor_table,
    ]:
        with pytest.raises(hdfda.NoSubjectsError, match=r"hdfda\.save wrote"):
            ask()
    assert_identical(loaded["threshold"].at(0.5).table(), whole["threshold"].at(0.5).table())
    assert_identical(loaded["graphical_lasso"].table(), whole["graphical_lasso"].table())


@pytest.mark.slow
def test_no_stored_kind_holds_an_observation_or_grows_with_the_subjects(tmp_path, monkeypatch):
    # More data can support more knots, up to a limit. With this one, both sizes reach it.
    monkeypatch.setattr("hdfda.model.bases._MOST_PIECES", 8)
    sizes = []
    for results in (fitted(23), fitted(233)):
        hdfda.save_model([results, stored_joint_fpca()], tmp_path / "all")
        text, arrays, numbers = stored(tmp_path / "all")
        curves = results["fpca"].fit.curves
        assert {entry["kind"] for entry in json.loads(text)["objects"]} >= set(sharing.SHARED)
        assert not [own.shape for own in arrays if len(curves) > 200 and len(curves) in own.shape]
        assert not len(found(curves.values, numbers))
        assert not len(found(curves.times[(curves.times > 0) & (curves.times < 1)], numbers))
        sizes.append((tmp_path / "all").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_the_search_for_leaks_finds_them_in_a_whole_result(whole, tmp_path):
    hdfda.save(whole["fpca"], tmp_path / "all")
    _, arrays, numbers = stored(tmp_path / "all")
    curves = whole["fpca"].fit.curves
    assert any(len(curves) in own.shape for own in arrays)
    assert len(found(curves.values, numbers)) == len(curves.values)


def test_a_field_that_is_not_listed_is_withheld(whole, tmp_path, monkeypatch):
    names = tuple(name for name in sharing.SHARED["graph"] if name != "adjacency")
    monkeypatch.setitem(sharing.SHARED, "graph", names)
    with pytest.raises(hdfda.NoSubjectsError):
        reloaded(whole["graphical_lasso"], tmp_path / "graph").edges()
    assert "adjacency" not in stored(tmp_path / "graph")[0]


def test_only_these_withheld_fields_read_as_their_defaults():
    """Such a field gives no error, so it must be one that scoring new subjects does not read."""
    silent = {
        f"{kind}: {field.name}"
        for kind, names in sharing.SHARED.items()
        for field in dataclasses.fields(class_of(kind))
        if field.name not in names and field.default is not dataclasses.MISSING
    }
    assert silent == {
        "curves: censored", "curves: replicate", "history: notes", "screening: reasons",
        "smoothed: left_out", "smoothed: own_visits", "design: keys", "design: clusters",
    }  # fmt: skip


@pytest.mark.parametrize("result", [ragged_curves(n=3), pd.DataFrame({"id": [1]}), [np.ones(2)]])
def test_what_is_no_model_is_refused(result, tmp_path):
    with pytest.raises(hdfda.HdfdaError, match="Give a fitted model"):
        hdfda.save_model(result, tmp_path / "model")


def test_a_formula_keeps_its_levels_and_scaling_only(tmp_path):
    curves = ragged_curves(n=40, variables=["a"])
    table = ages(curves.subjects).assign(site=np.resize([3, 3, 7, 5, 5], len(curves)))
    table = table.assign(
        dose=2 + np.sin(np.arange(len(curves))), sex=table["sex"].astype("category")
    )
    formula = "scale(age):sex + C(site) + log(dose)"
    model = hdfda.fit(curves, formula, table)
    loaded = reloaded(model, tmp_path / "model")
    assert not len(found(table[["age", "dose"]][1:], stored(tmp_path / "model")[2]))

    from formulaic import model_matrix

    plain = np.asarray(model_matrix(formula, table))[:, 1:]
    columns = loaded.design.rows(table, curves.select(subjects=curves.subjects[:2]))[0][:, 1:]
    np.testing.assert_allclose(columns, ((plain - plain.mean(0)) / plain.std(0))[:2])
    with pytest.raises(hdfda.HdfdaError, match="needs covariates"):
        loaded.predict(curves.to_long(), curves)


def test_replicates_and_awkward_variables_score_alike(tmp_path):
    table = with_awkward_variables(ragged_table(variables=["a"]))
    table["trial"] = "VIAL" + (table.index % 2).astype(str)
    curves = hdfda.read(table)
    for refine in (True, False):
        pca = hdfda.fpca(hdfda.smooth(curves, grid=7), refine=refine)
        loaded = reloaded(pca, tmp_path / "model")
        assert "VIAL" not in stored(tmp_path / "model")[0]
        new = hdfda.read(table, like=loaded)
        assert_identical(for_new_subjects(loaded, new), for_new_subjects(pca, curves))


@pytest.mark.parametrize("family", ["continuous", "gaussian", "count"])
def test_the_greatest_value_does_not_set_a_node(family):
    """A node that followed it would give it away, even if it were not equal to it."""
    table, nodes = ragged_table(n=60, variables=["a"]), set()
    values = np.round(50 * np.exp(table["value"] / 2))
    for top in values.max() + np.array([101, 102, 103]):
        sample = hdfda.Curves.from_long(
            table.assign(value=values.replace(values.max(), top))
        ).sample(0)
        own = hdfda.model.families.FAMILIES[family].of(sample)
        ends = own.ends(sample, 1.0)
        nodes.add(own.nodes(np.sort(ends[np.isfinite(ends)]))[-1])
        assert top <= max(nodes) < 1.2 * top
    assert len(nodes) < 3


def test_no_planted_id_value_outcome_or_path_is_in_a_shared_file(tmp_path, capsys):
    table = ragged_table(n=40)
    table["value"] = 100 * np.exp(table["value"] / 3)
    high, low, error = table.index[table["variable"] == "a"][[3, 40, 70]]
    table.loc[[high, low, error], "value"] = planted = [377.7319, 11.13579, 987654.3]
    table["subject"] = "SECRET" + table["subject"].astype(str)
    table.loc[0, "subject"] = "secret0"  # a warning names this one
    ids = table["subject"].unique()
    outcomes = pd.DataFrame({"subject": ids, "y": 500 + 99 * np.sin(np.arange(len(ids)) + 1)})
    outcomes = outcomes.assign(sex=np.resize(["f", "m"], len(ids)), age=outcomes["y"] ** 2 % 61)
    data, known, out = tmp_path / "secret.csv", tmp_path / "secret_outcomes.csv", tmp_path / "out"
    table.to_csv(data, index=False)
    outcomes.to_csv(known, index=False)
    options = "--joint --sparse --factors 1 --regress y --classify sex --covariates age"
    options += " --family c=count --grid 11"  # c is refused, with an example
    command = ["analyze", str(data), "--outcomes", str(known), "--out", str(out)]
    assert main([*command, *options.split()]) == 0

    advice = " ".join(capsys.readouterr().out.split("\n\n")[-1].split())
    named = {word.strip(",.") for word in advice.split()}
    models = {"model", "joint", "sparse", "threshold", "graph", "regression", "discriminant"}
    assert {path.stem for path in out.glob("*.hdfda") if path.name not in named} == models
    assert "report.html" not in named
    assert {"subjects_fitted.png", "subjects_joint_scores.png"} <= named
    private = np.hstack([table["value"], outcomes["y"], outcomes["age"]])
    for path in out.iterdir():
        if path.suffix == ".hdfda":
            text, _, numbers = stored(path)
            is_private = len(found(private, numbers)) > 0
        else:
            text = path.read_text(encoding="utf-8") if path.suffix != ".png" else ""
            is_private = any(f"{value:.6g}" in text for value in planted if path.suffix == ".html")
        is_private |= "secret" in text.lower() or str(tmp_path) in text
        assert is_private == (path.name in named) or path.suffix == ".png", path.name
    page = (out / "report.html").read_text(encoding="utf-8")
    assert 'class="spread" d="m' in page
    assert not any(mark in page for mark in ('class="dots"', 'class="seen', "their first scores"))

    figure = ["--out", str(tmp_path / "figure.png"), "--dpi", "30"]
    assert main(["plot", str(out), "joint_scores", *figure]) == 0
    (out / "subjects.hdfda").unlink()
    for kind in ("threshold", "graph", "joint_eigenfunctions", "covariances", "discriminant"):
        assert main(["plot", str(out), kind, *figure]) == 0
    assert main(["plot", str(out), "means", *figure]) == 2
    assert "Put back the subjects.hdfda" in capsys.readouterr().err


def test_a_band_does_not_end_at_the_greatest_value():
    values = np.exp(np.random.default_rng(0).normal(size=(8, 4)) / 4)
    values[0] = 9.87654
    fit = hdfda.smooth(hdfda.Curves.from_array(values, np.arange(4.0)), 1.0, 1.0, grid=4)
    upper = fit.mean_bands(level=0.9)["upper"].to_numpy()
    assert not len(found([9.87654], upper))
