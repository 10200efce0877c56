"""--since and --until, on made-up recordings whose every step is known."""

import gzip
import json
import os
import time
from itertools import pairwise

import pytest
from long_runs import SECOND, LongRun, Worker
from support import ROOT, refusal, tbprof

from tbprof.errors import UserError
from tbprof.recording import store
from tbprof.recording.load import load
from tbprof.recording.window import WindowRequest, bound


def window(run, since=None, until=None):
    return load(run.recording, WindowRequest(since and bound(since), until and bound(until)))


def routes_in(run, since=None, until=None):
    names = [unit.route.removeprefix("GET /") for unit in window(run, since, until).units]
    return {name: names.count(name) for name in names}


@pytest.fixture(scope="module")
def afternoon(tmp_path_factory):
    """From 14:00 CET: five minutes of cart, one of search, and four of a slower cart. A request in each step."""
    run = LongRun(tmp_path_factory.mktemp("afternoon"), keep=2_000_000)
    for name, minutes, milliseconds in (("cart", 5, 10), ("search", 1, 300), ("cart", 4, 50)):
        for _ in range(6 * minutes):
            run.serve(name, 10, milliseconds=milliseconds)
            run.archivist.tidy()
    assert len(list(run.recording.glob("*.gz"))) > 5
    return run.end()


@pytest.mark.parametrize(
    "since, until, expected",
    [
        ("14:05", "14:06", {"search": 30}),
        ("14:04:30", "14:05:10", {"cart": 15, "search": 5}),
        ("2026-01-05T14:05", "2026-01-05 14:05:20.0", {"search": 10}),
        ("2026-01-05T13:05Z", "2026-01-05T08:06:00-0500", {"search": 30}),
        ("2026-01-05 13:05:00 UTC", "4m30s", {"search": 15}),
        ("@1767618300", "@1767618320.0", {"search": 10}),
        ("5m", "4m", {"search": 30}),
        ("1.5 min", None, {"cart": 45}),
        (None, "14:01", {"cart": 30}),
        ("13:00", "14:01", {"cart": 30}),
        ("14:09", "15:00", {"cart": 30}),
        ("1d", None, {"cart": 270, "search": 30}),
        ("2026-01-05T14:05:02.2", "2026-01-05T14:05:02.4", {"search": 1}),
    ],
)
def test_each_way_to_give_a_window(afternoon, since, until, expected):
    assert routes_in(afternoon, since, until) == expected


def test_a_window_has_its_own_stacks_queries_and_findings_and_no_others(afternoon):
    report = afternoon.report("--since=14:05", "--until=14:06")
    assert {row["name"]: row["ncalls"] for row in report["functions"]} == {"serve": 0, "search": 30}
    assert [(query["route"], query["count"]) for query in report["queries"]] == [("GET /search", 30)]
    assert [finding["function"] for finding in report["findings"]] == ["search"]
    assert (report["since"], report["until"]) == ("2026-01-05T14:05:00.000+01:00", "2026-01-05T14:06:00.000+01:00")
    assert report["elapsed"] == 60
    assert "--since 14:05 --until 14:06" in report["next"]


def test_windows_that_follow_one_another_add_up_to_the_whole(afternoon):
    cuts = [None, "14:01:01", "14:04:59", "14:05:02", "14:07:33", None]
    parts = [window(afternoon, since, until) for since, until in pairwise(cuts)]
    whole = load(afternoon.recording)
    assert sum(len(part.units) for part in parts) == len(whole.units) == 300
    times = [sum(call.cost.own["wall"] for call in profile.calls) for profile in (whole, *parts)]
    assert sum(times[1:]) == times[0]


def test_only_a_routes_very_first_request_is_its_first_call(afternoon):
    firsts = {row["route"]: row["first"] for row in afternoon.report("--since=14:04")["routes"]}
    assert firsts["/cart"] is None
    assert 0.3 <= firsts["/search"] <= 0.33


def test_steps_outside_the_window_are_not_read(tmp_path):
    run = LongRun(tmp_path, keep=2_000_000)
    for _ in range(60):
        run.serve("cart", 10)
        run.archivist.tidy()
    first, *_, last = sorted(run.end().recording.glob("*.gz"))
    first.write_bytes(b"damaged")
    last.write_bytes(gzip.compress(b"damaged\n"))
    assert routes_in(run, "14:05", "14:05:20") == {"cart": 10}
    with pytest.raises(UserError, match=f"{first.name}: it cannot be decompressed"):
        load(run.recording)


def test_a_stall_is_in_every_window_that_it_covers(tmp_path):
    run = LongRun(tmp_path)
    run.serve("cart", 10)
    run.serve("search", 180, step=180, milliseconds=150_000)
    run.serve("cart", 10)
    assert routes_in(run.end(), "14:02:50", "14:03") == routes_in(run, "14:00:20", "14:01") == {"search": 1}


def test_a_window_has_only_the_processes_that_ran_in_it(tmp_path):
    run = LongRun(tmp_path)
    for pid in (101, 102, 103):
        run.serve("cart", 60)
        run.workers[0].end()
        run.workers.append(Worker(run, pid))
    report = run.end().report("--since=14:01", "--until=14:02")
    assert [process["pid"] for process in report["processes"]] == [101]
    assert report["warnings"] == []


def test_a_run_that_was_killed_ends_with_its_last_step(tmp_path):
    run = LongRun(tmp_path)
    run.serve("cart", 60)
    run.serve("search", 10)
    assert routes_in(run, "10s") == {"search": 5}
    assert "missing" in {note.topic for note in window(run, "10s").notes if "without saving" in note.text}
    assert not [note for note in window(run, until="20s").notes if "without saving" in note.text]


def test_a_live_process_that_writes_no_steps_is_told_of(tmp_path, monkeypatch):
    run = LongRun(tmp_path)
    run.workers.append(Worker(run, os.getpid()))
    run.serve("cart", 60)

    def silences(seconds):
        monkeypatch.setattr(time, "monotonic_ns", lambda: run.now + seconds * SECOND)
        with store.marked_live(run.recording):
            return [note.text for note in load(run.recording).notes if f"Process {os.getpid()} has" in note.text]

    assert silences(3) == []
    assert "silent since 14:01:00: one call is holding the GIL" in silences(30)[0]


def test_midnight(tmp_path):
    run = LongRun(tmp_path, began="2026-12-31T23:58:00+01:00")
    for name in ("cart", "search", "login", "cart"):
        run.serve(name, 60, step=10)
    done = run.end()
    assert routes_in(run, "23:59", "00:01") == {"search": 6, "login": 6}
    assert routes_in(run, "0:00") == {"login": 6, "cart": 6}
    assert routes_in(run, until="23:59") == {"cart": 6}
    assert "Dec 31 23:59:00 to Jan 1 00:01:00 CET" in done.text("--since=23:59", "--until=00:01")
    assert "Jan 1 00:00:00 to 00:01:00 CET" in done.text("--since=00:00", "--until=00:01")


def test_a_time_of_day_is_the_last_that_came(tmp_path):
    run = LongRun(tmp_path)
    for name in ("cart", "search", "login"):
        run.serve(name, 86_400, step=3600)
    run.serve("cart", 3600, step=3600)
    run.end()
    assert routes_in(run, "16:00", "18:00") == {"login": 2}
    assert routes_in(run, "14:00", "18:00") == {"cart": 1}
    assert routes_in(run, "2026-01-06T16:00", "18:00") == {"search": 2}


def test_the_hour_that_comes_twice(tmp_path):
    run = LongRun(tmp_path, began="2026-10-25T02:00:00+02:00", zone="CEST")
    run.serve("cart", 3600, step=600)
    run.set_clock("2026-10-25T02:00:00+01:00", "CET")
    run.serve("search", 3600, step=600)
    done = run.end()
    assert routes_in(run, "02:10", "02:30") == {"search": 2}
    assert routes_in(run, "2026-10-25T02:10+02:00", "02:30") == {"cart": 2}
    assert routes_in(run, "2026-10-25T02:50+02:00", "02:10") == {"cart": 1, "search": 1}
    assert "02:00:00 CEST to 03:00:00 CET" in done.text()
    assert done.report()["elapsed"] == 7200


def test_the_hour_that_is_skipped(tmp_path):
    run = LongRun(tmp_path, began="2026-03-29T01:00:00+01:00")
    run.serve("cart", 3600, step=600)
    run.set_clock("2026-03-29T03:00:00+02:00", "CEST")
    run.serve("search", 3600, step=600)
    run.end()
    assert routes_in(run, "01:50", "03:10") == {"cart": 1, "search": 1}
    assert routes_in(run, "02:30") == {"search": 6}


def test_a_clock_that_is_set_and_one_that_only_drifts(tmp_path):
    run = LongRun(tmp_path)
    run.serve("cart", 60)
    run.set_clock("2026-01-05T14:01:00+01:00", "CET")
    run.set_clock("2026-01-05T14:31:00+01:00", "CET")
    run.serve("search", 60)
    assert routes_in(run.end(), "14:31", "14:31:30") == {"search": 15}
    assert len(load(run.recording).clock.readings) == 2


@pytest.mark.parametrize(
    "options, message",
    [
        ("--since=25:00", "'25:00' is not a time. Give 14:05, "),
        ("--since=10", "'10' is not a time"),
        ("--until=2026-02-30", "is not a time"),
        ("--since=14:30", "is outside the recording: 2026-01-05 14:00:00 CET to 2026-01-05 14:10:00 CET."),
        ("--until=13:00", "is outside the recording"),
        ("--since=9999-12-31T23:59", "is outside the recording"),
        ("--since=1m --until=2m", "the window ends before it begins"),
        ("--since=14:06 --until=14:05", "the window ends before it begins"),
    ],
)
def test_a_bad_window_is_refused(afternoon, options, message):
    assert message in refusal("report", *options.split(), cwd=afternoon.folder)


@pytest.mark.parametrize("version", [1, 2])
def test_older_formats_have_no_windows(version, tmp_path):
    message = refusal("report", ROOT / "tests" / "data" / f"format-{version}" / "both", "--since=1m", cwd=tmp_path)
    assert f"has format version {version}, which does not keep stacks by time" in message


def test_nor_has_a_pstats_file(afternoon):
    tbprof("export", "--format=pstats", "-o", "out.pstats", cwd=afternoon.folder)
    assert "is a pstats file" in refusal("report", "out.pstats", "--until=1m", cwd=afternoon.folder)


def changes(run, *options):
    found = json.loads(tbprof("diff", "--json", *options, cwd=run.folder).stdout)
    return {row["route"]: row["only_in"] or round(row["p50"]["new"] / row["p50"]["old"]) for row in found["routes"]}


def test_diff_compares_a_window_with_the_one_before_or_with_another(afternoon):
    assert changes(afternoon, "--since=14:05", "--until=14:06") == {"/cart": "old", "/search": "new"}
    assert changes(afternoon, afternoon.recording, "--since=2m", "--old-until=14:02") == {"/cart": 5}
    text = tbprof("diff", "--since=14:06", "--until=14:08", cwd=afternoon.folder).stdout
    assert "14:04:00 to 14:06:00 CET" in text.partition("new:")[0]
    assert "nothing was recorded before" in refusal("diff", "--until=14:02", cwd=afternoon.folder)
