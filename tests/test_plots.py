"""What plots and summaries say is true of the data, and can be read."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import hdfda
from hdfda import plotting
from hdfda.plotting.network import network


@pytest.fixture(scope="module")
def fit():
    """No subject has both 0 and 1, variable 2 starts at time 6, and 3 is constant."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 1, 1)) + 0.3 * rng.normal(size=(40, 5, 11))
    values[:20, 0] = values[20:, 1] = values[:, 2, :6] = np.nan
    values[:, 3] = 1
    return hdfda.smooth(hdfda.Curves.from_array(values, range(11)), "theory", "theory", grid=11)


@pytest.fixture(scope="module")
def pca(fit):
    return hdfda.fpca(fit, 2, refine=False)


def words(owner):
    return [text.get_text() for text in owner.texts]


def box(artist):
    artist.figure.draw_without_rendering()
    return artist.get_window_extent()


def test_derived_surfaces_keep_their_marks(fit, tmp_path):
    definite = hdfda.threshold(fit).covariance.positive_semidefinite()
    hdfda.save([hdfda.threshold(fit, n_factors=1), definite], tmp_path / "r")
    with_factor, saved = hdfda.load(tmp_path / "r")
    for surfaces in (definite, with_factor.common):
        assert words(surfaces.plot(0, 1)) == ["not estimable"]
        assert words(surfaces.plot(3, 4)) == ["constant"]
        assert surfaces.plot(4).has_data()
    assert words(saved.plot(3, 4)) == ["constant or not estimable"]


def test_only_subjects_that_were_given_are_named(fit, pca):
    joint = hdfda.multivariate_fpca(pca)
    for plot in (fit.curves.plot, pca.plot_fitted, joint.plot_fitted):
        key, none = (ax.get_legend() for ax in plot([4, 2], subjects=[7, 3]).axes)
        assert (words(key), none) == (["7", "3"], None)
        assert plot(4).axes[0].get_legend() is None
    line = joint.plot_fitted(4, subjects=[7]).axes[0].lines[1]
    assert_allclose(line.get_ydata(), joint.reconstruct()[7, 4])


def test_a_mean_claims_nothing_where_its_variable_was_not_measured(fit):
    (ax,) = fit.plot(2).axes
    (solid,) = (line for line in ax.lines if line.get_linestyle() == "-")
    (band,) = ax.collections[0].get_paths()
    assert solid.get_xdata().min() == band.vertices[:, 0].min() == 6
    assert [text.get_position()[0] for text in ax.texts if "n = " in text.get_text()] == [6]


def test_a_mean_is_dotted_once_most_subjects_have_left():
    subject, times = np.arange(5).repeat(2), np.array([0, 2, 0, 3, 0, 4, 0, 9, 0, 10.0])
    grid = np.arange(11.0)
    for owners, end in [(subject, 4), (np.arange(10), 10)]:  # the second are each sampled once
        (ax,) = plotting.panels(1, 1)
        plotting.mean_over_points(ax, grid, grid, np.array([grid, grid]), times, times, owners)
        (solid,) = (line for line in ax.lines if line.get_linestyle() == "-")
        assert solid.get_xdata().max() == end


def test_a_long_status_stays_clear_of_the_title_of_a_network():
    names, notes = [f"a rather long name {i}" for i in range(24)], ["no variation between subjects"]
    (ax,) = plotting.panels(1, 1, (3.3, 3.3))
    ax = network(ax, "a title as wide as the circle", names, np.zeros((24, 24)), notes * 24)
    title = box(ax.title)
    assert not any(text.get_window_extent().overlaps(title) for text in ax.texts)


def test_the_axis_holds_a_rare_count_but_not_an_entry_error():
    rare, spread = np.append(np.zeros(200), 3), np.append(np.linspace(0, 1, 200), 99)
    assert plotting.value_limits(rare, np.array([0.01]))[1] > 3
    assert plotting.value_limits(spread, np.array([0.5]))[1] < 2


def test_an_uneven_grid_is_drawn_by_its_times(fit):
    grid, (left, right) = np.array([0, 0.1, 0.2, 0.3, 9]), plotting.panels(1, 2)
    plotting.follow_up(left, 0, grid, lambda times: (9 - times).astype(int))
    assert words(left) == ["n = 9", "6", "3", "0"]
    plotting.surface(right, grid, np.eye(5))
    assert right.get_xlim() == right.get_ylim() == (0, 9)


def test_summaries_are_readable_for_any_origin_and_count(fit):
    curves = hdfda.Curves.from_array(np.eye(3)[:, :2], [1.7e9 + 1, 1.7e9 + 99.5])
    assert "at times 1700000001 to 1700000099.5\n" in repr(curves)
    assert "<td>1700000099.5</td>" in curves._repr_html_()
    assert "  2 points a curve" in repr(curves)
    one = hdfda.smooth(fit.curves.select(variables=[4]), "theory", "theory")
    assert "  1 component a variable" in repr(hdfda.fpca(one, 1, refine=False))


def test_numbers_that_name_variables_are_not_read_as_values(fit, pca):
    assert fit.covariance.plot(1).get_title() == "variable 1"
    ax, bar = hdfda.sparse_fpca(pca, selection=1).plot(1).axes
    assert ax.get_yticklabels()[0].get_text().endswith(" (100%)")
    assert box(bar.yaxis.label).height < box(bar).height


def test_an_axis_label_clears_the_title_of_an_empty_panel(fit):
    above, _, _, below, _ = fit.covariance.plot_marginals([0, 1, 2, 3, 4]).axes
    assert not box(above.xaxis.label).overlaps(box(below.title))


def test_a_key_stays_inside_a_narrow_panel(pca):
    with pyplot.rc_context({"font.size": 9}):
        (ax,) = plotting.panels(1, 1, (1.7, 1.4))
        pca.plot(4, ax=ax)
        assert box(ax).x0 - 1 <= box(ax.get_legend()).x0 < box(ax.get_legend()).x1 <= box(ax).x1


@pytest.mark.parametrize("count", [4, 12])
def test_node_names_follow_the_font_size_beside_a_long_one(count):
    names = ["x" * 28, *"abcdefghijk"][:count]
    with pyplot.rc_context({"font.size": 14}):
        texts = network(None, "", names, np.zeros((count, count)), [""] * count).texts
    sizes = {text.get_text(): text.get_size() for text in texts}
    assert sizes.pop(names[0]) < 11 < min(sizes.values())


def test_long_names_leave_no_node_of_a_middling_network_unnamed():
    names = [f"a rather long name {i}" for i in range(100)]
    assert len(network(None, "", names, np.zeros((100, 100)), [""] * 100).texts) == 100
