"""The page in a real browser: Chromium from the PATH, driven by Playwright."""

import os
import shutil

import numpy as np
import pytest
from designs import ragged_table, with_awkward_variables
from numpy.testing import assert_allclose

import hdfda
from hdfda.cli import main

LABELS = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }} &amp; </svg>"]
PHONE, LAPTOP = 360, 1366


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
        page.on("request", lambda own: own.url == path.as_uri() or faults.append(own.url))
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
    return report_of(
        table, tmp_path_factory.mktemp("awkward") / "<b>&lt;.csv", "--joint", "--show-subjects"
    )


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    table = hdfda.simulate(12, 500, 4, seed=0).curves.to_long()
    table["variable"] = "gene" + table["variable"].astype(str)
    quick = [
        "--textbook",
        "--mean-bandwidth",
        "0.2",
        "--covariance-bandwidth",
        "0.3",
        "--show-subjects",
    ]
    return report_of(
        table, tmp_path_factory.mktemp("many") / "genes.csv", *quick, "--no-threshold", "--no-graph"
    )


def shown_names(page):
    return page.locator("article:visible h3").all_text_contents()


def test_labels_stay_text(visit, awkward):
    page = visit(awkward)
    assert page.inner_text("h1") == "<b>&lt;.csv"
    assert set(LABELS) < set(shown_names(page))
    assert page.locator("script").count() == 2
    assert page.locator("b, [onerror]").count() == 0
    for label in LABELS:
        assert page.get_by_role("img", name=f"Mean of {label} over").count() == 1
    assert page.text_content("#python pre") == awkward.with_name("reproduce.py").read_text()


def test_every_picture_is_drawn_and_described_and_every_link_leads_somewhere(visit, awkward):
    page = visit(awkward)
    images = page.locator("img").evaluate_all("all => all.map(i => [i.naturalWidth, i.alt])")
    assert len(images) == 4
    assert all(width > 0 and alt for width, alt in images)
    assert page.locator("figure svg:not([role=img][aria-label])").count() == 0
    ids = page.locator("[id]").evaluate_all("all => all.map(own => '#' + own.id)")
    assert len(set(ids)) == len(ids)
    targets = page.locator("a, use").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert set(targets) <= set(ids)


def test_a_drawn_mean_reads_off_its_axis_as_the_fitted_one(visit, awkward):
    pca = hdfda.load(awkward.with_name("model.hdfda"))
    chart = visit(awkward).locator(f"#v{pca.variables.get_loc(LABELS[0])} .means svg")
    ticks = chart.locator(".up text").evaluate_all(
        "all => all.map(t => [+t.getAttribute('y'), +t.textContent])"
    )
    x, y = np.transpose(
        chart.locator(".fit").evaluate("""line => Array.from({length: 201}, (_, i) => {
            const point = line.getPointAtLength(line.getTotalLength() * i / 200);
            return [point.x, point.y];
        })""")
    )
    scale = np.polyfit(*np.transpose(ticks), 1)
    expected = np.interp(x / x[-1], pca.grid, pca[LABELS[0]].mean)
    assert_allclose(np.polyval(scale, y), expected, atol=2 * abs(scale[0]))
    assert np.ptp(expected) > 40 * abs(scale[0])


@pytest.mark.parametrize("width", [PHONE, 800, LAPTOP])
def test_the_page_fits_the_screen(visit, awkward, width):
    page = visit(awkward, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("article svg").first.bounding_box()["width"] > 150


def test_print_has_the_content_without_the_controls(visit, awkward):
    page = visit(awkward)
    page.emulate_media(media="print")
    assert page.locator("nav:visible, input:visible, button:visible").count() == 0
    assert set(LABELS) < set(shown_names(page))


def test_one_variable_is_found_among_500(visit, many):
    assert many.stat().st_size < 5e6
    page = visit(many)
    assert len(shown_names(page)) == 10
    page.fill("#find", " GENE417")
    assert shown_names(page) == ["gene417"]
    assert page.locator("article:visible svg:visible").count() == 4
    page.select_option("#view", label="components")
    assert page.locator("article:visible svg:visible").count() == 1
    page.fill("#find", "gene4")
    page.click("#more")
    assert len(shown_names(page)) == 111
    page.fill("#find", "no such gene")
    assert shown_names(page) == []
    page.click("#choices summary")
    page.click("#choices :text-is('gene250')")
    assert shown_names(page) == ["gene250"]


def test_without_scripts_every_variable_shows(visit, many):
    page = visit(many, java_script_enabled=False)
    assert page.locator("article:visible").count() == 500
    assert not page.is_visible("#finder")


def test_the_regimes_fit_a_phone(visit, awkward):
    table = visit(awkward, PHONE).locator("#regime .table")
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth && box.clientHeight < 250")
