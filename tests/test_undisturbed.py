"""The program does, prints and returns what it would without tbprof."""

import os
import subprocess
import sys

import pytest
from support import PYTHON, profile_program, record, refusal, tbprof, write_program

pytestmark = pytest.mark.every_python
# All modes share the code that these test, so the quick suite tries one.
either_engine = pytest.mark.parametrize("mode", ["wall", pytest.param("both", marks=pytest.mark.heavy)])

SELF_PORTRAIT = """
    import sys
    print(sys.argv, __name__, __spec__ and __spec__.name, sys.path, sorted(sys.modules), sys.getprofile())
    print(repr(sys.stdin.read()))
    import os, pickle, signal, threading, warnings
    print([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)])
    print(signal.signal(signal.SIGTERM, signal.SIG_IGN), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(threading.active_count(), os.kill, pickle.loads(pickle.dumps(os._exit)) is os._exit, flush=True)
    print(os.open(os.devnull, os.O_RDONLY), flush=True)
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    import deprecated
    import broken
"""


def assert_same_as_unprofiled(mode, command, folder, env=None):
    plain = subprocess.run(
        command, cwd=folder, env={**os.environ, **(env or {})}, input="typed\n", capture_output=True, text=True
    )
    run = record(mode, "--", *command, cwd=folder, env=env, input="typed\n", check=False)
    assert run.stdout[: run.stdout.index(f"tbprof {mode}:")] == plain.stdout
    assert [line for line in run.stderr.splitlines() if not line.startswith("tbprof: ")] == plain.stderr.splitlines()
    assert run.returncode == plain.returncode
    return run


@either_engine
@pytest.mark.parametrize("how", [["app.py"], ["-m", "app"]], ids=["script", "module"])
def test_the_program_sees_and_prints_the_same(mode, how, tmp_path):
    folder = tmp_path / "a földer 名"
    write_program(folder, SELF_PORTRAIT)
    write_program(folder, "import warnings; warnings.warn('old', DeprecationWarning, stacklevel=2)", "deprecated.py")
    write_program(folder, "raise ValueError('mine')", "broken.py")
    run = assert_same_as_unprofiled(mode, [PYTHON, *how, "two words", "--top", "", "--"], folder)
    assert "DeprecationWarning: old" in run.stderr
    assert "app.py" in {row["file"] for row in run.report()["functions"]}


@either_engine
def test_its_own_sitecustomize_and_modules_win(mode, tmp_path):
    write_program(tmp_path, "import builtins, threading; builtins.greeting = 'hello'", "lib/sitecustomize.py")
    for name in ("lib/click", "lib/werkzeug", "lib/yappi", "json", "resource"):
        write_program(tmp_path, "MINE = True", f"{name}.py")
    source = """
        import click, json, resource, sitecustomize, threading, werkzeug, yappi
        print(greeting, sitecustomize.__file__, click.MINE, werkzeug.MINE, yappi.MINE, json.MINE, resource.MINE)
        def work(): pass
        threading.Thread(target=work).start()
    """
    write_program(tmp_path, source)
    # Through a shell, so that only the program has these modules on its path, and tbprof does not.
    script = 'PYTHONPATH="$PYTHONPATH:$PWD/lib" exec "$0" app.py'
    folder = tmp_path / "out"
    folder.mkdir()
    run = record(mode, "--", "sh", "-c", f"cd .. && {script}", PYTHON, cwd=folder)
    assert run.stdout.startswith(f"hello {tmp_path}/lib/sitecustomize.py True True True True True\n")
    assert run.report().calls("work") == 1


@either_engine
def test_it_may_change_folder_and_close_its_descriptors(mode, tmp_path):
    source = """
        import os
        def work(): pass
        os.chdir("/")
        os.closerange(0, 1024)
        work()
    """
    assert profile_program(mode, tmp_path, source).report().calls("work") == 1


@either_engine
def test_tbprofs_own_calls_do_not_appear(mode, tmp_path):
    source = """
        import gc, os, _thread
        gc.collect()
        lock = _thread.allocate_lock()
        lock.acquire()
        _thread.start_new_thread(lock.release, ())
        lock.acquire()
        os.kill(os.getpid(), 0)
    """
    run = profile_program(mode, tmp_path, source)
    report = run.report()
    assert not [row for row in report["functions"] if "tbprof" in row["file"] or "sitecustomize" in row["file"]]
    called = {row["name"]: row["ncalls"] for row in run.report("--callees=app.py")["functions"][0]["callees"]}
    assert called["<built-in method posix.kill>"] == called["<built-in method _thread.start_new_thread>"] == 1
    assert not [row for row in report["functions"] if "ContextVar" in row["name"] or "monotonic" in row["name"]]


def test_a_signal_during_a_garbage_collection_is_not_swallowed(tmp_path):
    source = """
        import functools, gc, signal
        class Cycle:
            __del__ = staticmethod(functools.partial(signal.setitimer, signal.ITIMER_REAL, 1e-6))
        heap = [[] for _ in range(200_000)]
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        cycle = Cycle(); cycle.me = cycle; del cycle
        try:
            gc.collect()
            for _ in range(10**7): pass
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert profile_program("wall", tmp_path, source).stdout.startswith("interrupted\n")


@pytest.mark.parametrize("command", [[PYTHON, "-I", "-c", "pass"], [PYTHON, "-S", "-c", "pass"], ["true"]], ids=str)
def test_a_command_that_the_agent_cannot_enter_gets_the_remedy_and_no_table(command, tmp_path):
    assert "without -I, -E or -S" in refusal("wall", "--", *command, cwd=tmp_path)
    assert not list(tmp_path.glob("profile*"))


@pytest.mark.skipif("TBPROF_TEST_OTHER_PYTHON" not in os.environ, reason="needs a bare Python of another version")
def test_another_python_without_yappi_gets_the_remedy(tmp_path):
    other = os.environ["TBPROF_TEST_OTHER_PYTHON"]
    version = subprocess.check_output([other, "-c", "import sys; print(sys.version_info[1])"])
    assert int(version) != sys.version_info[1]
    done = tbprof("wall", "--", other, "-c", "print('ran')", cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (1, "ran\n")
    # For yappi, or for tbprof's own extension if the checkout has no build for that Python.
    assert f"run `{other} -m pip install " in done.stderr
