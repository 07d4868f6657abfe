"""The pages in a real browser: Chromium from the PATH, driven by Playwright."""

import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose
from PIL import Image

import hdfda
from hdfda.cli import main
from hdfda.report import subjects_page

LABELS = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }} &amp; </svg>"]
PHONE, LAPTOP = 360, 1366
A4_TEXT = round((210 - 2 * 12) / 25.4 * 96)  # in pixels, between the margins
TEXTBOOK = ["--textbook", "--mean-bandwidth", "0.2", "--covariance-bandwidth", "0.3"]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not os.environ.get("HDFDA_REQUIRE_CHROMIUM"):
        pytest.importorskip("playwright")
        if chromium is None:
            pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    assert chromium
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a report. Any request for another file, error or dialog fails the test."""
    faults, pages = [], []

    def open_page(path, width=LAPTOP, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda own: own.url.startswith(path.as_uri()) or faults.append(own.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def report_of(table, path, *options):
    table.to_csv(path, index=False)
    assert main(["analyze", str(path), "--out", str(path.parent / "out"), *options]) == 0
    return path.parent / "out" / "report.html"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    table = with_awkward_variables(ragged_table(n=40, variables=[*LABELS, "W" * 90]))
    table["subject"] = "</script>#" + table["subject"].astype(str)
    table.loc[table.index[table["variable"] == LABELS[0]][-1], "value"] = 999
    return report_of(
        table, tmp_path_factory.mktemp("awkward") / "<b>&lt;.csv", "--joint", "--show-subjects"
    )


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Sixty genes, each linked to the next, of which the first twenty rise."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(60, 61, 1))
    values = levels[:, 1:] + levels[:, :-1] + 0.3 * rng.normal(size=(60, 60, 4))
    values[:, :20] += np.arange(4)
    names = [f"gene{j}" if j else "a gene with a rather long name" for j in range(60)]
    table = hdfda.Curves.from_array(values, np.arange(4) / 3, variables=names).to_long()
    options = [*TEXTBOOK, "--grid", "7", "--threshold-level", "2", "--graph-edges", "40"]
    return report_of(table, tmp_path_factory.mktemp("many") / "genes.csv", *options)


def shown_names(page):
    return page.locator("article:visible h3").all_text_contents()


def least_text(page, within):
    """The size, in pixels as drawn, of the smallest text of the visible charts."""
    return page.locator(f"{within} svg:visible text").evaluate_all("""all => Math.min(...all.map(
        text => parseFloat(getComputedStyle(text).fontSize)
            * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)), all.length ? 99 : 0)""")


def points_along(path):
    """The x and the y of 201 even points of an SVG path."""
    return np.transpose(
        path.evaluate("""line => Array.from({length: 201}, (_, i) => {
            const point = line.getPointAtLength(line.getTotalLength() * i / 200);
            return [point.x, point.y];
        })""")
    )


def scale_of(chart):
    """The line from a height in a chart to a value, as its ticks say."""
    ticks = chart.locator(".up text").evaluate_all(
        "all => all.map(t => [+t.getAttribute('y'), +t.textContent])"
    )
    return np.polyfit(*np.transpose(ticks), 1)


def test_labels_stay_text(visit, awkward):
    page = visit(awkward)
    assert page.inner_text("h1") == "<b>&lt;.csv"
    assert set(LABELS) < set(shown_names(page))
    assert page.locator("script").count() == 2
    assert page.locator("b, [onerror]").count() == 0
    for label in LABELS:
        assert page.get_by_role("img", name=f"Mean of {label} over").count() == 1
    subjects = visit(awkward.with_name("subjects.html"))
    assert subjects.inner_text("#who") == "Subject </script>#0"
    assert set(LABELS) < set(subjects.locator("figcaption").all_text_contents())
    assert subjects.locator("b, [onerror]").count() == 0
    assert page.text_content("#python pre") == awkward.with_name("reproduce.py").read_text()


def test_every_picture_is_drawn_and_described_and_every_link_leads_somewhere(visit, awkward):
    page = visit(awkward)
    images = page.locator("img").evaluate_all("all => all.map(i => [i.naturalWidth, i.alt])")
    assert len(images) == 2
    assert all(width > 0 and alt for width, alt in images)
    assert page.locator("figure svg:not([role=img][aria-label])").count() == 0
    ids = page.locator("[id]").evaluate_all("all => all.map(own => '#' + own.id)")
    assert len(set(ids)) == len(ids)
    targets = page.locator("a, use").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert set(targets) <= set(ids)


def test_a_drawn_mean_reads_off_its_axis_as_the_fitted_one(visit, awkward):
    pca = hdfda.load(awkward.with_name("model.hdfda"))
    chart = visit(awkward).locator(f"#v{pca.variables.get_loc(LABELS[0])} .means svg")
    (x, y), scale = points_along(chart.locator(".fit")), scale_of(chart)
    expected = np.interp(pca.grid[0] + x / 660 * np.ptp(pca.grid), pca.grid, pca[LABELS[0]].mean)
    assert_allclose(np.polyval(scale, y), expected, atol=2 * abs(scale[0]))
    assert np.ptp(expected) > 40 * abs(scale[0])


@pytest.mark.parametrize("width", [PHONE, 800, LAPTOP])
def test_the_page_fits_the_screen(visit, awkward, width):
    page = visit(awkward, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert least_text(page, "article") >= 7.5
    page = visit(awkward.with_name("subjects.html"), width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert least_text(page, "#charts") >= 7.5


def test_print_has_the_content_without_the_controls(visit, awkward):
    page = visit(awkward, A4_TEXT)
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT
    assert page.locator("nav:visible, input:visible, button:not(.more):visible").count() == 0
    assert set(LABELS) < set(shown_names(page))


def test_a_variable_is_found_by_a_part_of_its_name_or_a_near_one(visit, many):
    page = visit(many)
    page.fill("#find", " GENE47")
    assert shown_names(page) == ["gene47"]
    page.select_option("#view", label="covariances")
    assert page.locator("article:visible svg:visible").count() == 1
    page.select_option("#view", label="all charts")
    page.fill("#find", "gene")
    assert len(shown_names(page)) == 12
    page.click("#more")
    assert len(shown_names(page)) == 60
    page.fill("#find", "gnee25")
    assert shown_names(page) == []
    page.locator("#count button").first.click()
    assert shown_names(page) == ["gene25"]
    page.click("#choices summary")
    page.click("#choices :text-is('gene50')")
    assert "gene50" in shown_names(page)


def test_lists_unfold(visit, many):
    page = visit(many)
    for names, count in [("#summary li:has-text('Also rising') a", 15), ("#graph tbody tr", 40)]:
        shown = page.locator(f"{names}:visible").count()
        page.locator(names.split()[0]).get_by_text(f"and {count - shown} more").first.click()
        assert shown < page.locator(f"{names}:visible").count() == count


def test_what_prints_is_what_the_summary_names_and_is_legible_on_a4(visit, many):
    page = visit(many, A4_TEXT)
    page.emulate_media(media="print")
    named = set(page.locator("#summary a[href^='#v']:visible bdi").all_text_contents())
    assert 5 < len(named) < 40
    assert set(shown_names(page)) == named
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT
    for part in ("article", "#threshold .diagram", "#graph .diagram"):
        assert least_text(page, part) * 72 / 96 >= 6
    assert page.locator("#threshold .diagram text").count() == 120


def test_on_a_phone_large_diagrams_give_way_to_lists_and_can_be_enlarged(visit, many):
    page = visit(many, PHONE)
    for part in ("#threshold", "#graph"):
        assert not page.is_visible(f"{part} .diagram svg")
        table = page.locator(f"{part} .table")
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
        page.click(f"{part} .diagram .enlarge")
        assert least_text(page, "dialog") >= 12
        page.keyboard.press("Escape")


def test_a_network_shows_the_neighbours_of_a_variable(visit, many):
    edges = pd.read_csv(many.with_name("graph_edges.csv"))[["variable_1", "variable_2"]]
    name = edges.stack().value_counts().index[0]
    near = set(edges[(edges == name).any(axis=1)].stack())
    page = visit(many)
    lit = page.locator("#graph text:not(.faded)")
    page.locator("#graph svg").get_by_text(name, exact=True).hover()
    assert set(lit.all_text_contents()) == near
    assert page.locator("#graph path:not(.node, .faded)").count() == len(near) - 1 > 1
    page.mouse.move(0, 0)
    assert lit.count() == 60
    page.select_option("#graph select", label=name)
    assert {own.split()[0] for own in page.inner_text("#graph output").split(", ")} == near - {name}


def test_every_figure_can_be_enlarged_and_saved(visit, awkward, tmp_path):
    page = visit(awkward)
    assert page.locator("figure").count() == page.locator("figure > .enlarge").count()

    def saved(figure, ending):
        page.locator(f"{figure} .enlarge").first.click()
        with page.expect_download() as download:
            page.click(f"dialog :text-is('Save {ending}')")
        page.click("dialog :text-is('Close')")
        return download.value.path()

    drawing = ElementTree.parse(saved(".named .means", "SVG")).getroot()
    assert all(part in "".join(drawing.itertext()) for part in ("Mean of", "time"))
    assert "rgb(0, 114, 178)" in {part.get("stroke") for part in drawing.iter()}
    for figure in (".named .means", "#threshold .diagram", "#joint .plot"):
        with Image.open(saved(figure, "PNG")) as image:
            assert image.width > 500
            assert np.ptp(np.array(image.convert("RGB")), axis=2).max() > 80  # it has colours


def test_without_scripts_every_variable_and_every_list_shows(visit, many):
    page = visit(many, java_script_enabled=False)
    assert page.locator("article:visible").count() == 60
    assert page.locator("#graph tbody tr:visible").count() == 40
    assert not page.is_visible("#finder")


def test_a_subject_is_found_and_drawn_as_the_model_predicts(visit, awkward):
    pca = hdfda.load(awkward.with_name("subjects.hdfda"))["model"]
    page = visit(awkward.with_name("subjects.html"))
    page.fill("#find", "</scirpt>#27")
    assert page.locator("#charts figure").count() == 0
    page.locator("#count button").first.click()
    subject = "</script>#27"
    chart = page.get_by_role("img", name=f"{LABELS[1]} of subject {subject}")
    scale, rows = scale_of(chart), pca.fit.curves.select([subject], [LABELS[1]]).to_long()
    dots = chart.locator(".observed").get_attribute("d").replace("h0", "").split("M")[1:]
    x, y = np.array([dot.split() for dot in dots], dtype=float).T
    assert_allclose(np.polyval(scale, y), rows["value"], atol=abs(scale[0]))
    assert_allclose(pca.grid[0] + x / 660 * np.ptp(pca.grid), rows["time"], atol=0.002)
    table = pca.predict(pd.DataFrame({"subject": subject, "variable": LABELS[1], "time": pca.grid}))
    for style, columns in [(".fit", ["fitted"]), (".band", ["lower", "upper"])]:
        x, y = points_along(chart.locator(style))
        is_inner, places = (x > 0.5) & (x < x.max() - 0.5), np.linspace(0, 660, len(table))
        errors = [abs(np.interp(x, places, table[own]) - np.polyval(scale, y)) for own in columns]
        assert np.min(errors, axis=0)[is_inner].max() < 2 * abs(scale[0])


def test_a_doubted_value_leads_to_its_subject(visit, awkward):
    (row,) = pd.read_csv(awkward.with_name("outliers.csv")).query("value == 999").itertuples()
    page = visit(awkward.with_name("subjects.html"))
    page.click("#values tr:has(td:text-is('999')) a")
    page.get_by_role("heading", name=f"Subject {row.subject}", exact=True).wait_for(timeout=10_000)
    assert page.locator("#charts figure").first.locator(".flagged").count() == 1


def test_the_page_of_subjects_is_bounded_and_says_what_it_leaves_out(visit, tmp_path, monkeypatch):
    limits = {"CURVES": 20, "VARIABLES": 2, "LISTED": 3, "DOTS": 400}
    for name, limit in limits.items():
        monkeypatch.setattr(subjects_page, f"_MOST_{name}", limit)
    table = hdfda.simulate(50, 3, 30, seed=0).curves.to_long()
    table["censored"] = -1 * (table.index % 30 == 0) * (table["subject"] == 47)
    table.loc[table.index[-1], "censored"] = 1
    pca = hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), 0.2, 0.3), refine=False)
    path = tmp_path / "subjects.html"
    text = subjects_page.render_subjects_page(pca, pca.spikes(), np.arange(3), None)
    path.write_text(text, "utf-8")
    page = visit(path)
    assert "10 of the 50 subjects and the 2 most telling of the 3" in page.inner_text("#cut")
    listed = page.inner_text("#values")
    assert "Only 3 of the 4" in listed
    assert listed.index("Above a limit") < listed.index("Below a limit")
    page.fill("#find", "47")
    assert page.locator("#charts small").all_text_contents() == ["1 point in 2 drawn"] * 2
    page.fill("#find", "1")
    assert "No subject that this page draws" in page.inner_text("#count")


def test_the_regimes_fit_a_phone(visit, awkward):
    table = visit(awkward, PHONE).locator("#regime .table")
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth && box.clientHeight < 250")
