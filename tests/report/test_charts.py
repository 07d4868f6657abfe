import numpy as np
import pytest
from designs import ragged_curves
from PIL import ImageColor

import hdfda
from hdfda.report import cards, charts
from hdfda.report.sheets import sheet

GRID = np.linspace(0, 1, 11)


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
    values[0, 0, :3] = 1e6
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, np.arange(3000.0))), refine=False)
    (card,) = cards.cards(pca, pca.fit.mean_bands(), hide_subjects=False)
    assert card["means"].notes == [(None, "2,000 points drawn; 3 off scale")]
    assert len(card["means"].marks[0].places) == 2000
    assert sum(len(mark.places) for mark in card["fitted"].marks if "seen" in mark.style) <= 2000


def test_hidden_subjects_do_not_set_the_axis():
    pca = hdfda.fpca(hdfda.smooth(ragged_curves(n=60, variables=["a"])))
    bands = pca.fit.mean_bands()
    low, high = cards.cards(pca, bands, hide_subjects=True)[0]["means"].frame.up
    assert low <= pca.fit.mean.min() < pca.fit.mean.max() <= high
    assert high - low < 1.5 * (bands["upper"].max() - bands["lower"].min())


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
    card = cards.cards(pca, pca.fit.mean_bands(), hide_subjects=False)[1]
    ends = {mark.style: mark.places[:, 0].max() / charts.WIDTH for mark in card["means"].marks}
    assert ends["band"] <= ends["fit"] < 0.55 < ends["after0"]
    assert sheet([("b", card["means"])], "time")
