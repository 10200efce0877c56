"""Launching servers and reading their figures, for all the benchmarks."""

import contextlib
import io
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from tbprof.traffic.address import Address
from tbprof.traffic.tour import run_tour

HERE = Path(__file__).parent
TBPROF = [sys.executable, "-m", "tbprof"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server:
    """A command that prints a TensorBoard URL, in a folder and a process group of its own."""

    def __init__(self, command, folder):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.log = self.folder / "output.txt"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_serving(self):
        while not (found := re.search(r"http://localhost:(\d+)/", self.log.read_text())):
            if self.process.poll() is not None:
                sys.exit(f"{self.process.args} did not start:\n{self.log.read_text()}")
            time.sleep(0.02)
        self.port = int(found[1])
        return self

    def get(self, path):
        try:
            with _DIRECT.open(f"http://127.0.0.1:{self.port}{path}") as response:
                return response.read()
        except urllib.error.HTTPError as error:
            error.close()
            return None

    def tour(self):
        with contextlib.redirect_stderr(io.StringIO()):
            run_tour(Address("127.0.0.1", self.port), 1, 1, threading.Event())

    def interrupt(self):
        """Press Ctrl-C. Returns the seconds until the command exits, and the peak memory of its largest process."""
        began = time.perf_counter()
        os.killpg(self.process.pid, signal.SIGINT)
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def kill(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def report(self, *filters):
        return json.loads(subprocess.check_output([*TBPROF, "report", "--json", *filters], cwd=self.folder))


@contextlib.contextmanager
def launcher():
    """Yields a scratch folder and `launch(command)`. Whatever is still running at the end is killed."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:

        def launch(command):
            server = Server(command, scratch)
            stack.callback(server.kill)
            return server.wait_until_serving()

        yield Path(scratch), launch


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def paired_ratio(work, subject, reference, pairs):
    """The median of `pairs` ratios, each from two runs back to back, in alternating order."""
    ratios = []
    for pair in range(pairs):
        order = (subject, reference) if pair % 2 else (reference, subject)
        seconds = {server: timed(work, server) for server in order}
        ratios.append(seconds[subject] / seconds[reference])
    return statistics.median(ratios)
