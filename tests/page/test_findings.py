"""The page opens on the findings, and each leads to its evidence."""

import os
import re

import pytest
from browser import visit
from profiles import HOSTILE, MS, SHOWN, function, traced
from support import write_program

from page.reading import diagnosed, expect, follow, open_view, rows, setting
from tbprof.analysis.findings.finding import Finding
from tbprof.model import BACKGROUND, MAIN, Function, Profile, Stall
from tbprof.render.html.excerpts import excerpt


@pytest.fixture
def shop_page(browser, shop_run):
    with visit(browser, (shop_run.folder / "profile.html").as_uri()) as page:
        yield page


def test_the_page_opens_on_the_findings_of_the_first_screen(shop_run, shop_page):
    first_screen = shop_run.stdout.splitlines()[:25]
    subjects = [found[1] for line in first_screen if (found := re.match(r"\d\. (GET \S+):", line))]
    assert set(subjects) == {"GET /item", "GET /books"}
    expect(shop_page.locator("#findings .subject")).to_have_text(subjects)
    words = "items => items.map(item => [...item.querySelectorAll('.claim, p + p')].map(part => part.textContent))"
    shown = ["; ".join(parts) for parts in shop_page.eval_on_selector_all("#findings .words", words)]
    assert shown == [finding["text"].replace("`", "") for finding in shop_run.report()["findings"][: len(subjects)]]
    (command,) = [line for line in first_screen if line.startswith("Next: ")]
    expect(shop_page.locator("#findings .next p")).to_have_text(command)


def test_a_stall_leads_to_its_frame_its_line_its_callers_and_its_request(shop_page):
    page = shop_page
    follow(page, "fetch_prices", "Flame graph")
    expect(page.locator("#flame-status strong")).to_have_text("fetch_prices")
    expect(page.locator(".frame.caller").last).to_have_text("item")
    expect(page.locator("#scope")).to_have_value("route GET /item")
    page.evaluate("history.back()")

    follow(page, "fetch_prices", "Source")
    expect(page.locator("#source [aria-current] td")).to_have_text(["10", re.compile(r"time\.sleep\(. if number == ")])
    assert not re.search("sk-live-secret|a private remark", page.content())
    page.evaluate("history.back()")

    follow(page, "fetch_prices", "Callers")
    assert [row[:2] for row in rows(page, "#callers")] == [["itemapp.py:12", "15"]]
    page.evaluate("history.back()")

    follow(page, "fetch_prices", "Timeline")
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"fetch_prices took [\d.]+ m?s more than usual"))
    assert [row[0] for row in rows(page, "#split")] == ["this request", "a usual one"]
    expect(page.locator("#steps .chosen button")).to_have_text("fetch_prices")
    expect(page.locator("#timeline-reset")).to_be_enabled()


def test_a_repeated_query_leads_to_its_statement(shop_page):
    follow(shop_page, "SELECT slowly", "Statement")
    row = shop_page.locator("#statements .chosen")
    expect(row).to_be_in_viewport()
    expect(row.locator("td").first).to_have_text("SELECT slowly(?) WHERE ? >= ?GET /books, from books, app.py:18")
    assert [row[1:3] for row in rows(shop_page, "#statements")] == [["120", "40"]]


def test_a_cause_outside_the_route_is_shown_where_it_ran(show):
    profile = traced([("GET /ping", "ping", 3, 3, 300), ("", "main;crunch", 1, 500, 0)], {"GET /ping": [101] * 3})
    crunch = function("crunch")
    gil = Finding(
        "gil", "GET /ping", 300 * MS, HOSTILE, HOSTILE, (HOSTILE,), crunch, 2, stack=(function("main"), crunch)
    )
    with show(diagnosed(profile, [gil._replace(unit=profile.units[1])])) as page:
        expect(page.locator("#findings .words p")).to_have_text([f"GET /ping: {SHOWN}", SHOWN, SHOWN])
        expect(page.locator("#findings a")).to_have_text(["Flame graph", "Callers", "Timeline"])
        follow(page, "GET /ping", "Flame graph")
        expect(page.locator("#flame-status")).to_contain_text("crunch total 500 ms")
        open_view(page, "Overview")
        follow(page, "GET /ping", "Callers")
        assert rows(page, "#callers") == [["mainapp.py:1", "1", "500 ms"]]


def test_a_moment_opens_the_unit_that_ran_then(show):
    profile = traced([("GET /", "view", 3, 0, 600)], {"GET /": [100, 400, 100]})
    profile.stalls = [Stall(0, 7, 1, 200 * MS, 100 * MS)]
    blocked = Finding("blocked-loop", "GET /", 100 * MS, "blocked", "in view", moment=(200 * MS, 100 * MS))
    with show(diagnosed(profile, [blocked])) as page:
        follow(page, "blocked", "Timeline")
        expect(page.locator("#timeline-range")).to_have_text("0.100 s to 0.400 s (300 ms)")
        assert setting(page, "unit") == str(100 * MS)


def test_the_findings_that_the_first_screen_has_no_room_for_are_a_click_or_a_filter_away(show):
    profile = traced([(f"GET /{n}", "view", 1, 100, 0) for n in range(12)], {f"GET /{n}": [100] for n in range(12)})
    findings = [Finding("hot", f"GET /{n}", (100 - n) * MS, "slow", "in view", ("via",)) for n in range(12)]
    other = Finding("hot", "", 900 * MS, "busy", "in poll", activity=BACKGROUND)
    with show(diagnosed(profile, findings, [other, other._replace(activity=MAIN)])) as page:
        items = page.locator("#findings li")
        left_over = 14 - items.count()
        assert 0 < items.count() < 12
        page.get_by_text(f"Show {left_over} more").click()
        expect(items).to_have_count(14)
        page.select_option("#scope", label="GET /11")
        expect(items).to_have_attribute("data-rank", "12")


SOURCE = '''\
class Shop:
    def price(self, item):  # cheap?
        """Hidden,
        and so is this."""
        return fetch(f"https://{item}?key=hidden", 3) \\
            + 1

    def other(self): ...
'''


def test_an_excerpt_ends_with_its_function_and_has_no_strings_or_comments(tmp_path):
    path = write_program(tmp_path, SOURCE)
    price = Function("Shop.price", "app.py", 2, str(path))
    profile = Profile("wall", ("wall",), started=path.stat().st_mtime + 1)
    first, lines = excerpt(profile, price, 5)
    assert (first, lines[:3], lines[4:]) == (2, ["def price(self, item):", '    "…"', ""], ["        + 1"])
    assert re.fullmatch(r' +return fetch\((f"…{item}…"|"…"), 3\) \\', lines[3])

    assert "has changed" in excerpt(profile, price, 99)
    os.utime(path, (0, profile.started + 1))
    assert "has changed" in excerpt(profile, price, 5)
    path.unlink()
    assert "not found" in excerpt(profile, price, 5)


@pytest.mark.parametrize("content", [b"x = '\xff'\n", b"x = (\n", b"# coding: nothing\nx\n", b"\0\n", b""])
def test_a_source_that_cannot_be_read_gives_a_reason(tmp_path, content):
    path = tmp_path / "app.py"
    path.write_bytes(content)
    profile = Profile("wall", ("wall",), started=path.stat().st_mtime + 1)
    assert excerpt(profile, Function("<module>", "app.py", 1, str(path)), 2).startswith("the file ")
