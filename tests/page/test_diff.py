"""The page of `tbprof diff --html`."""

import re

from profiles import function, traced

from page.reading import expect, frame, frames, rows, setting
from tbprof.analysis.diff import Diff
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Function
from tbprof.render.html.diff import diff_page


def test_a_differential_flame_graph(show):
    old = traced([("", "main;same", 1, 10, 0), ("", "main;grew", 1, 10, 0), ("", "main;went", 1, 30, 0)])
    moved = [[function("main", 5), function(name, 9)] for name in ("same", "grew")]
    new = traced([("", moved[0], 1, 10, 0), ("", moved[1], 4, 25, 0)])
    diff = Diff(Analysis(old), Analysis(new))
    with show(diff_page(diff, diff.functions)) as page:
        assert frames(page) == ["all", "grew", "main", "main program", "same"]
        expect(frame(page, "grew")).to_have_class(re.compile("slower"))
        expect(frame(page, "main")).to_have_class(re.compile("faster"))
        frame(page, "grew").hover()
        expect(page.locator("#tooltip")).to_contain_text("10.0 ms → 25.0 ms (+150%)")
        assert rows(page, "#changes") == [
            ["wentapp.py:1", *["30.0 ms", "0", "\N{MINUS SIGN}30.0 ms", "\N{MINUS SIGN}100%"] * 2, "1 → 0"],
            ["grewapp.py:9", *["10.0 ms", "25.0 ms", "+15.0 ms", "+150%"] * 2, "1 → 4"],
        ]
        page.keyboard.press("w")
        assert frames(page) == ["all", "grew", "main", "main program", "same", "went"]


def test_the_culprits_and_the_findings_that_came_or_went_lead_into_the_graph(show):
    def served(name, milliseconds):
        stacks = [("GET /", [function("view"), function(name, 5), Function.builtin("sorted")], 4, milliseconds, 0)]
        return Analysis(traced(stacks, {"GET /": [milliseconds / 4] * 4}))

    diff = Diff(served("by_index", 400), served("by_scan", 1200))
    with show(diff_page(diff, diff.functions)) as page:
        expect(page.locator("#culprits button")).to_have_text(["by_scan", "by_index"])
        assert [row[1:4] for row in rows(page, "#culprits")] == [
            ["0", "1.20 s", "+1.20 s"],
            ["400 ms", "0", "\N{MINUS SIGN}400 ms"],
        ]
        expect(page.locator("#only-new .detail")).to_contain_text("in by_scan")
        expect(page.locator("#only-old .detail")).to_contain_text("in by_index")

        page.locator("#only-old").get_by_role("link", name="Flame graph").click()
        expect(page.locator(".frame.match")).to_have_text("by_index")
        assert setting(page, "widths") == "old"
        page.locator("#culprits button").first.click()
        expect(page.locator(".frame.match")).to_have_text("by_scan")
        expect(page.locator(".frame.match")).to_be_in_viewport()

    same = Diff(served("by_index", 400), served("by_index", 410))
    with show(diff_page(same, same.functions)) as page:
        expect(page.locator("#culprits p")).to_have_text("No function's cost changed by more than runs vary.")
        expect(page.locator(".findings")).to_have_count(0)


def test_a_route_is_marked_alone_and_one_that_only_one_run_served_says_so(show):
    def served(times):
        stacks = [(route, "view", 2, 2 * time, 0) for route, time in times.items()]
        return Analysis(traced(stacks, {route: [time] * 2 for route, time in times.items()}))

    old = served({"GET /cart": 10, "GET /cart/items": 50, "GET /gone": 5})
    diff = Diff(old, served({"GET /cart": 20, "GET /cart/items": 50, "GET /new": 7}))
    with show(diff_page(diff, diff.functions)) as page:
        page.get_by_title("GET /cart", exact=True).click()
        expect(page.locator(".frame.match")).to_have_text(["GET /cart"])
        expect(page.locator("#flame-matched")).to_contain_text("10.0 ms in matching frames")

        figures = {row[0]: row[1:4] for row in rows(page, "#changes")}
        assert figures["GET /goneonly in old"] == ["5.00 ms", "\N{EN DASH}", "\N{EN DASH}"]
        assert figures["GET /newonly in new"] == ["\N{EN DASH}", "7.00 ms", "\N{EN DASH}"]
        expect(page.locator("#changes tr", has_text="only in").get_by_role("button")).to_have_count(0)
        expect(page.locator("#changes")).to_contain_text("only one run served is left out of the graph")

    apart = Diff(served({"GET /gone": 5}), served({"GET /new": 7}))
    with show(diff_page(apart, apart.functions)) as page:
        for name in ("gone", "new"):
            page.get_by_role("button", name=f"/{name}").click()
            expect(page.locator(".frame.match")).to_have_text([f"GET /{name}"])
