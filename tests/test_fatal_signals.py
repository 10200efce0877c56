"""A signal that would have ended a process still does so, at once and in the same way, and the profile is kept."""

import json
import signal

import pytest
from support import profile_program

pytestmark = pytest.mark.every_python

# `end(how)` forks a child that calls `work` once and then `how`, and returns its exit status. Given a signal, the
# parent sends that once the child has called `ready`.
PRELUDE = """
import ctypes, json, os, re, resource, signal, socket, sqlite3, sys, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def work(): pass
def ready(): os.write(writer, b".")
def end(how, number=None):
    global writer
    reader, writer = os.pipe()
    if not (child := os.fork()):
        work()
        how()
        os._exit(99)
    if number:
        os.read(reader, 1)
        time.sleep(0.05)  # for it to get into its long call
        os.kill(child, number)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
def sleep(): ready(); time.sleep(600)
def query():
    endless = "with recursive c(x) as (select 1 union all select x + 1 from c) select count(*) from c"
    ready(); sqlite3.connect(":memory:").execute(endless)
def keep_the_gil():
    ready(); sum(__import__("itertools").repeat(0))
"""


def statuses_and_report(source, folder, mode="wall"):
    run = profile_program(mode, folder, f"{PRELUDE}{source}\nprint(json.dumps(statuses))")
    return json.loads(run.stdout.splitlines()[0]), run.report()


def test_every_fatal_signal_leaves_a_whole_profile(tmp_path):
    names = "QUIT ALRM USR1 USR2 XCPU VTALRM PROF ABRT SEGV BUS FPE ILL SYS TRAP RTMIN"
    numbers = [int(getattr(signal, f"SIG{name}")) for name in names.split() if hasattr(signal, f"SIG{name}")]
    source = f"statuses = [end(lambda: (os.kill(os.getpid(), number), time.sleep(600))) for number in {numbers}]"
    statuses, report = statuses_and_report(source, tmp_path)
    assert statuses == [-number for number in numbers]
    assert report.calls("work") == len(numbers)
    assert all(process["complete"] for process in report["processes"])


@pytest.mark.real_time
def test_a_crash_a_closed_pipe_and_an_alarm_end_the_process_in_their_own_way(tmp_path):
    source = """
def write_to_closed_pipe():
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    reader, writer = os.pipe()
    os.close(reader)
    try:
        os.write(writer, b".")
    finally:
        os._exit(98)
def alarm(): signal.setitimer(signal.ITIMER_REAL, 0.01); time.sleep(600)
def crash_without_the_gil(): ctypes.CDLL(None).strlen(None)
def crash_with_the_gil(): ctypes.PyDLL(None).strlen(None)
statuses = list(map(end, [write_to_closed_pipe, alarm, os.abort, crash_without_the_gil, crash_with_the_gil]))
"""
    statuses, report = statuses_and_report(source, tmp_path)
    assert statuses == [-signal.SIGPIPE, -signal.SIGALRM, -signal.SIGABRT, -signal.SIGSEGV, -signal.SIGSEGV]
    assert sorted(process["complete"] for process in report["processes"]) == [False] + [True] * 5


@pytest.mark.heavy
@pytest.mark.real_time
@pytest.mark.parametrize("mode", ["wall", "memory"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_c_call_that_never_returns_does_not_put_death_off(mode, number, tmp_path):
    source = f"statuses = [end(how, {number:d}) for how in (sleep, query, keep_the_gil)]"
    statuses, report = statuses_and_report(source, tmp_path, mode)
    assert statuses == [-number] * 3
    assert sorted(process["complete"] for process in report["processes"]) == [False, True, True, True]


def test_a_save_that_hangs_does_not_keep_the_program_waiting(tmp_path):
    source = """
def hang_in_save():
    class Path(list):
        def __ne__(self, other):  # a save compares sys.path with what it last wrote
            ready(); time.sleep(600)
    sys.path = Path()
    time.sleep(600)
statuses = [end(hang_in_save, signal.SIGTERM)]
"""
    statuses, report = statuses_and_report(source, tmp_path)
    assert statuses == [-signal.SIGTERM]
    assert report.warns("ended without saving")


@pytest.mark.parametrize("mode", ["wall", *(pytest.param(m, marks=pytest.mark.heavy) for m in ("memory", "sample"))])
@pytest.mark.parametrize("ending, status", [("os.kill(os.getpid(), signal.SIGTERM)", 143), ("sys.exit(3)", 3)])
def test_a_process_with_no_descriptor_left_saves_its_profile(mode, ending, status, tmp_path):
    source = f"""
        import contextlib, os, resource, signal, sys, threading, time
        def work(): pass
        def spin():
            while True: time.sleep(0.0001)
        work()
        threading.Thread(target=spin, daemon=True).start()  # Python ends it with pthread_exit
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with contextlib.suppress(OSError):
            while True: os.dup(0)
        {ending}
    """
    run = profile_program(mode, tmp_path, source, check=False)
    report = run.report()
    assert run.returncode == status
    assert [process["complete"] for process in report["processes"]] == [True]
    assert not report.warns("tbprof failed")
    assert mode != "wall" or report.calls("work") == 1
