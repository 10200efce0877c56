"""The page of `tbprof view`, while the run goes on."""

import threading

import pytest
from browser import visit
from profiles import MS, function, traced
from support import PYTHON, launch, need, write_program
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from page.reading import ONLY_CHROMIUM, expect, open_view, setting
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Listing
from tbprof.render.html.page import as_json
from tbprof.render.html.report import report_data, report_page

PATIENCE = 60_000


class GrowingRun:
    """Stands in for `tbprof view`, with a run that grows when the test says so."""

    def __init__(self):
        self.steps, self.broken = 0, False
        self.grow()

    def grow(self):
        """Function number `steps` becomes the costliest, which moves its row and its frame."""
        self.steps += 1
        stacks = [("GET /", f"{'g;' * 3}f{n}", self.steps, 500 if n == self.steps else 100 - n, 0) for n in range(80)]
        stacks += [("GET /", f"f0;c{n}", 1, 1, 0) for n in range(60)]
        profile = traced(stacks, {"GET /": [100] * (self.steps + 3)})
        for number in range(3):
            times = {2: (9 if number == self.steps else 1) * MS}
            profile.listings.append(Listing(function(f"f{number}"), ["def f():", " pass"], {2}, {2: 1}, times))
        profile.live = True
        self.data = {**report_data(Analysis(profile)), "version": str(self.steps)}

    @Request.application
    def __call__(self, request):
        data = self.data
        if request.path == "/":
            return Response(report_page(data, data["version"]), mimetype="text/html")
        if self.broken:
            return Response("", 500)
        if request.args["after"] == data["version"]:
            return Response(status=204)
        return Response(as_json(data), mimetype="application/json")


@pytest.fixture
def run():
    growing = GrowingRun()
    with make_server("127.0.0.1", 0, growing, threaded=True) as server:
        growing.url = f"http://127.0.0.1:{server.port}/"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield growing
        server.shutdown()


def test_an_update_keeps_the_scroll_positions_the_focus_and_selected_text(browser, run):
    with visit(browser, run.url + "#view=functions&function=app.py:1(f0)", may_load=run.url) as page:
        moving = page.locator("#function-table tr", has=page.get_by_role("button", name="f2", exact=True))
        moving.locator("button").focus()
        moving.locator("td").nth(2).evaluate("cell => getSelection().selectAllChildren(cell)")
        page.evaluate("document.getElementById('function-detail').scrollTop = 300")
        state = """[document.getElementById('function-detail').scrollTop, scrollY,
                    document.activeElement.textContent, String(getSelection()).trim()]"""
        page.evaluate("scrollTo(0, 20)")
        assert page.evaluate(state) == [300, 20, "f2", "98.0 ms"]
        run.grow()
        expect(page.locator("#function-table tbody button").first).to_have_text("f2", timeout=PATIENCE)
        assert page.evaluate(state) == [300, 20, "f2", "98.0 ms"]
        page.evaluate("getSelection().removeAllRanges()")
        expect(moving.locator("td").nth(2)).to_have_text("500 ms")


def test_an_update_keeps_the_listing_that_is_being_read(browser, run):
    with visit(browser, run.url + "#view=source", may_load=run.url) as page:
        expect(page.locator("#listings .chosen button")).to_have_text("f1")
        run.grow()
        expect(page.locator("#listings button").first).to_have_text("f2", timeout=PATIENCE)
        expect(page.locator("#listings .chosen button")).to_have_text("f1")


def test_an_update_waits_for_a_drag_to_end(browser, run):
    with visit(browser, run.url + "#view=timeline", may_load=run.url) as page:
        box = page.locator(".track.request canvas").bounding_box()
        page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 10)
        with page.expect_response(lambda response: response.status == 200, timeout=PATIENCE):
            run.grow()
        page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 10, steps=10)
        expect(page.locator(".band")).to_be_visible()
        page.mouse.up()
        assert [int(setting(page, end)) for end in ("from", "to")] == pytest.approx([100e6, 300e6], abs=1e6)
        open_view(page, "Overview")
        expect(page.locator("#routes td").nth(2)).to_have_text("5")


def test_after_a_failed_poll_it_says_so_retries_and_catches_up(browser, run):
    run.broken = True
    with visit(browser, run.url, may_load=run.url, may_log=["status of 500"]) as page:
        expect(page.locator("#live")).to_have_text("no answer from tbprof view, retrying", timeout=PATIENCE)
        run.grow()
        run.broken = False
        expect(page.locator("#routes td").nth(2)).to_have_text("5", timeout=PATIENCE)
        expect(page.locator("#live")).to_have_text("live")


STEPWISE = """
    import os, time

    def first_step(): time.sleep(0.05)
    def second_step(): time.sleep(0.05)

    print("began", flush=True)
    for _ in range(3000):
        second_step() if os.path.exists("go on") else first_step()
"""


@ONLY_CHROMIUM
@pytest.mark.parametrize("mode", ["both", pytest.param("sample", marks=pytest.mark.heavy)])
def test_view_follows_a_live_run(browser, tmp_path, mode):
    if mode == "sample":
        need("py-spy")
    write_program(tmp_path, STEPWISE)
    with launch(mode, "--", PYTHON, "app.py", cwd=tmp_path) as run:
        run.expect("began")
        with launch("view", "--no-browser", cwd=tmp_path) as viewer:
            url = viewer.url() + "/"
            with visit(browser, url + "#view=functions&match=_step&sort=name", may_load=url) as page:
                expect(page.locator("#live")).to_have_text("live")
                names = page.locator("#function-table td.name button")
                expect(names).to_have_text(["first_step"], timeout=PATIENCE)
                (tmp_path / "go on").touch()
                expect(names).to_have_text(["first_step", "second_step"], timeout=PATIENCE)
                run.stop()
                expect(page.locator("#live")).to_be_hidden(timeout=PATIENCE)
