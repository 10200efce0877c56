"""Each program in cases/ states its right answer. Counts are exact; a time lies between its sleeps and a stopwatch."""

import json
import pstats
import re
import shutil

import pytest
from support import CASES, MODES_WITH_CPU_HEAVY, PYTHON, profile_program, record

pytestmark = [pytest.mark.every_python, pytest.mark.parametrize("mode", MODES_WITH_CPU_HEAVY)]


def run_case(name, mode, folder, **options):
    return record(mode, "--", PYTHON, CASES / f"{name}.py", cwd=folder, **options)


def run_timed(source, mode, folder):
    shutil.copy(CASES / "stopwatch.py", folder)
    return profile_program(mode, folder, source)


def stopwatch(run, name):
    return sum(map(float, re.findall(rf"STOPWATCH {name} (\S+)", run.stdout)))


def assert_slept(row, mode, seconds, at_most):
    """`at_most` catches time that is counted twice."""
    if mode == "cpu":
        assert row["cumtime"] < seconds / 4
    else:
        assert seconds * 0.98 <= row["cumtime"] <= at_most * 1.02
    if mode == "both":
        assert row["cpu_cumtime"] < seconds / 4


def callers(report, name):
    return {caller["name"]: caller["ncalls"] for caller in report.function(name)["callers"]}


def test_recursion(mode, tmp_path):
    run = run_case("recursion", mode, tmp_path)
    report = run.report("--callers=work")
    assert (report.function("work")["ncalls"], report.function("work")["primitive_calls"]) == (30, 3)
    assert callers(report, "work") == {"main": 3, "work": 27}
    (row,) = (row for key, row in pstats.Stats(str(tmp_path / "profile.pstats")).stats.items() if key[2] == "work")
    assert row[:2] == (3, 30)
    assert {key[2]: edge[0] for key, edge in row[4].items()} == {"main": 3, "work": 27}
    assert any(line.split()[0] == "30/3" for line in (tmp_path / "profile-ncalls.txt").read_text().splitlines())


def test_inherited_method(mode, tmp_path):
    report = run_case("inherited_method", mode, tmp_path).report("--match=inherited_method")
    assert [(row["name"], row["ncalls"]) for row in report["functions"] if "work" in row["name"]] == [
        ("Plugin.work", 20)
    ]


def test_calls_that_never_return(mode, tmp_path):
    run = run_case("never_returns", mode, tmp_path)
    report = run.report()
    assert (report.calls("work"), report.function("work")["unfinished"]) == (10, 0)
    for name in ("reload_loop", "stuck_request"):
        row = report.function(name)
        assert (row["ncalls"], row["primitive_calls"], row["unfinished"]) == (1, 1, 1)
        assert_slept(row, mode, 0.5, report["elapsed"])
        assert f"({name}) [unfinished]" in (tmp_path / "profile-cumtime.txt").read_text()
    assert report.function("reload_loop")["cumtime"] >= report.function("work")["cumtime"]
    assert report["warnings"] == []


def test_prefork(mode, tmp_path):
    run = run_case("prefork", mode, tmp_path)
    report = run.report()
    assert (report.calls("warm_up"), report.calls("work"), report.calls("spawn")) == (1, 40, 2)
    assert report.function("warm_up")["cumtime"] >= 0.09
    assert_slept(report.function("work"), mode, 0.2, stopwatch(run, "work"))
    assert min(min(row["tottime"], row["cumtime"]) for row in report["functions"]) >= 0
    assert [process["complete"] for process in report["processes"]] == [True] * 3


def test_sigterm(mode, tmp_path):
    run = run_case("sigterm", mode, tmp_path, check=False)
    report = run.report()
    assert (run.returncode, report["exit_code"], report.calls("work")) == (143, -15, 40)
    assert_slept(report.function("work"), mode, 0.2, stopwatch(run, "work"))


def test_generator(mode, tmp_path):
    run = run_case("streamed_body", mode, tmp_path)
    report = run.report()
    body = report.function("body")
    assert (body["ncalls"], body["counts_resumptions"]) == ((1, False) if mode == "both" else (11, True))
    assert ("(body) [resumptions]" in run.text("--match=body")) == (mode != "both")
    assert report.calls("work") == 10
    assert_slept(body, mode, 0.2, stopwatch(run, "body"))


def test_coroutines(mode, tmp_path):
    run = run_case("async_wall", mode, tmp_path)
    work = run.report().function("work")
    assert (work["ncalls"], work["unfinished"]) == (3, 0)
    assert_slept(work, mode, 0.6, 3 * stopwatch(run, "work"))


def test_blocked_loop(mode, tmp_path):
    run = run_case("blocked_loop", mode, tmp_path)
    report = run.report()
    stalls, yields = report.function("stalls"), report.function("yields")
    assert stalls["ncalls"] == 1
    assert_slept(stalls, mode, 0.2, stopwatch(run, "stalls"))
    assert yields["ncalls"] == 1
    assert_slept(yields, mode, 0.2, stopwatch(run, "yields"))
    if mode == "both":
        assert stalls["awaiting"] == 0
        assert yields["awaiting"] > 0.15


def test_concurrent_requests(mode, tmp_path):
    run = run_case("concurrent_requests", mode, tmp_path)
    work = run.report().function("work")
    assert work["ncalls"] == 8
    assert_slept(work, mode, 0.8, 8 * stopwatch(run, "work"))


def test_thread_churn(mode, tmp_path):
    run = run_case("thread_churn", mode, tmp_path)
    report = run.report()
    assert report.calls("work") == 900
    assert {row["role"]: row["count"] for row in report["threads"]} == {"main": 1, "accept": 3, "work": 900}
    assert [line for line in run.stderr.splitlines() if not line.startswith("tbprof:")] == []
    assert report["warnings"] == []


@pytest.mark.real_time
def test_tiny_calls(mode, tmp_path):
    run = run_case("tiny_calls", mode, tmp_path)
    report = run.report()
    assert (report.calls("step"), report.calls("heavy")) == (200_000, 1)
    clock = [] if mode != "both" else ["--clock=cpu"]
    report = run.report(*clock)
    assert report.function("checksum")["cumtime"] < report.function("heavy")["cumtime"] / 2
    assert (report["corrected"], report["warnings"]) == (True, [])


@pytest.mark.heavy
def test_greenlets(mode, tmp_path):
    source = """
        from gevent import monkey; monkey.patch_all()
        import gevent, time
        from stopwatch import stopwatch

        def spin():
            end = time.thread_time() + 0.02
            while time.thread_time() < end:
                sum(range(20000))

        def work():
            for _ in range(4):
                time.sleep(0.1)

        def stuck():
            time.sleep(60)

        gevent.spawn(stuck)
        for _ in range(2):
            with stopwatch("work"):
                gevent.joinall([gevent.spawn(job) for job in (work, work, work, spin, spin, spin)])
    """
    run = run_timed(source, mode, tmp_path)
    report = run.report()
    work = report.function("work")
    assert (work["ncalls"], work["primitive_calls"], work["unfinished"]) == (6, 6, 0)
    assert_slept(work, mode, 2.4, 3 * stopwatch(run, "work"))
    assert work.get("cpu_cumtime", work["cumtime"] if mode == "cpu" else 0) < 0.06
    assert report.function("spin")["cumtime"] >= 0.11
    assert (report.calls("stuck"), report.function("stuck")["unfinished"]) == (1, 1)


@pytest.mark.real_time
def test_coroutines_still_waiting_at_exit(mode, tmp_path):
    source = """
        import asyncio, os, time

        async def waits():
            await asyncio.sleep(60)

        async def main():
            print(time.monotonic_ns(), flush=True)
            tasks = [asyncio.create_task(waits()) for _ in range(3)]
            await asyncio.sleep(0)  # they begin to wait
            await asyncio.sleep(0.2)
            os._exit(0)

        asyncio.run(main())
    """
    run = profile_program(mode, tmp_path, source)
    report = run.report()
    row = report.function("waits")
    assert (row["ncalls"], row["unfinished"]) == (3, 3)
    # `main` is no bound for them, as its time leaves out a checkpoint that holds it up while they wait on.
    exited = json.loads((run.recording / "run.jsonl").read_text().splitlines()[-1])["time"]
    assert_slept(row, mode, 0.6, 3 * (exited - int(run.stdout.split()[0])) / 1e9)
    assert report.function("main")["cumtime"] < report["elapsed"]


def test_threads_made_by_the_low_level_module(mode, tmp_path):
    source = """
        import _thread

        def work(done):
            done.release()

        for _ in range(5):
            done = _thread.allocate_lock()
            done.acquire()
            _thread.start_new_thread(work, (done,))
            done.acquire()
    """
    assert profile_program(mode, tmp_path, source).report().calls("work") == 5


def test_a_function_that_runs_under_two_labels_is_timed_once(mode, tmp_path):
    (tmp_path / "slow.py").write_text("import __main__\n__main__.load('again')\n")
    source = """
        import time
        from stopwatch import stopwatch

        def load(name):
            if name == "again":
                load(None)
            elif name:
                __import__(name)
            else:
                time.sleep(0.2)

        with stopwatch("load"):
            load("slow")
    """
    run = run_timed(source, mode, tmp_path)
    row = run.report().function("load")
    assert (row["ncalls"], row["primitive_calls"]) == (3, 1)
    assert_slept(row, mode, 0.2, stopwatch(run, "load"))
    assert_slept(run.report("--activity=imports").function("load"), mode, 0.2, stopwatch(run, "load"))
