"""The page gives the figures that the text gives, and shows none that it does not know."""

from dataclasses import replace

from profiles import MS, function, shop, traced
from support import write_program

from page.reading import diagnosed, expect, open_view, press, rows, stalling, waits_in_both_ways
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import RUNNING_UNITS, Amounts, Function, LineTime, Listing, Note, Queue, Split
from tbprof.recording.load import load
from tbprof.render.summary import View, summary

UNKNOWN = "\N{EN DASH}"


def test_memory_that_was_not_saved_is_unknown(show, memory_run):
    whole = load(memory_run.recording)
    killed = replace(whole, calls=[], edges=[], stacks=[], paths=[], holdings=[], heaps=[])
    with show(killed) as page:
        assert [row[1:3] for row in rows(page, "#routes")] == [[UNKNOWN, UNKNOWN]] * 2
        assert "0 B" not in page.inner_text("main")
        expect(page.locator("#explanation")).to_have_count(0)

    search = whole.units[0]
    lost = [search._replace(process=1), search._replace(process=1, route="GET /lost")]
    with show(replace(whole, units=[*whole.units, *lost])) as page:
        held = {row[0]: row[1] for row in rows(page, "#routes")}
        assert (held["GET /search"], held["GET /lost"]) == ("≥ 60.0 MB", UNKNOWN)


def test_what_could_not_be_watched_is_unknown(show):
    profile = stalling()
    profile.notes = [Note("gil", "No waits for the GIL were timed."), Note("trace hook", "Lines are missing.")]
    profile.listings = [Listing(function("item"), ["def item():", " a", " b"], {2, 3}, {2: 1}, {2: MS})]
    with show(profile, "#view=timeline&unit=0") as page:
        expect(page.locator("#split [data-name=GIL]").first).to_have_text(UNKNOWN)
        expect(page.locator("#split [data-name=queue]").first).to_have_text(UNKNOWN)
        open_view(page, "Source")
        assert [row[1] for row in rows(page, "#source .listing")] == ["", "1", ""]

    outside = replace(traced([("", "serve", 1, 10, 0)]), notes=[Note("attached", "Requests cannot be seen.")])
    with show(outside) as page:
        expect(page.locator(".headline .card", has_text="requests").locator("dd")).to_have_text(UNKNOWN)


def test_a_busy_machine_is_warned_of_as_in_the_text(show):
    profile = traced([("GET /", f"view;step{n}", 1, 100, 200) for n in range(5)], {"GET /": [1500]})
    warning = "The machine was busy: work took 3.0 times its cpu time."
    assert f"! {warning}" in summary(Analysis(profile), View(10))
    with show(profile) as page:
        expect(page.locator(".warnings li")).to_have_text([warning])
        press(page, "c")
        expect(page.locator(".warnings")).to_have_count(0)


def test_findings_say_which_clock_they_are_on_when_another_is_chosen(show):
    with show(diagnosed(shop(), [Finding("wait", "GET /cart", 40 * MS, "slow", "in query")])) as page:
        expect(page.locator("#findings h2")).to_have_text("What is slow")
        press(page, "c")
        expect(page.locator("#findings h2 small")).to_have_text(
            "These are in wall time. tbprof report --clock cpu has those in cpu time"
        )


def test_a_panel_hides_idle_waits_when_the_table_does(show):
    with show(waits_in_both_ways(), "#view=functions") as page:
        page.locator("#function-table").get_by_role("button", name="take").click()

        def totals():
            row = page.locator("#function-table .chosen td").last.text_content()
            panel = page.locator(".figures div", has_text="total time").locator("dd").text_content()
            return row, panel, [row[-1] for row in rows(page, "#callers")], rows(page, "#callees")[0][-1]

        assert totals() == ("4.00 s", "4.00 s", ["4.00 s"], "4.00 s")
        page.locator("#function-detail").get_by_role("link", name="Show idle waits").click()
        expect(page.locator("#function-idle")).to_be_checked()
        assert totals() == ("10.0 s", "10.0 s", ["6.00 s", "4.00 s"], "10.0 s")


def test_a_line_that_counts_its_recursion_again_has_no_share(show):
    profile, source = shop(), ["def walk(n):", "    work()", "    walk(n - 1)"]
    profile.listings = [Listing(function("walk"), source, {2, 3}, {2: 9, 3: 8}, {2: 9 * MS, 3: 36 * MS})]
    with show(profile, "#view=source") as page:
        assert [row[4] for row in rows(page, "#source .listing")] == ["", "100%", UNKNOWN]
        expect(page.locator("#source .split h2")).to_contain_text("recursive, so it has no total")
        assert [row[0] for row in rows(page, "#source .costliest-lines")] == ["work()"]


def test_a_sampled_excerpt_has_the_time_of_each_line(show, tmp_path):
    path, profile = write_program(tmp_path, "def price():\n    wait()\n    return 1 + 1\n"), shop()
    profile.started, price = path.stat().st_mtime, Function("price", "app.py", 1, str(path))
    work = Amounts(wall=5 * MS, cpu=5 * MS)
    profile.line_times = [LineTime(unit.label, price, 3, work, work) for unit in profile.units[1:3]]
    profile.line_times.append(LineTime(profile.units[0].label, price, 2, Amounts(), Amounts(wall=40 * MS)))
    finding = Finding("wait", "GET /cart", 40 * MS, "slow", "", function=price, line=2)
    with show(diagnosed(profile, [finding]), "#view=source") as page:
        assert [row[1:3] for row in rows(page, ".excerpt")] == [["", ""], ["", "40.0 ms"], ["10.0 ms", "10.0 ms"]]
        press(page, "c")
        assert [row[2] for row in rows(page, ".excerpt")] == ["", "", "10.0 ms"]


def test_a_queue_is_in_a_requests_split_and_on_the_timeline(show):
    workers, profile = Queue(RUNNING_UNITS, "a worker"), stalling()
    profile.units = [unit._replace(entry=workers) for unit in profile.units]
    slow = profile.units[7] = profile.units[7]._replace(
        split=Split(9 * MS, 430 * MS, MS, 20 * MS, 6 * MS), delay=330 * MS, waits=((workers, 330 * MS),)
    )
    with show(profile) as page:
        assert page.locator("#routes th").all_text_contents()[3] == "queue"
        assert rows(page, "#routes")[0][3] == "330 ms"

        page.evaluate(f"location.hash = 'view=timeline&from={slow.start}&to={slow.end}'")
        expect(page.locator("#timeline-legend")).to_be_visible()
        canvas = page.locator(".track.request canvas")
        opacity = """(canvas, share) => canvas.getContext("2d").getImageData(canvas.width * share, 6, 1, 1).data[3]"""
        assert [canvas.evaluate(opacity, share) == 255 for share in (0.3, 0.73, 0.77)] == [False, False, True]

        canvas.click()
        expect(page.locator(".verdict")).to_contain_text(
            "Queueing took 330 ms more than usual. It spent 330 ms in the queue for a worker."
        )
        assert [row[2:] for row in rows(page, "#split")] == [
            ["330 ms", "3.00 ms", "80.0 ms", "20.0 ms", "6.00 ms", "1.00 ms", "440 ms"],
            ["0", "3.00 ms", "40.0 ms", "0", "0", "1.00 ms", "44.0 ms"],
        ]
