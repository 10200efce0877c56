"""Every process is profiled, and nothing is counted twice."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest
from support import PYTHON, eventually, launch, profile_program, write_program

from tbprof.supervise import process_tree, server
from tbprof.targets.target import Target

pytestmark = pytest.mark.every_python
# All modes share the code that these test, so the quick suite tries one.
either_engine = pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])

POOL = """
    import multiprocessing, sys

    def work(_):
        pass

    def before():
        pass

    if __name__ == "__main__":
        before()
        context = multiprocessing.get_context({method!r})
        child = context.Process(target=work, args=(0,))
        child.start()
        child.join()
        # Leaving the block terminates the workers.
        with context.Pool(2) as pool:
            pool.map(work, range(20))
"""
SUBPROCESSES = """
    import subprocess, sys

    def work():
        pass

    work()
    if sys.argv[1:] != ["child"]:
        subprocess.run([sys.executable, "app.py", "child"], check=True)
        subprocess.run([sys.executable, "app.py", "child"], check=True, preexec_fn=lambda: None)
        subprocess.run(["sleep", "0.7"])
"""


@either_engine
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(mode, method, tmp_path):
    report = profile_program(mode, tmp_path, POOL.format(method=method)).report()
    assert (report.calls("before"), report.calls("work")) == (1, 21)
    assert not report.warns("without saving")


@either_engine
def test_subprocesses_are_merged_listed_and_can_be_picked(mode, tmp_path):
    run = profile_program(mode, tmp_path, SUBPROCESSES)
    report = run.report()
    assert (report.calls("work"), report["warnings"]) == (3, [])
    pythons = [process for process in report["processes"] if process["profiled"]]
    assert len(pythons) == 3
    assert all(process["cpu"] > 0 and process["peak_memory"] > 10**6 for process in pythons)
    (sleep,) = (process for process in report["processes"] if process["command"] == "sleep 0.7")
    assert not sleep["profiled"] and sleep["peak_memory"] > 0
    assert "sleep 0.7" in run.stdout
    assert run.report(f"--process={sleep['parent']}").calls("work") == 1
    assert run.report("--process=app.py MASKED").calls("work") == 2


@either_engine
@pytest.mark.parametrize("source", [SUBPROCESSES, POOL.format(method="fork")], ids=["subprocess", "fork"])
def test_no_children(mode, source, tmp_path):
    report = profile_program(mode, tmp_path, source, "--no-children").report()
    assert report.calls("work") + report.calls("before") == 1
    assert sum(process["profiled"] for process in report["processes"]) == 1
    assert report["warnings"] == []


@either_engine
def test_a_child_that_its_parent_kills_outright_is_saved_first(mode, tmp_path):
    source = """
        import subprocess, sys, time

        def work():
            print(flush=True)

        if sys.argv[1:]:
            work()
            time.sleep(600)
        child = subprocess.Popen([sys.executable, "app.py", "child"], stdout=subprocess.PIPE)
        child.stdout.readline()
        child.kill()
        assert child.wait() == -9
    """
    report = profile_program(mode, tmp_path, source).report()
    assert (report.calls("work"), report["warnings"]) == (1, [])


def test_a_child_terminated_as_it_is_born_still_dies(tmp_path):
    source = """
        import os, signal, time
        for _ in range(20):
            pid = os.fork()
            if pid == 0:
                while True:
                    time.sleep(0.05)
            os.kill(pid, signal.SIGTERM)
            assert os.waitpid(pid, 0)[1] == signal.SIGTERM
    """
    assert [process["complete"] for process in profile_program("wall", tmp_path, source).report()["processes"]] == [
        True
    ] * 21


def test_threads_are_grouped_by_role_and_can_be_picked(tmp_path):
    source = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        def work(*_):
            pass

        class Poller(threading.Thread):
            def run(self):
                work()

        for thread in (Poller(), Poller(), *(threading.Thread(target=work, name=f"loader-{n}") for n in range(3))):
            thread.start()
            thread.join()
        with ThreadPoolExecutor(1) as pool:
            list(pool.map(work, range(5)))
    """
    run = profile_program("wall", tmp_path, source)
    roles = {row["role"]: row["count"] for row in run.report()["threads"]}
    assert roles == {"main": 1, "Poller": 2, "loader": 3, "ThreadPoolExecutor": 1}
    assert [run.report(f"--thread={role}").calls("work") for role in ("main", "Poller", "loader", "pool")] == [
        0,
        2,
        3,
        5,
    ]


def test_two_runs_in_one_folder_do_not_mix(tmp_path):
    for name in ("one", "two"):
        write_program(
            tmp_path, f"import time\ndef {name}():\n print('up')\n while 1: time.sleep(0.1)\n{name}()", f"{name}.py"
        )
    with (
        launch("wall", "--top=9999", "--", PYTHON, "one.py", cwd=tmp_path) as one,
        launch("wall", "--top=9999", "--", PYTHON, "two.py", cwd=tmp_path) as two,
    ):
        one.expect("up"), two.expect("up")
        one.press_ctrl_c(), two.press_ctrl_c()
        first, second = one.wait(), two.wait()
    assert ("(one)" in first.stdout, "(two)" in first.stdout) == (True, False)
    assert ("(one)" in second.stdout, "(two)" in second.stdout) == (False, True)
    tables = [path.read_text() for path in tmp_path.glob("profile*.txt") if "routes" not in path.name]
    assert len({("(one)" in table, "(two)" in table) for table in tables}) == 1


def test_the_tree_describes_a_process_as_it_knows_itself():
    before, tree = time.process_time(), process_tree.ProcessTree(os.getpid())
    assert os.getpid() in tree.look()
    entry = tree.seen[os.getpid()]
    assert (entry.parent, entry.command.split()[0]) == (os.getppid(), sys.orig_argv[0])
    assert before - 0.1 < entry.cpu / 10**9 < time.process_time() + 0.1
    assert 10**6 < entry.memory < 10**10


def test_the_tree_keeps_a_process_that_forks_and_exits_during_a_look(monkeypatch):
    source = """import os, sys
sys.stdin.readline()
if os.fork() == 0:
    print(os.getpid(), flush=True)
    sys.stdin.read()
"""
    process_tree.adopt_orphans()
    heirs, list_pids = [], psutil.pids
    with subprocess.Popen([PYTHON, "-c", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as parent:

        def list_and_let_it_fork():
            pids = list_pids()
            if not heirs:
                parent.stdin.write(b"\n")
                heirs.append(int(parent.stdout.readline()))
                parent.wait()
            return pids

        tree = process_tree.ProcessTree(parent.pid, marked=heirs.__contains__)
        assert tree.look() == [parent.pid]
        monkeypatch.setattr(psutil, "pids", list_and_let_it_fork)
        assert tree.look() == heirs
    assert eventually(lambda: not tree.look())


def test_the_tree_finds_the_child_of_an_orphan_whose_mark_cannot_be_read():
    source = "import os, sys\nif os.fork():\n    os.wait()\nelse:\n    print(os.getpid(), flush=True), sys.stdin.read()"
    heirs = []
    with subprocess.Popen(["true"]) as root:
        tree = process_tree.ProcessTree(root.pid, marked=heirs.__contains__)
        tree.look()
    with subprocess.Popen([PYTHON, "-c", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as orphan:
        heirs.append(int(orphan.stdout.readline()))
        assert tree.look() == heirs


@either_engine
def test_sub_interpreters_run_undisturbed(mode, tmp_path):
    if sys.version_info >= (3, 13):
        run_elsewhere = """
            import _interpreters
            for kind in ("legacy", "isolated"):
                other = _interpreters.create(kind)
                assert _interpreters.exec(other, "x = 1") is None
                _interpreters.destroy(other)"""
    else:
        pytest.importorskip("_xxsubinterpreters")
        run_elsewhere = """
            import _xxsubinterpreters as interpreters
            other = interpreters.create()
            interpreters.run_string(other, "x = 1")
            interpreters.destroy(other)"""
    source = f"""{run_elsewhere}
            def work():
                pass
            work(), work(), work()
    """
    run = profile_program(mode, tmp_path, source)
    assert [line for line in run.stderr.splitlines() if not line.startswith("tbprof: ")] == []
    assert (run.report().calls("work"), len(list(run.recording.glob("*-*.jsonl")))) == (3, 1)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_a_process_that_gave_up_root_says_why_its_forks_are_missing(tmp_path):
    source = """
        import os
        def work():
            pass
        os.setuid(65534)
        work()
        if not os.fork():
            work()
            os._exit(0)
        os.wait()
    """
    report = profile_program("wall", tmp_path, source).report()
    assert report.calls("work") == 1
    assert report.warns("it had become user 65534")


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
def test_resident_memory_is_recorded(tmp_path):
    run = profile_program("wall", tmp_path, "kept = b'x' * 100_000_000")
    (file,) = run.recording.glob("*-*.jsonl")
    records = map(json.loads, file.read_text().splitlines())
    _, size = [row for record in records if record["type"] == "resident" for row in record["rows"]][-1]
    assert 100_000_000 < size < 200_000_000


@pytest.mark.parametrize("given, seen", [(None, "YES"), ("NO", "NO")])
def test_on_macos_the_agents_thread_does_not_make_forks_abort(given, seen, monkeypatch):
    name = "OBJC_DISABLE_INITIALIZE_FORK_SAFETY"
    target = Target(["app"], "app", {name: given})
    monkeypatch.setattr(sys, "platform", "linux")
    assert server.environment_for(target, "{}").get(name) == given
    monkeypatch.setattr(sys, "platform", "darwin")
    assert server.environment_for(target, "{}")[name] == seen
