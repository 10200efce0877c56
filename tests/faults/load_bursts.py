"""Every request of a route does the same work, but one of them shares its core with three other processes."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import flask
import rig

SPIN = "import time\nprint(flush=True)\nend = time.time() + 30\nwhile time.time() < end: pass"
CORE = {min(os.sched_getaffinity(0))}

app = flask.Flask("shop")


@contextlib.contextmanager
def rivals():
    """They are started outside the requests, and go on only inside this block."""
    os.sched_setaffinity(0, CORE)
    for rival in stopped:
        rival.send_signal(signal.SIGCONT)
    yield
    for rival in stopped:
        rival.send_signal(signal.SIGSTOP)


def compute():
    wall, cpu = time.perf_counter(), time.thread_time()
    # Asking for the cpu time ends a turn that is due, so most waits fall in one small function.
    for _ in rig.for_cpu_time(0.12):
        assert -1 not in rig.NUMBERS
    rig.measured["off the cpu"] += time.perf_counter() - wall - (time.thread_time() - cpu)


@app.get("/first/<int:is_crowded>")
@app.get("/later/<int:is_crowded>")
def page(is_crowded):
    with rivals() if is_crowded else contextlib.nullcontext():
        compute()
    return "ok"


stopped = [subprocess.Popen([sys.executable, "-I", "-c", SPIN], stdout=subprocess.PIPE) for _ in range(3)]
try:
    for rival in stopped:
        os.sched_setaffinity(rival.pid, CORE)
        rival.stdout.readline()
        rival.send_signal(signal.SIGSTOP)
    rig.serve_wsgi(app, [(1, [*(f"/first/{n}" for n in "100"), *(f"/later/{n}" for n in "00100")])])
finally:
    for rival in stopped:
        rival.kill()
        rival.communicate()
