"""Reading the page as its user does."""

import pytest
from profiles import traced
from support import eventually

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

VIEWS = ("Overview", "Flame graph", "Functions", "Source", "Timeline")


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tbody tr", cells)


def frames(page):
    return sorted(page.locator(".frame").all_text_contents())


def frame(page, title):
    return page.locator(".frame").get_by_text(title, exact=True)


def open_view(page, title):
    tab = page.locator("#views").get_by_text(title)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def setting(page, name):
    """What a copy of the link would hold."""
    return page.evaluate("name => new URLSearchParams(location.hash.slice(1)).get(name)", name)


def settled(page, condition):
    """Playwright's own wait evaluates text in the page, which its security policy forbids."""
    eventually(lambda: page.evaluate(condition))


def many_routes():
    """Its overview and its function table are both several screens long."""
    stacks = [(f"GET /{number}", f"handle;f{number}", 1, 200 - number, 0) for number in range(120)]
    return traced(stacks, {route: [time, time] for route, _, _, time, _ in stacks})
