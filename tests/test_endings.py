"""However the program ends, the profile is whole, and the program ends as it would have."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess

import pytest
from support import PYTHON, eventually, is_running, launch, profile_program, tbprof, write_program

from tbprof.supervise.inbox import Inbox

pytestmark = pytest.mark.every_python
# All modes share the code that these test, so the quick suite tries one.
either_engine = pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])

WORK = """
import os, signal, subprocess, sys, threading, time
def work():
    pass
for _ in range(7):
    work()
"""
# Short naps, as CPython does not see a signal that comes just before a sleep until that sleep is over.
SERVE = 'print("pid", os.getpid(), flush=True)\nwhile True: time.sleep(0.1)\n'


def serving(mode, folder, source, *options):
    write_program(folder, WORK + source)
    return launch(mode, *options, "--", PYTHON, "app.py", cwd=folder)


def pid_of(live):
    return int(live.expect(r"^pid (\d+)")[1])


def assert_whole(run, calls=7):
    report = run.report()
    assert report.calls("work") == calls
    assert all(process["complete"] for process in report["processes"] if process["profiled"])
    assert "(work)" in (run.folder / "profile.txt").read_text()
    return report


@either_engine
@pytest.mark.parametrize(
    "ending, status, calls",
    [
        ("pass", 0, 7),
        ("raise ValueError('mine')", 1, 7),
        ("sys.exit(3)", 3, 7),
        ("os._exit(4)", 4, 7),
        ("threading.Thread(target=os._exit, args=(5,)).start(); time.sleep(60)", 5, 7),
        ("os.execlp('sh', 'sh', '-c', 'exit 6')", 6, 7),
        ("sys.argv[1:] or os.execv(sys.executable, [sys.executable, 'app.py', 'again'])", 0, 14),
        ("import atexit; atexit.register(work)", 0, 8),
        ("signal.signal(signal.SIGINT, signal.SIG_DFL); signal.raise_signal(signal.SIGINT)", 130, 7),
    ],
)
def test_ways_out(mode, ending, status, calls, tmp_path):
    run = profile_program(mode, tmp_path, WORK + ending, check=False)
    assert run.returncode == status
    assert assert_whole(run, calls).warns("THE RUN FAILED") == bool(status)


def send(number, to, live, server):
    if to == "group":
        os.killpg(live.process.pid, number)
    else:
        os.kill(live.process.pid if to == "tbprof" else server, number)


@either_engine
@pytest.mark.parametrize("to", ["tbprof", "server", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_fatal_signals(mode, number, to, tmp_path):
    with serving(mode, tmp_path, SERVE) as live:
        server = pid_of(live)
        send(number, to, live, server)
        run = live.wait()
    assert assert_whole(run)["exit_code"] == -number
    assert run.returncode == (0 if number == signal.SIGINT and to != "server" else 128 + number)
    assert not is_running(server)


@pytest.mark.parametrize("to", ["tbprof", "server", "group"])
def test_the_server_sees_each_signal_once(to, tmp_path):
    source = """
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
    signal.signal(number, lambda number, _: os.write(1, b"got %d\\n" % number))
signal.signal(signal.SIGUSR2, lambda *_: sys.exit())
"""
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTERM]
    with serving("wall", tmp_path, source + SERVE, "--grace=60") as live:
        server = pid_of(live)
        for number in numbers:
            send(number, to, live, server)
            live.expect(f"got {number:d}")
            # tbprof passes signals on in order, so a second copy of the one before would come ahead of this.
            os.kill(live.process.pid, signal.SIGUSR1)
            live.expect(f"got {signal.SIGUSR1:d}")
        os.kill(live.process.pid, signal.SIGUSR2)
        run = live.wait()
    seen = [int(line[4:]) for line in run.stdout.splitlines() if line.startswith("got ")]
    assert seen == [each for number in numbers for each in (number, signal.SIGUSR1)]


@either_engine
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_impatient_signals_lose_nothing(mode, number, tmp_path):
    # As TensorBoard does: the first SIGTERM restores the default. The imports make saving take a while.
    source = """
import asyncio, decimal, email.mime.text, http.server, unittest, xml.dom.minidom
def leave(*_):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.exit(0)
signal.signal(signal.SIGTERM, leave)
"""
    with serving(mode, tmp_path, source + SERVE) as live:
        pid_of(live)

        def saved_despite_another_signal():
            os.killpg(live.process.pid, number)
            return (tmp_path / "profile.txt").exists()

        eventually(saved_despite_another_signal)
        run = live.wait()
    assert_whole(run)


@either_engine
def test_a_server_that_will_not_stop_is_saved_and_then_killed(mode, tmp_path):
    source = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    with serving(mode, tmp_path, source + SERVE, "--grace=0.3") as live:
        server = pid_of(live)
        live.process.terminate()
        run = live.wait()
    assert run.returncode == 137
    assert assert_whole(run).warns("had not stopped within 0.3 s")
    assert not is_running(server)


def test_duration_stops_a_healthy_server_with_status_zero(tmp_path):
    with serving("wall", tmp_path, SERVE, "--duration=2") as live:
        run = live.wait()
    assert run.returncode == 0
    assert assert_whole(run)["elapsed"] >= 2


def test_no_process_is_left_behind(tmp_path):
    source = """
stubborn = "trap '' TERM; echo pid $$; exec sleep 600"
child = subprocess.Popen(["sh", "-c", stubborn], stdout=subprocess.PIPE, start_new_session=True)
print(child.stdout.readline().decode(), flush=True)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        work()
        print("pid", os.getpid(), flush=True)
        time.sleep(600)
    os._exit(0)
os.wait()
"""
    with serving("wall", tmp_path, source, "--grace=0.5") as live:
        left = [pid_of(live), pid_of(live)]
        run = live.wait()
    assert run.returncode == 0
    assert_whole(run, calls=8)
    assert "stopping 2 process(es) that the command left running" in run.stderr
    assert not any(map(is_running, left))


def test_a_live_run_has_lasted_until_now(tmp_path):
    with serving("wall", tmp_path, SERVE) as live:
        pid_of(live)
        first, second = (json.loads(tbprof("report", "--json", cwd=tmp_path).stdout)["elapsed"] for _ in range(2))
        assert 0 < first < second < live.stop().report()["elapsed"]


def test_killing_tbprof_stops_the_server_and_keeps_the_profile(tmp_path):
    with serving("wall", tmp_path, SERVE) as live:
        server = pid_of(live)
        live.process.kill()
        report = live.wait().report()
    assert report.calls("work") == 7
    assert report.warns("could not close this recording")
    eventually(lambda: not is_running(server))


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["wall", "both"])
def test_after_a_kill_the_report_says_what_is_missing(mode, tmp_path):
    with serving(mode, tmp_path, SERVE) as live:
        server = pid_of(live)
        eventually(lambda: any(b'"step"' in file.read_bytes() for file in tmp_path.glob(".tbprof/*/*.jsonl")))
        running = json.loads(tbprof("report", "--json", cwd=tmp_path).stdout)
        assert running["warnings"] == ["The run is still going. This shows its last checkpoint."]
        assert [row["ncalls"] for row in running["functions"] if row["name"] == "work"] == [7]
        os.kill(server, signal.SIGKILL)
        run = live.wait()
    assert run.returncode == 128 + signal.SIGKILL
    assert "ended without saving" in run.stdout
    report = run.report()
    assert report.calls("work") == 7
    assert report.warns("after the checkpoint at")


@either_engine
def test_a_failed_write_never_hurts_the_program(mode, tmp_path):
    source = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600)); print('unharmed')"
    run = profile_program(mode, tmp_path, WORK + source, check=False)
    assert (run.returncode, run.stdout.splitlines()[0]) == (1, "unharmed")
    assert "could not be written: File too large" in run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    assert run.report()["exit_code"] == 0


def test_a_full_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    source = """
import asyncio, contextlib
with contextlib.suppress(OSError):  # a save of the profile may have filled it already
    open("disk/filler", "wb", buffering=0).write(bytes(100_000))
print("unharmed")
"""
    try:
        run = profile_program("wall", tmp_path, WORK + source, "--out=disk", check=False)
    finally:
        subprocess.run(["umount", disk], check=True)
    assert (run.returncode, run.stdout.splitlines()[0]) == (1, "unharmed")
    assert "No space left on device" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("timeout", [0, 1e-6])
def test_the_wait_for_signals_ends_though_its_time_is_up_as_it_begins(timeout):
    with contextlib.closing(Inbox()) as inbox:
        for _ in range(200):
            inbox.put(signal.SIGCHLD)
            inbox.put(0)
            assert (inbox.take(timeout), inbox.take(timeout)) == ([signal.SIGCHLD, 0], [])


MISSED_SIGNAL = """
def signal_self():
    # With so long a switch interval, this thread runs on only once the main one has let go to block.
    go.acquire()
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
    time.sleep(600)

def block():
    sys.setswitchinterval(1000)
    threading.Thread(target=signal_self, daemon=True).start()
    go.release()
    never.acquire()

go, never = threading.Lock(), threading.Lock()
go.acquire(), never.acquire()
"""


@either_engine
@pytest.mark.parametrize("setup", ["", "signal.signal(signal.SIGTERM, signal.SIG_DFL)"], ids=["inherited", "set"])
def test_a_signal_that_does_not_wake_the_main_thread_still_ends_the_process(mode, setup, tmp_path):
    # The alarm ends a process that sleeps through the signal, with another status.
    source = f"{WORK}{MISSED_SIGNAL}{setup}\nsignal.alarm(20)\nblock()"
    run = profile_program(mode, tmp_path, source, check=False)
    assert run.returncode == 128 + signal.SIGTERM
    assert run.report().calls("work") == 7


@either_engine
def test_an_unprofiled_fork_gets_default_actions_back(mode, tmp_path):
    ending = """
if not os.fork():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.alarm(20)
    block()
print("status", os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert "status -15\n" in profile_program(mode, tmp_path, WORK + MISSED_SIGNAL + ending, "--no-children").stdout


@pytest.mark.heavy
def test_a_shutdown_that_tracing_keeps_busy_gets_its_time_back(tmp_path):
    source = """
def drain(*_):
    while not any(b'"type":"end"' in file.read_bytes() for file in pathlib.Path().glob(".tbprof/*/*-*.jsonl")):
        pass
    os._exit(0)
import pathlib
signal.signal(signal.SIGTERM, drain)
"""
    with serving("wall", tmp_path, source + SERVE, "--grace=3") as live:
        pid_of(live)
        live.process.terminate()
        run = live.wait()
    assert run.returncode == 0
    assert assert_whole(run).warns("The profile ends 3 s into the server's shutdown")


def test_a_deleted_output_folder_is_named_as_the_cause(tmp_path):
    with serving("wall", tmp_path, SERVE, "--out=out") as live:
        pid_of(live)
        (tmp_path / "out").rename(tmp_path / "gone")
        live.expect("nothing is being saved: .* was deleted during the run")
        run = live.stop()
    assert run.returncode == 1
    assert "was deleted during the run" in run.stderr.splitlines()[-1]


def test_a_command_stopped_before_python_started_is_told_so(tmp_path):
    done = tbprof("wall", "--duration=0.1", "--", "sleep", "60", cwd=tmp_path, check=False)
    assert (done.returncode, "stopped before it had started Python" in done.stderr) == (1, True)


def test_interrupt_main_does_nothing_where_sigint_has_no_handler(tmp_path):
    source = """
import _thread
try:
    _thread.interrupt_main()
    time.sleep(60)
except KeyboardInterrupt:
    work()
signal.signal(signal.SIGINT, signal.SIG_DFL)
_thread.interrupt_main()
_thread.interrupt_main(signal.SIGTERM)
work()
"""
    assert_whole(profile_program("wall", tmp_path, WORK + source), calls=9)


def while_the_engine_starts(action, folder, moment=("compile", "calibration")):
    """`moment` is an audit event and one of its arguments. Returns the environment."""
    source = f"""
        import os, signal, sys, time
        def hook(event, arguments, pending=[1]):
            if event == {moment[0]!r} and {moment[1]!r} in arguments and pending:
                pending.clear()
                print("starting", flush=True)
                {action}
        sys.addaudithook(hook)
    """
    return {"PYTHONPATH": str(write_program(folder, source, "lib/sitecustomize.py").parent)}


def test_an_engine_that_is_slow_to_start_loses_nothing(tmp_path):
    run = profile_program("wall", tmp_path, WORK, env=while_the_engine_starts("time.sleep(0.6)", tmp_path))
    assert run.stdout.startswith("starting\n")
    assert assert_whole(run)["warnings"] == []


@pytest.mark.parametrize(
    "number, moment",
    [(signal.SIGINT, ("import", "tbprof.agent.isolation")), (signal.SIGTERM, ("compile", "calibration"))],
    ids=["SIGINT", "SIGTERM"],
)
def test_a_signal_while_the_agent_starts_ends_the_process_in_good_order(number, moment, tmp_path):
    env = while_the_engine_starts(f"signal.raise_signal({number:d})", tmp_path, moment)
    run = profile_program("wall", tmp_path, WORK, env=env, check=False)
    assert run.returncode == 128 + number
    assert [line for line in run.stderr.splitlines() if not line.startswith("tbprof: ")] == []
    assert [process["complete"] for process in run.report()["processes"]] == [True]


def test_a_run_that_removes_the_line_listing_says_how_to_get_it_back(tmp_path):
    listing = tmp_path / "a folder" / "profile-lines.txt"
    profile_program("lines", tmp_path, WORK, "--function=app:work", "--out=a folder")
    first = listing.read_text()
    said = profile_program("wall", tmp_path, WORK, "--out=a folder").stderr
    assert not listing.exists()
    tbprof(*shlex.split(re.search(r"`tbprof (.*)` makes it again", said)[1]), cwd=tmp_path)
    assert listing.read_text() == first
