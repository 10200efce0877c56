"""Reading the page as its user does."""

import pytest
from browser import chromium
from profiles import MS, function, traced
from support import eventually

from tbprof.analysis.findings.diagnosis import Diagnosis
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import BACKGROUND, Amounts, Function, KeptUnit, Label, Split
from tbprof.recording.stack_tree import RecordedTree
from tbprof.render.html.report import to_html

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

VIEWS = ("Overview", "Flame graph", "Functions", "Source", "Timeline")
ONLY_CHROMIUM = pytest.mark.parametrize("browser", [chromium], indirect=True)


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tbody tr", cells)


def frames(page):
    return sorted(page.locator(".frame").all_text_contents())


def frame(page, title):
    return page.locator(".frame").get_by_text(title, exact=True)


def open_view(page, title):
    """By its tab. An empty view has none, so that one is opened by its key."""
    tab = page.locator("#views").get_by_text(title)
    if tab.count():
        tab.click()
    else:
        page.keyboard.press(str(VIEWS.index(title) + 1))
    expect(tab).to_have_attribute("aria-current", "page")


def follow(page, finding, link):
    """From the first finding that has this text, to a piece of its evidence."""
    page.locator("#findings li", has_text=finding).first.get_by_role("link", name=link).click()
    view = {"Callers": "Functions", "Statement": "Overview"}.get(link, link)
    expect(page.locator("#views [aria-current]")).to_have_text(view)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def setting(page, name):
    """What a copy of the link would hold."""
    return page.evaluate("name => new URLSearchParams(location.hash.slice(1)).get(name)", name)


def settled(page, condition):
    """Playwright's own wait evaluates text in the page, which its security policy forbids."""
    eventually(lambda: page.evaluate(condition))


def diagnosed(profile, findings, other_work=()):
    analysis = Analysis(profile)
    analysis.diagnosis = Diagnosis(list(findings), list(other_work))
    return to_html(analysis)


def waits_in_both_ways():
    """`take` waits 4 s for a request, and 6 s while the server has nothing to do."""
    functions = [function("view"), function("worker"), function("take", file="../lib/site-packages/pool.py")]
    functions.append(Function.builtin("<method 'acquire' of '_thread.lock' objects>"))
    functions.append(function("tidy"))
    nodes = [(-1, 0, 1, "main"), (0, 2, 1, "main"), (1, 3, 1, "main")]
    nodes += [(-1, 1, 0, "pool"), (3, 2, 0, "pool"), (4, 3, 0, "pool"), (3, 4, 0, "pool")]
    waits = [0, 0, 4000 * MS, 0, 0, 6000 * MS]
    tree = RecordedTree()
    costs = [[node, 1, 1, wait + 1, wait, 0] for node, wait in enumerate(waits)]
    costs.append([6, 1, 1, 500 * MS, 0, 0])
    tree.add_checkpoint({"nodes": nodes, "costs": costs, "running": [], "time": 0})
    profile = traced([], {"GET /": [4000]})
    tree.add_to(profile, functions, lambda role, tag: Label(7, role, "requests" if tag else BACKGROUND, "GET /" * tag))
    return profile


def many_routes():
    """Its overview and its function table are both several screens long."""
    stacks = [(f"GET /{number}", f"handle;f{number}", 1, 200 - number, 0) for number in range(120)]
    return traced(stacks, {route: [time, time] for route, _, _, time, _ in stacks})


def stalling():
    """Twelve requests of 40 to 50 ms, of which the eighth takes 440. The first, that one and a usual one were kept."""
    route, handler = "GET /item", [function(name, file="../lib/site-packages/web.py") for name in "abc"]
    handler.append(function("item"))
    query, fetch = ([*handler, function(name), Function.builtin("sleep")] for name in ("query_db", "fetch_prices"))
    latencies = [50, 40, 41, 42, 43, 44, 45, 440, 46, 47, 48, 49]
    profile = traced([(route, query, 12, 0, 480), (route, fetch, 12, 0, 455)], {route: latencies})
    sleeps = [index for index, node in enumerate(profile.paths) if node.function.is_builtin]
    profile.units = [unit._replace(split=Split(3 * MS, unit.duration - 4 * MS, MS, 0, 0)) for unit in profile.units]
    profile.units[7] = profile.units[7]._replace(split=Split(9 * MS, 430 * MS, MS, 20 * MS, 6 * MS))
    for index, why in ((0, "first"), (5, "usual"), (7, "slow")):
        _, _, _, _, start, duration, *_ = profile.units[index]
        own = {path: Amounts(wall=time) for path, time in zip(sleeps, (40 * MS, duration - 40 * MS), strict=True)}
        profile.kept_units.append(KeptUnit(7, route, start, duration, frozenset([why]), own))
    return profile
