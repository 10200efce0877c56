"""Keys work wherever a click or a link has left the reader, and the focus is never dropped."""

from profiles import MS, traced

from page.reading import diagnosed, expect, follow, many_routes, press, setting, stalling
from tbprof.analysis.findings.finding import Finding

# Listens last, so it sees what the page's handlers did.
NOTE_CANCELLED = """window.cancelled = [];
    addEventListener("keydown", event => event.defaultPrevented && cancelled.push(event.key))"""


def test_the_request_card_lets_keys_through(show):
    with show(stalling(), "#view=timeline") as page:
        page.locator("#timeline-list button").first.click()
        expect(page.locator("#unit")).to_be_focused()
        page.evaluate(NOTE_CANCELLED)
        press(page, "Control+c", "PageDown", "Tab")
        expect(page.locator(":focus")).to_have_text("Zoom to it")
        press(page, *["Tab"] * 5)
        expect(page.locator("#timeline-list :focus")).to_have_count(1)
        assert page.evaluate("cancelled") == []


def test_escape_closes_what_a_link_or_a_click_opened(show):
    profile = stalling()
    slow, function = profile.units[7], profile.paths[-2].function
    finding = Finding("outlier", slow.route, 400 * MS, "stalled", "once", function=function, unit=slow)
    with show(diagnosed(profile, [finding])) as page:
        for link, opened, name in (
            ("Flame graph", "#flame-scroller", "zoom"),
            ("Callers", "#function-detail", "function"),
            ("Timeline", "#unit", "unit"),
        ):
            press(page, "1")
            follow(page, "stalled", link)
            expect(page.locator(opened)).to_be_focused()
            assert setting(page, name) is not None
            press(page, "Escape")
            assert setting(page, name) is None

        page.locator(".track.request canvas").click()
        expect(page.locator("#unit")).to_be_visible()
        press(page, "Escape")
        expect(page.locator("#unit")).to_be_hidden()
        assert setting(page, "from") is not None
        press(page, "Escape")
        assert setting(page, "from") is None


def test_show_more_goes_on_at_the_first_new_row(show):
    profile = traced([(f"GET /{n}", "view", 1, 100, 0) for n in range(12)], {f"GET /{n}": [100] for n in range(12)})
    findings = [Finding("hot", f"GET /{n}", (100 - n) * MS, "slow", "in view", ("via",)) for n in range(12)]
    with show(diagnosed(profile, findings)) as page:
        shown = page.locator("#findings li").count()
        page.locator("#findings .next button").press("Enter")
        expect(page.locator("#findings li:focus-within")).to_have_attribute("data-rank", str(shown + 1))
    with show(many_routes(), "#view=functions") as page:
        page.locator(".more button").press("Enter")
        expect(page.locator(":focus")).to_have_text("f100")


def test_a_control_that_goes_leaves_the_focus_beside_it(show):
    with show(stalling(), "#view=timeline&route=GET+/item&from=0&to=1000000") as page:
        for control, around in (("#timeline-reset", "#timeline .toolbar"), ("#clear-scope", ".navigation")):
            page.locator(control).press("Enter")
            expect(page.locator(around)).to_be_focused()
