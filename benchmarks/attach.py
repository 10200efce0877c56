"""Attaches to a server that is busy allocating, and detaches, many times over. A client asks throughout.

It gives the longest pause that the client saw, the server's growth, and what a request costs afterwards.
"""

import argparse
import contextlib
import http.client
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from harness import paired_ratio

from tbprof.attach.attachment import Attachment
from tbprof.attach.process import find_python
from tbprof.modes.mode import sample_mode
from tbprof.recording import store
from tbprof.runner import RunOptions
from tbprof.targets.choose import TargetOptions

SERVER = """
import json
from wsgiref.simple_server import WSGIRequestHandler, make_server

def allocate():
    return len(json.dumps([[bytes(size).hex(), {"size": size}] for size in range(300, 3000, 3)]))

def application(environ, start_response):
    start_response("200 OK", [])
    return [b"%d" % allocate()]

WSGIRequestHandler.log_message = lambda *_: None
server = make_server("127.0.0.1", 0, application)
print(server.server_port, flush=True)
server.serve_forever()
"""
WARM_UP = 5  # the first attaches load the agent, and fill Python's caches
MOST_REQUESTS = 2_000_000


@contextlib.contextmanager
def server():
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE) as process:
        try:
            process.port = int(process.stdout.readline())
            yield process
        finally:
            process.kill()


def ask(process, times=1):
    for _ in range(times):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", process.port, timeout=30)) as connection:
            connection.request("GET", "/")
            if not connection.getresponse().read().isdigit():
                raise OSError("a wrong answer")


class Client(threading.Thread):
    def __init__(self, process):
        super().__init__()
        self.process, self.stopping = process, threading.Event()
        self.requests = self.failures = self.longest = 0

    def run(self):
        while not self.stopping.is_set() and self.requests < MOST_REQUESTS:
            began = time.perf_counter()
            try:
                ask(self.process)
            except (OSError, http.client.HTTPException):
                self.failures += 1
            self.requests, self.longest = self.requests + 1, max(self.longest, time.perf_counter() - began)


def attach_and_detach(pid, out):
    mode, recording = sample_mode(), store.create(out, "sample")
    settings = {**RunOptions(TargetOptions(), out).agent_settings, **mode.agent_settings}
    with contextlib.closing(Attachment(recording, settings, shares_code=False)) as attachment:
        attachment.enter(find_python(pid), lambda: False)
    assert '"type":"end"' in "".join(file.read_text() for file in recording.glob("[0-9]*.jsonl"))
    shutil.rmtree(recording)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=200)
    times = parser.parse_args().times
    with tempfile.TemporaryDirectory() as scratch, server() as subject, server() as reference:
        client, watched, pauses, sizes = Client(subject), psutil.Process(subject.pid), [], []
        client.start()
        try:
            for _ in range(times):
                client.longest = 0
                attach_and_detach(subject.pid, Path(scratch))
                pauses.append(1e3 * client.longest)
                sizes.append((watched.memory_info().rss / 1e6, watched.num_fds()))
        finally:
            client.stopping.set()
            client.join()
        (early, early_files), (late, late_files) = sizes[min(WARM_UP, times - 1)], sizes[-1]
        failed = f"{client.failures} of {client.requests:,}"
        print(f"Python {platform.python_version()}: {times} attaches, {failed} requests failed")
        print(
            f"pause: first {pauses[0]:.0f} ms, median {statistics.median(pauses):.0f} ms, longest {max(pauses):.0f} ms"
        )
        print(
            f"after {WARM_UP} and after all: {early:.1f} and {late:.1f} MB, {early_files} and {late_files} descriptors"
        )
        ratio = paired_ratio(lambda process: ask(process, 50), subject, reference, 61)
        print(f"a request afterwards, as times that of a server never attached to: {ratio:.3f}")


if __name__ == "__main__":
    main()
