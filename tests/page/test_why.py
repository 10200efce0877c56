"""The page says why one unit was slow."""

from profiles import MS, function, shop, traced

from page.reading import expect, open_view, rows, stalling
from tbprof.model import RERUN, Label, Query, Resident, Split, Stall


def click_request_at(page, fraction):
    box = page.locator(".track.request canvas").bounding_box()
    page.mouse.click(box["x"] + box["width"] * fraction, box["y"] + 10)


def test_a_click_on_a_slow_request_shows_what_it_did_beside_a_usual_one(show):
    with show(stalling(), "#view=timeline") as page:
        click_request_at(page, 0.5)
        expect(page.locator(".verdict")).to_have_text(
            "This request took 440 ms, and the median is 45.0 ms. fetch_prices took 396 ms more than usual."
        )
        assert rows(page, "#split") == [
            ["this request", "", "\N{EN DASH}", "3.00 ms", "410 ms", "20.0 ms", "6.00 ms", "1.00 ms", "440 ms"],
            ["a usual one", "", "\N{EN DASH}", "3.00 ms", "40.0 ms", "0", "0", "1.00 ms", "44.0 ms"],
        ]
        assert rows(page, "#steps") == [
            ["itemapp.py:1", "440 ms", "44.0 ms", "+396 ms"],
            ["fetch_pricesapp.py:1", "400 ms", "4.00 ms", "+396 ms"],
            ["sleep", "400 ms", "4.00 ms", "+396 ms"],
            ["query_dbapp.py:1", "40.0 ms", "40.0 ms", "\N{EN DASH}"],
            ["sleep", "40.0 ms", "40.0 ms", "\N{EN DASH}"],
        ]
        page.reload()
        page.locator("#steps .chosen").click()
        expect(page.locator("#function-detail .subject")).to_have_text("fetch_prices")


def test_a_function_is_not_blamed_for_the_collector(show):
    profile = stalling()
    slow = profile.units[7] = profile.units[7]._replace(split=Split(399 * MS, 40 * MS, MS, 0, 396 * MS))
    with show(profile, f"#view=timeline&unit={slow.start}") as page:
        expect(page.locator(".verdict")).to_contain_text("The garbage collector took 396 ms more than usual.")
        assert page.locator("#steps .chosen").count() == 0


def test_the_parts_add_up_when_a_collection_waited_for_a_core(show):
    profile = stalling()
    slow = profile.units[7] = profile.units[7]._replace(split=Split(100 * MS, 339 * MS, MS, 9 * MS, 300 * MS))
    with show(profile, f"#view=timeline&unit={slow.start}") as page:
        assert rows(page, "#split")[0][3:] == ["30.2 ms", "99.8 ms", "9.00 ms", "300 ms", "1.00 ms", "440 ms"]


def test_a_request_says_what_held_its_event_loop(show):
    profile = stalling()
    slow = profile.units[7]
    profile.stalls = [Stall(len(profile.paths) - 1, 7, 1, slow.start + 140 * MS, 305 * MS)]
    with show(profile, f"#view=timeline&unit={slow.start}") as page:
        expect(page.locator(".verdict")).to_contain_text(
            "For 300 ms of it an event loop was held, above all by sleep in app.fetch_prices."
        )
        page.get_by_role("link", name="a usual one").click()
        expect(page.locator(".verdict")).to_have_text("This request took 44.0 ms, and the median is 45.0 ms.")


def test_a_request_that_was_not_kept_offers_the_nearest_that_was(show):
    with show(stalling(), "#view=timeline") as page:
        click_request_at(page, 0.99)
        expect(page.locator("#unit")).to_contain_text("The calls of this request were not kept")
        assert rows(page, "#split")[0][-1] == "49.0 ms"
        page.get_by_text("Open the nearest in latency that was kept, which took 50.0 ms").click()
        expect(page.locator(".verdict")).to_contain_text("This request, its route's first, took 50.0 ms")
        page.keyboard.press("Escape")
        expect(page.locator("#unit")).to_be_hidden()
        page.evaluate("location.hash = 'view=timeline&unit=1'")
        expect(page.locator("#unit")).to_have_text("The request that this link names is not on this page.")


def test_the_route_table_has_the_total_of_the_findings_beside_the_one_that_clients_saw(show):
    with show(stalling()) as page:
        assert page.locator("#routes th").all_text_contents()[:3] == ["route", "corrected", "total"]
        assert rows(page, "#routes")[0][:4] == ["GET /item", "923 ms", "935 ms", "12"]


def test_a_routes_picture_leads_to_its_slow_units_whatever_their_kind(show):
    profile = traced([("rerun app.py", "script", 4, 100, 0)], {"rerun app.py": [20, 10, 10, 60]})
    profile.units = [unit._replace(kind=RERUN, status=0, size=0) for unit in profile.units]
    with show(profile) as page:
        assert rows(page, "#routes")[0][:5] == ["rerun app.py", "100 ms", "4", "0", "\N{EN DASH}"]
        expect(page.locator(".headline dt").nth(2)).to_have_text("reruns")
        expect(page.locator(".slowest a")).to_have_text(["60.0 ms"])
        page.locator("#routes .dot.slow").click()
        expect(page.locator(".verdict")).to_contain_text("This rerun took 60.0 ms, and the median is 10.0 ms.")
        expect(page.locator("#unit")).to_contain_text("This recording has no calls of single reruns")
        expect(page.locator(".track.request .label")).to_have_text("Reruns")
        expect(page.locator("#unit")).not_to_contain_text("status")


def test_statements_stalls_and_resident_memory(show):
    profile = shop()
    profile.corrected = True
    query = Query(Label(7, "", "requests", "GET /cart"), "SELECT <b> ?", function("price", 9), 1, 3, 3, 6 * MS, 4 * MS)
    profile.queries = [query, query._replace(label=query.label._replace(process=8), times=5, most=5)]
    profile.stalls = [Stall(len(profile.paths) - 1, 7, 1, 100 * MS, 55 * MS)]
    profile.resident = [Resident(7, step * MS // 10, 90_000_000 if step == 777 else step) for step in range(1_700)]
    with show(profile) as page:
        expect(page.locator("#correction")).to_have_text("times corrected for tracing")
        assert rows(page, "#statements") == [
            ["SELECT <b> ?GET /cart, from price, app.py:9", "8", "5", "4.00 ms", "12.0 ms"]
        ]
        open_view(page, "Timeline")
        expect(page.locator(".memory .label")).to_have_text("Resident memory highest sample 90.0 MB")
        assert rows(page, "#timeline-list")[0] == ["app.render", "Event loop held", "", "0.100 s", "55.0 ms"]
