import numpy as np
import pytest
from designs import ragged_curves
from PIL import ImageColor

import hdfda
from hdfda import plotting
from hdfda.report import cards, charts
from hdfda.report.sheets import sheet

GRID = np.linspace(0, 1, 11)


def cards_of(pca, hide_subjects=False):
    bands = pca.model.mean_bands(times=pca.grid) if pca.model else pca.fit.mean_bands()
    return cards.cards(pca, bands, pca.reconstruct(), hide_subjects)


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
    pca = hdfda.fpca(hdfda.smooth(ragged_curves(n=60, variables=["a"])))
    bands = pca.model.mean_bands(times=pca.grid)
    low, high = cards_of(pca, hide_subjects=True)[0]["means"].frame.up
    assert low <= pca.mean.min() < pca.mean.max() <= high
    assert high - low < 1.5 * (bands["upper"].max() - bands["lower"].min())


def test_quartiles_are_of_periods_with_ten_subjects():
    table = ragged_curves(n=60, variables=["a"]).to_long()
    table["time"] = np.where(table["subject"] < 5, 3.0, (table["time"] > 0.5) * 1.0)
    drawn = cards._quartiles(hdfda.Curves.from_long(table).sample(0), np.array([0.0, 3.0]))
    expected = table.query("time < 3").groupby("time")["value"].quantile([0.25, 0.75]).unstack()
    np.testing.assert_allclose(drawn.T, expected.reset_index())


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
    assert ends["band"] <= ends["fit"] < 0.55 < ends["after0"]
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
