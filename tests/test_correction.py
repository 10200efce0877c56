"""Times have the cost of tracing taken out, and nothing else. Where that cannot be done, the report says so."""

import itertools
import os
import shutil
import sys

import pytest
from support import CASES, COUNTING_MODES, PYTHON, ROOT, profile_program, record, refusal, write_program

from tbprof.agent.engines.calibration import typical_round

pytestmark = pytest.mark.every_python
needs_pinning = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to pin processes to a core")

TINY_CALLS = """
    import time
    def leaf(): pass
    def loop():
        for _ in range(300_000): leaf()
    began = time.thread_time()
    loop()
    print(time.thread_time() - began)
"""


@pytest.mark.parametrize("mode", ["cpu", "both"])
def test_raw_times_keep_the_cost_of_tracing(mode, tmp_path):
    def share_of_stopwatch(*options):
        run = profile_program(mode, tmp_path, TINY_CALLS, *options)
        report = run.report("--clock=cpu")
        assert (report.calls("leaf"), report["corrected"]) == (300_000, not options)
        assert ("times corrected for tracing" in run.stdout) == (not options)
        return report.function("loop")["cumtime"] / float(run.stdout.split()[0])

    assert 0.03 < share_of_stopwatch() < 0.6
    assert 0.9 < share_of_stopwatch("--raw") < 1.1


@pytest.mark.parametrize(
    ("first", "then", "typical", "settled"),
    [
        pytest.param([42, 41, 900, 43, 44, 3, 40], [70], 42, True, id="one stray round either way"),
        pytest.param([270, 42, 190, 310, 41, 220, 480], [42], 42, True, id="a burst"),
        pytest.param([42, 41, 43, 44, 45, 60, 90], [270, 42, 190, 310, 41, 220, 480], 44, False, id="never calm"),
        pytest.param([], [0], 0, False, id="too short for the clock"),
    ],
)
def test_interruptions_do_not_set_the_cost_of_tracing(first, then, typical, settled):
    times = itertools.chain(first, itertools.cycle(then))
    assert typical_round(lambda: [next(times)]) == ([typical], settled)


@needs_pinning
@pytest.mark.parametrize("mode", ["wall", "both"])
def test_time_lost_to_a_rival_for_the_core_is_kept(mode, tmp_path):
    run = record(mode, "--", PYTHON, CASES / "busy_machine.py", cwd=tmp_path)
    wall, cpu = map(float, run.stdout.split()[:2])
    work = run.report().function("work")
    assert 0.85 * wall < work["cumtime"] < 1.02 * wall
    assert mode == "wall" or 0.85 * cpu < work["cpu_cumtime"] < 1.02 * cpu


@needs_pinning
@pytest.mark.parametrize("mode", ["wall", "both"])
def test_a_rival_for_the_core_does_not_bring_the_cost_of_tracing_back(mode, tmp_path):
    run = record(mode, "--", PYTHON, CASES / "busy_machine.py", "tiny", cwd=tmp_path)
    # With two rivals, waiting for the core is two thirds of the stopwatch's time.
    assert run.report().function("work")["cumtime"] < 0.6 * float(run.stdout.split()[0])


@needs_pinning
@pytest.mark.real_time  # other tests' rivals for the same core tilt the shares towards the short steps
@pytest.mark.parametrize("mode", ["wall", "both"])
def test_waits_for_the_core_fall_on_short_steps_as_on_long_ones(mode, tmp_path):
    report = record(mode, "--", PYTHON, CASES / "busy_machine.py", "mixed", cwd=tmp_path).report()
    # With all the waits, `one_step` would have five sixths.
    assert 0.33 < report.function("one_step")["cumtime"] / report.function("mixed")["cumtime"] < 0.67


def test_a_wait_keeps_its_length_while_another_thread_is_traced(tmp_path):
    source = """
        import threading, time
        def leaf(): pass
        def churn():
            while True: leaf()
        def nap(): time.sleep(0.5)
        threading.Thread(target=churn, daemon=True).start()
        began = time.perf_counter()
        nap()
        print(time.perf_counter() - began)
    """
    run = profile_program("wall", tmp_path, source)
    assert 0.499 <= run.report().function("nap")["cumtime"] <= float(run.stdout.split()[0]) * 1.001


@pytest.mark.parametrize("mode", COUNTING_MODES)
def test_the_programs_own_yappi_is_apart_from_ours(mode, tmp_path):
    source = """
        import time, yappi
        def work(): time.sleep(0.05)
        work()
        print(yappi.is_running(), yappi.get_clock_type(), len(yappi.get_func_stats()))
        yappi.clear_stats()
        work()
    """
    run = profile_program(mode, tmp_path, source)
    assert (run.stdout.splitlines()[0], run.report().calls("work")) == ("False cpu 0", 2)


@pytest.fixture
def copy(tmp_path):
    """A tbprof that `python -m tbprof` finds first, when run in tmp_path."""
    write_program(tmp_path, TINY_CALLS)
    return shutil.copytree(ROOT / "tbprof", tmp_path / "tbprof")


@pytest.mark.parametrize("fault", ["missing", "of another version"])
def test_without_its_c_extension_tbprof_gives_the_remedy_and_no_profile(fault, copy, tmp_path):
    if fault == "missing":
        for build in copy.glob("agent/*.so"):
            build.unlink()
    else:
        (copy / "agent" / "__init__.py").write_text('VERSION = "99.0"')
    # This environment's Python would find the build in the checkout.
    python = os.path.realpath(PYTHON)
    sentence = refusal("wall", "--", python, "-c", "pass", cwd=tmp_path).splitlines()[-1]
    assert "is not built for Python" in sentence and f"{python} -m pip install ." in sentence
    assert not list(tmp_path.glob("profile*"))


def test_where_yappi_cannot_be_put_on_our_clock_the_tracer_counts(copy, tmp_path):
    feeder = copy / "agent" / "engines" / "yappi" / "fed.py"
    feeder.write_text(feeder.read_text().replace("/proc/", "/a system without proc/"))
    report = record("cpu", "--", PYTHON, "app.py", cwd=tmp_path).report()
    assert (report.calls("leaf"), report["corrected"], report["mode"]) == (300_000, True, "cpu")
    assert report.warns("yappi could not be put on tbprof's clock")


def test_a_calibration_that_never_settles_says_so(copy, tmp_path):
    calibration = copy / "agent" / "engines" / "calibration.py"
    calibration.write_text(calibration.read_text().replace("_AGREEMENT = 0.8", "_AGREEMENT = 2"))
    run = record("both", "--", PYTHON, "-c", "pass", cwd=tmp_path)
    assert "! The cost of tracing could not be measured steadily" in run.stdout


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs a limit on address space")
def test_a_lack_of_memory_is_not_taken_for_the_cap(tmp_path):
    source = """
        import resource
        def left(n): n and (left(n - 1), right(n - 1))
        def right(n): n and (left(n - 1), right(n - 1))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**20, resource.RLIM_INFINITY))
        left(17)
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    """
    report = profile_program("both", tmp_path, source).report()
    assert (report.warns("ran out of memory"), report.warns("distinct stacks")) == (True, False)
