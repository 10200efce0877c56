"""Runs the real `tbprof` command the way a user does, and reads what it leaves."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest
from preloaded import Forked, run_forked

from tbprof.cli.report import report as report_command

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
PYTHON = sys.executable
BIN = str(Path(PYTHON).parent)
TBPROF = [PYTHON, "-m", "tbprof"]
COUNTING_MODES = ["wall", "cpu", "both"]
# `cpu` shares all its code with `wall` but for the choice of clock, so the quick suite can leave it to the heavy one.
MODES_WITH_CPU_HEAVY = ["wall", pytest.param("cpu", marks=pytest.mark.heavy), "both"]

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_port_holders = []


def need(*names):
    """The first of these programs that is installed. Without one, skip the test, or in CI fail it."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        assert not os.environ.get("CI"), f"CI must install {names[0]}"
        pytest.skip(f"needs {' or '.join(names)}")
    return found


def shared_folder(config):
    """A temporary folder that all workers of this run see."""
    own = config._tmp_path_factory.getbasetemp()
    return own.parent if hasattr(config, "workerinput") else own


def free_port():
    """A loopback port for a server that cannot be given port 0.

    A socket that never listens holds it to the end of the tests, so the kernel gives it to nobody else. Linux lets a
    server bind it all the same, as servers set SO_REUSEADDR too. Other systems do not, so there it is let go.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _port_holders.append(holder)
    else:
        holder.close()
    return port


def _may_fork(cwd, env):
    """Variables may be ones that Python reads at its start, and `python -m tbprof` prefers a package in its folder."""
    return env is None and not Path(cwd, "tbprof").is_dir()


def tbprof(*arguments, cwd, env=None, check=True, input=""):
    """Run a command to its end. Given `env` or `input`, it starts in a new Python, which takes twice the cpu."""
    arguments = list(map(str, arguments))
    if _may_fork(cwd, env) and not input:
        done = run_forked(arguments, cwd)
    else:
        env = {**os.environ, **(env or {})}
        done = subprocess.run([*TBPROF, *arguments], cwd=cwd, env=env, input=input, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr + done.stdout
    return done


def refusal(*arguments, cwd, env=None):
    """Run a command that must fail cleanly, and return its message."""
    done = tbprof(*arguments, cwd=cwd, env=env, check=False)
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


class Report(dict):
    """`tbprof report --json`, with look-ups."""

    def __init__(self, document):
        super().__init__(document)
        # These tell of the state of the machine, so any test may get them. Only `warns` sees them.
        of_the_machine = ("The bytecode cache was cold", "The cost of tracing could not be measured steadily")
        self._every_warning = self["warnings"]
        self["warnings"] = [text for text in self["warnings"] if not text.startswith(of_the_machine)]

    def functions_named(self, name):
        return [row for row in self["functions"] if row["name"] == name]

    def function(self, name):
        (row,) = self.functions_named(name)
        return row

    def calls(self, name):
        return sum(row["ncalls"] for row in self.functions_named(name))

    def route_counts(self):
        return {f"{row['method']} {row['route']}".strip(): row["count"] for row in self["routes"]}

    def warns(self, text):
        return any(text in warning for warning in self._every_warning)


@dataclass
class Run:
    folder: Path
    returncode: int
    stdout: str
    stderr: str

    @property
    def recording(self):
        return max((self.folder / ".tbprof").glob("*Z-*"))

    def report(self, *filters):
        """The real command, but in this process: a new Python for each of hundreds of look-ups would take a minute."""
        with tempfile.TemporaryFile("w+") as output, contextlib.redirect_stdout(output):
            report_command.main([f"--out={self.folder}", "--json", *map(str, filters)], standalone_mode=False)
            output.seek(0)
            return Report(json.load(output))

    def text(self, *options):
        return tbprof("report", *options, cwd=self.folder).stdout


def record(*arguments, cwd, **options):
    done = tbprof(*arguments, cwd=cwd, **options)
    assert "Internal Error" not in done.stderr, done.stderr
    return Run(cwd, done.returncode, done.stdout, done.stderr)


def write_program(folder, source, name="app.py"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def profile_program(mode, folder, source, *options, **keywords):
    write_program(folder, source)
    return record(mode, *options, "--", PYTHON, "app.py", cwd=folder, **keywords)


class Live:
    """A tbprof that is still running, in a process group of its own."""

    def __init__(self, arguments, cwd, env):
        self.folder = cwd
        self.lines = []
        arguments, variables = list(map(str, arguments)), {**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})}
        if _may_fork(cwd, env):
            self.process = Forked(arguments, cwd, variables, new_session=True, merge_output=True)
        else:
            self.process = subprocess.Popen(
                [*TBPROF, *arguments],
                cwd=cwd,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )

    def expect(self, pattern):
        """Read the output up to the next line that matches."""
        for line in self.process.stdout:
            self.lines.append(line)
            if found := re.search(pattern, line):
                return found
        raise AssertionError(f"no {pattern!r} in:\n{''.join(self.lines)}")

    def url(self):
        return self.expect(r"http://(localhost|127\.0\.0\.1):\d+")[0]

    def wait(self):
        output = "".join(self.lines) + self.process.stdout.read()
        assert "Internal Error" not in output, output
        return Run(self.folder, self.process.wait(), output, output)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def stop(self):
        self.press_ctrl_c()
        return self.wait()


@contextlib.contextmanager
def launch(*arguments, cwd, env=None):
    live = Live(arguments, cwd, env)
    try:
        yield live
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(live.process.pid, signal.SIGKILL)
        live.process.wait()
        live.process.stdout.close()


def fetch(url, data=None, headers=None):
    """The status and the body."""
    try:
        with _DIRECT.open(urllib.request.Request(url, data, headers or {})) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


def eventually(condition, seconds=60, every=0.02):
    """For the few things that announce themselves only by a change on disk or in the process table."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return result


def is_running(pid):
    # ps hangs when the address sanitizer is preloaded into it.
    bare = {"PATH": os.environ["PATH"]}
    state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], env=bare, capture_output=True).stdout.strip()
    return bool(state) and not state.startswith(b"Z")
