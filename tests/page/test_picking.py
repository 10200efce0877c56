"""Whatever is picked is in sight where it opens, whatever was searched or filtered before."""

import os

from profiles import MS, function, shop, traced
from support import write_program

from page.reading import diagnosed, expect, frame, many_routes, open_view, rows, setting, stalling, waits_in_both_ways
from tbprof.analysis.findings.finding import Finding
from tbprof.model import Function, Listing, Profile, Unit

STALE = "#match=nothing&search=nothing"


def test_a_search_does_not_hide_a_function_that_is_picked_elsewhere(show):
    with show(shop(), STALE) as page:
        page.locator(".shares button").last.click()
        expect(page.locator("#function-table .chosen")).to_be_visible()
    with show(shop(), STALE + "&view=flame") as page:
        frame(page, "render").click()
        page.get_by_text("Callers and callees").click()
        expect(page.locator("#function-table .chosen button")).to_have_text("render")

        page.fill("#function-search", "render")
        page.locator("#callers button").click()
        expect(page.locator("#function-table .chosen button")).to_have_text("handle")


def test_a_picked_route_drops_only_the_searches_that_are_out_of_sight(show):
    with show(shop(), STALE) as page:
        page.locator("#routes button").first.click()
        open_view(page, "Functions")
        assert len(rows(page, "#function-table")) == 3
        page.fill("#function-search", "query")
        page.select_option("#scope", label="GET /cart")
        assert [row[:2] for row in rows(page, "#function-table")] == [["queryapp.py:1", "6"]]


def test_a_filter_does_not_hide_a_request_of_another_route(show):
    with show(shop(), "#route=GET+/list") as page:
        page.locator("#routes tr", has_text="GET /cart").locator(".dot.first").click()
        expect(page.locator("#timeline-list .chosen button")).to_have_text("GET /cart")


def test_a_clock_does_not_hide_a_wait(show):
    profile = stalling()
    with show(profile, f"#clock=cpu&view=timeline&unit={profile.units[7].start}") as page:
        page.locator("#steps .chosen").click()
        expect(page.locator("#function-table .chosen td").last).to_have_text("455 ms")
        page.keyboard.press("c")
        page.get_by_text("Find in flame graph").click()
        expect(page.locator(".frame.match")).to_have_text("fetch_prices")


def test_an_idle_function_is_shown_when_it_is_picked(show):
    with show(waits_in_both_ways(), "#view=flame") as page:
        frame(page, "worker").click()
        page.get_by_text("Callers and callees").click()
        expect(page.locator("#function-table .chosen")).to_be_visible()
        page.uncheck("#function-idle")
        expect(page.locator("#function-detail .idle")).to_contain_text("the table hides it")


def test_a_row_far_down_the_table_is_shown_when_it_is_picked(show):
    with show(many_routes(), "#view=functions&function=app.py:1(f115)") as page:
        expect(page.locator("#function-table .chosen button")).to_have_text("f115")


def test_finding_a_function_marks_no_other_whose_name_contains_its_own(show):
    stacks = [("", [function("run", file=file)], 1, 10, 0) for file in ("app.py", "webapp.py")]
    with show(traced(stacks), "#view=functions&function=app.py:1(run)") as page:
        page.get_by_text("Find in flame graph").click()
        expect(page.locator("#flame-matched")).to_contain_text("10.0 ms in matching frames")


def test_an_edited_file_is_not_quoted_and_the_page_says_why(show, tmp_path):
    path, profile = write_program(tmp_path, "def price():\n    return 1\n"), shop()
    profile.started = path.stat().st_mtime
    os.utime(path, (0, profile.started + 1))
    price = Function("price", "app.py", 1, str(path))
    reason = "the file has changed since the run began, so the line may have moved."
    with show(diagnosed(profile, [Finding("hot", "GET /cart", MS, "slow", "", function=price, line=2)])) as page:
        expect(page.locator("#findings .unquoted")).to_have_text(f"Not quoted: {reason}")
        page.keyboard.press("4")
        expect(page.locator("#nothing")).to_contain_text(f"app.py is not quoted: {reason}")


def chain_of_callers():
    """A `lines` profile of twelve functions, each of which only calls the next. The last one sleeps."""
    profile = Profile("lines", ("wall",), processes=shop().processes, elapsed=200 * MS)
    profile.units = [Unit(7, 1, "main", "GET /", 0, 200 * MS, 200, 10)]
    for number, call in enumerate([*(f"step{number + 1}()" for number in range(11)), "time.sleep(0.1)"]):
        line, source = 3 * number + 2, [f"def step{number}():", f"    {call}"]
        times = {line: (112 - number) * MS}
        profile.listings.append(Listing(function(f"step{number}", line - 1), source, {line}, {line: 1}, times, True))
    return profile


def test_a_lines_page_opens_on_the_slow_line_and_links_to_no_empty_view(show):
    with show(chain_of_callers()) as page:
        lines = page.locator("#overview .costliest-lines button")
        expect(lines.first).to_have_text("time.sleep(0.1)")
        expect(lines.first).to_be_in_viewport()
        expect(page.locator("#overview .costliest-lines .badge")).to_have_text(["caller"] * 9)
        expect(page.locator("#views a")).to_have_text(["Overview", "Source", "Timeline"])
        expect(page.locator("#explanation h2 a")).to_have_count(0)

        lines.first.click()
        expect(page.locator(".listing [aria-current] .code")).to_have_text("time.sleep(0.1)")
        assert setting(page, "view") == "source"
