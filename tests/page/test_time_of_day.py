"""The time of day on the page, the flame graph under the timeline's zoom, and stored URLs."""

import re

import pytest
from long_runs import LAUNCH, SECOND, LongRun

from tbprof.recording.load import load

from .reading import ONLY_CHROMIUM, expect, frame, frames, open_view

pytestmark = ONLY_CHROMIUM


def three_minutes(folder, began):
    run = LongRun(folder, began=began)
    for name in ("cart", "search", "login"):
        run.serve(name, 60)
    return run


def test_the_timeline_has_the_servers_time_of_day_and_its_zone_once(show, tmp_path):
    run = three_minutes(tmp_path, "2026-01-05T14:03:47+01:00")
    with show(load(run.end().recording), "#view=timeline") as page:
        expect(page.locator("#timeline-range")).to_have_text("14:03:47 to 14:06:47 (180 s)")
        expect(page.locator(".ruler span").first).to_have_text("14:04:00")
        assert page.locator("body").inner_text().count("CET") == 1
        expect(page.locator("#urls")).to_be_hidden()


def test_midnight_and_a_change_of_the_clock(show, tmp_path):
    run = three_minutes(tmp_path, "2026-12-31T23:58:00+01:00")
    run.set_clock("2027-01-01T01:01:00+02:00", "CEST")
    run.serve("cart", 60)
    with show(load(run.end().recording), "#view=timeline") as page:
        expect(page.locator("#timeline-range")).to_have_text("Dec 31 23:58:00 CET to Jan 1 01:02:00 CEST (240 s)")


def test_the_flame_graph_follows_the_timelines_zoom(show, tmp_path):
    run = three_minutes(tmp_path, "2026-01-05T14:00:00+01:00")
    with show(load(run.end().recording), f"#view=timeline&from={61 * SECOND}&to={69 * SECOND}") as page:
        open_view(page, "Flame graph")
        expect(page.locator("#notices")).to_contain_text("follows the timeline's zoom")
        expect(page.locator("#notices")).to_contain_text(re.compile(r"14:01:00\.0 to 14:01:10\.0"))
        assert {"cart", "search", "login"} & set(frames(page)) == {"search"}
        frame(page, "search").hover()
        expect(page.locator("#tooltip")).to_contain_text(f"{sum(run.latencies['search'][:5]) / 1e6:.1f} ms")
        page.get_by_role("link", name="Clear the range").click()
        assert {"cart", "search", "login"} <= set(frames(page))


@pytest.mark.heavy
def test_the_page_says_that_it_holds_urls_and_shows_them_as_text(show, tmp_path):
    run = LongRun(tmp_path, keeps_urls=True)
    run.workers[0].file.add("urls", rows=[("GET /cart", LAUNCH, "/cart?id=<b>7</b>")])
    run.serve("cart", 10)
    with show(load(run.end().recording), "#view=timeline&unit=0") as page:
        expect(page.locator("#urls")).to_have_text("holds URLs")
        expect(page.locator("#unit .url")).to_have_text("/cart?id=<b>7</b>")
