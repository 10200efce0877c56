"""The page by keyboard, on a phone, and as axe-core judges it."""

import os

import pytest
from browser import PHONE, WIDE
from profiles import MS, function
from support import ROOT

from page.reading import ONLY_CHROMIUM, VIEWS, expect, many_routes, open_view, setting, stalling
from tbprof.analysis.diff import Diff
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.model import Listing, Query
from tbprof.recording.load import load
from tbprof.render.html.diff import diff_page
from tbprof.render.html.report import to_html

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"

# Only lines of source, which cannot wrap, may scroll sideways.
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll("nav, .card, :not(.listing) > .scrolls")]
    .filter(element => element.scrollWidth > element.clientWidth + 1)
    .map(element => element.textContent.slice(0, 60))"""
OVERLAPPING = """() => {
    const parts = document.querySelectorAll(".card, .notice, header :is(h1, code, a, button, select), .toolbar > *");
    const boxes = [...parts].map(element => [element, element.getBoundingClientRect()]);
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return boxes.flatMap(([one, a], index) => boxes.slice(index + 1)
        .filter(([other, b]) => !one.contains(other) && meet(a, b))
        .map(([other]) => [one, other].map(element => element.textContent.slice(0, 40))));
}"""


@pytest.fixture(scope="module")
def pages(toured, memory_run):
    """The report and a diff of real TensorBoard, whose names are long, and a report of memory."""
    profile = load(toured("wall").recording)
    source = ["def price():", "    return " + "a + " * 40, "    pass"]
    profile.listings = [Listing(function("Shop." * 12 + "price"), source, {2, 3}, {2: 4}, {2: 8 * MS})]
    statement = "SELECT " + "a_column," * 30 + " FROM book"
    profile.queries = [Query(profile.units[0].label, statement, function("books"), 1, 3, 3, 6 * MS, 4 * MS)]
    analysis = Analysis(profile)
    diff = Diff(Analysis(profile, selection=Selection(route="scalars")), analysis)
    return to_html(analysis), diff_page(diff, diff.functions), (memory_run.folder / "profile.html").read_text()


def each_state(show, pages, fragment, viewport):
    report, diff, memory = pages
    with show(report, fragment, viewport=viewport) as page:
        for title in VIEWS:
            open_view(page, title)
            yield title, page
            if title == "Flame graph":
                page.fill("#flame-search", "make_ndarray")
                page.locator(".frame.match").first.click()
                yield "Flame graph, searched and zoomed", page
            if title in ("Overview", "Functions"):
                page.locator("section:not([hidden]) .pickable button").last.click()
                yield f"{title}, with a row picked", page
                page.evaluate("history.back()")
    with show(stalling(), f"{fragment}&view=timeline", viewport=viewport) as page:
        page.locator("#timeline-list button").first.click()
        yield "a slow request", page
    with show(memory, fragment, viewport=viewport) as page:
        for title in ("Overview", "Source"):
            open_view(page, title)
            yield f"{title} of memory", page
    with show(diff, fragment, viewport=viewport) as page:
        yield "diff", page


@pytest.mark.heavy
def test_nothing_runs_off_a_phone_or_overlaps(show, pages):
    states = each_state(show, pages, "#", PHONE)
    faults = {title: [*map(page.evaluate, (TOO_WIDE, OVERLAPPING, OUT_OF_REACH))] for title, page in states}
    assert faults == {title: [[], [], []] for title in faults}


# The figures of tables that have no box on the screen, or are cut off at its edge.
OUT_OF_REACH = """[...document.querySelectorAll("section:not([hidden]) td, #changes td")]
    .filter(cell => cell.textContent && !cell.closest(".listing, [hidden]"))
    .filter(cell => !cell.offsetWidth || cell.getBoundingClientRect().right > innerWidth)
    .map(cell => cell.textContent)"""


def test_a_phone_shows_every_figure_with_its_name(show):
    with show(stalling(), viewport=PHONE) as page:
        names = "cells => cells.map(cell => cell.dataset.name)"
        assert {"errors", "p50", "p95", "p99", "max"} <= set(page.eval_on_selector_all("#routes td.minor", names))
        assert page.evaluate(OUT_OF_REACH) == []
        for title in ("Functions", "Timeline"):
            open_view(page, title)
            page.locator("section:not([hidden]) .pickable button").first.click()
            assert page.evaluate(OUT_OF_REACH) == []


@pytest.mark.heavy
@ONLY_CHROMIUM
@pytest.mark.parametrize(("theme", "viewport"), [("light", WIDE), ("dark", WIDE), ("dark", PHONE)])
def test_axe_finds_no_fault(show, pages, theme, viewport):
    if not (AXE.exists() or os.environ.get("CI")):
        pytest.skip("needs `npm ci`")
    faults = []
    for title, page in each_state(show, pages, f"#theme={theme}", viewport):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text(encoding="utf-8"))
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
        faults += [f"{title}: {node['html']}: {node['failureSummary']}" for rule in found for node in rule["nodes"]]
    assert not faults, "\n".join(faults)


def test_callers_are_a_few_keys_from_a_function_and_the_header_covers_no_row(show):
    with show(many_routes(), "#view=functions") as page:
        focused = page.locator(":focus")
        for key in ("/", "Enter", "End", *["ArrowUp"] * 30):
            page.keyboard.press(key)
        expect(focused).to_have_text("f69")
        header = page.locator("header").bounding_box()
        assert focused.bounding_box()["y"] >= header["y"] + header["height"]

        for key in ("Enter", *["Tab"] * 4):
            page.keyboard.press(key)
        expect(page.locator("#callers :focus")).to_have_text("handle")
        page.keyboard.press("Enter")
        expect(page.locator("#function-detail:focus .subject")).to_have_text("handle")
        page.keyboard.press("Escape")
        assert setting(page, "function") is None
        expect(page.locator("#function-table :focus")).to_have_count(1)
