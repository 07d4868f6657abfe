"""Every result prints, shows in a notebook and plots itself, in the data's own terms."""

import io
import json
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from results import ANALYSES, sample_results

import hdfda
from hdfda import plotting
from hdfda.interop.kinds import KINDS, class_of
from hdfda.results.base import Result
from r_compat.result import Comparison

HOSTILE = "<b>$a_$&"
OVER_TIME = {
    "curves", "smooth", "smooth by theory", "covariance", "fpca", "textbook fpca", "components",
    "multivariate_fpca", "sparse_fpca", "regress", "discriminant", "thresholded covariance",
    "definite covariance", "common component", "latent fpca",
    *(name for name in ANALYSES if "model" in name and "joint" not in name),
}  # fmt: skip
NAMES = OVER_TIME | set(ANALYSES) - {"regime"} | {
    "graph", "simulation", "factor simulation",
    "graph simulation", "sparse simulation", "study", "r comparison",
}  # fmt: skip


@pytest.fixture(scope="module")
def results():
    table = hdfda.simulate(40, 3, 6, rho=0.9, seed=0).curves.to_long()
    table = table.assign(
        variable=HOSTILE + table["variable"].astype(str), value=np.exp(table.value)
    )
    table = table.rename(columns={"time": "age"})
    found = sample_results(hdfda.read(table, time="age", time_unit="years").log())
    names = found["curves"].variables
    rows = {"variable": names, "other": None, "quantity": "mean", "verdict": "agree"}
    table = pd.DataFrame(rows | {"difference": np.nan})
    return found | {
        "components": found["fpca"][names[0]],
        "common component": found["threshold with a factor"].common,
        "graph": found["graphical_lasso_path"][0],
        "r comparison": Comparison(table, found["curves"].subjects, names, "0.6.0", ()),
    }


def test_the_sample_has_every_kind_of_result(results):
    kinds = {cls for cls in map(class_of, KINDS) if issubclass(cls, Result)}
    public = {getattr(hdfda, name) for name in hdfda.__all__}
    assert {cls for cls in public if isinstance(cls, type) and hasattr(cls, "plot")} <= {
        base for cls in kinds for base in cls.__mro__
    }
    assert kinds <= {type(results[name]) for name in [*NAMES, "joint fpca of version 2"]}


def test_the_sample_has_every_stored_kind(results, tmp_path):
    hdfda.save([own for name, own in results.items() if name != "r comparison"], tmp_path / "all")
    with zipfile.ZipFile(tmp_path / "all") as file:
        stored = {entry["kind"] for entry in json.loads(file.read("hdfda.json"))["objects"]}
    assert set(KINDS) <= stored


@pytest.mark.parametrize("name", sorted(NAMES))
def test_a_result_prints_shows_and_plots(results, name, tmp_path):
    result = results[name]
    assert len(repr(result).splitlines()) <= 10
    assert "array(" not in repr(result)

    page = ElementTree.fromstring(result._repr_html_())
    assert page.find(".//b") is None
    assert page.find(".//strong").text == repr(result).splitlines()[0]

    if name != "r comparison":  # what was saved keeps its labels; a part needs its whole
        hdfda.save([result, results["fpca"], results["threshold with a factor"]], tmp_path / "r")
        result = result if name == "definite covariance" else hdfda.load(tmp_path / "r")[0]
    figure, ax = pyplot.subplots()
    assert result.plot(ax=ax) in (ax, figure)
    assert pyplot.get_fignums() == [figure.number]
    assert ax.has_data() or name == "r comparison"
    assert not ax.axison or (ax.get_xlabel() and ax.get_ylabel())
    if name in OVER_TIME:
        assert ax.get_xlabel() == "age (years)"
        words = [ax.get_title(), *(text.get_text() for text in ax.get_yticklabels())]
        assert any(word.startswith(f"log {HOSTILE}") for word in words)
    for own in (figure, result.plot().figure):
        own.savefig(io.BytesIO(), dpi=20)  # "$a_$" as mathematics would raise here


@pytest.mark.parametrize(
    ("column", "options", "label"),
    [
        ("visit", {}, "visit"),
        ("day", {}, "day"),
        ("Time (h)", {}, "Time (h)"),
        ("day", {"time_unit": "weeks"}, "time (weeks)"),
        ("day", {"origin": "first_visit"}, "days since each subject's first visit"),
    ],
)
def test_the_time_axis_has_the_unit_that_its_numbers_are_in(column, options, label):
    table = pd.DataFrame({"subject": [1, 1, 2, 2], column: [0, 7, 1, 8], "x": [1, 2, 3, 5]})
    curves = hdfda.read(table, time=column, **options)
    assert curves.time_label == label
    assert "rescaled" in curves.rescale_time().time_label
    assert hdfda.Curves.from_wide(table, time=column).time_label == column


def test_a_summary_says_that_times_were_binned(results):
    assert "binned on 21 points" in repr(results["binned fpca"].fit)
    assert "binned" not in repr(results["smooth"])


def test_pairs_are_counted_alike_in_chunks(pbcseq, monkeypatch):
    monkeypatch.setattr("hdfda.smoothing.covariance._ROWS_AT_ONCE", 3)
    covariance, everything = hdfda.smooth(pbcseq, "theory", "theory").covariance, np.arange(7)
    counts, drop = covariance.source.pairs(everything, everything)
    assert_array_equal(covariance.counts, counts, strict=True)
    assert_array_equal(covariance.drops_same_visit, drop & ~np.eye(7, dtype=bool))


def test_views_stay_short_with_many_variables():
    curves = hdfda.Curves.from_array(np.arange(20_000.0).reshape(2, 5000, 2), [0, 1])
    assert len(repr(curves)) < 500
    assert len(curves._repr_html_()) < 4000
    assert "5,000 rows" in curves._repr_html_()
    figure = curves.plot()
    assert len(figure.axes) == plotting.MOST_PANELS
    assert "20 of 5,000" in figure.get_supxlabel()


def test_a_sheet_hides_only_the_axes_that_a_neighbour_repeats():
    def draw(end, ax):
        plotting.panel(ax, "", "time", "size").plot([0, end], [0, 1])

    axes = plotting.each(draw, [1, 1, 2, 1, 1, 1], None, None).axes
    assert [ax.xaxis.get_visible() for ax in axes] == [False, False, True, True, True, True]
    assert [ax.yaxis.get_visible() for ax in axes] == [True, False, False, True, False, False]


def test_curves_are_summed_up_and_drawn_as_they_are(pbcseq):
    values = np.array([[[1, 5], [np.nan] * 2, [np.nan, 2]], [[-1, 0], [np.nan] * 2, [np.nan] * 2]])
    curves = hdfda.Curves.from_array(values, [3, 4])
    expected = [[2, 4, 3, 4, -1, 5], [0, 0, *[np.nan] * 4], [1, 1, 4, 4, 2, 2]]
    assert_array_equal(curves.summary(), expected)
    assert curves.plot().axes[1].texts[0].get_text() == "never observed"
    own = pbcseq.select([7], ["bili"]).to_long()[["time", "value"]]
    assert_array_equal(pbcseq.plot("bili", subjects=[7]).axes[0].lines[-1].get_xydata(), own)
    assert re.search(r"1 subject, 1 variable,", repr(pbcseq.select([7], ["bili"])))


def test_a_selection_of_times_keeps_every_subject_and_the_labels(pbcseq):
    late = pbcseq.log("bili").select(variables=["bili", "chol"], times=(365, 730))
    table = (
        pbcseq.log("bili").to_long().query("variable in ['bili', 'chol'] and 365 <= time <= 730")
    )
    pd.testing.assert_frame_equal(late.to_long(), table.reset_index(drop=True))
    assert late.subjects.equals(pbcseq.subjects)
    assert late.label("bili") == "log bili"
    for times, message in [(730, "first and a last"), ((0, None), "number"), ((9, 1), "empty")]:
        with pytest.raises(hdfda.HdfdaError, match=message):
            pbcseq.select(times=times)


def test_a_large_heat_map_keeps_a_lone_pair():
    values = np.zeros((1001, 1001))
    values[1000, 4] = -2
    (image,) = plotting.heat_map(None, values, range(1001), "", "").images
    cells, (left, right, _, _) = image.get_array(), image.get_extent()
    width = (right - left) / len(cells)
    assert len(cells) <= 500
    assert cells[int(1000 // width), int(4 // width)] == cells.sum() == -2


def test_a_component_of_one_variable_fills_its_panel(results):
    ax = hdfda.sparse_fpca(results["fpca"], selection=1).plot(1).axes[0]
    heights = ax.collections[0].get_coordinates()[..., 1]
    assert (heights.max(), heights.min()) == ax.get_ylim()


def test_scores_are_grouped_by_label(results):
    joint = results["multivariate_fpca"]
    groups = pd.Series(
        np.where(joint.scores.to_numpy()[:, 0] > 0, "up", "down"), joint.subjects
    ).iloc[::-1]
    down, up = joint.plot_scores(groups=groups).lines
    assert_allclose(up.get_xydata(), joint.scores.to_numpy()[joint.scores.to_numpy()[:, 0] > 0, :2])
    assert (down.get_xdata() <= 0).all()
    with pytest.raises(hdfda.LabelError, match="no entry"):
        joint.plot_scores(groups=groups.iloc[1:])
    with pytest.raises(hdfda.HdfdaError, match="qcut"):
        joint.plot_scores(groups=joint.transform()["pc1"])


def test_advice_has_the_standard_errors_of_repeated_plans(results):
    rng, n = np.random.default_rng(0), np.array([40, 80])
    shape = 30, 2, 2, 1, 3
    plans = [
        replace(results["plan"], n=n, T=n // 8, squared_errors=rng.gamma(8, size=shape)).advice()
        for _ in range(150)
    ]
    table = pd.concat(plans)
    for kind in ("subjects", "visits"):
        assert_allclose(table[f"{kind}_se"].mean(), table[f"twice_the_{kind}"].std(), rtol=0.1)
