"""--keep, and the totals that keep a long run's report quick, on made-up recordings."""

import shutil
import statistics

import pytest
from long_runs import SECOND, LongRun, Worker
from support import refusal, tbprof

from tbprof.recording import archive
from tbprof.recording.load import load
from tbprof.recording.totals_file import TOTALS_FILE, read_coverage

KEEP = 150_000


def serve(run, name, seconds, **options):
    for _ in range(seconds // 10):
        run.serve(name, 10, each_step=30, **options)
        assert run.archivist.tidy() is None
        assert run.size() <= run.keep


def counts(run):
    """Requests, calls and statements, which are all the same number."""
    report = run.report()
    statements = {}
    for query in report["queries"]:
        statements[query["route"]] = statements.get(query["route"], 0) + query["count"]
    assert statements == report.route_counts() == {route: report.calls(route[5:]) for route in statements}
    return {route[5:]: count for route, count in statements.items()}


@pytest.fixture(scope="module")
def overfull(tmp_path_factory):
    run = LongRun(tmp_path_factory.mktemp("overfull"), keep=KEEP)
    serve(run, "login", 60, milliseconds=200)
    serve(run, "cart", 300, milliseconds=10)
    serve(run, "cart", 300, milliseconds=100)
    run.done = run.end()
    return run


def test_the_totals_lose_no_request_call_or_statement(overfull):
    assert read_coverage(overfull.recording).kept_since
    assert counts(overfull.done) == {"login": 900, "cart": 9000}


def test_their_times_are_exact_and_their_percentiles_within_a_hundredth(overfull):
    report = overfull.done.report()
    assert report["elapsed"] == 660
    for row in report["routes"]:
        first, *rest = (latency / 1e9 for latency in overfull.latencies[row["route"][1:]])
        assert (row["first"], row["max"]) == (first, max(rest))
        assert row["total"] == row["work"] == report.function(row["route"][1:])["tottime"]
        assert row["total"] == pytest.approx(first + sum(rest), rel=1e-9)
        assert row["p95"] == pytest.approx(statistics.quantiles(rest, n=20)[-1], rel=0.011)


def test_the_report_says_what_is_gone_and_finds_only_in_what_is_left(overfull):
    report = overfull.done.report()
    assert report.warns(f"Findings and the timeline begin at 2026-01-05 {report['detail_since'][11:19]} CET.")
    assert "was deleted to stay within --keep." in overfull.done.text().partition("\n1. ")[0]
    (finding,) = report["findings"]
    assert finding["function"] == "cart"
    assert finding["seconds"] <= sum(unit.duration for unit in load(overfull.recording).units) / 1e9


def test_a_route_that_is_only_in_the_totals_can_be_picked_and_exported(overfull):
    assert overfull.done.report("--route=login").route_counts() == {"GET /login": 900}
    assert ";login " in tbprof("export", "--format=folded", "-o", "-", cwd=overfull.folder).stdout.replace(" (", " ")


def test_a_window_on_what_is_gone(overfull):
    assert "was deleted to stay within --keep" in refusal("report", "--until=14:01", cwd=overfull.folder)
    report = overfull.done.report("--since=14:00")
    assert report.warns("so the window begins there")
    assert report.route_counts() == {"GET /cart": 15 * report["elapsed"]}


def test_nothing_goes_while_the_recording_is_within_the_limit(tmp_path):
    run = LongRun(tmp_path, keep=KEEP)
    while run.size() < 0.8 * KEEP:
        serve(run, "cart", 10)
    assert not (run.recording / TOTALS_FILE).exists()
    assert len(load(run.recording).units) == len(run.latencies["cart"])


def test_workers_that_are_replaced_for_ever_take_no_more_room(tmp_path):
    run = LongRun(tmp_path, keep=KEEP)
    for pid in range(101, 131):
        serve(run, "cart", 10)
        if pid % 2:
            run.workers[0].end()
        run.workers[:] = [Worker(run, pid)]  # and the others were killed
    assert len(list(run.recording.glob("1*.jsonl"))) < 15
    assert counts(run.end()) == {"cart": 4500}


def test_old_steps_go_into_the_totals_long_before_the_limit_and_stay_for_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_DETAIL", 30_000)
    monkeypatch.setattr(archive, "BATCH", 10_000)
    monkeypatch.setattr(archive, "RECENT", 100 * SECOND)
    run = LongRun(tmp_path, keep=1_000_000)
    serve(run, "cart", 300)
    done = run.end()
    assert 1500 <= len(load(run.recording).units) < 3000
    assert counts(done) == {"cart": 4500}
    assert done.report().warns("--since and --until show any earlier part in full.")
    assert done.report("--until=14:01").route_counts() == {"GET /cart": 900}


def test_a_spool_that_was_archived_but_not_emptied_counts_once(tmp_path):
    run = LongRun(tmp_path, keep=KEEP)
    run.serve("cart", 60, each_step=30)
    spools = {path: path.read_bytes() for path in run.recording.glob("*.spool-*")}
    run.archivist.tidy()
    assert list(run.recording.glob("*.gz"))
    for path, content in spools.items():
        path.write_bytes(content)
    assert counts(run.end()) == {"cart": 900}


def test_definitions_that_are_larger_than_the_limit_are_told_of_and_leave_the_latest_detail(tmp_path):
    run = LongRun(tmp_path, keep=KEEP)
    run.workers[0].file.add("functions", rows=[(f"f{n}", "/srv/large.py", n, 0) for n in range(5000)])
    for _ in range(40):
        run.serve("cart", 10, each_step=30)
        shortfall = run.archivist.tidy()
    assert "Give a larger --keep" in shortfall
    assert counts(done := run.end()) == {"cart": 6000}
    assert done.report("--since=1m").route_counts() == {"GET /cart": 900}


@pytest.mark.parametrize("content", [b"", b"damaged", "cut"])
def test_damaged_totals_are_named(overfull, content, tmp_path):
    totals = shutil.copytree(overfull.recording, tmp_path / "copy") / TOTALS_FILE
    totals.write_bytes(totals.read_bytes()[:-20] if content == "cut" else content)
    assert f"damaged recording: copy/{TOTALS_FILE}" in refusal("report", "copy", cwd=tmp_path)


@pytest.mark.parametrize("size, message", [("lots", "is not a size"), ("-1GB", "is not a size"), ("5", "at least")])
def test_a_bad_limit_is_refused(size, message, tmp_path):
    assert message in refusal("both", f"--keep={size}", "--", "true", cwd=tmp_path)
