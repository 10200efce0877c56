"""Shared by these programs: servers that an unprofiled client visits in phases, and a stopwatch."""

import atexit
import contextlib
import json
import logging
import socket
import subprocess
import sys
import threading
import time
from collections import Counter

_CLIENT = """
import collections, concurrent.futures, contextlib, http.client, json, socket, sys, time
waits = collections.defaultdict(list)
def get(path):
    began = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=60)
    connection.request("GET", path)
    line = connection.sock.dup()
    assert (response := connection.getresponse()).status == 200, path
    response.read()
    waits[path].append(time.perf_counter() - began)
    connection.close()
    with contextlib.suppress(OSError):  # the server may have hung up first
        line.shutdown(socket.SHUT_WR)
    return line
for width, paths in json.loads(sys.argv[2]):
    # A request outlasts its last byte. Until the server hangs up, the next phase's fault could still hold it up.
    for line in list(concurrent.futures.ThreadPoolExecutor(width).map(get, paths)):
        with line:
            line.recv(1)
print("WAITED", json.dumps(waits))
"""

_PEER = """
import http.server, sys, threading, time
class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(float(sys.argv[1]))
        self.send_response(204)
        self.end_headers()
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer.request_queue_size = 128
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
"""

MENDED = "mended" in sys.argv

measured = Counter()
atexit.register(lambda: print("MEASURED", json.dumps(measured)))


@contextlib.contextmanager
def stopwatch(name):
    began = time.perf_counter()
    yield
    measured[name] += time.perf_counter() - began


# A search of this takes as long traced as untraced. Work that tracing slows would get less done by its deadline.
NUMBERS = list(range(10_000))


def for_cpu_time(seconds):
    """Loop over this to keep the cpu busy in the caller's own frame."""
    end = time.thread_time() + seconds
    return iter(lambda: time.thread_time() < end, False)


def peer(delay):
    """The address of an unprofiled server that answers after `delay` seconds, and ends with this process."""
    child = subprocess.Popen(
        [sys.executable, "-I", "-c", _PEER, str(delay)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(child.communicate)
    return f"http://127.0.0.1:{int(child.stdout.readline())}"


def visit(port, phases, stop):
    """A phase is the number of requests to keep going at once, and their paths."""
    client = subprocess.Popen([sys.executable, "-I", "-c", _CLIENT, str(port), json.dumps(phases)])

    def stop_after_client():
        measured["client's exit code"] = client.wait()
        stop()

    threading.Thread(target=stop_after_client, daemon=True).start()


def serve_wsgi(app, phases):
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    visit(server.server_port, phases, server.shutdown)
    server.serve_forever(0.05)


def serve_asgi(app, phases, **options):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", **options))
    visit(listener.getsockname()[1], phases, lambda: setattr(server, "should_exit", True))
    server.run([listener])
