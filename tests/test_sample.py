"""A launched `tbprof sample`. Samples fall at random, so these look at what was seen, and where."""

import os
import signal

import pytest
from support import PYTHON, Run, eventually, fetch, launch, profile_program, record, refusal, write_program

from tbprof.agent.work.http import PROBE_HEADER

SPIN = """
import os, signal, subprocess, sys, threading, time

def spin(seconds=0.05):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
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


def names(run, *filters):
    return {row["name"] for row in run.report(*filters)["functions"]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_program(folder, SERVER)
    write_program(folder, f"{SPIN}\ndef set_up(): spin()\nset_up()", "slow_module.py")
    with launch("sample", "--", PYTHON, "app.py", cwd=folder) as live:
        url = live.url()
        assert [fetch(f"{url}/{path}") for path in ("left", "right")] == [(200, b"done")] * 2
        assert fetch(f"{url}/probed", headers={PROBE_HEADER: "1"})[0] == 200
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
    assert left["cumtime"] == pytest.approx(left["cumulative_samples"] / 1000, abs=0.001)
    assert "cumsamples" in served.stdout
    assert "ncalls" not in served.stdout
    assert "call counts" in refusal("export", "--format=pstats", "-o", "out.pstats", cwd=served.folder)


@pytest.mark.every_python
def test_a_finding_has_the_line_that_was_running(served):
    (finding,) = (found for found in served.report("--route=/left")["findings"] if found["function"] == "spin")
    assert SERVER.split("\n")[finding["line"] - 1].strip() in ("while time.thread_time() < end:", "pass")


@pytest.mark.every_python
def test_a_wait_is_idle_only_outside_requests(served):
    assert "<built-in method time.sleep>" in names(served, "--route=/right")
    assert not [name for name in names(served, "--route=/left") if "sleep" in name]
    assert "waiting, idle" in served.text("--thread=main")
    assert "waiting, idle" not in served.text("--route=/right")


@pytest.mark.every_python
def test_forked_spawned_and_execed_processes(tmp_path):
    source = f"""{SPIN}
def spawned(): spin()
def forked(): spin()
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
    run = record("sample", "--", "sh", "-c", f'"{PYTHON}" app.py; true', cwd=tmp_path)
    assert names(run) >= {"spawned", "forked", "before_exec", "after_exec"}


@pytest.mark.parametrize(
    ("ending", "exit_code"),
    [("os._exit(3)", 3), ("os.kill(os.getpid(), signal.SIGTERM)", 143)],
)
def test_every_ending_leaves_samples(tmp_path, ending, exit_code):
    run = profile_program("sample", tmp_path, f"{SPIN}\nspin()\n{ending}", check=False)
    assert run.returncode == exit_code
    assert "spin" in names(run)


def test_a_hung_thread_is_seen_while_it_hangs_and_sigkill_keeps_that(tmp_path):
    source = f"""{SPIN}
def early(): spin()
def deadlock(lock):
    with lock:
        with lock:
            pass
early()
threading.Thread(target=deadlock, args=(threading.Lock(),)).start()
print("hanging as", os.getpid())
"""
    write_program(tmp_path, source)
    with launch("sample", "--", PYTHON, "app.py", cwd=tmp_path) as live:
        pid = int(live.expect(r"hanging as (\d+)")[1])
        eventually(lambda: "deadlock" in names(Run(tmp_path, 0, "", "")))
        os.kill(pid, signal.SIGKILL)
        run = live.wait()
    assert names(run) >= {"early", "deadlock", "(waiting: __enter__)"}
    assert run.report().warns("ended without saving")
