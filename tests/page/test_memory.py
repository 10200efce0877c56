"""The page of a memory recording, and resident memory in the others."""

import re

import pytest
from browser import visit
from support import need, profile_program

from page.reading import expect, follow, open_view, rows
from tbprof.analysis.diff import Diff
from tbprof.analysis.profile_analysis import Analysis
from tbprof.recording.load import load
from tbprof.render.html.diff import diff_page
from tbprof.render.html.report import report_data


def test_a_memory_recording_opens_on_bytes(browser, memory_run):
    with visit(browser, (memory_run.folder / "profile.html").as_uri()) as page:
        expect(page.locator("#findings h2")).to_have_text("What holds the memory")
        expect(page.locator("#findings .stake b")).to_have_text(["60.0 MB", "80.0 MB"])
        expect(page.locator("#correction")).to_be_hidden()
        assert rows(page, "#holders")[0] == ["rememberapp.py:6GET /search", "60.0 MB", "60.0 MB"]
        assert [row[0] for row in rows(page, "#routes")] == ["GET /search", "GET /render"]

        follow(page, "in draw", "Flame graph")
        expect(page.locator("#measures [aria-pressed=true]")).to_have_text("peak")
        expect(page.locator("#flame-status")).to_contain_text("draw total 80.0 MB")
        page.click("#clear-scope")
        open_view(page, "Overview")
        assert [row[0] for row in rows(page, "#routes")] == ["GET /render", "GET /search"]

        page.keyboard.press("c")
        open_view(page, "Source")
        assert rows(page, "#allocations")[0][:2] == ["rememberapp.py:6cache.append(bytearray(5_000_000))", "60.0 MB"]
        page.locator("#allocations button").first.click()
        assert rows(page, "#callers") == [["appapp.py:11", "60.0 MB"]]


def test_a_diff_of_memory_is_in_bytes(show, memory_run, tmp_path):
    source = (memory_run.folder / "app.py").read_text()
    smaller = profile_program("memory", tmp_path, source.replace("5_000_000", "2_000_000"))
    diff = Diff(Analysis(load(memory_run.recording)), Analysis(load(smaller.recording)))
    with show(diff_page(diff, diff.functions)) as page:
        assert rows(page, "#changes")[0][:4] == ["rememberapp.py:5", "60.0 MB", "24.0 MB", "\N{MINUS SIGN}36.0 MB"]
        assert not re.search(r"\b(time|latency|\d m?s)\b", page.inner_text("main"), re.IGNORECASE)


WAITS = """
    import time
    def wait(): time.sleep(0.7)
    wait()
"""


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["wall", "cpu", "both", "lines", "memory", "sample"])
def test_resident_memory_is_on_the_timeline_in_every_mode(tmp_path, mode):
    if mode == "sample":
        need("py-spy")
    options = ["--function=app.py:wait"] * (mode == "lines")
    profile = load(profile_program(mode, tmp_path, WAITS, *options).recording)
    (track,) = [track for track in report_data(Analysis(profile))["timeline"]["tracks"] if track["kind"] == "memory"]
    assert 5e6 < max(item[-1] for item in track["items"]) <= 1.1 * profile.processes[0].peak_memory
