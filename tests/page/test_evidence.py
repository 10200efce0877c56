"""Every link of every finding shows that finding's figures."""

import re

import pytest
from profiles import MS, function, traced
from saved_runs import MODES, saved_run

from page.reading import ONLY_CHROMIUM, diagnosed, expect, follow, rows, setting, stalling
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Split
from tbprof.recording.load import load
from tbprof.render.html.findings import MOST_FINDINGS
from tbprof.render.html.report import to_html

NANOSECONDS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
BY_OTHERS = {"gil": "GIL", "gc": "collector", "queue": "queue"}
ROUNDING = 0.99
# Follows each link, and reads what the view then shows. One call, as a run has up to a hundred links.
FOLLOW_ALL = """async () => {
    const text = selector => document.querySelector(selector)?.textContent ?? null;
    const findings = [...document.querySelectorAll("#findings li")]
        .map(item => [...item.querySelectorAll(".links a")].map(link => [link.textContent, link.hash]));
    const seen = [];
    for (const links of findings) {
        seen.push({});
        for (const [title, hash] of links) {
            if (location.hash !== hash) await new Promise(done => { onhashchange = done; location.hash = hash; });
            seen.at(-1)[title] = {
                settings: Object.fromEntries(new URLSearchParams(hash.slice(1))),
                frame: text("#flame-frames .match") ?? text("#flame-status strong"),
                frames: text("#flame-matched") || text("#flame-status .fact"),
                function: text("#function-detail .subject"),
                total: [...document.querySelectorAll(".figures div")].map(each => each.textContent)
                    .find(figure => figure.startsWith("total time")),
                row: text("#function-table .chosen button"),
                line: text("#source [aria-current] .line"),
                statement: text("#statements .chosen td"),
                tracks: text("#tracks"),
                route: text("#unit .subject"),
                verdict: text("#unit .verdict"),
                step: text("#steps .chosen button"),
                split: Object.fromEntries([...document.querySelectorAll("#split tbody tr:first-child [data-name]")]
                    .map(cell => [cell.dataset.name, cell.textContent])),
            };
        }
    }
    return seen;
}"""


def time_in(text):
    number, unit = re.search(r"([\d.]+) (ns|µs|ms|s)\b", text).groups()
    return float(number) * NANOSECONDS[unit]


def check_timeline(finding, shown, profile):
    figures, settings = dict(finding.figures), shown["settings"]
    if not finding.time:
        assert "Resident memory" in shown["tracks"]
        return
    start, end = int(settings["from"]), int(settings["to"])
    if finding.moment:
        assert start <= finding.moment[0] and sum(finding.moment) <= end
    if "unit" not in settings:
        assert finding.moment and not finding.unit
        return
    (unit,) = [unit for unit in profile.units if unit.start == int(settings["unit"])]
    assert shown["route"] == finding.route
    assert unit.start < end and unit.end > start
    if finding.kind in BY_OTHERS:
        _, on_another_thread, collecting = shown["verdict"].partition("on another thread")
        is_in_split = finding.kind != "gc" or not on_another_thread
        waited = time_in(shown["split"][BY_OTHERS[finding.kind]] if is_in_split else collecting)
        # The longest wait may be another route's.
        assert waited >= ROUNDING * figures["longest_seconds"] or finding.other_routes
        assert BY_OTHERS[finding.kind] in shown["verdict"]
    elif finding.kind in ("first-call", "outlier"):
        assert time_in(shown["verdict"]) >= ROUNDING * figures["slowest_seconds"]
    elif finding.kind == "blocked-loop":
        assert time_in(shown["verdict"]) >= ROUNDING * figures["longest_seconds"]
    else:
        assert shown["step"] == (finding.stack or [finding.function])[-1].name or finding.stack[-1].is_builtin


def check_links(page, analysis):
    """Returns the titles of the links that it followed."""
    seen = page.evaluate(FOLLOW_ALL)
    for finding, links in zip(analysis.findings[:MOST_FINDINGS], seen, strict=False):
        assert links, finding
        own = 0 if finding.kind in BY_OTHERS else finding.time - sum(time for _, time in finding.other_routes)
        for title, shown in links.items():
            if title == "Flame graph":
                assert time_in(shown["frames"]) >= 0.9 * own, (finding, shown)
                assert shown["frame"] in (finding.stack[-1].name, "") or "<" in finding.stack[-1].name, finding
            elif title == "Callers":
                assert time_in(shown["total"]) >= 0.9 * own, (finding, shown)
                assert shown["function"] == shown["row"], finding
                assert finding.stack[-1].name.endswith(shown["function"]) or finding.stack[-1].is_builtin, finding
            elif title == "Source":
                assert shown["line"] == str(finding.line), finding
            elif title == "Statement":
                assert shown["statement"].startswith(finding.statement + finding.route), finding
            else:
                check_timeline(finding, shown, analysis.profile)
    return {title for links in seen for title in links}


@pytest.mark.heavy
@ONLY_CHROMIUM
@pytest.mark.parametrize("program", MODES)
def test_the_links_of_saved_runs(show, tmp_path, program):
    analysis = Analysis(load(saved_run(program, tmp_path).recording))
    with show(to_html(analysis), "#findings=all") as page:
        assert "Timeline" in check_links(page, analysis)


def test_the_links_of_a_shop(show, shop_run):
    analysis = Analysis(load(shop_run.recording))
    with show(to_html(analysis), "#findings=all") as page:
        assert check_links(page, analysis) == {"Flame graph", "Source", "Callers", "Statement", "Timeline"}


@pytest.mark.heavy
@ONLY_CHROMIUM
def test_the_links_of_tensorboard(show, toured):
    analysis = Analysis(load(toured("both").recording))
    with show(to_html(analysis), "#findings=all") as page:
        assert check_links(page, analysis) >= {"Flame graph", "Source", "Callers", "Timeline"}


def test_a_recursive_function_opens_its_outermost_frame(show):
    profile = traced([("GET /", "view" + ";walk" * depth, 1, 100, 0) for depth in (1, 2, 3)], {"GET /": [300]})
    inner = (function("view"), *[function("walk")] * 3)
    with show(diagnosed(profile, [Finding("hot", "GET /", 300 * MS, "slow", "", (), inner[-1], stack=inner)])) as page:
        follow(page, "slow", "Flame graph")
        expect(page.locator("#flame-status")).to_contain_text("walk total 300 ms")


def test_a_function_with_several_callers_is_added_up(show):
    stacks = [("GET /", f"serve;view;{caller};dump", 1, 100, 0) for caller in ("head", "body")]
    profile = traced([*stacks, ("GET /other", "dump", 1, 70, 0)], {"GET /": [200], "GET /other": [70]})
    with show(diagnosed(profile, [Finding("hot", "GET /", 200 * MS, "slow", "", (), function("dump"))])) as page:
        follow(page, "slow", "Flame graph")
        expect(page.locator("#flame-status strong")).to_have_text("view")
        expect(page.locator("#flame-matched")).to_contain_text("200 ms in matching frames")


def test_a_handler_is_not_blamed_for_waits_that_others_caused(show):
    profile = stalling()
    slow = profile.units[7] = profile.units[7]._replace(split=Split(153 * MS, 286 * MS, MS, 180 * MS, 150 * MS))
    gil = Finding("gil", slow.route, 180 * MS, "waited", "", unit=slow, moment=(slow.start, slow.duration))
    with show(diagnosed(profile, [gil])) as page:
        follow(page, "waited", "Timeline")
        assert setting(page, "unit") == str(slow.start)
        expect(page.locator(".verdict")).to_have_text(
            "This request took 440 ms, and the median is 45.0 ms. "
            "It spent 180 ms waiting for the GIL, and 150 ms in the garbage collector."
        )
        assert rows(page, "#steps") and page.locator("#steps .chosen").count() == 0


def test_a_finding_has_its_gain_and_advice_and_is_under_each_route_that_it_slows(show):
    profile = traced([(route, "view", 1, 0, 100) for route in ("GET /a", "GET /b")], {"GET /a": [100], "GET /b": [100]})
    finding = Finding("wait", "GET /a", 200 * MS, "slow", "", gain=150 * MS, advice="Make them together")
    with show(diagnosed(profile, [finding._replace(other_routes=(("GET /b", 100 * MS),))]), "#route=GET+/b") as page:
        expect(page.locator(".stake")).to_contain_text("150 ms to gain")
        expect(page.locator(".advice")).to_have_text("Make them together")
