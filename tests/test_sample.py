"""`tbprof sample`, with real py-spy. Counts of samples are random, so these look at what was seen, and where."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import time
import venv

import pytest
from support import (
    PYTHON,
    ROOT,
    TBPROF,
    Run,
    eventually,
    fetch,
    is_running,
    launch,
    profile_program,
    record,
    refusal,
    write_program,
)

from tbprof.agent.work.http import PROBE_HEADER
from tbprof.modes.sample.agent_file import AgentFile
from tbprof.modes.sample.py_spy import Frame, SampleBatch, parse
from tbprof.modes.sample.samples_file import SamplesFile
from tbprof.modes.sample.source import definition, waits
from tbprof.recording.own_code import PACKAGE, OwnCode
from tbprof.recording.sampler_link import ACTIVITY_FRAME
from tbprof.recording.writer import PROFILER_TAG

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
SERVER = f"""{SPIN}
from wsgiref.simple_server import make_server

def prepare(): spin()
def left(): spin()
def right(): time.sleep(0.15)
def chore(): spin()
def probed(): spin()

def app(environ, start_response):
    {{"/left": left, "/right": right, "/probed": probed}}[environ["PATH_INFO"]]()
    start_response("200 OK", [])
    return [b"done"]

signal.signal(signal.SIGINT, signal.SIG_DFL)  # wsgiref swallows a KeyboardInterrupt that comes during a request
import slow_module
prepare()
server = make_server("127.0.0.1", 0, app)
helper = threading.Thread(target=chore, name="odd; (name) 7")
helper.start()
helper.join()
print(f"http://127.0.0.1:{{server.server_port}}")
server.serve_forever()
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
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    children = [int(row.split()[0]) for row in table.splitlines() if int(row.split()[1]) == pid]
    return children + [below for child in children for below in descendants(child)]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_program(folder, SERVER)
    write_program(folder, f"{SPIN}\ndef set_up(): spin()\nset_up()", "slow_module.py")
    with launch("sample", FAST, "--", PYTHON, "app.py", cwd=folder) as live:
        url = live.url()
        assert [fetch(f"{url}/{path}") for path in ("left", "right")] == [(200, b"done")] * 2
        assert fetch(f"{url}/probed", headers={PROBE_HEADER: "1"})[0] == 200
        time.sleep(0.15)  # as long as one `spin`, for the server to be seen idle
        return live.stop()


@pytest.mark.every_python
@pytest.mark.parametrize(
    ("only", "expected"),
    [
        ("--route=/left", {"left"}),
        ("--route=/right", {"right"}),
        ("--activity=imports", {"set_up"}),
        ("--activity=init", {"prepare"}),
        ("--activity=background", {"chore"}),
        ("--thread=odd; (name)", {"chore"}),
    ],
)
def test_work_keeps_its_label(served, only, expected):
    assert names(served, only) & {"left", "right", "set_up", "prepare", "chore", "probed"} == expected


@pytest.mark.every_python
def test_samples_and_no_invented_counts(served):
    report = served.report()
    assert served.returncode == 0
    assert report.route_counts() == {"GET /left": 1, "GET /right": 1}
    assert {(row["ncalls"], row["primitive_calls"]) for row in report["functions"]} == {(None, None)}
    assert not [row for row in report["functions"] if "tbprof" in row["name"] or row["file"].startswith("tbprof/")]
    left = report.function("left")
    assert left["line"] == SERVER.split("\n").index("def left(): spin()") + 1
    assert left["cumtime"] == pytest.approx(left["cumulative_samples"] / 300)
    assert "cumsamples" in served.stdout
    assert "ncalls" not in served.stdout
    assert "call counts" in refusal("export", "--format=pstats", "-o", "out.pstats", cwd=served.folder)


@pytest.mark.every_python
def test_a_finding_has_the_line_that_was_running(served):
    (finding,) = (found for found in served.report("--route=/left")["findings"] if found["function"] == "spin")
    assert SERVER.split("\n")[finding["line"] - 1].strip() in ("while time.monotonic() < end:", "pass")


@pytest.mark.every_python
def test_a_wait_is_idle_only_outside_requests(served):
    assert "(waiting: sleep)" in names(served, "--route=/right")
    assert not [name for name in names(served, "--route=/left") if name.startswith("(waiting")]
    assert "waiting, idle" in served.text("--thread=main")
    assert "waiting, idle" not in served.text("--route=/right")


@pytest.mark.every_python
def test_forked_spawned_and_execed_processes(tmp_path):
    source = f"""{SPIN}
def spawned(): spin()
def forked(): time.sleep(1.5)
def before_exec(): spin()
def after_exec(): spin()
if sys.argv[1:]:
    globals()[sys.argv[1]]()
    sys.exit()
if not os.fork():
    forked()
    os._exit(0)
subprocess.run([sys.executable, "app.py", "spawned"])
before_exec()
os.wait()
os.execv(sys.executable, [sys.executable, "app.py", "after_exec"])
"""
    write_program(tmp_path, source)
    run = record("sample", FAST, "--", "sh", "-c", f'"{PYTHON}" app.py; true', cwd=tmp_path)
    assert names(run) >= {"spawned", "forked", "before_exec", "after_exec"}


@pytest.mark.parametrize(
    ("ending", "exit_code"),
    [("os._exit(3)", 3), ("os.kill(os.getpid(), signal.SIGTERM)", 143), ("signal.raise_signal(signal.SIGKILL)", 137)],
)
def test_every_ending_leaves_samples(tmp_path, ending, exit_code):
    run = profile_program("sample", tmp_path, f"{SPIN}\nspin()\n{ending}", FAST, check=False)
    assert run.returncode == exit_code
    assert "spin" in names(run)


def test_killing_tbprof_keeps_the_samples_and_leaves_no_py_spy(tmp_path):
    write_program(tmp_path, f"{SPIN}\nspin()\nprint('spun')\ntime.sleep(1000)")
    with launch("sample", FAST, "--", PYTHON, "app.py", cwd=tmp_path) as live:
        live.expect("spun")
        helpers = descendants(live.process.pid)
        os.killpg(live.process.pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_running, helpers)))
        assert "spin" in names(live.wait())


@pytest.mark.heavy
def test_slices_add_up_and_show_in_a_live_report(tmp_path):
    source = f"""{SPIN}
from wsgiref.simple_server import make_server
def early(): spin()
def late(): spin()
early()
server = make_server("127.0.0.1", 0, None)  # the end of start-up is the end of a slice
print("spun")
while not os.path.exists("go"):
    time.sleep(0.05)
late()
"""
    write_program(tmp_path, source)
    with launch("sample", FAST, "--", PYTHON, "app.py", cwd=tmp_path) as live:
        live.expect("spun")
        so_far = Run(tmp_path, 0, "", "")
        eventually(lambda: any(b'"early"' in path.read_bytes() for path in so_far.recording.glob("*.samples")))
        assert so_far.report().warns("The run is still going")
        assert names(so_far) & {"early", "late"} == {"early"}
        (tmp_path / "go").touch()
        run = live.wait()
    assert len(run.report().functions_named("spin")) == 1
    assert names(run) >= {"early", "late"}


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
    write_program(tmp_path, UNREADABLE, "site/sitecustomize.py")
    done = subprocess.run(
        [*TBPROF, "sample", "--", "sh", "-c", f'PYTHONPATH="$PYTHONPATH:site" "{PYTHON}" -c "print(6 * 7)"'],
        cwd=tmp_path,
        # Root may read any process, unless it gives that up.
        preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE, 0, 0, 0),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "42\n")
    assert done.stderr.count("py-spy is not permitted") == 1
    assert "SYS_PTRACE" in done.stderr


def test_a_missing_py_spy_gets_the_remedy(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    environment = {"PATH": str(tmp_path), "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [tmp_path / "bare/bin/python", "-m", "tbprof", "sample"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "tbprof: `tbprof sample` needs py-spy. Run `pip install py-spy`.\n")


def test_odd_paths_in_py_spys_output():
    assert parse("<module> (/a (1);b/c.py:3);A.f (<string>) 12\n 5\n") == [
        ([Frame("<module>", "/a (1);b/c.py", 3), Frame("A.f", "<string>", 0)], 12)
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
    file = SamplesFile(tmp_path / "7-0.jsonl", 7, 1)
    file.add(SampleBatch(stacks, failures=10, fell_behind=False), 0)
    file.close()
    assert file.samples == 970
    assert "py-spy missed at least 30% of the work of process 7" in (tmp_path / "7-0.samples").read_text()


def test_own_work_is_known_wherever_the_agents_files_are():
    own_code = OwnCode.imported_so_far({})
    ours, encoder = Frame("flush", f"{PACKAGE}any/where.py", 1), Frame("encode", json.encoder.__file__, 1)
    label, program = Frame(f"{ACTIVITY_FRAME}7", f"{PACKAGE}labels.py", 1), Frame("view", "/srv/app.py", 1)
    assert own_code.is_at_work([ours, program])
    assert own_code.is_at_work([encoder, ours, program])
    assert not own_code.is_at_work([encoder, program, ours])
    assert not own_code.is_at_work([encoder, label, ours])


def test_the_agents_records_are_read_in_any_key_order_and_only_when_whole(tmp_path):
    path = tmp_path / "7-0.jsonl"
    path.write_text('{"tag": 8, "kind": "requests", "type": "activity"}\n{"type": "activity", "tag": 9')
    agent = AgentFile(path)
    agent.catch_up()
    assert set(agent.tags.values()) == {PROFILER_TAG, 8}
    with path.open("a") as file:
        file.write("1}\n")
    agent.catch_up()
    assert set(agent.tags.values()) == {PROFILER_TAG, 8, 91}


@linux_only
@pytest.mark.every_python
def test_what_py_spy_cannot_read_is_told(tmp_path):
    waiting = """
        import glob, time
        def until_seen(kind):
            while not any(kind in open(path).read() for path in glob.glob(".tbprof/*Z-*/[0-9]*.jsonl")):
                time.sleep(0.05)
    """
    write_program(tmp_path, waiting, os.fsdecode(b"caf\xe9/odd.py"))
    source = """
        import os, sys
        sys.path.append(os.fsdecode(b"caf\\xe9"))
        import odd
        sys.setrecursionlimit(6000)
        def down(depth):
            return down(depth - 1) if depth else odd.until_seen("too_deep")
        down(5000)
    """
    report = profile_program("sample", tmp_path, source, check=False).report()
    assert report.warns("a stack over 4,096 frames deep")
    assert report.warns(r"caf\xe9/odd.py', ran for about")
    assert not report.warns("lower --rate")


@linux_only
def test_a_working_folder_whose_name_is_not_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    source = "import threading\nprint(flush=True)\nthreading.Event().wait()"
    with already_running(folder, source) as server:
        run = record("sample", f"--pid={server.pid}", "--duration=0.5", FAST, cwd=folder)
    assert "Event.wait" in names(run)
    assert run.report().warns(r"caf\xe9', so its functions there are missing")
