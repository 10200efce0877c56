"""Runs `tbprof` in a fork of a Python that has already imported it, as imports are over half the cpu of a small run.

The command is still a process of its own, with its own folder, environment, pipes and exit status.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading

_COMMAND_MODULES = ("record", "sample", "lines", "memory", "report", "export", "diff")
_idle = []  # the preloaded Pythons that are running no command


def _fork_on_request(channel):
    """Returns only in a fork. The parent answers with the fork's exit status, and waits for the next request."""
    while True:
        start, streams, *_ = socket.recv_fds(channel, 1, 3)
        if not start:
            sys.exit()
        with channel.makefile() as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            return request, streams
        for stream in streams:
            os.close(stream)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _main():
    del sys.path[0]  # the tests' folder
    from tbprof.cli.main import main

    for name in _COMMAND_MODULES:
        importlib.import_module(f"tbprof.cli.{name}")
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        request, streams = _fork_on_request(channel)
        if request["new_session"]:
            os.setsid()
        channel.sendall(b"%d\n" % os.getpid())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    if "PYTHONUNBUFFERED" in os.environ:
        sys.stdout.reconfigure(line_buffering=True)
    sys.argv = ["tbprof", *request["arguments"]]
    main()


class _Python:
    """It runs one command at a time, and exits when its channel is closed."""

    def __init__(self):
        self.channel, theirs = socket.socketpair()
        self._answers = self.channel.makefile("rb", buffering=0)
        with theirs:
            # Python sets its streams up for what they are at its start, so they are pipes from then on.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes)

    def answer(self):
        line = self._answers.readline()
        assert line, self._process.stderr.read().decode()
        return int(line)


class Forked:
    """A running `tbprof` with no input. It has what the tests use of `subprocess.Popen`."""

    def __init__(self, arguments, cwd, env, *, new_session=False, merge_output=False):
        self._python = _idle.pop() if _idle else _Python()
        self.returncode = None
        (stdin, no_input), (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe(), os.pipe()
        self.stdout, self.stderr = open(stdout), open(stderr)  # noqa: SIM115
        streams = [stdin, their_stdout, their_stdout if merge_output else their_stderr]
        socket.send_fds(self._python.channel, [b"!"], streams)
        for descriptor in (stdin, no_input, their_stdout, their_stderr):
            os.close(descriptor)
        if merge_output:
            self.stderr.close()
        request = {"arguments": arguments, "cwd": os.path.abspath(cwd), "environment": env, "new_session": new_session}
        self._python.channel.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._python.answer()

    def wait(self):
        if self.returncode is None:
            self.returncode = self._python.answer()
            _idle.append(self._python)
        return self.returncode

    def poll(self):
        if self.returncode is None and select.select([self._python.channel], [], [], 0)[0]:
            self.wait()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run_forked(arguments, cwd):
    """What `subprocess.run` gives for `tbprof` with these arguments, with its output captured as text."""
    process = Forked(arguments, cwd, dict(os.environ))
    stderr = []
    reader = threading.Thread(target=lambda: stderr.append(process.stderr.read()), daemon=True)
    try:
        reader.start()
        stdout = process.stdout.read()
        reader.join()
    except BaseException:  # such as the test's time-out
        process.kill()
        raise
    process.stdout.close()
    process.stderr.close()
    return subprocess.CompletedProcess(arguments, process.wait(), stdout, *stderr)


if __name__ == "__main__":
    _main()
