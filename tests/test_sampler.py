"""What the sampler charges to which line, and that it does no harm. No test here bounds a real time from above."""

import json
import re
import subprocess
from collections import Counter

import pytest
from support import CASES, PYTHON, profile_program, record

from tbprof.model import NANOSECONDS
from tbprof.recording.load import load

pytestmark = pytest.mark.every_python

SERVER = CASES / "sampled_server.py"


class Served:
    def __init__(self, run):
        self.run, self.profile = run, load(run.recording)
        self.seconds = json.loads(re.search(r"SECONDS (.*)", run.stdout)[1])

    def by_comment(self, path, kind="total", clock="wall"):
        """The seconds of the route's lines."""
        source, seconds = SERVER.read_text().splitlines(), Counter()
        for line in self.profile.line_times:
            if line.label.route == f"GET {path}" and line.function.path == str(SERVER):
                seconds[source[line.line - 1].partition("# ")[2]] += getattr(line, kind)[clock] / NANOSECONDS
        return seconds

    def report(self, path):
        return self.run.report(f"--route=GET {path}")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return Served(record("sample", "--rate=4000", "--", PYTHON, SERVER, cwd=tmp_path_factory.mktemp("served")))


def test_an_operator_keeps_its_time_though_its_function_has_returned_by_the_next_safe_point(served):
    own = served.by_comment("/operators", "own", "cpu")
    assert min(own["contains"], own["multiply"]) > 0.1 * own.total()
    assert own["contains"] + own["multiply"] > 0.85 * own.total()


def test_a_tasks_wait_goes_to_each_line_that_awaits(served):
    total = served.by_comment("/awaits")
    assert total["first"] >= 0.029
    assert total["iterates"] >= total["in a generator"] >= 0.039
    assert total["sleeps"] >= 0.118
    assert served.by_comment("/awaits", clock="cpu")["sleeps"] < 0.05


@pytest.mark.parametrize("path", ["/operators", "/awaits", "/brief_waits", "/threads", "/statements"])
def test_a_routes_functions_add_up_to_its_latency(served, path):
    report = served.report(path)
    (route,) = report["routes"]
    assert route["total"] <= served.seconds[path]
    assert sum(row["tottime"] for row in report["functions"]) == pytest.approx(route["work"] + route["wait"], rel=0.2)


def test_waits_too_brief_to_record_one_by_one_are_still_waits(served):
    report = served.report("/brief_waits")
    assert report["routes"][0]["wait"] >= 600 * 0.00002
    assert max(report["functions"], key=lambda row: row["tottime"])["name"] == "<built-in method time.sleep>"


def test_a_label_follows_work_to_a_thread_and_a_lock_is_named(served):
    assert served.by_comment("/threads")["locked"] >= 0.039
    assert served.report("/threads").function("<method 'acquire' of '_thread.lock' objects>")["cumtime"] >= 0.039


def test_statements_are_counted_exactly_and_their_driver_is_named(served):
    report = served.report("/statements")
    assert [query["count"] for query in report["queries"]] == [25]
    assert report.function("<method 'execute' of 'sqlite3.Connection' objects>")["tottime"] > 0


def test_the_frames_that_led_to_a_request_are_not_its_own(served):
    names = {row["name"] for row in served.report("/operators")["functions"]}
    assert "application" in names
    assert not names & {"<module>", "BaseEventLoop.run_forever"}


def test_each_of_many_requests_has_all_of_its_own_frames_and_no_others(tmp_path):
    """A new coroutine gets the memory of one that has ended, and now and then a sample falls on a request's start."""
    source = """
        import asyncio, time
        from tbprof.middleware import ASGIMiddleware

        async def through(layers, inner):
            await (through(layers - 1, inner) if layers else inner())
        async def view():
            time.sleep(0.0003)
        async def app(scope, receive, send):
            await through(6, view)
        def serve():
            return ASGIMiddleware(app)({"type": "http", "method": "GET", "path": "/"}, None, None)
        async def main():
            for turn in range(300):
                await through(turn % 3 * 2, serve)
        asyncio.run(main())
    """
    report = profile_program("sample", tmp_path, source, "--rate=10000").report("--route=/")
    app, through, view = (report.function(name)["cumtime"] for name in ("app", "through", "view"))
    assert min(app, through) >= view >= 0.08
    assert not report.functions_named("main")


def test_a_parked_greenlet_waits_where_it_switched_away(tmp_path):
    pytest.importorskip("gevent")
    source = """
        import gevent
        def short(): gevent.sleep(0.05)
        def long(): gevent.sleep(0.15)
        gevent.joinall([gevent.spawn(short), gevent.spawn(long)])
    """
    report = profile_program("sample", tmp_path, source).report()
    assert report.function("sleep")["tottime"] >= 0.185
    assert 0.045 <= report.function("short")["cumtime"] <= report.function("long")["cumtime"] >= 0.14


def test_threads_take_turns_at_the_gil_as_they_do_unprofiled(tmp_path):
    """With this interval, a thread that never lets go of the GIL is never interrupted."""
    source = """
        import sys, threading, time
        sys.setswitchinterval(100)
        turns = []
        def rival():
            while len(turns) < 10**6:
                time.sleep(0.0001)
                turns.append(1)
        def hold():
            before, end = len(turns), time.thread_time() + 0.1
            while time.thread_time() < end:
                pass
            return len(turns) - before
        threading.Thread(target=rival, daemon=True).start()
        while not turns:
            time.sleep(0.001)
        print("interrupted", hold(), "times")
    """
    run = profile_program("sample", tmp_path, source)
    # Before Python 3.12 a sample is a drop of the GIL, and a thread that loses its core just then may lose its turn.
    assert int(re.search(r"interrupted (\d+)", run.stdout)[1]) <= 10
    assert run.report("--clock=cpu").function("hold")["cumtime"] > 0.05


def test_a_waiter_still_gets_the_gil_from_a_thread_that_is_being_sampled(tmp_path):
    source = """
        import threading
        done = []
        threading.Timer(0.02, done.append, [1]).start()
        while not done:
            pass
    """
    assert profile_program("sample", tmp_path, source, "--rate=10000").returncode == 0


def test_another_tools_hooks_and_the_programs_signals_are_left_alone(tmp_path):
    source = """
        import signal, sys, time
        events = []
        def trace(frame, event, argument):
            events.append(event)
            return trace
        def work():
            for _ in range(20_000):
                pass
        sys.settrace(trace)
        sys.setprofile(trace)
        work()
        sys.setprofile(None)
        sys.settrace(None)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass
        print(len(events), signal.sigpending())
    """
    run = profile_program("sample", tmp_path, source, "--rate=10000")
    assert run.stdout.startswith(subprocess.check_output([PYTHON, "app.py"], cwd=tmp_path, text=True))


@pytest.mark.parametrize("seconds", [0.3, pytest.param(3, marks=pytest.mark.heavy)])
def test_ten_thousand_samples_a_second_while_code_is_freed_and_threads_come_and_go(tmp_path, seconds):
    run = record("sample", "--rate=10000", "--", PYTHON, CASES / "sampler_stress.py", seconds, cwd=tmp_path)
    assert run.stdout.startswith("['(False, 4498500, None)', '20', '300', '5', '7']\n")
    assert "Sanitizer" not in run.stderr
    assert run.report().function("down")["tottime"] > 0
