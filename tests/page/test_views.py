"""The views of profile.html."""

import random
import re

import pytest
from browser import visit
from profiles import HOSTILE_PROGRAM, MS, SHOWN, function, shop, traced
from support import profile_program, tbprof

from page.reading import ONLY_CHROMIUM, VIEWS, expect, frame, frames, many_routes, open_view, rows, setting, settled
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Event, Listing
from tbprof.recording.load import load
from tbprof.render.html.report import report_data, to_html

SCALARS = "POST /data/plugin/scalars/scalars_multirun"
SERIES = "POST /experiment/<id>/data/plugin/timeseries/timeSeries [scalars]"


def counts_by_route(page):
    column = page.locator("#routes th").all_text_contents().index("count")
    return {row[0]: int(row[column].replace(",", "")) for row in rows(page, "#routes")}


@pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])
def test_clicking_through_a_tensorboard_report(browser, toured, mode):
    run = toured(mode)
    path = run.folder / "profile.html"
    assert path.stat().st_size < 3_000_000
    report = run.report(f"--route={SCALARS}")
    calls = f"{report.calls('make_ndarray'):,}"
    with visit(browser, path.as_uri()) as page:
        assert counts_by_route(page)[SCALARS] == report.route_counts()[SCALARS]
        page.locator("#routes").get_by_title(SCALARS).click()
        expect(page.locator("#explanation")).to_contain_text("Chosen route")

        open_view(page, "Flame graph")
        expect(page.locator("#flame-estimate")).to_be_hidden()
        assert ("short calls in it are sampled" in page.inner_text("#pruned")) == (mode == "wall")
        assert page.locator(".frame.heading").all_text_contents() == [SCALARS]
        page.fill("#flame-search", "(make_ndarray)")
        page.locator(".frame.match").first.click()
        page.get_by_text("Callers and callees").click()
        assert rows(page, "#function-detail")[0][:2] == [
            "_convert_scalar_event" + "{file}:{line}".format(**report.function("_convert_scalar_event")),
            calls,
        ]
        page.fill("#function-search", "(make_ndarray)")
        assert [row[1] for row in rows(page, "#function-table")] == [calls]

        open_view(page, "Source")
        expect(page.locator("#source .notice")).to_contain_text("tbprof lines")
        open_view(page, "Timeline")
        assert {row[0] for row in rows(page, "#timeline-list") if row[1] == "Requests"} == {SCALARS}

        # This handler reads the request's body before it can name the route.
        page.select_option("#scope", label=SERIES)
        open_view(page, "Functions")
        page.fill("#function-search", "_time_series_impl)")
        page.locator("#function-table tbody button").click()
        page.locator("#callers").get_by_role("button", name="_serve_time_series").click()
        expect(page.locator("#function-detail dd").first).to_have_text(str(run.report().route_counts()[SERIES]))

        page.click("#clear-scope")
        page.click("#theme")
        for title in VIEWS:
            open_view(page, title)


def test_the_overview_has_the_figures(show):
    with show(shop()) as page:
        assert page.locator(".headline dd").all_text_contents() == ["170 ms", "180 ms", "5", "0", "20"]
        assert rows(page, "#activities") == [
            ["requests", "170 ms", "130 ms", "94%"],
            ["main program", "10.0 ms", "10.0 ms", "5.6%"],
        ]
        assert [row[:7] for row in rows(page, "#routes")] == [
            ["GET /list", "90.0 ms", "3", "0", "30 B", "40.0 ms", "20.0 ms"],
            ["GET /cart", "80.0 ms", "2", "0", "20 B", "50.0 ms", "30.0 ms"],
        ]


def test_the_flame_graph_by_keyboard_and_from_its_url(show):
    with show(shop()) as page:
        status = page.locator("#flame-status")
        for key in ["2", "/", *"query", "Enter"]:
            page.keyboard.press(key)
        expect(page.locator("#flame-matched")).to_have_text("90.0 ms in matching frames, 50% of this view")
        for key in ("ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(status).to_contain_text("GET /cart total 80.0 ms (44%)")
        page.keyboard.press("c")
        page.reload()
        expect(status).to_contain_text("GET /cart total 40.0 ms (29%)")
        assert frames(page) == ["GET /cart", "all", "handle", "price", "query", "requests"]
        assert frame(page, "query").bounding_box()["width"] == pytest.approx(
            frame(page, "handle").bounding_box()["width"] / 2, abs=1
        )
        page.evaluate("history.back()")
        expect(status).to_contain_text("total 80.0 ms")


def test_wrappers_fold_until_they_are_wanted(show):
    with show(traced([("", "a;b;c;d;e;f;g", 1, 10, 0)]), "#view=flame") as page:
        assert frames(page) == ["all", "f", "g", "main program", "⋯ 5 frames"]
        frame(page, "⋯ 5 frames").click()
        assert frames(page) == sorted([*"abcdefg", "all", "main program"])
        page.click("#flame-reset")
        page.fill("#flame-search", "(c)")
        assert page.locator(".frame.match").all_text_contents() == ["c"]


def test_the_distant_callers_of_a_zoomed_frame_fold(show):
    stack = ";".join("abcdefghijkl")
    with show(traced([("", stack, 1, 10, 0)]), "#view=flame&unfold=1") as page:
        frame(page, "l").click()
        page.uncheck("#flame-every")
        expect(page.locator(".frame")).to_have_text(["all", "main program", "⋯ 5 frames", *"fghijkl"])


def test_the_function_table_sorts_filters_and_follows_calls(show):
    with show(shop(), "#view=functions") as page:
        first = ["queryapp.py:1", "9", "90.0 ms", "10.0 ms", "90.0 ms", "10.0 ms", "40.0 ms"]
        assert rows(page, "#function-table")[0] == first
        page.get_by_role("button", name="total time").click()
        assert [row[4] for row in rows(page, "#function-table")] == [
            "170 ms",
            "90.0 ms",
            "75.0 ms",
            "50.0 ms",
            "10.0 ms",
        ]
        page.locator("#function-table").get_by_role("button", name="query").click()
        assert rows(page, "#function-detail") == [["priceapp.py:1", "6", "60.0 ms"], ["handleapp.py:1", "3", "30.0 ms"]]
        page.select_option("#scope", label="GET /list")
        assert rows(page, "#function-detail") == [["handleapp.py:1", "3", "30.0 ms"]]


def test_a_handler_that_an_old_recording_counts_outside_its_route_still_has_its_time_there(show):
    profile = shop()
    profile.calls = [
        call for call in profile.calls if (call.function.name, call.label.route) != ("handle", "GET /cart")
    ]
    with show(profile, "#view=functions&route=GET+/cart&function=app.py:1(handle)") as page:
        expect(page.locator("#function-detail")).to_contain_text("80.0 ms of this route ran inside it")
        page.evaluate("location.hash = 'view=functions&route=GET+/cart&function=app.py:1(render)'")
        expect(page.locator("#function-detail")).to_contain_text("It has no calls under this filter")


def test_source_and_timeline(show):
    profile = shop()
    source = ["def price():", "    a = 1", "    return a"]
    profile.listings = [Listing(function("price"), source, {2, 3}, {2: 4}, {2: 8 * MS})]
    profile.events = [Event("gc", "generation 2", 7, 1, 100 * MS, 60 * MS, value=12)]
    with show(profile, "#view=source") as page:
        assert rows(page, "#source .listing")[1:] == [
            ["2", "4", "8.00 ms", "2.00 ms", "100%", "    a = 1"],
            ["3", "0", "", "", "", "    return a"],
        ]
        open_view(page, "Timeline")
        assert rows(page, "#timeline-list")[0] == [
            "generation 2",
            "Garbage collection",
            "objects freed 12",
            "0.100 s",
            "60.0 ms",
        ]
        box = page.locator(".track.request canvas").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.1, box["y"] + 10)
        expect(page.locator("#tooltip")).to_contain_text("GET /cartat0.000 stook50.0 ms")
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 10)
        page.mouse.up()
        assert [row[4] for row in rows(page, "#timeline-list")] == ["50.0 ms", "30.0 ms"]


@ONLY_CHROMIUM  # Firefox cannot be told to emulate the system's theme
def test_the_theme_follows_the_system_until_it_is_chosen(show):
    with show(shop()) as page:
        page.emulate_media(color_scheme="dark")
        expect(page.locator("html")).to_have_css("background-color", "rgb(15, 18, 24)")
        page.keyboard.press("t")
        page.reload()
        expect(page.locator("html")).to_have_css("background-color", "rgb(245, 246, 248)")
        page.emulate_media(color_scheme="light")


def test_back_keeps_the_theme_and_a_new_link_sets_it(show):
    with show(shop()) as page:
        open_view(page, "Functions")
        page.keyboard.press("t")
        page.evaluate("history.back()")
        expect(page.locator("#overview")).to_be_visible()
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        assert setting(page, "theme") == "dark"
        page.evaluate("location.hash = 'theme=light'")
        expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_view_opens_at_its_top_and_back_returns_to_the_place(show):
    with show(many_routes()) as page:
        page.evaluate("scrollTo(0, 900)")
        # A real click would have Playwright scroll the page first.
        page.locator("#views").get_by_text("Functions").evaluate("link => link.click()")
        expect(page.locator("#functions")).to_be_visible()
        assert page.evaluate("[scrollY, document.body.offsetHeight > 2 * innerHeight]") == [0, True]
        page.evaluate("history.back()")
        expect(page.locator("#overview")).to_be_visible()
        settled(page, "Math.round(scrollY) === 900")


def test_escape_ends_a_search_and_a_filter(show):
    with show(shop(), "#route=GET+/cart") as page:
        for view, box, name in (("Flame graph", "#flame-search", "search"), ("Functions", "#function-search", "match")):
            open_view(page, view)
            page.fill(box, "query")
            assert setting(page, name) == "query"
            page.keyboard.press("Escape")
            assert (page.input_value(box), setting(page, name)) == ("", None)
        assert len(rows(page, "#function-table")) == 3
        for key in ("f", "Escape", "2"):
            page.keyboard.press(key)
        assert (setting(page, "route"), setting(page, "view")) == (None, "flame")
        assert page.locator(".frame.match").count() == 0


def test_the_page_says_what_it_cannot_give_of_a_link(show):
    with show(shop(), "#route=GET+/gone&view=timeline&from=10000000&to=30000000") as page:
        notices = page.locator("#notices p")
        expect(notices).to_have_text(["This page has no route GET /gone, so it shows everything. Clear the filter"])
        page.get_by_text("Clear the filter").click()
        open_view(page, "Flame graph")
        expect(notices).to_have_text([re.compile("covers the whole run, and not just 0.0100 s to 0.0300 s")])
        page.get_by_text("Clear the range").click()
        expect(notices).to_have_count(0)


def test_source_lists_the_costliest_lines_and_whole_names(show):
    long = function("a_class_with_a_long_name." * 4 + "method", line=10)
    profile = shop()
    profile.listings = [
        Listing(function("price"), ["def price():", "  a()", "  b()"], {2, 3}, {2: 4, 3: 1}, {2: 8 * MS, 3: 2 * MS}),
        Listing(long, ["def method():", "  c()"], {11}, {11: 2}, {11: 5 * MS}),
    ]
    with show(profile, "#view=source") as page:
        assert [(row[0], row[3]) for row in rows(page, "#source .costliest-lines")] == [
            ("a()", "8.00 ms"),
            ("c()", "5.00 ms"),
        ]
        page.get_by_role("button", name="c()").click()
        expect(page.locator(".listing [aria-current] .code")).to_have_text("c()")
        name = page.locator("#listings").get_by_text(long.name)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")


def test_a_mangled_url_falls_back_to_the_defaults(show):
    with show(shop(), "#view=flame&route=gone&zoom=zz&clock=tea&function=%&from=9&to=x&sort=constructor") as page:
        expect(page.locator("#flame-status")).to_contain_text("all total 180 ms")
        for title in VIEWS:
            open_view(page, title)


def test_hostile_names_stay_text(browser, tmp_path):
    profile_program("both", tmp_path, HOSTILE_PROGRAM)
    with visit(browser, (tmp_path / "profile.html").as_uri()) as page:
        assert rows(page, "#routes")[0][0] == f"GET /{SHOWN}"
        page.locator("#routes tbody tr").click()
        open_view(page, "Flame graph")
        page.check("#flame-every")
        frame(page, SHOWN).click()
        page.get_by_text("Callers and callees").click()
        page.reload()
        expect(page.locator("#function-detail .subject")).to_have_text(SHOWN)
        open_view(page, "Timeline")
        assert {f"Spans {SHOWN}", f"Markers {SHOWN}"} <= set(page.locator(".label").all_text_contents())
        assert page.locator("img").count() == 0
    tbprof("diff", ".", ".", "--html=diff.html", cwd=tmp_path)
    with visit(browser, (tmp_path / "diff.html").as_uri()) as page:
        assert page.locator("#changes .route").text_content() == f"GET /{SHOWN}"
        assert page.locator("img").count() == 0


@pytest.mark.heavy
def test_100_000_requests_fit_and_the_page_says_what_it_pruned(show, toured):
    profile = load(toured("wall").recording)
    chance = random.Random(0)
    profile.units = [
        chance.choice(profile.units)._replace(start=number * 3 * MS, duration=chance.randrange(10 * MS))
        for number in range(100_000)
    ]
    profile.units[54_321] = profile.units[54_321]._replace(route=SCALARS, duration=99_000 * MS)
    profile.events = [Event("gc", "generation 0", 7, 1, number * 3 * MS, MS) for number in range(100_000)]
    profile.clock = None  # so that moments are given in seconds from the start
    html = to_html(Analysis(profile))
    assert len(html.encode()) < 5_000_000
    with show(html, "#view=timeline") as page:
        expect(page.locator("#pruned")).to_contain_text("80,000 of 100,000 requests are pruned")
        slowest = rows(page, "#timeline-list")[0]
        assert (slowest[0], *slowest[3:]) == (SCALARS, "162.963 s", "99.0 s")
        open_view(page, "Overview")
        assert sum(counts_by_route(page).values()) == 100_000


def test_pruning_many_functions_keeps_the_costliest_and_every_total():
    count = 12_000
    profile = traced([("", f"main;f{number}", 1, number + 1, 0) for number in range(count)])
    data = report_data(Analysis(profile))
    assert sum(data["flame"]["own"]["wall"]) == count * (count + 1) // 2 * MS
    everything = data["scopes"][0]
    names = {data["functions"]["rows"][row[0]][0] for row in everything["functions"]}
    assert {"main", "f11999"} <= names
    assert (len(names), everything["functionsLeftOut"]) == (6_000, 6_001)
    assert [view for view, _ in data["pruned"]] == ["flame", "functions"]
