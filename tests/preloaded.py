"""Runs `tbprof` in a fork of a Python that has already imported it, as imports are over half the cpu of a small run.

The command is still a process of its own, with its own folder, environment, pipes and exit status.
"""

import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading

_COMMAND_MODULES = ("record", "sample", "lines", "memory", "report", "export", "diff")
_idle = []  # the Preloaded that are running no command


def _fork_on_request(channel):
    """Answers each request with a fork's pid, and later its exit status. Returns only in a fork."""
    while True:
        start, streams, *_ = socket.recv_fds(channel, 1, 3)
        if not start:
            sys.exit()
        with channel.makefile() as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            channel.close()
            return request, streams
        for stream in streams:
            os.close(stream)
        channel.sendall(b"%d\n" % pid)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _main():
    del sys.path[0]  # the tests' folder
    from tbprof.cli.main import main

    for name in _COMMAND_MODULES:
        importlib.import_module(f"tbprof.cli.{name}")
    gc.freeze()
    request, streams = _fork_on_request(socket.socket(fileno=int(sys.argv[1])))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = ["tbprof", *request["arguments"]]
    main()


def _read_all(descriptor, texts):
    with open(descriptor) as pipe:
        texts[descriptor] = pipe.read()


class Preloaded:
    """One such Python. It runs one command at a time, and exits when its channel is closed."""

    def __init__(self):
        self._channel, theirs = socket.socketpair()
        self._answers = self._channel.makefile()
        with theirs:
            # Python sets its streams up for what they are at its start, so they are pipes from then on.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes)

    def _answer(self):
        line = self._answers.readline()
        assert line, self._process.stderr.read().decode()
        return int(line)

    def run(self, arguments, cwd):
        (stdin, no_input), (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe(), os.pipe()
        socket.send_fds(self._channel, [b"!"], [stdin, their_stdout, their_stderr])
        for descriptor in (stdin, no_input, their_stdout, their_stderr):
            os.close(descriptor)
        request = {"arguments": arguments, "cwd": os.path.abspath(cwd), "environment": dict(os.environ)}
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        texts = {}
        readers = [threading.Thread(target=_read_all, args=(end, texts), daemon=True) for end in (stdout, stderr)]
        pid = self._answer()
        try:
            for reader in readers:
                reader.start()
            status = self._answer()
        except BaseException:  # such as the test's time-out
            os.kill(pid, signal.SIGKILL)
            raise
        for reader in readers:
            reader.join()
        return subprocess.CompletedProcess(arguments, status, texts[stdout], texts[stderr])


def run_preloaded(arguments, cwd):
    """What `subprocess.run` gives for `tbprof` with these arguments, no input, and its output captured as text."""
    try:
        python = _idle.pop()
    except IndexError:
        python = Preloaded()
    done = python.run(arguments, cwd)
    _idle.append(python)
    return done


if __name__ == "__main__":
    _main()
