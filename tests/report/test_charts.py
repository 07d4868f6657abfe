import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves
from PIL import ImageColor

import hdfda
from hdfda import plotting
from hdfda.report import cards, charts, diagrams
from hdfda.report.data import by_time
from hdfda.report.sheets import poster, sheet
from hdfda.report.thresholding import thresholding_section

GRID = np.linspace(0, 1, 11)


def cards_of(pca, hide_subjects=False):
    bands = pca.model.mean_bands(times=pca.grid) if pca.model else pca.fit.mean_bands()
    made = cards.Cards(pca, bands, hide_subjects)
    return [made[j] for j in range(len(pca))]


def heights(chart, style):
    """The values that the marks of a style stand for."""
    places = np.vstack([mark.places for mark in chart.marks if mark.style.startswith(style)])
    return np.interp(places[:, 1], (0, charts.HEIGHT), chart.frame.up[::-1])


def where(image, colour, tolerance=0):
    """The rows and columns of the pixels of a colour."""
    return np.nonzero(abs(np.array(image) - ImageColor.getrgb(colour)).max(axis=2) <= tolerance)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (2450000, 1), (-3, 1e-9), (1e6, 1e6)])
def test_a_tick_stands_where_its_text_says(origin, unit):
    frame = charts.Frame.around(origin + unit * GRID, origin + unit * GRID)
    for axis, ticks in enumerate(frame.ticks):
        places, texts = zip(*ticks, strict=True)
        values = np.array(texts, dtype=float)
        assert len(set(texts)) == len(texts) >= 2
        assert abs(frame.mark("fit", values, values).places[:, axis] - places).max() <= 1


def test_a_sheet_has_time_across_and_values_up():
    frame = charts.Frame.around(GRID, GRID)
    image = sheet([("$a^$\n", charts.Chart(frame, [frame.mark("fit", GRID, GRID)]))], "time")
    assert np.corrcoef(where(image, charts.STYLES["fit"].colour, 20))[0, 1] < -0.99


def test_a_surface_has_its_rows_up_the_page():
    values = np.zeros((11, 11))
    values[8:, :3] = 1  # late for the rows, and early for the columns
    image = sheet([("", charts.surface(GRID, values)._replace(notes=[]))], "time")
    rows, columns = where(image, charts.STYLES["positive"].colour)
    assert 0 < rows.max() < image.height / 2
    assert columns.max() < image.width / 2


def test_every_observation_is_drawn_or_counted():
    values = np.random.default_rng(0).normal(size=(10, 1, 3000)) + np.arange(10)[:, None, None]
    values[0, 0, :3] = 100
    curves = hdfda.Curves.from_array(values, np.arange(3000.0))
    pca = hdfda.fpca(hdfda.smooth(curves, 900, 900, bins=101), refine=False)  # none is left out
    (card,) = cards_of(pca)
    assert card["means"].notes == [(None, "2,000 points drawn; 3 off scale")]
    assert len(card["means"].marks[0].places) == 2000
    assert sum(len(mark.places) for mark in card["fitted"].marks if "seen" in mark.style) <= 2000


def test_hidden_subjects_do_not_set_the_axis():
    values = np.random.default_rng(0).normal(size=(60, 1, 5))
    values[0] += 5
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, range(5)), 2, 2), refine=False)
    (hidden,), (shown,) = cards_of(pca, hide_subjects=True), cards_of(pca)
    assert np.quantile(values, 0.9) < hidden["means"].frame.up[1] < 2.5 < shown["means"].frame.up[1]


@pytest.mark.parametrize(("share", "fewest"), [(0.25, 10), (0.1, 20)])
def test_quantile_bands_are_of_periods_with_enough_subjects(share, fewest):
    table = ragged_curves(n=60, variables=["a"]).to_long()
    table["time"] = np.where(table["subject"] < 5, 3.0, (table["time"] > 0.5) * 1.0)
    sample = hdfda.Curves.from_long(table).sample(0)
    drawn = cards.quantile_band(sample, np.array([0.0, 3.0]), share, fewest)
    expected = table.query("time < 3").groupby("time")["value"].quantile([share, 1 - share])
    np.testing.assert_allclose(drawn.T, expected.unstack().reset_index())


def test_a_component_is_drawn_as_the_mean_plus_and_minus_its_standard_deviation():
    pca = hdfda.fpca(hdfda.smooth(ragged_curves(n=60, variables=["a"]), 0.3, 0.3), 2, refine=False)
    (own,), (card,) = pca, cards_of(pca)
    for k in (0, 1):
        chart, step = card[f"mode{k + 1}"], np.sqrt(own.eigenvalues[k]) * own.eigenfunctions[k]
        for style, sign in [("high", 1), ("fit", 0), ("low", -1)]:
            ends = heights(chart, style)[[0, -1]] - (own.mean + sign * step)[[0, -1]]
            assert abs(ends).max() < np.ptp(chart.frame.up) / 400


def test_a_mean_is_dotted_once_most_subjects_have_left():
    values = np.random.default_rng(0).normal(size=(30, 1, 11))
    values[:16, :, 5:] = np.nan
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, GRID), 0.3, 0.3), refine=False)
    marks = {
        mark.style: mark.places[:, 0] / charts.WIDTH for mark in cards_of(pca)[0]["means"].marks
    }
    for solid in ("fit", "band"):
        assert marks[solid].max() == marks[f"{solid}-late"].min() == 0.4


@pytest.mark.parametrize("count", [10, 25, 64, 73, 130, 256])
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_a_regular_schedule_shows_no_spikes(count, jitter):
    times = np.arange(count) + jitter * np.random.default_rng(0).uniform(-1, 1, (200, count))
    chart = by_time(*np.unique(1990 + times / 3, return_counts=True))
    bars = heights(chart, "bars")
    assert bars[bars > 0].min() > 0.9 * bars.max()
    assert bars.max() == pytest.approx(200 * (count / 50 if count > 100 else 1), rel=0.06)


def test_a_heap_and_a_gap_in_the_times_still_show():
    times, tallies = np.delete(np.arange(200.0), slice(100, 150)), np.full(150, 10)
    tallies[20] = 400
    (mark,) = (chart := by_time(times, tallies)).marks
    x, bars = (
        np.interp(mark.places[:, 0], (0, charts.WIDTH), chart.frame.across),
        heights(chart, "b"),
    )
    assert abs(x[bars.argmax()] - 20) < 5
    assert not bars[(x > 106) & (x < 144)].any()


def test_a_heat_map_is_signed_and_clustered():
    rng, loadings = np.random.default_rng(0), np.array([1, -1, 1, -1, 1, -1.0])
    values = rng.normal(size=(60, 1, 1)) * loadings[:, None] + 0.3 * rng.normal(size=(60, 6, 4))
    fit = hdfda.smooth(hdfda.Curves.from_array(values, range(4)), 1, 1, grid=7)
    section = thresholding_section(hdfda.threshold(fit, level=1))
    diagram, edges = (section.chapter.values[name] for name in ("diagram", "edges"))
    assert len(edges) == 15
    assert (edges["sign"] == loadings[edges["variable_1"]] * loadings[edges["variable_2"]]).all()
    sides = loadings[[name.position for name in diagram.names[::2]]]
    assert np.count_nonzero(np.diff(sides)) == 1
    red, _, blue = np.array(diagram.image.convert("RGB"), dtype=int)[::8, ::8].T
    assert (np.sign(np.round((red - blue) / 10)) == np.outer(sides, sides) - np.eye(6)).all()
    file = section.figures["threshold"]()
    assert all(len(where(file, colour, 40)[0]) > 5000 for colour in ("#67001f", "#053061"))


def test_of_many_variables_those_of_the_strongest_pairs_are_drawn():
    pairs = pd.DataFrame(
        {"variable_1": np.arange(199, 0, -2), "variable_2": np.arange(198, -1, -2)}
    )
    drawn, listed = diagrams.most_linked(pd.RangeIndex(200), pairs)
    assert drawn.tolist() == list(range(136, 200))
    assert listed.equals(pairs[:32])
    nothing = np.empty((0, 0))
    for empty in (diagrams.heat_map([], [], nothing), diagrams.network([], [], nothing, nothing)):
        assert len(where(poster(empty, "No link"), "#55616d", 40)[0])


def test_a_surface_on_an_uneven_grid_is_drawn_to_scale():
    grid = np.array([0, 0.01, 0.02, 0.03, 1])
    uneven = np.array(charts.surface(grid, np.outer(grid, grid)).image).astype(int)
    even = np.linspace(0, 1, len(uneven))
    assert abs(uneven - np.array(charts.surface(even, np.outer(even, even)).image)).max() <= 1


def test_long_times_have_room():
    (left, text), (right, _) = charts.Frame.around(1.7e9 + 1000 * GRID, GRID).ticks[0]
    assert right - left > 22 * len(text)


def test_a_mean_is_solid_and_has_a_band_only_where_it_was_measured():
    table = ragged_curves(n=60, variables=["a", "b"]).to_long()
    curves = hdfda.Curves.from_long(table.query("variable == 'a' or time < 0.5"))
    pca = hdfda.fpca(hdfda.smooth(curves), refine=False)
    card = cards_of(pca)[1]
    ends = {mark.style: mark.places[:, 0].max() / charts.WIDTH for mark in card["means"].marks}
    assert ends["band"] <= ends["fit"] < 0.55 < ends["fit-late"]
    assert sheet([("b", card["means"])], "time")


def test_the_fitted_curves_of_a_yes_or_no_are_probabilities():
    rng, times = np.random.default_rng(0), np.linspace(-1, 1, 9)
    latent = 3 * rng.normal(size=(80, 1, 1)) + 4 * rng.normal(size=(80, 1, 1)) * times
    values = 1.0 * (latent + rng.normal(size=latent.shape) > 0)
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, times)))
    (own,), (card,) = pca, cards_of(pca)
    assert abs(own.mean + own.scores @ own.eigenfunctions - 0.5).max() > 0.52
    assert 0.45 < abs(heights(card["fitted"], "curve") - 0.5).max() < 0.505
    lowest = plotting.typical_subjects(own.scores[:, 0], np.ones(80))[0]
    assert abs(heights(card["fitted"], "curve0") - pca.reconstruct()[lowest, 0]).max() < 0.002


def test_counts_are_drawn_at_the_average_depth():
    rng = np.random.default_rng(0)
    reads = rng.choice([1000, 9000], size=(20, 6))
    values = np.stack([rng.poisson(0.1 * reads), reads], axis=1)
    curves = hdfda.Curves.from_array(values, range(6), variables=["taxon", "reads"])
    pca = hdfda.fpca(hdfda.fit(curves, depth="reads"))
    drawn = heights(cards_of(pca)[list(pca.variables).index("taxon")]["means"], "dots")
    assert abs(drawn / (0.1 * reads.mean()) - 1).max() < 0.4
