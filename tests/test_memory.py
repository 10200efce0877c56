"""`tbprof memory`, with real memray. Sizes are given within BLOCK, as any line may be the one to need a new block."""

import gzip
import json
import os
import platform
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import CASES, PYTHON, ROOT, fetch, launch, profile_program, record, refusal, tbprof, write_program

from tbprof.agent.engines.memory.tracker import are_blocks
from tbprof.analysis.profile_analysis import Analysis
from tbprof.model import Profile, Resident, Unit
from tbprof.recording.load import load

MB = 10**6
BLOCK = 2**20 + 50_000


def about(size):
    return pytest.approx(size, abs=BLOCK)


def kept(report, name):
    return sum(row["retained_bytes"] for row in report.functions_named(name))


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    return record("memory", "--", PYTHON, CASES / "growing_cache.py", cwd=tmp_path_factory.mktemp("cached"))


def test_one_route_keeps_and_the_other_borrows(cached):
    report = cached.report()
    remember, draw = report.function("remember"), report.function("draw")
    assert (remember["retained_bytes"], remember["peak_bytes"]) == (about(100 * MB), about(100 * MB))
    assert (draw["retained_bytes"], draw["peak_bytes"]) == (about(0), about(80 * MB))
    assert report.function("search")["cumulative_retained_bytes"] == about(100 * MB)
    assert (remember["line"], remember["ncalls"], remember["tottime"]) == (7, None, None)
    assert report.route_counts() == {"GET /search": 20, "GET /render": 20}
    assert kept(cached.report("--route=/search"), "remember") == about(100 * MB)
    assert not cached.report("--route=/render").functions_named("remember")
    assert cached.report("--activity=imports").functions_named("_find_and_load")
    assert not [row for row in report["functions"] if row["file"].startswith("tbprof/")]
    assert report.function("Flask.wsgi_app")["line"] > 0


def test_the_line_is_named(cached):
    rows = {(row["function"], row["line"]): row for row in cached.report()["lines"]}
    assert rows["remember", 8]["retained_bytes"] == about(100 * MB)
    assert rows["draw", 11]["peak_bytes"] == about(80 * MB)
    for text in (cached.stdout, (cached.folder / "profile-lines.txt").read_text()):
        assert re.search(r"10\d\.\d MB +10\d\.\d MB +GET /search +growing_cache.py:8\(remember\)", text)
    assert "remember" not in cached.text("--route=/render")


def test_the_first_screen_says_who_keeps_and_who_borrows(cached):
    keeps, borrows = cached.report()["findings"]
    assert [(f["kind"], f["route"], f["function"], f["line"], f["bytes"]) for f in (keeps, borrows)] == [
        ("memory", "GET /search", "remember", 8, about(100 * MB)),
        ("memory", "GET /render", "draw", 11, about(80 * MB)),
    ]
    screen = cached.stdout.split("\n")[1:26]
    assert max(map(len, screen)) <= 100
    assert re.search(
        r"1\. GET /search: holds 10\d MB after 20 requests, and grows by 5\.\d MB with each", "".join(screen)
    )
    assert 75 <= int(re.search(r"explains (\d+)% of the 1\d\d MB", "".join(screen))[1]) <= 100
    assert not re.search(r"time went|slow|seconds", cached.stdout + (cached.folder / "profile.txt").read_text())
    assert cached.report("--measure=peak_bytes", "--route=/render")["findings"][0]["function"] == "draw"


@pytest.fixture(scope="module")
def bounded(tmp_path_factory):
    routes = ["/leak", "/recent", "/first", "/borrow"]
    return record("memory", "--", PYTHON, CASES / "caches.py", *routes, cwd=tmp_path_factory.mktemp("bounded"))


def trends(run):
    return {f["route"]: re.search("grows|levelled off|$", f["text"])[0] for f in run.report()["findings"]}


def test_a_bounded_cache_is_not_called_a_leak(bounded):
    assert trends(bounded) == {"GET /leak": "grows", "GET /recent": "levelled off", "GET /first": "levelled off"}


def test_one_buffer_that_is_moved_as_it_grows(tmp_path):
    run = record("memory", "--", PYTHON, CASES / "caches.py", "/journal", "/borrow", cwd=tmp_path)
    assert trends(run) == {"GET /journal": "grows"}


@pytest.mark.parametrize(
    ("size", "allocations", "is_mapped", "expected"),
    [
        (2 * 2**20, 2, True, True),
        (2 * 2**20 + 1536, 3, True, True),  # with Python's table of blocks
        (2 * 2**20 + 1536, 3, False, True),  # the same, which memray has named after the table's allocator
        (2 * 2**20, 1, True, False),  # a mapping of the program's
        (2 * (2**20 + 33), 2, False, False),  # two bytes objects
        (3 * 700_000, 3, False, False),
        (1536, 1, False, False),
    ],
)
def test_blocks_for_small_objects_are_told_from_other_allocations(size, allocations, is_mapped, expected):
    assert are_blocks(size, allocations, is_mapped=is_mapped) is expected


def test_middleware_is_one_finding_and_blocks_of_small_objects_are_doubted(tmp_path):
    source = """
        from tbprof.middleware import WSGIMiddleware
        log, numbers = [], []
        def audit():
            log.append(bytes(100_000))
        def count():
            for start in range(1000):
                numbers.append([0.5 + start + step for step in range(8)])
        def app(environ, start_response):
            audit()
            if environ["PATH_INFO"] == "/a":
                count(), count(), count()
            start_response("200 OK", [])
            return [b"ok"]
        for path in "/a /b /c /d /e /f /g /h".split() * 16:
            list(WSGIMiddleware(app)({"REQUEST_METHOD": "GET", "PATH_INFO": path}, lambda *start: None))
    """
    report = profile_program("memory", tmp_path, source).report()
    texts = {finding["function"].partition(".")[0]: finding["text"] for finding in report["findings"]}
    assert re.match(
        r"holds 1\d MB after 128 requests, and grows by 1\d\d kB with each; in audit, on 8 routes", texts["audit"]
    )
    assert "--small-objects" in texts["count"] and "--small-objects" not in texts["audit"]


def test_a_diff_is_in_bytes(cached, bounded, tmp_path):
    runs = (bounded.recording, cached.recording)
    text = tbprof("diff", *runs, cwd=tmp_path).stdout
    assert re.search(r"0 B +10\d\.\d MB +\+10\d\.\d MB +0 -> 20 +GET /search", text)
    assert not re.search(r"\d ms|\btime\b", text)
    changes = json.loads(tbprof("diff", "--json", *runs, cwd=tmp_path).stdout)
    first = changes["functions"][0]
    assert (first["name"], first["tottime"], changes["time"]) == ("remember", None, None)
    assert [row["retained_bytes"] for row in (first, changes["routes"][0])] == [{"old": 0, "new": about(100 * MB)}] * 2


def resident_megabytes(run):
    events = json.loads((run.folder / "profile-trace.json").read_text())["traceEvents"]
    return [value for event in events if event.get("cat") == "memory" for value in event["args"].values()]


def test_resident_memory_is_in_the_trace_of_any_mode(cached, tmp_path):
    assert max(resident_megabytes(cached)) > 100
    assert max(resident_megabytes(profile_program("cpu", tmp_path, "held = b'x' * 100_000_000"))) > 100


@pytest.mark.parametrize(
    ("megabytes", "told"),
    [
        (lambda second: 5 * second, True),
        (lambda second: second, False),
        (lambda second: 20 * min(second, 25), False),  # a cache that is full
        (lambda second: 500 * (second > 30), False),  # one large job
        (lambda second: 20 * second * (second % 2), False),  # borrowed
    ],
)
def test_a_time_profile_tells_of_resident_memory_that_rises_steadily(megabytes, told):
    profile = Profile(
        "wall",
        ("wall",),
        units=[Unit(1, 1, "main", "GET /", second * 10**9, 1000, 200, 1) for second in range(41)],
        resident=[Resident(1, second * 10**9, (80 + megabytes(second)) * MB) for second in range(43)],
    )
    found = [(finding.size, finding.command) for finding in Analysis(profile).findings if finding.kind == "memory"]
    assert found == [(150 * MB, ("memory",))] * told


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc tells what memray's tables take")
def test_a_thread_that_has_ended_costs_next_to_nothing(tmp_path):
    source = """
        import threading
        for _ in range(1000):
            thread = threading.Thread(target=bytes, args=[5000])
            thread.start()
            thread.join()
    """
    (heap,) = load(profile_program("memory", tmp_path, source).recording).heaps
    assert 0 < heap.profiler < 1000 * 4096  # memray sets 8 kB aside for each thread whose frames it has seen


def test_only_our_own_recording_is_kept(cached):
    assert {path.suffix for path in cached.recording.iterdir() if path.is_file()} == {".jsonl"}


def test_exports_are_in_bytes(cached, tmp_path):
    def export(kind):
        tbprof("export", f"--format={kind}", "-o", tmp_path / kind, cwd=cached.folder)
        return (tmp_path / kind).read_bytes()

    assert {profile["unit"] for profile in json.loads(export("speedscope"))["profiles"]} == {"bytes"}
    pprof = gzip.decompress(export("pprof"))
    assert b"retained_bytes" in pprof and b"peak_bytes" in pprof and b"\x05bytes" in pprof
    folded = [line for line in export("folded").decode().splitlines() if "remember" in line]
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == about(100 * MB)


def test_runs_add_up(cached, tmp_path):
    twice = json.loads(tbprof("report", "--json", cached.recording, cached.recording, cwd=tmp_path).stdout)
    once = cached.report()["lines"][0]
    assert twice["lines"][0]["retained_bytes"] == 2 * once["retained_bytes"]


def test_a_damaged_record_gets_one_message(cached, tmp_path):
    for path in cached.recording.glob("*.jsonl"):
        records = [json.loads(line) for line in path.read_text().splitlines()]
        for held in (one for one in records if one["type"] == "held"):
            held["rows"].append([len(held["nodes"]), 0, 1, 1])
        (tmp_path / path.name).write_text("".join(json.dumps(one) + "\n" for one in records))
    assert "damaged recording" in refusal("report", tmp_path, cwd=tmp_path)


@pytest.mark.heavy
@pytest.mark.every_python
def test_tasks_threads_and_pools_keep_their_route(tmp_path):
    source = f"""
        import asyncio, sys
        sys.path.append({str(CASES)!r})
        import kit
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Route
        held = []
        def keep(size):
            held.append(bytes(size))
        async def later(size):
            await asyncio.sleep(0.01)
            keep(size)
        async def direct(request):
            await later(1_000_000)
            return Response()
        async def tasks(request):
            await asyncio.gather(later(1_000_000), later(1_000_000))
            return Response()
        def pooled(request):
            keep(3_000_000)
            return Response()
        app = Starlette(routes=[Route(f"/{{view.__name__}}", view) for view in (direct, tasks, pooled)])
        kit.serve_asgi(app, ["/direct", "/tasks", "/pooled"] * 4, width=6)
    """
    run = profile_program("memory", tmp_path, source)
    by_route = {route: kept(run.report(f"--route=/{route}"), "keep") for route in ("direct", "tasks", "pooled")}
    assert by_route == {"direct": about(4 * MB), "tasks": about(8 * MB), "pooled": about(12 * MB)}


@pytest.mark.heavy
def test_small_objects_and_numpy_go_to_their_line(tmp_path):
    source = """
        import numpy
        def floats(into):
            for index in range(len(into)):
                into[index] = 0.5 + index
        def array():
            return numpy.empty(1_000_000)
        state = [None] * 10_000, array()
        floats(state[0])
    """
    run = profile_program("memory", tmp_path, source, "--small-objects")
    report = run.report()
    assert kept(report, "floats") == pytest.approx(10_000 * sys.getsizeof(0.5), rel=0.02)
    assert kept(report, "array") == pytest.approx(8 * MB, rel=0.001)
    assert "Small objects count in blocks" not in run.stdout


def test_another_profiler_is_told_of(tmp_path):
    source = "import sys\nsys.setprofile(lambda *event: None)\nstate = bytes(20_000_000)"
    report = profile_program("memory", tmp_path, source).report()
    assert report.warns("Another profiler took the profile hook")
    assert kept(report, "(outside Python)") == about(20 * MB)


def test_a_missing_memray_gets_the_remedy(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    bare, packages = tmp_path / "bare/bin/python", tmp_path / "packages"
    packages.mkdir()
    for package in Path(pytest.__file__).parents[1].iterdir():
        if not package.name.startswith("memray"):
            (packages / package.name).symlink_to(package)

    def without_memray(*arguments):
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}{os.pathsep}{packages}"}
        command = [bare, "-m", "tbprof", "memory", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 1
        return done.stderr

    assert without_memray() == "tbprof: `tbprof memory` needs memray. Run `pip install memray`.\n"
    assert without_memray("--", bare, "-c", "").count(f"Run: {bare} -m pip install 'memray>=1.21,<2'") == 1


@pytest.mark.heavy
def test_gunicorns_workers_are_merged(tmp_path):
    source = """
        held = []
        def keep():
            held.append(bytes(2_000_000))
        def app(environ, start_response):
            keep()
            start_response("200 OK", [])
            return [b"ok"]
    """
    write_program(tmp_path, source)
    options = ["--workers=2", "--max-requests=8", "--bind=127.0.0.1:0"]
    with launch("memory", "--", "gunicorn", *options, "app:app", cwd=tmp_path) as live:
        url = live.url()
        assert [fetch(f"{url}/keep") for _ in range(20)] == [(200, b"ok")] * 20
        live.process.send_signal(signal.SIGTERM)
        run = live.wait()
    assert kept(run.report("--route=/keep"), "keep") == about(40 * MB)
    assert len({process["pid"] for process in run.report()["processes"] if process["complete"]}) >= 4


@pytest.mark.heavy
def test_names_what_holds_tensorboards_scalars(tmp_path):
    from tbprof.traffic.sample_logs import write_sample_logs

    write_sample_logs(tmp_path / "logs", steps=1000)
    flags = ["--tour", "--logdir=logs", "--load_fast=false", "--host=127.0.0.1", "--port=0"]
    run = record("memory", *flags, cwd=tmp_path)
    loading = run.report("--activity=loading")["functions"]
    assert max(loading, key=lambda row: row["retained_bytes"])["name"] == "migrate_event"
    assert run.report()["findings"][0]["function"] == "migrate_event"
    explained = int(re.search(r"explains (\d+)% of", run.stdout)[1])
    assert 50 <= explained <= 110
