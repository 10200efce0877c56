"""tbprof.profiler, on its own and under a run, and the timeline that every run writes."""

import json
import subprocess
import textwrap
from collections import Counter, defaultdict

import pytest
from support import PYTHON, profile_program, write_program

from tbprof.model import Event, Process, Profile, Unit
from tbprof.render.chrome_trace import to_chrome_trace

PRELUDE = """
import asyncio, json, os, sys, threading, time
from tbprof import profiler
domain = profiler.Domain("app")
"""
FOUR_THREADS = """
counter = domain.new_counter("items")
def bump():
    with domain.new_task("bumping"):
        for _ in range(25_000):
            counter.increment(1)
sys.setswitchinterval(1e-4)
threads = [threading.Thread(target=bump) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""


def alone(folder, source, start=True):
    """Run a program without tbprof, and return what it printed."""
    starting = "profiler.set_state('run')\n" if start else ""
    write_program(folder, PRELUDE + starting + textwrap.dedent(source))
    done = subprocess.run([PYTHON, "app.py"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def trace(path):
    loaded = json.loads(path.read_text(), parse_constant=pytest.fail)
    return loaded["traceEvents"] if isinstance(loaded, dict) else loaded


def names(events, phases):
    return Counter(event["name"] for event in events if event["ph"] in phases)


def values(events, name):
    return [event["args"][name] for event in events if event["ph"] == "C" and event["name"] == name]


def assert_slices_nest(events):
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            tracks[event["pid"], event["tid"]].append((start, -start - round(event["dur"] * 1000)))
    for (_, tid), slices in tracks.items():
        assert 0 < tid < 2**31
        ends = []
        for start, negated_end in sorted(slices):
            ends = [end for end in ends if end > start]
            assert all(-negated_end <= end for end in ends)
            ends.append(-negated_end)


def test_code_written_for_mxnet_runs(tmp_path):
    printed = alone(
        tmp_path,
        """
        profiler.set_config(profile_all=True, filename="out.json", continuous_dump=False, aggregate_stats=True)
        domain.new_marker("too early").mark()
        profiler.set_state("run")
        assert domain.handle.value is not None and str(domain) == "app"
        for span in (profiler.Task(domain, "task"), profiler.Frame(domain, "frame"), profiler.Event("event")):
            for _ in range(2):
                span.start()
                span.stop()
        counter = profiler.Counter(domain, "level", 5)
        counter += 2
        counter -= 10
        counter.increment(0.5)
        profiler.pause()
        counter.decrement(1)
        with profiler.Event("paused"): pass
        profiler.resume()
        counter.decrement(1)
        profiler.Marker(domain, "here").mark("thread")
        profiler.set_state("stop")
        counter.set_value(99)
        profiler.dump()
        print(json.dumps([profiler.dumps(), profiler.dumps(True, "json"), profiler.dumps(format="json")]))
        """,
        start=False,
    )
    events = trace(tmp_path / "out.json")
    assert names(events, "Xi") == {"task": 2, "frame": 2, "event": 2, "here": 1}
    assert values(events, "level") == [5, 7, -3, -2.5, -4.5]
    table, totals, after_reset = json.loads(printed)
    assert ["level", "5", "-4.5000", "-4.5000", "7", "0.4000"] in [line.split() for line in table.splitlines()]
    assert json.loads(totals)["Time"]["app"]["task"]["Count"] == 2
    assert json.loads(after_reset)["Time"] == {}
    assert not (tmp_path / "profile.json").exists()


def test_deprecated_spellings_warn_and_work(tmp_path):
    source = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            profiler.profiler_set_config(mode="all", filename="old.json")
            profiler.profiler_set_state("run")
            domain.new_marker("here").mark()
            profiler.dump_profile()
        print(len(caught), flush=True)
        os._exit(0)
    """
    assert alone(tmp_path, source, start=False) == "3\n"
    assert names(trace(tmp_path / "old.json"), "i") == {"here": 1}


def test_when_off_it_leaves_no_file_and_imports_nothing_heavy(tmp_path):
    source = """
        with domain.new_task("task"): domain.new_counter("counter", 1)
        profiler.pause(); profiler.resume()
        print(threading.active_count(), {"click", "tbprof.model", "tbprof.agent"} & set(sys.modules))
    """
    assert alone(tmp_path, source, start=False) == "1 set()\n"
    assert [path.name for path in tmp_path.iterdir()] == ["app.py"]


def test_a_span_begun_while_off_is_not_mistaken_for_one_begun_since(tmp_path):
    source = """
        task = domain.new_task("task")
        def count():
            return [spans["task"]["Count"] for spans in json.loads(profiler.dumps(format="json"))["Time"].values()]
        def on_another_thread(step):
            thread = threading.Thread(target=step)
            thread.start(), thread.join()
        with task:
            profiler.set_state("run")
            on_another_thread(task.start)
        print(count())
        task.stop()
        print(count())
        profiler.set_state("stop")
        task.start(), task.stop()
        try:
            task.stop()
        except RuntimeError:
            print("refused")
    """
    assert alone(tmp_path, source, start=False).split() == ["[]", "[1]", "refused"]


def test_decorators_and_spans_that_cross(tmp_path):
    alone(
        tmp_path,
        """
        @domain.new_task("recursive")
        def factorial(n): return n * factorial(n - 1) if n else 1
        @domain.new_frame("generator")
        def echo(): return (yield 1)
        @profiler.Event("stream")
        async def stream():
            assert (yield 1) == "sent"
            yield 2
        shared = domain.new_task("shared")
        @shared
        async def wait_for(event): await event.wait()
        async def main():
            gates = [asyncio.Event(), asyncio.Event()]
            waits = [asyncio.create_task(wait_for(gate)) for gate in gates]
            await asyncio.sleep(0)
            for gate, wait in zip(gates, waits):
                gate.set()
                await wait
            items = stream()
            assert [await items.asend(None), await items.asend("sent")] == [1, 2]
            await items.aclose()
        assert (factorial(3), factorial.__name__, list(echo())) == (6, "factorial", [1])
        asyncio.run(main())
        handed_on = domain.new_task("handed on")
        handed_on.start()
        threading.Thread(target=handed_on.stop).start()
        """,
    )
    events = trace(tmp_path / "profile.json")
    assert names(events, "X") == {"recursive": 4, "generator": 1, "stream": 1, "shared": 1}
    assert names(events, "b") == names(events, "e") == {"shared": 1, "handed on": 1}
    assert_slices_nest(events)


def test_counter_from_four_threads_is_exact_in_bounded_memory(tmp_path):
    written_early = 'print(open("profile.json").read().count(\'"C"\'))'
    printed = alone(tmp_path, "profiler.set_config(continuous_dump=False)\n" + FOUR_THREADS + written_early)
    assert int(printed) >= 95_000
    assert values(trace(tmp_path / "profile.json"), "items") == list(range(1, 100_001))


def test_continuous_dumps_only_append(tmp_path):
    alone(
        tmp_path,
        """
        profiler.set_config(dump_period=0.01)
        before = ""
        for step in range(3):
            domain.new_marker(f"step {step}").mark()
            while f"step {step}" not in (text := open("profile.json").read()):
                time.sleep(0.005)
            assert text.startswith(before) and json.loads(text + "]")
            before = text
        profiler.dump()
        assert json.load(open("profile.json"))
        domain.new_marker("late").mark()
        """,
    )
    assert list(names(trace(tmp_path / "profile.json"), "i")) == ["step 0", "step 1", "step 2", "late"]


def test_forked_children_share_the_file_and_repeat_nothing(tmp_path):
    alone(
        tmp_path,
        """
        domain.new_marker("before").mark()
        with domain.new_task("around"):
            for _ in range(2):
                if child := os.fork():
                    os.waitpid(child, 0)
                    profiler.dump()
                else:
                    break
        domain.new_marker("after").mark()
        if not child: os._exit(0)
        """,
    )
    events = trace(tmp_path / "profile.json")
    assert names(events, "Xi") == {"before": 1, "around": 1, "after": 3}
    assert len({event["pid"] for event in events if event["name"] == "process_name"}) == 3


def test_misuse_raises_and_leaves_the_file_sound(tmp_path):
    misuses = {
        "domain.new_task('t').stop()": "RuntimeError: Task 't' was stopped, but is not running",
        "profiler.set_config(filenam='x')": "ValueError: unknown set_config key 'filenam'",
        "profiler.set_config(dump_period=0)": "ValueError: dump_period must be above zero",
        "profiler.set_config(filename='no/such/folder')": "FileNotFoundError",
        "profiler.set_state('go')": "ValueError: unknown state 'go'",
        "profiler.dumps(sort_by='size')": "ValueError: unknown sort_by",
        "counter.set_value(float('nan'))": "ValueError: a value for counter 'c' must be finite",
        "counter.increment(1e308)": "ValueError: the value of counter 'c' must be finite",
        "counter.increment('1')": "TypeError: a value for counter 'c' must be a number",
        "domain.new_marker('m').mark('galaxy')": "ValueError: unknown scope",
        "profiler.Task('app', 't')": "TypeError: the first argument must be a profiler.Domain",
        "profiler.Event(3)": "TypeError: Event names must be str",
    }
    source = f"""
        counter = domain.new_counter("c", 1e308)
        for misuse in {list(misuses)!r}:
            try:
                eval(misuse)
            except Exception as error:
                print(f"{{type(error).__name__}}: {{error}}")
        counter.decrement(1e308)
    """
    for line, expected in zip(alone(tmp_path, source).splitlines(), misuses.values(), strict=True):
        assert line.startswith(expected)
    assert values(trace(tmp_path / "profile.json"), "c") == [1e308, 0]


def test_a_failed_write_is_reported_and_leaves_the_file_sound(tmp_path):
    source = """
        import resource
        profiler.set_config(continuous_dump=False)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        for _ in range(100): domain.new_marker("lost").mark()
        try:
            profiler.dump()
        except OSError as error:
            print(error)
        domain.new_marker("kept").mark()
    """
    assert "events are missing from the trace: File too large" in alone(tmp_path, source)
    assert names(trace(tmp_path / "profile.json"), "i") == {"kept": 1}


@pytest.mark.heavy
def test_events_join_a_run_without_set_up(tmp_path):
    more = """
@domain.new_frame("step \\x1b[2J")
def step(): pass
def caller(): step()
for _ in range(3): caller()
domain.new_marker("done").mark()
profiler.pause()
domain.new_marker("paused").mark()
"""
    run = profile_program("wall", tmp_path, PRELUDE + FOUR_THREADS + more)
    events = trace(tmp_path / "profile-trace.json")
    assert values(events, "items") == list(range(1, 100_001))
    assert len({event["tid"] for event in events if event["name"] == "bumping"}) == 4
    report = run.report()
    assert {(row["name"], row["count"]) for row in report["spans"]} == {("bumping", 4), ("step \x1b[2J", 3)}
    assert [(row["updates"], row["last"], row["min"]) for row in report["counters"]] == [(100_000, 100_000, 1)]
    assert report["markers"] == [{"domain": "app", "name": "done", "count": 1}]
    assert "Your counters" in run.stdout and "step \\x1b[2J" in run.stdout and "\x1b" not in run.stdout
    assert not (tmp_path / "profile.json").exists()
    # The profile has the program's calls, and none of those made to record its events.
    assert max(row["ncalls"] for row in report["functions"]) < 25_000
    callers = run.report("--callers", "step").function("step")["callers"]
    assert [(row["name"], row["ncalls"]) for row in callers] == [("caller", 3)]


def test_timeline_of_tensorboard(toured):
    run = toured("wall")
    events = trace(run.folder / "profile-trace.json")
    assert Counter(event["name"] for event in events if event.get("cat") == "request") == run.report().route_counts()
    assert {"startup", "loading", "gc"} <= {event.get("cat") for event in events}
    assert_slices_nest(events)


def test_timeline_keeps_overlapping_requests_and_folds_short_threads():
    loop = 2**40
    profile = Profile("wall", ("wall",), processes=[Process(7, 1, "server", thread_roles={loop: "main"})])
    profile.units += [Unit(7, loop, "main", "GET /a", start, 1000, 200, 0) for start in (0, 400, 800, 1000)]
    profile.units += [Unit(7, 100 + n, "handler", "GET /b", n * 100, 150, 200, 0) for n in range(1000)]
    profile.events.append(Event("task", "crosses", 7, loop, 900, 500, "app"))
    events = json.loads(to_chrome_trace(profile))["traceEvents"]
    assert names(events, "X") == {"GET /a": 4, "GET /b": 1000, "crosses": 1}
    tracks = Counter(event["args"]["name"] for event in events if event["name"] == "thread_name")
    assert tracks == {"main": 1, "main (overlapping)": 3, "handler (in turn)": 2}
    assert_slices_nest(events)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "freeze",
    [
        "import freezegun; freezegun.freeze_time('2001-01-01').start()",
        "import time_machine; time_machine.travel(10**9, tick=False).start()",
        "import time; time.monotonic_ns = time.monotonic = time.time = lambda: 0",
    ],
    ids=["freezegun", "time-machine", "by hand"],
)
def test_a_program_that_stops_time_does_not_stop_ours(freeze, tmp_path):
    source = f"""
        {freeze}
        import socket, time
        from tbprof import profiler
        from wsgiref.simple_server import make_server
        {freeze}
        def app(environ, start_response):
            with profiler.Domain("app").new_task("nap"):
                time.sleep(0.05)
            start_response("200 OK", [])
            return []
        with make_server("127.0.0.1", 0, app) as server, socket.create_connection(server.server_address) as client:
            client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            server.handle_request()
    """
    elapsed = profile_program("wall", tmp_path, source).report()["elapsed"] * 1e6
    slices = {event["name"]: event for event in trace(tmp_path / "profile-trace.json") if event["ph"] == "X"}
    start_up, request, nap = slices["start-up"], slices["GET /"], slices["nap"]
    assert 0 < start_up["ts"] < start_up["ts"] + start_up["dur"] < nap["ts"]
    assert start_up["ts"] < request["ts"] < nap["ts"]  # it is sent while start-up is still going on
    assert nap["ts"] + 50_000 <= nap["ts"] + nap["dur"] < request["ts"] + request["dur"] < elapsed
