"""`tbprof sample --pid`, with real py-spy. Counts of samples are random, so these look at what was seen, and where."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import venv

import psutil
import pytest
from support import PYTHON, ROOT, TBPROF, Run, eventually, is_running, launch, record, refusal, write_program

from tbprof.modes.sample.py_spy import Frame, SampleBatch, Stack, parse, with_waits
from tbprof.modes.sample.samples_file import SamplesFile
from tbprof.modes.sample.source import definition, waits

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses prctl or /proc")

# At this rate, the chance of no sample in one `spin` is e to the -45.
FAST = "--rate=300"
SPIN = """
import os, signal, subprocess, sys, threading, time

def spin(seconds=0.15):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
"""
FOREVER = f"""{SPIN}
def parent_work(): spin(1000)
def child_work(): time.sleep(1000)
if os.fork():
    threading.Thread(target=parent_work, daemon=True).start()
    print("going", flush=True)
    time.sleep(1000)
child_work()
"""
PR_SET_DUMPABLE, PR_CAPBSET_DROP, CAP_SYS_PTRACE = 4, 24, 19
UNREADABLE = f"import ctypes; ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, 0, 0, 0, 0)"


def names(run, *filters):
    return {row["name"] for row in run.report(*filters)["functions"]}


@contextlib.contextmanager
def already_running(folder, source):
    write_program(folder, source)
    with subprocess.Popen([PYTHON, "app.py"], cwd=folder, stdout=subprocess.PIPE, start_new_session=True) as server:
        try:
            server.stdout.readline()
            yield server
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def wait_for_samples(pid):
    """py-spy writes nothing until it is stopped. Once it has attached, all its cpu time goes on samples."""
    before = {helper: sum(helper.cpu_times()[:2]) for helper in descendants(pid) if helper.name() == "py-spy"}
    eventually(lambda: all(sum(helper.cpu_times()[:2]) > used + 0.025 for helper, used in before.items()))


@pytest.mark.every_python
def test_pid_samples_a_family_and_leaves_it_running(tmp_path):
    with already_running(tmp_path, FOREVER) as server:
        run = record("sample", f"--pid={server.pid}", "--duration=1", cwd=tmp_path)
        assert server.poll() is None
    assert names(run) >= {"parent_work", "child_work"}
    assert names(run, f"--process={server.pid}", "--thread=parent_work") >= {"spin"}
    assert run.report().warns("already running")
    assert "Resident memory" in (tmp_path / "profile-trace.json").read_text()
    assert not run.report().warns("No requests were served")


def test_pid_ends_on_ctrl_c_and_can_leave_children_out(tmp_path):
    with already_running(tmp_path, FOREVER) as server:
        with launch("sample", f"--pid={server.pid}", "--no-children", "--rate=1000", cwd=tmp_path) as live:
            live.expect("until Ctrl-C")
            assert Run(tmp_path, 0, "", "").report().warns("The run is still going")
            wait_for_samples(live.process.pid)
            run = live.stop()
        assert server.poll() is None
    assert run.returncode == 0
    assert names(run) & {"parent_work", "child_work"} == {"parent_work"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pid=99999999"], "no such process"),
        (["--pid=99999999", "--tour"], "cannot tour"),
        (["--pid=99999999", "--logdir=logs"], "launches nothing"),
        (["--pid=99999999", "--rate=1001"], "1,000 at most"),
        (["--pid=99999999", "--clock=cpu"], "only the wall clock"),
        (["--native"], "needs --pid"),
        (["--rate=0"], "--rate"),
    ],
)
def test_bad_options(tmp_path, arguments, message):
    assert message in refusal("sample", *arguments, cwd=tmp_path)


def test_a_process_that_py_spy_cannot_make_sense_of(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as cat:
        message = refusal("sample", f"--pid={cat.pid}", cwd=tmp_path)
    assert f"py-spy cannot read process {cat.pid}" in message
    assert "pip install --upgrade py-spy" in message
    assert not (tmp_path / "profile.txt").exists()


@linux_only
def test_a_ptrace_refusal_gets_the_remedy(tmp_path):
    with already_running(tmp_path, f"{UNREADABLE}\nimport time\nprint(flush=True)\ntime.sleep(1000)") as server:
        done = subprocess.run(
            [*TBPROF, "sample", f"--pid={server.pid}"],
            cwd=tmp_path,
            # Root may read any process, unless it gives that up.
            preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE, 0, 0, 0),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 1
    assert done.stderr.count("py-spy is not permitted") == 1
    assert "SYS_PTRACE" in done.stderr


def test_killing_tbprof_leaves_no_py_spy(tmp_path):
    with already_running(tmp_path, FOREVER) as server, launch("sample", f"--pid={server.pid}", cwd=tmp_path) as live:
        live.expect("until Ctrl-C")
        helpers = [helper.pid for helper in descendants(live.process.pid)]
        assert helpers
        os.killpg(live.process.pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_running, helpers)))
        assert server.poll() is None


IDLE_WORKERS = """
import queue, threading, zlib
def worker(jobs):
    jobs.get()
def pack(data):
    while True:
        zlib.compress(data)
for _ in range(5):
    threading.Thread(target=worker, args=(queue.SimpleQueue(),)).start()
print(flush=True)
pack(bytes(range(256)) * 40_000)
"""


@linux_only
@pytest.mark.every_python
def test_a_thread_that_is_off_the_cpu_is_never_work(tmp_path):
    with already_running(tmp_path, IDLE_WORKERS) as server:
        report = record("sample", f"--pid={server.pid}", "--duration=0.4", cwd=tmp_path).report()
    assert report.function("worker")["tottime"] == 0
    assert report.function("(waiting)")["tottime"] >= report.function("worker")["cumtime"] > 0
    assert report.warns("counts as waiting here") if sys.version_info < (3, 11) else report.function("pack")["tottime"]
    assert "worker" not in {finding["function"] for finding in report["findings"]}


@linux_only
@pytest.mark.heavy
def test_native_shows_compiled_functions(tmp_path):
    with already_running(tmp_path, IDLE_WORKERS) as server:
        run = record("sample", f"--pid={server.pid}", "--native", "--duration=1", cwd=tmp_path)
    assert [name for name in names(run) if "deflate" in name]
    assert run.report().function("worker")["tottime"] == 0


def test_chance_differences_between_the_two_counts_are_no_wait():
    work, mixed, idle, native = ([Frame(name, f"/{name}.py", 1)] for name in ("work", "mixed", "idle", "native"))
    running = [Stack(work, 900), Stack(mixed, 100), Stack([*native, Frame("inflate", "libz.so.1", 0)], 50)]
    every = [Stack(work, 960), Stack(mixed, 400), Stack(idle, 3), Stack(native, 50)]
    assert with_waits(running, every) == [*running, Stack(mixed, 300, on_cpu=False), Stack(idle, 3, on_cpu=False)]


def test_a_missing_py_spy_gets_the_remedy(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    environment = {"PATH": str(tmp_path), "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [tmp_path / "bare/bin/python", "-m", "tbprof", "sample", "--pid=1"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "tbprof: `tbprof sample --pid` needs py-spy. Run `pip install py-spy`.\n"


def test_odd_paths_in_py_spys_output():
    assert parse("<module> (/a (1);b/c.py:3);A.f (<string>) 12\n 5\n") == [
        Stack([Frame("<module>", "/a (1);b/c.py", 3), Frame("A.f", "<string>", 0)], 12)
    ]


@pytest.mark.every_python
def test_a_frame_is_traced_to_its_definition(tmp_path):
    source = """\
    class A:
        @property
        def x(self):
            return ", ".join(d.get(k) for k in d)
        @x.setter
        def x(self, value):
            def inner():
                self.lock.acquire()
                self.jobs.get(timeout=1)
    """
    path = str(write_program(tmp_path, source))
    assert definition(Frame("x", path, 4), "") == ("A.x", 2)
    assert definition(Frame("A.x", path, 7), "") == ("A.x", 5)
    assert definition(Frame("inner", path, 8), "") == ("A.x.<locals>.inner", 7)
    assert definition(Frame("<genexpr>", path, 4), "") == ("A.x.<locals>.<genexpr>", 4)
    assert definition(Frame("f", "<string>", 9), "") == ("f", 0)
    assert [line for line in range(1, 10) if waits(Frame("x", path, line), "")] == [8, 9]


def test_stacks_cut_off_at_a_generator_are_missed_work_and_not_background(tmp_path):
    path = str(write_program(tmp_path, "def main():\n    time.sleep(1)\n    list(rows())\ndef rows():\n    yield 1"))
    idle, main, rows = Frame("main", path, 2), Frame("main", path, 3), Frame("rows", path, 5)
    stacks = [([idle], 900), ([main, rows], 70), ([rows], 15), ([Frame("<genexpr>", "<string>", 1), main], 5)]
    file = SamplesFile(tmp_path / "7-0.jsonl", 7, "", 1)
    file.add(SampleBatch([Stack(*stack) for stack in stacks], failures=10, fell_behind=False))
    file.close()
    assert file.samples == 970
    assert "py-spy missed at least 30% of the work of process 7" in (tmp_path / "7-0.jsonl").read_text()


@linux_only
def test_a_working_folder_whose_name_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    source = "import threading\nprint(flush=True)\nthreading.Event().wait()"
    with already_running(folder, source) as server:
        run = record("sample", f"--pid={server.pid}", "--duration=0.5", FAST, cwd=folder)
    assert "Event.wait" in names(run)
    assert run.report().warns(r"caf\xe9', so its functions there are missing")
