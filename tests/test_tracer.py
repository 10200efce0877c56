"""The C tracer, on a scripted clock, so that every time is exact."""

import json
import subprocess
import sys
import textwrap

import pytest
from support import PYTHON, profile_program

from tbprof.agent.engines.calibration import KINDS
from tbprof.recording.load import load

pytestmark = pytest.mark.every_python

HARNESS = """
import contextvars, functools, json, sys
from tbprof.agent import _tracer
from tbprof.agent.engines.tracer.hooks import hooks_for

tag = contextvars.ContextVar("tag")
relabel = functools.partial(tag.set)
advance = functools.partial(_tracer.advance_script)
save = functools.partial(_tracer.checkpoint)
saved = []
{source}
hooks = hooks_for(_tracer, {builtins})
_tracer.start(tag, 2, 1, "/tbprof/", lambda: "main", {cap}, _tracer.SOURCE_SCRIPTED, MS // 4, True, None)
if "COSTS" in globals():
    _tracer.set_costs(*COSTS)
hooks.attach()
main()
functools.partial(_tracer.stop)()
saved.append(save(globals().get("suspended", [])))

names, paths, figures = [], [], {{}}
for taken in saved:
    names += [name.rpartition(".")[2] if path != "~" else name for name, path, _, _ in taken["functions"]]
    for parent, function, label, _ in taken["nodes"]:
        name = names[function] + (f"#{{label}}" if label else "")
        paths.append(name if parent < 0 else paths[parent] + "/" + name)
    for node, *growth in taken["costs"]:
        figures[paths[node]] = [sum(pair) for pair in zip(figures.get(paths[node], [0] * 5), growth)]
print(json.dumps([figures, [[paths[node] for node in each["running"]] for each in saved], _tracer.shortages()[0]]))
"""
MS = 1_000_000


def trace(source, *, builtins=True, cap=100_000):
    """By stack: calls, entries, wall, waited and awaiting. Each checkpoint's running stacks. Whether it filled up."""
    program = HARNESS.format(source=f"MS = {MS}\n" + textwrap.dedent(source), builtins=builtins, cap=cap)
    done = subprocess.run([PYTHON, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_each_stack_has_its_own_time_on_both_clocks():
    figures, _, _ = trace("""
        def leaf(): advance(5 * MS, 2 * MS)
        def branch(): advance(100, 100); leaf(); advance(200, 200)
        def main(): leaf(); branch(); branch()
    """)
    assert figures == {
        "main": [1, 1, 0, 0, 0],
        "main/leaf": [1, 1, 5 * MS, 3 * MS, 0],
        "main/branch": [2, 2, 600, 0, 0],
        "main/branch/leaf": [2, 2, 10 * MS, 6 * MS, 0],
    }


def test_a_gap_too_short_for_a_wait_counts_as_cpu():
    figures, _, _ = trace("def main(): advance(20_000, 0)")
    assert figures["main"] == [1, 1, 20_000, 0, 0]
    figures, _, _ = trace("def main(): advance(20_001, 0)")
    assert figures["main"] == [1, 1, 20_001, 20_001, 0]


def corrected(source, bytecode=(0, 0, 0), **kinds):
    """Each stack's time. A kind is an empty call's nanoseconds traced and untraced, and the callee's share of them."""
    costs = (tuple(kinds.get(kind, (0, 0, 0)) for kind in KINDS), *bytecode)
    figures, _, _ = trace(f"COSTS = {costs}\n" + textwrap.dedent(source))
    return {stack: row[2] for stack, row in figures.items()}


@pytest.mark.parametrize(
    ("traced", "shown"),
    [
        pytest.param(100, 10, id="an empty call"),
        pytest.param(130, 40, id="more work"),
        pytest.param(80, 10, id="tracing was cheaper than calibrated"),
        pytest.param(6, 6, id="never more than it took"),
        pytest.param("(80, 120)[turn % 2]", 10, id="a coarse clock"),
    ],
)
def test_a_call_counts_as_an_empty_one_and_whatever_it_took_beyond_that(traced, shown):
    source = f"""
        def leaf(time): advance(time, time)
        def main():
            for turn in range(1000): leaf({traced})
    """
    assert corrected(source, python=(100, 10, 1))["main/leaf"] == 1000 * shown


since_3_12 = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")
before_3_12 = pytest.mark.skipif(sys.version_info >= (3, 12), reason="only a profile hook slows bytecode")


@since_3_12
def test_each_way_into_a_function_has_its_own_cost():
    source = """
        class Row:
            def __init__(self): advance(1000, 1000)
            def method(self): advance(1000, 1000)
            @property
            def value(self): advance(1000, 1000)
            def __len__(self): advance(1000, 1000); return 1
        def main():
            row = Row(); bound = row.method
            row.method(); bound(); row.value; float(1); row.value; len(row)
    """
    times = corrected(source, python=(100, 0, 1), implicit=(200, 0, 1), constructor=(300, 0, 1))
    assert [times[f"main/{name}"] for name in ("__init__", "method", "value")] == [700, 2 * 900, 2 * 800]
    assert times["main/<built-in method builtins.len>/__len__"] == 800


@since_3_12
def test_calls_that_get_no_row_have_a_cost_and_a_floor_too():
    source = """
        def main():
            for _ in [0] * 1000: advance(40, 40)
    """
    assert corrected(source, unlisted=(50, 5, 0))["main"] == 1000 * 5


@before_3_12
def test_a_long_loop_is_told_from_a_long_step_in_compiled_code():
    source = """
        def loop():
            for _ in range(10_000): advance(80, 80)
        def step(): advance(800_000, 800_000)
        def main(): loop(); step()
    """
    times = corrected(source, bytecode=(0.5, 2000, 100))
    assert (times["main/loop"], times["main/step"]) == (400_000, 800_000 - (2000 + 100) // 2)


@before_3_12
def test_a_loop_that_runs_until_a_deadline_keeps_its_time():
    source = """
        import time
        def spin():
            end = time.monotonic() + 1000
            if time.monotonic() < end:
                for _ in range(10_000): advance(80, 80)
        def main(): spin()
    """
    assert corrected(source, bytecode=(0.5, 2000, 100))["main/spin"] == 800_000 - 2000 // 2


def test_counting_lines_leaves_the_trace_hook_to_the_program(tmp_path):
    source = """
        import sys
        def count(frame, event, argument):
            events.append(event)
            return count
        def loop():
            for _ in range(300): pass
            return sys.gettrace()
        events = []
        before = loop()
        sys.settrace(count); during = loop(); sys.settrace(None)
        print(before, during is count, loop(), len(events))
    """
    run = profile_program("both", tmp_path, source)
    assert run.stdout.splitlines()[0] == subprocess.check_output([PYTHON, tmp_path / "app.py"], text=True).strip()


def test_our_stand_ins_get_no_rows(tmp_path):
    source = """
        import asyncio, threading
        async def main():
            asyncio.get_running_loop().call_soon(threading.Lock().acquire)
            await asyncio.sleep(0.001)
            threading.RLock().acquire()
        asyncio.run(main())
    """
    names = [row["name"] for row in profile_program("both", tmp_path, source).report()["functions"]]
    assert [name for name in names if name.startswith("<compiled")] == []
    assert {"BaseEventLoop.call_soon", "<method 'acquire' of '_thread.RLock' objects>"} <= set(names)


BUILTINS = """
    class Items(list):
        def append(self, item): super().append(item)
    def key(item): advance(7, 7); raise KeyError
    def main():
        try: sorted([1], key=key)
        except KeyError: advance(3, 3)
        Items().append(1)
        dict.fromkeys("a")
"""


def test_builtins_and_exceptions():
    assert trace(BUILTINS)[0] == {
        "main": [1, 1, 3, 0, 0],
        "main/<built-in method builtins.sorted>": [1, 1, 0, 0, 0],
        "main/<built-in method builtins.sorted>/key": [1, 1, 7, 0, 0],
        "main/append": [1, 1, 0, 0, 0],
        "main/append/<method 'append' of 'list' objects>": [1, 1, 0, 0, 0],
        "main/<built-in method dict.fromkeys>": [1, 1, 0, 0, 0],
    }
    assert set(trace(BUILTINS, builtins=False)[0]) == {"main", "main/key", "main/append"}


def test_a_generator_is_one_call_and_its_pauses_are_not_its_time():
    figures, _, _ = trace("""
        def numbers():
            for n in range(3):
                advance(10, 10)
                yield n
        def main():
            for _ in numbers(): advance(1000, 1000)
    """)
    assert figures == {"main": [1, 1, 3000, 0, 0], "main/numbers": [1, 4, 30, 0, 0]}


def test_awaiting_is_apart_from_holding_the_loop():
    source = """
        import types
        @types.coroutine
        def pause(): yield
        async def task():
            advance(10, 10)
            await pause()
            advance(20, 20)
            await pause()
        waiting = task()
        suspended = [waiting.cr_frame]
        def main():
            waiting.send(None); advance(500, 500)
            waiting.send(None); advance(70, 70)
    """
    figures, running, _ = trace(source, builtins=False)
    assert figures["main/task"] == [1, 2, 30, 0, 570]
    assert figures["main/task/pause"] == [2, 3, 0, 0, 500]
    assert running == [["main/task"]]


def test_a_checkpoint_times_running_calls_and_loses_nothing():
    figures, running, _ = trace("""
        def inner():
            global saved
            advance(4 * MS, MS)
            saved += [save([])]
            advance(2 * MS, MS)
        def main(): inner()
    """)
    assert figures["main/inner"] == [1, 1, 6 * MS, 4 * MS, 0]
    assert running == [["main/inner", "main"], []]


def test_tags_split_stacks_and_own_work_is_left_out():
    figures, _, _ = trace("""
        def work(): advance(10, 10)
        def ours(): advance(999, 999); relabel(5); work()
        def main(): work(); relabel(2); ours(); relabel(0); work()
    """)
    assert figures == {"main": [1, 1, 0, 0, 0], "main/work": [2, 2, 20, 0, 0], "main/work#5": [1, 1, 10, 0, 0]}


def test_past_the_cap_calls_are_still_counted_and_no_time_is_lost():
    figures, _, is_full = trace(
        """
        def d(): advance(1, 1)
        def c(): advance(10, 10); d()
        def b(): advance(100, 100); c()
        def main(): b(); b()
        """,
        cap=3,
    )
    assert figures == {"main": [1, 1, 0, 0, 0], "main/b": [2, 2, 222, 0, 0], "c": [2, 2, 0, 0, 0], "d": [2, 2, 0, 0, 0]}
    assert is_full


def test_the_report_discloses_the_cap(tmp_path):
    source = "def work(n): n and work(n - 1)\nwork(399)"
    report = profile_program("both", tmp_path, source, "--max-stacks=100").report()
    assert report.calls("work") == 400
    assert report.warns("The limit of 100 distinct stacks was reached")


@pytest.mark.heavy
@pytest.mark.parametrize("step", ["threading.Thread().start()", "WSGIMiddleware(lambda *_: [])({}, None)"])
def test_a_heavy_start_up_is_saved_before_other_work_would_wait_for_that(step, tmp_path):
    source = f"""
        import os, sys, threading
        from tbprof.middleware import WSGIMiddleware
        def left(n): n and (left(n - 1), right(n - 1))
        def right(n): n and (left(n - 1), right(n - 1))
        sys._tbprof.journal.step_is_due = lambda: False  # a checkpoint on the way can leave too little to call heavy
        left(14)
        {step}
        os.kill(os.getpid(), 9)
    """
    report = profile_program("both", tmp_path, source, check=False).report()
    assert (report.calls("left"), report.calls("right")) == (2**14, 2**14 - 1)


def test_deep_recursion_is_exact_and_takes_few_nodes(tmp_path):
    source = """
        import sys
        depth = 200_000 if sys.version_info >= (3, 11) else 5_000
        print(depth)
        sys.setrecursionlimit(depth + 100)
        def ping(n): n and pong(n - 1)
        def pong(n): n and ping(n - 1)
        ping(depth - 1)
    """
    run = profile_program("both", tmp_path, source)
    half = int(run.stdout.split()[0]) // 2
    pong = run.report("--callers=pong").function("pong")
    assert (pong["ncalls"], pong["primitive_calls"]) == (half, 1)
    assert [(row["name"], row["ncalls"]) for row in pong["callers"]] == [("ping", half)]
    assert len(load(run.recording).paths) < 1000


def test_the_clock_option_and_no_builtins(tmp_path):
    source = "import time\ndef naps(): time.sleep(0.2)\nnaps()"
    run = profile_program("both", tmp_path, source, "--no-builtins", "--clock=cpu")
    assert "clock: cpu" in run.stdout and "own waiting" in run.stdout
    assert run.report().function("naps")["tottime"] >= 0.2
    assert run.report("--clock=cpu").function("naps")["tottime"] < 0.05
    assert not [row for row in run.report()["functions"] if row["file"] == "~"]
